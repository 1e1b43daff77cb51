"""The whole job: from a file to a map, groups, a ranking and the verdict on each."""

from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from proxmap.analysis import assessing, outside, stages
from proxmap.analysis.result import Analysis
from proxmap.analysis.settings import Settings
from proxmap.analysis.verdict import verdict
from proxmap.clustering.findings import find_groups
from proxmap.core.result import Note
from proxmap.core.sources import Sources
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.distances.computed import ComputedDissimilarities
from proxmap.errors import listed
from proxmap.ranking.firmness import rank_ranges

_GROUPING_OPTIONS = "groups", "threshold", "rule", "min_size", "radius", "seed"


def analyze(source: Any, **options: Any) -> Analysis:
    """Map, group and rank some objects, and say how far to trust each result.

    Costs the map, the grouping, and an assessment that is bounded at every size: each of its
    parts works on a random sample above its own limit, and says so.

    Parameters
    ----------
    source : path, sequence of paths, Table, Dissimilarities, Sources, array or data frame
        Several files, or several matrices, are sources such as respondents: their mean is mapped.
        A data frame may list pairs, as a file may.
    **options
        An option that does not apply to the data or the method is refused.

        - Reading a file: every option of `read`. For an array, `kind`, `similarity`, `top` and
          `asymmetry`.
        - Dissimilarities: `measure`, `standardize`, `weights`, `missing` and `p`, as in
          `dissimilarities`. The ranking uses the same `weights` and `missing`.
        - The map: `method` ("ratio", "interval", "ordinal" or "classical") and `dims`; `ties`,
          `starts`, `max_iter`, `tol`, `solver`, `collapse` and `pair_weights` (its `weights`) as in
          `mds`; `correction` as in `classical`.
        - Groups: `groups`, `threshold`, `rule` and `min_size` cut the dendrite; `radius` sets the
          balls.
        - The ranking, made only if `costs`, `targets` or ``rank=True`` is given: `ranking` ("mean",
          "hellwig" or "topsis"), `base`, `classes`, `class_rule`, `edges` and `decimals`.
        - Outside variables: `metadata` is a file, table, data frame or mapping of columns, joined
          by label. `by` is the groups to test and `strata` the blocks to permute within, each a
          column's name, a sequence or a mapping by label. `permutations` is for every test.
        - `seed`, `n_jobs` and `executor`.

    Returns
    -------
    Analysis
        Every result, and the `verdict`.

    Examples
    --------
    >>> import proxmap as pm
    >>> analysis = pm.analyze(pm.example("cities"))
    >>> print(analysis.verdict[0])
    The ratio map of 5 objects in 2 dimensions has a stress-1 of 0.0...
    """
    settings = Settings.of(**options)
    stages.check_ranking_is_wanted(settings)
    with using_threads(settings.n_jobs), one_blas_thread():
        analysis = _findings(source, settings)
    return replace(analysis, verdict=verdict(analysis), notes=_notes(analysis))


def _findings(source: Any, settings: Settings) -> Analysis:
    # Every step that can refuse the input comes before the slow ones.
    data = stages.load(source, settings)
    features, taken = outside.set_aside(data, settings)
    d = stages.measure(features, settings)
    table = d.table if isinstance(d, ComputedDissimilarities) else None
    known = outside.gather(data, taken, d, settings)
    found = assessing.group_test(d, known, settings)
    if settings.wants_ranking:
        found["ranking"] = stages.make_ranking(table, settings)
        found["rank_ranges"] = rank_ranges(found["ranking"], seed=settings.seed)
    map = stages.make_map(d, settings)
    found["groups"] = find_groups(d, **settings.given(*_GROUPING_OPTIONS))
    found |= assessing.soundness(map, d, settings) | assessing.meaning(map, d, known, settings)
    if isinstance(data, Sources):
        found |= assessing.agreement(data, map, settings)
    paths = stages.paths_in(source)
    files = (*paths, *stages.paths_in(settings.metadata))
    return Analysis(
        name=listed([_name(path) for path in paths], 3) or "data",
        inputs=tuple(path for path in files if path != Path("-")),
        settings=settings,
        data=data,
        table=table,
        dissimilarities=d,
        metadata=known.metadata,
        map=map,
        **found,
    )


def _name(path: Path) -> str:
    return "standard input" if path == Path("-") else path.name


def _notes(analysis: Analysis) -> tuple[Note, ...]:
    parts = [*(getattr(analysis, field.name) for field in fields(analysis)), analysis]
    return tuple(dict.fromkeys(note for part in parts for note in getattr(part, "notes", ())))
