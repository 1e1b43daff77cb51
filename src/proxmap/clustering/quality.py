"""How good a grouping is, and how far two groupings agree."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxmap.clustering.spanning import SLACK, TILE_CELLS
from proxmap.core.arrays import Floats, Integers, power_of_two, read_only
from proxmap.core.compiling import kernel
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import categories, group_cells, joined_groups
from proxmap.core.grouping import Grouping
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.core.samples import Sample
from proxmap.core.seeds import generator
from proxmap.core.table import as_table
from proxmap.core.threads import run_tasks, spans, using_threads
from proxmap.errors import InputError, counted, listed
from proxmap.inputs import as_dissimilarities

# Up to this many objects every pair is used, which takes a moment; above it, a sample of this size.
_EXACT_UP_TO = 5000
# A small group gets up to the second number of places in the sample, and always has a pair.
_LEAST_QUOTA, _SMALL_QUOTA = 2, 50
# Very many groups swell the sample. Then only some of it is scored, but enough for a fair mean.
_PAIR_BUDGET, _LEAST_SCORED = 4 * _EXACT_UP_TO**2, 100
# A feature that varies by less than this share of its size differs by rounding alone.
_CONSTANT = 1e-14


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupAssessment(Result):
    """The figures that describe a grouping.

    Attributes
    ----------
    grouping : Grouping
        What was assessed; its `names` and `sizes` are also attributes here.
    medoids : tuple of str
        The member of each group that is nearest the others on average; "" for an empty group.
    silhouette : float
        The mean over objects of (b − a) / max(a, b); NaN for a single group.
    group_silhouettes : ndarray of shape (groups,)
        The same mean within each group.
    dunn : float
        The least distance between groups over the largest within one. NaN for a single group;
        infinite if no group has two unlike members.
    sampled : bool
        Whether the medoids, the silhouettes and Dunn's index come from a sample.
    columns : sequence of str
        The features; none without a table.
    means : ndarray of shape (groups, features) or None
        In the table's own units.
    overall_means, variance_shares : ndarray of shape (features,) or None
        Each feature's mean, and the share of its variance that lies between the groups.
    notes : tuple of Note
    """

    grouping: Grouping
    medoids: tuple[str, ...]
    silhouette: float
    group_silhouettes: Floats
    dunn: float
    sampled: bool
    columns: tuple[str, ...] = ()
    means: Floats | None = None
    overall_means: Floats | None = None
    variance_shares: Floats | None = None
    notes: tuple[Note, ...] = ()

    @property
    def names(self) -> tuple[str, ...]:
        """The name of each group."""
        return self.grouping.names

    @property
    def sizes(self) -> Integers:
        """The number of objects in each group."""
        return self.grouping.sizes

    def summary(self) -> str:
        """Give the sizes and the two indices."""
        sizes = listed([f"{size:,}" for size in self.sizes])
        if np.isnan(self.silhouette):
            return f"One group of {counted(len(self.grouping.labels), 'object')}"
        return (
            f"{counted(len(self.names), 'group')} of {sizes}: silhouette {self.silhouette:.3f}, "
            f"Dunn's index {self.dunn:.3f}{', estimated from a sample' if self.sampled else ''}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return each group's size, medoid, silhouette and feature means."""
        columns = {"group": self.names, "size": self.sizes, "medoid": self.medoids}
        table: dict[str, Any] = {**columns, "silhouette": self.group_silhouettes}
        if self.means is not None:
            table |= {f"mean {name}": m for name, m in zip(self.columns, self.means.T, strict=True)}
        return table


