"""The pictures of real movies, for the gallery and the README."""

from dataclasses import dataclass

import bettifit as bf
from bettifit.report.style import (
    BLUE,
    INK,
    VERMILION,
)
from pictures.drawing import draw_mechanisms, draw_scale_bar, draw_tracks, panels, save
from pictures.sources import DOCS, EXAMPLE


@dataclass(frozen=True)
class Movie:
    """A movie of the gallery, and how to draw it."""

    name: str
    unit: str = "µm"
    pixel_size: float = 1.0
    may_draw_tracks: bool = False  # only under a permissive licence
    wound: tuple[float, float] | None = None


GALLERY = [
    Movie(EXAMPLE, may_draw_tracks=True),
    Movie("ctl_attraction_3"),
    Movie("electrotaxis_200mv_1", unit="units"),
    Movie("hemocyte_wounded_1"),
    Movie("zf_neutrophil_swarm", may_draw_tracks=True, wound=(82, 85)),
    Movie("ln_t_and_b"),
    Movie("leuko_pbs_p2", pixel_size=0.201, may_draw_tracks=True),
    Movie("teg_cd8_organoid", may_draw_tracks=True),
    Movie("msc_control_1", pixel_size=0.6525, may_draw_tracks=True),
    Movie("listeria_rt", may_draw_tracks=True),
    Movie("hela_ctc", unit="pixels"),
    Movie("mda231_confluent", unit="pixels"),
    Movie("cellmigration_scratch", pixel_size=1.24),
    Movie("stage_14_full", pixel_size=1000, may_draw_tracks=True),
    Movie("stage_26_full", pixel_size=1000, may_draw_tracks=True),
    Movie("zf_tailbud_3d", unit="units"),
    Movie("fish_idtracker_100", unit="pixels"),
    Movie("colloids_water", pixel_size=0.351, may_draw_tracks=True),
]


def gallery_figure(folders, movie):
    result = bf.load(folders.results / movie.name)
    tables = {"A simulation of the fitted model": result.simulate(0, model="migration")}
    if movie.may_draw_tracks:
        tables = {"The real tracks": bf.read_tracks(folders.movie(movie.name))} | tables
    ratios = [1.25] * len(tables) + [0.62]
    figure, row = panels(len(ratios), 2.9 + 3.2 * len(tables), 3.4, width_ratios=ratios)
    for axes, (title, tracks) in zip(row, tables.items(), strict=False):
        draw_tracks(axes, tracks.to_dataframe(), title, INK if "real" in title else BLUE, False)
        axes.set(xlim=row[0].get_xlim(), ylim=row[0].get_ylim())
        if movie.wound:
            axes.plot(*movie.wound, "X", color=VERMILION, ms=11, mec="white")
    draw_scale_bar(row[0], movie.unit, movie.pixel_size)
    # A fit of several types of cell also lists the mechanisms of crawling cells.
    draw_mechanisms(row[-1], result, list(bf.load(folders.results / EXAMPLE).mechanisms))
    row[-1].set_title("Mechanisms")
    return figure


def gallery(folders):
    for movie in GALLERY:
        save(gallery_figure(folders, movie), f"gallery-{movie.name}", colours=32)


def readme(folders):
    save(gallery_figure(folders, GALLERY[0]), "report", DOCS)
