"""The choice of a column for each role, or one message that asks for all that is missing."""

from dataclasses import replace
from itertools import groupby, permutations
from typing import NamedTuple

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.wording import quoted_names
from bettifit.io.options import ROLES
from bettifit.io.tables import overlays
from bettifit.io.tables.columns import (
    Heading,
    axis_of,
    columns_named,
    has_names,
    is_measurement_name,
    is_point_number_name,
    option_parts,
)
from bettifit.io.tables.detections import MIN_STEPS, SAMPLE_ROWS, Detections, sort_keys
from bettifit.io.tables.table import Table, trimmed
from bettifit.io.tables.timing import counts_frames

_MAX_KEYS = 12  # columns that are tried as the track and the time
_MAX_COLUMNS = 60
_MAX_ROUGHNESS = 0.3  # a coordinate's step, as a share of its difference between unrelated rows


class ColumnGuess(NamedTuple):
    """The columns that a table's contents suggest for its roles."""

    columns: dict[str, int]  # by role, including those that were known
    certain: bool  # whether the contents allow no other reading


class _Paths(NamedTuple):
    """These show how each column changes along the tracks of one choice of track and time."""

    track: int
    time: int
    steps: dict[int, float]  # of the columns that change as a coordinate does
    roughness: float
    restarts: bool  # whether the time is the same at the start of every track


@np.errstate(invalid="ignore", over="ignore")  # any column may hold infinities
def guess_columns(table: Table, known: dict[str, int]) -> ColumnGuess:
    """Add to the `known` roles whichever of x, y, z, frame, time and track can be told."""
    sample = table.rows.head(SAMPLE_ROWS).dropna(how="all")
    if len(sample) < 2:
        return ColumnGuess(known, certain=False)
    free = [
        column
        for column in map(int, sample.columns)
        if column in known.values() or table.headings[column].role in (None, "x", "y", "track")
    ][:_MAX_COLUMNS]
    values = {column: sort_keys(sample[column]).astype(np.float64) for column in free}
    values = {c: cells for c, cells in values.items() if np.isfinite(cells).mean() > 0.5}
    numeric = {c: cells for c, cells in values.items() if _is_numeric(sample[c])}
    keys = [
        column
        for column, cells in values.items()
        if 1 < len(pd.unique(cells)) <= len(cells) / 2 and column not in known.values()
    ][:_MAX_KEYS]
    known_time = known.get("frame", known.get("time"))
    time_columns = [c for c in keys if not is_point_number_name(table.names[c])]
    options = [
        paths
        for track, time in permutations([*keys, *known.values()], 2)
        if (track == known["track"] if "track" in known else track in keys)
        and (time in time_columns if known_time is None else time == known_time)
        and {track, time} <= values.keys()
        and (paths := _paths(values, numeric, track, time, known))
    ]
    if not options:
        return _without_tracks(table, known, numeric, time_columns)
    smoothest = min(paths.roughness for paths in options)
    options = [paths for paths in options if paths.roughness <= 1.2 * smoothest]
    best = min(options, key=lambda paths: paths.restarts)
    roles = known | {"track": best.track}
    same_moments = [paths.time for paths in options if _group_alike(values, paths.time, best.time)]
    for time in same_moments if known_time is None else []:
        is_frame = time in numeric and counts_frames(numeric[time][np.isfinite(numeric[time])])
        roles.setdefault("frame" if is_frame else "time", time)
    moving = [column for column in best.steps if column not in same_moments]
    axes = _axes(table, moving, best.steps, known)
    one_reading = all(_group_alike(values, paths.track, best.track) for paths in options)
    certain = one_reading and set(moving) <= {*axes.values(), *known.values()}
    return ColumnGuess(axes | roles, certain and {"x", "y"} <= (axes | roles).keys())


def _is_numeric(cells: "pd.Series[float]") -> bool:
    if cells.dtype.kind in "iuf":
        return True
    return bool(
        trimmed(cells).dropna().str.fullmatch(r"[-+]?[\d.,]+([eE].*)?", na=False).mean() > 0.9
    )


def _group_alike(values: dict[int, Floats], one: int, other: int) -> bool:
    """Tell whether two columns group the rows alike."""
    pairs = pd.DataFrame({"one": values[one], "other": values[other]}).drop_duplicates()
    return pairs["one"].is_unique and pairs["other"].is_unique


