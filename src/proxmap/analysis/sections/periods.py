"""What changed between the periods of a panel."""

from collections.abc import Iterator

from proxmap.analysis.result import Analysis, Study
from proxmap.analysis.section import (
    BRIEF_ROWS,
    MAIN,
    Colouring,
    Figure,
    Record,
    Section,
    TitledTable,
)
from proxmap.analysis.sections.data import features_of
from proxmap.analysis.sections.ranking import MOVES, trend_tables, trend_text
from proxmap.analysis.tables import Columns
from proxmap.core.phrases import joined, named
from proxmap.errors import counted

# The topics whose tests or resampling take the rows as independent. Tests of outside variables
# take the objects as their `units`.
_TESTING = "chance", "constraint", "groups"
_CAVEAT = "This takes an object's periods as independent, and so overstates the evidence."


class PeriodsSection(Section):
    """Scores and ranks by period, moves between classes and groups, and paths on the map."""

    topic, heading = "periods", "Periods"

    def verdict(self, analysis: Analysis) -> Iterator[str]:
        if not (panel := analysis.panel):
            return
        yield f"The data hold {panel}, from {panel.periods[0]} to {panel.periods[-1]}."
        if analysis.ranking:
            yield "Scores are on one scale for all periods, and ranks are within each."
            yield analysis.ranking.by_period().summary()
        if (moves := _group_moves(analysis)) is not None:
            movers = [named(name) for name in dict.fromkeys(moves["object"])]
            verb = "moves" if len(movers) == 1 else "move"
            yield (
                f"{counted(len(movers), 'object')} {verb} between groups: {joined(movers)}."
                if movers
                else "No object moves between groups."
            )
        yield (
            f"The assessments of the map and the groups count all {len(analysis.labels):,} rows as "
            "independent, which they are not: for a sound test, analyse one period."
        )

    def text(self, analysis: Analysis) -> list[str]:
        ranking = analysis.ranking
        return trend_text(ranking, BRIEF_ROWS) if ranking and ranking.panel else []

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if panel := analysis.panel:
            yield (
                f"The rows are {panel}. Scales were fitted to all periods pooled. The map and the "
                "groups were assessed as if the rows were independent, which they are not."
            )

    def record(self, analysis: Analysis) -> Record:
        if not (panel := analysis.panel):
            return {"periods": None}
        return {"periods": {"names": panel.periods, "objects": len(panel.objects)}}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if not (panel := analysis.panel):
            return
        yield from trend_tables(analysis.ranking) if analysis.ranking else ()
        if (group_moves := _group_moves(analysis)) is not None and analysis.groups:
            grouping = analysis.groups.grouping
            assert grouping is not None
            table: Columns = {"object": panel.objects}
            for period, rows in zip(panel.periods, panel.rows.T, strict=True):
                groups = grouping.membership[rows]
                names = (
                    grouping.names[x] * (row >= 0)
                    for x, row in zip(groups, rows.tolist(), strict=True)
                )
                table[f"group {period}"] = list(names)
            about = "Each object's group in each period."
            yield TitledTable(
                "groups_by_period",
                "Groups by period",
                about,
                table,
                MAIN,
                {"group *": "Its group in this period."},
            )
            about = "Each move from one group to another."
            yield TitledTable(
                "group_moves", "Moves between groups", about, group_moves, legend=MOVES
            )

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if analysis.panel:
            yield from [Figure("ranks_over_time")] if analysis.ranking else []
            # On the map of one feature, all paths lie on one line.
            if len(features_of(analysis.dissimilarities) or ()) > 1:
                yield Figure("paths")

    def columns(self, study: Study) -> Iterator[Colouring]:
        if panel := study.table and study.table.panel:
            yield Colouring("Groups", "Period", panel.to_dict()["period"])


def with_caveat(paragraph: str, topic: str, analysis: Analysis) -> str:
    """End a paragraph on a test of a panel's rows with what it assumes."""
    is_affected = paragraph and analysis.panel and topic in _TESTING
    return f"{paragraph} {_CAVEAT}" if is_affected else paragraph


def _group_moves(analysis: Analysis) -> Columns | None:
    grouping = analysis.groups and analysis.groups.grouping
    if not (analysis.panel and grouping and len(grouping.names) > 1):
        return None
    return analysis.panel.moves(grouping.membership, grouping.names)
