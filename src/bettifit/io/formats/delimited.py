"""A delimited table, as trackers, spreadsheets and people write it."""

import csv
import re
import warnings
from collections.abc import Hashable
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any

import pandas as pd

from bettifit._utils.errors import InputError
from bettifit.data.units import UNITS, standard_unit
from bettifit.io.header import (
    Header,
    decimal_mark,
    find_header,
    header_by_shape,
    is_number,
    split_lines,
    trim_row,
)
from bettifit.io.limits import check_size
from bettifit.io.tables.columns import TIME_ROLES, parse_heading, unit_in
from bettifit.io.tables.dialects import PLAIN, Naming
from bettifit.io.tables.excluded_rows import TOTAL_WORDS
from bettifit.io.tables.table import BLANKS, Table, trimmed
from bettifit.io.text import Text
from bettifit.io.write import unescape_formulas

NAME = "table"
_ROWS_SAMPLED = 1000
_NUMBER_ROLES = {"x", "y", "z", "time", "angle", "frame"}
_CHARACTERS_SAMPLED = 100_000  # they settle the layout
_ID_ROLES = {"track", "parent_track", "detection", "parent_detection"}
_LABEL_ROLES = {"movie", "group", "condition", "cell_type", "length_unit", "time_unit"}
_NEEDED = {"x", "y", "z", "frame", "time", "date", "track", "angle", "movie"}
# Before 3.1, pandas may get the last digit of a float wrong unless it is asked not to.
_PANDAS = tuple(map(int, pd.__version__.split(".")[:2]))
_EXACT_FLOATS: dict[str, Any] = {"float_precision": "round_trip"} if _PANDAS < (3, 1) else {}
_MISSING = [*BLANKS, *map(str.upper, BLANKS), "NaN", "None"]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """A layout says how a table's cells are separated, and where its header and rows are."""

    separator: str
    padded: bool  # with spaces after separators
    decimal: str
    names: list[str]  # without a header, the columns' numbers from 1
    groups: list[str]  # where names repeat, what the row above the header calls each column
    above: int  # lines above the header
    start: int  # lines above the first row of data
    width: int  # cells in a row, counting the empty ones that trail it


def find_layout(source: str, lines: list[str], naming: Naming) -> Layout:
    """Work out the layout of a table of tracks from its first lines."""
    if (header := header_of_tracks(lines, naming)) is None:
        raise InputError(f"{source}: the file is empty. Export it again.")
    above, separator, has_names = header.line, header.separator, bool(header.names)
    records = split_lines([lines[above].lstrip("# "), *lines[above + 1 :]], separator)
    rows = [[cell.strip() for cell in row] for row in islice(records, _ROWS_SAMPLED)]
    width = max(map(len, rows))
    groups: list[str] = []
    if has_names:
        names = trim_row(rows.pop(0))
        if above and len(set(names)) < len(names):
            names, groups = _grouped(names, next(split_lines([lines[above - 1]], separator), []))
    else:
        names = [str(number + 1) for number in range(max(len(trim_row(row)) for row in rows))]
    roles = [heading.role for heading in naming.headings(names)]
    if labelled := has_names and bool(rows) and _labels_pairs(roles, rows[0]):
        groups = rows.pop(0)
    names, extra = _merge_header_rows(names, roles, rows) if has_names else (names, 0)
    numbers = [
        [row[column] for row in rows[extra:] if column < len(row)]
        for column, role in enumerate(roles)
        if role in _NUMBER_ROLES or not {"x", "y"} <= set(roles)
    ]
    return Layout(
        separator=separator,
        padded=any(f"{separator} " in line for line in lines),
        decimal=decimal_mark(numbers),
        names=names,
        groups=groups,
        above=above,
        start=above + has_names + labelled + extra,
        width=width,
    )


def header_of_tracks(lines: list[str], naming: Naming) -> Header | None:
    """Return the line that names the columns we need, or else the one above the numbers."""
    # A column's number would fit any line, and so says nothing of which is the header.
    by_name = {role: name for role, name in naming.columns.items() if not str(name).isdecimal()}
    naming = replace(naming, columns=by_name)

    def score(names: list[str]) -> tuple[int, int]:
        roles = {heading.role for heading in naming.headings(names)}
        needed = len(roles & {"x", "y"}) + bool(roles & TIME_ROLES)
        return needed, replace(naming, format=None).dialect(names) is not PLAIN

    header = find_header(lines, score, best=3)
    if header is None or (merit := score(header.names))[0] >= 2 or merit[1]:
        return header
    return header_by_shape(lines) or header


