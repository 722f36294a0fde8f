"""How close is the joint posterior to the exact one, beside sbi and pyABC?

    python benchmarks/posteriors.py FOLDER [METHOD ...]

Each named method draws for the same data sets, on one core. The table then scores all that FOLDER
holds, so the peers may run in an environment of their own. A rerun resumes.
"""

import argparse
import itertools
import logging
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from known_posteriors import DRAWS, PROBLEMS, runs_of
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

BUDGETS, DATA_SETS = (1000, 10_000), 5
BANK_SEED, TEST_SEED = 1, 1001


def learned(problem, shares, summaries):
    from bettifit.inference.joint import Posterior, Support

    edges = [np.empty(0)] * problem.parameters
    if problem.levels:
        edges[0] = np.arange(1, problem.levels) / problem.levels
    return Posterior.learn(summaries, shares, Support(edges, problem.allows))[0]


def by_bettifit(problem, shares, summaries, observed):
    return learned(problem, shares, summaries).draws(observed, DRAWS)


def by_sbi(flow, problem, shares, summaries, observed):
    """Neural posterior estimation at its defaults. An integer is spread over its share."""
    import torch
    from sbi.inference import NPE
    from sbi.utils import BoxUniform

    torch.set_num_threads(1)
    torch.manual_seed(0)
    if problem.levels:
        shares[:, 0] += (np.random.default_rng(0).random(len(shares)) - 0.5) / problem.levels
    theta, x, rows = (torch.tensor(a, dtype=torch.float32) for a in (shares, summaries, observed))
    prior = BoxUniform(torch.zeros(problem.parameters), torch.ones(problem.parameters))
    inference = NPE(prior, density_estimator=flow, show_progress_bars=False)
    inference.append_simulations(theta, x).train()
    posterior = inference.build_posterior()
    draws = (posterior.sample((2 * DRAWS,), x=row, show_progress_bars=False) for row in rows)
    return [within(problem, each.numpy()) for each in draws]


def by_pyabc(problem, shares, summaries, observed):
    """Sequential Monte Carlo, which spends as many runs again on each data set."""
    import pyabc

    logging.getLogger("ABC").setLevel(logging.ERROR)
    names, rng = [f"p{k}" for k in range(problem.parameters)], np.random.default_rng(0)
    np.random.seed(0)  # noqa: NPY002 (pyABC draws from the global generator)

    def row_of(parameters):
        return np.array([[parameters[name] for name in names]])

    class Prior(pyabc.DistributionBase):
        def rvs(self, *_):
            while not self.pdf(drawn := dict(zip(names, rng.random(len(names)), strict=True))):
                pass
            return pyabc.Parameter(**drawn)

        def pdf(self, parameters):
            row = row_of(parameters)
            return float(((row > 0) & (row < 1)).all() and problem.allows(row)[0])

    def model(parameters):
        return {"y": problem.simulate(problem.snapped(row_of(parameters)), rng)[0]}

    def draws_for(row):
        size, distance = 100 if len(shares) < 5000 else 300, pyabc.AdaptivePNormDistance()
        smc = pyabc.ABCSMC(model, Prior(), distance, size, sampler=pyabc.SingleCoreSampler())
        with tempfile.TemporaryDirectory() as folder:
            smc.new(f"sqlite:///{folder}/abc.db", {"y": row})
            particles, weights = smc.run(max_total_nr_simulations=len(shares)).get_distribution()
        # As in sbibm, the particles are smoothed with a cross-validated kernel.
        kernel = pyabc.GridSearchCV(param_grid={"scaling": np.geomspace(0.001, 1, 7)})
        kernel.fit(particles[names], weights)
        return within(problem, kernel.rvs(40 * DRAWS)[names].to_numpy())

    return list(map(draws_for, observed))


def within(problem, shares):
    """Give a peer the benefit of the prior's support."""
    inside = ((shares > 0) & (shares < 1)).all(axis=1) & problem.allows(shares)
    return np.resize(problem.snapped(shares[inside]), (DRAWS, problem.parameters))


METHODS = {
    "bettifit": by_bettifit,
    "sbi-maf": partial(by_sbi, "maf"),
    "sbi-nsf": partial(by_sbi, "nsf"),
    "pyabc": by_pyabc,
}


def two_sample_score(exact, draws):
    """Return how often a classifier like sbibm's tells the two apart, in two folds."""
    points = (np.vstack([exact, draws]) - exact.mean(axis=0)) / (exact.std(axis=0) + 1e-3)
    width = max(10 * exact.shape[1], 50)
    network = MLPClassifier(
        (width, width), learning_rate_init=0.005, early_stopping=True, random_state=0
    )
    labels = np.arange(len(points)) < len(exact)
    return cross_val_score(
        network, points, labels, cv=KFold(2, shuffle=True, random_state=0)
    ).mean()


def scored(file, problem, observed):
    if not (saved := file.with_suffix(".score.npy")).exists():
        rng = np.random.default_rng(TEST_SEED)
        pairs = zip(observed, np.load(file)["draws"], strict=True)
        np.save(saved, [two_sample_score(problem.posterior(x, rng), draws) for x, draws in pairs])
    return f"{np.load(saved).mean():.3f} ({np.load(file)['seconds']:.1f} s)"


def coverage(problem, runs):
    """Return how often the joint 90% region holds the truth of 2,000 new data sets."""
    from bettifit.inference.posterior_checks import joint_coverage

    posterior = learned(problem, *runs_of(problem, runs, BANK_SEED))
    truth, summaries = runs_of(problem, 2000, TEST_SEED)
    return f"{joint_coverage(posterior, summaries, truth):.1%}"


def main(folder, methods, no_table):
    folder.mkdir(parents=True, exist_ok=True)
    rows = {}
    for runs, (name, problem) in itertools.product(BUDGETS, PROBLEMS.items()):
        _, observed = runs_of(problem, DATA_SETS, TEST_SEED)
        files = {method: folder / f"{name} {runs} {method}.npz" for method in METHODS}
        for method in (method for method in methods if not files[method].exists()):
            began = time.process_time()
            draws = METHODS[method](problem, *runs_of(problem, runs, BANK_SEED), observed)
            np.savez(files[method], draws=draws, seconds=time.process_time() - began)
        if not no_table:
            rows[name, runs] = {
                k: scored(f, problem, observed) for k, f in files.items() if f.exists()
            }
            if "bettifit" in methods:
                rows[name, runs]["our 90% region holds"] = coverage(problem, runs)
    print(pd.DataFrame(rows).T.to_string())


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("methods", nargs="*", help=", ".join(METHODS))
    parser.add_argument("--no-table", action="store_true")
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
