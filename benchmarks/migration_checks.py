"""How often are the findings of `migration` right?

    python benchmarks/migration_checks.py controls FOLDER DATA JUDGE
    python benchmarks/migration_checks.py truths FOLDER DATA [--movies N]
    python benchmarks/migration_checks.py crawlers FOLDER DATA [--movies N]
    python benchmarks/migration_checks.py walkers FOLDER [--movies N]

`controls` are real tracks that the judge has turned and placed at random, so that they have no cue
and no interaction. `truths` are runs of the model itself, with the habits and the field of a real
movie, and with cues and interactions drawn at random. `walkers` come from a simulator that shares
nothing with the model. `crawlers` are wounds from the prior of `--mechanisms ask`. A rerun resumes.
"""

import argparse
import runpy
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from joblib import Memory, Parallel, delayed
from numpy.random import SeedSequence
from trials import TEST_SEED

import bettifit as bf
from bettifit._utils.errors import SimulationError
from bettifit.api.fitting import movie_set_of
from bettifit.migration.fit import fit_migration
from bettifit.migration.neighbours import INTERACTIONS, STRENGTH, size_of_push
from bettifit.migration.steps import StepTable
from bettifit.models.crawling import MECHANISMS as CRAWLING
from bettifit.models.crawling import ON, switch_of
from bettifit.models.migration.model import Guidance
from bettifit.models.migration.senses import SENSES
from bettifit.models.migration.walk import Jolts
from bettifit.observation.prepare import prepare_movie
from bettifit.studies.fit.migration import mechanisms_of

SYSTEMS = (
    *("ctl_no_attraction_1", "hemocyte_wounded_1", "ln_tcells", "msc_control_1", "hela_ctc"),
    *("pseudomonas_wt_1", "electrotaxis_200mv_1", "zf_neutrophil_swarm", "leuko_fmlp_p3"),
    "cellmigration_scratch",
)
SETUPS = ("ln_tcells", "pseudomonas_wt_1", "hela_ctc")
DEVELOPED_ON = 160  # the first wounds of crawlers, on which the rules for look-alikes were chosen
CUES = ("taxis", "source", "flow", "walls")
NAMES = [mechanism.name for mechanism in INTERACTIONS.values()]


def seeds_of(arguments):
    return range(TEST_SEED, TEST_SEED + arguments.movies)


def findings_of(tracks):
    fit = fit_migration(prepare_movie(tracks))
    return fit, mechanisms_of(fit)


@cache
def read(data, movie):
    return bf.read_tracks(data / "movies" / f"{movie}.csv.gz")


def control_table(data, judge, movie, seed, is_shaken):
    real = read(data, movie)
    table = real.to_dataframe().assign(track_id=real.track)[["frame", "track_id", "x", "y"]]
    table = runpy.run_path(str(judge))["decoupled"](table, seed)
    if is_shaken:  # by half a step, with a drift of a fifth of one
        rng, frames = np.random.default_rng(seed), np.arange(table.frame.max() + 1)
        step, angle = real.speeds().mean() * (real.interval or 1), rng.uniform(0, 2 * np.pi)
        drift = 0.2 * np.outer(frames, [np.cos(angle), np.sin(angle)])
        table[["x", "y"]] += step * (drift + rng.normal(0, 0.5, drift.shape))[table.frame]
    return table


def control(data, judge, movie, seed, is_shaken):
    tracks = bf.Tracks.from_dataframe(control_table(data, judge, movie, seed, is_shaken))
    mechanisms = findings_of(tracks)[1]
    return {"movie": movie, "shaken": is_shaken} | {k: m.is_needed for k, m in mechanisms.items()}


def controls(arguments, run):
    cases = [
        (m, seed, shaken)
        for shaken in (False, True)
        for m in SYSTEMS
        for seed in range(TEST_SEED, TEST_SEED + 10)
    ]
    table = run(control, [(arguments.data, arguments.judge, *case) for case in cases])
    table["a cue"] = table[list(CUES)].any(axis=1)
    table["an interaction"] = table[NAMES].any(axis=1)
    table["either"] = table["a cue"] | table["an interaction"]
    print(table.groupby("shaken")[["a cue", "an interaction", "either", *CUES, *NAMES]].sum().T)


