"""Tables, records, matrices and maps as the text that other programs read.

Each writer yields its text in pieces. Numbers keep every digit, so they read back exactly.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from os import PathLike, fspath
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from proxmap import __version__
from proxmap.analysis.section import Record
from proxmap.analysis.tables import Columns, row_count
from proxmap.core import progress
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.result import Note
from proxmap.core.table import label_heading
from proxmap.core.threads import spans
from proxmap.errors import InputError, counted, listed

if TYPE_CHECKING:
    from proxmap.scaling.result import Map

#: Raised when a key is removed or changes its meaning, not when one is added.
FORMAT_VERSION = 2
#: The largest matrix that is written.
MOST_OBJECTS = 50_000
_CELLS_PER_PIECE = 1_000_000
# From here on, polars formats numbers in less time than its import takes.
_MANY_NUMBERS = 150_000
# What a spreadsheet would run, with any apostrophes that an earlier guard or the user put first.
_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_HARMLESS = re.compile(r"[+-](\d*\.?\d+)?")
_SPECIAL = re.compile(r'[,;\t"\r\n]')


class CsvStyle(NamedTuple):
    """The marks of a CSV file."""

    separator: str
    decimal: str
    opening: str = ""


CSV_STYLES = {
    "comma": CsvStyle(",", "."),
    # Meant for spreadsheets, which need the byte order mark to see UTF-8.
    "semicolon": CsvStyle(";", ",", "\ufeff"),
    "tab": CsvStyle("\t", "."),
}


def table_csv(columns: Columns, style: str = "comma") -> Iterator[str]:
    """Yield a table as CSV, in which no text is a formula."""
    marks, rows = CSV_STYLES[style], row_count(columns)
    yield marks.opening + marks.separator.join(_text_cells(list(columns))) + "\n"
    for start, stop in spans(rows, _CELLS_PER_PIECE // len(columns)):
        block = [column[start:stop] for column in columns.values()]
        if rows < _MANY_NUMBERS:
            cells = [_cells(column, marks, rows * len(block)) for column in block]
            yield "\n".join(map(marks.separator.join, zip(*cells, strict=True))) + "\n"
        else:
            yield _many_rows(block, marks)
        progress.report("Writing", stop, rows)


def json_text(record: Record, notes: Iterable[Note]) -> str:
    """Write strict JSON, in which NaN and infinity are null, with one top-level key a line."""
    whole = {"format_version": FORMAT_VERSION, "proxmap_version": __version__, **record}
    whole["notes"] = [{"code": note.code, "text": note} for note in notes]
    lines = (
        f"  {json.dumps(key)}: {json.dumps(_plain(value), allow_nan=False)}"
        for key, value in whole.items()
    )
    return "{\n" + ",\n".join(lines) + "\n}\n"


def refuse_huge_matrix(d: Dissimilarities) -> None:
    """Refuse a matrix whose text would fill a disk."""
    if len(d) > MOST_OBJECTS:
        raise InputError(
            f"The matrix of {len(d):,} objects would take {19 * len(d) ** 2 / 1e9:,.0f} GB as "
            f"text; the limit is {MOST_OBJECTS:,} objects. Map or group the table itself."
        )


def matrix_csv(d: Dissimilarities, style: str = "comma") -> Iterator[str]:
    """Yield the square matrix as CSV. A missing pair is an empty cell."""
    marks, names = CSV_STYLES[style], _text_cells(d.labels)
    yield marks.opening + marks.separator.join([label_heading(d.labels.positions), *names]) + "\n"
    yield from _matrix_rows(d, names, marks)


def matrix_qiime(d: Dissimilarities) -> Iterator[str]:
    """Yield the square matrix as QIIME and scikit-bio's "lsmat" have it."""
    _refuse_gaps(d, "QIIME")
    names = _identifiers(d.labels, r"[^\S ]|^[ #]| $", "QIIME")
    yield "\t".join(["", *names]) + "\n"
    yield from _matrix_rows(d, names, CSV_STYLES["tab"])


def matrix_phylip(d: Dissimilarities) -> Iterator[str]:
    """Yield the square matrix in PHYLIP's format; white space in a label becomes "_"."""
    _refuse_gaps(d, "PHYLIP")
    names = _identifiers(d.labels, r"\s|^$", "PHYLIP")
    yield f"{len(d)}\n"
    # Padded, short names also suit programs that take exactly ten characters for the name.
    yield from _matrix_rows(d, [name.ljust(10) for name in names], CsvStyle(" ", "."))


