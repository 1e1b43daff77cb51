"""Counting the pairs that gaps leave without a dissimilarity."""

from typing import Any

import numpy as np

from proxmap.distances.recipe import Recipe
from proxmap.features.missing import find_gaps
from proxmap.runtime.threads import spans

# These can also be undefined on the features that a pair does share: all 0, or all equal.
_BY_VALUE = ("chord", "cosine", "correlation")
_BLOCK_PAIRS = 2**21


def count_missing_pairs(recipe: Recipe, features: Any) -> int:
    """Count the missing pairs of prepared rows, computing only those that could be."""
    rows, columns = find_gaps(features) if recipe.preparer.gaps else ((), ())
    if not len(rows):
        return 0
    n, width = features.shape
    gaps = np.bincount(rows, minlength=n)
    if recipe.definition.formula in _BY_VALUE:
        suspect, stand_ins, copies = gaps > 0, np.arange(n), np.ones(n, dtype=np.int64)
    elif len(np.unique(columns)) < width or 2 * gaps.max() < width:
        return 0
    else:
        # One row stands for all that have the same gaps.
        patterns = np.zeros((n, width), dtype=bool)
        patterns[rows, columns] = True
        packed = np.packbits(patterns, axis=1)
        keys = packed.view(f"V{packed.shape[1]}").ravel()
        _, stand_ins, copies = np.unique(keys, return_index=True, return_counts=True)
        suspect = 2 * gaps[stand_ins] >= width
    # Every missing pair has a suspect in it; a pair of two suspects is met twice.
    features, firsts, halves = recipe.comparer.checked(features), np.flatnonzero(suspect), 0
    for span in spans(len(firsts), _BLOCK_PAIRS // len(stand_ins)):
        some = firsts[slice(*span)]
        block = recipe.comparer.block(features, stand_ins[some], features, stand_ins)
        halves += int(copies[some] @ np.isnan(block) @ (copies * np.where(suspect, 1, 2)))
    return halves // 2
