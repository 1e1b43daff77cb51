"""Lengths that serve as limits: a cut's threshold and a ball's radius."""

import math
from numbers import Real

from proxmap.errors import InputError
from proxmap.model.arrays import Floats


def check_number(option: str, value: object, *, signed: bool = False) -> float:
    """Return an option as a finite number, which is not negative unless it is `signed`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (signed or number >= 0):
            return number
    span = "" if signed else " of 0 or more"
    raise InputError(f"`{option}` must be a finite number{span}, not {value!r}.")


def above_mean(lengths: Floats, deviations: float) -> float:
    """Return mean + deviations × sd, in any unit, and never less than 0."""
    unit = lengths.max(initial=0)
    if unit == 0:
        return 0.0
    shares = lengths / unit
    return float(max(0, shares.mean() + deviations * shares.std()) * unit)
