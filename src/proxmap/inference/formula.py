"""Model formulas: names of columns, joined by + * : and /. A formula is read, and never run."""

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import NamedTuple

from proxmap.errors import InputError, listed

# No study has more, and these bound the depth of brackets and the terms that products multiply.
_MOST_SIGNS, _MOST_TERMS = 200, 256
_SIGN = re.compile(r"[+*:/()]")
_QUOTED = re.compile(r"`([^`]+)`")
# R names the data before a tilde.
_RESPONSE = re.compile(r"^\s*(?:[\w.]+\s+)?~")
_CAST = re.compile(r"(factor|numeric)\s*\(")
_SYNTAX = (
    "A formula joins columns by + * : and /, and may have factor(x), numeric(x), brackets, and "
    "backticks around a name."
)


class Name(NamedTuple):
    """A column in a formula. `kind` is "factor" or "numeric" where the formula says so."""

    column: str
    kind: str = ""


#: Each term is the interaction of its names.
Terms = list[tuple[Name, ...]]


class Headings:
    """The columns that a formula may name, exactly or but for letter case and spacing."""

    def __init__(self, columns: Iterable[str]) -> None:
        self.columns = dict.fromkeys(columns)
        self._alike: dict[str, list[str]] = {}
        for column in self.columns:
            self._alike.setdefault(_plain(column), []).append(column)

    def find(self, name: str) -> str | None:
        """Return the one heading that a name stands for."""
        if name.strip() in self.columns:
            return name.strip()
        alike = self._alike.get(_plain(name), [])
        return alike[0] if len(alike) == 1 else None

    def require(self, name: str, option: str) -> str:
        """Return the heading that a name stands for, or refuse the name."""
        if (found := self.find(name)) is not None:
            return found
        if near := get_close_matches(_plain(name), self._alike):
            hint = f"Did you mean {self._alike[near[0]][0]!r}?"
        elif self.columns:
            hint = f"The columns are: {listed(self.columns, 20)}."
        else:
            hint = "Give it in `metadata`."
        syntax = f" {_SYNTAX}" if re.search(r"[-^~|,%.]", name) else ""
        raise InputError(
            f"`{option}` names the column {name!r}, which is not there or is empty. {hint}{syntax}"
        )


def parse(formula: str, headings: Headings, option: str) -> Terms:
    """Expand a formula into its terms, main effects first.

    ``a * b`` is ``a + b + a:b``, and ``a / b`` is ``a + a:b``.

    Examples
    --------
    >>> terms = parse("a * b + x", Headings("abx"), "by")
    >>> [":".join(name.column for name in term) for term in terms]
    ['a', 'b', 'x', 'a:b']
    """
    parser = _Parser(formula, headings, option)
    terms = parser.sum()
    if parser.tokens:
        raise parser.error(f"has {parser.tokens[-1].text!r} where a + or its end should be")
    return sorted(terms, key=len)


def columns_in(formula: str, headings: Headings) -> list[str]:
    """Return those of some columns that a formula names, whatever else it has."""
    names = (headings.find(token.text) for token in _tokens(formula, headings) if token.is_name)
    return [name for name in dict.fromkeys(names) if name is not None]


class _Token(NamedTuple):
    text: str
    is_name: bool = False


def _plain(name: str) -> str:
    return " ".join(name.casefold().split())


def _tokens(formula: str, headings: Headings) -> Iterator[_Token]:
    """Split a formula. A heading is one name, even if it holds signs, as "N (mg/l)" does."""
    if len(_SIGN.findall(formula)) > _MOST_SIGNS:
        raise InputError(f"A formula may have {_MOST_SIGNS} signs at most. Test fewer terms.")
    rest = formula if headings.find(formula) else _RESPONSE.sub("", formula)
    while rest := rest.strip():
        ends = [*(sign.start() for sign in _SIGN.finditer(rest)), len(rest)]
        whole = (end for end in reversed(ends) if not rest.startswith("(", end))
        if end := next((end for end in whole if headings.find(rest[:end])), 0):
            yield _Token(rest[:end].strip(), True)
        elif found := _QUOTED.match(rest) or _CAST.match(rest):
            end = found.end()
            yield _Token(found[1], found.re is _QUOTED)
        else:
            end = ends[0] or 1
            yield _Token(rest[:end].strip(), ends[0] > 0)
        rest = rest[end:]


class _Parser:
    """Recursive descent, with R's precedence: + binds least, then * and /, then the colon."""

    def __init__(self, formula: str, headings: Headings, option: str) -> None:
        self._formula, self._headings, self._option = formula, headings, option
        #: What is left to read, the next one last.
        self.tokens = list(_tokens(formula, headings))[::-1]

    def error(self, fault: str) -> InputError:
        return InputError(f"The formula {self._formula!r} of `{self._option}` {fault}. {_SYNTAX}")

    def sum(self) -> Terms:
        terms = self._product()
        while self._takes("+"):
            terms = self._distinct(terms + self._product())
        return terms

    def _product(self) -> Terms:
        terms = self._interaction()
        while sign := self._takes("*", "/"):
            right = self._interaction()
            if sign == "*":
                terms = self._distinct(terms + right + _crossed(terms, right))
            else:
                terms = self._distinct(terms + _crossed([sum(terms, ())], right))
        return terms

    def _interaction(self) -> Terms:
        terms = self._atom()
        while self._takes(":"):
            terms = self._distinct(_crossed(terms, self._atom()))
        return terms

    def _atom(self) -> Terms:
        opening = self._takes("(", "factor", "numeric")
        terms: Terms = self.sum() if opening == "(" else [(Name(self._name(), opening),)]
        if opening and not self._takes(")"):
            raise self.error("has a bracket that is not closed")
        return terms

    def _name(self) -> str:
        if not self.tokens or not self.tokens[-1].is_name:
            raise self.error("lacks the name of a column")
        name = self.tokens.pop().text
        if self.tokens[-1:] == [_Token("(")]:
            if name.casefold() == "condition":
                raise self.error("has Condition(), which is the option `condition` of dbrda")
            raise self.error(f"has {name}(…), which is neither a column nor a known function")
        return self._headings.require(name, self._option)

    def _takes(self, *signs: str) -> str:
        is_next = self.tokens and not self.tokens[-1].is_name and self.tokens[-1].text in signs
        return self.tokens.pop().text if is_next else ""

    def _distinct(self, terms: Terms) -> Terms:
        first: dict[frozenset[Name], tuple[Name, ...]] = {}
        for term in terms:
            first.setdefault(frozenset(term), term)
        if len(first) > _MOST_TERMS:
            raise self.error(f"has more than {_MOST_TERMS} terms")
        return list(first.values())


def _crossed(left: Terms, right: Terms) -> Terms:
    return [tuple(dict.fromkeys(a + b)) for a in left for b in right]
