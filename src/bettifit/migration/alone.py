"""What a cell does alone: whether it persists, pauses, leaps, reverses or changes its pace.

Each mechanism has a statistic of the steps that is 0 for cells without it, whatever else they do
and whatever the error of localisation. Its error counts cells, and not steps.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.ndimage import convolve1d

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.data.tracks import Tracks
from bettifit.inference.evidence import Effect, EffectPrior
from bettifit.measures.paths import MIN_CELLS_FOR_DRIFT
from bettifit.measures.stage import correct_stage
from bettifit.migration.findings import CONTROL_LEVEL, Finding, Layer, Mechanism
from bettifit.migration.steps import MIN_STEPS, StepTable
from bettifit.models.migration.senses import CROWD, SENSES

PERSISTENCE = Mechanism(
    name="persistence",
    layer=Layer.ALONE,
    story="hold their course from step to step",
    size="persistence",
    meaning="correlation between steps that are three or four frames apart",
    found="They keep their direction: steps 3 to 4 frames apart have a correlation of {size}.",
    bounded="steps 3 to 4 frames apart have a correlation under {bound}",
)
STOP_AND_GO = Mechanism(
    name="stop-and-go",
    layer=Layer.ALONE,
    story="stop and go",
    size="swing",
    meaning="ratio of a cell's activity in its fast and its slow spells",
    unit="-fold",
    found="Each has fast and slow spells, which differ {size}.",
    bounded="any fast and slow spells differ by under {bound}",
)
DIFFERENCES = Mechanism(
    name="differences",
    layer=Layer.ALONE,
    story="differ from each other",
    size="spread",
    meaning="lasting ratio of the activity of a fast cell and a slow one",
    unit="-fold",
    found="Some are more active than others for as long as they are followed, {size}.",
    bounded="any lasting differences between cells are under {bound}",
)
LONG_STEPS = Mechanism(
    name="long-steps",
    layer=Layer.ALONE,
    story="now and then leap",
    size="long_steps",
    meaning="share of the steps that are far longer than those around them",
    unit="%",
    found="Of their steps, {size} are sudden leaps, which may be errors of tracking.",
    bounded="under {bound} of the steps are sudden leaps",
)
REVERSALS = Mechanism(
    name="reversals",
    layer=Layer.ALONE,
    story="reverse",
    size="reversals",
    meaning="share of long steps that go back along an earlier one, beyond chance",
    unit="%",
    found="They reverse: {size} of their long steps go back along an earlier one, beyond chance.",
    bounded="under {bound} of the long steps are reversals",
)
CHANGING_PACE = Mechanism(
    name="changing-pace",
    layer=Layer.ALONE,
    story="change their pace",
    size="pace_change",
    meaning="change of a cell's speed from the start of the movie to its end",
    unit="%",
    found="They {detail} over the movie, and their speed changes by {size}.",
    bounded="their speed changes by under {bound} over the movie",
)
CROWDING = Mechanism(
    name="crowding",
    layer=Layer.ALONE,
    story="change their pace in a crowd",
    size="crowding",
    meaning="change of a cell's speed from a sparse place to a crowded one",
    unit="%",
    found="They {detail} in a crowd, where their speed differs by {size}.",
    bounded="crowding changes their speed by under {bound}",
    needs_one_field=True,
)

CROWD_SENSE = next(k for k, sense in enumerate(SENSES) if sense.kind == CROWD)
SOFTENING = 0.1  # of the mean, is added to a length before its logarithm is taken
# Nearer in time than this, steps share errors of localisation, and the blur of a slow camera.
SHORT_LAGS = (3, 4)  # frames
LEAST_LENGTH = 0.01  # in mean steps; anything shorter may be the rounding of a file
MAX_SLOPE = 4.0  # of a log speed; more can only come from a few short tracks
MIN_LONG_LAG = 8
LEAP, MIN_LEAP, LEAP_WINDOW = 5.0, 3.0, 3  # times the steps around; mean steps; frames each way
BACKWARDS, SIDEWAYS = -np.sqrt(3) / 2, 0.5  # cosines: within 30° of going back, or of a right angle

_CORRELATION = EffectPrior(0.4, 0.015)
_VARIANCE = EffectPrior(0.2, 0.008)  # of a logarithm
_SHARE_OF_LEAPS = EffectPrior(0.01, 0.0005)
_SHARE_OF_REVERSALS = EffectPrior(0.08, 0.005)
_LOG_CHANGE = EffectPrior(0.4, 0.04)


class Habits:
    """The statistics of one movie. Some also set the pace of the fitted model."""

    def __init__(self, table: StepTable) -> None:
        self.table = table
        # What the cells of a frame share may be a cue or the stage, and is not a cell's own.
        counts = np.bincount(table.frame)[table.frame, None]
        crowded = counts >= MIN_CELLS_FOR_DRIFT
        own = (table.vectors - table.frame_means(table.vectors)) / np.sqrt(1 - 1 / counts.clip(2))
        self._own_steps = np.where(crowded, own, table.vectors)

    def findings(self) -> list[Finding]:
        """Return the finding on each mechanism."""
        swing, lasting, levels_off = self._variances
        spread = _finding(DIFFERENCES, lasting, _VARIANCE, _as_fold(lasting))
        leaps, reversals = self._leaps(), self._reversals()
        crowd = np.ptp(np.quantile(self.crowd, [0.1, 0.9]))
        return [
            self.persistence(),
            _finding(STOP_AND_GO, swing, _VARIANCE, _as_fold(swing)),
            replace(spread, shown=spread.shown and levels_off),
            _finding(LONG_STEPS, leaps, _SHARE_OF_LEAPS, 100 * leaps.draws(0)),
            _finding(REVERSALS, reversals, _SHARE_OF_REVERSALS, 100 * reversals.draws(0)),
            _change_of_pace(CHANGING_PACE, self.trend, 1.0),
            _change_of_pace(CROWDING, self.crowding, crowd),
        ]

    @cached_property
    def log_surprises(self) -> Floats:
        """The log size of what a cell's memory does not foretell of each step.

        A persistent cell's speed also lingers, but its surprises are independent.
        """
        table = self.table
        steps, memories = table.to_local(table.vectors[..., None]), table.to_local(table.memories)
        left = [
            y - x @ np.linalg.lstsq(x.T @ x, x.T @ y)[0]
            for x, y in zip(memories.transpose(1, 0, 2), steps[..., 0].T, strict=True)
        ]
        return _soft_log(np.linalg.norm(left, axis=0))

    @property
    def pace_spread(self) -> float:
        """The standard deviation of the cells' lasting log paces."""
        return float(np.sqrt(max(self._variances[1].value, 0)))

    @property
    def time(self) -> Floats:
        """The time of each step, from 0 at the start of the movie to 1 at its end."""
        return self.table.frame / self.table.num_frames

    @property
    def crowd(self) -> Floats:
        """The log count of the neighbours at each step."""
        return self.table.sensed[:, 0, CROWD_SENSE]

    @cached_property
    def trend(self) -> Effect:
        """The change of a cell's log speed over the movie."""
        return self._slope_within_cells(self.time)

    @cached_property
    def crowding(self) -> Effect:
        """The slope of a cell's log speed in `crowd`, among cells of the same frame."""
        return self._slope_within_cells(self.crowd - self.table.frame_means(self.crowd))

    def _slope_within_cells(self, cause: Floats) -> Effect:
        cell = self.table.cell
        cause = cause - self.table.cell_means(cause)[cell]
        if not np.abs(cause).max() > 1e-6:
            return Effect()
        paces = self.table.cell_means(self.table.lengths)
        relative = self.table.lengths / (paces[cell] + LEAST_LENGTH)  # a logarithm would fail at 0
        slope = Effect.of_ratio(cause * relative, cause**2, cell)
        return replace(slope, value=float(np.clip(slope.value, -MAX_SLOPE, MAX_SLOPE)))

    def persistence(self, beyond: Floats | None = None) -> Finding:
        """Return the finding on persistence, `beyond` the terms of any cues that vary by place.

        Such a cue leads a cell one way for a while, even if it has no memory.
        """
        table, steps = self.table, self._own_steps
        if beyond is not None:
            terms = beyond - table.frame_means(beyond)
            steps = steps - terms @ np.linalg.lstsq(terms.reshape(steps.size, -1), steps.ravel())[0]
        earlier, later = table.pairs(*SHORT_LAGS)
        steps = steps / np.sqrt(table.lengths + SOFTENING)[:, None]
        a, b = steps[earlier], steps[later]
        squares = (a * a + b * b).sum(axis=1) / 2
        correlation = Effect.of_ratio((a * b).sum(axis=1), squares, table.unit_of_evidence[earlier])
        return _finding(PERSISTENCE, correlation, _CORRELATION, correlation.draws(0).clip(max=1))

    @cached_property
    def _variances(self) -> tuple[Effect, Effect, bool]:
        """Split the variance of the log activity into what fades and what lasts.

        Long spells also last for a while, so the last value tells whether the fading has ended.
        """
        table = self.table
        counts = np.bincount(table.cell)
        long_lag = max(int(np.median(counts[table.cell])) // 2, MIN_LONG_LAG)
        others = np.bincount(table.frame)[table.frame]
        activity = self.log_surprises - self.log_surprises.mean()
        if others.mean() >= MIN_CELLS_FOR_DRIFT:
            activity = activity - table.frame_means(activity)
            activity /= np.sqrt(1 - 1 / others.clip(2))

        def over(lags: Ints, fading: bool = False) -> Effect:
            """Return the covariance at some lags or, if `fading`, its fall from short lags."""
            earlier, later = table.pairs(*lags)
            products = activity[earlier] * activity[later]
            if fading:  # the same steps stand on both sides, so their own variance cancels
                near, is_known = self._near_products(activity)
                rows = is_known[earlier] & is_known[later]
                earlier, products = (
                    earlier[rows],
                    (near[earlier] + near[later])[rows] / 2 - products[rows],
                )
            return Effect.of_ratio(products, np.ones(len(earlier)), table.cell[earlier])

        long, middle = (
            np.unique(np.linspace(k, 1.5 * k, 6).astype(int)) for k in (long_lag, long_lag / 2)
        )
        lasting = over(long)
        return over(long, fading=True), lasting, lasting.value > over(middle).value * 0.6

    def _near_products(self, activity: Floats) -> tuple[Floats, Bools]:
        """Return each step's mean product with those a few frames away, and whether it has any."""
        earlier, later = self.table.pairs(*SHORT_LAGS)
        rows, products = np.append(earlier, later), np.tile(activity[earlier] * activity[later], 2)
        counts = np.bincount(rows, minlength=len(activity))
        return np.bincount(rows, products, len(activity)) / counts.clip(1), counts > 0

    def _leaps(self) -> Effect:
        table = self.table
        chain = np.cumsum(table.starts_chain)
        rows = np.arange(LEAP_WINDOW, len(table) - LEAP_WINDOW)
        rows = rows[chain[rows - LEAP_WINDOW] == chain[rows + LEAP_WINDOW]]
        window = np.ones(2 * LEAP_WINDOW + 1) / (2 * LEAP_WINDOW)
        window[LEAP_WINDOW] = 0
        around = convolve1d(table.lengths, window)[rows]
        is_leap = table.lengths[rows] > np.maximum(LEAP * around, MIN_LEAP)
        share = Effect.of_ratio(
            is_leap.astype(float), np.ones(len(rows)), table.unit_of_evidence[rows]
        )
        return replace(share, error=max(share.error, 1 / max(len(rows), 1)))  # even if none is seen

    def _reversals(self) -> Effect:
        """Random turns make going back no likelier than going sideways, in the plane."""
        table = self.table
        earlier, later = table.pairs(2)
        flat = self._own_steps[:, :2]
        lengths = np.linalg.norm(flat, axis=1)
        rows = np.minimum(lengths[earlier], lengths[later]) > np.median(lengths)
        earlier, later = earlier[rows], later[rows]
        cosine = (flat[earlier] * flat[later]).sum(axis=1) / (lengths[earlier] * lengths[later])
        excess = (cosine < BACKWARDS) - (np.abs(cosine) < SIDEWAYS) / 2
        return Effect.of_ratio(excess, np.ones(len(excess)), table.unit_of_evidence[earlier])


def habits_lacking(runs: Iterable[Tracks], habits: Sequence[Finding]) -> list[Finding]:
    """Return those of the data's habits that are clearly absent from all these runs of a model."""
    lacking: list[Finding] = []
    for run in runs if habits else ():
        if len(table := StepTable.of(correct_stage(run)[1])) < MIN_STEPS:
            return []
        of_run = {finding.mechanism: finding for finding in Habits(table).findings()}
        habits = lacking = [each for each in habits if _is_absent(each, of_run.get(each.mechanism))]
        if not lacking:
            break
    return lacking


def _is_absent(habit: Finding, of_run: Finding | None) -> bool:
    if not of_run or of_run.is_simulated:
        return False
    return bool(of_run.upper_bound < np.abs(habit.interval).min())


def _finding(mechanism: Mechanism, effect: Effect, prior: EffectPrior, draws: Floats) -> Finding:
    return Finding(
        mechanism=mechanism,
        probability=effect.probability(prior),
        shown=effect.p_value <= CONTROL_LEVEL,
        draws=draws,
    )


def _soft_log(lengths: Floats) -> Floats:
    """Return a logarithm that allows for zeros, and on average still rises by 1 for a factor e."""
    softened = lengths + SOFTENING * lengths.mean() + LEAST_LENGTH
    return np.log(softened) / max(float(np.mean(lengths / softened)), 0.5)


def _as_fold(log_variance: Effect) -> Floats:
    """Return the ratio of values one standard deviation above and below the middle."""
    return np.exp(2 * np.sqrt(log_variance.draws(0)))


def _change_of_pace(mechanism: Mechanism, slope: Effect, span: float) -> Finding:
    change = Effect(slope.value * span, slope.error * span, slope.dof) if span else Effect()
    return Finding(
        mechanism=mechanism,
        probability=change.probability(_LOG_CHANGE, either_sign=True),
        shown=2 * min(change.p_value, 1 - change.p_value) <= CONTROL_LEVEL,
        draws=100 * np.expm1(change.draws().clip(max=10)),
        detail="speed up" if change.value > 0 else "slow down",
    )
