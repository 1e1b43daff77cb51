"""Taking the maps that assessments are given."""

from typing import Any

import numpy as np

from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError
from proxmap.model.arrays import Floats
from proxmap.model.dissimilarities import Dissimilarities
from proxmap.model.labels import Labels
from proxmap.model.table import as_table
from proxmap.scaling.result import Map


def as_points(map: Any) -> tuple[Labels, Floats]:
    """Return the labels and coordinates of a map, or of anyone's table or array of coordinates."""
    if isinstance(map, Map):
        return map.labels, map.coordinates
    table = as_table(map)
    if table.is_sparse or not table.columns:
        raise InputError("A map is a dense table of numbers, with a column for each axis.")
    if (gaps := np.flatnonzero(np.isnan(table.values).any(axis=1))).size:
        raise InputError(f"The map has no position for {table.labels[gaps[0]]!r}. Give it one.")
    return table.labels, table.values


def mapped_data(map: Any, function: str) -> Dissimilarities:
    """Return the dissimilarities behind a map, for an assessment that needs them."""
    if not isinstance(map, Map):
        raise InputError(
            f"`{function}` assesses a map, not {type(map).__name__}. Make one with `mds` first."
        )
    if map.dissimilarities is None:
        raise InputError(
            f"`{function}` needs the data behind the map, which a saved map does not hold. "
            "Fit the map again."
        )
    return map.dissimilarities


def measured_data(map: Any) -> ComputedDissimilarities | None:
    """Return the dissimilarities behind a map, if they were measured on a table."""
    d = map.dissimilarities if isinstance(map, Map) else None
    return d if isinstance(d, ComputedDissimilarities) else None


def unit_sized(points: Floats) -> tuple[Floats, float]:
    """Centre points and give them a sum of squares of 1; return them, and the divisor."""
    centred = points - points.mean(axis=0)
    largest = float(np.abs(centred).max())
    size = largest * float(np.linalg.norm(centred / largest)) if largest else 0.0
    return centred / (size or 1), size
