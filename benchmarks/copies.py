"""Whole fits, at default settings, of movies simulated in a real movie's set-up.

    python benchmarks/copies.py FOLDER TRACKS [--copies 10]

The models take turns to make the copies, with parameters from the prior. Each copy is written
to a file and fitted from it, so each has its own set-up, priors and bank.
"""

import itertools
import json
from pathlib import Path

from trials import TEST_SEED, parser_for, print_table

import bettifit as bf
from bettifit._utils.errors import SimulationError
from bettifit.bank import prior_stage
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.settings import FitSettings


def copies_of(study):
    for run, (name, candidate) in itertools.product(range(1000), study.candidates.items()):
        stage = prior_stage(name, candidate.prior, root_seed=TEST_SEED, runs=run + 1)
        parameters = stage.parameters_of(run)
        try:
            yield name, parameters, candidate.simulator.tracks(parameters, stage.seed(run))
        except SimulationError:
            continue


def main(folder, tracks, copies):
    study = FitProblem.prepare(
        bf.read_tracks(tracks), FitRequest.of(FitSettings(wound=False)), folder
    )
    (folder / "copies").mkdir(parents=True, exist_ok=True)
    table = []
    for number, (name, truth, copy) in enumerate(itertools.islice(copies_of(study), copies), 1):
        file, output = folder / "copies" / f"{number}.csv", folder / "copies" / str(number)
        if not (output / "result.json").exists():
            copy.to_dataframe().to_csv(file, index=False)
            bf.fit(file, output=output, wound=False, progress=False)
        result = json.loads((output / "result.json").read_text())
        fit = result["models"][name]
        held = sum(p["low"] <= truth[key] <= p["high"] for key, p in fit["parameters"].items())
        table.append(
            [
                name,
                result["verdict"],
                f"{fit['probability']:.2f}",
                fit["fits"],
                f"{held} of {len(truth)}",
            ]
        )
    print_table(
        ["Made by", "Verdict", "Its probability", "It fits", "Intervals that hold the truth"], table
    )


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("tracks", type=Path)
    parser.add_argument("--copies", type=int, default=10)
    main(**vars(parser.parse_args()))
