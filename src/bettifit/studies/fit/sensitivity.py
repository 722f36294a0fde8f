"""This module tests whether a verdict survives other priors, with no new simulation.

Under another prior, a model's evidence is its present one times the posterior mean of the ratio of
the two densities. The tests of fit are taken as they are. docs/verdicts.md lists the changes.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Protocol

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.records import Record
from bettifit.data.priors import Prior
from bettifit.inference.checks import INTERVAL
from bettifit.studies.fit.estimate import Estimate
from bettifit.studies.fit.estimates import ModelFit
from bettifit.studies.fit.mechanism_selection import InclusionProbability
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.verdict import CANNOT_TELL, NONE_FITS, stated

PRIOR_FACTOR = 3.0  # by which the other priors change a density or the odds of a model
RIM = 0.1  # of a prior, whose likelihood is taken to hold beyond that bound


class Tilt(NamedTuple):
    """A tilt reweights a prior within its range."""

    description: str
    density_ratio: Callable[[Floats], Floats]  # up to a constant, at each quantile of the prior


TILTS = (
    Tilt("leans low", lambda quantile: PRIOR_FACTOR**-quantile),
    Tilt("leans high", lambda quantile: PRIOR_FACTOR**quantile),
    Tilt("favours its middle", lambda quantile: PRIOR_FACTOR ** -np.abs(2 * quantile - 1)),
)
_EVEN_QUANTILES = (np.arange(500) + 0.5) / 500


class JudgedResult(Protocol):
    """This is the part of a result that its verdict depends on."""

    @property
    def fits(self) -> Mapping[str, MovieFit]:
        """The fit to each movie, by the movie's name."""

    @property
    def models(self) -> Mapping[str, ModelFit]:
        """The fit of each model, by the model's name."""

    @property
    def mechanisms(self) -> Mapping[str, InclusionProbability]:
        """The probability of each mechanism, by the mechanism's name."""

    @property
    def asked(self) -> Mapping[str, InclusionProbability]:
        """The same for those that a candidate asked about."""

    @property
    def verdict(self) -> str:
        """The verdict on the models."""

    @property
    def leader(self) -> str:
        """The name of the leading model."""

    def with_fits(self, fits: Mapping[str, MovieFit]) -> "JudgedResult":
        """Return the result that these fits would have given."""


class Reweighted(NamedTuple):
    """Another prior changes a model's evidence, and reweights its posteriors."""

    evidence: float  # over the present one
    posteriors: Mapping[str, tuple[Floats, Floats]]  # values and weights, of those that move


PriorChange = Callable[[str, ModelFit], Reweighted]


@dataclass(frozen=True)
class PriorTrial:
    """A trial records the verdict under one change of the priors."""

    change: str
    verdict: str
    probability: float  # of the present leader

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {"change": self.change, "verdict": self.verdict, "probability": self.probability}


@dataclass(frozen=True, kw_only=True)
class MedianShift:
    """This is the range over which a median moves when every prior is tilted."""

    lowest: float
    highest: float
    share: float  # the furthest, over the width of the 90% interval

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {"lowest": self.lowest, "highest": self.highest, "share": self.share}


@dataclass(frozen=True, kw_only=True)
class Sensitivity:
    """The sensitivity of a fit says whether its verdict survives other priors.

    Attributes
    ----------
    survives : bool or None
        It is True if every trial gives the same verdict, and None if none could be made.
    answer : str
        It states the finding in plain words.
    trials : sequence
        Each has the `change` that was tried, its `verdict` and the leader's `probability`.
    medians : dict
        It gives the `lowest` and `highest` median of each of the leader's parameters.
    """

    survives: bool | None  # None where it cannot be tried
    answer: str
    trials: Sequence[PriorTrial] = ()
    medians: Mapping[str, MedianShift] = field(default_factory=dict)  # of the leader
    mechanisms: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # at 1:3 and 3:1
    at_bound: Sequence[str] = ()  # `model.parameter`: a wider prior may gain more than is assumed

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "survives": self.survives,
            "answer": self.answer,
            "trials": self.trials,
            "medians": self.medians,
            "mechanisms": self.mechanisms,
            "at_bound": self.at_bound,
        }


def tilted(tilt: Tilt, only: str | None = None) -> PriorChange:
    """Return the change that tilts the prior of every parameter, or `only` of one name."""

    def ratio(estimate: Estimate) -> Floats:
        assert estimate.prior
        # A discrete prior's shares are not even, so they too go through their values.
        values = estimate.beforehand
        values = estimate.prior.quantile(_EVEN_QUANTILES) if values is None else values
        mean_ratio = tilt.density_ratio(estimate.prior.cdf(values)).mean()
        return tilt.density_ratio(estimate.quantiles) / mean_ratio

    def change(_: str, fit: ModelFit) -> Reweighted:
        ratios = [
            ratio(estimate) for key, estimate in fit.parameters.items() if only in (None, key)
        ]
        if not ratios:
            return Reweighted(1.0, {})
        weights = np.prod(ratios, axis=0)
        moved = {key: (estimate.draws, weights) for key, estimate in fit.parameters.items()}
        return Reweighted(float(weights.mean()), moved)

    return change


