"""What each column of a table is for, by ordered tables of named rules.

Files, data frames and streamed Parquet describe their columns alike, as `Column`. The first of
`COLUMN_RULES` that applies to a column gives its role. The first of `LABEL_RULES` that applies to
any column of text or identifiers gives the labels. `totals` has the rules for rows.
"""

import re
from collections.abc import Collection, Sequence
from functools import cached_property, partial

import numpy as np

from proxmap.core import vocabulary
from proxmap.core.columns import (
    GLANCED_ROWS,
    JUDGED_ROWS,
    Column,
    Keys,
    are_addresses,
    are_crossed,
    repeats,
)
from proxmap.core.result import Note
from proxmap.core.rules import STRONG, WEAK, Decision, Evidence, Role, Rule, rule
from proxmap.core.vocabulary import are_years

# The rows that it takes for a pattern to be no chance. Ten that count up are enough anywhere.
_COUNTING_FROM = 10
# A file needs fewer, as it has no other way to mark its labels: for 1 to n in order, for a run of
# large numbers or among words, for codes that merely rise, and for 1 to n shuffled.
_SHORT_COUNT, _SHORT_RUN, _RISING_CODES, _SHUFFLED_COUNT = 3, 4, 5, 6
# As offices print them, codes before names are among so many first columns, with so many digits.
_CODE_PLACES, _CODE_DIGITS = 3, 4
# Numbers from this size on do not count up by chance, and so many digits throughout are a code.
_LARGE_NUMBER, _LONG_CODE = 100, 5
# Names are among the first few columns. Other labels stand last, or not far to the right.
_NAME_PLACES, _LABEL_PLACES = 4, 20
# Shares of distinct cells: names seldom repeat, but row names without a heading may.
_NAMES, _UNHEADED_LABELS = 0.9, 0.3
# Years are tried against so many text columns, since each try spells one out.
_PANEL_COLUMNS = 5
MOTHUR_HEADINGS = ["label", "group", "numotus"]


class Roles:
    """The roles of a table's columns, and what the rules know of the table as a whole.

    Parameters
    ----------
    columns : sequence of Column
    least : Evidence
        Rules that go on less are passed over.
    features : collection of int
        The places of columns that the user has named as features.
    transposed : bool
        Whether the columns are to be the objects.

    Attributes
    ----------
    rules : dict
        The rule that decided each column, by place.
    label : int or None
        The place of the labels, once they have been found or set.
    """

    def __init__(
        self,
        columns: Sequence[Column],
        least: Evidence,
        features: Collection[int] = (),
        transposed: bool = False,
    ) -> None:
        self.columns = {column.place: column for column in columns}
        self.least, self.features = least, set(features)
        self.filled = [column for column in columns if column.holds != "nothing"]
        self.first = self.filled[0] if self.filled else None
        self.texts = {column.place for column in columns if column.holds == "text"}
        self.has_headings = any(column.name for column in columns)
        self.is_mothur = [c.name.lower() for c in self.filled[:3]] == MOTHUR_HEADINGS
        names = [column.name for column in self.filled[:_NAME_PLACES]]
        self.is_of_genes = any(map(vocabulary.CHROMOSOME.fullmatch, names)) or (
            transposed and any(map(vocabulary.GENE.fullmatch, names[:1]))
        )
        self.label: int | None = None
        self.wants_key = False
        self.rules = {column.place: self._rule_for(column) for column in columns}

    def of(self, role: Role) -> list[int]:
        """Return the places of the columns that have a role."""
        return [place for place, rule in self.rules.items() if rule.role is role]

    def set_label(self, place: int | None, rule: Rule) -> None:
        """Make a column the labels, or none."""
        if self.label is not None:
            self.rules[self.label] = self._rule_for(self.columns[self.label])
        self.label = place
        if place is not None:
            self.rules[place] = rule

    def find_label(self, wants_key: bool = False) -> None:
        """Choose the labels. With `wants_key` they are for joining by, more than for reading."""
        self.wants_key = wants_key
        near = self.filled[: max(len(self.leading), _LABEL_PLACES) + 1] + self.filled[-1:]
        candidates = [c for c in (self.filled if wants_key else near) if self.could_label(c)]
        for each in (x for x in LABEL_RULES if x.evidence >= self.least):
            if column := next((c for c in candidates if each.applies(c, self)), None):
                # A key is copied to the output, unlike labels, which an analysis can still replace.
                if wants_key and are_addresses(column.head):
                    self.rules[column.place] = _ADDRESSES
                    return None
                return self.set_label(column.place, each)

    def meet(self, keys: Keys) -> bool:
        """Label the rows by a column that the metadata has too, if the labels are none of its own.

        Return whether it is the headings that the metadata names, and so the objects.
        """
        label = None if self.label is None else self.columns[self.label]
        free = [column for column in self.filled if column.place not in self.features]
        key = keys.shared([column for column in free if column is not label])
        # Saved row numbers meet those of the metadata, whatever order either has.
        is_counter = label and label.holds == "numbers" and label.name in vocabulary.NO_HEADING
        if label and keys.cover(label.cells(slice(None))) and not (is_counter and key):
            return False
        headings = [self.columns[place].name for place in self.of(Role.FEATURE)]
        if key is not None:
            self.set_label(key.place, SHARED_KEY)
        elif keys.name_columns(headings, label is not None):
            return True
        elif self.first and self.first.holds == "numbers":
            keys.refuse_strangers(self.first)
        return False

    def _rule_for(self, column: Column) -> Rule:
        return next(r for r in COLUMN_RULES if r.evidence >= self.least and r.applies(column, self))

    def decisions(self) -> list[Decision]:
        """Return the record of each column, in the input's order."""
        return [
            rule.decided("column", self.columns[place].name or f"column {place + 1}")
            for place, rule in sorted(self.rules.items())
        ]

    @cached_property
    def leading(self) -> list[Column]:
        """The columns before the first feature."""
        ends = (at for at, column in enumerate(self.filled) if not self._describes_rows(column))
        return self.filled[: next(ends, None)]

    def before(self, column: Column) -> list[Column]:
        """Return the columns to the left of one."""
        return self.filled[: self.filled.index(column)]

    def opens(self, column: Column) -> bool:
        """Whether a column is the first, or is headed like a first one and follows only text."""
        if column is self.first or not vocabulary.SURE_LABEL.fullmatch(column.name):
            return column is self.first
        is_year = vocabulary.YEAR.fullmatch(column.name)
        return not is_year and all(other.holds == "text" for other in self.before(column))

    def precedes_names(self, column: Column) -> bool:
        """Whether one of the first columns has text right after it."""
        return column.place + 1 in self.texts and column in self.filled[:_CODE_PLACES]

    def could_label(self, column: Column) -> bool:
        """Whether a column is a candidate for the labels."""
        is_free = column.may_label and column.place not in self.features
        return (
            is_free and self._describes_rows(column) and not vocabulary.RANK.fullmatch(column.name)
        )

    def _describes_rows(self, column: Column) -> bool:
        return column.holds == "text" or self.rules[column.place].role is Role.IDENTIFIER


