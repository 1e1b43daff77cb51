"""Whether two sets of dissimilarities agree: Mantel's test, plain or partial."""

from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.compiling import finite_kernel
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Note, Result
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.errors import InputError, check_choice, counted
from proxmap.inference.design import Design, Scheme, is_word, read_design
from proxmap.inference.model import outside_columns, unused_texts
from proxmap.inference.permutations import SIGNIFICANT, Runs, as_is, check_permutations
from proxmap.inputs import as_dissimilarities

METHODS = ("pearson", "spearman")


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Mantel(Result):
    """The correlation of two sets of dissimilarities, and its test.

    Attributes
    ----------
    r : float
    p_value : float
        One-sided: the share of permutations whose r is as high.
    method : {"pearson", "spearman"}
    partial : bool
        Whether a third set was held constant.
    objects, permutations : int
        With `units`, the objects are those.
    notes : tuple of Note
    """

    r: float
    p_value: float
    method: str
    partial: bool
    objects: int
    permutations: int
    notes: tuple[Note, ...]

    def summary(self) -> str:
        """Give the correlation and its test."""
        return (
            f"{'Partial ' * self.partial}Mantel test of {counted(self.objects, 'object')}: "
            f"{self.method.capitalize()}'s r = {self.r:.3f}, p = {self.p_value:.3g} "
            f"({counted(self.permutations, 'permutation')})"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the test as one row."""
        return {name: [getattr(self, name)] for name in ("method", "r", "p_value")}


def mantel(
    data: Any,
    other: Any,
    *,
    method: str = "pearson",
    given: Any = None,
    metadata: Any = None,
    units: Any = None,
    strata: Any = None,
    permutations: int = 999,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> Mantel:
    """Test whether the objects that are far apart in one respect are so in another.

    r correlates the two sets of pairs, and p comes from permuting the objects of the first. A
    partial test correlates their residuals on a third set, and permutes those of the first. Costs
    O(permutations × n²) time, and about 40 bytes a pair.

    Parameters
    ----------
    data, other : Dissimilarities, Table, array or data frame
        Joined by label. No pair may be missing. A table is measured with the defaults of
        `dissimilarities`, which standardise it: measure coordinates yourself.
    method : {"pearson", "spearman"}
    given : Dissimilarities, Table, array or data frame, optional
        What to hold constant, such as geographic distance.
    units : str, sequence or mapping by label, optional
        What rows share if they belong together. The units then take the objects' place, and two
        are as far apart as their rows are on average.
    metadata, strata, permutations, seed, executor, n_jobs : optional
        As in `permanova`.

    Returns
    -------
    Mantel

    Examples
    --------
    >>> import proxmap as pm
    >>> places = pm.Table([0, 1, 3, 7, 12, 20])
    >>> test = pm.mantel(places, pm.Table([0, 2, 6, 14, 24, 40]))
    >>> round(test.r, 9), test.p_value < 0.05
    (1.0, True)
    """
    check_choice("method", method, METHODS)
    runs = Runs(check_permutations(permutations), seed, executor)
    with using_threads(n_jobs), one_blas_thread():
        d = as_dissimilarities(data)
        labels = d.labels
        table = outside_columns(metadata, labels, unused_texts(d), units, strata)
        if is_word(units, "auto", table):
            raise InputError("Mantel's test has no model in which to look for `units`. Name them.")
        scheme = _scheme(read_design(units, strata, table, labels), labels)
        if (n := len(scheme.pick(labels.order))) < 3:
            raise InputError("Mantel's test needs three objects, or `units`, or more.")
        what = f"Mantel's test of {len(d):,} objects"
        require_memory(40 * len(d) ** 2, what, "Test a sample of them.")
        named = {"data": d, "other": other} | ({} if given is None else {"given": given})
        sets = {name: as_dissimilarities(each) for name, each in named.items()}
        x, y, *held = (_pairs(each, labels, scheme, name, method) for name, each in sets.items())
        if held:
            x, y = (_residuals(each, held[0]) for each in (x, y))
        square = np.zeros((n, n))
        square[np.tri(n, k=-1, dtype=bool)] = x
        statistic = partial(_correlations, square + square.T, np.array([y, *held]))
        (p,) = runs.p_values(statistic, n, scheme.blocks)
        r = float(np.clip(statistic(as_is(square))[0, 0], -1, 1))
    notes = [note for each in sets.values() for note in each.notes]
    if (least := runs.least_p(scheme.least_p(np.arange(len(d)), are_groups=False))) > SIGNIFICANT:
        text = f"Too few permutations exist to reach {SIGNIFICANT}: no p is below {least:.2g}."
        notes.append(Note("few-permutations", text))
    return Mantel(
        r=r,
        p_value=max(p, least),
        method=method,
        partial=bool(held),
        objects=n,
        permutations=runs.permutations,
        notes=tuple(dict.fromkeys(notes)),
    )


def _scheme(design: Design, labels: Labels) -> Scheme:
    """Say how to permute the objects in canonical order, or their units."""
    for option, variable in ("units", design.units), ("strata", design.strata):
        if variable and (variable.codes < 0).any():
            raise InputError(f"`{option}` has no value for {labels[variable.codes.argmin()]!r}.")
    design = design.take(labels.order)
    if scheme := design.scheme(design.units.codes if design.units else labels.order):
        return scheme
    raise InputError("Each of the `strata` holds one object or unit, so nothing can be permuted.")


def _pairs(d: Any, labels: Labels, scheme: Scheme, option: str, method: str) -> Floats:
    """Return the lower triangle in canonical order, centred and of unit length."""
    rows = labels.rows_in(d.labels, f"`{option}`")[labels.order]
    square = d.block(rows, rows)
    if np.isnan(square).any():
        a, b = (d.labels[rows[at]] for at in np.argwhere(np.isnan(square))[0])
        raise InputError(
            f"Mantel's test needs every pair, but `{option}` lacks {a} – {b}. Fill in the missing "
            "pairs or leave out their objects."
        )
    square = scheme.average(scheme.average(square).T).T
    values = square[np.tri(len(square), k=-1, dtype=bool)]
    if np.ptp(values) <= TIE * values.max():
        raise InputError(f"All pairs of `{option}` are equal, so they correlate with nothing.")
    if method == "spearman":
        ranks = tie_ranks(values)
        sizes = np.bincount(ranks)
        values = (sizes.cumsum() - sizes / 2)[ranks]
    values /= values.max()
    values -= values.mean()
    return values / np.linalg.norm(values)


def _residuals(values: Floats, held: Floats) -> Floats:
    rest = values - (values @ held) * held
    if (length := np.linalg.norm(rest)) <= TIE:
        raise InputError("`given` accounts for all of one set of pairs. Give a third, other set.")
    return rest / length


def _correlations(square: Floats, fixed: Floats, orders: Integers) -> Floats:
    """Return r with the first row of `fixed`, holding constant a second one at right angles."""
    sums = np.zeros((len(fixed), len(orders)))
    for pairs, out in zip(fixed, sums, strict=True):
        _add_products(square, pairs, orders.astype(np.uint32), out)
    return (sums[0] / np.sqrt(np.maximum(1 - (sums[1:] ** 2).sum(axis=0), TIE)))[:, None]


@finite_kernel
def _add_products(square: Floats, pairs: Floats, orders: np.ndarray, out: Floats) -> None:
    # A row of the fixed pairs stays in the cache for all orders.
    for i in range(1, len(square)):
        fixed = pairs[i * (i - 1) // 2 : i * (i + 1) // 2]
        for at in range(len(orders)):
            order = orders[at]
            row, total = square[order[i]], 0.0
            for j in range(i):
                total += row[order[j]] * fixed[j]
            out[at] += total
