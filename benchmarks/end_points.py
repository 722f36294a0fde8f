"""How right are fits of fixed images, and what does topology add to classical statistics?

    python benchmarks/end_points.py FOLDER [CASE ...] [--runs N] [--sets N]

Each case has a bank of runs and, from another seed, data sets of known truth. Every run is of an
even start with 80 cells. A rerun resumes.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from trials import BANK_SEED, TEST_SEED, parser_for

import bettifit as bf
from bettifit.api.fitting import movie_set_of
from bettifit.custom.base import MEASURED
from bettifit.inference.checks import INTERVAL, check_choice
from bettifit.inference.folds import learning_threads
from bettifit.studies.fit.training import Training

CELLS, SIDE = 80, 12.6  # the density of the published run-and-tumble, in cell diameters
CRAWLING = {
    "speed": "loguniform(0.1, 1)",
    "persistence": 1,
    "diameter": 1,
    "noise": 0,
    "repulsion": "loguniform(1, 4)",
}
CASES = {
    "run-and-tumble": {
        "models": "run-and-tumble",
        "duration": 1000,
        "priors": {"adhesion": (0.05, 0.25), "propulsion": (0.005, 0.025)},
    },
    "sorting": {
        "models": "repulsion+attraction,repulsion+differential-adhesion",
        "duration": 20,
        "priors": CRAWLING
        | dict.fromkeys(
            [
                "repulsion+attraction.attraction",
                "attraction_A_A",
                "attraction_A_B",
                "attraction_B_B",
            ],
            "loguniform(0.03, 0.5)",
        ),
    },
    "attraction": {
        "models": "repulsion,repulsion+attraction",
        "duration": 20,
        "priors": CRAWLING | {"attraction": "loguniform(0.03, 0.5)"},
    },
}


def problem_of(folder, case, wells, seed, runs):
    rng = np.random.default_rng(0)
    images = [
        pd.DataFrame(rng.uniform(0, SIDE, (CELLS, 2)), columns=["x", "y"]) for _ in range(wells)
    ]
    if case == "sorting":
        images = [image.assign(cell_type=np.resize(["A", "B"], CELLS)) for image in images]
    settings = CASES[case] | {
        "region": (0, SIDE, 0, SIDE),
        "seed": seed,
        "runs": runs,
        "workers": 1,
    }
    tracks = [bf.read_tracks(image) for image in images]
    return movie_set_of(tracks, settings).problems(folder / f"{case}-{wells}-{seed}")[0]


def judged(problem, bank, tests, columns):
    """Learn from some of the summaries, and score the data sets."""
    runs = {name: replace(each, features=each.features * columns) for name, each in bank.items()}
    training, scores = Training(problems=[problem], runs=runs), {}
    if training.choice:
        rows = np.vstack([each.features * columns for each in tests.values()])
        truth = np.repeat(np.arange(len(tests)), [len(each) for each in tests.values()])
        check = check_choice(training.choice.probabilities(rows), truth)
        scores = {"wrong choice": check.wrong, "named": check.named, "wrongly": check.named_wrongly}
    name = list(bank)[-1]
    own = [key not in MEASURED for key in problem.candidates[name].priors]
    learner = training.learn(name, runs[name].features, runs[name].quantiles)
    draws = learner.draws(tests[name].features * columns, 300)[..., own]
    truth, (low, high) = tests[name].quantiles[:, own], np.quantile(draws, INTERVAL, axis=1)
    covered = ((low <= truth) & (truth <= high)).mean(axis=0)
    return scores | {
        "error": np.abs(np.median(draws, axis=1) - truth).mean(),
        "width": (high - low).mean(),
        "least coverage": covered.min(),
        "most": covered.max(),
    }


def main(folder, cases, runs, sets):
    rows = {}
    for case, wells in ((case, wells) for case in cases or CASES for wells in (1, 4)):
        problem = problem_of(folder, case, wells, BANK_SEED, runs)
        # With four wells only the interval is compared, so only the last model is needed.
        models = list(problem.candidates)[-1 if wells > 1 else 0 :]
        bank = problem.prior_runs(*models)
        tests = problem_of(folder, case, wells, TEST_SEED, sets).prior_runs(*models)
        shape = problem.table.topological
        kinds = {"both": shape | True} | (
            {"classical": ~shape, "topology": shape} if wells == 1 else {}
        )
        for kind, columns in kinds.items():
            rows[case, wells, kind] = judged(problem, bank, tests, columns)
        print(pd.DataFrame(rows).T.round(3).to_string(), "\n", flush=True)


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("cases", nargs="*", help=", ".join(CASES))
    parser.add_argument("--runs", type=int, default=1000)
    parser.add_argument("--sets", type=int, default=300)
    with learning_threads(1):
        main(**vars(parser.parse_args()))
