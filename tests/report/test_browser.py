"""The report in a real browser, loaded from disk."""

from functools import cache
from xml.etree import ElementTree

import numpy as np
import pytest
from browsers import chromium, playwright
from PIL import Image
from report_cases import AWKWARD, COLUMNS, KINDS, awkward, awkward_pictures, large, respondents

import proxmap as pm
from proxmap.report.page import write_page

expect = playwright.expect

WHERE = """name => {
    const scene = JSON.parse(document.getElementById("scene").textContent);
    const map = document.getElementById("map"), box = map.getBoundingClientRect();
    const { xaxis, yaxis } = map._fullLayout, i = scene.labels.indexOf(name);
    return [box.x + 1 + xaxis._offset + xaxis.l2p(scene.axes[0][i]),
            box.y + 1 + yaxis._offset + yaxis.l2p(scene.axes[1][i])];
}"""
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@cache
def wide():
    """Many columns of long numbers, one of them missing, and the figures' options."""
    values = np.random.default_rng(4).uniform(1e8, 9e8, size=(12, 22)).round(2)
    values[0, :2] = 275657117.64, np.nan
    known = {"sex": list("fm") * 6}
    table = pm.Table(values, "abcdefghijkl", [f"income_{k}" for k in range(22)], metadata=known)
    looks = {"colour_by": "income_1", "shape_by": "sex", "palette": "Greys"}
    return pm.analyze(table, missing="mean", permutations=19, **looks)


@cache
def solid():
    """A long, thin map of three dimensions, with regions and twelve groups."""
    random = np.random.default_rng(5)
    points = random.normal(size=(24, 3))
    points[0] = 30, 0, 0
    seen = [pm.Table(points + random.normal(0, 0.1, points.shape), AWKWARD + list("abcdefghij"))]
    seen += [seen[0].replace(values=points + random.normal(0, 0.1, (24, 3))) for _ in range(4)]
    people = [pm.dissimilarities(table, standardize="none") for table in seen]
    return pm.analyze(pm.Sources(people), dims=3, by=list("ABCDEFGHIJKL") * 2, permutations=19)


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture(scope="module")
def pages(browser, tmp_path_factory):
    """Open each report once. None may log an error, or ask for anything."""
    errors, requests = [], []

    @cache
    def open_report(case, on_phone=False):
        path = tmp_path_factory.mktemp("page") / "report.html"
        write_page(case(), path, awkward_pictures())
        page = browser.new_page(**PHONE if on_phone else {})
        page.on("console", lambda said: errors.append(said.text) if said.type == "error" else None)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda sent: sent.url == path.as_uri() or requests.append(sent.url))
        page.goto(path.as_uri())
        page.locator("#labels span").first.wait_for()
        return page

    return open_report, errors, requests


@pytest.fixture
def opened(pages):
    open_report, errors, requests = pages

    def as_new(case, **device):
        page = open_report(case, **device)
        if page.locator("#card").is_visible():
            page.click("#unmark")
        page.click("#map [data-title='Show all']")
        page.locator("#map").evaluate("map => map.scrollIntoView()")
        return page

    yield as_new
    assert errors == []
    assert [url for url in requests if not url.startswith(("data:", "blob:"))] == []


@pytest.fixture
def in_space(opened):
    page = opened(solid)
    if not page.evaluate("Boolean(document.createElement('canvas').getContext('webgl'))"):
        pytest.skip("this Chromium has no WebGL")
    page.select_option("#view", label="Three dimensions")
    return page


def cells_of(page, card):
    cells = page.locator(f"{card} span").all_text_contents()
    return dict(zip(cells[::2], cells[1::2], strict=True))


def legend(page):
    script = (
        "lines => lines.map(x => [...x.querySelectorAll('strong, li')].map(y => y.textContent))"
    )
    return {title: keys for title, *keys in page.eval_on_selector_all("#legend div", script)}


