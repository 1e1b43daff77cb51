"""Groups together with how far to trust them, and their verdict in a few sentences."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from proxmap.clustering.assigning import Assigner
from proxmap.clustering.quality import profiles
from proxmap.clustering.structure import LEAST_P
from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.factors import categories
from proxmap.core.grouping import Grouping
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.distances.columns import stored_cells
from proxmap.errors import listed

if TYPE_CHECKING:
    from proxmap.distances.computed import ComputedDissimilarities

# A feature marks a group whose mean lies so many standard deviations from that of all objects. A
# description with more features than the second number is hard to read.
_MARKED, _MOST_MARKS = 0.5, 3
#: What follows a verdict that is `borderline`.
BORDERLINE = "That is borderline: another sample of these objects may give the other verdict."


class Evidence(NamedTuple):
    """Whether the data hold groups, and whether some given ones are those; see `Clustering`."""

    p_value: float
    structure: str
    valleys: int
    borderline: bool

    @property
    def quoted(self) -> str:
        """The p-value, as it is quoted."""
        return f"p ≤ {LEAST_P}" if self.p_value <= LEAST_P else f"p = {self.p_value:.2g}"

    def __str__(self) -> str:
        judged = {
            "clear": "gaps part the groups",
            "weak": "the data have groups, but some of these touch",
            "none": "this division is only a convenience",
        }[self.structure]
        verdict = f"Structure: {self.structure} ({self.quoted}); {judged}."
        return f"{verdict} {BORDERLINE}" if self.borderline else verdict


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Clustering(Grouping):
    """A `Grouping` found by `cluster`, with the evidence for it.

    Attributes
    ----------
    method : str
        The method that made the groups; for "auto", the one that it chose.
    reason : str
        Why these groups were chosen, if the options left a choice.
    p_value : float
        The chance of such valleys or gaps in data without groups; never given below 0.001.
    structure : {"clear", "weak", "none"}
        "none" if `p_value` is above 0.05, "clear" if gaps part all these groups, otherwise "weak".
    valleys : int
        How many of the k − 1 borders between the k groups lie in a valley of density.
    borderline : bool
        Whether the test saw only a sample, and another may reverse its verdict on "none".
    stability : ndarray of shape (groups,)
        Each group's mean Jaccard index with its best match, when subsamples are grouped afresh.
    certainty : ndarray of shape (n,)
        The share of those subsamples in which each object stays with its group; 0 for an outlier.
    outliers : tuple of str
        Objects that lie far from all others. Where the method passes over them, each is counted
        with its nearest group.
    descriptions : tuple of str
        What marks each group, such as "high income, soil mostly peat"; empty without a table.
    """

    reason: str
    p_value: float
    structure: str
    valleys: int
    borderline: bool
    stability: Floats
    certainty: Floats
    outliers: tuple[str, ...]
    descriptions: tuple[str, ...]
    _assigner: Assigner

    def assign(self, new: Any, *, n_jobs: int | None = None) -> Integers:
        """Return the group of each new object, as a position in `names`.

        On Euclidean rows, k-means and mixtures take the nearest or likeliest centre. K-medoids
        takes the nearest medoid. Otherwise an object joins its nearest neighbour.

        Parameters
        ----------
        new : table, array, data frame, series or mapping
            Rows of the same features. For groups from a matrix, each new object's dissimilarities
            to the grouped ones. Columns are matched by label if they have any, as in `Map.place`.
            An absent object's column or an unseen category brings a warning.
        n_jobs : int, optional
            The number of threads; all available by default.

        Examples
        --------
        >>> import proxmap as pm
        >>> pm.cluster(pm.Table([0, 1, 2, 10, 11]), 2).assign([[12], [-1]])
        array([1, 0])
        """
        with using_threads(n_jobs), one_blas_thread():
            groups, notes = self._assigner(new)
        for note in notes:
            warnings.warn(str(note), stacklevel=2)
        return groups

    @property
    def evidence(self) -> str:
        """The p-value, as it is quoted."""
        return self._evidence.quoted

    @property
    def _evidence(self) -> Evidence:
        return Evidence(self.p_value, self.structure, self.valleys, self.borderline)

    def _remark(self, group: int) -> str:
        parts = self.descriptions[group], f"stability {self.stability[group]:.2f}"
        return "; ".join(filter(None, parts)) if len(self.names) > 1 else ""

    def summary(self) -> str:
        """List the groups, and say whether they are real and why they were chosen."""
        lines = [super().summary(), str(self._evidence)]
        lines += [f"Chosen because {self.reason}."] * bool(self.reason)
        return "\n".join(lines + [f"Outliers: {listed(self.outliers)}."] * bool(self.outliers))

    def to_dict(self) -> dict[str, Any]:
        """Return each object's label, the name of its group, and its certainty."""
        return super().to_dict() | {"certainty": self.certainty}


