"""Checking a user's matrix, and reducing it to one value for each pair."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, as_floats, read_only
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.threads import run_tasks, spans
from proxmap.errors import InputError, check_choice, counted, listed
from proxmap.options import choices_of

ASYMMETRY_CHOICES = choices_of("asymmetry")
#: The two cells of a pair are averaged unasked if they differ by no more than this share.
SLIGHT_ASYMMETRY = 0.02
# A smaller matrix is not worth loading compiled code for.
_SMALL_MATRIX = 500
# Rows that are read down their columns together must stay in the cache; a task has a few strips.
_STRIP, _TASK_ROWS = 16, 128
#: So many rows and columns show whether a square is a matrix.
JUDGED_CORNER = 200
# Sparse counts may have a zero diagonal by chance, but then fill less than this share of pairs.
_FILLED_PAIRS = 0.75
# Cells that span no more than this share of their size are nearly symmetric by chance.
_LEAST_SPREAD = 5 * SLIGHT_ASYMMETRY
# A matrix typed by hand may have slips, but this share of its pairs agree.
_AGREEING_PAIRS = 0.8
#: Distances taken from dot products leave the square root of a rounding error on the diagonal.
DIAGONAL_ROUNDING = 1e-6
# Two cells that differ by this share of the largest one differ by rounding, even next to 0.
_ROUNDING = 1e-12
# As many as `listed` shows.
_QUOTED_PAIRS = 8
# The two triangles are compared in pieces of about so many pairs, to spare memory.
_PAIRS_AT_ONCE = 2**20
#: Advice for data in memory, each with its wording for a file.
CONVERT, _AS_TABLE = "convert them with `from_similarities`, by the rule", "pass a `Table`"
_FOR_FILES = {CONVERT: "set `similarity` to", _AS_TABLE: "set `kind` to table"}


def worded_for_files(text: str) -> str:
    """Reword the advice in a message for those who have a file and the options of `read`."""
    for advice, reworded in _FOR_FILES.items():
        text = text.replace(advice, reworded)
    return text


def pair_count(objects: int) -> int:
    """Count the pairs of some objects."""
    return objects * (objects - 1) // 2


def object_count(pairs: int) -> int:
    """Count the objects that have so many pairs."""
    objects = round((1 + (1 + 8 * pairs) ** 0.5) / 2)
    if pair_count(objects) != pairs:
        raise InputError(
            f"A list of {pairs:,} values is no triangle of a matrix. "
            "If it is one feature, pass it as a `Table`."
        )
    return objects


def upper_triangle(square: np.ndarray) -> Floats:
    """List the cells above the diagonal, row by row."""
    rows = [row[position + 1 :] for position, row in enumerate(square)]
    return np.concatenate(rows, dtype=np.float64)


def is_typed_triangle(rows: Any) -> bool:
    """Whether these are lists of 1, 2, 3, … cells, or of …, 3, 2, 1."""
    if not isinstance(rows, list | tuple) or not all(isinstance(row, list | tuple) for row in rows):
        return False
    rising = list(range(1, len(rows) + 1))
    return len(rows) > 1 and list(map(len, rows)) in (rising, rising[::-1])


def typed_triangle(rows: Any, objects: int | None) -> Floats:
    """Mirror a typed triangle. It has its diagonal if `objects` says so, or if that is all 0."""
    is_lower = len(rows[0]) == 1
    edge = as_floats([row[-1 if is_lower else 0] for row in rows], "A matrix")
    if objects is None and np.ptp(edge) == 0 and edge[0] and len(rows) > 2:
        raise InputError(
            f"Each row of the triangle {'ends' if is_lower else 'starts'} with {edge[0]:g}, which "
            "may or may not be its diagonal. Give `labels`, one for each object."
        )
    gap = int(np.nan_to_num(edge).any() if objects is None else objects != len(rows))
    square = np.full((len(rows) + gap,) * 2, np.nan)
    cells = np.tril_indices_from(square, -gap) if is_lower else np.triu_indices_from(square, gap)
    square[cells] = square.T[cells] = as_floats([x for row in rows for x in row], "A matrix")
    return square


def fold(square: Floats, cells: Floats) -> bool:
    """Tell whether a matrix equals its transpose exactly and has no missing cell.

    Its upper triangle is copied into `cells` on the way, unless that is empty.
    """
    n = len(square)
    if n <= _SMALL_MATRIX:
        cells[:] = upper_triangle(square)[: len(cells)]
        return np.array_equal(square, square.T)
    offsets, fold_rows = condensed_offsets(n), _compiled(_fold_rows)
    rows = read_only(np.ascontiguousarray(square.T if square.flags.f_contiguous else square))
    return all(run_tasks(lambda span: fold_rows(rows, offsets, *span, cells), spans(n, _TASK_ROWS)))


def looks_like_matrix(values: Floats) -> bool:
    """Whether a square of numbers relates objects to themselves, rather than to features."""
    if values.ndim != 2 or values.shape[0] != values.shape[1]:
        return False
    corner = np.nan_to_num(
        as_floats(values[:JUDGED_CORNER, :JUDGED_CORNER], "A table or matrix"), posinf=0, neginf=0
    )
    upper, lower = upper_triangle(corner), upper_triangle(corner.T)
    diagonal = np.diagonal(corner)
    if not diagonal.any():
        if np.count_nonzero(np.maximum(upper, lower)) >= _FILLED_PAIRS * len(upper):
            return True
    elif len(corner) < 3 and np.ptp(diagonal) > 0:
        return False
    if len(corner) > 2 and np.ptp(diagonal) == 0 and upper.all() != lower.all():
        return not (upper.any() and lower.any())
    given = (upper != 0) & (lower != 0)
    close = np.isclose(upper[given], lower[given], rtol=SLIGHT_ASYMMETRY, atol=0)
    either = np.count_nonzero((upper != 0) | (lower != 0))
    varied = np.ptp(upper) > _LEAST_SPREAD * np.abs(upper).max() if either else False
    nearly_symmetric = varied and close.sum() >= _AGREEING_PAIRS * either
    return bool(either and (np.array_equal(upper, lower) or nearly_symmetric))


def check_diagonal(square: Floats, labels: Labels) -> None:
    """Refuse a diagonal that is neither zero nor blank, which is the mark of similarities."""
    diagonal = np.nan_to_num(np.diagonal(square))
    if not diagonal.any():
        return
    largest = _largest(square)
    worst = int(np.abs(diagonal).argmax())
    if abs(diagonal[worst]) <= DIAGONAL_ROUNDING * largest:
        return
    found = f"The diagonal must be 0, but {labels[worst]} – {labels[worst]} is {diagonal[worst]:g}."
    if np.count_nonzero(diagonal) * 2 <= len(diagonal):
        raise InputError(f"{found} Correct that cell.")
    corner = square[:JUDGED_CORNER, :JUDGED_CORNER]
    pairs = np.append(upper_triangle(corner), upper_triangle(corner.T))
    own = diagonal[: len(corner)]
    if np.ptp(own) > 0 and (pairs < 0).any() and not (corner**2 > np.outer(own, own)).any():
        raise InputError(
            f"{found} These seem to be covariances, which depend on the units. Give their "
            f"correlations instead, and {CONVERT} correlation. If the rows are objects and the "
            f"columns features, {_AS_TABLE}."
        )
    # An object is at its most similar, and its least dissimilar, with itself.
    if np.mean(pairs > np.median(diagonal)) > np.mean(pairs < np.median(diagonal)):
        advice = "If these are dissimilarities all the same, set `ignore_diagonal`"
    else:
        is_correlation = np.allclose(diagonal, 1) and (pairs < 0).any()
        rule = "correlation" if is_correlation else "subtract"
        advice = f"If these are similarities, {CONVERT} {rule}"
    if (np.abs(corner - corner.T) > SLIGHT_ASYMMETRY * np.abs(corner))[corner * corner.T > 0].any():
        advice += ", and say with `asymmetry` what to take where a pair's two cells differ"
    raise InputError(
        f"{found} {advice}. If the rows are objects and the columns features, {_AS_TABLE}."
    )


def _largest(square: Floats) -> float:
    ends = np.fmax.reduce(square, None, initial=0), -np.fmin.reduce(square, None, initial=0)
    return float(max(ends))


def _both_cells(square: Floats) -> Iterator[tuple[int, Floats, Floats]]:
    """Yield runs of pairs: the position of the first, and their upper and lower cells."""
    n, start = len(square), 0
    for top, bottom in spans(n, _PAIRS_AT_ONCE // n):
        upper = upper_triangle(square[top:bottom, top:])
        yield start, upper, upper_triangle(square[top:, top:bottom].copy().T)
        start += len(upper)


def _is_blank_above(square: Floats) -> bool:
    return not any(np.nan_to_num(row[at + 1 :]).any() for at, row in enumerate(square))


def reconcile(
    square: Floats, labels: Labels, asymmetry: str | None = None
) -> tuple[Floats, tuple[Note, ...]]:
    """Reduce the two triangles of a matrix to one value per pair, with notes on any repair."""
    if asymmetry is not None:
        check_choice("asymmetry", asymmetry, ASYMMETRY_CHOICES)
    for side, turned in ("upper", square), ("lower", square.T):
        if _is_blank_above(turned) and not _is_blank_above(turned.T):
            note = Note("mirrored", f"The {side} triangle is empty: the other was mirrored.")
            return upper_triangle(turned.T), (note,)
    cells, rounding = np.empty(pair_count(len(square))), _ROUNDING * _largest(square)
    count, wide, worst = 0, 0, list[tuple[float, int, float, float]]()
    for start, upper, lower in _both_cells(square):
        cells[start : start + len(upper)] = upper
        at = np.flatnonzero(upper != lower)
        upper, lower = upper[at], lower[at]
        upper = np.where(np.isnan(upper), lower, upper)
        lower = np.where(np.isnan(lower), upper, lower)
        with np.errstate(invalid="ignore", divide="ignore"):
            gaps = np.abs(upper - lower)
            shares = np.where(gaps > rounding, gaps / np.maximum(np.abs(upper), np.abs(lower)), 0)
            taken = {"lower": lower, "upper": upper}.get(str(asymmetry), upper / 2 + lower / 2)
        cells[start + at] = taken
        count += int(np.count_nonzero(shares > TIE))
        wide += int(np.count_nonzero(shares > SLIGHT_ASYMMETRY + TIE))
        most = np.argsort(-shares, kind="stable")[:_QUOTED_PAIRS]
        worst += zip(shares[most], start + at[most], upper[most], lower[most], strict=True)
    if not count:
        return cells, ()
    unequal = counted(count, "pair")
    if asymmetry is not None:
        used = "mean of the two triangles" if asymmetry == "mean" else f"{asymmetry} triangle"
        note = Note("asymmetry", f"The two cells of {unequal} differ; the {used} was used.")
        return cells, (note,)
    worst.sort(key=lambda pair: -pair[0])
    if wide:
        quoted = [
            f"{pair_name(labels, position)} ({above:.12g} and {below:.12g})"
            for _, position, above, below in worst[: min(wide, _QUOTED_PAIRS)]
        ]
        more = f" and {wide - len(quoted):,} more" if wide > len(quoted) else ""
        raise InputError(
            f"The matrix is not symmetric: {listed(quoted)}{more}. Correct the cells, or set "
            f"`asymmetry` to one of: {', '.join(ASYMMETRY_CHOICES)}."
        )
    note = Note(
        "asymmetry",
        f"The two cells of {unequal} differ slightly, most for {pair_name(labels, worst[0][1])} "
        f"({worst[0][0]:.2%}), and were averaged; `asymmetry` can take one triangle instead.",
    )
    return cells, (note,)


def condensed_offsets(objects: int) -> np.ndarray:
    """Return offsets such that pair i < j stands at ``offsets[i] + j`` of a condensed matrix."""
    rows = np.arange(objects)
    return rows * (2 * objects - rows - 3) // 2 - 1


def pair_objects(objects: int, positions: np.ndarray | int) -> tuple[np.ndarray, np.ndarray]:
    """Return the objects i < j of the pairs at some positions of a condensed matrix."""
    offsets = condensed_offsets(objects)
    first = np.searchsorted(offsets + np.arange(1, objects + 1), positions, side="right") - 1
    return np.asarray(first), positions - offsets[first]


def pair_name(labels: Labels, position: int) -> str:
    """Name the pair at a position of a condensed matrix."""
    first, second = pair_objects(len(labels), position)
    return f"{labels[int(first)]} – {labels[int(second)]}"


def pairs_among(condensed: Floats, positions: Integers) -> Floats:
    """Return the part of a condensed matrix that joins the objects at some positions."""
    first, second = (positions[side] for side in np.triu_indices(len(positions), 1))
    offsets = condensed_offsets(object_count(len(condensed)))
    return condensed[offsets[np.minimum(first, second)] + np.maximum(first, second)]


def gather(cells: Floats, offsets: Integers, rows: Integers, columns: Integers) -> Floats:
    """Return δ(row, column) for valid positions, where pair i < j is ``cells[offsets[i] + j]``."""
    out = np.empty((len(rows), len(columns)))
    _compiled(_gather)(cells, offsets, rows, columns, out)
    return out


@cache
def _compiled(function: Callable[..., Any]) -> Callable[..., Any]:
    """Import the compiler only when a kernel is needed: reading a small file needs none."""
    from proxmap.core.compiling import kernel

    return kernel(function)


def _gather(
    cells: Floats, offsets: Integers, rows: Integers, columns: Integers, out: Floats
) -> None:
    for r in range(len(rows)):
        i = rows[r]
        for c in range(len(columns)):
            j = columns[c]
            # Unsigned positions spare the checks for negative ones, and half the time.
            at = np.uint64(offsets[np.uint64(min(i, j))] + max(i, j))
            out[r, c] = 0.0 if i == j else cells[at]


def _fold_rows(square: Floats, offsets: Integers, first: int, last: int, cells: Floats) -> bool:
    """Tell whether some rows equal their columns, and copy their pairs unless `cells` is empty."""
    differences = 0
    for top in range(first, last, _STRIP):
        bottom = min(top + _STRIP, last)
        for i in range(top, bottom if len(cells) else top):
            row, out = square[i, i + 1 :], cells[offsets[i] + i + 1 :]
            for j in range(len(row)):
                out[j] = row[j]
        for j in range(np.uint64(top), np.uint64(len(square))):
            for k in range(np.uint64(top), np.uint64(bottom)):
                differences += square[j, k] != square[k, j]
    return differences == 0
