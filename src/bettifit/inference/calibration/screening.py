"""Tests of whether rows may be pooled: whether features change with time, or differ by a label.

A table is (rows, features), with NaN for a missing value. Each test treats the features apart.
"""

import numpy as np
import pandas as pd
from scipy.special import fdtrc, stdtr
from scipy.stats import rankdata

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit.inference.calibration.groups import ROUNDING, ratio

INDEPENDENT, ACTS = 0.01, 1e-3  # p-values that tell a parameter of the design from a feature
MIN_ROWS = 12
PLAINLY_EVEN = 100  # rows, below which normal noise often passes for an even spread


def trend_test(table: Floats, times: Floats, groups: Floats) -> tuple[Floats, Floats]:
    """Fit a quadratic in time within each group, leaving out the rows that have no time.

    Return the share of each feature's variance that it leaves, and the p-value of its F-test.
    """
    explained, terms, total_dof = np.zeros((3, table.shape[1]))
    for _, rows in pd.DataFrame(table)[np.isfinite(times)].groupby(pd.Series(groups)):
        at = times[rows.index]
        if (degree := min(2, len(set(at)) - 1, len(at) - 2)) < 1:
            continue
        powers = np.vander((at - at.mean()) / at.std(), degree + 1)
        centred = (rows - rows.mean()).fillna(0).to_numpy()
        fitted = powers @ np.linalg.lstsq(powers, centred)[0]
        varies = (rows.std() > ROUNDING * rows.abs().max()).to_numpy()
        dof = (rows.count().to_numpy() - 1) * varies
        explained += dof * ratio((fitted**2).sum(axis=0), (centred**2).sum(axis=0))
        terms, total_dof = terms + np.minimum(degree, dof), total_dof + dof
    unexplained = np.maximum(ratio(total_dof - explained, total_dof - terms, 1), ROUNDING)
    p_values = fdtrc(terms, total_dof - terms, ratio(explained, terms) / unexplained)
    return unexplained, np.asarray(p_values, np.float64)


def undeclared_inputs(inputs: Floats, table: Floats, eligible: Bools) -> list[int]:
    """Return the columns of a table that behave as further parameters of the design do.

    Such a column is spread evenly, is independent of the `inputs` (rows, parameters) and of such
    columns before it, and changes some feature.
    """

    def quadratic(values: Floats) -> Floats:
        ranks = rankdata(values, axis=0) / len(values) - 0.5
        return np.column_stack([ranks, ranks**2])

    def has_levels(values: Floats) -> bool:
        return any(2 * len(set(column)) <= len(column) for column in values.T)

    # Where the parameters are stepped, a further one would be too.
    needs_levels = has_levels(inputs) and len(table) < PLAINLY_EVEN
    terms, found = [np.ones((len(table), 1)), quadratic(inputs)], []
    for column in np.flatnonzero(eligible & np.isfinite(table).all(axis=0)).tolist():
        values = table[:, [column]]
        if needs_levels and not has_levels(values):
            continue
        if _is_even(values) and _added_terms(terms[:1], terms[1:], values)[0] > INDEPENDENT:
            terms.append(quadratic(values))
            found.append(column)
    features = pd.DataFrame(np.delete(table, found, axis=1)).dropna(axis=1, how="all")
    filled = features.fillna(features.mean()).to_numpy()
    return [
        column
        for k, column in enumerate(found, 2)
        if (
            _added_terms(terms[:k] + terms[k + 1 :], [terms[k]], filled) * filled.shape[1] < ACTS
        ).any()
    ]


def _is_even(values: Floats) -> bool:
    """Tell whether a uniform distribution is likelier than a normal, on the likelier scale."""
    if len(values) < MIN_ROWS or not np.ptp(values):
        return False
    scales = [(values, 0.0)]
    if values.min() > 0:
        scales.append((np.log(values), np.log(values).mean()))
    widening = (len(values) + 1) / (len(values) - 1)
    uniform = min(np.log(widening * np.ptp(x)) + jacobian for x, jacobian in scales)
    normal = min(0.5 * np.log(2 * np.pi * np.e * x.var()) + jacobian for x, jacobian in scales)
    return bool(uniform < normal)


def _added_terms(base: list[Floats], added: list[Floats], targets: Floats) -> Floats:
    """Return each target's p-value in an F-test of the `added` terms of a regression."""
    squares, ranks = [], []
    for terms in (np.hstack(base), np.hstack(base + added)):
        weights, _, rank, _ = np.linalg.lstsq(terms, targets)
        squares.append(((targets - terms @ weights) ** 2).sum(axis=0))
        ranks.append(int(rank))
    more, dof = ranks[1] - ranks[0], len(targets) - ranks[1]
    noise = np.maximum(ratio(squares[1], dof), (1e3 * ROUNDING) ** 2 * (targets**2).mean(axis=0))
    statistic = ratio(ratio(np.maximum(squares[0] - squares[1], 0), more), noise)
    return np.nan_to_num(fdtrc(more, dof, statistic), nan=1)


def paired_t_test(first: Floats, second: Floats) -> Floats:
    """Return the two-sided p-value of each feature. Differences by rounding count as none."""
    shifts = pd.DataFrame(first - second)
    is_real = shifts.abs().max() > ROUNDING * pd.DataFrame(second).abs().max()
    sizes = ratio(shifts.mean().abs(), shifts.sem()) * is_real.to_numpy()
    return np.asarray(2 * stdtr(shifts.count() - 1, -sizes))


def nested_anova(table: Floats, groups: Ints, subgroups: Ints, runs: Ints) -> Floats:
    """Return each feature's p-value for a difference between the subgroups within groups.

    Subgroups are numbered from 0 across all groups, and runs across all subgroups. The rows of a
    run are not independent, so where subgroups have two runs on average, each counts as one row.
    """
    rows, keys = pd.DataFrame(table), pd.DataFrame({"group": groups, "subgroup": subgroups})
    if runs.max() + 1 >= 2 * (subgroups.max() + 1):
        rows, keys = rows.groupby(runs).mean(), keys.groupby(runs).first()
    by_group, by_subgroup = rows.groupby(keys["group"]), rows.groupby(keys["subgroup"])
    fitted = by_subgroup.transform("mean")
    between = ((fitted - by_group.transform("mean")) ** 2).sum().to_numpy()
    within = ((rows - fitted) ** 2).sum().to_numpy()
    terms = ((by_subgroup.count() > 0).sum() - (by_group.count() > 0).sum()).to_numpy()
    dof = (fitted.count() - (by_subgroup.count() > 0).sum()).to_numpy()
    noise = np.maximum(ratio(within, dof), (ROUNDING * fitted.abs().max().to_numpy()) ** 2)
    return np.nan_to_num(fdtrc(terms, dof, ratio(ratio(between, terms), noise)), nan=1)
