"""A delimited table, as trackers, spreadsheets and people write it."""

import csv
import re
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas as pd

from bettifit.data.columns import parse_heading
from bettifit.data.errors import InputError
from bettifit.data.tables import Table, trimmed
from bettifit.data.units import UNITS, standard_unit
from bettifit.io.text import open_text

NAME = "table"
MAX_ROWS = 20_000_000
_HEADER_WITHIN = 100  # lines
_SAMPLE = 100_000  # characters that settle the layout
_THOUSANDS = r"[1-9]\d{0,2},\d{3}"
_NUMBER_ROLES = {"x", "y", "z", "time", "angle", "frame"}


@dataclass(frozen=True, kw_only=True)
class _Layout:
    separator: str
    decimal: str
    names: list[str]
    above: int  # lines above the header
    start: int  # lines above the first row of data
    width: int  # cells in a row, counting the empty ones that trail it


def recognises(path: Path) -> bool:
    return path.exists() and not path.is_dir()


def read(path: Path) -> Table:
    try:
        return _read_table(path, open_text(path))
    except csv.Error as error:
        raise InputError(f"{path}: {error}. Look for a stray quotation mark.") from error


def _read_table(path: Path, text: IO[str]) -> Table:
    sample = (text.read(_SAMPLE) + text.readline(_SAMPLE)).removeprefix("\ufeff")
    if sample.startswith(("<?xml", "{")):
        raise InputError(f"{path}: this is XML or JSON, not a table. Export the tracks as CSV.")
    layout = _find_layout(path, sample.split("\n"))
    table = Table(
        rows=pd.DataFrame(columns=range(len(layout.names))),
        names=layout.names,
        source=str(path),
        format=NAME,
        row_word="line",
        decimal=layout.decimal,
    )
    if not (table.candidates("x") and table.candidates("y")):
        return table  # to be refused for its missing column, whatever its rows are like
    table.rows = _parse(path, text, layout)
    if ids := [column for column in table.candidates("track") if _is_lossy(table.rows[column])]:
        table.rows = _parse(path, text, layout, dtype=dict.fromkeys(ids, "str"))
    _refuse_long_rows(table)
    _refuse_short_rows(table, text, layout)
    table.rows = table.rows.iloc[:, : len(layout.names)]
    if layout.above:
        table.notes.append(f"The header is line {layout.above + 1}; the lines above are skipped.")
    if layout.decimal == ",":
        table.notes.append("Commas in numbers are read as decimal points.")
    return table


def _records(lines: Iterable[str], separator: str) -> Iterator[list[str]]:
    lines = map(str.strip, lines) if separator == " " else lines
    return csv.reader(lines, delimiter=separator, skipinitialspace=True)


def _find_layout(path: Path, lines: list[str]) -> _Layout:
    above, separator = _find_header(path, lines[:_HEADER_WITHIN])
    records = _records([lines[above].lstrip("# "), *lines[above + 1 :]], separator)
    header, *rows = ([cell.strip() for cell in record] for record in records)
    width = max(map(len, [header, *rows]))
    while header and not header[-1]:
        header.pop()
    names, extra = _merge_header_rows(header, rows)
    numbers = {
        name: [row[column] for row in rows[extra:] if column < len(row)]
        for column, name in enumerate(names)
        if parse_heading(name).role in _NUMBER_ROLES
    }
    return _Layout(
        separator=separator,
        decimal=_decimal_mark(path, numbers),
        names=names,
        above=above,
        start=above + 1 + extra,
        width=width,
    )


def _find_header(path: Path, lines: list[str]) -> tuple[int, str]:
    """The first line that names the columns we need, or comes closest, and its separator."""

    def merit(choice: tuple[int, str]) -> tuple[int, bool, bool]:
        line, separator = lines[choice[0]], choice[1]
        roles = {parse_heading(cell).role for cell in next(_records([line], separator))}
        needed = len(roles & {"x", "y"}) + bool(roles & {"frame", "time", "date"})
        return needed, separator != " ", not line.startswith("#")

    choices = [
        (number, separator)
        for number, line in enumerate(lines)
        if line.strip("# \t")
        for separator in [mark for mark in ",;\t|" if mark in line] or " "
    ]
    if not choices:
        raise InputError(f"{path}: the file is empty. Export it again.")
    return max(choices, key=merit)


