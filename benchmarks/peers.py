"""Error, coverage and time beside pyABC and sbi, with one simulator and 1,000 runs each.

    pip install -e ".[peers]"
    python benchmarks/peers.py FOLDER

The simulator is `alignment` with 100 cells in 60 frames, at the published density and priors,
from a fresh start. pyABC spends its runs on each data set anew, so the published 300 cells in
120 frames would take it ten times as long. Times are for one core.
"""

import itertools
import logging
import tempfile
import time
from pathlib import Path

import numpy as np
import pyabc
import torch
from machine import processor
from numpy.random import SeedSequence
from sbi.inference import NPE
from sbi.utils import BoxUniform
from trials import BANK_SEED, parser_for, print_table, unseen

import bettifit as bf
from bettifit._utils.errors import SimulationError
from bettifit.inference.abc import by_dimension, crocker_distances
from bettifit.inference.checks import coverage
from bettifit.inference.folds import learning_threads
from bettifit.inference.posterior import LearnedModel
from bettifit.inference.regression import Standardiser
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.settings import FitSettings

DATA_SETS, RUNS, POPULATION, DRAWS = 20, 1000, 100, 1000
KNOWN = {
    "radius": 5,
    "length": 1,
    "time": 1,
    "speed": 2**0.5,
    "noise": 0,
    "localisation": 0,
    "jitter": 0,
}


def by_bettifit(study, bank, tests):
    return LearnedModel.learn(bank.features, bank.quantiles, study.table.groups).draws(
        tests.features
    )


def by_sbi(study, bank, tests):
    """Neural posterior estimation at its defaults, on our summaries, scaled as for our learner."""
    torch.manual_seed(0)
    standardise = Standardiser.of(bank.features)
    theta, x, observed = (
        torch.tensor(values, dtype=torch.float32)
        for values in (bank.quantiles, standardise(bank.features), standardise(tests.features))
    )
    inference = NPE(BoxUniform(torch.zeros(3), torch.ones(3)), show_progress_bars=False)
    inference.append_simulations(theta, x).train()
    posterior = inference.build_posterior()
    return np.array(
        [posterior.sample((DRAWS,), x=row, show_progress_bars=False) for row in observed]
    )


def by_pyabc(study, crocker, saved):
    """Sequential Monte Carlo at its defaults, until a generation ends beyond the budget."""
    candidate, spent, began = study.candidates["alignment"], itertools.count(), time.perf_counter()
    names = list(candidate.priors)

    def model(quantiles):
        values = candidate.values_at(np.array([[quantiles[name] for name in names]]))
        parameters = {name: float(column[0]) for name, column in values.items()}
        try:
            tracks = candidate.simulator.tracks(
                parameters, SeedSequence([int(saved.stem), next(spent)])
            )
        except SimulationError:
            return {"crocker": np.full_like(crocker, 10_000)}
        return {"crocker": study.prepared.summaries.crocker(tracks)}

    def distance(simulated, observed):
        return crocker_distances(
            *(by_dimension(s["crocker"][None]) for s in (simulated, observed))
        ).item()

    np.random.seed(int(saved.stem))  # noqa: NPY002 (pyABC draws from the global generator)
    prior = pyabc.Distribution(**{name: pyabc.RV("uniform", 0, 1) for name in names})
    smc = pyabc.ABCSMC(model, prior, distance, POPULATION, sampler=pyabc.SingleCoreSampler())
    with tempfile.TemporaryDirectory() as folder:
        smc.new(f"sqlite:///{folder}/abc.db", {"crocker": crocker})
        particles, weights = smc.run(max_total_nr_simulations=RUNS).get_distribution()
    draws = np.random.default_rng(0).choice(particles[names].to_numpy(), DRAWS, p=weights)
    np.savez(saved, draws=draws, runs=next(spent), seconds=time.perf_counter() - began)


def timed(task, *arguments):
    began = time.perf_counter()
    return task(*arguments), time.perf_counter() - began


def main(folder):
    shape = {"cells": 100, "frames": 60, "field": (16.8, 12.8), "walls": "periodic"}
    tracks = bf.simulate("dorsogna", {"C": 1, "L": 1}, **shape)
    settings = FitSettings(
        models="alignment", start="random", priors=KNOWN, seed=BANK_SEED, workers=1
    )
    with tempfile.TemporaryDirectory() as scratch:  # so that the filling is timed
        study = FitProblem.prepare(tracks, FitRequest.of(settings), Path(scratch))
        bank, filling = timed(lambda: study.prior_runs()["alignment"])
    source = unseen(study, folder / "peer-tests", 2 * DATA_SETS)
    tests = source.prior_runs()["alignment"]
    truth = tests.quantiles[:DATA_SETS]

    outcomes = {}
    for name, method in [("bettifit", by_bettifit), ("sbi", by_sbi)]:
        draws, seconds = timed(method, study, bank, tests)
        outcomes[name] = draws[:DATA_SETS], RUNS, filling + seconds, filling + seconds
    fits = []
    for index, crocker in zip(range(DATA_SETS), source.crockers(tests), strict=False):
        saved = folder / "peer-tests" / f"{index}.npz"
        if not saved.exists():
            by_pyabc(study, crocker, saved)
        fits.append(np.load(saved))
    draws, runs, seconds = (
        np.array([f[key] for f in fits]) for key in ("draws", "runs", "seconds")
    )
    outcomes["pyABC"] = draws, round(runs.mean()), seconds.mean(), seconds.sum()

    print_table(
        ["", "Runs", "Error in C", "in L", "in W", "Coverage", "Seconds for one", "for all 20"],
        [
            [
                name,
                f"{runs:,}",
                *(f"{e:.3f}" for e in np.abs(np.median(draws, axis=1) - truth).mean(axis=0)),
                f"{coverage(draws, truth).mean():.0%}",
                *(f"{s:.0f}" for s in seconds),
            ]
            for name, (draws, runs, *seconds) in outcomes.items()
        ],
    )
    print(processor())


if __name__ == "__main__":
    logging.getLogger("ABC").setLevel(logging.ERROR)
    torch.set_num_threads(1)
    with learning_threads(1):
        main(**vars(parser_for(__doc__).parse_args()))
