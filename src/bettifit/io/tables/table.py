"""A table on its way to becoming tracks: its columns by role, and its cells as numbers."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.errors import InputError
from bettifit._utils.wording import as_options
from bettifit.data.units import MICROMETRES, standard_unit
from bettifit.io.options import ReadOptions
from bettifit.io.tables.columns import Heading, parse_heading

BLANKS = ["", "na", "n/a", "#n/a", "<na>", "nan", "nat", "none", "null"]
# What else is written in place of a position or an id.
MISSING_WORDS = (
    r"[-–—?.*/ø∅]+|#?n\.?/?[adv]\.?|k\.a\.|nil|missing|lost|undefined|indeterminate|\[\]"
)
THOUSANDS = r"[-+]?[1-9]\d{0,2},\d{3}"


@dataclass(kw_only=True)
class Table:
    """Rows as a reader found them, and a record of what is decided about them."""

    rows: pd.DataFrame  # columns are numbered from 0; the index is what messages call each row
    names: list[str]
    headings: list[Heading] = field(default_factory=list)  # from the names, unless given
    groups: list[str] = field(default_factory=list)  # what a row above the header calls each column
    fixed_roles: frozenset[str] = frozenset()  # those that the user or the format has settled
    options: ReadOptions = field(default_factory=ReadOptions)
    source: str = "the data frame"
    format: str = "dataframe"
    row_word: str = "row"
    decimal: str = "."
    links: Ints | None = None  # (n, 2) places in `rows`, the earlier detection first
    length_unit: str | None = None  # these three as the file states them, outside its columns
    time_unit: str | None = None
    interval: float | None = None
    default_length_unit: str | None = None  # the format's, where nobody states one
    pixel_size: Sequence[float] | None = None  # the calibration that the positions already have
    movie_columns: tuple[int, ...] = ()  # the columns that tell its movies apart
    block: str | None = None  # the name of a column by which the user groups the wells
    labels: dict[str, str] = field(default_factory=dict)  # these two as in `Reading`
    shifted_to_origin: bool = False
    raster_order: bool = False  # the cells of each image are listed from top to bottom
    notes: list[str] = field(default_factory=list)
    left_out: dict[str, int] = field(default_factory=dict)
    id_cache: dict[int, tuple[Ints, NDArray[Any]]] = field(default_factory=dict, init=False)

    def __post_init__(self) -> None:
        self.headings = self.headings or [parse_heading(name) for name in self.names]

    @classmethod
    def from_columns(
        cls,
        columns: Mapping[str, ArrayLike],
        *,
        source: str,
        length_unit: str | None = None,
        time_unit: str | None = None,
        interval: float | None = None,
        pixel_size: Sequence[float] | None = None,
        links: ArrayLike | None = None,
        notes: Iterable[str] = (),
        left_out: Mapping[str, int] | None = None,
    ) -> "Table":
        """Make a table from arrays by role: `x`, `y`, `frame` or `time`, and any other of `ROLES`.

        Given `links`, cells are the unbranched chains of that graph, cut too where `track`
        changes; `track` then only names them, and without it each linked family is numbered.
        """
        time_unit = standard_unit(time_unit)
        table = cls(
            rows=pd.DataFrame(dict(enumerate(map(np.asarray, columns.values()))), copy=False),
            names=list(columns),
            headings=[Heading(role) for role in columns],
            fixed_roles=frozenset(["movie", "track"]),
            source=source,
            row_word="detection",
            links=None if links is None else np.asarray(links, np.int64).reshape(-1, 2),
            length_unit=standard_unit(length_unit),
            time_unit=None if time_unit == "frame" else time_unit,
            interval=interval,
            pixel_size=pixel_size,
            notes=list(notes),
            left_out={reason: rows for reason, rows in (left_out or {}).items() if rows},
        )
        table.rows.index += 1
        if interval is not None and not 0 < interval < np.inf:
            raise table.error(f"it gives {interval} as the time between frames. Export it again.")
        if table.links is not None and ((table.links < 0) | (table.links >= len(table.rows))).any():
            raise table.error("a link leads to a detection that is not there. Export it again.")
        return table

    @classmethod
    def from_dataframe(cls, df: pd.DataFrame) -> "Table":
        """Make a table from a data frame, whose named index levels count as columns."""
        if not isinstance(df, pd.DataFrame):
            raise InputError(f"Need a pandas DataFrame; got {type(df).__name__}.")
        # trackpy, among others, may keep `frame` in the index, or both there and in a column.
        levels = [name for name in df.index.names if name is not None and name not in df.columns]
        df = df.reset_index(levels) if levels else df
        names, groups = list(map(str, df.columns)), []
        if df.columns.nlevels > 1:  # as from a pivot: one level names the axes, the rest the cells
            parts = [[str(part) for part in column if part != ""] for column in df.columns]
            names = [max(each or [""], key=lambda p: bool(parse_heading(p).role)) for each in parts]
            groups = [
                " ".join(part for part in each if part != name)
                for each, name in zip(parts, names, strict=True)
            ]
        return cls(rows=df.set_axis(range(df.shape[1]), axis=1), names=names, groups=groups)

    def take(self, rows: Ints) -> "Table":
        """Return some of the rows, with the links among them and a copy of the record."""
        links = self.links
        if links is not None:
            place = np.full(len(self.rows), -1)
            place[rows] = np.arange(len(rows))
            links = place[links]
            links = links[(links >= 0).all(axis=1)]
        return replace(
            self,
            rows=self.rows.take(rows),
            links=links,
            notes=list(self.notes),
            left_out=dict(self.left_out),
        )

    def without(self, unwanted: Bools, reason: str) -> "Table":
        """Return the table less some rows, which are counted as left out."""
        if not unwanted.any():
            return self
        rest = self.take(np.flatnonzero(~unwanted))
        rest.left_out[reason] = self.left_out.get(reason, 0) + int(unwanted.sum())
        return rest

    def add(self, role: str, name: str, cells: ArrayLike, unit: str | None = None) -> None:
        """Append a column that has been worked out."""
        self.rows = self.rows.copy(deep=False)
        self.rows[len(self.names)] = np.asarray(cells)
        self.names, self.headings = [*self.names, name], [*self.headings, Heading(role, 0, unit)]

    def release(self, *columns: int | None) -> None:
        """Let go of columns that have been read: memory is much faster to reuse than to get."""
        self.rows = self.rows.drop(columns=[column for column in columns if column is not None])

    def has_positions(self) -> bool:
        """Tell whether some column may be x and some column y."""
        return bool(self.candidates("x") and self.candidates("y"))

    def candidates(self, role: str) -> list[int]:
        """Return the columns whose names suit a role, best first."""
        columns = [column for column, heading in enumerate(self.headings) if heading.role == role]
        return sorted(columns, key=lambda column: self.headings[column].rank)

    def choose(self, role: str) -> int | None:
        """Return the one column that has a role, or None. Refuse two with an equal claim."""
        if not (candidates := self.best_candidates(role)):
            return None
        best, *others = candidates
        if others:
            raise self.error(
                f"both {self.names[best]!r} and {self.names[others[0]]!r} could be the "
                f"{role} column. Remove or rename the one that is not."
            )
        return best

    def best_candidates(self, role: str) -> list[int]:
        """Return the columns with the best claim to a role, less those that repeat another."""
        ranked = self.candidates(role)
        ranked = [c for c in ranked if self.headings[c].rank == self.headings[ranked[0]].rank]
        if len(ranked) < 2:
            return ranked
        # Of several kinds of object in one table, take the kind that was tracked.
        tracked = {self.groups[c] for c in self.candidates("track") if c < len(self.groups)}
        ranked = [
            c for c in ranked if c < len(self.groups) and {self.groups[c]} == tracked
        ] or ranked
        in_pixels = self.options.get("pixel_size") is not None
        if role in ("x", "y", "z"):
            ranked.sort(key=lambda column: (self.headings[column].unit in MICROMETRES) == in_pixels)
        best, *others = ranked
        return [best, *(other for other in others if not self._say_the_same(role, best, other))]

    def _say_the_same(self, role: str, one: int, other: int) -> bool:
        """Tell whether two columns are copies, or differ only in units or in how they count."""
        if self.rows[one].equals(self.rows[other]):
            return True
        pairs = self.rows[[one, other]].dropna(how="all")
        if role not in ("x", "y", "z"):
            pairs = pairs.drop_duplicates()
            return len(pairs) > 1 and pairs[one].is_unique and pairs[other].is_unique
        pairs = pairs.apply(pd.to_numeric, errors="coerce").replace([np.inf, -np.inf], np.nan)
        if self.headings[one].unit == self.headings[other].unit or pairs.nunique().min() < 3:
            return bool(len(pairs.dropna()) and (pairs.diff(axis=1)[other].dropna() == 0).all())
        return bool(abs(pairs[one].corr(pairs[other])) > 0.9999)

    def note_choice(self, role: str, column: int) -> None:
        """Record which other columns could have had a role."""
        chosen = self.names[column]
        for other in self.candidates(role):
            if self.names[other] != chosen:
                self.notes.append(f"The {role} column is {chosen!r}, not {self.names[other]!r}.")
            elif other != column and self.groups and self.groups[other] != self.groups[column]:
                self.notes.append(f"The {role} column is that of {self.groups[column]!r}.")

    def text(self, column: int) -> "pd.Series[str]":
        """Return a column's cells as trimmed text, which is missing where they are blank."""
        return trimmed(self.rows[column])

    def numbers(self, column: int) -> Floats:
        """Return a column's cells as finite numbers, with NaN where they are blank."""
        cells = self.rows[column]
        if cells.dtype.kind not in "iuf":
            cells = self._parse(column)
        values: Floats = cells.to_numpy(np.float64, na_value=np.nan)
        self.refuse(column, np.isinf(values), "is infinite. Correct it, or leave the cell blank.")
        return values

    def coordinates(self, column: int) -> Floats:
        """Turn a column of positions into numbers, with NaN for each that is blank or infinite."""
        cells = self.rows[column]
        if cells.dtype.kind not in "iuf":
            cells = self._parse(column, nothing=MISSING_WORDS)
        values: Floats = cells.to_numpy(np.float64, na_value=np.nan)
        if lost := np.isinf(values).any():
            values = np.where(np.isinf(values), np.nan, values)
        if lost or self.rows[column].dtype != np.float64:
            self.rows = self.rows.copy(deep=False)
            self.rows[column] = values
        return values

    def _parse(self, column: int, nothing: str = "") -> "pd.Series[Any]":
        text = self.text(column).str.normalize("NFKC").str.replace("−", "-")
        if nothing:
            text = text.mask(text.str.fullmatch(nothing, case=False, na=False))
        if self.decimal == ",":
            # A point then marks thousands. Swapping the two makes such a cell fail below.
            swapped = text.str.translate(str.maketrans(",.", ".,"))
            text = swapped.where(self.rows[column].map(lambda cell: isinstance(cell, str)), text)
        values = pd.to_numeric(text, errors="coerce")
        unread = values.isna() & text.notna()
        if self.decimal == "." and unread.any():
            self.refuse(
                column,
                unread & (unread.cumsum() == 1) & text.str.fullmatch(THOUSANDS, na=False),
                "has a comma that could mark decimals or thousands. Save numbers with a decimal "
                "point and no thousands separator.",
            )
        self.refuse(
            column,
            unread,
            f"is not a number. Write it like 1234{self.decimal}5, or leave the cell blank.",
        )
        return values

    def refuse(self, column: int, faulty: Any, complaint: str) -> None:
        """Raise an error that quotes the first faulty cell of a column, if there is one."""
        if faulty.any():
            row = int(np.argmax(faulty))
            cell = self.rows[column].iloc[row]
            quoted = "the cell" if pd.isna(cell) else repr(str(cell)[:40])
            raise InputError(
                f"{self.source}, {self.row_word} {self.rows.index[row]}: "
                f"{quoted} in column {self.names[column]!r} {complaint}"
            )

    @property
    def given_columns(self) -> dict[str, str]:
        """Return the columns that the user named, by role."""
        return {role: name or "" for role, name in (self.options.get("columns") or {}).items()}

    def advice(self, **columns: str) -> str:
        """Spell the options that name these columns, with those that the user already gave."""
        return as_options(columns=self.given_columns | columns)

    def option_name(self, column: int) -> str:
        """Return what an option must call a column: its name, or its number if that is unclear."""
        name = self.names[column].strip()
        return name if name and self.names.count(self.names[column]) == 1 else str(column + 1)

    def error(self, message: str) -> InputError:
        """Return an error whose message begins with the table's source."""
        return InputError(f"{self.source}: {message}")


def as_text(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Return cells as text. Missing ones stay missing, which `astype` ensures only in pandas 3."""
    return cells.astype("str").mask(cells.isna())


def trimmed(cells: "pd.Series[Any]") -> "pd.Series[str]":
    """Return cells as text without outer spaces. Those that spell a blank become missing."""
    text = as_text(cells).str.strip()
    return text.mask(text.str.lower().isin(BLANKS))
