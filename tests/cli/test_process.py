"""What shows only in a process of its own: imports, signals, pipes, terminals and encodings."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import click
import numpy as np
import pytest

from proxmap.cli import terminal
from proxmap.cli.main import cli
from proxmap.core import progress

PROXMAP = [sys.executable, "-m", "proxmap"]
ERASE_LINE, HIDE_CURSOR, SHOW_CURSOR = "\x1b[2K", "\x1b[?25l", "\x1b[?25h"
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and terminals")


def start(line, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    return subprocess.Popen([*PROXMAP, *line.split()], **options)


def loaded_by(*lines):
    script = (
        "import sys; from proxmap.cli.main import cli\n"
        f"for line in {lines!r}: cli(line.split(), standalone_mode=False)\n"
        "print(*sys.modules)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=True)
    return set(done.stdout.decode().splitlines()[-1].split())


def test_help_loads_no_numerical_library():
    modules = loaded_by("--help", "--version", "example", *(f"{c} -h" for c in cli.commands))
    assert "click" in modules
    assert not modules & {"numpy", "scipy", "numba", "polars", "matplotlib", "sklearn"}


def test_a_small_map_loads_no_library_that_it_does_not_use(shell):
    assert not loaded_by("map t.csv -o m.csv") & {"polars", "matplotlib", "sklearn", "plotly"}


def test_a_step_loads_only_its_own_section(shell):
    assert "numba" not in loaded_by("inspect t.csv")
    others = {"proxmap.analysis.pipeline", "proxmap.clustering", "proxmap.inference", "rich"}
    assert not loaded_by("map t.csv", "rank t.csv") & others


@pytest.mark.parametrize("name", cli.commands)
def test_the_examples_in_the_help_parse(shell, name):
    examples = shell(f"{name} --help").stdout.partition("Examples:")[2].strip().splitlines()
    assert examples
    for line in examples:
        assert line.split()[:2] == ["proxmap", name]
        cli.commands[name].make_context(name, line.split()[2:])


def test_only_the_compilation_is_announced_off_a_terminal(capsys):
    with click.Context(cli), terminal.guarded():
        for task in "Fitting", progress.COMPILING, progress.COMPILING:
            progress.report(task, 1, 2)
    assert capsys.readouterr() == ("", f"{progress.COMPILING}...\n")


def test_progress_on_a_terminal_is_wiped_before_a_note(capsys, monkeypatch):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setattr(progress, "PATIENCE", 0)
    monkeypatch.setenv("TERM", "xterm")
    with click.Context(cli.commands["group"]), terminal.guarded():
        progress.report("Fitting", 1, 2)
        terminal.remark("Note", "See `min_size`, `rule='gap'` and `pandas`.")
    note = "Note: See --min-size, --rule gap and `pandas`.\n"
    drawn, _, rest = capsys.readouterr().err.rpartition(ERASE_LINE)
    assert "Fitting... 50%" in drawn and rest == note
    assert drawn.rfind(SHOW_CURSOR) > drawn.rfind(HIDE_CURSOR)


def test_an_ascii_terminal_gets_escapes_and_a_pipe_gets_utf8(shell):
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    shown = start("inspect cities.csv", env=ascii_only)
    piped = start("distances cities.csv", env=ascii_only)
    assert rb"K\xf6ln" in shown.communicate()[0]
    assert "Köln".encode() in piped.communicate()[0]
    assert shown.returncode == piped.returncode == 0


@posix
@pytest.mark.parametrize(
    ("stop", "code"), [(None, 141), (signal.SIGINT, 130), (signal.SIGTERM, 143)]
)
def test_a_closed_pipe_and_signals_are_quiet(shell, stop, code):
    np.save("rows.npy", np.random.default_rng(0).normal(size=(300, 2)))
    # A shell's background job starts with Ctrl-C ignored.
    heed = {"preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with start("distances rows.npy", **heed) as process:
        assert process.stdout.read(5) == b"label"
        if stop:
            process.send_signal(stop)
            process.stdout.read()
        process.stdout.close()
        assert process.wait() == code
        assert all(line.startswith((b"Note", b"Compiling")) for line in process.stderr)


@posix
def test_a_real_limit_on_the_disk_leaves_the_earlier_file(shell):
    import resource

    shell("rank t.csv -o r.csv")
    before = shell.files()
    small = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))}
    small["env"] = os.environ | {"PYTHONDONTWRITEBYTECODE": "1"}  # the limit would cut it short
    with Path("printed").open("wb") as file:
        runs = start("rank t.csv -o r.csv", **small), start("rank t.csv", stdout=file, **small)
    for process in runs:
        assert process.communicate()[1].splitlines()[-1].startswith(b"Error: Cannot write the")
        assert process.returncode == 2
    Path("printed").unlink()
    assert shell.files() == before
