"""How much a file may hold. Each limit lies far above real use, and is checked before the work."""

import sys

from proxmap.errors import InputError
from proxmap.runtime.memory import require_memory

FILE_BYTES = 4 * 2**30
COLUMNS = 100_000
UNPACKED_WORKBOOK_BYTES = 2**30
SHEET_CELLS = 50_000_000
#: A rectangle of more cells than this is refused if under 1% of them hold anything.
SPARSE_CELLS = 5_000_000

USE_PARQUET = "Save the table as Parquet and map it in parts, or read a sample of its rows."


def check_shape(rows: int, columns: int, bytes_per_cell: int) -> None:
    """Refuse a grid that has too many columns or would not fit in memory."""
    if columns > COLUMNS:
        raise InputError(
            f"There are {columns:,} columns, and the limit is {COLUMNS:,}. Check the `separator` "
            "and the line ends, or pass the data to `Table` as an array or a sparse matrix."
        )
    what = f"Reading {rows:,} rows of {columns:,} columns"
    require_memory(bytes_per_cell * rows * columns, what, USE_PARQUET)


def has_address_space(needed: int) -> bool:
    """Whether a cap on address space, as ``ulimit -v`` sets, leaves room for so many bytes."""
    if sys.platform == "win32":
        return True
    import resource

    cap = resource.getrlimit(resource.RLIMIT_AS)[0]
    return cap == resource.RLIM_INFINITY or cap >= needed


def is_mostly_void(cells: int, filled: int) -> bool:
    """Whether a stray cell stretches a small table to a huge rectangle."""
    return cells > SPARSE_CELLS and 100 * filled < cells
