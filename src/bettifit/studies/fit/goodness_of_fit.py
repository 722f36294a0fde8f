"""This module tests a model's fit, and puts what the model misses into words."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import SimulationError
from bettifit.inference.misfit import LEVEL, Misfit, predictive_misfit
from bettifit.inference.posterior import LearnedModel
from bettifit.inference.simulated_moments import Match
from bettifit.models import Model
from bettifit.observation.seen import NeighbourEvidence
from bettifit.studies.fit.misses import MAX_MISSES, Miss, size_in_units
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs
from bettifit.studies.fit.steps import Step
from bettifit.summaries.direction import BIAS_EVIDENCE, DirectionTests, evidence_at
from bettifit.summaries.feature_groups import BIAS, GROWTH

MIN_TO_JUDGE = round(1 / LEVEL)  # with fewer runs, no misfit could be rare enough to reject
DECISIVE_P_VALUE = 0.06
DECISIVE_EXCESS = 1.5  # times the misfit at which a model is rejected
BEYOND_DOUBT = 0.001  # the p-value of a bias
RUNS_LIKE_THE_DATA = 50
MIN_SHARE_BIASED = 0.2  # of those, for the model to account for a bias
RUNS_COMPARED = 20  # the most like the data, whose range a miss is set against
RUNS_REPLAYED = 15  # of those, to look for a flow


@dataclass(frozen=True, kw_only=True)
class GoodnessOfFit:
    """A test of fit says whether the data could pass for one of the model's runs."""

    p_value: float
    missed: tuple[Miss, ...] = ()  # the worst first
    excess: float = 0.0  # the misfit, over the one at which the model is rejected
    misses_shape: bool = False  # whether topology alone would reject the model
    lacks_bias: bool = False  # whether the cells prefer a direction, and the model's do not

    @property
    def misses(self) -> tuple[str, ...]:
        """Return what the model misses in sentences, the worst first."""
        return tuple(map(str, self.missed))

    @property
    def passes(self) -> bool:
        """Tell whether the model is not rejected."""
        return self.p_value > LEVEL

    @property
    def is_decisive(self) -> bool:
        """Tell whether the outcome is so far from the limit that more runs would not change it."""
        return self.p_value > DECISIVE_P_VALUE or self.excess > DECISIVE_EXCESS


def goodness_of(
    problem: FitProblem, runs: Runs, model: LearnedModel | None, match: Match | None = None
) -> GoodnessOfFit | None:
    """Test a model's fit, or return None if it has too few successful runs to be judged."""
    if model is None or len(runs) < MIN_TO_JUDGE:
        return None
    near = match and match.runs >= MIN_TO_JUDGE
    misfit = match.misfit if match and near else model.misfit(problem.observed_row[None])
    alike = runs.features[model.runs_like(problem.observed_row, RUNS_COMPARED)]
    return replace(
        _judged(problem, runs, misfit, alike), lacks_bias=_lacks_bias(problem, runs, model)
    )


def predictive_goodness(problem: FitProblem, runs: Runs) -> GoodnessOfFit | None:
    """Test a model whose runs are from its posterior, or return None if they are too few."""
    if len(runs) < MIN_TO_JUDGE:
        return None
    misfit = predictive_misfit(runs.features, problem.observed_row, problem.table.groups)
    return _judged(problem, runs, misfit, runs.features)


def _judged(problem: FitProblem, runs: Runs, misfit: Misfit, alike: Floats) -> GoodnessOfFit:
    """Judge a misfit. `alike` holds the features of the runs that are most like the data."""
    observed, table = problem.observed_row, problem.table
    (p_value,), (excess,), (gaps,) = misfit.p_value, misfit.excess, misfit.gaps
    # Among all the other summaries, a modest bias or a wrong count would be lost.
    tests = {BIAS: _bias_p_value, GROWTH: _count_p_value}
    alone = {k: test(problem, runs) for k, test in tests.items() if k in table.feature_groups}
    groups = [table.feature_groups.index(group) for group, p in alone.items() if p <= LEVEL]
    if p_value <= LEVEL:
        groups += np.argsort(-excess)[: max(1, (excess > 1).sum())].tolist()
    misses = []
    for group in list(dict.fromkeys(groups))[:MAX_MISSES]:
        column = table.worst_of(group, gaps)
        sides = np.sign(observed[column] - runs.extremes[:, column])
        gap = 1.0 if table.feature_groups[group] == BIAS and alone[BIAS] <= LEVEL else gaps[column]
        beyond_all = (sides == np.sign(gap)).all()
        than = "any simulation" if beyond_all else "simulations that otherwise match"
        feature = table.features[column]
        size = size_in_units(feature, observed[column], alike[:, column], problem.prepared, gap=gap)
        if not size and abs(gap) > 1:
            size = f"The difference is {abs(gap):,.1f} times the largest that is usual by chance."
        misses.append(Miss(feature, bool(gap > 0), than, size))
    return GoodnessOfFit(
        p_value=min([float(p_value), *alone.values()]),
        missed=tuple(misses),
        excess=float(excess.max()),
        misses_shape=bool((excess[table.groups[table.topological]] > 1).any()),
    )


