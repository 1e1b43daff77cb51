"""The arcs of a dendrite, and the rules that decide which of them to delete."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from proxmap.clustering.spanning import SLACK, Forest, Links, connected_components
from proxmap.core.arrays import Floats, Integers, read_only, tie_ranks
from proxmap.core.compiling import kernel
from proxmap.core.grouping import Grouping, by_size, group_names
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.errors import InputError, check_count, counted, listed
from proxmap.options import choices_of

RULES = choices_of("rule")
# Successive arcs within one cloud often differ by a smaller ratio, so that is no clear gap.
_CLEAR_GAP = 1.5
# An arc below this share of the longest is a zero that rounding has disturbed.
_NEGLIGIBLE = 1e-13


class Arc(NamedTuple):
    """Two joined objects, their dissimilarity, and the stage that joined them."""

    a: str
    b: str
    length: float
    stage: int


@dataclass(frozen=True, eq=False, repr=False)
class Arcs:
    """A dendrite's arcs from the longest; among tied arcs, the later stage and then by label.

    Indexing or iterating gives named tuples (a, b, length, stage), whose ends are labels.

    Attributes
    ----------
    first, second : ndarray of shape (arcs,)
        The two ends, as positions in `labels`. The first has the lower label.
    lengths, stages : ndarray of shape (arcs,)
    """

    labels: Labels
    first: Integers
    second: Integers
    lengths: Floats
    stages: Integers

    def __len__(self) -> int:
        return len(self.lengths)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[position] for position in range(len(self))[index]]
        a, b = self.labels[self.first[index]], self.labels[self.second[index]]
        return Arc(a, b, float(self.lengths[index]), int(self.stages[index]))

    def __iter__(self) -> Iterator[Arc]:
        return (self[position] for position in range(len(self)))

    def __repr__(self) -> str:
        shown = listed([f"{arc.a} – {arc.b} ({arc.length:.6g})" for arc in self[:8]])
        return f"{counted(len(self), 'arc')}: {shown}{', …' if len(self) > 8 else ''}"

    def parts_without(self, deleted: Integers) -> Integers:
        """Return each object's connected component once some arcs are deleted."""
        kept = np.delete(self.first, deleted), np.delete(self.second, deleted)
        return connected_components(len(self.labels), *kept)


def sorted_arcs(labels: Labels, links: Links) -> Arcs:
    """Give stages to a forest's links, whose ends are places in the order of labels, and sort."""
    # A cluster's shortest link is in the tree, so the tree alone gives the stages.
    stages = Forest(np.arange(len(labels))).join_all(links)
    lower = np.minimum(links.sources, links.targets)
    higher = np.maximum(links.sources, links.targets)
    order = np.argsort(lower * len(labels) + higher)
    priority = tie_ranks(links.lengths) * (stages.max(initial=0) + 1) + stages
    order = order[np.argsort(-priority[order], kind="stable")]
    first, second = read_only(labels.order[lower[order]]), read_only(labels.order[higher[order]])
    return Arcs(labels, first, second, read_only(links.lengths[order]), read_only(stages[order]))


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Cut(Grouping):
    """The groups that are left when arcs of a dendrite are deleted, the largest first.

    Attributes
    ----------
    deleted : ndarray
        The deleted arcs, as positions in the dendrite's `arcs`.
    rule : {"gap", "natural", "deviation", "groups", "threshold"}
        What chose them.
    threshold : float or None
        The length above which arcs were deleted, for the two rules that have one.
    ratio : float or None
        The ratio of successive arcs at which the gap or the natural rule stopped.
    min_size : int
    """

    deleted: Integers
    rule: str
    threshold: float | None = None
    ratio: float | None = None
    min_size: int = 1


def arc_ratios(lengths: Floats) -> Floats:
    """Divide each length by the next, leaving out the zeros."""
    positive = lengths[lengths > _NEGLIGIBLE * lengths.max(initial=0)]
    return positive[:-1] / positive[1:]


def is_clear_gap(ratios: Any) -> Any:
    """Whether each ratio of an arc to the next marks a gap between groups."""
    return ratios * SLACK >= _CLEAR_GAP


def gap_range(objects: int) -> int:
    """Return the most groups that the gap rule may make, by Sturges' rule."""
    return round(1 + math.log2(objects))


def cut_into(arcs: Arcs, groups: int, min_size: int) -> Cut:
    """Delete the longest arcs until there are so many groups."""
    n = len(arcs.labels)
    parts = n - len(arcs)
    if (groups := check_count("groups", groups, highest=n)) < parts:
        raise InputError(
            f"Missing pairs split the objects into {parts:,} parts that no arc joins, so `groups` "
            f"must be {parts:,} or more, not {groups:,}."
        )
    deleted = _allowed_deletions(arcs, min_size, groups - parts, len(arcs))
    if len(deleted) < groups - parts:
        raise InputError(
            f"With at least {counted(min_size, 'object')} in each, the dendrite gives no more than "
            f"{counted(parts + len(deleted), 'group')}. Lower `groups` or `min_size`."
        )
    return cut_of(arcs, deleted, "groups", min_size, _tie_note(arcs, deleted, min_size))


