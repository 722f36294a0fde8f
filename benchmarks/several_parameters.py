"""Calibration of several parameters, beside a scikit-learn emulator sampled with emcee.

python benchmarks/several_parameters.py FOLDER accuracy|peer|tumour|proposals [DATA SETS]

FOLDER keeps every finished case and tumour run, so the script resumes. Times are CPU seconds.
"""

import json
import sys
import time
import warnings
from functools import cache
from pathlib import Path

import emcee
import numpy as np
import pandas as pd
from scipy.stats import qmc
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel
from threadpoolctl import threadpool_limits

from bettifit.inference.emulation.emulator import Emulator
from bettifit.inference.emulation.posterior import posterior_of
from bettifit.inference.emulation.proposals import propose
from bettifit.inference.emulation.sampling import sample
from bettifit.inference.emulation.space import Space
from bettifit.models.tumour.model import VascularTumour
from bettifit.summaries.tumour import TumourFeatures

FIRST_SEED = 1000  # the method's constants were chosen on seeds below this
SIZES = (40, 100, 200)
TUMOUR = {"D_c": (1, 20), "sprout_rate": (2.5, 10), "branching": (0.001, 0.01)}
TUMOUR_RUNS, TUMOUR_FOLDS = 250, 5


def growth(points, rng):
    """Logistic growth at four times, with 5% noise, half of whose variance a run shares."""
    rate, capacity = points.T[..., None]
    size = capacity / (1 + (capacity / 10 - 1) * np.exp(-rate * np.array([2, 4, 8, 16])))
    noise = rng.normal(size=size.shape) + rng.normal(size=(len(size), 1))
    return size * np.exp(0.035 * noise)


def waves(points, rng):
    """Five features that bend and interact, with plain normal noise: the peer's own assumptions."""
    a, b, c = points.T
    means = [a + np.sin(3 * b), a * c + b, np.exp(c - a), np.cos(4 * a) + c, (b - 0.3) ** 2 - c]
    return np.transpose(means) + rng.normal(0, 0.05, (len(points), 5))


def drug(points, rng):
    """Poisson counts of cells that grow, at two times and four doses of a drug that kills them."""
    start, rate, kill, half, hill = points.T[..., None]
    dose, hours = np.tile([0, 0.5, 1.5, 6], 2), np.repeat([1, 3], 4)
    effect = kill * dose**hill / (half**hill + dose**hill)
    return rng.poisson(start * np.exp((rate - effect) * hours)).astype(float)


SIMULATORS = {
    "growth": (growth, [(0.3, 1.0), (200, 1000)]),
    "waves": (waves, [(0, 1)] * 3),
    "drug": (drug, [(500, 2000), (0.3, 0.8), (0.4, 1.2), (0.7, 3), (1, 3)]),
}


def kept(file, compute, *arguments):
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(json.dumps(compute(*arguments)))
    return json.loads(file.read_text())


def in_box(unit, box):
    return qmc.scale(unit, *zip(*box, strict=True))


def fitted(points, groups, observed):
    lowest = np.nanmin(np.concatenate([run for runs in (*groups, *observed) for run in runs]), 0)
    return Emulator.fit(groups, points, Space.around(points), lowest)


def ours(points, groups, observed, rng):
    """Return each observation's (low, estimate, high), and the time for a fit and one posterior."""
    began = time.process_time()
    emulator, unknown = fitted(points, groups, observed), np.full(points.shape[1], np.nan)
    ready = time.process_time()
    found = [posterior_of(emulator, runs, unknown, rng) for runs in observed]
    seconds = ready - began + (time.process_time() - ready) / len(observed)
    return [(each.low, each.estimate, each.high) for each in found], seconds


def peer(points, groups, observed, rng, *, timed):
    """Fit a process to each feature, and sample the product of their normal likelihoods.

    A short chain of emcee is timed on one observation. The intervals come from the same
    likelihood by importance sampling, which is far cheaper for many observations than a chain each.
    """

    def means_of(many):
        return pd.DataFrame([pd.DataFrame(np.concatenate(runs)).mean() for runs in many])

    began, space, count = time.process_time(), Space.around(points), points.shape[1]
    kernel = ConstantKernel() * RBF(np.ones(count)) + WhiteKernel(0.01)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        processes = [
            GaussianProcessRegressor(kernel, normalize_y=True).fit(
                space.positions(points[column.notna()]), column.dropna()
            )
            for _, column in means_of(groups).items()
        ]

    def log_density(positions, seen):
        mean, deviation = np.transpose([gp.predict(positions, True) for gp in processes], (1, 2, 0))
        logs = -np.nansum(0.5 * ((seen - mean) / deviation) ** 2 + np.log(deviation), axis=1)
        return np.where(((positions >= 0) & (positions <= 1)).all(axis=1), logs, -np.inf)

    seen, seconds = means_of(observed).to_numpy(), np.nan
    if timed:
        chain = emcee.EnsembleSampler(32, count, log_density, args=[seen[0]], vectorize=True)
        chain.run_mcmc(rng.random((32, count)), 1000)
        seconds = time.process_time() - began
    hints = space.positions(points)
    samples = (sample(lambda at, row=row: log_density(at, row), hints, rng) for row in seen)
    return [space.values(each.quantiles([0.025, 0.5, 0.975])) for each in samples], seconds


def scored(found, seconds, truth, box):
    low, estimate, high = np.swapaxes(found, 0, 1)
    ranges = np.ptp(box, axis=1)
    return {
        "covered": ((low <= truth) & (truth <= high)).mean(axis=0).tolist(),
        "width": ((high - low) / ranges).mean(axis=0).tolist(),
        "error": (np.abs(estimate - truth) / ranges).mean(axis=0).tolist(),
        "seconds": seconds,
    }


