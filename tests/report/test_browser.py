"""The report in a real browser, loaded from disk."""

import os
import shutil
from contextlib import contextmanager

import pytest
from report_cases import AWKWARD, COLUMNS, KINDS, awkward, awkward_pictures, large, respondents

import proxmap as pm
from proxmap.report.page import write_page

playwright = pytest.importorskip("playwright.sync_api")
expect = playwright.expect

# Without these, Chromium itself calls home.
QUIET = [
    *("--disable-background-networking", "--disable-component-update", "--disable-sync"),
    *("--disable-quic", "--no-first-run"),
]
WHERE = """name => {
    const scene = JSON.parse(document.getElementById("scene").textContent);
    const map = document.getElementById("map"), box = map.getBoundingClientRect();
    const { xaxis, yaxis } = map._fullLayout, i = scene.labels.indexOf(name);
    return [box.x + 1 + xaxis._offset + xaxis.l2p(scene.axes[0][i]),
            box.y + 1 + yaxis._offset + yaxis.l2p(scene.axes[1][i])];
}"""


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        pytest.skip("Chromium is not installed")
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=QUIET, chromium_sandbox=not is_root
        )


@pytest.fixture
def opened(browser, tmp_path):
    @contextmanager
    def open_report(analysis, **device):
        path = tmp_path / "report.html"
        write_page(analysis, path, awkward_pictures())
        page, errors, requests = browser.new_page(**device), [], []
        page.on("console", lambda said: errors.append(said.text) if said.type == "error" else None)
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(path.as_uri())
        page.locator("#map .main-svg").first.wait_for()
        page.locator("#map").scroll_into_view_if_needed()
        yield page
        page.close()
        assert errors == []
        assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]

    return open_report


def traces(page, key):
    return page.evaluate("key => document.getElementById('map').data.map(t => t[key])", key)


def colours(page):
    script = "points => points.map(point => point.style.fill)"
    return set(page.eval_on_selector_all("#map .point", script))


def test_hovering_shows_values_and_neighbours_as_text(opened):
    analysis = awkward()
    with opened(analysis) as page:
        for row in range(7):
            page.mouse.move(*page.evaluate(WHERE, AWKWARD[row]))
            expect(page.locator("#card strong")).to_have_text(AWKWARD[row])
        cells = page.locator("#card span").all_text_contents()
        shown = dict(zip(cells[::2], cells[1::2], strict=True))
        values = [float(shown[name]) for name in COLUMNS]
        assert values == pytest.approx(analysis.table.values[6], rel=1e-3)
        assert list(shown)[-5:] == [AWKWARD[i] for i in analysis.neighbours.nearest[6]]
        assert page.locator("main :is(b, i, u, br, r, img:not(figure img))").count() == 0
        first_table = page.locator("#tables tbody").first
        assert first_table.locator("td:first-child").all_text_contents() == AWKWARD
        assert set(page.locator("#labels span").all_text_contents()) <= set(AWKWARD)


def test_searching_recolouring_the_dendrite_and_zooming(opened):
    with opened(awkward()) as page:
        assert page.locator("#legend li").all_text_contents() == [
            f"{sign}{kind} (7)" for sign, kind in zip("●■", sorted(KINDS), strict=True)
        ]
        assert len(colours(page)) == 2
        page.select_option("#colour", label="Доход")
        expect(page.locator("#legend")).to_contain_text("Доход")
        assert len(colours(page)) > 8

        assert "dendrite" not in traces(page, "name")
        page.check("#show-dendrite")
        assert sum(map(len, traces(page, "x")[:2])) == 3 * (len(AWKWARD) - 1)

        page.fill("#search", "НОВОСИБ")
        expect(page.locator("#found")).to_have_text("1 match: Новосибирск")
        expect(page.locator("#card strong")).to_have_text("Новосибирск")
        page.fill("#search", "lodz")
        expect(page.locator("#found")).to_have_text("1 match: Łódź")
        page.fill("#search", "nowhere")
        expect(page.locator("#found")).to_have_text("No name matches.")

        x, y = page.evaluate(WHERE, "<b>")
        page.mouse.move(x - 25, y - 25)
        page.mouse.down()
        page.mouse.move(x + 25, y + 25, steps=4)
        page.mouse.up()
        expect(page.locator("#labels span").filter(has_text="<b>")).to_have_count(1)
        expect(page.locator("#labels span").filter(has_text="Łódź")).to_have_count(0)


def test_three_dimensions_and_their_planes(opened):
    with opened(awkward(dims=3)) as page:
        if not page.evaluate("Boolean(document.createElement('canvas').getContext('webgl'))"):
            pytest.skip("this Chromium has no WebGL")
        assert set(traces(page, "type")) == {"scatter3d"}
        label = page.locator("#map .annotation-text").first
        box, name = label.bounding_box(), label.text_content()
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2 + 11, steps=3)
        expect(page.locator("#card strong")).to_have_text(name)
        page.fill("#search", "<b>")
        expect(page.locator("#map .annotation-text").first).to_have_text("<b>")
        page.select_option("#view", label="Dimensions 1 and 3")
        expect(page.locator("#map .ytitle")).to_have_text("Dimension 3")


def test_a_phone_shows_regions_without_scrolling_sideways(opened):
    phone = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}
    with opened(respondents(), **phone) as page:
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        page.touchscreen.tap(*page.evaluate(WHERE, "c"))
        expect(page.locator("#card strong")).to_have_text("c")
        assert "toself" in traces(page, "fill")
        page.uncheck("#show-regions")
        assert "toself" not in traces(page, "fill")


def test_a_large_map_has_its_density_and_finds_the_outlier(opened):
    with opened(large()) as page:
        assert traces(page, "type")[0] == "heatmap"
        page.mouse.move(*page.evaluate(WHERE, "far away"))
        expect(page.locator("#card")).to_contain_text("X2-60")
        page.fill("#search", "far away")
        expect(page.locator("#found")).to_have_text("1 match: far away")
        expect(page.locator("#card strong")).to_have_text("far away")


def test_the_map_alone_works_inside_a_notebooks_page(browser):
    page, errors = browser.new_page(), []
    page.on("pageerror", lambda error: errors.append(str(error)))
    analysis = awkward()
    page.set_content(pm.interactive_map(analysis)._repr_html_())
    inside = page.frame_locator("iframe")
    expect(inside.locator("#map .point")).to_have_count(len(analysis.labels))
    expect(inside.locator("#verdict, #figures, footer")).to_have_count(0)
    assert page.locator("body > *").count() == 1 and errors == []
    page.close()