COLUMN_RULES: list[Rule] = []
LABEL_RULES: list[Rule] = []
CHOSEN_LABEL = Rule("label-column", Role.LABEL, "`label_column` names it")
INDEX = Rule("index", Role.LABEL, "it is the frame's index")
SHARED_KEY = Rule("shared-key", Role.LABEL, "the metadata has it too")
KEY = Rule("key", Role.LABEL, "it holds the labels of the objects")
_ADDRESSES = Rule("addresses", Role.IDENTIFIER, "it holds e-mail addresses")
TURNED = Note(
    "transposed",
    "The metadata names the table's headings and not its rows, so the columns are the objects.",
)
_identifier = partial(rule, COLUMN_RULES, Role.IDENTIFIER)
_label = partial(rule, LABEL_RULES, Role.LABEL)


@rule(COLUMN_RULES, Role.EMPTY, "it has no value")
def _no_value(column: Column, table: Roles) -> bool:
    return column.holds == "nothing"


@rule(COLUMN_RULES, Role.STRAY, "it has no heading, and only flags or remarks", WEAK)
def _stray(column: Column, table: Roles) -> bool:
    if column.name or not table.has_headings or (column is table.first and column.holds != "text"):
        return False
    filled = [cell for cell in column.head if cell][:GLANCED_ROWS]
    return column.is_mostly_blank or bool(filled and all(map(vocabulary.FLAG.fullmatch, filled)))


@rule(COLUMN_RULES, Role.TEXT, "the file declares it categorical")
def _declared(column: Column, table: Roles) -> bool:
    return column.is_category


@rule(COLUMN_RULES, Role.TEXT, "it holds no numbers")
def _text(column: Column, table: Roles) -> bool:
    return column.holds == "text"


@rule(COLUMN_RULES, Role.FEATURE, "an option makes it one")
def _chosen(column: Column, table: Roles) -> bool:
    return column.place in table.features


@_identifier("the table was stored with it as its index")
def _stored_index(column: Column, table: Roles) -> bool:
    return column.is_index


@rule(COLUMN_RULES, Role.FEATURE, "it holds numbers that can only be measurements")
def _measurements(column: Column, table: Roles) -> bool:
    return column.is_measured or len(table.filled) == 1


