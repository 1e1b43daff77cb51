"""The ranking, and how firm its ranks are."""

from collections.abc import Iterator
from dataclasses import replace
from operator import attrgetter
from typing import Any

import numpy as np

from proxmap.analysis.features import for_kept_features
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
    Working,
    attributes,
)
from proxmap.analysis.tables import Columns, aligned, left_out, number, take_rows, titled
from proxmap.analysis.working.ranking import ranked_input, ranking_steps
from proxmap.core.arrays import Floats
from proxmap.core.table import Table
from proxmap.core.threads import run_tasks
from proxmap.errors import InputError, counted, listed
from proxmap.inputs import Data
from proxmap.options import RankingOptions, Settings
from proxmap.ranking.methods import rank
from proxmap.ranking.result import Ranking
from proxmap.ranking.sensitivity import RankRanges, rank_ranges
from proxmap.ranking.weights import WEIGHTINGS

# So many columns of a table by periods fit a terminal.
_PERIOD_COLUMNS = 13
# The table of all methods is for reading; `RankRanges.by_method` has every object.
_MOST_COMPARED = 10_000
#: The columns of a list of moves.
MOVES = {
    "from_period": "The period before the move.",
    "to_period": "The next period in which the object occurs.",
    "from": "Where it was.",
    "to": "Where it is then.",
}
# Polars writes a list so long, and puts its texts in order several times faster than Python does.
_MANY_ROWS = 150_000


class RankingSection(Section):
    """Scores, classes, and the ranks under other methods and weights."""

    topic, heading, file = "ranking", "Ranking", "ranking"
    results = "Score", "Rank", "Class of the ranking"

    def applies(self, settings: Settings) -> bool:
        return settings.wants_ranking

    def before_map(self, study: Study) -> Study:
        ranges = _rank(study.table, study.settings)
        return replace(study, ranking=ranges.ranking, rank_ranges=ranges)

    def verdict(self, analysis: Analysis) -> tuple[str, ...]:
        if not (ranges := analysis.rank_ranges):
            return ()
        # One word asks for a ranking, and its winner may be the worst polluter.
        return (f"{ranges.ranking.stated_directions()}.", *ranges.verdict)

    def text(self, analysis: Analysis) -> Iterator[str]:
        if ranges := analysis.rank_ranges:
            yield from titled(self.heading, *_ranks_text(ranges, BRIEF_ROWS))

    def working(self, analysis: Analysis) -> Working:
        return ranking_steps(analysis.ranking, analysis.settings) if analysis.ranking else []

    def methods(self, analysis: Analysis) -> Iterator[str]:
        if ranges := analysis.rank_ranges:
            classes = counted(len(ranges.ranking.classes.names), "class", "classes")
            yield f"Objects were ranked by {ranges.ranking.name}, in {classes}."
            yield f"{ranges.ranking.stated_directions()}."
            yield from _choices(ranges.ranking)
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
            yield from _comparison(ranges)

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
    ranking, is_long = ranges.ranking, len(ranges.ranks) >= _MANY_ROWS
    if is_long:
        # Each is kept once it is found, and leaves a thread free for another.
        slow = "verdict", "ranking.classes", "correlations"
        run_tasks(lambda name: attrgetter(name)(ranges), slow)
    classes = ranking.classes

    def record() -> Record:
        found = _record(ranges) | attributes(ranking, "labels scores ranks")
        found |= {
            "by_method": ranges.by_method,
            "periods": ranking.panel and ranking.panel.to_dict(),
        }
        found["classes"] |= attributes(classes, "membership groups")
        return found | attributes(ranges, "method_best method_worst weight_best weight_worst")

    def text(rows: int | None) -> list[str]:
        return [
            *_ranks_text(ranges, rows),
            *(trend_text(ranking, rows) if ranking.panel else ()),
            *_methods_text(ranges, rows),
            *titled(f"Classes ({classes.method})", *aligned(classes.profiles(), rows, across=8)),
            *titled("Features", *aligned(ranking.features(), rows)),
        ]

    return Step(
        ranking.notes,
        lambda: _table(ranges, as_series=is_long),
        record,
        text,
        lambda: [ranked_input(ranking), *ranking_steps(ranking, settings), *_further(ranges)],
        " ".join([*ranges.verdict, *([ranking.by_period().summary()] if ranking.panel else [])]),
        {"Directions": f"{ranking.stated_directions()}."},
    )


def _rank(table: Data | None, settings: Settings) -> RankRanges:
    if not isinstance(table, Table):
        raise InputError("A ranking needs a table of features, and these data are dissimilarities.")
    shared = "weights", "missing", "keep_totals"
    options = settings.given(RankingOptions, *shared, without=("rank", "ranking"))
    ranking = rank(table, settings.ranking, **for_kept_features(options, table))
    return rank_ranges(ranking, seed=settings.seed)


def _comparison(ranges: RankRanges) -> Iterator[TitledTable]:
    """Give the methods' ranks side by side, and their correlations."""
    about = "Each object's rank by every method, with the same directions and weights."
    ranks = take_rows(ranges.side_by_side(), ranges.ranking.order[:_MOST_COMPARED])
    about += f" The first {_MOST_COMPARED:,}." * (len(ranges.ranks) > _MOST_COMPARED)
    legend = dict.fromkeys(ranges.by_method, "Its rank by this method.")
    yield TitledTable("rank_methods", "Ranks by method", about, ranks, MAIN, legend)
    about, table = "How far each two methods agree.", ranges.correlation_table()
    legend = dict.fromkeys(ranges.by_method, "Spearman's correlation with this method's ranks.")
    yield TitledTable("rank_correlations", "Agreement of the methods", about, table, legend=legend)


