"""Agglomerative clustering by Ward's, average and complete linkage."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.clustering.space import Space
from proxmap.clustering.spanning import Links, connected_components
from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.grouping import Grouping, by_size, group_names
from proxmap.core.labels import Labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Note, Result
from proxmap.core.threads import checkpoint, using_threads
from proxmap.errors import InputError, check_choice, check_count, check_number, counted
from proxmap.inputs import as_dissimilarities

#: Lance and Williams's updates: from the distances to clusters a and b of sizes m and n, which are
#: h apart, to the distance to their union. `s` holds all sizes. Ward's works on squares.
LINKAGES: dict[str, Callable[..., Floats]] = {
    "ward": lambda a, b, m, n, h, s: ((m + s) * a + (n + s) * b - s * h) / (m + n + s),
    "average": lambda a, b, m, n, h, s: (m * a + n * b) / (m + n),
    "complete": lambda a, b, m, n, h, s: np.maximum(a, b),
}


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Hierarchy(Result):
    """Nested groups, from single objects to one group of all.

    Attributes
    ----------
    labels : sequence of str
        The objects, in the input's order.
    method : {"ward", "average", "complete"}
    linkage : ndarray of shape (n − 1, 4)
        SciPy's linkage matrix: the two clusters of each merge, its height and its size.
    cophenetic_correlation : float
        The correlation of the dissimilarities with the heights at which their pairs are merged.
    notes : tuple of Note
    """

    labels: Labels
    method: str
    linkage: Floats
    cophenetic_correlation: float
    notes: tuple[Note, ...]
    _merges: Links

    def cut(self, groups: int | None = None, *, height: float | None = None) -> Grouping:
        """Undo the last merges, to leave so many `groups` or none above a `height`.

        Examples
        --------
        >>> import proxmap as pm
        >>> pm.hierarchy(pm.Table([0, 1, 5, 6, 20], labels="abcde")).cut(groups=3).groups
        [['a', 'b'], ['c', 'd'], ['e']]
        """
        if (groups is None) == (height is None):
            raise InputError("Give one of `groups` and `height`.")
        if height is not None:
            groups = 1 + int((self.linkage[:, 2] > check_number("height", height)).sum())
        count = check_count("groups", groups, highest=len(self.labels))
        membership = by_size(cut_merges(self._merges, count), self.labels)
        names = group_names(membership)
        return Grouping(labels=self.labels, membership=membership, names=names, method=self.method)

    def summary(self) -> str:
        """Give the linkage and the cophenetic correlation."""
        return (
            f"Hierarchy of {counted(len(self.labels), 'object')} by {self.method} linkage: "
            f"cophenetic correlation {self.cophenetic_correlation:.3f}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the merges from the lowest. A cluster is named by the number of its merge."""
        steps = np.arange(1, len(self.linkage) + 1)
        names = [*self.labels, *(f"merge {step}" for step in steps)]
        a, b, _, sizes = self.linkage.T.astype(np.int64)
        ends = {"a": [names[i] for i in a], "b": [names[i] for i in b]}
        return {"merge": steps, **ends, "height": self.linkage[:, 2], "size": sizes}


def hierarchy(data: Any, linkage: str = "ward", *, n_jobs: int | None = None) -> Hierarchy:
    """Merge the two nearest clusters again and again, until one is left.

    Clusters are as far apart as their members on "average" (UPGMA), as their farthest members
    ("complete"), or by √(2 × the rise in the sum of squares within clusters) for "ward", which is
    R's ward.D2. For single linkage see `dendrite`. Costs O(n²) time and 16 n² bytes.

    Parameters
    ----------
    data : Dissimilarities, table, array or data frame
        A table gets the defaults of `dissimilarities`.
    linkage : {"ward", "average", "complete"}
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Hierarchy

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.hierarchy(pm.Dissimilarities([3, 4, 5], labels="ABC"), "average").linkage
    array([[0. , 1. , 3. , 2. ],
           [2. , 3. , 4.5, 3. ]])
    """
    check_choice("linkage", linkage, LINKAGES)
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        remedy = "`cluster` groups a table of any size through a sample."
        require_memory(17 * len(d) ** 2, f"A hierarchy of {len(d):,} objects", remedy)
        space = Space.of(d)
    merges, positions = merge(space.square, linkage), space.positions
    matrix, correlation = _linkage_matrix(merges, space)
    return Hierarchy(
        labels=d.labels,
        method=linkage,
        linkage=read_only(matrix),
        cophenetic_correlation=correlation,
        notes=(*d.notes, *space.notes),
        _merges=Links(positions[merges.sources], positions[merges.targets], merges.lengths),
    )