def cut_above(arcs: Arcs, threshold: float, rule: str, min_size: int) -> Cut:
    """Delete the arcs that are longer than a threshold."""
    longer = int(np.count_nonzero(arcs.lengths > threshold * SLACK))
    deleted = _allowed_deletions(arcs, min_size, longer, longer)
    return cut_of(arcs, deleted, rule, min_size, threshold=threshold)


def cut_at_gap(arcs: Arcs, min_size: int) -> Cut:
    """Delete the arcs above the largest ratio among the first few."""
    n = len(arcs.labels)
    allowed, ratios = deletable(arcs, min_size, gap_range(n))
    if len(arcs) < n - 1:
        text = "The groups are the parts that no known pair joins; `groups` cuts them further."
        return cut_of(arcs, allowed[:0], "gap", min_size, (Note("cut-at-parts", text),))
    if n > 2 and arcs.lengths[0] > 0 and not len(arc_ratios(arcs.lengths)):
        # Copies of just two objects have no ratio, and no doubt about their groups.
        return cut_of(arcs, allowed[allowed == 0], "gap", min_size)
    ratios = ratios[: gap_range(n) - 1]
    widest = float(ratios.max(initial=1))
    count = int(np.argmax(ratios * SLACK >= widest)) + 1 if widest > SLACK else 0
    notes: tuple[Note, ...] = ()
    if not is_clear_gap(widest) and n > 2:
        found = (
            f"the best ratio of one long arc to the next is {widest:.3g}, below {_CLEAR_GAP}"
            if count
            else "no arc that may be deleted is longer than the next, so there is one group"
        )
        text = f"There is no clear gap: {found}. `groups` or `threshold` sets the cut."
        notes = (Note("no-clear-gap", text),)
    return cut_of(arcs, allowed[:count], "gap", min_size, notes, ratio=widest)


def cut_naturally(arcs: Arcs, min_size: int) -> Cut:
    """Delete the arcs above the smallest ratio that is below the next ratio."""
    allowed, ratios = deletable(arcs, min_size, len(arcs))
    rising = np.flatnonzero(ratios[:-1] * SLACK < ratios[1:])
    if not len(rising):
        raise InputError(
            "There is no natural division: no ratio of successive arcs is below the next ratio. "
            "Choose another `rule`, or give `groups` or `threshold`."
        )
    last = rising[np.argmax(ratios[rising] <= ratios[rising].min() * SLACK)]
    deleted = allowed[: last + 1]
    notes = _tie_note(arcs, deleted, min_size)
    return cut_of(arcs, deleted, "natural", min_size, notes, ratio=float(ratios[last]))


def deletable(arcs: Arcs, min_size: int, most: int) -> tuple[Integers, Floats]:
    """Return the first arcs that may be deleted, and the ratio of each to the next of them."""
    allowed = _allowed_deletions(arcs, min_size, most, len(arcs))
    lengths = arcs.lengths[allowed]
    if 0 < len(allowed) < most:  # the last is compared with the arc after it, which stays
        lengths = np.append(lengths, arcs.lengths[allowed[-1] + 1 :][:1])
    return allowed, arc_ratios(lengths)


def _tie_note(arcs: Arcs, deleted: Integers, min_size: int) -> tuple[Note, ...]:
    """Say so if an arc as long as the last deleted one could have gone in its place."""
    if not len(deleted):
        return ()
    last = arcs[deleted[-1]]
    tied = int(np.count_nonzero(arcs.lengths * SLACK >= last.length))
    if tied <= deleted[-1] + 1:
        return ()
    if len(_allowed_deletions(arcs, min_size, len(deleted) + 1, tied)) == len(deleted):
        return ()
    text = (
        f"The cut is tied: {last.a} – {last.b} was deleted, but another arc of the same length "
        f"({last.length:.6g}) was kept. The later stage goes first, then the lower label; "
        "`threshold` treats tied arcs alike."
    )
    return (Note("tied-cut", text),)


def cut_of(
    arcs: Arcs,
    deleted: Integers,
    rule: str,
    min_size: int,
    notes: tuple[Note, ...] = (),
    threshold: float | None = None,
    ratio: float | None = None,
) -> Cut:
    """Return the groups that are left without some arcs."""
    membership = by_size(arcs.parts_without(deleted), arcs.labels)
    how = {"groups": "longest arcs", "threshold": f"arcs above {threshold or 0:.6g}"}
    sizes = f", at least {min_size:,} in a group" if min_size > 1 else ""
    return Cut(
        labels=arcs.labels,
        membership=membership,
        names=group_names(membership),
        method=f"dendrite, {how.get(rule, f'{rule} rule')}{sizes}",
        notes=notes,
        deleted=read_only(deleted),
        rule=rule,
        threshold=threshold,
        ratio=ratio,
        min_size=min_size,
    )


