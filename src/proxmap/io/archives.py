"""Compressed files, ZIP archives and QIIME 2 artifacts: the one file that each holds."""

import bz2
import gzip
import io
import lzma
import re
import zipfile
import zlib
from typing import IO

from proxmap.core.memory import require_memory
from proxmap.errors import InputError, listed
from proxmap.io.options import FILE_BYTES, USE_PARQUET
from proxmap.io.text import Bytes
from proxmap.io.workbook import ZIP_MAGIC

_CODECS = {rb"\x1f\x8b": gzip.open, rb"BZh[1-9]1AY&SY": bz2.open, rb"\xfd7zXZ": lzma.open}
_DAMAGE = (OSError, EOFError, RuntimeError, zlib.error, lzma.LZMAError, zipfile.BadZipFile)
_WORKBOOK_PART = re.compile(r"\[Content_Types\]\.xml|mimetype|content\.xml|xl/.*")
_ARTIFACT_PART = re.compile(r"[^/]+/metadata\.yaml")
_ARTIFACT_DATA = re.compile(r"[^/]+/data/(feature-table\.biom|distance-matrix\.tsv)")
# Folders, and what macOS adds to an archive.
_NO_FILE = re.compile(r".*/|__MACOSX/.*|(.*/)?\.DS_Store")
# A download may be compressed once more on its way, but an archive can be made to hold itself.
_MOST_LAYERS = 3
# A stream's size is checked after each piece of this size.
_CHUNK_BYTES = 2**24


def check_size(size: int, what: str = "The file") -> None:
    """Refuse a file that is past the limit, or that would not fit in memory."""
    if size > FILE_BYTES:
        raise InputError(
            f"{what} is larger than the limit of {FILE_BYTES / 2**30:g} GiB. {USE_PARQUET}"
        )
    require_memory(2 * size, "Reading the file", USE_PARQUET)


def read_stream(stream: IO[bytes], what: str = "The file") -> bytes:
    """Read to the end, or until the limit is passed."""
    chunks: list[bytes] = []
    while chunk := stream.read(_CHUNK_BYTES):
        chunks.append(chunk)
        check_size(sum(map(len, chunks)), what)
    return b"".join(chunks)


def unpacked(data: Bytes) -> Bytes:
    """Return the file inside, or `data` itself if it is not packed."""
    for _ in range(_MOST_LAYERS + 1):
        try:
            if (stream := _inner_stream(data)) is None:
                return data
            with stream:
                data = read_stream(stream, "Unpacked, the file")
        except _DAMAGE as error:
            raise InputError(
                f"The compressed file cannot be unpacked ({error!s:.100}). Get a new copy, or "
                "unpack it yourself."
            ) from None
    raise InputError("The file is compressed over and over. Unpack it first.")


def _inner_stream(data: Bytes) -> IO[bytes] | None:
    for signature, opener in _CODECS.items():
        if re.match(signature, data[:10]):
            return opener(io.BytesIO(data))  # type: ignore[operator]
    if data[: len(ZIP_MAGIC)] != ZIP_MAGIC:
        return None
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
    except (*_DAMAGE, ValueError):
        return None  # Most are workbooks, whose reader reports the damage.
    names = [name for name in archive.namelist() if not _NO_FILE.fullmatch(name)]
    if any(map(_WORKBOOK_PART.fullmatch, names)):
        return None
    if any(map(_ARTIFACT_PART.fullmatch, names)):
        names = list(filter(_ARTIFACT_DATA.fullmatch, names))
        if not names:
            raise InputError(
                "This QIIME 2 file holds no feature table or distance matrix. Name one that does."
            )
    if len(names) != 1:
        raise InputError(
            f"This is no workbook but a ZIP archive of {len(names):,} files: {listed(names)}. "
            "Unpack it, and name the one to read."
        )
    member = archive.getinfo(names[0])
    # zipfile unpacks any other method without a bound, whatever size the archive declares.
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise InputError("This ZIP archive is packed by an unusual method. Unpack it first.")
    check_size(member.file_size, "Unpacked, the file")
    return archive.open(member)
