"""Turning what is typed after an option into the value that the library takes."""

import math
import re
from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import click

# What other programs call our choices.
_KNOWN_AS = {"nmds": "ordinal", "nonmetric": "ordinal", "pcoa": "classical", "metric": "ratio"}


class Word(click.Choice):
    """One of some words, in any letter case and with or without hyphens and underscores."""

    def __init__(self, *words: str) -> None:
        super().__init__(words, case_sensitive=False)

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Return the word as the library spells it."""
        by_letters = {_letters(word): word for word in self.choices}
        typed = _letters(value)
        if typed not in by_letters:
            near = get_close_matches(_KNOWN_AS.get(typed, typed), by_letters, 1, cutoff=0.55)
            hint = f" Did you mean {by_letters[near[0]]}?" if near else ""
            self.fail(f"{value!r} is not one of {', '.join(self.choices)}.{hint}", param, ctx)
        return by_letters[typed]


class Number(click.ParamType):
    """A number, with a decimal point or comma, or else one of some words."""

    name = "number"

    def __init__(self, *words: str, whole: bool = False) -> None:
        self.words, self.whole = words, whole

    def get_metavar(self, param: click.Parameter, ctx: click.Context) -> str:
        """Show the words beside the number."""
        return "|".join(["N" if self.whole else "X", *self.words])

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        """Return the number or the word."""
        text = str(value).strip().casefold()
        if text in self.words:
            return text
        # "1,000" could be a thousand or one.
        number = None if re.search(r",\d{3}$", text) else as_number(text.replace(",", "."))
        if number is None or (self.whole and not re.fullmatch(r"[+-]?\d+", text)):
            kind = "a whole number" if self.whole else "a number such as 2.5"
            self.fail(f"{value!r} is not {' or '.join([kind, *self.words])}.", param, ctx)
        return int(text) if self.whole else number


def as_number(text: str) -> float | None:
    """Return the number that a text spells, if it spells one."""
    try:
        number = float(text)
    except ValueError:
        return None
    return None if math.isnan(number) else number


def names(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> list[str] | None:
    """Collect repeats. The library splits at commas, since it knows which names hold one."""
    return list(given) or None


def numbers(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> list[float] | None:
    """Read "1,2.5,4"."""
    return [_number(part) for text in given for part in text.split(",")] or None


def weights(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> Any:
    """Read "2,1,1" or "income=2,jobs=1"."""
    if not any("=" in text for text in given):
        return numbers(ctx, param, given)
    return {name: _number(value) for name, value in _assignments(given, "income=2").items()}


def targets(ctx: click.Context, param: click.Parameter, given: Sequence[str]) -> Any:
    """Read "pH=7,age=30..45"."""
    found: dict[str, Any] = {}
    for name, value in _assignments(given, "pH=7 or age=30..45").items():
        ends = tuple(map(_number, value.split("..")))
        found[name] = ends if len(ends) > 1 else ends[0]
    return found or None


def _assignments(given: Sequence[str], example: str) -> dict[str, str]:
    """Split NAME=VALUE lists, in which a name may hold commas and a value may not."""
    found: dict[str, str] = {}
    for text in given:
        rest = text
        while rest.strip():
            part = re.match(r"(.+?)=([^,=]*)(?:,|$)", rest, re.DOTALL)
            if part is None:
                raise click.BadParameter(f"{text!r} is not a list of the form {example}.")
            if part[1].strip() in found:
                raise click.BadParameter(f"{part[1].strip()!r} is given twice.")
            found[part[1].strip()], rest = part[2], rest[part.end() :]
    return found


def _number(text: str) -> float:
    if (number := as_number(text)) is None:
        raise click.BadParameter(f"{text!r} is not a number such as 2.5.")
    return number


def _letters(word: object) -> str:
    return re.sub(r"[-_ ]", "", str(word).casefold())
