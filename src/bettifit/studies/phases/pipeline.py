"""A whole study of phases: check everything, then sweep, group and place."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError, SimulationError
from bettifit._utils.file_names import FileNames
from bettifit.bank import fingerprint
from bettifit.custom.loading import Code
from bettifit.custom.resolve import resolve_models
from bettifit.data.tracks import Tracks
from bettifit.execution.executor import Executor
from bettifit.inference.clustering import Dendrogram
from bettifit.models import MODELS
from bettifit.studies.manifest import OutputManifest
from bettifit.studies.phases import paper
from bettifit.studies.phases.phase_map import (
    LEFT_OUT,
    SNAPSHOTS,
    DiagramMaker,
    Examples,
    PhaseMap,
    StageRuns,
)
from bettifit.studies.phases.placement import (
    MIN_RUNS,
    LabelledRun,
    SnapshotClassifier,
    SnapshotPlacement,
)
from bettifit.studies.phases.result import OUTPUTS, PhasesResult
from bettifit.studies.phases.robustness import robustness
from bettifit.studies.phases.settings import PhasesSettings
from bettifit.studies.phases.snapshots import SnapshotSource, sources_of
from bettifit.studies.sweep import Sweep, default_axes
from bettifit.topology import pairwise_wasserstein

GRID_SIDE = 11  # values of a parameter, unless the user gives them
EXAMPLE_RUNS = 10
MAX_POINTS, MAX_RUNS = 2500, 10_000


def map_phases(
    movies: Sequence[tuple[str, Tracks]], settings: PhasesSettings, folder: Path, executor: Executor
) -> PhasesResult:
    """Sweep the model, group its grid points into phases, and place the movies' snapshots."""
    sweep = sweep_of(settings, folder)
    claim, sources = claim_of(sweep, movies, settings, folder)
    sweep.check(executor)
    claim.stake(folder)

    runs = _simulate(sweep, sweep.points, sweep.replicates, executor)
    labels, points = examples_of(sweep, settings)
    examples = None
    if labels:
        examples = Examples(labels, _simulate(sweep, points, EXAMPLE_RUNS, executor))

    diagram_of = DiagramMaker(homology=settings.homology, box=_box(sweep, settings))
    contacts = (
        np.full(len(runs.simulations), settings.contact) if settings.contact else runs.contacts()
    )
    neighbours = runs.neighbours(contacts)
    own_order = _own_order(runs, settings)
    order = runs.mean_by_point(neighbours[:, -1] if own_order is None else own_order)
    phase_map = PhaseMap.of(runs, order, paper.trapped(sweep), examples, diagram_of, settings)

    placements, timelines = _place(sources, runs, examples, phase_map, settings)
    curves = {}
    if settings.robustness:
        curves = robustness(examples or _typical_runs(sweep, phase_map, executor), diagram_of)
    return PhasesResult(
        settings=settings,
        sweep=sweep,
        diagram_of=diagram_of,
        phase_map=phase_map,
        simulations=runs.simulations,
        failures=dict(runs.failures),
        contacts=contacts,
        times=runs.times,
        neighbours=neighbours,
        own_order=own_order,
        holes=[replace(diagram_of, homology=1)(simulation.last) for simulation in runs.simulations],
        sources=sources,
        placements=placements,
        snapshot_tree=Dendrogram(
            pairwise_wasserstein([p.bars for p in placements], workers=settings.workers)
        ),
        timelines=timelines,
        robustness=curves,
    )


def _own_order(runs: StageRuns, settings: PhasesSettings) -> Floats | None:
    """Return the user's order parameter for the last snapshot of each run, if there is one."""
    if settings.order is None:
        return None
    code = Code.of(settings.order)
    try:
        with code.running(f"the order parameter {code.name}"):
            return np.array([float(code.target(run.last.copy())) for run in runs.simulations])
    except SimulationError as error:
        cause = str(error).replace("\n", ": ")
        raise InputError(f"{cause}. It must turn an array of positions into one number.") from error


