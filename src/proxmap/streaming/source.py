"""A Parquet file, or a folder of them, as parts read one at a time, and which columns to read."""

import json
import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from proxmap.core.columns import Column, are_numbered
from proxmap.core.frames import ARRAY_HEADINGS, cell_text, ordered_levels
from proxmap.core.labels import choose_many, choose_one
from proxmap.core.long import find_pivot
from proxmap.core.missing_codes import NEAR_THE_CODES, MissingCodes
from proxmap.core.result import Note, quoted
from proxmap.core.roles import CHOSEN_LABEL, Roles
from proxmap.core.rules import Decision, Evidence, Role
from proxmap.core.table import Table
from proxmap.core.threads import spans
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError, listed
from proxmap.io.columnar import FAILURES, PANDAS_INDEX, vector_width

_SUFFIXES = (".parquet", ".pq", ".parq")
# These keep superseded files beside the current ones, and only their log tells which is which.
_LOGGED_FORMATS = {
    "_delta_log": "Delta Lake",
    ".hoodie": "Hudi",
    "metadata/*.metadata.json": "Iceberg",
}
#: A part has at most 64 MiB of cells, and few enough rows that an interruption loses little.
PART_CELLS, PART_ROWS = 2**23, 2**18
# Columns are judged by so many first rows, which cost next to nothing to read.
_HEAD_ROWS = 1000
# A larger file is read in a few passes over some columns each, to bound the memory.
_BYTES_AT_ONCE, _MOST_READINGS = 2**28, 8


@dataclass(frozen=True)
class Part:
    """Consecutive rows of one file. Its size and time tell whether the file has changed."""

    path: Path
    #: The file's path within the source.
    name: str
    size: int
    modified: int
    number: int
    first: int
    rows: int

    def read(self, columns: Sequence[str]) -> pl.DataFrame:
        """Read some columns of these rows."""
        with _readable(self.path):
            frame = _rows_of(self.path, self.first, self.rows, columns)
            status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise InputError(f"{self.path} changed while it was read. Run again once it is whole.")
        return frame


@dataclass(frozen=True)
class Head:
    """All that the columns are judged by, before the parts are read."""

    rows: pl.DataFrame
    #: The columns in which pandas or Dask stored an index.
    index: list[str]
    codes: MissingCodes
    #: The columns in which codes stand for missing cells, anywhere in the table.
    coded: list[str]

    def __len__(self) -> int:
        return len(self.rows)


@dataclass(frozen=True)
class Dataset:
    """The parts of a table, in the order of their files' names, and its first rows."""

    path: Path
    parts: list[Part]
    head: Head

    @property
    def rows(self) -> int:
        """The number of rows in all parts."""
        return sum(part.rows for part in self.parts)


