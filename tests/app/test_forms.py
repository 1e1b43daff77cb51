"""The fields, the roles and the questions, as the page gets them."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest

from proxmap.app import words
from proxmap.app.form import Form
from proxmap.app.run import Run
from proxmap.cli.request import Request
from proxmap.examples import example_path
from proxmap.options import AnalysisOptions, declared
from proxmap.values import Choice

CASES = Path(__file__).parents[1] / "cases"
TOWNS = b"""Towns, a synthetic table
town,zip,jobs,"pay, net",zone,coast
Arl,10115,12,30,1,yes
Bex,20095,15,21,2,no
Cor,30159,31,25,1,no
Dun,40210,22,48,2,yes
Eck,50667,18,33,1,no
Fal,60311,27,29,2,yes
Total,,125,186,9,
"""
PLACES = ["Arl", "Bex", "Cor", "Dun", "Eck", "Fal"]


class Enough(BaseException):
    pass


class Desk:
    """Runs forms in this process, each only as far as a test needs."""

    def upload(self, name, content):
        Path(name).write_bytes(content)
        return name

    def write(self, name, headings, rows):
        lines = [headings, *(",".join(map(str, row)) for row in rows)]
        return self.upload(name, "\n".join(lines).encode())

    def run(self, until=None, **typed):
        def tell(**event):
            told.update(event)
            if until in event:
                raise Enough

        told = {}
        with suppress(Enough):
            self.last = Run(Form(typed, {}), Path("results"), tell)
            self.last.perform()
        return told


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Desk()


def changed(typed, change):
    """Do what the page does with a click."""
    gone, more = change.get("remove", {}), change.get("add", {})
    typed = {
        name: [x for x in texts if x not in gone.get(name, ())] for name, texts in typed.items()
    }
    typed |= change.get("set", {})
    typed |= {name: typed.get(name, []) + texts for name, texts in more.items()}
    return {name: texts for name, texts in typed.items() if texts}


def test_every_option_has_a_field_and_every_wording_an_option(app):
    topics = app.ask("GET", "setup")["topics"]
    fields = {field["name"]: field for members in topics.values() for field in members}
    wanted = {name for name, option in declared(AnalysisOptions).items() if not option.is_local}
    assert fields.keys() >= wanted | {"csv_style", "figure_format", *words.COMMON, *words.VALUES}
    for name, field in fields.items():
        assert "`" not in field["help"]
        if isinstance(kind := Request.options[name].kind, Choice):
            assert sorted(word for word, _ in field["values"]) == sorted(kind.words)
            assert words.VALUES.get(name, {}).keys() <= set(kind.words)


def test_the_sheet_shows_the_roles_and_their_reasons(desk):
    sheet = desk.run("sheet", files=[desk.upload("t.csv", TOWNS)])["sheet"]
    roles = [column["role"] for column in sheet["columns"]]
    assert roles == ["label", "text", "feature", "feature", "feature", "text"]
    assert [row["role"] for row in sheet["rows"]] == [
        "left out",
        "headings",
        *["object"] * 6,
        "total",
    ]
    assert sheet["rows"][0]["reason"] == "it stands above the headings"
    assert all(each["reason"] for each in [*sheet["rows"], *sheet["columns"]])


def test_every_column_of_a_questionnaire_has_a_role_that_a_click_changes(desk):
    grades = np.random.default_rng(0).integers(1, 6, (20, 4)).tolist()
    rows = [[f"p{i}", "fm"[i % 2], 20 + i * i % 43, *row] for i, row in enumerate(grades)]
    typed = {"files": [desk.write("q.csv", "id,sex,age,a,b,c,d", rows)], "kind": ["questionnaire"]}
    sheet = desk.run("sheet", **typed)["sheet"]
    roles = [each["role"] for each in sheet["columns"]]
    assert roles == ["label", "text", "left out", *["object"] * 4]
    assert all(each["reason"] for each in [*sheet["rows"], *sheet["columns"]])
    assert "common scale" in sheet["columns"][2]["reason"]
    for at, role in (2, "object"), (3, "left out"), (2, "left out"), (3, "object"):
        typed, roles[at] = changed(typed, sheet["columns"][at]["changes"][role]), role
        sheet = desk.run("sheet", **typed)["sheet"]
        assert [each["role"] for each in sheet["columns"]] == roles


@pytest.mark.parametrize(
    ("given", "answer", "options"),
    [
        (
            {"by": ["factor(`wet (%)`)"]},
            "Take wet (%) as a measurement",
            {"by": ["numeric(`wet (%)`)"]},
        ),
        (
            {"by": ["height"]},
            "Take height as a measurement, one for each site",
            {"by": ["numeric(height)"], "units": ["site"]},
        ),
        ({"by": ["height"]}, "Take height as groups", {"by": ["factor(height)"]}),
        ({"by": ["side"]}, "Rows of one site belong together", {"units": ["site"]}),
        ({"by": ["side"]}, "All rows are independent", {"units": ["none"]}),
    ],
)
def test_a_question_about_the_model_is_answered_by_a_click(desk, given, answer, options):
    values = np.random.default_rng(0).random((24, 3)).round(3).tolist()
    heights = 113, 127, 168, 241, 259, 342
    known = [
        [f"r{i}", f"s{i // 4}", f"t{i // 12}{i % 2}", "ns"[i // 12], heights[i // 4], row[2]]
        for i, row in enumerate(values)
    ]
    typed = given | {
        "files": [desk.write("t.csv", "id,a,b", [[f"r{i}", *x[:2]] for i, x in enumerate(values)])],
        "metadata": [desk.write("k.csv", "id,site,team,side,height,wet (%)", known)],
        "method": ["classical"],
    }
    asked = desk.run("map", **typed)["question"]
    assert "numeric(" not in asked["text"] and "factor(" not in asked["text"]
    change = {each["text"]: each["change"] for each in asked["answers"]}[answer]
    assert changed(typed, change) == typed | options
    assert "question" not in desk.run("map", **typed | options)
    roles = [each["role"] for each in desk.last.page("metadata", 0, 0)["columns"]]
    assert ("covariate" in roles) == ("measurement" in answer)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"features": ["jobs,zone", "pay, net"], "exclude": ["Bex,Cor", "Total"]},
        {"exclude": ["jobs"], "keep_totals": ["on"], "costs": ["pay, net"], "by": ["coast"]},
        {"transpose": ["on"]},
    ],
    ids=["guessed", "listed", "chosen", "transposed"],
)
def test_each_click_gives_the_role_that_it_offers(desk, options):
    typed = {"files": [desk.upload("t.csv", TOWNS)], **options}
    sheet = desk.run("sheet", **typed)["sheet"]
    # Rows are left out by their labels, so those have to stay.
    places = [("columns", at) for at in range(int("features" in options), 6)]
    places += [("rows", 3), ("rows", 4), *[("rows", 8)] * ("features" not in options)]
    for axis, at in places:
        for role, change in sheet[axis][at]["changes"].items():
            moves_labels = role == "label" and ("features" in options or "transpose" in options)
            if role not in (sheet[axis][at]["role"], "period", "headings") and not moves_labels:
                after = desk.run("sheet", **changed(typed, change))["sheet"]
                assert after["summary"], desk.run(**changed(typed, change))["question"]["text"]
                assert after[axis][at]["role"] == role, (axis, at)


def test_a_click_makes_a_panel(desk):
    rows = [
        f"{x},{wave},{len(x) * wave},{ord(x[0]) % 7}" for x in ("a", "bb", "ccc") for wave in (1, 2)
    ]
    typed = {"files": [desk.upload("p.csv", "\n".join(["firm,round,x,y", *rows]).encode())]}
    column = desk.run("sheet", **typed)["sheet"]["columns"][1]
    sheet = desk.run("sheet", **changed(typed, column["changes"]["period"]))["sheet"]
    assert [each["role"] for each in sheet["columns"]] == ["label", "period", "feature", "feature"]
    assert any("panel" in note for note in sheet["notes"])


def test_an_aggregate_that_a_ranking_leaves_out_is_shown_so_and_can_be_kept(desk):
    rows = b"place,x,y\nEuropean Union,4,6\nArl,1,9\nBex,7,2\nCor,3,5\nDun,8,8\nEck,2,3\n"
    typed = {"files": [desk.upload("t.csv", rows)]}
    assert desk.run("sheet", **typed)["sheet"]["rows"][1]["role"] == "object"
    typed |= {"rank": ["on"]}
    row = desk.run("sheet", **typed)["sheet"]["rows"][1]
    assert row["role"] == "total"
    sheet = desk.run("sheet", **changed(typed, row["changes"]["object"]))["sheet"]
    assert sheet["rows"][1]["role"] == "object"
    assert "6 objects" in sheet["summary"]


def test_a_matrix_has_objects_both_ways(desk):
    typed = {"files": [desk.upload("m.csv", example_path("cities").read_bytes())]}
    column = desk.run("sheet", **typed)["sheet"]["columns"][2]
    sheet = desk.run("sheet", **changed(typed, column["changes"]["left out"]))["sheet"]
    roles = ["object", "left out", "object", "object", "object"]
    assert (
        [x["role"] for x in sheet["columns"][1:]] == [x["role"] for x in sheet["rows"][1:]] == roles
    )


@pytest.mark.parametrize(
    ("name", "answer", "options"),
    [
        ("thousands_points.csv", "A comma, as in 1,5", {"decimal": ["comma"]}),
        ("blank_zero.csv", "A blank means zero", {"missing": ["zero"]}),
        ("real_minus_999.csv", "Codes for missing: none", {"na_values": ["none"]}),
        ("correlations_pairs.csv", "Yes: they are correlations", {"similarity": ["correlation"]}),
        (
            "ani_triangle.matrix",
            "Yes: subtract from the top",
            {"similarity": ["subtract"], "top": ["100"]},
        ),
        ("negative_fst.csv", "Set negative dissimilarities to 0", {"zero_negatives": ["on"]}),
        ("long_office.csv", "Only Breakdown Women", {"where": ["Breakdown=Women"]}),
        ("office_key.tsv", "Only unit PCH_PRE", {"where": ["unit=PCH_PRE"]}),
        ("matrix_extra_row.csv", "Leave out Row no, Col no", {"exclude": ["Row no", "Col no"]}),
        ("long_no_header.txt", "Column of labels: 2", {"label_column": ["2"]}),
    ],
)
def test_a_refusal_is_a_question_whose_answer_sets_the_option(desk, name, answer, options):
    typed = {"files": [desk.upload(name, (CASES / name).read_bytes())]}
    told = desk.run(**typed)
    assert "`" not in told["question"]["text"]
    change = {each["text"]: each["change"] for each in told["question"]["answers"]}[answer]
    assert changed(typed, change) == typed | options
    assert desk.run("sheet", **typed | options)["sheet"]["summary"]


def test_a_skipped_rating_is_not_first_taken_for_zero(desk):
    def answers(rows):
        asked = desk.run(files=[desk.upload("t.csv", b"who,a,b,c\n" + rows)])["question"]
        return [each["text"] for each in asked["answers"]]

    assert answers(b"p,1,5,3\nq,4,,2\nr,2,4,5\ns,5,1,1\n")[-1] == "A blank means zero"
    assert answers(b"p,1,,3\nq,4,,\nr,,1,5\ns,,1,1\n")[0] == "A blank means zero"


def test_a_bad_cell_is_pointed_to_in_the_sheet_that_was_refused(desk):
    told = desk.run(files=[desk.upload("t.csv", TOWNS.replace(b",31,", b",3l1,"))])
    assert told["sheet"]["rows"][4]["cells"][:3] == ["Cor", "30159", "3l1"]
    assert told["question"]["cell"] == {"line": 5, "row": None, "column": "jobs"}
    answers = [each["text"] for each in told["question"]["answers"]]
    assert answers == ["Leave out the row Cor", "Leave out the column jobs"]


def test_an_unequal_pair_is_pointed_to(desk):
    matrix = b",a,a b,c,d\na,0,3,4,5\na b,3,0,52,6\nc,4,25,0,7\nd,5,6,7,0\n"
    told = desk.run(files=[desk.upload("m.csv", matrix)])
    assert told["question"]["cell"] == {"line": None, "row": "a b", "column": "c"}


def test_both_alternatives_of_a_message_are_in_plain_words():
    said = words.as_titles("Set `best` to low if 1 is the favourite, or to high if not.")
    assert "“Low numbers are best” if" in said
    assert "or to “High numbers are best” if" in said


def test_what_was_asked_is_answered_beside_the_map(desk):
    typed = {"files": [desk.upload("t.csv", TOWNS)]}
    (alone,) = desk.run("verdict", **typed)["verdict"]
    asked = {"by": ["coast"], "rank": ["on"], "groups": ["2"]}
    ranked, compared, grouped, mapped = desk.run("verdict", **typed | asked)["verdict"]
    assert "PERMANOVA" in compared
    assert ranked.startswith("More is better in every feature. By multidimensional mean")
    assert "2 groups" in grouped
    assert mapped == alone


def test_a_sheet_with_no_clear_table_is_shown_so_that_its_headings_can_be_chosen(desk):
    two = b"a,x,y\np,1,2\nq,3,5\nr,4,4\n\nb,u,v\ns,1,7\nt,2,9\nw,6,3\n"
    typed = {"files": [desk.upload("two.csv", two)]}
    told = desk.run(**typed)
    assert told["question"]["fields"] == ["header"]
    change = told["sheet"]["rows"][-4]["changes"]["headings"]
    assert desk.run("sheet", **changed(typed, change))["sheet"]["columns"][1]["name"] == "u"


@pytest.mark.parametrize(("option", "text"), [("ties", "secondary"), ("groups", "many")])
def test_an_option_at_fault_can_be_cleared(desk, option, text):
    typed = {"files": [desk.upload("t.csv", TOWNS)]}
    told = desk.run(**typed, **{option: [text]})
    assert told["sheet"]["rows"]
    assert changed(typed | {option: [text]}, told["question"]["answers"][-1]["change"]) == typed


def test_of_two_tables_one_may_be_the_metadata(desk):
    names = [
        desk.upload(f"{x}.csv", example_path(x).read_bytes()) for x in ("meadows", "meadows-sites")
    ]
    change = desk.run(files=names)["question"]["answers"][1]["change"]
    typed = changed({"files": names}, change)
    assert typed == {"files": names[:1], "metadata": names[1:]}
    assert "management" in desk.run("sheet", **typed)["factors"]


def test_each_click_on_the_metadata_gives_the_role_that_it_offers(desk):
    def columns(typed):
        assert "map" in desk.run("map", **typed)
        return desk.last.page("metadata", 0, 0)["columns"]

    rows = [f"{at}7{at},{x},{at * at}.5,{at % 2}" for at, x in enumerate(PLACES)]
    known = desk.upload("k.csv", "\n".join(["phone,town,rain,side", *rows]).encode())
    typed = {"files": [desk.upload("t.csv", TOWNS)], "metadata": [known], "method": ["classical"]}
    before = columns(typed)
    roles = [column["role"] for column in before]
    assert roles == ["left out", "label", "variable", "variable"]
    for at, role in (0, "variable"), (2, "left out"), (3, "group"):
        after = columns(changed(typed, before[at]["changes"][role]))
        assert [column["role"] for column in after] == [*roles[:at], role, *roles[at + 1 :]]
    assert "coast" in before[2]["changes"]["left out"]["set"]["variables"]


def test_a_bad_cell_of_the_metadata_is_pointed_to_there(desk):
    rows = [f"{x},{at}.5" for at, x in enumerate(PLACES)]
    known = desk.upload("k.csv", "\n".join(["town,rain", *rows]).replace("3.5", "3.5l1").encode())
    asked = desk.run(files=[desk.upload("t.csv", TOWNS)], metadata=[known], by=["rain"])["question"]
    assert asked["cell"] == {"line": 5, "row": None, "column": "rain"}
    assert asked["page"]["of"] == "metadata"


def test_every_example_gives_a_map(app):
    for example in app.ask("GET", "setup")["examples"]:
        typed = app.ask("POST", f"examples/{example['name']}")["typed"]
        assert app.run("map", **typed)["map"]["picture"].startswith("data:image/png")