def merge(square: Floats, linkage: str) -> Links:
    """Return the merges from the lowest, each by the first member of either side, and its height.

    A chain of nearest neighbours ends in two clusters that are nearest to each other, and those may
    be merged at once. SciPy does the same, but its import would slow every analysis by a quarter.
    """
    n, update = len(square), LINKAGES[linkage]
    apart = np.square(square) if linkage == "ward" else square.copy()
    np.fill_diagonal(apart, np.inf)
    sizes, (merged, tops), firsts, chain = np.ones(n), np.zeros((2, n)), np.arange(n), [0]
    ends, heights = np.empty((2, n - 1), dtype=np.int64), np.empty(n - 1)
    for turn in range(n - 1):
        checkpoint()
        if 2 * (n - turn) < len(apart):  # drop the merged clusters, without a second matrix
            left = np.flatnonzero(merged == 0)
            for place, old in enumerate(left):
                apart[place, : len(left)] = apart[old].take(left)
            apart, chain = apart[: len(left), : len(left)], np.searchsorted(left, chain).tolist()
            sizes, merged, tops, firsts = sizes[left], merged[left], tops[left], firsts[left]
        while True:
            row = apart[chain[-1]] + merged
            nearest = int(row.argmin())
            if len(chain) > 1 and row[chain[-2]] <= row[nearest]:
                break
            chain.append(nearest)
        a, b = sorted((chain.pop(), chain.pop()))
        # Rounding could put a merge below a tied one that it contains.
        tops[a] = heights[turn] = max(apart[a, b], tops[a], tops[b])
        ends[:, turn] = firsts[a], firsts[b]
        apart[a] = apart[:, a] = update(apart[a], apart[b], sizes[a], sizes[b], apart[a, b], sizes)
        sizes[a], merged[b] = sizes[a] + sizes[b], np.inf
        chain = chain or [0]
    heights = np.sqrt(heights) if linkage == "ward" else heights
    return Links(ends[0], ends[1], heights).ascending()


def cut_merges(merges: Links, groups: int) -> Integers:
    """Return each object's group once the last links are undone."""
    n = len(merges.lengths) + 1
    return connected_components(n, *merges.take(np.arange(n - groups))[:2])


def _linkage_matrix(merges: Links, space: Space) -> tuple[Floats, float]:
    """Return SciPy's matrix of the merges and their cophenetic correlation. Uses up the space."""
    n, sums, squares = len(space), space.square, np.vdot(space.square, space.square) / 2
    members, numbers, rows = dict(enumerate(np.arange(n)[:, None])), space.positions.tolist(), []
    # The row of a cluster's first member holds the sums of all its members' rows.
    for a, b in zip(merges.sources.tolist(), merges.targets.tolist(), strict=True):
        first, second = members[a], members.pop(b)
        rows.append((numbers[a], numbers[b], len(first), len(second), sums[a].take(second).sum()))
        sums[a] += sums[b]
        members[a], numbers[a] = np.concatenate([first, second]), n + len(rows) - 1
    ends, sizes, totals = np.split(np.reshape(rows, (-1, 5)), [2, 4], axis=1)
    matrix = np.column_stack([np.sort(ends), merges.lengths * space.unit, sizes.sum(axis=1)])
    pairs, totals = sizes.prod(axis=1), totals.ravel()
    with np.errstate(invalid="ignore", divide="ignore"):
        heights = merges.lengths - pairs @ merges.lengths / pairs.sum()
        spread = squares - totals.sum() ** 2 / pairs.sum()
        correlation = totals @ heights / np.sqrt(spread * (pairs @ heights**2))
    return matrix, float(correlation) if np.isfinite(correlation) else np.nan
