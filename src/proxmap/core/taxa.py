"""Calling taxa by their taxonomy, where a table has one beside their codes."""

import re
from collections.abc import Mapping, Sequence
from hashlib import md5

from proxmap.core.result import Note

_LINEAGE = re.compile(r"(consensus[ _]?)?(taxonomy|lineage)|taxon")
_RANKS = ("domain", "kingdom", "phylum", "class", "order", "family", "genus", "species")
# Greengenes' g__, SILVA's D_5__, UNITE's and SINTAX's g:, and a classifier's confidence (97).
_MARKS = re.compile(r"^(?:D_\d+__|[a-z]?__|[a-z]:)|\(\d[\d.]*\)$")
_NO_NAME = re.compile(
    r"n/?a|nan|none|sp\.?|.*(unclassified|unassigned|unidentified|unknown|uncultured|metagenome|"
    r"incertae).*",
    re.IGNORECASE,
)
_HASH = re.compile(r"[0-9a-f]{32,}|[ACGT]{32,}")
# Enough of a hash to find it again, and to tell apart the taxa of one genus.
_SHOWN = 8


def name_taxa(
    codes: Sequence[str], texts: Mapping[str, Sequence[str]]
) -> tuple[list[str], list[Note]]:
    """Call each taxon by its lowest named rank and its code, if `texts` hold a taxonomy.

    That is one column of lineages, or a column for each of two or more ranks.
    """
    columns = {name.strip().lower(): cells for name, cells in texts.items()}
    lineages = next((cells for name, cells in columns.items() if _LINEAGE.fullmatch(name)), None)
    if lineages is None and len(ranks := [columns[x] for x in _RANKS if x in columns]) > 1:
        lineages = [";".join(cells) for cells in zip(*ranks, strict=True)]
    names = list(map(_name, codes, lineages)) if lineages else list(codes)
    if names == list(codes):
        return names, []
    text = f"Taxa are called by their taxonomy and their code, as {names[0]!r} is."
    return names, [Note("taxonomy", text)]


def _name(code: str, lineage: str) -> str:
    ranks = [_MARKS.sub("", rank.strip(" \"'")) for rank in re.split(r"[;|]", lineage)]
    named = [rank.replace("_", " ") for rank in ranks if rank and not _NO_NAME.fullmatch(rank)]
    name = named[-1] if named else "Unassigned"
    if len(named) > 1 and name[0].islower():  # a species' epithet, without its genus
        name = f"{named[-2]} {name}"
    if _HASH.fullmatch(code):
        # Sequences begin alike, so they are known by their hash, as in QIIME 2.
        whole = md5(code.encode(), usedforsecurity=False).hexdigest() if code.isupper() else code
        return f"{name} ({whole[:_SHOWN]})"
    # A code without a number is a name already.
    return f"{name} ({code})" if any(map(str.isdigit, code)) and named else code
