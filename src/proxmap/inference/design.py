"""A study's design: which rows belong together, and so which permutations are fair."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from math import exp, lgamma
from typing import Any, NamedTuple

import numpy as np

from proxmap.core.arrays import Floats, Integers, Mask
from proxmap.core.factors import (
    are_running,
    categories,
    factor,
    group_means,
    joined_groups,
    spelled_numbers,
)
from proxmap.core.labels import Labels
from proxmap.core.phrases import capitalised, joined
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.errors import InputError, counted, listed
from proxmap.inference.formula import Name
from proxmap.inference.model import (
    Model,
    Variable,
    cells_of,
    column_of,
    crossed,
    effect_name,
    headings_of,
    is_constant_within,
    read_terms,
)

# A column can name the units if it has a value for this share of the rows.
_FILLED = 0.9
# With more different values for each row than this, a column mostly names single rows.
_MOST_VALUES = 0.75
#: A covariate may have a value for each unit. Fewer names of its values may be treatments.
FEWEST_SITES = 8


class Scheme(NamedTuple):
    """How one variable is permuted: as whole `units` or else row by row, and within `blocks`."""

    units: Integers | None
    #: The block of each thing that is permuted.
    blocks: Integers | None

    def pick(self, values: np.ndarray) -> np.ndarray:
        """Return the value of each thing that is permuted."""
        return values if self.units is None else values[np.unique(self.units, True)[1]]

    def average(self, values: Floats) -> Floats:
        """Return the mean row of each thing that is permuted."""
        return values if self.units is None else group_means(values, self.units)

    def least_p(self, codes: Integers, *, are_groups: bool) -> float:
        """Return the share of all permutations that change nothing: no p can be smaller.

        If the codes `are_groups`, those that only exchange the groups' names change nothing either.
        """
        codes = self.pick(codes)
        blocks = np.zeros_like(codes) if self.blocks is None else self.blocks
        _, firsts, sizes = np.unique(crossed(blocks, codes), return_index=True, return_counts=True)
        share = _log_orders(sizes.tolist()) - _log_orders(np.bincount(blocks).tolist())
        if are_groups:
            profiles: dict[int, list[tuple[int, int]]] = {}
            for code, block, size in np.c_[codes[firsts], blocks[firsts], sizes].tolist():
                profiles.setdefault(code, []).append((block, size))
            share += _log_orders(Counter(map(tuple, profiles.values())).values())
        # Rounded, so that 1 in 20 is not above 0.05.
        return float(f"{exp(share):.10g}")


def _log_orders(sizes: Iterable[int]) -> float:
    return sum(lgamma(size + 1) for size in sizes)


@dataclass(frozen=True)
class Design:
    """The units, whose rows are not independent, and the strata, which no row leaves."""

    units: Variable | None = None
    strata: Variable | None = None
    #: Smaller units inside the units, as the plots of a split field are.
    subunits: Variable | None = None
    #: What the search for units has to say.
    notes: tuple[Note, ...] = ()

    @property
    def variables(self) -> list[Variable]:
        """The units, the strata and the subunits, as far as there are any."""
        return [each for each in (self.units, self.strata, self.subunits) if each]

    def known(self, among: Mask) -> Mask:
        """Mark those of some objects whose place in the design is known."""
        return np.all([among, *(each.codes >= 0 for each in self.variables)], axis=0)

    def gaps(self, test: str, labels: Labels, *variables: Variable) -> Iterator[Note]:
        """Name the objects that a test leaves out, for lack of a variable or of their place."""
        for variable in (*variables, *self.variables):
            if (lacking := variable.codes < 0).any():
                names = labels.take(labels.order[lacking[labels.order]])
                what = "group" if variable.name == "groups" else variable.name
                text = f"{test} left out {counted(len(names), 'object')} with no {what}"
                yield Note("no-group", f"{text}: {listed(names)}.")

    def take(self, rows: Integers) -> "Design":
        """Return the design of some objects that are `known`."""
        units, strata, subunits = (
            each and each.take(rows) for each in (self.units, self.strata, self.subunits)
        )
        return Design(units, strata, subunits, self.notes)

    def for_variable(self, values: np.ndarray) -> "Design":
        """Return the design of a variable. If only subunits hold it, the units are their strata."""
        inner = Design(self.subunits)
        if self.is_among_units(values) or not inner.is_among_units(values):
            return self
        outer = [x.codes for x in (self.units, self.strata) if x and inner.is_among_units(x.codes)]
        return replace(inner, strata=Variable("", crossed(*outer)))

    def is_among_units(self, values: np.ndarray) -> bool:
        """Whether there are units, and each has one value throughout."""
        return self.units is not None and is_constant_within(values, self.units.codes)

    def names_units(self, codes: Integers) -> bool:
        """Whether each level of a factor is one unit, and so has no replicate."""
        both = (each.codes for each in (self.units, self.subunits) if each)
        return any(is_constant_within(codes, x) and is_constant_within(x, codes) for x in both)

    def scheme(self, values: np.ndarray) -> Scheme | None:
        """Say how to permute a variable; None if no fair permutation changes it."""
        if (inner := self.for_variable(values)) is not self:
            return inner.scheme(values)
        if self.units and self.is_among_units(values):
            scheme = Scheme(self.units.codes, None)
            # Units that run through the strata, as plots do through weeks, take theirs along.
            if self.strata and self.is_among_units(self.strata.codes):
                scheme = scheme._replace(blocks=scheme.pick(self.strata.codes))
        else:
            codes = [each.codes for each in self.variables]
            scheme = Scheme(None, crossed(*codes) if codes else None)
        is_fixed = scheme.blocks is not None and is_constant_within(
            scheme.pick(values), scheme.blocks
        )
        return None if is_fixed else scheme

    def describe(self, scheme: Scheme) -> str:
        """Say what a scheme permutes, as in "whole units within strata"."""
        if scheme.units is None:
            inside = "subunits" if self.subunits else "units" if self.units else "strata"
            return "rows" + f" within {inside}" * bool(self.variables)
        if not self.is_among_units(scheme.units):
            return "whole subunits within units"
        return "whole units" + " within strata" * (scheme.blocks is not None)

    def replicates(self, names: Sequence[str]) -> str:
        """Say that some variables have as many replicates as there are units."""
        assert self.units is not None
        subject = joined(["the group" if name == "groups" else name for name in names])
        subject = capitalised(subject) if names[0].islower() else subject
        return (
            f"{subject} {'is' if len(names) == 1 else 'are'} constant within {self.units.name}, so "
            f"there are {len(self.units.levels):,} replicates, not {len(self.units.codes):,}."
        )


class Plan(NamedTuple):
    """What is to be tested and how, for all objects in their order."""

    model: Model | None
    design: Design
    #: Where the design has no units, those that are nested in single outside variables.
    nested: Mapping[str, Variable]


def read_design(units: Any, strata: Any, table: Table | None, labels: Labels) -> Design:
    """Join the units and strata to the objects. "auto" and "none" give no units."""
    is_open = is_word(units, "none", table) or is_word(units, "auto", table)
    blocks = _grouping(strata, table, labels, "strata")
    return Design(None if is_open else _grouping(units, table, labels, "units"), blocks)


def is_word(units: Any, word: str, table: Table | None) -> bool:
    """Whether `units` is "auto" (True) or "none" (False). A heading comes before a word."""
    if isinstance(units, bool):
        return units == (word == "auto")
    return isinstance(units, str) and units == word and headings_of(table).find(word) is None


def _grouping(given: Any, table: Table | None, labels: Labels, option: str) -> Variable | None:
    if given is None:
        return None
    if not isinstance(given, str):
        what = f"`{option}`"
        # Any numbers can name units, whose sizes need follow no pattern.
        if option == "units":
            return Variable.of_groups(option, categories(joined_groups(given, labels, what)))
        return Variable.of_groups(option, factor(given, labels, what))
    term, *more = read_terms(given, table, option, "factor")
    if more:
        raise InputError(f"`{option}` takes one column, or a:b for the combinations of two.")
    levels = [np.array([*each.levels, ""], dtype=object)[each.codes] for each in term]
    cells = [":".join(parts) if all(parts) else "" for parts in zip(*levels, strict=True)]
    return Variable.of_groups(effect_name(term), categories(cells))


class Candidate(NamedTuple):
    """A column whose values repeat, and so might name units."""

    variable: Variable
    is_text: bool

    @property
    def size(self) -> int:
        """The number of its values."""
        return len(np.unique(self.variable.codes[self.variable.codes >= 0]))

    @property
    def is_name(self) -> bool:
        """Whether it holds texts or running numbers, as a measurement does not."""
        levels = self.variable.levels
        return bool(levels) and (self.is_text or are_running(spelled_numbers(levels)))

    def holds(self, other: Variable, rows: Mask) -> bool:
        """Whether another variable is constant within its values, among some rows."""
        rows = rows & (self.variable.codes >= 0) & (other.codes >= 0)
        return bool(rows.any()) and is_constant_within(other.codes[rows], self.variable.codes[rows])

    def is_nested_with(self, other: "Candidate", rows: Mask) -> bool:
        """Whether either lies inside the other."""
        return self.holds(other.variable, rows) or other.holds(self.variable, rows)

    def fills(self, rows: Mask) -> bool:
        """Whether nearly all of some rows have a value."""
        return bool((self.variable.codes[rows] >= 0).mean() >= _FILLED)

    def in_each(self, held: Variable, rows: Mask) -> Integers:
        """Count its values within each value of a variable that it holds."""
        known = rows & (self.variable.codes >= 0)
        codes = held.codes[known][np.unique(self.variable.codes[known], True)[1]]
        return np.bincount(codes, minlength=held.codes.max() + 1)[np.unique(held.codes[rows])]

    def replicates(self, tested: Variable, rows: Mask) -> bool:
        """Whether it is no measurement, all its values repeat, and each level has two or more."""
        if not (self.variable.is_factor and self.holds(tested, rows) and self.fills(rows)):
            return False
        is_site = not tested.is_factor and self.is_name and self.variable.name != tested.name
        counts = self.in_each(tested, rows)
        are_enough = counts.min() > 1 or (is_site and counts.sum() >= FEWEST_SITES)
        return bool(are_enough and self._repeats(rows))

    def _repeats(self, rows: Mask) -> bool:
        """Whether its values in some rows repeat, but for those whose partners are blank."""
        codes = self.variable.codes
        used = np.bincount(codes[rows & (codes >= 0)], minlength=codes.max() + 1)
        are_lone = (used > 0) & (np.bincount(codes[codes >= 0]) == 1)
        return bool(used.max() > 1 and are_lone.sum() <= (codes < 0).sum())


def candidates_in(table: Table) -> list[Candidate]:
    """Return the columns whose values mostly repeat, texts first."""
    most = _MOST_VALUES * len(table)
    texts = [name for name, cells in table.metadata.items() if len(set(cells)) <= most]
    numbers = [] if table.is_sparse else zip(table.columns, table.values.T, strict=True)
    names = texts + [name for name, values in numbers if len(np.unique(values)) <= most]
    return [Candidate(column_of(table, Name(name)), name in texts) for name in names]


def largest_units(found: list[Candidate], rows: Mask) -> list[Candidate]:
    """Keep the candidates that lie inside no other, the one with the fewest units first."""
    # A measurement on each unit may have ties, which make no larger unit.
    names = [each for each in found if each.is_name]
    found = [x for x in found if x.is_name or not any(y.holds(x.variable, rows) for y in names)]
    kept: list[Candidate] = []
    for each in sorted(found, key=lambda candidate: candidate.size):
        if not any(each.holds(larger.variable, rows) for larger in kept):
            kept.append(each)
    return kept


def units_of_each(table: Table) -> dict[str, Variable]:
    """Return the units that are nested in each column; where several are, the fewest."""
    found: dict[str, Variable] = {}
    candidates = candidates_in(table) if len(table.columns) + len(table.metadata) > 1 else []
    for column in (each for each in candidates if each.size > 1):
        tested, fewest = column.variable, 2 * column.size
        # Numbers are fitted as a vector, however few their values.
        if not column.is_text:
            tested = column_of(table, Name(tested.name, "numeric"))
            fewest = min(fewest, FEWEST_SITES)
        rows = tested.codes >= 0
        finer = (each for each in candidates if len(each.variable.levels) >= fewest)
        if nested := [each for each in finer if each.replicates(tested, rows)]:
            found[tested.name] = largest_units(nested, rows)[0].variable
    return found


def with_units(design: Design, model: Model, columns: list[Candidate], may_act: bool) -> Design:
    """Look for columns that are nested in a tested variable, and take them as units or subunits."""
    rows, tested = design.known(model.known), model.tested_variables
    strata = design.strata and design.strata.name
    others = [each for each in columns if each.variable.name != strata]
    nested = [
        each
        for each in others
        if any(each.replicates(variable, rows) for variable in tested)
        and not _is_a_cell(each, model, rows)
    ]
    if not design.units:
        if not (found := largest_units(nested, rows)):
            return replace(design, notes=tuple(_doubts(others, tested, model, rows)))
        design = _taken(design, [each.variable for each in found], may_act)
    if not (units := design.units):
        return design
    varying = [x for x in tested if not Candidate(units, True).holds(x, rows)]
    inside = [
        each
        for each in nested
        if each.holds(units, rows) and any(each.replicates(variable, rows) for variable in varying)
    ]
    if not inside:
        return design
    subunits = largest_units(inside, rows)[0].variable
    text = f"Within {units.name}, rows that share their {subunits.name} were taken as one subunit."
    return replace(design, subunits=subunits, notes=(*design.notes, Note("subunits", text)))


def _taken(design: Design, found: list[Variable], may_act: bool) -> Design:
    """Take the one column that was found as the units, ask which it is, or only warn."""
    names = joined([each.name for each in found])
    if not may_act:
        text = (
            f"The model's groups are made of whole groups of {names}. If those rows belong "
            "together, they are no replicates, and p is too small: give `units`."
        )
        return replace(design, notes=(Note("possible-units", text),))
    if len(found) > 1:
        raise InputError(
            f"The tested groups are made of whole groups of {names}, and either could be the "
            "study's replicate. Name the one whose rows belong together with `units`, or set "
            "`units` to none if all rows are independent."
        )
    text = (
        f"Rows that share their {names} were taken as one unit. Set `units` to another column, "
        "or to none if all rows are independent."
    )
    return replace(design, units=found[0], notes=(Note("units", text),))


def _is_a_cell(candidate: Candidate, model: Model, rows: Mask) -> bool:
    """Whether a column merely spells out an interaction of the model's other factors."""
    for term in model.terms:
        if all(x.is_factor and x.name != candidate.variable.name for x in term):
            cells = Candidate(Variable("", cells_of(term)), True)
            if cells.holds(candidate.variable, rows):
                return True
    return False


def _doubts(
    others: list[Candidate], tested: list[Variable], model: Model, rows: Mask
) -> Iterator[Note]:
    """Name the columns that fall short of being units, or that are a tested factor over again."""
    in_model = {variable.name for variable in model.variables}
    for variable in tested:
        holding = [x for x in others if x.variable.name not in in_model and x.holds(variable, rows)]
        alike = [
            each.variable.name
            for each in holding
            if variable.is_factor and Candidate(variable, True).holds(each.variable, rows)
        ]
        if alike:
            yield Note(
                "confounded",
                f"The objects are divided alike by {joined([variable.name, *alike])}, so no test "
                "can tell their effects apart.",
            )
        finer = [
            each.variable.name
            for each in holding
            if each.variable.name not in alike
            and each.fills(rows)
            and not _is_a_cell(each, model, rows)
        ]
        if finer:
            yield Note(
                "possible-units",
                f"Rows that share their {finer[0]} also share their {variable.name}. If they "
                "belong together, they are no replicates, and p is too small: give `units`.",
            )
