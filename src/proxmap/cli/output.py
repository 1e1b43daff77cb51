"""Where the result of a command goes, and in which form."""

import filecmp
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING

from proxmap.cli import terminal
from proxmap.cli.request import Request
from proxmap.errors import InputError
from proxmap.io.writing import Destination, write_text, written_whole

if TYPE_CHECKING:
    from proxmap.analysis.section import Step
    from proxmap.analysis.tables import Columns
    from proxmap.scaling.result import Map

_FORMAT_OF_ENDING = {
    ".json": "json",
    ".parquet": "parquet",
    ".xlsx": "xlsx",
    ".phy": "phylip",
    ".phylip": "phylip",
    ".dist": "phylip",
}
_OTHER_ENDINGS = {".xls", ".ods", ".html", ".png", ".svg", ".pdf", ".npy", ".gz", ".zip"}
_FILE_ENDINGS = {".csv", ".xlsx", ".html", ".json", ".png", ".svg", ".pdf"}
_BINARY = {"parquet": "Parquet", "xlsx": "A workbook"}
# Where the table goes to a file, so many of its rows are printed as well.
_ECHOED_ROWS = 10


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
    """What `output`, `format`, `csv_style`, `json` and `explain` ask for.

    Attributes
    ----------
    format : str or None
        The form of the data, in the file or on standard output; None where only text is printed.
    """

    def __init__(
        self,
        request: Request,
        formats: str,
        *,
        default: str | None = None,
        also: Iterable[Path] = (),
    ) -> None:
        name, self._request = request.output, request
        path = None if name in (None, "-") else Path(name)
        self.format: str | None = request.format
        if path is None and request.json:
            if self.format not in (None, "json"):
                raise InputError("`json` and `format` both ask for standard output. Give `output`.")
            self.format = "json"
        elif path is not None:
            self.format = self.format or _format_of(path, formats.split())
        elif name == "-" or request.csv_style:
            self.format = self.format or "csv"
        # The working is for a person, who then gets text in place of data.
        self.format = self.format or (None if request.explain else default)
        if self.format != "csv":
            request.refuse("csv_style", reason=f"on the format {self.format}")
        if self.format and path is None:
            request.refuse("explain", reason="when standard output holds data for a program")
        if self.format in _BINARY and path is None:
            raise InputError(f"{_BINARY[self.format]} goes to a file. Name one with `output`.")
        is_tsv = path is not None and path.suffix.casefold() == ".tsv"
        self.csv_style: str = request.csv_style or ("tab" if is_tsv else "comma")
        self._file = None if path is None else OutputFile(name, [*request.inputs, *also])

    def deliver(self, step: "Step", pieces: Iterable[str] | None = None) -> None:
        """Write and print a result. `pieces` is the data in a format of the command's own."""
        from proxmap.analysis.tables import titled
        from proxmap.analysis.working.layout import set_out
        from proxmap.report.exchange import json_text, table_csv

        notes = tuple(dict.fromkeys(step.notes))
        working = list(set_out(step.working())) if self._request.explain else []
        if self.format == "json":
            pieces = [json_text(step.record(), notes)]
        elif self.format == "csv" and pieces is None:
            pieces = table_csv(step.table(), self.csv_style)
        # The file comes first, so that it is written even if nobody reads on.
        if self._file is not None:
            with self._file.writing() as path:
                if pieces is not None:
                    write_text(path, pieces)
                elif self.format == "parquet":
                    _write_parquet(step.table(), path)
                else:
                    from proxmap.report.workbook import write_step

                    write_step(step, path)
        elif pieces is not None:
            for heading, remark in step.remarks.items():
                terminal.remark(heading, remark)
        terminal.show_notes(notes)
        if self._file is not None:
            terminal.remark("Wrote", str(self._file.path))
        if self._file is None and pieces is not None:
            terminal.send(pieces)
        elif self._request.json:
            terminal.send([json_text(step.record(), notes)])
        else:
            text = step.text(_ECHOED_ROWS if self._file else terminal.shown_rows())
            verdict = titled("Verdict", terminal.as_flags(step.verdict)) if step.verdict else []
            terminal.show([*working, "", *text, *verdict])


def map_file(request: Request, results: Iterable[Path]) -> OutputFile | None:
    """Check the file of `save_map` before the work starts."""
    if (name := request.save_map) is None:
        return None
    if name == "-" or Path(name).resolve() in [path.resolve() for path in results]:
        raise InputError(f"Other results go to {name}. Give `save_map` a file of its own.")
    return OutputFile(name, request.inputs)


def save(fitted: "Map", file: OutputFile | None) -> None:
    """Save the map, if that was asked for."""
    if file is None:
        return
    from proxmap.scaling.storage import save_map

    with file.writing() as path:
        save_map(fitted, path)
    terminal.remark("Wrote", str(file.path))


def _format_of(path: Path, formats: list[str]) -> str:
    ending = path.suffix.casefold()
    found = _FORMAT_OF_ENDING.get(ending, "csv")
    if found not in formats or ending in _OTHER_ENDINGS:
        raise InputError(
            f"This command writes no {ending} file, but {', '.join(formats)}: see `format`. "
            "For a page and figures, use 'proxmap analyze'."
        )
    return found


def _write_parquet(columns: "Columns", path: Path) -> None:
    import polars

    from proxmap.core.result import as_lists

    # Through memory, so that a full disk is an OSError and not one of polars' own.
    polars.DataFrame(as_lists(columns)).write_parquet(buffer := BytesIO())
    path.write_bytes(buffer.getbuffer())


def output_folder(name: str | None, source: str | list[str]) -> Path:
    """Return the folder of an analysis: the one named, or one named after the first file."""
    if name == "-":
        raise InputError("`output` is a folder. For the summary on standard output, use `json`.")
    if name and Path(name).suffix.casefold() in _FILE_ENDINGS and not Path(name).exists():
        raise InputError(
            f"`output` names a folder, which gets the tables, the workbook and the report, and "
            f"{name} looks like a file. Try {Path(name).with_suffix('')}."
        )
    first = source if isinstance(source, str) else source[0]
    return Path(name or f"{'stdin' if first == '-' else Path(first).stem}-proxmap")


def write_copy(bundled: Path, target: Path) -> None:
    """Write a copy that is the user's own from then on, and so is never replaced."""
    if target.is_file() and filecmp.cmp(bundled, target, shallow=False):
        return
    if os.path.lexists(target):
        raise InputError(f"Will not overwrite {target}. Move it, or name another with `output`.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(target) as draft:
        draft.write_bytes(bundled.read_bytes())
