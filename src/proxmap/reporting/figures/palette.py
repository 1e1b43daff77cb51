"""Colours and markers, shared by the figures and the page."""

from typing import NamedTuple

import numpy as np

from proxmap.errors import counted
from proxmap.model.arrays import Integers
from proxmap.model.grouping import Grouping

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


class Series(NamedTuple):
    """Objects that are drawn alike: one group, or all those too small to get a colour."""

    name: str
    colour: str
    marker: str
    members: Integers
    is_group: bool = True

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
