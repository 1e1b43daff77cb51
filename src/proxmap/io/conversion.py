"""From the squares that files give to dissimilarities, of one source or of several."""

from collections import Counter

import numpy as np

from proxmap.core.dissimilarities import (
    Dissimilarities,
    from_similarities,
    largest_similarity,
)
from proxmap.core.labels import make_labels
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.errors import InputError, counted
from proxmap.io.matrix import RawMatrix
from proxmap.io.options import Options, choose_many


def convert(matrices: list[RawMatrix], options: Options) -> Dissimilarities | Sources:
    """Apply the options for matrices, to all sources alike."""
    matrices = _without_excluded(matrices, options)
    if len(matrices) == 1:
        return _dissimilarities(matrices[0], options, options.top, matrices[0].notes)
    everywhere = Counter(note for matrix in matrices for note in set(matrix.notes))
    notes = [note for note in matrices[0].notes if everywhere[note] == len(matrices)]
    top = options.top
    if options.similarity == "subtract" and top is None:
        # One scale for all: a respondent who never ticks the top must not be shifted.
        top = max(largest_similarity(matrix.square) for matrix in matrices)
        text = f"The top of the scale is taken as {top:g}, the largest rating; see `top`."
        notes.append(Note("top", text))
    if any(matrix.weights is not None for matrix in matrices):
        notes.append(Note("weights-unused", "With several sources, the weights are not used."))
    names, _ = make_labels([matrix.source for matrix in matrices], len(matrices))
    converted = {}
    for name, matrix in zip(names, matrices, strict=True):
        try:
            own = [note for note in matrix.notes if note not in notes]
            converted[name] = _dissimilarities(matrix, options, top, own)
        except InputError as error:
            raise InputError(f"Source {name}: {error}") from None
    # The conversion is the same for all, and is said once.
    notes += {note for d in converted.values() for note in d.notes if note.code == "similarities"}
    for name, d in converted.items():
        converted[name] = d.replace(notes=(note for note in d.notes if note not in notes))
    return Sources(converted, notes=notes)


def _dissimilarities(
    matrix: RawMatrix, options: Options, top: float | None, notes: list[Note]
) -> Dissimilarities:
    square = matrix.square.T if options.transpose else matrix.square
    if options.similarity is None:
        found = Dissimilarities(square, matrix.labels, asymmetry=options.asymmetry)
    else:
        found = from_similarities(
            square, options.similarity, top=top, labels=matrix.labels, asymmetry=options.asymmetry
        )
    return found.replace(notes=(*notes, *found.notes), weights=matrix.weights)


def _without_excluded(matrices: list[RawMatrix], options: Options) -> list[RawMatrix]:
    """Leave out the objects and the sources that `exclude` names."""
    if options.exclude is None:
        return matrices
    labelled = [m.labels or list(make_labels(None, len(m.square))[0]) for m in matrices]
    objects = list(dict.fromkeys(label for labels in labelled for label in labels))
    names = objects + [matrix.source for matrix in matrices if matrix.source]
    chosen = choose_many("exclude", options.exclude, names, "object or source")
    gone = {names[at] for at in chosen}
    left = []
    for matrix, labels in zip(matrices, labelled, strict=True):
        kept = [at for at, label in enumerate(labels) if label not in gone]
        if kept and matrix.source not in gone - set(objects):
            cells = np.ix_(kept, kept)
            weights = None if matrix.weights is None else matrix.weights[cells]
            names = [labels[at] for at in kept]
            left.append(
                RawMatrix(matrix.square[cells], names, matrix.notes, weights, matrix.source)
            )
    if not left:
        raise InputError(f"`exclude` leaves nothing of {counted(len(objects), 'object')}.")
    return left
