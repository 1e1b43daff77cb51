"""Saving a map, and opening it again to place new objects. docs/map-format.md has the format."""

import hashlib
import io
import json
import math
import os
import zipfile
import zlib
from dataclasses import asdict, dataclass, fields, replace
from pathlib import Path
from typing import IO, Any

import numpy as np

from proxmap.core.arrays import Integers, read_only
from proxmap.core.labels import Labels, make_labels
from proxmap.core.matrices import pair_count
from proxmap.core.memory import require_memory
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError
from proxmap.io.writing import written_whole
from proxmap.scaling.classical import ClassicalMap
from proxmap.scaling.pairs import MOST_POWER, WeightedPairs, chosen_weights
from proxmap.scaling.placing.calibration import TRACED_OBJECTS, calibrated, calibrated_line
from proxmap.scaling.placing.placer import Placer, Projection, Trilateration
from proxmap.scaling.result import Fit, Map
from proxmap.scaling.scoring import TIE_RULES
from proxmap.scaling.transformations import TRANSFORMATIONS, Curve
from proxmap.scaling.unfolding.result import BEST, CONDITIONALITIES, GAPS, Unfolding

RECORD = "proxmap.json"
#: The most bytes that a file may unpack to.
LARGEST = 16 * 2**30
_TYPES = {"f": "<f8", "i": "<i8"}
# Text becomes Python objects of about this many times its size.
_GROWTH_OF_TEXT = 30
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, RuntimeError)
#: The newest version. A map is written in the lowest that holds it, for older releases to open.
VERSION = 2
_FIRST_LEVELS = ("ratio", "interval", "ordinal")
_FORMAT = "proxmap map"
_HISTORY = {"algorithm": str, "converged": bool, "iterations": int, "starts": int}
_HISTORY |= {"best_found": int, "seed": int, "metric_share": float}
_OF_AN_UNFOLDING: dict[str, type] = {"best": str, "conditionality": str, "shuffles": int}
_OF_AN_UNFOLDING |= dict.fromkeys(("chance_spearman", "shared_spearman", "p_value"), float)
_OF_AN_UNFOLDING |= dict.fromkeys(("variation", "tied", "penalty", "top"), float)
_LANDMARK_ARRAYS = ("landmarks", "cell_ends", "points", "masses", "signatures", "origin", "axes")


@dataclass(frozen=True, eq=False)
class _SavedIndex:
    """Stands in for a pandas index of integers, so that opening a map needs no pandas."""

    values: Integers
    name: Any
    dtype, hasnans = np.dtype(np.int64), False

    def take(self, rows: list[int]) -> "_SavedIndex":
        return replace(self, values=self.values[rows])

    def copy(self) -> Any:
        """Return the index itself, for a data frame."""
        import pandas

        return pandas.Index(self.values, name=self.name, copy=True)


def write_archive(record: dict[str, Any], file: IO[bytes]) -> None:
    """Write a record of JSON values and arrays. Equal records give equal bytes."""
    arrays: dict[str, np.ndarray] = {}

    def named(value: Any, path: str) -> Any:
        if isinstance(value, dict):
            return {key: named(part, f"{path}/{key}".lstrip("/")) for key, part in value.items()}
        if isinstance(value, np.ndarray):
            arrays[f"{path}.npy"] = np.ascontiguousarray(value, dtype=_TYPES[value.dtype.kind])
            return {"array": f"{path}.npy"}
        return value.item() if isinstance(value, np.generic) else value

    text = json.dumps(named(record, ""))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(RECORD), text)
        for name, array in arrays.items():
            with archive.open(zipfile.ZipInfo(name), "w", force_zip64=True) as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def starts_like_archive(path: Path) -> bool:
    """Whether a file begins as ours do, whatever has become of the rest."""
    with path.open("rb") as file:
        head = file.read(30 + len(RECORD))
    return head.startswith(b"PK\x03\x04") and head.endswith(RECORD.encode())


