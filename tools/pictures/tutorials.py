"""The picture of each tutorial."""

import numpy as np
import pandas as pd
from matplotlib.colors import ListedColormap
from PIL import Image

import bettifit as bf
from bettifit.report.style import (
    BLUE,
    DARK_GREY,
    GREEN,
    INK,
    MID_GREY,
    ORANGE,
    PURPLE,
    VERMILION,
)
from pictures.drawing import (
    DPI,
    draw_field,
    draw_scale_bar,
    draw_tracks,
    panels,
    posteriors,
    save,
    side_by_side,
)


def tutorial_fit(folders):
    folder = folders.tutorial("fit")
    result = bf.load(folder / "out")
    figure, row = panels(3, height=2.6)
    draw_tracks(row[0], pd.read_csv(folder / "tracks.csv"), "The movie", INK)
    for axes, model, colour in zip(row[1:], ("vicsek", "random-walk"), (BLUE, ORANGE), strict=True):
        draw_tracks(axes, result.simulate(0, model=model).to_dataframe(), model, colour)
    draw_scale_bar(row[0], "µm")
    save(figure, "tutorial-fit")


def tutorial_fixed_images(folders):
    folder = folders.tutorial("fixed-images")
    result = bf.load(folder / "pattern")
    images = {"Well 1": pd.read_csv(folder / "well1.csv")}
    for model in ("crawling", "repulsion", "repulsion+attraction"):
        run = result.simulate(0, model=model).to_dataframe()
        images[model] = run[run["frame"] == run["frame"].max()]
    figure, row = panels(4, height=2.6)
    colours = (INK, ORANGE, GREEN, BLUE)
    for axes, (title, cells), colour in zip(row, images.items(), colours, strict=True):
        axes.plot(cells["x"], cells["y"], "o", ms=5, color=colour)
        axes.set(xlim=(0, 400), ylim=(0, 400))
        draw_field(axes, title)
    draw_scale_bar(row[0], "µm")
    save(figure, "tutorial-fixed-images")


def tutorial_own_model(folders):
    result = bf.load(folders.tutorial("own-model") / "out")
    truths = {"drift": (0.4, "Drift (µm/min)"), "diffusion": (2, "Diffusion constant (µm²/min)")}
    save(posteriors(result.models[result.leader], truths), "tutorial-own-model")


def tutorial_necrosis(folders):
    folder = folders.tutorial("necrosis")
    volumes = pd.read_csv(folder / "cohort" / "indices.csv").query("dimensions == 3")
    figure, row = panels(3, height=2.9)
    palette = ListedColormap(["white", PURPLE, ORANGE])
    for axes, kind, colour in zip(row, ("central", "scattered"), (BLUE, VERMILION), strict=False):
        labels = np.load(folder / "scans" / f"{kind}0_seg.npy")[24]
        axes.imshow(np.minimum(labels, 2), cmap=palette)
        draw_field(axes, f"{kind.capitalize()} necrosis (purple)")
        rows = volumes[volumes["patient"].str.startswith(kind)]
        row[2].plot(rows["necrotic_fraction"], rows["disorder"], "o", color=colour, label=kind)
    row[2].set(xlabel="Necrotic fraction", ylabel="Disorder")
    row[2].legend(loc="center", frameon=True)
    save(figure, "tutorial-necrosis")


def tutorial_calibrate(folders):
    folder = folders.tutorial("calibrate")
    runs, observed = (pd.read_csv(folder / name) for name in ("runs.csv", "observed.csv"))
    result = bf.load(folder / "estimate")
    figure, row = panels(3, height=2.8)
    for axes, feature in zip(row, observed, strict=True):
        axes.plot(runs["rate"], runs[feature], ".", color=MID_GREY, label="Simulated colonies")
        axes.plot(runs.groupby("rate")[feature].mean(), color=DARK_GREY)
        axes.axhline(observed[feature].mean(), color=VERMILION, label="Mean of the observed")
        axes.axvspan(
            result.low, result.high, color=BLUE, alpha=0.3, label="Estimate (95% interval)"
        )
        axes.set(xlabel="rate", ylabel=feature)
    figure.legend(*row[0].get_legend_handles_labels(), loc="outside upper center", ncols=3)
    save(figure, "tutorial-calibrate")


def report_figures(folder, *names, dpi=DPI):
    """Return figures of a stored result's report in a row."""
    figures = bf.load(folder).figures
    return side_by_side(*(figures[name] for name in names), dpi=dpi)


def tutorial_measure(folders):
    folder = folders.tutorial("measure") / "measures"
    save(report_figures(folder, "tracks from the origin", "fmi_x over time"), "tutorial-measure")


def tutorial_conditions(folders):
    folder = folders.tutorial("conditions") / "compared"
    save(report_figures(folder, "superplot speed", dpi=150), "tutorial-conditions")


def tutorial_wound(folders):
    folder = folders.tutorial("wound") / "closure"
    save(
        report_figures(folder, "wound first frame", "wound last frame", "wound gap area"),
        "tutorial-wound",
    )


def tutorial_phases(folders):
    folder = folders.tutorial("phases")
    phases = pd.read_csv(folder / "map" / "snapshots.csv")["phase"]
    figure, row = panels(3, width=6, height=2.3)
    for axes, name, phase in zip(row, ("loose", "stringy", "clumped"), phases, strict=True):
        axes.plot(*pd.read_csv(folder / f"{name}.csv").to_numpy().T, ".", color=INK)
        draw_field(axes, f"{name}.csv:\n{phase}")
    save(side_by_side(figure, bf.load(folder / "map").figures["phase diagram"]), "tutorial-phases")


def tutorial_paper(folders):
    image = Image.open(folders.tutorial("paper", after="conditions") / "compared/export/figure.png")
    image.thumbnail((950, 1300))
    save(image, "tutorial-paper", colours=128)
