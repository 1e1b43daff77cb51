"""The findings on groups, and their verdict in a few sentences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from proxmap.clustering.balls import BALLS, BallGrouping
from proxmap.clustering.clusterer import Clusterer
from proxmap.clustering.cuts import Cut, is_clear_gap
from proxmap.clustering.dendrite import DENDRITE, Dendrite
from proxmap.clustering.quality import GroupAssessment
from proxmap.clustering.separation import only_peels, small_groups
from proxmap.core.arrays import TIE, Floats, Integers, tie_ranks
from proxmap.core.grouping import Grouping
from proxmap.core.phrases import joined
from proxmap.core.result import Note, Result
from proxmap.errors import counted, listed

# With fewer objects, finding no distinct groups says little.
_FEW_OBJECTS = 10
# A sentence that names more objects or features is hard to read.
_NAMED_OBJECTS, _NAMED_FEATURES = 5, 3
# A feature with less of its variance between the groups does little to tell them apart.
_TELLING_SHARE = 0.25


class Candidate(NamedTuple):
    """One way to group, with its silhouette and its adjusted Rand index with the chosen way."""

    grouping: Grouping
    clusterer: Clusterer
    model: Result | None
    silhouette: float
    agreement: float
    chosen: bool

    @property
    def name(self) -> str:
        """What made the grouping, in words."""
        return self.grouping.method


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class GroupFindings(Result):
    """The groups of an analysis, and how far to trust them.

    Attributes
    ----------
    grouping : Grouping
        The chosen groups of all objects. Outliers have small groups of their own.
    assessment : GroupAssessment
        Their figures.
    structure : {"clear", "weak", "none"}
        "clear" if all neighbouring groups are distinct. "weak" if they nearly are or, for a
        `requested` grouping, if only some are.
    outliers : tuple of str
    variance_shares : ndarray or None
        For a table with some structure, the share of each feature's variance that lies between the
        groups, leaving out the outliers.
    requested : bool
        Whether the user's options decided the grouping.
    candidates : tuple of Candidate
        The cut by each rule, the default first, then the balls and any other chosen cut. Each has
        a `name`, a `grouping`, a `silhouette` and its `agreement` with the `chosen` one.
    sample : ndarray or None
        The positions of the objects that `tree`, `cut`, `balls` and `candidates` cover, if those
        are a sample.
    notes : tuple of Note
    """

    grouping: Grouping
    assessment: GroupAssessment
    structure: str
    outliers: tuple[str, ...]
    variance_shares: Floats | None
    requested: bool
    candidates: tuple[Candidate, ...]
    sample: Integers | None
    notes: tuple[Note, ...]

    @property
    def chosen(self) -> Candidate:
        """The candidate that became `grouping`."""
        return next(candidate for candidate in self.candidates if candidate.chosen)

    @property
    def tree(self) -> Dendrite:
        """The dendrite."""
        return cast(Dendrite, self._candidate_of(DENDRITE).model)

    @property
    def cut(self) -> Cut:
        """The chosen cut of the tree; the default one if another method was chosen."""
        return cast(Cut, self._candidate_of(DENDRITE).grouping)

    @property
    def balls(self) -> BallGrouping:
        """The groups of the ball method."""
        return cast(BallGrouping, self._candidate_of(BALLS).grouping)

    @cached_property
    def verdict(self) -> tuple[str, ...]:
        """The findings in one to three sentences."""
        return _verdict(self)

    @property
    def are_indistinct(self) -> bool:
        """Whether there are several groups that could not all be shown to be distinct."""
        return self.structure != "clear" and len(self.grouping.names) > 1

    def summary(self) -> str:
        """Give the verdict."""
        return "\n".join(self.verdict)

    def to_dict(self) -> dict[str, Any]:
        """Return the candidates side by side."""
        sizes = [sorted(c.grouping.sizes.tolist(), reverse=True) for c in self.candidates]
        return {
            "method": [c.name for c in self.candidates],
            "groups": [len(each) for each in sizes],
            "sizes": [listed(each, 6) for each in sizes],
            "silhouette": [c.silhouette for c in self.candidates],
            "agreement": [c.agreement for c in self.candidates],
            "chosen": [c.chosen for c in self.candidates],
        }

    def _candidate_of(self, clusterer: Clusterer) -> Candidate:
        """Return a clusterer's chosen candidate, or else its first."""
        return next(c for c in (self.chosen, *self.candidates) if c.clusterer == clusterer)


def _verdict(found: GroupFindings) -> tuple[str, ...]:
    """Say whether there are groups, what the chosen ones are, and which objects lie apart."""
    n = len(found.grouping.labels)
    if n == 1:
        return ("There is only one object, so there is nothing to group.",)
    if found.tree.parts == 1 and found.tree.length == 0:
        return (f"All {n:,} objects are identical, so they form one group.",)
    sentences = _requested(found) if found.requested else _searched(found)
    if found.tree.parts > 1:
        parts = f"Missing pairs split the objects into {found.tree.parts:,} parts"
        return (f"{parts} that cannot be compared with each other.", *sentences[:2])
    return tuple(sentences)


