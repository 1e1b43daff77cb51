"""`unfold`: from a table of preferences to a map of people and items."""

from concurrent.futures import Executor
from typing import Any

import numpy as np

from proxmap.core.answers import are_favourites, refuse_codes, refuse_misread_rankings
from proxmap.core.arrays import TIE, Floats, Integers
from proxmap.core.labels import Labels, make_labels
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.table import Table, as_table
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.errors import InputError, check_choice, counted, listed
from proxmap.scaling.degenerate import check_dims
from proxmap.scaling.mds import checked_effort
from proxmap.scaling.orientation import orient
from proxmap.scaling.result import Fit
from proxmap.scaling.scoring import checked_transformation
from proxmap.scaling.search import MAX_ITER, Request
from proxmap.scaling.unfolding.agreement import against_chance, shared_order, tied_share
from proxmap.scaling.unfolding.answers import (
    Model,
    has_preference,
    ranks_by_row,
    spearman_by_row,
)
from proxmap.scaling.unfolding.fitting import (
    AnswerCurve,
    best_unfolding,
    squared_stress2,
    variation,
)
from proxmap.scaling.unfolding.result import (
    BEST,
    CONDITIONALITIES,
    GAPS,
    Unfolding,
    completed,
    deltas_of,
)

# The peak, while the answers are ranked and laid out.
_BYTES_A_CELL = 200


