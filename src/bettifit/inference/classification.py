"""This module learns calibrated probabilities of models and mechanisms from their runs."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.records import Record
from bettifit.inference.checks import SURE, ChoiceCheck, check_choice
from bettifit.inference.classifiers import SparseLogistic, Trees
from bettifit.inference.folds import folds_of, for_each_fold, in_threads
from bettifit.inference.posterior import MIN_RUNS


class Classifiers(NamedTuple):
    """The classifiers that one set of runs taught."""

    trees: Trees
    logistic: SparseLogistic

    @classmethod
    def fit(cls, summaries: Floats, model: Ints) -> Self:
        """Learn which model made each run."""
        return cls(Trees.fit(summaries, model), SparseLogistic.fit(summaries, model))

    def scores(self, summaries: Floats) -> Floats:
        """Return log probabilities, as (rows, models, classifiers)."""
        return np.dstack([self.trees(summaries), self.logistic(summaries)])


@dataclass(eq=False)
class Choice:
    """This gives each model's probability, and says how such probabilities did on held-out runs."""

    by_fold: list[Classifiers]
    weights: Floats  # of the classifiers' scores
    check: ChoiceCheck

    def scores(self, summaries: Floats) -> Floats:
        """Return (rows, models), whose differences are log odds."""
        return np.mean([each.scores(summaries) for each in self.by_fold], axis=0) @ self.weights

    def probabilities(self, summaries: Floats) -> Floats:
        """(rows, models)."""
        return softmax(self.scores(summaries), axis=1)

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {"by_fold": self.by_fold, "weights": self.weights, "check": self.check}

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the choice that `to_record` stored."""
        by_fold = [Classifiers(Trees(*a), SparseLogistic(*b)) for a, b in record["by_fold"]]
        return cls(by_fold, record["weights"], ChoiceCheck(**record["check"]))


class LearnedChoice(Choice):
    """Give it every model's successful runs, from equally many tries, in order of model.

    A model whose runs often fail then has fewer rows, and is rightly less probable.
    """

    def __init__(self, summaries: Floats, model: Ints) -> None:
        self.truth, self._summaries = model, summaries
        self._fold = folds_of(model)
        by_fold = for_each_fold(Classifiers.fit, self._fold, summaries, model)
        scores = np.empty((len(model), model.max() + 1, len(Classifiers._fields)))
        for k, classifiers in enumerate(by_fold):
            scores[self._fold == k] = classifiers.scores(summaries[self._fold == k])
        weights = _weights(scores, model)
        self.held_out: Floats = softmax(scores @ weights, axis=1)
        super().__init__(by_fold, weights, check_choice(self.held_out, model))

    def support(self, observed: Floats, groups: Ints) -> Floats:
        """Return each group of summaries' support for the leader.

        That is the log odds that the leader would lose to the runner-up if the data's summaries
        in that group were replaced with those of the runner-up's runs.
        """
        scores = self.scores(observed[None])[0]
        second, first = np.argsort(scores)[-2:]
        rivals = self._summaries[self.truth == second][:50]
        members = groups == np.arange(groups.max() + 1)[:, None, None]
        swapped = self.scores(np.where(members, rivals, observed).reshape(-1, len(groups)))
        margins = (swapped[:, first] - swapped[:, second]).reshape(len(members), -1).mean(axis=1)
        return np.asarray(scores[first] - scores[second] - margins)

    def trials(self, topological: Bools) -> dict[str, Floats]:
        """Probabilities for the runs of `trial_truth`: as they are, and learned from less."""
        held, rows = self._fold == 0, np.flatnonzero(self._fold != 0)

        def trial(rows: Ints, columns: Bools | slice) -> Floats:
            summaries = self._summaries[:, columns]
            scores = Classifiers.fit(summaries[rows], self.truth[rows]).scores(summaries[held])
            return softmax(scores @ _weights(scores, self.trial_truth), axis=1)

        lesser = {
            "motion": (rows, ~topological),
            "topology": (rows, topological),
            "half the runs": (rows[::2], slice(None)),
        }
        outcomes = in_threads(trial, lesser.values())
        return {"both": self.held_out[held], **dict(zip(lesser, outcomes, strict=True))}

    @property
    def trial_truth(self) -> Ints:
        """The true model of each run on which the `trials` are judged."""
        return self.truth[self._fold == 0]


def probabilities_among(summaries: Floats, model: Ints, observed: Floats, *, models: int) -> Floats:
    """Return each model's probability. One with too few runs to learn from is only counted."""
    counts = np.bincount(model, minlength=models)
    probabilities, judged = (counts + 1) / (counts + 1).sum(), counts >= MIN_RUNS
    if judged.sum() > 1:
        rows = np.concatenate([np.flatnonzero(model == k) for k in np.flatnonzero(judged)])
        choice = LearnedChoice(summaries[rows], np.repeat(np.arange(judged.sum()), counts[judged]))
        probabilities[judged] = (
            probabilities[judged].sum() * choice.probabilities(observed[None])[0]
        )
    return np.asarray(probabilities)


def _weights(scores: Floats, model: Ints) -> Floats:
    """Return the factors on held-out scores whose sum is calibrated best (stacking)."""
    # As in Platt scaling, a few runs told apart without error must not make for certainty.
    doubt = 1 / (len(model) + 2)
    targets = (1 - doubt) * np.eye(scores.shape[1])[model] + doubt / scores.shape[1]

    def loss(weights: Floats) -> tuple[float, Floats]:
        logs = log_softmax(scores @ weights, axis=1)
        return -(targets * logs).sum(), np.einsum("rm,rmc->c", np.exp(logs) - targets, scores)

    start = np.full(scores.shape[2], 0.5)
    return np.asarray(minimize(loss, start, jac=True, bounds=[(0, 3)] * len(start), tol=1e-12).x)


class LearnedPresence:
    """This classifier tells runs that have a mechanism from runs that lack it."""

    def __init__(self, summaries: Floats, present: Bools) -> None:
        self._choice = LearnedChoice(summaries, present.astype(np.int64))
        self.truth, self.held_out = present, self._choice.held_out[:, 1]

    @classmethod
    def of(cls, summaries: Floats, present: Bools) -> "LearnedPresence | None":
        """Learn the classifier, or return None with too few runs of either kind."""
        enough = min(present.sum(), (~present).sum()) >= 2 * MIN_RUNS
        return cls(summaries, present) if enough else None

    def probabilities(self, summaries: Floats) -> Floats:
        """Return the probability that the mechanism is present, for each row of summaries."""
        return self._choice.probabilities(summaries)[:, 1]


@dataclass(frozen=True)
class PresenceCheck:
    """This checks the verdicts on a mechanism against held-out runs."""

    runs: int
    calibration_error: float
    sensitivity: float  # the share of the runs with it in which it reaches SURE
    claimed_wrongly: float  # and of those without it

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "runs": self.runs,
            "calibration_error": self.calibration_error,
            "found": self.sensitivity,
            "claimed_wrongly": self.claimed_wrongly,
        }


def check_presence(probabilities: Floats, present: Bools) -> PresenceCheck:
    """Compare a mechanism's probabilities in held-out runs with its true presence."""
    both = check_choice(np.column_stack([1 - probabilities, probabilities]), present.astype(int))
    claimed = probabilities >= SURE
    return PresenceCheck(
        runs=len(present),
        calibration_error=both.calibration_error,
        sensitivity=float(claimed[present].mean()),
        claimed_wrongly=float(claimed[~present].mean()),
    )
