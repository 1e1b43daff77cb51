"""The server, which answers only its own page, on this machine."""

import json
import math
import os
import re
import secrets
import shutil
import signal
import socket
import tempfile
import threading
import time
import webbrowser
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from importlib import resources
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import FileResponse, PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from proxmap.app import words
from proxmap.app.form import FILES, Options, Typed, field, is_within, topics
from proxmap.app.worker import Worker
from proxmap.errors import InputError, check_count
from proxmap.examples import EXAMPLES, example_path, reading_options

HOST = "127.0.0.1"
#: The most that the files of an upload may take together. The manual states it.
UPLOAD_BYTES = 200 * 10**6
# A form is small, and goes down a pipe that nobody may be reading.
_FORM_BYTES = 100_000
# Enough for a browser to start on a slow machine.
_TICKET_SECONDS = 30
# The most bytes in a file's name, and on Windows the most signs in its whole path.
_LONGEST_NAME, _LONGEST_PATH = 255, 259
_UNFIT = re.compile(r"[/\x00-\x1f]|^~")
# Windows takes some names for devices, whatever their ending, and drops a final point or space.
_UNFIT_ON_WINDOWS = re.compile(
    _UNFIT.pattern
    + r'|[\\:*?"<>|]|[. ]$|^(?=(con(in\$|out\$)?|prn|aux|nul|(com|lpt)[\d¹²³]) *(\.|$))',
    re.IGNORECASE,
)
_PAGES = {
    "": ("app", "app.html", "text/html"),
    **{name: ("app", name, "text/javascript") for name in ("app.js", "dom.js", "sheet.js")},
    "app.css": ("app", "app.css", "text/css"),
    "report.css": ("report", "report.css", "text/css"),
}
_HEADERS = {
    "cache-control": "no-store",
    "referrer-policy": "same-origin",
    "x-content-type-options": "nosniff",
    "content-security-policy": "default-src 'none'; script-src 'self'; style-src 'self'; "
    "img-src data:; connect-src 'self'; frame-src 'self'; frame-ancestors 'none'; "
    "base-uri 'none'; form-action 'none'",
}
# Whatever holds users' text gets an origin of its own, from which the server takes no request.
_SANDBOX = {"content-security-policy": "sandbox allow-scripts allow-downloads allow-modals"}
#: The examples to pick from, each with a title and the options that show it best.
_EXAMPLES: dict[str, tuple[str, Typed]] = {
    "regions": ("Regions to rank", {"costs": ["unemployment", "emissions"]}),
    "meadows": ("Species at sites", {"metadata": ["meadows-sites.csv"], "by": ["management"]}),
    "drinks": ("Ratings of similarity", {}),
    "wine": ("Measurements of wines", {"by": ["cultivar"]}),
    "cities": ("Distances by road", {}),
}


def serve(
    files: Sequence[str],
    port: int,
    writing: Options,
    *,
    opens_browser: bool,
    announce: Callable[[str], None],
) -> None:
    """Run the app until it is told to quit, and then remove all that it has written.

    Parameters
    ----------
    files : sequence of str
        The data to begin with.
    port : int
        0 takes one that is free.
    writing : mapping of name to Option
        The keywords of `write_analysis` to offer.
    opens_browser : bool
    announce : callable
        Is given the page's address.
    """
    # The other process gets a copy, and a function cannot be sent.
    writing = {name: replace(option, applies=None) for name, option in writing.items()}
    with ExitStack() as stack:
        listener = stack.enter_context(_listening(port))
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="proxmap-app-")))
        app = App(folder.resolve(), writing, lambda: setattr(server, "should_exit", True))
        stack.callback(app.worker.close)
        guard = Guard(app, listener.getsockname()[1])
        config = uvicorn.Config(
            guard, log_level="error", lifespan="off", ws="none", timeout_graceful_shutdown=2
        )
        server = uvicorn.Server(config)
        # Closing the terminal is how many people will quit.
        if hasattr(signal, "SIGHUP"):
            stack.callback(signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, app.quit))
        if files:
            app.begin({FILES: app.copied(list(map(Path, files)))})
        announce(guard.address)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[guard.invitation], daemon=True).start()
        server.run([listener])


def _listening(port: int) -> socket.socket:
    try:
        return socket.create_server((HOST, check_count("port", port, 0, 65535)))
    except OSError:
        raise InputError(f"Port {port} is not free. Give another `port`, or none.") from None


