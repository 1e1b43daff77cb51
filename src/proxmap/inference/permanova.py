"""Whether factors and covariates account for dissimilarities: PERMANOVA."""

from collections.abc import Iterator, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.phrases import joined
from proxmap.core.result import FrozenDict, Note, Result
from proxmap.core.samples import simple_sample
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.distances.transforms import Rarefy
from proxmap.errors import InputError, check_choice, check_count, counted, listed
from proxmap.inference import partition
from proxmap.inference.design import Design, read_design
from proxmap.inference.dispersion import Dispersion, dispersion
from proxmap.inference.model import (
    Model,
    Variable,
    cells_of,
    outside_columns,
    read_model,
    unused_texts,
)
from proxmap.inference.partition import (
    Hypothesis,
    Outcome,
    Share,
    UnitsF,
    hypotheses,
    residual_of,
    share_of,
)
from proxmap.inference.permutations import (
    SIGNIFICANT,
    Runs,
    SquaredPairs,
    check_permutations,
    holm,
)
from proxmap.inference.species import totals_notes
from proxmap.inputs import as_dissimilarities
from proxmap.options import choices_of

TESTS = choices_of("tests")


class Contrast(NamedTuple):
    """The test of two groups alone.

    Attributes
    ----------
    a, b : str
        The groups.
    f, r_squared, p_value : float
        As in `Permanova`.
    p_adjusted : float
        Holm's, over all pairs of groups.
    """

    a: str
    b: str
    f: float
    r_squared: float
    p_value: float
    p_adjusted: float