def label(page, name):
    return page.locator("#labels").get_by_text(name, exact=True)


def find(page, text, expected):
    page.fill("#search", text)
    expect(page.locator("#found")).to_contain_text(expected)


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=3)
    page.mouse.up()


def zoom_on(page, name):
    spot = np.array(page.evaluate(WHERE, name))
    drag(page, spot - 25, spot + 25)


def saved(page, format):
    with page.expect_download() as download:
        page.click(f"#save-{format}")
    assert download.value.suggested_filename == f"map.{format}"
    return download.value.path()


def texts_in(svg):
    return {each.text: each for each in ElementTree.parse(svg).findall(".//{*}text")}


def scrolls_by_wheel(page):
    before, box = page.evaluate("scrollY"), page.locator("#map").bounding_box()
    page.mouse.move(box["x"] + 200, box["y"] + 200)
    page.mouse.wheel(0, 100)
    page.wait_for_function("before => scrollY > before", arg=before, timeout=5000)


def traces(page, key):
    return page.evaluate("key => document.getElementById('map').data.map(t => t[key])", key)


def colours(page):
    script = "points => points.map(point => point.style.fill)"
    return set(page.eval_on_selector_all("#map .point", script))


def test_hovering_shows_values_and_neighbours_as_text(opened):
    analysis, page = awkward(), opened(awkward)
    for row in range(7):
        page.mouse.move(*page.evaluate(WHERE, AWKWARD[row]))
        expect(page.locator("#tip strong")).to_have_text(AWKWARD[row])
    shown = cells_of(page, "#tip")
    values = [float(shown[name]) for name in COLUMNS]
    assert values == pytest.approx(analysis.table.values[6], rel=1e-14)
    assert list(shown)[-5:] == [AWKWARD[i] for i in analysis.neighbours.nearest[6]]
    assert page.locator("main :is(b, i, u, br, r, img:not(figure img))").count() == 0
    coordinates = page.locator("details", has=page.get_by_text("Each object's place on the map."))
    assert coordinates.locator("td:first-child").all_text_contents() == AWKWARD
    assert set(page.locator("#labels span").all_text_contents()) <= set(AWKWARD)


def test_legends_have_titles_and_arcs_a_key_and_back_leaves_them_true(opened):
    page = opened(awkward)
    keys = [f"{sign}{kind} (7)" for sign, kind in zip("●■", sorted(KINDS), strict=True)]
    assert legend(page) == {"<u>": keys} and len(colours(page)) == 2
    page.select_option("#colour", label="Доход")
    expect(page.locator("#legend strong")).to_have_text("Доход")
    assert len(colours(page)) > 8 and "dendrite" not in traces(page, "name")
    page.check("#show-dendrite")
    assert sum(map(len, traces(page, "x")[:2])) == 3 * (len(AWKWARD) - 1)
    assert legend(page)["Key"] == ["—arc of the dendrite", "– –cut arc"]

    page.goto("about:blank")
    page.go_back()
    page.locator("#labels span").first.wait_for()
    assert page.locator("#colour :checked").text_content() == next(iter(legend(page)))
    assert page.is_checked("#show-dendrite") == ("dendrite" in traces(page, "name"))


def test_searching_ignores_case_and_accents(opened):
    page = opened(awkward)
    find(page, "nowhere", "No name matches.")
    find(page, "НОВОСИБ", "1 match: Новосибирск")
    expect(page.locator("#card strong")).to_have_text("Новосибирск")
    find(page, "lodz", "1 match: Łódź")


def test_a_match_comes_into_a_zoomed_view_and_stays_clear_of_its_card(opened):
    page = opened(awkward)
    zoom_on(page, "<b>")
    expect(label(page, "Łódź")).to_have_count(0)
    span = "document.getElementById('map')._fullLayout.xaxis._m"
    before = page.evaluate(span)
    for name in "Łódź", "<b>", "007", "_x":
        find(page, name, f"1 match: {name}")
        (x, _), card = page.evaluate(WHERE, name), page.locator("#card").bounding_box()
        expect(label(page, name)).to_have_class("marked")
        assert not card["x"] - 10 < x < card["x"] + card["width"] + 10
    assert page.evaluate(span) == pytest.approx(before)


