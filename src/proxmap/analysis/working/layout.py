"""How much of a step is shown, and its layout as text."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from proxmap.analysis.section import WORKING_ROWS, TitledTable, Working
from proxmap.analysis.tables import Columns, in_blocks, left_out, row_count, titled, working_number
from proxmap.core.arrays import Floats, Integers
from proxmap.core.table import label_heading

#: A step of more cells would slow the workbook noticeably, and nobody would follow it by hand.
MOST_CELLS = 30_000
#: The same for a square matrix, in objects.
MOST_SQUARE = 150
# A table with more columns than `WORKING_ROWS` is printed with so many.
_GLIMPSED_COLUMNS = 12


def step(
    name: str,
    title: str,
    description: str,
    *columns: tuple[str, Any, str],
    remarks: Iterable[str] = (),
) -> TitledTable:
    """Make a step's table of columns, each as its heading, its cells and its meaning."""
    cells = {heading: values for heading, values, _ in columns}
    legend = {heading: meaning for heading, _, meaning in columns}
    table = TitledTable(name, title, description, cells, legend=legend, remarks=tuple(remarks))
    if (rows := row_count(cells)) * len(cells) <= MOST_CELLS:
        return table
    first = {heading: values[:WORKING_ROWS] for heading, values in cells.items()}
    return table._replace(columns=first, excerpt_of=(rows, len(cells) - 1))


def wide_step(
    name: str,
    title: str,
    description: str,
    *,
    labels: Sequence[str],
    legend: Mapping[str, str],
    cells: Callable[[Integers], Mapping[str, Any]],
) -> TitledTable:
    """Make a table of labels by the headings of `legend`, asking `cells` only for the rows kept."""
    size = len(labels), len(legend)
    is_whole = size[0] * size[1] <= MOST_CELLS
    rows = size[0] if is_whole else min(size[0], WORKING_ROWS, max(1, MOST_CELLS // size[1]))
    columns = {label_heading(legend): labels[:rows], **cells(np.arange(rows))}
    return TitledTable(
        name,
        title,
        description,
        columns,
        legend=legend,
        excerpt_of=None if is_whole else size,
    )


def square_step(
    name: str, title: str, description: str, labels: Sequence[str], matrix: Floats, meaning: str
) -> TitledTable:
    """Make the table of a matrix, or of the corner that `square_size` allows."""
    shown = labels[: len(matrix)]
    legend = dict.fromkeys(shown, meaning)
    columns = {label_heading(legend): shown, **by_name(shown, matrix)}
    size = None if len(shown) == len(labels) else (len(labels), len(labels))
    return TitledTable(name, title, description, columns, legend=legend, excerpt_of=size)


def square_size(objects: int) -> int:
    """Return how many rows and columns of a square matrix to compute."""
    return objects if objects <= MOST_SQUARE else _GLIMPSED_COLUMNS


def by_name(names: Iterable[str], values: Floats) -> Columns:
    """Return the columns of an array by their names."""
    return dict(zip(names, values.T, strict=True))


def figure(value: float) -> str:
    """Write one number of a step."""
    return working_number(float(value))


def mean_and_sd(values: Floats) -> str:
    """Give the mean and the standard deviation of some values, in words and in any unit."""
    unit = np.nanmax(np.abs(values)) or 1.0
    mean, sd = np.nanmean(values / unit) * unit, np.nanstd(values / unit) * unit
    return f"a mean of {figure(mean)} and an sd of {figure(sd)}"


def tables_in(working: Working) -> list[TitledTable]:
    """Return the steps that are tables."""
    return [each for each in working if isinstance(each, TitledTable)]


def set_out(working: Working) -> Iterator[str]:
    """Lay out steps as text. A table of up to `WORKING_ROWS` rows and columns is whole."""
    for table in working:
        if isinstance(table, str):
            yield table
            continue
        lines = [table.description] if table.description else []
        rows, across = table.excerpt_of or (row_count(table.columns), len(table.columns) - 1)
        kept = list(table.columns.items())[
            : 1 + _GLIMPSED_COLUMNS if across > WORKING_ROWS else None
        ]
        shown = {heading: cells[:WORKING_ROWS] for heading, cells in kept}
        lines += in_blocks(shown) + left_out(rows - row_count(shown), across + 1 - len(kept))
        yield from titled(table.title, *lines, *table.remarks)
