"""Objects by features."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers, as_floats, dense
from proxmap.core.frames import Frame, FrameParts, cell_text, is_frame, is_series
from proxmap.core.labels import DeferredLabels, Labels, make_labels, row_labels
from proxmap.core.panels import Panel
from proxmap.core.result import Frozen, FrozenDict, Note, Result
from proxmap.core.rules import Decision, Evidence
from proxmap.core.threads import run_tasks, spans
from proxmap.errors import InputError, check_count, counted

# A larger array is used in place: a copy would double the memory of the whole job.
COPIED_BYTES = 256 * 2**20
# Cells are copied and looked at in pieces that stay in the cache, of enough rows to read whole
# lines of it from each column.
_PIECE_CELLS, _PIECE_ROWS = 2**17, 16


class Extremes(NamedTuple):
    """The least and the greatest of some cells and 0, and whether any cell is missing."""

    lowest: float
    highest: float
    has_gaps: bool

    @classmethod
    def of(cls, cells: Floats) -> "Extremes":
        """Look at an array."""
        if not np.isnan(highest := cells.max(initial=0)):
            return cls(float(cells.min(initial=0)), float(highest), False)
        lowest, highest = (end.reduce(cells, axis=None, initial=0) for end in (np.fmin, np.fmax))
        return cls(float(lowest), float(highest), True)

    @classmethod
    def of_rows(cls, rows: Floats, source: np.ndarray | None = None) -> "Extremes":
        """Look at a matrix piece by piece, each just after it is filled from a `source`, if any."""

        def look_at(span: tuple[int, int]) -> Extremes:
            piece = rows[slice(*span)]
            if source is not None:
                piece[:] = source[slice(*span)]
            return cls.of(piece)

        size = max(_PIECE_ROWS, _PIECE_CELLS // max(1, rows.shape[1]))
        lows, highs, gaps = zip(*run_tasks(look_at, spans(max(1, len(rows)), size)), strict=True)
        return cls(min(lows), max(highs), any(gaps))

    @property
    def peak(self) -> float:
        """The largest size of a cell."""
        return max(-self.lowest, self.highest)


class Unshared(NamedTuple):
    """Cells that nobody will change, so that a `Table` need not copy them."""

    values: Any
    #: Theirs, if they are known.
    extremes: Extremes | None = None


class Table(Frozen, Result):
    """A table with a row for each object and a column for each feature.

    Parameters
    ----------
    values : array, sparse matrix, series or data frame of shape (n, p)
        NaN is a missing cell. A frame's text columns become `metadata`, and its index, or a
        first column of names or of codes, the labels. Other integers that identify rows, such as
        ``customer_id``, become text. Arrays above 256 MiB are not copied: leave them unchanged.
    labels : sequence of length n, optional
        Names of the objects; by default a pandas frame's index, or "1", "2", ….
    columns : sequence of length p, optional
        Names of the features; "X1", "X2", … by default.
    metadata : mapping of column name to n texts, optional
        Columns that are not numbers. An empty text is a missing cell.
    orders : mapping of column name to texts, optional
        The levels, lowest first, of the text columns that are ordered categories.
    nominal : sequence of str, optional
        The columns whose `orders` only arrange legends and tables, and which no measure ranks.
    notes : sequence of Note, optional
        How the table was read.
    roles : sequence of (axis, name, role, rule, reason), optional
        What each column of the file or frame was taken for, and each row that is no plain object.
    na_values : sequence of numbers or texts, optional
        A frame's codes for a missing cell, as in `read`: −999 and its like by default.
    panel : Panel, optional
        Each row's object and period. `read` and the rankings' `period` set it.
    weights : mapping of feature to weight, optional
    costs : sequence of str, optional
        What a decision table's own rows say of its features. Rankings use both.

    Attributes
    ----------
    values : ndarray or scipy.sparse.csr_array of shape (n, p)
        The features, as float64.
    extremes : named tuple of (lowest, highest, has_gaps)
        The least and the greatest of the features' cells and 0, and whether any cell is missing.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.Table([[8, 7], [3, 5], [2, 15]], labels="abc", columns=["output", "jobs"])
    Table of 3 objects by 2 features
    """

    values: Any
    columns: Labels
    metadata: Mapping[str, tuple[str, ...]]
    orders: Mapping[str, tuple[str, ...]]
    nominal: tuple[str, ...]
    notes: tuple[Note, ...]
    roles: tuple[Decision, ...]
    panel: Panel | None
    weights: Mapping[str, float] | None
    costs: tuple[str, ...] | None
    #: Found while the cells are copied, which spares every later check a pass over them.
    extremes: Extremes
    _first_number = 1
    _deferred: Sequence[str] | None = None

    def __init__(
        self,
        values: Any,
        labels: Iterable[object] | None = None,
        columns: Iterable[object] | None = None,
        *,
        metadata: Mapping[str, Iterable[object]] | None = None,
        orders: Mapping[str, Iterable[object]] | None = None,
        nominal: Iterable[str] = (),
        notes: Iterable[Note] = (),
        roles: Iterable[Decision] = (),
        na_values: Any = None,
        panel: Panel | None = None,
        weights: Mapping[str, float] | None = None,
        costs: Iterable[str] | None = None,
    ) -> None:
        if is_series(values):
            values = values.to_frame("X1" if values.name in (None, "") else values.name)
        if is_frame(values):
            # Whoever names the columns has counted all the numbers as features.
            frame, least = (
                Frame(values, na_values),
                Evidence.STRONG if columns is None else Evidence.PLAIN,
            )
            values = frame.without_codes(frame.split(least))
        elif na_values is not None:
            raise InputError("`na_values` is for files and data frames. In an array, write NaN.")
        index = None
        if isinstance(parts := values, FrameParts):
            index, labels = parts.index, parts.labels if labels is None else labels
            columns = parts.columns if columns is None else columns
            values, metadata = parts.values, {**parts.text, **(metadata or {})}
            notes, roles = (*notes, *parts.notes), parts.roles
            orders = {**parts.orders, **(orders or {})}
        values, extremes = _own_values(values)
        text = {str(name): _texts(cells) for name, cells in (metadata or {}).items()}
        if values.shape[0] == 0 or values.shape[1] + len(text) == 0:
            raise InputError("The table is empty. It needs at least one object and one feature.")
        for name, cells in text.items():
            if len(cells) != values.shape[0]:
                raise InputError(
                    f"Column {name!r} has {len(cells)} cells for {values.shape[0]} rows."
                )
        row_notes: tuple[Note, ...] = ()
        if isinstance(labels, DeferredLabels) and index is None and len(labels) == values.shape[0]:
            self._fix(_deferred=labels)
        elif index is not None or labels is not None:
            rows, row_notes = row_labels(index, labels, values.shape[0])
            self._fix(labels=rows)
        names, name_notes = make_labels(columns, values.shape[1], "column name", prefix="X")
        self._fix(values=values, extremes=extremes, columns=names, metadata=FrozenDict(text))
        self._fix(notes=(*notes, *row_notes, *name_notes), roles=tuple(roles))
        self._fix(orders=FrozenDict({x: _texts(orders[x]) for x in text if orders and x in orders}))
        self._fix(nominal=tuple(name for name in nominal if name in text))
        self._fix(panel=panel, weights=None if weights is None else FrozenDict(weights))
        self._fix(costs=None if costs is None else tuple(costs))
        if panel is not None and len(panel.object_of) != len(self):
            raise InputError(f"The panel has {len(panel.object_of):,} rows, not {len(self):,}.")
        self._refuse_infinity()

    def __len__(self) -> int:
        return int(self.values.shape[0])

    @cached_property
    def labels(self) -> Labels:
        """The objects' names. Default ones, and a long file's, are spelled out on demand."""
        if self._deferred is not None:
            return Labels(self._deferred)
        if (first := self._first_number) == 1:
            return make_labels(None, len(self))[0]
        return Labels(map(str, range(first, first + len(self))), counted_from=first)

    @property
    def given_labels(self) -> Sequence[str] | None:
        """The labels, for a look at a few without spelling out all. None if there are none yet."""
        if self._deferred is None and self._first_number != 1:
            return self.labels
        return vars(self).get("labels", self._deferred)

    def numbered_from(self, first: int) -> "Table":
        """Return the table with its rows labelled `first`, `first` + 1, …, as part of a longer one.

        Examples
        --------
        >>> import proxmap as pm
        >>> pm.Table([[8, 7], [3, 5]]).numbered_from(101).labels
        ('101', '102')
        """
        part = self._with(_first_number=check_count("first", first, lowest=0), _deferred=None)
        vars(part).pop("labels", None)
        return part

    @property
    def is_numbered(self) -> bool:
        """Whether the labels are the default numbers, which nobody chose."""
        return self.labels.numbered if "labels" in vars(self) else self._deferred is None

    @property
    def is_sparse(self) -> bool:
        """Whether `values` is a sparse matrix."""
        return not isinstance(self.values, np.ndarray)

    def take(self, rows: Integers) -> "Table":
        """Return the table of the objects at some distinct positions."""
        metadata = {name: [cells[row] for row in rows] for name, cells in self.metadata.items()}
        if "labels" in vars(self) or self._deferred:
            labels = self.labels.take(rows)
        else:
            numbers = np.asarray(rows, dtype=np.int64) % len(self) + self._first_number
            labels = Labels(map(str, numbers.tolist()), counted_from=self._first_number)
        return self.replace(
            values=Unshared(self.values[rows]),
            labels=labels,
            metadata=metadata,
            panel=self.panel and self.panel.take(rows),
        )

    def without(self, names: Collection[str]) -> "Table":
        """Return the table without some of its numeric or text columns."""
        kept = [at for at, name in enumerate(self.columns) if name not in names]
        values = self.values if len(kept) == len(self.columns) else self.values[:, kept]
        texts = {name: cells for name, cells in self.metadata.items() if name not in names}
        return self.replace(
            values=Unshared(values), columns=self.columns.take(kept), metadata=texts
        )

    def replace(self, **changes: Any) -> "Table":
        """Return a table with some of the constructor's arguments changed."""
        if changes.get("labels", ()) is None and self.labels.frame_index is not None:
            changes["labels"] = row_labels(self.labels.frame_index, None, len(self))[0]
        arguments = {name: x for name, x in vars(self).items() if name[0] != "_"}
        arguments["values"] = Unshared(self.values, arguments.pop("extremes"))
        if "labels" not in changes:
            arguments["labels"] = self.given_labels
        return Table(**arguments | changes)

    def with_notes(self, *notes: Note) -> "Table":
        """Return the same table with more notes."""
        return self._with(notes=(*self.notes, *notes))

    def summary(self) -> str:
        """Give the table's size."""
        text = f" and {counted(len(self.metadata), 'text column')}" if self.metadata else ""
        features = counted(len(self.columns), "feature")
        return f"Table of {self.panel or counted(len(self), 'object')} by {features}{text}"

    def to_dict(self) -> dict[str, Any]:
        """Return the labels, the features and the text columns."""
        body = {**dict(zip(self.columns, dense(self.values).T, strict=True)), **self.metadata}
        return {label_heading(body): self.labels, **body}

    def _refuse_infinity(self) -> None:
        if self.extremes.peak < np.inf:
            return
        rows, columns = (abs(self.values) == np.inf).nonzero()
        raise InputError(
            f"Row {self.labels[rows[0]]!r}, column {self.columns[columns[0]]!r} is infinite. "
            "Give a finite number, or leave the cell missing."
        )


