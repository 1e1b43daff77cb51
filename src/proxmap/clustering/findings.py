"""The findings on groups, and their verdict in a few sentences."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, cast

import numpy as np

from proxmap.clustering.balls import BALLS, BallGrouping
from proxmap.clustering.clusterer import Clusterer
from proxmap.clustering.cuts import Cut
from proxmap.clustering.dendrite import DENDRITE, Dendrite
from proxmap.clustering.hierarchy import Hierarchy
from proxmap.clustering.quality import GroupAssessment
from proxmap.clustering.result import BORDERLINE, Clustering
from proxmap.clustering.space import small_groups
from proxmap.core.arrays import TIE, Floats, Integers, read_only, tie_ranks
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
# Below this mean Jaccard index a group is near dissolving, which by convention it does at 0.5.
_STABLE = 0.6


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
    grouping : Clustering
        The chosen groups of all objects. Its `structure`, `p_value` and `outliers` are also
        attributes here.
    assessment : GroupAssessment
        Their figures.
    requested : bool
        Whether the user's options decided the grouping.
    candidates : tuple of Candidate
        The cut by each rule, the default first, then the balls and the chosen groups. Each has
        a `name`, a `grouping`, a `silhouette` and its `agreement` with the `chosen` one.
    sample : ndarray or None
        The positions of the objects that `tree`, `cut`, `balls` and `candidates` cover, if those
        are a sample.
    notes : tuple of Note
    """

    grouping: Clustering
    assessment: GroupAssessment
    requested: bool
    candidates: tuple[Candidate, ...]
    sample: Integers | None
    notes: tuple[Note, ...]
    #: `variance_shares` by name, with those of dates and categories.
    _shares: dict[str, float]

    @property
    def variance_shares(self) -> Floats | None:
        """The share of each numeric feature's variance that lies between the groups.

        It is of the transformed table without its outliers; None without a table or structure.
        """
        shares = [self._shares.get(name, np.nan) for name in self.assessment.columns]
        return read_only(np.array(shares)) if self._shares else None

    @property
    def structure(self) -> str:
        """Whether gaps part the groups ("clear"), they touch ("weak"), or there are "none"."""
        return self.grouping.structure

    @property
    def p_value(self) -> float:
        """The chance of such valleys or gaps in data without groups."""
        return self.grouping.p_value

    @property
    def outliers(self) -> tuple[str, ...]:
        """The objects that lie far from all others."""
        return self.grouping.outliers

    @property
    def shown(self) -> Clustering | None:
        """The groups to colour a map by: those that are real, or were asked for."""
        return self.grouping if self.requested or self.structure != "none" else None

    @property
    def hierarchy(self) -> Hierarchy | None:
        """The hierarchy that was cut, if the method is a linkage."""
        return model if isinstance(model := self.chosen.model, Hierarchy) else None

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
        """The findings in a few sentences."""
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

    def profiles(self) -> dict[str, Any]:
        """Return each group's size, stability and description, and its `assessment`."""
        figures, grouping = self.assessment.to_dict(), self.grouping
        first = {name: figures[name] for name in ("group", "size", "medoid", "silhouette")}
        marks = {"marked by": grouping.descriptions} if any(grouping.descriptions) else {}
        return first | {"stability": grouping.stability} | marks | figures

    def _candidate_of(self, clusterer: Clusterer) -> Candidate:
        """Return a clusterer's chosen candidate, or else its first."""
        return next(c for c in (self.chosen, *self.candidates) if c.clusterer == clusterer)


def _verdict(found: GroupFindings) -> tuple[str, ...]:
    """Say whether there are groups, what the chosen ones are, and which objects lie apart."""
    n = len(found.grouping.labels)
    if n == 1:
        return ("There is only one object, so there is nothing to group.",)
    if found.tree.parts == 1 and found.tree.length == 0:
        return (f"Dissimilarities of 0 link all {n:,} objects, so they form one group.",)
    sentences = _requested(found) if found.requested else _searched(found)
    if found.tree.parts > 1:
        parts = f"Missing pairs split the objects into {found.tree.parts:,} parts"
        return (f"{parts} that cannot be compared with each other.", *sentences[:2])
    sentences += [BORDERLINE] * found.grouping.borderline
    return (*sentences, *_outliers(found), *_unstable(found), *_features(found))


