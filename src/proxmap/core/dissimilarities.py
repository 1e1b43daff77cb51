"""How unlike each pair of objects is, given as such or converted from similarities."""

import math
from collections.abc import Callable, Iterable
from functools import cached_property
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from proxmap.core import matrices
from proxmap.core.arrays import Floats, Integers, as_floats, read_only
from proxmap.core.frames import Frame, FrameParts, is_frame
from proxmap.core.labels import Labels, row_labels
from proxmap.core.memory import require_memory
from proxmap.core.result import SHOWN_ROWS, Frozen, Note, Result
from proxmap.core.rules import Evidence
from proxmap.core.table import COPIED_BYTES, label_heading
from proxmap.errors import InputError, check_choice, counted, listed

# Triples are tried among about so many objects, as their cost is cubic; too few prove nothing.
_TRIPLES_FROM, _FEWEST_FOR_TRIPLES = 40, 5
# Dissimilarities that are no metric break a few triangles; similarities break this share or more.
_BROKEN_TRIPLES = 0.25
# A notebook shows only a corner, which is not worth building a larger square for.
_SHOWN_WHOLE = 200
# Rounded distances along a line break the triangle inequality by less than this share.
_SLACK = 0.01
_USE_LESS = "Use fewer objects, or give a table to methods that compute pairs on demand."
# Each rule's formula, as text and as a function of the similarities and the top of their scale.
_RULES: dict[str, tuple[str, Callable[[Floats, float], Floats]]] = {
    "subtract": ("{top} − s", lambda s, top: top - s),
    "sqrt": ("√(1 − {share})", lambda s, top: np.sqrt(1 - s / top)),
    "correlation": ("√(2 (1 − {share}))", lambda s, top: np.sqrt(2 * (1 - s / top))),
    "reciprocal": ("{top} / s", lambda s, top: top / s),
    "log": ("−log({share})", lambda s, top: np.log(top) - np.log(s)),
}
SIMILARITY_RULES = tuple(_RULES)
# Correlations computed in single precision overshoot 1 by about this much.
_ROUNDING = 1e-6


class Triangle(NamedTuple):
    """Stored pairs as kernels read them: pair i < j is ``cells[offsets[i] + j]``."""

    cells: Floats
    offsets: Integers


