"""Other priors by reweighting, beside new fits under those priors.

Cells wander, with a drift too weak to be sure of. One model has the drift, and one lacks it. The
mean step is sufficient, so the exact probabilities are known too.
"""

import math
import sys
import tempfile
from pathlib import Path

import numpy as np
from numpy.random import SeedSequence
from scipy import stats

import bettifit as bf
from bettifit.data.priors import as_prior
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.sensitivity import PRIOR_FACTOR, TILTS, tilted, under, widened
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.training import Training

CELLS, FRAMES, DRIFT, MOST = 30, 12, 0.15, 0.5


def walks(drift, rng):
    steps = rng.normal((drift, 0), 1, (FRAMES, CELLS, 2))
    steps[0] = rng.uniform(0, 60, (CELLS, 2))
    return steps.cumsum(axis=0)


def drifting(parameters, rng):
    return walks(parameters["drift"], rng)


def wandering(parameters, rng):
    return walks(0, rng)


DATA = walks(DRIFT, np.random.default_rng(1))


def exact(prior, data=DATA):
    steps = np.diff(data[..., 0], axis=0)
    likelihood = stats.norm(steps.mean(), steps.size**-0.5).pdf
    odds = likelihood(as_prior(prior).quantile(np.linspace(0, 1, 10_000))).mean() / likelihood(0)
    return odds / (1 + odds)


def settings_for(prior, runs):
    priors = {"drifting.drift": prior, "localisation": 0, "jitter": 0}
    return {"models": [drifting, wandering], "priors": priors, "runs": runs, "workers": 1}


def fitted(prior, runs):
    quick = {"predictive_runs": 0, "map": "off", "progress": False}
    return bf.fit(bf.Tracks.from_positions(DATA), **settings_for(prior, runs), **quick).models


def mean_errors(runs, sets=400):
    """Return the mean error over new data sets, given all steps, and given those compared."""
    request, rng = (
        FitRequest.of(FitSettings(**settings_for((0, MOST), runs))),
        np.random.default_rng(2),
    )
    with tempfile.TemporaryDirectory() as bank:
        study = FitProblem.prepare(bf.Tracks.from_positions(DATA), request, Path(bank))
        choice = Training(problems=[study], runs=study.prior_runs()).choice
    observation, first, errors = study.prepared.observation, study.prepared.sampling.first, []
    for number in range(sets):
        data = walks(rng.uniform(0, MOST) * (number % 2), rng)
        seen = observation(
            bf.Tracks.from_positions(data - study.prepared.setup.corner), SeedSequence(0)
        )
        ours = choice.probabilities(study.with_tracks(seen).observed_row[None])[0, 0]
        errors.append([abs(ours - exact((0, MOST), part)) for part in (data, data[first:])])
    return np.mean(errors, axis=0)


def main(runs):
    first, rate = fitted((0, MOST), runs), math.log(PRIOR_FACTOR)
    print(
        "Mean error: {:.3f}; given the steps that are compared: {:.3f}".format(*mean_errors(runs))
    )
    print(f"Probability of the drift, from {runs} runs: reweighted, fitted, exact")
    print(f"as it is: -, {first['drifting'].probability:.2f}, {exact((0, MOST)):.2f}")
    for name, change, prior in [
        ("leans low", tilted(TILTS[0]), f"truncexpon({rate}, scale={MOST / rate})"),
        ("twice as wide", widened, (0, 2 * MOST)),
    ]:
        old, new = under(change, first)["drifting"], fitted(prior, runs)["drifting"]
        print(f"{name}: {old.probability:.2f}, {new.probability:.2f}, {exact(prior):.2f}")


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 800)
