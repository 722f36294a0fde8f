"""Are the probabilities of mechanisms calibrated, and do their intervals hold the truth?

    python benchmarks/mechanisms.py FOLDER probabilities TRACKS
    python benchmarks/mechanisms.py FOLDER intervals

Wounds with known mechanisms are simulated in the set-up of TRACKS, and observed as it was.
Intervals are tried on small movies, since each needs its own rounds of runs.
"""

from pathlib import Path

import numpy as np
from trials import BANK_SEED, parser_for, print_table, replayed, unseen

import bettifit as bf
from bettifit.inference.checks import INTERVAL, SURE
from bettifit.inference.classification import check_presence
from bettifit.inference.folds import learning_threads
from bettifit.inference.misfit import LEVEL
from bettifit.models.crawling import NAME
from bettifit.studies.fit import mechanism_selection
from bettifit.studies.fit.methods.learned import match_moments
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.training import Training

WOUNDS, MOVIES = 1000, 10
COMBINATION = "attraction+polar+stop-and-go"


def probabilities(folder, tracks):
    settings = FitSettings(models=NAME, seed=BANK_SEED)
    study = FitProblem.prepare(bf.read_tracks(tracks), FitRequest.of(settings), folder / "wounds")
    source = unseen(study, folder / "test-wounds", WOUNDS // 4)  # asking makes four times as many
    learners, tests = (
        mechanism_selection.learners_of(study, study.prior_runs()[NAME]),
        source.prior_runs()[NAME],
    )
    evidence = [
        study.with_tracks(movie).prepared.seen.neighbours for movie in replayed(source, tests)
    ]
    rows = []
    for name, learner in learners.items():
        stated, real = (
            learner.probabilities(x) for x in (tests.features, study.observed_row[None])
        )
        present = mechanism_selection.presence_in(source, tests, name)
        check = check_presence(stated, present)
        claimed = (stated >= SURE) & [
            mechanism_selection.is_shown(name, movie) for movie in evidence
        ]
        figures = (f"{check.calibration_error:.3f}", f"{claimed[~present].mean():.1%}")
        found = (f"{claimed[present].mean():.0%}", f"{check.sensitivity:.0%}")
        rows.append([name, *figures, *found, f"{real.item():.2f}"])
    header = ["Calibration error", "Claimed when absent", "Found when present"]
    header += ["Reaches 0.9 when present", "In TRACKS"]
    print_table([f"Of {len(tests):,} wounds", *header], rows)


def intervals(folder):
    shape = {"cells": 80, "frames": 30, "field": (14, 12), "walls": "periodic"}
    tracks = bf.simulate("crawling", {"speed": 0.4, "persistence": 1, "noise": 0.05}, **shape)
    study = FitProblem.prepare(
        tracks, FitRequest.of(FitSettings(models=COMBINATION, seed=BANK_SEED)), folder / "small"
    )
    source = unseen(study, folder / "test-small", MOVIES)
    bank = study.prior_runs()
    learned = Training(problems=[study], runs=bank).posteriors[COMBINATION]
    tests, draws, rejected = source.prior_runs()[COMBINATION], {"learned": [], "ensemble": []}, 0
    for run in tests.index.tolist():
        parameters, seed = tests.stage.parameters_of(run), tests.stage.seed(run)
        case = study.with_tracks(source.simulator(COMBINATION).tracks(parameters, seed))
        draws["learned"].append(learned.draws(case.observed_row[None])[0])
        match = match_moments(case, bank[COMBINATION])
        draws["ensemble"].append(match.draws)
        rejected += match.misfit.p_value.item() <= LEVEL
    rows = []
    for method, own in draws.items():
        ends = [np.quantile(each, [INTERVAL[0], 0.5, INTERVAL[1]], axis=0) for each in own]
        low, median, high = np.moveaxis(ends, 1, 0)
        held = (low <= tests.quantiles) & (tests.quantiles <= high)
        sizes = (np.abs(median - tests.quantiles).mean(), (high - low).mean())
        rows.append([method, f"{held.sum()} of {held.size}", *(f"{size:.3f}" for size in sizes)])
    print_table(["Posterior", "Intervals that hold", "Error of the median", "Width"], rows)
    print(f"The test of fit rejects {rejected} of {len(tests)}.")


def main():
    parser = parser_for(__doc__)
    parser.add_argument("part", choices=["probabilities", "intervals"])
    parser.add_argument("tracks", type=Path, nargs="?")
    given = parser.parse_args()
    with learning_threads(None):
        if given.part == "intervals":
            intervals(given.folder)
        else:
            probabilities(given.folder, given.tracks)


if __name__ == "__main__":
    main()
