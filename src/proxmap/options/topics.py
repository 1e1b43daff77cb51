"""Every option of an analysis, declared once.

The keywords of `analyze`, the command line, the refusals and the reference all come from here.
Choices are spelled out, so that no numerical library loads; the methods ask `choices_of`, and
a test compares the rest with their registries.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Annotated, Any, NamedTuple, TypedDict

from proxmap.values import (
    Choice,
    Choices,
    Count,
    File,
    Flag,
    Formula,
    Kind,
    Millimetres,
    Names,
    Number,
    Numbers,
    Palette,
)


class When(NamedTuple):
    """When an option applies, and the end of the sentence that says it "has no effect"."""

    #: Takes the `Settings`.
    holds: Callable[[Any], object]
    otherwise: str


@dataclass(frozen=True, eq=False)
class Option:
    """All that the fronts know of an option, apart from its name and type."""

    #: "{}" stands for a `Choice`'s words, and other options are named in backticks.
    help: str
    #: None for an object, which only Python can give.
    kind: Kind | None
    #: None leaves the choice to the method.
    default: Any = None
    applies: When | None = None
    #: What other functions, and other programs, call it.
    synonyms: tuple[str, ...] = ()
    #: Whether it only says where the work is done or goes, and so changes no result.
    is_local: bool = False
    #: Whether the data may choose another default, so that stating this one is a choice too.
    is_adaptive: bool = False

    @property
    def description(self) -> str:
        """The help, with the choices and the default."""
        text = self.help
        if isinstance(self.kind, Choice):
            text = text.replace("{}", f"{', '.join(self.kind.words[:-1])} or {self.kind.words[-1]}")
        is_plain = self.default is None or isinstance(self.kind, Flag)
        return text if is_plain else f"{text} Default: {self.default}."


def flag(help: str, **details: Any) -> Option:
    """Declare an option that is off unless it is given."""
    return Option(help, Flag(), default=False, **details)


_ORDINAL = When(
    lambda s: s.method == "ordinal" or (s.best and not s.given("method")),
    "unless `method` is ordinal",
)
_CLASSICAL = When(lambda s: s.method == "classical", "unless `method` is classical")
_SEARCHED = When(lambda s: s.method != "classical", "on a classical map, which needs no search")
_BY_DEVIATION = When(
    lambda s: "deviation" in (s.rule, s.radius), "unless `rule` or `radius` is deviation"
)
_TESTED = When(
    lambda s: s.given("by", "metadata", "variables"), "without `by` or `metadata` to test"
)
_METHODS = Choice(
    "classical ratio interval spline ordinal",
    known_as={"nmds": "ordinal", "nonmetric": "ordinal", "pcoa": "classical", "metric": "ratio"}
    | {"mspline": "spline"},
)
_MEASURES = Choice(
    "euclidean manhattan cityblock hamming chebyshev minkowski mahalanobis cosine correlation "
    "chord hellinger braycurtis jaccard canberra matching gower greatcircle",
    is_open=True,
)
_SIMILARITIES = Choice("subtract sqrt correlation reciprocal log cooccurrence none")
_MISSING = Choice("drop-rows drop-columns mean pairwise zero", is_open=True)
_TRANSFORMS = Choices("shares sqrt log1p wisconsin clr presence rarefy none", is_open=True)
_GROUPINGS = Choice(
    "auto dendrite balls density ward average complete kmeans kmedoids mixture",
    known_as={"single": "dendrite", "upgma": "average", "pam": "kmedoids", "gmm": "mixture"},
)
_NAMES = Names("NAMES")


class ReadOptions(TypedDict, total=False):
    """The keywords of `read`. An array takes `kind` and those for matrices."""

    kind: Annotated[
        str | None,
        Option(
            "What the file holds: {}. A questionnaire's items are mapped.",
            Choice("table long matrix pairs questionnaire sorts"),
        ),
    ]
    sheet: Annotated[str | int | None, Option("The workbook's sheet, by name or number.", Kind())]
    encoding: Annotated[str | None, Option("The text's encoding, such as cp1250.", Kind())]
    separator: Annotated[str | None, Option("One character, or tab or space.", Kind("MARK"))]
    decimal: Annotated[str | None, Option("The decimal mark: point or comma.", Kind("MARK"))]
    header: Annotated[int | None, Option("The column names' line; 0 for none.", Count(lowest=0))]
    label_column: Annotated[str | int | None, Option("The column of names; 0 for none.", Kind())]
    features: Annotated[Iterable[str] | None, Option("Use only these columns.", _NAMES)]
    exclude: Annotated[Iterable[str] | None, Option("Leave out these rows or columns.", _NAMES)]
    where: Annotated[
        Mapping[str, Any] | Iterable[str] | None,
        Option("Read only the rows with this value.", Names("COLUMN=VALUE")),
    ]
    period: Annotated[
        str | None,
        Option("A panel's column of periods, or: columns, sheets, none. Default: years.", Kind()),
    ]
    na_values: Annotated[
        Iterable[float | str] | None,
        Option(
            "The codes for a missing cell, or none. Default: -999 and its like.", Names("CODES")
        ),
    ]
    keep_totals: Annotated[bool, flag("Keep totals, and rank aggregates such as World.")]
    transpose: Annotated[bool, flag("The objects are in the columns.")]
    asymmetry: Annotated[
        str | None, Option("Where a pair's two cells differ, take: {}.", Choice("mean lower upper"))
    ]
    ignore_diagonal: Annotated[bool, flag("Take dissimilarities whose diagonal is not 0.")]
    zero_negatives: Annotated[bool, flag("Set negative dissimilarities to 0.")]
    similarity: Annotated[
        str | None, Option("Large values mean alike; convert them by: {}.", _SIMILARITIES)
    ]
    top: Annotated[float | None, Option("The top of the scale of similarities.", Number())]
    lengths: Annotated[
        str | None,
        Option(
            "The data are a graph: take shortest paths, with the edges' lengths as: {}.",
            Choice("values reciprocal steps"),
            synonyms=("paths", "shortest_paths", "graph"),
        ),
    ]


class MeasureOptions(TypedDict, total=False):
    """The keywords of `dissimilarities`. A ranking uses the same `weights` and `missing`."""

    measure: Annotated[
        str | Callable[..., float] | None,
        Option(
            "How objects differ: {}. Default: euclidean, or braycurtis for abundances.",
            _MEASURES,
            synonyms=("metric", "distance"),
        ),
    ]
    transform: Annotated[
        str | Sequence[str] | None,
        Option(
            "Done to the cells first, one or several: {}. Default: none, or rarefy or shares for "
            "abundances with unequal totals.",
            _TRANSFORMS,
        ),
    ]
    depth: Annotated[
        int | str | None,
        Option("The total that rarefy draws. Rows with less are left out.", Count("auto")),
    ]
    min_prevalence: Annotated[
        float | None,
        Option("Leave out features found in fewer rows (below 1: share of rows).", Number()),
    ]
    standardize: Annotated[
        str | None, Option("{}.", Choice("auto zscore range robust rank mean max none"))
    ]
    weights: Annotated[
        Mapping[str, float] | Iterable[float] | str | None,
        Option(
            "The features' weights, or for a ranking alone: variation, entropy or critic.",
            Numbers("income=2,jobs=0.5 or 2,0.5,1", "variation", "entropy", "critic", by_name=True),
        ),
    ]
    missing: Annotated[str | None, Option("For missing cells: {}.", _MISSING)]
    p: Annotated[float | None, Option("The exponent of minkowski.", Number())]


class ScreeningOptions(TypedDict, total=False):
    """What `screen` finds is named in the verdict, and left out only with `drop`."""

    drop: Annotated[
        str | None,
        Option("Leave out the features that are: {}.", Choice("flat redundant both unsuggested")),
    ]
    min_variation: Annotated[
        float | None,
        Option("A feature with a lower sd / mean is flat. Default: 0.1.", Number()),
    ]


class MapOptions(TypedDict, total=False):
    """As in `classical` and `mds`, whose `level` is `method` and `weights` are `pair_weights`."""

    method: Annotated[
        str | None,
        Option(
            "{}. Classical is PCoA. Ordinal is NMDS, which recognised abundances get.",
            _METHODS,
            "ratio",
            synonyms=("level",),
            is_adaptive=True,
        ),
    ]
    dims: Annotated[
        int | str | None,
        Option("The number of axes.", Count("auto"), 2, synonyms=("n_components", "ndim", "k")),
    ]
    ties: Annotated[
        str | None,
        Option("For an ordinal map: {}.", Choice("primary secondary"), "primary", _ORDINAL),
    ]
    pair_weights: Annotated[
        Any,
        Option(
            "A power of the dissimilarity (-1 is Sammon's), or a matrix.",
            File(or_number=True),
            applies=_SEARCHED,
        ),
    ]
    constraint: Annotated[
        Any,
        Option(
            "Hold the map to a file's variables, or to a sphere (in two axes, a circle).",
            File(),
            applies=_SEARCHED,
        ),
    ]
    rotate: Annotated[
        Any, Option("Turn the map to a saved map, a file's coordinates or a named column.", File())
    ]
    starts: Annotated[
        int | str | None, Option("How many starts to try.", Count("auto"), applies=_SEARCHED)
    ]
    max_iter: Annotated[
        int | None, Option("The most steps of one start.", Count(lowest=0), applies=_SEARCHED)
    ]
    tol: Annotated[
        float | None,
        Option("Stop when stress falls by less than this share.", Number(), applies=_SEARCHED),
    ]
    solver: Annotated[
        str | None,
        Option("{}; auto uses landmarks for large tables.", Choice("auto exact landmarks")),
    ]
    collapse: Annotated[
        str | None,
        Option("An ordinal map that collapses: {}.", Choice("refit keep"), applies=_ORDINAL),
    ]
    correction: Annotated[
        str | None,
        Option("For a classical map: {}.", Choice("lingoes cailliez"), applies=_CLASSICAL),
    ]


class GroupOptions(TypedDict, total=False):
    """The keywords of `cluster`, whose `method` is `grouping`, `Dendrite.cut` and `balls`."""

    grouping: Annotated[str | None, Option("How to group: {}. Default: auto.", _GROUPINGS)]
    groups: Annotated[int | None, Option("The number of groups. Default: found.", Count())]
    threshold: Annotated[float | None, Option("Cut the arcs that are longer than this.", Number())]
    rule: Annotated[
        str | None,
        Option("Cut by a rule: {} (natural is the textbook's).", Choice("gap natural deviation")),
    ]
    min_size: Annotated[int | None, Option("Make no cut that leaves a smaller group.", Count())]
    radius: Annotated[
        float | str | None, Option("Group by balls of this radius.", Number("max", "deviation"))
    ]
    deviations: Annotated[
        float | None,
        Option("The t of a deviation's mean + t × sd. Default: 2.", Number(), None, _BY_DEVIATION),
    ]
    tie: Annotated[str | None, Option("Between equally full balls: {}.", Choice("sum origin"))]
    inclusive: Annotated[bool, flag("A ball also holds what is exactly at its radius.")]
    recompute_radius: Annotated[bool, flag("Take a new radius in each round of the balls.")]


class RankingOptions(TypedDict, total=False):
    """As in `multidimensional_mean`. `rank`, `costs`, `targets` or a row of directions asks."""

    rank: Annotated[bool, flag("Rank, with more being better in every feature.")]
    costs: Annotated[Iterable[str] | None, Option("Features in which less is better.", _NAMES)]
    targets: Annotated[
        Mapping[str, Any] | None,
        Option("Features' best values or ranges.", Numbers("pH=7,age=30..45", ranges=True)),
    ]
    ranking: Annotated[str | None, Option("{}. Default: mean.", Choice("mean hellwig topsis"))]
    base: Annotated[
        str | None,
        Option(
            "The normalisation: {}. Default: the method's own.",
            Choice("mean max range zscore vector"),
        ),
    ]
    ideal: Annotated[
        Mapping[str, float] | Iterable[float] | None,
        Option(
            "Your own ideal object, for hellwig and topsis.",
            Numbers("income=50000,debt=0", by_name=True),
        ),
    ]
    classes: Annotated[int | None, Option("The number of classes.", Count())]
    class_rule: Annotated[
        str | None,
        Option("Split by: {}. Default: width.", Choice("width quantile deviation")),
    ]
    edges: Annotated[
        Iterable[float] | None,
        Option("Your own bounds of the classes.", Numbers("0.8,1,1.2")),
    ]
    decimals: Annotated[int | None, Option("Round the scores first, as by hand.", Count(lowest=0))]


class UnfoldingOptions(TypedDict, total=False):
    """As in `unfold`, for rows that are people's rankings or ratings."""

    best: Annotated[
        str | None, Option("Unfold people and items; the end liked best: {}.", Choice("low high"))
    ]
    gaps: Annotated[
        str | None,
        Option(
            "What a blank answer is: {}. Default: worst where people rank only their favourites.",
            Choice("worst unknown"),
        ),
    ]
    conditionality: Annotated[
        str | None,
        Option("What has a transformation of its own: {}.", Choice("row table"), "row"),
    ]


