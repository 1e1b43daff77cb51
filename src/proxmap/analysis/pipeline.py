"""The whole job: from a file to a map, groups, a ranking and the verdict on each."""

import inspect
import textwrap
import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from os.path import expanduser
from pathlib import Path
from typing import Any, Unpack, get_type_hints

from proxmap.analysis import outside
from proxmap.analysis.abundances import with_defaults
from proxmap.analysis.colourings import Column, check_choices, singly
from proxmap.analysis.preferences import NO_ARROWS, best_end, ranked_items
from proxmap.analysis.privacy import only_features
from proxmap.analysis.result import Analysis, Study
from proxmap.analysis.section import Section, TitledTable, Working, by_tier
from proxmap.analysis.sections.data import DataSection, chosen_from, load, measure, read_input
from proxmap.analysis.sections.groups import GroupsSection
from proxmap.analysis.sections.indicators import IndicatorsSection
from proxmap.analysis.sections.map import MapSection, make_map
from proxmap.analysis.sections.periods import PeriodsSection, with_caveat
from proxmap.analysis.sections.permanova import PermanovaSection
from proxmap.analysis.sections.ranking import RankingSection
from proxmap.analysis.sections.screening import ScreeningSection
from proxmap.analysis.sections.soundness import (
    ChanceSection,
    DimensionsSection,
    InfluenceSection,
    MisfitSection,
)
from proxmap.analysis.sections.sources import SourcesSection
from proxmap.analysis.sections.theory import TheorySection
from proxmap.analysis.sections.unfolding import UnfoldingSection, make_unfolding
from proxmap.analysis.sections.variables import FeaturesSection, VariablesSection
from proxmap.analysis.tables import row_count
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.core.threads import one_blas_thread, using_threads
from proxmap.distances.computed import ComputedDissimilarities, dissimilarities
from proxmap.errors import FAILED, InputError, listed
from proxmap.inference.design import Design, Plan
from proxmap.inputs import Data, paths_in
from proxmap.options import (
    TOPICS,
    AnalysisOptions,
    FigureOptions,
    RankingOptions,
    Settings,
    UnfoldingOptions,
    declared,
)

#: In the order in which they run, and in which every writer shows them.
SECTIONS: tuple[Section, ...] = (
    DataSection(),
    RankingSection(),
    PeriodsSection(),
    MapSection(),
    TheorySection(),
    ChanceSection(),
    InfluenceSection(),
    DimensionsSection(),
    MisfitSection(),
    FeaturesSection(),
    VariablesSection(),
    PermanovaSection(),
    SourcesSection(),
    GroupsSection(),
    IndicatorsSection(),
    ScreeningSection(),
)
#: What takes their place for people's rankings or ratings.
UNFOLDING: tuple[Section, ...] = (UnfoldingSection(),)

_UNRANKED = (
    "without a ranking. Ask for one with `costs`, or with `rank` if more is better throughout"
)

#: Is shown the data once they are read, and then the map before it is assessed.
Watcher = Callable[[Data | Analysis], None]


def analyze(source: Any, **options: Unpack[AnalysisOptions]) -> Analysis:
    """Map, group and rank some objects, and say how far to trust each result.

    Costs the map, the grouping, and an assessment that is bounded at every size: each of its
    parts works on a random sample above its own limit, and says so. A table of abundances gets
    Bray-Curtis dissimilarities and an ordinal map, unless the options name others.

    Parameters
    ----------
    source : path, sequence of paths, Table, Dissimilarities, Sources, array or data frame
        Several files, or several matrices, are sources such as respondents: their mean is mapped.
        A data frame may list pairs, as a file may. Rankings are unfolded; see `best`.
    **options
        Listed below. None means the default, and an option that does not apply to the data or the
        method is refused. `metadata` may also be a table, a data frame or a mapping of columns;
        `by`, `units` and `strata` a sequence, or a mapping by label.

    Returns
    -------
    Analysis
        Every result, and the `verdict`.

    Examples
    --------
    >>> import proxmap as pm
    >>> analysis = pm.analyze(pm.example("cities"))
    >>> print(analysis.verdict[0])
    This map can be read with confidence. The ratio map of 5 objects in 2 dimensions has a...
    """
    return analysis_of(source, Settings(**options))


def analysis_of(source: Any, settings: Settings, watch: Watcher = lambda part: None) -> Analysis:
    """Do the work of `analyze`."""
    with using_threads(settings.n_jobs), one_blas_thread():
        data = read_input(source, settings)
        # A decision table's row of directions asks for a ranking, as `costs` does.
        if isinstance(data, Table) and data.costs is not None:
            settings = Settings(**settings.given() | {"rank": True})
        if not settings.wants_ranking:
            settings.refuse(RankingOptions, reason=_UNRANKED)
        watch(data := chosen_from(data, settings))
        if told := best_end(data, settings):
            analysis = _unfolded(source, *told, settings)
        else:
            analysis = _mapped(study_of(source, settings, data), settings, watch)
    for section in sections_of(analysis):
        if section.applies(settings):
            analysis = _contained(section, partial(_with_paragraph, section), analysis)
    # A result that an option names may not have come.
    if settings.given(FigureOptions):
        check_choices(analysis, columns_of(analysis))
    return replace(analysis, notes=_notes(analysis))


def sections_of(study: Study) -> tuple[Section, ...]:
    """Return the sections that show an analysis."""
    return UNFOLDING if isinstance(study, Analysis) and study.unfolding else SECTIONS


