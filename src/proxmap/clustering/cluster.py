"""Group objects by one method or by the best of several, and weigh the evidence for the groups."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, cast

import numpy as np

from proxmap.clustering.assigning import Assigner, Components, nearest_prototypes, thinned
from proxmap.clustering.balls import BALLS
from proxmap.clustering.clusterer import Clusterer, GroupingTask, Proposal
from proxmap.clustering.dendrite import DENDRITE
from proxmap.clustering.hierarchy import LINKAGES, hierarchy
from proxmap.clustering.methods import METHODS, Divider, Division
from proxmap.clustering.quality import agreement
from proxmap.clustering.result import Clustering, Evidence, describe
from proxmap.clustering.rounding import with_copies_united
from proxmap.clustering.space import Space, renumbered, small_groups
from proxmap.clustering.stability import Stability, resample
from proxmap.clustering.structure import LEVEL, is_borderline, structure_test, widest_step
from proxmap.clustering.valleys import Landscape
from proxmap.core.arrays import Integers, Mask, read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping, by_size, group_names
from proxmap.core.result import Note
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import InputError, check_choice, check_count, counted, listed
from proxmap.inputs import as_dissimilarities

# A resample for a method with centres holds so many objects, or the second number for each group.
# The other methods follow chains of neighbours, and need the third.
_RESAMPLED, _RESAMPLED_A_GROUP, _RESAMPLED_FOR_CHAINS = 400, 30, 1500
# Borders are measured for up to so many groups, at a cost of n × their square.
_MOST_BORDERED = 200
# What users call the variants that only "auto" takes.
_PUBLIC_NAMES = {
    "robust": "mixture",
    "longest": "density",
    "single": "dendrite",
    "curves": "dendrite",
}


def cluster(
    data: Any,
    groups: int | None = None,
    method: str = "auto",
    *,
    seed: int = 0,
    n_jobs: int | None = None,
) -> Clustering:
    """Find groups, and test whether they are real.

    "auto" compares density cuts, mixtures and k-means. It takes the finest division that has a
    valley in density at every border, and failing that the mixture. Costs O(n²) up to 5,000
    objects. More are grouped through a sample, in O(n), except by the three linkages.

    Parameters
    ----------
    data : Dissimilarities, table, array or data frame
        A table gets the defaults of `dissimilarities`.
    groups : int, optional
        The number of groups. By default it is found.
    method : str, default "auto"
        Or "dendrite", "balls", "density", "ward", "average", "complete", "kmeans", "kmedoids" or
        "mixture". Without Euclidean rows, k-means and mixtures work on classical axes.
    seed : int, default 0
        For starts, samples and simulations.
    n_jobs : int, optional
        The number of threads; all available by default.

    Returns
    -------
    Clustering
        A `Grouping`, the largest group first, with `structure`, `p_value` and `assign`.

    Examples
    --------
    >>> import proxmap as pm
    >>> found = pm.cluster(pm.Table([0, 1, 2, 3, 30, 31, 32, 33], labels="abcdefgh"))
    >>> found.groups, found.structure
    ([['a', 'b', 'c', 'd'], ['e', 'f', 'g', 'h']], 'clear')
    """
    given = {} if groups is None else {"groups": groups}
    clusterer = selected(method, given)
    with using_threads(n_jobs), one_blas_thread():
        task = GroupingTask.of(as_dissimilarities(data), seed, clusterer.is_exact)
        return conclude(task, clusterer, clusterer.propose(task, given), given).clustering


def _linked(task: GroupingTask, groups: int | None = None, *, method: str) -> Proposal:
    """Cut the hierarchy of all objects."""
    tree, reason = hierarchy(task.d, method), ""
    if groups is None:
        division, reason = Divider(task.space, task.seed).best(method, None)
        groups = division.count
    return Proposal(replace(tree.cut(groups), notes=tree.notes), model=tree, reason=reason)


def _divided(task: GroupingTask, groups: int | None = None, *, method: str) -> Proposal:
    """Divide the task's space, which "auto" and "density" do without its outliers."""
    d, space = task.d, task.kept if method in ("auto", "density") else task.space
    if groups is not None and check_count("groups", groups) > space.distinct:
        space = task.space
        if groups > space.distinct:
            where = "" if len(space) == len(task.whole) else " in the sample"
            raise InputError(
                f"`groups` cannot be {groups:,}: there are only "
                f"{counted(space.distinct, 'different object')}{where}."
            )
    division, reason, space = _best_division(task, space, method, groups)
    notes = task.space.notes
    if groups is not None and division.count < groups:
        text = f"The fit left {groups - division.count:,} of the {groups:,} groups without members."
        notes = (*notes, Note("empty-groups", text))
    membership = by_size(_spread(d, space.positions, division, space).membership, d.labels)
    names, name = group_names(membership), _PUBLIC_NAMES.get(division.method, division.method)
    grouping = Grouping(
        labels=d.labels, membership=membership, names=names, method=name, notes=notes
    )
    return Proposal(grouping, division=(division, space), reason=reason)


