"""This module tests whether movies agree, and pools those of one condition."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.stats import norm

from bettifit._utils.arrays import Floats
from bettifit.data.tracks import Tracks
from bettifit.inference.checks import SURE
from bettifit.inference.sequential_rounds import probits_of
from bettifit.studies.conditions.samples import NO_CONDITION
from bettifit.studies.fit.estimate import DATA_ARE_THE_LIMIT, Estimate
from bettifit.studies.fit.estimates import ModelFit
from bettifit.studies.fit.movie_fit import MovieFit

DIFFERENCE_LEVEL = 0.025  # at which two movies differ in a parameter


def condition_of(tracks: Tracks) -> str:
    """Return the condition that a movie's file gives it."""
    return tracks.reading.condition or NO_CONDITION


def disagreements(movies: Mapping[str, MovieFit]) -> list[str]:
    """Return a sentence for each movie that contradicts a model which another names."""
    named = [(k, m.verdict.name) for k, m in movies.items() if m.verdict.name in m.models]
    sentences = []
    for model, label in {model: label for label, model in reversed(named)}.items():
        for other, movie in movies.items():
            fit, verdict = movie.models[model], movie.verdict.name
            is_rejected = fit.fits is False or fit.probability < 1 - SURE
            if verdict != model and (verdict in movie.models or is_rejected):
                sentences.append(f"{label} names {model}, which {other} contradicts.")
    return sentences


def shared_parameters(fits: Sequence[ModelFit]) -> list[str]:
    """Return the parameters that all fits with estimates have. Their mechanisms may differ."""
    estimated = [fit.parameters for fit in fits if fit.parameters]
    return [key for key in next(iter(estimated), {}) if all(key in each for each in estimated)]


def differ(estimates: Sequence[Estimate]) -> bool:
    """Compare the posteriors as normal on the probit scale of a prior, allowing for every pair."""
    prior = estimates[0].prior
    probits = [e.draws if prior is None else probits_of(prior.cdf(e.draws)) for e in estimates]
    means, variances = np.array([(each.mean(), each.var()) for each in probits]).T
    gaps = np.abs(means[:, None] - means) / np.sqrt(variances[:, None] + variances + 1e-12)
    pairs = max(math.comb(len(estimates), 2), 1)
    return bool(2 * norm.sf(gaps.max()) * pairs < DIFFERENCE_LEVEL)


def draws_by_movie(fits: Sequence[ModelFit]) -> dict[str, Floats]:
    """Return each parameter's draws with a column for each movie, of NaN if it has none."""
    columns = {}
    for key in shared_parameters(fits):
        draws = [f.parameters[key].draws if f.parameters else np.array([np.nan]) for f in fits]
        columns[key] = np.column_stack([np.resize(each, max(map(len, draws))) for each in draws])
    return columns


def pooled_model(fits: Sequence[ModelFit]) -> ModelFit:
    """Return one model's fit to all the movies, with the test of fit of the worst.

    The probability is the mean, since a product would compound the movies' errors.
    """
    first = fits[0]
    if len(fits) == 1:
        return first
    estimated = [fit.parameters for fit in fits if fit.parameters]
    tests = [fit.goodness for fit in fits if fit.goodness]
    return replace(
        first,
        story=first.story if len({fit.story for fit in fits}) == 1 else "crawl",
        mechanisms=tuple(k for k in first.mechanisms if all(k in fit.mechanisms for fit in fits)),
        probability=float(np.mean([fit.probability for fit in fits])),
        goodness=min(tests, key=lambda test: test.p_value, default=None),
        runs=sum(fit.runs for fit in fits),
        failures=sum((Counter(fit.failures) for fit in fits), Counter()),
        failure_details={key: text for fit in fits for key, text in fit.failure_details.items()},
        parameters={k: _mixture([each[k] for each in estimated]) for k in shared_parameters(fits)},
        combinations=(),
        check=min((fit.check for fit in fits if fit.check), key=lambda c: c.passes, default=None),
        posteriors=[each for fit in fits for each in fit.posteriors]
        if all(fit.posteriors for fit in fits)
        else (),
        was_stopped=all(fit.was_stopped for fit in fits),
        is_contradicted=all(fit.is_contradicted for fit in fits),
        objection=first.objection if all(fit.objection for fit in fits) else "",
        vanishing=sorted({name for fit in fits for name in fit.vanishing}),
        bic=sum(fit.bic for fit in fits),
        aic=sum(fit.aic for fit in fits),
        best=None,
        convergence=None,
    )


def _mixture(estimates: Sequence[Estimate]) -> Estimate:
    """Pool the draws so that every movie counts equally, however many it has."""
    longest = max(len(estimate.draws) for estimate in estimates)
    draws = np.concatenate([np.resize(estimate.draws, longest) for estimate in estimates])
    coverage = float(np.mean([estimate.coverage for estimate in estimates]))
    doubts = (e.if_unconstrained for e in estimates if e.if_unconstrained != DATA_ARE_THE_LIMIT)
    remark = next(doubts, DATA_ARE_THE_LIMIT)
    return replace(estimates[0], draws=draws, coverage=coverage, if_unconstrained=remark)
