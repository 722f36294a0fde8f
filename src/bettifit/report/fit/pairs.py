"""The pair plot, which shows how a model's parameters go together in its posterior."""

import numpy as np
import pandas as pd

from bettifit.custom.base import MEASURED
from bettifit.report.drawings.pairs import MAX_DRAWS, MAX_PARAMETERS, draw_pairs
from bettifit.report.page import Chart, rounded, tidy, with_unit
from bettifit.studies.fit.estimates import ModelFit


def shown_parameters(fit: ModelFit) -> list[str]:
    """Return the model's own parameters or, of many, those that go with others most."""
    names = [key for key, each in fit.parameters.items() if each.prior and key not in MEASURED]
    if len(names) <= MAX_PARAMETERS:
        return names if len(names) > 1 else []
    draws = pd.DataFrame({key: fit.parameters[key].draws for key in names})
    ties = (draws.corr("spearman").fillna(0).abs() - np.eye(len(names))).max()
    return [key for key in names if key in ties.nlargest(MAX_PARAMETERS).index]


def pair_plot(fit: ModelFit, model: str, colour: str) -> Chart:
    """Chart each pair of the parameters against each other, and each alone."""
    estimates = {key: fit.parameters[key] for key in shown_parameters(fit)}
    count = min(len(each.draws) for each in estimates.values())
    rows = np.linspace(0, count - 1, min(count, MAX_DRAWS)).astype(int)
    table = tidy(*((with_unit(k, e.unit), rounded(e.draws[rows])) for k, e in estimates.items()))
    scales = [
        "levels"
        if e.is_discrete
        else "log"
        if e.prior and e.prior.family == "loguniform"
        else "linear"
        for e in estimates.values()
    ]
    caption = (
        f"Joint posterior of {model}. Each dot is a draw, and the diagonal shows each parameter "
        "alone. A slanted or curved cloud means that the data fix a combination of the two."
    )
    labels = [each.labels for each in estimates.values()]
    return draw_pairs(f"pairs {model}", caption, table, colour, scales, labels)
