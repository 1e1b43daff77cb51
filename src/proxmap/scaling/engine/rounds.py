"""The search in rounds: fresh starts first, then mostly disturbed copies of the best maps so far.

Each round is planned from the rounds before it and split by the problem's size alone, so the result
does not depend on who runs the tasks.
"""

from collections.abc import Callable
from concurrent.futures import Executor
from typing import NamedTuple

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import run_tasks, spans
from proxmap.scaling.engine.descent import Minimum

#: No search goes on below this loss: stress-1 is 0 to five places.
PERFECT = 1e-10
_ROUND = 16
_FRESH_ROUNDS = 2
_FRESH_SHARE = 0.3
_PARENTS = 8
# Two losses belong to the same map within the first share, and to as good a map within the second.
_SAME, _AS_GOOD = 3e-4, 2e-3
# A landscape is easy if this many fresh starts, among the early ones, ended at the best map.
_EASY, _EARLY = 10, 112
_FEWEST_STARTS, _MOST_STARTS = 64, 1280
# The parents soon all resemble each other, so each era of this many starts begins anew. On a hard
# landscape the search ends once several eras have found the same stress.
_ERA, _AGREEING_ERAS = 192, 3
# The starts that "auto" allows at most, times the pairs.
_PAIR_BUDGET = 3_200_000
# Slow descents use up the budget sooner: it allows each start this many steps.
_USUAL_STEPS = 60
# Above this many pairs one start at a time runs, on all threads, to save memory.
_ONE_AT_A_TIME = 2**23


class Task(NamedTuple):
    """Starts to run in a row: each from a parent and a mate, or afresh, or as the user asked."""

    #: The number of its first start. Start 0 is the user's, or the classical one.
    number: int
    parents: list[tuple[Floats, Floats] | None]
    random: np.random.Generator


class Outcome(NamedTuple):
    """The best minimum, the starts that ran, and how many of them found as good a one."""

    best: Minimum
    starts: int
    best_found: int


class _Trial(NamedTuple):
    minimum: Minimum
    #: The parent's loss; infinite for a fresh start.
    inherited: float


def automatic_starts(pairs: int) -> int:
    """Return the most starts that "auto" gives a problem."""
    return max(2, min(_MOST_STARTS, 2 * round(_PAIR_BUDGET / pairs / 2)))


def search(
    run: Callable[[Task], list[Minimum]],
    pairs: int,
    starts: int | None,
    seed: int,
    executor: Executor | None,
) -> Outcome:
    """Run exactly `starts` starts or, for None, until the budget for so many pairs is spent."""
    most = starts or automatic_starts(pairs)
    trials: list[_Trial] = []
    while len(trials) < most and (starts or not _has_enough(trials, most)):
        plan = _plan(trials, most, seed)
        points = [couple and (couple[0].points, couple[1].points) for couple in plan]
        tasks = [
            Task(
                number := len(trials) + first,
                points[first:last],
                generator(seed, Stream.STARTS, number),
            )
            for first, last in spans(len(plan), 4 if pairs < 1000 else 2 if most > _ROUND else 1)
        ]
        if pairs > _ONE_AT_A_TIME and executor is None:
            results = [run(task) for task in tasks]
        else:
            results = run_tasks(run, tasks, executor=executor)
        minima = [minimum for result in results for minimum in result]
        trials += [
            _Trial(minimum, couple[0].loss if couple else np.inf)
            for minimum, couple in zip(minima, plan, strict=True)
        ]
        if most > 1:
            progress.report("Searching for the best map", len(trials), starts)
    best = min((trial.minimum for trial in trials), key=lambda found: max(found.loss, PERFECT))
    return Outcome(best, len(trials), len(_finds(trials, _AS_GOOD)))


def _plan(trials: list[_Trial], most: int, seed: int) -> list[tuple[Minimum, Minimum] | None]:
    """Choose a parent and a mate for each start of a round, or None for a fresh one."""
    if not trials and most > _ROUND:
        return [None]  # Alone, since a perfect map would end the search.
    size = min(_ROUND, 2 * -(-most // 8), most - len(trials))
    # The first start went alone, so it belongs to the first era as an extra.
    era = trials if len(trials) <= _ERA else trials[1 + (len(trials) - 1) // _ERA * _ERA :]
    if len(era) < max(2, min(_FRESH_ROUNDS * _ROUND, most // 2)):
        return [None] * size
    distinct: list[Minimum] = []
    for minimum in sorted((trial.minimum for trial in era), key=lambda found: found.loss):
        if not distinct or minimum.loss > distinct[-1].loss * (1 + _SAME):
            distinct.append(minimum)
        if len(distinct) == _PARENTS:
            break
    draws = generator(seed, Stream.PARENTS, len(trials)).random((size, 3))
    return [
        (distinct[int(parent**2.5 * len(distinct))], distinct[int(mate * len(distinct))])
        if fresh > _FRESH_SHARE
        else None
        for fresh, parent, mate in draws.tolist()
    ]


def _has_enough(trials: list[_Trial], most: int) -> bool:
    if any(trial.minimum.loss <= PERFECT for trial in trials):
        return True
    if sum(trial.minimum.steps for trial in trials) > _USUAL_STEPS * most:
        return True
    if len(trials) < _FEWEST_STARTS:
        return False
    finds = _finds(trials, _SAME)
    is_easy = sum(trials[find].inherited == np.inf for find in finds if find < _EARLY) >= _EASY
    return is_easy or len({(find - 1) // _ERA for find in finds if find}) >= _AGREEING_ERAS


def _finds(trials: list[_Trial], share: float) -> list[int]:
    """List the starts that reached the best stress. A copy that merely fell back proves nothing."""
    bound = min(trial.minimum.loss for trial in trials) * (1 + share) + PERFECT
    return [at for at, trial in enumerate(trials) if trial.minimum.loss <= bound < trial.inherited]