def read_archive(path: Path, newest: int) -> dict[str, Any]:
    """Return the record with its arrays in place. Damage raises a plain ValueError."""
    try:
        with zipfile.ZipFile(path) as archive:
            _refuse_oversized(archive, path)
            record = json.loads(_member(archive, RECORD))
            # Before anything else is understood, since a later format may hold anything.
            if record["version"] > newest:
                raise InputError(
                    f"{path} has version {record['version']} of the map format, and this release "
                    f"reads up to version {newest}. Upgrade proxmap to open it."
                )
            return _with_arrays(record, archive, set())
    except (*_BROKEN, TypeError, OSError) as error:
        raise ValueError(str(error)) from error


def _refuse_oversized(archive: zipfile.ZipFile, path: Path) -> None:
    unpacked = sum(member.file_size for member in archive.infolist())
    if unpacked > LARGEST:
        raise InputError(
            f"{path} would unpack to {unpacked / 2**30:,.0f} GiB, past the limit of "
            f"{LARGEST // 2**30} GiB for a map. Check that it is the right file."
        )
    needed = 2 * unpacked + _GROWTH_OF_TEXT * archive.getinfo(RECORD).file_size
    require_memory(needed, f"Opening {path}", "Open it on a machine with more.")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError(f"{name} is packed by an unknown method")
    with archive.open(member) as file:
        return file.read(member.file_size)


def _with_arrays(value: Any, archive: zipfile.ZipFile, seen: set[str]) -> Any:
    if not isinstance(value, dict):
        return value
    if list(value) != ["array"]:
        return {key: _with_arrays(part, archive, seen) for key, part in value.items()}
    if (name := value["array"]) in seen:
        raise ValueError(f"{name} is named twice")
    seen.add(name)
    # The bytes come first, so that no header can make us allocate what the file does not hold.
    data = io.BytesIO(content := _member(archive, name))
    np.lib.format.read_magic(data)
    shape, by_columns, kind = np.lib.format.read_array_header_1_0(data)
    if by_columns or kind.str not in _TYPES.values():
        raise ValueError(f"{name} is no array of 64-bit numbers")
    cells = np.frombuffer(content, kind, math.prod(shape), data.tell())
    return read_only(cells.reshape(shape).astype(kind.newbyteorder("=")))


def save_map(map: Map, path: str | os.PathLike[str]) -> None:
    """Save a map, with all that `Map.place` needs.

    The file is a ZIP of JSON and NumPy arrays, with no pickle. It holds the labels, the coordinates
    and, for a map of a table, the landmarks' rows of features: all rows, unless the table is large.
    It appears whole or not at all. Costs O(n × dims + landmarks × features).

    Parameters
    ----------
    map : Map
        Any map whose measure is not a function of your own.
    path : str or path
        By custom, a name that ends in ".proxmap". Only an earlier map is replaced.

    Examples
    --------
    >>> import tempfile, proxmap as pm
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pm.save_map(pm.mds(pm.Dissimilarities([3, 4, 5])), f"{folder}/triangle.proxmap")
    ...     pm.load_map(f"{folder}/triangle.proxmap").place([5, 4, 3]).shape
    (1, 2)
    """
    if not isinstance(map, Map):
        raise InputError(f"`save_map` takes a map and then a path, not {type(map).__name__}.")
    record, target = _map_record(map), Path(path)
    try:
        if target.exists() and target.stat().st_size and not starts_like_archive(target):
            raise InputError(f"{target} exists and is no map. Move it, or choose another name.")
        with written_whole(target) as draft, draft.open("wb") as file:
            write_archive(record, file)
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from None


