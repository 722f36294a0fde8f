"""Frame numbers and the interval between them, from a table's frame or time column."""

import re
from typing import NamedTuple, NoReturn

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.wording import as_options, number
from bettifit.data.tracks import UNTRACKED
from bettifit.data.units import SECONDS
from bettifit.io.tables.table import Table, trimmed

MAX_FRAME_SPAN = 10_000_000
TIME_TOLERANCE = 0.25  # the share of an interval by which a time may be off
_MAX_START_FRAME = 100_000  # times that start later count from some distant epoch
_MAX_LATE_SHARE = 0.02  # the share of steps that may be late, in a table that numbers its frames
_MAX_INTERVAL_CHANGE = 0.1  # the share by which it may differ between two parts of a movie
_SHORT_CLOCK = r"\d+:\d\d([.,]\d+)?"
_CLOCK = r"\d+:\d\d(:\d\d)?([.,]\d+)?|\d+ days.*"  # pandas writes a duration as 0 days 00:10:00
_CLOCK_OR_DATE = _CLOCK + r"|.*\d:\d\d.*|\d+[-/. ]\w+[-/. ]\d+"


def frame_numbers(table: Table, column: int) -> Ints:
    """Return a column's cells as frame numbers, or refuse the first that is not one."""
    if table.rows[column].dtype == np.int64:
        frames: Ints = table.rows[column].to_numpy(copy=True)
        _check_span(table, column, int(frames.max()) - int(frames.min()))
        return frames
    values = table.numbers(column)
    table.refuse(column, np.isnan(values), "is blank. Fill it in, or remove the row.")
    table.refuse(
        column,
        (values != np.rint(values)) | (np.abs(values) > 2**53),
        "is not a frame number. If the column holds times, give "
        f"{table.advice(time=table.option_name(column))}.",
    )
    _check_span(table, column, np.ptp(values))
    return values.astype(np.int64)


