"""Groups together with how far to trust them, and their verdict in a few sentences."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from proxmap.clustering.assigning import Assigner
from proxmap.clustering.quality import profiles
from proxmap.clustering.structure import LEAST_P
from proxmap.core.arrays import Floats, Integers, read_only, tie_ranks
from proxmap.core.grouping import Grouping
from proxmap.core.table import Table
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.errors import listed

# A feature marks a group whose mean lies so many standard deviations from that of all objects. A
# description with more features than the second number is hard to read.
_MARKED, _MOST_MARKS = 0.5, 3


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
    stability : ndarray of shape (groups,)
        Each group's mean Jaccard index with its best match, when subsamples are grouped afresh.
    certainty : ndarray of shape (n,)
        The share of those subsamples in which each object stays with its group; 0 for an outlier.
    outliers : tuple of str
        Objects that lie far from all others. Where the method passes over them, each is counted
        with its nearest group.
    descriptions : tuple of str
        What marks each group, such as "high income, low unemployment"; empty without a table.
    """

    reason: str
    p_value: float
    structure: str
    valleys: int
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
        new : table, array or data frame
            Rows of the same features. For groups from a matrix, each new object's dissimilarities
            to all the grouped ones, in their order.
        n_jobs : int, optional
            The number of threads; all available by default.

        Examples
        --------
        >>> import proxmap as pm
        >>> pm.cluster(pm.Table([0, 1, 2, 10, 11]), 2).assign([[12], [-1]])
        array([1, 0])
        """
        with using_threads(n_jobs), one_blas_thread():
            return self._assigner(new)

    @property
    def evidence(self) -> str:
        """The p-value, as it is quoted."""
        return f"p ≤ {LEAST_P}" if self.p_value <= LEAST_P else f"p = {self.p_value:.2g}"

    def summary(self) -> str:
        """List the groups, and say whether they are real and why they were chosen."""
        judged = {
            "clear": "gaps part the groups",
            "weak": "the data have groups, but some of these touch",
            "none": "this division is only a convenience",
        }[self.structure]
        lines = [super().summary(), f"Structure: {self.structure} ({self.evidence}); {judged}."]
        lines += [f"Chosen because {self.reason}."] * bool(self.reason)
        return "\n".join(lines + [f"Outliers: {listed(self.outliers)}."] * bool(self.outliers))

    def to_dict(self) -> dict[str, Any]:
        """Return each object's label, the name of its group, and its certainty."""
        return super().to_dict() | {"certainty": self.certainty}


def describe(
    table: Table, membership: Integers, groups: int, outliers: Integers
) -> tuple[tuple[str, ...], Floats]:
    """Return what marks each group, and each feature's share of variance between the groups.

    Outliers are left out, since one of them can hold nearly all of a feature's variance.
    """
    values = table.values
    if len(outliers):
        kept = np.delete(np.arange(len(membership)), outliers)
        values, membership = values[kept], membership[kept]
    means, overall, shares = profiles(values, membership, groups)
    offsets = np.nan_to_num(means - overall)
    offsets /= np.where(offsets.any(axis=0), abs(offsets).max(axis=0), 1)
    between = np.bincount(membership, minlength=groups) @ offsets**2 / len(membership)
    scores = offsets * np.sqrt(np.nan_to_num(shares) / np.where(between > 0, between, 1))
    descriptions = []
    for row in scores:
        marks = np.argsort(-tie_ranks(abs(row)), kind="stable")[:_MOST_MARKS]
        words = [
            f"{'high' if row[at] > 0 else 'low'} {table.columns[at]}"
            for at in marks[abs(row[marks]) >= _MARKED]
        ]
        descriptions.append(", ".join(words) or "near the average")
    return tuple(descriptions), read_only(shares)
