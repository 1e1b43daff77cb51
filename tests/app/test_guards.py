"""What the server refuses, and what it leaves behind. Each test asks only the server it started."""

import asyncio
import http.client
import json
import os
import shlex
import signal
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import quote, urlsplit

import psutil
import pytest
from app_cases import PATIENCE, running
from click.testing import CliRunner

from proxmap.app.server import UPLOAD_BYTES, Guard, kept_name
from proxmap.cli.main import cli
from proxmap.errors import shell_line
from proxmap.examples import example_path
from proxmap.options import AnalysisOptions, declared
from proxmap.values import File

TABLE = b"name,a,b,c\np,1,2,9\nq,4,1,7\nr,2,8,3\ns,7,7,1\nt,5,3,4\n"
FILE_OPTIONS = [n for n, each in declared(AnalysisOptions).items() if isinstance(each.kind, File)]
posix = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def test_it_listens_on_the_loopback_alone(app):
    sockets = psutil.Process(app.process.pid).net_connections()
    listening = [each.laddr for each in sockets if each.status == psutil.CONN_LISTEN]
    assert listening == [("127.0.0.1", app.port)]


def test_a_request_needs_the_secret(app):
    assert len(app.secret) > 40
    assert app.send("GET", "")[0] == 200
    wrong = app.secret[:-2] + "/"
    for path in "/", "/setup", "/app.js", wrong, f"{wrong}state", f"/x{app.secret}", "/%C3%A9/":
        status, _, text = app.send("GET", path)
        assert status == 403
        assert app.secret.strip("/").encode() not in text
    assert app.send("POST", "/quit")[0] == 403


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "site.invalid"},
        {"Host": "127.0.0.1:1"},
        {"Origin": "http://site.invalid"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
    ],
    ids=str,
)
def test_another_host_or_origin_is_refused_even_with_the_secret(app, headers):
    assert app.send("GET", "setup", **headers)[0] == 403
    assert app.send("POST", "files?name=t.csv", TABLE, **headers)[0] == 403
    assert app.ask("GET", "setup")["files"] == []
    assert app.send("GET", "setup", Origin=f"http://127.0.0.1:{app.port}")[0] == 200


@pytest.mark.parametrize("option", ["files", *FILE_OPTIONS])
def test_no_option_reads_a_file_that_was_not_given(app, tmp_path, option):
    (outside := tmp_path / "outside.csv").write_bytes(TABLE.replace(b"name", b"confidential"))
    name, (inputs,) = app.upload("t.csv", TABLE), app.scratch.glob("*/inputs")
    for path in str(outside), os.path.relpath(outside, inputs), "~/outside.csv", "-":
        told = app.run(**{"files": [name], option: [path]})
        assert "map" not in told
        assert "confidential" not in json.dumps(told)
        assert "that you have added" in (said := told["question"]["text"]) or "not here" in said


@pytest.mark.parametrize("option", ["scheduler", "executor", "output", "save_map", "n_jobs"])
def test_nothing_says_where_work_is_done_or_goes(app, option):
    told = app.run(**{"files": [app.upload("t.csv", TABLE)], option: ["1"]})
    assert told["question"]["text"] == f"The app has no option {option!r}."


def test_an_uploads_name_is_no_path(app):
    for name in "../up.csv", "/tmp/up.csv", "..", "", "-", "~", "a\\..\\b", "x" * 999:
        kept = app.upload(quote(name), TABLE)
        assert app.send("GET", f"files/{quote(kept)}")[2] == TABLE
    (inputs,) = app.scratch.glob("*/inputs")
    assert {path.name for path in inputs.parent.iterdir()} <= {"inputs", "results"}
    assert sum(path.is_file() for path in inputs.iterdir()) == 6


