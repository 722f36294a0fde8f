"""Movies that lie over each other in one table, with no usual column to tell them apart."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import NoReturn

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.io.tables.columns import (
    is_cell_attribute_name,
    is_id_name,
    is_measurement_name,
    parse_heading,
)
from bettifit.io.tables.detections import SAMPLE_ROWS, Detections, PointPattern, sort_keys
from bettifit.io.tables.ids import column_ids, label_codes

# An option may give these names in place of a column's.
ROW_BLOCKS = "row-blocks"
ID_BLOCKS = "id-blocks"
_MIN_CELLS = 3  # at the start of a movie, where only the order of the rows shows it
_WELL_OR_FILE = re.compile(
    r"(?i)[A-P](0?[1-9]|1\d|2[0-4])|.*\.(tiff?|nd2|czi|lif|ims|lsm|oib|oir|vsi|avi|mp4|csv|xml)"
)


def unlisted_columns(detections: Detections) -> list[int]:
    """Return further columns that plainly tell movies apart, and ask about any that may."""
    if (
        detections.time_column is None
        or detections.table.links is not None
        or "detection" in detections.columns
    ):
        return []
    reused = _reuses_ids(detections)
    if reused and (columns := _columns_that_part_ids(detections)):
        return columns
    if not reused and (columns := _by_unused_ids(detections) or _in_succession(detections)):
        return columns
    if not reused and (columns := _dividing_columns(detections)):
        labels = pd.unique(
            detections.table.rows[columns].drop_duplicates().astype("string").fillna("").sum(axis=1)
        )
        if all(map(_WELL_OR_FILE.fullmatch, labels)):
            return columns
        names = " with ".join(repr(detections.table.names[column]) for column in columns)
        option = ",".join(map(detections.table.option_name, columns))
        _ask(detections, option, f"column {names} divides the rows", len(labels))
    for name, cause, block in _blocks(detections):
        if block.any() and _are_movies(detections, block, reused=reused):
            _ask(detections, name, cause, int(block.max()) + 1, reused=reused)
    return []


def _ask(
    detections: Detections, name: str, cause: str, groups: int, *, reused: bool = False
) -> NoReturn:
    table = detections.table
    listed = [table.option_name(column) for column in table.movie_columns]
    whole = {"movie": ",".join(listed)}
    if reused:
        whole["track"] = f"{name},{table.option_name(detections.columns['track'])}"
    raise table.error(
        f"{cause}, which gives {groups:,} sets of cells in the same field at the same times. It "
        "seems to pool several movies. To split them, give "
        f"{table.advice(movie=','.join([*listed, name]))}. If the cells were all filmed together, "
        f"give {table.advice(**whole)}."
    )


def _reuses_ids(detections: Detections) -> bool:
    """Tell whether many ids are in several places at once, and not as sisters after a division."""
    steps = detections.steps
    if "branch" in detections.columns or not steps.repeated.any():
        return False
    rows = _keys(detections, steps.rows).assign(
        x=detections.x[steps.rows], y=detections.y[steps.rows]
    )
    rows, cell = rows.drop_duplicates(), ["movie", "track"]
    rows["opening"] = rows["tick"] == rows.groupby(cell)["tick"].transform("min")
    shared = rows[rows.duplicated([*cell, "tick"], keep=False)]
    first = shared[shared["tick"] == shared.groupby(cell)["tick"].transform("min")].groupby(cell)
    apart = np.hypot(*(first[["x", "y"]].max() - first[["x", "y"]].min()).to_numpy().T)
    doubled = first["opening"].any().to_numpy() | (apart > steps.leap_length)
    return bool(doubled.sum() >= max(2, 0.1 * steps.first.sum()))


def _by_unused_ids(detections: Detections) -> list[int]:
    """Find columns with which the labels of cells start again, in a table that has no tracks."""
    if "track" in detections.columns or len(detections.x) < 10 * _MIN_CELLS:
        return []
    for column in detections.unused_columns():
        if is_id_name(detections.table.names[column]):
            labelled = replace(detections, columns={**detections.columns, "track": column})
            steps = labelled.steps
            is_id = labelled.track.max() + 1 >= _MIN_CELLS and steps.repeated.mean() > 0.5
            if is_id and (columns := _columns_that_part_ids(labelled)):
                # Either may be the movie, but a movie has more cells than a table has movies.
                movies = len(detections.table.rows[columns].drop_duplicates())
                return columns if movies <= labelled.track.max() else []
    return []


def _in_succession(detections: Detections) -> list[int]:
    """Find a column at whose changes the ids pass to other cells, while the frames run on."""
    steps = detections.steps
    leaps = steps.lengths > steps.leap_length
    for column in detections.unused_columns() if leaps.sum() >= _MIN_CELLS else []:
        changes = _changes_along(detections, column)
        if changes.sum() >= _MIN_CELLS and leaps[changes].mean() > 0.5 > 2 * changes.mean():
            values = pd.Series(label_codes(detections.table.rows[column].iloc[steps.rows])[0])
            if (
                values.groupby([detections.movie_of(steps.rows), detections.tick[steps.rows]])
                .nunique()
                .max()
                == 1
            ):
                return [column]
    return []


def _changes_along(detections: Detections, column: int) -> Bools:
    """Tell for each step of the sample whether a column's value changes in it."""
    rows = np.concatenate([detections.steps.start, detections.steps.end])
    before, after = pd.factorize(detections.table.rows[column].iloc[rows])[0].reshape(2, -1)
    return before != after


