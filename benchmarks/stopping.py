"""Does stopping early change an answer?

    python benchmarks/stopping.py FOLDER [TRACKS ...] [--sets N]

Each model makes data sets in the published set-up, and in that of each movie of TRACKS. Every set
is judged twice: with 1,000 runs of every model, and with the models that its pilot stops left at
their first runs. In a movie's set-up, `migration` is fitted to each set, as it is by default.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
from trials import BANK_SEED, parser_for, print_table, published_study, replayed, unseen

import bettifit as bf
from bettifit.inference.checks import SURE, check_choice
from bettifit.inference.folds import learning_threads
from bettifit.studies.fit import migration, pilot
from bettifit.studies.fit.goodness_of_fit import goodness_of, is_contradicted, objection_to
from bettifit.studies.fit.methods.learned import probabilities_from
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.training import Learners, Training


class Trial:
    """One set-up. What depends on the runs alone is learned once."""

    def __init__(self, study):
        self.study, self.first = study, pilot.pilot_training(study)
        self.whole, self.choices = Training(problems=[study], runs=study.prior_runs()), {}

    def judge(self, tracks, model):
        case = self.study.with_tracks(tracks)
        row = case.observed_row
        of_steps = None if case.settings.preset else migration.fitted(case.prepared, case.settings)
        stages = [runs.stage for runs in self.first.runs.values()]
        runs = dict(zip(self.first.runs, case.simulate(stages), strict=True))
        decided = pilot.judged(case, replace(self.first, runs=runs, teacher=self.first), of_steps)
        kept = {k: runs[k] if k in decided.stopped else x for k, x in self.whole.runs.items()}
        early = Training(problems=[replace(case, pilot=decided)], runs=kept)
        if (key := frozenset(decided.stopped)) not in self.choices:
            self.choices[key] = early.choice if key else self.whole.choice
        early = replace(early, teacher=Learners({}, self.choices[key]))
        out = {name for name in kept if self.is_ruled_out(case, name, of_steps)}
        passed_on = {"whole": out, "early": out | set(decided.stopped)}
        return {
            way: final(probabilities_from(training, row), passed_on[way] if of_steps else ())
            for way, training in {"whole": self.whole, "early": early}.items()
        } | {
            "is_stopped": model in decided.stopped,
            "is_ruled_out": model in out,
            "runs": np.mean([each.attempts for each in kept.values()]),
        }

    def is_ruled_out(self, case, model, of_steps):
        """Judge by all the runs. A fit also looks at the habits of the best, and rules out more."""
        claimed, neighbours = case.candidates[model].claimed, case.prepared.seen.neighbours
        goodness = goodness_of(case, self.whole.runs[model], self.whole.posterior_of(model))
        objection = objection_to(claimed, neighbours, goodness)
        reason = of_steps and migration.reason_against(of_steps, objection, [])
        return not goodness.passes or is_contradicted(claimed, neighbours, goodness) or reason


def final(probability, ruled_out):
    """Return the models' probabilities, and last that which passes to `migration`."""
    kept = [0 if name in ruled_out else each for name, each in probability.items()]
    return [*kept, 1 - sum(kept)]


def row_of(label, study, folder, sets):
    trial, source = Trial(study), unseen(study, folder, sets)
    tests = source.prior_runs()
    truth = np.repeat(np.arange(len(tests)), list(map(len, tests.values())))
    cases = [trial.judge(x, k) for k, runs in tests.items() for x in replayed(source, runs)]
    found = {key: np.array([case[key] for case in cases]) for key in cases[0]}
    is_lost, checks = found["is_stopped"] & ~found["is_ruled_out"], []
    for way in ("whole", "early"):
        named = found[way][:, :-1] >= SURE
        is_right = named[np.arange(len(truth)), truth]
        error = check_choice(found[way], truth).calibration_error
        wrong = (named.any(axis=1) & ~is_right).mean()
        checks.append((f"{error:.3f}", f"{is_right.mean():.1%}", f"{wrong:.1%}"))
    both = [" / ".join(pair) for pair in zip(*checks, strict=True)]
    row = [
        label,
        len(cases),
        f"{found['runs'].mean():.0f}",
        found["is_stopped"].sum(),
        is_lost.sum(),
    ]
    print(*row, *both, flush=True)
    return row + both


def main(folder, tracks, sets):
    rows = []
    for path in tracks:
        name, request = path.name.split(".")[0], FitRequest.of(FitSettings(seed=BANK_SEED))
        study = FitProblem.prepare(bf.read_tracks(path), request, folder / name)
        rows.append(row_of(name, study, folder / f"{name}-tests", sets))
    study = published_study(folder / "clean-1", seed=BANK_SEED)
    rows.append(row_of("Published", study, folder / "clean-tests", sets))
    header = ["Set-up", "Sets", "Runs a model", "True model stopped", "And not ruled out"]
    print_table([*header, "Calibration error", "True model reaches 0.9", "Another does"], rows)
    print("The last three columns give all the runs, and then early stopping.")


if __name__ == "__main__":
    parser = parser_for(__doc__)
    parser.add_argument("tracks", type=Path, nargs="*")
    parser.add_argument("--sets", type=int, default=100, help="data sets of each model")
    with learning_threads(None):
        main(**vars(parser.parse_args()))
