"""A simulator's outputs, or measurements of the same things: rows of features, in groups."""

import hashlib
import math
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.errors import InputError
from bettifit.bank import fingerprint
from bettifit.io.tables.columns import bare_name, is_condition_name
from bettifit.io.tables.table import Table
from bettifit.io.value_tables import column_key, read_value_table
from bettifit.studies.calibrate.totals import (
    CLOCK,
    COUNTER,
    ID,
    RUN,
    SAMPLE,
    is_numeric,
    tidied,
    without_summaries,
)

FILE = "observed file"  # the label that tells several apart


@dataclass(frozen=True, kw_only=True, eq=False)
class OutputGroup:
    """The runs at one value of the parameter."""

    name: str
    value: float  # NaN where it is unknown
    runs: list[Floats]  # each (rows, features)

    @property
    def rows(self) -> int:
        """The number of rows in all the group's runs."""
        return sum(map(len, self.runs))

    def column(self, feature: int) -> Floats:
        """Return one feature's values in all the runs."""
        return np.concatenate([run[:, feature] for run in self.runs])

    def mean(self, feature: int) -> float:
        """Return the mean of one feature, leaving out missing values."""
        return float(pd.Series(self.column(feature)).mean())


@dataclass(frozen=True, kw_only=True, eq=False)
class Outputs:
    """Rows of features, each with its run and its parameter. A run's rows are in order of time."""

    source: str
    features: pd.DataFrame  # numbers, NaN where missing
    unchosen: pd.DataFrame  # the columns that would be features, had the user not chosen others
    runs: Ints  # a number for each row
    values: Floats  # of the parameter; NaN where it is unknown
    samples: Sequence[str]  # the name of each row's group, or ""
    times: Floats  # NaN where unknown
    labels: pd.DataFrame  # the text of the columns that may tell conditions or replicates apart
    clock: str = ""  # the column that held the times
    notes: tuple[str, ...] = ()
    # With several parameters, each of the `values` is only a key to their values here.
    points: Mapping[float, Mapping[str, float]] = field(default_factory=dict)

    @classmethod
    def of_runs(
        cls,
        source: str,
        runs: Sequence[pd.DataFrame],
        values: Sequence[float] | float = np.nan,
        clock: str | None = None,
    ) -> "Outputs":
        """Join a table for each run. Unless the `clock` is named, it is looked for."""
        number = np.repeat(np.arange(len(runs)), list(map(len, runs)))
        known = np.broadcast_to(np.asarray(values, np.float64), len(runs))[number]
        table = pd.concat(runs, ignore_index=True)
        if clock is None:
            clocks = (n for n in map(str, table) if _is_clock(n, table[n].to_numpy(), known))
            clock = next(clocks, "")
        timed = clock in table
        times = table.pop(clock).to_numpy() if timed else np.full(len(table), np.nan)
        # A model may echo its parameter, which is no measurement.
        table = table.loc[:, ~table.eq(known, axis=0).all()]
        outputs = cls(
            source=source,
            features=table,
            unchosen=table[[]],
            runs=number,
            values=known,
            samples=[""] * len(number),
            times=times,
            labels=pd.DataFrame(index=table.index),
            clock=clock if timed else "",
        )
        return outputs.take(np.lexsort([times, number]))

    @classmethod
    def joined(cls, parts: Sequence["Outputs"], training: "Outputs") -> "Outputs":
        """Join several files as more runs of the same groups, with the training table's names."""
        firsts = np.cumsum([0, *(part.runs.max() + 1 for part in parts)])

        def stacked(tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
            renamed = (t.rename(columns=lambda n: training.any_column(n) or n) for t in tables)
            return pd.concat(renamed, ignore_index=True)

        sources = [Path(part.source).name for part in parts]
        if len(set(sources)) < len(sources):
            sources = [f"observation {number}" for number in range(1, len(parts) + 1)]
        labels = [part.labels.assign(**{FILE: k}) for part, k in zip(parts, sources, strict=True)]
        return cls(
            labels=pd.concat(labels, ignore_index=True).astype("string"),
            source=parts[0].source + (" and the others" if len(parts) > 1 else ""),
            features=stacked(part.features for part in parts),
            unchosen=stacked(part.unchosen for part in parts),
            runs=np.concatenate([part.runs + k for part, k in zip(parts, firsts, strict=False)]),
            values=np.concatenate([part.values for part in parts]),
            samples=[name for part in parts for name in part.samples],
            times=np.concatenate([part.times for part in parts]),
            clock=training.clock if all(part.clock == training.clock for part in parts) else "",
            notes=tuple(note for part in parts for note in part.notes),
        )

    def take(self, rows: Ints) -> "Outputs":
        """Return the outputs in these rows."""
        return replace(
            self,
            features=self.features.take(rows).reset_index(drop=True),
            unchosen=self.unchosen.take(rows).reset_index(drop=True),
            runs=self.runs[rows],
            values=self.values[rows],
            samples=[self.samples[row] for row in rows],
            times=self.times[rows],
            labels=self.labels.take(rows).reset_index(drop=True),
        )

    def groups(self, features: Sequence[str], *, named: bool = False) -> list[OutputGroup]:
        """Split the rows by the parameter's value and, if `named`, by sample.

        Unless they are `named`, groups in which every value is missing are dropped.
        """
        table, samples = self.features[list(features)].to_numpy(), np.array(self.samples)
        keys = pd.DataFrame({"sample": samples if named else "", "value": self.values})
        groups = []
        for _, members in keys.groupby(list(keys), dropna=False, sort=not named):
            (sample, value), rows = members.iloc[0], members.index.to_numpy()
            runs = np.split(table[rows], np.flatnonzero(np.diff(self.runs[rows])) + 1)
            name = ", ".join(filter(None, [sample, self._name_of(value)]))
            if named or not np.isnan(table[rows]).all():
                groups.append(OutputGroup(name=name or "observed", value=float(value), runs=runs))
        return groups

    def _name_of(self, value: float) -> str:
        if value in self.points:
            return ", ".join(f"{name} = {x:.12g}" for name, x in self.points[value].items())
        return "" if np.isnan(value) else f"{value:.12g}"

    def digests(self) -> list[str]:
        """Return digests of the first 1, 2, 4... rows of each column at each value.

        So more rows keep them all, and so does another choice of features.
        """
        unchosen = self.unchosen.drop(columns=self.names, errors="ignore")
        return [
            f"{name} at {value:.12g}: {fingerprint(rows[name].to_numpy()[: 2**power])}"
            for value, rows in self.features.join(unchosen).groupby(self.values, dropna=False)
            for name in rows
            for power in range(len(rows).bit_length())
        ]

    @property
    def names(self) -> list[str]:
        """The names of the features."""
        return list(map(str, self.features))

    def column(self, feature: str) -> str | None:
        """Return this table's spelling of a feature's name, or None if it has no such feature."""
        return _spelling(feature, self.names)

    def any_column(self, feature: str) -> str | None:
        """Return its spelling among the features, or else among the columns not chosen."""
        return self.column(feature) or _spelling(feature, list(map(str, self.unchosen)))

    def inputs(self, parameter: str = "") -> pd.DataFrame:
        """Return each row's parameters. Unless there are `points`, the only one must be named."""
        if not self.points:
            return pd.DataFrame({parameter: self.values})
        return pd.DataFrame(dict(self.points)).T.reindex(self.values).reset_index(drop=True)

    def to_dataframe(self, parameter: str = "") -> pd.DataFrame:
        """Return a table that reads back as these outputs. A feature keeps any shared name."""
        inputs = self.inputs(parameter).items()
        labels = {f"true {n}" if n in self.features else n: x.to_numpy() for n, x in inputs}
        labels |= {"run": self.runs, self.clock: self.times}
        labels = {k: column for k, column in labels.items() if k and k not in self.features}
        return pd.concat([pd.DataFrame(labels), self.features], axis=1)


def _spelling(name: str, names: Sequence[str]) -> str | None:
    alike = (other for other in names if column_key(other) == column_key(name))
    return name if name in names else next(alike, None)


def read_training(source: Path | pd.DataFrame, parameter: str, features: Sequence[str]) -> Outputs:
    """Read a table of simulated outputs, in which every row has its value of the parameter."""
    if parameter in features:
        raise InputError(f"{parameter} is the parameter, so it cannot be a feature. Leave it out.")
    missing = f"no column is called {parameter!r}. Name the column of the parameter."
    table = read_value_table(source, [parameter, *features], missing)
    if (column := _find(table, parameter)) is None:
        raise table.error(f"{missing} It has {table.names}.")
    table = without_summaries(table, column, _found(table, features))
    values = _rounded(table.numbers(column))
    outputs = _outputs(table, [column], values, features, only=bool(features))
    blank = np.isnan(table.numbers(column))
    table.refuse(column, blank, "is blank. Give every row its value, or remove the row.")
    return outputs


def keyed_points(inputs: pd.DataFrame) -> tuple[Floats, dict[float, dict[str, float]]]:
    """Return a key for each row's point, and the points by key. A row of blanks has the key NaN.

    A key depends on its point alone, so that a table which gains rows keeps its digests.
    """
    rounded = np.column_stack([_rounded(column.to_numpy()) for _, column in inputs.items()])
    number = pd.MultiIndex.from_arrays(list(rounded.T)).factorize(use_na_sentinel=False)[0]
    keys, points = [], dict[float, dict[str, float]]()
    for row in rounded[np.unique(number, return_index=True)[1]].tolist():
        point = {str(n): x + 0.0 for n, x in zip(inputs, row, strict=True) if not math.isnan(x)}
        digest = hashlib.sha256(repr(sorted(point.items())).encode()).digest()
        keys.append(float(int.from_bytes(digest[:6])) if point else math.nan)
        points |= {keys[-1]: point} if point else {}
    return np.array(keys)[number], points


def read_design(
    source: Path | pd.DataFrame, parameters: Sequence[str], features: Sequence[str]
) -> Outputs:
    """Read a table of simulated outputs, in which every row has its value of each parameter."""
    if both := [name for name in parameters if name in features]:
        raise InputError(f"{both[0]} is a parameter, so it cannot be a feature. Leave it out.")
    advice = "Name a column for each parameter, whether it is estimated or known."
    missing = f"no column is called {parameters[0]!r}. {advice}"
    table = read_value_table(source, [*parameters, *features], missing)
    columns: list[int] = []
    for name in parameters:
        if (column := _find(table, name)) is None:
            raise table.error(f"no column is called {name!r}. {advice} It has {table.names}.")
        if column in columns:
            raise table.error(f"its column {table.names[column]!r} is named twice. Name it once.")
        columns.append(column)
    table = without_summaries(table, columns[0], _found(table, features))
    inputs = pd.DataFrame(dict(zip(parameters, map(table.numbers, columns), strict=True)))
    for name, column in zip(parameters, columns, strict=True):
        blank = inputs[name].isna().to_numpy()
        table.refuse(column, blank, "is blank. Give every row its value, or remove the row.")
    keys, points = keyed_points(inputs)
    outputs = _outputs(table, columns, keys, features, only=bool(features))
    return replace(outputs, points=points)


def read_observed(
    source: Path | pd.DataFrame,
    parameter: str | None,
    trained: Sequence[str],
    features: Sequence[str],
    clock: str = "",
) -> Outputs:
    """Read a table of observations. A column is a feature or the clock if it is so in training."""
    missing = f"it has none of the training features ({', '.join(trained)}). Name its columns so."
    table = read_value_table(source, trained, missing)
    given = None if parameter is None else _find(table, parameter)
    if given is not None and given in {_find(table, name) for name in trained}:
        given = given if table.names[given] == parameter not in trained else None
    table = without_summaries(table, given, _found(table, trained))
    inputs = [] if given is None else [given]
    values = np.full(len(table.rows), np.nan) if given is None else _rounded(table.numbers(given))
    return _outputs(table, inputs, values, trained, only=bool(features), clock=clock, observed=True)


def _found(table: Table, names: Sequence[str]) -> set[int]:
    return {column for name in names if (column := _find(table, name)) is not None}


def _find(table: Table, name: str) -> int | None:
    """Return a column's number. An exact match wins, as a simulator may have both K and k."""
    matches = [k for k, heading in enumerate(table.names) if heading == name]
    matches = matches or [
        k for k, heading in enumerate(table.names) if column_key(heading) == column_key(name)
    ]
    if len(matches) > 1:
        raise table.error(f"two columns are called {name!r}. Remove or rename one.")
    return matches[0] if matches else None


def _outputs(
    table: Table,
    inputs: Sequence[int],
    values: Floats,
    chosen: Sequence[str],
    *,
    only: bool,
    clock: str = "",
    observed: bool = False,
) -> Outputs:
    """Sort a table's columns into features, labels and a clock, and its rows into runs.

    `inputs` are the parameters' columns, which gave the `values`. `chosen` are features whatever
    they are called, and with `only` no other column is one.
    """
    if not len(table.rows):
        raise table.error("it has no rows. Give at least one.")
    asked, timer = _found(table, chosen), _find(table, clock) if clock else None
    times = np.full(len(table.rows), np.nan)
    runs, samples, notes = list[Any](), list[Any](), []
    clock = "" if timer is None else clock
    features: dict[str, Floats] = {}
    unchosen: dict[str, Floats] = {}
    labels = {}
    if left_out := table.left_out.get("summary row"):
        notes.append(f"Rows of totals or means are left out of {table.source}: {left_out:,}.")
    for column, name in enumerate(table.names):
        word, text = bare_name(name), table.text(column)
        if column in inputs or text.isna().all():
            continue
        if column not in asked:
            is_sample = SAMPLE.fullmatch(word)
            if not (CLOCK.fullmatch(word) or is_sample) if observed else is_condition_name(name):
                labels[name] = text.array
            if RUN.fullmatch(word) or is_sample:
                (samples if is_sample else runs).append(tidied(text).fillna("").to_numpy())
                kind = "observed groups" if observed and is_sample else "runs"
                notes.append(f"{name!r} tells the {kind} apart.")
                continue
            is_eligible = not (COUNTER.fullmatch(word) or ID.fullmatch(name))
            wanted = is_eligible and not only
            numeric = (wanted or CLOCK.fullmatch(word)) and is_numeric(text)
            numbers = table.numbers(column) if numeric else np.full(len(text), np.nan)
            if column == timer or _is_clock(name, numbers, values):
                if timer in (None, column):
                    times, clock, timer = table.numbers(column), clock or name, column
                notes.append(f"{name!r} orders the rows, and is no feature.")
                continue
            if not (wanted and numeric) or _counts(numbers, values):
                if word:
                    notes.append(f"{name!r} is not used.")
                if only and is_eligible and is_numeric(text):
                    with suppress(InputError):  # its faults may be why it was not chosen
                        if not _counts(numbers := table.numbers(column), values):
                            unchosen[name] = numbers
                continue
        if name in features:
            raise table.error(f"two columns are called {name!r}. Remove or rename one.")
        features[name] = table.numbers(column)
    if not features:
        raise table.error("it has no column of numbers to use as a feature. Add one.")
    # A clock that starts again begins another run.
    repeats = [_repeats([values, *runs, *samples, times])] if timer is not None else []
    number = pd.MultiIndex.from_arrays([values, *runs, *samples, *repeats]).factorize(
        use_na_sentinel=False
    )[0]
    outputs = Outputs(
        source=table.source,
        features=pd.DataFrame(features),
        unchosen=pd.DataFrame(unchosen, index=pd.RangeIndex(len(number))),
        runs=number,
        values=values,
        samples=[", ".join(sample[row] for sample in samples) for row in range(len(number))],
        times=times,
        labels=pd.DataFrame(labels, index=pd.RangeIndex(len(number))),
        clock=clock,
        notes=tuple(notes),
    )
    return outputs.take(np.lexsort([times, number]))


def _rounded(values: Floats) -> Floats:
    """Round the values, so that 3 × 0.1 and 0.3 are one group."""
    distinct, places = np.unique(values, return_inverse=True)
    return np.array([float(f"{value:.12g}") for value in distinct])[places]


def _steps(numbers: Floats, values: Floats) -> Floats:
    """Return the difference from each row to the next of its group."""
    return np.asarray(pd.Series(numbers).groupby(values, dropna=False).diff().dropna(), np.float64)


def _counts(numbers: Floats, values: Floats) -> bool:
    steps = _steps(numbers, values)
    return len(steps) > 3 and (steps == 1).mean() > 0.9


def _is_clock(name: str, times: Floats, values: Floats) -> bool:
    """Tell a clock from a time that is an outcome: it mostly rises, or repeats from one start."""
    if not CLOCK.fullmatch(bare_name(name)) or np.isnan(times).all():
        return False
    steps, starts = _steps(times, values), pd.Series(times).groupby(values, dropna=False).min()
    repeats = len(set(times)) <= max(len(times) / 2, 1) and (starts == starts.min()).mean() > 0.75
    return bool(repeats or (steps > 0).sum() > 0.75 * len(steps))


def _repeats(columns: list[Floats]) -> Ints:
    """Count, for each row, the rows like it that came before."""
    frame = pd.DataFrame(dict(enumerate(columns)))
    return np.asarray(frame.groupby(list(frame), dropna=False).cumcount(), np.int64)


def shared_features(
    training: Outputs, observed: Outputs | None, chosen: Sequence[str]
) -> tuple[list[str], list[str]]:
    """Return the training table's names for the features to use, and a note on any left out."""
    for outputs in filter(None, [training, observed]):
        if absent := [name for name in chosen if outputs.column(name) is None]:
            raise InputError(
                f"{outputs.source}: it has no feature {absent[0]!r}. Choose among "
                f"{', '.join(outputs.names)}."
            )
    if chosen or not observed:
        named = (str(training.column(name)) for name in chosen or training.names)
        return list(dict.fromkeys(named)), []
    lacking = [name for name in training.names if name not in observed.features]
    extra = [name for name in observed.names if name not in training.features]
    if lacking and extra:
        raise InputError(
            f"{observed.source}: it has {extra[0]!r} but no {lacking[0]!r}, unlike "
            f"{training.source}. If they are one feature, rename it; if not, name the features "
            "to use."
        )
    where = observed.source if lacking else training.source
    note = f"Left out, as {where} lacks them: {', '.join(lacking or extra)}."
    shared = [name for name in training.names if name not in lacking]
    return shared, [note] if lacking or extra else []
