"""What a section of an analysis is, and the records in which it hands its parts to the writers."""

from collections.abc import Callable, Iterable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import numpy as np

from proxmap import __version__
from proxmap.analysis.tables import Columns
from proxmap.core.arrays import Floats, Integers
from proxmap.core.result import Note
from proxmap.options import Settings

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis, Study

#: Figures by name, for JSON.
Record = dict[str, Any]

#: Writers put the main results of all sections first, then their details, then the input.
MAIN, DETAIL, INPUT = range(3)
#: How much of a table the summary of an analysis prints, and how much the working does.
BRIEF_ROWS, WORKING_ROWS, WORKING_COLUMNS = 10, 60, 12


class TitledTable(NamedTuple):
    """A table for the page and the workbook, in which `name` is its sheet's."""

    name: str
    title: str
    description: str
    columns: Columns
    tier: int = DETAIL
    #: What each column means, by heading or by its start and a *. `glossary.py` has shared words.
    legend: Mapping[str, str] = MappingProxyType({})
    #: For a step, the lines that follow from it.
    remarks: tuple[str, ...] = ()
    #: For a step of which `columns` is only the start, its rows and its columns after the first.
    excerpt_of: tuple[int, int] | None = None


#: The steps to a result: lines of text, and tables, which the workbook holds as well.
Working = Iterable[str | TitledTable]


class Figure(NamedTuple):
    """A figure to draw: `plot` is a function of `proxmap.plot`, if another than `name`."""

    name: str
    plot: str | None = None
    options: Mapping[str, Any] = MappingProxyType({})
    #: What to draw, if not the analysis.
    subject: Any = None
    tier: int = MAIN


class Colouring(NamedTuple):
    """Something to colour the page's map by, under a heading of its menu."""

    heading: str
    name: str
    #: A `Grouping`, a text or a number for each object, or a `Table` for each of its columns.
    values: Any
    digits: int = 7
    tier: int = MAIN


class Points(NamedTuple):
    """Objects that the page's map draws, even where it cannot draw all."""

    positions: Integers


class Nearest(NamedTuple):
    """The nearest neighbours of the objects at `positions`, as positions too; −1 is none."""

    positions: Integers
    nearest: Integers
    dissimilarities: Floats


class Arcs(NamedTuple):
    """The dendrite on the page's map: the positions of each arc's ends, from the longest arc."""

    ends: Integers
    is_cut: np.ndarray
    remark: str = ""


class Areas(NamedTuple):
    """A region around each point: the offsets x with xᵀ S⁻¹ x ≤ unit², for its S among `shapes`."""

    name: str
    shapes: Floats
    unit: float


#: What a section lays on the page's map.
Layer = Points | Nearest | Arcs | Areas


class Step(NamedTuple):
    """What a command that does one thing has to show. Only the forms asked for are made."""

    notes: tuple[Note, ...]
    table: Callable[[], Columns]
    record: Callable[[], Record]
    #: Is told how many rows of a table to show; None is all.
    text: Callable[[int | None], list[str]]
    working: Callable[[], Working] = tuple
    verdict: str = ""
    #: What a person must be told who gets only data, by heading.
    remarks: Mapping[str, str] = MappingProxyType({})
    #: What the columns of `table` mean, as in a `TitledTable`.
    legend: Mapping[str, str] = MappingProxyType({})


class Section:
    """One topic of an analysis, from its computation to every form in which it is shown.

    A section overrides what it has. It is asked for its parts even where it found nothing.
    """

    #: The code and the heading of its paragraph in the verdict.
    topic = heading = ""
    #: The name of the CSV file that gets its first table, if one does.
    file = ""
    #: The names of its `colourings` that options may choose, known before there is a map.
    results: tuple[str, ...] = ()

    def applies(self, settings: Settings) -> bool:
        """Whether these options ask for its computation."""
        return True

    def before_map(self, study: "Study") -> "Study":
        """Add what needs no map and may refuse the input, which then costs no long wait."""
        return study

    def after_map(self, analysis: "Analysis") -> "Analysis":
        """Add the other findings, each within a bounded cost."""
        return analysis

    def verdict(self, analysis: "Analysis") -> Iterable[str]:
        """Give the sentences of its paragraph."""
        return ()

    def text(self, analysis: "Analysis") -> Iterable[str]:
        """Give its lines of the summary in a terminal."""
        return ()

    def working(self, analysis: "Analysis") -> Working:
        """Give its steps as a textbook would, each within a bounded cost."""
        return ()

    def methods(self, analysis: "Analysis") -> Iterable[str]:
        """Give its sentences of a paper's methods paragraph."""
        return ()

    def record(self, analysis: "Analysis") -> Record:
        """Give its keys of the JSON, without the figures of each object. An absent part is None."""
        return {}

    def tables(self, analysis: "Analysis") -> Iterable[TitledTable]:
        """Give its tables. Those without rows are skipped."""
        return ()

    def figures(self, analysis: "Analysis") -> Iterable[Figure]:
        """Give its figures."""
        return ()

    def columns(self, study: "Study") -> Iterable[Colouring]:
        """Give the user's own columns to colour the map by."""
        return ()

    def colourings(self, analysis: "Analysis") -> Iterable[Colouring]:
        """Give its results to colour the map by."""
        return ()

    def layers(self, analysis: "Analysis") -> Iterable[Layer]:
        """Give what it has to draw on the page's map."""
        return ()


Part = TypeVar("Part", TitledTable, Figure)


def by_tier(parts: Iterable[Part]) -> list[Part]:
    """Put the parts of several sections in the order in which they are shown."""
    return sorted(parts, key=lambda part: part.tier)


def methods_paragraph(sentences: Iterable[str], settings: Settings) -> str:
    """Join the sections' sentences as a paper's methods section would, and name the software."""
    software = f"The software was proxmap {__version__}, with seed {settings.seed}."
    return " ".join([*sentences, software])


def attributes(result: object, names: str) -> Record:
    """Return some attributes of a result by their names."""
    return {name: getattr(result, name) for name in names.split()}
