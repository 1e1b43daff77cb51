"""The command analyze."""

import webbrowser
from dataclasses import replace
from pathlib import Path

from proxmap.analysis.pipeline import analyze
from proxmap.cli import terminal
from proxmap.cli.repeating import repeating_command
from proxmap.cli.request import (
    Given,
    input_paths,
    prepare_map_options,
    refuse,
    scheduled,
    take,
    take_source,
)
from proxmap.cli.saving import map_file, save
from proxmap.errors import InputError
from proxmap.io.writing import Destination
from proxmap.report.explain import explain_analysis
from proxmap.report.folder import expected_files, write_analysis
from proxmap.report.summary import analysis_record, json_text
from proxmap.report.text import analysis_text

_FILE_ENDINGS = {".csv", ".xlsx", ".html", ".json", ".png", ".svg", ".pdf"}


def run_analyze(given: Given) -> None:
    """Analyse, write the folder, and print the summary."""
    source = take_source(given)
    inputs = input_paths(source, given)
    report = not given.pop("no_report", False)
    if not report:
        refuse(given, "open figure_format", "with `no_report`")
    if "as_json" in given:
        refuse(given, "explain", "with `json`")
    shown = take(given, "open", "as_json", "explain")
    writing = take(given, "figure_format", "csv_style")
    folder = _folder(given.pop("output", None), source)
    ranked = bool(given.keys() & {"rank", "costs", "targets"})
    names = expected_files(ranked=ranked, report=report)
    Destination(folder, inputs).check(names)
    saved = map_file(given, inputs, [folder, *(folder / name for name in names)])
    prepare_map_options(given)
    with scheduled(given):
        analysis = replace(analyze(source, **given), inputs=tuple(inputs))
    command = repeating_command()
    written = write_analysis(
        analysis, folder, report=report, command=command, wording=terminal.as_flags, **writing
    )
    terminal.show_notes([*analysis.notes, *written.notes])
    terminal.remark("Wrote", f"{folder}/ ({', '.join(written.names)})")
    save(analysis.map, saved)
    if "open" in shown and not webbrowser.open((folder / "report.html").resolve().as_uri()):
        terminal.remark("Note", f"Found no browser. Open {folder / 'report.html'} yourself.")
    if "as_json" in shown:
        terminal.send([json_text(analysis_record(analysis), analysis.notes)])
    else:
        working = explain_analysis(analysis) if "explain" in shown else []
        terminal.show([*working, "", *analysis_text(analysis, terminal.as_flags)])


def _folder(name: str | None, source: str | list[str]) -> Path:
    if name == "-":
        raise InputError("`output` is a folder. For the summary on standard output, use `json`.")
    if name and Path(name).suffix.casefold() in _FILE_ENDINGS and not Path(name).exists():
        raise InputError(
            f"`output` names a folder, which gets the tables, the workbook and the report, and "
            f"{name} looks like a file. Try {Path(name).with_suffix('')}."
        )
    first = source if isinstance(source, str) else source[0]
    return Path(name or f"{'stdin' if first == '-' else Path(first).stem}-proxmap")
