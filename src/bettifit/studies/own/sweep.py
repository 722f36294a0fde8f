"""The table of a parameter sweep: a row for each run, with its output and its parameters."""

import csv
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from bettifit.data.errors import InputError
from bettifit.data.tables import Table
from bettifit.io.text import numbered_lines

OUTPUT_NAMES = ("output", "file", "filename", "folder", "directory", "path")
BOOKKEEPING = re.compile(
    r"(unnamed\d+|index|(random)?seed|(run|sim|simulation|replicate|rep)?(id|no|number)?)"
)
MOST_RUNS = 1_000_000


def read_sweep(path: Path, outputs: Path, parameters: Sequence[str] | None) -> pd.DataFrame:
    """A column for each parameter, indexed by the path of each run's output."""
    table = _table(path)
    lowered = [name.lower() for name in table.names]
    where = next(lowered.index(name) for name in OUTPUT_NAMES if name in lowered)
    names = table.text(where)
    table.refuse(where, names.isna(), "is blank. Name the run's output, or remove the row.")
    table.refuse(where, names.duplicated(), "is listed twice. Keep one row for each output.")
    files = [outputs / name.replace("\\", "/") for name in names]
    if not any(file.exists() for file in files):
        raise table.error(f"none of its outputs exist, such as {files[0]}. Set `outputs`.")
    if parameters is None:
        parameters = [
            name
            for column, name in enumerate(table.names)
            if not BOOKKEEPING.fullmatch(re.sub(r"[ _:.-]", "", name.lower()))
            and table.text(column).str.match(r"[-+−]?[.,]?\d").any()  # words alone are notes
            and name.lower() not in OUTPUT_NAMES
        ]
    columns = {}
    for name in parameters:
        if table.names.count(name) != 1:
            raise table.error(f"one column must be called {name!r}. It has {table.names}.")
        column = table.names.index(name)
        columns[name] = table.numbers(column)
        table.refuse(column, np.isnan(columns[name]), "is blank. Give every run its value.")
    return pd.DataFrame(columns, index=pd.Index(files))


def _table(path: Path) -> Table:
    """Whichever separator gives a header with a column of outputs."""
    try:
        lines = dict(numbered_lines(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from error
    for separator in ",;\t":
        try:
            records = list(csv.reader(lines.values(), delimiter=separator, skipinitialspace=True))
        except csv.Error as error:
            raise InputError(f"{path}: {error}. Look for a stray quotation mark.") from error
        rows = {n: row for n, row in zip(lines, records, strict=False) if "".join(row).strip()}
        for line, row in rows.items():
            header = [cell.strip() for cell in row]
            if len(header) > 1 and {cell.lower() for cell in header} & set(OUTPUT_NAMES):
                below = {n: cells for n, cells in rows.items() if n > line}
                return _checked(path, header, below, separator)
    raise InputError(
        f"{path}: no column names the runs' outputs. Give a CSV file with a column `output`, and "
        "one for each parameter."
    )


def _checked(path: Path, header: list[str], rows: dict[int, list[str]], separator: str) -> Table:
    if not 0 < len(rows) <= MOST_RUNS:
        raise InputError(f"{path}: this lists {len(rows):,} runs. List 1 to {MOST_RUNS:,}.")
    for line, row in rows.items():
        if "".join(row[len(header) :]).strip():
            raise InputError(f"{path}, line {line}: this has more cells than the header. Mend it.")
    even = [(row + [""] * len(header))[: len(header)] for row in rows.values()]
    cells = pd.DataFrame(even, index=list(rows))
    commas = separator != "," and cells.stack().str.fullmatch(r"-?\d+,\d+").any()
    return Table(
        rows=cells, names=header, source=str(path), row_word="line", decimal="," if commas else "."
    )
