"""Putting files in a folder all at once or not at all, and never over anybody else's.

A hidden record in the folder holds the name and the SHA-256 of each file that proxmap wrote there.
Only a file that still matches its entry is ever replaced or removed.
"""

import hashlib
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from proxmap.errors import InputError, listed

RECORD = ".proxmap-written"
_STAGE = ".proxmap-unfinished-"


class _Entry(NamedTuple):
    name: str
    sha256: str
    of_analysis: bool


class Destination:
    """A folder for results.

    Parameters
    ----------
    folder : path
        It is made when something is written.
    inputs : iterable of paths
        Files that must stay as they are, even if proxmap wrote them.
    of_analysis : bool
        Whether the files are a whole analysis, which takes the place of all of an earlier one.
    """

    def __init__(
        self, folder: Path, inputs: Iterable[Path] = (), of_analysis: bool = False
    ) -> None:
        self.folder, self._inputs, self._of_analysis = folder, tuple(inputs), of_analysis
        #: Files of an earlier analysis that the new one lacks, but which were edited or are inputs.
        self.left_over: list[str] = []

    def check(self, names: Iterable[str]) -> None:
        """Refuse, before any long work, if these files may not or cannot be written."""
        entries, paths = self._entries(), {name: self.folder / name for name in names}
        for path in paths.values():
            if self._is_input(path):
                raise InputError(f"Writing {path} would overwrite the input. Choose another place.")
            nearest = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
            if not nearest.is_dir():
                raise InputError(f"{nearest} is not a folder. Choose another place with `output`.")
            if not os.access(nearest, os.W_OK | os.X_OK):
                raise InputError(f"{nearest} is not writable. Choose another place with `output`.")
        present = [name for name, path in paths.items() if os.path.lexists(path)]
        if foreign := [
            n for n in present if not (self._is_ours(n, entries) or _is_blank(paths[n]))
        ]:
            it = "it" if len(foreign) == 1 else "them"
            raise InputError(
                f"Will not overwrite {listed([paths[name] for name in foreign])}: proxmap did not "
                f"write {it}, or someone has edited {it} since. Move or delete {it}, or choose "
                "another place with `output`."
            )

    @contextmanager
    def staging(self) -> Iterator[Path]:
        """Yield an empty folder, whose files move into place if the block succeeds."""
        made = [path for path in (self.folder, *self.folder.parents) if not path.exists()]
        stage = None
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            stage = Path(tempfile.mkdtemp(prefix=f"{_STAGE}{os.getpid()}-", dir=self.folder))
            (stage / "new").mkdir()
            yield stage / "new"
            self._publish(stage / "new", stage / "old")
            shutil.rmtree(stage / "old", ignore_errors=True)
        finally:
            # If even the undoing was interrupted, the stage holds the only copy of earlier results.
            if stage and not any(path.is_file() for path in (stage / "old").rglob("*")):
                shutil.rmtree(stage, ignore_errors=True)
            _remove_if_empty(made)
        self._remove_abandoned_stages()

    def _publish(self, new: Path, old: Path) -> None:
        files = {p.relative_to(new).as_posix(): p for p in sorted(new.rglob("*")) if p.is_file()}
        for path in files.values():
            with path.open("rb+") as file:
                os.fsync(file.fileno())
        self.check(files)
        entries = self._entries()
        stale = self._stale(entries, files) if self._of_analysis else []
        added = [_Entry(name, _digest(path), self._of_analysis) for name, path in files.items()]
        # Recorded first, so that whatever a power cut leaves behind is known to be ours.
        with (self.folder / RECORD).open("a", encoding="ascii") as record:
            record.write(_lines(entry for entry in added if entry not in entries))
        replaced = [name for name in files if (self.folder / name).exists()]
        moves = [(self.folder / name, old / name) for name in (*replaced, *stale)]
        _move_all([*moves, *((path, self.folder / name) for name, path in files.items())])
        _remove_if_empty({(self.folder / name).parent for name in stale})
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
            if self._is_input(self.folder / name) or not self._is_ours(name, theirs)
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

    def _is_ours(self, name: str, entries: list[_Entry]) -> bool:
        path, digests = self.folder / name, [e.sha256 for e in entries if e.name == name]
        return bool(digests) and _is_plain_file(path) and _digest(path) in digests

    def _is_input(self, path: Path) -> bool:
        return path.exists() and any(each.exists() and path.samefile(each) for each in self._inputs)

    def _remove_abandoned_stages(self) -> None:
        """Clear away what a killed process left."""
        for stage in self.folder.glob(f"{_STAGE}*"):
            import psutil

            owner = stage.name.removeprefix(_STAGE).partition("-")[0]
            if owner.isdecimal() and not psutil.pid_exists(int(owner)):
                shutil.rmtree(stage, ignore_errors=True)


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
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
