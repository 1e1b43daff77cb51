"""The options of `read`, and the limits of what it takes."""

import codecs
import sys
from dataclasses import make_dataclass
from typing import Any

from proxmap.core.columns import Keys
from proxmap.core.dissimilarities import Dissimilarities, from_similarities
from proxmap.core.graphs import shortest_paths
from proxmap.core.memory import require_memory
from proxmap.core.sorts import from_cooccurrences
from proxmap.errors import InputError, check_choice, check_count
from proxmap.options import ReadOptions, declared
from proxmap.values import Choice

#: The choice of `similarity` that insists on dissimilarities.
NO_SIMILARITY = "none"
#: The choice of `similarity` for counts, which have no top.
COUNTS = "cooccurrence"
#: The separator that stands for any run of blanks.
SPACES = " "
_MARKS = {"tab": "\t", "\\t": "\t", "space": SPACES, "comma": ",", "semicolon": ";", "point": "."}
#: The limits that the manual states, beyond which reading whole is the wrong tool.
FILE_BYTES = 4 * 2**30
COLUMNS = 100_000
UNPACKED_WORKBOOK_BYTES = 2**30
SHEET_CELLS = 50_000_000
#: A rectangle of more cells than this is refused if under 1% of them hold anything.
SPARSE_CELLS = 5_000_000

USE_PARQUET = "Save the table as Parquet and map it in parts, or read a sample of its rows."


_DECLARED = declared(ReadOptions)
_Fields: Any = make_dataclass(
    "_Fields",
    [*((name, Any, each.default) for name, each in _DECLARED.items()), ("keys", Keys | None, None)],
)


class Options(_Fields):
    """The options of `read`, checked. None leaves a choice to the reader.

    `keys` is no option, but what the metadata offers to join by.
    """

    separator: str | None
    decimal: str | None
    header: int | None

    def __init__(self, **given: Any) -> None:
        super().__init__(**given)
        self.separator = _MARKS.get(str(self.separator).lower(), self.separator)
        self.decimal = _MARKS.get(str(self.decimal).lower(), self.decimal)
        for name, option in _DECLARED.items():
            if isinstance(option.kind, Choice) and (value := getattr(self, name)) is not None:
                option.kind.check(name, value)
        if self.decimal is not None:
            check_choice("decimal", self.decimal, (".", ","))
        if self.header is not None:
            self.header = check_count("header", self.header, lowest=0)
        if self.top is not None and self.rule is None:
            raise InputError("`top` is the top of a scale of similarities: set `similarity` too.")
        if self.top is not None and self.rule == COUNTS:
            raise InputError("`top` has no effect on counts of co-occurrence.")
        if self.lengths and self.similarity:
            raise InputError(
                "A graph takes no `similarity`. For strengths, `lengths` is reciprocal."
            )
        if self.rule and self.zero_negatives:
            raise InputError("`zero_negatives` is for dissimilarities: leave out `similarity`.")
        mark = self.separator
        if mark is not None and (not isinstance(mark, str) or len(mark) != 1 or mark in '"\r\n'):
            raise InputError(f"`separator` must be one character, tab or space, not {mark!r}.")
        try:
            codecs.lookup(self.encoding or "utf-8")
        except (LookupError, TypeError, ValueError):
            raise InputError(
                f"`encoding` cannot be {self.encoding!r}. Use a name such as utf-8 or cp1250."
            ) from None

    @property
    def rule(self) -> str | None:
        """The rule that converts similarities, if the values are such."""
        return None if self.similarity == NO_SIMILARITY else self.similarity

    @property
    def for_matrices(self) -> str | None:
        """The first option given that makes sense only for a matrix or a list of pairs."""
        if self.kind in ("matrix", "pairs"):
            return "kind"
        names = ("similarity", "lengths", "ignore_diagonal", "zero_negatives")
        return next((name for name in names if getattr(self, name)), None)

    def dissimilarities(
        self, values: Any, labels: list[str] | None = None, top: float | None = None
    ) -> Dissimilarities:
        """Apply the options for matrices to one. `top` stands in for a top that was not given."""
        if self.lengths:
            return shortest_paths(values, lengths=self.lengths, labels=labels)
        if self.rule == COUNTS:
            return from_cooccurrences(values, labels=labels, asymmetry=self.asymmetry)
        if self.rule:
            top = top if self.top is None else self.top
            return from_similarities(
                values, self.rule, top=top, labels=labels, asymmetry=self.asymmetry
            )
        return Dissimilarities(
            values,
            labels,
            asymmetry=self.asymmetry,
            ignore_diagonal=self.ignore_diagonal,
            zero_negatives=self.zero_negatives,
        )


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
