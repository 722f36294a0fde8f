"""The methods that learn from the bank: `learned`, and `smc`, which refines its posteriors."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np

from bettifit.data.arrays import Floats
from bettifit.inference import sequential
from bettifit.inference.checks import check_choice, coverage, log_loss
from bettifit.inference.classification import LearnedChoice
from bettifit.inference.learned import FEWEST_RUNS, LearnedModel
from bettifit.studies.fit.findings import Evidence, Findings
from bettifit.studies.fit.study import Runs, Study

WORTH_REFINING = 0.05  # a model's probability


def learn_models(study: Study, runs: Mapping[str, Runs]) -> dict[str, LearnedModel]:
    """A learner for each model that has enough successful runs."""
    return {
        name: LearnedModel(own.features, own.shares, study.table.groups)
        for name, own in runs.items()
        if len(own) >= FEWEST_RUNS
    }


def learn_choice(runs: Mapping[str, Runs], attempts: int) -> LearnedChoice:
    """From equally many attempts of each model, so that each is equally likely beforehand."""
    rows = [own.features[own.index < attempts] for own in runs.values()]
    model = np.repeat(np.arange(len(runs)), list(map(len, rows)))
    return LearnedChoice(np.concatenate(rows), model)


def learned(study: Study, runs: Mapping[str, Runs], models: Mapping[str, LearnedModel]) -> Findings:
    # With next to no runs nothing is learned: each model keeps its prior.
    rates = {name: len(own) / len(own.stage) for name, own in runs.items()}
    findings = Findings(
        probability={name: rate / sum(rates.values()) for name, rate in rates.items()},
        draws={
            name: study.rng("prior", name).random((300, own.shares.shape[1]))
            for name, own in runs.items()
            if own
        }
        | {name: model.draws(study.observed_row[None])[0] for name, model in models.items()},
        coverage={name: coverage(m.held_out_draws(), m.truth) for name, m in models.items()},
    )
    attempts = min((len(runs[name].stage) for name in models), default=0)
    judged = tuple(name for name in models if (runs[name].index < attempts).sum() >= FEWEST_RUNS)
    if len(judged) < 2:
        return findings
    choice = learn_choice({name: runs[name] for name in judged}, attempts)
    share = sum(findings.probability[name] for name in judged)
    probabilities = (share * choice.probabilities(study.observed_row[None])[0]).tolist()
    return replace(
        findings,
        probability={**findings.probability, **dict(zip(judged, probabilities, strict=True))},
        checked=judged,
        check=check_choice(choice.held_out, choice.truth),
        evidence=_evidence(study, choice),
    )


def _evidence(study: Study, choice: LearnedChoice) -> Evidence:
    table, truth = study.table, choice.trial_truth
    support = choice.support(study.observed_row, table.groups)
    trials = choice.trials(table.topological)
    whole, halved = (log_loss(trials[name], truth) for name in ("both", "half the runs"))
    return Evidence(
        carried_by={
            table.traits[k].name: float(support[k])
            for k in np.argsort(-support)[:5]
            if support[k] > 0.1
        },
        wrong_with={
            name: check_choice(trials[name], truth).wrong for name in ("topology", "motion", "both")
        },
        # If the last doubling of the bank helped, so should the next.
        more_runs_help=halved > 1.05 * whole + 0.005,
    )


def smc(study: Study, runs: Mapping[str, Runs], models: Mapping[str, LearnedModel]) -> Findings:
    """Only the posteriors are refined. Runs drawn near the data would bias all the rest."""
    findings = learned(study, runs, models)
    refined = {
        name: _refined(study, runs[name], findings.draws[name])
        for name in models
        if findings.probability[name] >= WORTH_REFINING and study.candidates[name].priors
    }
    return replace(findings, draws={**findings.draws, **refined})


def _refined(study: Study, runs: Runs, draws: Floats) -> Floats:
    model, settings = runs.stage.model, study.settings

    def simulate(shares: Floats, density: Floats) -> tuple[Floats, Floats]:
        (fresh,) = study.simulate([study.stage_at(model, "proposal", shares, density)])
        return fresh.features, fresh.shares

    return sequential.refine(
        draws,
        study.observed_row,
        (runs.features, runs.shares),
        simulate,
        groups=study.table.groups,
        runs=[settings.runs] + [settings.fresh_runs] * settings.rounds,
        rng=study.rng("smc", model),
    )
