"""How the cells act on each other.

Each step is regressed on what its cell sensed of its neighbours, after all that the cells of its
frame share has been taken out (after Frishman and Ronceray 2020). Every combination of the
interactions, at each of their ranges, is weighed by its evidence.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
from scipy.special import ndtri, softmax

from bettifit._utils.arrays import Floats, Ints
from bettifit.data.interactions import Interaction
from bettifit.inference.evidence import (
    QUANTILES,
    EffectPrior,
    log_evidence,
    positive_draws,
    posterior_of,
)
from bettifit.migration.findings import WORTH_SIMULATING, Finding, Layer, Mechanism, Ruler
from bettifit.migration.look_alikes import COUNT, RANGES, look_alikes, telltales
from bettifit.migration.regression import Unexplained, normal_of
from bettifit.migration.steps import StepTable
from bettifit.models.migration import senses
from bettifit.models.migration.senses import SENSES
from bettifit.observation.seen import NeighbourEvidence

DEGREES = "°"


def _push(name: str, story: str, what: str, interaction: Interaction) -> Mechanism:
    return Mechanism(
        name=name,
        layer=Layer.EACH_OTHER,
        story=story,
        size=name.replace("-", "_"),
        meaning=f"distance by which {what} pushes a cell in one frame, where it acts",
        unit="{length}",
        found=f"They {story} within {{detail}}, which pushes a cell by {{size}} a frame.",
        bounded=f"any {what} pushes a cell by under {{bound}} a frame",
        interaction=interaction,
        needs_one_field=True,
    )


def _turn(name: str, story: str, what: str, interaction: Interaction) -> Mechanism:
    return Mechanism(
        name=name,
        layer=Layer.EACH_OTHER,
        story=story,
        size=name.replace("-", "_"),
        meaning=f"angle by which {what} turns a cell in one frame, where it acts",
        unit=DEGREES,
        found=f"They {story} within {{detail}}, which turns a cell by {{size}} a frame.",
        bounded=f"any {what} turns a cell by under {{bound}} a frame",
        interaction=interaction,
        needs_one_field=True,
    )


_AWAY, _TOWARDS, _ALONG = Interaction.REPULSION, Interaction.ATTRACTION, Interaction.ALIGNMENT
INTERACTIONS = {
    senses.REPULSION: _push("repulsion", "repel each other", "repulsion", _AWAY),
    senses.ATTRACTION: _push("attraction", "attract each other", "attraction", _TOWARDS),
    senses.POLAR: _turn("polar", "align with their neighbours", "polar alignment", _ALONG),
    senses.NEMATIC: _turn("nematic", "line up with their neighbours", "nematic alignment", _ALONG),
    senses.INHIBITION: _turn(
        "contact-inhibition", "turn from cells in their way", "contact inhibition", _AWAY
    ),
    senses.FREE_SPACE: _push("free-space", "move towards free space", "pull of free space", _AWAY),
}
STRENGTH = EffectPrior(0.5, 0.02)  # in standard deviations of a step's noise
# A range is known only to a factor of 2, and at a wrong range the size comes out too small. On
# simulations it is a sixth too small, give or take a third.
_RANGE_FACTORS = np.exp(0.17 + 0.3 * np.random.default_rng(0).permutation(ndtri(QUANTILES)))
MAX_COMBINED = 20  # the likeliest combinations, whose posteriors make up that of a size


@dataclass(frozen=True, kw_only=True, eq=False)
class Interactions:
    """The evidence on each kind of interaction."""

    probability: dict[int, float]
    sense: dict[int, int]  # the place in `SENSES` of its likeliest range
    strengths: dict[int, Floats]  # posterior draws, if it is there at that range
    look_alikes: dict[int, int]  # the other kind that could pass for it, where one could
    explained: Floats  # what the likely ones add to the response, as (steps, dimensions)

    @property
    def likely(self) -> list[int]:
        """Return the kinds of interaction that are worth simulating."""
        return [kind for kind, p in self.probability.items() if p > WORTH_SIMULATING]

    @property
    def likely_senses(self) -> Ints:
        """Return the places in `SENSES` of the interactions that are worth simulating."""
        return np.array([self.sense[kind] for kind in self.likely], np.int64)


def find_interactions(unexplained: Unexplained, cues: Floats) -> Interactions:
    """Weigh the interactions, beyond whatever the terms of some `cues` can explain."""
    table = unexplained.table
    added = unexplained.beyond_habits(
        np.dstack([table.sensed[..., :COUNT], telltales(table), cues])
    )
    terms = table.from_place_to_place(added)
    response = table.from_place_to_place(unexplained.response)
    whole = normal_of(response, terms, unexplained.dispersion(response, terms))
    whole = whole.given(np.arange(terms.shape[2] - cues.shape[2], terms.shape[2]))
    normal = whole.of(np.arange(COUNT))

    choices = list(product(*([None, *options] for options in RANGES.values())))
    is_there = np.array(
        [np.isin(np.arange(COUNT), [k for k in c if k is not None]) for c in choices]
    )
    sizes = np.where(is_there, STRENGTH.size, STRENGTH.tolerance)
    log_priors = -np.log([len(RANGES[sense.kind]) for sense in SENSES[:COUNT]])
    evidence = [log_evidence(*normal, s, on * 1.0) for s, on in zip(sizes, is_there, strict=True)]
    merits = evidence + is_there @ log_priors
    by_sense = softmax(merits) @ is_there

    # A range within which no two cells ever come can be neither seen nor ruled out.
    ranking = by_sense + table.sensed[..., :COUNT].any(axis=(0, 1))
    sense = {kind: max(options, key=ranking.__getitem__) for kind, options in RANGES.items()}
    strengths = {}
    for kind, k in sense.items():
        likeliest = np.argsort(-np.where(is_there[:, k], merits, -np.inf))[:MAX_COMBINED]
        posteriors = [posterior_of(*normal, sizes[choice]) for choice in likeliest]
        draws = np.array([positive_draws(m[k], np.sqrt(c[k, k])) for m, c in posteriors])
        weights = np.broadcast_to(softmax(merits[likeliest])[:, None], draws.shape)
        strengths[kind] = np.quantile(draws, QUANTILES, weights=weights, method="inverted_cdf")
    best = merits.argmax()
    probability = {kind: float(by_sense[k].sum().clip(0, 1)) for kind, k in RANGES.items()}
    likely = {kind: strengths[kind] for kind, p in probability.items() if p > WORTH_SIMULATING}
    return Interactions(
        probability=probability,
        sense=sense,
        strengths=strengths,
        look_alikes=look_alikes(whole, likely, sense),
        explained=added[..., :COUNT] @ (posterior_of(*normal, sizes[best])[0] * is_there[best]),
    )


def size_of_push(table: StepTable, sense: int, noise: Floats, step: float) -> float:
    """Return the size of an interaction of strength 1, where it acts, or NaN if it never does.

    `step` is the length of a mean step.
    """
    pushes = np.linalg.norm(table.to_local(table.sensed[..., [sense]])[..., 0] * noise, axis=1)
    if not (acts := pushes > 0).any():
        return np.nan
    if INTERACTIONS[SENSES[sense].kind].unit == DEGREES:
        return float(np.degrees(pushes[acts].mean() / (table.lengths[acts].mean() + 1e-9)))
    return float(pushes[acts].mean() * step)


def interaction_findings(
    table: StepTable,
    interactions: Interactions,
    noise: Floats,
    control: NeighbourEvidence,
    ruler: Ruler,
) -> list[Finding]:
    """Return the finding on each interaction. `noise` is that of each step, along its own axes."""
    findings = []
    for kind, mechanism in INTERACTIONS.items():
        k = interactions.sense[kind]
        size = size_of_push(table, k, noise, ruler.step)
        reach = SENSES[k].reach * table.spacing
        assert mechanism.interaction
        findings.append(
            Finding(
                mechanism=mechanism,
                probability=interactions.probability[kind],
                shown=not control.lacking([mechanism.interaction]),
                look_alike=INTERACTIONS.get(interactions.look_alikes.get(kind, -1)),
                draws=np.sort(interactions.strengths[kind] * size * _RANGE_FACTORS),
                detail=ruler.length(float(f"{reach * ruler.step:.2g}") / ruler.step),
            )
        )
    return findings
