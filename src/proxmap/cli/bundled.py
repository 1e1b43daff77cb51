"""The command example."""

import filecmp
import os
import textwrap
from pathlib import Path

from proxmap.cli import terminal
from proxmap.cli.request import Given, refuse
from proxmap.errors import InputError
from proxmap.examples import EXAMPLES, example_path
from proxmap.io.writing import written_whole


def run_example(given: Given) -> None:
    """List the data sets, or copy one out."""
    if "name" not in given:
        refuse(given, "output", "without the name of an example")
        terminal.show(_catalogue())
        return
    bundled, name = example_path(given["name"]), given.get("output", ".")
    if name == "-" and bundled.suffix == ".csv":
        terminal.send([bundled.read_text(encoding="utf-8")])
        return
    target = Path(name, bundled.name) if Path(name).is_dir() or name.endswith("/") else Path(name)
    if target.suffix.casefold() != bundled.suffix:
        raise InputError(f"The example is a {bundled.suffix} file. Give `output` that ending.")
    _copy(bundled, target)
    terminal.show([f"{target}: {EXAMPLES[given['name']].description}"])


def _catalogue() -> list[str]:
    lines, indent = [], max(map(len, EXAMPLES)) + 2
    for name, example in EXAMPLES.items():
        first, rest = name.ljust(indent), " " * indent
        lines += textwrap.wrap(
            example.description, 100, initial_indent=first, subsequent_indent=rest
        )
    return [*lines, "", "Save one with 'proxmap example NAME', or give a command --example NAME."]


def _copy(bundled: Path, target: Path) -> None:
    """Write a copy that is the user's own from then on, and so is never replaced."""
    if target.is_file() and filecmp.cmp(bundled, target, shallow=False):
        return
    if os.path.lexists(target):
        raise InputError(f"Will not overwrite {target}. Move it, or name another with `output`.")
    target.parent.mkdir(parents=True, exist_ok=True)
    with written_whole(target) as draft:
        draft.write_bytes(bundled.read_bytes())
