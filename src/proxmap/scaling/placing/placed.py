"""The positions of new objects on a map."""

from typing import Any, Self

import numpy as np

from proxmap.model.arrays import Floats
from proxmap.model.labels import Labels
from proxmap.model.notes import Note
from proxmap.model.result import Result


class Placed(np.ndarray):
    """An array of coordinates, of shape (m, dims), that knows its objects and their fit.

    Parts of it, and the results of arithmetic on it, are plain arrays.

    Attributes
    ----------
    labels : sequence of str
        The new objects, in the input's order.
    misfit : ndarray of shape (m,)
        Each object's own stress-1, √(Σ (d − d̂)² / Σ d²) over its pairs with the landmarks. Well
        above the map's stress-1, it says that the map has no good place for the object.
    notes : tuple of Note
        How the input was understood.

    Examples
    --------
    >>> import proxmap as pm
    >>> placed = pm.mds(pm.Dissimilarities([3, 4, 5], labels="ABC")).place([[5, 4, 3]])
    >>> placed.shape, list(placed.labels), bool(placed.misfit[0] < 1e-5)
    ((1, 2), ['1'], True)
    """

    labels: Labels
    misfit: Floats
    notes: tuple[Note, ...]

    def __new__(
        cls, coordinates: Floats, labels: Labels, misfit: Floats, notes: tuple[Note, ...] = ()
    ) -> Self:
        """Wrap the coordinates, without a copy."""
        placed = coordinates.view(cls)
        vars(placed).update(labels=labels, misfit=misfit, notes=notes)
        return placed

    @property
    def coordinates(self) -> Floats:
        """The coordinates as a plain array."""
        return self.view(np.ndarray)

    def to_dict(self) -> dict[str, Any]:
        """Return the labels, the coordinates as dim1, dim2, …, and the misfit."""
        axes = {f"dim{axis}": values for axis, values in enumerate(self.coordinates.T, 1)}
        return {"label": list(self.labels), **axes, "misfit": self.misfit}

    to_pandas, to_polars = Result.to_pandas, Result.to_polars

    def copy(self, order: Any = "C") -> Any:
        """Return a copy that keeps the labels and the misfit."""
        return self._described(self.coordinates.copy(order))

    def _described(self, coordinates: Floats) -> Floats:
        # Views such as the transpose have this class but describe no objects.
        return Placed(coordinates, **vars(self)) if vars(self) else coordinates

    def __getitem__(self, key: Any) -> Any:
        return self.coordinates[key]

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        plain = array.view(np.ndarray)
        return array if array is self else plain[()] if return_scalar else plain

    def __deepcopy__(self, memo: Any) -> Any:
        return self.copy()

    def __reduce__(self) -> Any:
        if not vars(self):
            return self.coordinates.__reduce__()
        return Placed, (self.coordinates, self.labels, self.misfit, self.notes)
