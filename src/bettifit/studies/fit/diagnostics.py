"""Diagnostics follow the inference, with runs from the answer and the evidence for it."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit.bank import Stage
from bettifit.inference.abc import Criteria, information_criteria
from bettifit.inference.checks import check_choice, log_loss
from bettifit.inference.classification import LearnedChoice
from bettifit.inference.contrasts import PermutationTest, two_sample_tests
from bettifit.studies.fit.estimates import BestRun
from bettifit.studies.fit.forecast import forecast_of, forecast_runs
from bettifit.studies.fit.identifiability import identifiability_map
from bettifit.studies.fit.methods.abc import accepted_rows
from bettifit.studies.fit.movie_fit import Evidence, MovieFit
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.telling import telling_scales
from bettifit.studies.fit.training import Training
from bettifit.studies.fit.verdict import likeliest

MAX_CARRIERS, MIN_LOG_ODDS = 5, 0.1  # of the groups of features that a verdict is said to rest on


def with_diagnostics(fit: MovieFit, problem: FitProblem, training: Training) -> MovieFit:
    """Add each model's criteria and best run, the forecast, and the comparisons of shape."""
    draws = fit.inference.draws
    predictive, at_median = _predictive_runs(problem, draws)
    going = {
        name: runs for name, runs in training.runs.items() if name not in problem.pilot.stopped
    }
    models = {}
    for name, runs in training.runs.items():
        criteria = criteria_of(problem, at_median.get(name))
        best = _best_run(problem, runs, predictive[name]) if runs else None
        models[name] = replace(fit.candidates[name], bic=criteria.bic, aic=criteria.aic, best=best)
    fit = replace(
        fit,
        candidates=models,
        forecast=forecast_of(problem, going, draws) if going else None,
        telling=telling_scales(problem, training.runs, models),
        separation=_separation(problem, predictive),
        identifiability=identifiability_map(problem, going[likeliest(models)]) if going else None,
    )
    return replace(fit, steps=(*fit.steps, *_steps(fit, problem)))


def runs_of(problem: FitProblem) -> int:
    """Return the runs of each model that the diagnostics make."""
    return problem.settings.predictive_runs + 1 + forecast_runs(problem)


def evidence_of(problem: FitProblem, training: Training) -> Evidence | None:
    """Return what the classifier of the models relies on, if there is one."""
    if not isinstance(choice := training.for_choice.choice, LearnedChoice):
        return None
    table, truth = problem.table, choice.trial_truth
    support = choice.support(problem.observed_row, table.groups)
    trials = choice.trials(table.topological)
    whole, halved = (log_loss(trials[name], truth) for name in ("both", "half the runs"))
    return Evidence(
        carried_by={
            table.feature_groups[group].name: float(support[group])
            for group in np.argsort(-support)[:MAX_CARRIERS]
            if support[group] > MIN_LOG_ODDS
        },
        wrong_with={
            name: check_choice(trials[name], truth).wrong for name in ("topology", "motion", "both")
        },
        # If the last doubling of the bank helped, so should the next.
        more_runs_help=halved > 1.05 * whole + 0.005,
    )


def median_stage(problem: FitProblem, model: str, draws: Floats) -> Stage:
    """Return the stage of one run at the posterior median."""
    return problem.stage_at(model, "predictive", np.median(draws, axis=0, keepdims=True))


def criteria_of(problem: FitProblem, at_median: Runs | None) -> Criteria:
    """Return the BIC and AIC of the run at the posterior median, or NaN if it failed."""
    if not at_median:
        return Criteria(math.nan, math.nan)
    crocker, observed = next(problem.crockers(at_median)), problem.observed["crocker"]
    return information_criteria(crocker, observed, parameters=at_median.quantiles.shape[1])


def _predictive_runs(
    problem: FitProblem, posteriors: Mapping[str, Floats]
) -> tuple[dict[str, Runs], dict[str, Runs]]:
    """Return each model's runs at posterior draws, and its one run at the posterior median."""
    stages = []
    for name, draws in posteriors.items():
        goes_on = problem.candidates[name].model.can_simulate and name not in problem.pilot.stopped
        count = problem.settings.predictive_runs if goes_on else 0
        chosen = problem.rng("predictive", name).choice(draws, count)
        stages += [problem.stage_at(name, "predictive", chosen), median_stage(problem, name, draws)]
    made = problem.simulate(stages)
    drawn, at_median = ({runs.stage.model: runs for runs in made[k::2]} for k in range(2))
    return drawn, at_median


def _best_run(problem: FitProblem, prior: Runs, predictive: Runs) -> BestRun | None:
    """Return the run that looks most like the movie, of those drawn or accepted for it."""
    # The few runs of a model that has stopped would leave rejection nothing to choose from.
    is_stopped = prior.stage.model in problem.pilot.stopped
    accepted = np.arange(len(prior)) if is_stopped else accepted_rows(prior, prior.distance)
    rows = [(prior, row) for row in accepted]
    rows += [(predictive, row) for row in np.arange(len(predictive))]
    runs, row = min(rows, key=lambda pair: pair[0].visual_distance[pair[1]])
    stage, index = runs.stage, int(runs.index[row])
    parameters = stage.parameters_of(index)
    movie = problem.replay(problem.simulator(stage.model), parameters, stage.seed(index))
    if movie is None:
        return None
    return BestRun(stage=stage.name, index=index, parameters=parameters, movie=movie)


def _separation(
    problem: FitProblem, predictive: Mapping[str, Runs]
) -> dict[tuple[str, str], dict[str, PermutationTest]]:
    """Test, for each pair of models, whether their posterior predictive crockers differ."""
    crockers = {
        name: np.reshape(list(problem.crockers(runs)), (len(runs), -1))
        for name, runs in predictive.items()
        if len(runs) > 1
    }
    return {
        (a, b): two_sample_tests(crockers[a], crockers[b], problem.rng("separation", a, b))
        for a, b in itertools.combinations(crockers, 2)
    }


def _steps(fit: MovieFit, problem: FitProblem) -> Iterator[Step]:
    settings = problem.settings
    if settings.holdout:
        yield Step(
            "diagnostics",
            "The last {share:.0%} of the frames were held out of the fit{predicted}.",
            {
                "share": settings.holdout,
                "predicted": ", and predicted from it" if fit.forecast else "",
            },
        )
    elif fit.forecast:
        yield Step(
            "diagnostics",
            "The fit used all frames. To test prediction, a second, rougher fit to the early "
            "frames predicted {frames}.",
            {"frames": "frames {} to {}".format(*fit.forecast.frames)},
            of_several={"frames": "the rest"},
        )
    if fit.separation:
        yield Step(
            "diagnostics",
            "The crockers of {runs} posterior simulations of each model were compared by PERMANOVA "
            "({anderson2001}), energy distance ({szekely2013}) and maximum mean discrepancy "
            "({gretton2012}).",
            {"runs": settings.predictive_runs},
        )
    if fit.identifiability:
        way = "t-SNE ({maaten2008})" if settings.embedding == "tsne" else "principal components"
        yield Step(
            "diagnostics", f"The identifiability map ({{wenzel2026}}) embeds crockers by {way}."
        )
