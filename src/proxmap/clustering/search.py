"""Finding the outliers of a dendrite, and the best grouping of the other objects."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from proxmap.clustering.arcs import Arcs
from proxmap.clustering.cuts import CLEAR_GAP, Cut, arc_ratios, cut_of, deletable, gap_range
from proxmap.clustering.separation import Borders, Comparison
from proxmap.clustering.spanning import SLACK, connected_parts
from proxmap.core.arrays import Integers, tie_ranks

_MOST_DELETIONS = 100
# Every cut of up to this many arcs is tried; of the deeper ones, those at the widest gaps.
_SHALLOW, _WIDEST_GAPS = 7, 3
#: Where no groups are distinct, the division that is shown has none below this share.
_FAIR_SHARE = 0.08


def least_group(objects: int) -> int:
    """Return the fewest objects that count as a group, and not as outliers."""
    return 2 if objects < 12 else int(np.clip(objects // 100, 3, 10))


def small_groups(sizes: Integers) -> np.ndarray:
    """Mark the groups of outliers: the small ones, unless they hold over a third of the objects."""
    small = sizes < least_group(int(sizes.sum()))
    return small & (3 * sizes[small].sum() <= sizes.sum()) & (sizes.sum() > 3)


def only_peels(sizes: Integers) -> bool:
    """Whether groups of these sizes are just one group and its outliers."""
    return len(sizes) > 1 and np.count_nonzero(~small_groups(sizes)) == 1


@dataclass(frozen=True)
class _Trial:
    deleted: Integers
    min_size: int
    parts: Integers


def best_cut(default: Cut, borders: Borders, comparison: Comparison) -> Cut:
    """Return the finest cut whose groups are all distinct, or else the one of best silhouette.

    Outliers are set apart first, so that they neither hide groups nor pass for them.
    """
    arcs, least = borders.arcs, least_group(len(default.labels))
    peeled = _outlier_arcs(arcs, default)
    trials = list(_trials(arcs, peeled, least))
    # Of equally fine cuts, that of the longest arcs: a least size may have forced the others.
    finest_first = sorted(trials, key=lambda trial: (-len(trial.deleted), trial.deleted.sum()))
    for trial in (*finest_first, *_many_small_groups(arcs)):
        if all(judgements(borders, trial.parts)):
            return _as_cut(arcs, trial, default)
    shallow = [trial for trial in trials if 0 < len(trial.deleted) - len(peeled) <= _SHALLOW]
    fair = [trial for trial in shallow if trial.min_size >= _FAIR_SHARE * len(default.labels)]
    if not shallow:
        return _as_cut(arcs, trials[0], default) if len(peeled) else default
    scores = np.array([comparison.silhouette(trial.parts) for trial in fair or shallow])
    return _as_cut(arcs, (fair or shallow)[np.argmax(tie_ranks(scores))], default)


def judgements(borders: Borders, membership: Integers) -> Iterator[bool]:
    """Yield whether each border is distinct, and False for whatever cannot be tested."""
    sizes = np.bincount(membership)
    counted = ~small_groups(sizes)
    found = borders.between(membership, counted & (sizes > 1))
    if not found or (sizes[counted] == 1).any():
        yield False
    yield from (borders.is_distinct(membership, border) for border in found)


def _outlier_arcs(arcs: Arcs, default: Cut) -> Integers:
    """Return the arcs that hold small parts above a clear gap, or in a cut that only peels."""
    n = len(arcs.labels)
    ratios = arc_ratios(arcs.lengths)[: max(gap_range(n) - 1, min(n // 10, _MOST_DELETIONS))]
    depths = (np.flatnonzero(ratios * SLACK >= CLEAR_GAP) + 1).tolist()
    if only_peels(default.sizes):
        depths.append(len(default.deleted))
    for depth in sorted(depths, reverse=True):
        parts = _parts(arcs, np.arange(depth))
        lone = small_groups(np.bincount(parts))[parts]
        if lone.any():
            return np.flatnonzero(lone[arcs.first[:depth]] | lone[arcs.second[:depth]])
    return np.arange(0)


def _trials(arcs: Arcs, peeled: Integers, least: int) -> Iterator[_Trial]:
    """Yield the outliers alone, then further cuts with a least size that halves again and again."""
    yield (start := _Trial(peeled, 1, _parts(arcs, peeled)))
    small_parts, seen = np.count_nonzero(np.bincount(start.parts) < least), {peeled.tobytes()}
    sizes = {max(least, len(arcs.labels) // 3 >> step) for step in range(16)}
    for min_size in sorted(sizes, reverse=True):
        allowed, ratios = deletable(arcs, min_size, _MOST_DELETIONS)
        allowed = allowed[arcs.lengths[allowed] > 0]
        widest = np.argsort(-tie_ranks(ratios), kind="stable")[:_WIDEST_GAPS] + 1
        for count in sorted({*range(1, _SHALLOW + 1), *widest.tolist(), len(allowed)}):
            deleted = np.union1d(peeled, allowed[:count])
            if deleted.tobytes() in seen:
                continue
            seen.add(deleted.tobytes())
            parts = _parts(arcs, deleted)
            # A part may have owed its size to the outliers that hung from it.
            if np.count_nonzero(np.bincount(parts) < least) == small_parts:
                yield _Trial(deleted, min_size, parts)


def _many_small_groups(arcs: Arcs) -> Iterator[_Trial]:
    """Yield the cut at the widest gap of all, which finds replicates and the like."""
    ratios = arc_ratios(arcs.lengths)[: len(arcs) // 2]
    if ratios.max(initial=1) * SLACK >= CLEAR_GAP:
        deleted = np.arange(np.argmax(tie_ranks(ratios)) + 1)
        yield _Trial(deleted, 1, _parts(arcs, deleted))


def _parts(arcs: Arcs, deleted: Integers) -> Integers:
    kept = np.delete(arcs.first, deleted), np.delete(arcs.second, deleted)
    return connected_parts(len(arcs.labels), *kept)


def _as_cut(arcs: Arcs, trial: _Trial, default: Cut) -> Cut:
    if np.array_equal(trial.deleted, default.deleted):
        return default
    cut = cut_of(arcs, trial.deleted, "groups", trial.min_size)
    return replace(cut, method="dendrite, best cut")