def toy_case(name, size, seed, method):
    """One Latin hypercube, and five observations from anywhere in its box."""
    (simulate, box), rng = SIMULATORS[name], np.random.default_rng([seed, size])
    points = in_box(qmc.LatinHypercube(len(box), rng=rng).random(size), box)
    truth = in_box(rng.random((5, len(box))), box)
    groups, observed = ([[row[None]] for row in simulate(at, rng)] for at in (points, truth))
    if method == "bettifit":
        return scored(*ours(points, groups, observed, rng), truth, box)
    return scored(*peer(points, groups, observed, rng, timed=seed == FIRST_SEED), truth, box)


def accuracy(folder, sets, methods=("bettifit",)):
    rows = []
    for name in SIMULATORS:
        for size in SIZES:
            for method in methods:
                for seed in range(FIRST_SEED, FIRST_SEED + sets):
                    file = folder / "accuracy" / f"{name}-{size}-{seed}-{method}.json"
                    case = kept(file, toy_case, name, size, seed, method)
                    means = {key: np.mean(value) for key, value in case.items()}
                    rows.append({"simulator": name, "runs": size, "method": method, **means})
    print(pd.DataFrame(rows).groupby(["simulator", "runs", "method"], sort=False).mean())


@cache
def tumour_runs(folder):
    """Return the points of a Sobol design, and five late moments of a run at each."""
    points = in_box(qmc.Sobol(3, rng=FIRST_SEED).random(256), list(TUMOUR.values()))[:TUMOUR_RUNS]
    measure, groups = TumourFeatures(), []
    (folder / "tumour").mkdir(parents=True, exist_ok=True)
    for run, point in enumerate(points):
        if not (file := folder / "tumour" / f"{run}.csv").exists():
            values = dict(zip(TUMOUR, point, strict=True))
            seed = np.random.SeedSequence([FIRST_SEED, run])
            moments = VascularTumour().simulate(values | {"grid": 32}, None, seed).moments
            table = pd.DataFrame(measure.at(moments[-25::6]), columns=measure.names)
            table.assign(run=run, **values).to_csv(file, index=False)
        groups.append([pd.read_csv(file)[list(measure.names)].to_numpy()])
    return points, groups


def tumour_case(folder, size, fold, method):
    """Estimate one fold of the runs, from `size` of the others."""
    (points, groups), rng = tumour_runs(folder), np.random.default_rng(fold)
    tested = np.array_split(np.arange(len(points)), TUMOUR_FOLDS)[fold]
    known = np.setdiff1d(np.arange(len(points)), tested)[:size]
    data = points[known], [groups[k] for k in known], [groups[k] for k in tested], rng
    found = ours(*data) if method == "bettifit" else peer(*data, timed=fold == 0)
    return scored(*found, points[tested], list(TUMOUR.values()))


def tumour(folder, _):
    print("For", ", ".join(TUMOUR))
    for size in SIZES:
        # The peer is slow, so the two are compared on the first two folds.
        for method, count in [("bettifit", TUMOUR_FOLDS), ("bettifit", 2), ("peer", 2)]:
            files = [folder / "tumour" / f"{size}-{fold}-{method}.json" for fold in range(count)]
            cases = [kept(f, tumour_case, folder, size, k, method) for k, f in enumerate(files)]
            means = {key: np.nanmean([c[key] for c in cases], axis=0).round(3) for key in cases[0]}
            print(size, method, count, "folds:", *(f"{key} {x}" for key, x in means.items()))


def proposal_case(name, seed):
    """Add batches of 10 to a design of 20, or extend the design. The observation has 16 runs."""
    (simulate, box), rng = SIMULATORS[name], np.random.default_rng(seed)
    even = in_box(qmc.Sobol(len(box), rng=rng).random(256), box)
    truth = in_box(rng.uniform(0.1, 0.9, (1, len(box))), box)
    observed = [row[None] for row in simulate(truth.repeat(16, axis=0), rng)]
    runs = [[row[None]] for row in simulate(even, rng)]

    def estimated(points, groups):
        emulator = fitted(points, groups, [observed])
        found = posterior_of(emulator, observed, np.full(len(box), np.nan), rng)
        return emulator, found, scored([(found.low, found.estimate, found.high)], 0, truth, box)

    scores = {f"even {n}": estimated(even[:n], runs[:n])[2] for n in (40, 60, 80, 120, 160)}
    points, groups = even[:20], runs[:20]
    while len(points) <= 60:
        emulator, found, scores[f"proposed {len(points)}"] = estimated(points, groups)
        new = propose(emulator, [found], 10, rng).points
        points, groups = np.vstack([points, new]), groups + [[r[None]] for r in simulate(new, rng)]
    return scores


def proposals(folder, sets):
    rows = []
    for name in SIMULATORS:
        for seed in range(FIRST_SEED, FIRST_SEED + sets):
            case = kept(folder / "proposals" / f"{name}-{seed}.json", proposal_case, name, seed)
            for design, score in case.items():
                means = {key: np.mean(score[key]) for key in ("width", "covered")}
                rows.append({"simulator": name, "design": design, **means})
    print(pd.DataFrame(rows).groupby(["design", "simulator"], sort=False).mean().unstack())


def beside_the_peer(folder, sets):
    accuracy(folder, sets, ("bettifit", "peer"))


if __name__ == "__main__":
    pd.options.display.precision, pd.options.display.width = 3, 120
    parts = {
        "accuracy": accuracy,
        "peer": beside_the_peer,
        "tumour": tumour,
        "proposals": proposals,
    }
    with threadpool_limits(1):
        parts[sys.argv[2]](Path(sys.argv[1]), int(sys.argv[3]) if len(sys.argv) > 3 else 20)
