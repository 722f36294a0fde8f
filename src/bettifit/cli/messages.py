"""Results as text for a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bettifit.report.facts import facts_of

if TYPE_CHECKING:
    from bettifit.studies.fit.result import FitResult


def inspected(reading: Mapping[str, Any]) -> str:
    return "\n".join(f"{label:<14}{text}" for label, text in facts_of(reading))


def fitted(result: "FitResult") -> str:
    lines = [result.answer]
    for name, fit in result.models.items():
        stopped = f", {fit.failed:,} of {fit.runs:,} runs given up" if fit.failed else ""
        lines += ["", f"{name}: probability {fit.probability:.2f}{stopped}"]
        for key, estimate in fit.parameters.items():
            interval = f"90% within {estimate.low:.3g} to {estimate.high:.3g} {estimate.unit}"
            bound = " (near a bound of its prior)" if estimate.at_bound else ""
            lines.append(f"  {key:<13}{estimate.median:<10.3g}{interval.rstrip()}{bound}")
    if result.settings.output:
        lines += ["", f"Report: {result.settings.output / 'report.html'}"]
    return "\n".join(lines)
