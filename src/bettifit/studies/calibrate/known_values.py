"""Values of other parameters that the user knows, whether a setting or a column states them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.inference.calibration.screening import undeclared_inputs
from bettifit.inference.emulation.space import Space
from bettifit.io.tables.columns import is_condition_name
from bettifit.studies.calibrate.outputs import OutputGroup, Outputs, keyed_points
from bettifit.studies.calibrate.settings import CalibrateSettings

MAX_SCREENED = 2000  # rows
REACH = 0.1  # of a range, by which a known value may pass it; a design seldom meets its limits


def further_parameters(
    training: Outputs, observed: Outputs | None, settings: CalibrateSettings
) -> tuple[list[str], list[str]]:
    """Find the columns that the design varies as it does the parameters.

    Return those that the observation states, and a caution for each of the others.
    """
    if settings.preset or not observed:
        return [], []
    table, inputs, seen = _numbers(training), training.inputs(), _numbers(observed)
    is_fixed = _is_fixed_in_runs(table, training)
    if (is_fixed & (table.nunique() > 1)).any():
        table, inputs = (part.groupby(training.runs).mean() for part in (table, inputs))
        eligible = is_fixed
    else:
        # Without a column of runs, a grid's rows at one value of the parameter look like one run.
        eligible = _is_fixed_in_runs(seen, observed).reindex(table.columns, fill_value=True)
    chosen = {training.column(name) for name in settings.features}
    eligible &= np.array([n not in chosen and not is_condition_name(str(n)) for n in table])
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:MAX_SCREENED])
    found = undeclared_inputs(inputs.to_numpy()[rows], table.to_numpy()[rows], eligible.to_numpy())
    names = [str(table.columns[column]) for column in found]
    stated = [name for name in names if name in seen and seen[name].notna().all()]
    return stated, [*_never_simulated(_numbers(training), seen)] + [
        f"{name} looks like another parameter of the runs, and its effect is counted as noise. "
        f"For a narrower answer, add --parameter {name}, or --set {name}=VALUE if you know it."
        for name in names
        if name not in stated
    ]


def _never_simulated(runs: pd.DataFrame, seen: pd.DataFrame) -> Iterator[str]:
    """Yield a caution for each column that the runs all share, and the observation does not."""
    for name in runs.columns[runs.nunique() == 1].intersection(seen.columns):
        value = runs[name].max()
        if (others := _other_than(value, seen[name])).size:
            yield (
                f"The observation has {name} = {others[0]:g}, but every run has {value:g}. If that "
                "is a parameter, simulate it at the observed value."
            )


def _other_than(value: float, column: "pd.Series[float]") -> Floats:
    stated = column.dropna().to_numpy()
    return np.asarray(stated[~np.isclose(stated, value, rtol=1e-6, atol=0)])


def _numbers(outputs: Outputs) -> pd.DataFrame:
    return outputs.features.join(outputs.unchosen.drop(columns=outputs.names, errors="ignore"))


def _is_fixed_in_runs(table: pd.DataFrame, outputs: Outputs) -> "pd.Series[bool]":
    by_run = table.groupby(outputs.runs)
    return ~(by_run.max() > by_run.min()).any()


def check_constants(observed: Outputs, training: Outputs, fixed: Mapping[str, object]) -> None:
    """Refuse an observation that states another value of a constant than the runs were given."""
    table = _numbers(observed)
    for name, value in fixed.items():
        is_stated = name in table and not training.any_column(name)
        if not (is_stated and isinstance(value, int | float)):
            continue
        if (others := _other_than(value, table[name])).size:
            raise InputError(
                f"{observed.source}: it states {name} = {others[0]:g}, but {training.source} "
                f"was run with {value:g}. Add --set {name}={others[0]:g}, or remove the column."
            )


def expecting(training: Outputs, parameters: Sequence[str]) -> Outputs:
    """Return the training runs with the parameters as features, so that a reader looks for them."""
    blanks = {name: np.nan for name in parameters if not training.column(name)}
    return replace(training, features=training.features.assign(**blanks))


def with_stated_points(observed: Outputs, training: Outputs, parameters: Sequence[str]) -> Outputs:
    """Take the parameters' columns from the features, and give each stated point a group."""
    stated = [n for n in parameters if n in observed.features and not training.column(n)]
    features = observed.features.drop(columns=stated)
    if not any(map(training.column, map(str, features))):
        raise InputError(
            f"{observed.source}: it has none of the training features "
            f"({', '.join(training.names)}). Name its columns so."
        )
    if not stated:
        return observed
    # A value that is written once holds for its whole run.
    keys, points = keyed_points(observed.features[stated].groupby(observed.runs).ffill())
    pairs = pd.MultiIndex.from_arrays([observed.runs, keys])
    runs = pairs.factorize(use_na_sentinel=False)[0]
    keyed = replace(observed, features=features, values=keys, points=points, runs=runs)
    return keyed.take(np.argsort(runs, kind="stable"))


def known_values(
    group: OutputGroup,
    observed: Outputs,
    parameters: Sequence[str],
    space: Space,
    settings: CalibrateSettings,
) -> Floats:
    """Return the values at which to hold a group's parameters, with NaN for those to estimate."""
    stated = dict(observed.points.get(group.value, {}))
    # With nothing left to estimate, the columns are a truth to test against, as for one parameter.
    if set(settings.parameter) <= set(stated):
        stated = {name: x for name, x in stated.items() if name not in settings.parameter}
    for name, value in settings.constants.items():
        if not np.isclose(stated.setdefault(name, value), value, rtol=1e-6, atol=0):
            raise InputError(
                f"{observed.source}: it states {name} = {stated[name]:g}, and the settings "
                f"{value:g}. Remove one."
            )
    known = np.array([stated.get(name, np.nan) for name in parameters])
    for name, value, low, high in zip(parameters, known, space.low, space.high, strict=True):
        slack = REACH * (high - low)
        if value < max(low - slack, low / 2 if low > 0 else -np.inf) or value > high + slack:
            raise InputError(
                f"{observed.source}: {name} is known to be {value:g}, but the runs cover only "
                f"{low:.3g} to {high:.3g}. Simulate runs around that value."
            )
    return known
