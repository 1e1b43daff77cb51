"""What the app calls the options and their values. Whatever is not here goes by its own name."""

import re

from proxmap.errors import MENTION
from proxmap.options import Settings

#: The choices that are not folded away.
COMMON = "kind", "method", "dims", "measure", "groups", "by", "rank", "costs"

_TITLES = {
    "method": "Kind of map",
    "dims": "Number of axes",
    "measure": "How objects differ",
    "groups": "Number of groups",
    "grouping": "Way of grouping",
    "by": "Compare by",
    "rank": "Rank the objects",
    "costs": "Less is better in",
    "missing": "Empty cells",
    "kind": "What the file holds",
    "header": "Row of headings",
    "label_column": "Column of labels",
    "decimal": "Decimal mark",
    "where": "Only rows with",
    "na_values": "Codes for missing",
    "transpose": "Objects are in columns",
    "similarity": "Similarities",
    "top": "Top of the scale",
    "asymmetry": "Unequal halves",
    "best": "Which end is best",
    "standardize": "Common scale",
    "p": "Minkowski's p",
    "max_iter": "Most steps",
    "tol": "Tolerance",
    "min_size": "Smallest group",
    "min_prevalence": "Least prevalence",
    "min_variation": "Least variation",
    "units": "Rows that belong together",
    "hide_labels": "No names on maps",
    "hide_captions": "No titles or captions",
    "drop": "Drop features",
    "csv_style": "CSV separator",
}

#: Values in plain words. For an option that takes any text or number, these are its suggestions.
VALUES = {
    "method": {
        "ratio": "Ratio: keep the distances",
        "ordinal": "Ordinal: keep their order (NMDS)",
        "classical": "Classical (PCoA)",
        "interval": "Interval: allow an offset",
        "spline": "Spline: allow a smooth curve",
    },
    "dims": {"1": "1", "2": "2", "3": "3", "auto": "As many as the data need"},
    "measure": {
        "euclidean": "Straight-line (Euclidean)",
        "manhattan": "Sum of differences (Manhattan)",
        "braycurtis": "Abundances (Bray-Curtis)",
        "jaccard": "Present or absent (Jaccard)",
        "gower": "Numbers and categories (Gower)",
        "correlation": "Shape of profile (correlation)",
    },
    "missing": {
        "drop-rows": "Leave out rows with gaps",
        "drop-columns": "Leave out columns with gaps",
        "mean": "Fill in the column's mean",
        "pairwise": "Use the cells that are there",
        "zero": "A blank means zero",
    },
    "kind": {
        "table": "A row for each object",
        "long": "A row for each value",
        "matrix": "A matrix of all pairs",
        "pairs": "A row for each pair",
        "questionnaire": "A questionnaire: map its items",
        "sorts": "A card sort",
    },
    "similarity": {
        "subtract": "Yes: subtract from the top",
        "correlation": "Yes: they are correlations",
        "cooccurrence": "Yes: counts of being together",
        "sqrt": "Yes: root of the shortfall",
        "reciprocal": "Yes: take the reciprocal",
        "log": "Yes: take the logarithm",
        "none": "No: large means unlike",
    },
    "asymmetry": {
        "mean": "The mean of both cells",
        "lower": "The lower triangle",
        "upper": "The upper triangle",
    },
    "best": {"low": "Low numbers are best", "high": "High numbers are best"},
    "decimal": {"point": "A point, as in 1.5", "comma": "A comma, as in 1,5"},
    "separator": {"comma": "Commas", "semicolon": "Semicolons", "tab": "Tabs", "space": "Spaces"},
    "constraint": {"sphere": "A sphere or circle"},
}

#: The roles that a click can give, and what each means.
ROLES = {
    "label": "Names the objects.",
    "object": "Is a point on the map.",
    "feature": "Shapes the map. In a ranking, more is better.",
    "cost": "Shapes the map. Asks for a ranking, in which less is better.",
    "group": "Colours the map, and its groups are tested for a difference.",
    "period": "Says which year or wave a row belongs to.",
    "text": "Is kept beside the map, and does not shape it.",
    "variable": "Is fitted onto the finished map, and does not shape it.",
    "headings": "Names the columns.",
    "left out": "Takes no part.",
}

_FOR_PROGRAMS = re.compile(r"(?<=\. )In Python, [^.]*\. | or pass `\w+`(?=\.)")
_SET_TO = re.compile(r"`(\w+)` to ([\w-]+)(?=[.,;]| if | and | to |$)")
_OR_TO = re.compile(r"(`(\w+)` to [^.`]*, or to )([\w-]+)")


def title(name: str) -> str:
    """Return the title of an option's field."""
    return _TITLES.get(name, name.replace("_", " ").capitalize())


def plain(name: str, word: str) -> str:
    """Return a value of an option in plain words."""
    return VALUES.get(name, {}).get(word, word)


def as_titles(text: str) -> str:
    """Rewrite the Python names in a message as the app's fields show them.

    Examples
    --------
    >>> as_titles("Set `missing` to zero, or see `header`.")
    'Set “Empty cells” to “A blank means zero”, or see “Row of headings”.'
    """

    def value(found: re.Match[str]) -> str:
        words = VALUES.get(found[1], {}).get(found[2])
        return f"`{found[1]}` to “{words}”" if words else found[0]

    def other(found: re.Match[str]) -> str:
        words = VALUES.get(found[2], {}).get(found[3])
        return f"{found[1]}“{words}”" if words else found[0]

    def option(found: re.Match[str]) -> str:
        if found[1] not in Settings.options and found[1] not in _TITLES:
            return found[0]
        return f"“{title(found[1])}”" + (f" {found[2]}" if found[2] not in (None, "True") else "")

    text = _OR_TO.sub(other, _FOR_PROGRAMS.sub("", text))
    return MENTION.sub(option, _SET_TO.sub(value, text))