@_identifier("mothur's tables start with a cut-off, a sample and a count", STRONG)
def _mothur(column: Column, table: Roles) -> bool:
    return table.is_mothur and column in table.filled[:3]


@_identifier("it says where a gene lies, or how long it is", STRONG)
def _gene_position(column: Column, table: Roles) -> bool:
    return table.is_of_genes and bool(vocabulary.POSITION.fullmatch(column.name))


@_identifier("its heading may be that of a code, and its numbers are long or consecutive", STRONG)
def _long_code(column: Column, table: Roles) -> bool:
    if not (vocabulary.MAYBE_CODE.fullmatch(column.name) and column.is_whole):
        return False
    count = len(column.given)
    is_long = count >= _SHUFFLED_COUNT or (
        count >= _SHORT_RUN and (column.is_typed or column.rises)
    )
    is_run = is_long and column.is_serial and np.ptp(column.given) == count - 1
    return column.width >= _LONG_CODE or bool(is_run)


@_identifier("it holds the year of all objects, or of those that come several times", STRONG)
def _panel_year(column: Column, table: Roles) -> bool:
    if not vocabulary.YEAR.fullmatch(column.name):
        return False
    if not are_years(column.numbers()[:JUDGED_ROWS]).all():
        return False
    if len(set(column.head)) == 1 < column.length:
        return True
    before = table.before(column)
    if before and all(other.holds == "text" for other in before):
        return all(repeats(other.head) for other in before)
    texts = [other for other in table.filled if other.holds == "text"]
    return any(are_crossed(other.head, column.head) for other in texts[:_PANEL_COLUMNS])


# Most columns of a wide table stop here, which spares them the rules below.
@rule(
    COLUMN_RULES, Role.FEATURE, "it holds numbers, with neither the heading nor the place of codes"
)
def _numbers(column: Column, table: Roles) -> bool:
    is_placed = table.opens(column) or table.precedes_names(column)
    return not (is_placed or vocabulary.CODE.fullmatch(column.name))


@_identifier("it holds the row numbers that the table was saved with")
def _row_numbers(column: Column, table: Roles) -> bool:
    if column is not table.first:
        return False
    if column.name in vocabulary.NO_HEADING and table.has_headings:
        return column.is_serial
    if len(column.given) < _COUNTING_FROM:
        return False
    return _numbers_the_rows(column, table) if column.is_typed else column.counts()


@_identifier("it is the first column, and has the heading of labels or none", STRONG)
def _first_heading(column: Column, table: Roles) -> bool:
    name = column.name.lower()
    is_plain = name in ("label", "name") or (not name and table.has_headings)
    is_index = name == "index" and column.is_whole
    return table.opens(column) and bool(
        is_plain or is_index or vocabulary.CODE.fullmatch(column.name)
    )


@_identifier("its numbers have leading zeros", STRONG)
def _leading_zeros(column: Column, table: Roles) -> bool:
    return any(re.fullmatch(r"0\d+", cell) for cell in column.head)


@_identifier("it holds whole numbers, under the heading of a code", STRONG)
def _code_heading(column: Column, table: Roles) -> bool:
    return bool(vocabulary.CODE.fullmatch(column.name)) and column.is_whole


@_identifier("it holds whole numbers, under a heading for objects", STRONG)
def _object_heading(column: Column, table: Roles) -> bool:
    if not (table.opens(column) and vocabulary.SURE_LABEL.fullmatch(column.name)):
        return False
    return column.is_serial or (column.is_whole and table.precedes_names(column))


@_identifier("it is the first column, and its numbers are consecutive", STRONG)
def _consecutive(column: Column, table: Roles) -> bool:
    if column is not table.first or len(column.given) < _SHORT_RUN or not column.is_serial:
        return False
    steps = np.diff(np.sort(column.given) if column.is_typed else column.given)
    if column.given.min() >= _LARGE_NUMBER:
        return bool((np.abs(steps) == 1).all())
    is_counter = not column.is_typed or _numbers_the_rows(column, table, first=0)
    is_counter &= not vocabulary.QUANTITY.fullmatch(column.name)
    return len(column.given) >= _COUNTING_FROM and is_counter and bool((steps == 1).all())


@_identifier("it holds rising numbers of one width, right before names", WEAK)
def _codes_before_names(column: Column, table: Roles) -> bool:
    if not (table.precedes_names(column) and column.rises and len(column.given) >= _RISING_CODES):
        return False
    return column.width >= _CODE_DIGITS


