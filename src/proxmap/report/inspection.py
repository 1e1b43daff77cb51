"""How a file was understood."""

from collections.abc import Callable
from typing import Any

import numpy as np

from proxmap.core.dissimilarities import Dissimilarities
from proxmap.core.sources import Sources
from proxmap.core.table import Table
from proxmap.errors import listed
from proxmap.report.layout import aligned, section
from proxmap.report.tables import Columns, take_rows

Data = Table | Dissimilarities | Sources

_ROWS = 8
_COLUMNS = 7
_FEATURES = 60


def inspection_text(data: Data, wording: Callable[[str], str]) -> list[str]:
    """Show the kind and size of the data, its first cells and every guess that was made."""
    lines = [data.summary(), f"Objects: {listed(data.labels, 12)}"]
    if isinstance(data, Table):
        lines += section("Features", *aligned(_features(data), _FEATURES, digits=10))
        if data.metadata:
            lines += section("Text columns, kept as metadata", listed(data.metadata, 30))
    else:
        figures = _pairs(data)
        lines.append(f"Values from {figures['lowest']:.6g} to {figures['highest']:.6g}")
    if isinstance(data, Sources):
        lines.append(f"Sources: {listed(data.names, 12)}")
    lines += section("First rows", *aligned(_first_rows(data), across=_COLUMNS, digits=10))
    notes = [f"- {wording(note)}" for note in data.notes]
    return [*lines, *section("How it was read", *notes or ["Nothing had to be guessed."])]


def inspection_record(data: Data) -> dict[str, Any]:
    """Describe the data for a program."""
    common = {"objects": len(data.labels), "labels": data.labels}
    if isinstance(data, Table):
        text = {"text_columns": list(data.metadata)}
        return {"kind": "table", **common, "columns": data.columns, **text} | {
            "features": _features(data)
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


def _first_rows(data: Data) -> Columns:
    if isinstance(data, Sources):
        ratings = data.to_dict()
        return take_rows(ratings, np.arange(min(_ROWS, len(ratings["source"]))))
    return data.take(np.arange(min(_ROWS, len(data)))).to_dict()
