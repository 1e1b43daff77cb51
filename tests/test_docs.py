"""The commands and the code in the manual run as they are written."""

import re
import shlex
from pathlib import Path

import matplotlib
import pytest
from click.testing import CliRunner

import proxmap as pm
from proxmap.cli.main import cli

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# Other fences, such as `text` and `sh`, show output or name files that only the reader has.
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))],
    ids=lambda page: page.stem,
)
def test_a_pages_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    matplotlib.use("agg")
    names = {"__name__": "__main__"}
    for language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(code, str(page), "exec"), names)
            continue
        for command, shown in re.findall(
            r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", code.replace("\\\n", ""), re.M
        ):
            program, *arguments = shlex.split(command, comments=True)
            result = CliRunner().invoke(cli, arguments, prog_name=program)
            assert (program, result.exit_code) == ("proxmap", 0), result.output
            printed = " ".join(result.output.split())
            for piece in re.split(r"\n|…", shown):
                assert " ".join(piece.split()) in printed


def test_the_reference_shows_the_public_names_and_no_others():
    listed = re.findall(
        r"^::: proxmap\.(.+)$", (ROOT / "docs/reference/python.md").read_text(), re.M
    )
    assert {name for name in listed if not name.startswith("estimators.")} == set(pm.__all__)
    assert all(getattr(pm, name) for name in pm.__all__)