def assess_groups(
    data: Any, groups: Any, table: Any = None, *, seed: int = 0, n_jobs: int | None = None
) -> GroupAssessment:
    """Describe a grouping: sizes, medoids, silhouette, Dunn's index and feature means.

    An object's silhouette is (b − a) / max(a, b), where a is its mean distance to its own group
    and b to the nearest other; alone in its group, it scores 0. Missing pairs are passed over.
    Costs n² dissimilarities up to 5,000 objects, and about as many on a sample of each group above
    that. Sizes and feature means are always exact.

    Parameters
    ----------
    data : Dissimilarities, table, array or data frame
        A table gets the defaults of `dissimilarities`.
    groups : Grouping, sequence of length n, or mapping by label
        Each object's group. A table of one column, or a list of lists of labels, serves too.
    table : table, array or data frame, optional
        The features to describe the groups by, joined by label. By default, the table that the
        dissimilarities came from.
    seed : int, default 0
        For the sample.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    GroupAssessment

    Examples
    --------
    >>> import proxmap as pm
    >>> table = pm.Table([0, 1, 2, 10, 12], labels="abcde")
    >>> found = pm.assess_groups(table, ["low", "low", "low", "high", "high"])
    >>> found.names, found.medoids, found.means.ravel(), round(found.dunn, 6)
    (('high', 'low'), ('d', 'b'), array([11.,  1.]), 4.0)
    """
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        grouping = as_grouping(groups, d.labels)
        figures = _pair_figures(d, grouping, seed)
    table = getattr(d, "table", None) if table is None else as_table(table)
    if table is not None:
        values = table.values
        if table.labels != d.labels:
            values = values[d.labels.rows_in(table.labels, "`table`")]
        figures |= profiles(values, grouping.membership, len(grouping.names))._asdict()
        figures["columns"] = table.columns
    return GroupAssessment(grouping=grouping, **figures)


def adjusted_rand(first: Any, second: Any) -> float:
    """Measure how far two groupings of the same objects agree, beyond chance.

    The index is (s − e) / (m − e), where s counts the pairs that share a group in both, m is the
    mean of that count in each alone, and e is the s expected by chance. It is 1 for the same
    groups and about 0 for unrelated ones. Costs O(n log n).

    Parameters
    ----------
    first, second : Grouping, sequence of length n, or mapping by label
        Each object's group. Where both have labels, they are joined by label.

    Returns
    -------
    float

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.adjusted_rand([1, 1, 2, 2], ["b", "b", "a", "a"])
    1.0
    """
    if _are_codes(first) and _are_codes(second) and len(first) == len(second):
        return agreement(*(np.searchsorted(np.unique(x), x) for x in (first, second)))
    labels = first.labels if isinstance(first, Grouping) else group_cells(first, "`first`")[0]
    a, b = (as_grouping(groups, labels) for groups in (first, second))
    return agreement(a.membership, b.membership)


def _are_codes(groups: Any) -> bool:
    """Whether groups are a bare array of integers, which has no labels to join and no blanks."""
    is_array = type(groups) is np.ndarray and groups.ndim == 1
    return is_array and groups.size > 0 and groups.dtype.kind in "iu"