def _grouped(names: list[str], above: list[str]) -> tuple[list[str], list[str]]:
    """Read the row above a header, in which each label holds until the next."""
    labels = [cell.strip() for cell in above[: len(names)]]
    labels += [""] * (len(names) - len(labels))
    if sum(map(bool, labels)) < 2:
        return names, []
    named = [name or label for name, label in zip(names, labels, strict=True)]
    for column in range(1, len(labels)):
        labels[column] = labels[column] or labels[column - 1]
    return named, labels


def _labels_pairs(roles: list[str | None], row: list[str]) -> bool:
    """Tell whether the row below a header names each pair's cell, as in a pivot from pandas."""
    x, y = ([cell for role, cell in zip(roles, row, strict=False) if role == axis] for axis in "xy")
    return len(x) > 1 and x == y and len(set(x)) == len(x)


def _merge_header_rows(
    header: list[str], roles: list[str | None], rows: list[list[str]]
) -> tuple[list[str], int]:
    """Return the names with any units from the rows below, and how many such rows there are."""
    names = list(header)
    for count, row in enumerate(rows):
        cells = list(zip(roles, row, strict=False))
        under = dict(cells)
        x = under.get("x", "")
        if any(re.match(r"[-+.]?\d", cell) for role, cell in cells if role in _NUMBER_ROLES):
            return names, count
        if "x" not in roles and any(map(is_number, row)):
            return names, count
        if parse_heading(x).role == "x" or not any(row):
            continue
        if not (x == "" or x[0] in "([" or standard_unit(x) in UNITS or x == under.get("y")):
            return names, count
        for column, (role, cell) in enumerate(cells):
            unit = standard_unit(cell.strip("-"))
            measured = role in {"x", "y", "z", "time"} or ("x" not in roles and unit in UNITS)
            if unit and measured and not unit_in(names[column], role or ""):
                names[column] += f" ({unit})"
    return names, len(rows)


def recognises(path: Path) -> bool:
    """Accept any file, since text is what remains when no other format recognises it."""
    return not path.is_dir()


def read(path: Path, naming: Naming) -> dict[str, Table]:
    """Read a text file as a single table, whose sheet has no name."""
    return {"": read_text(Text.from_file(path), str(path), naming)}


def read_text(text: Text, source: str, naming: Naming) -> Table:
    """Read text as a table. `source` is what messages call it."""
    try:
        return _read_table(text, source, naming)
    except csv.Error as error:
        raise InputError(f"{source}: {error}. Look for a stray quotation mark.") from error


def _read_table(text: Text, source: str, naming: Naming) -> Table:
    with text.open() as stream:
        sample = stream.read(_CHARACTERS_SAMPLED) + stream.readline(_CHARACTERS_SAMPLED)
    sample = sample.removeprefix("\ufeff")
    if sample.startswith(("<?xml", "{")):
        raise InputError(f"{source}: this is XML or JSON, not a table. Export the tracks as CSV.")
    layout = find_layout(source, sample.split("\n"), naming)
    table = Table(
        rows=pd.DataFrame(columns=range(len(layout.names))),
        names=layout.names,
        groups=layout.groups,
        headings=naming.headings(layout.names),
        source=source,
        format=NAME,
        row_word="line",
        decimal=layout.decimal,
    )
    _check_cells(table, text, layout)
    try:
        table.rows = _read_rows(table, text, layout)
        _refuse_long_rows(table)
        _refuse_short_rows(table, text, layout)
    except InputError:
        if table.has_positions():
            raise
        table.rows = table.rows.head(0)  # its missing columns are the first thing to mend
    table.rows = table.rows.iloc[:, : len(layout.names)]
    if layout.start == layout.above > 0:
        table.notes.append(f"The rows begin at line {layout.start + 1}; those above are skipped.")
    elif layout.above:
        table.notes.append(f"The header is line {layout.above + 1}; the lines above are skipped.")
    if layout.decimal == ",":
        table.notes.append("Commas in numbers are read as decimal points.")
    return table


def _check_cells(table: Table, text: Text, layout: Layout) -> None:
    cells = text.lines * layout.width
    check_size(table.source, cells=cells)
    # Short rows are padded, so a small file could fill the memory. A real cell takes a byte.
    if cells > max(10 * text.size, 10_000_000):
        raise table.error(
            f"its widest row has {layout.width:,} cells, but most rows have few or none. "
            "Remove the empty rows and the stray separators."
        )


