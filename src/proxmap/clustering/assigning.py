"""Giving new rows, and those outside a sample, the groups that were found."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from proxmap.clustering.centres import Mixture, spheres, squared_distances
from proxmap.clustering.space import Space
from proxmap.clustering.spanning import SLACK, TILE_CELLS
from proxmap.core.arrays import Floats, Integers, dense
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import member_rows
from proxmap.core.labels import Labels
from proxmap.core.result import Note, quoted
from proxmap.core.threads import run_tasks, spans
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.distances.recipe import Recipe
from proxmap.errors import InputError
from proxmap.scaling.placing.newcomers import Newcomers, newcomers
from proxmap.scaling.placing.rows import OR_NAN, unseen_categories

# Assigning costs a dissimilarity per object and prototype. Prototypes are thinned to this many
# pairs, but to no fewer than the second number; a rare group keeps the third.
_PAIR_BUDGET, _PROTOTYPES, _LEAST_PROTOTYPES = 2 * 10**8, 300, 10
# A user must hear of these, since they bear on the groups that come back.
_WARNINGS = "absent-columns", "taken-as-dissimilarities"
# So many numbers stay in the cache.
_BLOCK_CELLS = 2**16
# K-means takes up to so many steps on all rows, until no centre moves by this share of their range.
_REFITS, _SETTLED = 10, 1e-4


@dataclass(frozen=True)
class Components:
    """A mixture, with the linear map from prepared Euclidean rows to its coordinates."""

    model: Mixture
    origin: Floats
    projection: Floats

    @classmethod
    def of(cls, model: Mixture, rows: Floats, space: Space) -> Self:
        """Recover the map from the rows of the space's objects."""
        origin, axes = rows.mean(axis=0), space.coordinates[:, : model.means.shape[1]]
        assert space.rows is not None
        own = space.rows - space.rows.mean(axis=0)
        # The axes are orthogonal, so each has its own regression on the space's rows.
        loadings = own.T @ axes
        squares = np.square(loadings).sum(axis=0)
        # Those have another unit, and may have been spread over their steps.
        centred = rows - origin
        largest = np.abs(centred).max() or 1.0
        centred /= largest
        scale = np.vdot(own, centred) / np.vdot(centred, centred) / largest
        return cls(model, origin, loadings * (np.square(axes).sum(axis=0) / squares * scale))

    def refitted(self, rows: Floats) -> "Components":
        """Move the centres of k-means from those of a sample to those of all rows."""
        centres = self.model.means

        def add_up(span: tuple[int, int]) -> Floats:
            points = self._coordinates(rows[slice(*span)])
            inside = member_rows(squared_distances(points, centres).argmin(axis=0), len(centres))
            return np.column_stack([inside @ points, inside.sum(axis=1)])

        for _ in range(_REFITS):
            sums, sizes = np.hsplit(np.sum(run_tasks(add_up, self._spans(rows)), axis=0), [-1])
            if not sizes.all() or np.allclose(sums / sizes, centres, rtol=0, atol=_SETTLED):
                break
            centres = sums / sizes
        return replace(self, model=spheres(centres))

    def _coordinates(self, rows: Floats) -> Floats:
        return (rows - self.origin) @ self.projection

    def _spans(self, rows: Floats) -> list[tuple[int, int]]:
        return spans(len(rows), _BLOCK_CELLS // max(self.model.means.shape))

    def __call__(self, rows: Floats) -> tuple[Integers, Floats]:
        """Return each row's likeliest component, and its lead over the next."""

        def place(span: tuple[int, int]) -> tuple[Integers, Floats]:
            densities = self.model.log_densities(self._coordinates(rows[slice(*span)]))
            best, top = densities.argmax(axis=0), densities.max(axis=0)
            densities[best, np.arange(len(best))] = -np.inf
            return best, top - densities.max(axis=0)

        blocks = run_tasks(place, self._spans(rows))
        return np.concatenate([b[0] for b in blocks]), np.concatenate([b[1] for b in blocks])


def nearest_prototypes(d: Dissimilarities, prototypes: Integers, objects: Integers) -> Integers:
    """Return the place in `prototypes` of each object's nearest; of tied ones, the first."""
    bands = spans(len(objects), TILE_CELLS // len(prototypes))
    found = run_tasks(
        lambda span: _nearest(d.block(prototypes, objects[slice(*span)])),
        bands,
        task="Assigning to groups",
    )
    return np.concatenate([np.empty(0, dtype=np.int64), *found])


def _nearest(tile: Floats) -> Integers:
    return (tile <= np.fmin.reduce(tile, axis=0) * SLACK).argmax(axis=0)


def thinned(membership: Integers, others: int) -> Integers:
    """Choose as many prototypes as the `others` can be compared with, evenly from each group."""
    affordable = max(_PROTOTYPES, _PAIR_BUDGET // max(1, others))
    by_group, chosen = np.argsort(membership, kind="stable"), []
    for members in np.split(by_group, np.cumsum(np.bincount(membership))[:-1]):
        share = len(members) * affordable // len(by_group)
        count = min(len(members), max(_LEAST_PROTOTYPES, share))
        chosen.append(members[np.arange(count) * len(members) // max(1, count)])
    return np.sort(np.concatenate(chosen))


@dataclass(frozen=True)
class Assigner:
    """What a grouping keeps in order to place new objects."""

    #: The objects whose group a new one takes, and the group of each one or of each component.
    prototypes: Integers
    groups: Integers
    labels: Labels
    recipe: Recipe | None = None
    features: Any = None
    components: Components | None = None
    #: Prepared rows that have every category between them.
    examples: Any = None

    @classmethod
    def of(
        cls, d: Dissimilarities, prototypes: Integers, groups: Integers, model: Components | None
    ) -> Self:
        """Keep the prototypes' rows, if there is a table."""
        if not isinstance(d, ComputedDissimilarities):
            return cls(prototypes, groups, d.labels)
        rows, recipe, firsts = d.features, d.recipe, set[int]()
        ordered = {order.column for order in recipe.orders}
        for at, name in enumerate(recipe.text_columns, len(recipe.columns)):
            if name not in ordered:
                firsts.update(np.unique(dense(rows[:, [at]]), return_index=True)[1])
        examples = rows[np.array(sorted(firsts), dtype=np.int64)]
        return cls(prototypes, groups, d.labels, recipe, rows[prototypes], model, examples)

    def __call__(self, new: Any) -> tuple[Integers, list[Note]]:
        """Return the group of each new object, and what the user should be warned of."""
        _, rows, deltas, notes, table = self._read(new)
        warned = list(quoted(notes, *_WARNINGS))
        if deltas is not None:
            if not len(self.prototypes):
                raise InputError("These groups have centres, so give the new objects' features.")
            return self._of_nearest(deltas.T, 0), warned
        assert self.recipe is not None and table is not None
        warned += unseen_categories(self.recipe, table, rows, self.examples, "grouped object")
        return self._of_rows(rows, self.recipe), warned

    def _read(self, new: Any) -> Newcomers:
        """Understand new objects as a map does, by their columns' labels where they have any."""
        n = len(self.labels)
        if self.recipe is None and isinstance(new, np.ndarray) and new.shape[-1:] != (n,):
            raise InputError(
                "These groups come from a matrix, so give a row for each new object with its "
                f"dissimilarities to all {n:,} objects, not shape {new.shape}."
            )
        try:
            return newcomers(new, self.recipe, self.labels, self.prototypes, None)
        except InputError as error:
            # Groups have no NaN to offer.
            raise InputError(str(error).removesuffix(OR_NAN).rstrip()) from None

    def _of_rows(self, rows: Any, recipe: Recipe) -> Integers:
        if self.components is not None:
            if not (incomplete := np.isnan(rows).any(axis=1)).any():
                return self.groups[self.components(rows)[0]]
            raise InputError(f"New row {incomplete.argmax() + 1} has missing cells. Fill them in.")

        def place(span: tuple[int, int]) -> Integers:
            return self._of_nearest(recipe.between(self.features, rows[slice(*span)]), span[0])

        return np.concatenate(
            run_tasks(place, spans(rows.shape[0], TILE_CELLS // len(self.groups)))
        )

    def _of_nearest(self, tile: Floats, first: int) -> Integers:
        if (lost := ~(np.fmin.reduce(tile, axis=0) >= 0)).any():
            raise InputError(
                f"New row {first + lost.argmax() + 1} has no dissimilarity to any object that "
                "stands for a group."
            )
        return self.groups[_nearest(tile)]
