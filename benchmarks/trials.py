"""What the studies of the verdict share: banks that resume, and verdicts on many data sets."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np

import bettifit as bf
from bettifit.inference.checks import SURE
from bettifit.inference.misfit import LEVEL
from bettifit.studies.fit import learning
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.study import Study
from bettifit.studies.fit.verdict import decide

BANK_SEED, TEST_SEED = 1, 1001


def parser_for(description):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("folder", type=Path, help="where the banks are kept; a rerun resumes")
    return parser


def published_study(bank, tracks=None, **settings):
    """The published set-up, which takes nothing from the data but their right to be in it."""
    tracks = tracks or bf.simulate("random-walk", {"speed": 1, "persistence": 1})
    return Study.prepare(tracks, FitSettings(preset="topaz", **settings), bank)


def unseen(study, bank, runs, **settings):
    """The same set-up with a seed that no bank uses, as a source of test data."""
    changed = FitSettings.checked(
        study.settings.repeatable() | {"seed": TEST_SEED, "runs": runs} | settings
    )
    return Study.prepare(study.tracks, changed, bank)


def about(study, tracks):
    """The study, with other data seen in its set-up."""
    return replace(study, experiment=replace(study.experiment, tracks=tracks))


class Judge:
    """The default method, learned once from a bank."""

    def __init__(self, study, runs):
        self.names, self.candidates = list(runs), study.candidates
        self.models = learning.learn_models(study, runs)
        self.choice = learning.learn_choice(runs, study.settings.runs)

    def verdicts(self, rows):
        fits = {name: model.misfit(rows).p_value > LEVEL for name, model in self.models.items()}
        draws = {name: model.draws(rows) for name, model in self.models.items()}
        verdicts = []
        for k, probabilities in enumerate(self.choice.probabilities(rows)):
            leader = self.names[probabilities.argmax()]
            vanishing = self.candidates[leader].vanishing(draws[leader][k])
            sure = probabilities.max() >= SURE and not vanishing
            verdicts.append(decide(leader, sure, {name: bool(fits[name][k]) for name in fits}))
        return np.array(verdicts)


def print_table(header, rows):
    for row in [header, ["---"] * len(header), *rows]:
        print("| " + " | ".join(map(str, row)) + " |")
    print(flush=True)
