"""The distance matrices of MEGA and NEXUS, which list their cells after a few declarations."""

import re

from proxmap.core.result import Note
from proxmap.errors import InputError
from proxmap.io.cells import AFFIXED, NUMBER, SIGN, classify, tidy
from proxmap.io.matrix import RawMatrix, empty_square, mirror_gaps

# A quoted name, a comment, the end of a command, or a word.
_TOKEN = re.compile(r"'(?:[^']|'')*'|\[[^\[\]]*\]|[;=]|[^\s\[\];=]+")


def mega_matrix(text: str) -> RawMatrix:
    """Read a MEGA file of distances: names that start with #, then a triangle."""
    side = "upper" if re.search(r"(?i)DataFormat\s*=\s*upper", text) else "lower"
    is_sequences = re.search(r"(?i)DataType\s*=\s*(?!dist)\w", text)
    body = re.sub(r"(?im)\A\s*#mega|![^;!]*;|^\s*title\b.*|\[[^\[\]]*\]|_?\{[^{}]*\}", " ", text)
    words = body.split()
    labels = [word[1:] for word in words if word.startswith("#")]
    if is_sequences or len(labels) < 2:
        raise _no_distances("MEGA")
    cells = [word for word in words if not word.startswith("#")]
    return _matrix("MEGA", cells, len(labels), labels, side, has_diagonal=False)


def nexus_matrix(text: str) -> RawMatrix:
    """Read the DISTANCES block of a NEXUS file."""
    commands = _commands(text)
    if (cells := commands.get(("distances", "matrix"))) is None:
        raise _no_distances("NEXUS")

    def declared(command: str) -> list[str]:
        return commands.get(("distances", command)) or commands.get(("taxa", command), [])

    form = " ".join(declared("format")).lower().replace(" = ", "=")
    size = re.search(r"(?i)ntax = (\d{1,7})", " ".join(declared("dimensions")))
    labels = declared("taxlabels")
    if re.search(r"interleave(?!=no)", form) or not (size or labels):
        raise InputError(
            "The NEXUS matrix is interleaved, or does not give NTAX. Export it as a plain matrix."
        )
    side = found[1] if (found := re.search(r"triangle=(upper|both)", form)) else "lower"
    return _matrix(
        "NEXUS",
        cells,
        int(size[1]) if size else len(labels),
        None if not re.search(r"no ?labels|labels=no", form) else labels,
        side,
        has_diagonal=not re.search(r"no ?diagonal|diagonal=no", form),
    )


def _commands(text: str) -> dict[tuple[str, str], list[str]]:
    """Return the words of each command, by its block and name."""
    commands: dict[tuple[str, str], list[str]] = {}
    block, words = "", list[str]()
    for token in _TOKEN.findall(text)[1:]:
        if token == ";" and words:
            name, *rest = words
            block = "".join(rest).lower() if name.lower() == "begin" else block
            commands.setdefault((block, name.lower()), rest)
            words = []
        elif token[0] == "'":
            words.append(token[1:-1].replace("''", "'"))
        elif token[0] not in "[;":
            words.append(token)
    return commands


def _no_distances(name: str) -> InputError:
    return InputError(
        f"This {name} file holds no matrix of distances. Compute one from its sequences or trees, "
        "and export that."
    )


def _matrix(
    name: str, cells: list[str], count: int, labels: list[str] | None, side: str, has_diagonal: bool
) -> RawMatrix:
    """Fill the square row by row. Where `labels` is None, each row starts with its own."""
    wanted = count * (count - 1) // (1 if side == "both" else 2)
    wanted += count * (has_diagonal + (labels is None))
    if len(cells) != wanted or count < 2:
        raise InputError(
            f"The {name} matrix of {count:,} objects should have {wanted:,} entries, but has "
            f"{len(cells):,}. Look for a missing row or cell."
        )
    square, rest, names = empty_square(count), iter(cells), list(labels or [])
    for row in range(count):
        if labels is None:
            names.append(next(rest))
        for column in range(row if side == "upper" else 0, row + 1 if side == "lower" else count):
            if has_diagonal or column != row:
                kind, square[row, column] = classify(cell := next(rest))
                if kind != SIGN and not NUMBER <= kind < AFFIXED and cell != "n/c":
                    raise InputError(
                        f"{cell[:60]!r} in row {row + 1} of the {name} matrix is not a number. "
                        "Correct it, or write ? for a missing pair."
                    )
    mirror_gaps(square)
    note = Note("format", f"Read as a {name} matrix.")
    return RawMatrix(square, list(map(tidy, names)) or None, [note])