def objection_to(
    model: Model, neighbours: NeighbourEvidence, goodness: GoodnessOfFit | None
) -> str:
    """Say what the cells do against the model's story, or nothing."""
    if lacking := neighbours.lacking(model.interactions or ()):
        return f"your cells do not show its interaction: {lacking}"
    if goodness and goodness.lacks_bias:
        return "its cells do not prefer a direction as yours do"
    if model.independent and (shown := neighbours.against_independence()):
        return f"your cells do not ignore each other: {shown}"
    return ""


def is_contradicted(
    model: Model, neighbours: NeighbourEvidence, goodness: GoodnessOfFit | None
) -> bool:
    """Tell whether the cells do something that the model's cannot, and not just too little."""
    if goodness and goodness.lacks_bias:
        return True
    return model.independent and bool(neighbours.against_independence())


def is_surely_contradicted(problem: FitProblem, model: str) -> bool:
    """Tell whether a model is contradicted whatever its runs are like."""
    seen = problem.prepared.seen
    if seen.has_large_bias and not _may_drift(problem, model):
        return True
    return is_contradicted(problem.candidates[model].claimed, seen.neighbours, None)


def steps_of_tests(
    tests: Iterable[GoodnessOfFit | None], *, of_movie: bool = True
) -> Iterator[Step]:
    """Yield how the models were tested, given each one's test."""
    are_tested = [test is not None for test in tests]
    if not any(are_tested):
        yield Step("tests", "No model had enough successful simulations for a test of fit.")
        return
    on_motion = (
        " It was also rejected if the tracks were biased in direction beyond chance and beyond its "
        "simulations. An interaction was claimed only if cells responded to near neighbours more "
        "than to distant cells of the same frame, in a score test that counted tracks."
    )
    yield Step(
        "tests",
        "Each model{enough} was tested by ranking the data’s misfit among those of its held-out "
        "simulations, and rejected at p ≤ {level}." + (on_motion if of_movie else ""),
        {
            "enough": "" if all(are_tested) else " with enough successful simulations",
            "level": LEVEL,
        },
    )


def _count_p_value(problem: FitProblem, runs: Runs) -> float:
    """Place the data's growth in a smoothed distribution of the runs', and double the p-value."""
    columns = problem.table.of_count
    growths = runs.features[:, columns].sum(axis=1)
    if not np.ptp(growths):
        return 1.0
    bandwidth = growths.std() * len(growths) ** -0.2
    below = ndtr((problem.observed_row[columns].sum() - growths) / bandwidth).mean()
    return float(min(4 * below, 4 * (1 - below), 1.0))


def _bias_p_value(problem: FitProblem, runs: Runs) -> float:
    """The cells must be biased beyond chance, and beyond the model's runs, which may drift."""
    may_drift = _may_drift(problem, runs.stage.model)
    as_biased = _share_as_biased(problem, runs.features) if may_drift else 0.0
    return min(2 * max(problem.prepared.seen.bias.p_value, as_biased), 1.0)


def _lacks_bias(problem: FitProblem, runs: Runs, model: LearnedModel) -> bool:
    if not problem.prepared.seen.has_large_bias:
        return False
    if not _may_drift(problem, runs.stage.model):
        return True
    if flow := problem.prepared.seen.bias.flow:
        return not _makes_flow(problem, runs, model, flow.index / 2)
    like_the_data = runs.features[model.runs_like(problem.observed_row, RUNS_LIKE_THE_DATA)]
    return _share_as_biased(problem, like_the_data) < MIN_SHARE_BIASED


def _makes_flow(problem: FitProblem, runs: Runs, model: LearnedModel, min_index: float) -> bool:
    """Tell whether enough of the runs most like the data have a flow of their own.

    No stored summary shows a flow, so the runs are made again; a program's are read back.
    """
    name, rows = runs.stage.model, model.runs_like(problem.observed_row, RUNS_REPLAYED)
    stage, numbers = runs.stage, runs.index[rows].tolist()
    if not problem.candidates[name].model.is_custom:  # a plate's runs may be another well's
        stage = problem.stage_at(name, "predictive", runs.quantiles[rows])
        numbers = list(range(len(rows)))
    flowing = 0
    for number in numbers:
        with suppress(SimulationError):
            tracks = problem.simulator(name).tracks(stage.parameters_of(number), stage.seed(number))
            flow = DirectionTests(tracks).flow
            flowing += bool(flow and flow.index >= min_index)
        if flowing / len(numbers) >= MIN_SHARE_BIASED:
            return True
    return False


def _share_as_biased(problem: FitProblem, features: Floats) -> float:
    """Return the share of runs whose bias is as clear as the data's, or else beyond doubt."""
    column = problem.table.features.index(BIAS_EVIDENCE)
    clear = min(problem.observed_row[column], evidence_at(BEYOND_DOUBT))
    return float(np.mean(features[:, column] >= clear))


def _may_drift(problem: FitProblem, model: str) -> bool:
    """Tell whether a shared direction in the model's runs could explain one in the data.

    No built-in model has a cue. Its runs drift by an interaction, or into a wound.
    Otherwise they only keep up the velocities that they copied from the data.
    """
    claims = problem.candidates[model].claimed.interactions
    return claims != () or problem.prepared.wound is not None
