"""Runs with random sets of mechanisms teach which mechanisms the data need."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bettifit._utils.arrays import Bools
from bettifit.inference.checks import SURE
from bettifit.inference.classification import LearnedPresence, PresenceCheck, check_presence
from bettifit.migration.findings import Finding
from bettifit.models import Model
from bettifit.models.crawling import MECHANISMS, ON, switch_of
from bettifit.observation.prepare import PreparedMovie
from bettifit.observation.seen import NeighbourEvidence
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs, without_copied
from bettifit.studies.fit.steps import Step
from bettifit.studies.fit.training import Training

NEEDED, NOT_NEEDED, CANNOT_TELL = "needed", "not needed", "cannot tell"


@dataclass(frozen=True, kw_only=True, eq=False)
class InclusionProbability:
    """An inclusion probability says how probable it is that the cells have one mechanism."""

    model: str  # the name of the candidate whose runs have or lack the mechanism
    probability: float
    check: PresenceCheck | None  # None if the bank is too small to learn from
    shown: bool = True  # False if it does not stand out from its control
    finding: Finding | None = None  # with its size, if it is a mechanism of `migration`

    @property
    def is_needed(self) -> bool:
        """Tell whether the mechanism is established."""
        return self.verdict == NEEDED

    @property
    def verdict_in_words(self) -> str:
        """Return the verdict, with the reason if the probability alone would have given another."""
        if self.probability >= SURE and not self.shown:
            if self.finding and self.finding.shown and self.finding.look_alike:
                return f"{self.verdict}, since {self.finding.look_alike.name} would look the same"
            return f"{self.verdict}, since tracks without it could look the same"
        return self.verdict

    @property
    def in_words(self) -> str:
        """Return a sentence on its size or upper bound, if it has one."""
        if not self.finding:
            return ""
        if self.is_needed:
            return self.finding.as_found()
        bound = self.finding.as_bounded()
        return f"{bound[0].upper()}{bound[1:]}."

    @property
    def verdict(self) -> str:
        """Return the verdict on the mechanism."""
        return self.verdict_at(self.probability)

    @property
    def is_likely_but_not_shown(self) -> bool:
        """Tell whether the learner favours the mechanism, but near neighbours do not show it."""
        return self.probability >= 0.5 and not self.shown

    def verdict_at(self, probability: float) -> str:
        """Return the verdict that the mechanism would have at another probability."""
        if probability >= SURE and self.shown:
            return NEEDED
        return NOT_NEEDED if probability <= 1 - SURE else CANNOT_TELL

    def to_dict(self) -> dict[str, Any]:
        """Return the probability and its verdict as result.json holds them."""
        return {
            "probability": self.probability,
            "verdict": self.verdict,
            "shown": self.shown,
            "check": self.check,
        } | (self.finding.to_dict() if self.finding else {})


def presence_in(problem: FitProblem, runs: Runs, mechanism: str) -> Bools:
    """Return which of the runs have the mechanism, or another that implies it."""
    values = problem.candidates[runs.stage.model].values_at(runs.quantiles)
    givers = [mechanism, *(name for name, m in MECHANISMS.items() if m.implies == mechanism)]
    return np.any([values[key] >= ON for key in map(switch_of, givers) if key in values], axis=0)


def learners_of(problem: FitProblem, runs: Runs) -> dict[str, LearnedPresence | None]:
    """Return a classifier for each optional mechanism, or None where the runs are too few."""
    held = runs.held
    features = without_copied(held.features, [runs])
    return {
        name: LearnedPresence.of(features, presence_in(problem, held, name))
        for name in problem.candidates[runs.stage.model].optional_mechanisms
    }


def inclusion_probabilities(
    training: Training, model: str
) -> list[dict[str, InclusionProbability]]:
    """Return, for each movie, the probability of each of the model's optional mechanisms."""
    problems, rows = training.problems, training.observed_rows
    inclusion: list[dict[str, InclusionProbability]] = [{} for _ in problems]
    for name, learner in learners_of(problems[0], training.runs[model]).items():
        probabilities = learner.probabilities(rows) if learner else np.full(len(rows), 0.5)
        check = check_presence(learner.held_out, learner.truth) if learner else None
        for movie, problem, probability in zip(inclusion, problems, probabilities, strict=True):
            shown = is_shown(name, problem.prepared.seen.neighbours)
            movie[name] = InclusionProbability(
                model=model, probability=float(probability), check=check, shown=shown
            )
    return inclusion


