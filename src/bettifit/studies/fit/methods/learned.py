"""The method `learned` learns from the bank, and `ensemble` and `smc` refine it."""

from dataclasses import replace

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit.inference import sequential_rounds, simulated_moments
from bettifit.inference.folds import FOLDS
from bettifit.inference.nearest_runs import NearestRuns
from bettifit.studies.fit.goodness_of_fit import MIN_TO_JUDGE
from bettifit.studies.fit.methods import local_refit
from bettifit.studies.fit.methods.base import InferenceResult, Method
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import MAX_HELD, Runs
from bettifit.studies.fit.sampling import support_of
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.training import Training

PRIOR_DRAWS = 300  # which stand for the posterior of a model with too few runs to learn from

_NOTHING_LEARNED = Step(
    "inference", "The simulations were too few to learn from, so each model kept its priors."
)
_CLASSIFIED = Step(
    "inference",
    "Model probabilities, equal beforehand, came from gradient-boosted trees and a sparse "
    "logistic regression, which were combined and calibrated by {folds}-fold cross-validation.",
    {"folds": FOLDS},
)
_REGRESSED = Step(
    "inference",
    "Parameters were estimated by kernel ridge regression with learned weights of the summaries "
    "(after {radhakrishnan2024}), and the joint posterior given such estimates was learned as an "
    "autoregressive mixture density (after {uria2013}). Its 90% regions were checked on held-out "
    "simulations ({hermans2022}).",
)


class Learned(Method):
    """The default: a classifier of the models, and a joint density of each one's parameters."""

    name = "learned"
    selects_mechanisms = classifies = serves_plates = stops_early = True

    def infer(self, problem: FitProblem, training: Training) -> InferenceResult:
        return self._learn(problem, training)[0]

    def extra_runs(self, problem: FitProblem, model: str) -> int:
        if not self._is_matched(problem, model, probability=1):
            return 0
        parameters = len(problem.candidates[model].priors)
        size = simulated_moments.round_size(runs_in_a_round(problem), parameters)
        return simulated_moments.ROUNDS * size

    def _is_matched(self, problem: FitProblem, model: str, probability: float) -> bool:
        """Tell whether a model is brought to the data in rounds of further runs."""
        candidate = problem.candidates[model]
        # The match would forget an earlier posterior.
        needs_refinement = candidate.model.needs_refinement and not candidate.prior.earlier
        return (
            needs_refinement and problem.prepared.is_movie and probability >= local_refit.CONTENDING
        )

    def _learn(
        self, problem: FitProblem, training: Training
    ) -> tuple[InferenceResult, dict[str, NearestRuns]]:
        """Return the result, and the runs of each large model that are nearest the data."""
        result, nearest = local_refit.refitted(problem, training, learned_from(problem, training))
        matches = {
            name: match
            for name in training.posteriors
            if training.refines
            and self._is_matched(problem, name, result.probability[name])
            and (match := match_moments(problem, training.runs[name]))
        }
        if not matches:
            return result, nearest
        is_tested = any(match.runs >= MIN_TO_JUDGE for match in matches.values())
        step = Step(
            "refinement",
            "For {models}, the posterior of each movie came from {rounds} rounds of further "
            "simulations, in which the summaries were taken as linear in the parameters and "
            "matched by weighted least squares ({mcfadden1989}). The last rounds gave its "
            "intervals{test}.",
            {
                "models": list(matches),
                "rounds": simulated_moments.ROUNDS,
                "test": " and the test of fit" if is_tested else "",
            },
        )
        result = result.with_draws({k: m.draws for k, m in matches.items()}, are_checked=False)
        result = replace(result, matches=matches, steps=(*result.steps, step))
        return result, nearest


class Ensemble(Learned):
    """This method adds to `learned` a match of every model by simulated moments."""

    name = "ensemble"
    needs_new_runs, serves_plates, stops_early = True, False, False

    def _is_matched(self, problem: FitProblem, model: str, probability: float) -> bool:
        return True


class SequentialRounds(Learned):
    """This method learns the posteriors of `learned` again, from rounds of runs near them.

    The option is called `smc`, though there are no particles and no tempering. Only the posteriors
    are refined, since runs drawn near the data would bias the probabilities.
    """

    name = "smc"
    needs_new_runs, serves_plates, stops_early = True, False, False

    def infer(self, problem: FitProblem, training: Training) -> InferenceResult:
        result, nearest = self._learn(problem, training)
        refined = {
            name: _refined(problem, training.runs[name], result.draws[name], nearest.get(name))
            for name in training.posteriors
            if result.probability[name] >= local_refit.WORTH_REFINING
            and problem.candidates[name].priors
        }
        if not refined:
            return result
        rounds = problem.settings.rounds
        step = Step(
            "refinement",
            "The posterior of each model with probability {least} or more was refined in {rounds} "
            "of {runs} further simulations, with importance weights.",
            {
                "least": local_refit.WORTH_REFINING,
                "rounds": "1 round" if rounds == 1 else f"{rounds} rounds",
                "runs": problem.settings.fresh_runs,
            },
        )
        return replace(result.with_draws(refined, are_checked=True), steps=(*result.steps, step))

    def extra_runs(self, problem: FitProblem, model: str) -> int:
        settings = problem.settings
        return super().extra_runs(problem, model) + settings.rounds * settings.fresh_runs


