"""Where the result of a one-step command goes, and in which form."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path

from proxmap.cli import terminal
from proxmap.cli.request import Given, refuse
from proxmap.core.result import Note
from proxmap.errors import InputError
from proxmap.io.writing import Destination, write_text
from proxmap.report.exchange import table_csv
from proxmap.report.summary import Record, json_text
from proxmap.report.tables import Columns

_FORMAT_OF_ENDING = {
    ".json": "json",
    ".parquet": "parquet",
    ".phy": "phylip",
    ".phylip": "phylip",
    ".dist": "phylip",
}
_OTHER_ENDINGS = {".xlsx", ".xls", ".ods", ".html", ".png", ".svg", ".pdf", ".npy", ".gz", ".zip"}


class OutputFile:
    """One file of results, checked before the work starts and written whole after it."""

    def __init__(self, name: str, inputs: Iterable[Path]) -> None:
        self.path = Path(name)
        if self.path.is_dir() or name.endswith("/"):
            raise InputError(
                f"{name} is a folder. Name a file, such as {self.path / 'result.csv'}."
            )
        self._destination = Destination(self.path.parent, inputs)
        self._is_stream = self.path.is_char_device() or self.path.is_fifo()
        if not self._is_stream:
            self._destination.check([self.path.name])

    @contextmanager
    def writing(self) -> Iterator[Path]:
        """Yield the path to write to."""
        if self._is_stream:
            yield self.path
            return
        with self._destination.staging() as stage:
            yield stage / self.path.name


class Output:
    """The options `output`, `format`, `csv_style`, `json` and `explain`, taken out of `given`.

    Attributes
    ----------
    format : str or None
        The form of the data, in the file or on standard output; None where only text is printed.
    """

    def __init__(
        self, given: Given, inputs: Iterable[Path], formats: str, default: str | None = None
    ) -> None:
        name = given.pop("output", None)
        path = None if name in (None, "-") else Path(name)
        self.format: str | None = given.pop("format", None)
        if path is None and "as_json" in given:
            if self.format not in (None, "json"):
                raise InputError("`json` and `format` both ask for standard output. Give `output`.")
            self.format = "json"
        elif path is not None:
            self.format = self.format or _format_of(path, formats.split())
        elif name == "-" or "csv_style" in given:
            self.format = self.format or "csv"
        self.format = self.format or default
        if self.format != "csv":
            refuse(given, "csv_style", f"on the format {self.format}")
        if "as_json" in given or (self.format and path is None):
            refuse(given, "explain", "when standard output holds data for a program")
        if self.format == "parquet" and path is None:
            raise InputError("Parquet goes to a file. Name one with `output`.")
        is_tsv = path is not None and path.suffix.casefold() == ".tsv"
        self.csv_style: str = given.pop("csv_style", "tab" if is_tsv else "comma")
        self.explain: bool = given.pop("explain", False)
        self._as_json: bool = given.pop("as_json", False)
        self.file = None if path is None else OutputFile(name, inputs)

    def deliver(
        self,
        *,
        notes: Iterable[Note],
        table: Callable[[], Columns],
        record: Callable[[], Record],
        text: Callable[[int | None], list[str]],
        pieces: Iterable[str] | None = None,
    ) -> None:
        """Write and print a result, making only the forms of it that were asked for.

        `text` is told how many rows to show. `pieces` is the data in a format of the command's own.
        """
        notes = tuple(dict.fromkeys(notes))
        if self.format == "json":
            pieces = [json_text(record(), notes)]
        elif self.format == "csv" and pieces is None:
            pieces = table_csv(table(), self.csv_style)
        # The file comes first, so that it is written even if nobody reads on.
        if self.file is not None:
            with self.file.writing() as path:
                if pieces is None:
                    _write_parquet(table(), path)
                else:
                    write_text(path, pieces)
        terminal.show_notes(notes)
        if self.file is not None:
            terminal.remark("Wrote", str(self.file.path))
        if self.file is None and pieces is not None:
            terminal.send(pieces)
        elif self._as_json:
            terminal.send([json_text(record(), notes)])
        else:
            terminal.show(text(terminal.shown_rows() if self.file is None else 10))


def _format_of(path: Path, formats: list[str]) -> str:
    ending = path.suffix.casefold()
    found = _FORMAT_OF_ENDING.get(ending, "csv")
    if found not in formats or ending in _OTHER_ENDINGS:
        raise InputError(
            f"This command writes no {ending} file, but {', '.join(formats)}: see `format`. "
            "For a workbook, a page and figures, use 'proxmap analyze'."
        )
    return found


def _write_parquet(columns: Columns, path: Path) -> None:
    import polars

    plain = {
        name: list(cells) if isinstance(cells, tuple) else cells for name, cells in columns.items()
    }
    # Through memory, so that a full disk is an OSError and not one of polars' own.
    polars.DataFrame(plain).write_parquet(buffer := BytesIO())
    path.write_bytes(buffer.getbuffer())
