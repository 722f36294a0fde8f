"""Where data leave two parameters open but fix their product, say, this finds and names it."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.records import Record
from bettifit._utils.wording import number
from bettifit.inference.checks import INTERVAL, INTERVAL_LEVEL

MAX_NAMED = 3
MIN_DRAWS = 200
# The shares of the prior that an interval spans.
WELL_KNOWN = 0.15  # of a parameter that needs no combination
TIGHTER = 0.5  # times that of the best known of its parts
SIMPLER = 0.8  # a later form must span less than this times the span of an earlier one

_OF_POSITIVE: dict[str, Callable[[Floats, Floats], Floats]] = {
    "{}·{}": lambda a, b: a * b,
    "{}/{}": lambda a, b: a / b,
}
_OF_ONE_UNIT: dict[str, Callable[[Floats, Floats], Floats]] = {
    "{} + {}": lambda a, b: a + b,
    "{} − {}": lambda a, b: a - b,
    "√({}² + {}²)": np.hypot,
}
_WITH_SQUARES: dict[str, Callable[[Floats, Floats], Floats]] = {
    "{}²·{}": lambda a, b: a * a * b,
    "{}·{}²": lambda a, b: a * b * b,
    "{}²/{}": lambda a, b: a * a / b,
    "{}/{}²": lambda a, b: a / (b * b),
}


@dataclass(frozen=True, kw_only=True)
class Combination:
    """A function of some parameters that the data fix far better than any of them alone."""

    formula: str
    parameters: tuple[str, ...]
    low: float
    median: float
    high: float
    span: float  # the share of its prior that lies in the interval
    level: float = INTERVAL_LEVEL

    def __str__(self) -> str:
        return (
            f"{self.formula} = {number(self.median)} ({self.level:.0%} interval "
            f"{number(self.low)} to {number(self.high)})"
        )

    def to_record(self) -> Record:
        """Return what a result stores of this, under keys that never change."""
        return {
            "formula": self.formula,
            "parameters": self.parameters,
            "median": self.median,
            "low": self.low,
            "high": self.high,
            "level": self.level,
            "span": self.span,
        }


def constrained_combinations(
    posterior: Mapping[str, Floats],
    prior: Mapping[str, Floats],
    units: Mapping[str, str],
    interval: tuple[float, float] = INTERVAL,
) -> list[Combination]:
    """Return the tightest combinations, given joint draws of the posterior and of the prior."""
    if min(map(len, posterior.values()), default=0) < MIN_DRAWS:
        return []

    def measured(form: str, of: Callable[..., Floats], *names: str) -> Combination:
        after, before = (of(*(draws[name] for name in names)) for draws in (posterior, prior))
        low, median, high = np.quantile(after, [interval[0], 0.5, interval[1]]).tolist()
        span = float(np.mean((low <= before) & (before <= high)))
        formula = form.format(*names)
        return Combination(
            formula=formula,
            parameters=names,
            low=low,
            median=median,
            high=high,
            span=span,
            level=round(interval[1] - interval[0], 9),
        )

    spans = {name: measured("{}", np.asarray, name).span for name in posterior}
    loose = [name for name in posterior if spans[name] > WELL_KNOWN]

    def candidates() -> Iterator[Combination]:
        yield from (measured("|{}|", np.abs, name) for name in loose if prior[name].min() < 0)
        for a, b in combinations(loose, 2):
            is_positive = min(prior[a].min(), prior[b].min()) > 0
            forms = _OF_POSITIVE if is_positive else {"{}·{}": np.multiply}
            forms = forms | (_OF_ONE_UNIT if units[a] == units[b] else {})
            best, *others = (
                measured(form, of, a, b)
                for form, of in (forms | (_WITH_SQUARES if is_positive else {})).items()
            )
            for other in others:
                best = other if other.span < SIMPLER * best.span else best
            yield best

    tight = (
        c for c in candidates() if c.span < TIGHTER * min(map(spans.__getitem__, c.parameters))
    )
    named: list[Combination] = []
    for each in sorted(tight, key=lambda each: each.span):
        if len(named) < MAX_NAMED and set(each.parameters) - {
            k for c in named for k in c.parameters
        }:
            named.append(each)
    return named
