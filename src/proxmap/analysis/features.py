"""Which columns the options leave as features: not years to rank by, nor those to be dropped."""

from collections.abc import Mapping
from typing import Any

from proxmap.core.labels import loosely, name_list
from proxmap.core.periods import COLUMNS, with_periods, year_columns
from proxmap.core.result import Note
from proxmap.core.rules import Role, Rule
from proxmap.core.table import Table
from proxmap.errors import InputError, listed
from proxmap.options import Settings

_DROPPED = Rule("screening", Role.DROPPED, "`drop` asks for it")


def prepared(table: Table, settings: Settings) -> Table:
    """Make periods of the years that a ranking would average, and apply `drop`."""
    if settings.wants_ranking and settings.period is None and (years := year_columns(table)):
        named = _named(table, settings, "costs", "targets", "weights", "ideal")
        is_listed = not isinstance(settings.weights, Mapping | str | None)
        if not (is_listed or named & set(map(loosely, years))):
            table = with_periods(table, COLUMNS, [named, settings.features])
    if table.panel is not None:
        # A panel's keys are no features and no outside variables, unless an option names them.
        named = _named(table, settings, "variables")
        table = table.without(
            [x for x in table.panel.headings if x in table.metadata and loosely(x) not in named]
        )
    return table if settings.drop is None else _screened(table, settings)


def _named(table: Table, settings: Settings, *options: str) -> set[str]:
    """Return the columns that a model, its design, or some further options name."""
    from proxmap.inference.formula import columns_in
    from proxmap.inference.model import headings_of

    formulas = settings.texts("by", "strata", "units").values()
    names = [name for x in formulas for name in columns_in(x, headings_of(table))]
    for each in settings.given(*options).values() if options else ():
        names += name_list(each, table.columns)
    return set(map(loosely, names))


def _screened(table: Table, settings: Settings) -> Table:
    """Return the table without the features that `drop` stands for."""
    from proxmap.ranking.screening import screen

    factors = _named(table, settings)
    features = table.without([name for name in table.columns if loosely(name) in factors])
    found = screen(features, keep_totals=True, **settings.given("min_variation"))
    gone = found.flat if settings.drop in ("flat", "both") else []
    if settings.drop == "unsuggested":
        gone = [name for name in found.columns if name not in found.suggested]
    elif settings.drop != "flat":
        gone += found.surplus(gone)
    if len(gone) == len(found.columns):
        raise InputError("Every feature is flat, so `drop` leaves none. Lower `min_variation`.")
    note = Note(
        "screened-out", f"Left out by `drop` {settings.drop}: {listed(gone, 30) or 'none'}."
    )
    roles = (*table.roles, *(_DROPPED.decided("column", name) for name in gone))
    return table.without(gone).replace(roles=roles).with_notes(note)


def for_kept_features(options: dict[str, Any], table: Table) -> dict[str, Any]:
    """Return options without their mentions of dropped features."""
    if not (gone := [each.name for each in table.roles if each.role == Role.DROPPED]):
        return options
    kept, absent = dict(options), set(map(loosely, gone))
    for name in options.keys() & {"costs", "targets", "weights", "ideal"}:
        if name == "costs":
            costs = name_list(options[name], [*table.columns, *gone])
            kept[name] = [cost for cost in costs if loosely(cost) not in absent]
        elif isinstance(options[name], Mapping):
            kept[name] = {x: v for x, v in options[name].items() if loosely(x) not in absent}
        elif not isinstance(options[name], str):
            raise InputError(f"With `drop`, give `{name}` by name, as in {table.columns[0]}=2.")
    return kept