@cache
def fitted_setup(data, movie):
    prepared = prepare_movie(read(data, movie))
    return prepared.setup, fit_migration(prepared).model


def drawn_guidance(model, rng):
    """Switch each cue and interaction on with an even chance."""
    field, frames = model.microscope.field, len(model.microscope.stage)
    is_on = dict(zip(["taxis", "source", *NAMES], rng.random(8) < 0.5, strict=True))
    taxis = np.pad(rng.normal(0, 0.15, 2), (0, len(field) - 2)) * is_on["taxis"]
    width = model.microscope.outline.width
    source = np.array([[*(rng.uniform(0.25, 0.75, 2) * field[:2]), 0.4 * width, 0.02 * width]])
    senses = [rng.choice([k for k, s in enumerate(SENSES) if s.kind == n]) for n in INTERACTIONS]
    pushes = np.abs(rng.normal(0, STRENGTH.size, len(senses))) * [is_on[name] for name in NAMES]
    strengths = np.hstack([taxis, abs(rng.normal(0, 0.4)) * is_on["source"], np.zeros(6), pushes])
    return is_on, Guidance(
        periods=np.zeros(frames, np.int64),
        sources=source,
        senses=np.array(senses),
        strengths=strengths,
        strength_errors=np.zeros((len(strengths), len(strengths))),
        log_pace=np.zeros(frames),
    )


def truth(data, movie, seed):
    setup, model = fitted_setup(data, movie)
    is_on, guidance = drawn_guidance(model, np.random.default_rng([seed, len(movie)]))
    model = replace(model, guidance=guidance, contact=0.0, jolts=Jolts(0.0, 0.0, 1.0))
    tracks = model.simulate({}, setup, SeedSequence(seed))
    fit, mechanisms = findings_of(tracks)
    table, gait = StepTable.of(tracks), model.gait
    vars(table)["spacing"] = model.spacing * model.unit / table.unit  # which sets the true ranges
    noise = np.average(gait.noise, axis=0, weights=gait.steps_in_state) * model.unit / table.unit
    noise *= np.exp(model.arrivals.log_paces).mean()
    pushes = zip(INTERACTIONS.values(), guidance.senses, guidance.strengths[-6:], strict=True)
    sizes = {
        mechanism.name: push * size_of_push(table, k, noise, table.unit)
        for mechanism, k, push in pushes
    }
    miss = np.nan
    if mechanisms["source"].is_needed:
        found = [np.median(fit.findings["source"].sizes[f"source_{k}"].draws) for k in "xy"]
        miss = np.linalg.norm(found - guidance.sources[0, :2] * model.unit) / max(setup.field)
    return [
        {
            "movie": movie,
            "mechanism": name,
            "is_on": on,
            "probability": mechanisms[name].probability,
        }
        | {"claimed": mechanisms[name].is_needed, "size": sizes.get(name, np.nan)}
        | dict(zip(["low", "median", "high"], fit.findings[name].interval, strict=True))
        | {"bound": fit.findings[name].upper_bound, "miss": miss if name == "source" else np.nan}
        for name, on in is_on.items()
    ]


def calibration_error(rows):
    bins = rows.groupby((rows.probability * 5).astype(int).clip(upper=4))
    return (bins.is_on.sum() - bins.probability.sum()).abs().sum() / len(rows)


def truths(arguments, run):
    cases = [(arguments.data, movie, seed) for movie in SETUPS for seed in seeds_of(arguments)]
    table = run(truth, cases)

    def summary(rows):
        on, sized = rows[rows.is_on], rows[rows.is_on & rows["size"].notna()]
        return pd.Series(
            {
                "calibration error": calibration_error(rows),
                "claimed when absent": rows[~rows.is_on].claimed.mean(),
                "found when present": on.claimed.mean(),
                "interval holds": sized["size"].between(sized.low, sized.high).mean(),
                "bound holds": (sized["size"] <= sized.bound).mean(),
                "estimate over truth": (sized["median"] / sized["size"])[sized.claimed].median(),
                "placed within a tenth": (on.miss.dropna() < 0.1).mean(),
            }
        )

    for key in ("mechanism", "movie"):
        print(table.groupby(key).apply(summary).round(3).to_string(), "\n")
    print(summary(table).round(3).to_string())


