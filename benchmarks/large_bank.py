"""Time and memory of a whole fit on a large bank, and what such a bank adds to the answer.

    python benchmarks/large_bank.py FOLDER [--runs 100000 1000000] [--methods learned abc aabc smc]
    python benchmarks/large_bank.py FOLDER --answer

Costs: the bank is a short cut. For each of two models, 1,000 real runs of a small movie are stored
over and over under new numbers, so its files and summaries are real, and its answer means nothing.
Each fit has a process of its own. A rerun resumes; delete FOLDER/*.json to measure again.

The answer: independent runs of a toy model with as many summaries, whose runs cost microseconds.
"""

import argparse
import io
import json
import subprocess
import sys
import time
from pathlib import Path

import h5py
import numpy as np
from machine import peak_megabytes, processor
from trials import print_table

import bettifit as bf
from bettifit.bank.batches import _SEAL_BYTES, _seal, encoded
from bettifit.inference.checks import INTERVAL, coverage
from bettifit.inference.folds import learning_threads
from bettifit.inference.nearest_runs import NearestRuns
from bettifit.inference.posterior import MAX_USED, LearnedModel
from bettifit.studies.fit.methods.local_refit import PILOT_ONE_IN
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.runs import MAX_HELD
from bettifit.studies.fit.settings import FitSettings

POOL = 1000
MODELS = ("random-walk", "vicsek")
FIXED = {"localisation": 0, "jitter": 0, "radius": 1.5, "coupling": 3}
SETTINGS = {"models": MODELS, "priors": FIXED, "rounds": 1}


def movie():
    constants = {"speed": 1, "persistence": 1}
    return bf.simulate(MODELS[0], constants, 7, cells=30, frames=18, field=(10, 8))


