"""The part of a result that a figure draws: each takes an `Analysis`, or that part alone."""

from operator import attrgetter
from typing import Any, TypeVar

from proxmap.analysis.result import Analysis
from proxmap.errors import InputError

Part = TypeVar("Part")


def part_of(result: Any, kind: type[Part], attribute: str, lacking: str = "") -> Part:
    """Return `result` if it is of some kind, or else an analysis's (dotted) `attribute`."""
    if isinstance(result, kind):
        return result
    if not isinstance(result, Analysis):
        raise InputError(
            f"This figure draws an Analysis or a {kind.__name__}, not {type(result).__name__}."
        )
    holder = getattr(result, attribute.partition(".")[0])
    part = None if holder is None else attrgetter(attribute)(result)
    if part is None:
        raise InputError(f"This analysis has {lacking}.")
    return part