@_identifier("it is the first column, and rises under a heading for objects or among words", WEAK)
def _rising(column: Column, table: Roles) -> bool:
    among_words = column.has_words and len(column.given) >= _SHORT_RUN
    is_marked = among_words or bool(vocabulary.LABEL.fullmatch(column.name))
    return column is table.first and is_marked and column.rises


@_identifier("it is the first column, and holds 1 to n, unlike the next ones", WEAK)
def _one_to_n(column: Column, table: Roles) -> bool:
    if column is not table.first or len(column.given) < _SHORT_COUNT or not column.is_serial:
        return False
    if column.counts():
        return True
    # In a table of rankings, every column is 1 to n in some order.
    others = (c for c in table.filled[1:_NAME_PLACES] if len(c.given) == len(column.given))
    is_shuffled = len(column.given) >= _SHUFFLED_COUNT and column.counts(ordered=False)
    return is_shuffled and not any(other.counts(ordered=False) for other in others)


@rule(COLUMN_RULES, Role.FEATURE, "it holds numbers that show no sign of being codes")
def _other_numbers(column: Column, table: Roles) -> bool:
    return True


@_label("it is the index that the table was stored with, and tells the rows apart")
def _named_index(column: Column, table: Roles) -> bool:
    is_named = bool(column.name) and not column.name.startswith("__")
    return column.is_index and is_named and column.distinct >= _NAMES


@_label("it is the column of samples in mothur's tables", STRONG)
def _mothur_group(column: Column, table: Roles) -> bool:
    return table.is_mothur and column is table.filled[1]


@_label("it is the first column that tells the rows apart")
def _first_key(column: Column, table: Roles) -> bool:
    return table.wants_key and column.distinct > _NAMES


@_label("it is the first column, and holds names")
def _first_names(column: Column, table: Roles) -> bool:
    return column is table.first and column.distinct >= _NAMES and not column.is_coded


@_label("it holds names, before the features or under a heading for names")
def _names(column: Column, table: Roles) -> bool:
    if _leads(column, table):
        return not (column.is_coded or _is_late_date(column, table))
    is_headed = column is not table.first and bool(vocabulary.NAME.fullmatch(column.name))
    return is_headed and column.distinct == 1 and not column.is_wordy


@_label("it holds a different code for each row, before the features")
def _distinct_codes(column: Column, table: Roles) -> bool:
    return column.distinct == 1 and _codes.applies(column, table)


@_label("it holds codes or names, some of which repeat, before the features")
def _codes(column: Column, table: Roles) -> bool:
    if column is not table.first:
        return _leads(column, table) and column.is_coded and not _is_late_date(column, table)
    if not column.name and table.has_headings and not column.is_typed:
        # R writes its row names so, and they are what other files are joined by.
        return column.distinct > _UNHEADED_LABELS
    return column.is_mostly_distinct and (not column.name or column.is_named or column.is_coded)


@_label("it holds a different text or code for each row")
def _distinct_text(column: Column, table: Roles) -> bool:
    return column.distinct == 1 and not column.is_wordy


@_label("it stands before the features, and most of its cells differ")
def _mostly_distinct(column: Column, table: Roles) -> bool:
    if column is not table.first:
        return _leads(column, table)
    is_half = column.is_named and not column.is_typed and column.distinct == 0.5
    return column.is_mostly_distinct or is_half


@_label("its texts are long, but nothing else tells the rows apart", WEAK)
def _remarks(column: Column, table: Roles) -> bool:
    return column.distinct == 1


#: Rules that readers also apply or ask about themselves.
NO_VALUE, CHOSEN, MOTHUR_LABEL, PANEL_YEAR = _no_value, _chosen, _mothur_group, _panel_year


def _numbers_the_rows(column: Column, table: Roles, first: int = 1) -> bool:
    """Whether a typed column counts the rows. Sorting a frame is routine, so order says nothing."""

    def counts(each: Column) -> bool:
        numbers = first + np.arange(len(column.given))
        return not each.is_measured and np.array_equal(np.sort(each.given), numbers)

    # In a table of rankings, every column is 1 to n in some order.
    others = table.filled[1:_NAME_PLACES]
    return counts(column) and not (others and all(map(counts, others)))


def _leads(column: Column, table: Roles) -> bool:
    """Whether a later column stands where names do, and is as short and as distinct."""
    is_placed = column in table.leading[1:_NAME_PLACES]
    return is_placed and column.distinct >= _NAMES and not column.is_wordy


def _is_late_date(column: Column, table: Roles) -> bool:
    """Whether a column holds dates, and one before it could be the labels."""
    if not re.match(r"\d{1,4}[-./]\d\d?[-./]\d", column.sample[0]):
        return False
    earlier = filter(table.could_label, table.before(column))
    return any(rule.applies(other, table) for other in earlier for rule in LABEL_RULES)
