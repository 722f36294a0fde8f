"""These checks score a method on runs whose truth is known, and score its forecasts."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy import stats

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record

SURE = 0.9  # the probability at which a model is named
INTERVAL, INTERVAL_LEVEL = (0.05, 0.95), 0.9
BINS = 10


@dataclass(frozen=True, eq=False)
class ChoiceCheck:
    """This checks the choice of model on held-out runs, whose true model is known."""

    confusion: Ints  # (true model, likeliest model)
    stated: Floats  # the reliability curve: the mean probability in each bin that has any,
    happened: Floats  # how often it was the true model,
    counts: Ints  # and out of how many
    calibration_error: float  # expected, of the likeliest model's probability
    named: float  # the share of runs for which a model reaches SURE
    named_wrongly: float  # the share of those in which it is the wrong one

    @property
    def runs(self) -> int:
        """Return the number of held-out runs that were judged."""
        return int(self.confusion.sum())

    @property
    def shares(self) -> Floats:
        """Return the confusion matrix, with each row as shares of its true model's runs."""
        return self.confusion / np.maximum(self.confusion.sum(axis=1, keepdims=True), 1)

    @property
    def wrong(self) -> float:
        """The share of the runs that were given the wrong model."""
        return 1 - float(np.trace(self.confusion) / self.confusion.sum())

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "confusion": self.confusion,
            "stated": self.stated,
            "happened": self.happened,
            "counts": self.counts,
            "calibration_error": self.calibration_error,
            "named": self.named,
            "named_wrongly": self.named_wrongly,
        }


def check_choice(probabilities: Floats, truth: Ints) -> ChoiceCheck:
    """`probabilities` is (runs, models), and `truth` each run's own model."""
    models = probabilities.shape[1]
    likeliest, sureness = probabilities.argmax(axis=1), probabilities.max(axis=1)
    confusion = np.bincount(truth * models + likeliest, minlength=models**2)
    stated, happened, counts = _binned(sureness, likeliest == truth)
    named = sureness >= SURE
    return ChoiceCheck(
        confusion.reshape(models, models),
        *_binned(probabilities.ravel(), np.eye(models)[truth].ravel()),
        calibration_error=float(np.abs(stated - happened) @ counts / len(truth)),
        named=float(named.mean()),
        named_wrongly=float((named & (likeliest != truth)).sum() / max(named.sum(), 1)),
    )


def _binned(stated: Floats, happened: Floats) -> tuple[Floats, Floats, Ints]:
    _, bins, counts = np.unique(
        np.minimum(stated * BINS // 1, BINS - 1), return_inverse=True, return_counts=True
    )
    return np.bincount(bins, stated) / counts, np.bincount(bins, happened) / counts, counts


def log_loss(probabilities: Floats, truth: Ints) -> float:
    """Return the log loss of the probabilities that were given to the true models."""
    return float(-np.log(probabilities[np.arange(len(truth)), truth] + 1e-12).mean())


def coverage(draws: Floats, truth: Floats) -> Floats:
    """Return how often the central 90% of draws (runs, draws, parameters) holds each truth."""
    low, high = np.quantile(draws, INTERVAL, axis=1)
    return ((low <= truth) & (truth <= high)).mean(axis=0)


# A count that hardly ever changes would otherwise outweigh the rest of its group.
LEAST_NOISE = 0.25  # of the typical noise of a summary's group


@dataclass(frozen=True, eq=False)
class Score:
    """A score says how well one model's runs predict the data."""

    misfit: float  # root mean square over the groups; about 1 for a perfect prediction
    by_group: Floats  # root mean square of `gaps`; NaN where no summary varies
    gaps: Floats  # data less prediction, in units of the noise
    covered: float  # the share of the summaries inside their 90% predictive interval


def scores_of(observed: Floats, predicted: Mapping[str, Floats], groups: Ints) -> dict[str, Score]:
    """Return a score of how well each model's runs predict the observed summaries.

    Each model's runs come in pairs that share their parameters: (pairs, 2, summaries).
    The unit is the noise between the runs of a pair, pooled over the models. In units of its own
    spread, the vaguest model would always do best.
    """
    noise = np.mean([np.var(runs, axis=1, ddof=1).mean(axis=0) for runs in predicted.values()], 0)
    noise = np.sqrt(floored(noise, groups))
    noise[noise < 1e-9] = np.nan
    return {name: _score(observed, runs, noise, groups) for name, runs in predicted.items()}


def floored(variances: Floats, groups: Ints) -> Floats:
    """Return the variances, each raised to at least a set share of its group's mean."""
    return np.maximum(variances, LEAST_NOISE**2 * _means(variances, groups)[groups])


def _score(observed: Floats, runs: Floats, noise: Floats, groups: Ints) -> Score:
    pairs, rows = len(runs), runs.reshape(-1, runs.shape[-1])
    errors, spread = observed - rows.mean(axis=0), rows.std(axis=0, ddof=1)
    half_width = stats.t.ppf(INTERVAL[1], pairs) * spread * np.sqrt(1 + 1 / len(rows))
    informative = (spread > 1e-9) | (np.abs(errors) > 1e-9)
    squares = _means((errors / noise) ** 2, groups)
    known = squares[~np.isnan(squares)]
    return Score(
        misfit=float(np.sqrt(known.mean())) if known.size else np.nan,
        by_group=np.sqrt(squares),
        gaps=errors / noise,
        covered=float((np.abs(errors) <= half_width)[informative].mean())
        if informative.any()
        else 1.0,
    )


def _means(values: Floats, groups: Ints) -> Floats:
    return np.bincount(groups, values) / np.bincount(groups)
