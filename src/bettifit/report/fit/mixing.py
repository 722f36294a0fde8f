"""The figures of `templates/mixing.html`: each type's crocker, and the sorting index."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from bettifit.report.drawings.fit import draw_crockers_by_type, draw_sorting
from bettifit.report.page import Chart, tidy, with_unit
from bettifit.report.style import (
    INK,
)
from bettifit.studies.fit.movie_fit import Sorting
from bettifit.studies.fit.problem import ShownMovie
from bettifit.studies.fit.result import FitResult
from bettifit.summaries.mixing import MixingSummary

SCALES = np.geomspace(0.5, 16, 30)  # in cell spacings


def sorting(index: Sorting, colours: Mapping[str, str]) -> Chart:
    """Chart the sorting index over time, of the data and of each model's best run."""
    table = tidy(("frame", index.frames), ("data", index.data), *index.models.items())
    caption = (
        "The sorting index of the data and of each model's best run: 0 if the types are mixed at "
        "random, and near 1 if they are apart."
    )
    return draw_sorting(
        "sorting index", caption, table, [INK, *map(colours.__getitem__, index.models)]
    )


def crockers(result: FitResult, best: Mapping[str, ShownMovie]) -> list[Chart]:
    """Chart each type's crocker in the data and in each best run, on the data's colour scales."""
    prepared, mixing = result.movie.prepared, result.movie.prepared.summaries.find(MixingSummary)
    assert mixing
    movies = [("the data", prepared.tracks)]
    movies += [(name, movie.tracks) for name, movie in best.items()]
    counts = [mixing.crockers(tracks, mixing.frames, SCALES) for _, tracks in movies]
    axes = [mixing.types, prepared.file_frames(mixing.frames), SCALES * mixing.spacing]
    names = ["cell type", "frame", with_unit("scale", prepared.units[0])]
    grid = pd.MultiIndex.from_product(axes, names=names)
    return [
        draw_crockers_by_type(
            f"crockers by type of {name}",
            f"Clusters and loops of each type of cell, by position alone, for {name}.",
            pd.DataFrame(
                betti.reshape(-1, 2), grid, ["clusters (Betti-0)", "loops (Betti-1)"]
            ).reset_index(),
            counts[0].max(axis=(0, 1, 2)).clip(1).tolist(),
        )
        for (name, _), betti in zip(movies, counts, strict=True)
    ]
