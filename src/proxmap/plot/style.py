"""Colours, markers and lettering, shared by the figures and the page."""

import re
from collections.abc import Iterable
from functools import cache
from itertools import accumulate, takewhile
from typing import Any, NamedTuple

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.font_manager import FontProperties, findfont, fontManager
from matplotlib.ft2font import FT2Font

from proxmap.core.arrays import Integers
from proxmap.core.factors import NO_GROUP
from proxmap.core.grouping import Grouping
from proxmap.errors import counted
from proxmap.plot.looks import current

INK = "#1f2429"
MUTED = "#5c6670"
FAINT = "#9aa3ab"
#: Objects that are drawn only as a backdrop to others.
BACKDROP = "#d3d8dc"
GRID = "#e4e7ea"
#: Variables on a map, and its stand-in on dark paper.
VIOLET, _LIGHT_VIOLET = "#44357a", "#cfc6f5"

#: Each group has its own, so colour is never alone.
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h")
#: Sizes in points.
TITLE, NORMAL, SMALL = 10.0, 8.0, 7.0
#: The height of a line, as a multiple of the size.
LEADING = 1.25
#: The smallest text that journals take, and the height of a row that holds it.
TINIEST = 5.0
LEAST_PITCH = TINIEST * LEADING + 0.05

# It ships with matplotlib, so files are alike everywhere. It has Latin, Greek and Cyrillic.
FAMILY = "DejaVu Sans"
_FOR_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Droid Sans Fallback", "Noto Sans Devanagari"),
    *("Noto Sans Thai", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)
_UNPRINTABLE = re.compile("[\\x00-\\x1f\\x7f-\\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
_NUMBER = re.compile(r"\d+(?:[., ]\d+)*")
# Long names often differ only in a last number or letter, as in "north plot 17" or "plot_B".
_FINAL_CODE = re.compile(r"[ _-]?[A-Za-z]?\d[\d.,]{0,20}[A-Za-z]?$|[ _-]\w{1,2}$")
# Hinting widens small text on a coarse screen.
_ALLOWANCE = 1.05


class Series(NamedTuple):
    """Objects that are drawn alike: one group, or all those too small to get a colour."""

    name: str
    colour: str
    marker: str
    members: Integers
    is_group: bool = True
    is_backdrop: bool = False

    @property
    def entry(self) -> str:
        """The line in a legend."""
        return f"{self.name} ({len(self.members):,})"


def series_of(groups: Grouping | None, count: int) -> list[Series]:
    """Give each group a colour and a marker. Past twelve groups, only the largest get their own."""
    if groups is None:
        return [Series("", current().colours([""])[0], "o", np.arange(count), is_group=False)]
    is_blank = np.array([name == NO_GROUP for name in groups.names])
    filled = np.flatnonzero(groups.sizes * ~is_blank)
    own = filled
    if len(filled) > len(MARKERS):
        largest = filled[np.argsort(-groups.sizes[filled], kind="stable")[: len(MARKERS) - 1]]
        own = np.sort(largest[groups.sizes[largest] > 1])
    colours = current().colours([groups.names[group] for group in own])
    series = [
        Series(groups.names[group], colour, marker, np.flatnonzero(groups.membership == group))
        for group, colour, marker in zip(own, colours, MARKERS, strict=False)
    ]
    if len(own) < len(filled):
        rest = np.flatnonzero(np.isin(groups.membership, np.setdiff1d(filled, own)))
        name = counted(len(filled) - len(own), "small group")
        series.append(Series(name, FAINT, "o", rest, is_group=False))
    if len(blanks := np.flatnonzero(is_blank[groups.membership])):
        series.append(Series(NO_GROUP, BACKDROP, "o", blanks, is_group=False))
    return series


def series_index(series: list[Series]) -> Integers:
    """Return the position of each object's series."""
    index = np.empty(sum(len(each.members) for each in series), dtype=np.int64)
    for position, each in enumerate(series):
        index[each.members] = position
    return index


def themed(colour: str) -> str:
    """Return a colour, or for ink and its paler shades what the caller's style has instead."""
    look, strength = current(), {INK: 1, MUTED: 0.75, GRID: 0.12}.get(colour)
    if colour == VIOLET and sum(to_rgb(look.paper)) < 1.5:
        return _LIGHT_VIOLET
    if look.ink is None or strength is None:
        return colour
    shades = [to_rgb(look.ink), to_rgb(look.paper)]
    return to_hex(tuple(np.average(shades, axis=0, weights=(strength, 1 - strength))))


def literal(text: str, size: float = NORMAL, colour: str = INK) -> dict[str, Any]:
    """Return the properties under which matplotlib draws a text as it is, dollar signs and all."""
    look = current()
    covered = text.isascii() or not _lacking(text, [look.font])
    return {
        "fontfamily": [look.font] if covered else _with_fallbacks(look.font),
        "fontsize": size * look.zoom,
        "color": themed(colour),
        "parse_math": False,
        "usetex": False,
    }


def without_font(text: str) -> list[str]:
    """Return the signs of a text that would be drawn as boxes."""
    return [] if text.isascii() else _lacking(text, _with_fallbacks(current().font))


def width_of(text: str, size: float) -> float:
    """Return the width of one line in points, erring on the wide side."""
    family = current().font
    return sum(_advance(family, sign) for sign in text) * size * _ALLOWANCE


def fitted(text: str, room: float, size: float) -> str:
    """Put a text on one line of `room` points. It keeps a final code, and cuts no number."""
    text = _UNPRINTABLE.sub(" ", text)
    if width_of(text, size) <= room:
        return text
    code = _FINAL_CODE.search(text)
    end = f"…{code[0]}" if code and width_of(code[0], size) <= room / 3 else "…"
    kept = _signs_in(text, room - width_of(end, size), size)
    cut = (each.start() for each in _NUMBER.finditer(text) if each.start() < kept < each.end())
    return f"{text[: next(cut, 0) or kept].rstrip()}{end}"


def wrapped(text: str, room: float, size: float) -> str:
    """Break a text into lines of at most `room` points."""
    lines: list[str] = []
    for word in text.split():
        word = fitted(word, 1.8 * room, size)
        if lines and width_of(f"{lines[-1]} {word}", size) <= room:
            lines[-1] += f" {word}"
        else:
            kept = _signs_in(word, room, size)
            lines += filter(None, [word[:kept], fitted(word[kept:], room, size)])
    return "\n".join(lines)


def _signs_in(text: str, room: float, size: float) -> int:
    """Count a text's first signs that fit some room: one at least."""
    widths = accumulate(width_of(sign, size) for sign in text)
    return max(1, sum(1 for _ in takewhile(lambda width: width <= room, widths)))


def _lacking(text: str, families: Iterable[str]) -> list[str]:
    signs = [sign for sign in dict.fromkeys(text) if sign.isprintable()]
    for family in families:
        signs = [sign for sign in signs if not _font(family).get_char_index(ord(sign))]
    return signs


@cache
def _font(family: str) -> FT2Font:
    font = FT2Font(findfont(FontProperties(family=[family])))
    font.set_size(100, 72)
    return font


@cache
def _advance(family: str, character: str) -> float:
    if not _font(family).get_char_index(ord(character)):
        return 1.15
    return _font(family).load_char(ord(character)).linearHoriAdvance / 65536 / 100


@cache
def _with_fallbacks(family: str) -> list[str]:
    installed = set(fontManager.get_font_names())
    others = [each for each in (FAMILY, *_FOR_OTHER_SCRIPTS) if each in installed]
    return list(dict.fromkeys([family, *others]))