def _paths(
    values: dict[int, Floats],
    numeric: dict[int, Floats],
    track: int,
    time: int,
    known: dict[str, int],
) -> _Paths | None:
    order = np.lexsort((values[time], values[track]))
    same, elapsed = np.diff(values[track][order]) == 0, np.diff(values[time][order])
    joined = same & (elapsed > 0)
    if joined.sum() < max(MIN_STEPS, len(order) / 2) or np.mean(same & ~joined) > 0.05:
        return None
    shuffled = np.random.default_rng(0).permutation(len(order))
    steps, roughness = {}, {}
    for column, cells in numeric.items():
        along, across = (pd.Series(np.diff(cells[rows])) for rows in (order, shuffled))
        along = along[joined].dropna()
        # A count of the rows, or a time, changes by the same amount at every step.
        if (
            column in (track, time)
            or not len(along)
            or along.round(6).value_counts().iloc[0] > 0.6 * len(along)
        ):
            continue
        step, spread = along.abs().quantile(0.75), across.abs().quantile(0.75)
        if step < _MAX_ROUGHNESS * spread:
            steps[column], roughness[column] = float(step), float(step / spread)
    given = [known[axis] for axis in "xy" if axis in known]
    if len(steps) < 2 or not steps.keys() >= set(given):
        return None
    first = values[time][order][np.append(True, ~same)]
    second_smoothest = max(roughness[c] for c in given) if given else sorted(roughness.values())[1]
    return _Paths(track, time, steps, second_smoothest, bool((first == first[0]).all()))


def _axes(
    table: Table, moving: list[int], steps: dict[int, float], known: dict[str, int]
) -> dict[str, int]:
    """Choose among the columns that move: by a letter in their names, or else by their order."""
    if {"x", "y"} <= known.keys():
        return {}
    if lettered := _lettered(table, moving):
        return lettered
    moving = [column for column in moving if not is_measurement_name(table.names[column])]
    if "x" in known:
        moving = [column for column in moving if column >= known["x"]]
    runs = [[c for _, c in run] for _, run in groupby(enumerate(moving), lambda p: p[1] - p[0])]
    run = next((run for run in runs if len(run) > 1), moving)
    # A third column is the depth only if the cells move about as far along it.
    is_deep = len(run) == 3 and 1 / 3 < steps[run[2]] / np.mean([steps[c] for c in run[:2]]) < 3
    axes = dict(zip("xyz" if is_deep else "xy", run, strict=False))
    return {axis: column for axis, column in axes.items() if column not in known.values()}


def _lettered(table: Table, columns: list[int]) -> dict[str, int]:
    families: dict[tuple[str, ...], dict[str, int]] = {}
    for column in columns:
        if axis := axis_of(table.names[column]):
            families.setdefault(axis.words, {})[axis.letter] = column
    return next((axes for axes in families.values() if {"x", "y"} <= axes.keys()), {})


def _without_tracks(
    table: Table, known: dict[str, int], numeric: dict[int, Floats], time_columns: list[int]
) -> ColumnGuess:
    """Guess for detections that nothing links, which leaves little to go by."""
    roles = dict(known)
    if known.keys().isdisjoint(["frame", "time"]) and not has_names(table.names):
        rising = (c for c in time_columns if c in numeric and (np.diff(numeric[c]) >= 0).all())
        if (time := next(rising, None)) is not None and "track" not in known:
            roles["frame" if counts_frames(numeric[time]) else "time"] = time
    rest = [column for column in numeric if column not in roles.values()]
    fractional = [c for c in rest if (numeric[c][np.isfinite(numeric[c])] % 1 != 0).any()]
    if known.keys().isdisjoint("xy"):
        pair = [] if has_names(table.names) else rest if len(table.names) == 2 else fractional
        roles |= _lettered(table, rest) or (
            dict(zip("xy", pair, strict=True)) if len(pair) == 2 else {}
        )
    return ColumnGuess(roles, certain=len(table.names) == 2 and len(roles) == 2 and "y" in roles)


ROW_ORDER = "row-order"
# An option may name these in place of a column. They are worked out from the rows.
_DERIVED = (overlays.ROW_BLOCKS, overlays.ID_BLOCKS, ROW_ORDER)
_SINGLE_ROLES = [
    *(role for role in ROLES if role not in ("movie", "keep", "exclude")),
    *("branch", "parent_branch", "detection", "parent_detection", "length_unit", "time_unit"),
]


