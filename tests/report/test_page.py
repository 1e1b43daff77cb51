import dataclasses
import json
import re
from html import unescape

import numpy as np
import pytest
from PIL import Image
from report_cases import AWKWARD, awkward, awkward_pictures, large
from worked import T

import proxmap as pm
from proxmap.report.folder import summary_json
from proxmap.report.gallery import as_png
from proxmap.report.page import write_page
from proxmap.report.scene import scene_of


def page_of(analysis, folder, **options):
    write_page(analysis, folder / "report.html", awkward_pictures(), **options)
    return (folder / "report.html").read_text("utf-8")


def methods_of(analysis, folder):
    return unescape(re.search(r"<h2>Methods</h2>\s*<p>(.*?)</p>", page_of(analysis, folder))[1])


def scene_in(page):
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def test_the_verdict_comes_first_and_nothing_is_missing(tmp_path):
    page = page_of(awkward(), tmp_path, command="proxmap analyze '<a>.csv'")
    sections = re.findall(r'<section id="(\w+)">', page)
    assert sections == ["verdict", "explore", "figures", "tables", "reading", "methods"]
    text = unescape(re.sub(r"</?code>", "`", page[: page.index("<script")]))
    assert all(sentence in text for sentence in (*awkward().verdict, *awkward().notes))
    assert "proxmap analyze '<a>.csv'" in text and f"proxmap {pm.__version__}" in text
    assert page.count("<figure id=") == len(awkward_pictures())


def test_the_page_is_repeatable_and_shows_no_folder(tmp_path, monkeypatch):
    (tmp_path / "t.csv").write_text(
        "id,a,b\n" + "\n".join(f"r{i},{i},{i * i % 7}" for i in range(9))
    )
    (tmp_path / "m.csv").write_text("id,k\n" + "\n".join(f"r{i},{'xy'[i % 2]}" for i in range(9)))
    options = {"metadata": str(tmp_path / "m.csv"), "by": "k", "permutations": 19}
    first, second = (page_of(pm.analyze(tmp_path / "t.csv", **options), tmp_path) for _ in "ab")
    assert first == second and tmp_path.name not in first
    assert "proxmap.analyze('t.csv', metadata='m.csv', by='k', permutations=19)" in unescape(first)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    at_home = pm.analyze(tmp_path / "t.csv", **options | {"metadata": "~/m.csv"})
    assert page_of(at_home, tmp_path) == first


def test_columns_that_were_given_as_options_are_not_repeated(tmp_path):
    known = {"arm": list("ab") * 5, "email": [f"p{row}@example.org" for row in range(10)]}
    units = [f"patient{row}" for row in range(10)]
    analysis = pm.analyze(T, metadata=known, by="arm", units=units, permutations=19)
    page = unescape(page_of(analysis, tmp_path))
    assert "proxmap.analyze(data, metadata=..., by='arm', units=..., permutations=19)" in page
    for text in page, summary_json(analysis):
        assert "p3@example.org" not in text and "patient3" not in text


def test_the_scene_holds_the_map_the_arcs_and_the_neighbours():
    analysis = awkward()
    scene = json.loads(scene_of(analysis, 10**6).json)
    assert scene["labels"] == AWKWARD
    assert np.allclose(np.transpose(scene["axes"]), analysis.map.coordinates, rtol=1e-6)
    square = analysis.dissimilarities.square() + np.diag([np.inf] * len(AWKWARD))
    assert [near[0][0] for near in scene["nearest"]] == square.argmin(axis=1).tolist()
    arcs = {
        frozenset(AWKWARD[i] for i in arc) for kind in scene["dendrite"].values() for arc in kind
    }
    assert arcs == {frozenset(arc[:2]) for arc in analysis.groups.tree.arcs}


def test_a_large_page_shows_a_stated_sample_with_the_outlier(tmp_path):
    page = page_of(large(), tmp_path)
    scene = scene_in(page)
    assert len(page.encode()) < 15e6
    assert 10_000 <= len(scene["labels"]) < 20_500 and "far away" in scene["labels"]
    assert "density of all 20,500" in page and f"{len(scene['labels']):,} in all" in page
    assert "the first 200 of 20,500 rows" in page