def runs_in_a_round(problem: FitProblem) -> int:
    """Return the number of runs in each round of simulated moments."""
    return min(max(problem.runs_per_model // 4, 50), 1000)


def match_moments(problem: FitProblem, runs: Runs) -> simulated_moments.Match | None:
    """Match a model to the data. Return None if it has no parameters, or too many runs fail."""
    model = runs.stage.model

    def simulate(quantiles: Floats, density: Floats) -> tuple[Floats, Floats]:
        (fresh,) = problem.simulate([problem.stage_at(model, "proposal", quantiles, density)])
        return fresh.features, fresh.quantiles

    if not problem.candidates[model].priors:
        return None
    return simulated_moments.match(
        runs.features,
        runs.held.quantiles,
        problem.observed_row,
        simulate,
        groups=problem.table.groups,
        runs=runs_in_a_round(problem),
        rng=problem.rng("ensemble", model),
    )


def prior_draws(problem: FitProblem, model: str) -> Floats:
    """Return the draws that stand for a posterior of which nothing is known."""
    prior = problem.candidates[model].prior
    values = prior.sample(PRIOR_DRAWS)
    return prior.quantiles_of(values, min(map(len, values.values()), default=PRIOR_DRAWS))


def probabilities_from(training: Training, observed: Floats) -> dict[str, float]:
    """Return each model's probability, given a row of features."""
    # A model with too few runs to learn from is as probable as its runs are to succeed.
    rates = {name: len(runs) / runs.attempts for name, runs in training.runs.items()}
    probability = {name: rate / sum(rates.values()) for name, rate in rates.items()}
    probability |= training.pilot.probability or {}
    if not training.choice:
        return probability
    share = sum(probability[name] for name in training.rivals)
    learned = (share * training.choice.probabilities(observed[None])[0]).tolist()
    return probability | dict(zip(training.rivals, learned, strict=True))


def learned_from(problem: FitProblem, training: Training) -> InferenceResult:
    """Return the result from the runs whose features are in memory."""
    comparison = training.for_choice
    row = comparison.problems[training.problems.index(problem)].observed_row
    result = InferenceResult(
        probability=probabilities_from(comparison, row),
        draws={name: prior_draws(problem, name) for name, runs in training.runs.items() if runs},
        steps=[_REGRESSED if training.posteriors else _NOTHING_LEARNED],
    ).with_learned(training.posteriors, problem.observed_row)
    if not (choice := comparison.choice):
        return result
    steps = (_CLASSIFIED, *result.steps)
    return replace(result, checked=tuple(comparison.rivals), check=choice.check, steps=steps)


def _refined(problem: FitProblem, runs: Runs, draws: Floats, nearest: NearestRuns | None) -> Floats:
    """Return draws after the rounds. Of runs too many to hold, only the `nearest` are kept."""
    model, settings, pooled = runs.stage.model, problem.settings, [runs]
    if not nearest and settings.rounds * settings.fresh_runs > MAX_HELD:
        nearest = local_refit.nearest_for_posterior(problem, runs)
        local_refit.offer_runs(problem, runs, [(nearest, runs.quantiles)])

    def extend(quantiles: Floats, density: Floats) -> tuple[Floats, Floats]:
        (fresh,) = problem.simulate([problem.stage_at(model, "proposal", quantiles, density)])
        if nearest:
            local_refit.offer_runs(problem, fresh, [(nearest, fresh.quantiles)], runs.attempts)
            return nearest.runs()
        pooled.append(fresh)
        features = np.vstack([part.features for part in pooled])
        return features, np.vstack([part.quantiles for part in pooled])

    prior = problem.candidates[model].prior
    from_prior = runs.attempts - (nearest.among.start if nearest else 0)
    return sequential_rounds.refine(
        draws,
        problem.observed_row,
        extend,
        support=support_of(prior),
        runs=[from_prior / prior.allowed_share] + [settings.fresh_runs] * settings.rounds,
        rng=problem.rng("smc", model),
    )
