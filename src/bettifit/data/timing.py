"""Frame numbers and the interval between them, from a table's frame or time column."""

import numpy as np
import pandas as pd

from bettifit.data.arrays import Floats, Ints
from bettifit.data.tables import Table, trimmed
from bettifit.data.tracks import UNTRACKED
from bettifit.data.units import SECONDS

MAX_FRAME_SPAN = 10_000_000
JITTER = 0.25  # the share of an interval by which a time may be off
_LATEST_START = 100_000  # frames; times that start later count from some distant epoch
_CLOCK = r"\d+:\d\d(:\d\d(\.\d+)?)?|\d+ days.*"  # pandas writes a duration as 0 days 00:10:00
_CLOCK_OR_DATE = _CLOCK + r"|.*\d:\d\d.*|\d+[-/. ]\w+[-/. ]\d+"


def frame_numbers(table: Table, column: int) -> Ints:
    """A column's cells as frame numbers."""
    if table.rows[column].dtype == np.int64:
        frames: Ints = table.rows[column].to_numpy(copy=True)
        _check_span(table, column, int(frames.max()) - int(frames.min()))
        return frames
    values = table.numbers(column)
    table.refuse(column, np.isnan(values), "is blank. Fill it in, or remove the row.")
    table.refuse(
        column,
        (values != np.rint(values)) | (np.abs(values) > 2**53),
        "is not a frame number. If the column holds times, name it 'time'.",
    )
    _check_span(table, column, np.ptp(values))
    return values.astype(np.int64)


def is_clock(table: Table, column: int) -> bool:
    """Whether a column holds clock times or dates, rather than numbers."""
    cells = table.rows[column]
    if cells.dtype.kind in "iuf":
        return False
    return bool(trimmed(cells.drop_duplicates()).str.fullmatch(_CLOCK_OR_DATE).any())


def clock_times(table: Table, column: int) -> Floats:
    """The seconds since the earliest of a column's clock times or dates."""
    cells, date = table.text(column), table.choose("date")
    if date is not None and cells.str.fullmatch(_CLOCK).any():
        cells = table.text(date) + " " + cells
    codes, distinct = pd.factorize(cells)
    text = pd.Series(distinct)
    undated = text.str.fullmatch(_CLOCK).any()
    seconds = _clock_seconds(table, text) if undated else _date_seconds(table, column, text)
    times = np.append(seconds, np.nan)[codes]
    table.refuse(
        column,
        np.isnan(times) & (codes >= 0),
        "is not a time. Write it like 14:30:00 or 2024-01-31 14:30:00.",
    )
    since: Floats = times - np.nanmin(times)
    return since


def _clock_seconds(table: Table, text: "pd.Series[str]") -> Floats:
    short = text.str.fullmatch(r"\d+:\d\d")
    if short.any():
        table.notes.append(f"Times such as {text[short].iloc[0]} are read as hours:minutes.")
    full = text.mask(short, text + ":00").where(text.str.fullmatch(_CLOCK))
    seconds: Floats = np.asarray(pd.to_timedelta(full, errors="coerce").dt.total_seconds())
    ticks = np.unique(seconds)
    # Times of day that crowd both ends of the day are one night, not a day with a long pause.
    gaps, across_midnight = np.diff(ticks), ticks[0] + SECONDS["d"] - ticks[-1]
    if 0 < 3 * across_midnight < gaps.max(initial=0) and "days" not in text[0]:
        table.notes.append("The clock times are taken to pass midnight.")
        return np.where(seconds <= ticks[gaps.argmax()], seconds + SECONDS["d"], seconds)
    return seconds


def _date_seconds(table: Table, column: int, text: "pd.Series[str]") -> Floats:
    def elapsed(form: str, *, dayfirst: bool = False) -> Floats:
        dates = pd.to_datetime(text, format=form, dayfirst=dayfirst, utc=True, errors="coerce")
        return np.asarray((dates - dates.min()).dt.total_seconds())

    if text.str.match(r"\d{4}").any():
        return elapsed("mixed")
    seconds = elapsed("mixed", dayfirst=True)
    if not np.array_equal(seconds, elapsed("mixed"), equal_nan=True):
        raise table.error(
            f"dates such as {text[0]!r} in column {table.names[column]!r} could have the day or "
            "the month first. Write them like 2024-01-31 14:30:00."
        )
    return seconds


def counts_frames(times: Floats) -> bool:
    """Whether times are whole numbers that go up in ones, as frame numbers do."""
    ticks = np.sort(pd.unique(times))
    return bool((ticks == np.rint(ticks)).all() and 1 in np.diff(ticks))