def agreement(first: Integers, second: Integers) -> float:
    """Return the adjusted Rand index of two arrays of groups' numbers."""
    cells = np.unique(first * (second.max() + 1) + second, return_counts=True)[1]
    counts = cells, np.bincount(first), np.bincount(second)
    both, in_a, in_b = (int((n * (n - 1)).sum()) // 2 for n in counts)
    pairs = len(first) * (len(first) - 1) // 2
    room = (in_a + in_b) * pairs - 2 * in_a * in_b
    return 2 * (both * pairs - in_a * in_b) / room if room else 1.0


def as_grouping(groups: Any, labels: Labels) -> Grouping:
    """Accept groups of these objects, in any form and order. No object may lack one."""
    if isinstance(groups, Grouping):
        if groups.labels is labels or groups.labels == labels:
            return groups
        membership = groups.membership[labels.rows_in(groups.labels, "`groups`")]
        return Grouping(
            labels=labels, membership=membership, names=groups.names, method=groups.method
        )
    names, membership = categories(joined_groups(groups, labels, "`groups`"))
    if blank := labels.take(np.flatnonzero(membership < 0)):
        raise InputError(
            f"`groups` gives no group for {listed(blank)}. Give one, or leave those out."
        )
    return Grouping(labels=labels, membership=membership, names=names, method="given")


def _pair_figures(d: Dissimilarities, grouping: Grouping, seed: int) -> dict[str, Any]:
    """Work out the medoids, the silhouettes and Dunn's index."""
    count, sizes = len(grouping.names), grouping.sizes
    compared, sample = _samples(grouping, seed)
    scored = sample.positions
    scores, within, dunn = _scan(d, grouping, compared, scored)
    own = grouping.membership[scored]
    with np.errstate(invalid="ignore"):
        by_group = np.bincount(own, scores, count) / np.bincount(own, minlength=count)
    single = np.count_nonzero(sizes) < 2

    # In a group without a scored object or a known pair, the lowest label stands in.
    medoids = np.full(count, -1)
    medoids[grouping.membership[compared[::-1]]] = compared[::-1]
    least = np.full(count, np.inf)
    np.fmin.at(least, own, within)
    central = np.flatnonzero(within <= least[own] * SLACK)[::-1]
    medoids[own[central]] = scored[central]
    text = (
        f"The medoids, the silhouette and Dunn's index are estimated from {len(scored):,} of the "
        f"{len(d):,} objects. A sample can only overstate Dunn's index."
    )
    return {
        "medoids": tuple(d.labels[i] if i >= 0 else "" for i in medoids.tolist()),
        "silhouette": np.nan if single else float(np.average(scores, weights=sample.weights)),
        "group_silhouettes": read_only(np.full(count, np.nan) if single else by_group),
        "dunn": np.nan if single else dunn,
        "sampled": sample.is_partial,
        "notes": sample.notes("assessment", text),
    }


def _samples(grouping: Grouping, seed: int) -> tuple[Integers, Sample]:
    """Choose, in label order, the objects to compare with and those of them to score."""
    order, sizes, random = grouping.labels.order, grouping.sizes, generator(seed)
    if len(order) <= _EXACT_UP_TO:
        return order, Sample(order, np.ones(len(order)), len(order))
    floor = np.clip(_EXACT_UP_TO // len(sizes), _LEAST_QUOTA, _SMALL_QUOTA)
    quotas = np.maximum(floor, sizes * _EXACT_UP_TO // len(order))
    shuffled = random.permutation(len(order))
    groups = grouping.membership[order[shuffled]]
    by_group = np.argsort(groups, kind="stable")
    turns = np.arange(len(order)) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    compared = order[np.sort(shuffled[by_group[turns < np.repeat(quotas, sizes)]])]
    affordable = max(_LEAST_SCORED, _PAIR_BUDGET // len(compared))
    scored = compared[np.sort(random.permutation(len(compared))[:affordable])]
    weights = np.maximum(1, sizes / quotas)[grouping.membership[scored]]
    return compared, Sample(scored, weights * (len(compared) / len(scored)), len(order))


def _scan(
    d: Dissimilarities, grouping: Grouping, compared: Integers, scored: Integers
) -> tuple[Floats, Floats, float]:
    """Return the scored objects' silhouettes and mean distances to their groups, and Dunn's."""
    row_groups = grouping.membership[compared]

    def visit(span: tuple[int, int]) -> tuple[Floats, Floats, float, float]:
        columns = scored[slice(*span)]
        tile, own = d.block(compared, columns), grouping.membership[columns]
        means = mean_distances(tile, row_groups, own, len(grouping.names))
        together = row_groups[:, None] == own
        widest = np.fmax.reduce(tile * together, axis=None)
        tile[together] = np.inf
        return *silhouettes(means, own), np.fmin.reduce(tile, axis=None), widest

    bands = spans(len(scored), TILE_CELLS // len(compared))
    scores, within, closest, widest = zip(*run_tasks(visit, bands, task="Assessing"), strict=True)
    gap, diameter = min(closest), max(widest)
    dunn = gap / diameter if diameter else np.inf if gap else 0.0
    return np.concatenate(scores), np.concatenate(within), float(dunn)


def mean_distances(tile: Floats, row_groups: Integers, own: Integers, groups: int) -> Floats:
    """Return the mean distance from each column's object to each group of the rows' objects.

    The objects of the columns, whose groups are `own`, are among those of the rows, and do not
    count themselves. The result has a row for each group, with NaN where no pair is known.
    """
    sums, known = np.zeros((2, groups, tile.shape[1]))
    known += np.bincount(row_groups, minlength=groups)[:, None]
    known[own, np.arange(len(own))] -= 1
    _add_rows(tile, row_groups, sums)
    if np.isnan(sums.max()):
        sums[:] = 0
        _add_rows(np.nan_to_num(tile), row_groups, sums)
        _add_rows(np.isnan(tile) * -1.0, row_groups, known)
    with np.errstate(invalid="ignore"):
        return np.divide(sums, known, out=sums)


def silhouettes(means: Floats, own: Integers) -> tuple[Floats, Floats]:
    """Return (b − a) / max(a, b) for each column of `mean_distances`, 0 if undefined, and a."""
    entries = own, np.arange(len(own))
    others = means.copy()
    others[entries] = np.nan
    within, between = means[entries], np.fmin.reduce(others, axis=0)
    larger = np.maximum(within, between)
    return np.divide(between - within, larger, out=np.zeros(len(own)), where=larger > 0), within


@kernel
def _add_rows(tile: Floats, row_groups: Integers, sums: Floats) -> None:
    for r in range(tile.shape[0]):
        group = row_groups[r]
        for c in range(tile.shape[1]):
            sums[group, c] += tile[r, c]


class Profiles(NamedTuple):
    """Each group's feature means, the means of all, and the between-group shares of variance."""

    means: Floats
    overall_means: Floats
    variance_shares: Floats


def profiles(values: Any, membership: Integers, groups: int) -> Profiles:
    """Describe groups by the columns of a dense or sparse table, passing over missing cells."""
    means = np.full((groups, values.shape[1]), np.nan)
    overall, shares = np.full((2, values.shape[1]), np.nan)
    dense = isinstance(values, np.ndarray)
    by_column = values if dense else values.tocsc()
    sizes = np.bincount(membership, minlength=groups)
    for feature in range(values.shape[1]):
        if dense:
            cells, owners = np.ascontiguousarray(values[:, feature]), membership
        else:
            stored = slice(*by_column.indptr[feature : feature + 2])
            cells, owners = by_column.data[stored], membership[by_column.indices[stored]]
        counts = sizes
        if (missing := np.isnan(cells)).any():
            counts = sizes - np.bincount(owners[missing], minlength=groups)
            cells, owners = cells[~missing], owners[~missing]
        if counts.any():
            means[:, feature], overall[feature], shares[feature] = _profile(cells, owners, counts)
    return Profiles(read_only(means), read_only(overall), read_only(shares))


def _profile(cells: Floats, owners: Integers, counts: Integers) -> tuple[Floats, float, float]:
    """Summarise one feature. Objects that are in `counts` but have no cell hold a zero."""
    # In this unit no square overflows.
    unit = power_of_two(np.abs(cells).max(initial=0))
    cells = cells / unit
    mean = cells.sum() / counts.sum()
    sums = np.bincount(owners, cells, len(counts))
    cells -= mean
    zeros = counts - np.bincount(owners, minlength=len(counts))
    with np.errstate(invalid="ignore"):
        means = sums / counts
        offsets = (np.bincount(owners, cells, len(counts)) - zeros * mean) / counts
    total = np.square(cells).sum() + zeros.sum() * mean**2
    varies = total > counts.sum() * _CONSTANT**2
    share = min(1.0, np.nansum(counts * offsets**2) / total) if varies else 0.0
    return means * unit, mean * unit, share