def describe(
    d: "ComputedDissimilarities", membership: Integers, groups: int, outliers: Integers
) -> tuple[tuple[str, ...], dict[str, float]]:
    """Return what marks each group, and each feature's share of variance between the groups.

    Features count as they were measured: transformed, and with dates and categories. Outliers are
    left out, since one of them can hold nearly all of a feature's variance.
    """
    table, orders = d.transformed, {order.column: order for order in d.recipe.orders}
    kept = np.delete(np.arange(len(membership)), outliers) if len(outliers) else slice(None)
    own = membership[kept]
    parts = [
        _of_numbers(
            table.columns, table.values[kept] if len(outliers) else table.values, own, groups
        )
    ]
    for name in d.recipe.text_columns:
        cells = table.metadata[name]
        if name in orders:
            numbers = orders[name].numbers(cells, table.labels)[kept, None]
            parts.append(_of_numbers([name], numbers, own, groups))
        else:
            levels, codes = categories(cells)
            parts.append(_of_categories(name, levels, codes[kept], own, groups))
    sizes, words = np.hstack([x.sizes for x in parts]), np.hstack([x.words for x in parts])
    descriptions = []
    for row, said in zip(sizes, words, strict=True):
        marks = np.argsort(-tie_ranks(row), kind="stable")[:_MOST_MARKS]
        descriptions.append(", ".join(said[marks[row[marks] >= _MARKED]]) or "near the average")
    return tuple(descriptions), {name: x for part in parts for name, x in part.shares.items()}


class _Marks(NamedTuple):
    #: Groups by features: the standard deviations from the mean of all, and that in words.
    sizes: Floats
    words: np.ndarray
    shares: dict[str, float]


def _of_numbers(names: Sequence[str], values: Any, membership: Integers, groups: int) -> _Marks:
    means, overall, shares = profiles(values, membership, groups)
    offsets = np.nan_to_num(means - overall)
    offsets /= np.where(offsets.any(axis=0), abs(offsets).max(axis=0), 1)
    between = np.bincount(membership, minlength=groups) @ offsets**2 / len(membership)
    scores = offsets * np.sqrt(np.nan_to_num(shares) / np.where(between > 0, between, 1))
    high, low = (np.array([f"{way} {x}" for x in names], dtype=object) for way in ("high", "low"))
    words = np.where(scores > 0, high, low)
    for at in _yes_or_no(values, overall, scores):
        words[:, at] = [f"{names[at]} {_how_often(share)}" for share in means[:, at]]
    return _Marks(abs(scores), words, dict(zip(names, shares.tolist(), strict=True)))


def _yes_or_no(values: Any, means: Floats, scores: Floats) -> list[int]:
    """Find the columns that hold only 0 and 1, among those that may describe a group."""
    marked = np.flatnonzero((means > 0) & (means < 1) & (abs(scores) >= _MARKED).any(axis=0))
    columns = ((at, stored_cells(values[:, at : at + 1])) for at in marked)
    return [int(at) for at, x in columns if ((x == 0) | (x == 1) | np.isnan(x)).all()]


def _how_often(share: float) -> str:
    return "no" if share < TIE else "yes" if share > 1 - TIE else f"yes in {share:.0%}"


def _of_categories(
    name: str, levels: Sequence[str], codes: Integers, membership: Integers, groups: int
) -> _Marks:
    """Take each level as a feature of 0 and 1. Their joint share is Goodman and Kruskal's τ."""
    counts = np.zeros((groups, max(1, len(levels))))
    np.add.at(counts, (membership[codes >= 0], codes[codes >= 0]), 1)
    sizes = counts.sum(axis=1, keepdims=True)
    within, overall = counts / np.maximum(1, sizes), counts.sum(axis=0) / max(1, sizes.sum())
    variances, usual = overall * (1 - overall), within.argmax(axis=1)
    if not variances.any():
        return _Marks(np.zeros((groups, 1)), np.full((groups, 1), "", dtype=object), {name: 0.0})
    most = within.max(axis=1)
    # Only a level that most of a group has describes it.
    scores = (most > 0.5) * (most - overall[usual]) / np.sqrt(np.maximum(variances[usual], TIE))
    words = [
        [f"{name} {'mostly ' * int(x < 1)}{levels[at]}"] for at, x in zip(usual, most, strict=True)
    ]
    between = (sizes * (within - overall) ** 2).sum() / sizes.sum()
    return _Marks(scores[:, None], np.array(words, dtype=object), {name: between / variances.sum()})
