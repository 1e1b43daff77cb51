"""Turning a map to match a target or to follow a variable, which changes no distance."""

from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Integers, dense
from proxmap.core.factors import as_variables
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.errors import InputError, counted, listed
from proxmap.scaling.orientation import FLAT, nearest_rotation, orient


def unit_sized(points: Floats) -> tuple[Floats, float]:
    """Centre points and give them a sum of squares of 1; return them, and the divisor."""
    centred = points - points.mean(axis=0)
    largest = float(np.abs(centred).max())
    size = largest * float(np.linalg.norm(centred / largest)) if largest else 0.0
    return centred / (size or 1), size


def shared_objects(target: Labels, other: Labels) -> tuple[Integers, Integers, tuple[Note, ...]]:
    """Return where the objects of both maps stand in each."""
    if target == other:
        return target.order, target.order, ()
    shared = [target[at] for at in target.order.tolist() if target[at] in other.positions]
    # A pandas index that only counts is no evidence that another index means the same rows.
    is_same = len(shared) == len(target) == len(other) and not (target.indexed and other.indexed)
    if (target.numbered or other.numbered) and not is_same:
        if len(target) != len(other):
            raise InputError(
                f"The maps have {len(target):,} and {len(other):,} objects, so both need labels."
            )
        return np.arange(len(target)), target.rows_in(other, "`other`"), ()
    if len(shared) < 2:
        raise InputError(
            f"The maps share {counted(len(shared), 'label')}, and need at least two. "
            f"The target has {listed(target, 3)}; the other has {listed(other, 3)}."
        )
    unmatched = sorted(set(target) ^ set(other))
    text = f"Only one of the maps has {listed(unmatched)}, so the alignment rests on the others."
    return (
        np.array([target.positions[name] for name in shared]),
        np.array([other.positions[name] for name in shared]),
        (Note("unmatched-labels", text),) if unmatched else (),
    )


def rotation_to(to: Any, labels: Labels, coordinates: Floats) -> tuple[Floats, tuple[Note, ...]]:
    """Return the orthogonal matrix that turns a map to a variable or a target, and its notes."""
    if isinstance(to, str):
        raise InputError(f"Give the values to turn the map to, and not the name {to!r}.")
    table, dims = as_variables(to, labels), coordinates.shape[1]
    if not table.columns:
        raise InputError(f"A map is turned to numbers, and {listed(table.metadata)} holds text.")
    in_target, in_map, notes = shared_objects(table.labels, labels)
    is_variable = len(table.columns) == 1
    values = dense(table.values)[in_target, :dims]
    known = ~np.isnan(values).any(axis=1)
    if known.sum() <= dims or not np.ptp(values[known], axis=0).any():
        raise InputError(
            f"Turning a map in {counted(dims, 'dimension')} takes values that vary, for at least "
            f"{dims + 1} of its objects. Check {listed(table.columns)}."
        )
    target, points = unit_sized(values[known])[0], unit_sized(coordinates[in_map[known]])[0]
    # A variable's axis is its arrow, along which it grows fastest.
    pull = np.linalg.lstsq(points, target, rcond=FLAT)[0] if is_variable else points.T @ target
    left, singular, right = np.linalg.svd(pull)
    count = len(singular)
    leading = left[:, :count] @ right
    rotation = np.hstack([leading, _principal(coordinates, left[:, count:], labels)])
    if is_variable:
        name = "the variable" if table.columns == ("X1",) else table.columns[0]
        explained = float(np.sum((points @ pull) ** 2))
        text = f"The map was turned so that {name} rises along dimension 1 (r² = {explained:.2f})."
    else:
        misfit = max(0.0, 1 - singular.sum() ** 2)
        first = f"the first {dims} axes of " if len(table.columns) > dims else ""
        text = f"The map was turned to match {first}the target (Procrustes m² = {misfit:.3f})."
    return rotation, (*notes, Note("rotated", text))


def _principal(coordinates: Floats, directions: Floats, labels: Labels) -> Floats:
    """Turn the orthonormal directions that a target leaves free to the map's principal axes."""
    if not directions.size:
        return directions
    rest = unit_sized(coordinates @ directions)[0]
    return directions @ nearest_rotation(rest.T @ orient(rest, labels.ranks))
