"""The commands group, rank, distances and inspect."""

from proxmap.analysis import stages
from proxmap.analysis.settings import Settings
from proxmap.cli import terminal
from proxmap.cli.output import Output
from proxmap.cli.request import Given, input_paths, refuse, take, take_source
from proxmap.reporting import exchange, explain, summary, text
from proxmap.reporting.inspection import inspection_record, inspection_text
from proxmap.reporting.tables import ranking_table
from proxmap.runtime.threads import using_threads

_TABLE_FORMATS = "csv json parquet"
_CUT_OPTIONS = "groups threshold rule min_size"
_BALL_OPTIONS = "radius tie inclusive recompute_radius"


def run_group(given: Given) -> None:
    """Group by one method, or by both as `analyze` does."""
    from proxmap.analysis.groups import find_groups
    from proxmap.assessment.groups import assess_groups
    from proxmap.grouping.balls import balls
    from proxmap.grouping.dendrite import dendrite

    source = take_source(given)
    output = Output(given, input_paths(source, given), _TABLE_FORMATS)
    method = _grouping_method(given)
    options = take(given, *_CUT_OPTIONS.split(), *_BALL_OPTIONS.split(), "deviations")
    settings = Settings.of(**given)
    with using_threads(settings.n_jobs):
        d = stages.measure(stages.load(source, settings), settings)
        working = explain.explain_dissimilarities(d) if output.explain else []
        if method is None:
            found = find_groups(d, **options, seed=settings.seed)
            assessment, notes, record = (
                found.assessment,
                found.notes,
                summary.findings_record(found),
            )
            working += explain.explain_findings(found) if output.explain else []
            ending = text.findings_text(found, terminal.as_flags)
        else:
            if method == "balls":
                in_balls = balls(d, **options)
                working += explain.explain_balls(in_balls) if output.explain else []
                assessment = assess_groups(d, in_balls, seed=settings.seed)
            else:
                tree = dendrite(d)
                cut = tree.cut(**options)
                working += explain.explain_dendrite(tree, cut) if output.explain else []
                assessment = assess_groups(d, cut, seed=settings.seed)
            notes = (*assessment.grouping.notes, *assessment.notes)
            record, ending = summary.groups_record(assessment), []
    output.deliver(
        notes=(*d.notes, *notes),
        table=assessment.grouping.to_dict,
        record=lambda: record | summary.members_record(assessment.grouping),
        text=lambda rows: [*working, "", *text.groups_text(assessment, rows), *ending],
    )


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
    from proxmap.assessment.firmness import rank_ranges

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


def run_inspect(given: Given) -> None:
    """Show how the input is read. Here the notes are the result."""
    source, as_json = take_source(given), given.pop("as_json", False)
    data = stages.load(source, Settings.of(**given))
    if as_json:
        terminal.send([summary.json_text(inspection_record(data), data.notes)])
    else:
        terminal.show(inspection_text(data, terminal.as_flags))