def load_map(path: str | os.PathLike[str]) -> Map:
    """Open a map that `save_map` wrote. It places new objects exactly as the saved one did.

    Nothing in the file is run. The map has its coordinates, figures and notes, but no
    `dissimilarities`, so it cannot be assessed again.

    Parameters
    ----------
    path : str or path

    Returns
    -------
    Map

    Examples
    --------
    >>> import proxmap as pm
    >>> pm.load_map("absent.proxmap")
    Traceback (most recent call last):
    proxmap.errors.InputError: Cannot open absent.proxmap: No such file or directory.
    """
    source = Path(path)
    try:
        is_ours = starts_like_archive(source)
    except OSError as error:
        raise InputError(f"Cannot open {source}: {error.strerror}.") from None
    try:
        return _map_from(read_archive(source, VERSION))
    except InputError:
        raise
    except (ValueError, TypeError, KeyError, IndexError, AttributeError, OverflowError) as error:
        if not is_ours:
            raise InputError(f"{source} is not a map file. Write one with `save_map`.") from None
        raise InputError(
            f"{source} is damaged ({str(error)[:100]}). Copy it again, or save the map anew."
        ) from None


def fingerprint(placer: Placer) -> str:
    """Return a digest that two maps share only if they place every row alike."""
    write_archive(_placer_record(placer), content := io.BytesIO())
    return hashlib.sha256(content.getbuffer()).hexdigest()


def _map_record(fitted: Map) -> dict[str, Any]:
    classical, labels = None, fitted.labels
    if isinstance(fitted, ClassicalMap):
        names = "axis_eigenvalues", "correction", "constant"
        classical = {name: getattr(fitted, name) for name in names}
    unfolding: dict[str, Any] = {}
    if isinstance(fitted, Unfolding):
        unfolding["unfolding"] = _unfolding_record(fitted)
    recipe = None if unfolding else fitted.placer.recipe
    is_new = unfolding or (recipe and (recipe.transform or recipe.orders))
    return {
        "format": _FORMAT,
        "version": 1 if fitted.level in _FIRST_LEVELS and not is_new else 2,
        "method": fitted.method,
        **{name: getattr(fitted, name) for name in _HISTORY},
        "weight_power": fitted.weight_power,
        "fit": asdict(fitted.fit),
        "notes": [[note.code, note] for note in fitted.notes],
        "classical": classical,
        "coordinates": fitted.coordinates,
        "placer": None if unfolding else _placer_record(fitted.placer),
        "labels": None if labels.numbered and not labels.indexed else list(labels),
        **({"index": _index_record(labels.frame_index)} if labels.indexed else {}),
        **unfolding,
        **({"calibrated": True} if not unfolding and _is_traced_on_sample(fitted) else {}),
    }


def _index_record(index: Any) -> dict[str, Any]:
    return {"name": index.name if isinstance(index.name, int | None) else str(index.name)}


def _unfolding_record(fitted: Unfolding) -> dict[str, Any]:
    names = *_OF_AN_UNFOLDING, "gaps", "step", "spearman", "p_values", "mean_places", "curve"
    return {
        **{name: getattr(fitted, name) for name in names},
        "row_labels": list(fitted.row_labels),
        "first_choice_kept": fitted.first_choice_kept.astype(np.int64),
    }


def _placer_record(placer: Placer) -> dict[str, Any]:
    rows = placer.rows
    if placer.recipe and placer.recipe.sparse:
        rows = {"data": rows.data, "indices": rows.indices, "indptr": rows.indptr}
    parts = {name: getattr(placer, name) for name in ("curve", "trilateration", "projection")}
    return {
        **{name: getattr(placer, name) for name in _LANDMARK_ARRAYS},
        "thorough": placer.thorough,
        **{name: part and asdict(part) for name, part in parts.items()},
        "recipe": placer.recipe and placer.recipe.to_record(),
        "rows": rows,
    }


