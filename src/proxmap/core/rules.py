"""What a rule is: a named reason to give a row or a column a role, and the record that it did.

`roles` has the rules for columns, and `totals` those for rows.
"""

from collections.abc import Callable
from enum import IntEnum, StrEnum
from typing import Any, NamedTuple


class Role(StrEnum):
    """What a row or a column is."""

    LABEL = "label"
    FEATURE = "feature"
    IDENTIFIER = "identifier"
    TEXT = "text"
    HEADINGS = "headings"
    VALUES = "values"
    EMPTY = "empty"
    STRAY = "stray"
    TOTAL = "total"
    POSSIBLE_TOTAL = "possible total"
    WEIGHTS = "weights"
    DIRECTIONS = "directions"
    DROPPED = "dropped"


class Evidence(IntEnum):
    """How much a rule goes on. Each kind of input says how little it accepts."""

    #: Enough in a file, which cannot declare its labels or its types.
    WEAK = 1
    #: Enough in a data frame or a stream.
    STRONG = 2
    #: Enough even where the user means every number, as in a matrix or in outside variables.
    PLAIN = 3


WEAK, STRONG, PLAIN = Evidence


class Decision(NamedTuple):
    """The role of a row or a column of the input, with the rule that gave it and its reason."""

    axis: str
    name: str
    role: str
    rule: str
    reason: str


class Rule(NamedTuple):
    """A named reason to give a role."""

    name: str
    role: Role
    reason: str
    evidence: Evidence = PLAIN
    #: The test; None for a rule that its caller applies.
    applies: Any = None

    def decided(self, axis: str, name: str) -> Decision:
        """Record that this rule applied."""
        return Decision(axis, name, self.role.value, self.name, self.reason)


def rule(
    rules: list[Rule], role: Role, reason: str, evidence: Evidence = PLAIN
) -> Callable[[Callable[..., Any]], Rule]:
    """Append a test to a table, as the rule of its name."""

    def add(test: Callable[..., Any]) -> Rule:
        rules.append(Rule(test.__name__.strip("_").replace("_", "-"), role, reason, evidence, test))
        return rules[-1]

    return add