class Term(NamedTuple):
    """A row of the table of a `Permanova`.

    Attributes
    ----------
    name : str
    df : int
        0 for a term that is aliased with others.
    sum_of_squares, r_squared : float
        What the term accounts for, and that as a share of the total.
    f : float or None
        Its mean square over the residual one.
    p_value, least_p : float or None
        The p-value, and the smallest that the design and the number of permutations allow. None
        where the term cannot be tested.
    permuted : str
        What was permuted, such as "rows", "whole units" or "rows within units".
    levels : tuple of str
        The groups of a factor's main effect. Only such a term has the following.
    dispersion : Dispersion or None
    pairwise : tuple of Contrast
    least_p_adjusted : float or None
        The smallest adjusted p that any of the pairs could have had.
    among_units : tuple or None
        Where whole units were permuted, the `f` that p belongs to, with `df` and `residual_df`.
    """

    name: str
    df: int
    sum_of_squares: float
    r_squared: float
    f: float | None = None
    p_value: float | None = None
    least_p: float | None = None
    permuted: str = ""
    levels: tuple[str, ...] = ()
    dispersion: Dispersion | None = None
    pairwise: tuple[Contrast, ...] = ()
    least_p_adjusted: float | None = None
    among_units: UnitsF | None = None


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Permanova(Result):
    """A permutation test of each term of a model.

    Attributes
    ----------
    terms : mapping of name to Term
    residual, total : Term
        The last two rows of the table.
    tests : {"sequential", "marginal"}
    f, r_squared, p_value : float
        The whole model's pseudo-F, share of the sum of squares, and p-value. That is NaN where no
        one kind of permutation suits all its terms.
    df : tuple of int
        The degrees of freedom of the model and of the residual.
    permutations : int
    groups : Grouping
        The objects that were tested, in the groups of the first factor.
    units : Grouping or None
        The same objects in their units, with the name of that column as `method`.
    confounded : tuple of pairs of str
        The variables that largely vary together.
    sampled : bool
        Whether the objects are a sample.
    notes : tuple of Note
    """

    terms: Mapping[str, Term]
    residual: Term
    total: Term
    tests: str
    f: float
    r_squared: float
    p_value: float
    df: tuple[int, int]
    permutations: int
    groups: Grouping
    units: Grouping | None
    confounded: tuple[tuple[str, str], ...]
    sampled: bool
    notes: tuple[Note, ...]

    @property
    def dispersion(self) -> Dispersion | None:
        """The test of the first factor's spreads; None where no group has spreads that vary."""
        return self._first_factor.dispersion

    @property
    def pairwise(self) -> tuple[Contrast, ...]:
        """The tests of each two groups of the first factor, if they were asked for."""
        return self._first_factor.pairwise

    @property
    def is_one_way(self) -> bool:
        """Whether the model is a single factor."""
        return len(self.terms) == 1 and bool(self._first_factor.levels)

    def f_equals(self, term: Term, form: str = ".2f") -> str:
        """Word a term's F with the degrees of freedom of its true replicates."""
        f, df, residual = term.among_units or (term.f, term.df, self.residual.df)
        return f"F({df}, {residual}) = {f:{form}}" + " among units" * bool(term.among_units)

    def summary(self) -> str:
        """Give each term's test, with its dispersion and its pairs."""
        runs = counted(self.permutations, "permutation")
        lines = [] if self.is_one_way else [f"PERMANOVA, {self.tests} tests ({runs})"]
        for term in self.terms.values():
            f = "" if term.f is None else f"{self.f_equals(term, '.4g')}, "
            p = "not tested" if term.p_value is None else f"p = {term.p_value:.3g}"
            figures = f"{f}R² = {term.r_squared:.3f}, {p}"
            if self.is_one_way:
                groups = counted(len(term.levels), "group")
                lines.append(f"PERMANOVA of {groups}: {figures} ({runs})")
            else:
                lines.append(f"{term.name}: {figures}")
            if spread := term.dispersion:
                lines.append(f"  Dispersion: F = {spread.f:.4g}, p = {spread.p_value:.3g}")
            for pair in term.pairwise:
                figures = f"R² = {pair.r_squared:.3f}, adjusted p = {pair.p_adjusted:.3g}"
                lines.append(f"  {pair.a} – {pair.b}: {figures}")
        return "\n".join(lines)

    def table(self) -> dict[str, Any]:
        """Return the table of the analysis of variance, as columns."""
        rows = [*self.terms.values(), self.residual, self.total]
        figures = "sum_of_squares", "r_squared", "f", "p_value"
        return {
            "term": [row.name for row in rows],
            "df": [row.df for row in rows],
            **{x: np.array([getattr(row, x) for row in rows], dtype=np.float64) for x in figures},
            "permuted": [row.permuted for row in rows],
        }

    def comparisons(self) -> dict[str, Any]:
        """Return, for each factor, a row for its test, for the dispersion and for each pair."""
        rows = []
        for term in self.terms.values():
            if term.levels and term.p_value is not None:
                name = "" if self.is_one_way else f"{term.name}: "
                rows.append((f"{name}all groups", term.f, term.r_squared, term.p_value, np.nan))
                if spread := term.dispersion:
                    rows.append((f"{name}dispersion", spread.f, np.nan, spread.p_value, np.nan))
                rows += [(f"{name}{pair.a} – {pair.b}", *pair[2:]) for pair in term.pairwise]
        names = "test", "f", "r_squared", "p_value", "p_adjusted"
        return {name: [row[at] for row in rows] for at, name in enumerate(names)}

    def to_dict(self) -> dict[str, Any]:
        """Return the `comparisons` of a single factor, and the `table` of any other model."""
        return self.comparisons() if self.is_one_way else self.table()

    @property
    def _first_factor(self) -> Term:
        return next((term for term in self.terms.values() if term.levels), self.residual)