class Dissimilarities(Frozen, Result):
    """A symmetric matrix of dissimilarities between labelled objects.

    Costs 8 bytes a pair. Those made by `dissimilarities` from a table are computed on demand.

    Parameters
    ----------
    values : array or data frame of shape (n, n), or array of shape (n (n − 1) / 2,)
        The square matrix, either triangle of it, or its upper triangle row by row; also a
        triangle as lists of rising or falling length, or scikit-bio's ``DistanceMatrix``. NaN is a
        missing pair; a zero is data. A frame's columns are aligned with its rows by label. Above
        256 MiB of pairs, a clean float64 array is not copied: leave it unchanged.
    labels : sequence of length n, optional
        Names of the objects; "1", "2", … by default.
    asymmetry : {"mean", "lower", "upper"}, optional
        What to take where the two cells of a pair differ. By default, differences of up to 2% are
        averaged and larger ones refused.
    ignore_diagonal : bool, default False
        Take any diagonal, such as the rates at which a signal is called different from itself.
    zero_negatives : bool, default False
        Set negative values to 0, as is usual for estimates of F_ST.
    weights : array of the same form as `values`, optional
        How much each pair counts in `mds`, such as its number of ratings.
    notes : sequence of Note, optional
        How the matrix was read.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.Dissimilarities([3, 4, 5], labels=["A", "B", "C"]).square()
    array([[0., 3., 4.],
           [3., 0., 5.],
           [4., 5., 0.]])
    """

    labels: Labels
    notes: tuple[Note, ...]
    #: The weight of each pair, in condensed order, if the data came with any.
    weights: Floats | None = None
    #: The measure that made them from a table, if one did.
    measure: str = "precomputed"
    #: What its values are called in prose, such as "Euclidean distances".
    measure_title: str = "dissimilarities"
    #: Rows whose plain Euclidean distances are these dissimilarities, if such are known.
    euclidean_rows: Floats | None = None
    _cells: Floats
    _offsets: Integers

    def __init__(
        self,
        values: Any,
        labels: Iterable[object] | None = None,
        *,
        asymmetry: str | None = None,
        ignore_diagonal: bool = False,
        zero_negatives: bool = False,
        weights: Any = None,
        notes: Iterable[Note] = (),
    ) -> None:
        array, names, label_notes = labelled_matrix(values, labels)
        if array.ndim == 2 and not ignore_diagonal:
            matrices.check_diagonal(array, names)
        is_changed = ignore_diagonal or zero_negatives
        (cells, offsets), repairs = _stored(array, names, asymmetry, may_share=not is_changed)
        if zero_negatives and (negative := (cells < 0) & (cells > -np.inf)).any():
            cells[negative] = 0
            text = f"Set to 0: {counted(int(negative.sum()), 'negative value')} (`zero_negatives`)."
            repairs += (Note("zeroed-negatives", text),)
        self._fix(labels=names, _cells=cells, _offsets=offsets)
        self._refuse_impossible_values()
        self._fix(notes=(*notes, *label_notes, *repairs, *self._similarity_note()))
        if weights is not None:
            self._fix(weights=pair_weights(weights, names))
        elif isinstance(values, Dissimilarities):
            self._fix(weights=values.weights)

    def __len__(self) -> int:
        return len(self.labels)

    def triangle(self) -> Triangle:
        """Return all pairs, in the form that kernels read."""
        return Triangle(self._cells, self._offsets.copy())

    def block(self, rows: Integers, columns: Integers) -> Floats:
        """Return the dissimilarities of some objects (by position) to some others."""
        rows, columns = self._positions(rows), self._positions(columns)
        return matrices.gather(self._cells, self._offsets, rows, columns)

    def condensed(self) -> Floats:
        """Return the upper triangle row by row, as SciPy's ``pdist`` does."""
        cells, n = self._cells, len(self)
        if len(cells) == matrices.pair_count(n):
            return cells
        require_memory(4 * n * n, f"A list of the pairs of {n:,} objects", _USE_LESS)
        return read_only(matrices.upper_triangle(cells.reshape(n, n)))

    def square(self) -> Floats:
        """Return the n × n matrix, as a new array."""
        n = len(self)
        require_memory(8 * n * n, f"A square matrix of {n:,} objects", _USE_LESS)
        cells, offsets = self._cells, self._offsets
        square = np.zeros((n, n))
        for i in range(n - 1):
            square[i, i + 1 :] = square[i + 1 :, i] = cells[offsets[i] + i + 1 : offsets[i] + n]
        return square

    def take(self, positions: Integers) -> "Dissimilarities":
        """Return the dissimilarities among the objects at some distinct positions."""
        positions = self._positions(positions)
        part = Dissimilarities(self.block(positions, positions), self.labels.take(positions))
        weights = None if self.weights is None else matrices.pairs_among(self.weights, positions)
        return part._with(notes=self.notes, weights=weights)

    def canonical_order(self) -> Integers:
        """Order the objects in a way that the order of their rows does not affect."""
        return self.labels.order

    def with_notes(self, *notes: Note) -> Self:
        """Return the same dissimilarities with more notes."""
        return self._with(notes=(*self.notes, *notes))

    def replace(self, *, notes: Iterable[Note] | None = None, weights: Any = None) -> Self:
        """Return the same dissimilarities with other notes, or other weights of the pairs."""
        return self._with(
            notes=self.notes if notes is None else tuple(notes),
            weights=self.weights if weights is None else pair_weights(weights, self.labels),
        )

    @cached_property
    def missing_pairs(self) -> int:
        """The number of pairs without a value."""
        cells = self._cells
        return int(np.isnan(cells).sum()) if np.isnan(cells.max(initial=0)) else 0

    def summary(self) -> str:
        """Give the matrix's size."""
        gaps = f", {counted(self.missing_pairs, 'pair')} missing" if self.missing_pairs else ""
        measure = "" if self.measure == "precomputed" else f" ({self.measure})"
        return f"Dissimilarities{measure} of {counted(len(self), 'object')}{gaps}"

    def to_dict(self) -> dict[str, Any]:
        """Return the square matrix by columns, after the labels."""
        body = dict(zip(self.labels, self.square(), strict=True))
        return {label_heading(body): self.labels, **body}

    def _repr_html_(self) -> str:
        if len(self) <= _SHOWN_WHOLE:
            return super()._repr_html_()
        corner = self.take(np.arange(SHOWN_ROWS))._repr_html_()
        return corner.replace(f" of {SHOWN_ROWS} ", f" of {len(self):,} ", 1)

    def _positions(self, positions: Integers) -> Integers:
        """Check positions, since kernels do not."""
        checked = np.array(positions, dtype=np.int64)
        if checked.size and not 0 <= checked.min() <= checked.max() < len(self):
            raise IndexError(f"Positions must lie between 0 and {len(self) - 1}.")
        return checked

    def _refuse_impossible_values(self) -> None:
        cells = self._cells
        if np.fmin.reduce(cells, initial=0) >= 0 and np.fmax.reduce(cells, initial=0) < np.inf:
            return
        pairs = self.condensed()
        if (bad := np.flatnonzero((pairs < 0) | np.isinf(pairs))).size:
            advice = "Correct it, or leave it missing."
            if np.isfinite(pairs[bad[0]]):
                rule = "correlation" if np.nanmax(np.abs(pairs)) <= 1 else "subtract"
                advice = (
                    "Correct it, or set `zero_negatives` if such values are estimates of 0, as of "
                    f"F_ST. If they are similarities, {matrices.CONVERT} {rule}."
                )
            raise InputError(
                f"The dissimilarity of {matrices.pair_name(self.labels, bad[0])} is "
                f"{pairs[bad[0]]:g}, but none can be negative or infinite. {advice}"
            )

    def _similarity_note(self) -> tuple[Note, ...]:
        """Notice similarities with a blank diagonal by the triangles that they cannot form."""
        if len(self) < _FEWEST_FOR_TRIPLES:
            return ()
        share = broken_triples(spread_square(self, _TRIPLES_FROM))
        if share < _BROKEN_TRIPLES:
            return ()
        text = (
            f"{share:.0%} of the triples break the triangle inequality. If large values mean "
            f"alike, these are similarities: {matrices.CONVERT} subtract."
        )
        return (Note("triangle-inequality", text),)


