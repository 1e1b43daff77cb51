"""The app in a real browser, which may reach only the server that the tests started."""

import shlex
from pathlib import Path
from zipfile import ZipFile

import pytest
from app_cases import MARKUP, PATIENCE, write_towns
from browsers import chromium, playwright
from click.testing import CliRunner

from proxmap.cli.main import cli
from proxmap.examples import example_path

expect = playwright.expect
SLOW = {"timeout": 1000 * PATIENCE}
DROP = """([zone, name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    const drop = new DragEvent("drop", { dataTransfer, bubbles: true });
    document.querySelector(zone).dispatchEvent(drop);
}"""
IS_ON_TOP = """(cell) => {
    const { x, y, width, height } = cell.getBoundingClientRect();
    return document.elementFromPoint(x + width / 2, y + height / 2) === cell;
}"""


@pytest.fixture(scope="module")
def browser():
    with chromium() as launched:
        yield launched


@pytest.fixture
def page(browser, app):
    page, faults, requests = browser.new_page(), [], []
    page.set_default_timeout(1000 * PATIENCE)
    page.on("console", lambda said: faults.append(said.text) if said.type == "error" else None)
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(app.address)
    page.locator("#start").wait_for()
    yield page
    page.close()
    assert faults == []
    assert all(url.startswith((app.address, "data:", "blob:")) for url in requests)


def press(page, name, within="body"):
    page.locator(within).get_by_role("button", name=name).first.click()


def give_role(page, place, role):
    page.click(f"#{place}")
    page.locator("#roles button", has=page.locator(f"b:text-is('{role}')")).click()
    expect(page.locator(f"#{place}")).to_have_text(role, **SLOW)


def downloaded(page, name):
    with page.expect_download() as event:
        page.get_by_role("link", name=name, exact=True).click()
    return event.value.path()


