"""Mapping a Parquet table of any size."""

import hashlib
import json
import os
from concurrent.futures import Executor
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from proxmap.distances.measures import measure_name
from proxmap.errors import InputError, check_choice, check_count
from proxmap.features.standardizing import STANDARDIZATIONS
from proxmap.model.notes import Note
from proxmap.partitions.columns import columns_to_fit
from proxmap.partitions.fitting import Plan, fit_map
from proxmap.partitions.folder import Folder, foreign
from proxmap.partitions.placing import PlacedPartitions, place_parts
from proxmap.partitions.source import Source, open_source
from proxmap.partitions.survey import survey
from proxmap.runtime.threads import using_threads
from proxmap.scaling.archive import starts_like_archive
from proxmap.scaling.degenerate import check_dims
from proxmap.scaling.result import Map
from proxmap.scaling.scoring import LEVELS, TIE_RULES
from proxmap.scaling.storage import fingerprint, load_map, save_map


def map_parquet(
    source: str | os.PathLike[str],
    folder: str | os.PathLike[str],
    dims: int = 2,
    *,
    method: str = "ratio",
    ties: str = "primary",
    measure: str = "euclidean",
    standardize: str = "auto",
    feature_weights: Any = None,
    missing: str | None = None,
    p: float = 2,
    features: Any = None,
    label_column: str | int | None = None,
    seed: int = 0,
    executor: Executor | None = None,
    n_jobs: int | None = None,
) -> PlacedPartitions:
    """Map a Parquet table of any size, and write the map and every row's coordinates.

    The table is read three times, a part at a time: for its standardisation, for a weighted sample
    that keeps rare clusters, and to be placed. Time is linear in the rows, and memory does not grow
    with them. A rerun takes up where an interrupted one stopped, unless the table has changed.

    Parameters
    ----------
    source : str or path
        A Parquet file, or a folder of them at any depth.
    folder : str or path
        Receives ``map.proxmap`` and ``coordinates/``. A folder serves one map and one source.
    dims : int
        The number of axes.
    method : {"ratio", "interval", "ordinal", "classical"}
        The kind of map.
    ties, seed
        As in `mds`.
    measure, standardize, feature_weights, missing, p
        As in `dissimilarities`, where `feature_weights` is `weights`. The measure must be named.
    features : sequence of str, optional
        The columns to compare. By default, all that hold numbers or vectors, except codes.
    label_column, executor, n_jobs
        As in `place_parquet`.

    Returns
    -------
    PlacedPartitions
        With the fitted `map`, and `scan` for the coordinates.

    Examples
    --------
    >>> import tempfile, polars as pl, proxmap as pm
    >>> with tempfile.TemporaryDirectory() as at:
    ...     pl.DataFrame({"x": [0, 4, 0, 4], "y": [0, 0, 2, 2]}).write_parquet(f"{at}/rows.parquet")
    ...     result = pm.map_parquet(f"{at}/rows.parquet", f"{at}/out")
    >>> result.rows, round(result.map.stress1, 6)
    (4, 0.0)
    """
    plan = _checked_plan(dims, method, ties, seed)
    if callable(measure):
        raise InputError("A function as `measure` cannot be saved with the map. Name a measure.")
    check_choice("standardize", standardize, STANDARDIZATIONS)
    options: dict[str, Any] = {"measure": measure_name(measure), "standardize": standardize}
    options |= {"weights": feature_weights, "missing": missing, "p": p}
    with using_threads(n_jobs):
        table, results = open_source(source), Folder(Path(folder).resolve())
        columns = columns_to_fit(table.head, features, label_column, options["measure"] == "gower")
        names = [*(feature.name for feature in columns.numeric), *columns.text]
        wanted = {"settings": _plain(asdict(plan) | options), "features": names}
        job = _job(results, table, wanted)
        wanted["input"] = _digest(table)
        notes: tuple[Note, ...] = ()
        if (fitted := _finished_map(results, job, wanted)) is None:
            surveyed = survey(table, columns, options, seed, executor)
            fitted = fit_map(table, columns, surveyed, plan, executor)
            if job and job["map"] != fingerprint(fitted.placer):
                results.keep_only({})
                results.map_file.unlink(missing_ok=True)
                notes = (Note("refitted", "The table has changed, so all of it was mapped anew."),)
            results.claim(table, fingerprint(fitted.placer), wanted)
            save_map(fitted, results.map_file)
        assert fitted.placer.recipe is not None
        columns = columns.used_by(fitted.placer.recipe)
        return place_parts(fitted, table, columns, results, executor, (*fitted.notes, *notes))


def _checked_plan(dims: int, method: str, ties: str, seed: int) -> Plan:
    check_choice("method", method, (*LEVELS, "classical"))
    check_choice("ties", ties, TIE_RULES)
    return Plan(check_dims(dims), method, ties, check_count("seed", seed, lowest=0))


def _job(results: Folder, table: Source, wanted: dict[str, Any]) -> dict[str, Any]:
    """Return the folder's job, unless it is for another map."""
    job = results.job(table)
    if results.map_file.exists() and not (job and starts_like_archive(results.map_file)):
        raise foreign(results.map_file)
    if job and any((job["fit"] or {}).get(name) != value for name, value in wanted.items()):
        raise results.taken("a map with other settings")
    return job


def _finished_map(results: Folder, job: dict[str, Any], wanted: dict[str, Any]) -> Map | None:
    """Return the map that an earlier run fitted to this very table, if it is still there."""
    try:
        fitted = load_map(results.map_file)
    except InputError:
        return None
    if fingerprint(fitted.placer) != job["map"]:
        raise foreign(results.map_file)
    return fitted if job["fit"] == wanted else None


def _digest(table: Source) -> str:
    files = [(part.name, part.size, part.modified) for part in table.parts]
    return hashlib.sha256(json.dumps(files).encode()).hexdigest()


def _plain(settings: dict[str, Any]) -> Any:
    """Return settings as they will be when read back from JSON."""

    def plain(value: Any) -> Any:
        return dict(value.items()) if hasattr(value, "items") else np.asarray(value).tolist()

    return json.loads(json.dumps(settings, default=plain))
