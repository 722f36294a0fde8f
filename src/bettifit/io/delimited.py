"""A delimited table, as trackers, spreadsheets and people write it."""

import csv
import re
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import pandas as pd

from bettifit.data.columns import parse_heading
from bettifit.data.errors import InputError
from bettifit.data.tables import Table
from bettifit.data.units import UNITS, standard_unit
from bettifit.io.text import open_text

MAX_ROWS = 20_000_000
_HEADER_WITHIN = 100  # lines
_SAMPLE_CHARACTERS = 1_000_000
_SEPARATORS = [",", ";", "\t", "|", " "]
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
    text = open_text(path)
    layout = _find_layout(path, text.read(_SAMPLE_CHARACTERS).removeprefix("\ufeff").split("\n"))
    table = Table(
        rows=pd.DataFrame(columns=range(len(layout.names))),
        names=layout.names,
        source=str(path),
        format="table",
        row_word="line",
        decimal=layout.decimal,
    )
    if not (table.candidates("x") and table.candidates("y")):
        return table  # to be refused for its missing column, whatever its rows are like
    table.rows = _parse(path, text, layout)
    if ids := [column for column in table.candidates("track") if _is_lossy(table.rows[column])]:
        table.rows = _parse(path, text, layout, dtype=dict.fromkeys(ids, "str"))
    _refuse_ragged_rows(table, text, layout)
    table.rows = table.rows.iloc[:, : len(layout.names)]
    if layout.above:
        table.notes.append(f"The header is line {layout.above + 1}; the lines above are skipped.")
    if layout.decimal == ",":
        table.notes.append("Commas in numbers are read as decimal points.")
    return table


def _split(line: str, separator: str) -> list[str]:
    line = line[: csv.field_size_limit()]
    line = " ".join(line.split()) if separator == " " else line
    cells = next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    return [cell.strip() for cell in cells]


def _find_layout(path: Path, lines: list[str]) -> _Layout:
    def roles_named(choice: tuple[int, str]) -> tuple[int, int, int]:
        cells = _split(lines[choice[0]], choice[1])
        roles = {parse_heading(cell).role for cell in cells}
        return len(roles & {"x", "y"}), len(roles & (_NUMBER_ROLES | {"track"})), 0

    filled = [number for number, line in enumerate(lines[:_HEADER_WITHIN]) if line.strip()]
    if not filled:
        raise InputError(f"{path}: the file is empty. Export it again.")
    above, separator = max(((n, s) for n in filled for s in _SEPARATORS), key=roles_named)
    header = _split(lines[above].lstrip("# ") if separator == " " else lines[above], separator)
    rows = [_split(line, separator) for line in lines[above + 1 : above + 2000]]
    names, extra = _merge_header_rows(header, rows)
    numeric = [c for c, name in enumerate(names) if parse_heading(name).role in _NUMBER_ROLES]
    cells = [row[c] for row in rows[extra:] for c in numeric if c < len(row)]
    return _Layout(
        separator=separator,
        decimal=_decimal_mark(path, cells),
        names=names,
        above=above,
        start=above + 1 + extra,
        width=max(len(row) for row in [names, *rows]),
    )


def _merge_header_rows(header: list[str], rows: list[list[str]]) -> tuple[list[str], int]:
    """The names with the units from any row below them, and how many rows the header goes on."""
    names = list(header)
    roles = [parse_heading(name).role for name in header]
    for count, row in enumerate(rows):
        under = dict(zip(roles, row, strict=False))
        x = under.get("x", "")
        if any(re.match(r"[-+.]?\d", cell) for cell in row):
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


def _decimal_mark(path: Path, cells: list[str]) -> str:
    commas = [cell for cell in cells if re.fullmatch(r"[-+]?\d*,\d+([eE][-+]?\d+)?", cell)]
    points = [cell for cell in cells if re.fullmatch(r"[-+]?\d*\.\d+([eE][-+]?\d+)?", cell)]
    return "," if len(commas) > len(points) else "."


def _parse(path: Path, text: IO[str], layout: _Layout, **options: Any) -> pd.DataFrame:
    text.seek(0)
    for _ in range(layout.start):
        text.readline()
    try:
        # A column of mixed types is ours to judge, and to report by line.
        with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
            rows: pd.DataFrame = pd.read_csv(
                text,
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


def _refuse_ragged_rows(table: Table, text: IO[str], layout: _Layout) -> None:
    pass
