"""Words that tell what a row or a column is for, in the languages of common exports."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Statistics and their forecasts fall within these years.
_FIRST_YEAR, _LAST_YEAR = 1800, 2100


def _any_of(words: str) -> str:
    return "(?:" + "|".join(word.replace("_", "[ _.-]?") for word in words.split()) + ")"


@dataclass
class _Words:
    """A pattern in any letter case, compiled on first use: a job on an array needs none."""

    pattern: str

    @cached_property
    def fullmatch(self) -> Callable[[str], re.Match[str] | None]:
        return re.compile(self.pattern, re.IGNORECASE).fullmatch


_CODES = _any_of(
    "id code kod kode kód código codigo codice cod_(?:mun|uf)\\w* cód kennziffer schlüssel код "
    "ags teryt fips okato oktmo окато октмо коатуу ibge isin zip postcode plz "
    r"identifier iso_(?:num\w*|n3) m49 zip_code u{1,2}id guid seqn time_stamp barcode "
    "ssn mrn pesel"
)
_COUNTERS = _any_of(
    r"id \# № №_п/?п n[°º] no\. nr\.? l\.?p\.? lfd\.?_nr\.? s\.?_no\.? row(?:_?names?|_?id)? "
    r"unnamed:_0 __index_level_0__ __null_dask_index__ \.\.\.1"
)
#: Headings of places in an order, which are no features, but no keys either.
RANK = _Words(_any_of("rank(?:ing)? rang miejsce lokata место місце posição"))
#: Headings of text that is a code rather than a name.
CODED_TEXT = _Words(r"(?s).*(?:c[oó]d|kod|код|iso|nuts).*")
#: What polars and pandas call the first column of a file that has no heading there.
NO_HEADING = ("", "Unnamed: 0")
_OBJECTS = _any_of(
    "label name object item sample site plot station subject respondent country region state "
    "city town district county variable product brand year date quadrat transect participant "
    "patient stimulus geo nazwa obiekt województwo powiat gmina kraj rok bundesland kreis jahr "
    "nome país município estado uf ano название наименование регион страна год назва регіон "
    "область країна рік individual card sorter"
)
_NAMED = r"(?:[ _.-]?(?:name|label|no\.?|nr\.?|number))?"
_RECORDS = _any_of(
    "serial case order account invoice record customer client student tag batch "
    "employee member household passport"
)
# With these words a heading speaks of an amount, as "lines of code" and "code size" do.
_AMOUNT = r"(?:.*[\W_])?(?:(?:of|per)[\W_]+[^\W_]+|{})$".format(
    _any_of("counts? size length lines rate ratio score coverage churn smells reviews quality")
)
#: Headings of numbers that only identify or count rows, wherever they stand.
CODE = _Words(
    rf"(?:id|code)[\W_]of[\W_].*|(?!{_AMOUNT})(?:{_COUNTERS}|{RANK.pattern}|(?:.*[\W_])?{_CODES}\)?"
    rf"|{_CODES}[ _.].*|(?-i:.*[a-z](?:ID|Id|Code))|(?:{_OBJECTS}|{_RECORDS})[ _.-]?n[or]\.?"
    r"|(?:sample|site|plot|subject|user|customer|object|geo)(?:id|code))"
)
#: Headings of codes or of amounts: a "phone" may be a number to ring, or how many people have one.
MAYBE_CODE = _Words(
    r"(?:(?:tele)?phone|tel|mobile|fax|index|idx|key|serial|seq|pin|ean|upc|gtin|isbn|sku)"
    r"(?:[ _.-]?(?:no|nr|num|number))?|(?:creat|updat|submitt)ed[ _.-]?at|unix[ _.-]?time|epoch"
    rf"|(?:{_OBJECTS}|{_RECORDS})[ _.-]?num(?:ber)?"
)
#: Headings of quantities, which may well be set at every whole number, as in a table of norms.
QUANTITY = _Words(
    _any_of("height weight length width depth size mass dose speed price temp(?:erature)? ph")
    + r"(?:[\W_].*)?"
)
#: In tables of genes: where each lies, and how long it is.
CHROMOSOME, GENE = _Words(r"#?chr(?:om(?:osome)?)?|seqnames?"), _Words(r"(?:gene|transcript).*")
POSITION = _Words(r"(?:chrom|gene|effective)?[ _.]?(?:start|end|stop|length|width|pos(?:ition)?)")
#: Headings of a first column that names the objects, even by numbers.
SURE_LABEL = _Words(_OBJECTS + _NAMED)
#: The same, with those that may also head a feature, as "cases" and "time" do.
LABEL = _Words(rf"(?:{_OBJECTS}|case|unit|species|time|index|no|number|land)s?{_NAMED}")
NAME = _Words(r".*(?:name|label|nazwa|nome|nombre|название|наименование|назва).*")

_TOTALS = _any_of(
    "(?:grand_|sub_)?totals? sum summe suma soma totale totaal razem ogółem łącznie insgesamt "
    "zusammen gesamt celkem итого всего усього всього разом σ ∑"
)
TOTAL = _Words(rf"(?:.*\W)?{_TOTALS}(?:\W.*)?|all|overall")
#: The word alone. Within a name, as in "Total Recall", it says little.
BARE_TOTAL = _Words(rf"\W*(?:{_TOTALS}|all|overall)\W*")
MEAN = _Words(
    _any_of("mean average avg średnia mittelwert durchschnitt média media среднее середнє") + r"\W*"
)
#: Groups of a country's regions.
DIVISION = _Words(r".*(?:федеральный округ|federal district|makroregion|census division).*")
_WORLD_REGIONS = _any_of(
    "(?:sub_saharan|north(?:ern)?|eastern|western)_africa africa africa_(?:east|west)ern.* europe "
    "(?:south|east|central)_asia asia (?:north|latin|south)_america middle_east central_europe "
    "arab_world oceania"
)
#: Rows that are seldom objects like the others, though their numbers may not show it.
AGGREGATE = _Words(
    r"(?:.*\W)?(?:(?:average|średnia|durchschnitt)(?:\W.*)?|mean(?: of .*| ?[(,:].*)?)|"
    + _any_of(r"world national nationwide oecd(?:_members)? all_\w+(?:ies|ns|tes)")
    + r"|(?:.*,)?(?:(?:european union|euro area|e[ua][ -]?\d\d)(?:[\W_].*)?|(?-i:EU|EA|EFTA|OECD))"
    + rf"|{_WORLD_REGIONS}(?:(?: &| and|,| \().*)?|{DIVISION.pattern}"
    + r"|(?:.*\W)?(?:high|middle|low)[ -]income(?:\W.*)?|.*(?:small states|demographic dividend)"
    + r"|(?-i:IDA|IBRD) .*|(?:least developed|heavily indebted|fragile and conflict) .*"
)
#: Lines that open a list of parts, and are no part of a name.
OF_WHICH = _Words(
    r".*:|"
    + _any_of("of_which including w_tym davon darunter dont в_том_числе из_них у_тому_числі")
)
STATISTIC = _Words(
    _any_of("min(?:imum)? max(?:imum)? mediana? s_d std(?:_dev)? standard_deviation count n")
    + r"\.?"
)
YEAR = _Words(_any_of("year time(?:_period)? rok jahr ano año année год рік"))
FOOTNOTE = _Words(
    r".*:|[©*].*|\(?\d\).*|"
    + _any_of(
        "sources? notes? footnotes? źródło uwag[ai] quelle stand anmerkung(?:en)? fonte notas? "
        "fuente источник примечани[ея] джерело примітк[аи] (?:last_)?updated?"
    )
    + r"\s*(?::.*)?"
)

UNIT = _Words(
    r"[(\[].*[)\]]|(?:in|w|в|em|per|na)\s.*|.*[%‰°€£$¥₽₴₹].*|"
    + _any_of(
        "[kcmµμn]?m[23²³]? [kmµμ]?g t ha [mh]?l mi miles? ft h min m?s kwh ppm years? days? "
        "usd eur gbp pln zł brl uah rub руб грн тыс тис млн км м кг га т чел осіб tys mln mld "
        "thousands? millions? persons? people number percent anzahl prozent osoby szt pcs"
    )
    + r"\.?(?:[ /].*)?"
)
#: How programs write a missing text. "none" and "-" may be categories.
GAPS = frozenset(["NA", "N/A", "n/a", "NaN", "nan", "NULL", "#N/A", "<NA>"])
#: The marks that statistical offices put after a number: provisional, estimated and the like.
FLAG = re.compile(r"[bcdefnprsuz]{1,3}|[EPR]|[*†]+|[(\[]?\w{1,2}[)\]]|[¹²³⁴-⁹]⁾?")

#: In a long table, the headings over its objects, over its features and over its values.
LONG_OBJECT = _Words(
    _any_of(
        "sample site plot station quadrat transect relev[eé] location ref_area reference_area geo "
        "country region state city town district county entity subject respondent participant "
        "patient person user customer firm company object id kraj województwo land país страна"
    )
    + r"s?(?:[ _.-]?(?:id|code|name|no\.?|number))?"
)
#: What R and pandas call the keys of a matrix that they have melted.
MELTED = _Words(r"(?-i:Var[12])|level_[01]")
_TAXA = _any_of("species spp? taxon taxa otu asv genus scientific gene word term gatunek art вид")
_KEY_ENDINGS = r"s?(?:[ _.-]?(?:id|code|name))?"
TAXON = _Words(_TAXA + _KEY_ENDINGS)
LONG_FEATURE = _Words(
    _any_of(
        f"{_TAXA} indicator indic.* variable series feature attribute parameter measure metric "
        "question item product movie trait criterion analyte na_item wskaźnik zmienna показатель"
    )
    + _KEY_ENDINGS
)
ABUNDANCE = _Words(
    _any_of("counts? n abund(?:ance)? cover biomass reads freq(?:uency)? individuals")
)
LONG_VALUE = _Words(
    _any_of("(?:obs_)?values? score rating response amount result wartość wert valor значение")
    + f"|{ABUNDANCE.pattern}"
)

SOURCE = _Words(
    _any_of("source subject subj respondent rater judge participant person assessor observer")
    + r"(?:[ _.-]?(?:id|no\.?|nr\.?))?"
)
VALUE = _Words(r".*(?:dissim|dist|similarit|correlation).*|value|rating|score|delta|d|km")
SIMILARITY = _Words(r"(?!.*dis).*(?:similarit|correlation).*|sim")
_MASS = "weight waga gewicht poids peso вес вага"
#: Names of a decision table's row of weights, and those that a measured weight has too.
FEATURE_WEIGHTS = _Words(
    r"(?:criteri\w+[ _])?"
    + _any_of(f"{_MASS} weights weighting importance wagi gewichte gewichtung pesos веса ваги")
    + r"(?: ?\(?%\)?)?:?"
)
MASS = _Words(_any_of(_MASS))
#: Names of its row of directions, and the words for them.
DIRECTION = _Words(
    r"(?:criteri\w+[ _])?"
    + _any_of(
        "directions? types? impacts? signs? goal objectives? optimum sense nature min/max max/min "
        "cost/benefit benefit/cost typ charakter kierunek richtung tipo sentido тип направление"
    )
    + ":?"
)
BENEFIT = _Words(_any_of(r"max\w* \+ ↑ b s beneficial benefit profit gain higher st[iy]mulant\w*"))
COST = _Words(_any_of(r"min\w* [-−–] ↓ c d nb non_beneficial cost lower dest[iy]mulant\w* koszt"))
WEIGHT = _Words(r"weights?|w|wt|n|count|waga|gewicht|peso|вес")
#: Two headings, joined by a line break, that stand over the two objects of a pair.
PAIR = _Words(
    r"(?:from|source|origin)(?P<tail>.*)\n(?:to|target|dest(?:ination)?)(?P=tail)"
    r"|a\nb|i\nj|row\ncol(?:umn)?|first\nsecond"
    r"|left\nright|(?P<stem>(?:obj|item|stim|sample|site|node|id|var|city|label)\w*?)[ _.]?[1ax]\n"
    r"(?P=stem)[ _.]?[2by]"
)


def names_margin(name: str) -> bool:
    """Whether a name is that of a total or a mean."""
    return bool(TOTAL.fullmatch(name) or MEAN.fullmatch(name))


def heads_labels(heading: str) -> bool:
    """Whether a heading is one that stands over the names or codes of objects."""
    return bool(LABEL.fullmatch(heading) or CODE.fullmatch(heading))


def are_years(values: np.ndarray) -> np.ndarray:
    """Tell which values could be years."""
    return (values >= _FIRST_YEAR) & (values <= _LAST_YEAR) & (values == np.round(values))