def _allowed_deletions(arcs: Arcs, min_size: int, most: int, among: int) -> Integers:
    """Return up to `most` of the first `among` arcs, skipping any that leaves too small a part."""
    if min_size == 1:
        return np.arange(min(most, among))
    n = len(arcs.labels)
    leaves_first, parents, lower_ends = np.empty((3, n), dtype=np.int64)
    degrees = np.bincount(arcs.first, minlength=n) + np.bincount(arcs.second, minlength=n)
    sizes = np.ones(n, dtype=np.int64)
    _root(arcs.first, arcs.second, degrees, leaves_first, parents, lower_ends, sizes)
    places, above, spans = np.empty((3, n), dtype=np.int64)
    roots, losses = np.zeros((2, 2 * n), dtype=np.int64)
    _preorder(leaves_first, parents, sizes, places, above, spans, roots[n:])
    deleted = np.empty(min(most, among), dtype=np.int64)
    tops = places[lower_ends[:among]]
    return deleted[: _delete(tops, above, spans, roots, losses, min_size, deleted)]


@kernel
def _root(
    first: Integers,
    second: Integers,
    degrees: Integers,
    leaves_first: Integers,
    parents: Integers,
    lower_ends: Integers,
    sizes: Integers,
) -> None:
    """Root the forest by peeling its leaves; `leaves_first` lists children before their parents."""
    # Once an object has one arc left, the sum of the positions of its arcs names that arc.
    arc_sums = np.empty(len(degrees), np.int64)
    for i in range(len(degrees)):
        arc_sums[i] = 0
    for arc in range(len(first)):
        arc_sums[first[arc]] += arc
        arc_sums[second[arc]] += arc
    done = 0
    for start in range(len(degrees)):
        i = start
        while 0 <= degrees[i] <= 1:
            leaves_first[done], parents[i] = i, i
            done += 1
            if degrees[i] == 1:
                arc = arc_sums[i]
                parent = first[arc] + second[arc] - i
                parents[i], lower_ends[arc] = parent, i
                sizes[parent] += sizes[i]
                arc_sums[parent] -= arc
                degrees[parent] -= 1
            degrees[i] = -1
            i = parents[i]


@kernel
def _preorder(
    leaves_first: Integers,
    parents: Integers,
    sizes: Integers,
    places: Integers,
    above: Integers,
    spans: Integers,
    roots: Integers,
) -> None:
    """Place each object just before its descendants; give its parent, size and root there."""
    n, taken = len(leaves_first), 0
    free = np.empty(n, np.int64)
    for step in range(n):
        i = leaves_first[n - 1 - step]
        if parents[i] == i:
            place, taken = taken, taken + sizes[i]
            above[place], roots[place] = -1, place
        else:
            place = free[parents[i]]
            free[parents[i]] += sizes[i]
            above[place] = places[parents[i]]
            roots[place] = roots[above[place]]
        places[i], spans[place], free[i] = place, sizes[i], place + 1


@kernel
def _delete(
    tops: Integers,
    above: Integers,
    spans: Integers,
    roots: Integers,
    losses: Integers,
    min_size: int,
    deleted: Integers,
) -> int:
    """Try the arcs in turn, each in O(log n), by the places of their lower ends.

    `roots` and `losses` are segment trees over the places. The largest root on the way up from a
    place is that of its part; the losses within its span are the descendants that were cut off.
    """
    n, count = len(spans), 0
    for arc in range(len(tops)):
        if count == len(deleted):
            break
        top = tops[arc]
        size = _subtree_size(top, spans, losses) if spans[top] >= min_size else 0
        if size < min_size:
            continue
        root, node = 0, n + top
        while node:
            root, node = max(root, roots[node]), node // 2
        if _subtree_size(root, spans, losses) - size < min_size:
            continue
        deleted[count] = arc
        count += 1
        # Whatever is above the root lost these objects when the root's own arc went.
        for place, loss in (above[top], size), (above[root], -size):
            node = n + place if place >= 0 else 0
            while node:
                losses[node] += loss
                node //= 2
        low, high = n + top, n + top + spans[top]
        while low < high:
            if low % 2:
                roots[low] = max(roots[low], top)
            if high % 2:
                roots[high - 1] = max(roots[high - 1], top)
            low, high = (low + 1) // 2, high // 2
    return count


@kernel
def _subtree_size(place: int, spans: Integers, losses: Integers) -> int:
    """Count the objects that are still in the subtree of a place."""
    size, low = spans[place], len(spans) + place
    high = low + size
    while low < high:
        size -= (losses[low] if low % 2 else 0) + (losses[high - 1] if high % 2 else 0)
        low, high = (low + 1) // 2, high // 2
    return size


def above_mean(lengths: Floats, deviations: float) -> float:
    """Return mean + deviations × sd, in any unit, and never less than 0."""
    unit = lengths.max(initial=0)
    if unit == 0:
        return 0.0
    shares = lengths / unit
    return float(max(0, shares.mean() + deviations * shares.std()) * unit)
