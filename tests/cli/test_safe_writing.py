import errno
import os
import subprocess
import sys
from pathlib import Path

import pytest

from proxmap.io.writing import RECORD, Destination
from proxmap.report import folder

QUICK = "analyze t.csv -o out --no-report --permutations 9"


def publish(files, **options):
    destination = Destination(Path("out"), of_analysis=True, **options)
    with destination.staging() as stage:
        for name, text in files.items():
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text(text)
    return destination


def results(shell):
    return {name: content for name, content in shell.files("out").items() if name != RECORD}


def test_a_rerun_replaces_its_own_files_and_keeps_the_users(shell):
    shell(f"{QUICK} --rank")
    Path("out/notes.txt").write_text("mine")
    shell("distances t.csv -o out/d.csv")
    shell(f"{QUICK} --dims 3")
    assert results(shell).keys() == {
        "coordinates.csv",
        "groups.csv",
        "summary.json",
        "notes.txt",
        "d.csv",
    }
    assert b"dim3" in results(shell)["coordinates.csv"]
    shell("distances t.csv -o out/d.csv --measure manhattan")


def test_an_edited_result_stops_the_rerun_or_stays(shell):
    shell(f"{QUICK} --rank")
    with Path("out/ranking.csv").open("a") as file:
        file.write("my remark")
    before = shell.files("out")
    assert "out/ranking.csv" in shell.refusal(f"{QUICK} --costs X1")
    assert shell.files("out") == before
    assert "kept" in shell(QUICK).stderr
    assert shell.files("out")["ranking.csv"] == before["ranking.csv"]


def test_a_single_file_gets_the_same_care(shell):
    shell("map t.csv -o m.csv")
    shell("map t.csv -o m.csv --dims 3")
    assert "would overwrite the input" in shell.refusal("map m.csv -o ./m.csv")
    Path("m.csv").write_text("edited")
    Path("link.csv").symlink_to("v.csv")
    before = shell.files()
    for name in "m.csv", "v.csv", "link.csv":
        assert "Will not overwrite" in shell.refusal(f"map t.csv -o {name}")
    assert shell.files() == before


def test_an_empty_file_and_a_device_can_be_written(shell):
    Path("reserved").touch()
    shell("rank t.csv -o reserved")
    assert Path("reserved").read_text().startswith("label,score")
    shell(f"rank t.csv -o {os.devnull}")
    assert Path(os.devnull).is_char_device()


def test_the_input_is_kept_though_proxmap_wrote_it(shell):
    shell(QUICK)
    assert "input" in shell.refusal("analyze out/coordinates.csv -o out")
    assert "input" in shell.refusal(f"{QUICK} --metadata out/groups.csv")
    publish({"a": "1", "b": "2"})
    assert publish({"a": "3"}, inputs=[Path("out/b")]).left_over == ["b"]


def test_stale_figures_go_and_the_users_stay(shell):
    publish({"a": "1", "figures/map.png": "2"})
    publish({"a": "1"})
    assert not Path("out/figures").exists()
    publish({"figures/map.png": "2"})
    Path("out/figures/map.svg").write_text("mine")
    with pytest.raises(ValueError, match=r"map\.svg"):
        publish({"a": "new", "figures/map.svg": "3"})
    assert results(shell) == {"figures/map.png": b"2", "figures/map.svg": b"mine"}


def test_a_damaged_record_vouches_only_for_its_own_folder(shell):
    publish({"t.csv": Path("t.csv").read_text()})
    record = Path("out", RECORD)
    record.write_text(record.read_text().replace("t.csv", "../t.csv") + '\n[1]\n{"name": "a", "sh')
    publish({"a": "1"})
    publish({"a": "2"})
    assert Path("t.csv").exists()


@pytest.mark.parametrize(
    ("failure", "code"),
    [(OSError(errno.ENOSPC, "No space left on device"), 2), (KeyboardInterrupt(), 130)],
)
def test_a_failure_while_writing_leaves_what_was_there(shell, monkeypatch, failure, code):
    shell(QUICK)
    before = shell.files()

    def fail(*arguments):
        raise failure

    monkeypatch.setattr(folder, "json_text", fail)
    shell(f"{QUICK} --dims 3", code=code)
    shell(QUICK.replace("-o out", "-o new/deep"), code=code)
    assert shell.files() == before
    assert not Path("new").exists()


@pytest.mark.parametrize("moves", range(6))
@pytest.mark.parametrize("after", [False, True])
def test_an_interrupt_at_any_move_is_undone(shell, monkeypatch, moves, after):
    publish({"a": "1", "b": "2", "stale": "3"})
    before, rename, counter = results(shell), Path.rename, iter(range(99))

    def interrupted(path, target):
        is_due = next(counter) == moves
        if after or not is_due:
            rename(path, target)
        if is_due:
            raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish({"a": "4", "b": "5", "c": "6"})
    assert results(shell) == before
    publish({"a": "7"})
    assert results(shell) == {"a": b"7"}


def test_what_a_killed_run_left_is_cleared_away(shell):
    script = (
        "import os, pathlib; from proxmap.io.writing import Destination\n"
        "with Destination(pathlib.Path('out')).staging() as stage:\n"
        "    (stage / 'half').write_text('x'); os._exit(0)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)
    assert len(results(shell)) == 1
    publish({"a": "1"})
    assert results(shell) == {"a": b"1"}


def test_an_unwritable_folder_is_refused_before_the_work(shell, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *arguments: False)
    assert "not writable" in shell.refusal("analyze absent.csv -o out")


def test_a_second_interrupt_while_undoing_deletes_nothing(shell, monkeypatch):
    publish({"a": "earlier"})
    rename = Path.rename

    def interrupted(path, target):
        if path.parent.name == "out":
            rename(path, target)
        raise KeyboardInterrupt

    monkeypatch.setattr(Path, "rename", interrupted)
    monkeypatch.setattr(Path, "replace", interrupted)
    with pytest.raises(KeyboardInterrupt):
        publish({"a": "later"})
    assert b"earlier" in results(shell).values()
