"""Rows that are not detections: those that a tracker or its user flagged, and rows of totals."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.io.tables.table import Table, trimmed

_YES = r"1(\.0*)?|t(rue)?|y(es)?|x|wahr|ja|vrai|oui|verdadero|s[ií]"
_NO = r"0(\.0*)?|f(alse)?|no?|falsch|nein|faux|non|falso"


def without_flagged(table: Table) -> Table:
    """Leave out the rows that a column such as `visible` or `exclude` rejects."""
    for role, rejecting in (("keep", _NO), ("exclude", _YES)):
        for column in table.candidates(role):
            rejected = _marked(table, column, rejecting, named=role in table.fixed_roles)
            if not rejected.all():
                table = table.without(rejected, f"filtered out by {table.names[column]!r}")
    return table


def _marked(table: Table, column: int, mark: str, *, named: bool) -> Bools:
    """Find the rows that have the mark, in a column that holds nothing but yes and no."""
    cells = table.rows[column]
    if cells.dtype.kind in "bi" and not cells.hasnans and cells.min() == cells.max():
        return np.zeros(len(cells), bool)
    codes, distinct = pd.factorize(cells)
    text = trimmed(pd.Series(distinct)).str.lower()
    other = text.notna() & ~text.str.fullmatch(f"{_YES}|{_NO}", na=False)
    if named:
        table.refuse(column, np.append(other, False)[codes], "is not yes or no. Write 1 or 0.")
    return np.append(text.str.fullmatch(mark, na=False).to_numpy(bool) & ~other.any(), False)[codes]


_STATISTICS = (
    r"(grand |sub-?)?totals?|sums?|means?|averages?|avg|median|sd|sem|st\.?d\.? ?(dev|ev)?\.?"
    r"|standard deviation|min(imum)?|max(imum)?|count|overall|summe|gesamt(ergebnis|summe)?"
    r"|ergebnis|mittelwert|durchschnitt|somme|moyenne|total général|suma|promedio|m[eé]dia|totale"
    r"|somma|soma|totaal|gemiddelde|итого|всего|среднее|合計|合计|总计|平均|平均值"
)
TOTAL_WORDS = rf"(?i)({_STATISTICS}):?"
# A subtotal names its track too, as in "Track 3 Total" or "Mean of 3".
_SUBTOTAL = rf"(?i)(.*\d\W+)?({_STATISTICS})(:?|\W+((of|for|track|cell)\W+)*\d+\W*)"
_TAIL_ROWS = 12  # rows
_MIN_ROWS = 10  # above a total that has no label


def without_totals(table: Table, keys: Iterable[int] = (), axes: Iterable[int] = ()) -> Table:
    """Leave out the rows of totals, whose numbers would pass for a cell's.

    They are the last rows, if named so; any row that is named so in one of the columns `keys`;
    and a last row that holds the sum or the mean of each of the columns `axes`.
    """
    last, is_total = table.rows.tail(_TAIL_ROWS), np.zeros(len(table.rows), bool)
    for _, cells in last.select_dtypes(exclude="number").items():
        text = trimmed(cells)
        named = text.str.fullmatch(TOTAL_WORDS, na=False) & ~text.duplicated(keep=False)
        closing = (named | text.isna())[::-1].cummin()[::-1]
        is_total[len(is_total) - len(last) :] |= (named & closing).to_numpy(bool)
    for column in keys:
        if table.rows[column].dtype.kind == "O":
            codes, distinct = pd.factorize(table.rows[column])
            named = trimmed(pd.Series(distinct)).str.fullmatch(_SUBTOTAL, na=False)
            if not named.all():
                is_total |= np.append(named.to_numpy(bool), False)[codes]
    table = table.without(is_total, "summary row")
    return table.without(_unlabelled_totals(table, list(axes)), "summary row")


def _unlabelled_totals(table: Table, axes: list[int]) -> Bools:
    is_total = np.zeros(len(table.rows), bool)
    if not axes or any(table.rows[axis].dtype.kind not in "iuf" for axis in axes):
        return is_total
    columns = [table.rows[axis].to_numpy(np.float64, na_value=np.nan) for axis in axes]
    start = max(len(is_total) - _TAIL_ROWS, 0)
    tail = start + np.flatnonzero(np.isfinite(columns[0][start:]))
    for count in (2, 1):  # a sum and a mean may both be there
        rows = tail[-count:]
        if len(rows) and rows[0] >= _MIN_ROWS and all(_hold_totals(c, rows) for c in columns):
            is_total[rows] = True
            break
    return is_total


def _hold_totals(values: Floats, rows: Ints) -> bool:
    """Tell whether each of the rows holds the sum or the mean of all that is above them."""
    above = values[: rows[0]]
    if not np.isfinite(total := above.sum()):
        above = above[np.isfinite(above)]
        total = above.sum()
    if len(above) < _MIN_ROWS:
        return False
    mean, sample = total / len(above), above[:: len(above) // 1000 + 1]
    close = np.ptp(sample) / 5000
    is_sum = np.isclose(values[rows], total, rtol=1e-5, atol=0) & (abs(total) > abs(sample).max())
    # The middle cell of a lattice is at the mean too, but in line with others.
    is_mean = (np.abs(values[rows] - mean) < close) & ~np.isin(values[rows], sample)
    return bool((is_sum | is_mean).all())
