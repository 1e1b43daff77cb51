"""The findings on groups, in a few sentences."""

from typing import TYPE_CHECKING

import numpy as np

from proxmap.clustering.balls import BallGrouping
from proxmap.clustering.search import only_peels, small_groups
from proxmap.core.arrays import tie_ranks
from proxmap.core.phrases import joined
from proxmap.errors import counted

if TYPE_CHECKING:
    from proxmap.clustering.findings import GroupFindings

INDISTINCT = "The groups are not clearly distinct."

# With fewer objects, finding no distinct groups says little.
_FEW_OBJECTS = 10
_NAMED = 5
_TELLING_SHARE = 0.25


def verdict(found: "GroupFindings") -> tuple[str, ...]:
    """Say whether there are groups, what the chosen ones are, and which objects lie apart."""
    n = len(found.grouping.labels)
    if n == 1:
        return ("There is only one object, so there is nothing to group.",)
    if found.tree.parts == 1 and found.tree.length == 0:
        return (f"All {n:,} objects are identical, so they form one group.",)
    sentences = _requested(found) if found.requested else _searched(found)
    if found.tree.parts > 1:
        parts = f"Missing pairs split the objects into {found.tree.parts:,} parts"
        return (f"{parts} that cannot be compared with each other.", *sentences[:2])
    return tuple(sentences)


def _searched(found: "GroupFindings") -> list[str]:
    n, sizes = len(found.grouping.labels), _sizes(found)
    who = f"{'other ' if found.outliers else ''}{n - len(found.outliers):,} objects"
    outliers = [_outliers(found)] if found.outliers else []
    if found.structure == "clear":
        groups = f"fall into {len(sizes):,} distinct groups {_of(sizes)} ({_figures(found)})"
        return [*outliers, f"The {who} {groups}.", *_features(found)]
    if found.structure == "weak":
        hint = f"a hint of {len(sizes):,} groups {_of(sizes)} ({_figures(found)})"
        doubt = "For groups of this size and shape, chance could leave such gaps."
        return [*outliers, f"The {who} show no clear group structure, only {hint}.", doubt]
    if n < _FEW_OBJECTS:
        absent = f"No clear groups were found, but {n} objects are too few to rule them out"
    else:
        absent = f"The {who} show no clear group structure in the dendrite"
    if len(sizes) <= found.tree.parts or n < 4:
        return [*outliers, f"{absent}."]
    best = f"the best cut, into {len(sizes):,} groups {_of(sizes)} ({_figures(found)})"
    overlap = ["Groups that overlap are not ruled out."] * (n >= _FEW_OBJECTS)
    return [*outliers, f"{absent}; {best}, may be only a convenient division.", *overlap]


def _requested(found: "GroupFindings") -> list[str]:
    grouping = found.grouping
    balls = isinstance(next(c.grouping for c in found.candidates if c.chosen), BallGrouping)
    subject = "The requested balls give" if balls else "The requested cut of the dendrite gives"
    if len(grouping.names) == 1:
        return [f"{subject} a single group."]
    sizes = sorted(grouping.sizes.tolist(), reverse=True)
    first = f"{subject} {len(sizes):,} groups {_of(sizes)} ({_figures(found)})."
    if found.outliers and len(_sizes(found)) == 1:
        remedy = "" if balls else "; `min_size` looks past such outliers"
        return [first, f"That only sets apart {_names(found.outliers)}{remedy}."]
    judged = {
        "clear": "The groups are distinct",
        "weak": "Only some of the neighbouring groups could be shown to be distinct",
        "none": "No two neighbouring groups could be shown to be distinct",
    }[found.structure]
    aside = f", leaving aside {_names(found.outliers)}" if found.outliers else ""
    return [first, f"{judged}{aside}.", *_features(found)]


def _outliers(found: "GroupFindings") -> str:
    names, one = _names(found.outliers), len(found.outliers) == 1
    default = found.candidates[0].grouping
    peeled = np.count_nonzero(small_groups(found.grouping.sizes))
    if only_peels(default.sizes) and peeled == len(default.names) - 1:
        gap = ", at no clear gap" if "no-clear-gap" in (n.code for n in default.notes) else ""
        return f"The default cut of the dendrite only sets apart {names}{gap}."
    return f"The dendrite sets apart {names} as {'an outlier' if one else 'outliers'}."


def _sizes(found: "GroupFindings") -> list[int]:
    """Return the sizes of the groups that are not outliers."""
    sizes = found.grouping.sizes
    return sorted(sizes[~small_groups(sizes)].tolist(), reverse=True)


def _of(sizes: list[int]) -> str:
    if sizes[0] == sizes[-1]:
        return f"of {sizes[0]:,} each"
    if len(sizes) > _NAMED + 1:
        return f"of {sizes[-1]:,} to {sizes[0]:,}"
    return f"of {joined([f'{size:,}' for size in sizes])}"


def _figures(found: "GroupFindings") -> str:
    about = "about " if found.assessment.sampled else ""
    text = f"mean silhouette {about}{round(found.assessment.silhouette, 2) + 0:.2f}"
    if found.sample is None:
        return text
    return f"{text}; found in a sample of {len(found.sample):,}, the rest assigned"


def _features(found: "GroupFindings") -> list[str]:
    shares, columns = found.variance_shares, found.assessment.columns
    if shares is None or len(shares) < 2:
        return []
    best = np.argsort(-tie_ranks(np.nan_to_num(shares)), kind="stable")[:3]
    best = best[shares[best] >= _TELLING_SHARE]
    if not len(best):
        return []
    percents = joined([f"{min(shares[i], 0.99 if shares[i] < 1 - 1e-9 else 1):.0%}" for i in best])
    return [
        f"The groups differ most in {joined([columns[i] for i in best])}, accounting for "
        f"{percents} of {'its' if len(best) == 1 else 'their'} variance."
    ]


def _names(labels: tuple[str, ...]) -> str:
    shown = list(labels[:_NAMED])
    kind = ("object " if len(labels) == 1 else "objects ") if all(map(str.isdigit, shown)) else ""
    more = [counted(len(labels) - _NAMED, "other")] if len(labels) > _NAMED else []
    return kind + joined(shown + more)