def _added_widths(prior: Prior) -> tuple[float, float]:
    """Return what doubling adds below and above, in widths of the prior. It never crosses 0."""
    low, high = prior.support
    below = 0.5 if prior.family == "loguniform" or low < 0 else min(0.5, low / (high - low))
    return below, 1 - below


def widened(_: str, fit: ModelFit) -> Reweighted:
    """Reweight a model as if every prior were twice as wide.

    A parameter that the data confine halves the evidence, and one that they ignore keeps it.
    Parameters are taken one by one, since few draws lie in the rims of several.
    """
    moved = {}
    for key, estimate in fit.parameters.items():
        assert estimate.prior
        if estimate.labels:  # a list of categories cannot be widened
            continue
        quantiles = estimate.quantiles
        rims = np.array([(quantiles < RIM).sum(), (quantiles > 1 - RIM).sum()])
        weights = np.append(np.ones(len(quantiles)), rims / RIM * _added_widths(estimate.prior))
        moved[key] = np.append(estimate.draws, [-np.inf, np.inf]), weights / (2 * len(quantiles))
    return Reweighted(math.prod(float(weights.sum()) for _, weights in moved.values()), moved)


def favoured(model: str, odds: float) -> PriorChange:
    """Return the change that multiplies one model's prior odds by `odds`."""
    return lambda name, _: Reweighted(odds if name == model else 1.0, {})


def under(change: PriorChange, models: Mapping[str, ModelFit]) -> dict[str, ModelFit]:
    """Return the models with their probabilities and vanishing parameters after a change."""
    reweighted = {name: change(name, fit) for name, fit in models.items()}
    total = sum(fit.probability * reweighted[name].evidence for name, fit in models.items())
    changed = {}
    for name, fit in models.items():
        evidence, posteriors = reweighted[name]
        vanishing = [
            key
            for key, (values, weights) in posteriors.items()
            if np.average(values < fit.parameters[key].negligible, weights=weights) > INTERVAL[0]
        ]
        changed[name] = replace(
            fit,
            probability=fit.probability * evidence / total,
            vanishing=vanishing if posteriors else fit.vanishing,
        )
    return changed


def at_odds(probability: float, odds: float) -> float:
    """Return what a probability at even prior odds becomes at these prior odds."""
    return probability * odds / (probability * odds + 1 - probability)


def _trial_under(result: JudgedResult, words: str, changes: Sequence[PriorChange]) -> PriorTrial:
    """Return the outcome of one change for each movie."""
    fits = {
        label: replace(fit, candidates=under(change, fit.candidates))
        for (label, fit), change in zip(result.fits.items(), changes, strict=True)
    }
    probability = np.mean([fit.models[result.leader].probability for fit in fits.values()])
    return PriorTrial(words, result.with_fits(fits).verdict, float(probability))


def _trials(result: JudgedResult) -> Iterator[PriorTrial]:
    movies, leader = list(result.fits.values()), result.leader
    verdict, probability = result.verdict, result.models[leader].probability

    def tried(words: str, change: PriorChange) -> PriorTrial:
        return _trial_under(result, words, [change] * len(movies))

    def worst(trials: Sequence[PriorTrial]) -> list[PriorTrial]:
        harm = [
            (trial.verdict != verdict, abs(trial.probability - probability)) for trial in trials
        ]
        return [trials[harm.index(max(harm))]] if trials else []

    for tilt in TILTS:
        yield tried(f"every prior {tilt.description}", tilted(tilt))
    keys = dict.fromkeys(
        key for movie in movies for fit in movie.candidates.values() for key in fit.parameters
    )
    yield from worst(
        [
            tried(f"only the prior of {key} {tilt.description}", tilted(tilt, key))
            for key in keys
            for tilt in TILTS
        ]
    )
    yield tried("every prior is twice as wide", widened)
    if len(result.models) == 1:
        return
    yield tried(f"{leader} is a third as likely beforehand", favoured(leader, 1 / PRIOR_FACTOR))
    yield tried(f"{leader} is three times as likely beforehand", favoured(leader, PRIOR_FACTOR))
    leanings = []
    for name in result.asked:
        for words, odds in [("1:3", 1 / PRIOR_FACTOR), ("3:1", PRIOR_FACTOR)]:
            inclusion = (movie.mechanisms[name].probability for movie in movies)
            asking = movies[0].mechanisms[name].model
            changes = [favoured(asking, 2 * (p * odds + 1 - p) / (odds + 1)) for p in inclusion]
            leanings.append(_trial_under(result, f"the prior odds of {name} are {words}", changes))
    yield from worst(leanings)


