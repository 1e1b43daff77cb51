"""The commands group, rank and distances."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from proxmap.analysis import stages
from proxmap.analysis.settings import Settings
from proxmap.cli import terminal
from proxmap.cli.output import Output
from proxmap.cli.request import Given, input_paths, refuse, take, take_source
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.result import Note
from proxmap.core.threads import using_threads
from proxmap.report import exchange, explain, summary, text
from proxmap.report.tables import ranking_table

if TYPE_CHECKING:
    from proxmap.clustering.quality import GroupAssessment

_TABLE_FORMATS = "csv json parquet"
_CUT_OPTIONS = "groups threshold rule min_size"
_BALL_OPTIONS = "radius tie inclusive recompute_radius"


class _Grouped(NamedTuple):
    """The groups of any method, with what only that method has to say."""

    assessment: "GroupAssessment"
    notes: tuple[Note, ...]
    record: summary.Record
    working: Callable[[], list[str]]
    ending: list[str]


def run_group(given: Given) -> None:
    """Group by one method, or by both as `analyze` does."""
    source = take_source(given)
    output = Output(given, input_paths(source, given), _TABLE_FORMATS)
    method = _grouping_method(given)
    options = take(given, *_CUT_OPTIONS.split(), *_BALL_OPTIONS.split(), "deviations")
    settings = Settings.of(**given)
    with using_threads(settings.n_jobs):
        d = stages.measure(stages.load(source, settings), settings)
        if method is None:
            found = _by_both_methods(d, options, settings.seed)
        else:
            found = _by_one_method(d, method, options, settings.seed)
    working = [*explain.explain_dissimilarities(d), *found.working()] if output.explain else []
    grouping = found.assessment.grouping
    output.deliver(
        notes=(*d.notes, *found.notes),
        table=grouping.to_dict,
        record=lambda: found.record | summary.members_record(grouping),
        text=lambda rows: [*working, "", *text.groups_text(found.assessment, rows), *found.ending],
    )


def _by_both_methods(d: Dissimilarities, options: Given, seed: int) -> _Grouped:
    from proxmap.clustering.findings import find_groups

    found = find_groups(d, **options, seed=seed)
    working = partial(explain.explain_findings, found)
    ending = text.findings_text(found, terminal.as_flags)
    return _Grouped(found.assessment, found.notes, summary.findings_record(found), working, ending)


def _by_one_method(d: Dissimilarities, method: str, options: Given, seed: int) -> _Grouped:
    from proxmap.clustering.balls import balls
    from proxmap.clustering.dendrite import dendrite
    from proxmap.clustering.quality import assess_groups

    if method == "balls":
        in_balls = balls(d, **options)
        working = partial(explain.explain_balls, in_balls)
        assessment = assess_groups(d, in_balls, seed=seed)
    else:
        tree = dendrite(d)
        cut = tree.cut(**options)
        working = partial(explain.explain_dendrite, tree, cut)
        assessment = assess_groups(d, cut, seed=seed)
    notes = (*assessment.grouping.notes, *assessment.notes)
    return _Grouped(assessment, notes, summary.groups_record(assessment), working, [])


def _grouping_method(given: Given) -> str | None:
    """Take out the method that was named, or that an option of one method implies."""
    method = given.pop("method", None)
    if "deviation" not in (given.get("rule"), given.get("radius")):
        refuse(given, "deviations", "unless `rule` or `radius` is deviation")
    if method is None and given.keys() & {"tie", "inclusive", "recompute_radius"}:
        method = "balls"
    elif method is None and "deviations" in given:
        method = "balls" if given.get("radius") == "deviation" else "dendrite"
    if method == "balls":
        refuse(given, _CUT_OPTIONS, "on the balls, whose size `radius` sets")
    elif method == "dendrite":
        refuse(given, _BALL_OPTIONS, "on the dendrite")
    return method


def run_rank(given: Given) -> None:
    """Rank, and assess the ranks."""
    from proxmap.ranking.firmness import rank_ranges

    source = take_source(given)
    output = Output(given, input_paths(source, given), _TABLE_FORMATS)
    settings = Settings.of(**given)
    with using_threads(settings.n_jobs):
        ranking = stages.make_ranking(stages.load(source, settings), settings)
        ranges = rank_ranges(ranking, seed=settings.seed)
    if output.format and output.file is None:
        terminal.remark("Directions", f"{ranking.stated_directions()}.")
    working = explain.explain_ranking(ranking) if output.explain else []
    output.deliver(
        notes=ranking.notes,
        table=lambda: ranking_table(ranges),
        record=lambda: summary.ranks_record(ranges),
        text=lambda rows: [*working, "", *text.ranking_text(ranges, rows)],
    )


def run_distances(given: Given) -> None:
    """Write the matrix."""
    source = take_source(given)
    output = Output(given, input_paths(source, given), "csv json phylip qiime", default="csv")
    settings = Settings.of(**given)
    with using_threads(settings.n_jobs):
        d = stages.measure(stages.load(source, settings), settings)
        exchange.refuse_huge_matrix(d)
        writers = {
            "csv": exchange.matrix_csv(d, output.csv_style),
            "phylip": exchange.matrix_phylip(d),
            "qiime": exchange.matrix_qiime(d),
        }
        output.deliver(
            notes=d.notes,
            table=d.to_dict,
            record=lambda: summary.matrix_record(d),
            text=lambda rows: [d.summary()],
            pieces=writers.get(output.format or ""),
        )
