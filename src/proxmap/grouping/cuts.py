"""The rules that decide which arcs of a dendrite to delete."""

import math
from dataclasses import dataclass

import numpy as np

from proxmap.errors import InputError, check_count, counted
from proxmap.grouping.arcs import Arcs
from proxmap.grouping.joining import SLACK, connected_parts
from proxmap.grouping.numbering import by_size, group_names
from proxmap.grouping.pruning import allowed_deletions
from proxmap.model.arrays import Floats, Integers, read_only
from proxmap.model.grouping import Grouping
from proxmap.model.notes import Note

RULES = ("gap", "natural", "deviation")
#: The gap rule calls a smaller ratio of successive arcs no clear gap.
CLEAR_GAP = 1.5
# An arc below this share of the longest is a zero that rounding has disturbed.
_NEGLIGIBLE = 1e-13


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


def gap_range(objects: int) -> int:
    """Return the most groups that the gap rule may make."""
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
    deleted = allowed_deletions(arcs, min_size, groups - parts, len(arcs))
    if len(deleted) < groups - parts:
        raise InputError(
            f"With at least {counted(min_size, 'object')} in each, the dendrite gives no more than "
            f"{counted(parts + len(deleted), 'group')}. Lower `groups` or `min_size`."
        )
    return cut_of(arcs, deleted, "groups", min_size, _tie_note(arcs, deleted, min_size))


def cut_above(arcs: Arcs, threshold: float, rule: str, min_size: int) -> Cut:
    """Delete the arcs that are longer than a threshold."""
    longer = int(np.count_nonzero(arcs.lengths > threshold * SLACK))
    deleted = allowed_deletions(arcs, min_size, longer, longer)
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
    if widest * SLACK < CLEAR_GAP and n > 2:
        found = (
            f"the best ratio of one long arc to the next is {widest:.3g}, below {CLEAR_GAP}"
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
    allowed = allowed_deletions(arcs, min_size, most, len(arcs))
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
    if len(allowed_deletions(arcs, min_size, len(deleted) + 1, tied)) == len(deleted):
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
    kept = np.delete(arcs.first, deleted), np.delete(arcs.second, deleted)
    membership = by_size(connected_parts(len(arcs.labels), *kept), arcs.labels)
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
