"""The unfolding of rankings or ratings, which takes the place of all other sections."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from proxmap.analysis.preferences import as_preferences, ranked_items, stated_end
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import (
    BRIEF_ROWS,
    DETAIL,
    MAIN,
    Colouring,
    Figure,
    Layer,
    Points,
    Record,
    Section,
    Step,
    TitledTable,
    Working,
    attributes,
)
from proxmap.analysis.sections.data import DataSection
from proxmap.analysis.tables import Columns, aligned, take_rows, titled
from proxmap.analysis.working.measuring import input_step
from proxmap.core.arrays import axis_columns
from proxmap.core.samples import simple_sample
from proxmap.core.table import Table
from proxmap.errors import InputError, counted
from proxmap.options import ReadOptions, RunOptions, Settings, names_in
from proxmap.scaling.unfolding.result import Unfolding
from proxmap.scaling.unfolding.unfold import unfold

#: The options of an analysis that `unfold` takes under the same name.
PASSED = (
    "gaps",
    "conditionality",
    "dims",
    "ties",
    "starts",
    "max_iter",
    "tol",
    *names_in(RunOptions),
)
_DRAWN_PEOPLE = 10_000
_LEGEND = {
    "item": "The item.",
    "mean place": "Its mean place in the people's orders, from 0 (first) to 1 (last).",
    "person": "The person.",
    "first choice kept": "Whether the item that they like best is the nearest on the map.",
}


class UnfoldingSection(Section):
    """People and items on one map, and how well it keeps each person's order."""

    topic, heading, file = "unfolding", "The unfolding", "coordinates"

    def verdict(self, analysis: Analysis) -> tuple[str, ...]:
        return _of(analysis).verdict

    def text(self, analysis: Analysis) -> Iterator[str]:
        yield from DataSection().text(analysis)
        yield from _text(_of(analysis), BRIEF_ROWS)

    def working(self, analysis: Analysis) -> Working:
        table = as_preferences(analysis.data, analysis.settings)
        yield input_step(table, list(_of(analysis).column_labels))

    def methods(self, analysis: Analysis) -> Iterator[str]:
        found = _of(analysis)
        whose = "each person" if found.conditionality == "row" else "the whole table"
        loss = "stress-2 with penalties against degeneracy" if found.penalty else "stress-1"
        yield (
            f"The answers of {counted(len(found.row_labels), 'person', 'people')} to "
            f"{counted(len(found.column_labels), 'item')}, with {found.best} values as best, were "
            f"unfolded in {counted(found.dims, 'dimension')} at {found.transformation.description}"
            f", with a transformation for {whose}, by minimising {loss} from "
            f"{counted(found.starts, 'start')}."
        )
        if found.gaps == "worst":
            yield "The items that a person left blank were tied for the last place."
        yield (
            f"Spearman's correlation of answers and distances was compared with that of "
            f"{found.shuffles:,} tables in which each person's answers were shuffled."
        )

    def record(self, analysis: Analysis) -> Record:
        found = _of(analysis)
        about = {"objects": len(found.row_labels), "columns": found.column_labels, "measure": None}
        return DataSection().record(analysis) | about | {"unfolding": _record(found)}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        found = _of(analysis)
        about = "The people and then the items. A person lies nearest to what they like best."
        yield TitledTable("coordinates", "Coordinates", about, found.to_dict(), MAIN)
        about = "From the best liked. The mean place runs from 0 (always first) to 1 (always last)."
        yield TitledTable("items", "Items", about, _items(found), MAIN, legend=_LEGEND)
        about = "How well each order is kept, from the worst. The p-values are not adjusted."
        yield TitledTable("people", "People", about, _people(found), DETAIL, legend=_LEGEND)

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        yield Figure("unfolding")

    def layers(self, analysis: Analysis) -> Iterator[Layer]:
        found = _of(analysis)
        yield Points(simple_sample(found.row_labels, _DRAWN_PEOPLE, found.seed).positions)
        yield Points(np.arange(len(found.row_labels), len(found.labels)))

    def colourings(self, analysis: Analysis) -> Iterator[Colouring]:
        columns = _of(analysis).to_dict()
        yield Colouring("Groups", "Person or item", columns["kind"])
        yield Colouring("Results", "Rank correlation", columns["spearman"], digits=3)


def make_unfolding(table: Table, best: str, settings: Settings) -> Unfolding:
    """Unfold for an analysis, and refuse the options that have no part in it."""
    figures = "figure_width", "hide_labels", "hide_captions"
    usable = [*PASSED, "best", "method", *figures, *names_in(ReadOptions)]
    reason = "on an unfolding. To compare the rows as objects, set `measure` and not `best`"
    if unusable := settings.given(without=usable):
        settings.refuse(*unusable, reason=reason)
    level = settings.given("method").get("method", "ordinal")
    if level == "classical":
        raise InputError(f"`method` cannot be classical {reason}.")
    return unfold(table, level=level, best=best, **settings.given(*PASSED))


def chosen_unfolding(data: Any, level: str, settings: Settings) -> Unfolding:
    """Unfold on request. Only of ranks is it safe to assume that low is best."""
    best, table = settings.best, as_preferences(data, settings)
    if best is None:
        best, table = stated_end(table)
    if best is None and not ranked_items(table):
        raise InputError(
            "The rows are not rankings. Which end is best? Set `best` to high for ratings or "
            "scores, or to low for distances."
        )
    return unfold(table, level=level, best=best, **settings.given(*PASSED))


def unfolding_step(found: Unfolding) -> Step:
    """Show an unfolding with every person's and item's place."""
    each = "row_labels row_coordinates column_labels column_coordinates spearman p_values"
    return Step(
        found.notes,
        found.to_dict,
        lambda: _record(found) | attributes(found, f"{each} first_choice_kept mean_places"),
        lambda rows: _text(found, rows),
        verdict=" ".join(found.verdict),
    )


def _of(analysis: Analysis) -> Unfolding:
    assert analysis.unfolding is not None
    return analysis.unfolding


def _record(found: Unfolding) -> Record:
    return {
        **attributes(found, "level ties conditionality best gaps dims stress1 stress2 r_squared"),
        **attributes(found, "mean_spearman chance_spearman shared_spearman p_value shuffles"),
        **attributes(found, "variation tied penalty converged starts best_found seed verdict"),
    }


def _items(found: Unfolding) -> Columns:
    axes = axis_columns(found.column_coordinates)
    columns = {"item": found.column_labels, **axes, "mean place": found.mean_places}
    return take_rows(columns, found.items_by_liking)


def _people(found: Unfolding) -> Columns:
    fit: Columns = {"spearman": found.spearman, "p_value": found.p_values}
    fit["first choice kept"] = found.first_choice_kept
    axes = axis_columns(found.row_coordinates)
    return take_rows({"person": found.row_labels, **axes, **fit}, found.people_by_fit)


def _text(found: Unfolding, rows: int | None) -> list[str]:
    return [
        found.summary().splitlines()[0],
        *titled("Items, from the best liked", *aligned(_items(found), rows)),
        *titled("People, from the worst kept", *aligned(_people(found), rows)),
    ]