def choose_columns(table: Table) -> dict[str, int]:
    """Return the column of each role. Those that the contents showed get their headings."""
    _refuse_unknown_names(table)
    rivals = {role: table.best_candidates(role) for role in _SINGLE_ROLES}
    if len(option_parts("track", table.given_columns.get("track"), table.names)) > 1:
        rivals["track"] = table.candidates("track")[-1:]  # `with_derived` joins them
    undecided = {role: claims for role, claims in rivals.items() if len(claims) > 1}
    columns = {role: claims[0] for role, claims in rivals.items() if claims}
    if columns.keys().isdisjoint(["frame", "time"]) and (date := table.choose("date")) is not None:
        columns["time"] = date
    has_no_header = not has_names(table.names) and len(table.rows) > 0
    complete = {"x", "y"} <= columns.keys()
    if complete and not undecided and not (has_no_header and _lacks_time(table, columns)):
        for role, column in columns.items():
            if role not in table.fixed_roles:
                table.note_choice(role, column)
        return columns
    guess = guess_columns(table, columns)
    guessed = {
        role: column
        for role, column in guess.columns.items()
        if role not in columns and role not in table.fixed_roles
    }
    if has_no_header and guess.certain and not undecided:
        for role, column in guessed.items():
            table.headings[column] = Heading(role)
        roles = ", ".join(
            f"{role} {column + 1}"
            for role, column in sorted(guessed.items(), key=lambda item: item[1])
        )
        table.notes.append(
            f"The columns have no names. Going by their contents, they are: {roles}."
        )
        return columns | guessed
    if complete and not undecided:
        return columns  # a snapshot, unless its own check finds frames
    raise table.error(_question(table, columns, undecided, guessed, named=not has_no_header))


def _lacks_time(table: Table, columns: dict[str, int]) -> bool:
    return {*columns, *table.fixed_roles}.isdisjoint(["frame", "time"])


def _refuse_unknown_names(table: Table) -> None:
    for role, given in table.given_columns.items():
        for name in option_parts(role, given, table.names):
            if name in _DERIVED or (table.candidates(role) and name == given):
                continue
            if not any(table.headings[c].role == role for c in columns_named(name, table.names)):
                raise table.error(
                    f"no column {name!r} for {role} among {quoted_names(table.names)}. Give "
                    "each role a column of its own, spelled as in the table, or by its number "
                    "from 1."
                )


def _question(
    table: Table,
    columns: dict[str, int],
    undecided: dict[str, list[int]],
    guessed: dict[str, int],
    *,
    named: bool,
) -> str:
    """Say what is missing or could be either of two columns, and give every option needed."""
    causes = [
        f"both {table.names[one]!r} and {table.names[other]!r} could be the {role} column"
        for role, (one, other, *_) in undecided.items()
    ]
    if missing := [axis for axis in "xy" if axis not in columns]:
        causes.insert(
            0,
            f"no {missing[0]!r} column among {quoted_names(table.names)}"
            if named
            else f"it has no header, so its {len(table.names)} columns go by their numbers, from 1",
        )
    if not undecided.keys() <= set(ROLES):
        return f"{'; '.join(causes)}. Remove or rename the one that is not."
    wanted = {role: table.option_name(candidates[0]) for role, candidates in undecided.items()}
    wanted |= {role: table.option_name(column) for role, column in guessed.items()}
    time_known = named or not _lacks_time(table, columns | guessed) or len(table.names) < 4
    if not (set(missing) <= wanted.keys() and time_known):
        needed = [*missing, *(["frame"] if _lacks_time(table, columns | guessed) else [])]
        needed += [] if "track" in {*columns, *table.fixed_roles} else ["track"]
        wanted = dict.fromkeys(needed, "NAME" if named else "NUMBER") | wanted
        return (
            f"{'; '.join(causes)}. Name the columns, as in {table.advice(**wanted)}, leaving out a "
            "frame or a track that the table lacks. If it has no positions, export it again."
        )
    grounds = "Their contents suggest these roles" if missing else "This takes the first of each"
    return f"{'; '.join(causes)}. {grounds}; check them, and give {table.advice(**wanted)}."


def with_derived(detections: Detections) -> Detections:
    """Add the columns that the options name but the table lacks, and join those of one track."""
    for role in ("movie", "track", "frame"):
        table = detections.table
        parts = option_parts(role, table.given_columns.get(role), table.names)
        for name in parts:
            if name in _DERIVED and name not in table.names:
                table.add(role, name, _derived(detections, name) + 1)
                if role != "movie":
                    detections = replace(
                        detections, columns={**detections.columns, role: len(table.names) - 1}
                    )
        if role == "track" and len(parts) > 1:
            ids = [table.text(column).str.removesuffix(".0") for column in table.candidates(role)]
            joined = sum((":" + part for part in ids[1:]), ids[0])
            detections = detections.with_track(",".join(parts), joined)
    return detections


def _derived(detections: Detections, name: str) -> Ints:
    table = detections.table
    if name == ROW_ORDER:
        pooling = [c for role in ("movie", "group", "condition") for c in table.candidates(role)]
        keys = [detections.track, *(pd.factorize(table.rows[column])[0] for column in pooling)]
        return np.asarray(pd.Series(detections.track).groupby(keys).cumcount(), np.int64)
    if name == overlays.ID_BLOCKS:
        return overlays.id_blocks(detections)
    if detections.time_column is None and (headed := table.candidates("block")):
        return pd.factorize(table.rows[headed[0]])[0].astype(np.int64)
    return overlays.row_blocks(detections)
