"""Group objects by every method, choose one grouping, and test whether its groups are distinct."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple, cast

import numpy as np

from proxmap.clustering.balls import BALLS
from proxmap.clustering.clusterer import Clusterer, GroupingTask, Proposal
from proxmap.clustering.cuts import (
    Arcs,
    Cut,
    arc_ratios,
    cut_of,
    deletable,
    gap_range,
    is_clear_gap,
)
from proxmap.clustering.dendrite import DENDRITE, Dendrite
from proxmap.clustering.findings import Candidate, GroupFindings
from proxmap.clustering.quality import GroupAssessment, adjusted_rand, assess_groups, profiles
from proxmap.clustering.separation import Borders, least_group, only_peels, small_groups
from proxmap.core.arrays import Floats, Integers, read_only, tie_ranks
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError, check_choice, listed

#: Every method, in the order in which they are shown, and in which options select them.
CLUSTERERS = {clusterer.name: clusterer for clusterer in (DENDRITE, BALLS)}

# Each deletion that is tried costs a pass over the tree, and a reader has no use for more groups.
_MOST_DELETIONS = 100
# Every cut of up to this many arcs is tried; of the deeper ones, those at the widest gaps.
_SHALLOW, _WIDEST_GAPS = 7, 3
# Outliers are rare: they are sought among the longest arcs, one in so many.
_OUTLIER_ONE_IN = 10
# The first least size that is tried, one in so many objects, admits three equal groups.
_FIRST_ONE_IN = 3
# A convenient division has no group below this share, since a splinter would divide nothing.
_FAIR_SHARE = 0.08


def find_groups(
    d: Dissimilarities,
    *,
    method: str | None = None,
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
    method : str, optional
        The clusterer whose grouping to take, by its name in `CLUSTERERS`.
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
    given: dict[str, Any] = {"groups": groups, "threshold": threshold, "rule": rule}
    given |= {"min_size": min_size, "radius": radius, "deviations": deviations, "tie": tie}
    given |= {"inclusive": inclusive or None, "recompute_radius": recompute_radius or None}
    given = {name: value for name, value in given.items() if value is not None}
    selected = _selected(method, given)
    task = GroupingTask.of(d, seed)
    proposals = {clusterer: clusterer.propose(task, given) for clusterer in CLUSTERERS.values()}
    tree = cast(Dendrite, proposals[DENDRITE].model)
    borders = Borders.of(task.d, tree.arcs, seed)
    source = selected or DENDRITE
    chosen = proposals[source].grouping
    if selected is None:
        chosen = _best_cut(cast(Cut, chosen), borders, task)

    grouping = task.extended(chosen)
    assessment = assess_groups(d, grouping, seed=seed)
    structure = borders.structure(chosen.membership, requested=selected is not None)
    lone = d.labels.order[small_groups(grouping.sizes)[grouping.membership[d.labels.order]]]
    notes = (*tree.notes, *grouping.notes, *assessment.notes, *task.notes)
    return GroupFindings(
        grouping=grouping,
        assessment=assessment,
        structure=structure,
        outliers=tuple(d.labels.take(lone)),
        variance_shares=None if structure == "none" else _shares_without(lone, d, assessment),
        requested=selected is not None,
        candidates=tuple(_side_by_side(proposals, source, chosen, task)),
        sample=read_only(task.sample.positions) if task.sample.is_partial else None,
        notes=tuple(note for note in dict.fromkeys(notes) if note not in d.notes),
    )


def _selected(method: str | None, given: dict[str, Any]) -> Clusterer | None:
    """Return the clusterer that the user asks for, if any, and refuse options without effect."""
    if "deviations" in given and "deviation" not in (given.get("rule"), given.get("radius")):
        raise InputError("`deviations` has no effect unless `rule` or `radius` is deviation.")
    if method is not None:
        check_choice("method", method, CLUSTERERS)
    implied = (name for name, each in CLUSTERERS.items() if given.keys() & set(each.selected_by))
    if (method := method or next(implied, None)) is None:
        return None
    # Beside another method, `radius` sizes the balls that are compared with it.
    usable = *CLUSTERERS[method].options, "radius"
    if idle := [f"`{name}`" for name in given if name not in usable]:
        verb = "has" if len(idle) == 1 else "have"
        raise InputError(f"{listed(idle)} {verb} no effect on the {method}.")
    return CLUSTERERS[method]


def _side_by_side(
    proposals: dict[Clusterer, Proposal], source: Clusterer, chosen: Grouping, task: GroupingTask
) -> Iterator[Candidate]:
    """Score what the clusterers propose, and last the chosen grouping if it is not among those."""
    sources = {way: clusterer for clusterer, each in proposals.items() for way in each.compared}
    for way, clusterer in (sources | {chosen: source}).items():
        figures = task.silhouette(way.membership), adjusted_rand(way, chosen)
        yield Candidate(way, clusterer, proposals[clusterer].model, *figures, way is chosen)


def _shares_without(
    outliers: Integers, d: Dissimilarities, assessment: GroupAssessment
) -> Floats | None:
    """Recompute the shares of variance, of which one far object can hold nearly all."""
    if not len(outliers) or not isinstance(d, ComputedDissimilarities):
        return assessment.variance_shares
    grouping, kept = assessment.grouping, np.delete(np.arange(len(d)), outliers)
    values, membership = d.table.values[kept], grouping.membership[kept]
    return profiles(values, membership, len(grouping.names)).variance_shares


class _Trial(NamedTuple):
    deleted: Integers
    min_size: int
    parts: Integers


def _best_cut(default: Cut, borders: Borders, task: GroupingTask) -> Cut:
    """Return the finest cut whose groups are all distinct, or else the one of best silhouette.

    Outliers are set apart first, so that they neither hide groups nor pass for them.
    """
    arcs, least = borders.arcs, least_group(len(default.labels))
    peeled = _outlier_arcs(arcs, default)
    trials = list(_trials(arcs, peeled, least))
    # Of equally fine cuts, that of the longest arcs: a least size may have forced the others.
    finest_first = sorted(trials, key=lambda trial: (-len(trial.deleted), trial.deleted.sum()))
    for trial in (*finest_first, *_many_small_groups(arcs)):
        if all(borders.judgements(trial.parts)):
            return _as_cut(arcs, trial, default)
    shallow = [trial for trial in trials if 0 < len(trial.deleted) - len(peeled) <= _SHALLOW]
    fair = [trial for trial in shallow if trial.min_size >= _FAIR_SHARE * len(default.labels)]
    if not shallow:
        return _as_cut(arcs, trials[0], default) if len(peeled) else default
    scores = np.array([task.silhouette(trial.parts) for trial in fair or shallow])
    return _as_cut(arcs, (fair or shallow)[np.argmax(tie_ranks(scores))], default)


def _outlier_arcs(arcs: Arcs, default: Cut) -> Integers:
    """Return the arcs that hold small parts above a clear gap, or in a cut that only peels."""
    n = len(arcs.labels)
    deepest = max(gap_range(n) - 1, min(n // _OUTLIER_ONE_IN, _MOST_DELETIONS))
    ratios = arc_ratios(arcs.lengths)[:deepest]
    depths = (np.flatnonzero(is_clear_gap(ratios)) + 1).tolist()
    if only_peels(default.sizes):
        depths.append(len(default.deleted))
    for depth in sorted(depths, reverse=True):
        parts = arcs.parts_without(np.arange(depth))
        lone = small_groups(np.bincount(parts))[parts]
        if lone.any():
            return np.flatnonzero(lone[arcs.first[:depth]] | lone[arcs.second[:depth]])
    return np.arange(0)


def _trials(arcs: Arcs, peeled: Integers, least: int) -> Iterator[_Trial]:
    """Yield the outliers alone, then further cuts with a least size that halves again and again."""
    yield (start := _Trial(peeled, 1, arcs.parts_without(peeled)))
    small_parts, seen = np.count_nonzero(np.bincount(start.parts) < least), {peeled.tobytes()}
    largest = len(arcs.labels) // _FIRST_ONE_IN
    sizes = {max(least, largest >> step) for step in range(largest.bit_length() + 1)}
    for min_size in sorted(sizes, reverse=True):
        allowed, ratios = deletable(arcs, min_size, _MOST_DELETIONS)
        allowed = allowed[arcs.lengths[allowed] > 0]
        widest = np.argsort(-tie_ranks(ratios), kind="stable")[:_WIDEST_GAPS] + 1
        for count in sorted({*range(1, _SHALLOW + 1), *widest.tolist(), len(allowed)}):
            deleted = np.union1d(peeled, allowed[:count])
            if deleted.tobytes() in seen:
                continue
            seen.add(deleted.tobytes())
            parts = arcs.parts_without(deleted)
            # A part may have owed its size to the outliers that hung from it.
            if np.count_nonzero(np.bincount(parts) < least) == small_parts:
                yield _Trial(deleted, min_size, parts)


def _many_small_groups(arcs: Arcs) -> Iterator[_Trial]:
    """Yield the cut at the widest gap of all, which finds replicates and the like."""
    ratios = arc_ratios(arcs.lengths)[: len(arcs) // 2]
    if is_clear_gap(ratios.max(initial=1)):
        deleted = np.arange(np.argmax(tie_ranks(ratios)) + 1)
        yield _Trial(deleted, 1, arcs.parts_without(deleted))


def _as_cut(arcs: Arcs, trial: _Trial, default: Cut) -> Cut:
    if np.array_equal(trial.deleted, default.deleted):
        return default
    cut = cut_of(arcs, trial.deleted, "groups", trial.min_size)
    return replace(cut, method="dendrite, best cut")
