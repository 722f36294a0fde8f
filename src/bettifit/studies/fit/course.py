"""The course of a fit: design the experiment, fill the bank, and read the answer from it."""

import math
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from bettifit.bank import Bank, Progress, Stage, fill, fingerprint, given_stage, prior_stage
from bettifit.data.arrays import Floats
from bettifit.data.errors import InputError
from bettifit.data.tracks import Tracks
from bettifit.inference.criteria import Criteria, information_criteria
from bettifit.inference.distances import crocker_distance
from bettifit.inference.rejection import accept, choose_model, tolerance_for
from bettifit.studies.crockers import labelled
from bettifit.studies.fit.candidates import Candidate, candidates_for, plan_for
from bettifit.studies.fit.experiment import Experiment, design
from bettifit.studies.fit.result import BestRun, Estimate, FitResult, ModelFit, Movie
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.folder import Claim
from bettifit.summaries.looks import unlikeness

OUTPUTS = ("report.html", "result.json", "posterior.nc")


@dataclass(frozen=True, eq=False)
class _Comparison:
    """A model's prior runs against the data. Failed runs are NaN."""

    stage: Stage
    distance: Floats
    unlikeness: Floats
    failures: Counter[str]


def run_fit(tracks: Tracks, settings: FitSettings, folder: Path, progress: Progress) -> FitResult:
    """Fit, keeping the bank in `folder` unless the settings name another."""
    experiment = design(tracks, settings)
    candidates = candidates_for(experiment, settings)
    bank = Bank(settings.bank or folder / "bank", plan_for(experiment, candidates, settings.seed))
    claim = Claim(
        data=fingerprint([tracks.frame, np.sort(tracks.positions, axis=0)]), plan=bank.plan
    )
    claim.check(folder, OUTPUTS)
    bank.check()
    claim.stake(folder)

    stages = [
        prior_stage(name, candidate.priors, root_seed=settings.seed, runs=settings.runs)
        for name, candidate in candidates.items()
    ]
    samplers = {name: candidate.sampler for name, candidate in candidates.items()}
    observed = {name: recipe(experiment.tracks) for name, recipe in experiment.recipes.items()}
    fill(bank, stages, samplers, workers=settings.workers, progress=progress)

    compared = {stage.model: _compare(bank, stage, observed) for stage in stages}
    if all(np.isnan(comparison.distance).all() for comparison in compared.values()):
        reason = next(iter(compared.values())).failures.most_common(1)[0][0]
        raise InputError(f"Every run failed, most often so: {reason}. Check the priors.")
    choice = choose_model({name: comparison.distance for name, comparison in compared.items()})
    models = {}
    for name, comparison in compared.items():
        candidate, stage = candidates[name], comparison.stage
        kept = accept(comparison.distance, tolerance_for(comparison.distance)).runs
        estimates, criteria, best = {}, Criteria(math.nan, math.nan), None
        if kept.size:
            draws = {key: values[kept] for key, values in stage.parameters.items()}
            estimates = _estimates(candidate, draws, experiment.tracks)
            criteria = _criteria(bank, name, candidate, estimates, observed["crocker"])
            # A crocker is nearly blind to speed, so the nearest run may not be the likest.
            run = int(kept[comparison.unlikeness[kept].argmin()])
            simulated = candidate.sampler.tracks(stage.parameters_of(run), stage.seed(run))
            best = BestRun(
                index=run, parameters=stage.parameters_of(run), movie=_movie(simulated, experiment)
            )
        models[name] = ModelFit(
            story=candidate.sampler.model.story,
            probability=choice.probability[name],
            runs=len(stage),
            accepted=choice.accepted[name],
            failures=comparison.failures,
            fixed=candidate.sampler.fixed,
            parameters=estimates,
            bic=criteria.bic,
            aic=criteria.aic,
            best=best,
        )
    return FitResult(
        models=models,
        data=_movie(experiment.tracks, experiment),
        reading=tracks.describe(),
        experiment=experiment,
        settings=settings,
    )


def _compare(bank: Bank, stage: Stage, observed: Mapping[str, Floats]) -> _Comparison:
    distance, unlike = np.full((2, len(stage)), np.nan)
    failures = Counter[str]()
    for run in bank.runs(stage):
        if run.failure:
            failures[run.failure] += 1
        else:
            distance[run.index] = crocker_distance(run.summaries["crocker"], observed["crocker"])
            unlike[run.index] = unlikeness(run.summaries["looks"], observed["looks"])
    return _Comparison(stage, distance, unlike, failures)


def _estimates(
    candidate: Candidate, draws: Mapping[str, Floats], data: Tracks
) -> dict[str, Estimate]:
    units = {"length": data.length_unit or "length", "time": data.time_unit or "time"}
    return {
        name: Estimate(
            meaning=candidate.constants[name].meaning,
            unit=candidate.constants[name].unit.format(**units),
            prior=prior,
            draws=draws[name],
        )
        for name, prior in candidate.priors.items()
    }


def _criteria(
    bank: Bank, name: str, candidate: Candidate, estimates: Mapping[str, Estimate], observed: Floats
) -> Criteria:
    medians = {key: [estimate.median] for key, estimate in estimates.items()}
    stage = given_stage(name, "predictive", medians, root_seed=bank.plan.seed, log_density=[np.nan])
    fill(bank, [stage], {name: candidate.sampler})
    (run,) = bank.runs(stage)
    if run.failure:
        return Criteria(math.nan, math.nan)
    return information_criteria(run.summaries["crocker"], observed, parameters=len(estimates))


def _movie(tracks: Tracks, experiment: Experiment) -> Movie:
    recipe = experiment.recipe
    frames = experiment.first_frame + experiment.stride * recipe.frames
    speed, spacing = experiment.recipes["looks"](tracks)[:2].tolist()
    crocker = labelled(recipe(tracks), recipe, frames)
    return Movie(tracks=tracks, crocker=crocker, speed=speed, spacing=spacing)
