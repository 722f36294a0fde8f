"""This module turns probabilities and tests of fit into a verdict, and puts it in words."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from bettifit.inference.checks import SURE
from bettifit.studies.fit.estimates import ModelFit
from bettifit.studies.fit.goodness_of_fit import MIN_TO_JUDGE

CANNOT_TELL = "cannot tell"
NONE_FITS = "none fits"
BY_POSITION = " For want of track ids, this rests on positions alone."


class Verdict(NamedTuple):
    """A verdict names a model, or says why none is named."""

    name: str  # a model's, CANNOT_TELL or NONE_FITS
    sentence: str


def decide(leader: str, sure: bool, fits: Mapping[str, bool | None]) -> str:
    """Return the verdict's name. `fits` holds each test of fit, or None where there was none."""
    if all(passes is False for passes in fits.values()):
        return NONE_FITS
    return leader if sure and fits[leader] else CANNOT_TELL


def likeliest(models: Mapping[str, ModelFit]) -> str:
    """Return the name of the most probable model."""
    return max(models, key=lambda name: models[name].probability)


def lowest_bic(models: Mapping[str, ModelFit]) -> str | None:
    """Return the name of the model with the lowest BIC, or None if no model has one."""
    scored = (name for name, fit in models.items() if not math.isnan(fit.bic))
    return min(scored, key=lambda name: models[name].bic, default=None)


def verdict_on(
    models: Mapping[str, ModelFit], *, by_bic: bool, instead_of_runs: str = ""
) -> Verdict:
    """Judge the models by their probabilities or, as the published methods do, `by_bic`.

    If more runs would not help, `instead_of_runs` names the data that may.
    """
    published = lowest_bic(models) if by_bic else None
    leader = published or likeliest(models)
    fit = models[leader]
    fits = {name: False if model.is_hopeless else model.fits for name, model in models.items()}
    sure = bool(published) or fit.probability >= SURE
    name = decide(leader, sure and not fit.vanishing and not fit.objection, fits)
    support = "the lowest BIC" if published else f"probability {stated(fit.probability)}"
    if fit.is_from_steps and fit.fits is not None:
        sentence = _about_migration(models, leader, name, support)
    elif name == NONE_FITS:
        sentence = f"None of the models tried explains your cells. The nearest is {leader}"
        sentence += f", by {support}." if published else ", and even that fails its test of fit."
    elif name == leader and len(models) == 1:
        sentence = (
            f"The only model tried, {leader}, passes its test of fit: your cells may {fit.story}."
        )
    elif name == leader:
        sentence = (
            f"Your cells {fit.story}: the {leader} model has {support} and passes its test of fit."
        )
    elif fit.is_from_steps:
        sentence = (
            f"Testing the fit of {leader} takes {MIN_TO_JUDGE} runs, and it has {fit.runs}. "
            "The findings do not depend on that."
        )
    elif fit.fits is None:
        sentence = (
            f"The bank is too small to tell: judging a model takes {MIN_TO_JUDGE} successful "
            f"runs, and {leader} has {fit.runs - fit.failed}. Ask for more runs."
        )
    elif not fit.fits:
        sentence = (
            f"We cannot tell which model explains your cells: {leader} has {support} but fails its "
            "test of fit."
        )
    elif fit.objection and not (sure and fit.vanishing):
        sentence = (
            f"We cannot tell which model explains your cells: {leader} has {support}, but "
            f"{fit.objection}."
        )
    elif sure:
        sentence = (
            f"We cannot tell whether your cells {fit.story}: {leader} has {support}, but its "
            f"{fit.vanishing[0]} is too weak to be told from none."
        )
    else:
        advice = (
            f"More runs are unlikely to help; {instead_of_runs} may."
            if instead_of_runs
            else "More runs should help."
        )
        sentence = (
            f"We cannot tell which model explains your cells. The likeliest is {leader}, with "
            f"{support}, short of {SURE}. {advice}"
        )
    return Verdict(name, sentence)


def _about_migration(
    models: Mapping[str, ModelFit], leader: str, verdict: str, support: str
) -> str:
    others = {name: fit for name, fit in models.items() if name != leader}
    left = ", ".join(name for name, fit in others.items() if not fit.is_ruled_out)
    if verdict == leader:
        rivals = ", and the simpler models are ruled out or unlikely" if others else ""
        return f"The migration model, fitted to their steps, passes its test of fit{rivals}."
    if models[leader].fits:
        return (
            f"The migration model passes its test of fit, and has {support}, but we cannot rule "
            f"out {left}."
        )
    return "The migration model is the nearest to your cells, but it fails its test of fit."


def stated(probability: float) -> str:
    """Write a probability to two decimals, rounded away from certainty and from its thresholds."""
    if not 0.01 <= probability <= 0.99:
        return "over 0.99" if probability > 0.5 else "under 0.01"
    percent = round(probability * 100, 7)
    return f"{(math.floor(percent) if percent > 50 else math.ceil(percent)) / 100:.2f}"