@cache
def asking(data):
    settings = {"models": "mechanisms", "seed": TEST_SEED}
    movies = movie_set_of(data / "fibroblasts" / "stage_14_full.csv.gz", settings)
    return movies.problems(Path("unused"))[0]


def crawler(data, run):
    stage = asking(data).first_stage("mechanisms")
    values = stage.parameters_of(run)
    try:
        tracks = asking(data).simulator("mechanisms").tracks(values, stage.seed(run))
    except SimulationError:
        return []
    return [
        {"mechanism": name, "is_on": values[switch_of(name)] >= ON, "claimed": each.is_needed}
        for name, each in findings_of(tracks)[1].items()
        if name in CRAWLING
    ]


def crawlers(arguments, run):
    numbers = range(DEVELOPED_ON, DEVELOPED_ON + arguments.movies)
    table = run(crawler, [(arguments.data, number) for number in numbers])
    print((100 * table.groupby(["mechanism", "is_on"]).claimed.mean()).round().unstack())


def walk(rng, habit, cells=40, frames=60):
    """Return persistent walkers with error of localisation, and with at most one more habit."""
    kept = 0.0 if habit == "brownian" else np.exp(-1 / rng.uniform(1, 5))
    velocity, is_moving = rng.normal(size=(cells, 2)), rng.random(cells) < 0.5
    pace = np.exp(rng.normal(0, 0.4 * (habit == "differences"), (cells, 1)))
    positions = [rng.uniform(0, 150, (cells, 2))]
    for frame in range(frames):
        velocity = kept * velocity + np.sqrt(1 - kept**2) * rng.normal(size=(cells, 2))
        step = pace * velocity
        if habit == "stop-and-go":
            is_moving ^= rng.random(cells) < 0.1
            step *= np.where(is_moving, 1, 0.2)[:, None]
        elif habit == "long-steps":
            step += (rng.random((cells, 1)) < 0.01) * rng.normal(0, 10, (cells, 2))
        elif habit == "reversals":
            velocity *= np.where(rng.random((cells, 1)) < 0.15, -1, 1)
        elif habit == "changing-pace":
            step *= 0.5 ** (frame / frames)
        elif habit == "taxis":  # a mean step is 1.25
            step += [0.15 * 1.27, 0]
        positions.append(positions[-1] + step)
    return bf.Tracks.from_positions(positions + rng.normal(0, 0.15, np.shape(positions)))


def walker(habit, seed):
    mechanisms = findings_of(walk(np.random.default_rng(seed), habit))[1]
    return {"walk": habit} | {name: each.is_needed for name, each in mechanisms.items()}


def walkers(arguments, run):
    habits = ["brownian", "persistent", "stop-and-go", "differences", "long-steps", "reversals"]
    habits += ["changing-pace", "taxis"]
    table = run(walker, [(habit, seed) for habit in habits for seed in seeds_of(arguments)])
    print((100 * table.groupby("walk", sort=False).mean()).round().T.to_string())


def main():
    parts = {"controls": controls, "truths": truths, "walkers": walkers, "crawlers": crawlers}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("folder", type=Path)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("judge", type=Path, nargs="?")
    parser.add_argument("--movies", type=int, default=100)
    arguments = parser.parse_args()

    def run(function, cases):
        remembered = Memory(arguments.folder, verbose=0).cache(function)
        results = Parallel(-1, backend="multiprocessing")(delayed(remembered)(*c) for c in cases)
        return pd.DataFrame([row for r in results for row in (r if isinstance(r, list) else [r])])

    parts[arguments.part](arguments, run)


if __name__ == "__main__":
    main()
