"""Putting the page together."""

import base64
import hashlib
from collections.abc import Callable, Sequence
from importlib import resources, util
from os import PathLike
from pathlib import Path
from typing import Any

import jinja2

from proxmap import __version__
from proxmap.analysis.result import Analysis
from proxmap.core.table import Table, label_heading
from proxmap.report import markup, prose
from proxmap.report.figures.gallery import Picture, draw_pictures, in_few_colours
from proxmap.report.markup import ShownTable, shown_table, with_code
from proxmap.report.scene import scene_of
from proxmap.report.tables import DESCRIPTIONS, TITLES, analysis_tables, row_count

_MOST_BYTES = 14_500_000
_FIGURE_BYTES = 3_000_000
_PREVIEW_ROWS = 5
_PIXELS_PER_INCH = 104


def write_page(
    analysis: Analysis,
    path: str | PathLike[str],
    figures: Sequence[Picture] | None = None,
    *,
    command: str | None = None,
    wording: Callable[[str], str] = str,
) -> None:
    """Write the report: one file, under 15 MB, that works offline and makes no request.

    Parameters
    ----------
    analysis : Analysis
    path : path
    figures : sequence of Picture, optional
        What `write_figures` returned; they are drawn here otherwise.
    command : str, optional
        The command line that repeats the run. By default the page shows the call in Python.
    wording : callable, optional
        Rewrites each note and verdict, say to name flags in place of options.
    """
    scripts = [_plotly(), _resource("report.js")]
    template = jinja2.Template(_resource("report.html"), autoescape=True, trim_blocks=True)
    read_notes = set(analysis.data.notes)
    content = {
        "name": analysis.name,
        "version": __version__,
        "subtitle": prose.subtitle(analysis),
        "verdict": [(prose.topic(note), with_code(wording(note))) for note in analysis.verdict],
        "figures": _figures(figures or draw_pictures(analysis)),
        "tables": _tables(analysis),
        "input_summary": f"{analysis.data.summary()}.",
        "preview": _preview(analysis.data) if isinstance(analysis.data, Table) else None,
        "reading_notes": [with_code(wording(note)) for note in analysis.data.notes],
        "other_notes": [with_code(wording(n)) for n in analysis.notes if n not in read_notes],
        "methods": prose.methods(analysis),
        "command": command or prose.python_call(analysis),
        "style": _resource("report.css"),
        "scripts": scripts,
        "script_hashes": " ".join(map(_allowance, scripts)),
    }
    scene = scene_of(analysis, _MOST_BYTES - len(_encoded(template.render(content))))
    page = template.render(content, scene=scene.json, map_remark=scene.remark)
    Path(path).write_bytes(_encoded(page))


def _resource(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _plotly() -> str:
    """Read plotly.js from its package, which takes far longer to import than to find."""
    package = util.find_spec("plotly")
    if package is None or package.origin is None:
        raise ModuleNotFoundError("The report needs plotly, which is not installed.")
    return (Path(package.origin).parent / "package_data" / "plotly.min.js").read_text("utf-8")


def _allowance(script: str) -> str:
    """Name a script in the page's security policy, under which no other can run."""
    return f"'sha256-{base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()}'"


def _encoded(page: str) -> bytes:
    # A file name that is not valid text reaches Python with surrogates in it.
    return page.encode(errors="replace")


def _figures(pictures: Sequence[Picture]) -> list[dict[str, Any]]:
    is_heavy = sum(len(each.png) for each in pictures) > _FIGURE_BYTES
    return [
        {
            "name": each.name,
            "description": each.description,
            "data": base64.b64encode(in_few_colours(each.png) if is_heavy else each.png).decode(),
            "width": round(each.width * _PIXELS_PER_INCH),
            "height": round(each.height * _PIXELS_PER_INCH),
        }
        for each in pictures
    ]


def _tables(analysis: Analysis) -> list[ShownTable]:
    return [
        shown_table(TITLES[name], columns, row_count(columns), len(columns))._replace(
            description=DESCRIPTIONS[name]
        )
        for name, columns in analysis_tables(analysis).items()
        if name not in ("notes", "verdict")
    ]


def _preview(table: Table) -> ShownTable:
    values = table.values[:_PREVIEW_ROWS, : markup.MOST_COLUMNS]
    values = values.toarray() if table.is_sparse else values
    body = dict(zip(table.columns, values.T, strict=False))
    body |= {name: cells[:_PREVIEW_ROWS] for name, cells in table.metadata.items()}
    columns = {label_heading(body): table.labels[:_PREVIEW_ROWS], **body}
    width = 1 + len(table.columns) + len(table.metadata)
    return shown_table("The table as it was read", columns, len(table), width)._replace(
        is_open=True
    )
