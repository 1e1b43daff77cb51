"""Whether given groups differ: PERMANOVA, with the test of their dispersion."""

from concurrent.futures import Executor
from dataclasses import dataclass
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import Categories, factor
from proxmap.core.grouping import Grouping
from proxmap.core.result import Note, Result
from proxmap.core.samples import Sample, simple_sample
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.errors import InputError, check_count, counted, listed
from proxmap.inference.dispersion import Spreads, affordable_sample
from proxmap.inference.permutations import SquaredPairs, check_permutations, holm, p_value, shuffles
from proxmap.inputs import as_dissimilarities


class Dispersion(NamedTuple):
    """Whether groups differ in spread.

    Attributes
    ----------
    f, p_value : float
        The analysis of variance of the objects' distances to their groups' centroids.
    spreads : ndarray of shape (groups,)
        Each group's mean distance to its centroid.
    """

    f: float
    p_value: float
    spreads: Floats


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


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Permanova(Result):
    """A permutation test of whether groups differ.

    Attributes
    ----------
    f, r_squared, p_value : float
        The pseudo-F, the share of the sum of squares that lies between groups, and the p-value.
    df : tuple of int
        The degrees of freedom between and within groups.
    permutations : int
    groups : Grouping
        The objects that were tested, with their groups.
    sampled : bool
        Whether those objects are a sample.
    dispersion : Dispersion or None
        The test of the groups' spreads; None where no group has spreads that vary.
    pairwise : tuple of Contrast
        The tests of each two groups, if they were asked for.
    notes : tuple of Note
    """

    f: float
    r_squared: float
    p_value: float
    df: tuple[int, int]
    permutations: int
    groups: Grouping
    sampled: bool
    dispersion: Dispersion | None
    pairwise: tuple[Contrast, ...]
    notes: tuple[Note, ...]

    def summary(self) -> str:
        """Give the test, the dispersion and the pairs."""
        lines = [
            f"PERMANOVA of {counted(len(self.groups.names), 'group')}: F({self.df[0]}, "
            f"{self.df[1]}) = {self.f:.4g}, R² = {self.r_squared:.3f}, p = {self.p_value:.3g} "
            f"({counted(self.permutations, 'permutation')})"
        ]
        if spread := self.dispersion:
            lines.append(f"Dispersion: F = {spread.f:.4g}, p = {spread.p_value:.3g}")
        for pair in self.pairwise:
            figures = f"R² = {pair.r_squared:.3f}, adjusted p = {pair.p_adjusted:.3g}"
            lines.append(f"  {pair.a} – {pair.b}: {figures}")
        return "\n".join(lines)

    def to_dict(self) -> dict[str, Any]:
        """Return a row for the whole test, for the dispersion and for each pair."""
        rows = [("all groups", self.f, self.r_squared, self.p_value, np.nan)]
        if self.dispersion:
            rows.append(("dispersion", self.dispersion.f, np.nan, self.dispersion.p_value, np.nan))
        rows += [(f"{pair.a} – {pair.b}", *pair[2:]) for pair in self.pairwise]
        names = "test", "f", "r_squared", "p_value", "p_adjusted"
        return dict(zip(names, map(list, zip(*rows, strict=True)), strict=True))


