"""Running one step on every part, here or on an executor's workers."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from functools import partial
from typing import TypeVar

from proxmap.errors import InputError
from proxmap.partitions.source import Part
from proxmap.runtime import progress
from proxmap.runtime.threads import run_tasks, using_threads

Outcome = TypeVar("Outcome")


def over_parts(
    step: Callable[[Part], Outcome], parts: Sequence[Part], executor: Executor | None, task: str
) -> list[Outcome]:
    """Return the step's outcome for each part.

    Without an executor, all threads share one part at a time, so that memory does not grow with
    their number. An executor's workers each take a part, on one thread.
    """
    if executor is not None:
        return run_tasks(partial(_run, step, 1), parts, executor=executor, task=task)
    outcomes: list[Outcome] = []
    for part in parts:
        progress.report(task, len(outcomes), len(parts))
        outcomes.append(_run(step, None, part))
    progress.report(task, len(parts), len(parts))
    return outcomes


def _run(step: Callable[[Part], Outcome], n_jobs: int | None, part: Part) -> Outcome:
    try:
        with using_threads(n_jobs), progress.listening(None):
            return step(part)
    except InputError as error:
        if str(part.path) in str(error):
            raise
        raise InputError(f"In {part.path}: {error}") from None