def _simulate(
    sweep: Sweep, points: Mapping[str, ArrayLike], replicates: int, executor: Executor
) -> StageRuns:
    stage = sweep.stage_at(points, replicates)
    sweep.fill([stage], executor)
    return StageRuns(sweep, stage, len(stage) // replicates)


def _typical_runs(sweep: Sweep, phase_map: PhaseMap, executor: Executor) -> Examples:
    """Simulate each phase at its most typical grid point."""
    typical = phase_map.typical()
    points = {name: values[list(typical.values())] for name, values in sweep.points.items()}
    return Examples(list(typical), _simulate(sweep, points, EXAMPLE_RUNS, executor))


def _place(
    sources: Sequence[SnapshotSource],
    runs: StageRuns,
    examples: Examples | None,
    phase_map: PhaseMap,
    settings: PhasesSettings,
) -> tuple[list[SnapshotPlacement], dict[str, list[SnapshotPlacement]]]:
    """Return the placement of each snapshot, and those of each movie's frames."""
    if not sources:
        return [], {}
    labelled = [
        LabelledRun(simulation, phase_map.phase[simulation.point])
        for simulation in runs.simulations
    ]
    labelled = [run for run in labelled if run.phase != LEFT_OUT]
    if examples:
        phases = [phase_map.names.index(label) for label in examples.labels]
        labelled += [
            LabelledRun(simulation, phases[simulation.point], example=True)
            for simulation in examples.runs.simulations
        ]
    classifier = SnapshotClassifier(labelled, phase_map.names, settings)
    place, shape = classifier.place, tuple(map(len, runs.sweep.axes.values()))
    with threadpool_limits(1):  # the regressions are too small to share
        placements = [
            classifier.with_region(place(snapshot), shape)
            for source in sources
            for snapshot in source.snapshots
        ]
        movies = (source for source in sources if source.timeline)
        return placements, {movie.name: list(map(place, movie.timeline)) for movie in movies}


def sweep_of(settings: PhasesSettings, folder: Path) -> Sweep:
    """Return the sweep that the settings ask for, once it is checked. Nothing is simulated yet."""
    named = [*settings.grid, *settings.constants]
    (model,) = resolve_models([settings.model_given or paper.MODEL], named, settings.programs)
    axes = settings.grid or default_axes(
        model.for_types(settings.cell_types), settings.constants, GRID_SIDE
    )
    if not settings.grid and model is MODELS[paper.MODEL]:
        axes = {name: paper.GRID[name] for name in axes}
    if not 1 <= len(axes) <= 2:
        free = f"{len(axes)} ({', '.join(axes)})" if axes else "none"
        raise InputError(
            f"A map has one or two parameters, and this sweep of {model.name} has {free}. Give a "
            "grid for one or two, and a value for each other one."
        )
    sweep = Sweep.prepare(
        model, axes, {"snapshots": SNAPSHOTS}, settings, folder, start=settings.start
    )
    if settings.order is not None:
        Code.of(settings.order)  # so that a wrong name is found before any run
    points = sweep.size // sweep.replicates
    if points > MAX_POINTS or sweep.size > MAX_RUNS:
        raise InputError(
            f"{sweep.size:,} runs at {points:,} grid points is over the limit of {MAX_RUNS:,} at "
            f"{MAX_POINTS:,}. Use a coarser grid or fewer replicates."
        )
    if (settings.groups or 1) > points:
        raise InputError(f"{points} grid points cannot form {settings.groups} groups. Set fewer.")
    _box(sweep, settings)
    return sweep


def _box(sweep: Sweep, settings: PhasesSettings) -> tuple[float, ...] | None:
    """Return the periods of the field, if loops are to wrap round it."""
    setup = sweep.simulator.setup
    if settings.periodic and "periodic" not in setup.walls_by_axis:
        raise InputError(
            f"Loops cannot wrap round walls that are {setup.walls!r}. Make the walls periodic."
        )
    return setup.periods if settings.periodic else None


def examples_of(sweep: Sweep, settings: PhasesSettings) -> tuple[list[str], dict[str, list[float]]]:
    """Return the phases and parameters of the published examples, if they name the phases."""
    return ([], {}) if settings.groups or settings.start is not None else paper.examples(sweep)


def claim_of(
    sweep: Sweep, movies: Sequence[tuple[str, Tracks]], settings: PhasesSettings, folder: Path
) -> tuple[OutputManifest, list[SnapshotSource]]:
    """Return the study's manifest, once the folder allows it, and the snapshots to place.

    A folder keeps its grid, and may only gain snapshots, replicates and the robustness studies.
    """
    movies = list(_without_folders(movies, settings))
    sources = sources_of(movies, settings.at, len(sweep.simulator.setup.field))
    if sources and sweep.size < MIN_RUNS and not examples_of(sweep, settings)[0]:
        raise InputError(
            f"Placing a snapshot takes at least {MIN_RUNS} runs, and this sweep has "
            f"{sweep.size}. Add grid points or replicates."
        )
    snapshots = (
        np.sort(snapshot.points, axis=0) for source in sources for snapshot in source.snapshots
    )
    data = {
        "grid": fingerprint(sweep.axes),
        "snapshots": [fingerprint(points) for points in snapshots],
        "replicates": list(range(sweep.replicates)),
        "robustness": [True] if settings.robustness else [],
    }
    outputs = [name for name in OUTPUTS if sources or name != "snapshots.csv"]
    return OutputManifest(kind="phases", data=data, plan=sweep.bank.plan).check(
        folder, outputs
    ), sources


def _without_folders(
    movies: Sequence[tuple[str, Tracks]], settings: PhasesSettings
) -> Iterator[tuple[str, Tracks]]:
    """Drop the folders from file names, which go into every table and figure."""
    names = FileNames.of({"settings": settings}, movies)
    for name, tracks in movies:
        reading = replace(tracks.reading, source=names.in_text(tracks.reading.source))
        yield name, replace(tracks, reading=reading)