def note_stride(table: Table, column: int, frame: Ints) -> None:
    """Say what the interval means where frame numbers skip evenly, as times would."""
    start = np.unique(frame[:: len(frame) // 1000 + 1])
    if len(start) < 3 or np.gcd.reduce(np.diff(start)) == 1:
        return
    if (stride := np.gcd.reduce(frame - frame[0])) > 1:
        table.notes.append(
            f"{table.names[column]!r} goes up in steps of {stride}, so the cells are seen every "
            f"{stride} intervals. If it holds times, name it as the time column."
        )


def holds_clock_times(table: Table, column: int) -> bool:
    """Tell whether a column holds clock times or dates, rather than numbers."""
    cells = table.rows[column]
    if cells.dtype.kind in "iuf":
        return False
    return bool(trimmed(cells.drop_duplicates()).str.fullmatch(_CLOCK_OR_DATE, na=False).any())


def clock_times(
    table: Table, column: int, frame: Ints | None, interval: float | None
) -> tuple[Floats, float]:
    """Return the seconds since the earliest of some clock times or dates, and their last digit.

    The frame numbers show where a clock starts again, and the `interval`, in seconds, whether
    10:30 counts hours or minutes.
    """
    cells, date = table.text(column), table.choose("date")
    if date is not None and cells.str.fullmatch(r"\d+:\d\d(:.*)?", na=False).any():
        cells = table.text(date) + " " + cells
    codes, distinct = pd.factorize(cells)
    text, period = pd.Series(distinct), 0.0
    if text.str.fullmatch(_CLOCK, na=False).any():
        seconds, period = _clock_seconds(table, column, text, interval)
    else:
        seconds = _date_seconds(table, column, text)
    times = np.append(seconds, np.nan)[codes]
    table.refuse(
        column,
        np.isnan(times) & (codes >= 0),
        "is not a time. Write it like 14:30:00 or 2024-01-31 14:30:00.",
    )
    times = _unwrap_clock(table, times, frame, period) if period else times
    resolution = 60 if not (seconds % 60).any() else _resolution_of(seconds)
    return times - np.nanmin(times), resolution


def _clock_seconds(
    table: Table, column: int, text: "pd.Series[str]", interval: float | None
) -> tuple[Floats, float]:
    """Return the seconds that each text stands for, and those after which the clock restarts."""
    short = text.str.fullmatch(_SHORT_CLOCK, na=False).to_numpy(bool)
    parts = text[short].str.replace(",", ".").str.split(":")
    sixtieths = np.array([60 * float(large) + float(small) for large, small in parts])
    full = text.str.replace(r"(?<=\d),", ".", regex=True).where(
        text.str.fullmatch(_CLOCK, na=False) & ~short
    )
    seconds = np.array(pd.to_timedelta(full, errors="coerce").dt.total_seconds())
    period = SECONDS["d"]
    if short.any():
        in_minutes = _counts_minutes(table, column, text[short], sixtieths, interval)
        meaning = "minutes:seconds" if in_minutes else "hours:minutes"
        table.notes.append(f"Times such as {text[short].iloc[-1]} are read as {meaning}.")
        seconds[short] = sixtieths * (1 if in_minutes else 60)
        period = SECONDS["h"] if in_minutes else period
    return seconds, 0 if "days" in text[0] or np.nanmax(seconds) >= period else period


def _counts_minutes(
    table: Table, column: int, text: "pd.Series[str]", sixtieths: Floats, interval: float | None
) -> bool:
    """Tell whether times such as 10:30 are minutes and seconds, and not hours and minutes."""
    if text.str.contains(r"[.,]", na=False).any():
        return True
    if unit := re.search(r"(?i)(?:[(\[_]|\s(?=\w+:))([hms])\w*(:\w+)?\W*$", table.names[column]):
        return unit[1].lower() != "h"
    ticks = np.unique(sixtieths)
    steps = np.diff(ticks)
    if not len(steps):
        return False
    step = float(np.median(steps))
    if interval is not None:
        return interval < 8 * step  # half way to 60 times, on a logarithmic scale
    day = 24 * 60
    passes_midnight = ticks[-1] < day and ticks[0] + day - ticks[-1] <= 3 * step
    if passes_midnight or (ticks[0] > step and ticks[-1] < day):
        return False  # the time of day
    raise table.error(
        f"times such as {text.iloc[-1]} in column {table.names[column]!r} could be hours:minutes "
        f"or minutes:seconds. For hours:minutes, give {as_options(interval=step, time_unit='min')}"
        f". For minutes:seconds, give {as_options(interval=step, time_unit='s')}."
    )


def _unwrap_clock(table: Table, times: Floats, frame: Ints | None, period: float) -> Floats:
    """Add a period each time that the clock starts again, as it does at midnight."""
    known = ~np.isnan(times)
    if frame is not None:
        frames, early, _ = _times_by_frame(frame[known], times[known])
        laps = np.append(0, np.diff(early) < -period / 2).cumsum()
        laps = laps[np.searchsorted(frames, frame).clip(max=len(frames) - 1)]
    else:
        # Times that crowd both ends of the day are one night, not a day with a long pause.
        ticks = np.unique(times[known])
        gaps, across = np.diff(ticks), ticks[0] + period - ticks[-1]
        if not 0 < 3 * across < gaps.max(initial=0):
            return times
        laps = times <= ticks[gaps.argmax()]
    if laps.any():
        moment = "midnight" if period == SECONDS["d"] else "the hour"
        table.notes.append(f"The clock times are taken to pass {moment}.")
    return times + laps * period


def _resolution_of(times: Floats) -> float:
    """Return the place value to which times seem to have been rounded, such as 0.1."""
    for resolution in 10.0 ** -np.arange(6):
        if (np.abs(times / resolution - np.rint(times / resolution)) < 1e-6).all():
            return float(resolution)
    return 0


def _date_seconds(table: Table, column: int, text: "pd.Series[str]") -> Floats:
    def elapsed(form: str, *, dayfirst: bool = False) -> Floats:
        dates = pd.to_datetime(text, format=form, dayfirst=dayfirst, utc=True, errors="coerce")
        return np.asarray((dates - dates.min()).dt.total_seconds())

    if text.str.match(r"\d{4}", na=False).any():
        return elapsed("mixed")
    seconds = elapsed("mixed", dayfirst=True)
    if not np.array_equal(seconds, elapsed("mixed"), equal_nan=True):
        raise table.error(
            f"dates such as {text[0]!r} in column {table.names[column]!r} could have the day or "
            "the month first. Write them like 2024-01-31 14:30:00."
        )
    return seconds


def counts_frames(times: Floats) -> bool:
    """Tell whether times are whole numbers that go up in ones, as frame numbers do."""
    ticks = np.sort(pd.unique(times))
    return bool((ticks == np.rint(ticks)).all() and 1 in np.diff(ticks))


def frames_from_times(
    table: Table, column: int, times: Floats, track: Ints, interval: float | None, unit: str | None
) -> tuple[Ints, float | None]:
    """Number the frames of a table that has only times, leaving room for the missing ones."""
    table.refuse(column, np.isnan(times), "is blank. Fill it in, or remove the row.")
    codes, ticks = pd.factorize(times, sort=True)
    if len(ticks) == 1:
        return np.zeros(len(times), np.int64), interval
    shortest = shortest_step(times, track)
    step = interval or shortest
    if shortest < (1 - TIME_TOLERANCE) * step:
        raise table.error(
            f"column {table.names[column]!r} has steps of {shortest:g}, shorter than the given "
            f"interval of {step:g}. Leave the interval out or, if the column is wrong, give the "
            f"interval's unit too, as in {as_options(interval=step, time_unit=unit or 's')}."
        )
    _check_span(table, column, np.ptp(ticks) / step)
    # Round each gap, not each time, so that an error in `step` does not build up.
    frames = np.append(0, np.rint(np.diff(ticks) / step).cumsum()).astype(np.int64)
    frame_times = _FrameTimes(table, column, unit, *_times_by_frame(frames, ticks))
    errors = frame_times.errors(step)
    if not errors.max() < TIME_TOLERANCE * step:
        consecutive = frame_times._replace(frames=np.arange(len(frame_times.frames)))
        consecutive.refuse_change(numbered=False)
        fix = "Add a 'frame' column, or give an interval that divides every time step."
        frame_times.refuse_uneven(step, fix, numbered=False)
    frame_times.refuse_change(numbered=False)
    frame_times.note_unevenness(step)
    step = interval or frame_times.mean_step
    first = ticks[0] / step
    if abs(first) < _MAX_START_FRAME and abs(first - round(first)) < TIME_TOLERANCE:
        frames += round(first)
    return frames[codes], interval or _exact_interval(step, frames, ticks)


def interval_from_times(
    table: Table,
    column: int,
    times: Floats,
    frame: Ints,
    unit: str | None,
    resolution: float | None,
) -> float | None:
    """Return the time from one frame number to the next, in a table that has both.

    `resolution` is the place value to which the times were rounded, if their numbers hide it.
    """
    known = ~np.isnan(times)
    if not known.all():
        times, frame = times[known], frame[known]
    if len(frame) == 0 or frame.min() == frame.max():
        return None
    frame_times = _FrameTimes(table, column, unit, *_times_by_frame(frame, times))
    if resolution is None:
        resolution = _resolution_of(frame_times.early)
    frame_times = frame_times._replace(resolution=resolution)
    step = frame_times.mean_step
    frame_times.refuse_change(numbered=True)
    errors = frame_times.errors(step)
    rounding = resolution if resolution < 3 * step else 0
    late = errors[errors >= TIME_TOLERANCE * step + rounding]
    # A camera may be late now and then, but a pause would make its one step look fast.
    if step <= 0 or len(late) > _MAX_LATE_SHARE * len(errors) or late.max(initial=0) > 4 * step:
        frame_times.refuse_uneven(
            step,
            f"If frames are missing there, count them from the times, with {table.advice(frame='')}"
            f". If the times are wrong, give the true interval, as in "
            f"{as_options(interval=10, time_unit=unit or 'min')}.",
            numbered=True,
        )
    frame_times.note_unevenness(step)
    return _exact_interval(step, frame_times.frames, frame_times.early)


def shortest_step(times: Floats, track: Ints) -> float:
    """Return the usual time between frames that follow each other, or NaN for a single time."""
    # Cells of one frame may be stamped moments apart, so trust steps within tracks first.
    sample = np.flatnonzero((track != UNTRACKED) & (track < 1000))
    sample = sample[np.lexsort((times[sample], track[sample]))]
    steps = np.diff(times[sample])[np.diff(track[sample]) == 0]
    steps = steps[steps > 0] if (steps > 0).any() else np.diff(np.sort(pd.unique(times)))
    steps = steps[steps > 0]
    return float(steps[steps < 1.5 * steps.min()].mean()) if len(steps) else np.nan


class _FrameTimes(NamedTuple):
    """The frames in order, each with the earliest and the latest time that a column gives it."""

    table: Table
    column: int
    unit: str | None
    frames: Ints
    early: Floats
    late: Floats
    resolution: float = 0  # the place value to which the times were rounded

    @property
    def middle(self) -> Floats:
        """The time halfway between each frame's early and late times."""
        return (self.early + self.late) / 2

    @property
    def mean_step(self) -> float:
        """The mean time from one frame number to the next."""
        return float(self.middle[-1] - self.middle[0]) / max(int(np.ptp(self.frames)), 1)

    def errors(self, step: float) -> Floats:
        """Return how far each frame is from `step` after the last, or its cells from each other."""
        slip = np.append(0, np.abs(np.diff(self.middle) - np.diff(self.frames) * step))
        return np.maximum(slip, self.late - self.early)

    def refuse_change(self, *, numbered: bool) -> None:
        """Refuse a movie that was filmed at one interval, and then at another."""
        frames, middle = self.frames, self.middle
        bend = np.abs(middle - middle[0] - (frames - frames[0]) * self.mean_step)
        at, steps = int(bend.argmax()), np.diff(middle) / np.diff(frames)
        if not 2 <= at <= len(steps) - 2 or bend[at] <= self.mean_step / 2 + self.resolution:
            return
        before, after = (float(np.median(part)) for part in (steps[:at], steps[at:]))
        allowed = _MAX_INTERVAL_CHANGE * max(before, after)
        if min(before, after) > 0 and abs(after - before) > allowed:
            moment = f"frame {frames[at]}" if numbered else f"time {self._spelled(middle[at])}"
            raise self.table.error(
                f"the interval in column {self.table.names[self.column]!r} changes at {moment}, "
                f"from {self._spelled(before)} to {self._spelled(after)}, and steps over unlike "
                f"intervals cannot be compared. Save the rows up to {moment} and those from it on "
                "as two tables."
            )

    def refuse_uneven(self, step: float, fix: str, *, numbered: bool) -> NoReturn:
        """Name the frame whose step is furthest from the usual one."""
        steps = np.diff(self.middle) / np.diff(self.frames)
        errors = self.errors(float(np.median(steps)) if numbered else step)
        worst = int(errors.argmax())
        is_spread = errors[worst] == self.late[worst] - self.early[worst]
        before = self.early[worst if is_spread else worst - 1]
        place = f" at frame {self.frames[worst]}" if numbered else ""
        raise self.table.error(
            f"the times in column {self.table.names[self.column]!r} do not advance evenly with "
            f"the frames, as from {before:.12g} to {self.late[worst]:.12g}{place}. {fix}"
        )

    def note_unevenness(self, step: float) -> None:
        """Add a note to the table if the times stray from this step by more than 1%."""
        if (worst := self.errors(step).max()) > 0.01 * step:
            self.table.notes.append(
                f"Steps in {self.table.names[self.column]!r} are up to {worst / step:.0%} off the "
                "interval; frames are taken as evenly spaced."
            )

    def _spelled(self, time: float) -> str:
        return f"{number(time)} {self.unit or ''}".strip()


def _times_by_frame(frame: Ints, times: Floats) -> tuple[Ints, Floats, Floats]:
    """Return the frames in order, with the earliest and the latest time of each."""
    first = frame.min()
    place = frame - first
    early, late = (np.full(place.max() + 1, start) for start in (np.inf, -np.inf))
    np.minimum.at(early, place, times)
    np.maximum.at(late, place, times)
    used = np.flatnonzero(early <= late)
    return used + first, early[used], late[used]


def _exact_interval(step: float, frame: Ints, times: Floats) -> float:
    """Return the interval that gave exactly these times, or else `step` without rounding noise."""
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