def _mapped(study: Study, settings: Settings, watch: Watcher) -> Analysis:
    sections = [section for section in SECTIONS if section.applies(settings)]
    if settings.given(FigureOptions):
        to_come = [name for section in sections for name in section.results]
        check_choices(study, columns_of(study), to_come)
    if ranked_items(study.data):
        sections = [section for section in sections if not isinstance(section, FeaturesSection)]
        study = replace(study, notes=(*study.notes, NO_ARROWS))
    for section in sections:
        study = section.before_map(study)
    study = only_features(study)
    analysis = Analysis(**vars(study), map=make_map(study.dissimilarities, settings))
    watch(analysis)
    for section in sections:
        analysis = _contained(section, section.after_map, analysis)
    return analysis


def _unfolded(source: Any, best: str, table: Table, settings: Settings) -> Analysis:
    found = make_unfolding(table, best, settings)
    d = dissimilarities(Table(found.coordinates, found.labels), standardize="none")
    unused: dict[str, Any] = dict.fromkeys(["table", "metadata", "by"])
    unused["plan"] = Plan(None, Design(), {})
    files = _files(source, settings)
    return Analysis(**files, **unused, settings=settings, data=table, dissimilarities=d, map=found)


def _with_paragraph(section: Section, analysis: Analysis) -> Analysis:
    paragraph = Note(
        section.topic, with_caveat(" ".join(section.verdict(analysis)), section.topic, analysis)
    )
    return replace(analysis, verdict=(*analysis.verdict, paragraph)) if paragraph else analysis


def _contained(
    section: Section, work: Callable[[Analysis], Analysis], analysis: Analysis
) -> Analysis:
    """Do a section's work. A fault in it costs that section alone; a refusal ends the analysis."""
    try:
        return work(analysis)
    except InputError:
        raise
    except Exception as error:
        warnings.warn(f"{FAILED} ({section.topic}): {error!r}", RuntimeWarning, stacklevel=3)
        # The error's own words might quote the data, and notes are passed on.
        text = f"{FAILED} and is left out: {section.heading} ({type(error).__name__})."
        notes = (*analysis.notes, Note("assessment-failed", text))
        return replace(analysis, failed=(*analysis.failed, section.topic), notes=notes)


def study_of(source: Any, settings: Settings, data: Data | None = None) -> Study:
    """Measure the input, which is read unless `data` has it, and join what is known besides."""
    data = load(source, settings) if data is None else data
    if unused := settings.given(UnfoldingOptions):
        settings.refuse(*unused, reason="without `best`")
    features, taken = outside.set_aside(data, settings)
    d = measure(features, settings)
    known = outside.gather(data, taken, d, settings)
    return Study(
        **_files(source, settings),
        settings=with_defaults(settings, d),
        data=data,
        table=d.table if isinstance(d, ComputedDissimilarities) else None,
        dissimilarities=d,
        metadata=known.metadata,
        plan=known.plan,
        by=known.by,
        notes=known.notes,
    )


def _files(source: Any, settings: Settings) -> dict[str, Any]:
    """Return the `name` and the `inputs` of a study."""
    paths = paths_in(source)
    others = settings.given("metadata", "pair_weights", "constraint", "rotate").values()
    # Path.expanduser would raise on a column whose name starts with a tilde.
    named = [Path(expanduser(path)) for each in others for path in paths_in(each)]  # noqa: PTH111
    names = ["standard input" if path == Path("-") else path.name for path in paths]
    inputs = tuple(path for path in (*paths, *filter(Path.is_file, named)) if path != Path("-"))
    return {"name": listed(names, 3) or "data", "inputs": inputs}


def tables_of(analysis: Analysis) -> list[TitledTable]:
    """Return every table of an analysis that has rows."""
    tables = by_tier(
        table for section in sections_of(analysis) for table in section.tables(analysis)
    )
    return [table for table in tables if row_count(table.columns)]


def columns_of(study: Study) -> list[Column]:
    """Return all that the map can be coloured by. Before the map, there are no results."""
    found: list[Column] = []
    for section in sections_of(study):
        found += singly(section.columns(study), study, is_given=True)
        if isinstance(study, Analysis):
            found += singly(section.colourings(study), study, is_given=False)
    return sorted(found, key=lambda column: column.tier)


def working_of(analysis: Analysis) -> Working:
    """Return the steps of every section."""
    return [each for section in sections_of(analysis) for each in section.working(analysis)]


def _notes(analysis: Analysis) -> tuple[Note, ...]:
    names = "data", "table", "dissimilarities", *inspect.get_annotations(Analysis), *vars(analysis)
    parts = [*(getattr(analysis, name) for name in names), analysis]
    return tuple(dict.fromkeys(note for part in parts for note in getattr(part, "notes", ())))


def _show_keywords() -> None:
    """Put the options where `help` and notebooks look; editors read them from the annotation."""
    types, signature = get_type_hints(AnalysisOptions), inspect.signature(analyze)
    parameters, lines = [signature.parameters["source"]], ["", "Other Parameters", "-" * 16]
    for name, option in (item for topic in TOPICS for item in declared(topic).items()):
        details = {
            "default": None if option.is_adaptive else option.default,
            "annotation": types[name],
        }
        parameters.append(inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY, **details))
        lines += [name, textwrap.indent(textwrap.fill(option.description, 92), "    ")]
    vars(analyze)["__signature__"] = signature.replace(parameters=parameters)
    analyze.__doc__ = "\n".join([inspect.getdoc(analyze) or "", *lines])


_show_keywords()
