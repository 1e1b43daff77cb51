"""Fitting a measure to a table that is read part by part.

The options are resolved on an even sample, which is given the whole table's extremes and gaps. The
means and deviations are then replaced by the whole table's.
"""

import math
import zlib
from collections.abc import Collection, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Integers
from proxmap.core.labels import make_labels
from proxmap.core.result import Note, withdrawn
from proxmap.core.samples import random_sample
from proxmap.core.seeds import Stream, generator
from proxmap.core.table import Table
from proxmap.distances.choosing import choose_features
from proxmap.distances.columns import Moments, have_one_length, moments, take_columns
from proxmap.distances.fitting import fit_recipe
from proxmap.distances.measures import check_measure, measure_of
from proxmap.distances.missing import gap_note, gaps_among, handle_missing, missing_choice
from proxmap.distances.recipe import Recipe
from proxmap.distances.transforms import Rarefy, Wisconsin, chosen_transforms
from proxmap.errors import InputError
from proxmap.streaming.executors import over_parts
from proxmap.streaming.source import Columns, Dataset, Part

#: The even sample has 32 MiB of cells, but enough rows for a median and no more than it needs.
SAMPLE_CELLS, SAMPLE_ROWS = 2**22, (10_000, 100_000)
# These notes would count the sample's gaps.
_COUNTING_NOTES = ("filled-means", "filled-zeros", "missing-pairwise", "dropped-rows")


@dataclass(frozen=True)
class Overview:
    """The fitted measure, and an even sample of the rows, which may be all of them."""

    recipe: Recipe
    sample: Table
    #: The number of rows that will be mapped.
    rows: int
    notes: tuple[Note, ...]


class _PartSummary(NamedTuple):
    rows: int
    sample: Table
    #: Each column's number of filled cells, the numeric columns first.
    filled: Integers
    figures: Moments


