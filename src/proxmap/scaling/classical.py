"""Classical scaling: the map that the largest eigenvalues give."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from proxmap.core.arrays import TIE, Floats, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.matrices import pair_name
from proxmap.core.result import Note
from proxmap.core.samples import simple_sample
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.errors import InputError, check_choice, check_count, counted
from proxmap.inputs import as_dissimilarities
from proxmap.options import choices_of
from proxmap.scaling import landmarks, spectrum
from proxmap.scaling.degenerate import SOLVERS, check_dims, is_arbitrary, shape_notes
from proxmap.scaling.pairs import WeightedPairs
from proxmap.scaling.recipe import ClassicalRecipe
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.scoring import estimated, score, score_groups
from proxmap.scaling.transformations import Ratio

CORRECTIONS = choices_of("correction")
# A larger table's stress, and its spectrum, are estimated, lest they take more than a second.
_SCORED_ROWS, _SPECTRUM_ROWS = 4000, 2000
# The estimate of stress takes pairs within so many groups of so many rows.
_GROUPS, _GROUP_ROWS = 10, 500
# Up to so many far rows are all scored. Those within so many median distances sway no estimate.
_FAR_ROWS, _FAR = 1000, 2
#: The whole spectrum of a larger matrix takes longer than its map.
WHOLE_SPECTRUM = 1000


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class ClassicalMap(Map):
    """A `Map` from classical scaling, with its eigenvalues.

    Attributes
    ----------
    axis_eigenvalues : ndarray of shape (dims,)
        The eigenvalue of each axis, which is its sum of squares; 0 for a spare axis.
    correction : {"lingoes", "cailliez"} or None
        How the dissimilarities were made Euclidean. Stress is measured against the original ones.
    constant : float
        The correction's constant c: δ² became δ² + 2c, or δ became δ + c.
    """

    axis_eigenvalues: Floats
    correction: str | None = None
    constant: float = 0.0

    @cached_property  # type: ignore[misc]
    def labels(self) -> Labels:
        """The objects' names. Spelling out a million takes longer than their map, so it waits."""
        assert self.dissimilarities is not None
        return self.dissimilarities.labels

    @property
    def recipe(self) -> ClassicalRecipe:
        """How to fit this map again on other data."""
        return ClassicalRecipe(self.transformation, correction=self.correction)

    @property
    def eigenvalues(self) -> Floats:
        """All n eigenvalues, the largest first; for a landmark map, an estimate from 2,000 rows.

        Costs O(n³), once, unless the data are Euclidean rows.
        """
        values, unit = self._spectrum
        return values * unit * unit

    @property
    def share_positive(self) -> float:
        """The axes' eigenvalues as a share of all positive ones."""
        return self._share_of(np.maximum(self._for_shares[0], 0))

    @property
    def share_absolute(self) -> float:
        """The axes' eigenvalues as a share of all, negative ones counting by their size."""
        return self._share_of(np.abs(self._for_shares[0]))

    @cached_property
    def axis_shares(self) -> tuple[Floats, bool]:
        """Each axis's share of the positive eigenvalues' sum, and whether that sum is estimated.

        It is estimated from a sample where a whole spectrum would take longer than the map.
        """
        d = self.dissimilarities
        is_costly = d is not None and len(d) > WHOLE_SPECTRUM and d.euclidean_rows is None
        values, unit = self._spectrum_of(WHOLE_SPECTRUM) if is_costly else self._for_shares
        total = np.maximum(values, 0).sum() or 1.0
        shares = np.minimum(self.axis_eigenvalues / unit / unit / total, 1)
        return read_only(shares), is_costly or self.algorithm == "landmarks"

    def _turned(self, rotation: Floats, **changes: Any) -> Self:
        squares = self.axis_eigenvalues @ rotation**2
        return super()._turned(rotation, axis_eigenvalues=squares, **changes)

    def _share_of(self, sizes: Floats) -> float:
        shown = np.maximum(self._for_shares[0][: self.dims], 0).sum()
        return min(1.0, float(shown / sizes.sum())) if sizes.any() else 1.0

    @cached_property
    def _for_shares(self) -> tuple[Floats, float]:
        d = self.dissimilarities
        if d is None or len(d) <= WHOLE_SPECTRUM or d.euclidean_rows is None:
            return self._spectrum
        return spectrum.lumped_eigenvalues(d, self.coordinates)

    @cached_property
    def _spectrum(self) -> tuple[Floats, float]:
        return self._spectrum_of(_SPECTRUM_ROWS if self.algorithm == "landmarks" else None)

    def _spectrum_of(self, rows: int | None) -> tuple[Floats, float]:
        if self.dissimilarities is None:
            raise InputError("A map from a file holds only its `axis_eigenvalues`.")
        d = self.dissimilarities
        if rows:
            d = d.take(simple_sample(d.labels, rows, self.seed).positions)
        # Eigenvalues grow with the number of objects, and Lingoes's constant is one of them.
        growth = len(self.labels) / len(d)
        constant = self.constant / growth if self.correction == "lingoes" else self.constant
        values, unit = spectrum.all_eigenvalues(d, self.correction, constant)
        return values * growth, unit


