"""Which cell each row belongs to: ids, splits, and movies that must not be mixed."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bettifit.data.arrays import Bools, Ints
from bettifit.data.tables import Table, trimmed
from bettifit.data.timing import is_clock
from bettifit.data.tracks import UNTRACKED

_SPLIT_THE_TABLE = "Split the table into one for each movie"


def track_codes(cells: "pd.Series[Any]") -> tuple[Ints, NDArray[Any]]:
    """Number the ids in their sorted order. Returns each row's code and each code's id."""
    codes, distinct = pd.factorize(cells)
    ranks, ids = pd.factorize(_as_ids(pd.Series(distinct)), sort=True)
    return np.append(ranks, UNTRACKED)[codes], ids.to_numpy()


def _as_ids(cells: "pd.Series[Any]") -> "pd.Series[Any]":
    """Integers if all the ids are whole numbers, and otherwise text; missing where untracked."""
    if cells.dtype.kind == "i":
        return cells.astype("Int64").mask(cells == -1)
    text = trimmed(cells)
    # One blank cell makes pandas write the other ids as 7.0.
    whole = text.str.extract(r"^([-+]?\d{1,100})(?:[.,]0+)?$", expand=False)
    if whole.count() < text.count():
        return text.mask(whole == "-1")
    numbers = [None if pd.isna(word) or word == "-1" else int(word) for word in whole]
    fits = all(abs(number or 0) < 2**63 for number in numbers)
    return pd.Series(numbers, dtype="Int64" if fits else object)


def cut_at_splits(frame: Ints, track: Ints, repeated: Bools) -> tuple[Ints, Ints]:
    """Give each repeated detection, and each stretch between them, a code of its own.

    A table does not say which sister goes on to which, so no step may touch either.
    Returns each detection's new code, and each new code's old one.
    """
    order = np.lexsort((frame, track))
    order = order[track[order] != UNTRACKED]
    old, alone = track[order], repeated[order]
    starts = np.append(True, (old[1:] != old[:-1]) | alone[1:] | alone[:-1])
    new = track.copy()
    new[order] = starts.cumsum() - 1
    return new, old[starts]


def refuse_pooled_columns(table: Table, clock: int) -> None:
    """Refuse a table with a column, such as `well`, that tells several movies apart."""
    for column, heading in enumerate(table.headings):
        if heading.role not in ("movie", "group", "date") or column == clock:
            continue
        values = trimmed(table.rows[column].drop_duplicates()).dropna().unique()
        if len(values) > 1 and not _follows_clock(table, column, clock):
            raise table.error(
                f"column {table.names[column]!r} has {len(values):,} values, such as "
                f"{values[0]!r} and {values[1]!r}, so the table seems to pool several movies. "
                f"{_SPLIT_THE_TABLE}, or remove the column if it is all one."
            )


def _follows_clock(table: Table, column: int, clock: int) -> bool:
    """Whether a column changes only as time passes, like a file name for each frame."""
    pairs = table.rows[[column, clock]].drop_duplicates()
    if table.headings[column].role == "date":
        return pairs[clock].is_unique or is_clock(table, clock)
    one_to_one = pairs[clock].is_unique and pairs[column].is_unique
    return one_to_one and table.headings[column].role == "group"


def refuse_pooled_ids(table: Table, frame: Ints, track: Ints, repeated: Bools) -> None:
    """Refuse movies that reuse each other's ids, whatever the column between them is called.

    A lineage starts from one cell, so tracks that start from several are not splits.
    """
    first = np.unique(track, return_index=True)[1]
    doubled = repeated[first].sum()
    if doubled < max(2, 0.1 * len(first)):
        return
    spare = table.rows[[c for c, heading in enumerate(table.headings) if heading.role is None]]
    counts = spare.nunique()
    counts = counts[counts > 1]
    suspect = (
        f", perhaps by {table.names[counts.index[int(counts.argmin())]]!r}" if len(counts) else ""
    )
    raise table.error(
        f"{doubled:,} tracks start in several places at once, as in frame "
        f"{frame[first][repeated[first]][0]}, so the table seems to pool several movies{suspect}. "
        f"{_SPLIT_THE_TABLE}, or give each cell its own id."
    )
