"""The dendrite of Wrocław taxonomy: the minimum spanning tree, whose cuts are single linkage."""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from proxmap.clustering import cuts
from proxmap.clustering.clusterer import Clusterer, GroupingTask, Proposal
from proxmap.clustering.cuts import Arcs, Cut, above_mean, sorted_arcs
from proxmap.clustering.kdtree import span_points, suits_tree
from proxmap.clustering.spanning import Links, span_tiles
from proxmap.core.arrays import Floats
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.labels import Labels
from proxmap.core.result import Note, Result
from proxmap.core.threads import using_threads
from proxmap.errors import InputError, check_choice, check_count, check_number, counted, listed
from proxmap.inputs import as_dissimilarities


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Dendrite(Result):
    """The minimum spanning tree of some objects; a forest where missing pairs keep parts apart.

    Attributes
    ----------
    labels : sequence of str
        The objects, in the input's order.
    notes : tuple of Note
    """

    labels: Labels
    notes: tuple[Note, ...]
    _links: Links

    @cached_property
    def arcs(self) -> Arcs:
        """The arcs from the longest, each as (a, b, length, stage)."""
        return sorted_arcs(self.labels, self._links)

    @property
    def length(self) -> float:
        """The sum of the arcs."""
        return float(self._links.lengths.sum())

    @property
    def parts(self) -> int:
        """The number of trees: 1, unless missing pairs leave no way from some objects to others."""
        return len(self.labels) - len(self._links.lengths)

    @property
    def ratios(self) -> Floats:
        """The ratios i₂, i₃, … of each arc to the next shorter one. Zero arcs enter none."""
        return cuts.arc_ratios(self.arcs.lengths)

    def cut(
        self,
        groups: int | None = None,
        *,
        threshold: float | None = None,
        rule: str | None = None,
        min_size: int = 1,
        deviations: float = 2,
    ) -> Cut:
        """Make groups by deleting the longest arcs: single-linkage clustering.

        With the arcs sorted as a₁ ≥ a₂ ≥ …, and iₖ = aₖ₋₁ / aₖ, making k groups deletes the first
        k − 1. Give at most one of `groups`, `threshold` and `rule`. Costs O(n log n).

        Parameters
        ----------
        groups : int, optional
            The number of groups.
        threshold : float, optional
            Delete the arcs that are longer than this.
        rule : {"gap", "natural", "deviation"}, optional
            "gap", the default, takes the largest iₖ for k up to round(1 + log₂ n). "natural", the
            textbook's, takes the smallest iₖ that is below iₖ₊₁. "deviation" deletes the arcs
            longer than their mean + `deviations` × sd.
        min_size : int, default 1
            Skip a deletion that would leave fewer objects on either side. The ratios are then
            those of the arcs that may be deleted.
        deviations : float, default 2
            For the "deviation" rule.

        Returns
        -------
        Cut
            A `Grouping`, the largest group first, that also has the `deleted` arcs.

        Examples
        --------
        >>> import proxmap as pm
        >>> tree = pm.dendrite(pm.Table([0, 1, 5, 6, 20], labels="abcde"))
        >>> tree.cut(groups=2).groups
        [['a', 'b', 'c', 'd'], ['e']]
        >>> tree.cut(groups=2, min_size=2).groups
        [['c', 'd', 'e'], ['a', 'b']]
        """
        options = {"`groups`": groups, "`threshold`": threshold, "`rule`": rule}
        if len(given := [name for name, value in options.items() if value is not None]) > 1:
            raise InputError(f"{' and '.join(given)} each decide the cut. Give only one of them.")
        min_size = check_count("min_size", min_size, highest=len(self.labels))
        if rule is not None:
            check_choice("rule", rule, cuts.RULES)
        if groups is not None:
            cut = cuts.cut_into(self.arcs, groups, min_size)
        elif threshold is not None:
            limit = check_number("threshold", threshold)
            cut = cuts.cut_above(self.arcs, limit, "threshold", min_size)
        elif rule == "deviation":
            spread = check_number("deviations", deviations, signed=True)
            cut = cuts.cut_above(self.arcs, above_mean(self.arcs.lengths, spread), rule, min_size)
        elif rule == "natural":
            cut = cuts.cut_naturally(self.arcs, min_size)
        else:
            cut = cuts.cut_at_gap(self.arcs, min_size)
        return replace(cut, notes=(*self.notes, *cut.notes))

    def summary(self) -> str:
        """Give the tree's size and length."""
        forest = f", a forest of {self.parts:,} parts" if self.parts > 1 else ""
        return (
            f"Dendrite of {counted(len(self.labels), 'object')}{forest}: "
            f"{counted(len(self._links.lengths), 'arc')}, length {self.length:.6g}"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the arcs from the longest, each with its ratio to the next."""
        arcs, ratios = self.arcs, self.ratios
        return {
            "a": [self.labels[position] for position in arcs.first.tolist()],
            "b": [self.labels[position] for position in arcs.second.tolist()],
            "length": arcs.lengths,
            "stage": arcs.stages,
            "ratio": np.append(ratios, np.full(len(arcs) - len(ratios), np.nan)),
        }


def dendrite(data: Any, *, n_jobs: int | None = None) -> Dendrite:
    """Join all objects by the shortest tree: the dendrite of Wrocław taxonomy.

    Stage 1 joins each object to its nearest neighbour, and each later stage joins every cluster to
    its nearest cluster. Of tied links, the one with the lower labels is taken. The tree is exact.
    It costs O(n²) dissimilarities, or about O(n log n) for many Euclidean rows of few features,
    and memory linear in n.

    Parameters
    ----------
    data : Dissimilarities, table, array or data frame
        A table gets the defaults of `dissimilarities`. A missing pair is never an arc.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Dendrite
        The tree, with `arcs`, `length` and `cut`.

    Examples
    --------
    >>> import proxmap as pm
    >>> tree = pm.dendrite(pm.Dissimilarities([3, 4, 5], labels="ABC"))
    >>> tree.arcs[0], tree.length
    (Arc(a='A', b='C', length=4.0, stage=1), 7.0)
    """
    with using_threads(n_jobs):
        d = as_dissimilarities(data)
        links = _span(d)
    tree = Dendrite(labels=d.labels, notes=d.notes, _links=links)
    return tree if tree.parts == 1 else replace(tree, notes=(*d.notes, _forest_note(tree)))


def _span(d: Dissimilarities) -> Links:
    # The first test spares small tables the copy that `euclidean_rows` may make.
    rows = d.euclidean_rows if suits_tree(len(d), 1) else None
    if rows is not None and suits_tree(*rows.shape):
        return span_points(rows, d.labels.order)
    return span_tiles(d)


def _forest_note(tree: Dendrite) -> Note:
    parts = [f"{{{listed(part, 4)}}}" for part in tree.cut(groups=tree.parts).groups]
    return Note(
        "forest",
        f"The dendrite is a forest: no known pair joins its {tree.parts:,} parts, "
        f"{listed(parts, 5)}. Give a dissimilarity between them to get one tree.",
    )


def _candidates(task: GroupingTask, min_size: int = 1, **options: Any) -> Proposal:
    """Make the cut that the options ask for, and that of each rule."""
    tree, sample = dendrite(task.d), task.sample
    min_size = check_count("min_size", min_size, highest=sample.population)
    cut = tree.cut(**options, min_size=max(1, min_size * len(sample) // sample.population))
    compared = []
    for rule in cuts.RULES:
        with suppress(InputError):  # there may be no natural division
            compared.append(cut if cut.rule == rule and cut.min_size == 1 else tree.cut(rule=rule))
    return Proposal(cut, tuple(compared), tree)


DENDRITE = Clusterer(
    name="dendrite",
    candidates=_candidates,
    selected_by=("threshold", "rule", "min_size"),
    also_reads=("groups", "deviations"),
    opening="The requested cut of the dendrite gives",
    remedy="`min_size` looks past such outliers",
    full_name="a cut of the minimum spanning tree (single linkage)",
)
