"""The container of a map file: a ZIP of one JSON record and the NumPy arrays that it names."""

import io
import json
import math
import zipfile
import zlib
from pathlib import Path
from typing import IO, Any

import numpy as np

from proxmap.errors import InputError
from proxmap.runtime.memory import require_memory

RECORD = "proxmap.json"
#: The most bytes that a file may unpack to.
LARGEST = 16 * 2**30
_TYPES = {"f": "<f8", "i": "<i8"}
# Text becomes Python objects of about this many times its size.
_GROWTH_OF_TEXT = 30
_BROKEN = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, NotImplementedError, RuntimeError)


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
    return cells.reshape(shape).astype(kind.newbyteorder("="))