def unfold(
    table: Any,
    dims: int = 2,
    *,
    level: str = "ordinal",
    best: str | None = None,
    gaps: str | None = None,
    conditionality: str = "row",
    ties: str = "primary",
    starts: int | str = "auto",
    seed: int = 0,
    max_iter: int = MAX_ITER,
    tol: float | None = None,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> Unfolding:
    """Put people and items on one map, each person nearest to what they like best.

    Minimises the mean over people of Σ (d − d̂)² / Σ (d − d̄)², Kruskal's stress-2 squared, plus
    penalties that keep a person's distances from becoming equal or gathering on a few values. The
    penalties shrink for answers with little noise. Ratio level needs none, and minimises stress-1.
    Time and memory are O(people × items).

    Parameters
    ----------
    table : Table, array or data frame of shape (people, items)
        Ranks or ratings, which may tie. NaN is a gap. Whoever gave fewer than two answers is left
        out, with a note.
    dims : int
        The number of axes.
    level : {"ordinal", "spline", "interval", "ratio"}
        How distances may follow the answers, as in `mds`.
    best : {"low", "high"}, optional
        Which end is liked most. By default low, as in ranks, with a note. At ratio level, high
        answers are subtracted from the highest.
    gaps : {"worst", "unknown"}, optional
        Whether a person's gaps share the places after their last answer, or say nothing. By default
        worst where people number only their first few choices, and otherwise unknown, with a note.
    conditionality : {"row", "table"}
        Whether each person has a transformation of their own, or an answer means the same distance
        for everybody.
    ties : {"primary", "secondary"}
        Whether tied answers may get different disparities at ordinal level, or may not.
    starts : int or "auto"
        How many descents to run. Above 300 people, they run on a sample.
    seed : int
        The same seed gives the same map, whatever the threads, the unit or the order of the rows.
    max_iter : int
        The most steps of the final descent.
    tol : float, optional
        End it once the loss falls by less than this share, three steps running.
    executor : concurrent.futures.Executor, optional
        Where the starts run; on threads by default.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Unfolding
        Centred and on principal axes. At ratio level it has the answers' unit; otherwise the root
        mean square of the distances between people and items is 1.

    Examples
    --------
    >>> import proxmap as pm
    >>> ranks = [[1, 2, 3, 4], [2, 1, 3, 4], [3, 2, 1, 4], [4, 2, 1, 3], [4, 3, 2, 1]]
    >>> u = pm.unfold(pm.Table(ranks, columns=["mild", "warm", "hot", "fiery"]), 1, best="low")
    >>> u.spearman.tolist()
    [1.0, 1.0, 1.0, 1.0, 1.0]
    """
    check_choice("best", "low" if best is None else best, BEST)
    check_choice("gaps", "unknown" if gaps is None else gaps, GAPS)
    check_choice("conditionality", conditionality, CONDITIONALITIES)
    model = Model(checked_transformation(level, ties), conditionality == "row")
    effort = checked_effort(starts, seed, max_iter, tol, executor)
    request = Request(check_dims(dims), model.transformation, **effort)
    _check_shape(table := as_table(table))
    refuse_codes(table, table.values)
    refuse_misread_rankings(table, best or "low")
    if best is None:
        text = "Low values were taken as best, as in ranks. If high ones are, set `best` to high."
        table = table.with_notes(Note("best-assumed", text))
    best = best or "low"
    gaps = gaps or ("worst" if are_favourites(table.values, best) else "unknown")
    step = _usual_step(table.values) if gaps == "worst" else 1.0
    table = _answered(_with_gaps_worst(table, best, step) if gaps == "worst" else table)
    with using_threads(n_jobs), one_blas_thread():
        return _unfolded(table, best, gaps, step, model, request)


def _check_shape(table: Table) -> None:
    if len(table.columns) < 3:
        raise InputError(
            f"An unfolding needs three or more items, as columns of numbers, and this table has "
            f"{len(table.columns)}. Give each person a row and each item a column."
        )
    size = f"Unfolding {len(table):,} people by {len(table.columns):,} items"
    remedy = "Unfold a sample of the people, and `place` the others."
    require_memory(_BYTES_A_CELL * len(table) * len(table.columns), size, remedy)
    if table.is_sparse:
        raise InputError(
            "An empty cell of a sparse matrix may be a 0 or a gap. Pass an array with NaN for gaps."
        )


def _usual_step(values: Floats) -> float:
    """Return the median rise from one of a person's answers to the next: 1 for ranks."""
    rising = np.sort(values, axis=1)
    steps = np.diff(rising, axis=1)
    steps = steps[steps > TIE * np.abs(rising[:, 1:])]
    return float(np.quantile(steps, 0.5, method="lower")) if len(steps) else 1.0


def _with_gaps_worst(table: Table, best: str, step: float) -> Table:
    values = completed(table.values, best, step)
    if not (filled := int(np.isnan(table.values).sum() - np.isnan(values).sum())):
        return table
    text = (
        f"{counted(filled, 'gap')} counted as worse than all that the person ranked. If people "
        "did not see or know those items, set `gaps` to unknown."
    )
    return table.replace(values=values).with_notes(Note("gaps-worst", text))


def _answered(table: Table) -> Table:
    """Leave out the people who gave fewer than two answers."""
    enough = np.isfinite(table.values).sum(axis=1) > 1
    if has_preference(table.values).sum() < 2:
        raise InputError("An unfolding needs two or more people who prefer one item to another.")
    if enough.all():
        return table
    names = listed(table.labels.take(np.flatnonzero(~enough)))
    text = f"Left out, with fewer than two answers: {names}."
    return table.take(np.flatnonzero(enough)).with_notes(Note("few-answers", text))


def _unfolded(
    table: Table, best: str, gaps: str, step: float, model: Model, request: Request
) -> Unfolding:
    is_ratio, count = model.transformation.is_proportional, len(table.columns)
    top = float(np.nanmax(table.values)) if is_ratio and best == "high" else 0.0
    deltas = deltas_of(table, best, top, is_ratio)
    told = np.flatnonzero(model.is_telling(deltas))
    _refuse_separate_parts(deltas[told], table.columns)
    values = model.comparable(deltas[told])
    rows, columns = _canonical_order(values, table.columns)
    values, rows = values[np.ix_(rows, columns)], told[rows]
    ordered = deltas[np.ix_(rows, columns)]

    found = best_unfolding(values, model, request)
    points = orient(found.minimum.parameters)
    distances, disparities = found.answers.fitted(points)
    scale = 1 / np.sqrt(np.nanmean(distances**2))
    if is_ratio:
        scale = np.nansum(distances * ordered) / np.nansum(distances**2)
    spearman = spearman_by_row(values, distances)
    chance, p_values = against_chance(values, spearman, model, request)
    ranks = ranks_by_row(values)
    places = shared_order(ranks)
    nearest = ranks[np.arange(len(rows)), np.nanargmin(distances, axis=1)]

    def by_person(figures: Any, otherwise: Any) -> Any:
        spread = np.full((len(table), *figures.shape[1:]), otherwise)
        spread[rows] = figures
        return spread

    items = scale * points[:count][columns.argsort()]
    people = by_person(scale * points[count:], items.mean(axis=0))
    # An item keeps its name where a person has the same.
    names = make_labels([*table.columns, *table.labels], count + len(table))[0]
    curve = None if model.by_row else np.array(AnswerCurve.through(ordered, scale * disparities))
    return Unfolding(
        coordinates=np.vstack([people, items]),
        labels=Labels([*names[count:], *names[:count]]),
        method=model.transformation.name,
        fit=_fit(distances, disparities, model, points.size),
        algorithm="unfolding",
        converged=found.minimum.settled,
        iterations=found.minimum.steps,
        starts=found.starts,
        best_found=found.best_found,
        seed=request.seed,
        notes=(*table.notes, *_notes(table, told, found.minimum.settled)),
        row_labels=table.labels,
        column_labels=table.columns,
        best=best,
        gaps=gaps,
        conditionality="row" if model.by_row else "table",
        spearman=by_person(spearman, np.nan),
        p_values=by_person(p_values, np.nan),
        first_choice_kept=by_person(nearest == np.nanmin(ranks, axis=1), False),
        chance_spearman=chance.spearman,
        shared_spearman=float(np.nanmean(spearman_by_row(values, places))),
        p_value=chance.p_value,
        shuffles=chance.shuffles,
        variation=variation(distances),
        tied=tied_share(ranks),
        mean_places=places[columns.argsort()],
        penalty=0.0 if is_ratio else found.answers.model.penalty,
        top=top,
        step=step,
        curve=curve,
    )


def _canonical_order(values: Floats, items: Labels) -> tuple[Integers, Integers]:
    """Order the items by their ranks and then their names, and the people by their answers."""
    ranks = np.nan_to_num(ranks_by_row(values))
    columns = np.lexsort((items.ranks, (ranks**2).sum(axis=0), ranks.sum(axis=0)))
    return np.lexsort(np.nan_to_num(values[:, columns], nan=-1.0).T), columns


def _refuse_separate_parts(deltas: Floats, items: Labels) -> None:
    answered = np.isfinite(deltas)
    if len(unanswered := np.flatnonzero(~answered.any(axis=0))):
        raise InputError(
            f"Nobody with a preference answered {listed(items.take(unanswered))}. Leave "
            f"{'it' if len(unanswered) == 1 else 'them'} out with `exclude`."
        )
    if answered.all(axis=1).any():
        return
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    # Each person joins their first item to their others.
    people, theirs = np.nonzero(answered)
    links = np.ones(len(people)), (answered.argmax(axis=1)[people], theirs)
    parts, membership = connected_components(coo_array(links, (len(items),) * 2), directed=False)
    if parts > 1:
        smallest = np.flatnonzero(membership == np.bincount(membership).argmin())
        raise InputError(
            f"Nobody answered both one of {listed(items.take(smallest))} and any other item, so "
            "they have no place beside the others. Unfold each set of items by itself."
        )


def _fit(distances: Floats, disparities: Floats, model: Model, coordinates: int) -> Fit:
    d, fitted = distances[np.isfinite(distances)], disparities[np.isfinite(distances)]
    stress1, spreads = float(np.sqrt(((d - fitted) ** 2).sum() / (d @ d))), d.var() * fitted.var()
    return Fit(
        stress1=stress1,
        stress2=squared_stress2(distances, disparities, model.by_row) ** 0.5,
        energy=stress1,
        r_squared=float(np.mean((d - d.mean()) * fitted) ** 2 / spreads) if spreads else 0.0,
        quotient=len(d) / coordinates,
        level=model.transformation.name,
        ties=model.transformation.ties,
        pairs=len(d),
    )


def _notes(table: Table, told: Integers, settled: bool) -> list[Note]:
    notes = []
    if len(indifferent := np.setdiff1d(np.arange(len(table)), told)):
        text = "Gave every item the same answer, and so stand at the items' centre, unfitted"
        notes.append(Note("indifferent", f"{text}: {listed(table.labels.take(indifferent))}."))
    if gaps := int(np.isnan(table.values).sum()):
        text = (
            f"{counted(gaps, 'gap')} counted as unknown, and not as disliked. If people marked "
            "only their favourites, set `gaps` to worst."
        )
        notes.append(Note("gaps", text))
    if not settled:
        notes.append(Note("not-converged", "The descent ran out of steps. Raise `max_iter`."))
    return notes
