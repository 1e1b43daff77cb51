"""The error that bad input raises, and the checks and wording that its messages share."""

import math
import os
import re
import shlex
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from itertools import islice
from numbers import Integral, Real

# Control characters, line separators and changes of direction.
_CONTROLS = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")
# What neither of the terminals of Windows takes for syntax.
_BARE_WORD = re.compile(r"[\w.:/\\=+-]+")

#: An option as a message names it, perhaps with a value. Each front words it in its own way.
MENTION = re.compile(r"""`(\w+)(?:=["']?([\w.-]+)["']?)?`""")
#: The start of the warning that a part of an analysis broke down, by which it can be filtered.
FAILED = "An assessment failed"


class InputError(ValueError):
    """The input cannot be used. The message names the cell, pair or column, and the remedy.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.Dissimilarities([3, -4, 5], labels=["A", "B", "C"])
    Traceback (most recent call last):
    proxmap.errors.InputError: The dissimilarity of A – C is -4...
    """


@contextmanager
def located(place: str) -> Iterator[None]:
    """Begin any refusal inside the block with its place, such as a file, a sheet or a source."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{place}: {error}") from None


def listed(names: Collection[object], limit: int = 8) -> str:
    """Join names for a message: the first few, then a count of the rest."""
    shown = ", ".join(str(name) for name in islice(names, limit))
    return shown if len(names) <= limit else f"{shown} and {len(names) - limit:,} more"


def counted(count: int, noun: str, plural: str | None = None) -> str:
    """Write a count with its noun: "1 row", "2,000 rows"."""
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def inert(text: str) -> str:
    r"""Spell out control characters, such as \n and \x1b, which a terminal would obey."""
    if text.isprintable():
        return text
    return _CONTROLS.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def shell_line(words: Iterable[str], *, on_windows: bool = os.name == "nt") -> str:
    """Write a command as this system's terminal reads it."""
    if not on_windows:
        return shlex.join(words)
    # A backslash before the closing quote would escape it.
    safe = (re.sub(r'(\\+)(?="|$)', r"\1\1", word).replace('"', '""') for word in words)
    return " ".join(word if _BARE_WORD.fullmatch(word) else f'"{word}"' for word in safe)


def check_choice(option: str, value: object, choices: Iterable[str]) -> None:
    """Refuse a value that is not one of an option's choices."""
    allowed = list(choices)
    if not isinstance(value, str) or value not in allowed:
        raise InputError(f"`{option}` cannot be {value!r}. Choose from: {', '.join(allowed)}.")


def check_count(option: str, value: object, lowest: int = 1, highest: int | None = None) -> int:
    """Return an option as a whole number, or refuse it if it is none or is out of range."""
    if isinstance(value, Integral) and not isinstance(value, bool):
        count = int(value)
        if count >= lowest and (highest is None or count <= highest):
            return count
    span = f"of {lowest:,} or more" if highest is None else f"from {lowest:,} to {highest:,}"
    raise InputError(f"`{option}` must be a whole number {span}, not {value!r}.")


def check_number(option: str, value: object, *, signed: bool = False) -> float:
    """Return an option as a finite number, which is not negative unless it is `signed`."""
    if isinstance(value, Real) and not isinstance(value, bool):
        number = float(value)
        if math.isfinite(number) and (signed or number >= 0):
            return number
    span = "" if signed else " of 0 or more"
    raise InputError(f"`{option}` must be a finite number{span}, not {value!r}.")
