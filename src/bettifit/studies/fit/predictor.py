"""What a fit in a declared set-up has learned, so that it can judge further movies with no runs."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

import numpy as np
from numpy.random import SeedSequence

from bettifit._utils.errors import InputError
from bettifit._utils.records import Record
from bettifit.bank import digest, prior_stage
from bettifit.custom.base import CustomModel, parameters_from
from bettifit.data.joint_prior import JointPrior
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.inference.classification import Choice
from bettifit.inference.folds import learning_threads
from bettifit.inference.posterior import LearnedModel
from bettifit.models import Model, model_from_record
from bettifit.observation.declared import DeclaredSetup
from bettifit.observation.prepare import MovieOptions
from bettifit.studies.fit.candidates import Candidate, bank_for
from bettifit.studies.fit.methods.learned import learned_from
from bettifit.studies.fit.movie_fit import MovieFit
from bettifit.studies.fit.problem import FitProblem, summaries_of
from bettifit.studies.fit.runs import Runs
from bettifit.studies.fit.sampling import support_of
from bettifit.studies.fit.settings import FitSettings
from bettifit.studies.fit.training import Learners, Training
from bettifit.studies.settings import local_executor
from bettifit.studies.simulator import Simulator
from bettifit.summaries.base import Summary


@dataclass(frozen=True, kw_only=True)
class AbsentModel(CustomModel):
    """This stands for a user's model in a stored result, which holds none of its code."""

    can_simulate = False

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Any:
        raise InputError(f"The code of {self.name} is not stored with a result. Repeat its fit.")


@dataclass(frozen=True, kw_only=True, eq=False)
class Predictor:
    """The set-up, the candidates with their runs, and what those runs taught."""

    declared: DeclaredSetup
    candidates: Mapping[str, Candidate]
    runs: Mapping[str, Runs]
    learners: Learners
    summaries: str  # a digest of those that the runs have
    users_summaries: tuple[Summary, ...] = field(default=(), compare=False)

    @classmethod
    def of(cls, declared: DeclaredSetup, training: Training) -> Self:
        """Keep what a fit's training has learned."""
        problem = training.problems[0]
        return cls(
            declared=declared,
            candidates=problem.candidates,
            runs={name: runs.held for name, runs in training.runs.items()},
            learners=Learners(training.posteriors, training.choice),
            summaries=digest(dict(problem.prepared.summaries)),
            users_summaries=problem.prepared.users_summaries,
        )

    def judge(self, tracks: Tracks, settings: FitSettings) -> MovieFit:
        """Return the fit of one more movie, or refuse one that the set-up does not cover."""
        tracks = settings.select(tracks)
        prepared = self.declared.prepare(tracks, MovieOptions())
        prepared = replace(prepared, users_summaries=self.users_summaries)
        if digest(dict(prepared.summaries)) != self.summaries:
            raise InputError(
                "This result learned from summaries of your own, or from those of another version "
                "of bettifit. Repeat its fit in Python, and predict from what that returns."
            )
        with TemporaryDirectory() as scratch, learning_threads(1):
            problem = FitProblem(
                candidates=self.candidates,
                bank=bank_for(Path(scratch), prepared, {}, settings.seed),
                executor=local_executor(settings),
                runs_per_model=settings.max_runs,
                tracks=tracks,
                settings=settings,
                prepared=prepared,
                observed=summaries_of(prepared),
                table=prepared.summaries.table(),
            )
            training = Training(problems=[problem], runs=self.runs, teacher=self.learners)
            return MovieFit.of(problem, training, learned_from(problem, training))

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change. Users' code is not."""
        return {
            "declared": self.declared,
            "candidates": {name: _of_candidate(each) for name, each in self.candidates.items()},
            "runs": {name: _of_runs(runs) for name, runs in self.runs.items()},
            "learners": {"models": self.learners.posteriors, "choice": self.learners.choice},
            "summaries": self.summaries,
        }

    @classmethod
    def from_record(cls, record: Record, seed: int) -> Self:
        """Return the predictor that `to_record` stored."""
        declared, stored = DeclaredSetup.from_record(record["declared"]), record["learners"]
        candidates = {k: _candidate(k, each, declared) for k, each in record["candidates"].items()}
        models = {
            name: LearnedModel.from_record(each, support_of(candidates[name].prior))
            for name, each in stored["models"].items()
        }
        return cls(
            declared=declared,
            candidates=candidates,
            runs={
                k: _runs(k, each, candidates[k].prior, seed) for k, each in record["runs"].items()
            },
            learners=Learners(models, stored["choice"] and Choice.from_record(stored["choice"])),
            summaries=record["summaries"],
        )


def _of_candidate(candidate: Candidate) -> Record:
    model = candidate.model
    return {
        "model": None if model.is_custom else model.to_record(),
        "mechanisms": model.mechanisms,
        "story": model.story,
        "prior": candidate.prior,
        "negligible": candidate.negligible,
        "unitless": candidate.simulator.unitless,
    }


def _candidate(name: str, record: Record, declared: DeclaredSetup) -> Candidate:
    prior, measured = JointPrior.from_record(record["prior"]), declared.observation.parameters
    own = {*prior.priors, *prior.fixed} - {parameter.name for parameter in measured}
    model: Model
    if record["model"]:
        model = model_from_record(record["model"], record["mechanisms"])
    else:
        parameters = parameters_from(name, dict.fromkeys(own))
        model = AbsentModel(name=name, story=record["story"], parameters=parameters)
    return Candidate(
        parameters={each.name: each for each in (*model.parameters, *measured)},
        prior=prior,
        negligible=record["negligible"],
        simulator=Simulator(
            model=model,
            fixed=prior.fixed,
            setup=declared.setup,
            observation=declared.observation,
            summaries={},
            unitless=record["unitless"],
        ),
    )


def _of_runs(runs: Runs) -> Record:
    return {
        "attempts": runs.attempts,
        "index": runs.index,
        "quantiles": runs.quantiles,
        "features": runs.features,
        "extremes": runs.extremes,
        "copied": runs.copied,
        "failures": dict(runs.failures),
    }


def _runs(name: str, record: Record, prior: JointPrior, seed: int) -> Runs:
    unknown = np.full(len(record["index"]), np.nan)  # distances are from one movie
    return Runs(
        **{key: value for key, value in record.items() if key != "failures"},
        failures=Counter(record["failures"]),
        stage=prior_stage(name, prior, root_seed=seed, runs=record["attempts"]),
        distance=unknown,
        visual_distance=unknown,
        failure_details={},
    )