def frames_from_times(
    table: Table, column: int, times: Floats, track: Ints, interval: float | None
) -> tuple[Ints, float | None]:
    """Number the frames of a table that has only times, leaving room for the missing ones."""
    table.refuse(column, np.isnan(times), "is blank. Fill it in, or remove the row.")
    codes, ticks = pd.factorize(times, sort=True)
    if len(ticks) == 1:
        return np.zeros(len(times), np.int64), interval
    shortest = _shortest_step(ticks, codes, track)
    step = interval or shortest
    if shortest < (1 - JITTER) * step:
        raise table.error(
            f"column {table.names[column]!r} has steps of {shortest:g}, shorter than the given "
            f"interval of {step:g}. Give the interval in that column's unit, or leave it out."
        )
    _check_span(table, column, np.ptp(ticks) / step)
    # Round each gap, not each time, so that an error in `step` does not build up.
    frames = np.append(0, np.rint(np.diff(ticks) / step).cumsum()).astype(np.int64)
    fix = "Add a 'frame' column, or give an interval that divides every time step."
    fitted = _fit_interval(table, column, *_times_by_frame(frames, ticks), expected=step, fix=fix)
    step = interval or fitted
    first = ticks[0] / step
    if abs(first) < _LATEST_START and abs(first - round(first)) < JITTER:
        frames += round(first)
    return frames[codes], interval or _tidy(step, frames, ticks)


def interval_from_times(table: Table, column: int, times: Floats, frame: Ints) -> float | None:
    """The time from one frame number to the next, in a table that has both."""
    known = ~np.isnan(times)
    if not known.all():
        times, frame = times[known], frame[known]
    if len(frame) == 0 or frame.min() == frame.max():
        return None
    fix = "Correct the times, or give an interval to go by the frame numbers alone."
    frames, early, late = _times_by_frame(frame, times)
    return _tidy(_fit_interval(table, column, frames, early, late, fix=fix), frames, early)


def _shortest_step(ticks: Floats, codes: Ints, track: Ints) -> float:
    # Cells of one frame may be stamped moments apart, so trust steps within tracks first.
    sample = (track != UNTRACKED) & (track < 1000)
    track, codes = track[sample], codes[sample]
    order = np.lexsort((codes, track))
    steps = np.diff(ticks[codes[order]])[np.diff(track[order]) == 0]
    steps = steps[steps > 0] if steps.any() else np.diff(ticks)
    return float(steps[steps < 1.5 * steps.min()].mean())


def _fit_interval(
    table: Table,
    column: int,
    frames: Ints,
    early: Floats,
    late: Floats,
    *,
    expected: float = 0,
    fix: str,
) -> float:
    """The mean interval, after checking that every step keeps to it, or to an expected one."""
    middle = (early + late) / 2
    mean = float(middle[-1] - middle[0]) / max(int(np.ptp(frames)), 1)
    step = expected or mean
    slip = np.append(0, np.abs(np.diff(middle) - np.diff(frames) * step))
    error = np.maximum(slip, late - early)
    name, worst = table.names[column], error.argmax()
    if not error[worst] < JITTER * step:
        before = early[worst - 1] if slip[worst] == error[worst] and worst else early[worst]
        raise table.error(
            f"the times in column {name!r} do not advance evenly with the frames, "
            f"as from {before:.12g} to {late[worst]:.12g}. {fix}"
        )
    if error[worst] > 0.01 * step:
        table.notes.append(
            f"Steps in {name!r} are up to {error[worst] / step:.0%} off the interval; "
            "frames are taken as evenly spaced."
        )
    return mean


def _times_by_frame(frame: Ints, times: Floats) -> tuple[Ints, Floats, Floats]:
    """The frames in order, each with its earliest and its latest time."""
    first = frame.min()
    place = frame - first
    early, late = (np.full(place.max() + 1, start) for start in (np.inf, -np.inf))
    np.minimum.at(early, place, times)
    np.maximum.at(late, place, times)
    used = np.flatnonzero(early <= late)
    return used + first, early[used], late[used]


def _tidy(step: float, frame: Ints, times: Floats) -> float:
    """The interval that gave exactly these times, or else `step` without its rounding noise."""
    last = np.abs(frame).argmax()
    ratio = float(times[last] / frame[last])
    if np.isclose(ratio, step, rtol=1e-9, atol=0):
        for exact in (float(f"{ratio:.15g}"), ratio, *np.nextafter(ratio, [0, np.inf])):
            if np.array_equal(frame * exact, times):
                return float(exact)
    return float(f"{step:.12g}")


def _check_span(table: Table, column: int, span: float) -> None:
    if span > MAX_FRAME_SPAN:
        raise table.error(
            f"column {table.names[column]!r} spans {span:,.0f} frames, and the limit is "
            f"{MAX_FRAME_SPAN:,}. Look for a stray value, or number the frames in ones."
        )
