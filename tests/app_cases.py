"""The app as a process of its own, and a workbook that raises questions."""

import http.client
import json
import os
import re
import subprocess
import sys
import time
from contextlib import contextmanager
from urllib.parse import urlsplit

import numpy as np
import xlsxwriter

# A first run may have to compile.
PATIENCE = 180
MARKUP = "<img src=x onerror=alert(1)>"


class Running:
    """The server that a test has started, whose temporary files go to `scratch`."""

    def __init__(self, process, scratch):
        self.process, self.scratch = process, scratch
        self.address = re.search(r"http://\S+", process.stdout.readline())[0]
        self.port, self.secret = urlsplit(self.address).port, urlsplit(self.address).path

    def send(self, method, path, body=None, **headers):
        """Return the status, the headers and the body of the answer to one request."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE)
        try:
            connection.request(
                method, path if path[:1] == "/" else self.secret + path, body, headers
            )
            answer = connection.getresponse()
            return answer.status, answer.headers, answer.read()
        finally:
            connection.close()

    def ask(self, method, path, body=None):
        status, _, text = self.send(method, path, body)
        assert status == 200, text
        return json.loads(text)

    def upload(self, name, content):
        return self.ask("POST", f"files?name={name}", content)["name"]

    def start(self, **typed):
        self.ask("POST", "run", json.dumps(typed))

    def told(self, until="ended"):
        """Wait for the newest run to tell something, and return all that it has told."""
        deadline = time.monotonic() + PATIENCE
        while True:
            state = self.ask("GET", "state")
            told = {key: value for event in state["events"] for key, value in event.items()}
            if until in told or "ended" in told:
                return told | {"run": state["run"]}
            assert time.monotonic() < deadline
            time.sleep(0.03)

    def run(self, until="ended", **typed):
        self.start(**typed)
        return self.told(until)


@contextmanager
def running(scratch, *arguments, **environment):
    scratch.mkdir(exist_ok=True)
    environment = os.environ | {"TMPDIR": str(scratch), "TEMP": str(scratch)} | environment
    command = [sys.executable, "-m", "proxmap", "app", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        command, **pipes, text=True, env=environment, start_new_session=True
    ) as process:
        try:
            yield Running(process, scratch)
        finally:
            process.terminate()


def write_towns(path):
    """Write a title, numbers as text with an unsure mark, a gap and coded zones."""
    generator = np.random.default_rng(0)
    numbers = generator.uniform(1, 9, (12, 4)).round(1).tolist()
    names = [MARKUP, *(f"Town {letter}" for letter in "BCDEFGHIJKL")]
    with xlsxwriter.Workbook(path) as book:
        book.add_worksheet("Read me").write(0, 0, "A synthetic survey of towns")
        sheet = book.add_worksheet("Towns")
        sheet.write(0, 0, "Living conditions")
        sheet.write_row(2, 0, ["town", "income", "jobs", "crime", "parks", "zone", "notes"])
        for at, (name, (income, jobs, crime, parks)) in enumerate(zip(names, numbers, strict=True)):
            cells = [name, f"{income + 0.025:.3f}", jobs, crime, None if at == 4 else parks]
            sheet.write_row(3 + at, 0, [*cells, 1 + at % 2, "ab"[at % 3 == 0]])
    return path