def ordination(fitted: "Map") -> Iterator[str]:
    """Yield a map in scikit-bio's ordination format.

    A map that is not classical has no eigenvalues, so its axes' sums of squares stand for them.
    """
    tabs, coordinates = CSV_STYLES["tab"], fitted.coordinates
    count, dims = coordinates.shape
    names = _identifiers(fitted.labels, r"[^\S ]|^ | $|^$", "ordination")
    squares = getattr(fitted, "axis_eigenvalues", (coordinates**2).sum(axis=0))
    shares = squares / (squares.sum() or 1) * getattr(fitted, "share_positive", 1)
    values, proportions = _number_rows(np.array([squares, shares]), tabs, 0)
    yield f"Eigvals\t{dims}\n{values}\n\nProportion explained\t{dims}\n{proportions}\n\n"
    yield f"Species\t0\t0\n\nSite\t{count}\t{dims}\n"
    yield _named_rows(names, _number_rows(coordinates, tabs, coordinates.size), tabs)
    yield "\nBiplot\t0\t0\n\nSite constraints\t0\t0\n"


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray | np.generic):
        is_ready = value.dtype.kind in "biu" or (
            value.dtype.kind == "f" and np.isfinite(value).all()
        )
        return value.tolist() if is_ready else _plain(value.tolist())
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if hasattr(value, "_asdict"):
        return _plain(value._asdict())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [item if isinstance(item, str) else _plain(item) for item in value]
    # An option given as an object, such as a function or a data frame.
    return fspath(value) if isinstance(value, PathLike) else f"<{type(value).__name__}>"


def _matrix_rows(d: Dissimilarities, names: Sequence[str], marks: CsvStyle) -> Iterator[str]:
    n = len(d)
    for start, stop in spans(n, _CELLS_PER_PIECE // n):
        block = d.block(np.arange(start, stop), np.arange(n))
        yield _named_rows(names[start:stop], _number_rows(block, marks, n * n), marks)
        progress.report("Writing", stop, n)


def _named_rows(names: Sequence[str], rows: list[str], marks: CsvStyle) -> str:
    return "\n".join(map(marks.separator.join, zip(names, rows, strict=True))) + "\n"


def _cells(column: Any, marks: CsvStyle, total: int) -> Sequence[str]:
    if isinstance(column[0], str):
        return _text_cells(column)
    # Only fractions are slow to spell.
    numbers = np.asarray(column)[:, None]
    return _number_rows(numbers, marks, total if numbers.dtype == np.float64 else 0)


def _many_rows(columns: list[Any], marks: CsvStyle) -> str:
    """Have polars write whole rows, once their texts are guarded and quoted."""
    import polars

    series = []
    for at, cells in enumerate(columns):
        if not isinstance(cells[0], str):
            series.append(polars.Series(str(at), np.asarray(cells), nan_to_null=True))
            continue
        texts = polars.Series(str(at), cells, polars.String)
        if texts.str.contains(f"^{_FORMULA.pattern}|{_SPECIAL.pattern}").any():
            texts = polars.Series(str(at), _text_cells(cells), polars.String)
        series.append(texts)
    return polars.DataFrame(series).write_csv(
        include_header=False,
        separator=marks.separator,
        decimal_comma=marks.decimal == ",",
        quote_style="never",
    )


def _number_rows(block: Any, marks: CsvStyle, total: int) -> list[str]:
    """Format each row of a block that is part of `total` numbers."""
    if total < _MANY_NUMBERS:
        text = "\n".join(marks.separator.join(map(repr, row)) for row in block.tolist())
        text = text.replace("nan", "")
    else:
        import polars

        frame = polars.from_numpy(block, orient="row")
        text = frame.write_csv(include_header=False, separator=marks.separator, quote_style="never")
        text = text.removesuffix("\n").replace("NaN", "")
    return text.replace(".", marks.decimal).split("\n")


def _text_cells(texts: Sequence[str]) -> Sequence[str]:
    """Guard and quote texts. Nearly always one look at all of them shows that none needs it."""
    joined = "\0" + "\0".join(texts)
    if not any(mark in joined for mark in [*',;\t"\r\n', *(f"\0{sign}" for sign in "'=+-@")]):
        return texts
    return [_text_cell(text) for text in texts]


def _text_cell(text: str) -> str:
    if _FORMULA.match(text) and not _HARMLESS.fullmatch(text):
        text = "'" + text
    # Every separator is quoted in every style: a spreadsheet may split on another than ours.
    return '"' + text.replace('"', '""') + '"' if _SPECIAL.search(text) else text


def _identifiers(labels: Sequence[str], forbidden: str, form: str) -> list[str]:
    """Put "_" for the characters that a format cannot hold."""
    pattern = re.compile(forbidden)
    names = [pattern.sub("_", label) for label in labels]
    if len(set(names)) < len(names):
        twice = [name for name, count in Counter(names).items() if count > 1]
        raise InputError(
            f"With _ for their white space, as the {form} format needs, several labels become "
            f"{listed(twice)}. Rename them, or set `format` to csv."
        )
    return names


def _refuse_gaps(d: Dissimilarities, form: str) -> None:
    if d.missing_pairs:
        raise InputError(
            f"The {form} format cannot hold a missing pair, and the matrix lacks "
            f"{counted(d.missing_pairs, 'pair')}. Set `format` to csv."
        )