def survey(
    source: Dataset, columns: Columns, options: dict[str, Any], seed: int, executor: Executor | None
) -> Overview:
    """Read every part once. `options` are those of `dissimilarities`."""
    measure = check_measure(options["measure"])
    missing = missing_choice(options["missing"]) or measure_of(measure).missing
    kinds = chosen_transforms(options.get("transform"))
    if unfit := [kind.name for kind in kinds if kind in (Wisconsin, Rarefy)]:
        raise InputError(f"A streamed table cannot take {unfit[0]}. Set `transform` to shares.")
    names = columns.names
    head = replace(source.parts[0], rows=len(source.head))
    used = list(choose_features(columns.read(head), measure, options["weights"])[0])
    share = float(np.clip(SAMPLE_CELLS // len(names), *SAMPLE_ROWS)) / source.rows
    step = partial(_summarize, columns, missing, used, share, seed)
    summaries = [
        part for part in over_parts(step, source.parts, executor, "Surveying parts") if part
    ]
    if not summaries:
        raise InputError("Every row has a missing cell. Choose another way with `missing`.")
    sample = stacked([part.sample for part in summaries])
    rows = sum(part.rows for part in summaries)
    if len(sample) == rows:
        recipe, kept, notes = fit_recipe(sample, **options)
        return Overview(recipe, sample, rows, (*kept.notes, *notes))
    filled = np.sum([part.filled for part in summaries], axis=0)
    figures = _pooled(summaries, missing)
    # The whole table's figures are those of its cells, not of what a transform makes of them.
    is_sampled = bool(kinds) or options["standardize"] == "rank"
    # Made-up rows of extremes would bend a covariance, and have another length than embeddings.
    is_vectors = options["standardize"] == "auto" and have_one_length(sample.values)
    is_bent = is_sampled or is_vectors or measure_of(measure).whitened
    extremes = [] if is_bent else [figures.lowest, figures.highest]
    gapped = filled < rows if missing == "drop-columns" else filled == 0
    recipe, kept, notes = fit_recipe(_with_rows(sample, extremes, gapped), **options)
    notes = withdrawn((*kept.notes, *notes), *_COUNTING_NOTES)
    gaps = {name: rows - count for name, count in zip(names, filled.tolist(), strict=True)}
    if not is_sampled:
        recipe = _with_whole_figures(recipe, figures, filled[: len(sample.columns)] / rows)
    elif recipe.standardize != "none" or missing == "mean":
        text = f"The columns' scales and means are those of {len(sample):,} rows drawn at random."
        notes.append(Note("sampled-scales", text))
    return Overview(recipe, sample, rows, (*notes, *_gap_notes(recipe, gaps)))


def complete_rows(
    table: Table, missing: str | None, used: Collection[str] | None = None
) -> tuple[Table | None, Integers]:
    """Apply "drop-rows" to a part. Return what is left, if anything, and its positions."""
    if missing != "drop-rows":
        return table, np.arange(len(table))
    gapped, _ = gaps_among(table, {*table.columns, *table.metadata} if used is None else set(used))
    kept = np.delete(np.arange(len(table)), gapped)
    return (table if len(kept) == len(table) else table.take(kept) if len(kept) else None), kept


def part_generator(seed: int, stream: int, part: Part) -> np.random.Generator:
    """Return random numbers that depend on a part's name, and not on who reads it."""
    return generator(seed, stream, zlib.crc32(part.name.encode(errors="replace")), part.number)


def named_rows(table: Table, positions: Integers, columns: Columns, part: Part) -> Table:
    """Return some rows of a part, under labels that hold throughout the source."""
    some = table.take(positions)
    numbers = np.array([int(number) for number in some.labels])
    if (labels := columns.read_labels(part)) is None:
        names = [f"{part.name} row {number}" for number in numbers.tolist()]
    else:
        names = labels.gather(numbers - 1 - part.first).to_list()
    return some.replace(labels=names)


def stacked(tables: Sequence[Table]) -> Table:
    """Put tables with the same columns under one another."""
    first = tables[0]
    texts = {name: [x for table in tables for x in table.metadata[name]] for name in first.metadata}
    labels = [label for table in tables for label in table.labels]
    values = np.vstack([table.values for table in tables])
    return Table(
        values,
        make_labels(labels, len(labels))[0],
        first.columns,
        metadata=texts,
        orders=first.orders,
    )


def _summarize(
    columns: Columns, missing: str | None, used: list[str], share: float, seed: int, part: Part
) -> _PartSummary | None:
    table, _ = complete_rows(columns.read(part), missing, used)
    if table is None:
        return None
    if missing is None:
        handle_missing(table, None, used=used)
    _, gapped = gaps_among(table, set(columns.names))
    filled = len(table) - np.bincount(gapped, minlength=len(columns.names))
    present, values = np.flatnonzero(filled[: len(table.columns)]), table.values
    if missing == "zero":
        present, values = np.arange(len(table.columns)), np.nan_to_num(values)
    figures = np.full((4, len(table.columns)), np.nan)
    if len(present):
        figures[:, present] = moments(take_columns(values, present))
    random = part_generator(seed, Stream.PART_SURVEY, part)
    drawn = random_sample(len(table), math.ceil(share * len(table)), random)
    sample = named_rows(table, drawn.positions, columns, part)
    return _PartSummary(len(table), sample, filled, Moments(*figures))


def _pooled(summaries: list[_PartSummary], missing: str | None) -> Moments:
    """Combine the parts' figures, in units of each column's range so that no square overflows."""
    lowest, highest, mean, sd = np.stack([part.figures for part in summaries], axis=1)
    counts = np.array([part.filled[: lowest.shape[1]] for part in summaries])
    if missing == "zero":
        counts[:] = [[part.rows] for part in summaries]
    shares = counts / np.maximum(1, counts.sum(axis=0))
    lowest, highest = np.fmin.reduce(lowest), np.fmax.reduce(highest)
    width = np.where(highest > lowest, highest - lowest, 1)
    above = (mean - lowest) / width
    centre = np.nansum(shares * above, axis=0)
    variance = np.nansum(shares * ((sd / width) ** 2 + (above - centre) ** 2), axis=0)
    return Moments(lowest, highest, lowest + centre * width, np.sqrt(variance) * width)


def _with_rows(sample: Table, extremes: list[Any], gapped: np.ndarray) -> Table:
    """Add rows of extremes to a sample, and blank its first row in the columns that have gaps."""
    values = np.vstack([sample.values, *extremes])
    values[0, gapped[: len(sample.columns)]] = np.nan
    texts = {
        name: ["" if has_gap else cells[0], *cells[1:], *cells[: len(extremes)]]
        for (name, cells), has_gap in zip(
            sample.metadata.items(), gapped[len(sample.columns) :], strict=True
        )
    }
    return Table(values, None, sample.columns, metadata=texts, orders=sample.orders)


def _with_whole_figures(recipe: Recipe, figures: Moments, filled_shares: Any) -> Recipe:
    at = [recipe.table_columns.positions[name] for name in recipe.columns]
    mean, sd = figures.mean[at], figures.sd[at]
    if recipe.missing == "mean" and recipe.means is not None:
        recipe, sd = replace(recipe, means=mean), sd * np.sqrt(filled_shares[at])
    scaled = np.isfinite(recipe.divisors)
    if recipe.standardize == "zscore" and recipe.whitening is None:
        return replace(recipe, centres=mean, divisors=np.where(scaled, sd, np.inf))
    if recipe.standardize == "mean":
        return replace(recipe, divisors=np.where(scaled & (mean != 0), np.abs(mean), np.inf))
    return recipe


def _gap_notes(recipe: Recipe, gaps: dict[str, int]) -> list[Note]:
    if not (gapped := [name for name in (*recipe.columns, *recipe.text_columns) if gaps[name]]):
        return []
    return [gap_note(recipe.missing, sum(gaps[name] for name in gapped), gapped)]