def _medians(result: JudgedResult) -> dict[str, MedianShift]:
    """Find how far tilts move the leader's medians. Every movie counts equally."""
    leader, estimates = result.leader, result.models[result.leader].parameters
    medians = {key: [estimate.median] for key, estimate in estimates.items()}
    for tilt in TILTS:
        movies = [
            tilted(tilt)(leader, fit.models[leader]).posteriors for fit in result.fits.values()
        ]
        for key, tilted_medians in medians.items():
            values, weights = zip(*(movie[key] for movie in movies if key in movie), strict=True)
            even = np.concatenate([part / part.sum() for part in weights])
            tilted_medians.append(
                np.quantile(np.hstack(values), 0.5, weights=even, method="inverted_cdf")
            )
    moves = {}
    for key, estimate in estimates.items():
        lowest, highest = float(min(medians[key])), float(max(medians[key]))
        furthest = max(estimate.median - lowest, highest - estimate.median)
        moves[key] = MedianShift(
            lowest=lowest, highest=highest, share=furthest / (estimate.high - estimate.low or 1)
        )
    return moves


def _at_bound(models: Mapping[str, ModelFit]) -> list[str]:
    """Return the parameters that press on a bound which a wider prior would move."""
    return [
        f"{name}.{key}"
        for name, fit in models.items()
        for key, estimate in fit.parameters.items()
        if estimate.prior
        and estimate.constrained
        and estimate.at_bound
        and _added_widths(estimate.prior)[int(estimate.prior.cdf(estimate.median) > 0.5)]
    ]


def sensitivity_of(result: JudgedResult) -> Sensitivity:
    """Try the verdict under other priors, and say whether it survives them."""
    if result.verdict != NONE_FITS and result.models[result.leader].fits is None:
        return Sensitivity(survives=None, answer="The bank is too small to try other priors.")
    is_simulated = all(result.leader in fit.candidates for fit in result.fits.values())
    medians, at_bound = _medians(result) if is_simulated else {}, _at_bound(result.models)
    if any(fit.chooses_by_bic for fit in result.fits.values()):
        answer = (
            "The verdict was not tried under other priors: this method chooses by BIC, which would "
            "take a new simulation for each."
        )
        return Sensitivity(survives=None, answer=answer, medians=medians, at_bound=at_bound)

    def inclusion_at(name: str, odds: float) -> float:
        inclusion = (movie.mechanisms[name].probability for movie in result.fits.values())
        return float(np.mean([at_odds(probability, odds) for probability in inclusion]))

    trials = list(_trials(result)) if is_simulated else []
    mechanisms = {
        name: (inclusion_at(name, 1 / PRIOR_FACTOR), inclusion_at(name, PRIOR_FACTOR))
        for name in result.mechanisms
    }
    return Sensitivity(
        survives=all(trial.verdict == result.verdict for trial in trials),
        answer=f"{_on_models(result, trials)}{_on_mechanisms(mechanisms, result.mechanisms)}.",
        trials=trials,
        medians=medians,
        mechanisms=mechanisms,
        at_bound=at_bound,
    )


def _on_models(result: JudgedResult, trials: Sequence[PriorTrial]) -> str:
    if upsets := [trial for trial in trials if trial.verdict != result.verdict]:
        return (
            f"The verdict changes under {len(upsets)} of {len(trials)} other priors, and becomes "
            f"“{upsets[0].verdict}” if {upsets[0].change}"
        )
    if result.verdict == NONE_FITS or len(result.models) == 1 or not trials:
        return (
            "The verdict rests on the test of fit, so it survives priors that favour other values "
            "in the same ranges, though wider ranges would take a new fit"
        )
    lowest = stated(min(trial.probability for trial in trials))
    ending = f"and at worst {result.leader} has probability {lowest}"
    ending = "none of which settles on a model" if result.verdict == CANNOT_TELL else ending
    return f"The verdict survives all {len(trials)} other priors tried, {ending}"


def _on_mechanisms(
    mechanisms: Mapping[str, tuple[float, float]], inclusion: Mapping[str, InclusionProbability]
) -> str:
    if not mechanisms:
        return ""
    swayed = [
        name
        for name, (low, high) in mechanisms.items()
        if inclusion[name].verdict_at(low) != inclusion[name].verdict_at(high)
    ]
    return (
        ". Had each mechanism been thought 3 times more or less likely beforehand, the answer "
        f"would change for {', '.join(swayed) or 'no mechanism'}"
    )
