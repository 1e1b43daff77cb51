"""The input: how it is read, what it holds, and the dissimilarities that it gives.

Loading and measuring are imported late, so that inspecting a file loads no compiler.
"""

from collections.abc import Callable, Iterator
from functools import partial
from os import PathLike
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np

from proxmap.analysis.abundances import default_measure
from proxmap.analysis.features import for_kept_features, prepared
from proxmap.analysis.privacy import without_addresses
from proxmap.analysis.section import Record, Section, Step, TitledTable, Working
from proxmap.analysis.tables import Columns, aligned, take_rows, titled
from proxmap.analysis.working.measuring import (
    AS_READ,
    STANDARDIZED,
    TO_THIS_OBJECT,
    distances_step,
    feature_steps,
    input_step,
)
from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.factors import with_one_spelling
from proxmap.core.frames import is_frame
from proxmap.core.memory import require_memory
from proxmap.core.periods import as_read
from proxmap.core.phrases import capitalised
from proxmap.core.questionnaires import ItemDissimilarities
from proxmap.core.result import Note
from proxmap.core.sorts import CardSorts
from proxmap.core.sources import Sources
from proxmap.core.table import Table
from proxmap.core.totals import without_aggregates
from proxmap.errors import counted, listed
from proxmap.options import MeasureOptions, ReadOptions, ScreeningOptions, Settings
from proxmap.values import File

if TYPE_CHECKING:
    from proxmap.analysis.result import Analysis, Study
    from proxmap.inputs import Data

# Python's objects and the text, for each number of a JSON document.
_BYTES_PER_NUMBER = 100
# How much of a file an inspection shows.
_ROWS, _COLUMNS, _FEATURES = 8, 7, 60
# So many features are named in text. The JSON has all.
_NAMED_FEATURES = 30


class DataSection(Section):
    """What was analysed, and with which options."""

    def text(self, analysis: "Analysis") -> Iterator[str]:
        yield f"{analysis.name}: {analysis.data.summary()}"
        if analysis.table is not None:
            yield analysis.dissimilarities.summary()
            yield _features_line(analysis.dissimilarities)

    def working(self, analysis: "Analysis") -> Working:
        yield from measuring_steps(analysis.dissimilarities, analysis.table)
        if analysis.metadata is not None:
            title = "The outside variables that were used"
            yield input_step(analysis.metadata)._replace(name="outside", title=title)

    def methods(self, analysis: "Study") -> Iterator[str]:
        d = analysis.dissimilarities
        objects = counted(len(d), "object")
        if recipe := getattr(d, "recipe", None):
            name = d.measure_title
            name += f" (p = {recipe.p:g})" if recipe.measure == "minkowski" else ""
            features = counted(len(recipe.columns) + len(recipe.text_columns), "feature")
            scaled = f", {STANDARDIZED[recipe.standardize][1]}" if recipe.columns else ""
            scaled = f", {recipe.transform.phrase}{scaled}" if recipe.transform.names else scaled
            weighted = (
                " and weighted" if not isinstance(analysis.settings.weights, str | None) else ""
            )
            yield (
                f"{capitalised(name)} among {objects} were computed from "
                f"{features}{scaled}{weighted}."
            )
            yield f"{_features_line(d)}."
            return
        rule, origin = analysis.settings.similarity, "given as a matrix"
        converted = (
            f", converted from similarities by the rule “{rule}”"
            if rule not in (None, "none")
            else ""
        )
        gaps = f", with {counted(d.missing_pairs, 'pair')} missing" if d.missing_pairs else ""
        if isinstance(analysis.data, Sources):
            origin = f"the means of {counted(len(analysis.data), 'source')}"
            if isinstance(analysis.data, CardSorts):
                origin = f"the shares of {counted(len(analysis.data), 'sorter')} who parted them"
        elif isinstance(d, ItemDissimilarities):
            people = counted(len(d.answers), "respondent")
            origin = (
                f"√(2 (1 − r)), r being the items' pairwise Pearson correlations among {people}"
            )
        yield f"The dissimilarities among {objects} were {origin}{converted}{gaps}."

    def record(self, analysis: "Analysis") -> Record:
        options = options_shown(analysis).items()
        return {
            "input": analysis.name,
            "settings": {name: "<data>" if value is ... else value for name, value in options},
            "objects": len(analysis.labels),
            "columns": features_of(analysis.dissimilarities),
            "measure": analysis.dissimilarities.measure,
            "transform": _transform_record(analysis.dissimilarities),
        }