def _merge_header_rows(header: list[str], rows: list[list[str]]) -> tuple[list[str], int]:
    """The names with the units from any row below them, and how many rows the header goes on."""
    names = list(header)
    roles = [parse_heading(name).role for name in header]
    for count, row in enumerate(rows):
        under = dict(zip(roles, row, strict=False))
        x = under.get("x", "")
        if any(re.match(r"[-+.]?\d", under.get(role, "")) for role in _NUMBER_ROLES):
            return names, count
        if parse_heading(x).role == "x" or not any(row):
            continue
        if not (x == "" or x[0] in "([" or standard_unit(x) in UNITS or x == under.get("y")):
            return names, count
        for column, (role, cell) in enumerate(zip(roles, row, strict=False)):
            unit = standard_unit(cell.strip("-"))
            if unit and role in {"x", "y", "z", "time"} and not parse_heading(names[column]).unit:
                names[column] += f" ({unit})"
    return names, len(rows)


def _decimal_mark(path: Path, columns: dict[str, list[str]]) -> str:
    def matching(pattern: str, cells: Iterable[str]) -> list[str]:
        return list(filter(re.compile("[-+]?" + pattern).fullmatch, cells))

    every = [cell for cells in columns.values() for cell in cells]
    commas = matching(r"\d*,\d+([eE].*)?", every)
    if len(commas) <= len(matching(r"\d*\.\d+([eE].*)?", every)):
        return "."
    if commas == matching(_THOUSANDS, commas):
        for name, cells in columns.items():
            if (grouped := matching(_THOUSANDS, cells)) and matching(r"\d{1,3}", cells):
                raise InputError(
                    f"{path}: the comma of {grouped[0]!r} in column {name!r} could mark decimals "
                    "or thousands. Save numbers with a decimal point and no thousands separator."
                )
    return ","


def _rewind(text: IO[str], layout: _Layout) -> IO[str]:
    text.seek(0)
    for _ in range(layout.start):
        text.readline()
    return text


def _parse(path: Path, text: IO[str], layout: _Layout, **options: Any) -> pd.DataFrame:
    try:
        # A column of mixed types is ours to judge, and to report by line.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            rows: pd.DataFrame = pd.read_csv(
                _rewind(text, layout),
                sep=r"\s+" if layout.separator == " " else layout.separator,
                decimal=layout.decimal,
                names=range(layout.width),
                skipinitialspace=True,
                skip_blank_lines=False,  # keeps the line numbers true
                nrows=MAX_ROWS + 1,
                **options,
            )
    except pd.errors.ParserError as error:
        cause = re.sub(
            r"line (\d+)", lambda found: f"line {int(found[1]) + layout.start}", str(error)
        )
        raise InputError(
            f"{path}: the rows do not form a table ({cause.split(': ')[-1].strip()}). "
            "Look there for a stray separator or quotation mark."
        ) from error
    if len(rows) > MAX_ROWS:
        raise InputError(f"{path}: has over the limit of {MAX_ROWS:,} rows. Export fewer frames.")
    return rows.set_axis(pd.RangeIndex(len(rows)) + layout.start + 1)


def _is_lossy(ids: "pd.Series[Any]") -> bool:
    """Whether reading ids as floats may have merged some, such as 1.1 and 1.10, or huge ones."""
    if ids.dtype.kind == "f":
        return bool(((ids % 1 > 0) | (ids.abs() >= 2**53)).any())
    return ids.dtype == object


def _refuse_long_rows(table: Table) -> None:
    beyond = table.rows.iloc[:, len(table.names) :].dropna(how="all")
    beyond = beyond.apply(trimmed).dropna(how="all")
    if len(beyond):
        raise InputError(
            f"{table.source}, line {beyond.index[0]}: more cells than the header's "
            f"{len(table.names)}. Look for a separator inside a value, or name every column."
        )


def _refuse_short_rows(table: Table, text: IO[str], layout: _Layout) -> None:
    """Tell a cut-off row from one that ends in blanks, since pandas pads both alike."""
    needed = 1 + max(column for column, heading in enumerate(table.headings) if heading.role)
    suspects = dict.fromkeys(table.rows.index[table.rows[needed - 1].isna()], needed)
    # Unused cells may be left off, except from the last row, where it means a truncated file.
    last = table.rows.tail(1)
    suspects |= dict.fromkeys(last.index[last[len(table.names) - 1].isna()], len(table.names))
    records = _records(_rewind(text, layout), layout.separator) if suspects else ()
    for line, cells in enumerate(records, layout.start + 1):
        if len(cells) < suspects.get(line, 0) and "".join(cells).strip():
            raise InputError(
                f"{table.source}, line {line}: {layout.separator.join(cells)[:40]!r} has only "
                f"{len(cells)} of {len(table.names)} cells. Complete or remove the row; "
                "if the file was cut short, export it again."
            )
