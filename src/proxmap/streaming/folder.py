"""The folder of a streamed result, which a rerun replaces only once it is complete."""

import json
import os
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import polars as pl

from proxmap.errors import InputError
from proxmap.io.writing import Folder, written_whole
from proxmap.scaling.result import Map
from proxmap.scaling.storage import fingerprint, load_map, save_map, starts_like_archive
from proxmap.streaming.source import Dataset

# The names in a folder of parts, and the marks by which its files are known.
MAP_FILE, _JOB_FILE, PARTS, _PENDING = "map.proxmap", "proxmap.json", "coordinates", ".proxmap-next"
_STAMP_KEY, _FORMAT = "proxmap", "proxmap partitions 1"

Stamp = dict[str, Any]


class PartsFolder(Folder):
    """A folder of placed parts, which belongs to one map and one source.

    Workers write the parts, so no central record can vouch for them. Each says in its own metadata
    which map and which input it came from, and is finished if it is there, since it appeared whole.
    New files gather under `pending`, where a later run finds them, until `publish` moves them in.
    """

    elsewhere = "another folder"

    def __init__(self, folder: str | os.PathLike[str], source: Dataset) -> None:
        super().__init__(path := Path(folder).resolve())
        self.source, self.pending = source, path / _PENDING
        if path.is_relative_to(source.path) or source.path.is_relative_to(path / PARTS):
            raise InputError(
                f"The results in {path} would mix with the input {source.path}. Choose a folder "
                "apart from it."
            )
        #: The source, the map and the settings that the folder is for; empty if it is new.
        self.job = _job_in(path)
        # A run that was killed while it published has left files that only its own job explains.
        self._jobs = [job for job in (self.job, _job_in(self.pending)) if job]
        self._claimed: list[str] = []
        if not self.job:
            self.check([_JOB_FILE])
            self.check(self._present_parts())
        elif self.job["source"] != str(source.path):
            raise self.taken(f"another table ({self.job['source']})")

    def saved_map(self, fit: dict[str, Any]) -> Map | None:
        """Return the map of an earlier run, finished or not, that was `fit` in just this way."""
        for place in self.folder, self.pending:
            if (found := _map_in(place)) is not None and self._job_of(found, fit) in self._jobs:
                return found
        return None

    def claim(self, map: Map, fit: dict[str, Any] | None) -> None:
        """Destine the folder for a map. One that was `fit` to the source is saved in it too."""
        job = self._job_of(map, fit)
        if job == self.job and _map_in(self.folder) is not None:
            return
        self._claimed = [_JOB_FILE] if fit is None else [MAP_FILE, _JOB_FILE]
        with self._writing():
            self.pending.mkdir(parents=True, exist_ok=True)
            if fit is not None:
                save_map(map, self.pending / MAP_FILE)
            with written_whole(self.pending / _JOB_FILE) as draft:
                draft.write_text(json.dumps(job, indent=2))

    def taken(self, by: str) -> InputError:
        """Word the refusal of a folder that holds another job's results."""
        return InputError(
            f"{self.folder} holds the results of {by}, which must not be mixed with these. Choose "
            "another folder, or delete that one."
        )

    def finished(self, stamps: dict[str, Stamp]) -> dict[str, int]:
        """Count the rows of each part that is there with its stamp, in place or pending."""
        in_place = _finished_in(self.folder, stamps)
        self.check(name for name in stamps if name not in in_place)
        return _finished_in(self.pending, stamps) | in_place

    def publish(self, stamps: dict[str, Stamp]) -> None:
        """Make these parts and the claimed map the folder's result, in place of the earlier one."""
        in_place = _finished_in(self.folder, stamps)
        new = {name: self.pending / name for name in stamps if name not in in_place}
        if absent := [path for path in new.values() if not path.exists()]:
            raise InputError(
                f"The workers wrote {absent[0]}, but it is not here. Choose a folder that they "
                "share with this machine."
            )
        new |= {name: self.pending / name for name in self._claimed}
        stale = self._ours([name for name in self._present_parts() if name not in stamps])
        with self._writing():
            if new or stale:
                self.move_in(new, stale)
            self.remove_unfinished(drafts_in=self.folder / PARTS)
        shutil.rmtree(self.pending, ignore_errors=True)

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise InputError(f"Cannot write to {self.folder}: {error.strerror}.") from None

    def _job_of(self, map: Map, fit: dict[str, Any] | None) -> dict[str, Any]:
        source, digest = str(self.source.path), fingerprint(map.placer)
        return {"format": _FORMAT, "source": source, "map": digest, "fit": fit}

    def _ours(self, names: list[str]) -> Collection[str]:
        return {name for name in names if self._jobs and self._is_marked(name)}

    def _is_marked(self, name: str) -> bool:
        if name == _JOB_FILE:
            return bool(self.job)
        if name != MAP_FILE:
            return bool(_stamp_of(self.folder / name))
        if (saved := _map_in(self.folder)) is None:
            return bool(self.job) and starts_like_archive(self.folder / name)
        return fingerprint(saved.placer) in [job["map"] for job in self._jobs]

    def _present_parts(self) -> list[str]:
        paths = (self.folder / PARTS).rglob("*.parquet")
        return [path.relative_to(self.folder).as_posix() for path in paths]


def write_part(frame: pl.DataFrame, path: Path, stamp: Stamp) -> None:
    """Write a part whole, with its stamp."""
    metadata = {_STAMP_KEY: json.dumps({"made from": stamp, "rows": len(frame)})}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as draft:
            frame.write_parquet(draft, metadata=metadata)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot write {path} ({error}). Make room, and run again.") from None


def _finished_in(folder: Path, stamps: dict[str, Stamp]) -> dict[str, int]:
    found = {name: _stamp_of(folder / name) for name in stamps}
    return {n: int(each["rows"]) for n, each in found.items() if each.get("made from") == stamps[n]}


def _stamp_of(path: Path) -> Stamp:
    try:
        with path.open("rb") as file:
            return dict(json.loads(pl.read_parquet_metadata(file)[_STAMP_KEY]))
    except (OSError, KeyError, ValueError, TypeError, pl.exceptions.PolarsError):
        return {}


def _job_in(folder: Path) -> dict[str, Any]:
    with suppress(OSError, ValueError, TypeError):
        job = dict(json.loads((folder / _JOB_FILE).read_bytes()))
        if job.get("format") == _FORMAT and set(job) == {"format", "source", "map", "fit"}:
            return job
    return {}


def _map_in(folder: Path) -> Map | None:
    with suppress(InputError):
        return load_map(folder / MAP_FILE)
    return None