def classical(
    data: Any,
    dims: int = 2,
    *,
    correction: str | None = None,
    solver: str = "auto",
    seed: int = 0,
    n_jobs: int | None = None,
) -> ClassicalMap:
    """Map objects by classical scaling, also called principal coordinates analysis.

    The axes are the leading eigenvectors of −½ J δ² J, J being the centring matrix, each with its
    eigenvalue as its sum of squares. For Euclidean distances they are the principal components.
    Costs O(n² × dims), or at most O(n p²) for Euclidean rows of p features. A correction costs
    O(n³).

    Parameters
    ----------
    data : Dissimilarities, Table, array or data frame
        A table is measured with the defaults of `dissimilarities`. No pair may be missing.
    dims : int
        The number of axes. Those without a positive eigenvalue are 0.
    correction : {"lingoes", "cailliez"}, optional
        Remove negative eigenvalues by the least constant that does so, added to δ² or to δ.
    solver : {"auto", "exact", "landmarks"}
        "auto" maps a large table with a measure that is not Euclidean from landmarks.
    seed : int
        Chooses the landmarks, and the rows from which a large table's stress is estimated.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    ClassicalMap
        A `Map` that also has `eigenvalues`, `share_positive` and `share_absolute`.

    Examples
    --------
    >>> import proxmap as pm
    >>> rectangle = pm.classical(pm.Dissimilarities([30, 40, 50, 50, 40, 30]))
    >>> rectangle.eigenvalues.round(6)
    array([1600.,  900.,    0.,    0.])
    """
    dims, seed = check_dims(dims), check_count("seed", seed, lowest=0)
    check_choice("solver", solver, SOLVERS)
    if correction is not None:
        check_choice("correction", correction, CORRECTIONS)
    with using_threads(n_jobs), one_blas_thread():
        d = as_dissimilarities(data)
        _refuse_gaps(d)
        is_large = solver == "auto" and landmarks.needs_landmarks(d, Ratio())
        if d.euclidean_rows is None and (is_large or solver == "landmarks"):
            whole = landmarks.landmark_map(
                d, lambda sample: _exact(sample, dims, correction, seed), seed=seed
            )
            assert isinstance(whole, ClassicalMap)
            return whole
        return _exact(d, dims, correction, seed)


def _exact(d: Dissimilarities, dims: int, correction: str | None, seed: int) -> ClassicalMap:
    fit = None
    if spectrum.has_long_rows(d):
        (coordinates, values, unit), reach = spectrum.from_rows(d, dims, len(d) > _SCORED_ROWS)
        constant = 0.0
        if reach is None:
            pairs = WeightedPairs(d)
        else:
            fit, pairs = _sampled_fit(d, coordinates, reach, seed)
    else:
        pairs, constant = WeightedPairs(d, stored=True), spectrum.additive_constant(d, correction)
        coordinates, values, unit = spectrum.from_pairs(d, pairs, dims, correction, constant)
    found = ClassicalMap(
        coordinates=read_only(coordinates),
        labels=Labels(),
        method="classical",
        fit=fit or score(pairs, coordinates, Ratio()),
        seed=seed,
        arbitrary=is_arbitrary(pairs, dims),
        notes=(*d.notes, *shape_notes(pairs, coordinates), *_tie_notes(values, dims, pairs)),
        dissimilarities=d,
        axis_eigenvalues=read_only(np.append(values, np.zeros(dims))[:dims] * unit * unit),
        correction=correction,
        constant=constant,
    )
    del vars(found)["labels"]  # for the property of that name to fill in
    return found


def _sampled_fit(
    d: Dissimilarities, coordinates: Floats, reach: Floats, seed: int
) -> tuple[Fit, WeightedPairs]:
    """Estimate a map's fit, given how far out each row lies; return some pairs to judge it by."""
    drawn = spectrum.drawn_rows(d, _GROUPS * _GROUP_ROWS, seed)
    # Dealt in order, rows that cycle through treatments or years would be sorted by those.
    drawn = generator(seed, Stream.SCORED_GROUPS).permutation(drawn)
    # A few far rows can decide the stress, and neither a sample nor the map's axes need show them.
    is_far = reach > _FAR * np.median(reach[drawn]) * (1 + TIE)
    if np.count_nonzero(is_far) >= _FAR_ROWS:
        is_far = reach > np.partition(reach[is_far], -_FAR_ROWS)[-_FAR_ROWS] * (1 + TIE)
    far, drawn = np.flatnonzero(is_far), drawn[~is_far[drawn]]
    fit, widest = score_groups(d, coordinates, [drawn[k::_GROUPS] for k in range(_GROUPS)], far)
    # The farthest object keeps a sample of twins from passing for the whole table.
    shown = d.take(np.union1d(widest, coordinates[:, 0].argmax()))
    return estimated(fit, len(d), coordinates.shape[1]), WeightedPairs(shown)


def _tie_notes(values: Floats, dims: int, pairs: WeightedPairs) -> list[Note]:
    if len(values) <= dims or pairs.all_tied:
        return []
    text = (
        f"{counted(len(values) - dims, 'further axis', 'further axes')} would hold as much as the "
        f"last one, so this view is one of several equally good; `dims` {len(values)} shows all."
    )
    return [Note("tied-axes", text)]


def _refuse_gaps(d: Dissimilarities) -> None:
    if d.missing_pairs:
        first = pair_name(d.labels, int(np.isnan(d.condensed()).argmax()))
        more = f" and {counted(d.missing_pairs - 1, 'other pair')}" if d.missing_pairs > 1 else ""
        raise InputError(
            f"Classical scaling needs every pair, but lacks {first}{more}. Use `mds` (the ratio, "
            "interval or ordinal method), which leaves missing pairs out."
        )
