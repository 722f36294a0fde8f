"""The fit of `migration` to one movie, layer by layer.

What a cell does alone has a cheap likelihood, and is fitted first. Cues and neighbours are sought
in what that leaves unexplained. The likely ones are then fitted together with the habits.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit.data.cell_types import type_codes
from bettifit.inference.checks import SURE
from bettifit.inference.evidence import posterior_of
from bettifit.inference.switching import Sequences, SwitchingFit, fit_switching
from bettifit.measures.base import Units
from bettifit.measures.movie import is_slab
from bettifit.measures.quality import Quality, assess_quality
from bettifit.migration.alone import CHANGING_PACE, CROWD_SENSE, CROWDING, PERSISTENCE, Habits
from bettifit.migration.contact import contact_distance, shared_jolts
from bettifit.migration.cue_findings import FLOW, SOURCE, cue_findings
from bettifit.migration.cues import NOTHING_STATED, Cues, CueSearch, Stated
from bettifit.migration.drift import with_matching_drift
from bettifit.migration.findings import Finding, Mechanism, Ruler
from bettifit.migration.neighbours import Interactions, find_interactions, interaction_findings
from bettifit.migration.population import Edge, find_division, find_edge
from bettifit.migration.regression import Unexplained, normal_of
from bettifit.migration.steps import MIN_STEPS, StepTable
from bettifit.models.migration.model import (
    Arrivals,
    Gait,
    Guidance,
    Microscope,
    Migration,
    place_terms,
)
from bettifit.models.migration.senses import FAST_MEAN, POLAR
from bettifit.observation.prepare import PreparedMovie

MIN_NOISE, MIN_NOISE_IN_PIXELS = 0.01, 0.25  # in mean steps; in sides of the positions' grid
LONGEST_STEP = 1.2  # times the longest in the data
MIN_MOBILITY = 0.1  # in mean steps
WIDE_PRIOR = 1.0  # of a strength, in standard deviations of a step's noise
REFINEMENTS, REFINING_ITERATIONS = 3, 5


@dataclass(frozen=True, kw_only=True, eq=False)
class MigrationFit:
    """The model as fitted to a movie, and the evidence on each of its mechanisms."""

    model: Migration
    findings: dict[str, Finding]
    units: Units
    steps: int  # that were fitted
    nothing_moves: bool  # whether the steps are all error of localisation


def fit_migration(prepared: PreparedMovie, stated: Stated = NOTHING_STATED) -> MigrationFit | None:
    """Fit a movie, or return None if too few of its steps follow another.

    What is `stated` is in the file's units and frames.
    """
    if not prepared.tracked:
        return None
    quality, steady = assess_quality(prepared.tracks)
    table = StepTable.of(steady)
    if len(table) < MIN_STEPS:
        return None
    ruler = Ruler(
        step=table.unit,
        units=Units.of(prepared.tracks),
        corner=prepared.setup.corner,
        first_frame=prepared.first_frame,
        frame_step=prepared.frame_step,
    )
    # Once the stage's motion is taken out, positions are off their grid.
    pixel = prepared.observation.pixel if steady is prepared.tracks else None
    grid = np.array(pixel or np.zeros(len(table.field))) / table.unit

    habits, is_overlay = Habits(table), prepared.tracks.reading.overlaid > 1
    findings = {each.mechanism.name: each for each in [*habits.findings(), find_division(table)]}
    pace = _Pace.of(habits, findings)
    alone = _fit_alone(habits, pace, grid)
    unexplained = Unexplained.of(table, alone)
    axes = 2 if is_slab(steady) else len(table.field)
    cues, interactions = _find_guidance(unexplained, axes, _in_steps(stated, ruler))
    edge = find_edge(table)
    if bends := [cues.terms[name] for name in ("source", "flow") if cues.is_likely(name)]:
        findings[PERSISTENCE.name] = habits.persistence(beyond=np.dstack(bends))
    noise = alone.states @ alone.noise * alone.scale[:, None]
    control = prepared.seen.neighbours
    steered = [
        *cue_findings(table, cues, ruler, axes),
        edge.finding,
        *interaction_findings(table, interactions, noise, control, ruler),
    ]

    whole, guidance = _fit_together(unexplained, alone, cues, interactions, edge, pace)
    types = prepared.setup.cell_types
    model = Migration(
        unit=table.unit,
        spacing=table.spacing,
        contact=contact_distance(table),
        jolts=shared_jolts(table, table.to_field(whole.scores[..., None])[..., 0]),
        gait=Gait(
            weights=whole.weights,
            weight_errors=whole.weight_errors,
            noise=whole.noise,
            steps_in_state=whole.states.sum(axis=0) + 1,
            transitions=whole.transitions,
            longest_step=LONGEST_STEP * float(table.lengths.max()),
        ),
        guidance=guidance,
        arrivals=_arrivals(table, whole, type_codes(table.tracks, types) if types else None),
        microscope=Microscope(
            field=table.field,
            outline=table.outline,
            is_bounded=edge.has_walls or edge.is_window,
            stage=np.nan_to_num(quality.stage.path) / table.unit,
            pixel=grid,
            gaps=_gaps(table),
        ),
    )
    model = with_matching_drift(model, prepared.tracks, prepared.setup)
    findings |= {each.mechanism.name: each for each in steered}
    findings = {
        name: replace(
            each,
            units=ruler.units,
            shown=each.shown and not _is_moot(each, prepared, quality),
            look_alike=each.look_alike or _maker_of(each, findings),
        )
        for name, each in findings.items()
        if not (is_overlay and each.mechanism.needs_one_field)
    }
    return MigrationFit(
        model=model,
        findings=findings,
        units=ruler.units,
        steps=len(table),
        nothing_moves=quality.nothing_moves,
    )


def _is_moot(finding: Finding, prepared: PreparedMovie, quality: Quality) -> bool:
    """Tell whether the movie cannot show a mechanism, however clear it seems."""
    if quality.nothing_moves:  # the steps are all error of localisation
        return True
    if np.isnan(finding.upper_bound):  # it rests on a cell or two
        return True
    # Cells enter free ground with no cue at all.
    return prepared.seen.into_wound and finding.mechanism in (SOURCE, FLOW)


def _maker_of(cue: Finding, findings: Mapping[str, Finding]) -> Mechanism | None:
    """Cells that attract gather at some place, and a flock mills, without any cue."""
    names = {SOURCE: ["attraction"], FLOW: ["attraction", "polar"]}.get(cue.mechanism, [])
    makers = (findings[name] for name in names if findings[name].probability >= SURE)
    return next((maker.mechanism for maker in makers if maker.shown), None)


def _in_steps(stated: Stated, ruler: Ruler) -> Stated:
    point, changes = stated.point, stated.changes
    if point is not None:
        point = (point[: len(ruler.corner)] - ruler.corner[: len(point)]) / ruler.step
    if changes is not None:
        changes = tuple((frame - ruler.first_frame) // ruler.frame_step for frame in changes)
    return Stated(stated.axis, point, changes)


@dataclass(frozen=True, kw_only=True)
class _Pace:
    """What sets a cell's pace apart from its state. A change of it is 0 unless it is likely."""

    spread: float
    trend: float
    crowding: float

    @classmethod
    def of(cls, habits: Habits, findings: dict[str, Finding]) -> "_Pace":
        return cls(
            spread=habits.pace_spread,
            trend=habits.trend.value if findings[CHANGING_PACE.name].is_simulated else 0.0,
            crowding=habits.crowding.value if findings[CROWDING.name].is_simulated else 0.0,
        )


