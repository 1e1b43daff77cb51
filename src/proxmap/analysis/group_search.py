"""Finding the outliers of a dendrite, and the best grouping of the other objects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from proxmap.assessment.separation import Borders, Comparison
from proxmap.grouping.arcs import Arcs
from proxmap.grouping.cuts import CLEAR_GAP, Cut, arc_ratios, cut_of, deletable, gap_range
from proxmap.grouping.joining import SLACK, connected_parts
from proxmap.model.arrays import Integers
from proxmap.model.ties import tie_ranks

_MOST_DELETIONS = 100
# Every cut of up to this many arcs is tried; of the deeper ones, those at the widest gaps.
_SHALLOW, _WIDEST_GAPS = 7, 3
#: Where no groups are distinct, the division that is shown has none below this share.
_FAIR_SHARE = 0.05


def least_group(objects: int) -> int:
    """Return the fewest objects that count as a group, and not as outliers."""
    return 2 if objects < 12 else int(np.clip(objects // 100, 3, 10))


def small_groups(sizes: Integers) -> np.ndarray:
    """Mark the groups of outliers: the small ones, unless they hold over a third of the objects."""
    small = sizes < least_group(sizes.sum())
    return small & (3 * sizes[small].sum() <= sizes.sum())


@dataclass(frozen=True)
class _Trial:
    deleted: Integers
    min_size: int


def best_cut(default: Cut, borders: Borders, comparison: Comparison) -> Cut:
    """Return the finest cut whose groups are all distinct, or else the one of best silhouette.

    Outliers are set apart first, so that they neither hide groups nor pass for them.
    """
    arcs, least = borders.arcs, least_group(len(default.labels))
    peeled = _outlier_arcs(arcs, default)
    trials = list(_trials(arcs, peeled, least))
    for trial in sorted(trials, key=lambda trial: -len(trial.deleted)):
        parts = _parts(arcs, trial.deleted)
        crossings = borders.crossings(parts, least)
        if len(crossings) >= max(1, len(trial.deleted) - len(peeled)) and all(
            borders.is_distinct(parts, arc) for arc in crossings
        ):
            return _as_cut(arcs, trial, default)
    fair = max(least, _FAIR_SHARE * len(default.labels))
    trials = [t for t in trials if t.min_size >= fair and len(t.deleted) - len(peeled) <= _SHALLOW]
    scores = [comparison.silhouette(_parts(arcs, trial.deleted)) for trial in trials]
    best = trials[int(np.argmax(tie_ranks(np.array(scores))))] if trials else _Trial(peeled, 1)
    return _as_cut(arcs, best, default)


def _outlier_arcs(arcs: Arcs, default: Cut) -> Integers:
    """Return the arcs that hold small parts, in the default cut or above a deeper clear gap."""
    n = len(arcs.labels)
    ratios = arc_ratios(arcs.lengths)[: max(gap_range(n) - 1, min(n // 10, _MOST_DELETIONS))]
    clear = np.flatnonzero(ratios * SLACK >= CLEAR_GAP) + 1
    for depth in sorted({*clear.tolist(), len(default.deleted)}, reverse=True):
        parts = _parts(arcs, np.arange(depth))
        small = small_groups(np.bincount(parts))
        if small.any():
            return _holding(arcs, parts, small, depth)
    return np.arange(0)


def _holding(arcs: Arcs, parts: Integers, small: np.ndarray, depth: int) -> Integers:
    """Of the first arcs, return those that touch a small part."""
    return np.flatnonzero(small[parts[arcs.first[:depth]]] | small[parts[arcs.second[:depth]]])


def _trials(arcs: Arcs, peeled: Integers, least: int) -> Iterator[_Trial]:
    """Yield cuts to try, for least sizes that halve from a third of the objects."""
    seen = {peeled.tobytes()}
    sizes = {max(least, len(arcs.labels) // 3 >> step) for step in range(16)}
    for min_size in sorted(sizes, reverse=True):
        allowed, ratios = deletable(arcs, min_size, _MOST_DELETIONS)
        allowed = allowed[arcs.lengths[allowed] > 0]
        widest = np.argsort(-tie_ranks(ratios), kind="stable")[:_WIDEST_GAPS] + 1
        for count in sorted({*range(1, _SHALLOW + 1), *widest.tolist(), len(allowed)}):
            deleted = np.union1d(peeled, allowed[:count])
            if deleted.tobytes() not in seen:
                seen.add(deleted.tobytes())
                yield _Trial(deleted, min_size)


def _parts(arcs: Arcs, deleted: Integers) -> Integers:
    kept = np.delete(arcs.first, deleted), np.delete(arcs.second, deleted)
    return connected_parts(len(arcs.labels), *kept)


def _as_cut(arcs: Arcs, trial: _Trial, default: Cut) -> Cut:
    if np.array_equal(trial.deleted, default.deleted):
        return default
    cut = cut_of(arcs, trial.deleted, "groups", trial.min_size)
    return replace(cut, method="dendrite, best cut")
