"""A new section reaches every writer without a change to any of them."""

import json
from dataclasses import replace

import openpyxl
from worked import V

import proxmap as pm
from proxmap.analysis import pipeline
from proxmap.analysis.section import MAIN, Colouring, Figure, Section, TitledTable


class Radii(Section):
    topic, heading, file = "radii", "How far out", "radii"

    def before_map(self, study):
        return replace(study, notes=(pm.Note("first", "Before the map."),))

    def after_map(self, analysis):
        return replace(analysis, notes=(*analysis.notes, pm.Note("second", "After the map.")))

    def verdict(self, analysis):
        yield "All lie somewhere."

    def methods(self, analysis):
        yield "Radii were taken."

    def record(self, analysis):
        return {"radii": len(analysis.labels)}

    def tables(self, analysis):
        yield TitledTable("radii", "Radii", "From the centre.", {"label": analysis.labels}, MAIN)
        yield TitledTable("void", "Void", "No rows.", {"label": []})

    def figures(self, analysis):
        yield Figure("bare", "map", {"labels": False})

    def colourings(self, analysis):
        yield Colouring("Results", "Across", analysis.map.coordinates[:, 0])


def test_a_registered_section_is_computed_and_written(tmp_path, monkeypatch):
    sections = (pipeline.SECTIONS[0], Radii())
    monkeypatch.setattr(pipeline, "SECTIONS", sections)
    analysis = pm.analyze(V, method="classical")
    assert analysis.verdict == ("All lie somewhere.",)
    assert [note.code for note in analysis.notes[-2:]] == ["first", "second"]
    assert "radii.csv" in pm.write_analysis(analysis, tmp_path).names
    assert json.loads((tmp_path / "summary.json").read_text())["radii"] == 9
    assert [path.name for path in (tmp_path / "figures").iterdir()] == ["bare.png"]
    sheets = openpyxl.load_workbook(tmp_path / "results.xlsx").sheetnames
    assert sheets == ["contents", "distances", "radii", "verdict", "notes"]
    shown = (tmp_path / "report.html").read_text("utf-8")
    for words in "<dt>How far out", "Radii were taken.", "From the centre.", '"name":"Across"':
        assert words in shown
