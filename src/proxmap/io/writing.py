"""Putting files in a folder all at once or not at all, and never over anybody else's.

Only a file that proxmap is known to have written is ever replaced or removed. `Folder` does the
checking and the moving; its subclasses say how they know their own files.
"""

import hashlib
import json
import os
import re
import shutil
import tempfile
import uuid
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from proxmap.errors import InputError, listed

RECORD = ".proxmap-written"
_STAGE = ".proxmap-unfinished-"
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.part")


class Folder(ABC):
    """A folder for results, which is made when something is written.

    The `inputs` must stay as they are, even if proxmap wrote them.
    """

    #: The remedy that a refusal names.
    elsewhere = "another place with `output`"

    def __init__(self, folder: Path, inputs: Iterable[Path] = ()) -> None:
        self.folder, self._inputs = folder, tuple(inputs)

    @abstractmethod
    def _ours(self, names: list[str]) -> Collection[str]:
        """Return those of some present files that are as proxmap wrote them."""

    @contextmanager
    def _replacing(self, files: dict[str, Path]) -> Iterator[Collection[str]]:
        """Surround the moving of new files into place. Yield the old ones that go with them."""
        yield ()

    def check(self, names: Iterable[str]) -> None:
        """Refuse, before any long work, if these files may not or cannot be written."""
        paths = {name: self.folder / name for name in names}
        for path in paths.values():
            if self._is_input(path):
                raise InputError(f"Writing {path} would overwrite the input. Choose another place.")
            nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
            if not nearest.is_dir():
                raise InputError(f"{nearest} is not a folder. Choose {self.elsewhere}.")
            if not os.access(nearest, os.W_OK | os.X_OK):
                raise InputError(f"{nearest} is not writable. Choose {self.elsewhere}.")
        present = [name for name, path in paths.items() if os.path.lexists(path)]
        ours = self._ours(present)
        if foreign := [paths[n] for n in present if not (n in ours or _is_blank(paths[n]))]:
            it = "it" if len(foreign) == 1 else "them"
            raise InputError(
                f"Will not overwrite {listed(foreign)}: proxmap did not write {it}, or someone has "
                f"edited {it} since. Move or delete {it}, or choose {self.elsewhere}."
            )

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty folder. If the block succeeds, its files move in."""
        with self._stage() as stage:
            (new := stage / "new").mkdir()
            yield new
            paths = [path for path in sorted(new.rglob("*")) if path.is_file()]
            for path in paths:
                _sync(path)
            self._publish({p.relative_to(new).as_posix(): p for p in paths}, stage / "old", ())

    def move_in(self, files: dict[str, Path], stale: Collection[str]) -> None:
        """Move finished files in under these names and remove the `stale`, or change nothing."""
        with self._stage() as stage:
            self._publish(files, stage / "old", stale)

    @contextmanager
    def _stage(self) -> Iterator[Path]:
        made = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
        stage = None
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            stage = Path(tempfile.mkdtemp(prefix=f"{_STAGE}{os.getpid()}-", dir=self.folder))
            yield stage
            shutil.rmtree(stage / "old", ignore_errors=True)
        finally:
            # If even the undoing was interrupted, the stage holds the only copy of earlier results.
            if stage and not any(path.is_file() for path in (stage / "old").rglob("*")):
                shutil.rmtree(stage, ignore_errors=True)
            _remove_if_empty(made)
        self.remove_unfinished()

    def remove_unfinished(self, drafts_in: Path | None = None) -> None:
        """Clear away what killed processes left: stages, and the drafts under one subfolder."""
        for stage in self.folder.glob(f"{_STAGE}*"):
            import psutil

            owner = stage.name.removeprefix(_STAGE).partition("-")[0]
            if owner.isdecimal() and not psutil.pid_exists(int(owner)):
                shutil.rmtree(stage, ignore_errors=True)
        for path in drafts_in.rglob(".*.part") if drafts_in else ():
            if _DRAFT.fullmatch(path.name):
                path.unlink(missing_ok=True)

    def _publish(self, files: dict[str, Path], old: Path, stale: Collection[str]) -> None:
        self.check([*files, *stale])
        with self._replacing(files) as superseded:
            gone = [*stale, *superseded]
            replaced = [name for name in files if (self.folder / name).exists()]
            moves = [(self.folder / name, old / name) for name in (*replaced, *gone)]
            _move_all([*moves, *((path, self.folder / name) for name, path in files.items())])
            _remove_if_empty({(self.folder / name).parent for name in gone})

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(each.exists() and path.samefile(each) for each in self._inputs)


class _Entry(NamedTuple):
    name: str
    sha256: str
    of_analysis: bool


class Destination(Folder):
    """A folder with a hidden record of the name and the SHA-256 of each file written there.

    `of_analysis` says that the files are a whole analysis, which replaces all of an earlier one.
    """

    def __init__(
        self, folder: Path, inputs: Iterable[Path] = (), of_analysis: bool = False
    ) -> None:
        super().__init__(folder, inputs)
        self._of_analysis = of_analysis
        #: Files of an earlier analysis that the new one lacks, but which were edited or are inputs.
        self.left_over: list[str] = []

    def _ours(self, names: list[str]) -> Collection[str]:
        entries = self._entries()
        return {name for name in names if self._is_recorded(name, entries)}

    @contextmanager
    def _replacing(self, files: dict[str, Path]) -> Iterator[Collection[str]]:
        entries = self._entries()
        stale = self._stale(entries, files) if self._of_analysis else []
        added = [_Entry(name, _digest(path), self._of_analysis) for name, path in files.items()]
        # Recorded first, so that whatever a power cut leaves behind is known to be ours.
        with (self.folder / RECORD).open("a", encoding="ascii") as record:
            record.write(_lines(entry for entry in added if entry not in entries))
        yield stale
        if self._of_analysis:
            kept = [e for e in entries if not e.of_analysis or e.name in self.left_over]
            # The results are in place, and a longer record is as good.
            with suppress(OSError), written_whole(self.folder / RECORD) as draft:
                draft.write_text(_lines([*kept, *added]), encoding="ascii")

    def _stale(self, entries: list[_Entry], fresh: Iterable[str]) -> list[str]:
        earlier = sorted({entry.name for entry in entries if entry.of_analysis}.difference(fresh))
        present = [name for name in earlier if (self.folder / name).exists()]
        theirs = [entry for entry in entries if entry.of_analysis]
        self.left_over = [
            name
            for name in present
            if self._is_input(self.folder / name) or not self._is_recorded(name, theirs)
        ]
        return [name for name in present if name not in self.left_over]

    def _entries(self) -> list[_Entry]:
        record, entries = self.folder / RECORD, []
        if record.is_symlink():
            raise InputError(f"{record} is a link. Delete it, or choose another place.")
        for line in record.read_bytes().splitlines() if record.is_file() else ():
            with suppress(ValueError, TypeError):  # a damaged line vouches for nothing
                entry = _Entry(**json.loads(line))
                if not Path(entry.name).anchor and ".." not in Path(entry.name).parts:
                    entries.append(entry)
        return entries

    def _is_recorded(self, name: str, entries: list[_Entry]) -> bool:
        path, digests = self.folder / name, [e.sha256 for e in entries if e.name == name]
        return bool(digests) and _is_plain_file(path) and _digest(path) in digests


def write_text(path: Path, pieces: Iterable[str]) -> None:
    """Write pieces of text as UTF-8."""
    with path.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file:
        file.writelines(pieces)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    """Make every move, or undo those made."""
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.rename(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        raise


def _lines(entries: Iterable[_Entry]) -> str:
    # Each entry opens its line, so one that a full disk cut short cannot spoil the next.
    return "".join(f"\n{json.dumps(entry._asdict())}" for entry in entries)


def _digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _sync(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


def _is_blank(path: Path) -> bool:
    """Whether a file merely reserves its name, as one from mktemp does."""
    return _is_plain_file(path) and path.stat().st_size == 0


def _remove_if_empty(folders: Iterable[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


@contextmanager
def written_whole(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a hidden path to write to, which replaces `path` only if the block succeeds."""
    target = Path(path)
    draft = target.with_name(f".{uuid.uuid4().hex}.part")
    try:
        yield draft
        _sync(draft)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
