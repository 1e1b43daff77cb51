"""Which columns hold numbers, and what those are worth: decimal marks, units, flags and gaps."""

import re
from collections import Counter
from contextlib import suppress

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.arrays import Floats, Integers
from proxmap.core.columns import JUDGED_ROWS
from proxmap.core.frames import SLIPS
from proxmap.core.result import Note
from proxmap.core.threads import run_tasks, spans
from proxmap.errors import InputError, counted, listed
from proxmap.io.cells import (
    AFFIXED,
    COMMA,
    COMMA_UNSURE,
    NUMBER,
    POINT,
    POINT_UNSURE,
    SIGN,
    TEXT,
    Kinds,
    Values,
    affix,
    is_mistyped_number,
)
from proxmap.io.layout import Layout, take_rows

OR_EXCLUDE = "; `exclude` leaves out a whole row or column"
_SURE = {".": POINT, ",": COMMA}
_UNSURE = {".": POINT_UNSURE, ",": COMMA_UNSURE}
_OTHER = {".": ",", ",": "."}
_NAMES = {".": "point", ",": "comma"}
_PLAINLY_MISSING = {"na", "nan", "n/a", "null"}
_BRACKETED = re.compile(r"'\(\W?\d[\d., ]*\)'")
# A tile stays in the cache, but has enough rows to read whole lines of it from each column.
_TILE_CELLS, _TILE_ROWS = 2**19, 64
# So few words among numbers are symbols of a scale, as + and r are of cover.
_FEW_SYMBOLS = 3
# Fewer numbers than this have three decimals each, and lie below the whole ones, by chance.
_FEW_CELLS = 3
# So many cells show whether thousands are parted. People do not part those of four digits always.
_SPELLED_ROWS, _UNPARTED_DIGITS = 1000, 4


def holds_numbers(layout: Layout, rows: Integers, column: int) -> bool:
    """Whether a column is meant to be numbers, in which case any text in it is a slip."""
    kinds = take_rows(layout.grid.kinds[:, column], rows)
    is_text, is_affixed = kinds == TEXT, kinds >= AFFIXED
    numbers, texts = int(np.count_nonzero(kinds >= NUMBER)), int(np.count_nonzero(is_text))
    if 2 * np.count_nonzero(is_affixed) > numbers:
        return texts < SLIPS * (numbers + texts) and _has_units(
            layout, rows[is_affixed][:JUDGED_ROWS], column
        )
    if not numbers or texts <= SLIPS * numbers:
        return bool(numbers)
    words = layout.grid.column(column, rows[is_text][:JUDGED_ROWS])
    if 3 * numbers >= texts and numbers > 1 and len(set(words)) <= _FEW_SYMBOLS:
        return True
    if numbers > texts:
        return all(map(is_mistyped_number, words))
    return all(word[0] in "<>≤≥" for word in words) or (
        numbers == texts and all(map(is_mistyped_number, words))
    )


def _has_units(layout: Layout, rows: Integers, column: int) -> bool:
    """Tell "5 km" and "5.2 p" from names such as "1a", "2nd" and "3 Mill Lane"."""
    cells = layout.grid.column(column, rows)
    affixes = {affix(cell) for cell in cells}
    if all(vocabulary.UNIT.fullmatch(text) for text in affixes):
        return True
    if all(re.fullmatch(r"\d{1,2}[^\W\d]+", cell) for cell in cells):
        return False
    return sum(not vocabulary.FLAG.fullmatch(text) for text in affixes) <= (" " in cells[0])


def read_numbers(
    layout: Layout, rows: Integers, columns: list[int], decimal: str | None, diagonal: bool = False
) -> tuple[Floats, list[Note]]:
    """Return the values of a block, refusing text in it. A `diagonal` may hold any mark."""
    kinds = take_rows(layout.grid.kinds, rows)[:, columns]
    values = _gathered(layout.grid.values, rows, columns)
    if diagonal:
        np.fill_diagonal(kinds, np.where(kinds.diagonal() < NUMBER, 0, kinds.diagonal()))
    block = _Block(layout, rows, columns, kinds, values)
    if kinds.min(initial=NUMBER) < NUMBER and (texts := kinds == TEXT).any():
        place, remedy = block.place(texts), "Correct the cell or leave it empty"
        if _BRACKETED.match(place):
            remedy = "Brackets mark a loss in accounts and a doubt in statistics: write -5 or 5"
        raise InputError(f"{place} is not a number. {remedy}{OR_EXCLUDE}.")
    notes = block.remove_affixes() if kinds.max(initial=0) >= AFFIXED else []
    notes += block.settle_marks(decimal)
    return values, notes + block.sign_notes()


