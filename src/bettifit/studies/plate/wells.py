"""Each movie of a plate gets a set-up and a bank, under priors that all the movies share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from bettifit._utils.errors import InputError
from bettifit.bank import digest
from bettifit.bank.store import read_plan
from bettifit.data.tracks import Tracks
from bettifit.execution.executor import Executor
from bettifit.inference.posterior import MIN_RUNS
from bettifit.observation.prepare import PreparedMovie
from bettifit.studies.fit.candidates import bank_for, candidates_for
from bettifit.studies.fit.movie_set import MAX_SPEED_RATIO, require_same_units
from bettifit.studies.fit.problem import FitProblem, summaries_of
from bettifit.studies.fit.request import FitRequest
from bettifit.studies.plate.shared_scales import shared_scales_for
from bettifit.studies.settings import local_executor
from bettifit.summaries.registry import shared_by

DEFAULT_RUNS = 2000  # of a model, over all the wells


def problems_of(
    movies: Sequence[Tracks], request: FitRequest, bank: Path, executor: Executor | None = None
) -> list[FitProblem]:
    """Prepare each movie. Those of one set-up, as under the preset, get one bank."""
    settings, alone = request.settings, [request.prepare(movie) for movie in movies]
    _check_alike(alone)
    names = [f"well-{digest([replace(m.setup, placement=None), m.observation])}" for m in alone]  # type: ignore[arg-type]
    scales = shared_scales_for(alone, {old for name in names for old in bank.glob(f"{name}-*")})
    together = [scales.applied(movie) for movie in alone] if scales else alone
    priors = scales.priors(together[0], request) if scales else {}
    executor = executor or local_executor(settings)
    compared = shared_by([prepared.summaries for prepared in together])
    problems = []
    for movie, prepared, name in zip(movies, together, names, strict=True):
        candidates = candidates_for(prepared, settings, request.models)
        candidates = {
            k: replace(c, prior=replace(c.prior, priors=priors.get(k, c.priors)))
            for k, c in candidates.items()
        }
        folder = bank / f"{name}-{digest(scales)[:6]}"
        well_bank = bank_for(
            folder, prepared, candidates, _seed_of(prepared, settings.seed, folder)
        )
        setup = {**well_bank.plan.setup, "basis": scales and scales.to_record()}  # type: ignore[dict-item]
        problems.append(
            FitProblem(
                candidates=candidates,
                bank=replace(well_bank, plan=well_bank.plan.model_copy(update={"setup": setup})),
                executor=executor,
                runs_per_model=max(
                    -(-(settings.runs or DEFAULT_RUNS) // len(set(names))), MIN_RUNS
                ),
                tracks=movie,
                settings=settings,
                prepared=prepared,
                observed=summaries_of(prepared),
                table=prepared.summaries.table(compared),
            )
        )
    return problems


def _seed_of(prepared: PreparedMovie, root: int, folder: Path) -> int:
    """Return a seed for one well's bank, which does not depend on the movie's units.

    Under one seed, all wells would draw the same parameters.
    """
    by_name = int(digest([root, folder.name.rpartition("-")[0]]), 16)
    if (folder / "plan.json").exists() and read_plan(folder).seed == by_name:
        return by_name  # as banks of format 1 have it
    start = prepared.setup.start
    order = start and np.argsort(start.positions[:, 0], kind="stable")
    sides = np.divide(prepared.setup.field, prepared.setup.spacing).round(2)
    return int(digest([root, order, sides, prepared.observation.histories]), 16)


def _check_alike(prepared_movies: Sequence[PreparedMovie]) -> None:
    def kind(prepared: PreparedMovie) -> str:
        ids = "with track ids" if prepared.tracked else "without track ids"
        return f"{len(prepared.setup.field)}D, {ids}"

    first = prepared_movies[0]
    for other in prepared_movies:
        if kind(other) != kind(first):
            raise InputError(
                f"{first.tracks.reading.source} is {kind(first)}, and "
                f"{other.tracks.reading.source} {kind(other)}. Export all wells alike."
            )
    typed = {bool(movie.setup.cell_types): movie.tracks.reading.source for movie in prepared_movies}
    if len(typed) > 1:
        raise InputError(
            f"{typed[True]} has types of cell, and {typed[False]} has none. Give it a column "
            "called cell type, even for a single type, or set cell_types to false."
        )
    require_same_units(prepared_movies, MAX_SPEED_RATIO)