class Guard:
    """Lets through the requests that have the secret, and come from no other site.

    Attributes
    ----------
    address : str
        The page's, with the secret in its path. A cookie would go to every port of this machine.
    invitation : str
        Leads there once, soon after the start. Other users can read a browser's command line.
    """

    def __init__(self, app: "App", port: int) -> None:
        self._host, self._token = f"{HOST}:{port}", secrets.token_urlsafe(32)
        self._ticket, self._lapses = secrets.token_urlsafe(32), time.monotonic() + _TICKET_SECONDS
        self.address = f"http://{self._host}/{self._token}/"
        self.invitation = f"http://{self._host}/{self._ticket}"
        self._app = Starlette(routes=[Mount(f"/{self._token}", routes=app.routes())])

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Answer a request, with the headers that keep the answer to the page."""

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                for name, value in _HEADERS.items():
                    MutableHeaders(scope=message).setdefault(name, value)
            await send(message)

        await self._answerer(scope)(scope, receive, send_guarded)

    def _answerer(self, scope: Scope) -> ASGIApp:
        headers, origin = Headers(scope=scope), f"http://{self._host}"
        given = scope["path"].lstrip("/").partition("/")[0].encode()
        if headers.getlist("host") == [self._host] and headers.get("origin", origin) == origin:
            if secrets.compare_digest(given, self._token.encode()):
                return self._app
            is_ticket = secrets.compare_digest(given, self._ticket.encode())
            if is_ticket and time.monotonic() < self._lapses:
                self._lapses = -math.inf
                return RedirectResponse(self.address)
        return PlainTextResponse("Open the whole address that 'proxmap app' printed.", 403)


class App:
    """The files and the form of one user, and what the page may ask of them."""

    def __init__(self, folder: Path, writing: Options, stop: Callable[[], None]) -> None:
        self.worker = Worker(folder, writing)
        self._folder, self._writing, self._stop = folder, writing, stop
        self._typed: Typed = {}
        self._uploaded: dict[str, int] = {}

    def routes(self) -> list[Route]:
        """Return all that is served."""
        return [
            Route("/setup", self._setup),
            Route("/state", self._state),
            Route("/sheets/{of}/{rows:int}/{columns:int}", self._sheet),
            Route("/run", self._run, methods=["POST"]),
            Route("/cancel", self._cancel, methods=["POST"]),
            Route("/clear", self._clear, methods=["POST"]),
            Route("/quit", self.quit, methods=["POST"]),
            Route("/examples/{name}", self._example, methods=["POST"]),
            Route("/files", self._upload, methods=["POST"]),
            Route("/files/{name}", self._file, methods=["GET", "DELETE"]),
            Route("/results/{run:int}.zip", self._archive),
            Route("/results/{run:int}/{name:path}", self._result),
            Route("/{name:path}", _page),
        ]

    def begin(self, typed: Typed) -> None:
        """Keep a form, and run it."""
        self._typed = typed
        self.worker.submit(typed if typed.get(FILES) else None)

    def copied(self, paths: list[Path]) -> list[str]:
        """Take copies of some files of this machine, and return their names."""
        names = [kept_name(self.worker.inputs, path.name) for path in paths]
        if len(set(names)) < len(names):
            raise InputError("Two of the files have the same name. Rename one.")
        for path, name in zip(paths, names, strict=True):
            shutil.copyfile(path, self.worker.inputs / name)
        return names

    def quit(self, *_: object) -> Response:
        """End the server."""
        self._stop()
        return _json({})

    def _setup(self, request: Request) -> Response:
        fields = {
            heading: [field(name, option) for name, option in options.items()]
            for heading, options in topics(self._writing).items()
        }
        examples = [
            {"name": name, "title": title, "description": EXAMPLES[name].description}
            for name, (title, _) in _EXAMPLES.items()
        ]
        limit = {"bytes": UPLOAD_BYTES, "text": _too_large().detail}
        setup = {"topics": fields, "common": words.COMMON, "roles": words.ROLES, "limit": limit}
        return _json(setup | {"examples": examples, "typed": self._typed, "files": self._files()})

    def _state(self, request: Request) -> Response:
        """Tell what the newest run has shown since the page last asked."""
        asked, worker = request.query_params, self.worker
        seen = asked.get("seen", "") if asked.get("run") == str(worker.number) else ""
        events = worker.events[int(seen) if seen.isdecimal() else 0 :]
        return _json({"run": worker.number, "events": events, "progress": worker.progress})

    def _sheet(self, request: Request) -> Response:
        sheet = self.worker.sheet(**request.path_params) if self._typed else None
        return _json({"sheet": sheet})

    async def _run(self, request: Request) -> Response:
        refusal = HTTPException(413, "The choices are too long. Name fewer rows or columns.")
        body = b"".join([piece async for piece in _within(request, _FORM_BYTES, refusal)])
        try:
            typed = json.loads(body)
            is_form = all(
                type(x) is list and all(type(y) is str for y in x) for x in typed.values()
            )
        except (ValueError, AttributeError, RecursionError):
            is_form = False
        if not is_form:
            raise HTTPException(400, "This is no form.")
        await run_in_threadpool(self.begin, typed)
        return _json({})

    def _cancel(self, request: Request) -> Response:
        self.worker.submit(None)
        return _json({})

    def _clear(self, request: Request) -> Response:
        self.begin({})
        for name in self._files():
            self._remove(name)
        return _json({})

    def _example(self, request: Request) -> Response:
        """Take an example's files, and give its form."""
        if (name := request.path_params["name"]) not in _EXAMPLES:
            raise HTTPException(404)
        path, typed = example_path(name), _EXAMPLES[name][1]
        files = self.copied([path, *map(path.with_name, typed.get("metadata", ()))])
        reading = {option: [str(value)] for option, value in reading_options(name).items()}
        return _json({"typed": {FILES: files[:1]} | reading | typed, "files": files})

    async def _upload(self, request: Request) -> Response:
        name = kept_name(self.worker.inputs, request.query_params.get("name", ""))

        def room() -> int:
            return UPLOAD_BYTES - sum(n for other, n in self._uploaded.items() if other != name)

        with tempfile.TemporaryDirectory(dir=self._folder) as place:
            with (draft := Path(place, "draft")).open("wb") as file:
                async for piece in _within(request, room(), _too_large()):
                    file.write(piece)
            if draft.stat().st_size > room():  # another upload ended meanwhile
                raise _too_large()
            self._uploaded[name] = draft.stat().st_size
            draft.replace(self.worker.inputs / name)
        return _json({"name": name})

    def _file(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in self._files():
            raise HTTPException(404)
        if request.method == "DELETE":
            self._remove(name)
            return _json({})
        return FileResponse(self.worker.inputs / name, filename=name, headers=_SANDBOX)

    def _result(self, request: Request) -> Response:
        if (name := request.path_params["name"]) not in self._downloads(request):
            raise HTTPException(404)
        return FileResponse(self.worker.results / name, headers=_SANDBOX)

    def _archive(self, request: Request) -> Response:
        with ZipFile(buffer := BytesIO(), "w", ZIP_DEFLATED) as archive:
            for name in self._downloads(request):
                archive.write(self.worker.results / name, name)
        return Response(buffer.getvalue(), media_type="application/zip")

    def _downloads(self, request: Request) -> list[str]:
        """Return the files of a run, which must be the newest."""
        names = [name for event in self.worker.events for name in event.get("downloads", ())]
        if request.path_params["run"] != self.worker.number or not names:
            raise HTTPException(404, "A newer run has replaced these results.")
        return names

    def _files(self) -> list[str]:
        return sorted(path.name for path in self.worker.inputs.iterdir())

    def _remove(self, name: str) -> None:
        (self.worker.inputs / name).unlink()
        self._uploaded.pop(name, None)


def kept_name(folder: Path, name: str, *, on_windows: bool = os.name == "nt") -> str:
    """Return a file's own name, which the commands shown need, unless a folder cannot take it."""
    name = name[len(str(folder)) + 1 - _LONGEST_PATH :] if on_windows else name[-_LONGEST_NAME:]
    while len(os.fsencode(name)) > _LONGEST_NAME and not on_windows:
        name = name[1:]
    name = (_UNFIT_ON_WINDOWS if on_windows else _UNFIT).sub("_", name)
    return name if is_within(folder, name) else "data"


async def _within(request: Request, most: int, refusal: HTTPException) -> AsyncIterator[bytes]:
    """Yield a request's body, and refuse it as soon as it is known to be too long."""
    if int(request.headers.get("content-length", 0)) > most:
        raise refusal
    try:
        async for piece in request.stream():
            if (most := most - len(piece)) < 0:
                raise refusal
            yield piece
    except ClientDisconnect:
        raise HTTPException(400) from None


def _too_large() -> HTTPException:
    limit = f"{UPLOAD_BYTES // 10**6} MB"
    return HTTPException(413, f"The page takes {limit} in all. For more, run 'proxmap app FILE'.")


def _page(request: Request) -> Response:
    if (found := _PAGES.get(request.path_params["name"])) is None:
        raise HTTPException(404)
    package, name, kind = found
    return Response((resources.files("proxmap") / package / name).read_bytes(), media_type=kind)


def _json(value: Mapping[str, Any]) -> Response:
    # In ASCII, since a name that is not valid text cannot be encoded otherwise.
    return Response(json.dumps(value), media_type="application/json")
