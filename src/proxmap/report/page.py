"""The page, in which users' words stay words."""

import base64
import hashlib
import re
from collections.abc import Callable, Mapping, Sequence
from html import escape
from importlib import resources, util
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import jinja2
from markupsafe import Markup

from proxmap import __version__
from proxmap.analysis.grading import grade
from proxmap.analysis.pipeline import sections_of, tables_of
from proxmap.analysis.result import Analysis
from proxmap.analysis.section import methods_paragraph
from proxmap.analysis.sections.data import options_shown
from proxmap.analysis.tables import cell_number, column_decimals, is_number, plain_cells, row_count
from proxmap.core.arrays import dense
from proxmap.core.phrases import joined
from proxmap.core.table import label_heading
from proxmap.errors import InputError, counted, listed
from proxmap.report.gallery import Picture, draw_pictures, figure_notes, in_few_colours
from proxmap.report.scene import Scene, clipped, scene_of

_MOST_BYTES = 14_500_000
_FIGURE_BYTES = 3_000_000
# The names of so many objects need the room more than the figures need all their colours.
_MANY_OBJECTS = 30_000
_PREVIEW_ROWS = 5
_PIXELS_PER_INCH = 104
# How much of a table is shown, and of one cell.
_MOST_ROWS, _MOST_COLUMNS, _MOST_SIGNS = 200, 24, 120
_OPTION = re.compile(r"``?([^`]+)``?|(?<!\S)(--[a-z][a-z-]*)")


class ShownTable(NamedTuple):
    """The first rows and columns of a table."""

    title: str
    extent: str
    headings: list[str]
    numeric: list[bool]
    body: Markup
    is_open: bool
    #: The cells that are text, among them the labels of objects.
    texts: list[str]
    description: str = ""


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
    read_notes = set(analysis.data.notes)
    headings = {section.topic: section.heading for section in sections_of(analysis)}
    figures, tables = figures or draw_pictures(analysis), _tables(analysis)
    preview = _preview(analysis) if analysis.table else None
    notes = [*analysis.notes, *figure_notes(analysis, figures)]
    content = {
        "subtitle": _subtitle(analysis),
        "verdict": [(headings[note.code], _with_code(wording(note))) for note in analysis.verdict],
        "figures": _figures(figures, len(analysis.labels)),
        "tables": tables,
        "input_summary": f"{analysis.data.summary()}.",
        "preview": preview,
        "contents": contents(analysis),
        "reading_notes": [_with_code(wording(note)) for note in analysis.data.notes],
        "other_notes": [_with_code(wording(n)) for n in notes if n not in read_notes],
        "methods": _methods(analysis),
        "command": command or _python_call(analysis),
    }
    texts = [text for part in (*figures, *tables, preview) if part for text in part.texts]
    Path(path).write_bytes(_rendered(analysis, content, texts))


class InteractiveMap:
    """A page with the report's map alone, which a notebook shows in a frame of its own."""

    def __init__(self, page: str) -> None:
        self.page = page

    def __repr__(self) -> str:
        return "An interactive map. It shows in a notebook; `page` is its HTML."

    def _repr_html_(self) -> str:
        # The sandbox keeps the page's scripts and styles apart from the notebook's.
        return (
            f'<iframe title="Interactive map" sandbox="allow-scripts allow-downloads" height="720" '
            f'style="width: 100%; border: 0" srcdoc="{escape(self.page)}"></iframe>'
        )


def interactive_map(analysis: Analysis) -> InteractiveMap:
    """Show the report's interactive map in a notebook, as the value of a cell.

    It works offline. It adds 5 to 15 MB to the notebook, with the labels and the columns in use.

    Parameters
    ----------
    analysis : Analysis

    Returns
    -------
    object
        Its `page` is the HTML.

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.interactive_map(pm.analyze(pm.example("cities"))).page[:15]
    '<!doctype html>'
    """
    if not isinstance(analysis, Analysis):
        kind = type(analysis).__name__
        raise InputError(f"`interactive_map` takes what `analyze` returns, not {kind}.")
    return InteractiveMap(_rendered(analysis, {"inline": True}).decode())


def _rendered(analysis: Analysis, content: dict[str, Any], texts: Sequence[str] = ()) -> bytes:
    """Fill the template, and give the map the room that the rest leaves."""
    own = "\n".join(map(_resource, ("objects.js", "drawing.js", "report.js")))
    scripts = [_plotly(), f'(() => {{\n"use strict";\n{own}}})();']
    template = jinja2.Template(_resource("report.html"), autoescape=True, trim_blocks=True)
    content = content | {
        "name": analysis.name,
        "version": __version__,
        "style": _resource("report.css"),
        "scripts": scripts,
        "script_hashes": " ".join(map(_allowance, scripts)),
    }
    scene = scene_of(
        analysis,
        _MOST_BYTES - len(_encoded(template.render(content, scene=Scene("", "", True)))),
        texts,
    )
    return _encoded(template.render(content, scene=scene))


