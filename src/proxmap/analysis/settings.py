"""The options of an analysis, with their defaults."""

from concurrent.futures import Executor
from dataclasses import dataclass, fields
from difflib import get_close_matches
from typing import Any, Self

from proxmap.errors import InputError, check_choice, check_count

METHODS = ("classical", "ratio", "interval", "ordinal")

#: What other functions, and other programs, call these options.
SYNONYMS = {
    "level": "method",
    "metric": "measure",
    "distance": "measure",
    "n_components": "dims",
    "ndim": "dims",
    "k": "dims",
    "random_state": "seed",
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Settings:
    """Every option of `analyze`, which documents them. None leaves the choice to the stage."""

    # Reading
    kind: str | None = None
    sheet: str | int | None = None
    encoding: str | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    label_column: Any = None
    features: Any = None
    exclude: Any = None
    keep_totals: bool = False
    transpose: bool = False
    asymmetry: str | None = None
    similarity: str | None = None
    top: float | None = None
    # Dissimilarities
    measure: Any = None
    standardize: str | None = None
    weights: Any = None
    missing: str | None = None
    p: float | None = None
    # The map
    method: str = "ratio"
    dims: int | str = 2
    ties: str = "primary"
    pair_weights: Any = None
    starts: int | str | None = None
    max_iter: int | None = None
    tol: float | None = None
    solver: str | None = None
    collapse: str | None = None
    correction: str | None = None
    # Groups
    groups: int | None = None
    threshold: float | None = None
    rule: str | None = None
    min_size: int | None = None
    radius: float | str | None = None
    # The ranking
    rank: bool = False
    costs: Any = None
    targets: Any = None
    ranking: str | None = None
    base: str | None = None
    classes: Any = None
    class_rule: str | None = None
    edges: Any = None
    decimals: int | None = None
    # Outside variables and tests
    metadata: Any = None
    by: Any = None
    strata: Any = None
    permutations: int | None = None
    # Running
    seed: int = 0
    n_jobs: int | None = None
    executor: Executor | None = None

    def __post_init__(self) -> None:
        check_choice("method", self.method, METHODS)
        check_count("seed", self.seed, lowest=0)
        if self.permutations is not None:
            check_count("permutations", self.permutations)

    @classmethod
    def of(cls, **options: Any) -> Self:
        """Collect options by name. None means the default; an unknown name is refused."""
        known = [field.name for field in fields(cls)]
        for name in options:
            if name not in known:
                near = [SYNONYMS[name]] if name in SYNONYMS else get_close_matches(name, known)
                hint = f"Did you mean `{near[0]}`?" if near else f"It has: {', '.join(known)}."
                raise InputError(f"An analysis has no option {name!r}. {hint}")
        return cls(**{name: value for name, value in options.items() if value is not None})

    def given(self, *names: str) -> dict[str, Any]:
        """Return those of the named options (of all, if none is named) that are not defaults."""
        defaults = {field.name: field.default for field in fields(self)}
        values = {name: getattr(self, name) for name in names or defaults}
        return {
            name: value
            for name, value in values.items()
            if type(value) is not type(defaults[name]) or value != defaults[name]
        }

    @property
    def wants_ranking(self) -> bool:
        """Whether any option of the ranking says which way the features point."""
        return bool(self.given("rank", "costs", "targets"))