def open_dataset(source: str | os.PathLike[str], na_values: Any = None) -> Dataset:
    """Split a file or a folder into parts. Only first rows and those far below zero are read."""
    if (codes := MissingCodes(na_values)).words:
        raise InputError("For Parquet that is read in parts, `na_values` takes numbers only.")
    root = Path(source).resolve()
    parts: list[Part] = []
    head = None
    for path, name in _files(root):
        with _readable(path):
            status, scan = path.stat(), _scan(path)
            if not (rows := scan.select(pl.len()).collect().item()):
                continue
            head = _rows_of(path, 0, _HEAD_ROWS, None) if head is None else head
        size = min(PART_ROWS, PART_CELLS // sum(max(1, vector_width(column)) for column in head))
        parts += [
            Part(path, name, status.st_size, status.st_mtime_ns, number, first, last - first)
            for number, (first, last) in enumerate(spans(rows, size))
        ]
    if head is None:
        raise InputError(f"{source} has no rows. Check that it is the right table.")
    paths = list(dict.fromkeys(part.path for part in parts))
    with _readable(paths[0]):
        pandas = json.loads(pl.read_parquet_metadata(paths[0]).get("pandas", "{}"))
    stored = [*pandas.get("index_columns", []), PANDAS_INDEX]
    index = [name for name in head.columns if name in stored]
    return Dataset(root, parts, Head(head, index, codes, _coded_columns(paths, head, codes)))


def _coded_columns(paths: list[Path], head: pl.DataFrame, codes: MissingCodes) -> list[str]:
    """Apply the rule for codes to whole columns. The files' statistics spare reading most rows."""
    found: dict[str, list[float]] = {}
    for column in (column for column in head if column.dtype.is_numeric()):
        # A column that is seen to go far below zero need not be searched.
        if codes.among(np.append(column.cast(pl.Float64).to_numpy(), codes.wanted)).any():
            found[column.name] = []
    for path in paths if found else ():
        with _readable(path):
            scan = _scan(path)
            schema = scan.collect_schema()
            names = [name for name in found if name in schema and schema[name].is_numeric()]
            where = {name: at for at, name in enumerate(schema)}
            if not (cells := [pl.nth(where[name]) for name in names]):
                continue
            highest = NEAR_THE_CODES if codes.numbers is None else max(codes.wanted)
            low = scan.filter(pl.any_horizontal(cell <= highest for cell in cells))
            are_codes = [cell.cast(pl.Float64).is_in(codes.wanted) for cell in cells]
            both = list(zip(cells, are_codes, strict=True))
            lowest = [pl.when(is_code).then(cell).min() for cell, is_code in both]
            lowest += [pl.when(~is_code).then(cell).min() for cell, is_code in both]
            row = (
                low.select(x.alias(str(at)) for at, x in enumerate(lowest))
                .collect(engine="streaming")
                .row(0)
            )
        for name, value in zip(names * 2, row, strict=True):
            found[name] += [] if value is None else [value]
    return [name for name, lowest in found.items() if codes.among(np.array(lowest)).any()]


@contextmanager
def _readable(path: Path) -> Iterator[None]:
    """Turn what goes wrong in reading a file into an error that names it."""
    try:
        yield
    except (*FAILURES, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path} cannot be read ({cause}). Mend or move it.") from None


def _files(root: Path) -> list[tuple[Path, str]]:
    if not root.exists():
        raise InputError(f"There is no file or folder {root}. Check the path.")
    if not root.is_dir():
        return [(root, root.name)]
    for pattern, kind in _LOGGED_FORMATS.items():
        if any(root.glob(pattern)) or any(root.glob(f"*/{pattern}")):
            raise InputError(
                f"{root} holds a table in the {kind} format, whose files include superseded rows. "
                "Export its current version as plain Parquet, and name that."
            )
    # Writers keep their bookkeeping and their unfinished files under names like these.
    visible = sorted(
        name
        for name in (path.relative_to(root) for path in root.rglob("*") if path.is_file())
        if not any(step.startswith((".", "_")) for step in name.parts)
    )
    if not (names := [name for name in visible if name.suffix.casefold() in _SUFFIXES]):
        found = f", only {listed(visible, 3)}" if visible else ""
        raise InputError(f"{root} holds no .parquet file{found}. Name one file, or another folder.")
    return [(root / name, name.as_posix()) for name in names]


def _rows_of(path: Path, first: int, rows: int, wanted: Sequence[str] | None) -> pl.DataFrame:
    """Read a large file a few columns at a time, since any row brings its whole row group along."""
    scan = _scan(path).slice(first, rows)
    # By position, since polars would take a name such as "*" for a pattern.
    where = {name: position for position, name in enumerate(scan.collect_schema())}
    if absent := [name for name in wanted or () if name not in where]:
        raise InputError(
            f"{path} has no column {listed(absent)}. Give every file the same columns."
        )
    positions = [where[name] for name in dict.fromkeys(where if wanted is None else wanted)]
    readings = min(_MOST_READINGS, path.stat().st_size // _BYTES_AT_ONCE + 1)
    frames = [
        scan.select(pl.nth(positions[start:stop])).collect()
        for start, stop in spans(len(positions), math.ceil(len(positions) / readings))
    ]
    return pl.DataFrame([column for frame in frames for column in frame])


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)


class Feature(NamedTuple):
    """A column, or one element of a column of vectors."""

    name: str
    column: str
    #: The element's position and the vectors' length, for a column of vectors.
    element: tuple[int, int] | None = None


@dataclass(frozen=True)
class Columns:
    """What to read of every part."""

    numeric: tuple[Feature, ...]
    text: tuple[str, ...]
    label: str | None
    notes: tuple[Note, ...]
    roles: tuple[Decision, ...]
    #: The numbers that stand for a missing cell, by column.
    codes: dict[str, list[float]]

    @property
    def names(self) -> list[str]:
        """The features, the numeric ones first."""
        return [*(feature.name for feature in self.numeric), *self.text]

    def read(self, part: Part) -> Table:
        """Read a part's features. Rows are labelled by their number in the file."""
        frame = part.read([*(feature.column for feature in self.numeric), *self.text])
        by_feature = np.empty((len(self.numeric), len(frame)))
        cells: dict[str, np.ndarray] = {}
        with _readable(part.path):
            for row, (_, column, element) in zip(by_feature, self.numeric, strict=True):
                if column not in cells:
                    kind = pl.Array(pl.Float64, element[1]) if element else pl.Float64
                    cells = {column: frame.get_column(column).cast(kind).to_numpy()}
                row[:] = cells[column][:, element[0]] if element else cells[column]
                if column in self.codes:
                    row[np.isin(row, self.codes[column])] = np.nan
            texts = {name: _spelled(frame.get_column(name)) for name in self.text}
        names = [feature.name for feature in self.numeric]
        # A refusal of the gaps quotes their cause.
        notes = quoted(self.notes, "missing-codes")
        return Table(
            by_feature.T,
            columns=names,
            metadata=texts,
            orders=ordered_levels(frame.select(self.text)),
            notes=notes,
        ).numbered_from(part.first + 1)

    def used_by(self, recipe: Recipe) -> "Columns":
        """Leave out the columns that a fitted measure does not read."""
        numeric = tuple(x for x in self.numeric if x.name in recipe.columns.positions)
        return replace(self, numeric=numeric, text=tuple(recipe.text_columns))

    def read_labels(self, part: Part) -> pl.Series | None:
        """Read a part's labels, in the type that the file has."""
        return None if self.label is None else part.read([self.label]).to_series()


def _spelled(column: pl.Series) -> list[str]:
    if column.dtype == pl.Duration:  # which polars does not cast to text
        return list(map(cell_text, column.to_list()))
    return column.cast(pl.String).fill_null("").to_list()


def columns_to_fit(
    known: Head, features: Any, label_column: str | int | None, with_text: bool
) -> Columns:
    """Take the named columns as features, or all that hold numbers and are no codes."""
    head = known.rows
    chosen = [] if features is None else choose_many("features", features, head.columns, "column")
    roles, label, notes = _find_roles(known, label_column, chosen)
    if features is None:
        _refuse_long(roles)
        chosen = sorted(roles.of(Role.FEATURE) + roles.of(Role.TEXT))
        if codes := [head.columns[at] for at in roles.of(Role.IDENTIFIER)]:
            text = f"Left out as codes: {listed(codes)}. To use them, name them in `features`."
            notes.append(Note("code-columns", text))
    wanted = [head.columns[at] for at in chosen]
    numeric = [feature for name in wanted for feature in _features_of(head.get_column(name))]
    others = [name for name in wanted if not _features_of(head.get_column(name))]
    texts = [name for name in others if with_text and not head.get_column(name).dtype.is_nested()]
    if unused := [name for name in others if name not in texts]:
        text = (
            f"These hold no numbers, and text counts only if `measure` is gower: {listed(unused)}."
        )
        if features is not None or not numeric + texts:
            raise InputError(f"{text} Name columns of numbers in `features`.")
        notes.append(Note("text-left-out", text))
    if not numeric and not texts:
        raise InputError(f"No feature is left among {listed(head.columns)}. Set `features`.")
    return _columns(known, numeric, texts, roles, label, notes)


def _refuse_long(roles: Roles) -> None:
    try:
        is_long = find_pivot(roles, None, None) is not None
    except InputError:
        is_long = True
    if is_long:
        raise InputError(
            "The table has a row for each value, and not for each object. Read it whole, which "
            "pivots it, or name its column of numbers in `features` to keep the rows as objects."
        )


def _columns(
    known: Head,
    numeric: Sequence[Feature],
    texts: Sequence[str],
    roles: Roles,
    label: str | None,
    notes: list[Note],
) -> Columns:
    coded = [feature.column for feature in numeric if feature.column in known.coded]
    said, codes = (*notes, *known.codes.notes(coded)), dict.fromkeys(coded, known.codes.wanted)
    return Columns(tuple(numeric), tuple(texts), label, said, tuple(roles.decisions()), codes)


def columns_to_place(known: Head, recipe: Recipe, label_column: str | int | None) -> Columns:
    """Find a fitted table's features by name or, if it had no names, by position."""
    head = known.rows
    available = {f.name: f for column in head for f in _features_of(column)}
    absent = [name for name in recipe.columns if name not in available]
    if absent and are_numbered(recipe.table_columns):
        found = columns_to_fit(known, None, label_column, with_text=False)
        if len(found.numeric) == len(recipe.table_columns):
            by_name = dict(zip(recipe.table_columns, found.numeric, strict=True))
            numeric = (Feature(x, by_name[x].column, by_name[x].element) for x in recipe.columns)
            return replace(found, numeric=tuple(numeric))
    if absent := absent + [name for name in recipe.text_columns if name not in head.columns]:
        raise InputError(
            f"The table has no values for {listed(absent)}. Its columns are "
            f"{listed(head.columns)}. Name the columns as in the fitted table."
        )
    chosen = tuple(available[name] for name in recipe.columns)
    used = [*(feature.column for feature in chosen), *recipe.text_columns]
    roles, label, notes = _find_roles(known, label_column, list(map(head.get_column_index, used)))
    return _columns(known, chosen, recipe.text_columns, roles, label, notes)


def _find_roles(
    known: Head, label_column: str | int | None, features: list[int]
) -> tuple[Roles, str | None, list[Note]]:
    """Return the roles, and the column of labels with its note. A stored index counts as first."""
    head = known.rows
    columns = [_described(series, place) for place, series in enumerate(head)]
    columns.sort(key=lambda column: column.name not in known.index)
    for column in columns[: len(known.index)]:
        column.is_index = column.may_label = True
    roles = Roles(columns, Evidence.STRONG, features)
    if label_column is None:
        roles.find_label(wants_key=True)
    elif str(label_column) != "0" or "0" in head.columns:
        place = choose_one("label_column", label_column, head.columns, "column")
        roles.set_label(place, CHOSEN_LABEL)
    label = None if roles.label is None else head.columns[roles.label]
    note = Note("label-column", f"Column {label!r} gives the labels; see `label_column`.")
    return roles, label, [note] if label is not None and label_column is None else []


def _described(series: pl.Series, place: int) -> Column:
    is_code = series.dtype.is_integer() and series.name not in ARRAY_HEADINGS
    return Column(
        name=series.name,
        place=place,
        holds="numbers" if _features_of(series) else "text",
        length=len(series),
        cells=lambda rows: list(map(cell_text, series[rows].to_list())),
        numbers=lambda: (
            np.empty(0) if series.dtype.is_nested() else series.cast(pl.Float64).to_numpy()
        ),
        is_measured=not is_code,
        may_label=is_code or series.dtype == pl.String,
    )


def _features_of(column: pl.Series) -> list[Feature]:
    width = vector_width(column)
    kind = column.dtype.inner if width else column.dtype  # type: ignore[attr-defined]
    if not (kind.is_numeric() or kind == pl.Boolean or _spells_numbers(column)):
        return []
    elements = [Feature(f"{column.name} {at + 1}", column.name, (at, width)) for at in range(width)]
    return elements or [Feature(column.name, column.name)]


def _spells_numbers(column: pl.Series) -> bool:
    """Whether a column of text holds measurements. Whole numbers kept as text are codes."""
    if column.dtype != pl.String:
        return False
    numbers = column.cast(pl.Float64, strict=False)
    return numbers.null_count() == column.null_count() and bool((numbers % 1 > 0).any())