def study_in(bank, runs):
    return FitProblem.prepare(
        movie(), FitRequest.of(FitSettings(**SETTINGS, runs=runs // len(MODELS), workers=1)), bank
    )


def build(folder, runs):
    pool, large = study_in(folder / "pool", POOL * len(MODELS)), study_in(folder / "bank", runs)
    for name, real in pool.prior_runs().items():
        stage = large.first_stage(name, large.settings.runs)
        large.bank.add_stage(stage)
        batch = encoded(list(pool.bank.runs(real.stage)))[:-_SEAL_BYTES]
        for first in (first for gap in large.bank.missing(stage) for first in gap[::POOL]):
            with h5py.File(copy := io.BytesIO(batch), "r+") as file:
                file["run"][:] = np.arange(first, first + POOL)
            content = copy.getvalue()
            large.bank.store(stage, range(first, first + POOL), content + _seal(content))


def opening_seconds(folder, runs):
    """All that a fit does with the bank before it reads the first run."""
    study, began = study_in(folder / "bank", runs), time.perf_counter()
    stages = [study.first_stage(name, study.settings.runs) for name in MODELS]
    study.bank.check()
    simulators = {name: study.simulator(name) for name in MODELS}
    study.executor.fill(study.bank, stages, simulators)
    next(study.bank.runs(stages[0]))
    return time.perf_counter() - began


def fit_once(folder, runs, method, workers):
    places = {"bank": folder / "bank", "output": folder / "out"}
    each = runs // len(MODELS)
    bf.fit(movie(), **SETTINGS, **places, runs=each, method=method, workers=workers, progress=False)
    print(json.dumps([time.process_time(), peak_megabytes()]))


def costs(folder, sizes, methods, workers):
    build(folder, max(sizes))
    rows = []
    for runs in sizes:
        row = [f"{runs:,}", f"{opening_seconds(folder, runs):.2f}"]
        for method in methods:
            if not (record := folder / f"{runs}-{method}-{workers}.json").exists():
                options = ["--runs", runs, "--methods", method, "--workers", workers, "--once"]
                command = [sys.executable, __file__, folder, *map(str, options)]
                record.write_bytes(subprocess.check_output(command))
            row.append("{:.0f} s, {:,.0f} MB".format(*json.loads(record.read_bytes())))
        rows.append(row)
    size = sum(file.stat().st_size for file in (folder / "bank").rglob("*.nc"))
    width = len(study_in(folder / "bank", POOL).observed_row)
    print(f"{processor()}; {size / 1e9:.1f} GB, {width} features; CPU time and peak memory\n")
    print_table(["Runs", "Seconds to open", *methods], rows)


class Toy:
    """Each summary is a noisy wave across the parameters, and most are nearly all noise."""

    WIDTH, PARAMETERS, NOISE = 285, 2, 0.3

    def __init__(self):
        rng = np.random.default_rng(0)
        self.waves = rng.normal(0, 4, (self.PARAMETERS, self.WIDTH))
        self.phases, self.heights = rng.uniform(0, 7, self.WIDTH), rng.random(self.WIDTH) ** 8

    def means(self, quantiles):
        return self.heights * np.sin(quantiles @ self.waves + self.phases)

    def runs(self, quantiles, rng):
        noise = rng.standard_normal((len(quantiles), self.WIDTH), np.float32)
        return self.means(quantiles) + self.NOISE * noise

    def exact_draws(self, summaries, rng):
        grid = rng.random((100_000, self.PARAMETERS))
        means = self.means(grid)
        for fit in (summaries @ means.T - (means**2).sum(axis=1) / 2) / self.NOISE**2:
            weights = np.exp(fit - fit.max())
            yield rng.choice(grid, 300, p=weights / weights.sum())


def answer(sizes, tests=200):
    """A learner is made for one data set, and judged on others from right beside it."""
    toy, rng = Toy(), np.random.default_rng(1)
    groups, centres = np.arange(toy.WIDTH) // 15, np.array([[0.3, 0.6], [0.85, 0.15]])
    quantiles = rng.random((MAX_HELD, toy.PARAMETERS))
    first, taught = toy.runs(quantiles, rng), MAX_HELD // PILOT_ONE_IN

    def around(size):
        among = range(taught, sys.maxsize)
        return [
            NearestRuns(first[:taught], quantiles[:taught], row, size=size, among=among)
            for row in toy.means(centres)
        ]

    def stream(start, stop, sieves):
        for at in range(start, stop, 2000):
            fresh = rng.random((2000, toy.PARAMETERS))
            summaries = toy.runs(fresh, rng)
            for near in sieves:
                near.offer(summaries, fresh, np.arange(at, at + 2000))

    def judged(label, draws):
        draws, truth = np.concatenate(draws), np.concatenate([own for _, own in cases])
        error = np.sqrt(np.mean((np.median(draws, axis=1) - truth) ** 2))
        width = np.ptp(np.quantile(draws, INTERVAL, axis=1), axis=0).mean()
        return [label, f"{error:.4f}", f"{width:.4f}", f"{coverage(draws, truth).mean():.1%}"]

    stream(MAX_HELD, 400 * tests, beside := around(tests))
    cases, whole = [near.runs() for near in beside], LearnedModel.learn(first, quantiles, groups)
    rows = [judged(f"{MAX_HELD:,}", [whole.draws(own) for own, _ in cases])]
    sieves, reached = around(MAX_USED), MAX_HELD
    for near in sieves:
        near.offer(first, quantiles, np.arange(MAX_HELD))
    for runs in sorted(sizes):
        stream(reached, reached := runs, sieves)
        models = (LearnedModel.learn(*near.runs(), groups) for near in sieves)
        draws = [model.draws(own) for model, (own, _) in zip(models, cases, strict=True)]
        rows.append(judged(f"{runs:,}", draws))
    rows.append(judged("Exact", [list(toy.exact_draws(own, rng)) for own, _ in cases]))
    print_table(["Runs", "Error", "Width of the 90% interval", "Coverage"], rows)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--methods", nargs="+", default=["learned", "abc", "aabc", "smc"])
    parser.add_argument("--workers", type=int, default=4, help="learning uses up to 4 threads")
    parser.add_argument("--answer", action="store_true")
    parser.add_argument("--once", action="store_true", help=argparse.SUPPRESS)
    given = parser.parse_args()
    if given.once:
        fit_once(given.folder, given.runs[0], given.methods[0], given.workers)
    elif given.answer:
        with learning_threads(given.workers):
            answer(given.runs)
    else:
        costs(given.folder, given.runs, given.methods, given.workers)