def _read_rows(table: Table, text: Text, layout: Layout) -> pd.DataFrame:
    """Read the cells as numbers where possible, but labels and awkward ids as they are spelled."""
    roles = dict(enumerate(heading.role for heading in table.headings))
    labels = [column for column, role in roles.items() if role in _LABEL_ROLES]
    types: dict[Hashable, str] = dict.fromkeys(labels, "str")
    rows = _parse(table.source, text, layout, types, labels)
    ids = [column for column, role in roles.items() if role in _ID_ROLES]
    if lossy := [column for column in ids if _is_lossy(rows[column])]:
        del rows
        rows = _parse(table.source, text, layout, types | dict.fromkeys(lossy, "str"), labels)
    for column in labels + ids:
        if rows[column].dtype.kind == "O":
            rows[column] = unescape_formulas(rows[column])
    return rows


def _parse(
    source: str, text: Text, layout: Layout, types: dict[Hashable, str], labels: list[int]
) -> pd.DataFrame:
    # pandas reads a plain file on several cores, but would miscount a title's stray quotes.
    file = None if layout.above else text.plain_file
    missing: Any = {c: [""] if c in labels else _MISSING for c in range(layout.width)}
    try:
        with (
            nullcontext(file) if file else text.open(skip=layout.start) as content,
            # A column of mixed types is ours to judge, and to report by line.
            warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning),
        ):
            rows = pd.read_csv(
                content,
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal,
                names=range(layout.width),
                dtype=types or None,
                skiprows=layout.start if file else 0,
                skipinitialspace=layout.padded,
                skip_blank_lines=False,  # keeps the line numbers true
                keep_default_na=False,
                na_values=missing,
                compression=None,
                **_EXACT_FLOATS,
            )
    except UnicodeDecodeError as error:
        raise InputError(f"{source}: it mixes encodings. Save it again as UTF-8.") from error
    except pd.errors.ParserError as error:
        unseen = 0 if file else layout.start
        cause = re.sub(r"line (\d+)", lambda match: f"line {int(match[1]) + unseen}", str(error))
        raise InputError(
            f"{source}: the rows do not form a table ({cause.split(': ')[-1].strip()}). "
            "Look there for a stray separator or quotation mark."
        ) from error
    return rows.set_axis(pd.RangeIndex(len(rows)) + layout.start + 1)


def _is_lossy(ids: "pd.Series[Any]") -> bool:
    """Tell whether ids may have merged as floats, as would 1.1 and 1.10, or huge ones."""
    if ids.dtype.kind == "f":
        return bool((((ids - ids.round()).abs() > 0) | (ids.abs() >= 2**53)).any())
    return ids.dtype == object


def _refuse_long_rows(table: Table) -> None:
    if table.rows.shape[1] == len(table.names):
        return
    beyond = table.rows.iloc[:, len(table.names) :].dropna(how="all")
    beyond = beyond.apply(trimmed).dropna(how="all")
    if len(beyond):
        raise InputError(
            f"{table.source}, line {beyond.index[0]}: more cells than the header's "
            f"{len(table.names)}. Look for a separator inside a value, or name every column."
        )


def _refuse_short_rows(table: Table, text: Text, layout: Layout) -> None:
    """Tell a cut-off row from one that ends in blanks, since pandas pads both alike."""
    if not table.names:
        return
    if len(table.candidates("x")) > 2:
        return  # each cell has columns of its own, which end where its track does
    used = (column for column, heading in enumerate(table.headings) if heading.role in _NEEDED)
    needed = 1 + max(used, default=0)
    suspects = dict.fromkeys(table.rows.index[table.rows[needed - 1].isna()], needed)
    # Unused cells may be left off, except from the last row, where it means a truncated file.
    last = table.rows.tail(1)
    suspects |= dict.fromkeys(last.index[last[len(table.names) - 1].isna()], len(table.names))
    if not suspects:
        return
    # Without quotes each line is a row, so those before the first suspect need no parsing.
    start = layout.start if text.quoted else min(suspects) - 1
    with text.open(skip=start) as stream:
        for line, cells in enumerate(split_lines(stream, layout.separator), start + 1):
            is_short = len(cells) < suspects.get(line, 0) and "".join(cells).strip()
            if is_short and not _is_title(trim_row(cells), last=line == table.rows.index[-1]):
                raise InputError(
                    f"{table.source}, line {line}: {layout.separator.join(cells)[:40]!r} has only "
                    f"{len(cells)} of {len(table.names)} cells. Complete or remove the row; "
                    "if the file was cut short, export it again."
                )


def _is_title(cells: list[str], *, last: bool) -> bool:
    """Tell whether a short row heads a block, as "Track 2" does, or holds totals."""
    if re.fullmatch(TOTAL_WORDS, cells[0]):
        return True
    return not last and len(cells) <= 2 and not is_number(cells[0])
