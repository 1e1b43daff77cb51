"""The form: its fields, made from the options' declarations, and what was typed into them."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from proxmap.app.words import VALUES, as_titles, plain, title
from proxmap.core.phrases import capitalised
from proxmap.errors import InputError, located, shell_line
from proxmap.options import TOPICS, Option, declared
from proxmap.values import Choice, File, Flag, Formula, Kind, Names, Numbers

#: Each option's texts, as they would follow its flag. `FILES` has the names of the data's files.
Typed = dict[str, list[str]]
#: What a click does to them: the texts to "remove", then to "set", then to "add".
Change = dict[str, Typed]
#: Options by name.
Options = Mapping[str, Option]

FILES, ON = "files", "on"


def topics(writing: Options) -> dict[str, Options]:
    """Return the options under each heading, without those that say where work is done or goes."""
    every = {heading: declared(topic) for topic, heading in TOPICS.items()} | {"Downloads": writing}
    return {
        heading: {name: each for name, each in options.items() if each.kind and not each.is_local}
        for heading, options in every.items()
    }


def field(name: str, option: Option) -> dict[str, Any]:
    """Describe an option to the page."""
    kind, help = option.kind, as_titles(option.description)
    assert kind is not None
    default = "" if option.default is None or option.is_adaptive else str(option.default)
    return {
        "name": name,
        "title": title(name),
        "help": capitalised(help)
        + (f" As in {kind.example}." if isinstance(kind, Numbers) else ""),
        "control": _control(kind),
        "values": [(word, plain(name, word)) for word in words_of(name, kind)],
        "default": plain(name, default),
        "joint": " + " if isinstance(kind, Formula) else ",",
    }


def words_of(name: str, kind: Kind | None) -> list[str]:
    """Return the words that an option takes, those with a plain wording first."""
    known, words = list(VALUES.get(name, ())), getattr(kind, "words", ())
    known = [word for word in known if word in words] if isinstance(kind, Choice) else known
    return list(dict.fromkeys([*known, *words]))


def _control(kind: Kind) -> str:
    if isinstance(kind, Choice) and not kind.repeats:
        return "menu"
    controls = (Flag, "tick"), (File, "file"), (Names, "lines")
    return next((control for base, control in controls if isinstance(kind, base)), "text")


def is_within(folder: Path, name: str) -> bool:
    """Whether a text, taken as a path from a folder, stays below it. The disk is not asked."""
    path = Path(os.path.abspath(folder / name))  # noqa: PTH100
    climbs = ".." in Path(name).parts or name.startswith("~") or name == "-" or "\0" in name
    return not climbs and folder in path.parents


class Form:
    """What was typed, for a process whose working folder has the given files and no others."""

    def __init__(self, typed: Typed, writing: Options) -> None:
        self.options = {n: each for part in topics(writing).values() for n, each in part.items()}
        self.typed = {name: texts for name, texts in typed.items() if texts}
        self.writing = list(writing)

    def __getitem__(self, name: str) -> list[str]:
        return self.typed.get(name, [])

    @property
    def files(self) -> list[str]:
        """The files of the data."""
        if not self[FILES] or not set(self[FILES]) <= {path.name for path in Path().iterdir()}:
            raise InputError("The file of the data is not here. Add it again.")
        return self[FILES]

    @property
    def source(self) -> str | list[str]:
        """The data, as `analyze` takes them."""
        return self.files if len(self.files) > 1 else self.files[0]

    def values(self, *names: str) -> dict[str, Any]:
        """Return some options that were typed, or all, as Python has them."""
        chosen = (name for name in self.typed if name != FILES and (not names or name in names))
        return {name: self._value(name) for name in chosen}

    def _value(self, name: str) -> Any:
        if name not in self.options:
            raise InputError(f"The app has no option {name!r}.")
        kind = self.options[name].kind
        assert kind is not None
        if isinstance(kind, Flag):
            return True
        # Such an option may also take a word, a number or a heading, none of which is a file here.
        is_path = isinstance(kind, File) or kind.placeholder in ("FILE", "FOLDER", "PATH")
        if is_path and not all(
            is_within(Path.cwd(), text) or _is_number(text) for text in self[name]
        ):
            raise InputError(f"`{name}` can name only a file that you have added to the app.")
        with located(f"`{name}`"):
            return kind.parse(*self[name])

    def command(self) -> str:
        """Return the command that repeats the run."""
        files = [f"./{name}" if name.startswith("-") else name for name in self.files]
        words = ["proxmap", "analyze", *files]
        for name, value in self.values().items():
            flag = "--" + name.replace("_", "-")
            words += [flag] if value is True else [x for text in self[name] for x in (flag, text)]
        return shell_line(words)

    def python(self) -> str:
        """Return the program that repeats the run."""
        values = self.values()
        shown = {name: f"{name}={value!r}" for name, value in values.items()}
        written = ["analysis", "'results'", *(shown.pop(n) for n in self.writing if n in shown)]
        return (
            "import proxmap as pm\n\n"
            f"analysis = pm.analyze({', '.join([repr(self.source), *shown.values()])})\n"
            f"pm.write_analysis({', '.join(written)})"
        )


def _is_number(text: str) -> bool:
    return text.removeprefix("-").replace(".", "", 1).isdecimal()
