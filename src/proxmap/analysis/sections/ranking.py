"""The ranking, and how firm its ranks are."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from proxmap.analysis.result import Analysis, Study
from proxmap.analysis.section import (
    BRIEF_ROWS,
    MAIN,
    WORKING_ROWS,
    Colouring,
    Figure,
    Record,
    Section,
    Step,
    TitledTable,
    attributes,
)
from proxmap.analysis.sections.data import first_rows_text
from proxmap.analysis.tables import Columns, aligned, take_rows, titled
from proxmap.core.table import Table
from proxmap.errors import InputError, counted, listed
from proxmap.inputs import Data
from proxmap.options import RankingOptions, Settings
from proxmap.ranking.methods import rank
from proxmap.ranking.result import Ranking
from proxmap.ranking.sensitivity import RankRanges, rank_ranges


class RankingSection(Section):
    """Scores, classes, and the ranks under other methods and weights."""

    topic, heading, file = "ranking", "Ranking", "ranking"

    def applies(self, settings: Settings) -> bool:
        return settings.wants_ranking

    def before_map(self, study: Study) -> Study:
        ranges = _rank(study.table, study.settings)
        return replace(study, ranking=ranges.ranking, rank_ranges=ranges)

    def verdict(self, analysis: Analysis) -> tuple[str, ...]:
        return analysis.rank_ranges.verdict if analysis.rank_ranges else ()

    def text(self, analysis: Analysis) -> Iterator[str]:
        if ranges := analysis.rank_ranges:
            yield from titled(self.heading, *_ranks_text(ranges, BRIEF_ROWS))

    def working(self, analysis: Analysis) -> list[str]:
        return _scoring_steps(analysis.ranking) if analysis.ranking else []

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if ranges := analysis.rank_ranges:
            classes = counted(len(ranges.ranking.classes.names), "class", "classes")
            yield f"Objects were ranked by {ranges.ranking.name}, in {classes}."
            yield f"{ranges.ranking.stated_directions()}."
            yield (
                f"Ranges of ranks cover {counted(len(ranges.by_method), 'method')} and "
                f"{ranges.draws:,} sets of weights, each changed by up to {ranges.spread:.0%}."
            )

    def record(self, analysis: Analysis) -> Record:
        return {"ranking": analysis.rank_ranges and _record(analysis.rank_ranges)}

    def tables(self, analysis: Analysis) -> Iterator[TitledTable]:
        if ranges := analysis.rank_ranges:
            ranking = ranges.ranking
            about = "Scores from the best, and the ranks under other methods and weights."
            yield TitledTable("ranking", "Ranking", about, _table(ranges), MAIN)
            about = "The classes of the ranking, from the lowest scores to the highest."
            yield TitledTable("classes", "Classes", about, ranking.classes.profiles(), MAIN)
            about = "Directions, weights, and shares of the scores' variance."
            yield TitledTable("criteria", "Ranking features", about, ranking.features(), MAIN)

    def figures(self, analysis: Analysis) -> Iterator[Figure]:
        if analysis.ranking:
            yield Figure("ranking")

    def colourings(self, analysis: Analysis) -> Iterator[Colouring]:
        if ranking := analysis.ranking:
            yield Colouring("Groups", "Class of the ranking", ranking.classes)
            yield Colouring("Results", "Score", ranking.scores, digits=4)
            yield Colouring("Results", "Rank", ranking.ranks)


def ranking_step(data: Data, settings: Settings) -> Step:
    """Rank a table's objects, without measuring them, and show each one's figures."""
    ranges = _rank(data, settings)
    ranking, classes = ranges.ranking, ranges.ranking.classes

    def record() -> Record:
        found = _record(ranges) | attributes(ranking, "labels scores ranks")
        found["classes"] |= attributes(classes, "membership groups")
        return found | attributes(ranges, "method_best method_worst weight_best weight_worst")

    def text(rows: int | None) -> list[str]:
        return [
            *_ranks_text(ranges, rows),
            *titled(f"Classes ({classes.method})", *aligned(classes.profiles(), rows, across=8)),
            *titled("Features", *aligned(ranking.features(), rows)),
        ]

    return Step(
        ranking.notes,
        lambda: _table(ranges),
        record,
        text,
        lambda: _scoring_steps(ranking),
        ranges.summary(),
        {"Directions": f"{ranking.stated_directions()}."},
    )


def _rank(table: Data | None, settings: Settings) -> RankRanges:
    if not isinstance(table, Table):
        raise InputError("A ranking needs a table of features, and these data are dissimilarities.")
    options = settings.given(RankingOptions, "weights", "missing", without=("rank", "ranking"))
    return rank_ranges(rank(table, settings.ranking, **options), seed=settings.seed)


def _table(ranges: RankRanges) -> Columns:
    """Return scores, classes and ranges of ranks, from the best object to the worst."""
    return take_rows({**ranges.ranking.to_dict(), **ranges.to_dict()}, ranges.ranking.order)


def _record(ranges: RankRanges) -> Record:
    return {
        **attributes(ranges.ranking, "method base directions columns weights variance_shares"),
        "classes": attributes(ranges.ranking.classes, "method names bounds sizes means"),
        "firmness": attributes(ranges, "grade typical_range spread draws verdict"),
    }


def _ranks_text(ranges: RankRanges, rows: int | None) -> list[str]:
    ranking, table = ranges.ranking, _table(ranges)
    ranks = {name: table[name] for name in ("rank", "label", "score", "class")}
    ranks |= {"best rank": ranges.best[ranking.order], "worst rank": ranges.worst[ranking.order]}
    title = f"{counted(len(ranking.labels), 'object')} ranked by {ranking.name}"
    return [title, f"{ranking.stated_directions()}.", "", *aligned(ranks, rows)]


def _scoring_steps(ranking: Ranking) -> list[str]:
    """Show the normalised table, the scores and the classes."""
    scale, score = ranking.scorer.normalization.formula, ranking.scorer.formula
    figures, classes = ranking.criteria.moments, ranking.classes
    features = {name: ranking.features()[name] for name in ("feature", "direction", "weight")}
    features |= {"min": figures.lowest, "max": figures.highest, "mean": figures.mean}
    scores = take_rows(ranking.to_dict(), np.arange(min(len(ranking.labels), WORKING_ROWS)))
    bounds = {name: classes.profiles()[name] for name in ("class", "from", "to")}
    members = [listed(group) for group in classes.groups]
    return [
        *titled(
            "Features; for a target, x is the distance from it, and a cost",
            *aligned({**features, "sd": figures.sd}, WORKING_ROWS, digits=6),
        ),
        *titled(
            f"Normalised table: {scale}",
            *first_rows_text(ranking.normalized[:WORKING_ROWS], ranking.labels, ranking.columns),
        ),
        *titled(f"Scores: {score}", *aligned(scores)),
        *titled(
            f"Classes ({classes.method}); each includes its upper bound",
            *aligned({**bounds, "members": members}, WORKING_ROWS),
        ),
    ]
