"""What a calibration finds."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bettifit.inference.calibration import (
    DIMENSIONS,
    GROUPED,
    Calibration,
    GroupEstimate,
    HeldOut,
    Limits,
)
from bettifit.io import write_csv
from bettifit.studies.calibrate.outputs import OutputGroup, Outputs
from bettifit.studies.calibrate.settings import CalibrateSettings
from bettifit.studies.results import Result, stamped, write_groups
from bettifit.studies.sweep import Sweep

OUTPUTS = ("report.html", "result.json", "posterior.nc", "training.csv")
MAX_NAMED = 6  # groups in the answer
MAX_R_HAT = 1.05  # of chains that have mixed


def interval_digits(estimate: float, low: float, high: float) -> list[str]:
    """Format an estimate and its interval's ends, to three digits of the interval's width."""
    digits = 2 - math.floor(math.log10((high - low) or abs(estimate) or 1))
    ends = estimate, low, high
    return [f"{round(x, digits):.12g}" if round(x, digits) else f"{x:.1g}" for x in ends]


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class CalibrationResult(Result):
    """The value of a simulator's parameter that explains each observed group.

    `bettifit.calibrate` returns one.

    Attributes
    ----------
    answer : str
        The finding, in plain words.
    estimate, low, high : float
        The estimate and its central 95% interval; NaN unless exactly one group is observed.
    estimates : dict of str to GroupEstimate
        The `estimate`, `low` and `high` of each observed group, by its name.
    errors : pandas.Series
        The mean absolute error of each method on held-out groups.
    calibration : Calibration
        The sampler's draws, and in `suggestion` the value to simulate next, with the reason.

    Examples
    --------
    >>> import numpy as np, pandas as pd, bettifit as bf
    >>> rate = np.repeat([1, 2, 3, 4], 10)
    >>> size = np.random.default_rng(0).normal(10 * rate, 0.2)
    >>> runs = pd.DataFrame({"rate": rate, "size": size})
    >>> seen = pd.DataFrame({"size": [24.8, 25.1, 25.3]})
    >>> result = bf.calibrate(runs, seen, parameter="rate", skip_comparison=True, progress=False)
    >>> round(result.estimate, 1)
    2.5
    """

    REPORT = "calibration"

    settings: CalibrateSettings
    parameter: str
    sweep: Sweep | None  # None if the training runs came in a table
    training: Outputs
    features: Sequence[str]
    groups: Sequence[OutputGroup]
    observed: Sequence[OutputGroup]
    calibration: Calibration
    held_out: HeldOut | None
    notes: Sequence[str]  # on how the tables were read
    left_out: Sequence[str]  # those of the notes that cost information, or that part a group
    timing: Sequence[str]  # those that say which moments were compared
    limits: Limits
    failures: Mapping[str, int]

    @property
    def estimates(self) -> dict[str, GroupEstimate]:
        """Return the estimate for each observed group, by its name."""
        names = (group.name for group in self.observed)
        return dict(zip(names, self.calibration.estimates, strict=True))

    @property
    def estimate(self) -> float:
        """The observation's parameter; NaN unless exactly one group is observed."""
        return self._only("estimate")

    @property
    def low(self) -> float:
        """Return the lower end of the estimate's central 95% interval."""
        return self._only("low")

    @property
    def high(self) -> float:
        """Return the upper end of the estimate's central 95% interval."""
        return self._only("high")

    def _only(self, name: str) -> float:
        estimates = self.calibration.estimates
        return float(getattr(estimates[0], name)) if len(estimates) == 1 else math.nan

    @property
    def r_hat(self) -> float:
        """Return the largest R̂ of any sampled quantity. It is near 1 if the chains agree."""
        return max(self.calibration.r_hat.values())

    @property
    def ess(self) -> float:
        """Return the smallest effective sample size of any sampled quantity."""
        return min(self.calibration.ess.values())

    @property
    def errors(self) -> "pd.Series[float]":
        """Return the mean absolute error of each method on held-out groups."""
        return pd.Series(self.held_out.errors if self.held_out else {}, dtype=float)

    @property
    def answer(self) -> str:
        """State the estimates, or else how well the features could tell the parameter."""
        estimates = self.calibration.estimates
        if not any(feature.used for feature in self.calibration.features):
            return f"No feature responds to {self.parameter}, so these data cannot tell its value."
        if len(estimates) == 1:
            return f"{self.stated(estimates[0])}."
        if estimates:
            first, *_, last = (
                self.digits(estimate)[0]
                for estimate in sorted(estimates, key=attrgetter("estimate"))
            )
            span = f"{self.parameter} runs from {first} to {last} in your {len(estimates)} groups"
            each = (
                f"{self.digits(estimate)[0]} for {name}"
                for name, estimate in self.estimates.items()
            )
            return f"{span}: {'; '.join(each)}." if len(estimates) <= MAX_NAMED else f"{span}."
        if np.isnan(error := self.errors.get(GROUPED, np.nan)):
            return f"{len(self.groups)} groups are ready for an observation."
        return f"These features give {self.parameter} to within {error:.2g}, on average."

    @property
    def advice(self) -> str:
        """Return the reason to simulate the suggested value and, with a model, the way to do it."""
        suggestion, values = self.calibration.suggestion, set(self.training.values.tolist())
        if not self.settings.simulates:
            return suggestion.reason
        if suggestion.value in values:
            return f"{suggestion.reason} Repeat with more --replicates."
        listed = sorted({*values, *self.settings.values, suggestion.value})
        return f"{suggestion.reason} Repeat with --values={','.join(f'{x:.12g}' for x in listed)}"

    @staticmethod
    def digits(estimate: GroupEstimate) -> list[str]:
        """Format an estimate and its interval, to three digits of the interval's width.

        Parameters
        ----------
        estimate : GroupEstimate
            The estimate for one observed group.

        Returns
        -------
        list of str
            The estimate, and its interval's low and high ends.
        """
        return interval_digits(estimate.estimate, estimate.low, estimate.high)

    def stated(self, estimate: GroupEstimate) -> str:
        """Return an estimate in words, with its interval and any doubt about it.

        Parameters
        ----------
        estimate : GroupEstimate
            The estimate for one observed group.

        Returns
        -------
        str
            A clause that names the parameter, without a full stop.
        """
        middle, low, high = self.digits(estimate)
        text = f"{self.parameter} = {middle} (95% within {low} to {high})"
        if estimate.outside.off_curve:
            return f"No value of {self.parameter} explains the observation; the nearest is {text}"
        return f"{text}, but this lies outside the training range" if estimate.outside else text

    def features_outside(self, estimate: GroupEstimate) -> list[str]:
        """Return the features in which an observation lies beyond every training group.

        Parameters
        ----------
        estimate : GroupEstimate
            The estimate for one observed group.

        Returns
        -------
        list of str
            The names of those features.
        """
        return [self.features[m] for m in estimate.outside.features]

    @property
    def cautions(self) -> list[str]:
        """Return sentences on all that should temper trust in the estimates."""
        cautions = list(self.left_out)
        for name, estimate in self.estimates.items():
            if names := self.features_outside(estimate):
                whose = name if len(self.observed) > 1 else "The observation"
                cautions.append(f"{whose} lies beyond every training group in {', '.join(names)}.")
        lowest = min(group.value for group in self.groups)
        is_below = any(
            estimate.outside and estimate.estimate < lowest for estimate in self.estimates.values()
        )
        if is_below and self.limits.low == 0 and not self.sweep:
            cautions.append(
                f"{self.parameter} is kept above 0, as no simulated value is negative. If it can "
                "be negative, simulate such a value."
            )
        if self.r_hat > MAX_R_HAT:
            cautions.append(
                f"The sampler's chains disagree (R̂ = {self.r_hat:.2f}), so the interval is rough."
            )
        return cautions + [f"{n:,} runs failed because {why}." for why, n in self.failures.items()]

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`.

        Returns
        -------
        dict
            The answer, the numbers behind it and the settings.
        """
        calibration, held = self.calibration, self.held_out
        return stamped(
            {
                "study": "calibrate",
                "answer": self.answer,
                "parameter": self.parameter,
                **{name: self._only(name) for name in ("estimate", "low", "high")},
                "observed": {
                    group.name: {
                        **{name: getattr(estimate, name) for name in ("estimate", "low", "high")},
                        "stated_value": group.value,
                        "rows": group.rows,
                        "outside": bool(estimate.outside),
                        "outside_in": self.features_outside(estimate),
                        "unexplained": estimate.outside.off_curve,
                    }
                    for group, estimate in zip(self.observed, calibration.estimates, strict=True)
                },
                "next": calibration.suggestion,
                "r_hat": self.r_hat,
                "ess": self.ess,
                "features": dict(zip(self.features, calibration.features, strict=True)),
                "groups": [
                    {"value": group.value, "runs": len(group.runs), "rows": group.rows}
                    for group in self.groups
                ],
                "held_out": held and held.to_record() | {"errors": held.errors},
                "cautions": self.cautions,
                "notes": self.notes,
                "settings": self.settings.repeatable(),
            }
        )

    def _save_data(self, folder: Path) -> None:
        draws = xr.Dataset(
            {
                name: (("chain", "draw", *DIMENSIONS[name]), values)
                for name, values in self.calibration.draws.items()
            }
        )
        labels = {"group": [group.value for group in self.groups], "observed": list(self.estimates)}
        coordinates = {name: labels.get(str(name), np.arange(n)) for name, n in draws.sizes.items()}
        write_groups(folder, {"posterior": draws.assign_coords(coordinates)})
        if self.settings.simulates:
            write_csv(self.training.to_dataframe(self.parameter), folder / "training.csv")

    def _overview(self) -> pd.DataFrame:
        if not self.observed:
            return self.errors.rename_axis("method").reset_index(name="mean absolute error")
        rows = [
            (name, *self.digits(estimate), bool(estimate.outside))
            for name, estimate in self.estimates.items()
        ]
        headings = ["group", self.parameter, "2.5%", "97.5%", "outside the training range"]
        return pd.DataFrame(rows, columns=headings)
