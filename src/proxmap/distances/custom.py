"""A user's own function as the measure."""

from collections.abc import Callable
from typing import Any

import numpy as np

from proxmap.errors import InputError
from proxmap.model.arrays import Floats, read_only
from proxmap.model.labels import Labels

Function = Callable[[Floats, Floats], Any]

_TRIED_ROWS = 6
_SLACK = 1e-4
_ROUNDED_ZERO = 1e-12


def custom_block(function: Function, a: Floats, b: Floats) -> Floats:
    """Call a function on every pair of unequal rows, in an order that their values decide."""
    out = np.zeros((len(a), len(b)))
    firsts, seconds = ([(row.tobytes(), row) for row in read_only(x + 0.0)] for x in (a, b))
    for i, (x_key, x) in enumerate(firsts):
        for j, (y_key, y) in enumerate(seconds):
            if x_key != y_key:
                out[i, j] = _called(function, x, y) if x_key < y_key else _called(function, y, x)
    return out


def check_function(function: Function, rows: Floats, labels: Labels) -> None:
    """Try a function on a few rows, and refuse one that is not symmetric or is a similarity."""
    rows = read_only(rows[:_TRIED_ROWS])
    square = np.zeros((len(rows), len(rows)))
    for i, j in np.argwhere((rows[:, None] != rows).any(axis=2)):
        square[i, j] = _called(function, rows[i], rows[j])
    slack = _SLACK * square.max()
    # An arc cosine may give NaN here, which does no harm: equal rows are never passed again.
    if slack and (itself := function(rows[0], rows[0])) > slack:
        raise InputError(
            f"`measure` gives {itself:g} for {labels[0]!r} and itself, where a dissimilarity is 0. "
            "If it is a similarity, subtract it from its highest value."
        )
    i, j = np.unravel_index(np.abs(square - square.T).argmax(), square.shape)
    if abs(square[i, j] - square[j, i]) > slack:
        raise InputError(
            f"`measure` gives {square[i, j]:g} from {labels[i]!r} to {labels[j]!r}, but "
            f"{square[j, i]:g} the other way. Make it symmetric, as by the mean of the two."
        )


def _called(function: Function, x: Floats, y: Floats) -> float:
    """Return the function's value. One that rounding took just below 0 is 0."""
    result = function(x, y)
    try:
        if -_ROUNDED_ZERO <= (value := float(result)) < np.inf:
            return max(value, 0.0)
    except (TypeError, ValueError):
        pass
    raise InputError(
        f"`measure` gave {result!r:.60} for the rows {x!s:.60} and {y!s:.60}. "
        "It must return one finite number that is not negative."
    )
