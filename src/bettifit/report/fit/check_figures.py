"""Figures of the checks that come with a verdict."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np

from bettifit.inference.abc import SETTLED, Convergence
from bettifit.inference.checks import ChoiceCheck
from bettifit.report.drawings.checks import draw_convergence, draw_identifiability, draw_reliability
from bettifit.report.page import Chart, rounded, tidy, with_unit

if TYPE_CHECKING:
    from bettifit.studies.fit.estimate import Estimate
    from bettifit.studies.fit.identifiability import IdentifiabilityMap

EMBEDDING_NAMES = {"tsne": "t-SNE", "pca": "PCA"}
_PLACES = ("embedding 1 (hue)", "embedding 2 (lightness)", "embedding 3 (size)")


def reliability(check: ChoiceCheck) -> Chart:
    """Chart how often a model was the true one, against the probability that it was given."""
    table = tidy(
        ("probability given to a model", check.stated),
        ("how often it was the true one", check.happened),
        ("standard error", np.sqrt(check.stated * (1 - check.stated) / check.counts)),
        ("cases", check.counts),
    )
    caption = (
        "Reliability of the models’ probabilities, on held-out simulations. Honest ones lie on the "
        "diagonal, and a bar is the standard error that they would show."
    )
    return draw_reliability("reliability", caption, table)


def convergence(history: Convergence, names: Iterable[str], model: str) -> Chart:
    """Chart how far each parameter's posterior moved with each batch of draws."""
    movements = zip(names, np.transpose(history.movement), strict=False)
    caption = (
        f"Convergence of AABC for {model}: how far each parameter’s posterior moved with each "
        "batch of draws, as a share of its prior. Below the dashed line it counts as settled."
    )
    table = tidy(("draws", history.drawn), *movements)
    return draw_convergence(f"convergence {model}", caption, table, SETTLED)


def identifiability(chart: "IdentifiabilityMap", estimates: Mapping[str, "Estimate"]) -> Chart:
    """Chart a model's runs by their parameters, coloured by an embedding of their crockers."""
    table = tidy(
        ("panel", chart.level + 1),
        ("panel of the most similar run", chart.nearest_level + 1),
        *zip(_PLACES, rounded(chart.colours).T, strict=True),
        *((with_unit(name, estimates[name].unit), chart.values[name]) for name in chart.priors),
    )
    caption = (
        f"Identifiability map of {chart.model}. Each point is a simulation, whose colour and size "
        "are an embedding of its crocker, so topology cannot tell apart points that look alike."
    )
    spans = [
        prior.support if prior.family == "loguniform" else None for prior in chart.priors.values()
    ]
    return draw_identifiability("identifiability", caption, table, [*chart.priors], spans)
