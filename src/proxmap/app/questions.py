"""A refusal as a question, whose answers come from the options that it names."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from proxmap.app.form import FILES, ON, Change, Form, words_of
from proxmap.app.sheet import Sheet
from proxmap.app.view import Metadata, View, as_term
from proxmap.app.words import VALUES, as_titles, plain, title
from proxmap.errors import MENTION, InputError
from proxmap.inference.formula import Headings, Terms, parse
from proxmap.values import Choice, File, Flag, Number

# More buttons than this are no help, and the option's own field is shown instead.
_MOST_ANSWERS = 12
_LIST = re.compile(r"set `\w+` to one of: [\w, -]+")
_LINE = re.compile(r"\bin (?:line|row) (\d+), column ")
_EXAMPLE = re.compile(r"such as ([^=]+)=(.+?)(?: and |\. |\.$)")
_NAMES = re.compile(r"(?::| occurs with) ([^:]+?)(?: and [\d,]+ more)?(?:, so [^.]*)?\.(?: |$)")
_NUMBER = re.compile(r"\bto (\d+(?:\.\d+)?)\b")
_AND_NEXT = re.compile(r" and `(\w+)` to ([\w.]*\w)")
_CAST = re.compile(r"write (numeric|factor)\((.+?)\)(?: in a formula)?(?=[.,]| and |$)")
_AND_UNITS = re.compile(r" and set `units` to (.+?)\.(?: |$)")
_TAKEN_AS = {"numeric": "a measurement", "factor": "groups"}


class Answer(NamedTuple):
    """A button, and what it changes."""

    text: str
    change: Change


def question(
    message: str, form: Form, sheet: Sheet | None, metadata: Metadata | None
) -> dict[str, Any]:
    """Describe a refusal to the page: its text, its answers, and fields for any others."""
    mentions = [each for each in MENTION.finditer(message) if each[1] in form.options]
    views: list[View] = [each for each in (sheet, metadata) if each]
    answers, fields = [*_about_files(message, form), *_recasts(message, form, views)], []
    for mention, end in zip(mentions, [*(x.start() for x in mentions[1:]), None], strict=False):
        name, advice = mention[1], message[mention.end() : end]
        if message[: mention.start()].endswith(" and ") and advice.startswith(" to "):
            continue  # it is the second half of the answer before
        if name == "units":
            found = list(_units(message, form, views))
        else:
            found = list(_answers(name, advice, message, form, sheet))
        if advice.endswith(" and ") and (more := _AND_NEXT.match(message, (end or 0) - 5)):
            for answer in found:
                answer.change["set"][more[1]] = [more[2]]
        if found and len(found) <= _MOST_ANSWERS:
            answers += found
        else:
            fields.append(name)
    # An option that was given may be the cause, whatever the message advises.
    given = dict.fromkeys(each[1] for each in mentions if form[each[1]])
    answers += [Answer(f"Clear “{title(name)}”", {"set": {name: []}}) for name in given]
    meant = metadata if metadata and message.startswith(f"{form['metadata'][0]}: ") else sheet
    cell = _cell(message, meant)
    return {
        "text": as_titles(_CAST.sub(_in_words, _LIST.sub("choose below", message))),
        "answers": list({answer.text: answer._asdict() for answer in answers}.values()),
        "fields": list(dict.fromkeys(fields)),
        "cell": cell,
        "page": meant and meant.page_of(**cell),
    }


def _cell(message: str, sheet: View | None) -> dict[str, Any]:
    """Return the cell that a message points to: by its line or row and column, or as a pair."""
    line = _LINE.search(message)
    rows, columns = (sheet.rows, sheet.columns) if sheet else ({}, {})
    row, column = _quoted("Row", message, rows), _quoted("column", message, columns)
    for first in (name for name in rows.values() if f": {name} – " in message):
        for second in columns.values():
            if f": {first} – {second} (" in message:
                row, column = first, second
    return {"line": int(line[1]) if line else None, "row": row, "column": column}


def _about_files(message: str, form: Form) -> Iterator[Answer]:
    """Of two tables that came together, one describes the objects of the other."""
    if len(form[FILES]) == 2 and "Several files" in message:
        for name in form[FILES]:
            change = {"remove": {FILES: [name]}, "set": {"metadata": [name]}}
            yield Answer(f"{name} is the metadata", change)


def _in_words(cast: re.Match[str]) -> str:
    return f"take it as {_TAKEN_AS[cast[1]]}"


def _model(form: Form, views: list[View]) -> Terms:
    """Return the terms of `by`; none if it cannot be read."""
    headings = Headings(name for each in views for name in each.columns.values())
    with suppress(InputError):
        return parse(" + ".join(form["by"]), headings, "by")
    return []


def _recasts(message: str, form: Form, views: list[View]) -> Iterator[Answer]:
    """Offer the formula with numeric(x) or factor(x), for the column named or any with numbers."""
    terms = _model(form, views)
    kinds = dict(name for term in terms for name in term)
    for cast in _CAST.finditer(message):
        kind, units = cast[1], _AND_UNITS.match(message, cast.end())
        numbers = (name for name in kinds if any(each.has_numbers(name) for each in views))
        for name in [cast[2]] if cast[2] in kinds else numbers:
            taken = kinds | {name: kind}
            by = [":".join(as_term(x, taken[x]) for x, _ in term) for term in terms]
            text, change = f"Take {name} as {_TAKEN_AS[kind]}", {"by": by}
            if units:
                text, change = f"{text}, one for each {units[1]}", change | {"units": [units[1]]}
            if units or kinds[name] != kind:
                yield Answer(text, {"set": change})


def _units(message: str, form: Form, views: list[View]) -> Iterator[Answer]:
    """Offer as units the columns that a message proposes, unless a new formula goes with them."""
    if not _CAST.search(message):
        for name in (name for each in views for name in each.columns.values() if name):
            if re.search(rf"(?:of|and|to|,) {re.escape(name)}(?:[,.]| and )", message):
                yield Answer(f"Rows of one {name} belong together", {"set": {"units": [name]}})
    if " to none" in message:
        yield Answer("All rows are independent", {"set": {"units": ["none"]}})


def _answers(
    name: str, advice: str, message: str, form: Form, sheet: Sheet | None
) -> Iterator[Answer]:
    """Yield the answers for one option. `advice` is what the message says after naming it."""
    kind = form.options[name].kind
    if isinstance(kind, Flag):
        if not form[name]:
            yield Answer(as_titles(form.options[name].help).rstrip("."), {"set": {name: [ON]}})
    elif name == "exclude":
        yield from _leaving_out(message, sheet) if sheet else ()
    elif name == "where":
        if example := _EXAMPLE.search(advice):
            heading = example[1]
            for level in (sheet and sheet.levels(heading)) or _listed_with(example[2], message):
                yield Answer(f"Only {heading} {level}", {"add": {name: [f"{heading}={level}"]}})
    else:
        for value in _values(name, advice, form, sheet):
            if [value] != form[name]:
                is_worded = value in VALUES.get(name, ()) and not value.isdecimal()
                text = plain(name, value) if is_worded else f"{title(name)}: {value}"
                yield Answer(text, {"set": {name: [value]}})


def _values(name: str, advice: str, form: Form, sheet: Sheet | None) -> list[str]:
    """Return the values that the advice names or else, for a short list of choices, all."""
    kind, sentence = form.options[name].kind, re.split(r"\.(?: |$)", advice)[0]
    known = words_of(name, kind)
    if isinstance(kind, Number):
        known += _NUMBER.findall(sentence)
    elif sheet and name == "sheet":
        known += sheet.sheets
    elif sheet and not isinstance(kind, Choice | File):
        known += ["none", *(heading or str(at + 1) for at, heading in sheet.headings.items())]
    places = {
        value: found.start()
        for value in known
        if value in sentence
        and (found := re.search(rf"(?:\bto|\bor|:|,) {re.escape(value)}(?![\w-])", sentence))
    }
    if places:
        return sorted(places, key=places.__getitem__)
    if name == "sheet":
        return known
    return known if isinstance(kind, Choice) and not form[name] else []


def _leaving_out(message: str, sheet: Sheet) -> Iterator[Answer]:
    """Offer to leave out the row or the column of a cell, or the objects that are listed."""
    line = _LINE.search(message)
    row, column = line and sheet.row_at(int(line[1])), _quoted("column", message, sheet.columns)
    for noun, name in ("row", row), ("column", column):
        if name and sheet.has_labels:
            yield Answer(f"Leave out the {noun} {name}", {"add": {"exclude": [name]}})
    names = {*sheet.rows.values(), *sheet.columns.values()}
    named = (name for found in _NAMES.findall(message) for name in found.split(", "))
    if listed := [name for name in dict.fromkeys(named) if name in names]:
        yield Answer(f"Leave out {', '.join(listed)}", {"add": {"exclude": listed}})


def _listed_with(value: str, message: str) -> list[str]:
    """Return the list in a message that starts with a value."""
    found = re.search(rf": ({re.escape(value)}(?:, [^\s,]*\w)+)", message)
    return found[1].split(", ") if found else [value]


def _quoted(noun: str, message: str, names: dict[int, str]) -> str | None:
    """Return the row or the column that a message points to."""
    return next((name for name in names.values() if f"{noun} {name!r}" in message), None)
