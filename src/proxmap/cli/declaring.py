"""How a command is declared: its arguments, the options that it takes, and its examples."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import click

from proxmap.cli.request import Request
from proxmap.options import (
    Option,
    names_in,
)
from proxmap.values import Choice, Kind

Run = Callable[..., None]

_FILES = click.Argument(["files"], nargs=-1, metavar="FILE...")


class Command(NamedTuple):
    """A command's declaration. `run` gets the request and any arguments besides the files."""

    name: str
    run: Run
    arguments: Sequence[click.Argument]
    options: Mapping[str, Option]
    #: The flags of those options that are not typed as their names.
    spellings: Mapping[str, str]
    #: Options that the command itself stands for.
    implied: dict[str, Any]
    examples: list[str]


def command(
    *parts: type | str | Mapping[str, Option],
    examples: str,
    arguments: Sequence[click.Argument] = (_FILES,),
    spellings: Mapping[str, str] | None = None,
    **implied: Any,
) -> Callable[[Run], Command]:
    """Declare a command with some topics of options and single ones; its docstring is its help."""
    options: dict[str, Option] = {}
    for part in parts:
        if isinstance(part, str | type):
            part = {name: Request.options[name] for name in names_in(part)}
        options |= part
    flags = {"output": "-o --output", **(spellings or {})}
    lines = [line.strip() for line in examples.strip().splitlines()]

    def declare(run: Run) -> Command:
        name = run.__name__.removeprefix("run_")
        taken = {key: option for key, option in options.items() if key not in implied}
        return Command(name, run, arguments, taken, flags, implied, lines)

    return declare


def output_option(help: str, placeholder: str) -> dict[str, Option]:
    """Return `output` with a command's own help."""
    return {"output": replace(Request.options["output"], help=help, kind=Kind(placeholder))}


def table_output(formats: str) -> dict[str, Option]:
    """Return the options of a command that writes one table, in one of some formats."""
    options = {name: Request.options[name] for name in ("output", "format", "csv_style", "json")}
    return options | {"format": replace(options["format"], kind=Choice(formats))}
