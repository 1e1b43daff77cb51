"""A measure with everything that was fitted to one table, to be applied to any rows."""

from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.labels import Labels
from proxmap.core.table import Table
from proxmap.distances import blocks, preparing
from proxmap.distances.blocks import Function
from proxmap.distances.choosing import new_rows, numeric_features
from proxmap.distances.measures import MEASURES, Measure, measure_of
from proxmap.distances.whitening import fit_whitening
from proxmap.errors import InputError

_NAMES = ("table_columns", "columns", "text_columns")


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

    @cached_property
    def definition(self) -> Measure:
        """The measure's formula, needs and axioms."""
        return measure_of(self.measure, self.p)

    @property
    def column_factors(self) -> Floats:
        """In the Minkowski family, the multiples of the columns that apply their weights."""
        p = self.definition.p
        return self.weights if p is None or self.measure == "chebyshev" else self.weights ** (1 / p)

    @cached_property
    def preparer(self) -> preparing.Preparer:
        """The steps from a table's cells to prepared rows."""
        return preparing.Preparer(self)

    @cached_property
    def comparer(self) -> blocks.Comparer:
        """The step from prepared rows to dissimilarities."""
        return blocks.Comparer(self)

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
        return replace(self, whitening=fit_whitening(values, self.centres, self.divisors)[0])

    def to_record(self) -> dict[str, Any]:
        """Return the recipe as JSON values and float64 arrays, by name."""
        if self.function is not None:
            raise InputError(
                "A function given as `measure` cannot be saved. Use a named measure, or map the "
                "matrix of its dissimilarities."
            )
        record = {name: value for name, value in self.__getstate__().items() if name != "function"}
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
            recipe = cls(**parts)
            if recipe._holds_together():
                return recipe
        except (KeyError, TypeError, ValueError):
            pass
        raise InputError("The saved measure is damaged. Fit the map and save it again.")

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def _holds_together(self) -> bool:
        return bool(
            self.measure in MEASURES
            and self.p > 0
            and 0 < self.unit < np.inf
            and len(self.weights)
            and (self.weights > 0).all()
            and (self.divisors > 0).all()
            and np.isfinite([*self.weights, *self.centres]).all()
            and (self.measure == "gower" or not self.text_columns)
            and (self.measure == "mahalanobis") == (self.whitening is not None)
            and (self.measure != "greatcircle" or len(self.columns) == 2)
        )


def _shapes(numeric: int, text: int) -> dict[str, tuple[int, ...]]:
    by_column = dict.fromkeys(("centres", "divisors", "means"), (numeric,))
    return {**by_column, "weights": (numeric + text,), "whitening": (numeric, numeric)}
