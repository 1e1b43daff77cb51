"""A Parquet file, or a folder of them, as parts that are read one at a time."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import polars as pl

from proxmap.errors import InputError, listed
from proxmap.runtime.threads import spans

_SUFFIXES = (".parquet", ".pq", ".parq")
#: A part has at most so many cells, and so many rows.
PART_CELLS, PART_ROWS = 2**23, 2**18
_HEAD_ROWS = 1000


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

    def read(self, columns: Sequence[pl.Expr]) -> pl.DataFrame:
        """Read some columns of these rows."""
        with reading(self.path):
            frame = _scan(self.path).slice(self.first, self.rows).select(columns).collect()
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
            head = scan.head(_HEAD_ROWS).collect() if head is None else head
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
    lengths = column.list.len().drop_nulls().unique() if column.dtype == pl.List else []
    return int(lengths[0]) if len(lengths) == 1 else 0


@contextmanager
def reading(path: Path) -> Iterator[None]:
    """Turn what goes wrong in reading a file into an error that names it."""
    try:
        yield
    except pl.exceptions.ColumnNotFoundError as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{path} lacks a column ({cause}). Give every file the same.") from None
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).splitlines()[0][:200]
        raise InputError(f"{path} cannot be read as Parquet ({cause}). Mend or move it.") from None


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


def _scan(path: Path) -> pl.LazyFrame:
    return pl.scan_parquet(path, glob=False, hive_partitioning=False)