class OutsideOptions(TypedDict, total=False):
    """What is known besides the data, and how it is tested."""

    metadata: Annotated[Any, Option("Variables to fit onto the map, joined by label.", File())]
    variables: Annotated[
        Iterable[str] | None,
        Option("Fit only these columns, or none. Default: all but codes and free text.", _NAMES),
    ]
    by: Annotated[Any, Option("Test a column, or a model like a*b+x, by PERMANOVA.", Formula())]
    tests: Annotated[
        str | None,
        Option(
            "Test each term after the earlier ones or after all: {}.",
            Choice("sequential marginal"),
            "marginal",
            applies=When(lambda s: s.given("by"), "without `by`"),
        ),
    ]
    units: Annotated[
        Any,
        Option(
            "The column whose rows belong together, or none. Default: one nested in `by`.",
            Kind("COLUMN"),
            applies=_TESTED,
        ),
    ]
    strata: Annotated[
        Any, Option("Permute only within this column's blocks.", Kind("COLUMN"), applies=_TESTED)
    ]
    permutations: Annotated[int | None, Option("The number of permutations of each test.", Count())]


class FigureOptions(TypedDict, total=False):
    """How the figures and the report's map look. They change no result."""

    colour_by: Annotated[
        str | None,
        Option(
            "Colour the map by a column in use, or by a result such as Score.",
            Kind("COLUMN"),
            synonyms=("color_by", "colour", "color", "hue"),
        ),
    ]
    shape_by: Annotated[
        str | None, Option("Show a second factor by shape.", Kind("COLUMN"), synonyms=("shape",))
    ]
    group_order: Annotated[
        Iterable[str] | None,
        Option(
            "The order of the groups in legends. Default: by number or name.",
            _NAMES,
            applies=When(lambda s: s.given("by", "colour_by", "shape_by"), "without `by`"),
            synonyms=("order",),
        ),
    ]
    palette: Annotated[
        str | Sequence[Any] | Mapping[str, Any] | None,
        Option(
            "A colour map (Dark2, cividis), colours (black,red), or wet=blue,dry=red.", Palette()
        ),
    ]
    figure_width: Annotated[
        float | None,
        Option(
            "The figures' width in millimetres, such as 85.", Millimetres(), synonyms=("width",)
        ),
    ]
    hide_labels: Annotated[bool, flag("Name no objects on the figures' maps.")]
    hide_captions: Annotated[bool, flag("Leave out the figures' titles and captions.")]


