"""The option --save-map."""

from collections.abc import Iterable
from pathlib import Path

from proxmap.cli import terminal
from proxmap.cli.output import OutputFile
from proxmap.cli.request import Given
from proxmap.errors import InputError
from proxmap.scaling.result import Map


def map_file(given: Given, inputs: Iterable[Path], results: Iterable[Path]) -> OutputFile | None:
    """Take out the option, and check its file before the work starts."""
    if (name := given.pop("save_map", None)) is None:
        return None
    if name == "-" or Path(name).resolve() in [path.resolve() for path in results]:
        raise InputError(f"Other results go to {name}. Give `save_map` a file of its own.")
    return OutputFile(name, inputs)


def save(fitted: Map, file: OutputFile | None) -> None:
    """Save the map, if that was asked for."""
    if file is None:
        return
    from proxmap.scaling.storage import save_map

    with file.writing() as path:
        save_map(fitted, path)
    terminal.remark("Wrote", str(file.path))