def _dividing_columns(detections: Detections) -> list[int]:
    """Find every column that divides the movies further, so that one message names them all."""
    columns = []
    for column in detections.unused_columns():
        if _divides_into_movies(detections, column):
            columns.append(column)
            group = label_codes(detections.table.rows[column])[0]
            movie = detections.movie_of(np.arange(len(group))) * (group.max() + 1) + group
            detections = replace(detections, movie=pd.factorize(movie)[0])
    return columns


def _keys(detections: Detections, rows: Ints) -> pd.DataFrame:
    keys = {
        "movie": detections.movie_of(rows),
        "track": detections.track[rows],
        "tick": detections.tick[rows],
    }
    return pd.DataFrame(keys)


def _columns_that_part_ids(detections: Detections) -> list[int]:
    """Find the fewest columns within whose values each id is one cell."""
    table, rows = detections.table, detections.steps.rows
    keys = _keys(detections, rows)
    max_groups = 2 * keys.value_counts().max()
    codes = {
        column: label_codes(table.rows[column].iloc[rows])[0]
        for column in [*detections.unused_columns(), *table.candidates("cell_type")]
    }
    codes = {column: values for column, values in codes.items() if 0 < values.max() < max_groups}
    chosen: list[int] = []
    repeats = int(keys.duplicated().sum())
    while codes and len(chosen) < 3:
        left = {c: int(keys.assign(new=values).duplicated().sum()) for c, values in codes.items()}
        best = min(left, key=lambda column: (left[column], codes[column].max()))
        keys[str(best)] = codes.pop(best)
        chosen.append(best)
        if left[best] <= 0.05 * repeats:
            break
    else:
        return []
    if len(keys.drop(columns=["movie", "track", "tick"]).drop_duplicates()) > max_groups:
        return []
    for column in chosen:
        if table.headings[column].role == "cell_type" or is_cell_attribute_name(
            table.names[column]
        ):
            name, labels = ",".join(map(table.option_name, chosen)), label_codes(table.rows[column])
            cause = f"ids start again with each value of column {table.names[column]!r}"
            _ask(detections, name, cause, len(labels[1]), reused=True)
    return sorted(chosen)


def _divides_into_movies(detections: Detections, column: int) -> bool:
    """Tell whether a column keeps its value along tracks, and its groups come one by one."""
    cells, name = detections.table.rows[column], detections.table.names[column]
    if is_cell_attribute_name(name) or is_measurement_name(name) or cells.dtype.kind == "b":
        return False
    if parse_heading(name).role:  # it has a meaning, which the user has set aside
        return False
    if _changes_along(detections, column).any() or _is_track_length(detections, column):
        return False
    values = cells.iloc[detections.sample_rows]
    if not 2 <= values.nunique() <= len(values) / (2 * _MIN_CELLS):
        return False
    group = label_codes(cells)[0]
    labels = label_codes(cells.drop_duplicates())[1]
    is_telling = all(map(_WELL_OR_FILE.fullmatch, labels)) or _come_in_turn(detections, group)
    return is_telling and group.min() >= 0 and _are_movies(detections, group, reused=False)


def _is_track_length(detections: Detections, column: int) -> bool:
    """Tell whether a column holds the length of each track.

    Trackers sort their tables by such a column, which then comes in blocks as movies do.
    """
    steps, cells = detections.steps, detections.table.rows[column]
    if cells.dtype.kind not in "iuf" or not len(steps.rows):
        return False
    starts = np.flatnonzero(steps.first)
    excess = np.diff(starts, append=len(steps.rows)) - sort_keys(cells.iloc[steps.rows[starts]])
    return bool(np.ptp(excess) == 0)