def _best_division(
    task: GroupingTask, space: Space, method: str, groups: int | None
) -> tuple[Division, str, Space]:
    """Divide a space. Methods that follow density take it without steps, if that loses no group."""
    census = task.census if method == "auto" else None
    if method in ("auto", "density") and space is task.kept and task.core is not space:
        division, reason = Divider(task.core, task.seed, census=census).best(method, groups)
        united = with_copies_united(division.membership, task.core, space)
        if len(np.unique(united)) == division.count:
            return replace(division, membership=united), reason, task.core
    return *Divider(space, task.seed, census=census).best(method, groups), space


def _clusterer(name: str, subject: str, full_name: str = "") -> Clusterer:
    candidates = partial(_linked if name in LINKAGES else _divided, method=name)
    return Clusterer(
        name=name,
        candidates=candidates,
        also_reads=("groups",),
        opening=f"{subject} gives",
        full_name=full_name,
        is_exact=name in LINKAGES,
    )


AUTO = _clusterer("auto", "The requested division")
#: Every method, in the order in which they are shown, and in which options select them.
CLUSTERERS = {
    clusterer.name: clusterer
    for clusterer in (
        *(AUTO, DENDRITE, BALLS),
        _clusterer(
            "density",
            "The density cut",
            "least normalised cuts of the minimum spanning tree of mutual reachability",
        ),
        _clusterer("ward", "Ward linkage", "Ward's linkage"),
        _clusterer("average", "Average linkage", "average linkage (UPGMA)"),
        _clusterer("complete", "Complete linkage", "complete linkage"),
        _clusterer("kmeans", "K-means", "k-means"),
        _clusterer("kmedoids", "K-medoids", "k-medoids (PAM)"),
        _clusterer("mixture", "The Gaussian mixture", "a mixture model with full covariances"),
    )
}


def selected(method: str | None, given: Mapping[str, Any]) -> Clusterer:
    """Return the clusterer that the user asks for, and refuse options without effect."""
    if method is not None:
        check_choice("method", method, CLUSTERERS)
    # Beside a number of groups or another method, `radius` sizes the balls that are compared.
    deciding = given.keys() - ({"radius"} if "groups" in given else set())
    implied = (name for name, each in CLUSTERERS.items() if deciding & set(each.selected_by))
    clusterer = CLUSTERERS[method or next(implied, AUTO.name)]
    usable = *clusterer.options, "radius", "deviations"
    if idle := [f"`{name}`" for name in given if name not in usable]:
        verb = "has" if len(idle) == 1 else "have"
        raise InputError(f"{listed(idle)} {verb} no effect on {title_of(clusterer.name)}.")
    return clusterer


def title_of(method: str) -> str:
    """Name a method within a sentence."""
    return f"the {method}" if method in (DENDRITE.name, BALLS.name) else f"the method {method}"


class _Spread(NamedTuple):
    """The groups of all objects, where only some were divided."""

    membership: Integers
    #: For each object, the place of the divided one that it resembles in certainty.
    peers: Integers
    assigner: Assigner


def _spread(
    d: Dissimilarities, positions: Integers, division: Division, space: Space | None
) -> _Spread:
    """Give the objects that are not at `positions` their groups."""
    peers = np.full(len(d), -1)
    peers[positions] = np.arange(len(positions))
    others, components = np.flatnonzero(peers < 0), None
    if division.model is not None and space is not None and space.rows is not None:
        rows = cast(ComputedDissimilarities, d).features
        components = Components.of(division.model, rows[positions], space)
        if division.method == "kmeans" and len(others):
            components = components.refitted(rows)
        membership, leads = components(rows)
        assigner = Assigner.of(d, positions[:0], np.arange(division.count), components)
        # An object is as certain as a divided one whose component leads by as much.
        order = np.argsort(leads[positions], kind="stable")
        peers[others] = order[np.searchsorted(leads[positions][order[:-1]], leads[others])]
        return _Spread(membership, peers, assigner)
    chosen = np.arange(len(positions)) if division.medoids is None else division.medoids
    assigner = Assigner.of(d, positions[chosen], division.membership[chosen], None)
    chosen = chosen[thinned(division.membership[chosen], len(others))]
    peers[others] = chosen[nearest_prototypes(d, positions[chosen], others)]
    return _Spread(division.membership[peers], peers, assigner)


class Conclusion(NamedTuple):
    """A clustering, and each feature's share of variance between its groups without outliers."""

    clustering: Clustering
    variance_shares: dict[str, float]