def _searched(found: GroupFindings) -> list[str]:
    n, sizes = len(found.grouping.labels), _sizes(found)
    who = f"{'other ' if found.outliers else ''}{n - len(found.outliers):,} objects"
    outliers = [_outliers(found)] if found.outliers else []
    if found.structure == "clear":
        groups = f"fall into {len(sizes):,} distinct groups {_of(sizes)} ({_figures(found)})"
        return [*outliers, f"The {who} {groups}.", *_features(found)]
    if found.structure == "weak":
        hint = f"a hint of {len(sizes):,} groups {_of(sizes)} ({_figures(found)})"
        doubt = "For groups of this size and shape, chance could leave such gaps."
        return [*outliers, f"The {who} show no clear group structure, only {hint}.", doubt]
    if n < _FEW_OBJECTS:
        absent = f"No clear groups were found, but {n} objects are too few to rule them out"
    else:
        absent = f"The {who} show no clear group structure in the dendrite"
    if len(sizes) <= found.tree.parts or n < 4:
        return [*outliers, f"{absent}."]
    best = f"the best cut, into {len(sizes):,} groups {_of(sizes)} ({_figures(found)})"
    overlap = ["Groups that overlap are not ruled out."] * (n >= _FEW_OBJECTS)
    return [*outliers, f"{absent}; {best}, may be only a convenient division.", *overlap]


def _requested(found: GroupFindings) -> list[str]:
    grouping, clusterer = found.grouping, found.chosen.clusterer
    if len(grouping.names) == 1:
        return [f"{clusterer.opening} a single group."]
    sizes = sorted(grouping.sizes.tolist(), reverse=True)
    first = f"{clusterer.opening} {len(sizes):,} groups {_of(sizes)} ({_figures(found)})."
    if found.outliers and len(_sizes(found)) == 1:
        remedy = clusterer.remedy and f"; {clusterer.remedy}"
        return [first, f"That only sets apart {_names(found.outliers)}{remedy}."]
    judged = {
        "clear": "The groups are distinct",
        "weak": "Only some of the neighbouring groups could be shown to be distinct",
        "none": "No two neighbouring groups could be shown to be distinct",
    }[found.structure]
    aside = f", leaving aside {_names(found.outliers)}" if found.outliers else ""
    return [first, f"{judged}{aside}.", *_features(found)]


def _outliers(found: GroupFindings) -> str:
    names, one = _names(found.outliers), len(found.outliers) == 1
    default = cast(Cut, next(c.grouping for c in found.candidates if c.clusterer == DENDRITE))
    peeled = np.count_nonzero(small_groups(found.grouping.sizes))
    if only_peels(default.sizes) and peeled == len(default.names) - 1:
        gap = "" if default.ratio is None or is_clear_gap(default.ratio) else ", at no clear gap"
        return f"The default cut of the dendrite only sets apart {names}{gap}."
    return f"The dendrite sets apart {names} as {'an outlier' if one else 'outliers'}."


def _sizes(found: GroupFindings) -> list[int]:
    """Return the sizes of the groups that are not outliers."""
    sizes = found.grouping.sizes
    return sorted(sizes[~small_groups(sizes)].tolist(), reverse=True)


def _of(sizes: list[int]) -> str:
    if sizes[0] == sizes[-1]:
        return f"of {sizes[0]:,} each"
    if len(sizes) > _NAMED_OBJECTS + 1:
        return f"of {sizes[-1]:,} to {sizes[0]:,}"
    return f"of {joined([f'{size:,}' for size in sizes])}"


def _figures(found: GroupFindings) -> str:
    about = "about " if found.assessment.sampled else ""
    text = f"mean silhouette {about}{round(found.assessment.silhouette, 2) + 0:.2f}"
    if found.sample is None:
        return text
    return f"{text}; found in a sample of {len(found.sample):,}, the rest assigned"


def _features(found: GroupFindings) -> list[str]:
    shares, columns = found.variance_shares, found.assessment.columns
    if shares is None or len(shares) < 2:
        return []
    best = np.argsort(-tie_ranks(np.nan_to_num(shares)), kind="stable")[:_NAMED_FEATURES]
    best = best[shares[best] >= _TELLING_SHARE]
    if not len(best):
        return []
    percents = joined([f"{min(shares[i], 0.99 if shares[i] < 1 - TIE else 1):.0%}" for i in best])
    return [
        f"The groups differ most in {joined([columns[i] for i in best])}, accounting for "
        f"{percents} of {'its' if len(best) == 1 else 'their'} variance."
    ]


def _names(labels: tuple[str, ...]) -> str:
    shown = list(labels[:_NAMED_OBJECTS])
    kind = ("object " if len(labels) == 1 else "objects ") if all(map(str.isdigit, shown)) else ""
    more = [counted(len(labels) - _NAMED_OBJECTS, "other")] if len(labels) > _NAMED_OBJECTS else []
    return kind + joined(shown + more)
