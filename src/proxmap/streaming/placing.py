"""Placing the rows of a Parquet table on a map, part by part, into a folder of parts."""

import os
from concurrent.futures import Executor
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import polars as pl

from proxmap.core.arrays import axis_columns
from proxmap.core.result import Note, Result
from proxmap.core.rules import Decision
from proxmap.core.threads import using_threads
from proxmap.errors import InputError, counted
from proxmap.scaling.placing.placer import Placer
from proxmap.scaling.result import Map
from proxmap.scaling.storage import fingerprint
from proxmap.streaming.executors import over_parts
from proxmap.streaming.folder import PARTS, PartsFolder, write_part
from proxmap.streaming.source import Columns, Part, columns_to_place, open_dataset
from proxmap.streaming.survey import complete_rows


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class PlacedPartitions(Result):
    """The coordinates of a Parquet table's rows, which lie on disk.

    Attributes
    ----------
    map : Map
        The map on which they were placed.
    folder : Path
    files : tuple of Path
        The parts, in the input's order.
    counts : tuple of int
        The number of rows in each.
    placed, reused : int
        How many parts this run wrote, and how many it found finished.
    notes : tuple of Note
    roles : tuple of (axis, name, role, rule, reason)
        What each column was taken for.
    """

    map: Map
    folder: Path
    files: tuple[Path, ...]
    counts: tuple[int, ...]
    placed: int
    reused: int
    notes: tuple[Note, ...]
    roles: tuple[Decision, ...]

    @property
    def rows(self) -> int:
        """The number of rows on the map."""
        return sum(self.counts)

    def scan(self) -> pl.LazyFrame:
        """Return all parts as one lazy table: label (if any), file, row, dim1, …, misfit."""
        return pl.scan_parquet(list(self.files), glob=False, hive_partitioning=False)

    def summary(self) -> str:
        """Say how many rows were placed, on what map, and where they are."""
        kept = f", {self.reused:,} of them from an earlier run" if self.reused else ""
        return (
            f"{counted(self.rows, 'row')} placed in {self.folder / PARTS} "
            f"({counted(len(self.files), 'file')}{kept})\n"
            f"{self.map.method.capitalize()} map in {counted(self.map.dims, 'dimension')}: "
            f"{self.map.fit.summary()}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the files and their numbers of rows. For the coordinates, see `scan`."""
        return {"file": [str(path) for path in self.files], "rows": self.counts}


def place_parquet(
    map: Map,
    source: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    *,
    label_column: str | int | None = None,
    na_values: Any = None,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> PlacedPartitions:
    """Put the rows of a Parquet table of any size on a map, and write their coordinates.

    Each part is read, placed as `Map.place` would, and written by one worker. A rerun does only
    the parts that are missing or whose file has changed. Time is linear in the rows; memory is that
    of one part for each worker.

    Parameters
    ----------
    map : Map
        A map of a table, fitted or loaded.
    source : str or path
        A Parquet file, or a folder of them at any depth, with the map's features.
    folder : str or path
        Where ``coordinates/`` is made. A folder serves one map and one source.
    label_column : str or int, optional
        The column to copy into the results, by name or by number from 1; 0 is none. By default,
        the first that tells the rows apart and is no feature.
    na_values : list of numbers, optional
        The codes for a missing cell, as in `read`.
    executor : concurrent.futures.Executor, optional
        Runs the parts, for example on a cluster that sees the same paths.
    n_jobs : int, optional
        The number of threads without an executor; all available by default.

    Returns
    -------
    PlacedPartitions

    Examples
    --------
    >>> import tempfile, polars as pl, proxmap as pm
    >>> corners = pm.mds(pl.DataFrame({"x": [0, 4, 0, 4], "y": [0, 0, 2, 2]}))
    >>> with tempfile.TemporaryDirectory() as at:
    ...     pl.DataFrame({"y": [1, 2], "x": [2, 3]}).write_parquet(f"{at}/new.parquet")
    ...     pm.place_parquet(corners, f"{at}/new.parquet", f"{at}/out").scan().collect().columns
    ['file', 'row', 'dim1', 'dim2', 'misfit']
    """
    if not isinstance(map, Map):
        raise InputError(f"`place_parquet` takes a map first, not {type(map).__name__}.")
    with using_threads(n_jobs):
        if (recipe := map.placer.recipe) is None:
            raise InputError(
                "This map was made from a matrix, so it has no features to read from Parquet. "
                "Give it dissimilarities with `place`."
            )
        dataset = open_dataset(source, na_values)
        columns = columns_to_place(dataset.head, recipe, label_column)
        results = PartsFolder(folder, dataset)
        if not results.job:
            results.claim(map, None)
        elif results.job["map"] != fingerprint(map.placer):
            raise results.taken("another map")
        return place_parts(map, columns, results, executor, columns.notes)


def place_parts(
    fitted: Map,
    columns: Columns,
    results: PartsFolder,
    executor: Executor | None,
    notes: tuple[Note, ...],
) -> PlacedPartitions:
    """Bring a claimed folder up to date with its source."""
    folder, parts = results.folder, {_file_of(part): part for part in results.source.parts}
    job = {"map": fingerprint(fitted.placer), "label": columns.label}
    stamps = {name: _stamp(job, part) for name, part in parts.items()}
    counts = results.finished(stamps)
    waiting = {name: part for name, part in parts.items() if name not in counts}
    step = partial(_place_part, fitted.placer.for_rows_only(), columns, results.pending, job)
    written = over_parts(step, list(waiting.values()), executor, "Placing parts")
    counts.update(zip(waiting, written, strict=True))
    results.publish(stamps)
    files = tuple(folder / name for name in parts)
    if dropped := results.source.rows - sum(counts.values()):
        text = f"Left out {counted(dropped, 'row')} with missing cells (`missing`)."
        notes = (*notes, Note("dropped-rows", text))
    return PlacedPartitions(
        map=fitted,
        folder=folder,
        files=files,
        counts=tuple(counts[name] for name in parts),
        placed=len(waiting),
        reused=len(files) - len(waiting),
        notes=notes,
        roles=columns.roles,
    )


def _file_of(part: Part) -> str:
    """Return where a part goes: under its file's own name, with its number."""
    name = PurePosixPath(PARTS, part.name)
    stem = name.stem if name.suffix == ".parquet" else name.name
    return str(name.with_name(f"{stem}-{part.number:05}.parquet"))


def _stamp(job: dict[str, Any], part: Part) -> dict[str, Any]:
    return {**job, "input": [part.name, part.size, part.modified, part.first, part.rows]}


def _place_part(
    placer: Placer, columns: Columns, folder: Path, job: dict[str, Any], part: Part
) -> int:
    assert placer.recipe is not None
    table, kept = complete_rows(columns.read(part), placer.recipe.missing)
    found, misfit = np.empty((0, len(placer.origin))), np.empty(0)
    numbers = kept + part.first + 1
    if table is not None:
        found, misfit = placer.locate_rows(placer.recipe.preparer.prepare(table), numbers)
    labels = columns.read_labels(part)
    frame = pl.DataFrame(
        {
            **({} if labels is None else {"label": labels.gather(kept)}),
            "file": pl.repeat(part.name, len(kept), dtype=pl.String, eager=True),
            "row": numbers,
            **axis_columns(placer.on_map(found)),
            "misfit": misfit,
        }
    )
    write_part(frame, folder / _file_of(part), _stamp(job, part))
    return len(frame)
