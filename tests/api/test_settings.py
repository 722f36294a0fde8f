"""Each setting is stated once, and the keywords, options and manual follow from that."""

import inspect
import pydoc
from collections import Counter

import pytest
from tools.generate_settings import TAKERS, generated, settings_of

import bettifit as bf
from bettifit.data.settings import Settings
from bettifit.io import ReadOptions
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.phases.settings import PhasesSettings


def test_the_generated_files_are_up_to_date():
    stale = [path.name for path, text in generated().items() if path.read_text("utf-8") != text]
    assert not stale, "Run: python tools/generate_settings.py"


@pytest.mark.parametrize("model", TAKERS.values())
def test_a_class_inherits_along_one_path_and_states_each_name_once(model):
    parents = Counter(base for owner in model.__mro__ for base in owner.__bases__)
    assert [base for base, count in parents.items() if count > 1] in ([], [object])
    names = [name for owner in model.__mro__ for name in vars(owner).get("__annotations__", {})]
    assert sorted(name for name in names if name in model.model_fields) == sorted(
        model.model_fields
    )


def test_every_class_of_settings_has_its_place_in_the_manual():
    def descendants(model):
        for child in model.__subclasses__():
            yield from (child, *descendants(child))

    ours = {model for model in descendants(Settings) if model.__module__.startswith("bettifit.")}
    assert ours <= {owner for model in TAKERS.values() for owner in model.__mro__}
    assert all(item.section for model in ours for item in settings_of(model))


def test_help_lists_every_keyword_with_its_default_and_meaning():
    parameters = inspect.signature(bf.fit).parameters
    assert set(parameters) == {*FitSettings.model_fields, "model", "progress"}
    assert parameters["fresh_runs"].default == FitSettings().fresh_runs
    shown = " ".join(pydoc.render_doc(bf.fit).split())
    assert f"detected : float {FitSettings.model_fields['detected'].description}" in shown
    assert shown.index("Parameters") < shown.index("detected : ") < shown.index("Returns")


def test_the_readers_take_the_reading_settings():
    keywords = set(inspect.signature(bf.inspect).parameters) - {"data"}
    assert keywords == {"format", *ReadOptions.__annotations__}


def test_the_interval_is_of_the_movie_in_a_fit_and_of_the_runs_in_a_map_of_phases():
    given = {"time_unit": "s", "interval": 2, "movie": "a"}
    # Stored banks hold digests that depend on this order.
    assert list(FitSettings(**given).options) == ["movie", "interval", "time_unit"]
    assert PhasesSettings(**given).options == {"movie": "a", "time_unit": "s"}
    assert PhasesSettings(**given).interval == 2
