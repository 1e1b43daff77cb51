"""A model under its design: telling a quantity that was measured once a site from a set dose.

Both are numbers that repeat. But a dose is given to several units, while a site's pH has a value
for each. Taken as groups, such values are the sites over again, which always differ.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from proxmap.core.arrays import Floats, Mask
from proxmap.core.factors import are_running
from proxmap.core.labels import Labels
from proxmap.core.result import Note
from proxmap.core.table import Table
from proxmap.errors import InputError
from proxmap.inference.design import (
    FEWEST_SITES,
    Candidate,
    Design,
    candidates_in,
    is_word,
    read_design,
    with_units,
)
from proxmap.inference.model import Model, Variable, read_model

# The steps of a series agree to this share, as those of 1, 3.2, 10 and 32 do.
_SAME_STEP = 0.05
# The logarithm of the smallest ratio between doses in use, which is 1.25.
_LEAST_DILUTION = 0.2
# So many measurements seldom have steps that only ever widen, as those of sampling times do.
_LONG_SERIES = 7
# Codes and sampling times repeat their steps. Of a measurement's steps, this share differ.
_SCATTERED = 0.75


def read_study(
    formula: Any,
    units: Any,
    strata: Any,
    table: Table | None,
    labels: Labels,
    option: str,
    condition: str | None = None,
) -> tuple[Model, Design]:
    """Read a model and its design. Unless `units` is "none", look for rows that belong together."""
    model = read_model(formula, table, labels, option, condition)
    given = read_design(units, strata, table, labels)
    rows = given.known(model.known)
    if is_word(units, "none", table) or not rows.any():
        return model, given
    columns, may_act = candidates_in(table) if table else [], units is not None
    notes: list[Note] = []
    # A new covariate may bring its units with it, so they are looked for again.
    while True:
        design = with_units(given, model, columns, may_act)
        study = _Study(given, design, columns, rows, may_act, isinstance(formula, str))
        if (measured := next(filter(study.is_covariate, model.tested_variables), None)) is None:
            break
        name = measured.name
        model = model.with_variables(Variable.of_numbers(name, measured.numbers))
        text = (
            f"Most values of {name} belong to one unit, so it is a covariate, not factor({name})."
        )
        notes.append(Note("covariate", text))
    for variable in model.tested_variables:
        study.check(variable)
    return model, replace(design, notes=(*notes, *design.notes))


@dataclass(frozen=True)
class _Study:
    """The design as it was given and as it was found, and the columns that might name units."""

    given: Design
    found: Design
    columns: list[Candidate]
    rows: Mask
    #: Whether units are taken unasked, and whether the variables are columns of a formula.
    may_act: bool
    has_formula: bool

    def is_covariate(self, x: Variable) -> bool:
        """Whether a factor is beyond doubt a measurement on each of some units."""
        if not (self.has_formula and x.is_factor and (site := self._site(x))):
            return False
        has_sites = self._is_taken(site, x) or (self.may_act and site.size >= FEWEST_SITES)
        are_lone = (site.in_each(x, self.rows) == 1).mean() > 0.5
        return bool(has_sites and are_lone and _are_fractions(self._quantity(x)))

    def check(self, x: Variable) -> None:
        """Refuse numbers that may be a property of sites, while rows would be permuted."""
        if not (x.is_guessed or self.may_act):
            return
        numbers = self._quantity(x)
        if site := self._site(x):
            # A few set values and a column that divides the rows alike are doses and their names.
            is_label = site.size == len(numbers) < FEWEST_SITES and _look_set(numbers)
            if not (is_label or self._is_taken(site, x)):
                name = site.variable.name
                raise self._question(x, f"is constant within each {name}", name)
        elif x.is_guessed and self._lacks_sites(x, numbers):
            seen = f"has {len(numbers):,} uneven values that repeat, like a measurement of sites"
            raise self._question(x, seen, x.name if self.has_formula else "the sites")

    def _lacks_sites(self, x: Variable, numbers: Floats) -> bool:
        """Whether a measurement repeats as one of sites does, although no column names them."""
        # Rounding makes ties too, but not in multiples of one number of replicates.
        repeats = x.is_factor or np.gcd.reduce(np.bincount(x.codes[self.rows])) > 1
        if self.found.units or not (
            repeats and _look_measured(numbers, may_be_whole=self.has_formula)
        ):
            return False
        return not any(y.replicates(x, self.rows) for y in self.columns)

    def _quantity(self, x: Variable) -> Floats:
        """Return the distinct values; none for names, and for codes such as 1, 2, 3."""
        numbers = np.unique(x.numbers[self.rows])
        are_names = len(numbers) < 3 or np.isnan(numbers).any() or are_running(numbers)
        return numbers[:0] if are_names else numbers

    def _site(self, x: Variable) -> Candidate | None:
        """Return the largest units that hold a quantity, and leave a value of it no replicate."""
        if not len(self._quantity(x)):
            return None
        rows, sites = self.rows, [y for y in self.columns if y.is_name and y.fills(self.rows)]
        if self.found.units:
            units = Candidate(self.found.units, True)
            # What runs across the units, such as a date, is no site.
            sites = [y for y in sites if y.is_nested_with(units, rows)]
            sites = [units] if self.given.units and units.holds(x, rows) else sites
        sites = [y for y in sites if y.variable.name != x.name and y.holds(x, rows)]
        lone = (each for each in sites if each.in_each(x, rows).min() < 2)
        return min(lone, key=lambda each: each.size, default=None)

    def _is_taken(self, site: Candidate, x: Variable) -> bool:
        """Whether the design permutes a variable by whole sites, or by something larger."""
        both = (Candidate(each, True) for each in (self.found.units, self.found.subunits) if each)
        return any(y.holds(x, self.rows) and site.holds(y.variable, self.rows) for y in both)

    def _question(self, x: Variable, seen: str, site: str) -> InputError:
        if not x.is_factor:
            return InputError(
                f"Column {x.name!r} {seen}. If those rows belong together, set `units` to {site}, "
                "or to none if all rows are independent."
            )
        what, name = (f"Column {x.name!r}", x.name) if self.has_formula else ("The group", "x")
        how = "" if self.has_formula else "give it as a column x of `metadata`, "
        return InputError(
            f"{what} {seen}. As groups, its values would differ whenever the sites do. If it was "
            f"measured, {how}write numeric({name}) and set `units` to {site}. If its values were "
            f"set as treatments, write factor({name}), with `units` for rows that belong together."
        )


def _are_fractions(numbers: Floats) -> bool:
    return bool(2 * np.count_nonzero(numbers % 1) > len(numbers))


def _look_set(numbers: Floats) -> bool:
    """Whether some sorted numbers are doses or times: round, diluted, or ever further apart.

    Round are 0.3, 25 and 100. Beside a control of 0 it is enough that half are.
    """
    sizes, steps = np.abs(numbers[numbers != 0]), np.diff(numbers)
    digits = [f"{x:e}".partition("e")[0].rstrip("0") for x in sizes.tolist()]
    if sum(each[2:] in ("", "5") for each in digits) >= len(digits) / (2 if 0 in numbers else 1):
        return True
    ratios = np.diff(np.log(sizes))
    if len(ratios) > 1 and ratios.min() >= _LEAST_DILUTION and _are_even(ratios):
        return True
    widening = np.diff(steps).round(9)
    return bool(len(numbers) >= _LONG_SERIES and widening.min() >= 0 and widening.max() > 0)


def _are_even(steps: Floats) -> bool:
    return bool(np.ptp(steps) <= _SAME_STEP * steps.max())


def _look_measured(numbers: Floats, *, may_be_whole: bool) -> bool:
    """Whether some sorted numbers follow no plan, and are mostly fractions or else many."""
    if not len(numbers) or _look_set(numbers) or _are_even(steps := np.diff(numbers)):
        return False
    is_scattered = len(np.unique(steps)) > _SCATTERED * len(steps)
    are_many = may_be_whole and len(numbers) >= FEWEST_SITES and is_scattered
    return are_many or _are_fractions(numbers)