def has_stars(layout: Layout, rows: Integers, columns: list[int]) -> bool:
    """Whether any number of a block is starred, as significant ones are."""
    flagged = take_rows(layout.grid.kinds, rows)[:, columns] >= AFFIXED
    places = np.flatnonzero(flagged.any(axis=0)).tolist()
    cells = (x for at in places for x in layout.grid.column(columns[at], rows[flagged[:, at]]))
    return any("*" in cell for cell in cells)


def has_bad_cell(layout: Layout, rows: Integers, column: int) -> bool:
    """Whether a column cannot be read as numbers, whichever its decimal mark."""
    for decimal in _SURE:
        with suppress(InputError):
            read_numbers(layout, rows, [column], decimal)
            return False
    return True


def as_index(columns: list[int]) -> slice | list[int]:
    """Return adjacent columns as a slice, which takes them without a copy."""
    adjacent = bool(columns) and columns == list(range(columns[0], columns[-1] + 1))
    return slice(columns[0], columns[-1] + 1) if adjacent else columns


def _gathered(values: Values, rows: Integers, columns: list[int]) -> Floats:
    """Copy some ascending rows of some columns, in tiles that stay in the processor's cache."""
    out = np.empty((len(rows), len(columns)))
    chosen = as_index(columns)

    def copy(span: tuple[int, int]) -> None:
        some = rows[slice(*span)]
        tile = values[some[0] : some[-1] + 1, chosen]
        out[slice(*span)] = tile if len(tile) == len(some) else tile[some - some[0]]

    run_tasks(copy, spans(len(rows), max(_TILE_ROWS, _TILE_CELLS // max(1, len(columns)))))
    return out


class _Block:
    """Cells that should all be numbers. The methods change `kinds` and `values` in place."""

    def __init__(
        self, layout: Layout, rows: Integers, columns: list[int], kinds: Kinds, values: Floats
    ) -> None:
        self.layout, self.rows, self.columns = layout, rows, columns
        self.kinds, self.values = kinds, values

    def place(self, mask: np.ndarray, column: int | None = None) -> str:
        """Point to the first marked cell of the block, or of one of its columns."""
        row = int((mask if column is not None else mask.any(axis=1)).argmax())
        column = int(mask[row].argmax()) if column is None else column
        return self.layout.place(self.rows[row], self.columns[column])

    def _texts(self, column: int, mask: np.ndarray) -> list[str]:
        return self.layout.grid.column(self.columns[column], self.rows[mask])

    def remove_affixes(self) -> list[Note]:
        """Drop flags and each column's one unit, refusing a column whose units differ."""
        flags: Counter[str] = Counter()
        units: set[str] = set()
        affixed = self.kinds >= AFFIXED
        for column in np.flatnonzero(affixed.any(axis=0)).tolist():
            mask = affixed[:, column]
            found = [affix(cell) for cell in self._texts(column, mask)]
            own = {text for text in set(found) if not vocabulary.FLAG.fullmatch(text)}
            flags.update(text for text in found if text not in own)
            if own:
                with_unit = np.zeros_like(mask)
                with_unit[mask] = [text in own for text in found]
                self._check_unit(column, with_unit, [text for text in found if text in own])
                units |= own
        self.kinds[affixed] -= AFFIXED
        notes = []
        if units:
            text = f"Units were dropped and the numbers kept as written: {listed(sorted(units))}."
            notes.append(Note("units", text))
        if flags:
            text = f"Flags after {counted(flags.total(), 'number')} were dropped: "
            notes.append(Note("flags", f"{text}{listed(sorted(flags))}."))
        return notes

    def _check_unit(self, column: int, with_unit: np.ndarray, units: list[str]) -> None:
        usual = Counter(unit.casefold() for unit in units).most_common(1)[0][0]
        odd = np.zeros_like(with_unit)
        odd[with_unit] = [unit.casefold() != usual for unit in units]
        if odd.any():
            raise InputError(
                f"{self.place(odd, column)} has another unit than the rest of its column "
                f"({usual}). Write the column in one unit."
            )
        bare = ~with_unit & (np.nan_to_num(self.values[:, column]) != 0)
        # Among 12% and 20%, a bare 0.15 may be a share.
        sizes = np.abs(self.values[:, column])
        if usual == "%" and (shares := bare & (sizes < 1)).any() and sizes[with_unit].min() >= 1:
            raise InputError(
                f"{self.place(shares, column)} has no % sign, unlike others in its column. "
                "Write the column in one unit."
            )
        if bare.sum() >= len(units) or (bare.any() and not vocabulary.UNIT.fullmatch(usual)):
            raise InputError(
                f"{self.place(with_unit, column)} is not a plain number like others in its column. "
                f"Correct the cell{OR_EXCLUDE}."
            )

    def settle_marks(self, decimal: str | None) -> list[Note]:
        """Decide for each column whether the mark in 1.234 or 1,234 parts thousands."""
        highest = self.kinds.max(axis=0, initial=0)
        if (highest <= NUMBER).all():
            return []
        marked = self.kinds[: np.flatnonzero(self.kinds.max(axis=1) > NUMBER)[-1] + 1]
        sure = {mark: (marked == kind).any(axis=0) for mark, kind in _SURE.items()}
        shown = [mark for mark in _SURE if sure[mark].any()]
        if decimal and _OTHER[decimal] in shown:
            raise InputError(
                f"{self.place(self.kinds == _SURE[_OTHER[decimal]])} does not have a decimal "
                f"{_NAMES[decimal]}, which `decimal` asks for."
            )
        decimals, thousands = set(shown), set()
        for mark, kind in _UNSURE.items():
            for column in np.flatnonzero(highest >= kind).tolist():
                if not (unsure := self.kinds[:, column] == kind).any():
                    continue
                own = [mark for mark in _SURE if sure[mark][column]]
                known = [decimal] if decimal else own or shown
                chosen = known[0] if len(known) == 1 else self._without_proof(unsure, column, mark)
                decimals.add(chosen)
                if chosen != mark:
                    thousands.add(mark)
                    self.values[unsure, column] = np.round(1000 * self.values[unsure, column])
        if decimal or (decimals <= {"."} and not thousands):
            return []
        text = "Numbers were read with decimal " + " and ".join(
            f"{_NAMES[mark]}s" for mark in sorted(decimals)
        )
        parts = "".join(f", and 1{mark}234 as 1234" for mark in sorted(thousands))
        return [Note("decimal", f"{text}{parts}; see `decimal`.")]

    def _without_proof(self, unsure: np.ndarray, column: int, mark: str) -> str:
        """Return the decimal mark of a column in which no cell shows it, or refuse to guess."""
        cells = self.layout.grid.column(self.columns[column], self.rows[:_SPELLED_ROWS])
        # A file that writes 12345 in the same column does not part thousands.
        if any(cell.isdecimal() and len(cell) > _UNPARTED_DIGITS for cell in cells):
            return mark
        if (usual := self.layout.grid.usual_decimal) and not self._may_part(unsure, column, cells):
            return usual
        # Programs write every number with the same decimals; people who part thousands do not.
        if (
            mark == "."
            and self.layout.grid.by_program
            and not (self.kinds[:, column] == NUMBER).any()
        ):
            return mark
        raise InputError(
            f"In {self.place(unsure, column)}, the {_NAMES[mark]} may mark decimals or "
            "thousands, and no other cell tells which. Set `decimal` to point or comma."
        )

    def _may_part(self, unsure: np.ndarray, column: int, cells: list[str]) -> bool:
        """Whether a text has 12.000 beside 800, which no program writes with a decimal point."""
        sizes = np.abs(self.values[:, column])
        whole = sizes[(self.kinds[:, column] == NUMBER) & (sizes > 0) & (sizes < 1000)]
        points = self.kinds[unsure, column] == POINT_UNSURE
        if self.layout.grid.line_noun != "line" or not len(whole) or not points.all():
            return False
        is_padded = any(re.fullmatch(r"-?\d+\.\d\d0", cell) for cell in cells)
        are_small = unsure.sum() >= _FEW_CELLS and np.median(whole) > sizes[unsure].max()
        return whole.max() >= 100 and (is_padded or are_small)

    def sign_notes(self) -> list[Note]:
        """Name the signs that were read as missing, since some offices write - for zero."""
        signs: Counter[str] = Counter()
        if self.kinds.min(initial=NUMBER) > SIGN:
            return []
        marked = self.kinds == SIGN
        for column in np.flatnonzero(marked.any(axis=0)).tolist():
            signs.update(self._texts(column, marked[:, column]))
        found = [sign for sign in sorted(signs) if sign.lower() not in _PLAINLY_MISSING]
        if not found:
            return []
        cells = counted(sum(signs[sign] for sign in found), "cell")
        text = f"Read as missing: {cells} with {listed([repr(sign) for sign in found])}."
        dash = " Where a dash means none, write 0." if set(found) & set("-–—") else ""
        return [Note("missing-signs", text + dash)]
