"""What was typed: the options that only commands have, and the request that a command gets."""

from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypedDict

import click

from proxmap.errors import InputError, shell_line
from proxmap.examples import EXAMPLES, example_path, reading_options
from proxmap.options import (
    AnalysisOptions,
    Option,
    Settings,
    When,
    declared,
    flag,
)
from proxmap.values import Choice, Count, File, Flag, Kind, Number

_REPORTED = When(lambda s: not s.no_report, "with `no_report`")
_PRINTED = When(lambda s: not s.json, "with `json`")
_FREE = When(
    lambda s: s.constraint is None, "with `constraint`, which new objects would not keep to"
)
#: The `method` of the map command that is the textbook's iteration for an ordinal map.
ITERATION = "shepard-kruskal"
_ITERATED = When(lambda s: s.is_iterated, f"unless `method` is {ITERATION}")
EXAMPLE_NAMES = Choice(" ".join(EXAMPLES))


class CommandOptions(TypedDict, total=False):
    """The options that only commands have. Each may give one its own help or choices."""

    example: Annotated[str, Option("Use a bundled data set for FILE: {}.", EXAMPLE_NAMES)]
    output: Annotated[str, Option("Write the table to this file.", Kind("FILE"), is_local=True)]
    format: Annotated[str, Option("{}. Default: by the file's ending.", Kind())]
    open: Annotated[bool, flag("Open the report in a browser.", applies=_REPORTED, is_local=True)]
    no_report: Annotated[bool, flag("Skip the page, the workbook and the figures.")]
    figure_format: Annotated[str, Option("{}.", Choice("png svg pdf"), "png", _REPORTED)]
    csv_style: Annotated[
        str,
        Option(
            "The CSV's separator: {}; semicolon has decimal commas.", Choice("comma semicolon tab")
        ),
    ]
    json: Annotated[bool, flag("Print JSON in place of text.", is_local=True)]
    explain: Annotated[
        bool, flag("Show the working, step by step.", applies=_PRINTED, is_local=True)
    ]
    save_map: Annotated[
        str,
        Option("Also save the map, for 'proxmap place'.", Kind("FILE"), None, _FREE, is_local=True),
    ]
    start: Annotated[
        str,
        Option(
            f"The first map of {ITERATION}. Default: the classical one.", File(), None, _ITERATED
        ),
    ]
    step: Annotated[
        float,
        Option(f"The step α of {ITERATION}. Default: 1/n.", Number(), None, _ITERATED, ("alpha",)),
    ]
    figure: Annotated[
        str,
        Option(
            "Draw the correlations into a .png, .svg or .pdf file.", Kind("FILE"), is_local=True
        ),
    ]
    indscal: Annotated[bool, flag("Give each source its own weights on the axes.")]
    level: Annotated[
        str,
        Option(
            "How distances follow the answers: {}.",
            Choice("ratio interval spline ordinal"),
            "ordinal",
        ),
    ]
    port: Annotated[int, Option("The port. 0 takes one that is free.", Count(lowest=0), 0)]
    no_browser: Annotated[bool, flag("Only print the page's address.")]
    scheduler: Annotated[
        str, Option("Run on the Dask scheduler at this address.", Kind("ADDRESS"), is_local=True)
    ]


class Request(Settings):
    """The options that were typed, and the files to read."""

    options: ClassVar[Mapping[str, Option]] = declared(AnalysisOptions) | declared(CommandOptions)

    def __init__(self, files: tuple[str, ...] = (), **typed: Any) -> None:
        if (example := typed.get("example")) and files:
            raise InputError("Give a file or `example`, not both.")
        if example and typed.get("similarity") is None:
            typed |= {n: v for n, v in reading_options(example).items() if typed.get(n) is None}
        vars(self)["is_iterated"] = typed.get("method") == ITERATION
        super().__init__(**typed | ({"method": "ordinal"} if self.is_iterated else {}))
        vars(self)["files"] = (str(example_path(example)),) if example else files

    @property
    def source(self) -> str | list[str]:
        """The file, or the several files, of the data."""
        if not self.files:
            raise InputError("Name a file to read, or try a bundled one with `example` wine.")
        return list(self.files) if len(self.files) > 1 else self.files[0]

    @property
    def inputs(self) -> list[Path]:
        """Every file that the data and the options name, so that none is overwritten."""
        named = self.given(*(n for n, each in self.options.items() if isinstance(each.kind, File)))
        names = [*self.files, *(name for name in named.values() if isinstance(name, str))]
        return [Path("/dev/stdin" if name == "-" else name) for name in names]

    @contextmanager
    def running(self) -> Iterator[Settings]:
        """Yield the library's settings, with its threads and executor ready inside the block."""
        from proxmap.core.threads import using_threads

        options = self.given(AnalysisOptions)
        with ExitStack() as stack:
            if self.scheduler is not None:
                from proxmap.streaming.executors import dask_executor

                options["executor"] = stack.enter_context(dask_executor(self.scheduler))
            stack.enter_context(using_threads(self.n_jobs))
            yield Settings(**options)


def repeating_command() -> str:
    """Return the running command as it was typed, with nothing in it about this machine."""
    context = click.get_current_context()
    parser = context.command.make_parser(context)
    typed, _, params = parser.parse_args(list(context.meta["arguments"]))
    options = {name: option for name, option in Request.options.items() if name in typed}
    named = [name for name, option in options.items() if isinstance(option.kind, File)]
    files = list(context.params["files"])
    shown = _portable([*files, *(typed[name] for name in named)])
    words = ["proxmap", str(context.command.name), *(shown.get(name, name) for name in files)]
    for param in dict.fromkeys(params):
        if (name := str(param.name)) not in options or options[name].is_local:
            continue
        spelled, value = max(param.opts, key=len), typed[name]
        if isinstance(options[name].kind, Flag):
            words.append(spelled)
        elif param.multiple:
            words += [word for each in value for word in (spelled, each)]
        else:
            words += [spelled, shown.get(value, value) if name in named else value]
    return shell_line(words)


def _portable(names: list[str]) -> dict[str, str]:
    """Keep the paths typed from within the working folder, and shorten the others."""
    away = [Path(name) for name in names if Path(name).is_absolute() or ".." in Path(name).parts]
    return {name: _shortened(Path(name), away) for name in names if Path(name) in away}


def _shortened(path: Path, others: list[Path]) -> str:
    """Return the shortest end of a path that reaches it from here, or else tells it from others."""
    ends = [Path(*path.parts[-depth:]) for depth in range(1, len(path.parts))] or [path]
    # From the root of a disk, the way to a file is its whole path.
    reaching = (end for end in ends[:-1] if end.exists() and end.samefile(path))
    telling = (
        end
        for end in ends
        if all(other == path or other.parts[-len(end.parts) :] != end.parts for other in others)
    )
    text = (next(reaching, None) or next(telling, path)).as_posix()
    return f"./{text}" if text.startswith("-") else text
