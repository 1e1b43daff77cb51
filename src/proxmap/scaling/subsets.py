"""Simple random samples of objects, which bound the cost of assessing a map."""

import numpy as np

from proxmap.distances.computed import ComputedDissimilarities
from proxmap.model.arrays import Floats, Integers
from proxmap.model.labels import Labels
from proxmap.model.matrices import condensed_offsets, object_count
from proxmap.model.table import Table
from proxmap.runtime.seeds import generator

_STREAM = 500


def subset(labels: Labels, most: int, seed: int) -> Integers:
    """Return the positions of all objects, or of `most` drawn at random, in canonical order."""
    if len(labels) <= most:
        return labels.order
    drawn = generator(seed, _STREAM).choice(len(labels), most, replace=False)
    return labels.order[np.sort(drawn)]


def pairs_among(condensed: Floats, positions: Integers) -> Floats:
    """Return the part of a condensed matrix that joins the objects at some positions."""
    first, second = (positions[side] for side in np.triu_indices(len(positions), 1))
    offsets = condensed_offsets(object_count(len(condensed)))
    return condensed[offsets[np.minimum(first, second)] + np.maximum(first, second)]


def features_among(d: ComputedDissimilarities, positions: Integers) -> Table:
    """Return some objects' rows in their original units, with only the columns that count."""
    table, recipe = d.table.take(positions), d.recipe
    values = table.values[:, [table.columns.positions[name] for name in recipe.columns]]
    texts = {name: table.metadata[name] for name in recipe.text_columns}
    return Table(values, table.labels, recipe.columns, metadata=texts)
