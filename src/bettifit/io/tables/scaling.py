"""The units of positions and times: what the file states, and how the options overrule it."""

import numpy as np

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.wording import as_options
from bettifit.data.units import MICROMETRES, SECONDS, standard_unit
from bettifit.io.options import pixel_sizes
from bettifit.io.tables import timing
from bettifit.io.tables.columns import has_time_column
from bettifit.io.tables.table import Table, trimmed


def read_positions(
    table: Table, axes: list[int], unit_column: int | None
) -> tuple[Floats, str | None]:
    """Return the positions and their unit. A pixel size replaces any calibration in the file."""
    positions = np.column_stack([table.rows[axis].to_numpy(np.float64) for axis in axes])
    sizes, given = pixel_sizes(table.options), standard_unit(table.options.get("length_unit"))
    stated, place = _stated_unit(table, axes, unit_column, table.length_unit)
    if sizes is None:
        if stated and given and stated != given:
            raise table.error(
                f"{place} says {stated!r} but the option says {given!r}. A unit alone rescales "
                f"nothing, so say how many {given} make one {stated}, as in "
                f"{as_options(pixel_size=1, length_unit=given)}, or leave the unit out."
            )
        return positions, stated or given or table.default_length_unit
    if 1 < len(sizes) < len(axes):
        raise table.error("the tracks are 3D. Give one pixel size, or three: x, y and z.")
    sizes, unit = sizes[: len(axes)], given or "µm"
    size = " × ".join(f"{size:g}" for size in sizes)
    if stated in (None, "pixel"):
        table.notes.append(f"Positions are multiplied by the pixel size, {size} {unit}.")
    elif table.pixel_size is None:
        table.notes.append(
            f"The file says that its positions are in {stated}. They are taken for pixels, and "
            f"multiplied by the given pixel size, {size} {unit}."
        )
    else:
        replaced = np.array(table.pixel_size[: len(axes)])
        was = " × ".join(f"{size:g}" for size in replaced)
        table.notes.append(f"The given pixel size, {size} {unit}, replaces {was} {stated}.")
        positions /= replaced
        if len(sizes) < len(axes) == 3:  # one number says nothing of the depth of a slice
            sizes = np.append(sizes.repeat(2), replaced[2] * _ratio(stated, unit))
    return positions * sizes, unit


def _ratio(stated: str, unit: str) -> float:
    return MICROMETRES.get(stated, 1) / MICROMETRES.get(unit, 1)


def read_frames(
    table: Table, columns: dict[str, int], track: Ints
) -> tuple[Ints, float | None, str | None]:
    """Return each row's frame number, the interval between frames, and its unit."""
    interval, given = table.options.get("interval"), standard_unit(table.options.get("time_unit"))
    if not has_time_column(table.headings):
        return np.zeros(len(track), np.int64), None, given
    time = columns.get("time")
    timed = [] if time is None else [time]
    stated, place = _stated_unit(table, timed, columns.get("time_unit"), table.time_unit)
    frame = timing.frame_numbers(table, columns["frame"]) if "frame" in columns else None
    if frame is not None and time is None:
        timing.note_stride(table, columns["frame"], frame)
    has_clock_times = time is not None and timing.holds_clock_times(table, time)
    if has_clock_times and stated not in SECONDS:
        stated = None  # such as "hh:mm"
    if frame is not None and interval is not None and (timed or table.interval):
        replaced = "the file's" if time is None else f"column {table.names[time]!r}"
        table.notes.append(f"The given interval is used in place of {replaced}.")
        return frame, interval, given or stated
    if stated and given and stated != given and interval is None and not has_clock_times:
        raise table.error(
            f"{place} says {stated!r} but the option says {given!r}. A unit alone rescales "
            f"nothing, so give the time between frames too, as in "
            f"{as_options(interval=10, time_unit=given)}, or leave the unit out."
        )
    unit = given or stated
    if time is None or (frame is not None and table.interval):
        assert frame is not None
        return frame, interval or table.interval, unit
    resolution = None
    if has_clock_times:
        unit = stated = unit if unit in SECONDS else "s"
        seconds, resolution = timing.clock_times(
            table, time, frame, interval and interval * SECONDS[unit]
        )
        times, resolution = seconds / SECONDS[unit], resolution / SECONDS[unit]
    else:
        times = table.numbers(time)
    if frame is not None:
        return frame, timing.interval_from_times(table, time, times, frame, unit, resolution), unit
    interval = interval or table.interval
    if stated is None and timing.counts_frames(times):
        name = table.names[time]
        table.notes.append(f"{name!r} goes up in ones and has no unit: it is read as the frame.")
        return timing.frame_numbers(table, time), interval or 1.0, unit
    if interval is not None and _is_overruled(table, times, track, stated, given):
        table.notes.append(f"The given interval is used in place of column {table.names[time]!r}.")
        return timing.frames_from_times(table, time, times, track, None, stated)[0], interval, unit
    return *timing.frames_from_times(table, time, times, track, interval, unit), unit


def _is_overruled(
    table: Table, times: Floats, track: Ints, stated: str | None, given: str | None
) -> bool:
    """Tell whether the given interval replaces that of the times, or only helps to count them."""
    interval, step = table.options.get("interval"), timing.shortest_step(times, track)
    if (
        interval is None
        or stated is None
        or (np.isclose(step, interval, rtol=timing.TIME_TOLERANCE) and given in (None, stated))
    ):
        return False
    # An image that was never calibrated has frames 1 s apart.
    return step == 1 or (given is not None and (given != stated or step < interval))


def _stated_unit(
    table: Table, measured: list[int], unit_column: int | None, of_file: str | None
) -> tuple[str | None, str]:
    """Return the one unit that the names, a column of units and the file state, and where."""
    claims = {table.headings[column].unit: f"column {table.names[column]!r}" for column in measured}
    if unit_column is not None:
        for word in trimmed(table.rows[unit_column].drop_duplicates()).dropna():
            claims[standard_unit(word)] = f"column {table.names[unit_column]!r}"
    claims[of_file] = "the file"
    claims.pop(None, None)
    if len(claims) > 1:
        (one, here), (other, there), *_ = claims.items()
        raise table.error(
            f"{here} says {one!r} but {there} says {other!r}. Export them in one unit, or correct "
            "the name that is wrong."
        )
    return next(iter(claims.items()), (None, ""))
