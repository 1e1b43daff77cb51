"""The kinds of start: classical, given, from a summary, annealed, or a good map disturbed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers
from proxmap.core.compiling import bare_kernel
from proxmap.core.matrices import pair_count
from proxmap.core.threads import checkpoint, spans
from proxmap.scaling import spectrum
from proxmap.scaling.loss import ZERO_LOSS, Loss, stress_pass, wrap
from proxmap.scaling.monotone import Cells
from proxmap.scaling.orientation import nearest_rotation
from proxmap.scaling.problem import Problem, square_rows
from proxmap.scaling.relocation import relocated
from proxmap.scaling.vectors import LANES, as_written, load, store

#: A good map and a mate to cross it with, or None for a fresh start.
Parents = tuple[Floats, Floats] | None


class Cooling(NamedTuple):
    """The share of each gap d − target that a step of annealing closes, at first and at last."""

    hot: float
    cold: float
    #: A row is a smaller sample of more objects' pairs, so they end at no more than this over n.
    noise: float = np.inf


# From this many objects few starts run, so each is annealed for so many steps, and cold. The
# classical start is heated less than a cloud, to keep its layout.
_MANY_OBJECTS, _LONG_STEPS = 400, 9000
_LONG, _LONG_FROM_CLASSICAL = Cooling(0.3, 0.012), Cooling(0.2, 0.012)
# The groups of a summary's map spread out in so many steps, too cold to leave their basin.
_SPREADING, _SPREADING_STEPS = Cooling(0.1, 0.012), 1200
# Other clouds get so many steps for each object up to a limit, and up to so many times more, since
# slow and quick cooling end in different basins.
_FRESH, _FRESH_STEPS, _COUNTED_OBJECTS, _EFFORTS = Cooling(0.35, 0.06, 5), 9, 80, 8
# This share goes without annealing, which prefers broad basins to deep ones.
_UNANNEALED = 0.12
# Above ratio level, the best basins need not be those that δ itself suggests. Clouds whose draw is
# below the first bound follow a power of δ, and from the second on their own disparities.
_BY_POWER, _POWER, _BY_DISPARITIES = 0.2, 3, 0.75
# They refit these in stages of so many steps an object, from this heat. With few objects, that
# costs more than further starts do.
_STAGES, _STAGE_STEPS, _STAGE_HEAT, _FEW_OBJECTS = 8, 5, 0.25, 25
# The chance that a copy has clusters moved, which matters most among many objects; and that the
# second then takes the place of the first.
_MOVE_CLUSTERS, _MOVE_CLUSTERS_OF_MANY, _EXCHANGE = 0.15, 0.6, 0.7
# It then cools from too little heat to undo the move, for steps an object and a fixed number.
_SETTLING, _SETTLING_STEPS, _SETTLING_EXTRA = Cooling(0.12, 0.04, 10), 4, 200
# A cluster ends at its widest gap, between these parts of the objects.
_SMALLEST_PART, _LARGEST_PART = 40, 3
# Otherwise a draw below each of these bounds picks a move, so that no one kind of local minimum can
# hold the search: re-annealing, softening towards the disparities or towards δ, relocating some
# points, shaking all. Above them, the parent is crossed with its mate.
_REANNEAL, _SOFTEN_TO_DISPARITIES, _SOFTEN, _RELOCATE, _SHAKE = 0.12, 0.3, 0.45, 0.7, 0.8
# Re-annealing is hot enough to forget the map. Softening is not: its least heat, and its range.
_REANNEALING, _REANNEALING_STEPS = Cooling(0.4, 0.04, 5), 25
_SOFTENING_HEAT, _SOFTENING_RANGE, _SOFTENING_STEPS = 0.08, 0.2, 10
# Up to this part of the points, or so many, go just beyond others. Noise parts them from those.
_RELOCATED_PART, _RELOCATED, _BEYOND, _PARTING_NOISE = 6, 3, 1.1, 0.02
# The least noise of shaking and its range, as shares of the map's size: enough to leave a basin.
_SHAKING_NOISE, _SHAKING_RANGE = 0.3, 0.6
# Points this close, or in too flat a space, feel no force that would part them, and get this noise.
_COINCIDENT, _NUDGE = 1e-6, 1e-3
# A start whose squared distances are below this share of δ² is enlarged. Annealing gives distances
# as long as the mean δ, so it leaves none such unless that mean's square is below the second.
_SPECK, _SMALL_MEAN = 1e-2, 1e-1
# The most that the rows of one batch, and that one heavy pair, may close of their gaps.
_BATCH_SHARE, _PAIR_SHARE = 0.6, 0.3
# With this many rows, taking each in turn cancels more noise. With few it would leave none.
_MANY_ROWS = 150
# The cells times the axes of one compiled call, after which Ctrl-C is noticed.
_WORK_A_CALL = 2**29
# With more gaps than this, the observed pairs are often the near ones, and their mean too short.
# Shortest paths then fill the gaps, up to as many objects as they are quick for.
_MANY_GAPS, _PATH_OBJECTS = 0.4, 1000
# So many objects, or so many for each axis, span the leading axes of the rest.
_PIVOTS, _PIVOTS_AN_AXIS = 64, 4


@dataclass(frozen=True)
class Starter:
    """Gives the points, of shape (dims, n), from which the starts of one task descend."""

    #: That of a single source.
    loss: Loss
    random: np.random.Generator
    #: Points, "classical" or "random".
    first: Floats | str
    #: Whether the first start may be annealed, and whether it must not move at all.
    may_anneal_first: bool
    is_fixed: bool
    #: Good maps of a summary, with each object on its group's spot. They are the first starts.
    leads: Sequence[Floats] = ()

    def points(self, number: int, parents: Parents) -> Floats:
        """Return the points of one start."""
        if parents is not None:
            points = self._disturbed(*parents)
        elif number < len(self.leads):
            points = self._spread(self.leads[number])
        else:
            points = self._fresh() if number else self._first()
        return points if self.loss.refit is None else self._unshrunk(points)

    def _first(self) -> Floats:
        if not isinstance(self.first, str):
            points = self._at_scale(self.first)
        elif self.first == "random":
            return self._cloud()
        else:
            points = classical_start(self.loss.problem, self.loss.dims)
        is_large = self.may_anneal_first and points.shape[1] >= _MANY_OBJECTS
        is_flat = not points.any(axis=1).all()
        is_stuck = is_flat or np.diff(np.sort(points.sum(axis=0))).min() < _COINCIDENT
        if (is_large or is_stuck) and not self.is_fixed and self.loss.at(points) > ZERO_LOSS:
            points = points + _NUDGE * self._cloud()
            if is_large:
                self.anneal(points, _LONG_STEPS, _LONG_FROM_CLASSICAL)
        return points

    def _spread(self, lead: Floats) -> Floats:
        points = self._at_scale(lead) + _PARTING_NOISE * self._cloud()
        self.anneal(points, _SPREADING_STEPS, _SPREADING, self.loss.disparities(points))
        return relocated(self.loss, points, self.random)[0]

    def _fresh(self) -> Floats:
        points, refit = self._cloud(), self.loss.refit
        n, (effort, kind) = points.shape[1], self.random.random(2)
        if n >= _MANY_OBJECTS:
            return self.anneal(points, _LONG_STEPS, _LONG)
        if effort < _UNANNEALED:
            return points
        steps = int(min(n, _COUNTED_OBJECTS) * _FRESH_STEPS * _EFFORTS**effort)
        if refit is not None and kind < _BY_POWER:
            targets = self.loss.problem.cells[0] ** _POWER
            return self._at_scale(self.anneal(points, steps, _FRESH, targets))
        if refit is None or kind < _BY_DISPARITIES or n < _FEW_OBJECTS:
            return self.anneal(points, steps, _FRESH)
        self.anneal(points, steps // 2, _FRESH)
        heats = np.linspace(_STAGE_HEAT, min(_FRESH.cold, _FRESH.noise / n), _STAGES + 1)
        for hot, cold in pairwise(heats.tolist()):
            self.anneal(points, _STAGE_STEPS * n, Cooling(hot, cold), self.loss.disparities(points))
        return points

    def _disturbed(self, parent: Floats, mate: Floats) -> Floats:
        random, (dims, n) = self.random, parent.shape
        points, (move, strength) = parent.copy(), random.random(2)
        if random.random() < (_MOVE_CLUSTERS_OF_MANY if n >= _MANY_OBJECTS else _MOVE_CLUSTERS):
            # Two clusters change places, which single points cannot do one by one.
            first, second = (self._cluster(centre) for centre in random.integers(n, size=2))
            shift = parent[:, second].mean(axis=1) - parent[:, first].mean(axis=1)
            points[:, first] += shift[:, None]
            points[:, second] -= shift[:, None] * (strength < _EXCHANGE)
            self.anneal(points, _SETTLING_STEPS * n + _SETTLING_EXTRA, _SETTLING)
        elif move < _REANNEAL:
            self.anneal(points, _REANNEALING_STEPS * n, _REANNEALING, self.loss.disparities(parent))
        elif move < _SOFTEN:
            targets = self.loss.disparities(parent) if move < _SOFTEN_TO_DISPARITIES else None
            cooling = _REANNEALING._replace(hot=_SOFTENING_HEAT + _SOFTENING_RANGE * strength)
            self.anneal(points, _SOFTENING_STEPS * n, cooling, targets)
        elif move < _RELOCATE:
            count = 1 + int(strength**2 * max(_RELOCATED, n / _RELOCATED_PART))
            moved = random.integers(n, size=count)
            points[:, moved] = _BEYOND * parent[:, random.integers(n, size=count)]
            points += _PARTING_NOISE * self._cloud()
        elif move < _SHAKE or np.array_equal(mate, parent):
            points += (_SHAKING_NOISE + _SHAKING_RANGE * strength) * self._cloud()
        else:
            # One side of the parent, and the other side of the mate turned to match it.
            points, mate = self._at_scale(parent), self._at_scale(mate)
            mate = nearest_rotation(points @ mate.T) @ mate
            points = np.where(random.normal(size=dims) @ points > 0, points, mate)
        return np.ascontiguousarray(points)

    def anneal(
        self, points: Floats, steps: int, cooling: Cooling, targets: Cells | None = None
    ) -> Floats:
        """Move the points in place, towards δ by default, by one random row at each step."""
        problem, work, n = self.loss.problem, self.loss.work, points.shape[1]
        targets = problem.cells[0] if targets is None else targets
        if len(targets) < _MANY_ROWS:
            rows = self.random.integers(len(targets), size=steps)
        else:
            turns = range(0, steps, len(targets))
            rows = np.concatenate([self.random.permutation(len(targets)) for _ in turns])
        fall = (min(cooling.cold, cooling.noise / n) / cooling.hot) ** (1 / steps)
        arrays = work.axes, work.forces, self._lengths
        for first, last in spans(steps, _WORK_A_CALL // targets.shape[1] // len(work.axes)):
            checkpoint()
            share = cooling.hot * fall**first
            _cool(points, targets, problem.weights[0], rows[first:last], share, fall, *arrays)
        return points

    @cached_property
    def _lengths(self) -> Cells:
        """The length of each object's steps: one of more than the usual weight takes shorter."""
        cells, degrees = self.loss.problem.cells, self.loss.problem.degrees
        lengths = np.zeros((1, cells.shape[2]), cells.dtype)
        lengths[0, : len(degrees)] = 1 / np.maximum(1, degrees / (len(degrees) - 1))
        return lengths

    def _unshrunk(self, points: Floats) -> Floats:
        """Enlarge the speck that annealing leaves where nearly all δ are 0.

        Above ratio level nothing would make it grow again, and the first step of a descent would
        overshoot out of float32's range.
        """
        mean, mean_square = self.loss.problem.mean, self.loss.problem.mean_square
        if (
            mean**2 > _SMALL_MEAN * mean_square
            or 2 * points.var(axis=1).sum() > _SPECK * mean_square
        ):
            return points
        return self._at_scale(points) if np.ptp(points, axis=1).any() else self._cloud()

    def _cluster(self, centre: int) -> Integers:
        """Return an object's nearest ones, as far as the widest gap."""
        problem = self.loss.problem
        (away,) = square_rows(problem.cells[0], np.array([centre]), len(problem.places))
        nearest = np.argsort(away, kind="stable")[: max(3, len(away) // _LARGEST_PART)]
        skipped = min(len(nearest) - 2, 1 + len(away) // _SMALLEST_PART)
        return nearest[: skipped + 1 + np.diff(away[nearest[skipped:]]).argmax()]

    def _cloud(self) -> Floats:
        problem, dims = self.loss.problem, self.loss.dims
        spread = (problem.mean_square / 2 / dims) ** 0.5
        return self.random.normal(scale=spread, size=(dims, len(problem.places)))

    def _at_scale(self, points: Floats) -> Floats:
        n = points.shape[1]
        centred = np.ascontiguousarray(points - points.sum(axis=1, keepdims=True) / n)
        centred /= np.abs(centred).max() or 1.0
        variance = np.vdot(centred, centred) / n or 1.0
        return centred * np.sqrt(self.loss.problem.mean_square / 2 / variance)


@bare_kernel
def _cool(
    points: Floats,
    targets: Cells,
    weights: Cells,
    rows: Integers,
    share: float,
    fall: float,
    axes: Cells,
    forces: Cells,
    lengths: Cells,
) -> None:
    as_written()
    dims, n = points.shape
    wrap(points, axes)
    done = 0
    while done < len(rows):
        batch = max(1, int(_BATCH_SHARE / share))
        # A heavy pair would overshoot, until the share is small enough for its weight.
        cap = max(1.0, _PAIR_SHARE / share)
        stress_pass(axes, targets, weights, rows[done : done + batch], 1.0, cap, forces)
        # What `unwrap` and `wrap` would do, without leaving the axes.
        for axis in range(dims):
            near, far = 2 * axis, 2 * axis + 1
            for i in range(0, n, LANES):
                force = load(forces, near, i) + load(forces, far, i)
                if i < len(targets):
                    force += load(forces, far, n + i)
                store(axes, axis, i, load(axes, axis, i) - share * load(lengths, 0, i) * force)
                store(forces, near, i, 0)
            for i in range(0, len(targets), LANES):
                store(axes, axis, n + i, load(axes, axis, i))
            for i in range(0, forces.shape[1], LANES):
                store(forces, far, i, 0)
        for _ in range(batch):
            share *= fall
        done += batch
    for axis in range(dims):
        for i in range(n):
            points[axis, i] = axes[axis, i]


def classical_start(problem: Problem, dims: int) -> Floats:
    """Return the classical map of a single source, of shape (dims, n).

    Of many objects only the first few, a random sample, are decomposed.
    """
    cells, n = problem.cells[0], len(problem.places)
    is_sparse = problem.mass < (1 - _MANY_GAPS) * pair_count(n) and n <= _PATH_OBJECTS
    pivots = n if n <= spectrum.DENSE_OBJECTS else min(n, max(_PIVOTS, _PIVOTS_AN_AXIS * dims))
    rows = square_rows(cells, np.arange(n if is_sparse else pivots), n).astype(float)
    if is_sparse:
        from scipy.sparse.csgraph import shortest_path

        seen = square_rows(problem.weights[0], np.arange(n), n) > 0
        arcs = np.where(seen, np.maximum(rows, _COINCIDENT), 0)
        paths = shortest_path(arcs, indices=range(pivots))
        rows = np.where(seen[:pivots] | np.isinf(paths), rows[:pivots], paths)
    points = spectrum.from_pivots(rows, dims, cells.dtype)
    if not points.any():
        # The sample is all alike, and points on one spot have no stress to descend from.
        points[0] = square_rows(cells, np.array([cells.argmax() % cells.shape[1]]), n)
    return points