def _fit_alone(habits: Habits, pace: _Pace, grid: Floats) -> SwitchingFit:
    table = habits.table
    data = Sequences(
        response=table.to_local(table.vectors[..., None])[..., 0],
        inputs=table.to_local(table.memories),
        starts_chain=table.starts_chain,
        group=table.cell,
        log_scale=pace.trend * (habits.time - 0.5) + pace.crowding * habits.crowd,
        push=np.zeros_like(table.vectors),
        min_noise=np.maximum(MIN_NOISE, MIN_NOISE_IN_PIXELS * grid),
        scale_spread=pace.spread,
    )
    recent = np.linalg.norm(table.memories[..., FAST_MEAN], axis=1)
    return fit_switching(data, ranking=table.lengths + recent)


def _find_guidance(
    unexplained: Unexplained, axes: int, stated: Stated
) -> tuple[Cues, Interactions]:
    """Find the cues and the interactions, each beyond what the other explains."""
    table = unexplained.table

    search = partial(CueSearch, unexplained, axes=axes, stated=stated)
    cues = search(unexplained.response, aligning=False).cues()
    likely = [terms for name, terms in cues.terms.items() if cues.is_likely(name)]
    held = np.dstack([*likely, table.outline.terms(table.places)])
    interactions = find_interactions(unexplained, held)
    if interactions.explained.any():
        aligning = interactions.probability[POLAR] >= SURE
        cues = search(unexplained.response - interactions.explained, aligning=aligning).cues()
    return cues, interactions