def test_the_view_is_saved_with_its_labels_and_legend(opened):
    page = opened(awkward)
    zoom_on(page, "<b>")
    expect(label(page, "Łódź")).to_have_count(0)
    texts, seen = texts_in(saved(page, "svg")), page.locator("#labels span").all_text_contents()
    ((title, keys),) = legend(page).items()
    assert {title, *(key[1:] for key in keys), "<b>", "Dimension 1"} <= set(texts)
    assert set(texts) & set(AWKWARD) == set(seen)
    assert set(page.locator("#map .xtick").all_text_contents()) <= set(texts)
    pixels = np.asarray(Image.open(saved(page, "png")).convert("RGB"))
    assert pixels.shape[1] == 3 * page.evaluate("document.getElementById('map').offsetWidth")
    assert (pixels[-90:] == (0xE6, 0x9F, 0)).all(axis=2).any()


def test_a_card_has_every_value_as_it_was_read(opened):
    page = opened(wide)
    page.mouse.move(*(spot := page.evaluate(WHERE, "a")))
    expect(page.locator("#tip p")).to_contain_text("Click for 13 more")
    page.mouse.click(*spot)
    expect(page.locator("#card strong")).to_have_text("a")
    shown, values = cells_of(page, "#card"), wide().table.values[0]
    assert shown["income_0"] == "275,657,117.64"
    assert shown["income_1"] == f"missing ({values[1]:,.0f} used)"
    assert [float(shown[f"income_{k}"].replace(",", "")) for k in range(2, 22)] == [*values[2:]]


def test_the_page_opens_as_the_options_of_the_figures_say(opened):
    page, known = opened(wide), wide().table.values[1:, 1]
    assert legend(page) == {
        "income_1": [f"{known.min():,.0f}", f"{known.max():,.0f}", "●missing (1)"],
        "sex": ["●f (6)", "■m (6)"],
    }
    assert "rgb(0, 0, 0)" in colours(page)


def test_print_keeps_every_column_on_the_paper(opened):
    page = opened(wide)
    size = page.viewport_size
    page.set_viewport_size({"width": 672, "height": 900})  # A4 between its margins
    page.emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    ends = page.eval_on_selector_all(
        "table", "all => all.map(x => x.getBoundingClientRect().right)"
    )
    headings = page.locator("#reading th:visible").all_text_contents()
    expect(page.locator("#reading details")).to_have_css("break-inside", "avoid")
    page.evaluate("dispatchEvent(new Event('afterprint'))")
    page.emulate_media(media="screen")
    page.set_viewport_size(size)
    assert 500 < max(ends) <= 672
    assert {*wide().table.columns} < {*headings} and headings.count("label") > 2
    assert page.locator(".printed").count() == 0


def test_the_wheel_scrolls_the_page_past_the_map(opened, in_space):
    scrolls_by_wheel(in_space)
    scrolls_by_wheel(opened(awkward))


def test_space_has_every_object_in_frame_its_regions_and_distinct_markers(in_space):
    page = in_space
    assert set(traces(page, "type")) == {"scatter3d"} and "regions" in traces(page, "name")
    signs = [key[0] for key in legend(page)["given"]]
    assert len(set(signs)) == 12 and set(filter(None, traces(page, "text"))) == set(signs[1:])
    assert legend(page)["Key"] == ["◯95% bootstrap region"]
    # The far object is labelled only if it is in frame, and is where its label says.
    box = label(page, "<b>").bounding_box()
    page.mouse.move(box["x"] - 6, box["y"] + 7)
    expect(page.locator("#tip strong")).to_have_text("<b>")
    page.select_option("#view", label="Dimensions 1 and 3")
    expect(page.locator("#map .ytitle")).to_have_text("Dimension 3")
    x, y = (np.array(traces(page, key)[0][:41], dtype=float) for key in "xy")
    outline = solid().regions.outlines((0, 2))[0]
    assert [np.ptp(x), np.ptp(y)] == pytest.approx(np.ptp(outline, axis=0), rel=0.01)