def _subtitle(analysis: Analysis) -> str:
    fitted, dims = analysis.map, counted(analysis.map.dims, "dimension")
    if unfolding := analysis.unfolding:
        return f"{unfolding.title} in {dims}"
    doubt = ", which the verdict qualifies" if grade(analysis).is_warning else ""
    size = analysis.panel or counted(len(fitted.labels), "object")
    return f"{size} · {fitted.method} map in {dims} · stress-1 {fitted.stress1:.3f}{doubt}"


def _methods(analysis: Analysis) -> str:
    """Describe the run as a paper's methods section would."""
    sentences = [
        sentence for section in sections_of(analysis) for sentence in section.methods(analysis)
    ]
    return methods_paragraph(sentences, analysis.settings)


def _python_call(analysis: Analysis) -> str:
    """Write the call that repeats the run. Files go by their names alone, and data as `...`."""
    options = options_shown(analysis)
    others = {value for value in options.values() if isinstance(value, str)}
    files = [p.name for p in analysis.inputs if p.name not in others or p.name == analysis.name]
    files = list(dict.fromkeys(files))
    source = _literal(files[0] if len(files) == 1 else files) if files else "data"
    arguments = [source, *(f"{name}={_literal(value)}" for name, value in options.items())]
    return f"proxmap.analyze({', '.join(arguments)})"


def _literal(value: Any) -> str:
    if isinstance(value, str | int | float):
        return repr(str(value)) if isinstance(value, str) else str(value)
    if isinstance(value, list | tuple) and len(value) <= 100:
        items = ", ".join(map(_literal, value))
        return f"({items})" if isinstance(value, tuple) and len(value) > 1 else f"[{items}]"
    if isinstance(value, Mapping) and len(value) <= 100:
        return f"{{{', '.join(f'{_literal(k)}: {_literal(v)}' for k, v in value.items())}}}"
    return "..."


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


def _figures(pictures: Sequence[Picture], objects: int) -> list[dict[str, Any]]:
    is_heavy = objects > _MANY_OBJECTS or sum(len(each.png) for each in pictures) > _FIGURE_BYTES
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
        _shown(title, columns, row_count(columns), len(columns))._replace(description=description)
        for _, title, description, columns, *_ in tables_of(analysis)
    ]


def contents(analysis: Analysis) -> str:
    """Say which columns of the user's data the page holds."""
    parts = ["the objects' labels"]
    for table, noun in (analysis.table, "feature"), (analysis.metadata, "other column"):
        if names := [*table.columns, *table.metadata] if table else []:
            most = _MOST_COLUMNS if table is analysis.table else len(names)
            parts.append(f"{counted(len(names), noun)} ({listed(names, most)})")
    return f"The page holds {joined(parts)}, and no further column of your data."


def _preview(analysis: Analysis) -> ShownTable:
    """Show the first rows of the columns in use."""
    body: dict[str, Any] = {}
    tables = [table for table in (analysis.table, analysis.metadata) if table]
    for table in tables:
        values = dense(table.values[:_PREVIEW_ROWS, :_MOST_COLUMNS])
        body |= dict(zip(table.columns, values.T, strict=False))
        body |= {name: cells[:_PREVIEW_ROWS] for name, cells in table.metadata.items()}
    columns = {label_heading(body): analysis.labels[:_PREVIEW_ROWS], **body}
    width = 1 + len({name for table in tables for name in (*table.columns, *table.metadata)})
    shown = _shown("The columns in use, as they were read", columns, len(analysis.labels), width)
    return shown._replace(is_open=True)


def _with_code(text: str) -> Markup:
    """Escape a note, and set its flags and what it has in backticks as code."""
    return Markup(_OPTION.sub(r"<code>\1\2</code>", escape(clipped(text, 4000))))


def _shown(title: str, columns: Mapping[str, Any], rows: int, width: int) -> ShownTable:
    """Write the start of a table, which in all has `rows` rows and `width` columns."""
    every = {
        name: plain_cells(columns[name][:_MOST_ROWS]) for name in list(columns)[:_MOST_COLUMNS]
    }
    # A column without values, such as the p-values of features, is left out.
    headings = [name for name, cells in every.items() if rows > len(cells) or set(cells) != {None}]
    cells = [every[name] for name in headings]
    numeric = [any(map(is_number, column)) for column in cells]
    written = [_written(column, kind) for column, kind in zip(cells, numeric, strict=True)]
    body = "\n".join(f"<tr>{''.join(row)}</tr>" for row in zip(*written, strict=True))
    shown = len(cells[0])
    extent = f"the first {shown:,} of {rows:,} rows" if shown < rows else f"{rows:,} rows"
    extent = "1 row" if rows == 1 else extent
    extent += f", the first {len(every)} of {width:,} columns" if len(every) < width else ""
    names = [clipped(name, _MOST_SIGNS) for name in headings]
    texts = [cell for column in cells for cell in column if isinstance(cell, str)]
    return ShownTable(title, extent, names, numeric, Markup(body), rows <= 12, texts)


def _written(cells: list[Any], is_numeric: bool) -> list[str]:
    start = '<td class="n">' if is_numeric else "<td>"
    texts = map(_cell_text, cells, column_decimals(cells))
    return [f"{start}{escape(text)}</td>" for text in texts]


def _cell_text(cell: Any, decimals: int | None) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, str):
        return clipped(cell, _MOST_SIGNS)
    return cell_number(cell, decimals)
