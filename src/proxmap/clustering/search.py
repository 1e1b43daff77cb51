"""The groups of an analysis: one method's, with the dendrite's cuts and the balls beside them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Unpack, cast

from proxmap.clustering.balls import BALLS
from proxmap.clustering.cluster import AUTO, conclude, selected
from proxmap.clustering.clusterer import Clusterer, GroupingTask, Proposal
from proxmap.clustering.dendrite import DENDRITE, Dendrite
from proxmap.clustering.findings import Candidate, GroupFindings
from proxmap.clustering.quality import adjusted_rand, assess_groups
from proxmap.core.arrays import read_only
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.grouping import Grouping
from proxmap.core.threads import one_blas_thread
from proxmap.options import GroupOptions, Settings


def find_groups(
    d: Dissimilarities, *, method: str | None = None, seed: int = 0, **options: Unpack[GroupOptions]
) -> GroupFindings:
    """Group objects as `cluster` does, and set the dendrite's cuts and the balls beside that.

    Those two take a table of up to 20,000 objects whole (fewer beyond 100 features), and a sample
    of 5,000 from a larger one.

    Parameters
    ----------
    d : Dissimilarities
    method : str, optional
        The clusterer whose grouping to take, by its name in `CLUSTERERS`.
    seed : int, default 0
        For starts, samples and simulations.
    **options
        `groups` is for any method but the balls. `threshold`, `rule` and `min_size` choose the
        dendrite, and its cut as for `Dendrite.cut`. `tie`, `inclusive` and `recompute_radius`
        choose the balls, and so does `radius` if it is given alone.

    Returns
    -------
    GroupFindings

    Examples
    --------
    >>> import proxmap as pm
    >>> table = pm.Table([0, 1, 2, 3, 30, 31, 32, 33, 500], labels="abcdefghz")
    >>> found = find_groups(pm.dissimilarities(table))
    >>> found.structure, found.outliers
    ('clear', ('z',))
    """
    given = Settings(**options).given()
    source = selected(method, given)
    # A number of groups for another method is not one for the dendrite.
    beside = {name: value for name, value in given.items() if name != "groups"}
    with one_blas_thread():
        task = GroupingTask.of(d, seed, source.is_exact)
        proposal = source.propose(task, given)
        proposals = {
            each: proposal if each is source else each.propose(task, beside)
            for each in (DENDRITE, BALLS, source)
        }
        grouping, shares = conclude(task, source, proposal, given)
    grouping, chosen = replace(grouping, method=proposal.grouping.method), proposal.grouping
    assessment = assess_groups(d, grouping, seed=seed)
    tree = cast(Dendrite, proposals[DENDRITE].model)
    notes = (*tree.notes, *grouping.notes, *assessment.notes, *task.notes)
    return GroupFindings(
        grouping=grouping,
        assessment=assessment,
        _shares={} if grouping.structure == "none" else shares,
        requested=source is not AUTO or "groups" in given,
        candidates=tuple(_side_by_side(proposals, source, chosen, task)),
        sample=read_only(task.sample.positions) if task.sample.is_partial else None,
        notes=tuple(note for note in dict.fromkeys(notes) if note not in d.notes),
    )


def _side_by_side(
    proposals: dict[Clusterer, Proposal], source: Clusterer, chosen: Grouping, task: GroupingTask
) -> Iterator[Candidate]:
    """Score what the clusterers propose, and last the chosen grouping if it is not among those."""
    sources = {way: clusterer for clusterer, each in proposals.items() for way in each.compared}
    sources[chosen] = source
    silhouettes = task.silhouettes([way.membership for way in sources]).tolist()
    for (way, clusterer), silhouette in zip(sources.items(), silhouettes, strict=True):
        figures = silhouette, adjusted_rand(way, chosen)
        yield Candidate(way, clusterer, proposals[clusterer].model, *figures, way is chosen)
