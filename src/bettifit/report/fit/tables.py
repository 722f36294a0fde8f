"""The tables that a paper needs of a fit."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from bettifit.inference.joint import DRAWS
from bettifit.report.fit.likeness import trait_rows
from bettifit.report.page import ReportTable, tidy, with_unit
from bettifit.studies.fit.estimate import Estimate
from bettifit.studies.fit.result import FitResult


def _table(name: str, caption: str, rows: list[dict[str, Any]]) -> list[ReportTable]:
    """Return the table in a list, which is empty if there are no rows."""
    return [ReportTable.of(name, caption, pd.DataFrame(rows))] if rows else []


def fit_tables(result: FitResult) -> Iterator[ReportTable]:
    """Yield the tables of a fit of one movie or of replicates."""
    models = [
        {
            "model": name,
            "probability": fit.probability,
            "passes its test of fit": fit.fits,
            "p of that test": fit.goodness and fit.goodness.p_value,
            "runs": fit.runs,
            "failed runs": fit.failed,
            "BIC": fit.bic,
            "AIC": fit.aic,
            "ruled out": fit.is_ruled_out,
            "stopped early": fit.was_stopped,
        }
        for name, fit in result.models.items()
    ]
    caption = (
        "Each model’s probability among those tried, and its test of fit. A model that passes is "
        "still ruled out if it lacks something that the cells do."
    )
    if result.has_several:
        caption += " Probabilities are means over the movies, tests the worst, and the rest sums."
    yield from _table("models", caption, models)
    caption = (
        "Posterior medians with central 90% intervals. Coverage is how often such intervals held "
        "the truth in held-out simulations. Those of a model that fails its test are unreliable."
    )
    yield from _table("parameters", caption, list(_parameters(result)))
    combinations = [
        {"model": name, "combination": c.formula, "median": c.median, "5%": c.low, "95%": c.high}
        for name, fit in result.models.items()
        for c in fit.combinations
    ]
    caption = "Functions of the parameters that the data fix far better than the parameters alone."
    yield from _table("combinations", caption, combinations)
    yield from _draws(result)
    yield from _mechanisms(result)
    yield from _other_priors(result)
    if result.has_several:
        rows = [
            {"movie": label, "file": movie.movie.reading["source"], "verdict": movie.verdict}
            | {f"probability of {name}": fit.probability for name, fit in movie.models.items()}
            for label, movie in result.movies.items()
        ]
        yield from _table("movies", "Each movie’s verdict.", rows)
    else:
        yield from _checks(result)


def _interval(estimate: Estimate) -> list[float | None]:
    return [None] * 3 if estimate.labels else [estimate.median, estimate.low, estimate.high]


def _draws(result: FitResult) -> Iterator[ReportTable]:
    """Yield the draws of each model that has not been ruled out, and those of the leader."""
    for name in result.contenders:
        if (fit := result.models[name]).parameters:
            count = min(DRAWS, *(len(each.draws) for each in fit.parameters.values()))
            table = fit.sample(count)
            table.columns = pd.Index([with_unit(k, e.unit) for k, e in fit.parameters.items()])
            caption = f"Draws from the posterior of {name}, with a row for each."
            yield ReportTable.of(f"draws {name}", caption, table)


def _parameters(result: FitResult) -> Iterator[dict[str, Any]]:
    """Yield a row for each parameter of each model, those of any conditions first."""
    for condition, part in result.conditions.items():
        yield from ({"condition": condition} | row for row in _parameters(part))
    for name, fit in result.models.items():
        for key, estimate in fit.parameters.items():
            yield {
                "model": name,
                "parameter": key,
                "meaning": estimate.meaning,
                "unit": estimate.unit,
                **dict(zip(("median", "5%", "95%"), _interval(estimate), strict=True)),
                **({"mode": str(estimate.mode)} if estimate.is_discrete else {}),
                "prior": estimate.prior and f"{estimate.prior:.4g}",
                "coverage": estimate.coverage,
                "remark": "its model fails its test of fit"
                if fit.is_unreliable
                else estimate.remark,
            }


def _mechanisms(result: FitResult) -> list[ReportTable]:
    rows = []
    for name, need in result.mechanisms.items():
        odds = result.sensitivity.mechanisms.get(name, ())
        rows.append(
            {"mechanism": name, "probability": need.probability, "verdict": need.verdict}
            | dict(zip(["at prior odds of 1:3", "at prior odds of 3:1"], odds, strict=False))
            | {
                "found when present": need.check and need.check.sensitivity,
                "claimed when absent": need.check and need.check.claimed_wrongly,
            }
            | (need.finding.to_dict()["size"] if need.finding else {})
        )
    caption = (
        "Each mechanism’s probability. The rates of being found and claimed are from held-out "
        "simulations. A size has a central 90% interval and a 90% upper bound."
    )
    return _table("mechanisms", caption, rows)


def _other_priors(result: FitResult) -> list[ReportTable]:
    priors, leader = result.sensitivity, result.leader
    trials = [
        {
            "if": trial.change,
            f"probability of {leader}": trial.probability,
            "verdict": trial.verdict,
        }
        for trial in priors.trials
    ]
    moves = [
        {"parameter": key, "unit": estimate.unit, "median": estimate.median}
        | priors.medians[key].to_record()
        for key, estimate in result.models[leader].parameters.items()
        if priors.medians
    ]
    caption = (
        f"The medians of {leader} when every prior leans or favours its middle, and the furthest "
        "move as a share of the 90% interval."
    )
    return _table("other priors", priors.answer, trials) + _table(
        "moves of medians", caption, moves
    )


def _checks(result: FitResult) -> Iterator[ReportTable]:
    if result.movie.migration:
        caption = "Measures of the data, with 95% intervals, and of each model’s simulations."
        yield from _table("traits", caption, trait_rows(result.movie.migration))
    if forecast := result.movie.forecast:
        rows: list[dict[str, Any]] = [
            {"model": name, "misfit": prediction.misfit, "within 90% intervals": prediction.covered}
            | {f"misfit in {group}": misfit for group, misfit in prediction.by_trait.items()}
            for name, prediction in forecast.models.items()
        ]
        caption = (
            "Predictions of frames {} to {} by a fit that did not see them. The misfit is in units "
            "of the noise between runs."
        )
        yield from _table("forecast", caption.format(*forecast.frames), rows)
    if check := result.movie.inference.check:
        names = result.movie.inference.checked
        counts = zip((f"taken for {name}" for name in names), check.confusion.T, strict=True)
        caption = "Held-out simulations, by the model that made them and the one judged likeliest."
        yield ReportTable.of("confusion", caption, tidy(("made by", names), *counts))
    rows = [
        {
            "model": a,
            "other model": b,
            "test": test,
            "statistic": outcome.statistic,
            "p": outcome.p_value,
        }
        for (a, b), tests in result.movie.separation.items()
        for test, outcome in tests.items()
    ]
    caption = "Permutation tests between the crockers of the models’ posterior runs."
    yield from _table("separation", caption, rows)
