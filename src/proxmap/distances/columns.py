"""A table's columns: figures that describe them, their common scale, and their weights."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import TIE, Floats, Integers, as_floats, dense, power_of_two
from proxmap.core.labels import Labels, chosen_index, matches
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.threads import one_blas_thread, run_tasks, spans
from proxmap.errors import InputError, counted, listed
from proxmap.options import choices_of

#: Numbers that differ by no more than this share differ by rounding alone.
ROUNDING = 16 * float(np.finfo(np.float64).eps)
# Work on so many cells at a time: few enough to stay in the cache, or to cost little memory.
PIECE_CELLS, _FACTORED_CELLS, _SORTED_CELLS = 2**16, 2**17, 2**21
# From so many rows on, exact sums are quicker than sorting.
_TALL = 2**14
# NumPy's loops run along rows, so short rows are laid end to end, up to about this length. So many
# of those long rows are summed at a time.
_LOOP_CELLS, _SUMMED_ROWS = 4096, 48
STANDARDIZATIONS = choices_of("standardize")
#: Those that subtract a centre.
CENTRING = ("zscore", "range", "robust", "rank")
#: A column so many of its spreads away from 0 loses digits if it is scaled without centring.
FAR = 1000
# A direction with a smaller share of the widest sd is rounding, even of float32 cells.
_NEGLIGIBLE = 1e-6
# However far the columns lie from 0, a direction with this sd among z-scores is no rounding.
_LOUDEST_NOISE = 0.1
# Lengths within this share of the rows' spread are one: half-precision cells keep them closer.
_ONE_LENGTH = 0.02
# A large offset also evens out the lengths, but leaves the rows closer than this share of them.
_LEAST_SPREAD = 0.1
# With fewer features, lengths other than 1 are equal by design, as a rectangle's corners are.
_VECTOR_FEATURES = 8
# A text with no known word is a row of zeros, but few are. The first rows rule out most tables.
_EMPTY_ROWS, _GLANCED_ROWS = 0.2, 100


class Moments(NamedTuple):
    """Each column's figures over its filled cells; sd divides by their number."""

    lowest: Floats
    highest: Floats
    mean: Floats
    sd: Floats

    @property
    def peak(self) -> Floats:
        """The largest size of a cell."""
        return np.maximum(-self.lowest, self.highest)

    @property
    def constant(self) -> np.ndarray:
        """Whether the cells differ by rounding at most."""
        return self.highest - self.lowest <= ROUNDING * self.peak


def stored_cells(values: Any) -> Floats:
    """Return the cells of a dense matrix, or those that a sparse one stores."""
    return values if isinstance(values, np.ndarray) else values.data


def take_columns(values: Any, positions: Integers) -> Any:
    """Return some columns of a dense or sparse matrix, without a copy if they are all, in order."""
    if np.array_equal(positions, np.arange(values.shape[1])):
        return values
    if isinstance(values, np.ndarray):
        return values.take(positions, axis=1)
    return values[:, positions].sorted_indices()


def is_binary(values: Any) -> bool:
    """Whether every filled cell is 0 or 1."""
    cells = stored_cells(values).reshape(-1)
    parts = (cells[start:stop] for start, stop in spans(len(cells), PIECE_CELLS))
    return all(((part == 0) | (part == 1) | np.isnan(part)).all() for part in parts)


def have_one_length(values: Any) -> bool:
    """Whether the rows are vectors that were scaled to one Euclidean length, as embeddings are."""
    with np.errstate(over="ignore", invalid="ignore"):
        for rows in values[:_GLANCED_ROWS], values:
            is_dense = isinstance(rows, np.ndarray)
            squares = np.einsum("ij,ij->i", rows, rows) if is_dense else (rows * rows).sum(axis=1)
            lengths = np.sqrt(squares[squares != 0])
            if len(lengths) and not np.ptp(lengths) <= _ONE_LENGTH * lengths.max():
                return False
    if len(lengths) < max(3, (1 - _EMPTY_ROWS) * len(squares)):
        return False
    length, centre = lengths.mean(), values.sum(axis=0) / len(lengths)
    spread = np.sqrt(max(0, np.mean(lengths**2) - centre @ centre))
    is_vector = values.shape[1] >= _VECTOR_FEATURES or abs(length - 1) < _ONE_LENGTH
    return bool(is_vector and spread >= max(_LEAST_SPREAD * length, np.ptp(lengths) / _ONE_LENGTH))


