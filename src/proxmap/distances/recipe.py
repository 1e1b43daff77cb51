"""A measure with everything that was fitted to one table, to be applied to any rows."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from proxmap.core.arrays import Floats, Mask, dense, read_only, sealed
from proxmap.core.labels import Labels
from proxmap.core.table import Table
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.blocks import DENSIFIED_CELLS, Comparer, Function
from proxmap.distances.choosing import category_codes, new_rows, numeric_features
from proxmap.distances.columns import (
    CENTRING,
    FAR,
    PIECE_CELLS,
    ROUNDING,
    fit_whitening,
    stored_cells,
)
from proxmap.distances.lanes import fill_dense, formula_name
from proxmap.distances.measures import MEASURES, Measure, are_zero, measure_of, presences, row_sums
from proxmap.distances.missing import find_gaps
from proxmap.distances.ordered import Order
from proxmap.distances.transforms import Chain, stored_pieces
from proxmap.errors import InputError, counted, listed

_NAMES = ("table_columns", "columns", "text_columns")
_UNCHANGED = Chain()


@dataclass(frozen=True, eq=False, kw_only=True)
class Recipe:
    """How a table's rows become dissimilarities.

    Attributes
    ----------
    measure, p, standardize, missing
        The options of `dissimilarities`, with every default resolved.
    function : callable or None
        The user's own measure.
    table_columns : sequence of str
        Every numeric column of the fitted table: what unnamed new columns are taken to be.
    columns, text_columns : sequence of str
        The features that count.
    centres, divisors : ndarray of shape (len(columns),)
        The standardisation: x becomes (x − centre) / divisor.
    weights : ndarray of shape (len(columns) + len(text_columns),)
    means : ndarray of shape (len(columns),) or None
        What fills a missing cell, if anything does.
    whitening : ndarray of shape (len(columns), len(columns)) or None
        Mahalanobis's C^(−1/2), for the standardised rows.
    unit : float
        The dissimilarity that the formula's value 1 stands for.
    sparse : bool
        Whether prepared rows are a CSR array.
    transform : sequence of fitted transforms
        What is done to the cells before `centres` and `divisors` apply, ranking included.
    orders : sequence
        How each text column that has an order is read as numbers.
    """

    measure: str
    p: float
    standardize: str
    missing: str | None
    function: Function | None = None
    table_columns: Labels
    columns: Labels
    text_columns: Labels
    centres: Floats
    divisors: Floats
    weights: Floats
    means: Floats | None = None
    whitening: Floats | None = None
    unit: float = 1.0
    sparse: bool = False
    transform: Chain = _UNCHANGED
    orders: tuple[Order, ...] = ()

    def __post_init__(self) -> None:
        self.__setstate__(self.__getstate__())

    @cached_property
    def definition(self) -> Measure:
        """The measure's formula, needs and axioms."""
        return measure_of(self.measure, self.p)

    @property
    def column_factors(self) -> Floats:
        """In the Minkowski family, the multiples of the columns that apply their weights."""
        return self.weights**self.definition.weight_power

    @cached_property
    def preparer(self) -> "Preparer":
        """The steps from a table's cells to prepared rows."""
        return Preparer(self)

    @cached_property
    def comparer(self) -> Comparer:
        """The step from prepared rows to dissimilarities."""
        preparer = self.preparer
        return Comparer(
            formula=self.definition.formula or "",
            p=self.p,
            function=self.function,
            unit=self.unit,
            weights=read_only(np.resize(self.weights, preparer.features)),
            gaps=preparer.gaps,
            width=preparer.width,
            sparse_width=len(self.weights) if self.sparse else None,
            densify=preparer.transform if self.sparse and not preparer.stays_sparse else None,
        )

    def prepare(self, table: Any) -> Any:
        """Return rows ready for `between`. No row's values depend on the other rows.

        Columns are matched by name, or by position where either table has no names.
        """
        return self.preparer.prepare(new_rows(table, self.table_columns, self.text_columns))

    def between(self, rows_a: Any, rows_b: Any) -> Floats:
        """Return the dissimilarity of each of some prepared rows to each of some others."""
        a, b = self.comparer.checked(rows_a), self.comparer.checked(rows_b)
        return self.comparer.block(a, np.arange(a.shape[0]), b, np.arange(b.shape[0]))

    def refit(self, table: Table) -> Self:
        """Return the recipe for the fitted table with the cells of each column in another order.

        Only Mahalanobis's covariance depends on that order.
        """
        if self.whitening is None:
            return self
        values = numeric_features(table, self.columns, self.table_columns)
        values = self.transform.apply(values, table.labels, self.columns)
        return replace(self, whitening=fit_whitening(values, self.centres, self.divisors)[0])

    def to_record(self) -> dict[str, Any]:
        """Return the recipe as JSON values and float64 arrays, by name."""
        if self.function is not None:
            raise InputError(
                "A function given as `measure` cannot be saved. Use a named measure, or map the "
                "matrix of its dissimilarities."
            )
        record = {name: value for name, value in self.__getstate__().items() if name != "function"}
        # Version 1 of the map format has neither, so they are written only if there are any.
        if record.pop("transform"):
            record["transform"] = self.transform.to_record()
        if record.pop("orders"):
            record["orders"] = [order._asdict() for order in self.orders]
        # JSON has no infinity.
        return {**record, "p": repr(self.p), **{name: list(record[name]) for name in _NAMES}}

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild a recipe from `to_record`, or refuse a record that does not hold together."""
        try:
            parts = {**record, **{name: Labels(map(str, record[name])) for name in _NAMES}}
            for name, shape in _shapes(len(parts["columns"]), len(parts["text_columns"])).items():
                if parts[name] is not None or name not in ("means", "whitening"):
                    parts[name] = np.array(parts[name], dtype=np.float64).reshape(shape)
            parts.update(p=float(parts["p"]), unit=float(parts["unit"]), function=None)
            parts["transform"] = Chain.from_record(record.get("transform", {}))
            parts["orders"] = tuple(map(Order.from_record, record.get("orders", ())))
            recipe = cls(**parts)
            if recipe._holds_together():
                return recipe
        except (AttributeError, IndexError, KeyError, TypeError, ValueError):
            pass
        raise InputError("The saved measure is damaged. Fit the map and save it again.")

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update({name: sealed(value) for name, value in state.items()})

    def _holds_together(self) -> bool:
        return bool(
            self.measure in MEASURES
            and self.p > 0
            and 0 < self.unit < np.inf
            and len(self.weights)
            and (self.weights > 0).all()
            and (self.divisors > 0).all()
            and np.isfinite([*self.weights, *self.centres]).all()
            and (self.definition.mixed or not self.text_columns)
            and all(step.suits(len(self.columns)) for step in self.transform)
            and all(order.column in self.text_columns for order in self.orders)
            and self.definition.whitened == (self.whitening is not None)
            and (not self.definition.geographic or len(self.columns) == 2)
        )


def _shapes(numeric: int, text: int) -> dict[str, tuple[int, ...]]:
    by_column = dict.fromkeys(("centres", "divisors", "means"), (numeric,))
    return {**by_column, "weights": (numeric + text,), "whitening": (numeric, numeric)}


class Preparer:
    """Applies a recipe's steps: fill, transform, standardise, check, and the measure's own step.

    Sparse rows that a step or the formula needs dense are kept as they came, and `transform` is
    left to the moment when a few of them are compared.
    """

    def __init__(self, recipe: Recipe) -> None:
        self._recipe = recipe
        self._measure = measure = recipe.definition
        #: Whether prepared rows may have gaps. Nothing can fill those of a text column.
        self.gaps = recipe.missing == "pairwise" or bool(recipe.text_columns)
        self._centres, self._divisors = recipe.centres, recipe.divisors
        if measure.p is not None:
            self._divisors = recipe.divisors * (recipe.unit / recipe.column_factors)
        if recipe.sparse and measure.p is not None and recipe.standardize in CENTRING:
            # Differences do not depend on the centres, and zeros stay zeros without them.
            far = np.abs(recipe.centres) / FAR > recipe.divisors
            self._centres = np.where(far, recipe.centres, 0)
        self._rescales = bool(self._centres.any() or (self._divisors != 1).any())
        # A cell at its column's centre must be 0, where a measure reads its sign or direction.
        self._noise = None
        if self._centres.any() and not measure.ignores_offset:
            self._noise = ROUNDING * (1 + np.abs(self._centres) / self._divisors)
        self._totals = measure.totals and not self.gaps
        # Sums of 0 and 1 are exact in any order, which is quicker.
        self._binary = measure.step is presences and bool((recipe.weights == 1).all())
        self.stays_sparse = (
            recipe.sparse
            and measure.sparse
            and not (self.gaps or self._centres.any() or recipe.whitening is not None)
        )
        #: The number of cells that a formula reduces, and the length of a dense prepared row.
        self.features = 3 if measure.geographic else len(recipe.weights)
        self.width = self.features + self._totals
        self._keeps_cells = not self._rescales and measure.step is None and recipe.whitening is None

    @property
    def changes_nothing(self) -> bool:
        """Whether complete rows of the fitted columns are prepared already, and need no check."""
        recipe = self._recipe
        has_more = recipe.transform or recipe.text_columns or recipe.sparse or self._measure.counts
        return self._keeps_cells and not has_more and recipe.columns == recipe.table_columns

    def prepare(self, table: Table) -> Any:
        """Return the prepared rows of a table whose columns have the fitted names."""
        recipe = self._recipe
        values = numeric_features(table, recipe.columns, recipe.table_columns)
        # A table spells its default labels out when first asked, so only refusals ask here.
        if table.extremes.has_gaps:
            values = self.without_gaps(values, table.labels)
        if recipe.transform:
            values = recipe.transform.apply(values, table.labels, recipe.columns)
        self._check_cells(values, table)
        codes = category_codes(table, recipe.text_columns, recipe.orders)
        if recipe.sparse:
            from scipy.sparse import csr_array, hstack

            values = csr_array(values, copy=True)
            if codes.size:
                values = hstack([values, csr_array(codes)], format="csr")
            return self._prepare_sparse(values, table)
        values = dense(values)
        if codes.size:
            values = np.hstack([values, codes])
        if self._keeps_cells:
            return read_only(values)
        return self._prepare_dense(values, table)

    def transform(self, values: Floats) -> Floats:
        """Return the prepared form of some dense rows that have passed the checks."""
        return read_only(self._finished(self._standardized(values)))

    def _prepare_dense(self, values: Floats, table: Table) -> Floats:
        out = np.empty((len(values), self.width))
        undefined = np.zeros(len(values), dtype=bool)

        def prepare_piece(span: tuple[int, int]) -> None:
            piece = slice(*span)
            rows = self._standardized(values[piece])
            if not self._mark(rows, undefined[piece]):
                out[piece] = self._finished(rows)

        run_tasks(prepare_piece, spans(len(values), PIECE_CELLS // values.shape[1]))
        self._refuse(undefined, table)
        return read_only(out)

    def _prepare_sparse(self, values: Any, table: Table) -> Any:
        undefined = np.zeros(values.shape[0], dtype=bool)
        if self.stays_sparse:
            for piece, cells, stored in stored_pieces(values):
                parts = values.data[cells], values.indices[cells], stored
                self._prepare_stored(*parts, undefined[piece])
        elif self._measure.undefined is not None:
            for start, stop in spans(len(undefined), DENSIFIED_CELLS // values.shape[1]):
                self._mark(self._standardized(values[start:stop].toarray()), undefined[start:stop])
        self._refuse(undefined, table)
        return values

    def _prepare_stored(
        self, cells: Floats, features: np.ndarray, stored: Mask, undefined: np.ndarray
    ) -> None:
        """Prepare some sparse rows in place, by way of short dense rows of their stored cells."""
        rows, weights = np.zeros(stored.shape), np.ones(stored.shape)
        rows[stored] = cells / self._divisors[features]
        weights[stored] = self._recipe.weights[features]
        if not self._mark(rows, undefined):
            cells[:] = (self._measure.step(rows, weights) if self._measure.step else rows)[stored]

    def _standardized(self, values: Floats) -> Floats:
        rows = values.copy()
        if self._rescales:
            numeric = rows[:, : len(self._centres)]
            numeric -= self._centres
            numeric /= self._divisors
            if self._noise is not None:
                numeric[np.abs(numeric) <= self._noise] = 0
        return rows

    def _finished(self, rows: Floats) -> Floats:
        recipe = self._recipe
        if self._measure.step is not None:
            rows = self._measure.step(rows, recipe.weights)
        if recipe.whitening is not None:
            a, b, out = read_only(rows), read_only(recipe.whitening), np.empty(rows.shape)
            every_a, every_b = read_only(np.arange(len(a))), read_only(np.arange(len(b)))
            weights = read_only(recipe.weights)
            fill_dense(formula_name("product"), weights, 1.0, a, every_a, b, every_b, out)
            return out
        if not self._totals:
            return rows
        return np.hstack(
            [rows, rows.sum(axis=1, keepdims=True) if self._binary else row_sums(rows)]
        )

    def _mark(self, rows: Floats, undefined: np.ndarray) -> bool:
        """Mark the rows for which the measure is undefined, and say whether there are any."""
        if self._measure.undefined is not None:
            undefined[:] = self._measure.undefined(rows)
        return bool(undefined.any())

    def _refuse(self, undefined: np.ndarray, table: Table) -> None:
        if not undefined.any():
            return
        names = table.labels.take(np.flatnonzero(undefined))
        what = "is all zeros" if self._measure.undefined is are_zero else "is constant"
        after = " after `standardize`" if self._rescales else ""
        raise InputError(
            f"The {self._recipe.measure} measure is undefined for a row that {what}{after}, as in "
            f"{counted(len(names), 'row')}: {listed(names)}. Leave such rows out, or choose "
            "another `measure`."
        )

    def without_gaps(self, values: Any, labels: Labels) -> Any:
        """Fill the missing cells as the recipe says, or name one."""
        if self._recipe.missing == "pairwise":
            return values
        rows, columns = find_gaps(values)
        if not len(rows):
            return values
        if self._recipe.means is None:
            raise InputError(
                f"Row {labels[rows[0]]!r}, column {self._recipe.columns[columns[0]]!r} is missing. "
                "Fill it in, or fit the table with `missing` set to mean or pairwise."
            )
        values = values.copy()
        values[rows, columns] = self._recipe.means[columns]
        return values

    def _check_cells(self, values: Any, table: Table) -> None:
        recipe = self._recipe
        if self._measure.geographic:
            wrong = abs(values) @ np.diag([1 / 90, 1 / 360]) > 1
            need = "degrees: a latitude from −90 to 90, then a longitude from −360 to 360"
        elif self._measure.counts and self._centres.any():
            wrong = dense(values) < self._centres
            need = "values that `standardize` does not make negative"
        elif values is table.values and table.extremes.lowest == 0:
            return
        elif self._measure.counts and np.fmin.reduce(stored_cells(values), None, initial=0) < 0:
            wrong, need = values < 0, "amounts that are not negative"
        else:
            return
        rows, columns = wrong.nonzero()
        if len(rows):
            raise InputError(
                f"Row {table.labels[rows[0]]!r}, column {recipe.columns[columns[0]]!r} is "
                f"{values[rows[0], columns[0]]:g}, but the {recipe.measure} measure needs {need}. "
                "Correct the cell, or choose another `measure`."
            )
