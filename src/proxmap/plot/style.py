"""Colours, markers and lettering, shared by the figures and the page."""

import re
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from matplotlib.font_manager import findfont, fontManager
from matplotlib.ft2font import FT2Font

from proxmap.core.arrays import Integers
from proxmap.core.grouping import Grouping
from proxmap.errors import counted

INK = "#1f2429"
MUTED = "#5c6670"
FAINT = "#9aa3ab"
#: Objects that are drawn only as a backdrop to others.
BACKDROP = "#d3d8dc"
GRID = "#e4e7ea"
BLUE = "#0072b2"
RED = "#c44e00"

# Okabe and Ito's colours, then some of Tol's. Each has its own marker, so colour is never alone.
COLOURS = (
    *("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"),
    *("#332288", "#999933", "#882255", "#000000", "#44aa99", "#cdbb2a"),
)
MARKERS = ("o", "s", "^", "D", "v", "P", "X", "<", ">", "p", "*", "h")
#: Sizes in points.
TITLE, NORMAL, SMALL = 10.0, 8.0, 7.0
#: The height of a line, as a multiple of the size.
LEADING = 1.25

# It ships with matplotlib, so figures are alike everywhere. It has Latin, Greek and Cyrillic.
FAMILY = "DejaVu Sans"
_FOR_OTHER_SCRIPTS = (
    *("Noto Sans CJK JP", "Noto Sans CJK SC", "Droid Sans Fallback", "Noto Sans Devanagari"),
    *("Noto Sans Thai", "Arial Unicode MS", "Microsoft YaHei", "Malgun Gothic", "Nirmala UI"),
)
_UNPRINTABLE = re.compile("[\\x00-\\x1f\\x7f-\\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]+")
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
        return [Series("", BLUE, "o", np.arange(count), is_group=False)]
    filled = np.flatnonzero(groups.sizes)
    own = filled
    if len(filled) > len(COLOURS):
        largest = np.argsort(-groups.sizes, kind="stable")[: len(COLOURS) - 1]
        own = np.sort(largest[groups.sizes[largest] > 1])
    series = [
        Series(groups.names[group], colour, marker, np.flatnonzero(groups.membership == group))
        for group, colour, marker in zip(own, COLOURS, MARKERS, strict=False)
    ]
    if len(own) < len(filled):
        rest = np.flatnonzero(~np.isin(groups.membership, own))
        name = counted(len(filled) - len(own), "small group")
        series.append(Series(name, FAINT, "o", rest, is_group=False))
    return series


def series_index(series: list[Series]) -> Integers:
    """Return the position of each object's series."""
    index = np.empty(sum(len(each.members) for each in series), dtype=np.int64)
    for position, each in enumerate(series):
        index[each.members] = position
    return index


def literal(text: str, size: float = NORMAL, colour: str = INK) -> dict[str, Any]:
    """Return the properties under which matplotlib draws a text as it is, dollar signs and all."""
    covered = text.isascii() or all(_font().get_char_index(ord(c)) for c in text if c != "\n")
    families = [FAMILY] if covered else [FAMILY, *_installed_fallbacks()]
    return {
        "fontfamily": families,
        "fontsize": size,
        "color": colour,
        "parse_math": False,
        "usetex": False,
    }


def width_of(text: str, size: float) -> float:
    """Return the width of one line in points, erring on the wide side."""
    return sum(map(_advance, text)) * size * _ALLOWANCE


def fitted(text: str, room: float, size: float) -> str:
    """Put a text on one line of `room` points, dropping its middle: names often differ last."""
    text = _UNPRINTABLE.sub(" ", text)
    shown, kept = text, min(len(text), int(4 * room / size))
    while kept > 1 and width_of(shown, size) > room:
        kept -= 1
        shown = f"{text[: kept - kept // 3].rstrip()}…{text[len(text) - kept // 3 :].lstrip()}"
    return shown


def wrapped(text: str, room: float, size: float) -> str:
    """Break a text into lines of at most `room` points."""
    lines: list[str] = []
    for word in text.split():
        word = fitted(word, room, size)
        if lines and width_of(f"{lines[-1]} {word}", size) <= room:
            lines[-1] += f" {word}"
        else:
            lines.append(word)
    return "\n".join(lines)


@cache
def _font() -> FT2Font:
    font = FT2Font(findfont(FAMILY))
    font.set_size(100, 72)
    return font


@cache
def _advance(character: str) -> float:
    if not _font().get_char_index(ord(character)):
        return 1.15
    return _font().load_char(ord(character)).linearHoriAdvance / 65536 / 100


@cache
def _installed_fallbacks() -> list[str]:
    installed = set(fontManager.get_font_names())
    return [family for family in _FOR_OTHER_SCRIPTS if family in installed]