def _come_in_turn(detections: Detections, group: Ints) -> bool:
    """Tell whether groups follow each other in the rows or the ids, where kinds would mingle."""
    movie = detections.movie_of(np.arange(len(group)))
    groups = np.count_nonzero(np.bincount(movie * (group.max() + 2) + group + 1))
    changes = group[1:] != group[:-1]
    if changes.sum() < groups:
        return True
    if "track" in detections.columns:
        # These are a sample of the tracks, in order of their ids.
        rows = detections.steps.rows[detections.steps.first]
        return bool(len(rows) > 2 * groups and np.count_nonzero(np.diff(group[rows])) < groups)
    new_frame = detections.tick[1:] != detections.tick[:-1]
    frames = new_frame.sum() + 1
    return bool(
        (changes | new_frame).mean() < 0.4 and (changes & ~new_frame).sum() <= frames * (groups - 1)
    )


def _are_movies(detections: Detections, group: Ints, *, reused: bool) -> bool:
    """Tell whether groups of rows start together, each with several cells, in the same field."""
    if group.max() > len(group) / (2 * _MIN_CELLS):
        return False
    every = np.arange(len(group))
    rows = _keys(detections, every).assign(group=group)
    start = rows.groupby(["movie", "group"])["tick"].transform("min")
    opening = rows[rows["tick"] == start]
    sets = opening.groupby(["movie", "group"])["tick"].agg(["size", "min"])
    early = sets["min"] <= start.min() + (rows["tick"].max() - start.min()) / 5
    if len(sets) <= rows["movie"].nunique() or early.mean() < 0.6:
        return False
    if sets["size"].median() < (2 if reused else _MIN_CELLS) or sets["size"].nlargest(2).min() < 2:
        return False
    tracked = rows[rows["track"] >= 0]
    if reused:
        return bool(tracked.duplicated().sum() <= 0.05 * tracked.duplicated([*rows][:3]).sum())
    if tracked.groupby(["movie", "track"])["group"].nunique().max() > 1:
        return False
    if "cell_type" in detections.columns:  # each type may have been tracked and saved on its own
        types = label_codes(detections.table.rows[detections.columns["cell_type"]])[0]
        if len(set(types)) > 1 and pd.Series(types).groupby(group).nunique().max() == 1:
            return False
    in_first_movie = opening["movie"] == opening["movie"].iloc[0]
    first = opening.index[in_first_movie].to_numpy()[: 10 * SAMPLE_ROWS]
    sample = detections.sample_rows
    if share_a_field(detections.points(sample), group[sample]):
        return True
    return PointPattern(detections.points(first)).groups_overlap(group[first], share=0.5)


def share_a_field(points: Floats, group: Ints, share: float = 0.8) -> bool:
    """Tell whether there are several groups, and most have this share of the spread of them all."""
    table = pd.DataFrame(points)
    spreads = table.groupby(group).std()
    return len(spreads) > 1 and bool(
        (spreads.quantile(0.4, interpolation="lower") > share * table.std()).all()
    )


def _blocks(detections: Detections) -> Iterator[tuple[str, str, Ints]]:
    yield ID_BLOCKS, "its ids come in separate ranges", id_blocks(detections)
    yield ROW_BLOCKS, "its rows start again from the first frame or id", row_blocks(detections)


def row_blocks(detections: Detections) -> Ints:
    """Number the tables that were joined end to end, by where their order starts again."""
    falls = detections.tick[1:] < detections.tick[:-1]
    by_frame = np.count_nonzero(detections.tick[1:] == detections.tick[:-1]) > len(falls) / 3
    if not by_frame:
        if "track" not in detections.columns or not detections.steps.repeated.any():
            return np.zeros(len(detections.tick), np.int64)
        falls = np.diff(sort_keys(detections.table.rows[detections.columns["track"]])) < 0
    return np.append(0, falls.cumsum()) if falls.any() else np.zeros(len(detections.tick), np.int64)


def id_blocks(detections: Detections) -> Ints:
    """Number the ranges of ids, such as 1001… and 2001…, or A1_1… and A2_1…."""
    none = np.zeros(len(detections.tick), np.int64)
    if "track" not in detections.columns:
        return none
    ids = column_ids(detections.table, detections.columns["track"])[1]
    if ids.dtype.kind == "O":
        prefixes = pd.Series(ids).astype("str").str.replace(r"\d+$", "", regex=True)
        block = pd.factorize(prefixes)[0]
        are_ranges = np.count_nonzero(np.bincount(block) >= _MIN_CELLS) > 1
        return np.append(block, 0)[detections.track] if are_ranges else none
    for size in 10 ** np.arange(len(str(ids.max(initial=0))) - 1, 1, -1):
        block, rest = np.divmod(ids, size)
        first = np.append(True, np.diff(block) > 0)
        if first[1:].any() and rest[first].max() <= size / 20 and rest.max() < 0.7 * size:
            return np.append(first.cumsum() - 1, 0)[detections.track]
    return none
