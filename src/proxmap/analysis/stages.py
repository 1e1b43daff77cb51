"""The first steps of an analysis, which the one-step commands share."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from proxmap.analysis.settings import Settings
from proxmap.core.dissimilarities import Dissimilarities, from_similarities
from proxmap.core.frames import is_frame
from proxmap.core.result import Note, Result
from proxmap.core.sources import Sources
from proxmap.core.table import Table, as_table
from proxmap.distances.computed import dissimilarities
from proxmap.errors import InputError, listed
from proxmap.inputs import as_data, as_dissimilarities
from proxmap.io.options import READ_OPTIONS
from proxmap.ranking.methods import rank
from proxmap.ranking.result import Ranking
from proxmap.scaling.classical import classical
from proxmap.scaling.dimensions import choose_dims
from proxmap.scaling.mds import mds
from proxmap.scaling.result import Map

Data = Table | Dissimilarities | Sources

_MEASURE_OPTIONS = "measure", "standardize", "weights", "missing", "p"
_SEARCH_OPTIONS = "ties", "starts", "max_iter", "tol", "collapse"
_RANKING_OPTIONS = "costs", "targets", "base", "classes", "class_rule", "edges", "decimals"
# Species counts: at least so many columns, and so large a share of zeros.
_LEAST_SPECIES, _LEAST_ZEROS = 8, 0.3
_GLANCED_ROWS = 2000


def paths_in(source: Any) -> tuple[Path, ...]:
    """Return the files that a source names; none if it is data."""
    names = source if isinstance(source, list | tuple) else [source]
    is_named = all(isinstance(name, str | PathLike) for name in names)
    return tuple(map(Path, names)) if is_named else ()


def load(source: Any, settings: Settings) -> Data:
    """Read one or more files, or take data that are already in memory."""
    options = settings.given(*READ_OPTIONS)
    if paths_in(source):
        from proxmap.io.read import read

        return read(source, **options)
    is_table = settings.given(*_MEASURE_OPTIONS) or settings.wants_ranking
    if not isinstance(source, Result) and is_frame(source) and not is_table:
        from proxmap.io.long_frames import listed_pairs

        if (found := listed_pairs(source, options)) is not None:
            return found
    is_bare = not isinstance(source, Result)
    usable = ("kind", "asymmetry", "similarity", "top") if is_bare else ()
    _refuse([name for name in options if name not in usable], "files, and these data are not one")
    if isinstance(source, Table | Dissimilarities | Sources):
        return source
    if _is_several(source):
        _refuse(list(options), "one matrix, and these are several")
        return Sources(source)
    if settings.similarity is not None:
        return from_similarities(source, settings.similarity, **settings.given("top", "asymmetry"))
    if settings.kind == "matrix" or settings.asymmetry is not None:
        return Dissimilarities(source, asymmetry=settings.asymmetry)
    if settings.kind not in (None, "table"):
        raise InputError(
            f"These data are not of `kind` {settings.kind!r}. It is table, matrix or, for a data "
            "frame with two columns of objects and one of values, pairs."
        )
    return as_table(source) if is_table or settings.kind else as_data(source)


def measure(data: Data, settings: Settings) -> Dissimilarities:
    """Return the dissimilarities of a table, the mean of several sources, or a matrix as it is."""
    options = settings.given(*_MEASURE_OPTIONS)
    if not isinstance(data, Table):
        _refuse(list(options), "a table of features, and these data are dissimilarities already")
        return as_dissimilarities(data)
    d = dissimilarities(data, **options, n_jobs=settings.n_jobs)
    if settings.measure is None and _looks_like_counts(data):
        text = (
            "The table has many zeros and no negative value. If these are abundances of species, "
            "set `measure` to braycurtis: Euclidean distance counts shared absences as likeness."
        )
        return d.with_notes(Note("species-counts", text))
    return d


def make_map(d: Dissimilarities, settings: Settings) -> Map:
    """Map by the chosen method."""
    shared: dict[str, Any] = settings.given("solver", "seed", "n_jobs")
    if settings.method != "classical":
        _refuse(list(settings.given("correction")), f"classical maps, not {settings.method} ones")
        shared |= settings.given(*_SEARCH_OPTIONS, "executor")
        return mds(d, settings.dims, level=settings.method, weights=settings.pair_weights, **shared)
    _refuse(list(settings.given(*_SEARCH_OPTIONS, "pair_weights")), "the other kinds of `method`")
    dims: Any = settings.dims
    if dims == "auto":
        dims, note = choose_dims(d, level="ratio", ties="primary", weights=None, seed=settings.seed)
        d = d.with_notes(note)
    return classical(d, dims, correction=settings.correction, **shared)


def make_ranking(table: Data | None, settings: Settings) -> Ranking:
    """Rank a table's objects."""
    if not isinstance(table, Table):
        raise InputError("A ranking needs a table of features, and these data are dissimilarities.")
    return rank(table, settings.ranking, **settings.given(*_RANKING_OPTIONS, "weights", "missing"))


def check_ranking_is_wanted(settings: Settings) -> None:
    """Refuse options of the ranking where nothing says which way the features point."""
    if not settings.wants_ranking:
        _refuse(
            list(settings.given("ranking", *_RANKING_OPTIONS)),
            "a ranking. Ask for one with `costs`, or with `rank` if more is better throughout",
        )


def _refuse(options: list[str], purpose: str) -> None:
    if options:
        names = listed([f"`{name}`" for name in options])
        raise InputError(f"{names} {'is' if len(options) == 1 else 'are'} for {purpose}.")


def _is_several(source: Any) -> bool:
    if isinstance(source, Mapping):
        return True
    if isinstance(source, list | tuple) and source:
        source = source[0]
        return isinstance(source, Dissimilarities) or len(getattr(source, "shape", ())) == 2
    return isinstance(source, np.ndarray) and source.ndim == 3


def _looks_like_counts(table: Table) -> bool:
    if len(table.columns) < _LEAST_SPECIES:
        return False
    values = table.values[:: max(1, len(table) // _GLANCED_ROWS)]
    cells = values.data if table.is_sparse else values
    zeros = 1 - np.count_nonzero(cells) / np.prod(values.shape)
    return bool(zeros >= _LEAST_ZEROS and not (cells < 0).any() and (cells > 1).any())
