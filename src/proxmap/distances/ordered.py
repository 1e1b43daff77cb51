"""Text columns that have an order: dates, durations and ordered categories."""

import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.table import Table
from proxmap.errors import InputError, listed

_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)(?:[-/.](\d\d?)([ T].+)?)?")
_YEAR_LAST = re.compile(r"(\d\d?)([-/.])(\d\d?)\2(\d{4})([ T].+)?")
# As pandas, Python and spreadsheets write them: "-1 days +22:00:00", "2 days, 0:00:05", "7:30".
_DURATION = re.compile(r"(?:(-?\d+) days?,? ?)?(?:\+?(\d+):(\d\d)(?::(\d\d(?:\.\d+)?))?)?")


def _instant(year: str, month: str, day: str, time: str | None) -> float:
    clock = re.sub(r"^(\d):", r"0\1:", (time or " 00:00")[1:])
    moment = datetime.fromisoformat(f"{year}-{month:0>2}-{day:0>2}T{clock}")
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()


def _year_first(cell: str) -> float:
    # 2020.5 is a number, and 2020/1 a term.
    if not (found := _YEAR_FIRST.fullmatch(cell)) or not (found[3] or cell[4:-2] == "-"):
        raise ValueError(cell)
    return _instant(found[1], found[2], found[3] or "1", found[4])


def _day_first(cell: str) -> float:
    found = _YEAR_LAST.fullmatch(cell)
    return _instant(found[4], found[3], found[1], found[5]) if found else _year_first(cell)


def _month_first(cell: str) -> float:
    found = _YEAR_LAST.fullmatch(cell)
    is_slashed = found and found[2] != "."
    return _instant(*found.group(4, 1, 3, 5)) if found and is_slashed else _year_first(cell)


def _duration(cell: str) -> float:
    if not (found := _DURATION.fullmatch(cell)):
        raise ValueError(cell)
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups())
    return ((days * 24 + hours) * 60 + minutes) * 60 + seconds


#: Each reads a cell as seconds, or raises ValueError.
_READERS: dict[str, Callable[[str], float]] = {
    "date": _year_first,
    "day-first date": _day_first,
    "month-first date": _month_first,
    "duration": _duration,
}
_LEVELS = "ordered category"


class Order(NamedTuple):
    """How a text column's cells become numbers, from 0 to 1 in the fitted table."""

    column: str
    kind: str
    #: An ordered category's levels, lowest first.
    levels: tuple[str, ...] = ()
    lowest: float = 0.0
    span: float = 1.0

    def numbers(self, cells: Sequence[str], labels: Sequence[str]) -> Floats:
        """Read some cells, with NaN where blank, or name one that does not belong."""
        read = {x: at for at, x in enumerate(self.levels)}.__getitem__
        reader, known = _READERS.get(self.kind, read), {}
        for cell in dict.fromkeys(cells):
            try:
                known[cell] = reader(cell.strip()) if cell.strip() else np.nan
            except (KeyError, ValueError):
                wanted = f"one of {listed(self.levels)}" if self.levels else f"a {self.kind}"
                raise InputError(
                    f"Row {labels[cells.index(cell)]!r}, column {self.column!r} is {cell!r}, which "
                    f"is not {wanted}. Correct the cell, or leave it blank."
                ) from None
        return (np.array([known[cell] for cell in cells], dtype=float) - self.lowest) / self.span

    @classmethod
    def from_record(cls, record: Mapping[str, Any]) -> Self:
        """Rebuild one from its fields as JSON holds them. Damage raises ValueError."""
        levels, ends = tuple(map(str, record["levels"])), (record["lowest"], record["span"])
        order = cls(str(record["column"]), record["kind"], levels, *map(float, ends))
        if order.kind not in (*_READERS, _LEVELS) or not np.isfinite(ends).all() or order.span <= 0:
            raise ValueError(order.column)
        return order


def is_ordered(table: Table, name: str) -> bool:
    """Whether a text column has an order."""
    if name in table.nominal:
        return False
    return name in table.orders or bool(_readings(table.metadata[name]))


def fit_orders(table: Table, names: Sequence[str]) -> tuple[Order, ...]:
    """Find the order and the range of each of some text columns that has one."""
    orders = []
    for name in filter(lambda name: is_ordered(table, name), names):
        cells = table.metadata[name]
        if name in table.orders:
            order = Order(name, _LEVELS, table.orders[name])
        else:
            order = Order(name, _one_reading(name, cells))
        numbers = order.numbers(cells, table.labels)
        lowest, highest = float(np.nanmin(numbers)), float(np.nanmax(numbers))
        orders.append(order._replace(lowest=lowest, span=highest - lowest or 1.0))
    return tuple(orders)


def _readings(cells: Sequence[str]) -> dict[str, list[float]]:
    """Return the seconds under each kind that reads nearly all of a column's distinct cells."""
    distinct = sorted({cell.strip() for cell in cells} - {""})
    # One slip in ten is refused by name later, rather than let a day be as far as a decade.
    found, slips = {}, len(distinct) // 10
    for kind, reader in _READERS.items() if distinct else ():
        seconds: list[float] = []
        for count, cell in enumerate(distinct):
            if count - len(seconds) > slips:
                break
            with suppress(ValueError):
                seconds.append(reader(cell))
        if len(distinct) - len(seconds) <= slips:
            found[kind] = seconds
        if len(found.get("date", ())) == len(distinct):
            break
    return found


def _one_reading(name: str, cells: Sequence[str]) -> str:
    readings = _readings(cells)
    kind = max(readings, key=lambda kind: len(readings[kind]))
    best = readings[kind]
    if any(len(other) == len(best) and other != best for other in readings.values()):
        raise InputError(
            f"The dates in column {name!r}, such as {next(filter(None, cells))!r}, may have the "
            "day or the month first. Write them as 2024-12-31, or give the column 0 in `weights`."
        )
    return kind