def _map_from(record: dict[str, Any]) -> Map:
    _require(record["format"] == _FORMAT and record["version"] in range(1, VERSION + 1), "format")
    count, dims = record["coordinates"].shape
    labels = _labels_from(record, count)
    fit = Fit(**{field.name: field.type(record["fit"][field.name]) for field in fields(Fit)})  # type: ignore[operator]
    _require(fit.level in TRANSFORMATIONS and fit.ties in TIE_RULES, "fit")
    _require(record["method"] in ("classical", *TRANSFORMATIONS) and dims > 0, "method")
    power = record["weight_power"]
    codes = {code for code, _ in record["notes"]}
    common = {
        "coordinates": _numbers(record, "coordinates", count, dims),
        "labels": labels,
        "method": record["method"],
        "fit": fit,
        **{name: kind(record[name]) for name, kind in _HISTORY.items()},
        "weight_power": None if power is None else float(power),
        "notes": tuple(Note(str(code), str(text)) for code, text in record["notes"]),
        # The format keeps these two as notes.
        **{name: name in codes for name in ("collapsed", "arbitrary")},
    }
    if "unfolding" in record:
        return Unfolding(**common, **_unfolding_from(record["unfolding"], labels))
    common["fitted_placer"] = _placer_from(record["placer"], labels, dims)
    if record["classical"]:
        return ClassicalMap(**common, **record["classical"])
    fitted = Map(**common)
    is_sound = "calibrated" in record or not _is_traced_on_sample(fitted)
    return fitted if is_sound else _mended(fitted)


def _labels_from(record: dict[str, Any], count: int) -> Labels:
    names = record["labels"]
    _require(names is None or len(set(names)) == count, "labels")
    labels = make_labels(names, count)[0]
    if "index" not in record:
        return labels
    _require(isinstance(name := record["index"]["name"], str | int | None), "index")
    index = _SavedIndex(np.array(labels, dtype=np.int64), name)
    counts_rows = np.array_equal(index.values, np.arange(count))
    origin = {"numbered": True, "counted_from": 0} if counts_rows else {}
    return Labels(labels, frame_index=index, spell_index=True, **origin)


def _mended(fitted: Map) -> Map:
    """Calibrate the curve of a map that release 0.1.0 saved, or say that the file cannot."""
    placer, power, fit = fitted.placer, fitted.weight_power, fitted.fit
    curve, points = placer.curve, placer.points
    is_line = len(curve.knots) == 2 and fitted.algorithm == "exact"
    is_unweighted = fit.energy == fit.stress1
    is_complete = is_unweighted and fit.pairs == pair_count(len(points))
    if is_line and (is_complete or not curve.lows[0]):
        curve = calibrated_line(curve, points)
    elif placer.recipe and (is_unweighted or power is not None):
        d = ComputedDissimilarities(Table(points), placer.recipe, placer.rows, ())
        curve = calibrated(curve, WeightedPairs(d, chosen_weights(d, power)), points)
    else:
        text = (
            "This map was saved by release 0.1.0 without the pairs that fix its scale. If its "
            "stress is high, new objects land too far in or out: fit it and save it again."
        )
        return replace(fitted, notes=(*fitted.notes, Note("uncalibrated", text)))
    return replace(fitted, fitted_placer=replace(placer, curve=curve))


def _is_traced_on_sample(fitted: Map) -> bool:
    return fitted.method != "classical" and len(fitted.placer.landmarks) > TRACED_OBJECTS