@posix
@pytest.mark.parametrize("name", ["Опрос " * 20 + "2024.csv", "-aux: a*b?.csv"], ids=len)
def test_the_command_has_the_name_that_the_file_has(app, tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    Path(name).write_bytes(TABLE)
    assert app.upload(quote(name), TABLE) == name
    command = app.run(files=[name], method=["classical"], permutations=["1"])["command"]
    assert CliRunner().invoke(cli, [*shlex.split(command)[1:], "--no-report"]).exit_code == 0


def test_windows_gets_no_name_of_a_device_and_no_path_that_is_too_long(tmp_path):
    def kept(name):
        return kept_name(tmp_path, name, on_windows=True)

    devices = ["CON", "nul.csv", "Com1.tar.gz", "LPT¹ .txt", "conin$"]
    assert list(map(kept, devices)) == [f"_{name}" for name in devices]
    assert [kept(name) for name in ("a:b.csv", "a\\b", "t.csv.")] == ["a_b.csv", "a_b", "t.csv_"]
    ordinary = ["control.csv", "comm.csv", "null.csv", "my con.csv", "x" * 100 + ".csv"]
    assert list(map(kept, ordinary)) == ordinary
    assert len(str(tmp_path / kept("x" * 300))) == 259


def test_a_command_is_quoted_for_the_systems_terminal():
    words = ["proxmap", "C:\\a\\t.csv", "my towns.csv", "--by", "factor(zone)", "R&D's", 'a"b', ""]
    assert shlex.split(shell_line(words, on_windows=False)) == words
    quoted = 'proxmap C:\\a\\t.csv "my towns.csv" --by "factor(zone)" "R&D\'s" "a""b" ""'
    assert shell_line(words, on_windows=True) == quoted


def test_only_the_newest_results_are_served_and_in_a_sandbox(app):
    run = app.run(files=[app.upload("t.csv", TABLE)])["run"]
    status, headers, _ = app.send("GET", f"results/{run}/report.html")
    assert (status, headers["cache-control"]) == (200, "no-store")
    assert headers["content-security-policy"].startswith("sandbox ")
    assert "allow-same-origin" not in headers["content-security-policy"]
    climbing = "../../inputs/t.csv", "..%2F..%2Finputs%2Ft.csv"
    for path in *(f"results/{run}/{name}" for name in climbing), "server.py", "files/..":
        assert app.send("GET", path)[0] == 404
    assert app.ask("GET", "sheets/data/9/9")["sheet"]["rows"][1]["name"] == "p"
    app.ask("POST", "clear")
    assert app.ask("GET", "sheets/data/0/0")["sheet"] is None
    assert app.send("GET", f"results/{run}/report.html")[0] == 404
    assert app.send("GET", "files/t.csv")[0] == 404


def test_an_upload_past_the_limit_is_refused_unread(app):
    app.upload("t.csv", TABLE)
    length = {"Content-Length": str(UPLOAD_BYTES - len(TABLE) + 1)}
    status, _, text = app.send("POST", "files?name=big.csv", **length)
    assert (status, b"200 MB" in text) == (413, True)
    assert app.ask("GET", "setup")["files"] == ["t.csv"]


def test_uploads_at_the_same_time_share_the_limit(app):
    slow = http.client.HTTPConnection("127.0.0.1", app.port, timeout=PATIENCE)
    slow.request("POST", f"{app.secret}files?name=t.csv", TABLE[:1], {"Content-Length": len(TABLE)})
    wait_until(lambda: any(app.scratch.glob("*/*/draft")))
    app.upload("big.csv", bytes(UPLOAD_BYTES - len(TABLE) + 1))
    slow.send(TABLE[1:])
    status = slow.getresponse().status
    slow.close()
    assert (status, app.ask("GET", "setup")["files"]) == (413, ["big.csv"])


def test_a_body_of_unstated_length_is_counted(app):
    assert app.send("POST", "run", iter([b" " * 60_000] * 2))[0] == 413


@pytest.mark.parametrize(
    "body", [b"", b"[]", b'{"files": "t.csv"}', b'{"dims": [2]}', b"[" * 9999], ids=len
)
def test_what_is_no_form_is_refused(app, body):
    assert app.send("POST", "run", body)[0] == 400


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@posix
@pytest.mark.parametrize(
    ("way", "code"),
    [("quit", 0), ("SIGINT", 130), ("SIGTERM", 143), ("SIGHUP", 0), ("SIGKILL", -9)],
)
def test_no_data_are_left_however_it_ends(tmp_path, way, code):
    with running(tmp_path, example_path("cities"), "--no-browser") as app:
        assert app.ask("GET", "setup")["typed"] == {"files": ["cities.csv"]}
        (folder,) = tmp_path.iterdir()
        assert folder.stat().st_mode & 0o077 == 0
        assert (folder / "inputs" / "cities.csv").exists()
        if way == "quit":
            app.ask("POST", "quit")
        elif way == "SIGINT":
            app.told("sheet")
            os.killpg(app.process.pid, signal.SIGINT)  # as a terminal does
        else:
            app.process.send_signal(getattr(signal, way))
        # The pipes close once no process is left to write to them.
        assert app.process.communicate(timeout=PATIENCE)[1] == ""
        assert app.process.returncode == code
        assert list(tmp_path.iterdir()) == []


@posix
def test_the_browser_is_given_an_address_that_works_once(tmp_path):
    (browser := tmp_path / "browser").write_text(f'#!/bin/sh\necho "$1" > "{tmp_path}/opened"\n')
    browser.chmod(0o700)
    with running(tmp_path / "scratch", BROWSER=str(browser)) as app:
        opened = tmp_path / "opened"
        wait_until(lambda: opened.exists() and opened.read_text())
        path = urlsplit(opened.read_text().strip()).path
        assert app.secret.strip("/") not in path
        assert app.send("GET", path)[1]["location"] == app.address
        assert app.send("GET", path)[0] == 403


@pytest.mark.parametrize(("seconds", "status"), [(10, 307), (60, 403)])
def test_that_address_lapses_soon_after_the_start(monkeypatch, seconds, status):
    guard, sent = Guard(SimpleNamespace(routes=list), 1), []
    later = time.monotonic() + seconds
    monkeypatch.setattr("proxmap.app.server.time", SimpleNamespace(monotonic=lambda: later))

    async def send(message):
        sent.append(message)

    address = urlsplit(guard.invitation)
    scope = {"type": "http", "path": address.path, "headers": [(b"host", address.netloc.encode())]}
    asyncio.run(guard(scope, None, send))
    assert sent[0]["status"] == status


def test_a_port_in_use_is_refused():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(cli, ["app", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2
    assert "is not free. Give another --port" in result.output


@pytest.mark.skipif(sys.platform == "win32", reason="needs a process to be suspended")
def test_a_run_that_hangs_or_dies_costs_no_setting(app):
    def worker():
        children = psutil.Process(app.process.pid).children()
        return next(each for each in children if "spawn_main" in " ".join(each.cmdline()))

    name = app.upload("wine.csv", example_path("wine").read_bytes())
    endless = {"files": [name], "starts": ["9000"], "method": ["ordinal"]}
    app.run("sheet", **endless)
    (hanging := worker()).suspend()
    assert "sheet" in app.run("sheet", **endless)
    assert not hanging.is_running()
    worker().kill()
    assert "ended suddenly" in app.told()["failure"]
    assert app.ask("GET", "setup")["typed"] == endless
    assert "map" in app.run("map", files=[name])
