"""The runs that each kind of study begins with: all that are known before any is made."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from pydantic import JsonValue

from bettifit._utils.errors import InputError
from bettifit.bank import Bank, Plan, Stage
from bettifit.io import read_positioned_movies
from bettifit.studies.array.manifest import StudyKind
from bettifit.studies.settings import BankSettings
from bettifit.studies.simulator import Simulator
from bettifit.studies.sweep import Sweep


@dataclass(frozen=True, eq=False)
class BankRequest:
    """The stages that one bank is to hold, and the simulators that fill them."""

    bank: Bank
    stages: Sequence[Stage]
    simulators: Mapping[str, Simulator]

    @property
    def plan(self) -> Plan:
        """The bank's plan, with only the requested stages."""
        entries = tuple(map(self.bank.entry_of, self.stages))
        return self.bank.plan.model_copy(update={"stages": entries})

    @property
    def runs(self) -> int:
        """The number of runs in all the requested stages."""
        return sum(map(len, self.stages))

    def stages_of(self, model: str) -> list[Stage]:
        """Return the requested stages of one model."""
        return [stage for stage in self.stages if stage.model == model]

    def keeping_tracks(self) -> "BankRequest":
        """Return this request, with a program's tracks kept in the bank."""
        kept = {
            model: simulator.keeping_in(self.bank.folder_of(model))
            for model, simulator in self.simulators.items()
        }
        return replace(self, simulators=kept)


@dataclass(frozen=True, eq=False)
class InitialStages:
    """A study's requests to its banks, with a fingerprint of each data file behind them."""

    requests: Sequence[BankRequest]
    check: Callable[[], object]  # whatever else the study refuses before its first run
    data: dict[str, JsonValue] = field(default_factory=dict)


def settings_class(kind: StudyKind) -> type[BankSettings]:
    """Return the class of the settings of this kind of study."""
    from bettifit.studies.calibrate.settings import CalibrateSettings
    from bettifit.studies.fit.settings import FitSettings
    from bettifit.studies.phases.settings import PhasesSettings

    if kind == "fit":
        return FitSettings
    return PhasesSettings if kind == "phases" else CalibrateSettings


def initial_stages_of(kind: StudyKind, settings: BankSettings, folder: Path) -> InitialStages:
    """Find the stages that a study begins with, simulating and writing nothing.

    Each kind of study loads only its own libraries.
    """
    return {"fit": _of_fit, "phases": _of_phases, "calibrate": _of_calibration}[kind](
        settings, folder
    )


def _of_fit(settings: Any, folder: Path) -> InitialStages:
    from bettifit.data.identity import identity_of
    from bettifit.studies.fit.problem import one_for_each_bank
    from bettifit.studies.movie_sets import read_movie_set
    from bettifit.studies.plate.policies import is_plate

    movies = read_movie_set(settings.data, settings)
    data: dict[str, JsonValue]
    if settings.duration or is_plate(settings.data, settings):
        wells = sorted(map(identity_of, movies.movies), key=str)
        data = {f"the movies of {settings.data[0]}": wells}
    else:
        files = {f: read_positioned_movies(f, **settings.options).values() for f in settings.data}
        data = {str(file): list(map(identity_of, read)) for file, read in files.items()}
    problems = movies.problems(folder)
    requests = [
        BankRequest(
            problem.bank,
            [problem.first_stage(name) for name in problem.candidates],
            {name: candidate.simulator for name, candidate in problem.candidates.items()},
        )
        for problem in one_for_each_bank(problems)
    ]
    return InitialStages(requests, lambda: movies.checked_manifest(problems, folder), data)


def _of_phases(settings: Any, folder: Path) -> InitialStages:
    from bettifit.studies.phases import pipeline

    def check() -> None:
        read = (read_positioned_movies(file, **settings.options).items() for file in settings.data)
        pipeline.claim_of(sweep, [movie for movies in read for movie in movies], settings, folder)

    sweep = pipeline.sweep_of(settings, folder)
    labels, points = pipeline.examples_of(sweep, settings)
    examples = [sweep.stage_at(points, pipeline.EXAMPLE_RUNS)] if labels else []
    return InitialStages([_request_of_sweep(sweep, [sweep.stage, *examples])], check)


def _of_calibration(settings: Any, folder: Path) -> InitialStages:
    from bettifit.studies.calibrate.simulated import design_of

    def check() -> None:
        from bettifit.studies.calibrate.gathering import check as check_calibration

        check_calibration(settings, design, folder)

    if not settings.simulates:
        raise InputError("This calibration has no runs to plan. Name a model to simulate.")
    design = design_of(settings, folder)
    return InitialStages([_request_of_sweep(design.sweep, design.stages)], check)


def _request_of_sweep(sweep: Sweep, stages: Sequence[Stage]) -> BankRequest:
    return BankRequest(sweep.bank, stages, {sweep.model.name: sweep.simulator})