def _fit_together(
    unexplained: Unexplained,
    alone: SwitchingFit,
    cues: Cues,
    interactions: Interactions,
    edge: Edge,
    pace: _Pace,
) -> tuple[SwitchingFit, Guidance]:
    """Fit the strengths of all that is likely to steer the cells, in turn with their habits."""
    table, taxis, senses = unexplained.table, cues.taxis, interactions.likely_senses
    dimensions, frames = len(table.field), np.arange(table.num_frames)
    drifts = taxis.terms(table.frame, np.eye(dimensions))
    by_place = place_terms(table.places, cues.source.best, table.field, table.outline)
    terms = np.dstack([drifts, by_place, table.sensed[..., senses]])
    likely = {name: cues.is_likely(name) for name in cues.terms}
    is_fitted = np.concatenate(
        [
            taxis.is_on.repeat(dimensions) & likely["taxis"],
            [likely["source"]],
            np.full(cues.terms["flow"].shape[2], likely["flow"]),
            np.full(2, edge.has_walls),
            np.full(len(senses), True),
        ]
    )
    crowd = [CROWD_SENSE] if pace.crowding else []
    strengths = np.append(np.zeros(len(is_fitted)), [pace.crowding] if crowd else [])
    errors, fit, fitted = (
        np.zeros((len(strengths), len(strengths))),
        alone,
        np.flatnonzero(is_fitted),
    )
    if len(fitted):
        terms = terms[..., fitted]
        added, local = unexplained.beyond_habits(terms), table.to_local(terms)
        dispersion = float(np.median(unexplained.dispersion(unexplained.response, added)))
        sizes, response = np.full(len(fitted), WIDE_PRIOR), unexplained.response
        # A run should go where the data go, and the cells that move most decide that.
        mobility = np.linalg.norm(table.memories[..., FAST_MEAN], axis=1) + MIN_MOBILITY
        weights = np.sqrt(mobility * mobility.mean() / np.mean(mobility**2))[:, None]
        for _ in range(REFINEMENTS):
            whole = response + added @ strengths[fitted]
            normal = normal_of(whole * weights, added * weights[..., None], dispersion)
            strengths[fitted], covariance = posterior_of(*normal, sizes)
            fit = fit.refitted(
                replace(fit.data, push=local @ strengths[fitted]), REFINING_ITERATIONS
            )
            response = table.to_field(fit.scores[..., None])[..., 0] / unexplained.gain
        errors[np.ix_(fitted, fitted)] = np.linalg.cholesky(covariance)
    return fit, Guidance(
        periods=taxis.periods_of(frames),
        sources=cues.source.draws,
        senses=np.append(senses, crowd).astype(np.int64),
        strengths=strengths,
        strength_errors=errors,
        log_pace=pace.trend * (frames / table.num_frames - 0.5),
    )


def _first_steps(table: StepTable) -> Floats:
    """Return each cell's first step, or 0 if it takes none."""
    tracks, ends = table.tracks, np.flatnonzero(table.previous >= 0)
    cells, first = np.unique(tracks.track[ends], return_index=True)
    steps = np.zeros((len(table.first_rows), len(table.field)))
    steps[cells] = tracks.positions[ends[first]] - tracks.positions[table.previous[ends[first]]]
    return steps


def _arrivals(table: StepTable, fit: SwitchingFit, types: Ints | None) -> Arrivals:
    """A cell with no fitted step takes its state and its pace from those of all cells."""
    first, count = table.first_rows, len(table.first_rows)
    cells, rows = np.unique(table.cell, return_index=True)
    states = np.tile(fit.states[rows].mean(axis=0), (count, 1))
    log_paces, errors = np.zeros(count), np.full(count, fit.data.scale_spread)
    states[cells], log_paces[cells] = fit.states[rows], fit.log_scales[cells]
    errors[cells] = fit.scale_errors[cells]
    return Arrivals(
        first=table.tracks.frame[first],
        last=table.tracks.frame[table.last_rows],
        positions=table.tracks.positions[first],
        steps=_first_steps(table),
        states=states,
        log_paces=log_paces,
        pace_errors=errors,
        types=np.zeros(count, np.int64) if types is None else types[first],
    )


def _gaps(table: StepTable) -> Ints:
    """Return the detections that the tracker missed, as `Microscope` holds them."""
    tracks = table.tracks
    start, end = tracks.steps()
    missed = tracks.frame[end] - tracks.frame[start] - 1
    later = np.arange(missed.sum()) - np.repeat(missed.cumsum() - missed, missed) + 1
    start = np.repeat(start, missed)
    return (tracks.frame[start] + later) * len(table.first_rows) + tracks.track[start]
