"""The scales at which the clusters and the loops of fixed images say most."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from bettifit.studies.fit.estimates import ModelFit
from bettifit.studies.fit.problem import FitProblem
from bettifit.studies.fit.runs import Runs
from bettifit.summaries.diagram_vectors import SCALES
from bettifit.summaries.images import ImageTopology


class TellingScales(NamedTuple):
    """Two lengths, the image to show them on, and words that follow "the scales"."""

    clusters: float
    loops: float
    image: int
    because: str


def telling_scales(
    problem: FitProblem, runs: Mapping[str, Runs], models: Mapping[str, ModelFit]
) -> TellingScales | None:
    """Return the scales at which the data are least like the runner-up, or None for a movie."""
    if not (summary := problem.prepared.summaries.find(ImageTopology)):
        return None
    ranked = sorted((k for k in models if runs[k]), key=lambda name: -models[name].probability)
    columns = problem.table.columns_from(ImageTopology)
    data = summary.betti_curves(problem.observed_row[columns])
    leader, *others = (summary.betti_curves(runs[name].features[:, columns]) for name in ranked[:2])
    if others:
        gaps = np.abs(data - others[0].mean(axis=0)) / (others[0].std(axis=0) + 0.01)
        because = f"at which your cells are least like the runs of the runner-up, {ranked[1]}"
    else:
        gaps, because = leader.std(axis=0), "at which the model’s runs differ most from each other"
    # A scale at which the data have nothing to show is of no use in a picture.
    clusters, loops = summary.unit * SCALES[(gaps * (data > 0)).argmax(axis=1)]
    image = int(np.argmax([view.time for view in summary.views]))
    return TellingScales(float(clusters), float(loops), image, because)
