"""Several parameters, from tables and from models. The method's own tests are in inference/."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy.stats import qmc

import bettifit as bf

QUICK = {"workers": 1, "progress": False, "skip_comparison": True}
BOTH = {"parameter": ["a", "b"], **QUICK}


def measured(a, b, seed=0):
    noise = np.random.default_rng(seed).normal(1, 0.01, (2, np.size(a)))
    return pd.DataFrame({"size": a * b * noise[0], "shape": (a + 2 / b) * noise[1]})


A, B = 1 + 2 * qmc.LatinHypercube(2, rng=0).random(40).T
RUNS = measured(A, B).assign(a=A, b=B)[["a", "b", "size", "shape"]]
SEEN = measured(2.4, 1.5, seed=1)


def holds(estimate, truth, width):
    return estimate.low < truth < estimate.high < estimate.low + width


def model(parameters, rng):
    a, b = parameters["a"], parameters["b"]
    return {"echo": b, "size": rng.normal(a + b, 0.02), "shape": rng.normal(a - b, 0.02)}


@pytest.mark.slow
def test_the_command_estimates_proposes_stores_and_takes_the_new_runs(
    command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    RUNS.to_csv("runs.csv", index=False)
    SEEN.to_csv("seen.csv")
    words = [
        "calibrate",
        "runs.csv",
        "seen.csv",
        "--parameter",
        "a",
        "--parameter",
        "b",
        "-o",
        "out",
    ]
    status, said, _ = command(*words, "--batch", "5")
    stored = bf.load("out")
    assert (status, said.splitlines()[0]) == (0, stored.answer)
    assert holds(stored.parameters.a, 2.4, 1)
    assert holds(stored.parameters.b, 1.5, 1)
    assert sum(stored.held_out.covered.values()) >= 34
    assert "pairs observed" in stored.figures
    with monkeypatch.context() as patch:
        patch.setattr("matplotlib.figure.Figure.savefig", lambda *_, **__: None)
        paper = bf.export("out")
    assert pd.read_csv(paper / "tables/estimates.csv")["parameter"].tolist() == ["a", "b"]
    assert "40 runs at 40 points" in (paper / "methods.md").read_text("utf-8")

    new = pd.read_csv("out/next.csv")
    assert new.to_dict("records") == stored.next.points
    more = new.join(measured(new["a"], new["b"], seed=2)).to_csv(index=False, header=False)
    with (tmp_path / "runs.csv").open("a") as file:
        file.write(more)
    assert command(*words, "--skip-comparison")[0] == 0
    assert json.loads((tmp_path / "out/result.json").read_text())["points"] == 45


def test_features_that_fix_only_a_product_say_so():
    result = bf.calibrate(RUNS, SEEN, features="size", **BOTH)
    (product,) = result.combinations["observed"]
    assert (product.formula, product.low < 3.6 < product.high) == ("a·b", True)
    assert "a·b = 3.6" in result.findings[0]
    assert result.draws.prod(axis=1).std() < 0.1 < result.draws["a"].std()


def test_an_observation_beyond_the_runs_asks_for_a_wider_range_and_promises_no_gain():
    result = bf.calibrate(RUNS, measured(9.0, 1.5), **BOTH)
    assert result.advice.startswith("First simulate a wider range of a")
    assert not result.parameters["a"].determined


def test_a_constant_of_the_runs_that_the_observation_contradicts_is_pointed_out():
    result = bf.calibrate(RUNS.assign(top=100), SEEN.assign(top=70), **BOTH)
    assert "top = 70, but every run has 100" in " ".join(result.cautions)


def test_a_share_is_never_estimated_above_1():
    result = bf.calibrate(RUNS.assign(a=A / A.max()), measured(A.max(), 1.5), **BOTH)
    assert result.draws["a"].max() <= 1


def test_a_parameter_that_nothing_responds_to_is_left_open():
    runs = RUNS.assign(c=np.random.default_rng(5).permutation(A))
    result = bf.calibrate(runs, SEEN, parameter=["a", "b", "c"], **QUICK)
    assert not result.parameters["c"].determined
    assert not any(each.at_edge for each in result.parameters.values())


@pytest.mark.parametrize(
    ("stated", "settings"),
    [
        ({}, {"parameter": "a", "constants": {"b": 1.5}}),
        ({}, {"parameter": ["a", "b"], "constants": {"b": 1.5}}),
        ({"b": 1.5}, {"parameter": ["a", "b"]}),
        ({"B": 1.5}, {"parameter": "a"}),
        ({"b": 1.5}, {"parameter": "a", "features": "size"}),
    ],
)
def test_a_known_value_is_held_fixed_however_it_is_given(stated, settings):
    result = bf.calibrate(
        RUNS.drop(columns="shape"), SEEN[["size"]].assign(**stated), **settings, **QUICK
    )
    assert holds(result, 2.4, 0.15)
    assert result.to_dict()["parameters"]["b"]["estimate"] == 1.5
    assert "b = 1.5 (known)" in result.answer


def test_a_known_value_is_found_in_a_grid_without_a_column_of_runs():
    a, b = np.mgrid[1:3:5j, 1:3:4j].reshape(2, -1).repeat(3, axis=1)
    runs = measured(a, b)[["size"]].assign(a=a, b=b)
    assert holds(bf.calibrate(runs, SEEN[["size"]].assign(b=1.5), parameter="a", **QUICK), 2.4, 0.2)


def test_each_group_has_its_own_known_value_and_a_whole_point_is_only_a_label():
    seen = measured(2.4, np.array([1.5, 2.5])).assign(b=[1.5, 2.5])
    result = bf.calibrate(RUNS, seen, **BOTH)
    assert list(result.estimates) == ["b = 1.5", "b = 2.5"]
    assert all(holds(each["a"], 2.4, 0.15) for each in result.estimates.values())
    assert np.isnan(result.parameters["a"].estimate)
    assert bf.calibrate(RUNS, SEEN.assign(a=2.4, b=1.5), **BOTH).free == ["a", "b"]


@pytest.mark.slow
def test_a_parameter_that_is_neither_named_nor_known_is_pointed_out():
    result = bf.calibrate(RUNS[:24], SEEN, parameter="a", **QUICK)
    assert any("add --parameter b" in caution for caution in result.cautions)


def test_the_shape_of_a_growth_curve_tells_its_rate_from_its_capacity():
    def curve(rate, capacity, seed):
        time = np.arange(12.0)
        size = capacity / (1 + 20 * np.exp(-rate * time / 2))
        return pd.DataFrame({"time": time, "size": np.random.default_rng(seed).normal(size, 0.02)})

    runs = pd.concat(
        curve(a, b, k).assign(a=a, b=b) for k, (a, b) in enumerate(zip(A, B, strict=True))
    )
    found = bf.calibrate(runs, curve(2.4, 1.5, 99), **BOTH).parameters
    assert (holds(found["a"], 2.4, 0.3), holds(found["b"], 1.5, 0.1)) == (True, True)


def test_an_observation_that_no_point_explains_is_called_so():
    result = bf.calibrate(RUNS, measured(4.5, 3.5), **BOTH)
    assert result.answer.startswith("No simulated values explain")
    assert any("a lies at an end of its range" in caution for caution in result.cautions)


def test_features_of_pure_noise_tell_nothing(tmp_path):
    noise = RUNS.assign(size=np.random.default_rng(7).normal(size=40)).drop(columns="shape")
    result = bf.calibrate(noise, SEEN, output=tmp_path / "out", **BOTH)
    assert result.answer.startswith("No feature responds")
    assert result.next_runs.empty


def test_without_an_observation_the_features_are_only_tested():
    result = bf.calibrate(RUNS[:20], parameter=["a", "b"], progress=False)
    assert result.answer.startswith("These features give a to within")
    assert (result.errors.max() < 0.4, result.next_runs.shape) == (True, (8, 2))


@pytest.mark.slow
@pytest.mark.usefixtures("undrawn")
def test_a_model_fills_the_ranges_and_then_follows_its_proposals(tmp_path):
    seen = pd.DataFrame({"size": [3.9], "shape": [0.9]})
    settings = {"ranges": {"a": "1,3", "b": "loguniform(1, 3)"}, "points": 12, "batch": 3, **BOTH}
    first = bf.calibrate(seen, model=model, output=tmp_path, **settings)
    second = bf.calibrate(seen, model=model, output=tmp_path, rounds=1, **settings)
    table = pd.read_csv(tmp_path / "training.csv")
    assert list(table) == ["a", "b", "run", "size", "shape"]
    assert table[["a", "b"]][12:].to_numpy() == pytest.approx(first.next_runs.to_numpy())
    assert holds(second.parameters["a"], 2.4, 0.15)
    assert holds(second.parameters["b"], 1.5, 0.15)


def test_an_observation_may_not_contradict_a_models_constant():
    seen = pd.DataFrame({"size": [3.9], "shape": [0.9], "b": [2.0]})
    with pytest.raises(bf.InputError, match=r"states b = 2, but .* was run with 1.5"):
        bf.calibrate(seen, model=model, parameter="a", values="1,3", constants={"b": 1.5}, **QUICK)


@pytest.mark.parametrize(
    ("runs", "seen", "settings", "message"),
    [
        (RUNS[:5], SEEN, {}, "5 points, and 2 parameters take 7"),
        (RUNS.drop(columns="b"), SEEN, {}, "no column is called 'b'"),
        (RUNS.assign(b=2 * A), SEEN, {}, "a and b always change together"),
        (RUNS.assign(b=1), SEEN, {}, "b is 1 in every run"),
        (RUNS.assign(b=np.where(A > 2.9, np.nan, B)), SEEN, {}, "is blank"),
        (RUNS, SEEN, {"constants": {"b": 9}}, "b is known to be 9, but the runs cover"),
        (RUNS, SEEN, {"constants": {"a": 2, "b": 2}}, "Leave one to be estimated"),
        (RUNS, SEEN.assign(b=2), {"constants": {"b": 1.5}}, "states b = 2, and the settings 1.5"),
        (RUNS, pd.DataFrame({"b": [2]}), {}, "none of the training features"),
        (RUNS, SEEN, {"features": "b"}, "b is a parameter"),
        (RUNS, SEEN, {"preset": "tumour"}, "for one parameter alone"),
        (RUNS, SEEN, {"rounds": 2}, "rounds is for simulating"),
        (RUNS, SEEN, {"ranges": {"a": "1,2,3"}}, "The range of a cannot be"),
    ],
)
def test_bad_input_gets_one_clear_message(runs, seen, settings, message):
    with pytest.raises(bf.InputError, match=message):
        bf.calibrate(runs, seen, **settings, **BOTH)


def test_a_constant_without_a_prior_needs_a_range():
    with pytest.raises(bf.InputError, match=r"no prior for branching. Give its range"):
        bf.calibrate(model="vascular-tumour", parameter=["D_c", "branching"], **QUICK)
