"""Whether factors and covariates account for dissimilarities: PERMANOVA."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

import numpy as np

from proxmap.core.arrays import Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.phrases import joined
from proxmap.core.result import FrozenDict, Note
from proxmap.core.samples import simple_sample
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError, check_choice, check_count, listed
from proxmap.inference import partition
from proxmap.inference.anova import Contrast, Permanova, Term
from proxmap.inference.depth import even_totals, feels_totals
from proxmap.inference.design import Design
from proxmap.inference.dispersion import dispersion
from proxmap.inference.model import (
    Model,
    Variable,
    cells_of,
    outside_columns,
    unused_texts,
)
from proxmap.inference.partition import (
    Hypothesis,
    Outcome,
    Share,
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
from proxmap.inference.quantities import read_study
from proxmap.inputs import as_dissimilarities
from proxmap.options import choices_of

TESTS = choices_of("tests")
# A side check of many variables takes so many objects and permutations for each.
_GLANCED_OBJECTS, _GLANCED_PERMUTATIONS = 1000, 199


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
    Where the totals of abundances vary with a term, the tests are repeated at one total (`depth`).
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
        model, design = read_study(groups, units, strata, table, d.labels, "groups")
        problem = Problem.of(d, model, design, sample, seed)
        return problem.test(tests, runs, paired=range(2, len(d) + 1 if pairwise else 0))


@dataclass(frozen=True)
class Problem:
    """The objects under test, in canonical order, with their model and their design."""

    #: The dissimilarities of all objects, and where those under test stand among them.
    d: Dissimilarities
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
        gaps = design.gaps("PERMANOVA", d.labels, *model.variables)
        notes = (*d.notes, *design.notes, *gaps, *drawn.notes("permanova", text))
        model, design = model.take(rows), design.take(rows)
        for variable in model.variables:
            _check(variable, model)
        pairs = SquaredPairs(d, rows)
        if not pairs.total:
            raise InputError("All objects are identical, so there is no variation to test.")
        return cls(d, rows, pairs, model, design, drawn.is_partial, notes)

    @property
    def labels(self) -> Labels:
        """The names of the objects."""
        return self.d.labels.take(self.positions)

    @one_blas_thread()
    def test(
        self, tests: str, runs: Runs, *, paired: range = range(0), spreads: bool = True
    ) -> Permanova:
        """Test each term, and the pairs of each factor whose number of groups is in `paired`."""
        found, d = self._test(tests, runs, paired, spreads), self.d
        if not (isinstance(d, ComputedDissimilarities) and feels_totals(d)):
            return found
        check = even_totals(d.table.take(self.positions), self.model, self.design, tests, runs)
        if check is None:
            return found
        rows = check.table.labels.find_in(self.labels, "The table")
        # Rows that were multiples of each other, for one, are now identical and have no test.
        with suppress(InputError):
            even = ComputedDissimilarities(check.table, d.recipe, d.recipe.prepare(check.table), ())
            again = Problem.of(even, self.model.take(rows), self.design.take(rows), None, runs.seed)
            check = check._replace(test=again._test(tests, runs, paired, spreads))
        found = replace(found, depth=check, notes=(*found.notes, check.note))
        explained = tuple(
            term.name
            for term in found.terms.values()
            if term.is_significant and not found.at_one_total(term).is_significant
        )
        return replace(found, depth=check._replace(explained=explained))

    def _test(self, tests: str, runs: Runs, paired: range, spreads: bool) -> Permanova:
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
                f = outcome.among_units.f if outcome.among_units else share.f(residual)
                names = term.levels[a], term.levels[b]
                found.append(Contrast(*names, f, share.r_squared, outcome.p_value, 1))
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
            return (
                f"each of its groups is a single one of the `units` ({design.units.name}). If it "
                "is a measurement, write numeric(x)"
            )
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


def is_by_totals(d: Dissimilarities, variable: Variable, design: Design, runs: Runs) -> bool:
    """Whether one variable accounts for some abundances only while their totals are unequal."""
    runs = runs._replace(permutations=_GLANCED_PERMUTATIONS)
    with suppress(InputError):
        problem = Problem.of(d, Model(((variable,),)), design, _GLANCED_OBJECTS, runs.seed)
        found = problem.test("sequential", runs, spreads=False)
        return (
            bool(found.depth) and not found.at_one_total(found.terms[variable.name]).is_significant
        )
    return False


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
