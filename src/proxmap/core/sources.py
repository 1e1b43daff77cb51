"""Several people's dissimilarities of the same objects."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.frames import is_frame
from proxmap.core.labels import Labels, make_labels
from proxmap.core.matrices import pair_count, upper_triangle
from proxmap.core.memory import require_memory
from proxmap.core.result import Frozen, Note, Result, withdrawn
from proxmap.errors import InputError, counted, listed, located


class Sources(Frozen, Result):
    """A matrix from each of several sources, such as respondents, aligned by label.

    Costs 8 bytes for each pair and source.

    Parameters
    ----------
    matrices : sequence of matrices, or mapping of source name to matrix
        Anything that `Dissimilarities` accepts. A source may lack pairs or whole objects.
    notes : sequence of Note, optional
        How they were read.

    Attributes
    ----------
    names : sequence of str
        The sources.
    labels : sequence of str
        Every object that any source has.
    values : ndarray of shape (sources, pairs)
        Each source's upper triangle, with NaN for its gaps.

    Examples
    --------
    >>> import proxmap as pm
    >>> mean = pm.Sources({"first": [1, 2, 3], "second": [3, None, 5]}).mean()
    >>> mean.condensed(), mean.weights
    (array([2., 2., 4.]), array([2., 1., 2.]))
    """

    names: Labels
    labels: Labels
    values: Floats
    notes: tuple[Note, ...]

    def __init__(
        self, matrices: Iterable[Any] | Mapping[Any, Any], *, notes: Iterable[Note] = ()
    ) -> None:
        if is_frame(matrices):
            raise InputError(
                "A data frame is no list of sources. Give one matrix from each, or pass a long "
                "table of ratings to the method as it is."
            )
        given = list(matrices.values() if isinstance(matrices, Mapping) else matrices)
        if not given:
            raise InputError("There are no sources. Give at least one matrix.")
        names, _ = make_labels(matrices if isinstance(matrices, Mapping) else None, len(given))
        checked = [_checked(name, matrix) for name, matrix in zip(names, given, strict=True)]
        if all(matrix.labels.numbered and len(matrix) == len(checked[0]) for matrix in checked):
            # Arrays count their rows from 1, and pandas from 0.
            checked = [matrix._with(labels=checked[0].labels) for matrix in checked]
        labels = Labels(dict.fromkeys(label for matrix in checked for label in matrix.labels))
        if any(matrix.labels.numbered and matrix.labels != labels for matrix in checked):
            raise InputError("The sources differ in their objects, so each needs `labels`.")
        pairs = pair_count(len(labels))
        require_memory(16 * len(given) * pairs, "Holding every source", "Map their mean instead.")
        values = np.empty((len(given), pairs))
        for row, matrix in zip(values, checked, strict=True):
            square = np.full((len(labels), len(labels)), np.nan)
            where = [labels.positions[label] for label in matrix.labels]
            square[np.ix_(where, where)] = matrix.square()
            row[:] = upper_triangle(square)
        notes = (*notes, *_shared_notes(names, checked, labels))
        self._fix(names=names, labels=labels, values=values, notes=notes)

    def __len__(self) -> int:
        return len(self.names)

    def __getitem__(self, position: int) -> Dissimilarities:
        return Dissimilarities(self.values[position], self.labels)

    def mean(self) -> Dissimilarities:
        """Return each pair's mean over the sources, weighted by its number of ratings."""
        values = self.values[self.names.order]
        ratings = np.count_nonzero(~np.isnan(values), axis=0)
        with np.errstate(invalid="ignore"):
            means = np.nansum(values, axis=0) / ratings
        equal = ratings.min(initial=len(self)) == ratings.max(initial=0)
        text = f"The dissimilarities are the means of {counted(len(self), 'source')}" + (
            "." if equal else "; each pair is weighted by its number of ratings."
        )
        notes = (*self.notes, Note("mean-of-sources", text))
        return Dissimilarities(means, self.labels, weights=None if equal else ratings, notes=notes)

    def summary(self) -> str:
        """Give the numbers of sources and objects, and the share of gaps."""
        gaps = np.isnan(self.values).sum() / max(1, self.values.size)
        sizes = f"{counted(len(self), 'source')} of {counted(len(self.labels), 'object')}"
        return sizes + (f", {gaps:.0%} of the ratings missing" if gaps else "")

    def to_dict(self) -> dict[str, Any]:
        """Return the ratings as a long table."""
        source, pair = np.nonzero(~np.isnan(self.values))
        first, second = np.triu_indices(len(self.labels), 1)
        return {
            "source": [self.names[position] for position in source],
            "a": [self.labels[position] for position in first[pair]],
            "b": [self.labels[position] for position in second[pair]],
            "dissimilarity": self.values[source, pair],
        }


def _checked(name: str, matrix: Any) -> Dissimilarities:
    with located(f"Source {name}"):
        return matrix if isinstance(matrix, Dissimilarities) else Dissimilarities(matrix)


def _shared_notes(names: Labels, checked: list[Dissimilarities], labels: Labels) -> list[Note]:
    """Say each kind of note once, however many sources have it."""
    # One person's ratings on a short scale often break it.
    said = [withdrawn(matrix.notes, "triangle-inequality") for matrix in checked]
    notes = [note for note in said[0] if all(note in own for own in said)]
    by_code: dict[str, dict[str, Note]] = {}
    for name, own in zip(names, said, strict=True):
        for note in own:
            if note not in notes:
                by_code.setdefault(note.code, {})[name] = note
    for code, found in by_code.items():
        name, note = next(iter(found.items()))
        alike = f" (and likewise {len(found) - 1:,} more)" if len(found) > 1 else ""
        notes.append(Note(code, f"Source {name}{alike}: {note}"))
    rare = [x for x in labels if sum(x in matrix.labels.positions for matrix in checked) == 1]
    if rare and len(checked) > 1:
        text = f"Only one source has {listed(rare)}. Check that the sources spell labels alike."
        notes.append(Note("rare-labels", text))
    return notes