def spread_square(d: Dissimilarities, objects: int) -> Floats:
    """Return the square of about so many objects, with NaN on its diagonal. Needs no kernel."""
    (cells, offsets), some = d.triangle(), d.labels.order[:: max(1, len(d) // objects)]
    rising, square = some[:, None] < some, np.full((len(some), len(some)), np.nan)
    square[rising] = square.T[rising] = cells[(offsets[some, None] + some)[rising]]
    return square


def broken_triples(square: Floats) -> float:
    """Return the share of the triples that break the triangle inequality. The diagonal is NaN."""
    halves, seen = square / 2, 1.0 - np.isnan(square)
    slack = halves * (1 + _SLACK)
    broken = np.count_nonzero(halves[:, None, :] > slack[:, :, None] + slack[None, :, :])
    # A triple appears six times, and a broken one is broken in two of them.
    return 3 * int(broken) / max(1, int((seen @ seen * seen).sum()))


def labelled_matrix(
    values: Any, labels: Iterable[object] | None
) -> tuple[Floats, Labels, tuple[Note, ...]]:
    """Return a user's matrix as a square or condensed array, with its labels."""
    index = None
    if isinstance(values, Dissimilarities):
        values, labels = values.condensed(), values.labels if labels is None else labels
    elif is_distance_matrix(values):
        values, labels = values.data, values.ids if labels is None else labels
    elif matrices.is_typed_triangle(values):
        labels = None if labels is None else list(labels)
        values = matrices.typed_triangle(values, None if labels is None else len(labels))
    elif is_frame(values) or isinstance(values, FrameParts):
        parts = Frame(values).split(Evidence.PLAIN) if is_frame(values) else values
        values, found = _aligned_frame(parts)
        index, labels = parts.index, found if labels is None else labels
    # A square in single precision is widened pair by pair, which takes half the memory.
    is_single = type(values) is np.ndarray and values.dtype == np.float32 and values.ndim == 2
    array = values if is_single else as_floats(values, "A matrix")
    if array.ndim != 1 and (array.ndim != 2 or not 0 < array.shape[0] == array.shape[1]):
        raise InputError(
            f"A matrix of pairs must be square, but this one has shape {array.shape}. "
            "For objects by features, use `dissimilarities`."
        )
    count = len(array) if array.ndim == 2 else matrices.object_count(len(array))
    return array, *row_labels(index, labels, count)


def is_distance_matrix(values: Any) -> bool:
    """Recognise scikit-bio's labelled matrices, without importing it."""
    return hasattr(values, "ids") and hasattr(values, "redundant_form")


def pair_weights(weights: Any, labels: Labels) -> Floats:
    """Check a matrix of pair weights, and return it condensed. A missing weight is 0."""
    array, names, _ = labelled_matrix(weights, None)
    if len(names) != len(labels):
        raise InputError(f"`weights` is for {len(names):,} objects, not {len(labels):,}.")
    if array.ndim == 2:
        if not names.numbered and not labels.numbered:
            order = labels.find_in(names, "`weights`")
            array = array[np.ix_(order, order)]
        array = matrices.reconcile(array, labels)[0]
    if (bad := np.flatnonzero((array < 0) | np.isinf(array))).size:
        raise InputError(
            f"The weight of {matrices.pair_name(labels, bad[0])} is {array[bad[0]]:g}. "
            "Weights must be finite and not negative."
        )
    return read_only(np.nan_to_num(array))


def _aligned_frame(parts: FrameParts) -> tuple[Floats, Iterable[object] | None]:
    counting = [str(position) for position in range(len(parts.columns))]
    if parts.columns == counting and parts.labels is None:
        return parts.values, None
    if parts.labels is None or parts.columns == counting or len(parts.values) != len(counting):
        return parts.values, parts.columns if parts.labels is None else parts.labels
    rows = [str(name) for name in parts.labels]
    if set(rows) != set(parts.columns):
        raise InputError(
            "The rows and columns of a matrix must have the same labels. Only in the rows: "
            f"{listed(sorted(set(rows) - set(parts.columns))) or 'none'}. Only in the columns: "
            f"{listed(sorted(set(parts.columns) - set(rows))) or 'none'}."
        )
    return parts.values[:, Labels(rows).find_in(parts.columns, "The header")], parts.labels


def _stored(
    array: Floats, labels: Labels, asymmetry: str | None, may_share: bool
) -> tuple[Triangle, tuple[Note, ...]]:
    n = len(labels)
    offsets = matrices.condensed_offsets(n)
    in_place = may_share and 8 * matrices.pair_count(n) > COPIED_BYTES and array.flags.c_contiguous
    if array.ndim == 1:
        return Triangle(array if in_place else array.copy(), offsets), ()
    if asymmetry is None and array.dtype == np.float64:
        cells = np.empty(0 if in_place else matrices.pair_count(n))
        if matrices.fold(array, cells):
            whole = Triangle(array.reshape(-1), np.arange(n) * n) if in_place else None
            return whole or Triangle(cells, offsets), ()
        del cells
    require_memory(
        4 * n * n, f"Comparing the two triangles of {n:,} objects", "Pass one, condensed."
    )
    cells, repairs = matrices.reconcile(array, labels, asymmetry)
    return Triangle(cells, offsets), repairs


def from_similarities(
    matrix: Any,
    rule: str = "subtract",
    *,
    top: float | None = None,
    labels: Iterable[object] | None = None,
    asymmetry: str | None = None,
) -> Dissimilarities:
    """Convert similarities, where more means alike, to dissimilarities.

    Costs time and memory in proportion to the number of pairs.

    Parameters
    ----------
    matrix : array or data frame of shape (n, n), or array of shape (n (n − 1) / 2,)
        The similarities s: a square, either triangle, or the upper triangle row by row. NaN is a
        missing pair. The diagonal counts only towards the default `top`.
    rule : {"subtract", "sqrt", "correlation", "reciprocal", "log"}, default "subtract"
        In that order: top − s, √(1 − s / top), √(2 (1 − s / top)), top / s and −log(s / top).
    top : float, optional
        The similarity of identical objects, such as 7 on a scale of 1 to 7. By default the
        largest value in the matrix for "subtract", and 1 for the other rules.
    labels : sequence of length n, optional
        Names of the objects.
    asymmetry : {"mean", "lower", "upper"}, optional
        What to take where the two cells of a pair differ by more than 2%.

    Returns
    -------
    Dissimilarities
        With a note that gives the formula.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.from_similarities([6, 2, 3], top=7).condensed()
    array([1., 5., 4.])
    """
    check_choice("rule", rule, SIMILARITY_RULES)
    array, names, notes = labelled_matrix(matrix, labels)
    pairs = array
    if array.ndim == 2:
        what = f"Converting the similarities of {len(names):,} objects"
        require_memory(32 * array.size, what, "Pass one triangle, condensed.")
        pairs, repairs = matrices.reconcile(array, names, asymmetry)
        notes += repairs
    _refuse(np.isinf(pairs), pairs, names, "Give a finite number, or leave the pair missing.")
    highest = _top(array, rule, top)
    if rule in ("reciprocal", "log"):
        remedy = f"The rule {rule} needs similarities above 0; subtract takes any."
        _refuse(pairs <= 0, pairs, names, remedy)
    if rule != "reciprocal":
        remedy = f"That is above {highest:g}. Set `top` to the highest value of the scale."
        _refuse(pairs > highest + _ROUNDING * abs(highest), pairs, names, remedy)
        pairs = np.minimum(pairs, highest)
    converted = Dissimilarities(_RULES[rule][1](pairs, highest), names)
    # Replaces the warning that these may be similarities, which no longer applies.
    return converted.replace(notes=(*notes, _conversion_note(rule, highest, guessed=top is None)))


def largest_similarity(array: Floats) -> float:
    """Return the largest finite value, or 0 where there is none."""
    finite = array[np.isfinite(array)]
    return float(finite.max()) if finite.size else 0.0


def _top(array: Floats, rule: str, top: object) -> float:
    if top is None:
        return largest_similarity(array) if rule == "subtract" else 1.0
    if not isinstance(top, Real) or not math.isfinite(top):
        raise InputError(f"`top` must be a finite number, not {top!r}.")
    if rule != "subtract" and float(top) <= 0:
        raise InputError(f"`top` must be above 0 for the rule {rule}, not {top!r}.")
    return float(top)


def _refuse(wrong: np.ndarray, pairs: Floats, labels: Labels, remedy: str) -> None:
    if wrong.any():
        first = int(wrong.argmax())
        name = matrices.pair_name(labels, first)
        raise InputError(f"The similarity of {name} is {pairs[first]:g}. {remedy}")


def _conversion_note(rule: str, top: float, guessed: bool) -> Note:
    formula = _RULES[rule][0].format(top=f"{top:g}", share="s" if top == 1 else f"s / {top:g}")
    guess = f", where {top:g} is the largest value; `top` sets another"
    text = f"Similarities s became {formula}{guess if guessed and rule == 'subtract' else ''}."
    return Note("similarities", text)