def test_an_ambiguous_workbook_gives_what_the_command_line_gives(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with page.expect_file_chooser() as chooser:
        press(page, "Choose a file")
    chooser.value.set_files(write_towns("towns.xlsx"))
    expect(page.locator("#question")).to_contain_text("decimals or thousands", **SLOW)
    expect(page.locator("td.asked")).to_have_count(1)
    press(page, "A point")
    expect(page.locator("#question")).to_contain_text("'Town E', column 'parks' is missing", **SLOW)
    press(page, "Fill in")
    expect(page.locator("#picture")).to_be_visible(**SLOW)
    expect(page.locator("#ranking")).to_be_hidden()
    give_role(page, "Column-D", "cost")
    give_role(page, "Column-F", "group")
    give_role(page, "Row-6", "left out")
    page.select_option("#common-method", label="Classical (PCoA)")

    archive = ZipFile(downloaded(page, "Everything"))
    ranking, picture = (page.locator(each).bounding_box() for each in ("#ranking", "#picture"))
    assert ranking["y"] + 100 < picture["y"]
    options = "--decimal point --missing mean --costs crime --by 'factor(zone)' --exclude 'Town C'"
    command = f"proxmap analyze towns.xlsx {options} --method classical"
    assert page.inner_text("#command") == command
    assert CliRunner().invoke(cli, shlex.split(command)[1:]).exit_code == 0
    exec(page.inner_text("#python"), {})
    for folder in Path("towns-proxmap"), Path("results"):
        files = {x.relative_to(folder).as_posix(): x for x in folder.rglob("[!.]*.*")}
        assert sorted(files) == sorted(archive.namelist())
        assert {"ranking.csv", "summary.json", "results.xlsx", "figures/map.png"} < files.keys()
        # The report names options as each front does.
        for name in files.keys() - {"report.html"}:
            assert archive.read(name) == files[name].read_bytes(), name
    assert downloaded(page, "Workbook").read_bytes() == archive.read("results.xlsx")

    expect(page.locator("#sheet td", has_text=MARKUP)).to_have_count(1)
    expect(page.locator("#sheet img")).to_have_count(0)
    page.click("text=Read the whole report")
    report = page.frame_locator("#frame iframe")
    expect(report.locator("#command")).to_have_text(command, **SLOW)
    report.locator("#map .main-svg").first.wait_for()


def test_dropped_files_keep_their_choices_through_an_error_a_cancel_and_a_reload(page):
    for zone, name in ("#start", "meadows"), ("[data-drop=metadata]", "meadows-sites"):
        page.evaluate(DROP, [zone, f"{name}.csv", example_path(name).read_text()])
        page.get_by_role("link", name=f"{name}.csv").wait_for()
    page.select_option("#common-by", "management")
    page.select_option("#page-of", "metadata")
    expect(page.locator("#sheet [data-role=group]")).to_have_count(1, **SLOW)
    page.fill("#common-groups", "many")
    page.keyboard.press("Enter")
    expect(page.locator("#question")).to_contain_text("'many' is not a whole number", **SLOW)
    page.click("text=All options")
    page.locator("#topics summary", has_text="The map").click()
    page.fill("#option-starts", "9000")
    page.keyboard.press("Enter")
    press(page, "Clear “Number of groups”")
    expect(page.locator("#progress")).to_be_visible()
    press(page, "Cancel")
    expect(page.locator("#status")).to_contain_text("Cancelled", **SLOW)
    page.reload()
    expect(page.locator("#status")).to_contain_text("Cancelled", **SLOW)
    expect(page.locator("#common-by")).to_have_value("management")
    expect(page.locator("#option-starts")).to_have_value("9000")
    expect(page.locator("#metadata-names")).to_have_text("meadows-sites.csv")
    press(page, "Start over")
    expect(page.locator("#start")).to_be_visible()


def test_a_sheet_opens_at_its_headings_and_an_answer_can_be_taken_back(page):
    titles = "A title\n" * 12
    table = "".join(f"r{i},{i % 5}.5,{i * i % 7}.5,{i}\n" for i in range(12)) + "last,,2.5,4\n"
    page.evaluate(DROP, ["#start", "t.csv", f"{titles}name,x,y,z\n{table.replace(',,', ',1,')}"])
    expect(page.locator("#sheet .headings")).to_be_in_viewport(**SLOW)
    page.evaluate(DROP, ["#given", "gap.csv", f"name,x,y,z\n{table}"])
    press(page, "Fill in")
    expect(page.locator("#question")).to_be_hidden(**SLOW)
    press(page, "Take back Empty cells: Fill in the column's mean")
    expect(page.locator("#question")).to_be_visible(**SLOW)
    expect(page.locator("#also button")).to_have_count(0)


def test_every_row_and_column_of_a_large_sheet_is_in_reach(page):
    rows = [[f"r{i}", *(f"{(i * k) % 17}.5" for k in range(1, 71))] for i in range(230)]
    rows[205][65] = "1l2"
    lines = map(",".join, [["name", *(f"x{k}" for k in range(1, 71))], *rows])
    page.set_viewport_size({"width": 1000, "height": 800})
    page.evaluate(DROP, ["#start", "wide.csv", "\n".join(lines)])
    expect(page.locator("td.asked")).to_have_text("1l2", **SLOW)
    assert page.evaluate("sheet.scrollLeft") > 0
    for cell in page.get_by_role("cell", name="r205"), page.locator("td.asked"):
        assert cell.evaluate(IS_ON_TOP)
    expect(page.locator("#page-columns :checked")).to_have_text("x60 to x70")
    expect(page.locator("#page-rows :checked")).to_have_text("201 to 231")
    give_role(page, "Row-207", "left out")
    give_role(page, "Column-BS", "cost")
    expect(page.locator("#common-costs")).to_have_value("x70")
    page.select_option("#page-rows", index=0)
    expect(page.locator("#sheet .headings td")).to_have_text(
        ["name", *(f"x{k}" for k in range(60, 71))]
    )


def test_the_keyboard_does_it_all_and_a_phone_needs_no_sideways_scrolling(page):
    def tab_to(selector):
        for _ in range(40):
            page.keyboard.press("Tab")
            if page.evaluate("selector => document.activeElement.matches(selector)", selector):
                return
        pytest.fail(f"Tab does not reach {selector}")

    page.set_viewport_size({"width": 360, "height": 740})
    tab_to("#examples button")
    page.keyboard.press("Enter")
    page.locator("#Column-A").wait_for()
    tab_to("#Column-A")
    for key in "ArrowRight", "Enter", "End", "Enter":
        page.keyboard.press(key)
    expect(page.locator("#Column-B")).to_have_text("left out", **SLOW)
    expect(page.locator("#Column-B")).to_be_focused()
    expect(page.locator("#command")).to_contain_text("--exclude income", **SLOW)
    tab_to("#common-method")
    tab_to("#main-downloads a")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.locator("#picture").bounding_box()["width"] > 600
    unnamed = "[...document.querySelectorAll('[data-option]')].filter((x) => !x.labels.length)"
    assert page.evaluate(unnamed) == []