def trend_tables(ranking: Ranking) -> Iterator[TitledTable]:
    """Give a panel's objects by periods, and their moves between classes."""
    about = "Each object's score and rank in each period, and the change from first to last."
    legend = {
        "score *": "Its score in this period, on one scale for all periods.",
        "score_change": "Its last score less its first.",
        "rank *": "Its rank within this period.",
        "places_gained": "Its first rank less its last.",
    }
    yield TitledTable("periods", "Ranking by period", about, _by_period(ranking), MAIN, legend)
    about, moves = (
        "Each move from one class of the ranking to another.",
        ranking.by_period().moves(),
    )
    if moves["object"]:
        yield TitledTable("class_moves", "Moves between classes", about, moves, legend=MOVES)


def _further(ranges: RankRanges) -> Iterator[TitledTable]:
    yield from _comparison(ranges)
    yield from trend_tables(ranges.ranking) if ranges.ranking.panel else ()


def _choices(ranking: Ranking) -> Iterator[str]:
    """Say where the weights and the ideal object came from, unless they are the defaults."""
    criteria = ranking.criteria

    def each(values: Floats) -> str:
        pairs = zip(criteria.columns, values, strict=True)
        return listed([f"{name} {number(x, typeset=False)}" for name, x in pairs if x == x], 20)

    if criteria.weighting:
        yield f"Weights by {WEIGHTINGS[criteria.weighting].name}: {each(criteria.weights)}."
    elif np.ptp(criteria.weights):
        yield f"Weights: {each(criteria.weights)}."
    if criteria.ideal is not None:
        yield f"The ideal object was given: {each(criteria.ideal)}."


def _table(ranges: RankRanges, as_series: bool = False) -> Columns:
    """Return scores, classes and ranges of ranks, from the best object to the worst."""
    table = ranges.ranking.to_dict() | ranges.to_dict()
    table["class_name"] = table.pop("class_name")
    order = ranges.ranking.order

    def in_order(cells: Any) -> Any:
        if isinstance(cells, np.ndarray):
            return cells[order]
        if as_series:
            import polars

            return polars.Series(list(cells), dtype=polars.String).gather(order)
        return np.fromiter(cells, object, len(cells))[order].tolist()

    return {name: in_order(cells) for name, cells in table.items()}


def _by_period(ranking: Ranking) -> Columns:
    """Return a panel's objects by periods, from the best in the last period."""
    trends = ranking.by_period()
    return take_rows(trends.to_dict(), trends.order)


def trend_text(ranking: Ranking, rows: int | None) -> list[str]:
    """Lay out a panel's ranks by period; of many periods, the first and the latest."""
    columns = [(x, cells) for x, cells in _by_period(ranking).items() if not x.startswith("score ")]
    names, change, first, *later = columns
    shown = [names, first, *later[3 - _PERIOD_COLUMNS :], change]
    table = {name.removeprefix("rank ").replace("_", " "): cells for name, cells in shown}
    some = " (some periods; the table has all)" * (len(shown) < len(columns))
    return titled(f"Ranks by period{some}", *aligned(table, rows))


def _record(ranges: RankRanges) -> Record:
    return {
        **attributes(ranges.ranking, "method base directions columns weights variance_shares"),
        "classes": attributes(ranges.ranking.classes, "method names bounds sizes means"),
        "firmness": attributes(ranges, "grade typical_range spread draws verdict"),
        "methods": {"names": list(ranges.by_method), "correlations": ranges.correlations},
        "weighting": ranges.ranking.criteria.weighting,
    }


def _ranks_text(ranges: RankRanges, rows: int | None) -> list[str]:
    ranking, some = ranges.ranking, ranges.ranking.latest[:rows]
    classes = ranking.classes
    table = {
        "rank": ranking.ranks[some],
        "label": [ranking.name_of(at) for at in some.tolist()],
        "score": ranking.scores[some],
        "class": [classes.names[at] for at in classes.membership[some].tolist()],
        "best rank": ranges.best[some],
        "worst rank": ranges.worst[some],
    }
    when = [f"In {ranking.panel.periods[-1]}:"] if ranking.panel else []
    about = ranking.title(), f"{ranking.stated_directions()}.", *_choices(ranking)
    return [*about, "", *when, *aligned(table), *left_out(len(ranking.latest) - len(some))]


def _methods_text(ranges: RankRanges, rows: int | None) -> list[str]:
    """Lay out the first objects' ranks by every method, and how far the methods agree."""
    ranking = ranges.ranking
    some, letters = ranking.latest[: rows or WORKING_ROWS], "ABCDEFG"[: len(ranges.by_method)]
    ranks = {x: each[some] for x, each in zip(letters, ranges.by_method.values(), strict=True)}
    names = [f"{x} {name}" for x, name in zip(letters, ranges.by_method, strict=True)]
    agreement = dict(zip(letters, ranges.correlations.round(3), strict=True))
    table = {"label": [ranking.name_of(at) for at in some], **ranks}
    return [
        *titled("Rank correlations of the methods", *aligned({"method": names, **agreement})),
        *titled("Ranks by method", *aligned(table), *left_out(len(ranking.latest) - len(some))),
    ]
