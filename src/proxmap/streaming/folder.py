"""A folder of placed parts, which belongs to one map and one source.

Every part says in its own metadata which map and which input it came from. A part that is there
and says the right thing is finished, since it appeared whole.
"""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

import polars as pl

from proxmap.errors import InputError
from proxmap.io.writing import written_whole
from proxmap.streaming.source import Part, Source

_KEY = "proxmap"
_FORMAT = "proxmap partitions 1"
_DRAFT = re.compile(r"\.[0-9a-f]{32}\.part")


@dataclass(frozen=True)
class Folder:
    """Where the parts go, with the map if it was fitted for them, and a record of the job."""

    path: Path

    @property
    def map_file(self) -> Path:
        """The map that was fitted to the source."""
        return self.path / "map.proxmap"

    @property
    def coordinates(self) -> Path:
        """The parts, and nothing else, so that any tool reads them as one table."""
        return self.path / "coordinates"

    def file_of(self, part: Part) -> Path:
        """Return where a part goes: under its file's own name, with its number."""
        name = PurePosixPath(part.name)
        stem = name.stem if name.suffix == ".parquet" else name.name
        return self.coordinates / name.parent / f"{stem}-{part.number:05}.parquet"

    def job(self, source: Source) -> dict[str, Any]:
        """Return the record of the folder's job, if it has one, which must be for this source."""
        if self.path.is_relative_to(source.path) or source.path.is_relative_to(self.coordinates):
            raise InputError(
                f"The results in {self.path} would mix with the input {source.path}. Choose a "
                "folder apart from it."
            )
        if not self._job_file.exists():
            if self.path.exists() and not self.path.is_dir():
                raise InputError(f"{self.path} is a file. Name a folder for the results.")
            if self._files():
                raise foreign(self.coordinates)
            return {}
        job = {}
        with suppress(OSError, ValueError, TypeError):
            job = dict(json.loads(self._job_file.read_bytes()))
        if job.get("format") != _FORMAT or set(job) != {"format", "source", "map", "fit"}:
            raise foreign(self._job_file)
        if job["source"] != str(source.path):
            raise self.taken(f"another table ({job['source']})")
        return job

    def claim(self, source: Source, map_digest: str, fitted_to: dict[str, Any] | None) -> None:
        """Record that the folder is for this source and this map."""
        job = {"format": _FORMAT, "source": str(source.path), "map": map_digest, "fit": fitted_to}
        try:
            self.coordinates.mkdir(parents=True, exist_ok=True)
            with written_whole(self._job_file) as draft:
                draft.write_text(json.dumps(job, indent=2))
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from None

    def taken(self, by: str) -> InputError:
        """Word the refusal of a folder that holds another job's results."""
        return InputError(
            f"{self.path} holds the results of {by}, which must not be mixed with these. Choose "
            "another folder, or delete that one."
        )

    def keep_only(self, stamps: dict[Path, dict[str, Any]]) -> dict[Path, int]:
        """Delete our parts that lack their stamp. Return the rows in each of those that remain."""
        found = {path: _stamp_of(path) for path in self._files()}
        for path, stamp in found.items():
            if stamp is None and path in stamps:
                raise foreign(path)
        finished = {}
        for path, stamp in found.items():
            if stamp is not None and stamp.get("made from") == stamps.get(path, False):
                finished[path] = int(stamp["rows"])
            elif stamp is not None:
                path.unlink()
        return finished

    def remove_drafts(self) -> None:
        """Delete what killed workers left half written."""
        for path in self.coordinates.rglob(".*.part"):
            if _DRAFT.fullmatch(path.name):
                path.unlink(missing_ok=True)

    @property
    def _job_file(self) -> Path:
        return self.path / "proxmap.json"

    def _files(self) -> list[Path]:
        return list(self.coordinates.rglob("*.parquet"))


def write_part(frame: pl.DataFrame, path: Path, stamp: dict[str, Any]) -> None:
    """Write a part whole, with its stamp."""
    metadata = {_KEY: json.dumps({"made from": stamp, "rows": len(frame)})}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with written_whole(path) as draft:
            frame.write_parquet(draft, metadata=metadata)
    except (OSError, pl.exceptions.PolarsError) as error:
        raise InputError(f"Cannot write {path} ({error}). Make room, and run again.") from None


def foreign(path: os.PathLike[str]) -> InputError:
    """Word the refusal to write over what may be the user's."""
    return InputError(
        f"{path} was not written by proxmap, or is damaged, and is in the way of the results. "
        "Move or delete it, or choose another folder."
    )


def _stamp_of(path: Path) -> dict[str, Any] | None:
    try:
        with path.open("rb") as file:
            return dict(json.loads(pl.read_parquet_metadata(file)[_KEY]))
    except (OSError, KeyError, ValueError, TypeError, pl.exceptions.PolarsError):
        return None