def options_shown(analysis: "Analysis") -> dict[str, Any]:
    """Return the options as others may see them: files without folders, and columns as `...`."""
    shown, files = {}, {path.name for path in analysis.inputs}
    for name, value in analysis.settings.given().items():
        option = analysis.settings.options[name]
        if isinstance(value, str | PathLike):
            if isinstance(option.kind, File) and PurePath(value).name in files:
                value = PurePath(value).name
        # Such columns may be unused, or be patients' numbers.
        elif name in ("metadata", "by", "units", "strata") and not isinstance(value, bool):
            value = ...
        if not option.is_local:
            shown[name] = value
    return shown


def load(source: Any, settings: Settings) -> "Data":
    """Return the data that the options choose."""
    return chosen_from(read_input(source, settings), settings)


def read_input(source: Any, settings: Settings) -> "Data":
    """Read one or more files, or take data that are already in memory."""
    from proxmap import inputs

    needs_table = bool(settings.given(MeasureOptions, "best")) or settings.wants_ranking
    options = settings.given(ReadOptions, "metadata")
    named = settings.given("costs", "targets", "weights", "ideal").values()
    is_file = bool(inputs.paths_in(source))
    if not is_file and options.pop("period", None):
        needs_table = True
    totals = (is_frame(source) or isinstance(source, Table)) and options.pop("keep_totals", False)
    data = inputs.load(source, needs_table=needs_table, named=named, **options)
    if not isinstance(data, Table):
        settings.refuse(ScreeningOptions, "period", reason="on data that are dissimilarities")
        return data
    return data if is_file else as_read(data, source, settings.period, named, totals)


def chosen_from(data: "Data", settings: Settings) -> "Data":
    """Leave a table the rows and the features that the options ask for."""
    if not isinstance(data, Table):
        return data
    if settings.wants_ranking and not settings.keep_totals:
        data = without_aggregates(data)
    data = prepared(data, settings)
    # Metadata are joined by the labels, which are then in use whatever they are.
    data = without_addresses(data) if settings.metadata is None else data
    if not (formulas := settings.texts("by", "strata").values()):
        return data
    from proxmap.inference.formula import Headings, columns_in

    factors = [name for x in formulas for name in columns_in(x, Headings(data.metadata))]
    return with_one_spelling(data, dict.fromkeys(factors))


def measure(data: "Data", settings: Settings) -> Dissimilarities:
    """Return the dissimilarities of a table, the mean of several sources, or a matrix as it is."""
    from proxmap.distances.computed import dissimilarities

    if not isinstance(data, Table):
        settings.refuse(MeasureOptions, reason="on data that are dissimilarities already")
        return data.mean() if isinstance(data, Sources) else data
    chosen, notes = default_measure(data, settings)
    options = for_kept_features(settings.given(MeasureOptions, "seed", "n_jobs"), data) | chosen
    if isinstance(settings.weights, str):
        if not settings.wants_ranking:
            settings.refuse("weights", reason=f"without a ranking, when it is {settings.weights}")
        del options["weights"]
    if settings.transpose and settings.measure == "correlation":
        text = (
            "If these objects are a questionnaire's items, set `kind` to questionnaire in place of "
            "`transpose` and `measure`. That gives regions, and allows for gaps."
        )
        notes = (*notes, Note("items-transposed", text))
    d = dissimilarities(data, **options)
    return d.with_notes(*notes) if notes else d


def features_of(d: Dissimilarities) -> list[str] | None:
    """Return the columns from which dissimilarities were computed; None if they were given."""
    recipe = getattr(d, "recipe", None)
    return None if recipe is None else [*recipe.columns, *recipe.text_columns]


def listing_features(step: Step, d: Dissimilarities) -> Step:
    """Add the features that were used to a result's text and JSON."""
    if features_of(d) is None:
        return step

    def text(rows: int | None) -> list[str]:
        title, *rest = step.text(rows)
        return [title, _features_line(d), *rest]

    return step._replace(record=lambda: step.record() | {"columns": features_of(d)}, text=text)


def _transform_record(d: Dissimilarities) -> Record | None:
    recipe = getattr(d, "recipe", None)
    if recipe is None or not recipe.transform.names:
        return None
    return {"steps": recipe.transform.names, "depth": getattr(recipe.transform[0], "depth", None)}


def _features_line(d: Dissimilarities) -> str:
    return f"Features used: {listed(features_of(d) or (), _NAMED_FEATURES)}"