class RunOptions(TypedDict, total=False):
    """The seed, and where the work is done."""

    seed: Annotated[
        int | None,
        Option(
            "The same seed gives the same result.", Count(lowest=0), 0, synonyms=("random_state",)
        ),
    ]
    n_jobs: Annotated[
        int | None,
        Option("The number of threads. Default: all.", Count(lowest=None), is_local=True),
    ]
    executor: Annotated[
        Executor | None, Option("Where starts and permutations run.", None, is_local=True)
    ]


class AnalysisOptions(
    ReadOptions,
    ScreeningOptions,
    MeasureOptions,
    MapOptions,
    GroupOptions,
    RankingOptions,
    UnfoldingOptions,
    OutsideOptions,
    FigureOptions,
    RunOptions,
):
    """The keywords of `analyze`."""


#: The headings under which the help and the reference list the options.
TOPICS: dict[type, str] = {
    MeasureOptions: "Features",
    ScreeningOptions: "Choosing features",
    MapOptions: "The map",
    GroupOptions: "Groups",
    RankingOptions: "The ranking",
    UnfoldingOptions: "Preferences",
    OutsideOptions: "Outside variables and tests",
    FigureOptions: "Figures",
    ReadOptions: "Reading the file",
    RunOptions: "Running",
}


def declared(topic: type) -> dict[str, Option]:
    """Return a topic's options by name."""
    return {name: hint.__metadata__[0] for name, hint in topic.__annotations__.items()}


def choices_of(name: str) -> tuple[str, ...]:
    """Return the words that an option takes, for the method that checks them."""
    kind = declared(AnalysisOptions)[name].kind
    assert isinstance(kind, Choice | Number)
    return kind.words


def names_in(*parts: type | str) -> list[str]:
    """Return the names of some topics' options, and of some single ones."""
    return [n for part in parts for n in ([part] if isinstance(part, str) else declared(part))]
