"""Visiting every pair once, a tile at a time, in memory that does not grow with the pairs."""

from collections.abc import Callable
from typing import TypeVar

from proxmap.runtime import progress
from proxmap.runtime.threads import run_tasks, spans

Outcome = TypeVar("Outcome")

# A tile of this side stays in the processor's cache between being computed and being read.
_SIDE = 384


def visit_tiles(objects: int, visit: Callable[[slice, slice], Outcome], task: str) -> list[Outcome]:
    """Call ``visit(rows, columns)`` for the tiles on and above the diagonal, on threads.

    Tiles that run at the same time share no object, as in a round-robin tournament. So a visit may
    write to its own objects' entries, and each object meets its tiles in a fixed order.
    """
    bands = [slice(*span) for span in spans(objects, _SIDE)]
    outcomes = []
    for turn in range(len(bands)):
        partners = ((band, (turn - band) % len(bands)) for band in range(len(bands)))
        tiles = [(bands[band], bands[other]) for band, other in partners if band <= other]
        outcomes += run_tasks(lambda tile: visit(*tile), tiles)
        progress.report(task, turn + 1, len(bands))
    return outcomes
