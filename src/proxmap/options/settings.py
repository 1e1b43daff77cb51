"""The options that a run was given, checked against their declarations."""

from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from typing import Any, ClassVar, NoReturn

from proxmap.errors import InputError, listed
from proxmap.options.topics import AnalysisOptions, Option, declared, names_in
from proxmap.values import Flag


class Settings:
    """The options of a run, checked. Each is an attribute, which has its default unless given.

    Examples
    --------
    >>> from proxmap.options import MapOptions
    >>> settings = Settings(method="ordinal", dims=2, groups=3)
    >>> settings.ties, settings.given(), settings.given(MapOptions)
    ('primary', {'method': 'ordinal', 'groups': 3}, {'method': 'ordinal'})
    """

    options: ClassVar[Mapping[str, Option]] = declared(AnalysisOptions)
    _values: dict[str, Any]

    def __init__(self, **values: Any) -> None:
        for name, value in values.items():
            if name not in self.options:
                raise InputError(f"An analysis has no option {name!r}. {self._hint(name)}")
            if value is not None and (kind := self.options[name].kind):
                kind.check(name, value)
        # None means the default, and so does a flag that is off.
        vars(self)["_values"] = {
            name: value
            for name, option in self.options.items()
            if (value := values.get(name)) is not None
            and (not isinstance(option.kind, Flag) or value)
        }
        rules = {name: self.options[name].applies for name in self.given()}
        for rule in filter(None, rules.values()):
            if not rule.holds(self):
                alike = [name for name in rules if rules[name] == rule]
                self.refuse(*alike, reason=rule.otherwise)

    def __getattr__(self, name: str) -> Any:
        if name not in self.options:
            raise AttributeError(f"There is no option {name!r}.")
        return self._values.get(name, self.options[name].default)

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError("Settings cannot be changed.")

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{name}={v!r}' for name, v in self.given().items())})"

    @property
    def wants_ranking(self) -> bool:
        """Whether any option says which way the features point."""
        return bool(self.given("rank", "costs", "targets"))

    def given(self, *parts: type | str, without: Sequence[str] = ()) -> dict[str, Any]:
        """Return those options of some topics or names (or of all) that are not defaults."""
        return {
            name: value
            for name, value in self._stated(parts, without).items()
            if (option := self.options[name]).is_adaptive
            or type(value) is not type(option.default)
            or value != option.default
        }

    def texts(self, *names: str) -> dict[str, str]:
        """Return those of some options that were given as text, such as a column or a formula."""
        return {name: x for name, x in self.given(*names).items() if isinstance(x, str)}

    def refuse(self, *parts: type | str, reason: str, without: Sequence[str] = ()) -> None:
        """Refuse those options of some topics or names (or of all) that were stated in vain."""
        if names := [f"`{name}`" for name in self._stated(parts, without)]:
            verb = "has" if len(names) == 1 else "have"
            raise InputError(f"{listed(names)} {verb} no effect {reason}.")

    def _stated(self, parts: Sequence[type | str], without: Sequence[str]) -> dict[str, Any]:
        names = names_in(*parts) if parts else self._values
        return {n: self._values[n] for n in names if n in self._values and n not in without}

    def _hint(self, name: str) -> str:
        near = [ours for ours, option in self.options.items() if name in option.synonyms]
        near = near or get_close_matches(name, self.options)
        return f"Did you mean `{near[0]}`?" if near else f"It has: {', '.join(self.options)}."
