import json
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from proxmap.cli.main import cli
from proxmap.examples import example_path


class Shell:
    """Runs commands in this process, in an empty folder."""

    def __call__(self, line, code=0, input=None):
        result = CliRunner().invoke(cli, shlex.split(line), input=input, catch_exceptions=False)
        assert result.exit_code == code, result.output
        return result

    def json(self, line):
        return json.loads(self(f"{line} --json").stdout, parse_constant=pytest.fail)

    def refusal(self, line):
        result = self(line, code=2)
        assert result.stdout == ""
        return result.stderr

    def files(self, folder="."):
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@pytest.fixture
def shell(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, example in ("t", "textbook-table"), ("v", "textbook-matrix"), ("cities", "cities"):
        Path(f"{name}.csv").write_bytes(example_path(example).read_bytes())
    return Shell()