def permanova(
    data: Any,
    groups: Any,
    *,
    metadata: Any = None,
    tests: str = "sequential",
    units: Any = None,
    strata: Any = None,
    pairwise: bool = False,
    permutations: int = 999,
    sample: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> Permanova:
    """Test whether groups differ, or how far the terms of a model account for dissimilarities.

    With G the doubly centred matrix of −δ²/2 and H the projection on a model's columns, a term's
    sum of squares is its gain in tr(H G), and F is its mean square over the residual one. p comes
    from permuting the residuals of the model without the term (Freedman and Lane). Groups that
    differ only in spread can also give a small p, so each factor has a test of dispersion too.
    Costs O(permutations × n²) time for one factor, that times the model's degrees of freedom for
    other models, and 8 bytes a pair.

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
        No pair may be missing.
    groups : str, sequence, mapping by label, or Grouping
        A formula over the columns of `metadata`, such as ``"a * b + x"``, or each object's group.
        A table of one column, or a list of lists of labels, serves too. Objects that lack a value
        are left out.
    metadata : Table, data frame, path, or mapping of name to values, optional
        Joined by label. By default, the text columns of a table.
    tests : {"sequential", "marginal"}
        Test each term after those before it, or after all others that do not contain it.
    units : str, sequence or mapping by label, optional
        What rows share if they belong together, such as a cage or a patient. A term that is
        constant within units is tested on their centroids, by permuting whole units; any other by
        permuting within them. "auto" looks for such a column, as `analyze` does.
    strata : str, sequence, mapping by label, or Grouping, optional
        Blocks, within which alone objects or units are permuted.
    pairwise : bool
        Whether to test each two groups of each factor too, with Holm's adjustment.
    permutations : int
        The smallest possible p-value is 1 / (permutations + 1).
    sample : int, optional
        Test at most so many objects, drawn at random.
    seed : int
    executor : concurrent.futures.Executor, optional
        Where the permutations run; on threads by default.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Permanova

    Examples
    --------
    >>> import proxmap as pm
    >>> table = pm.Table([1, 2, 3, 4, 5, 11, 12, 13, 14, 15])
    >>> test = pm.permanova(table, ["low"] * 5 + ["high"] * 5)
    >>> round(test.f, 6), round(test.r_squared, 4), test.p_value < 0.05
    (100.0, 0.9259, True)
    >>> d, sites = pm.dissimilarities(pm.example("meadows"), "bray"), pm.example("meadows-sites")
    >>> pm.permanova(d, "moisture + management", metadata=sites).terms["management"].df
    2
    """
    check_choice("tests", tests, TESTS)
    runs = Runs(check_permutations(permutations), seed, executor)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        table = outside_columns(metadata, d.labels, unused_texts(d), groups, units, strata)
        model = read_model(groups, table, d.labels, "groups")
        design = read_design(units, strata, table, d.labels, model)
        problem = Problem.of(d, model, design, sample, seed)
        found = problem.test(tests, runs, paired=range(2, len(d) + 1 if pairwise else 0))
    if not (isinstance(d, ComputedDissimilarities) and d.recipe.definition.ecological):
        return found
    if Rarefy.name in d.recipe.transform.names:
        return found
    notes = totals_notes(d.table.take(problem.positions), problem.model)
    return replace(found, notes=(*found.notes, *notes))


@dataclass(frozen=True)
class Problem:
    """The objects under test, in canonical order, with their model and their design."""

    labels: Labels
    #: Where they stand among all objects.
    positions: Integers
    pairs: SquaredPairs
    model: Model
    design: Design
    sampled: bool
    notes: tuple[Note, ...]

    @classmethod
    def of(
        cls, d: Dissimilarities, model: Model, design: Design, sample: int | None, seed: int
    ) -> "Problem":
        """Leave out the objects that lack a value, and refuse what cannot be tested."""
        known = design.known(model.known)
        most = len(d) if sample is None else check_count("sample", sample, lowest=3)
        drawn = simple_sample(d.labels, most, seed)
        rows = drawn.positions[known[drawn.positions]]
        text = f"PERMANOVA tested a random sample of {len(drawn):,} of the {len(d):,} objects."
        gaps = _gaps(d.labels, [*model.variables, *design.variables])
        notes = (*d.notes, *design.notes, *gaps, *drawn.notes("permanova", text))
        model, design = model.take(rows), design.take(rows)
        for variable in model.variables:
            _check(variable, model)
        pairs = SquaredPairs(d, rows)
        if not pairs.total:
            raise InputError("All objects are identical, so there is no variation to test.")
        return cls(d.labels.take(rows), rows, pairs, model, design, drawn.is_partial, notes)

    @one_blas_thread()
    def test(
        self, tests: str, runs: Runs, *, paired: range = range(0), spreads: bool = True
    ) -> Permanova:
        """Test each term, and the pairs of each factor whose number of groups is in `paired`."""
        pairs, model, design = self.pairs, self.model, self.design
        residual = residual_of(pairs, model)
        if residual.df < 1:
            raise InputError(
                f"The model has a parameter for each of the {pairs.objects:,} objects, so nothing "
                "is left to test it against. Leave out a term, such as the last interaction."
            )
        asked = hypotheses(model, design, tests)
        whole = Hypothesis(model.tested, range(model.conditions))
        outcomes = partition.test(pairs, model, design, asked + [whole] * (len(asked) > 1), runs)
        terms, notes = [], [*self.notes, *model.empty_cells()]
        for hypothesis, outcome in zip(asked, outcomes, strict=False):
            term = self._term(hypothesis, residual, outcome)
            if term.levels and outcome and spreads:
                codes = cells_of(model.terms[hypothesis.terms[0]])
                spread, sample_notes = dispersion(pairs, codes, outcome.scheme, runs)
                term, notes = term._replace(dispersion=spread), [*notes, *sample_notes]
            if outcome and len(term.levels) in paired:
                term = self._with_pairs(term, hypothesis, runs)
            terms.append(term)
        remarks = list(self._remarks(terms, asked))
        if not any(outcomes[: len(asked)]):
            raise InputError(" ".join(remarks))
        explained, first = share_of(pairs, model, whole), model.first_factor
        return Permanova(
            terms=FrozenDict({term.name: term for term in terms}),
            residual=self._row("Residual", residual),
            total=self._row("Total", Share(pairs.objects - 1, 1.0)),
            tests=tests,
            f=explained.f(residual),
            r_squared=explained.r_squared,
            p_value=outcomes[-1].p_value if outcomes[-1] else np.nan,
            df=(explained.df, residual.df),
            permutations=runs.permutations,
            groups=self._grouping(first or Variable("", self.positions * 0, ("all",)), "given"),
            units=design.units and self._grouping(design.units, design.units.name),
            confounded=self._confounded(),
            sampled=self.sampled,
            notes=tuple(dict.fromkeys([*notes, *remarks])),
        )

    def _row(self, name: str, share: Share) -> Term:
        squares = share.r_squared * self.pairs.total * self.pairs.unit * self.pairs.unit
        return Term(name, share.df, squares, share.r_squared)

    def _term(self, hypothesis: Hypothesis, residual: Share, outcome: Outcome | None) -> Term:
        at, share = hypothesis.terms[0], share_of(self.pairs, self.model, hypothesis)
        first, *others = self.model.terms[at]
        term = self._row(self.model.names[at], share)._replace(
            f=share.f(residual) if share.df else None, levels=() if others else first.levels
        )
        if outcome is None:
            return term
        permuted = self.design.describe(outcome.scheme)
        term = term._replace(among_units=outcome.among_units)
        return term._replace(p_value=outcome.p_value, least_p=outcome.least_p, permuted=permuted)

    def _with_pairs(self, term: Term, hypothesis: Hypothesis, runs: Runs) -> Term:
        """Test the same hypothesis on the objects of each two groups."""
        codes, found, least = cells_of(self.model.terms[hypothesis.terms[0]]), [], []
        for a, b in combinations(range(len(term.levels)), 2):
            rows = np.flatnonzero((codes == a) | (codes == b))
            pairs, model = self.pairs.take(rows), self.model.take(rows)
            # Two lone objects, or identical ones, leave nothing to test.
            if not pairs.total or (residual := residual_of(pairs, model)).df < 1:
                continue
            (outcome,) = partition.test(pairs, model, self.design.take(rows), [hypothesis], runs)
            if outcome:
                share = share_of(pairs, model, hypothesis)
                names = term.levels[a], term.levels[b]
                found.append(Contrast(*names, share.f(residual), share.r_squared, outcome[0], 1))
                least.append(outcome.least_p)
        adjusted = holm(np.array([pair.p_value for pair in found])).tolist()
        return term._replace(
            pairwise=tuple(x._replace(p_adjusted=p) for x, p in zip(found, adjusted, strict=True)),
            least_p_adjusted=min(holm(np.array(least)).tolist(), default=None),
        )

    def _remarks(self, terms: list[Term], asked: list[Hypothesis]) -> Iterator[Note]:
        """Say what the design means for each term."""
        for kind, design in ("units", self.design), ("subunits", Design(self.design.subunits)):
            whole = [x.name for x in terms if x.permuted.startswith(f"whole {kind}")]
            if mains := [name for name in whole if ":" not in name]:
                yield Note("replicates", design.replicates(mains))
        for term, hypothesis in zip(terms, asked, strict=True):
            if not term.df:
                others = joined(self._aliases(hypothesis)) or "the mean"
                text = f"The term {term.name} is aliased with {others}: it adds nothing to test."
                yield Note("aliased", f"{text} Leave one of them out.")
            elif term.least_p is None:
                reason = self._obstacle(cells_of(self.model.terms[hypothesis.terms[0]]))
                text = f"The term {term.name} cannot be tested under this design: {reason}."
                yield Note("untestable", text)
            elif term.least_p > SIGNIFICANT:
                yield Note(
                    "few-permutations",
                    f"Too few permutations exist for the test of {term.name} to reach "
                    f"{SIGNIFICANT}: the least possible p is {term.least_p:.2g}.",
                )
            elif (term.least_p_adjusted or 0) > SIGNIFICANT:
                groups = "groups" + f" of {term.name}" * (term.name != "groups")
                yield Note(
                    "few-permutations-of-pairs",
                    f"Too few permutations exist for any pair of {groups} to differ: "
                    f"the least possible adjusted p is {term.least_p_adjusted:.2g}.",
                )

    def _confounded(self) -> tuple[tuple[str, str], ...]:
        """Leave out the units' own term, which is nested in others by design."""
        terms = zip(self.model.names, self.model.terms, strict=True)
        units = {name for name, term in terms if self.design.names_units(cells_of(term))}
        return tuple(pair for pair in self.model.confounded() if units.isdisjoint(pair))

    def _aliases(self, hypothesis: Hypothesis) -> list[str]:
        """Name some terms that together leave a term nothing, and of which none is spare."""
        needed = list(hypothesis.after)
        for at in hypothesis.after:
            if not self.model.basis(hypothesis.terms, [x for x in needed if x != at]).size:
                needed.remove(at)
        return [self.model.names[at] for at in needed]

    def _obstacle(self, cells: Integers) -> str:
        design = self.design.for_variable(cells)
        if design.units and design.names_units(cells):
            return f"each of its groups is a single one of the `units` ({design.units.name})"
        if design.strata and design.scheme(cells) is None:
            return (
                "each of the `strata` lies inside one group, so permuting within them changes "
                "nothing. If they are the study's replicates, give them as `units`"
            )
        return "the other terms, the `units` and the `strata` leave it no replicates"

    def _grouping(self, variable: Variable, method: str) -> Grouping:
        rows = np.argsort(self.positions)
        return Grouping(
            labels=self.labels.take(rows),
            membership=variable.codes[rows],
            names=variable.levels,
            method=method,
        )


def _check(variable: Variable, model: Model) -> None:
    if not len(variable.codes):
        raise InputError("No object has a value of every variable. Leave out those with gaps.")
    if not variable.codes.any():
        if variable.is_factor:
            raise InputError(
                f"PERMANOVA needs two groups or more, and {variable.name!r} has only: "
                f"{listed(variable.levels)}."
            )
        raise InputError(f"All objects have the same {variable.name!r}. Leave it out.")
    if model.is_one_way and len(variable.levels) == len(variable.codes):
        raise InputError(
            "Each object is alone in its group, but PERMANOVA needs repeats. For a covariate, "
            "write numeric(x) in a formula."
        )


def _gaps(labels: Labels, variables: list[Variable]) -> Iterator[Note]:
    for variable in variables:
        if names := labels.take(labels.order[variable.codes[labels.order] < 0]):
            what = "group" if variable.name == "groups" else variable.name
            text = f"PERMANOVA left out {counted(len(names), 'object')} with no {what}"
            yield Note("no-group", f"{text}: {listed(names)}.")
