"""The two axes of a map that a picture shows."""

from collections.abc import Sequence

import numpy as np

from proxmap.errors import InputError, check_count
from proxmap.model.arrays import Floats
from proxmap.scaling.result import Map

_GOLDEN = (5**0.5 - 1) / 2


def checked_axes(axes: Sequence[int], dims: int) -> tuple[int, int]:
    """Refuse anything but two different axes of a map, counted from 0."""
    if not isinstance(axes, Sequence) or len(axes) != 2 or axes[0] == axes[1]:
        raise InputError(f"`axes` must be two different axes, such as (0, 1), not {axes!r}.")
    across, up = (check_count("axes", axis, 0, max(dims - 1, 1)) for axis in axes)
    return across, up


def projected(fitted: Map, axes: tuple[int, int] = (0, 1)) -> Floats:
    """Return two coordinates of each object. A map of one dimension is spread upward."""
    if fitted.dims > 1:
        return fitted.coordinates[:, axes]
    along = fitted.coordinates[:, 0]
    places = np.argsort(np.lexsort((fitted.labels.ranks, along)))
    # Steps of the golden ratio keep neighbours along the line far apart in height.
    heights = places * _GOLDEN % 1
    return np.column_stack([along, (heights - 0.5) * (np.ptp(along) or 1) * 0.5])
