"""Turning a user's categories into group numbers."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from proxmap.errors import InputError
from proxmap.model.arrays import Floats, Integers
from proxmap.model.grouping import Grouping
from proxmap.model.labels import Labels

# More distinct numbers than this are a measurement, unless they look like codes or a design.
_MOST_NUMERIC_LEVELS = 12


class Categories(NamedTuple):
    """Sorted names, and each object's position among them; −1 where it has no value."""

    names: tuple[str, ...]
    codes: Integers

    def cells(self) -> list[str]:
        """Return each object's name, or "" where it has none."""
        names = (*self.names, "")
        return [names[code] for code in self.codes.tolist()]


def factor(values: Any, labels: Labels, what: str) -> Categories:
    """Join a sequence, a mapping by label or a grouping to the objects; refuse a measurement."""
    if isinstance(values, Grouping):
        names = [values.names[group] for group in values.membership.tolist()]
        values = names if values.labels.numbered else dict(zip(values.labels, names, strict=True))
    if len(shape := getattr(values, "shape", ())) > 1:
        raise InputError(f"{what} must be a single column, not a table of shape {shape}.")
    cells = labels.align(values, what)
    found = categories(cells)
    if _is_continuous(found, any(isinstance(cell, str) for cell in cells)):
        raise InputError(
            f"{what} has {len(found.names):,} different numbers for {len(cells):,} objects, so it "
            "is a continuous variable and not a factor. Fit it onto a map with `fit_variables`, "
            "or cut it into classes and name them in words."
        )
    return found


def categories(cells: Sequence[Any]) -> Categories:
    """Number the distinct values in the order of their names."""
    texts = [cell_text(cell) for cell in cells]
    names = Labels(set(texts) - {""})
    names = names.take(names.order)
    codes = np.array([names.positions.get(text, -1) for text in texts], dtype=np.int64)
    return Categories(tuple(names), codes)


def group_sums(codes: Integers, values: Floats, groups: int) -> Floats:
    """For each row of `codes`, add up the values (one for each object, or for each cell)."""
    bins = codes + groups * np.arange(len(codes))[:, None]
    addends = np.broadcast_to(values, codes.shape).ravel()
    sums = np.bincount(bins.ravel(), addends, groups * len(codes))
    return np.asarray(sums, dtype=np.float64).reshape(-1, groups)


def cell_text(cell: Any) -> str:
    """Write a cell as the name of a category; a missing one is empty."""
    if isinstance(cell, str):
        return cell.strip()
    if isinstance(cell, float | np.floating):
        return "" if np.isnan(cell) else f"{float(cell):.12g}"
    # pandas' missing values are known by their spelling, to spare importing it.
    return "" if cell is None or str(cell) in ("<NA>", "NaT") else str(cell)


def _is_continuous(found: Categories, is_text: bool) -> bool:
    try:
        numbers = np.sort([float(name) for name in found.names])
    except ValueError:
        return False
    sizes = np.bincount(found.codes[found.codes >= 0])
    if len(sizes) < 3:
        return False
    if not all(number.is_integer() for number in numbers.tolist()):
        return bool(sizes.min() < 2 or (len(sizes) > _MOST_NUMERIC_LEVELS and np.ptp(sizes) > 0))
    are_codes = abs(numbers[0]) <= 1 and np.ptp(numbers) == len(numbers) - 1
    if is_text or are_codes or (np.ptp(sizes) == 0 and sizes[0] > 1):
        return False
    return bool(len(sizes) > _MOST_NUMERIC_LEVELS or 2 * len(sizes) > sizes.sum())