def _searched(found: GroupFindings) -> list[str]:
    grouping = found.grouping
    n, count = len(grouping.labels), len(grouping.names)
    sizes = f"{_of(grouping.sizes.tolist())} ({grouping.evidence}; {_figures(found)})"
    if found.structure == "clear":
        return [f"The {n:,} objects fall into {count:,} distinct groups {sizes}."]
    if found.structure == "weak" and grouping.valleys == count - 1:
        return [f"The {n:,} objects fall into {count:,} groups {sizes}, real but touching."]
    if found.structure == "weak":
        return [
            f"The {n:,} objects hold groups, and the best division has {count:,} groups {sizes}.",
            _borders(found),
        ]
    if count > 1 and found.chosen.silhouette >= 1 - TIE:
        return [
            f"The {n:,} objects are copies of only {count} different ones, in groups "
            f"{_of(grouping.sizes.tolist())}. No test can tell these from the steps of a scale."
        ]
    if n < _FEW_OBJECTS:
        absent = f"No clear groups were found, but {n} objects are too few to rule them out"
    else:
        absent = f"The {n:,} objects show no clear group structure ({grouping.evidence})"
    if count == 1:
        return [f"{absent}."]
    best = f"the best division, into {count:,} groups {_of(grouping.sizes.tolist())}"
    overlap = ["Groups that overlap with no dip in density are not ruled out."] * (
        n >= _FEW_OBJECTS
    )
    return [f"{absent}; {best}, is only a convenience.", *overlap]


def _requested(found: GroupFindings) -> list[str]:
    grouping, clusterer = found.grouping, found.chosen.clusterer
    if len(grouping.names) == 1:
        return [f"{clusterer.opening} a single group."]
    sizes = sorted(grouping.sizes.tolist(), reverse=True)
    first = f"{clusterer.opening} {len(sizes):,} groups {_of(sizes)} ({_figures(found)})."
    if found.outliers and sum(sizes[1:]) == len(found.outliers) and _are_apart(found):
        remedy = clusterer.remedy and f"; {clusterer.remedy}"
        return [first, f"That only sets apart {_names(found.outliers)}{remedy}."]
    if found.structure == "weak":
        return [first, f"The data hold groups ({grouping.evidence}).", _borders(found)]
    if found.structure == "clear":
        return [first, f"The groups are distinct ({grouping.evidence})."]
    absent = f"The data show no clear group structure ({grouping.evidence})"
    return [first, f"{absent}, so this division is only a convenience."]


def _borders(found: GroupFindings) -> str:
    if (valleys := found.grouping.valleys) == len(found.grouping.names) - 1:
        return "These groups are real but touch."
    which = f"Only {valleys:,}" if valleys else "None"
    return f"{which} of the borders between these groups could be shown to lie in a dip of density."


def _are_apart(found: GroupFindings) -> bool:
    """Whether the outliers are in small groups of their own."""
    grouping = found.grouping
    return grouping.sizes[small_groups(grouping.sizes)].sum() == len(found.outliers)


def _outliers(found: GroupFindings) -> list[str]:
    if not found.outliers or (
        _are_apart(found)
        and len(found.grouping.labels) - found.grouping.sizes.max() == len(found.outliers)
    ):
        return []
    kind = "an outlier" if len(found.outliers) == 1 else "outliers"
    where = "set apart" if _are_apart(found) else "counted with the nearest group"
    return [f"Far from all others, and {where} as {kind}: {_names(found.outliers)}."]


def _unstable(found: GroupFindings) -> list[str]:
    grouping = found.grouping
    is_shaky = (grouping.stability < _STABLE) & ~small_groups(grouping.sizes)
    if found.structure == "none" or not is_shaky.any():
        return []
    names = [grouping.names[at] for at in np.flatnonzero(is_shaky)]
    who = f"Group {names[0]} does" if len(names) == 1 else f"Groups {listed(names)} do"
    return [f"{who} not hold together under resampling."]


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
    shares, columns = np.array([*found._shares.values()]), list(found._shares)
    if len(shares) < 2:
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
