"""The command inspect, which needs no compiled code."""

from proxmap.cli import terminal
from proxmap.cli.request import Given, take_source
from proxmap.io.read import read
from proxmap.report.inspection import inspection_record, inspection_text
from proxmap.report.summary import json_text


def run_inspect(given: Given) -> None:
    """Show how the input is read. Here the notes are the result."""
    source, as_json = take_source(given), given.pop("as_json", False)
    data = read(source, **given)
    if as_json:
        terminal.send([json_text(inspection_record(data), data.notes)])
    else:
        terminal.show(inspection_text(data, terminal.as_flags))
