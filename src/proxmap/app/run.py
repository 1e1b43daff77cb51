"""One run of a form, told to the page piece by piece: the sheet, the map, and then the rest."""

import base64
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from proxmap.analysis.pipeline import analysis_of
from proxmap.analysis.result import Analysis
from proxmap.app.form import Form
from proxmap.app.questions import question
from proxmap.app.sheet import Sheet
from proxmap.app.view import Metadata, View
from proxmap.app.words import as_titles
from proxmap.core import progress
from proxmap.errors import InputError
from proxmap.inputs import Data
from proxmap.options import Settings
from proxmap.report.folder import write_analysis
from proxmap.report.gallery import figure_bytes

#: Is given what the page has to show, by name.
Tell = Callable[..., None]


def _first_verdict(analysis: Analysis, form: Form) -> list[str]:
    """Return the paragraphs beside the map: the answers to what was asked, and then the map's."""
    topics = ["ranking", "permanova", *(["groups"] if form["groups"] else []), "unfolding", "map"]
    said = {each: [str(note) for note in analysis.verdict if note.code == each] for each in topics}
    return [as_titles(" ".join(texts)) for texts in said.values() if texts]


def _picture(name: str, analysis: Analysis, description: str) -> dict[str, str]:
    png = base64.b64encode(figure_bytes(name, analysis, "png")).decode()
    return {"picture": f"data:image/png;base64,{png}", "description": description}


class Run:
    """Analyses as `proxmap analyze` does, and writes the same folder."""

    def __init__(self, form: Form, folder: Path, tell: Tell) -> None:
        self._form, self._folder, self._tell = form, folder, tell
        self._sheet: Sheet | None = None
        self._metadata: Metadata | None = None

    def perform(self) -> None:
        """Do the work, or ask about whatever stops it."""
        try:
            self._analyze()
        except InputError as error:
            if self._sheet is None:
                self._show_sheet(None)
            self._tell(question=question(str(error), self._form, self._sheet, self._metadata))

    def page(self, of: str, rows: int, columns: int) -> dict[str, Any] | None:
        """Describe a page of the data's sheet or the metadata's, if that has been read."""
        sheet: View | None = self._metadata if of == "metadata" else self._sheet
        return sheet.record(rows, columns) if sheet else None

    def _analyze(self) -> None:
        form, values = self._form, self._form.values()
        writing = {name: values.pop(name) for name in form.writing if name in values}
        progress.report("Reading the file")
        analysis = analysis_of(form.source, Settings(**values), self._watch)
        ranking = analysis.ranking and _picture("ranking", analysis, analysis.ranking.summary())
        self._show_map(analysis, ranking=ranking, verdict=_first_verdict(analysis, form))
        command = form.command()
        written = write_analysis(
            analysis, self._folder, command=command, wording=as_titles, **writing
        )
        files = [*sorted(self._folder.glob("[!.]*.*")), *sorted(self._folder.glob("*/*.*"))]
        self._tell(
            downloads=[path.relative_to(self._folder).as_posix() for path in files],
            notes=[as_titles(note) for note in written.notes],
            command=command,
            python=form.python(),
        )

    def _watch(self, part: Data | Analysis) -> None:
        if isinstance(part, Analysis):
            if self._metadata:
                self._metadata.follow(part)
            # It may be coloured by a result that is still to come.
            with suppress(InputError):
                self._show_map(part)
            progress.report("Assessing the map")
        else:
            self._show_sheet(part)
            progress.report("Making the map")

    def _show_sheet(self, data: Data | None) -> None:
        # A file that does not even open has no sheet, and its refusal says why.
        with suppress(InputError):
            self._sheet = Sheet(self._form, data)
        with suppress(InputError):
            self._metadata = Metadata(self._form, data) if self._form["metadata"] else None
        factors = [name for each in (self._sheet, self._metadata) if each for name in each.factors]
        self._tell(sheet=self.page("data", 0, 0), factors=list(dict.fromkeys(factors)))

    def _show_map(self, analysis: Analysis, **more: Any) -> None:
        name = "unfolding" if analysis.unfolding else "map"
        self._tell(map=_picture(name, analysis, analysis.map.summary()), **more)
