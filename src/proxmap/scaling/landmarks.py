"""Maps of many objects: an exact fit of a weighted sample, and the rest placed against it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from proxmap.core.arrays import Floats, Integers, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.matrices import upper_triangle
from proxmap.core.result import Note
from proxmap.core.samples import Sample, StratifiedSample, stratify
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import one_blas_thread
from proxmap.distances.computed import ComputedDissimilarities, Representatives
from proxmap.errors import InputError
from proxmap.scaling import spectrum
from proxmap.scaling.orientation import orient
from proxmap.scaling.pairs import PairFit, WeightedPairs, chosen_weights
from proxmap.scaling.placing.placer import Placer
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.scoring import estimated, score_sample
from proxmap.scaling.transformations import Ratio, Transformation

#: The landmarks are exactly the objects that were fitted. A part of a larger fit is out of balance
#: with itself, and pushes all objects the same way: 5% more stress on unclustered rows.
LANDMARKS = 1024
#: Above so many objects, placing is most of the time, and half of the landmarks serve.
_MANY = 500_000
#: Starts for the landmarks' fit, which is cheap beside placing, and decides where clusters lie.
STARTS = 32
# Fewer objects cannot be split into a sample and a rest that both say something.
_FEWEST = 20
# Points that stand for a streamed table are repeated to about so many, enough for its axes.
_REPEATED = 2**20
# The million pairs of so many held-out objects give the stress to about two digits.
_HELD_OUT = 1500
# An object that the sample only just missed would otherwise stand for a great many.
_LEAST_PROBABILITY_LEFT = 0.25


def needs_landmarks(d: Dissimilarities, transformation: Transformation) -> bool:
    """Whether there are too many objects for an exact fit, and a sample can stand for them."""
    # A sample would miss the few pairs that hold a thinly observed matrix together.
    thin = not isinstance(d, ComputedDissimilarities) and d.missing_pairs > 0
    return len(d) > transformation.exact_objects and d.weights is None and not thin


@one_blas_thread()
def landmark_map(
    d: Dissimilarities, fit_sample: Callable[[Dissimilarities], Map], *, seed: int
) -> Map:
    """Map all objects from a fit of a sample, whose `weights` that fit must honour.

    Costs O(n × landmarks × features).
    """
    if d.weights is not None:
        raise InputError("Landmarks cannot honour a matrix of `weights`. Set `solver` to exact.")
    if len(d) < _FEWEST:
        return fit_sample(d)
    random = generator(seed, Stream.LANDMARKS)
    masses = d.row_weights if isinstance(d, Representatives) else None
    everything = stratify(d, masses, random)
    size = min(LANDMARKS if everything.weights.sum() <= _MANY else LANDMARKS // 2, len(d) // 2)
    sample = everything.draw(size, random)
    fitted = fit_sample(_weighted(d, sample))
    placer = _placer(d, fitted, sample)
    if isinstance(d, ComputedDissimilarities):
        found, _ = placer.locate_rows(d.features, d.labels)
    else:
        every = np.arange(len(d))
        found, _ = placer.locate(lambda part: d.block(every[part], placer.landmarks), d.labels)
    held_out = HeldOut.of(d, everything, sample, size, random)
    if fitted.method != "classical":
        scale = held_out.best_scale(found, fitted.weight_power)
        placer = replace(placer, axes=placer.axes * scale)
    placer = _oriented(placer, found if masses is None else _by_mass(found, masses))
    coordinates = placer.on_map(found)
    return replace(
        fitted,
        coordinates=read_only(coordinates),
        labels=d.labels,
        fit=held_out.score(coordinates, fitted, everything.weights.sum()),
        algorithm="landmarks",
        notes=(*d.notes, _note(len(sample), masses is None), *fitted.notes),
        dissimilarities=d,
        weights=None,
        fitted_placer=placer,
        **_classical_figures(fitted, coordinates, masses),
    )


def _weighted(d: Dissimilarities, sample: Sample, is_rare: Any = False) -> Dissimilarities:
    """Take a sample, each pair weighted by the pairs that it stands for; two rare objects by 0."""
    shares = sample.weights / sample.weights.max()
    weights = upper_triangle(np.outer(shares, shares) * ~np.outer(is_rare, is_rare))
    part = d.take(sample.positions).replace(notes=(), weights=weights)
    # The sample's order is canonical already, even where the labels only count the rows.
    vars(part.labels)["order"] = read_only(np.arange(len(part)))
    return part


def _placer(d: Dissimilarities, fitted: Map, sample: Sample) -> Placer:
    """Prepare to place all objects against the fitted sample."""
    stretch = np.ones(fitted.dims)
    if fitted.method == "classical":
        fitted, stretch = _reweighted(fitted, sample.weights)
    placer = Placer.of(fitted, sample.weights)
    landmarks = sample.positions[placer.landmarks]
    return replace(
        placer, labels=d.labels, landmarks=landmarks, axes=np.diag(stretch), thorough=False
    )


def _reweighted(fitted: Any, masses: Floats) -> tuple[Map, Floats]:
    """Give a sample's classical map the axes of all objects, in which its own count by mass.

    Lingoes's correction only stretches the axes, so it is taken out and returned as factors.
    """
    shift = fitted.constant if fitted.correction == "cailliez" else 0.0
    d = Dissimilarities(fitted.dissimilarities.condensed() + shift)
    stretch = np.ones(fitted.dims)
    if fitted.correction == "lingoes":
        before = fitted.axis_eigenvalues - fitted.constant
        np.divide(fitted.axis_eigenvalues, before, out=stretch, where=before > 0)
        fitted = replace(fitted, correction=None)
    coordinates = spectrum.from_pairs(d, WeightedPairs(d), fitted.dims, masses=masses).coordinates
    return replace(fitted, coordinates=coordinates), np.sqrt(stretch)


def _by_mass(points: Floats, masses: Floats) -> Floats:
    """Repeat points in proportion to their masses, so that none needs a weight."""
    passed = np.round(np.cumsum(masses) * min(1, _REPEATED / masses.sum())).astype(np.int64)
    return np.repeat(points, np.diff(passed, prepend=0), axis=0)


def _oriented(placer: Placer, found: Floats) -> Placer:
    """Return a placer whose map is centred and on principal axes, as `orient` would leave it."""
    points = found @ placer.axes.T
    centre = points.mean(axis=0)
    unit = np.abs(points).max() or 1.0
    points = (points - centre) / unit
    turn = np.linalg.lstsq(points.T @ points, points.T @ orient(points), rcond=1e-13)[0].T
    return replace(placer, axes=turn @ placer.axes, origin=-turn @ centre)


def _classical_figures(fitted: Any, coordinates: Floats, masses: Floats | None) -> dict[str, Any]:
    """Return the figures of a classical map that grow with the number of objects."""
    if fitted.method != "classical":
        return {}
    masses = np.ones(len(coordinates)) if masses is None else masses
    growth = masses.sum() / len(fitted.labels) if fitted.correction == "lingoes" else 1
    eigenvalues = read_only(masses @ coordinates**2)
    return {"axis_eigenvalues": eigenvalues, "constant": fitted.constant * growth}


def _note(sampled: int, has_all: bool) -> Note:
    text = (
        f"A sample of {sampled:,} objects was fitted exactly, and the rest were placed against "
        "these landmarks; stress is estimated from other pairs."
    )
    return Note("landmarks", text + has_all * " To fit all pairs, set `solver` to exact.")


@dataclass(frozen=True)
class HeldOut:
    """Some objects, whose pairs are weighted by how many pairs of all objects they stand for."""

    positions: Integers
    d: Dissimilarities

    @classmethod
    def of(
        cls,
        d: Dissimilarities,
        everything: StratifiedSample,
        fitted: Sample,
        size: int,
        random: np.random.Generator,
    ) -> Self:
        """Draw from the objects that a fitted sample of `size` left over.

        Objects so rare that the sample had to take them all are drawn too, since their distances
        can outweigh the rest. Their pairs with each other were fitted, and do not count.
        """
        was_fitted = np.zeros(len(d), dtype=bool)
        was_fitted[fitted.positions] = True
        probabilities = everything.inclusion_probabilities(size)
        left = (probabilities == 1) | ~was_fitted[everything.positions]
        spared = np.where(
            probabilities == 1, 1, np.maximum(1 - probabilities, _LEAST_PROBABILITY_LEFT)
        )
        drawn = everything.part(left, spared[left]).draw(_HELD_OUT, random)
        return cls(drawn.positions, _weighted(d, drawn, was_fitted[drawn.positions]))

    def best_scale(self, coordinates: Floats, power: float | None) -> float:
        """Return the factor that matches a map's distances to δ by least squares."""
        pairs = self._pair_fit(coordinates, Ratio(), power)
        unit = pairs.distances.max() or 1.0
        weighted = pairs.weights * pairs.distances / unit
        size = (weighted * pairs.distances / unit).sum()
        return float(np.nansum(weighted * pairs.dissimilarities / unit) / size) if size else 1.0

    def score(self, coordinates: Floats, fitted: Map, objects: float) -> Fit:
        """Estimate the figures that all pairs of so many objects would give."""

        def figures(power: float | None) -> Fit:
            pairs = self._pair_fit(coordinates, fitted.transformation, power)
            return score_sample(pairs, len(self.d) * fitted.dims, fitted.transformation)

        fit = figures(None)
        if fitted.weight_power is not None:
            fit = replace(fit, energy=figures(fitted.weight_power).stress1)
        return estimated(fit, objects, fitted.dims)

    def _pair_fit(
        self, coordinates: Floats, transformation: Transformation, power: float | None
    ) -> PairFit:
        weights = chosen_weights(self.d, power)
        return transformation.pair_fit(self.d, coordinates[self.positions], weights)