def conclude(
    task: GroupingTask, clusterer: Clusterer, proposal: Proposal, given: Mapping[str, Any]
) -> Conclusion:
    """Extend a proposal to all objects, test it, and describe it."""
    whole, found, sampled = task.whole, proposal.grouping, task.sample.positions
    if proposal.division is None:
        positions = task.d.canonical_order()
        division, space = Division(clusterer.name, found.membership[positions]), None
    else:
        division, space = proposal.division
        positions = space.positions
    spread = _spread(whole, sampled[positions], division, space)
    # The balls are numbered by round.
    is_renumbered = space is not None or task.sample.is_partial
    membership = by_size(spread.membership, whole.labels) if is_renumbered else spread.membership
    numbers = np.zeros(division.count, dtype=np.int64)
    numbers[spread.membership] = membership
    sizes = np.bincount(membership)

    is_outlier = np.zeros(len(whole), dtype=bool)
    is_outlier[sampled[task.space.positions[task.space.outliers]]] = True
    if space is None and clusterer.name not in LINKAGES:
        is_outlier = small_groups(sizes)[membership]
    outliers = whole.labels.order[is_outlier[whole.labels.order]]

    tested = space or task.space
    stability = _stability(task, tested, membership, clusterer, proposal, given)
    certainty = np.full(len(whole), np.nan)
    certainty[sampled[tested.positions]] = stability.objects
    if space is None and len(unknown := np.flatnonzero(np.isnan(certainty[sampled]))):
        nearest = nearest_prototypes(task.d, tested.positions, unknown)
        certainty[sampled[unknown]] = stability.objects[nearest]
    certainty = np.where(is_outlier, 0, certainty[sampled[positions]][spread.peers])

    evidence = _weighed(task, membership, is_outlier)
    descriptions, shares = ("",) * len(sizes), dict[str, float]()
    if isinstance(whole, ComputedDissimilarities) and len(sizes) > 1:
        descriptions, shares = describe(whole, membership, len(sizes), outliers)
    text = (
        f"The table is large, so groups were found in a sample of {len(positions):,} of its "
        f"{len(whole):,} objects, drawn to include distant ones, and the others were assigned to "
        "them. `dendrite`, `balls` and `hierarchy` are exact."
    )
    is_sampled = task.sample.is_partial or (space is not None and len(task.space) < len(whole))
    clustering = Clustering(
        labels=whole.labels,
        membership=read_only(membership),
        names=group_names(membership),
        method=found.method if space else clusterer.name,
        notes=tuple(
            dict.fromkeys(
                (*whole.notes, *found.notes, *[Note("sampled-groups", text)] * is_sampled)
            )
        ),
        reason=proposal.reason,
        **evidence._asdict(),
        stability=read_only(stability.groups),
        certainty=read_only(certainty),
        outliers=tuple(whole.labels.take(outliers)),
        descriptions=descriptions,
        _assigner=replace(spread.assigner, groups=numbers[spread.assigner.groups]),
    )
    return Conclusion(clustering, shares)


def evidence_for(d: Dissimilarities, grouping: Grouping, seed: int) -> Evidence:
    """Test a cut of the dendrite or the balls of all objects, as `cluster` would its own."""
    is_outlier = small_groups(grouping.sizes)[grouping.membership]
    with one_blas_thread():
        return _weighed(GroupingTask.of(d, seed), grouping.membership, is_outlier)


def _weighed(task: GroupingTask, membership: Integers, is_outlier: Mask) -> Evidence:
    core = task.sample.positions[task.core.positions]
    p_value = structure_test(task.core, task.seed, task.census)
    valleys, are_gaps = _judged(task.core, membership[core], ~is_outlier[core])
    structure = "none" if p_value > LEVEL else "clear" if are_gaps else "weak"
    return Evidence(p_value, structure, valleys, is_borderline(p_value, task.census))


def _judged(core: Space, membership: Integers, kept: Mask) -> tuple[int, bool]:
    """Count the borders that lie in valleys, and say whether all borders are gaps."""
    own = renumbered(membership[kept])
    if not own.any():
        return 0, False
    if (step := widest_step(core)).is_real and agreement(step.membership, membership) == 1:
        return int(own.max()), True
    if own.max() >= _MOST_BORDERED:
        return 0, False
    valleys, gaps = Landscape(core.take(np.flatnonzero(kept))).count_borders(own)
    return valleys, bool(gaps == own.max())


def _stability(
    task: GroupingTask,
    space: Space,
    membership: Integers,
    clusterer: Clusterer,
    proposal: Proposal,
    given: Mapping[str, Any],
) -> Stability:
    """Repeat the chosen method, with its number of groups or its options, on parts of a space."""
    count, division = int(membership.max()) + 1, proposal.division and proposal.division[0]
    method = division.method if division else clusterer.name
    own = membership[task.sample.positions[space.positions]]

    def divide(kept: Integers) -> Integers:
        if method in METHODS:
            known = renumbered(own[kept])
            divider = Divider(space.take(kept), task.seed, known)
            return divider.divide(method, int(known.max()) + 1, effort=0).membership
        with suppress(InputError):  # a smaller sample may not allow the cut
            part_task = GroupingTask.of(task.d.take(space.positions[kept]), task.seed)
            return clusterer.propose(part_task, given).grouping.membership
        return np.zeros(len(kept), dtype=np.int64)

    most = max(_RESAMPLED, _RESAMPLED_A_GROUP * count)
    if not division or (division.model is None and division.medoids is None):
        most = _RESAMPLED_FOR_CHAINS
    return resample(space, own, count, divide, most, task.seed)