def moments(values: Any) -> Moments:
    """Describe the columns of a dense or sparse matrix, alike in any row order. None is empty."""
    if not isinstance(values, np.ndarray):
        return _sparse_moments(values.tocsc())
    if len(values) >= _TALL and values.size:
        return _tall_moments(values)
    return Moments(*_by_sorted_columns(_dense_moments, values))


def median_deviations(values: Any) -> tuple[Floats, Floats, Floats]:
    """Return each column's median, and the median and the mean of the distances from it."""

    def describe(block: Floats, counts: Integers) -> list[Floats]:
        medians = _middle(block, counts)
        distances = np.sort(np.abs(block - medians[:, None]))
        return [medians, _middle(distances, counts), np.nansum(distances, axis=1) / counts]

    medians, typical, mean = _by_sorted_columns(describe, values)
    return medians, typical, mean


def _by_sorted_columns(describe: Callable[[Floats, Integers], list[Floats]], values: Any) -> Floats:
    """Apply `describe` to a few columns at a time, each as a sorted row with its gaps last."""
    columns = values.T if isinstance(values, np.ndarray) else values.T.tocsr()

    def one_block(span: tuple[int, int]) -> list[Floats]:
        block = np.array(dense(columns[slice(*span)]), order="C")
        block.sort()
        counts = np.full(len(block), block.shape[1])
        if np.isnan(block[:, -1]).any():
            counts -= np.count_nonzero(np.isnan(block), axis=1)
        return describe(block, counts)

    blocks = spans(values.shape[1], _SORTED_CELLS // values.shape[0])
    return np.hstack(run_tasks(one_block, blocks))


def _dense_moments(block: Floats, counts: Integers) -> list[Floats]:
    lowest, highest = block[:, 0].copy(), block[np.arange(len(block)), counts - 1]
    total: Any = np.sum if counts.min() == block.shape[1] else np.nansum
    width = _power_of_two_above(highest - lowest)
    block -= lowest[:, None]
    block /= width[:, None]
    mean = total(block, axis=1) / counts
    block -= mean[:, None]
    variance = total(np.square(block, out=block), axis=1) / counts
    return [lowest, highest, lowest + mean * width, np.sqrt(variance) * width]


@one_blas_thread()
def _tall_moments(values: Floats) -> Moments:
    rows, count = values.shape
    fold = max(1, _LOOP_CELLS // count)
    whole, step = rows - rows % fold, fold * _SUMMED_ROWS
    pieces = spans(whole, step) + [(whole, rows)] * (whole < rows)

    def by_column(work: Callable[[Floats], Any], join: np.ufunc) -> Floats:
        """Join the rows of figures that `work` gives for each piece."""

        def unfolded(span: tuple[int, int]) -> Floats:
            piece = values[slice(*span)]
            figures = np.asarray(work(piece.reshape(max(1, len(piece) // fold), -1)))
            return join.reduce(figures.reshape(len(figures), -1, count), axis=1)

        return join.reduce(run_tasks(unfolded, pieces))

    negated, highest = by_column(lambda x: [-x.min(axis=0), x.max(axis=0)], np.maximum)
    counts, has_gaps = np.full(count, float(rows)), np.isnan(highest).any()
    if has_gaps:
        negated, highest = by_column(lambda x: [-np.fmin.reduce(x), np.fmax.reduce(x)], np.fmax)
        counts -= by_column(lambda x: [np.isnan(x).sum(axis=0)], np.add)[0]
    lowest, width = -negated, _power_of_two_above(highest + negated)

    def average(shift: Floats | None) -> Floats:
        """Average the cells, scaled to lie from 0 to 1, or else their squares about a shift."""
        terms = np.tile([lowest, width] if shift is None else [lowest, width, shift], fold)

        def sums(piece: Floats) -> list[Floats]:
            own = terms[:, : piece.shape[1]]
            cells = piece - own[0]
            cells /= own[1]
            if shift is not None:
                cells -= own[2]
                cells *= cells
            if has_gaps:
                cells[np.isnan(cells)] = 0
            return _exact_sums(cells, rows)

        return by_column(sums, np.add).sum(axis=0) / counts

    mean = average(None)
    return Moments(lowest, highest, lowest + mean * width, np.sqrt(average(mean)) * width)


def _exact_sums(cells: Floats, terms: int) -> list[Floats]:
    """Sum the columns of cells from 0 to 1, in a coarse and a fine part. The cells are spoiled.

    Each part is first rounded to a grid on which so many `terms` add up without error, and so alike
    in any order (Demmel and Nguyen, 2013, "Fast reproducible floating-point summation").
    """
    coarse, ones = 1.5 * 2.0 ** terms.bit_length(), np.ones(len(cells))
    fine = coarse * 2.0 ** (terms.bit_length() - 52)
    leading = cells + coarse
    leading -= coarse
    cells -= leading
    cells += fine
    cells -= fine
    return [ones @ leading, ones @ cells]


def _sparse_moments(values: Any) -> Moments:
    rows, count = values.shape
    stored = np.diff(values.indptr)
    lowest, highest = values.nanmin(axis=0).toarray(), values.nanmax(axis=0).toarray()
    lowest, highest = lowest.ravel(), highest.ravel()
    width = _power_of_two_above(highest - lowest)
    filled = ~np.isnan(values.data)
    owner = np.repeat(np.arange(count), stored)[filled]
    cells = (values.data[filled] - lowest[owner]) / width[owner]
    zeros, zero = rows - stored, -lowest / width
    counts = np.bincount(owner, minlength=count) + zeros
    mean = (np.bincount(owner, cells, count) + zeros * zero) / counts
    squares = np.bincount(owner, (cells - mean[owner]) ** 2, count)
    squares = squares + zeros * np.where(zeros, zero - mean, 0) ** 2
    return Moments(lowest, highest, lowest + mean * width, np.sqrt(squares / counts) * width)


def _power_of_two_above(sizes: Floats) -> Floats:
    """Return divisors that bring the sizes near 1 without rounding anything."""
    return 2 * power_of_two(sizes)


def _middle(block: Floats, counts: Integers) -> Floats:
    each = np.arange(len(block))
    return block[each, (counts - 1) // 2] / 2 + block[each, counts // 2] / 2


class Scales(NamedTuple):
    """A cell x becomes (x − centre) / divisor. A column with no scale has an infinite divisor."""

    centres: Floats
    divisors: Floats
    notes: tuple[Note, ...] = ()


def fit_scales(values: Any, columns: Labels, standardize: str) -> Scales:
    """Fit a standardisation, other than "auto", to a matrix. For "rank", it holds the ranks."""
    if standardize == "none" or not columns:
        return Scales(np.zeros(len(columns)), np.ones(len(columns)))
    figures = moments(values)
    if standardize in ("mean", "max"):
        return _ratios(figures, columns, standardize)
    if standardize == "zscore":
        scales = Scales(figures.mean, figures.sd)
    elif standardize in ("range", "rank"):
        scales = Scales(figures.lowest, figures.highest - figures.lowest)
    else:
        scales = _robust(values, figures, columns)
    return scales._replace(divisors=np.where(figures.constant, np.inf, scales.divisors))


def _robust(values: Any, figures: Moments, columns: Labels) -> Scales:
    medians, typical, mean = median_deviations(values)
    flat = (typical <= ROUNDING * np.abs(medians)) & ~figures.constant
    if not flat.any():
        return Scales(medians, typical)
    text = (
        f"Most values are equal in {listed(columns.take(np.flatnonzero(flat)))}, so the mean "
        "distance from the median stands in for a MAD of 0; `standardize` has other choices."
    )
    return Scales(medians, np.where(flat, mean, typical), (Note("zero-mad", text),))


def _ratios(figures: Moments, columns: Labels, standardize: str) -> Scales:
    base, bases = ("mean", figures.mean) if standardize == "mean" else ("maximum", figures.highest)
    remedy = "Set `standardize` to zscore or range."
    signed = figures.lowest < 0
    if (vanishing := signed & (np.abs(bases) <= TIE * figures.peak)).any():
        names = listed(columns.take(np.flatnonzero(vanishing)))
        raise InputError(f"The {base} of {names} is 0, so nothing can be divided by it. {remedy}")
    divisors = np.where(figures.peak > 0, np.abs(bases), np.inf)
    if not signed.any():
        return Scales(np.zeros(len(columns)), divisors)
    text = (
        f"There are negative values in {listed(columns.take(np.flatnonzero(signed)))}, so a ratio "
        f"to the {base} is no common scale. {remedy}"
    )
    return Scales(np.zeros(len(columns)), divisors, (Note("negative-ratios", text),))


@one_blas_thread()
def fit_whitening(values: Any, centres: Floats, divisors: Floats) -> tuple[Floats, list[Note]]:
    """Return the linear map that turns Mahalanobis distances into Euclidean ones, with notes.

    It is the symmetric root of the pseudo-inverse of the z-scores' covariance.
    A QR factor keeps the digits that forming the covariance would lose.
    """
    n, p = values.shape
    require_memory(48 * p * p, f"The covariance of {p:,} features", "Choose another `measure`.")
    # The centres are rounded, and a column of ones takes up what they leave of the means.
    factor: Any = np.empty((0, p + 1))
    for start, stop in spans(n, max(2 * p, _FACTORED_CELLS // p)):
        piece = dense(values[start:stop])
        scores = np.column_stack([np.ones(stop - start), (piece - centres) / divisors])
        factor = np.linalg.qr(np.vstack([factor, scores]), mode="r")
    _, sds, axes = np.linalg.svd(factor[1:, 1:] / np.sqrt(n), full_matrices=False)
    noise = ROUNDING * np.abs(centres / divisors).max()
    kept = sds > max(_NEGLIGIBLE * sds.max(initial=0), min(noise, _LOUDEST_NOISE))
    whitening = (axes[kept].T / sds[kept]) @ axes[kept]
    return np.ascontiguousarray(whitening), _rank_notes(int(kept.sum()), n, p)


def _rank_notes(rank: int, objects: int, features: int) -> list[Note]:
    notes = []
    if 0 < rank < features:
        text = (
            f"The covariance of the {features:,} features has rank {rank:,}: some are combinations "
            "of others. The distances are those of the table without them."
        )
        notes.append(Note("covariance-rank", text))
    if rank == objects - 1 > 1:
        text = (
            f"With {objects:,} objects and so many features, all Mahalanobis distances are equal. "
            "Use fewer features, or another `measure`."
        )
        notes.append(Note("equal-distances", text))
    return notes


def feature_weights(weights: Any, columns: Sequence[str]) -> tuple[Floats, tuple[Note, ...]]:
    """Return a weight for each column, from a sequence, a mapping by column, or None for ones.

    A column that a mapping does not name has weight 1, with a note.
    """
    if weights is None:
        return np.ones(len(columns)), ()
    if (index := chosen_index(weights)) is not None:
        weights = dict(zip(index, weights, strict=True))
    notes: tuple[Note, ...] = ()
    if isinstance(weights, Mapping):
        weights, notes = _in_column_order(weights, columns)
    numbers = np.array(as_floats(weights, "`weights`"))
    if numbers.shape != (len(columns),):
        raise InputError(
            f"`weights` has {counted(numbers.size, 'number')}, and needs a flat list with one for "
            f"each of {counted(len(columns), 'feature')}: {listed(columns)}."
        )
    if (bad := np.flatnonzero(~np.isfinite(numbers) | (numbers < 0))).size:
        raise InputError(
            f"The weight of {columns[bad[0]]!r} is {numbers[bad[0]]:g}. "
            "`weights` must be finite and not negative."
        )
    if not numbers.any():
        raise InputError("All `weights` are 0. At least one feature must count.")
    return numbers, notes


def _in_column_order(
    weights: Mapping[Any, Any], columns: Sequence[str]
) -> tuple[list[Any], tuple[Note, ...]]:
    found = matches(weights, columns)
    if unknown := [name for name, positions in found.items() if not positions]:
        raise InputError(
            f"`weights` names {listed(unknown)}, but the features are {listed(columns)}."
        )
    given = {columns[found[str(name)][0]]: weight for name, weight in weights.items()}
    if len(given) < len(weights):
        raise InputError(f"`weights` names a feature twice among {listed(weights)}. Keep one.")
    ordered = [given.get(name, 1) for name in columns]
    if unnamed := [name for name in columns if name not in given]:
        return ordered, (
            Note("default-weights", f"Not in `weights`, so of weight 1: {listed(unnamed)}."),
        )
    return ordered, ()
