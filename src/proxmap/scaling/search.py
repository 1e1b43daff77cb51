"""From checked pairs to the map of lowest stress, for any transformation and configuration.

The search runs in rounds: fresh starts first, then mostly disturbed copies of the best maps so far,
until the best one has recurred or the budget is spent. For many objects the fresh starts are leads:
the best maps of a summary, found by the same search. Each round is planned from those before it and
split by the problem's size alone, so the result does not depend on who runs the tasks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from proxmap.core import progress
from proxmap.core.arrays import Floats, Integers
from proxmap.core.matrices import pair_count
from proxmap.core.result import Note
from proxmap.core.seeds import Stream, generator
from proxmap.core.threads import one_blas_thread, run_tasks, spans
from proxmap.scaling.configurations import Configuration, Free
from proxmap.scaling.descent import Limits, Minimum, descend
from proxmap.scaling.loss import ZERO_LOSS, Loss
from proxmap.scaling.pairs import WeightedPairs, canonical_places, first_twins
from proxmap.scaling.problem import Problem, lay_out, stacked
from proxmap.scaling.relocation import relocated
from proxmap.scaling.starts import Parents, Starter, classical_start
from proxmap.scaling.summaries import summarize
from proxmap.scaling.transformations import Ratio, Transformation

#: Many times the steps that a descent usually takes.
MAX_ITER = 2000
#: Up to this many pairs, finishing the best map in float64 on exact ranks costs little.
POLISHED_PAIRS = 2**16
# Tolerances that tell the starts of small and of large problems apart.
_ROUGH, _ROUGHER = 1e-5, 6e-5
# To finish a large map in float32, and a small one in float64. The floors are their rounding.
_CLOSE = Limits(steps=2**62, tolerance=5e-6, floor=1e-13)
_FINE = Limits(steps=500, tolerance=1e-14, floor=1e-26)
# What a loss below this hides is shorter than the axes that `orient` keeps.
_UNSEEN = 1e-17
# Two losses belong to the same map within the first share, and to as good a map within the second.
_SAME, _AS_GOOD = 3e-4, 2e-3
# The starts of a round, which keep many threads busy, and the rounds that only explore.
_ROUND, _FRESH_ROUNDS = 16, 2
# Later, this share of the starts is still fresh, to find basins that no parent is near.
_FRESH_SHARE = 0.3
# Parents come from so many of the best maps. This power of a uniform number favours the very best.
_PARENTS, _PREFERENCE = 8, 2.5
# A landscape is judged by no fewer starts than the first number. It is easy if the second number of
# fresh ones, among so many early ones, ended at the best map. A plain problem shows that sooner.
_EASY, _EASY_IF_PLAIN, _EARLY = (64, 10), (17, 8), 112
# At ratio level, where annealing follows the loss itself, a plain problem also ends after so many
# starts, once its best map has so many finds and has stood for as long as it took to find.
_RATIO_STARTS, _RATIO_FINDS = 65, 8
# The parents soon all resemble each other, so the search restarts after this many starts. On a hard
# landscape it ends once several restarts have found the same stress.
_RESTART, _AGREEING_RESTARTS = 192, 3
# "auto" runs no more starts, nor more starts times pairs.
_MOST_STARTS, _PAIR_BUDGET = 1280, 3_200_000
# Slow descents use up the budget sooner: it allows each start this many steps.
_USUAL_STEPS = 60
# Below this many pairs a start is so short that a task takes four, to be worth handing over.
_FEW_PAIRS = 5000
# Up to this many, starts mostly hold Python's lock, and threads would only wait for each other.
_TINY_PAIRS = 500
# Up to so many objects are few, for which plain starts are the quickest way to the best map. The
# second number holds at ratio level with equal weights.
_FEW_OBJECTS, _FEW_RATIO_OBJECTS = 128, 200
# Single objects are moved up to so many times after one descent.
_RELOCATIONS = 4
# The search for many begins on a coarse summary, with so many starts, unless the classical map
# leaves no more than this loss. A fine summary comes between, where it would halve the objects.
_COARSE_GROUPS, _COARSE_STARTS, _NEARLY_FLAT, _FINE_GROUPS = 96, 16, 1e-3, 320
# That search is repeated, up to so many times, while few starts come within this share of its best.
_COARSE_SEARCHES, _SAME_BASIN = 5, 5e-3
_BRIEF = Limits(steps=100, tolerance=1e-4, floor=1e-13)
# A summary's maps are leads if their losses differ by the first share, and are within the second
# of the best: summaries misjudge a basin by less.
_OTHER_LEAD, _PROMISING = 1e-3, 0.05
# Unless most starts from leads agree, at least so many run, until the best map has so many finds.
# Where the usual budget allows, half of them run in any case.
_LED_STARTS, _LED_FINDS = 16, 4
# No more of them run, nor more starts times pairs. Above this many pairs they run two at a time.
_MOST_LED_STARTS, _LED_PAIR_BUDGET, _LARGE_PAIRS = 48, 32_000_000, 500_000
# Above this many pairs one start at a time runs, on all threads, to save memory.
_ONE_AT_A_TIME = 2**23


@dataclass(frozen=True)
class Request:
    """What to search for, and how hard."""

    dims: int
    transformation: Transformation
    #: Makes the configuration, from the laid-out problem and `dims`.
    configuration: Callable[[Problem, int], Configuration] = Free
    #: Coordinates of shape (n, dims), "classical" or "random": the first start.
    start: Floats | str = "classical"
    #: None for a budget that suits the size.
    starts: int | None = None
    seed: int = 0
    max_iter: int = MAX_ITER
    tol: float | None = None
    executor: Executor | None = None


class Found(NamedTuple):
    """The best map of a search, at no particular size or angle."""

    coordinates: Floats
    #: What the configuration reports beside the coordinates, with a column for each axis.
    parameters: Floats
    transformation: Transformation
    steps: int = 0
    converged: bool = True
    starts: int = 1
    best_found: int = 1
    collapsed: bool = False
    notes: tuple[Note, ...] = ()


class Task(NamedTuple):
    """Starts to run in a row."""

    #: The number of its first start. Start 0 is the user's, the best lead or the classical one.
    number: int
    parents: list[Parents]
    random: np.random.Generator


class _Trial(NamedTuple):
    minimum: Minimum
    #: The parent's loss; infinite for a fresh start.
    inherited: float


#: The parent and the mate of a start, or None for a fresh one.
_Couple = tuple[Minimum, Minimum] | None


@one_blas_thread()
def best_map(
    pairs: WeightedPairs,
    ranks: Integers,
    request: Request,
    sources: Sequence[WeightedPairs] = (),
    give_up: Callable[[Floats], bool] = lambda _coordinates: False,
) -> Found:
    """Search, and finish the best map. `ranks` orders objects that the data cannot tell apart.

    With `sources`, it is these that are fitted, and `pairs` are their mean. `give_up` sees the best
    map between rounds, and may end the search.
    """
    transformation, dims = request.transformation, request.dims
    if pairs.summary.largest == 0:
        return Found(np.zeros((pairs.objects, dims)), np.zeros((0, dims)), transformation)
    places = canonical_places(pairs, ranks, request.seed)

    def solver_in(dtype: type) -> Solver:
        own = [lay_out(each, places, transformation, dtype) for each in sources or [pairs]]
        problem = stacked(own, lay_out(pairs, places, Ratio())) if sources else own[0]
        return Solver.of(problem, request, _ROUGH if pairs.count <= POLISHED_PAIRS else _ROUGHER)

    solver = solver_in(np.float32)
    if solver.always_relocates and isinstance(request.start, str) and request.start == "classical":
        solver = solver.with_shortcut(request, pairs.is_weighted)

    def is_hopeless(found: Minimum) -> bool:
        return give_up(solver.configuration.split(found.parameters)[0].T[places])

    trials = solver.trials(request.starts, request.seed, request.executor, is_hopeless)
    best, starts, best_found = _outcome(trials)
    has_twins = pairs.summary.smallest == 0 and not pairs.is_weighted
    # An intercept may part identical objects with good reason.
    if has_twins and solver.configuration.is_free and not transformation.has_intercept:
        best = solver.with_twins_together(best, first_twins(pairs, places))
    if request.tol is None and pairs.count > POLISHED_PAIRS:
        best = solver.continued(best, _CLOSE)
    elif request.tol is None and solver.pairs <= POLISHED_PAIRS:
        best = solver_in(np.float64).polished(best)
    points, others = solver.configuration.split(best.parameters)
    history = best.steps, best.settled, starts, best_found
    return Found(points.T[places], others.T, transformation, *history)


class Search(ABC):
    """Rounds of starts, for any problem that can descend from them."""

    @property
    @abstractmethod
    def pairs(self) -> int:
        """The size of the problem, which sets the budget."""

    @abstractmethod
    def __call__(self, task: Task) -> list[Minimum]:
        """Descend from each of a task's starts."""

    def search(
        self, starts: int | None, seed: int, executor: Executor | None = None
    ) -> tuple[Minimum, int, int]:
        """Run exactly `starts` starts or, for None, until they agree or the budget is spent.

        Returns the best minimum, the starts that ran, and how many of them found as good a one.
        """
        return _outcome(self.trials(starts, seed, executor))

    def trials(
        self,
        starts: int | None,
        seed: int,
        executor: Executor | None = None,
        give_up: Callable[[Minimum], bool] = lambda _best: False,
    ) -> list[_Trial]:
        """Run the starts of a `search`, and return them all."""
        most = starts or self._most_starts()
        task_size = 4 if self.pairs < _FEW_PAIRS else 2 if most > _ROUND else 1
        trials: list[_Trial] = []
        while len(trials) < most:
            if trials and not starts and (self._has_enough(trials, most) or give_up(_best(trials))):
                break
            done = len(trials)
            plan = _plan(trials, most, seed) if starts else self._next_round(trials, most, seed)
            parents = [couple and (couple[0].parameters, couple[1].parameters) for couple in plan]
            tasks = [
                Task(done + a, parents[a:b], generator(seed, Stream.STARTS, done + a))
                for a, b in spans(len(plan), task_size)
            ]
            if not _TINY_PAIRS < self.pairs <= _ONE_AT_A_TIME and executor is None:
                results = [self(task) for task in tasks]
            else:
                results = run_tasks(self, tasks, executor=executor)
            minima = [minimum for result in results for minimum in result]
            trials += [
                _Trial(minimum, couple[0].loss if couple else np.inf)
                for minimum, couple in zip(minima, plan, strict=True)
            ]
            if most > 1:
                progress.report("Searching for the best map", len(trials), starts)
        return trials

    def _most_starts(self) -> int:
        return max(2, min(_MOST_STARTS, 2 * round(_PAIR_BUDGET / self.pairs / 2)))

    def _next_round(self, trials: list[_Trial], most: int, seed: int) -> list[_Couple]:
        return _plan(trials, most, seed)

    @property
    def _is_plain(self) -> bool:
        """Whether this is a free map of few objects with equal weights, whose starts agree soon."""
        return False

    def _has_enough(self, trials: list[_Trial], most: int) -> bool:
        if any(trial.minimum.loss <= ZERO_LOSS for trial in trials):
            return True
        if sum(trial.minimum.steps for trial in trials) > _USUAL_STEPS * most:
            return True
        fewest, agreeing = _EASY_IF_PLAIN if self._is_plain else _EASY
        if len(trials) < fewest:
            return False
        finds = _finds(trials, _SAME)
        if sum(trials[find].inherited == np.inf for find in finds if find < _EARLY) >= agreeing:
            return True
        return len({(find - 1) // _RESTART for find in finds if find}) >= _AGREEING_RESTARTS


@dataclass(frozen=True)
class Solver(Search):
    """Runs the starts of one problem. It pickles, for executors."""

    problem: Problem
    configuration: Configuration
    #: Points of shape (dims, n), "classical" or "random".
    first: Floats | str
    #: Whether the first start is one of several, and so need not be taken to the letter.
    may_anneal_first: bool
    limits: Limits
    #: Whether single objects may be moved, and whether after every descent, as among many.
    may_relocate: bool
    always_relocates: bool
    #: See `Starter`.
    leads: tuple[Floats, ...] = ()
    #: So many starts run even if those from the leads agree.
    fewest_starts: int = 1
    #: Whether the classical start is known to leave no stress.
    is_solved: bool = False

    @classmethod
    def of(cls, problem: Problem, request: Request, usual_tolerance: float = _ROUGH) -> "Solver":
        """Prepare what a request asks for."""
        first, tolerance = request.start, usual_tolerance if request.tol is None else request.tol
        configuration = request.configuration(problem, request.dims)
        is_single = configuration.is_free and problem.pooled is None
        may_relocate = is_single and request.starts != 1 and request.max_iter > 0
        few = _FEW_OBJECTS if problem.cone or problem.is_weighted else _FEW_RATIO_OBJECTS
        return cls(
            problem,
            configuration,
            first if isinstance(first, str) else first[problem.places.argsort()].T,
            isinstance(first, str) and request.starts != 1,
            Limits(request.max_iter, tolerance, _CLOSE.floor),
            may_relocate,
            may_relocate and len(problem.places) > few,
        )

    def with_shortcut(self, request: Request, is_weighted: bool) -> "Solver":
        """Start from the classical map alone if that is perfect, or else from a summary's maps."""
        loss = Loss(self.problem, request.dims).at(classical_start(self.problem, request.dims))
        # A summary would blur the little misfit of a nearly flat problem, or the heaviest pairs.
        if loss <= _NEARLY_FLAT or is_weighted:
            return replace(self, is_solved=loss <= ZERO_LOSS)
        led = self._led(np.ones(len(self.problem.places)), request)
        return replace(led, fewest_starts=min(_LED_STARTS // 2, _PAIR_BUDGET // self.pairs))

    def _led(self, sizes: Floats, request: Request) -> "Solver":
        """Search a summary of places that hold `sizes` objects, and take its best maps as leads."""
        count = _FINE_GROUPS if len(sizes) > 2 * _FINE_GROUPS else _COARSE_GROUPS
        random = generator(request.seed, Stream.LAYOUT, len(sizes))
        summary = summarize(self.problem, sizes, count, request.transformation, random)
        if summary is None:
            return self
        brief = replace(Solver.of(summary.problem, request), limits=_BRIEF, always_relocates=True)
        if len(summary.sizes) > _FEW_OBJECTS:
            brief = brief._led(summary.sizes, request)
        trials = brief.trials(None, request.seed) if brief.leads else brief._explored(random)
        found = _distinct(trials, _OTHER_LEAD)
        close = [each for each in found if each.loss <= (1 + _PROMISING) * found[0].loss]
        return replace(self, leads=tuple(each.parameters[:, summary.groups] for each in close))

    def _explored(self, random: np.random.Generator) -> list[_Trial]:
        """Run short searches that know nothing of each other, until the best basin recurs."""
        trials: list[_Trial] = []
        for solver in [self] + [replace(self, first="random")] * (_COARSE_SEARCHES - 1):
            trials += solver.trials(_COARSE_STARTS, int(random.integers(2**32)))
            if len(_finds(trials, _SAME_BASIN)) >= _LED_FINDS:
                break
        return trials

    @property
    def pairs(self) -> int:
        """The number of pairs of all sources."""
        return len(self.problem.cells) * pair_count(len(self.problem.places))

    def __call__(self, task: Task) -> list[Minimum]:
        """Descend from each of a task's starts, and move single objects where that is due."""
        configuration, pooled = self.configuration, self.problem.pooled
        loss = Loss(self.problem, configuration.dims)
        guide = loss if pooled is None else Loss(pooled, configuration.dims)
        is_fixed = not self.limits.steps
        starter = Starter(
            guide, task.random, self.first, self.may_anneal_first, is_fixed, self.leads
        )
        minima = []
        for start in enumerate(task.parents, task.number):
            found = descend(loss, configuration, configuration.start(starter, *start), self.limits)
            minima.append(self._moved(loss, found, task.random) if self.always_relocates else found)
        # Among few objects the moves cost as much as a start, and an easy landscape needs none.
        if self.may_relocate and not self.always_relocates and task.number > _ROUND:
            best = min(range(len(minima)), key=lambda at: minima[at].loss)
            minima[best] = self._moved(loss, minima[best], task.random)
        return minima

    def _moved(self, loss: Loss, found: Minimum, random: np.random.Generator) -> Minimum:
        """Move single objects and descend again, for as long as that pays."""
        for _ in range(_RELOCATIONS):
            if found.loss <= ZERO_LOSS:
                break
            points, gain = relocated(loss, found.parameters, random)
            if gain < _SAME:
                break
            again = descend(loss, self.configuration, points, self.limits)
            if again.loss >= found.loss:
                break
            found, last = again, found
            if found.loss > (1 - _SAME) * last.loss:
                break
        return found

    @property
    def _is_plain(self) -> bool:
        return self.may_relocate and not (self.always_relocates or self.problem.is_weighted)

    def _most_starts(self) -> int:
        if self.is_solved:
            return 1
        for_leads = min(_MOST_LED_STARTS, 2 * round(_LED_PAIR_BUDGET / self.pairs / 2))
        return max(super()._most_starts(), for_leads if self.leads else 0)

    def _next_round(self, trials: list[_Trial], most: int, seed: int) -> list[_Couple]:
        done = len(trials)
        if not self.leads or done >= _MOST_LED_STARTS:
            return _plan(trials, most, seed)
        size = min(most - done, 2 if self.pairs > _LARGE_PAIRS else 4)
        if done < len(self.leads) and 2 * done < most:
            return [None] * (
                min(size, len(self.leads) - done) if self.pairs > _LARGE_PAIRS else size
            )
        return _couples(trials, size, generator(seed, Stream.PARENTS, done))

    def _has_enough(self, trials: list[_Trial], most: int) -> bool:
        if self.leads and len(trials) >= self.fewest_starts:
            bound = _best(trials).loss * (1 + _OTHER_LEAD)
            if 2 * sum(trial.minimum.loss <= bound for trial in trials) > len(trials):
                return True
            if len(trials) >= _LED_STARTS and len(_finds(trials, _SAME)) >= _LED_FINDS:
                return True
        if self._is_plain and self.problem.cone is None and len(trials) >= _RATIO_STARTS:
            finds = _finds(trials, _SAME)
            if len(finds) >= _RATIO_FINDS and len(trials) >= 2 * finds[0]:
                return True
        return super()._has_enough(trials, most)

    def continued(self, best: Minimum, limits: Limits) -> Minimum:
        """Take a descent further, within the steps that it has left."""
        if best.steps >= self.limits.steps:
            return best
        within = limits._replace(steps=min(self.limits.steps - best.steps, limits.steps))
        loss = Loss(self.problem, self.configuration.dims)
        more = descend(loss, self.configuration, best.parameters, within)
        # Only the last digits are at stake in a polish, so running out of steps unsettles nothing.
        settled = more.settled or (best.settled and limits is _FINE)
        return more._replace(steps=best.steps + more.steps, settled=settled)

    def polished(self, best: Minimum) -> Minimum:
        """Finish in float64.

        Beside one far outlier, any map of the other objects looks perfect to the search. So where a
        little metric stress turns out to be left, the classical start gets another try.
        """
        best, cone = self.continued(best, _FINE), self.problem.cone
        is_metric = cone is None or cone.line_share > 0
        may_restart = is_metric and self.configuration.is_free and isinstance(self.first, str)
        if not (may_restart and _UNSEEN < best.loss <= ZERO_LOSS):
            return best
        start = classical_start(self.problem, self.configuration.dims)
        again = self.continued(best._replace(parameters=start), _FINE)
        return again if again.loss < best.loss else best

    def with_twins_together(self, best: Minimum, twins: Integers) -> Minimum:
        """Reunite identical objects, which annealing can leave on opposite sides of a map."""
        together = np.ascontiguousarray(best.parameters[:, twins])
        if best.steps >= self.limits.steps or np.array_equal(together, best.parameters):
            return best
        again = self.continued(best._replace(parameters=together), self.limits)
        return again if again.loss <= (1 + _AS_GOOD) * best.loss + ZERO_LOSS else best


def _plan(trials: list[_Trial], most: int, seed: int) -> list[_Couple]:
    """Choose a parent and a mate for each start of a round, or None for a fresh one."""
    if not trials and most > _ROUND:
        return [None]  # Alone, since a perfect map would end the search.
    # Even a few starts make about four rounds, of an even size.
    size = min(_ROUND, 2 * -(-most // 8), most - len(trials))
    # The first start went alone, so it is an extra before the first restart.
    restarts = (len(trials) - 1) // _RESTART
    recent = trials[1 + restarts * _RESTART :] if restarts > 0 else trials
    if len(recent) < max(2, min(_FRESH_ROUNDS * _ROUND, most // 2)):
        return [None] * size
    return _couples(recent, size, generator(seed, Stream.PARENTS, len(trials)))


def _distinct(trials: list[_Trial], share: float) -> list[Minimum]:
    """List the best maps, each worse than the one before by more than a share."""
    distinct: list[Minimum] = []
    for minimum in sorted((trial.minimum for trial in trials), key=lambda found: found.loss):
        if not distinct or minimum.loss > distinct[-1].loss * (1 + share):
            distinct.append(minimum)
        if len(distinct) == _PARENTS:
            break
    return distinct


def _couples(trials: list[_Trial], size: int, random: np.random.Generator) -> list[_Couple]:
    distinct, draws = _distinct(trials, _SAME), random.random((size, 3))
    return [
        (distinct[int(parent**_PREFERENCE * len(distinct))], distinct[int(mate * len(distinct))])
        if fresh > _FRESH_SHARE
        else None
        for fresh, parent, mate in draws.tolist()
    ]


def _best(trials: list[_Trial]) -> Minimum:
    return min((trial.minimum for trial in trials), key=lambda found: max(found.loss, ZERO_LOSS))


def _outcome(trials: list[_Trial]) -> tuple[Minimum, int, int]:
    return _best(trials), len(trials), len(_finds(trials, _AS_GOOD))


def _finds(trials: list[_Trial], share: float) -> list[int]:
    """List the starts that reached the best stress. A copy that merely fell back proves nothing."""
    bound = min(trial.minimum.loss for trial in trials) * (1 + share) + ZERO_LOSS
    return [at for at, trial in enumerate(trials) if trial.minimum.loss <= bound < trial.inherited]
