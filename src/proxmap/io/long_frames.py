"""A data frame that lists pairs, taken as the same list in a file would be."""

from itertools import pairwise
from typing import Any

import narwhals as nw

from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.frames import cell_text
from proxmap.core.sources import Sources
from proxmap.io.conversion import convert
from proxmap.io.grid import grid_of_rows
from proxmap.io.layout import find_layout
from proxmap.io.options import Options
from proxmap.io.pairs import find_pairs


def listed_pairs(data: Any, given: dict[str, Any]) -> Dissimilarities | Sources | None:
    """Return the matrices that a frame lists under these options of `read`, if it lists any."""
    options = Options(**given)
    if options.kind not in (None, "pairs") or len(set(data.columns)) < len(data.columns):
        return None
    frame = nw.from_native(data, eager_only=True)
    if options.kind is None and not _has_two_columns_of_objects(frame):
        return None
    rows = [list(map(_spelled, row)) for row in (frame.columns, *frame.iter_rows())]
    grid = grid_of_rows(rows)
    grid.line_noun, grid.header, grid.usual_decimal = "row", 1, "."
    matrices = find_pairs(find_layout(grid), options)
    return convert(matrices, options) if matrices else None


def _has_two_columns_of_objects(frame: Any) -> bool:
    """Whether adjacent columns of text share a name; it spares spelling out an ordinary table."""
    texts = {name for name, kind in frame.schema.items() if not kind.is_numeric()}

    def names(column: Any) -> set[str]:
        return set(map(cell_text, frame.get_column(column).to_list()))

    return any(names(a) & names(b) for a, b in pairwise(frame.columns) if {a, b} <= texts)


def _spelled(cell: Any) -> str:
    text = cell_text(cell)
    # Seventeen digits keep a value as it is, where the name of a category needs fewer.
    return f"{cell:.17g}" if text and isinstance(cell, float) else text