def _unfolding_from(record: dict[str, Any], labels: Labels) -> dict[str, Any]:
    people, curve = len(record["row_labels"]), record["curve"]
    _require(0 < people < len(labels), "row_labels")
    _require(record["best"] in BEST and 0 <= record["penalty"] <= 1, "unfolding")
    _require(record["conditionality"] == CONDITIONALITIES[curve is not None], "conditionality")
    _require((gaps := record.get("gaps", "unknown")) in GAPS, "gaps")
    _require(0 < (step := float(record.get("step", 1))) < np.inf, "step")
    if curve is not None:
        knots = _numbers(record, "curve", 2, max(1, curve.shape[1]))[0]
        _require((np.diff(knots) > 0).all(), "curve")
    # These are NaN for people without a preference.
    for name in "spearman", "p_values":
        _require(record[name].shape == (people,) and np.isfinite(record[name]).any(), name)
    return {
        **{name: kind(record[name]) for name, kind in _OF_AN_UNFOLDING.items()},
        **{name: record[name] for name in ("spearman", "p_values", "curve")},
        "gaps": gaps,
        "step": step,
        "row_labels": make_labels(record["row_labels"], people)[0],
        "column_labels": Labels(labels[people:]),
        "first_choice_kept": _numbers(record, "first_choice_kept", people, kind="i") > 0,
        "mean_places": _numbers(record, "mean_places", len(labels) - people),
    }


def _placer_from(record: dict[str, Any], labels: Labels, dims: int) -> Placer:
    """Check every shape and index, since the kernels check none."""
    count = len(record["landmarks"])
    landmarks = _numbers(record, "landmarks", count, kind="i")
    _require(0 <= landmarks.min() <= landmarks.max() < len(labels), "landmarks")
    ends = _numbers(record, "cell_ends", len(record["cell_ends"]), kind="i")
    _require(ends[0] == 0 and ends[-1] == count and (ends[1:] > ends[:-1]).all(), "cell_ends")
    _require(len(ends) <= 1024 and (_numbers(record, "masses", count) > 0).all(), "masses")
    recipe = record["recipe"] and Recipe.from_record(record["recipe"])
    trilateration = projection = None
    if part := record["trilateration"]:
        trilateration = Trilateration(_numbers(part, "radii", count), float(part["shift"]))
    if part := record["projection"]:
        _require(bool(trilateration) and not recipe.sparse, "projection")
        width = recipe.preparer.width
        projection = Projection(
            _numbers(part, "centre", width), _numbers(part, "loadings", dims, width)
        )
    return Placer(
        labels=labels,
        landmarks=landmarks,
        cell_ends=ends,
        points=_numbers(record, "points", count, dims),
        masses=record["masses"],
        signatures=_numbers(record, "signatures", count),
        origin=_numbers(record, "origin", dims),
        axes=_numbers(record, "axes", dims, dims),
        curve=_curve_from(record["curve"]),
        thorough=bool(record["thorough"]),
        recipe=recipe or None,
        rows=_rows_from(record["rows"], recipe, count) if recipe else None,
        trilateration=trilateration,
        projection=projection,
    )


def _curve_from(record: dict[str, Any]) -> Curve:
    knots, lows, highs = (
        _numbers(record, x, len(record["knots"])) for x in ("knots", "lows", "highs")
    )
    slack, power, closest = (float(record[name]) for name in ("slack", "power", "closest"))
    _require(len(knots) > 1 and knots[0] == 0 and (np.diff(knots) > 0).all(), "knots")
    _require(0 <= slack < 1 and abs(power) <= MOST_POWER and 0 <= closest < np.inf, "curve")
    return Curve(knots, lows, highs, slack, power, closest)


def _rows_from(rows: Any, recipe: Recipe, count: int) -> Any:
    if not recipe.sparse:
        _require(rows.shape == (count, recipe.preparer.width) and rows.dtype.kind == "f", "rows")
        return rows
    from scipy.sparse import csr_array

    _require(rows["data"].dtype.kind == "f", "rows")
    cells = rows["data"], rows["indices"], rows["indptr"]
    matrix = csr_array(cells, shape=(count, len(recipe.weights)), copy=True)
    matrix.check_format()
    return matrix


def _numbers(record: dict[str, Any], name: str, *shape: int, kind: str = "f") -> Any:
    array = record[name]
    _require(array.shape == shape and array.dtype.kind == kind and np.isfinite(array).all(), name)
    return array


def _require(holds: Any, name: str) -> None:
    if not holds:
        raise ValueError(f"its entry {name!r} does not fit the rest")