def is_shown(mechanism: str, neighbours: NeighbourEvidence) -> bool:
    """Tell whether near neighbours show the mechanism's interaction, or it has none."""
    interaction = MECHANISMS[mechanism].interaction
    return interaction is None or not neighbours.lacking([interaction])


def established(asking: Model, inclusion: Mapping[str, InclusionProbability]) -> Model:
    """Return the model that may be claimed, with the mechanisms in doubt still optional."""
    return asking.with_mechanisms(
        with_verdict(inclusion, NEEDED), with_verdict(inclusion, CANNOT_TELL)
    )


def with_verdict(inclusion: Mapping[str, InclusionProbability], verdict: str) -> list[str]:
    """Return the names of the mechanisms that have this verdict."""
    return [name for name, mechanism in inclusion.items() if mechanism.verdict == verdict]


def pooled(
    inclusion: Sequence[Mapping[str, InclusionProbability]], movies: Sequence[PreparedMovie]
) -> dict[str, InclusionProbability]:
    """Return the means over the movies, since a product would compound their errors."""
    first = inclusion[0]
    if len(inclusion) == 1:
        return dict(first)
    neighbours = NeighbourEvidence.pooled([movie.seen.neighbours for movie in movies])
    return {
        name: replace(
            first[name],
            probability=float(np.mean([movie[name].probability for movie in inclusion])),
            # A check holds for all the movies only if one classifier judged them.
            check=first[name].check if first[name].check is inclusion[-1][name].check else None,
            shown=is_shown(name, neighbours),
        )
        for name in first
        if all(name in movie for movie in inclusion)
    }


def pooled_findings(
    inclusion: Sequence[Mapping[str, InclusionProbability]],
) -> dict[str, InclusionProbability]:
    """Return the mean probabilities of the mechanisms of `migration`, with their sizes pooled."""
    together = {}
    for name in inclusion[0] if all(inclusion) else ():
        findings = [finding for movie in inclusion if (finding := movie[name].finding)]
        finding = Finding.pooled(findings)
        together[name] = replace(
            inclusion[0][name],
            probability=finding.probability,
            shown=finding.is_distinct,
            finding=finding,
        )
    return together


def asking_model(inclusion: Mapping[str, InclusionProbability]) -> str | None:
    """Return the name of the candidate that asked about these mechanisms, if any did."""
    return next((mechanism.model for mechanism in inclusion.values()), None)


def in_words(
    inclusion: Mapping[str, InclusionProbability], fits_by_model: Mapping[str, bool | None]
) -> str:
    """Return the sentences on mechanisms that follow the verdict's."""
    if not (model := asking_model(inclusion)):
        return ""
    openings = {NEEDED: "Mechanisms needed", NOT_NEEDED: "Not needed", CANNOT_TELL: "Undecided"}
    words = ""
    for verdict, opening in openings.items():
        if names := with_verdict(inclusion, verdict):
            words += f" {opening}: {', '.join(names)}."
    if fits := fits_by_model[model]:
        return words
    doubt = "has too few runs for" if fits is None else "fails"
    return words + f" As their model {doubt} its test of fit, take these as leads."


def steps_of(inclusion: Mapping[str, InclusionProbability], training: Training) -> Iterator[Step]:
    """Yield how the mechanisms were asked about, and which were then fitted."""
    if not (model := asking_model(inclusion)):
        return
    yield Step(
        "simulation",
        "In the model {model}, each simulation had or lacked each of these at random, with an even "
        "chance: {optional}.",
        {"model": model, "optional": list(inclusion)},
    )
    if always := training.for_choice.problems[0].candidates[model].model.mechanisms:
        yield Step("simulation", "All had {mechanisms}.", {"mechanisms": always})
    if any(mechanism.check for mechanism in inclusion.values()):
        yield Step(
            "inference",
            "Each mechanism’s probability came from calibrated gradient-boosted trees, trained on "
            "a larger set of simulations with and without it. That model was then simulated anew "
            "and fitted with {fitted} switched on, whether they were found or undecided.",
            {"fitted": training.problems[0].candidates[model].model.mechanisms or "no mechanism"},
            of_several={"fitted": "each movie’s probable mechanisms"},
        )