def test_a_turned_map_is_saved_as_it_is_seen(in_space):
    page = in_space
    frame, before = page.locator("#map").bounding_box(), label(page, "<b>").bounding_box()
    drag(page, (frame["x"] + 100, frame["y"] + 100), (frame["x"] + 300, frame["y"] + 100))
    svg = saved(page, "svg")
    place = float(texts_in(svg)["<b>"].get("x")) + frame["x"]
    assert abs(place - before["x"]) > 30 and "data:image/png" in svg.read_text("utf-8")
    assert place == pytest.approx(label(page, "<b>").bounding_box()["x"], abs=10)


def test_a_phone_has_legible_figures_and_scrolls_past_the_map(opened):
    page = opened(respondents, on_phone=True)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    widths = page.eval_on_selector_all("figure img", "all => all.map(x => x.clientWidth)")
    inches = [picture.width for picture in awkward_pictures()]
    assert min(7 / 72 * np.divide(widths, inches)) >= 9
    page.touchscreen.tap(*page.evaluate(WHERE, "c"))
    expect(page.locator("#card strong")).to_have_text("c")
    assert "toself" in traces(page, "fill")
    page.uncheck("#show-regions")
    assert "toself" not in traces(page, "fill")

    def swipe():
        page.locator("#map").evaluate("map => map.scrollIntoView()")
        before, screen = page.evaluate("scrollY"), page.context.new_cdp_session(page)
        for kind, heights in ("Start", [250]), ("Move", [200]), ("Move", [100]), ("End", []):
            fingers = [{"x": 200, "y": y} for y in heights]
            screen.send(
                "Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": fingers}
            )
        page.evaluate("new Promise(requestAnimationFrame)")
        return page.evaluate("scrollY") - before

    page.check("#touch-moves")
    assert swipe() == 0
    page.uncheck("#touch-moves")
    assert swipe() > 30


def test_a_large_map_has_its_density_and_finds_every_object(opened):
    page, analysis = opened(large), large()
    assert traces(page, "type")[0] == "heatmap"
    page.mouse.move(*page.evaluate(WHERE, "far away"))
    expect(page.locator("#tip")).to_contain_text("X2-60")
    find(page, "бласт", "20,499 matches")
    row = np.delete(np.arange(20_500), analysis.neighbours.positions)[5000]
    find(page, analysis.labels[row], "1 match")
    expect(page.locator("#card strong")).to_contain_text(f"> {row}")
    ring = traces(page, "x")[-1] + traces(page, "y")[-1]
    assert ring == pytest.approx(analysis.map.coordinates[row], rel=1e-4)
    assert len(set(traces(page, "type")[1:])) == 1  # or the ring would lie under the points
    grouping = analysis.groups.grouping
    assert cells_of(page, "#card")["Group"] == grouping.names[grouping.membership[row]]


def test_the_map_alone_works_inside_a_notebooks_page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    analysis = awkward()
    page.set_content(pm.interactive_map(analysis)._repr_html_())
    inside = page.frame_locator("iframe")
    expect(inside.locator("#map .point")).to_have_count(len(analysis.labels))
    expect(inside.locator("#verdict, #figures, footer")).to_have_count(0)
    with page.expect_download() as download:
        inside.locator("#save-png").click()
    assert Image.open(download.value.path()).format == "PNG"
    assert page.locator("body > *").count() == 1 and errors == []
    page.close()
