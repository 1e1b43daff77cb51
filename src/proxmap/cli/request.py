"""From what was typed to the library's arguments."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from proxmap.cli.values import as_number
from proxmap.errors import InputError, listed
from proxmap.examples import example_path, reading_options

#: The options that were typed, by their Python names. Each step takes out those that it uses.
Given = dict[str, Any]


def take_source(given: Given) -> str | list[str]:
    """Take out the input: the files, or the file of an example with the options that it needs."""
    files, example = list(given.pop("files")), given.pop("example", None)
    if example is None and not files:
        raise InputError("Name a file to read, or try a bundled one with `example` wine.")
    if example is None:
        return files if len(files) > 1 else files[0]
    if files:
        raise InputError("Give a file or `example`, not both.")
    if "similarity" not in given:
        given.update(reading_options(example) | given)
    return str(example_path(example))


def input_paths(source: str | list[str], given: Given) -> list[Path]:
    """Return every file that a command will read, so that none is overwritten."""
    names = [source] if isinstance(source, str) else list(source)
    names += [given[option] for option in ("metadata", "pair_weights", "map") if option in given]
    return [Path("/dev/stdin" if name == "-" else name) for name in names]


def take(given: Given, *names: str) -> Given:
    """Take out those of some options that were typed."""
    return {name: given.pop(name) for name in names if name in given}


def refuse(given: Given, names: str, reason: str) -> None:
    """Refuse those of some options that were typed, since they would have no effect."""
    if typed := [f"`{name.removeprefix('as_')}`" for name in names.split() if name in given]:
        verb = "has" if len(typed) == 1 else "have"
        raise InputError(f"{listed(typed)} {verb} no effect {reason}.")


def prepare_map_options(given: Given) -> None:
    """Check the map's options, and read `pair_weights` as a number or from its file."""
    if given.get("method") != "ordinal":
        refuse(given, "ties collapse", "unless `method` is ordinal")
    if (text := given.get("pair_weights")) is None:
        return
    if (power := as_number(text)) is not None and not os.path.lexists(text):
        given["pair_weights"] = power
        return
    from proxmap.io.read import read

    given["pair_weights"] = read(text, kind="matrix")


@contextmanager
def scheduled(given: Given) -> Iterator[None]:
    """Put an executor in the place of `scheduler` inside the block."""
    if "scheduler" not in given:
        yield
        return
    from proxmap.streaming.executors import dask_executor

    with dask_executor(given.pop("scheduler")) as executor:
        given["executor"] = executor
        yield