def test_every_object_that_the_page_names_is_drawn(tmp_path):
    analysis = large()
    unsampled = np.delete(np.arange(20_500), analysis.neighbours.positions)
    in_table, in_verdict, in_figure, unnamed = analysis.labels.take(unsampled[[0, -2, -3, -4]])
    verdict = (pm.Note("map", f"The best is {in_verdict}, by far."),)
    pictures = [awkward_pictures()[0]._replace(texts=(f"{in_figure}  #1",))]
    write_page(dataclasses.replace(analysis, verdict=verdict), tmp_path / "page.html", pictures)
    numbers = {
        x.split()[-1] for x in scene_in((tmp_path / "page.html").read_text("utf-8"))["labels"]
    }
    names = in_table, in_verdict, in_figure, unnamed
    assert [name.split()[-1] in numbers for name in names] == [True, True, True, False]


def test_legends_count_and_span_all_rows():
    values = large().table.values.copy()
    row = np.delete(np.arange(20_500), large().neighbours.positions)[5000]
    values[row] = 1234.5, -999.25, np.nan
    analysis = dataclasses.replace(large(), table=large().table.replace(values=values))
    groups, *_, first, second, third = json.loads(scene_of(analysis, 10**7).json)["columns"]
    assert max(first["values"]) < first["range"][1] == 1234.5 and second["range"][0] == -999.25
    assert third["missing"] == 1
    assert sum(int(re.sub(r".*\(|\D", "", each["name"])) for each in groups["series"]) == 20_500


def test_zero_eigenvalues_are_counted_and_not_listed(tmp_path):
    page = page_of(awkward(), tmp_path)
    assert re.search(r"Eigenvalues <span[^>]*>4 rows", page) and "without 10 eigenvalues" in page


def test_an_unfolding_promises_no_neighbours(tmp_path):
    ranks = np.random.default_rng(0).random((12, 5))
    hint = "nearest neighbours in the data. Drag"
    assert hint not in page_of(pm.analyze(ranks, best="low", starts=1), tmp_path)
    assert hint in page_of(awkward(), tmp_path)


def test_heavy_figures_are_made_lighter(tmp_path):
    noise = np.random.default_rng(0).integers(256, size=(800, 800, 3), dtype=np.uint8)
    heavy = [awkward_pictures()[0]._replace(png=as_png(Image.fromarray(noise)))] * 2
    assert sum(len(each.png) for each in heavy) > 3e6
    write_page(awkward(), tmp_path / "report.html", heavy)
    embedded = re.findall(r'base64,([^"]+)" width', (tmp_path / "report.html").read_text("utf-8"))
    assert len(embedded) == 2 and sum(map(len, embedded)) < 2e6


def test_columns_stop_at_the_budget():
    wide = pm.Table(np.random.default_rng(0).random((len(AWKWARD), 900)), AWKWARD)
    scene = scene_of(dataclasses.replace(awkward(), table=wide), 50_000)
    assert 49_000 < len(scene.json.encode()) <= 50_000
    assert f"only {len(json.loads(scene.json)['columns'])} columns" in scene.remark


@pytest.mark.parametrize(
    ("options", "phrases"),
    [
        ({}, ["Euclidean distances among 10 objects", "3 features, as z-scores", "ratio"]),
        (
            {"measure": "braycurtis", "method": "ordinal", "seed": 7, "costs": ["X2"]},
            ["Bray-Curtis", "not standardised", "primary ties", "seed 7", "less is better: X2"],
        ),
    ],
)
def test_the_methods_state_the_settings(options, phrases, tmp_path):
    analysis = pm.analyze(T, permutations=19, **options)
    text = methods_of(analysis, tmp_path)
    assert [each for each in [*phrases, f"{analysis.map.stress1:.4f}"] if each not in text] == []


def test_flags_are_set_as_code(tmp_path):
    note = pm.Note("advice", "See --min-size or `seed`, not a--b <i>.")
    page = page_of(dataclasses.replace(awkward(), notes=(note,)), tmp_path)
    assert "<li>See <code>--min-size</code> or <code>seed</code>, not a--b &lt;i&gt;.</li>" in page


def test_categories_alone_are_not_said_to_be_scaled(tmp_path):
    kinds = {"a": list("xyzxyzxxyyzz"), "b": list("ppppqqqqrrrr")}
    analysis = pm.analyze(pm.Table(np.empty((12, 0)), metadata=kinds), measure="gower")
    assert "from Gower distances, " in analysis.verdict[0]
    assert "computed from 2 features. " in methods_of(analysis, tmp_path)
