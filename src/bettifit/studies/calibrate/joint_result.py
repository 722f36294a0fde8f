"""What a calibration of several parameters finds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bettifit._utils.records import Record
from bettifit._utils.wording import counted, number
from bettifit.inference.combinations import Combination, constrained_combinations
from bettifit.inference.emulation.emulator import Emulator
from bettifit.inference.emulation.posterior import DRAWS, INTERVAL, JointPosterior, Recovery
from bettifit.inference.emulation.proposals import Proposal
from bettifit.io import write_csv
from bettifit.studies.calibrate.outputs import OutputGroup, Outputs
from bettifit.studies.calibrate.result import interval_digits
from bettifit.studies.calibrate.settings import CalibrateSettings
from bettifit.studies.calibrate.simulated import unit_of
from bettifit.studies.results import Result, netcdf_name, stamped, write_groups
from bettifit.studies.sweep import Sweep

MIN_ESS = 200
WORTHWHILE = 0.9  # the share of today's width that endless runs must beat, to be worth making


@dataclass(frozen=True, kw_only=True)
class ParameterEstimate:
    """One parameter of one observed group, with its central 95% interval."""

    estimate: float
    low: float
    high: float
    # These are None where several groups each have their own estimate.
    known: bool | None  # it was held at this value
    determined: bool | None  # it explains the features, and leaves out a quarter of the range
    at_edge: bool | None  # it may lie beyond that range

    def __str__(self) -> str:
        if self.known:
            return f"{self.estimate:.12g} (known)"
        return "{} (95% within {} to {})".format(
            *interval_digits(self.estimate, self.low, self.high)
        )

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "estimate": self.estimate,
            "low": self.low,
            "high": self.high,
            "known": self.known,
            "determined": self.determined,
            "at_edge": self.at_edge,
        }


_UNESTIMATED = ParameterEstimate(
    estimate=math.nan, low=math.nan, high=math.nan, known=None, determined=None, at_edge=None
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class JointCalibrationResult(Result):
    """The values of several of a simulator's parameters that explain each observed group.

    `bettifit.calibrate` returns one where the runs vary several parameters.

    Attributes
    ----------
    answer : str
        The finding, in plain words.
    parameters : dict of str to ParameterEstimate
        Each parameter's `estimate`, `low` and `high`; NaN unless exactly one group is observed.
    estimates : dict
        The same for each observed group, by its name.
    draws : pandas.DataFrame
        Joint posterior draws, with a column for each parameter, indexed by group and draw.
    combinations : dict
        For each group, the products, ratios and sums that are known far better than their parts.
    next_runs : pandas.DataFrame
        The points to simulate next, the most useful first.
    errors : pandas.Series
        Each parameter's mean absolute error on held-out points.

    Examples
    --------
    >>> import numpy as np, pandas as pd, bettifit as bf
    >>> a, b, noise = np.random.default_rng(0).uniform(1, 2, (3, 30))
    >>> runs = pd.DataFrame({"a": a, "b": b, "sum": a + b + noise / 100, "ratio": a / b})
    >>> seen = pd.DataFrame({"sum": [3.015], "ratio": [1.5]})
    >>> result = bf.calibrate(
    ...     runs, seen, parameter=["a", "b"], skip_comparison=True, progress=False
    ... )
    >>> [round(each.estimate, 1) for each in result.parameters.values()]
    [1.8, 1.2]
    """

    REPORT = "joint calibration"

    settings: CalibrateSettings
    names: Sequence[str]  # of all the parameters that the runs vary
    free: Sequence[str]  # those that are estimated in some group
    sweep: Sweep | None  # None if the training runs came in a table
    training: Outputs
    features: Sequence[str]
    groups: Sequence[OutputGroup]  # one for each simulated point
    observed: Sequence[OutputGroup]
    emulator: Emulator
    posteriors: Sequence[JointPosterior]
    proposal: Proposal | None  # None if no feature responds
    held_out: Recovery | None
    notes: Sequence[str]  # on how the tables were read
    left_out: Sequence[str]  # those of the notes that cost information, or that part a group
    timing: Sequence[str]  # those that say which moments were compared
    failures: Mapping[str, int]

    @cached_property
    def _by_group(self) -> dict[str, JointPosterior]:
        return dict(zip((group.name for group in self.observed), self.posteriors, strict=True))

    @cached_property
    def estimates(self) -> dict[str, dict[str, ParameterEstimate]]:
        """Return each observed group's estimates, by its name and then the parameter's."""
        return {
            group: {
                name: ParameterEstimate(
                    estimate=float(each.estimate[k]),
                    low=float(each.low[k]),
                    high=float(each.high[k]),
                    known=not each.free[k],
                    determined=not (each.is_open[k] or (each.is_unexplained and each.free[k])),
                    at_edge=bool(each.at_edge[k]),
                )
                for k, name in enumerate(self.names)
            }
            for group, each in self._by_group.items()
        }

    @property
    def parameters(self) -> dict[str, ParameterEstimate]:
        """Return each parameter's estimate, which is NaN unless exactly one group is observed."""
        if len(self.observed) == 1:
            return self.estimates[self.observed[0].name]
        return dict.fromkeys(self.names, _UNESTIMATED)

    @property
    def _only(self) -> ParameterEstimate:
        return self.parameters[self.free[0]] if len(self.free) == 1 else _UNESTIMATED

    @property
    def estimate(self) -> float:
        """The estimate, where one parameter of one group is unknown; otherwise NaN."""
        return self._only.estimate

    @property
    def low(self) -> float:
        """Return the lower end of that estimate's central 95% interval."""
        return self._only.low

    @property
    def high(self) -> float:
        """Return the upper end of that estimate's central 95% interval."""
        return self._only.high

    @property
    def draws(self) -> pd.DataFrame:
        """Return the joint posterior draws, indexed by the observed group and the draw."""
        rows = np.reshape([each.draws for each in self.posteriors], (-1, len(self.names)))
        index = pd.MultiIndex.from_product(
            [list(self._by_group), range(DRAWS)], names=["group", "draw"]
        )
        return pd.DataFrame(rows, index, list(self.names))

    @cached_property
    def combinations(self) -> dict[str, list[Combination]]:
        """Return, for each group, the combinations that are known far better than their parts."""
        uniform = np.random.default_rng(self.settings.seed).random((DRAWS, len(self.names)))
        prior = dict(zip(self.names, self.emulator.space.values(uniform).T, strict=True))
        units = {name: unit_of(name, self.sweep) for name in self.names}
        return {
            group: constrained_combinations(
                {name: each.draws[:, k] for k, name in enumerate(self.names) if each.free[k]},
                prior,
                units,
                INTERVAL,
            )
            for group, each in self._by_group.items()
        }

    @property
    def next_runs(self) -> pd.DataFrame:
        """Return the points to simulate next, the most useful first."""
        return pd.DataFrame(self.proposal.points if self.proposal else [], columns=list(self.names))

    @property
    def errors(self) -> "pd.Series[float]":
        """Return each estimated parameter's mean absolute error on held-out points."""
        if not self.held_out:
            return pd.Series(dtype=float)
        return pd.Series(self.held_out.errors, list(self.names))[list(self.free)]

    @property
    def answer(self) -> str:
        """State the estimates, or else how well the features could tell the parameters."""
        named = ", ".join(self.free)
        if not self.emulator.responses:
            return f"No feature responds to the parameters, so these data cannot tell {named}."
        if len(self.observed) == 1:
            return f"{self.stated(self.observed[0].name)}."
        if self.observed:
            return f"Each of your {len(self.observed)} groups has its own estimate of {named}."
        if not self.held_out:
            return f"{len(self.groups)} points are ready for an observation."
        each = (f"{name} to within {error:.2g}" for name, error in self.errors.items())
        return f"These features give {', '.join(each)}, on average."

    def stated(self, group: str) -> str:
        """Return one group's estimates in words.

        Parameters
        ----------
        group : str
            The name of an observed group.

        Returns
        -------
        str
            A clause for each parameter, without a full stop.
        """
        text = "; ".join(f"{name} = {each}" for name, each in self.estimates[group].items())
        if self._by_group[group].is_unexplained:
            return f"No simulated values explain the observation; the nearest are {text}"
        return text

    def _in(self, group: str) -> str:
        return f" in {group}" if len(self.observed) > 1 else ""

    @property
    def findings(self) -> list[str]:
        """Return sentences on what the features leave open, and the combinations that they fix."""
        findings = []
        for group, posterior in self._by_group.items():
            findings += [
                f"The features{self._in(group)} fix {each} far better than its parts."
                for each in self.combinations[group]
            ]
            if loose := [self.names[k] for k in np.flatnonzero(posterior.is_open).tolist()]:
                findings.append(
                    f"The features{self._in(group)} do not determine {' or '.join(loose)}"
                    f"{' alone' if self.combinations[group] else ''}: the interval spans most of "
                    "the simulated range."
                )
        return findings

    @property
    def cautions(self) -> list[str]:
        """Return sentences on all that should temper trust in the estimates."""
        cautions, space = list(self.left_out), self.emulator.space
        for group, each in self._by_group.items():
            if each.is_unexplained:
                cautions.append(
                    f"No point in the simulated ranges gives the features{self._in(group)} "
                    "together. The ranges are too narrow, or the simulator is wrong."
                )
            cautions += [
                f"{self.names[k]}{self._in(group)} lies at an end of its range "
                f"({number(space.low[k])} to {number(space.high[k])}), where its interval is cut "
                "off. If it can lie beyond, simulate a wider range."
                for k in np.flatnonzero(each.at_edge).tolist()
            ]
            if each.ess < MIN_ESS:
                cautions.append(
                    f"The posterior{self._in(group)} rests on {each.ess:.0f} effective draws, so "
                    "its intervals are rough."
                )
        return cautions + [f"{n:,} runs failed because {why}." for why, n in self.failures.items()]

    @property
    def test_in_words(self) -> str:
        """Say how the estimates of held-out points fared, if any were made."""
        if not (held := self.held_out):
            return ""
        covered = held.covered[:, np.isin(self.names, self.free)]
        each = ", ".join(f"{error:.2g} in {name}" for name, error in self.errors.items())
        return (
            f"At {len(covered)} held-out points, the estimates were out by {each} on average, and "
            f"{covered.sum()} of {covered.size} intervals held the true value."
        )

    @property
    def advice(self) -> str:
        """Say what the proposed runs should gain, and how to make them."""
        if not (proposal := self.proposal):
            return "Wider ranges, or other features, may show a response."
        batch = counted(len(proposal.points), "point")
        cut = [
            name for k, name in enumerate(self.names) if any(p.at_edge[k] for p in self.posteriors)
        ]
        if cut or any(each.is_unexplained for each in self.posteriors):
            return (
                f"First simulate a wider range of {' and '.join(cut or self.free)}, since runs "
                f"within these ranges cannot find a value beyond them. The best {batch} within:"
            )
        if proposal.least_width > WORTHWHILE:
            return (
                f"More runs would narrow the intervals by under {1 - WORTHWHILE:.0%}, so "
                f"more observations or features would help more. The best {batch} to simulate:"
            )
        how = "append their runs to the table"
        if self.sweep:
            how = f"repeat with --rounds {(self.settings.rounds or 0) + 1}"
        return (
            f"Simulate {batch} next, and the intervals should narrow by about "
            f"{1 - proposal.expected_width:.0%}; endless runs would give "
            f"{1 - proposal.least_width:.0%}. To do so, {how}:"
        )

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`.

        Returns
        -------
        dict
            The answer, the numbers behind it and the settings.
        """
        space, held, proposal = self.emulator.space, self.held_out, self.proposal
        used = {response.feature for response in self.emulator.responses}
        is_lone = len(self.observed) == 1
        return stamped(
            {
                "study": "calibrate",
                "answer": self.answer,
                "parameters": self.parameters,
                **{name: getattr(self, name) for name in ("estimate", "low", "high")},
                "combinations": self.combinations[self.observed[0].name] if is_lone else [],
                "observed": {
                    group.name: {
                        "parameters": self.estimates[group.name],
                        "combinations": self.combinations[group.name],
                        "rows": group.rows,
                        "outside": bool(each.at_edge.any() or each.is_unexplained),
                        "unexplained": each.is_unexplained,
                        "ess": each.ess,
                    }
                    for group, each in zip(self.observed, self.posteriors, strict=True)
                },
                "next": proposal
                and {
                    "points": self.next_runs.to_dict("records"),
                    "expected_width": proposal.expected_width,
                    "least_width": proposal.least_width,
                },
                "ranges": {
                    name: {
                        "low": space.low[k],
                        "high": space.high[k],
                        "logarithmic": bool(space.logarithmic[k]),
                    }
                    for k, name in enumerate(self.names)
                },
                "points": len(self.groups),
                "features": {
                    name: {"used": m in used, "treatment": self.emulator.treatments[m]}
                    for m, name in enumerate(self.features)
                },
                "held_out": held
                and {
                    "points": len(held.truth),
                    "errors": self.errors.to_dict(),
                    "covered": {
                        n: int(held.covered[:, self.names.index(n)].sum()) for n in self.free
                    },
                },
                "findings": self.findings,
                "cautions": self.cautions,
                "notes": self.notes,
                "settings": self.settings.repeatable(),
            }
        )

    def _save_data(self, folder: Path) -> None:
        if self.posteriors:
            draws = np.stack([each.draws for each in self.posteriors], axis=-1)[None]
            posterior = xr.Dataset(
                {
                    netcdf_name(name): (("chain", "draw", "observed"), draws[:, :, k])
                    for k, name in enumerate(self.names)
                    if name in self.free
                },
                {"chain": [0], "draw": np.arange(DRAWS), "observed": list(self._by_group)},
            )
            write_groups(folder, {"posterior": posterior})
        write_csv(self.next_runs, folder / "next.csv")
        if self.sweep:
            write_csv(self.training.to_dataframe(), folder / "training.csv")

    def to_dataframe(self) -> pd.DataFrame:
        """Return the estimates as a table.

        Returns
        -------
        pandas.DataFrame
            A row for each observed group and parameter.
        """
        rows = [
            (group, name, each.estimate, each.low, each.high, each.known)
            for group, estimates in self.estimates.items()
            for name, each in estimates.items()
        ]
        return pd.DataFrame(
            rows, columns=["group", "parameter", "estimate", "2.5%", "97.5%", "known"]
        )

    def _overview(self) -> pd.DataFrame:
        if self.observed:
            return self.to_dataframe()
        return self.errors.rename_axis("parameter").reset_index(name="mean absolute error")
