"""A Parquet file, or a folder of them, as parts that are read one at a time."""

import math
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from proxmap.core.threads import spans
from proxmap.errors import InputError, listed

_SUFFIXES = (".parquet", ".pq", ".parq")
#: A part has at most so many cells, and so many rows.
PART_CELLS, PART_ROWS = 2**23, 2**18
_HEAD_ROWS = 1000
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
        with reading(self.path):
            frame = _rows_of(self.path, self.first, self.rows, columns)
            status = self.path.stat()
        if (status.st_size, status.st_mtime_ns) != (self.size, self.modified):
            raise InputError(f"{self.path} changed while it was read. Run again once it is whole.")
        return frame


@dataclass(frozen=True)
class Source:
    """The parts of a table, in the order of their files' names, and its first rows."""

    path: Path
    parts: list[Part]
    head: pl.DataFrame

    @property
    def rows(self) -> int:
        """The number of rows in all parts."""
        return sum(part.rows for part in self.parts)


def open_source(source: str | os.PathLike[str]) -> Source:
    """Split a file or a folder into parts. Only footers and a few rows are read."""
    root = Path(source).resolve()
    parts: list[Part] = []
    head = None
    for path, name in _files(root):
        with reading(path):
            status, scan = path.stat(), _scan(path)
            if not (rows := scan.select(pl.len()).collect().item()):
                continue
            head = _rows_of(path, 0, _HEAD_ROWS, None) if head is None else head
        size = min(PART_ROWS, PART_CELLS // sum(max(1, width_of(column)) for column in head))
        parts += [
            Part(path, name, status.st_size, status.st_mtime_ns, number, first, last - first)
            for number, (first, last) in enumerate(spans(rows, size))
        ]
    if head is None:
        raise InputError(f"{source} has no rows. Check that it is the right table.")
    return Source(root, parts, head)


def width_of(column: pl.Series) -> int:
    """Return the length of a column's vectors, or 0 if it holds none of one length."""
    if isinstance(column.dtype, pl.Array):
        return column.dtype.size
    if column.dtype != pl.List:
        return 0
    lengths = column.list.len().drop_nulls().unique()
    return int(lengths[0]) if len(lengths) == 1 else 0


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what goes wrong in reading a file into an error that names it."""
    try:
        yield
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0][:200]
        raise InputError(f"{path} cannot be read ({cause}). Mend or move it.") from None


def _files(root: Path) -> list[tuple[Path, str]]:
    if not root.exists():
        raise InputError(f"There is no file or folder {root}. Check the path.")
    if not root.is_dir():
        return [(root, root.name)]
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
