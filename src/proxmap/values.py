"""The kinds of value that options take. Each checks a Python value, and parses typed text."""

import math
import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from numbers import Real
from typing import Any

from proxmap.errors import InputError, check_choice, check_count


class Kind:
    """A kind of value. This one is any text, which is left to the method that takes it to check."""

    #: Whether typing the option again adds to its value.
    repeats = False

    def __init__(self, placeholder: str = "NAME") -> None:
        self.placeholder = placeholder

    def check(self, name: str, value: Any) -> None:
        """Refuse a Python value of another kind."""

    def parse(self, *texts: str) -> Any:
        """Return the value of what was typed, given as one text for each time."""
        return texts[-1]


class Flag(Kind):
    """On or off."""

    def check(self, name: str, value: Any) -> None:
        """Refuse all but True and False."""
        if getattr(value, "ndim", 0) or value not in (True, False):
            raise InputError(f"`{name}` must be True or False, not {value!r}.")


class File(Kind):
    """A file to read, or in Python its data. With `or_number`, a number may stand in its place."""

    def __init__(self, *, or_number: bool = False) -> None:
        super().__init__("X|FILE" if or_number else "FILE")
        self.or_number = or_number

    def parse(self, *texts: str) -> Any:
        """Return the file's name, or the number if there is no such file."""
        text = texts[-1]
        number = _as_number(text) if self.or_number else None
        return text if number is None or os.path.lexists(text) else number


class Choice(Kind):
    """One of some words. If `is_open`, the method takes further spellings or objects in Python."""

    def __init__(
        self, words: str, *, is_open: bool = False, known_as: Mapping[str, str] | None = None
    ) -> None:
        super().__init__()
        self.words, self.is_open, self.known_as = tuple(words.split()), is_open, known_as or {}

    def check(self, name: str, value: Any) -> None:
        """Refuse any other word."""
        if not self.is_open:
            check_choice(name, value, self.words)

    def parse(self, *texts: str) -> str:
        """Take a word in any letter case, and with or without hyphens and underscores."""
        by_letters, typed = {_letters(word): word for word in self.words}, _letters(texts[-1])
        if typed not in by_letters:
            near = get_close_matches(self.known_as.get(typed, typed), by_letters, 1, cutoff=0.55)
            hint = f" Did you mean {by_letters[near[0]]}?" if near else ""
            raise InputError(f"{texts[-1]!r} is not one of {', '.join(self.words)}.{hint}")
        return by_letters[typed]


class Choices(Choice):
    """Some of some words, in the order in which they are typed."""

    repeats = True

    def parse(self, *texts: str) -> Any:
        """Take words that are typed one by one, or between commas."""
        return [Choice.parse(self, word) for text in texts for word in text.split(",")]


class Number(Kind):
    """A number, or else one of some words."""

    is_whole = False

    def __init__(self, *words: str) -> None:
        super().__init__("|".join(["N" if self.is_whole else "X", *words]))
        self.words = words
        self._wanted = " or ".join(
            ["a whole number" if self.is_whole else "a number such as 2.5", *words]
        )

    def check(self, name: str, value: Any) -> None:
        """Refuse what is neither."""
        if not isinstance(value, Real) and not (isinstance(value, str) and value in self.words):
            raise InputError(f"`{name}` must be {self._wanted}, not {value!r}.")

    def parse(self, *texts: str) -> Any:
        """Take a decimal point or comma."""
        text = texts[-1].strip().casefold()
        if text in self.words:
            return text
        # "1,000" could be a thousand or one.
        number = None if re.search(r",\d{3}$", text) else _as_number(text.replace(",", "."))
        if number is None or (self.is_whole and not re.fullmatch(r"[+-]?\d+", text)):
            raise InputError(f"{texts[-1]!r} is not {self._wanted}.")
        return int(text) if self.is_whole else number


class Count(Number):
    """A whole number from `lowest` up, or else one of some words."""

    is_whole = True

    def __init__(self, *words: str, lowest: int | None = 1) -> None:
        super().__init__(*words)
        self.lowest = lowest

    def check(self, name: str, value: Any) -> None:
        """Refuse what is neither. The method has the upper limit, which may depend on the data."""
        super().check(name, value)
        if self.lowest is not None and not isinstance(value, str):
            check_count(name, value, self.lowest)


