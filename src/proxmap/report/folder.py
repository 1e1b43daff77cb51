"""The folder of results of an analysis."""

from collections.abc import Callable
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from proxmap.analysis.pipeline import SECTIONS, UNFOLDING, sections_of
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import Record
from proxmap.core import progress
from proxmap.core.result import Note
from proxmap.errors import check_choice, listed
from proxmap.io.writing import Destination, write_text
from proxmap.options import Settings
from proxmap.report.exchange import CSV_STYLES, json_text, table_csv

FIGURE_FORMATS = ("png", "svg", "pdf")


class Written(NamedTuple):
    """The names in the folder that were written, and notes on what was left or left out."""

    names: tuple[str, ...]
    notes: tuple[Note, ...]


def expected_files(settings: Settings, *, report: bool) -> list[str]:
    """Name the files that an analysis will write, apart from its figures."""
    sections = UNFOLDING if settings.best else SECTIONS
    names = [f"{each.file}.csv" for each in sections if each.file and each.applies(settings)]
    return [*names, "summary.json", *["report.html", "results.xlsx"] * report]


def summary_json(analysis: Analysis) -> str:
    """Write the figures and the verdict of an analysis as JSON."""
    record: Record = {}
    for section in sections_of(analysis):
        record |= section.record(analysis)
    record["verdict"] = [{"topic": note.code, "text": note} for note in analysis.verdict]
    return json_text(record, analysis.notes)


def write_analysis(
    analysis: Analysis,
    folder: str | PathLike[str],
    *,
    report: bool = True,
    figure_format: str = "png",
    csv_style: str = "comma",
    command: str | None = None,
    wording: Callable[[str], str] = str,
) -> Written:
    """Write the results of an analysis into a folder, all of them or none.

    The files of an earlier analysis there are replaced or removed. The input, a file that proxmap
    did not write and one that was edited since are never touched: if one is in the way, nothing is
    written. Costs O(n), and the drawing of the figures.

    Parameters
    ----------
    analysis : Analysis
    folder : path
        Gets coordinates.csv, groups.csv, summary.json and, for a ranking, ranking.csv.
    report : bool
        Whether to write report.html, results.xlsx and figures/ as well.
    figure_format : {"png", "svg", "pdf"}
    csv_style : {"comma", "semicolon", "tab"}
        The separator; "semicolon" comes with decimal commas.
    command : str, optional
        The command line that the report shows, in place of the Python call.
    wording : callable, optional
        Rewrites the notes and the verdict for the report.

    Returns
    -------
    Written

    Examples
    --------
    >>> import tempfile, proxmap as pm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_analysis(pm.analyze(pm.example("cities")), folder, report=False).names
    ('coordinates.csv', 'groups.csv', 'summary.json')
    """
    check_choice("figure_format", figure_format, FIGURE_FORMATS)
    check_choice("csv_style", csv_style, CSV_STYLES)
    destination = Destination(Path(folder), analysis.inputs, of_analysis=True)
    with destination.staging() as stage:
        for section in sections_of(analysis):
            if section.file and (table := next(iter(section.tables(analysis)), None)):
                write_text(stage / f"{section.file}.csv", table_csv(table.columns, csv_style))
        write_text(stage / "summary.json", [summary_json(analysis)])
        notes = _write_report(analysis, stage, figure_format, command, wording) if report else ()
        names = tuple(sorted(path.name + "/" * path.is_dir() for path in stage.iterdir()))
    if destination.left_over:
        text = "From an earlier analysis, but kept because they were edited or are the input"
        notes = (*notes, Note("earlier-files-kept", f"{text}: {listed(destination.left_over)}."))
    return Written(names, notes)


def _write_report(
    analysis: Analysis,
    stage: Path,
    figure_format: str,
    command: str | None,
    wording: Callable[[str], str],
) -> tuple[Note, ...]:
    from proxmap.report.gallery import figure_notes, write_figures
    from proxmap.report.page import contents, write_page
    from proxmap.report.workbook import write_workbook

    progress.report("Writing the report")
    figures = write_figures(analysis, stage / "figures", format=figure_format)
    write_page(analysis, stage / "report.html", figures, command=command, wording=wording)
    notes = write_workbook(analysis, stage / "results.xlsx")
    return (*notes, *figure_notes(analysis, figures), Note("page-contents", contents(analysis)))
