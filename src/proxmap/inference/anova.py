"""The result of a PERMANOVA: its table of terms, and the tests that go with each."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.grouping import Grouping
from proxmap.core.phrases import joined
from proxmap.core.result import Note, Result
from proxmap.core.table import Table
from proxmap.errors import counted
from proxmap.inference.dispersion import Dispersion
from proxmap.inference.partition import UnitsF
from proxmap.inference.permutations import SIGNIFICANT

#: What a summary adds to a finding that does not hold on rows of one total.
BY_TOTALS = ", but not at one total: no difference in composition is shown"


class Contrast(NamedTuple):
    """The test of two groups alone.

    Attributes
    ----------
    a, b : str
        The groups.
    f, r_squared, p_value : float
        As in `Permanova`. Where whole units are permuted, `f` is that among them.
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

    @property
    def is_significant(self) -> bool:
        """Whether it was tested, and has a p of 0.05 or less."""
        return self.p_value is not None and self.p_value <= SIGNIFICANT


class DepthCheck(NamedTuple):
    """A model tested again on rows of one total, since their totals vary with its terms.

    Attributes
    ----------
    uneven : tuple of str
        The terms with which the totals seem to vary.
    explained : tuple of str
        Those of them that were significant, and are so no longer.
    depth : int or None
        The total to which counts were rarefied; None for other amounts, which became shares.
    table : Table
        The rows of one total.
    test : Permanova or None
        The test on them; None if they leave nothing to test.
    """

    uneven: tuple[str, ...]
    explained: tuple[str, ...]
    depth: int | None
    table: Table
    test: "Permanova | None"

    @property
    def rows(self) -> str:
        """The rows of one total, for a sentence."""
        if self.depth is None:
            return "shares of each row's total"
        return f"{len(self.table):,} rows rarefied to a total of {self.depth:,}"

    @property
    def note(self) -> Note:
        """Why the tests were repeated."""
        return Note(
            "unequal-totals",
            f"Since the totals seemed to vary with {joined(self.uneven)}, the tests were repeated "
            f"on {self.rows}, and a difference had to hold there too.",
        )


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
    depth : DepthCheck or None
        For abundances whose totals vary with the model, its test on rows of one total. The tables
        then have that p too, as `p_one_total`.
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
    depth: DepthCheck | None = None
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
            line = f"{term.name}: {f}R² = {term.r_squared:.3f}, {p}"
            if self.is_one_way:
                groups = counted(len(term.levels), "group")
                line = f"PERMANOVA of {groups}{line.removeprefix(term.name)} ({runs})"
            lines.append(line + BY_TOTALS * bool(self.depth and term.name in self.depth.explained))
            even = _comparisons(self.at_one_total(term))
            for name, row in list(_comparisons(term).items())[1:]:
                line = f"  {name}: R² = {row.r_squared:.3f}, adjusted p = {row.p:.3g}"
                if name == "dispersion":
                    line = f"  Dispersion: F = {row.f:.4g}, p = {row.p:.3g}"
                holds = name in even and even[name].p <= SIGNIFICANT
                lines.append(line + ", but not at one total" * (row.p <= SIGNIFICANT and not holds))
        return "\n".join(lines)

    def at_one_total(self, term: Term) -> Term:
        """Return a term as it was tested on rows of one total, or itself if that was not needed."""
        return self._retested(term) if self.depth and term.name in self.depth.uneven else term

    def table(self) -> dict[str, Any]:
        """Return the table of the analysis of variance, as columns."""
        rows = [*self.terms.values(), self.residual, self.total]
        names = "sum_of_squares", "r_squared", "f", "p_value"
        figures = {name: [getattr(row, name) for row in rows] for name in names}
        if self.depth:
            figures["p_one_total"] = [self._retested(row).p_value for row in rows]
        return {
            "term": [row.name for row in rows],
            "df": [row.df for row in rows],
            **{name: np.array(cells, dtype=np.float64) for name, cells in figures.items()},
            "permuted": [row.permuted for row in rows],
        }

    def comparisons(self) -> dict[str, Any]:
        """Return, for each factor, a row for its test, for the dispersion and for each pair."""
        rows = []
        for term in self.terms.values():
            prefix = "" if self.is_one_way else f"{term.name}: "
            even = _comparisons(self._retested(term))
            for name, row in _comparisons(term).items():
                rows.append((prefix + name, *row, even[name].p if name in even else np.nan))
        names = ["test", *_Comparison._fields] + ["p_one_total"] * bool(self.depth)
        return {name: [row[at] for row in rows] for at, name in enumerate(names)}

    def to_dict(self) -> dict[str, Any]:
        """Return the `comparisons` of a single factor, and the `table` of any other model."""
        return self.comparisons() if self.is_one_way else self.table()

    def _retested(self, term: Term) -> Term:
        terms = self.depth.test.terms if self.depth and self.depth.test else {}
        return terms.get(term.name, Term(term.name, 0, 0, 0))

    @property
    def _first_factor(self) -> Term:
        return next((term for term in self.terms.values() if term.levels), self.residual)


class _Comparison(NamedTuple):
    f: float
    r_squared: float
    p_value: float
    p_adjusted: float = np.nan

    @property
    def p(self) -> float:
        """The p by which it is judged."""
        return self.p_value if np.isnan(self.p_adjusted) else self.p_adjusted


def _comparisons(term: Term) -> dict[str, _Comparison]:
    """Return the tests of a factor by their names, that of all its groups first."""
    if not term.levels or term.p_value is None or term.f is None:
        return {}
    f = term.among_units.f if term.among_units else term.f
    rows = {"all groups": _Comparison(f, term.r_squared, term.p_value)}
    if spread := term.dispersion:
        rows["dispersion"] = _Comparison(spread.f, np.nan, spread.p_value)
    return rows | {f"{pair.a} – {pair.b}": _Comparison(*pair[2:]) for pair in term.pairwise}