def permanova(
    data: Any,
    groups: Any,
    *,
    strata: Any = None,
    pairwise: bool = False,
    permutations: int = 999,
    sample: int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> Permanova:
    """Test whether groups of objects differ, by permuting the objects among the groups.

    With T = Σ δ² / n over all pairs, and W the sum over the k groups of Σ δ² / size over their own
    pairs, R² = 1 − W / T and F = ((T − W) / (k − 1)) / (W / (n − k)). Groups that differ only in
    spread can also give a small p, so the result has the test of dispersion too: an analysis of
    variance of the distances to the groups' centroids, tested by permuting residuals. Costs
    O(permutations × n²) time and 8 bytes a pair.

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
        No pair may be missing.
    groups : sequence, mapping by label, or Grouping
        Each object's group. A table of one column, or a list of lists of labels, serves too.
        Objects without a group are left out. A continuous variable is refused.
    strata : sequence, mapping by label, or Grouping, optional
        Blocks, such as sites that were sampled repeatedly. Objects are permuted within them only.
    pairwise : bool
        Whether to test each two groups too, with Holm's adjustment.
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
    """
    runs = _Runs(check_permutations(permutations), seed, executor)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        found = factor(groups, d.labels, "`groups`")
        blocks = None if strata is None else factor(strata, d.labels, "`strata`").codes
        known = found.codes >= 0 if blocks is None else (found.codes >= 0) & (blocks >= 0)
        most = len(d) if sample is None else check_count("sample", sample, lowest=3)
        drawn = simple_sample(d.labels, most, seed)
        design = _design(drawn.positions[known[drawn.positions]], found, blocks)
        _check(design)
        pairs = SquaredPairs(d, design.positions)
        if not pairs.total:
            raise InputError("All objects are identical, so there is no variation to test.")
        f, r_squared, p = _test(pairs, design, runs)
        dispersion, dispersion_notes = _dispersion(d, pairs, design, runs)
        rows = np.argsort(design.positions)
        return Permanova(
            f=f,
            r_squared=r_squared,
            p_value=p,
            df=design.df,
            permutations=runs.permutations,
            groups=Grouping(
                labels=d.labels.take(design.positions[rows]),
                membership=read_only(design.codes[rows]),
                names=design.names,
                method="given",
            ),
            sampled=drawn.is_partial,
            dispersion=dispersion,
            pairwise=_contrasts(d, design, runs) if pairwise else (),
            notes=(*d.notes, *_notes(d, known, drawn), *dispersion_notes),
        )


class _Runs(NamedTuple):
    permutations: int
    seed: int
    executor: Executor | None


class _Design(NamedTuple):
    """The objects under test, in canonical order, with their groups and strata."""

    positions: Integers
    names: tuple[str, ...]
    codes: Integers
    sizes: Integers
    strata: Integers | None

    @property
    def df(self) -> tuple[int, int]:
        return len(self.sizes) - 1, len(self.codes) - len(self.sizes)

    def f(self, r_squared: float) -> float:
        between, within = self.df
        return r_squared / (1 - r_squared) * within / between if r_squared < 1 else np.inf

    def among(self, rows: Integers) -> "_Design":
        part = _design(rows, Categories(self.names, self.codes), self.strata)
        return part._replace(positions=self.positions[rows])


def _design(positions: Integers, found: Categories, strata: Integers | None) -> _Design:
    used, codes, sizes = np.unique(found.codes[positions], return_inverse=True, return_counts=True)
    names = tuple(found.names[code] for code in used)
    return _Design(positions, names, codes, sizes, None if strata is None else strata[positions])


def _check(design: _Design) -> None:
    if len(design.names) < 2:
        raise InputError(
            f"PERMANOVA needs two groups or more, and has only: {listed(design.names) or 'none'}."
        )
    if design.sizes.max() < 2:
        raise InputError("Each object is alone in its group, but PERMANOVA needs repeats.")
    if design.strata is not None:
        cells = np.unique(design.strata * len(design.names) + design.codes)
        if len(cells) == len(np.unique(design.strata)):
            raise InputError(
                "Each of the `strata` lies inside one group, so permuting within them changes "
                "nothing. Average the objects of each stratum, and test those averages."
            )


def _test(pairs: SquaredPairs, design: _Design, runs: _Runs) -> tuple[float, float, float]:
    """Return F, R² and p."""

    def explained(groupings: Integers) -> Floats:
        return 1 - pairs.within(groupings, design.sizes, runs.executor) / pairs.total

    r_squared = float(explained(design.codes[None])[0])
    permuted: list[float] = []
    for orders in shuffles(len(design.codes), runs.permutations, runs.seed, design.strata):
        permuted.extend(explained(design.codes[orders]))
        progress.report("Permuting groups", len(permuted), runs.permutations)
    return design.f(r_squared), r_squared, p_value(r_squared, np.array(permuted))


@one_blas_thread()
def _dispersion(
    d: Dissimilarities, pairs: SquaredPairs, design: _Design, runs: _Runs
) -> tuple[Dispersion | None, tuple[Note, ...]]:
    spreads = tested = Spreads(pairs, design.codes)
    if not spreads.vary:
        return None, ()
    sample, part = affordable_sample(design.codes, runs.seed), design
    if sample.is_partial:
        part = design.among(sample.positions)
        tested = Spreads(SquaredPairs(d, part.positions), part.codes)
    p = tested.p_value(shuffles(len(sample), runs.permutations, runs.seed, part.strata))
    text = f"The p-value of the dispersion test comes from a sample of {len(sample):,} objects."
    return Dispersion(design.f(spreads.share), p, spreads.means), sample.notes("dispersion", text)


def _contrasts(d: Dissimilarities, design: _Design, runs: _Runs) -> tuple[Contrast, ...]:
    names, figures = [], []
    for a, b in combinations(range(len(design.names)), 2):
        rows = np.flatnonzero((design.codes == a) | (design.codes == b))
        two = design.among(rows)
        pairs = SquaredPairs(d, two.positions)
        # Two lone objects, or identical ones, leave nothing to test.
        if len(rows) > 2 and pairs.total:
            names.append(two.names)
            figures.append(_test(pairs, two, runs))
    adjusted = holm(np.array([p for _, _, p in figures])).tolist()
    return tuple(
        Contrast(a, b, *tested, p)
        for (a, b), tested, p in zip(names, figures, adjusted, strict=True)
    )


def _notes(d: Dissimilarities, known: np.ndarray, sample: Sample) -> list[Note]:
    notes = []
    if not known.all():
        names = d.labels.take(d.labels.order[~known[d.labels.order]])
        text = f"PERMANOVA left out {counted(len(names), 'object')} with no group: {listed(names)}."
        notes.append(Note("no-group", text))
    text = f"PERMANOVA tested a random sample of {len(sample):,} of the {len(d):,} objects."
    return [*notes, *sample.notes("permanova", text)]
