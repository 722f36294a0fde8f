"""Runs that follow a course in time, such as growth curves, compared at the same times."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit.inference.calibration.screening import paired_t_test, trend_test
from bettifit.studies.calibrate.measuring import FRAME, Measurer
from bettifit.studies.calibrate.outputs import Outputs

MIN_EXPLAINED = 0.5  # of a feature's variance, by a quadratic in time
TREND_ALPHA, DRIFT_ALPHA = 1e-3, 0.01
MIN_STEPS = 5  # rows of a run, for their order to show a course
MAX_WINDOWS = 6  # of time, in which a course is averaged for several parameters
SLACK = 0.05  # a run covers times this share of the whole span past its ends


def aligned(
    training: Outputs, observed: Outputs | None, features: Sequence[str], *, is_published: bool
) -> tuple[Outputs, Outputs | None, list[str]]:
    """Return the training runs and the observations at the same moments, with notes on how.

    A part of a movie meets the same part of each run. Other rows count as they come if the priors
    are the published ones, or if time changes no feature.
    """
    if training.clock == FRAME and Measurer().is_of_tracks(training.names):
        if observed and (timed := _within_movies(observed, training)):
            cause = f"this is a part of a movie, unlike the runs of {training.source}"
            reduced, means, (_, *notes) = _at_same_times(training, timed, features, cause)
            ends = "–".join(f"{frame:g}" for frame in sorted({min(timed.times), max(timed.times)}))
            return (
                reduced,
                means,
                [f"The observation is compared with frame {ends} of each run.", *notes],
            )
        training, observed = _second_halves(training, observed)
    if is_published:
        return training, observed, []
    if not training.clock:
        return _by_order(training, observed, features)
    if not (driven := _driven(training, features) or _drifting(training, observed, features)):
        return training, observed, []
    cause = f"{driven[0]} changes with {training.clock!r} in {training.source}"
    return _at_same_times(training, observed, features, cause)


def aligned_in_windows(
    training: Outputs, observed: Outputs | None, features: Sequence[str]
) -> tuple[Outputs, Outputs | None, list[str]]:
    """Align as `aligned` does, but give a course a feature for each of a few windows of time.

    One mean can tell one parameter. It takes the curve's shape to tell a rate from a capacity.
    """
    known, new, notes = aligned(training, observed, features, is_published=False)
    known = replace(known, features=known.features[list(features)])
    timed = observed or training
    times = np.unique(timed.times[np.isfinite(timed.times)])
    is_course = notes and training.clock and timed.clock == training.clock and len(times) > 1
    if not is_course or Measurer().is_of_tracks(training.names):
        return known, new, notes
    covering = training.take(np.flatnonzero(np.isin(training.runs, known.runs)))
    simulated, measured = [], []
    for window in np.array_split(times, min(MAX_WINDOWS, len(times))):
        part = timed.take(np.flatnonzero(np.isin(timed.times, window)))
        suffix = f" at {training.clock} " + "–".join(f"{t:g}" for t in np.unique(window[[0, -1]]))
        means = _at_times_of(part, covering, features, 0 if observed is None else np.inf)
        simulated.append(means.features.set_axis(means.runs).add_suffix(suffix))
        measured.append(part.features[list(features)].groupby(part.runs).mean().add_suffix(suffix))

    def with_windows(outputs: Outputs, tables: list[pd.DataFrame]) -> Outputs:
        table = pd.concat(tables, axis=1).reindex(outputs.runs)
        return replace(outputs, features=table.reset_index(drop=True))

    note = f"That mean is taken in each of {len(simulated)} windows of time."
    return (
        with_windows(known, simulated),
        new and with_windows(new, measured),
        [notes[0], note, *notes[1:]],
    )


def share_their_times(observed: Outputs) -> bool:
    """Tell whether all runs were observed at the same times."""
    times = pd.Series(observed.times).fillna(np.inf).groupby(observed.runs)
    return len({frozenset(of_run) for _, of_run in times}) == 1


def _within_movies(observed: Outputs, training: Outputs) -> Outputs | None:
    """Return snapshots or short movies with their frames; None for whole or longer movies."""
    last = np.nanmax(training.times)
    frames = pd.Series(observed.times).groupby(observed.runs)
    is_snapshot = (frames.transform("size") == 1).to_numpy()
    # A lone image is numbered 0 or 1, or not at all. It shows the end of its experiment.
    is_last = is_snapshot & (~(observed.times > 1) | (observed.times == last + 1))
    times = np.where(is_last, last, observed.times)
    is_whole = not is_snapshot.any() and (frames.max() >= (1 - SLACK) * last).all()
    if is_whole or np.isnan(times).any() or times.max() > (1 + SLACK) * last + 1:
        return None
    return replace(observed, times=times.clip(max=last), clock=FRAME)


def _second_halves(training: Outputs, observed: Outputs | None) -> tuple[Outputs, Outputs | None]:
    """Keep the frames that a whole movie is measured in. Only a longer movie needs their times."""
    ends = pd.Series(training.times).groupby(training.runs).transform("max").to_numpy()
    training = training.take(np.flatnonzero(training.times >= (ends + 1) // 2))
    if observed and np.nanmax([0, *observed.times]) > (1 + SLACK) * ends.max() + 1:
        return training, observed
    untimed = replace(training, clock="", times=np.full(len(training.runs), np.nan))
    return untimed, observed and replace(observed, clock="")


def _by_order(
    training: Outputs, observed: Outputs | None, features: Sequence[str]
) -> tuple[Outputs, Outputs | None, list[str]]:
    """Take the order of the rows for their time, if no column gives it but runs change."""
    lengths = np.bincount(training.runs)
    is_series = len(set(lengths)) == 1 and lengths[0] >= MIN_STEPS
    if not observed or not is_series or len(lengths) <= len(set(training.values)):
        return training, observed, []
    rows = np.bincount(observed.runs)
    steps = np.arange(len(training.runs)) % lengths[0] + 0.0
    ordered = replace(training, times=steps, clock="row")
    is_untimed, is_partial = np.isnan(observed.times).all(), max(abs(rows / lengths[0] - 1)) > SLACK
    if is_untimed and rows.max() == 1:
        ends = replace(observed, times=np.full(len(rows), steps[-1]), clock="row")
        if driven := _driven(ordered, features) or _drifting(ordered, ends, features):
            reduced, means, _ = _at_same_times(ordered, ends, features, "")
            cause = f"{driven[0]} changes along the runs of {training.source}"
            return reduced, means, [f"{cause}, so one row is compared with the last of each."]
    elif is_untimed and is_partial and (driven := _driven(ordered, features)):
        raise InputError(
            f"{observed.source}: {driven[0]} changes along the {lengths[0]} rows of each run of "
            f"{training.source}, and this has runs of another length. Give both a column `time`; "
            "or, if each row is the end of an experiment, number them in a column `run`."
        )
    return training, observed, []


def _at_same_times(
    training: Outputs, observed: Outputs | None, features: Sequence[str], cause: str
) -> tuple[Outputs, Outputs | None, list[str]]:
    """Return each run as one row: its mean at the observed times.

    Left as rows, the course would count as noise, and other times as another parameter.
    """
    clock, note = training.clock, f"{cause}, so each run counts as one row: its mean"
    if observed is None:
        return _run_means(training), None, [f"{note}."]
    if observed.clock != clock or np.isnan(observed.times).any():
        raise InputError(
            f"{observed.source}: {cause}, so every observed row needs its {clock!r} too. Add that "
            "column, or keep only the training rows of the observed time."
        )
    first, last = np.nanmin(training.times), np.nanmax(training.times)
    slack = SLACK * (last - first)
    inside = (first - slack <= observed.times) & (observed.times <= last + slack)
    if not inside.all():
        raise InputError(
            f"{observed.source}: {cause}, which runs from {first:g} to {last:g}, but this has "
            f"{observed.times[~inside][0]:g}. Simulate those times too, or remove their rows."
        )
    by_group = pd.Series(observed.times).groupby([observed.samples, observed.values], dropna=False)
    if len({frozenset(times) for _, times in by_group}) > 1:
        raise InputError(
            f"{observed.source}: {cause}, and these groups were observed at different times. "
            "Give one group at a time."
        )
    reduced = _at_times_of(observed, training, features, slack)
    if len(set(reduced.values)) < 2:
        raise InputError(
            f"{observed.source}: {cause}, and too few of its runs cover {observed.times.min():g} "
            f"to {observed.times.max():g}. Simulate longer runs, or keep fewer observed times."
        )
    notes = [f"{note} at the observed times."]
    if short := len(_starts(training)) - len(reduced.runs):
        notes.append(f"Training runs that do not cover those times are left out: {short:,}.")
    return reduced, _run_means(observed), notes


def _driven(training: Outputs, features: Sequence[str]) -> list[str]:
    """Return the features in which time explains most of the variance within groups."""
    table = training.features[list(features)].to_numpy()
    unexplained, p_values = trend_test(table, training.times, training.values)
    return list(compress(features, (unexplained < 1 - MIN_EXPLAINED) & (p_values < TREND_ALPHA)))


def _drifting(training: Outputs, observed: Outputs | None, features: Sequence[str]) -> list[str]:
    """Return the features that differ at the observed times, if those are a small part of a run.

    A drift that is slight beside the noise of one row is not so beside that of a group's mean.
    """
    if not observed or observed.clock != training.clock or np.isnan(observed.times).any():
        return []
    first, last = np.nanmin(training.times), np.nanmax(training.times)
    is_inside = first <= observed.times.min() and observed.times.max() <= last
    if not is_inside or np.ptp(observed.times) >= (last - first) / 2:
        return []
    then = _at_times_of(observed, training, features, 0)
    always = training.features[list(features)].groupby(training.runs).mean()
    p_values = paired_t_test(then.features.to_numpy(), always.loc[then.runs].to_numpy())
    return list(compress(features, p_values * len(features) < DRIFT_ALPHA))


def _starts(outputs: Outputs) -> Ints:
    return np.flatnonzero(np.diff(outputs.runs, prepend=-1))


def _run_means(outputs: Outputs) -> Outputs:
    means = outputs.features.groupby(outputs.runs, sort=False).mean()
    return replace(outputs.take(_starts(outputs)), features=means.reset_index(drop=True))


def _at_times_of(
    observed: Outputs, training: Outputs, features: Sequence[str], slack: float
) -> Outputs:
    """Return the training runs that cover the observed times, each as its mean at those."""
    spans = pd.Series(training.times).groupby(training.runs, sort=False).agg(["min", "max"])
    covers = (spans["min"] - slack <= observed.times.min()).to_numpy()
    covers = covers & (observed.times.max() <= spans["max"] + slack).to_numpy()
    starts = _starts(training)
    runs = list(map(slice, starts[covers], np.append(starts[1:], len(training.runs))[covers]))
    means = {}
    for name in features:
        # Each observed run weighs the same, as it will in its group's mean.
        known = observed.features[name].notna()
        row_weights = known / known.groupby(observed.runs).transform("sum").clip(lower=1)
        weights = row_weights.groupby(observed.times).sum()
        at, column = (weights.index.to_numpy(), weights.to_numpy()), training.features[name]
        means[name] = [_mean(training.times[run], column.to_numpy()[run], *at) for run in runs]
    return replace(training.take(starts[covers]), features=pd.DataFrame(means))


def _mean(times: Floats, values: Floats, at: Floats, weights: Floats) -> float:
    known = np.isfinite(times + values)
    if not (known.any() and weights.any()):
        return np.nan
    return float(np.average(np.interp(at, times[known], values[known]), weights=weights))
