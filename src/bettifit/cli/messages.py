"""Results as text for a terminal."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from bettifit.report.facts import FIT_IN_WORDS, facts_of

if TYPE_CHECKING:
    from bettifit.studies.fit.estimates import Estimate
    from bettifit.studies.fit.replicates import JointResult
    from bettifit.studies.fit.result import FitResult


def inspected(reading: Mapping[str, Any]) -> str:
    return "\n".join(f"{label:<14}{text}" for label, text in facts_of(reading))


def fitted(result: "FitResult | JointResult") -> str:
    from bettifit.studies.fit.verdict import stated

    lines = [result.answer]
    for label, movie in getattr(result, "movies", {}).items():
        lines.append(f"  {label} ({movie.reading['source']}): {movie.verdict}")
    for name, fit in sorted(result.models.items(), key=lambda item: -item[1].probability):
        lines += ["", f"{name}: probability {stated(fit.probability)}, {FIT_IN_WORDS[fit.fits]}"]
        lines += [f"  {miss}" for miss in fit.misses[:2]]
        if name == result.leader or (fit.fits is not False and fit.probability >= 0.05):
            lines += ["  Its parameters are therefore unreliable:"] * (fit.fits is False)
            lines += [_estimate(key, estimate) for key, estimate in fit.parameters.items()]
    if result.settings.output:
        lines += ["", f"Report: {result.settings.output / 'report.html'}"]
    return "\n".join(lines)


def _estimate(name: str, estimate: "Estimate") -> str:
    interval = f"90% within {estimate.low:.3g} to {estimate.high:.3g} {estimate.unit}".rstrip()
    remark = f" ({estimate.remark})" if estimate.remark else ""
    return f"  {name:<14}{estimate.median:<10.3g}{interval}{remark}"