def as_table(data: Any, named: Iterable[Any] = ()) -> Table:
    """Accept a table, an array or a data frame, pivoted if it is long, as features.

    `named` are the values of options that name features. No such column is taken for a code.
    """
    if isinstance(data, Table):
        return data
    if isinstance(data, Result):
        raise InputError(f"This needs a table of objects by features, not {type(data).__name__}.")
    if isinstance(data, str | PathLike):
        raise InputError(f"Got the path {str(data)!r} in place of data. Open it with `read` first.")
    return Table(Frame(data, named=named).table() if is_frame(data) else data)


def column_cells(table: Table, name: str) -> Any:
    """Return a column: an array of numbers, or a tuple of texts."""
    if name in table.metadata:
        return table.metadata[name]
    return dense(table.values[:, [table.columns.positions[name]]])[:, 0]


def side_by_side(columns: Mapping[Any, Any], rows: int) -> Floats:
    """Return some columns of numbers, or none, as a matrix."""
    return np.array([*columns.values()], dtype=np.float64).reshape(-1, rows).T


def label_heading(taken: Mapping[str, Any]) -> str:
    """Return a heading for the column of labels that no other column has."""
    heading = "label"
    while heading in taken:
        heading += "_"
    return heading


def _texts(column: Iterable[Any]) -> tuple[str, ...]:
    cells = tuple(column)
    return cells if set(map(type, cells)) <= {str} else tuple(map(cell_text, cells))


def _own_values(values: Any) -> tuple[Any, Extremes]:
    is_unshared = isinstance(values, Unshared)
    values, known = values if is_unshared else (values, None)
    sparse = sys.modules.get("scipy.sparse")
    if sparse and sparse.issparse(values):
        matrix = sparse.csr_array(values, dtype=np.float64, copy=True)
        matrix.sum_duplicates()
        return matrix, Extremes.of(matrix.data)
    # Real numbers of any type are converted as they are copied.
    is_real = type(values) is np.ndarray and values.dtype.kind in "biuf"
    array = values if is_real else as_floats(values, "A table")
    if array.ndim == 1:
        array = array[:, None]
    if array.ndim != 2:
        raise InputError(f"A table has rows and columns, but this array has shape {array.shape}.")
    # A tensor or a buffer lends its memory as an array does, so only size spares the copy.
    is_ready = array.dtype == np.float64 and array.flags.c_contiguous
    if is_ready and (is_unshared or array.nbytes > COPIED_BYTES):
        return array, known or Extremes.of_rows(array)
    own = np.empty(array.shape)
    return own, Extremes.of_rows(own, array)
