"""Codes such as -999 that stand for a missing cell, in files, data frames and streams alike."""

import math
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Mask
from proxmap.core.result import Note
from proxmap.errors import listed

_USUAL_CODES = [-999, -999.9, -999.99, -9999, -9999.9, -99999.0]
#: A column with other values below this may well have a true -999.
NEAR_THE_CODES = -99.9


class MissingCodes:
    """The codes that `na_values` gives, or else the usual ones where no value comes near them."""

    def __init__(self, na_values: Any = None) -> None:
        #: None where the user has not said.
        self.numbers: list[float] | None = None
        self.words: set[str] = set()
        if na_values is None:
            return
        is_one = isinstance(na_values, str) or not isinstance(na_values, Iterable)
        given = [na_values] if is_one else na_values
        texts = [part.strip() for code in given for part in str(code).split(",")]
        self.numbers = []
        for text in [] if texts == ["none"] else filter(None, texts):
            try:
                number = float(text.replace("−", "-"))
            except ValueError:
                self.words.add(text)
            else:
                self.numbers += [] if math.isnan(number) else [number]

    @property
    def wanted(self) -> list[float]:
        """The numbers to look for."""
        return list(map(float, _USUAL_CODES)) if self.numbers is None else self.numbers

    def among(self, cells: Floats) -> Mask:
        """Tell which of one column's cells are codes."""
        are_codes = np.isin(cells, self.wanted)
        is_near = self.numbers is None and bool((cells[~are_codes] < NEAR_THE_CODES).any())
        return are_codes & (not is_near)

    def blank(self, values: Floats, names: Sequence[str], floor: float | None = None) -> list[Note]:
        """Make gaps of the codes in a table, in place, and say where. No cell is below `floor`."""
        # A pass by columns is several times slower than this one, which mostly rules them out.
        floor = np.fmin.reduce(values, axis=None, initial=np.inf) if floor is None else floor
        if floor > max(self.wanted, default=-np.inf):
            return []
        lowest = np.fmin.reduce(values, axis=0, initial=np.inf)
        coded = []
        for at in np.flatnonzero(lowest <= max(self.wanted, default=-np.inf)).tolist():
            if (are_codes := self.among(values[:, at])).any():
                values[are_codes, at] = np.nan
                coded.append(names[at])
        return self.notes(coded)

    def notes(self, coded: Sequence[str]) -> list[Note]:
        """Say in which columns codes were found."""
        if self.numbers is None:
            text = "If -999 is a true value, set `na_values` to none: it was taken, with its like,"
        else:
            text = f"As `na_values` says, {listed([f'{x:g}' for x in self.numbers])} was taken"
        note = Note("missing-codes", f"{text} as a code for missing in {listed(coded)}.")
        return [note] if coded else []
