"""A paper's methods paragraph calls each test by the name that a reviewer knows."""

import json
import re
from html import unescape

import pytest
from click.testing import CliRunner
from report_cases import awkward_pictures
from worked import T

import proxmap as pm
from proxmap.cli.main import cli
from proxmap.examples import example_path
from proxmap.report.page import write_page


def paragraph(analysis, folder):
    write_page(analysis, folder / "report.html", awkward_pictures())
    page = (folder / "report.html").read_text("utf-8")
    return unescape(re.search(r"<h2>Methods</h2>\s*<p>(.*?)</p>", page)[1])


def test_an_ecologists_tests_are_named(tmp_path):
    counts, sites = pm.example("meadows"), pm.example("meadows-sites")
    options = {"measure": "braycurtis", "method": "ordinal", "permutations": 19}
    analysis = pm.analyze(counts, metadata=sites, by="management + moisture", **options)
    text = paragraph(analysis, tmp_path)
    names = "NMDS permutation jackknife envfit Hochberg PERMANOVA PERMDISP Holm dbRDA IndVal"
    assert [name for name in names.split() if name not in text] == []


@pytest.mark.parametrize(
    ("options", "name"),
    [
        ({"method": "classical"}, "PCoA"),
        ({"method": "interval"}, "by metric multidimensional scaling"),
        ({"grouping": "dendrite"}, "single linkage"),
    ],
)
def test_only_the_methods_used_are_named(options, name, tmp_path):
    text = paragraph(pm.analyze(T, permutations=19, **options), tmp_path)
    assert name in text
    assert not re.search("NMDS|envfit|PERMANOVA|IndVal", text)


def test_a_test_alone_names_its_measure_and_transformation():
    counts, sites = str(example_path("meadows")), str(example_path("meadows-sites"))
    options = "--by management --measure braycurtis --transform sqrt --seed 3 --json"
    result = CliRunner().invoke(cli, ["test", counts, "--metadata", sites, *options.split()])
    text = json.loads(result.stdout)["methods"]
    names = ["Bray-Curtis", "square-root transformed", "PERMANOVA", "PERMDISP", "seed 3"]
    assert [name for name in names if name not in text] == []
