"""From bytes to text."""

import codecs
import mmap

from proxmap.core.result import Note
from proxmap.errors import InputError

Bytes = bytes | mmap.mmap

# With every encoding in the running, short Portuguese labels come out as Big5.
_ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1250", "cp1251", "cp1252", "cp1253", "cp1254", "cp1257", "koi8-r", "cp866", "iso-8859-2"),
    *("cp932", "cp949", "gb18030"),
)
_SAMPLE_BYTES = 2**22


def guess_encoding(data: Bytes) -> str:
    """Name the encoding of a file."""
    import chardet

    found = chardet.detect(
        data[:_SAMPLE_BYTES],
        max_bytes=_SAMPLE_BYTES,
        include_encodings=_ENCODINGS,
        compat_names=False,
    )
    if found["encoding"] is None:
        raise InputError(
            "This is not text, a workbook (xlsx, xls, ods), Parquet or .npy. Unpack it or save it "
            "in one of those forms; if it is text, name its `encoding`."
        )
    return found["encoding"]


def is_utf8(encoding: str) -> bool:
    """Whether an encoding is UTF-8, with or without a byte-order mark."""
    return codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii")


def encoding_notes(encoding: str) -> list[Note]:
    """Own up to a guess other than UTF-8."""
    text = f"The text was read as {encoding}; if letters look wrong, set `encoding`."
    return [] if is_utf8(encoding) else [Note("encoding", text)]


def decode(data: bytes, encoding: str) -> str:
    """Return the text, without a byte-order mark."""
    try:
        return data.decode(encoding).removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Line {line:,} is not {encoding} text. Set `encoding`, or save the file as UTF-8."
        ) from None
