"""The one declaration of options, as Python and the command line each see it."""

import inspect
import pickle
import re

import pytest
from click.testing import CliRunner
from worked import T, V

import proxmap as pm
from proxmap.cli.main import cli
from proxmap.cli.request import Request
from proxmap.clustering.cluster import CLUSTERERS
from proxmap.core.dissimilarities import SIMILARITY_RULES
from proxmap.distances.measures import MEASURES
from proxmap.options import AnalysisOptions, MapOptions, ReadOptions, names_in
from proxmap.ranking.criteria import BASES
from proxmap.ranking.methods import RANKINGS
from proxmap.report.exchange import CSV_STYLES
from proxmap.report.folder import FIGURE_FORMATS
from proxmap.scaling.transformations import TRANSFORMATIONS


def keywords(function):
    parameters = inspect.signature(function).parameters.values()
    return {each.name: each.default for each in parameters if each.kind == each.KEYWORD_ONLY}


def test_every_option_shows_in_the_signature_the_docstring_and_the_command():
    shown = keywords(pm.analyze)
    assert set(shown) == set(names_in(AnalysisOptions))
    assert (shown["method"], shown["dims"], shown["rank"], shown["by"]) == (None, 2, False, None)
    assert all(f"\n{name}\n    " in pm.analyze.__doc__ for name in shown)
    assert shown.keys() - {param.name for param in cli.commands["analyze"].params} == {"executor"}
    assert set(names_in(ReadOptions)) == set(keywords(pm.read))


def test_the_declared_choices_are_the_methods():
    library = {
        "similarity": (*SIMILARITY_RULES, "cooccurrence", "none"),
        "measure": MEASURES,
        "method": ["classical", *TRANSFORMATIONS],
        "grouping": CLUSTERERS,
        "ranking": RANKINGS,
        "base": BASES,
        "csv_style": CSV_STYLES,
        "figure_format": FIGURE_FORMATS,
    }
    for name, choices in library.items():
        assert set(Request.options[name].kind.words) == set(choices)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"ties": "secondary"}, "`ties` has no effect unless `method` is ordinal"),
        ({"ties": "secondary", "collapse": "keep"}, "`ties`, `collapse` have no effect unless"),
        ({"correction": "lingoes"}, "`correction` has no effect unless `method` is classical"),
        ({"method": "classical", "starts": 3}, "`starts` has no effect on a classical map"),
        ({"deviations": 1}, "`deviations` has no effect unless `rule` or `radius` is deviation"),
        ({"strata": "block"}, "`strata` has no effect without `by` or `metadata`"),
        ({"permutations": 0}, "`permutations` must be a whole number of 1 or more"),
    ],
)
def test_python_and_the_command_line_refuse_alike_before_reading(options, message):
    with pytest.raises(pm.InputError, match=message) as refusal:
        pm.analyze("absent.csv", **options)
    typed = [f"--{name}={value}" for name, value in options.items()]
    result = CliRunner().invoke(cli, ["analyze", "absent.csv", *typed])
    flagged = re.sub(r"`(\w+)`", r"--\1", str(refusal.value))
    assert (result.exit_code, result.stderr) == (2, f"Error: {flagged}\n")


def test_a_rankings_options_are_refused_once_the_data_show_no_directions(tmp_path):
    typed = ["--example=textbook-table", "--ranking=topsis", f"--output={tmp_path}"]
    result = CliRunner().invoke(cli, ["analyze", *typed])
    assert result.exit_code == 2 and "Ask for one with --costs" in result.stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"meassure": "cosine"}, "Did you mean `measure`"),
        ({"level": "ordinal"}, "Did you mean `method`"),
        ({"json": True}, "has no option 'json'"),
        ({"method": "nmds"}, "Choose from: classical"),
        ({"dims": "two"}, "a whole number or auto"),
        ({"groups": 2.5}, "`groups` must be a whole number"),
        ({"threshold": "5"}, "`threshold` must be a number"),
        ({"transpose": "no"}, "True or False"),
    ],
)
def test_a_wrong_name_or_value_is_refused(options, message):
    with pytest.raises(pm.InputError, match=message):
        pm.analyze(T, **options)


def test_an_analysis_takes_every_option_of_the_balls():
    for options in {"radius": "deviation", "deviations": 1}, {"inclusive": True}:
        found = pm.analyze(V, method="classical", permutations=1, **options)
        assert found.groups.grouping.groups == pm.balls(V, **options).groups
        assert found.groups.grouping.groups != pm.balls(V).groups


def test_settings_hold_what_was_given_and_never_change():
    options = {"method": "classical", "measure": "Bray-Curtis", "permutations": 1}
    settings = pm.analyze(T, dims=2, rank=False, by=None, **options).settings
    assert settings.given() == options and settings.given(MapOptions) == {"method": "classical"}
    assert (settings.dims, settings.seed, settings.groups) == (2, 0, None)
    assert pickle.loads(pickle.dumps(settings)).given() == options
    with pytest.raises(AttributeError):
        settings.dims = 3
    assert not hasattr(settings, "dimz")


def test_the_defaults_in_the_signature_can_be_passed_and_give_frozen_results():
    _, *options = inspect.signature(pm.analyze).parameters.values()
    found = pm.analyze(pm.example("cities"), **{each.name: each.default for each in options})
    assert found.settings.given() == {}
    copied = pickle.loads(pickle.dumps(found.map))
    for array in found.eigenvalues, found.dimensions.stress, copied.coordinates:
        assert not array.flags.writeable


def test_pair_weights_may_be_a_file(tmp_path):
    cities, path = pm.example("cities"), tmp_path / "weights.csv"
    cities.to_pandas().to_csv(path)
    analysis = pm.analyze(cities, pair_weights=path, starts=1)
    assert analysis.map.energy == pm.mds(cities, weights=cities.square(), starts=1).energy
    assert path in analysis.inputs