def measuring_steps(d: Dissimilarities, used: Table | None = None) -> Iterator[TitledTable]:
    """Show the way to the matrix, from the features of `d` or from all that were `used`."""
    from proxmap.distances.computed import ComputedDissimilarities

    if isinstance(d, ComputedDissimilarities):
        yield input_step(d.table, features_of(d)) if used is None else input_step(used)
        yield from feature_steps(d)
    yield distances_step(d)


def matrix_step(d: Dissimilarities) -> Step:
    """Show the whole matrix."""

    def record() -> Record:
        needed = _BYTES_PER_NUMBER * len(d) ** 2
        require_memory(needed, f"The matrix of {len(d):,} objects as JSON", "Set `format` to csv.")
        return {"measure": d.measure, "labels": d.labels, "matrix": d.square()}

    legend = dict.fromkeys(d.labels, TO_THIS_OBJECT)
    working = partial(measuring_steps, d)
    return Step(d.notes, d.to_dict, record, lambda rows: [d.summary()], working, legend=legend)


def inspection_step(data: "Data", wording: Callable[[str], str]) -> Step:
    """Show how a file was read, with all of it as the table."""
    names = [*data.columns, *data.metadata] if isinstance(data, Table) else data.labels
    return Step(
        data.notes,
        data.to_dict,
        lambda: inspection_record(data),
        lambda rows: inspection_text(data, wording),
        legend=dict.fromkeys(names, AS_READ),
    )


def inspection_text(data: "Data", wording: Callable[[str], str]) -> list[str]:
    """Show the kind and size of the data, its first cells and every guess that was made."""
    lines = [data.summary(), f"Objects: {listed(data.labels, 12)}"]
    if isinstance(data, Table):
        lines += titled("Features", *aligned(_features(data), _FEATURES, digits=10))
        if data.metadata:
            lines += titled("Text columns, kept as metadata", listed(data.metadata, 30))
        if data.roles:
            lines += titled("Roles, and the rule that gave each", *_role_lines(data))
    else:
        figures = _pairs(data)
        lines.append(f"Values from {figures['lowest']:.6g} to {figures['highest']:.6g}")
    if isinstance(data, Sources):
        lines.append(f"Sources: {listed(data.names, 12)}")
    lines += titled("First rows", *aligned(_first_rows(data), across=_COLUMNS, digits=10))
    notes = [f"- {wording(note)}" for note in data.notes]
    return [*lines, *titled("How it was read", *notes or ["Nothing had to be guessed."])]


def _role_lines(table: Table) -> Iterator[str]:
    """Give a line for each rule that decided something."""
    by_rule: dict[tuple[str, ...], list[str]] = {}
    for axis, name, *why in table.roles:
        by_rule.setdefault((axis, *why), []).append(name)
    for (axis, role, rule, reason), names in by_rule.items():
        noun = axis.title() + "s" * (len(names) > 1)
        yield f"{noun} {listed(names)}: {role}, since {reason} [{rule}]"


def inspection_record(data: "Data") -> Record:
    """Describe the data for a program."""
    common = {"objects": len(data.labels), "labels": data.labels}
    if isinstance(data, Table):
        text = {"text_columns": list(data.metadata)}
        return {"kind": "table", **common, "columns": data.columns, **text} | {
            "features": _features(data),
            "roles": [decision._asdict() for decision in data.roles],
        }
    if isinstance(data, Sources):
        return {"kind": "sources", **common, "sources": data.names, **_pairs(data)}
    return {"kind": "matrix", **common, **_pairs(data)}


def _features(table: Table) -> Columns:
    values = table.values
    return {
        "feature": table.columns,
        "missing": np.isnan(values).sum(axis=0),
        "lowest": np.fmin.reduce(values),
        "highest": np.fmax.reduce(values),
        "sum": np.nansum(values, axis=0),
    }


def _pairs(data: Dissimilarities | Sources) -> dict[str, Any]:
    values = data.values.ravel() if isinstance(data, Sources) else data.condensed()
    return {
        "missing_pairs": int(np.isnan(values).sum()),
        "lowest": np.fmin.reduce(values, initial=np.nan),
        "highest": np.fmax.reduce(values, initial=np.nan),
        "sum": np.nansum(values),
    }


def _first_rows(data: "Data") -> Columns:
    if isinstance(data, Sources):
        ratings = data.to_dict()
        return take_rows(ratings, np.arange(min(_ROWS, len(ratings["source"]))))
    return data.take(np.arange(min(_ROWS, len(data)))).to_dict()
