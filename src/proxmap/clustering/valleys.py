"""How far the density of objects falls between neighbouring groups.

A valley's depth compares two counts of objects, in the sparser group and between the two, in
standard errors: √2 (√peak − √valley). It is near 0 for two pieces of an even spread.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from proxmap.clustering.space import NEIGHBOURS, Space, least_columns, spanning_tree
from proxmap.clustering.spanning import SLACK
from proxmap.core.arrays import TIE, Floats, Integers, Mask
from proxmap.core.factors import member_rows

#: A valley is so many standard errors deep. Of 1, 1.5, 2 and 2.5, this found known classes best.
VALLEY = 1.5
# Objects count by their nearness to a place, out to this share of the way between two centres.
_WINDOW = 0.25
# Paths pass through so many objects, in steps to the nearest share of them, or the nearest few.
_WAYPOINTS, _STEP_SHARE, _LEAST_STEPS = 200, 0.1, 3
# Along paths, this share of a group stands for its centre.
_CENTRAL = 1 / 3
# A valley is a gap if it holds at most this share of the count at the sparser centre.
_EMPTY = 0.1
# A pass is a gap if no more links cross it than join two neighbourhoods. More make a broad front.
_BRIDGE = NEIGHBOURS**2
# On a grid, a pass of up to so many steps is no valley: one step, straight or diagonal.
_GRID_STEPS = 1.5
# So many members of a group show what is typical of it.
_TYPICAL = 31


def depth(peaks: Floats, valleys: Floats | float) -> Floats:
    """Return the difference of two Poisson counts in standard errors."""
    return np.sqrt(2 * peaks) - np.sqrt(2 * valleys)


def to_centres(points: Floats, inside: Floats) -> Floats:
    """Return the squared distances of groups' means to all points; also for a batch.

    A point is left out of its own mean, which it would otherwise pull towards itself.
    """
    sizes = np.maximum(inside.sum(axis=-1, keepdims=True), 1)
    means = inside @ points / sizes
    squares = means @ points.mT * -2 + np.einsum("...ij,...ij->...i", points, points)[..., None, :]
    squares += np.square(means).sum(axis=-1, keepdims=True)
    return squares * (1 + inside * ((sizes / np.maximum(sizes - 1, 1)) ** 2 - 1))


def along_centres(squares: Floats, inside: Floats) -> tuple[Floats, Floats]:
    """Count, for each two groups, the objects at the sparser centre and halfway between the two.

    `squares` holds each group's squared distance to each object, up to a constant for the group,
    and `inside` its members. The difference of two rows of `squares` gives the objects' places on
    the line through the centres. Both may be batches.
    """
    places = squares - np.einsum("...kn,...kn->...n", squares, inside)[..., None, :]
    centres = places @ inside.mT / np.maximum(inside.sum(axis=-1), 1)[..., None, :]
    lengths = centres + centres.mT
    lengths[lengths <= TIE * lengths.max()] = np.inf
    # In windows, from 0 at an object's own centre towards the other.
    places = (centres @ inside - places) * (1 / (_WINDOW * lengths) @ inside)
    peaks, valleys = (np.maximum(1 - abs(places - at), 0) @ inside.mT for at in (0, 0.5 / _WINDOW))
    peaks[np.isinf(lengths)] = 0
    return np.minimum(peaks, peaks.mT), valleys + valleys.mT


def shallowest_tree(depths: Floats) -> Integers:
    """Join all groups through the shallowest valleys, in each of a batch of matrices.

    Returns the links as positions in the flattened matrices. Removing one parts the groups in two,
    with no shallower valley anywhere between the two sides.
    """
    (batch, k, _), each = depths.shape, np.arange(len(depths))
    reach, joined, last = np.full((batch, k), np.inf), np.zeros((batch, k)), np.zeros_like(each)
    sources, links = np.zeros((batch, k), dtype=np.int64), np.empty((batch, k - 1), dtype=np.int64)
    for turn in range(k - 1):
        joined[each, last] = np.inf
        sources = np.where(depths[each, last] < reach, last[:, None], sources)
        reach = np.minimum(reach, depths[each, last])
        last = (np.minimum(reach, 1 / TIE) + joined).argmin(axis=1)
        links[:, turn] = (each * k + sources[each, last]) * k + last
    return links


@dataclass(frozen=True, eq=False)
class Landscape:
    """Measures the valleys of any grouping of a space."""

    space: Space

    def shallowest(self, membership: Integers, are_convex: bool) -> float:
        """Return the depth of the shallowest valley between any two groups.

        The line between the centres of groups that are not convex passes through holes that part
        nothing, so for those only the passes count.
        """
        depths = self._borders(membership)[0] if are_convex else self._pass_depths(membership)
        np.fill_diagonal(depths, np.inf)
        return round(float(depths.min()), 9)

    def _pass_depths(self, membership: Integers) -> Floats:
        return depth(self.at_passes(membership), self.space.smoothing + 1)

    def count_borders(self, membership: Integers) -> tuple[int, int]:
        """Count, of the k − 1 borders of k groups, those in valleys or gaps and those in gaps."""
        # On a grid, an object's nearest neighbours may all be its copies.
        steps = self.space.tree.take(self.space.tree.lengths <= self.space.resolution)
        ends = membership[np.hstack([self.space.graph, steps[:2]])]
        if (ends[0] == ends[1]).all():
            return int(membership.max()), int(membership.max())
        depths, are_empty = self._borders(membership)
        are_linked = np.zeros_like(are_empty)
        are_linked[ends[0], ends[1]] = are_linked[ends[1], ends[0]] = True
        grades = np.where(are_empty | ~are_linked, 2.0, depths > VALLEY)
        found = grades.ravel()[shallowest_tree(grades[None])]
        return int((found > 0).sum()), int((found > 1).sum())

    def _borders(self, membership: Integers) -> tuple[Floats, Mask]:
        """Measure each two groups between their centres and at their pass; the deeper counts."""
        inside = member_rows(membership)
        peaks, valleys = along_centres(to_centres(self.space.evened, inside), inside)
        between = np.minimum(depth(peaks, valleys), self.along_paths(inside))
        at_passes = self._pass_depths(membership)
        links = np.zeros_like(at_passes)
        np.add.at(links, tuple(membership[np.stack(self.space.graph)]), 1)
        are_bridged = (at_passes > VALLEY) & (links + links.T <= _BRIDGE)
        are_empty = (valleys < _EMPTY * peaks) & (between > VALLEY) | are_bridged
        return np.maximum(between, at_passes), are_empty

    def along_paths(self, inside: Floats) -> Floats:
        """Return the depths between centres, with distances measured along paths of short steps.

        Seen along a straight line, the two halves of a bent gradient pile up at its ends, with a
        false valley between them. Paths follow the bend.
        """
        squares, homes = self._paths
        counts = np.array([np.bincount(homes, members, len(squares)) for members in inside])
        # Only central members stand for a group: on a closed loop, all would pile up the places.
        remoteness = np.where(counts > 0, counts @ squares[:, : len(squares)], np.inf)
        last = ((counts > 0).sum(axis=1, keepdims=True) * _CENTRAL).astype(np.int64)
        counts *= remoteness <= np.take_along_axis(np.sort(remoteness), last, axis=1) * SLACK
        shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        return depth(*along_centres(shares @ squares, inside))

    @cached_property
    def _paths(self) -> tuple[Floats, Integers]:
        """The squared length of the path from each waypoint to each object; each one's nearest."""
        steps = self.space.square[:_WAYPOINTS]
        count, objects = len(steps), np.arange(len(self.space))
        rank = min(count - 1, max(_LEAST_STEPS, int(count * _STEP_SHARE)))
        nearest = least_columns(self.space.square[:, :count], rank + 1).T
        tree, allowed = spanning_tree(steps[:, :count], np.zeros(count)), np.eye(count, dtype=bool)
        allowed[tree.sources, tree.targets] = allowed[nearest[:, :count], objects[:count]] = True
        among = np.where(allowed | allowed.T, steps[:, :count], np.inf)
        for via in range(count):  # Floyd and Warshall's algorithm
            np.minimum(among, among[:, via, None] + among[via], out=among)
        paths = np.full((len(objects), count), np.inf)
        paths[:count] = among
        for last in nearest[:, count:]:
            ways = among[last] + steps[last, objects[count:], None]
            np.minimum(paths[count:], ways, out=paths[count:])
        return np.square(paths.T), nearest[0]

    def at_passes(self, membership: Integers) -> Floats:
        """Return the peaks to set against the densest route between each two groups, of any shape.

        At the route's worst point, a ball of some radius holds a few neighbours. The peak is the
        number that a ball of that radius holds around a typical member of the sparser group.
        Copies count once, or each place of a grid would be a peak.
        """
        tree, groups = self.space.dense_tree, membership.max() + 1
        radii = np.full((groups, groups), np.inf)
        np.minimum.at(radii, (membership[tree.sources], membership[tree.targets]), tree.lengths)
        radii, peaks = np.minimum(radii, radii.T), np.full((groups, groups), np.inf)
        np.fill_diagonal(radii, np.inf)
        is_original = self.space.is_original
        for group in range(groups):
            members = np.flatnonzero(membership == group)
            balls = self.space.square[np.ix_(members[:_TYPICAL], members[is_original[members]])]
            others = np.flatnonzero(np.isfinite(radii[group]))
            counts = (balls < radii[group, others, None, None]).sum(axis=2)
            peaks[group, others] = np.sort(counts)[:, len(balls) // 2]
        peaks[radii <= _GRID_STEPS * self.space.grid_step] = 0
        return np.minimum(peaks, peaks.T)
