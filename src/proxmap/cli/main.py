"""The program: click's commands, options and help, made from their declarations."""

import gc
import inspect
import io
import sys
import warnings
from collections import Counter
from typing import Any

import click

from proxmap import __version__
from proxmap.cli.commands import COMMANDS
from proxmap.cli.declaring import Command
from proxmap.cli.request import Request
from proxmap.cli.terminal import guarded
from proxmap.errors import FAILED, InputError
from proxmap.options import TOPICS, Option, ReadOptions, declared
from proxmap.values import Choice, Flag, Kind, Numbers

_HEADINGS = {name: heading for topic, heading in TOPICS.items() for name in declared(topic)}
_HEADINGS |= {"save_map": "The map", "indscal": "The map", "grouping": "Groups"}
_HEADINGS |= {"start": "The map", "step": "The map", "scheduler": "Running"}
_REMARKS = {TOPICS[ReadOptions]: " (see what is guessed with 'proxmap inspect')"}
_FOR_SEVERAL = {"metadata": "Put the columns of all these files into one."}


class _Command(click.Command):
    """Parses by a command's declaration, and runs it."""

    def __init__(self, declaration: Command) -> None:
        self.declaration = declaration
        params: list[click.Parameter] = list(declaration.arguments)
        for name, option in declaration.options.items():
            if option.kind is not None:
                spellings = declaration.spellings.get(name, "--" + name.replace("_", "-"))
                params.append(_parameter(name, spellings, option, option.kind))
        super().__init__(declaration.name, help=inspect.getdoc(declaration.run), params=params)

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        ctx.meta["arguments"] = list(args)
        try:
            rest = super().parse_args(ctx, args)
        except click.NoSuchOption as error:
            typed = error.option_name.lstrip("-").replace("-", "_")
            for param in self.params:
                if (option := Request.options.get(str(param.name))) and typed in option.synonyms:
                    text = f"No such option '{error.option_name}'. Did you mean '{param.opts[0]}'?"
                    raise click.UsageError(text, ctx) from None
            raise
        if not ctx.resilient_parsing:
            self._refuse_repeats(ctx)
        return rest

    def _refuse_repeats(self, ctx: click.Context) -> None:
        """Refuse a second value of an option that takes one, since click would drop the first."""
        typed = self.make_parser(ctx).parse_args(list(ctx.meta["arguments"]))[2]
        for param, times in Counter(typed).items():
            if (
                times > 1
                and isinstance(param, click.Option)
                and not (param.multiple or param.is_flag)
            ):
                remedy = _FOR_SEVERAL.get(str(param.name), "Keep the one that you mean.")
                text = f"{max(param.opts, key=len)} is given {times} times, but takes one value."
                raise click.UsageError(f"{text} {remedy}", ctx)

    def invoke(self, ctx: click.Context) -> None:
        typed = ctx.params | self.declaration.implied
        names = [each.name for each in self.declaration.arguments if each.name != "files"]
        arguments = [typed.pop(str(name)) for name in names]
        with guarded():
            self.declaration.run(Request(**typed), *arguments)

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for param in self.get_params(ctx):
            if isinstance(param, click.Option) and (record := param.get_help_record(ctx)):
                sections.setdefault(_HEADINGS.get(str(param.name), "Options"), []).append(record)
        for title, records in sections.items():
            with formatter.section(title + _REMARKS.get(title, "")):
                formatter.write_dl(records)

    def format_epilog(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Examples"):
            for line in self.declaration.examples:
                formatter.write(f"  {line}\n")


def _parameter(name: str, spellings: str, option: Option, kind: Kind) -> click.Option:
    def parse(ctx: click.Context, param: click.Parameter, typed: Any) -> Any:
        try:
            return None if typed in (None, ()) else kind.parse(*typed if kind.repeats else [typed])
        except InputError as error:
            raise click.BadParameter(str(error)) from None

    help = option.description + (f" As in {kind.example}." if isinstance(kind, Numbers) else "")
    if isinstance(kind, Flag):
        return click.Option([*spellings.split(), name], help=help, is_flag=True)
    words = kind.words if isinstance(kind, Choice) else ()
    return click.Option(
        [*spellings.split(), name],
        help=help,
        metavar=kind.placeholder,
        multiple=kind.repeats,
        callback=parse,
        shell_complete=lambda ctx, param, start: [word for word in words if word.startswith(start)],
    )


class _Group(click.Group):
    """Lists its commands in the order in which they were given."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)


cli = _Group(
    "proxmap",
    commands=[_Command(declaration) for declaration in COMMANDS],
    help="Maps, groups and rankings from a table or its dissimilarities, with a verdict on each.",
    epilog="Start with 'proxmap analyze FILE', or try 'proxmap analyze --example wine'. "
    "'proxmap COMMAND --help' has the options and examples.",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
click.version_option(__version__, prog_name="proxmap")(cli)


def main() -> None:
    """Run the command line as a whole process."""
    for stream in sys.stdout, sys.stderr:
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    warnings.filterwarnings("ignore", FAILED)  # a note says so
    # Imports make most of a short run's objects, and none of them is garbage.
    gc.set_threshold(200_000)
    try:
        cli(prog_name="proxmap")
    finally:
        gc.freeze()  # nor is anything worth collecting on the way out
