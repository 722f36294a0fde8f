"""Which cell each row belongs to: ids, splits, and movies that must not be mixed."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bettifit.data.arrays import Bools, Ints
from bettifit.data.tables import Table, trimmed
from bettifit.data.tracks import UNTRACKED

_SPLIT_THE_TABLE = "Split the table into one for each movie"


def track_codes(cells: "pd.Series[Any]") -> tuple[Ints, NDArray[Any]]:
    """Number the ids in their sorted order. Returns each row's code and each code's id."""
    codes, distinct = pd.factorize(cells)
    text = trimmed(pd.Series(distinct))
    # A blank cell makes pandas and spreadsheets write the other ids as 7.0.
    whole = text.str.extract(r"^([-+]?\d{1,100})(?:[.,]0+)?$", expand=False)
    labels = text.mask(whole == "-1")
    if whole.count() == text.count():
        numbers = [None if pd.isna(word) or int(word) == -1 else int(word) for word in whole]
        fits = all(abs(number or 0) < 2**63 for number in numbers)
        labels = pd.Series(numbers, dtype="Int64" if fits else object)
    ranks, ids = pd.factorize(labels, sort=True)
    return np.append(ranks, UNTRACKED)[codes], ids.to_numpy()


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
    dates = [column for column in table.candidates("time") if table.headings[column].rank == 2]
    movies = table.candidates("movie")
    for column in movies + table.candidates("group") + dates:
        cells = table.rows[column]
        values = trimmed(pd.Series(cells.unique())).dropna().unique()
        if len(values) > 1 and (
            column in movies or cells.groupby(table.rows[clock].to_numpy()).nunique().max() > 1
        ):
            raise table.error(
                f"column {table.names[column]!r} has {len(values):,} values, such as "
                f"{values[0]!r} and {values[1]!r}, so the table seems to pool several movies. "
                f"{_SPLIT_THE_TABLE}, or remove the column if it is all one."
            )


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
    suspect = f", perhaps by {table.names[int(counts.idxmin())]!r}" if len(counts) else ""
    raise table.error(
        f"{doubled:,} tracks start in several places at once, as in frame "
        f"{frame[first][repeated[first]][0]}, so the table seems to pool several movies{suspect}. "
        f"{_SPLIT_THE_TABLE}, or give each cell its own id."
    )