class Names(Kind):
    """Some names. The reader splits them at commas, since it knows which names hold one."""

    repeats = True

    def parse(self, *texts: str) -> list[str]:
        """Collect the texts."""
        return list(texts)


class Formula(Kind):
    """A model's formula, which may be typed term by term."""

    repeats = True

    def __init__(self) -> None:
        super().__init__("FORMULA")

    def parse(self, *texts: str) -> str:
        """Add up the terms."""
        return " + ".join(texts)


class Numbers(Kind):
    """Some numbers. With `by_name` they may be named, and with `ranges` must be, or be ranges.

    One of `words` may stand for them all.
    """

    repeats = True

    def __init__(
        self, example: str, *words: str, by_name: bool = False, ranges: bool = False
    ) -> None:
        super().__init__("LIST")
        self.example, self.words, self.by_name, self.ranges = example, words, by_name, ranges

    def parse(self, *texts: str) -> Any:
        """Read "2,1,1", "income=2,jobs=1" or "age=30..45". A name may hold commas."""
        if len(texts) == 1 and _letters(texts[0]) in self.words:
            return _letters(texts[0])
        if not self.ranges and not (self.by_name and any("=" in text for text in texts)):
            return [_number(part) for text in texts for part in text.split(",")]
        found: dict[str, Any] = {}
        for text in texts:
            rest = text
            while rest.strip():
                part = re.match(r"(.+?)=([^,=]*)(?:,|$)", rest, re.DOTALL)
                if part is None:
                    raise InputError(f"{text!r} is not a list of the form {self.example}.")
                if (name := part[1].strip()) in found:
                    raise InputError(f"{name!r} is given twice.")
                ends = tuple(map(_number, part[2].split("..") if self.ranges else [part[2]]))
                found[name], rest = ends if len(ends) > 1 else ends[0], rest[part.end() :]
        return found or None


class Millimetres(Number):
    """The width of a figure, from a narrow column's to a poster's."""

    def __init__(self) -> None:
        super().__init__()
        self.placeholder = "MM"

    def check(self, name: str, value: Any) -> None:
        """Refuse what is likely to be in inches or in pixels."""
        if not isinstance(value, Real) or not 50 <= float(value) <= 500:
            raise InputError(f"`{name}` must be from 50 to 500 millimetres, not {value!r}.")

    def parse(self, *texts: str) -> Any:
        """Take a number with or without its unit."""
        return super().parse(texts[-1].strip().removesuffix("mm"))


class Palette(Kind):
    """The name of a matplotlib colour map, some colours, or colours by group."""

    def __init__(self) -> None:
        super().__init__("COLOURS")

    @staticmethod
    def read(value: Any) -> Any:
        """Return the colour map that a text names, or else the colours that it lists."""
        from matplotlib import colormaps

        if not isinstance(value, str) or value in colormaps:
            return value
        if named := [name for name in colormaps if name.casefold() == value.casefold()]:
            return named[0]
        parts = [[side.strip() for side in part.rpartition("=")] for part in value.split(",")]
        return {x[0]: x[2] for x in parts} if "=" in value else [x[2] for x in parts]

    def check(self, name: str, value: Any) -> None:
        """Refuse what is no colour."""
        from matplotlib.colors import is_color_like

        if isinstance(colours := self.read(value), str):
            return
        colours = list(colours.values()) if isinstance(colours, Mapping) else colours
        is_list = isinstance(colours, list | tuple) and colours
        if wrong := [x for x in colours if not is_color_like(x)] if is_list else [value]:
            raise InputError(
                f"`{name}` has {wrong[0]!r}, which is no colour. Give a colour map such as Dark2 "
                "or cividis, colours such as black,#e69f00, or pairs such as wet=blue,dry=orange."
            )


def _as_number(text: str) -> float | None:
    try:
        number = float(text)
    except ValueError:
        return None
    return None if math.isnan(number) else number


def _number(text: str) -> float:
    if (number := _as_number(text)) is None:
        raise InputError(f"{text!r} is not a number such as 2.5.")
    return number


def _letters(word: str) -> str:
    return re.sub(r"[-_ ]", "", word.casefold())
