"""Are the groups real? The cuts and the balls side by side, the best of them, and a verdict."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from proxmap.clustering.balls import BallGrouping, balls
from proxmap.clustering.cuts import Cut
from proxmap.clustering.dendrite import Dendrite, dendrite
from proxmap.clustering.quality import GroupAssessment, adjusted_rand, assess_groups, profiles
from proxmap.clustering.search import best_cut, judgements, small_groups
from proxmap.clustering.separation import COMPARED_UP_TO, Borders, Comparison
from proxmap.clustering.spanning import SLACK
from proxmap.clustering.verdict import verdict
from proxmap.core.arrays import Floats, Integers
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping, by_size
from proxmap.core.result import Note, Result
from proxmap.core.samples import stratify
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError, check_count, listed

# Groups that are distinct with this share of the allowance for chance are a hint.
_HINT = 0.4
#: `find_groups` groups up to this many objects exactly; fewer if they have many features.
EXACT_UP_TO = 20_000
_MANY_FEATURES = 100
SAMPLE_SIZE = 5000
# Objects are assigned by about so many of the sample, with some from every group.
_GUIDES, _LEAST_GUIDES = 1000, 10
_TILE_CELLS = 200_000


class Candidate(NamedTuple):
    """One way to group, with its silhouette and its adjusted Rand index with the chosen way."""

    name: str
    grouping: Grouping
    silhouette: float
    agreement: float
    chosen: bool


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
    tree : Dendrite
    cut : Cut
        The chosen cut of the tree; the default one if the balls were requested.
    balls : BallGrouping
    candidates : tuple of Candidate
        The cut by each rule, the default first, then the balls and any other chosen cut.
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
    tree: Dendrite
    cut: Cut
    balls: BallGrouping
    candidates: tuple[Candidate, ...]
    sample: Integers | None
    notes: tuple[Note, ...]

    @cached_property
    def verdict(self) -> tuple[str, ...]:
        """The findings in one to three sentences."""
        return verdict(self)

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


def find_groups(
    d: Dissimilarities,
    *,
    groups: int | None = None,
    threshold: float | None = None,
    rule: str | None = None,
    min_size: int | None = None,
    radius: float | str | None = None,
    deviations: float | None = None,
    tie: str | None = None,
    inclusive: bool = False,
    recompute_radius: bool = False,
    seed: int = 0,
) -> GroupFindings:
    """Group objects in every way, choose one, and say whether its groups are distinct.

    With no options, outliers are set apart and the finest cut of the dendrite whose groups are all
    distinct is chosen; if there is none, the cut with the best silhouette. A table of more than
    20,000 objects (fewer beyond 100 features) is grouped through a sample of 5,000. Costs O(n²) up
    to there, then O(n).

    Parameters
    ----------
    d : Dissimilarities
    groups, threshold, rule, min_size : optional
        The cut to take, as for `Dendrite.cut`.
    radius : {"max", "deviation"} or float, optional
        The radius of the balls. Given without a cut, it chooses the balls.
    deviations : float, optional
        For a `rule` or a `radius` of "deviation"; 2 by default.
    tie, inclusive, recompute_radius : optional
        As for `balls`, which they choose. They do not go with a cut.
    seed : int, default 0
        For the samples.

    Returns
    -------
    GroupFindings

    Examples
    --------
    >>> import proxmap as pm
    >>> table = pm.Table([0, 1, 2, 3, 30, 31, 32, 33, 500], labels="abcdefghz")
    >>> find_groups(pm.dissimilarities(table))
    The dendrite sets apart z as an outlier.
    The other 8 objects fall into 2 distinct groups of 4 each (mean silhouette 0.84).
    """
    cutting = {"groups": groups, "threshold": threshold, "rule": rule, "min_size": min_size}
    own_cut = [f"`{name}`" for name, value in cutting.items() if value is not None]
    variant = tie is not None or inclusive or recompute_radius
    if own_cut and variant:
        verb = "has" if len(own_cut) == 1 else "have"
        raise InputError(
            f"{listed(own_cut)} {verb} no effect on the balls, whose size `radius` sets."
        )
    if deviations is not None and "deviation" not in (rule, radius):
        raise InputError("`deviations` has no effect unless `rule` or `radius` is deviation.")
    deviations = 2 if deviations is None else deviations
    requested = bool(own_cut or variant or radius is not None)

    sample = draw_sample(d, seed)
    part = d if sample is None else d.take(sample)
    tree = dendrite(part)
    default = tree.cut()
    borders, comparison = Borders.of(part, tree.arcs, seed), Comparison.of(part, seed)
    if own_cut:
        size = check_count("min_size", 1 if min_size is None else min_size, highest=len(d))
        size = max(1, size * len(part) // len(d))
        cut = tree.cut(groups, threshold=threshold, rule=rule, min_size=size, deviations=deviations)
    else:
        cut = default if requested else best_cut(default, borders, comparison)
    in_balls = balls(
        part,
        "max" if radius is None else radius,
        deviations=deviations,
        tie="sum" if tie is None else tie,
        inclusive=inclusive,
        recompute_radius=recompute_radius,
    )
    chosen: Grouping = in_balls if requested and not own_cut else cut

    grouping = chosen if sample is None else extended(d, sample, chosen)
    assessment = assess_groups(d, grouping, seed=seed)
    structure = _structure(borders, chosen.membership, requested)
    lone = d.labels.order[small_groups(grouping.sizes)[grouping.membership[d.labels.order]]]
    notes = (*tree.notes, *grouping.notes, *assessment.notes, *_comparison_note(len(part)))
    return GroupFindings(
        grouping=grouping,
        assessment=assessment,
        structure=structure,
        outliers=tuple(d.labels.take(lone)),
        variance_shares=None if structure == "none" else _shares_without(lone, d, assessment),
        requested=requested,
        tree=tree,
        cut=cut,
        balls=in_balls,
        candidates=_side_by_side(tree, default, in_balls, chosen, comparison),
        sample=sample,
        notes=tuple(note for note in dict.fromkeys(notes) if note not in d.notes),
    )


def _structure(borders: Borders, membership: Integers, requested: bool) -> str:
    distinct = list(judgements(borders, membership))
    if all(distinct):
        return "clear"
    if requested:
        return "weak" if any(distinct) else "none"
    return "weak" if all(judgements(replace(borders, caution=_HINT), membership)) else "none"


def _shares_without(
    outliers: Integers, d: Dissimilarities, assessment: GroupAssessment
) -> Floats | None:
    """Recompute the shares of variance, of which one far object can hold nearly all."""
    if not len(outliers) or not isinstance(d, ComputedDissimilarities):
        return assessment.variance_shares
    grouping, kept = assessment.grouping, np.delete(np.arange(len(d)), outliers)
    values, membership = d.table.values[kept], grouping.membership[kept]
    return profiles(values, membership, len(grouping.names)).variance_shares


def _side_by_side(
    tree: Dendrite, default: Cut, in_balls: BallGrouping, chosen: Grouping, comparison: Comparison
) -> tuple[Candidate, ...]:
    ways: list[Grouping] = [default]
    with suppress(InputError):  # there may be no natural division
        ways.append(tree.cut(rule="natural"))
    ways += [tree.cut(rule="deviation"), in_balls]
    by_name = {way.method: way for way in (*ways, chosen)}
    return tuple(
        Candidate(
            name,
            way,
            comparison.silhouette(way.membership),
            adjusted_rand(way, chosen),
            way is chosen,
        )
        for name, way in by_name.items()
    )


def _comparison_note(objects: int) -> tuple[Note, ...]:
    if objects <= COMPARED_UP_TO:
        return ()
    text = f"The methods' silhouettes are compared on a random {COMPARED_UP_TO:,} objects."
    return (Note("sampled-comparison", text),)


def draw_sample(d: Dissimilarities, seed: int) -> Integers | None:
    """Return the positions of a sample with every distant cluster in it, if one is needed."""
    if not isinstance(d, ComputedDissimilarities):
        return None
    limit = EXACT_UP_TO * min(1, _MANY_FEATURES / d.features.shape[1]) ** 0.5
    if len(d) <= max(limit, SAMPLE_SIZE):
        return None
    random = generator(seed, Stream.GROUP_SAMPLE)
    return stratify(d, None, random).draw(SAMPLE_SIZE, random).positions


def extended(d: Dissimilarities, sample: Integers, grouping: Grouping) -> Grouping:
    """Give each object outside the sample the group of the nearest of some sampled objects."""
    membership = np.zeros(len(d), dtype=np.int64)
    guides = _guides(grouping)
    positions, groups = sample[guides], grouping.membership[guides]

    def assign(span: tuple[int, int]) -> None:
        tile = d.block(positions, np.arange(*span))
        nearest = tile <= np.fmin.reduce(tile, axis=0) * SLACK
        membership[slice(*span)] = groups[nearest.argmax(axis=0)]

    if len(grouping.names) > 1:
        run_tasks(assign, spans(len(d), _TILE_CELLS // len(guides)), task="Assigning to groups")
    membership[sample] = grouping.membership
    text = (
        f"The table is large, so groups were found in a sample of {len(sample):,} of its "
        f"{len(d):,} objects, drawn to include distant ones. Each other object joined the nearest "
        f"of {len(guides):,} of those. `dendrite` and `balls` are exact at any size."
    )
    return Grouping(
        labels=d.labels,
        membership=by_size(membership, d.labels),
        names=grouping.names,
        method=f"{grouping.method}, on a sample",
        notes=(*grouping.notes, Note("sampled-groups", text)),
    )


def _guides(grouping: Grouping) -> Integers:
    """Take evenly spaced members of each group; the sample is in stratified order."""
    by_group = np.argsort(grouping.membership, kind="stable")
    chosen = []
    for members in np.split(by_group, np.cumsum(grouping.sizes)[:-1]):
        count = min(len(members), max(_LEAST_GUIDES, len(members) * _GUIDES // len(by_group)))
        chosen.append(members[np.arange(count) * len(members) // count])
    return np.concatenate(chosen)
