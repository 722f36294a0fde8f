"""The pictures that explain the ideas of the guide."""

import numpy as np
import pandas as pd
from matplotlib.collections import EllipseCollection, LineCollection
from scipy.spatial import KDTree

import bettifit as bf
from bettifit.report.style import (
    BLUE,
    DARK_GREY,
    GREY,
    INK,
    MID_GREY,
    ORANGE,
    PALE_BLUE,
    VERMILION,
)
from pictures.drawing import (
    VERDICT_COLOURS,
    draw_field,
    draw_mechanisms,
    draw_scale_bar,
    draw_tracks,
    panels,
    posteriors,
    save,
)
from pictures.sources import EXAMPLE


def walkers(persistence, cells, frames, rng):
    """Return positions (frames, cells, 2) of cells that start at 0 and take steps of 1."""
    turns = rng.normal(0, np.sqrt(2 / persistence), (frames, cells))
    angles = rng.uniform(0, 2 * np.pi, cells) + turns.cumsum(axis=0)
    steps = np.dstack([np.cos(angles), np.sin(angles)])
    steps[0] = 0
    return steps.cumsum(axis=0)


def tracks(_):
    figure, (one, many, spread) = panels(3)
    path = np.array([[0, 0], [0.5, 2], [2, 3.2], [3.6, 2.5], [4.6, 4], [6.4, 3.4], [6.8, 1.4]])
    one.plot(*path.T, "o-", color=BLUE)
    one.plot(*path[[0, -1]].T, "--", color=DARK_GREY)
    one.plot([4.6, 5.35], [4, 5.12], ":", color=VERMILION)
    arc = np.radians(np.linspace(-18, 56))
    one.plot(4.6 + 0.8 * np.cos(arc), 4 + 0.8 * np.sin(arc), color=VERMILION)
    one.text(5.55, 4.3, "Turning\nangle", color=VERMILION)
    one.text(3.6, -0.3, "Start to end", color=DARK_GREY, rotation=12, ha="center")
    for text, place, label in [("Step", (1.2, 2.6), (-0.4, 3.4)), ("Detection", path[2], (1, 4.6))]:
        one.annotate(text, place, label, arrowprops={"arrowstyle": "->", "shrinkB": 4})
    one.set(xlim=(-0.8, 7.6), ylim=(-1.6, 6.8))
    draw_field(one, "One track")
    rng = np.random.default_rng(0)
    for label, persistence, colour in [("Persistent", 25, BLUE), ("Often turning", 1, ORANGE)]:
        positions = walkers(persistence, 400, 60, rng)
        many.plot(*positions[:, :20].transpose(2, 0, 1), color=colour, lw=0.8)
        spread.plot((positions**2).sum(axis=2).mean(axis=1), color=colour, label=label)
    many.set(xlim=(-60, 60), ylim=(-60, 60))
    draw_field(many, "Tracks from one origin")
    spread.set(title="Mean squared displacement", xlabel="Time (min)", ylabel="µm²")
    spread.legend()
    save(figure, "tracks")


def table(_):
    positions = {"x": [10, 42, 16, 50, 28, 46], "y": [12, 40, 24, 30, 27, 15]}
    rows = pd.DataFrame({"frame": [0, 0, 1, 1, 2, 2], "track": [1, 2] * 3} | positions)
    figure, (left, right) = panels(2, width=7, height=2.6)
    colours = {1: BLUE, 2: VERMILION}
    cells = left.table(rows.to_numpy(), colLabels=rows.columns, bbox=(0, 0, 1, 1), cellLoc="center")
    for (row, _), cell in cells.get_celld().items():
        cell.set_edgecolor(GREY)
        cell.get_text().set_color(colours[rows["track"][row - 1]] if row else INK)
    left.axis("off")
    for number, track in rows.groupby("track"):
        right.plot(track["x"], track["y"], "o-", color=colours[number], label=f"Track {number}")
        for row in track.itertuples():
            right.text(
                row.x + 2,
                row.y - 1.5 - 2 * (number == 1),
                f"frame {row.frame}",
                color=colours[number],
            )
    right.set(xlabel="x", ylabel="y", xlim=(0, 65), ylim=(0, 48))
    right.legend(loc="upper left")
    save(figure, "table")


def look_alikes(_):
    dish = {"cells": 60, "frames": 60, "interval": 5, "field": (400, 400), "walls": "periodic"}
    flock = {"speed": 0.8, "coupling": 0.1, "noise": 0.008, "radius": 170}
    following = bf.simulate("vicsek", flock, seed=2, **dish).to_dataframe().query("frame >= 44")
    # The flock chooses its own direction, so the cue is given the same one.
    heading = following.groupby("track_id")[["x", "y"]].diff().median().to_numpy()
    rng = np.random.default_rng(0)
    drift = np.arange(16)[:, None, None] * heading * 0.95
    positions = rng.uniform(0, 400, (60, 2)) + 1.8 * walkers(2, 60, 16, rng) + drift
    cued = bf.Tracks.from_positions(positions % 400).to_dataframe()
    figure, (left, right) = panels(2, width=6.6, height=3.3)
    draw_tracks(left, cued, "Following a cue", BLUE)
    draw_tracks(right, following, "Following each other", VERMILION)
    save(figure, "look-alikes")


def betti_curves(points, scales):
    return [bf.betti_curve(diagram, scales=scales) for diagram in bf.rips(points)]


def discs(_):
    rng = np.random.default_rng(3)
    angles = np.linspace(0, 2 * np.pi, 15)[:-1]
    ring = 40 * np.column_stack([np.cos(angles), np.sin(angles)]) + rng.normal(0, 1.5, (14, 2))
    clump = [[92, 70], [108, 73], [99, 86], [82, 83], [76, 66], [96, 54]]
    points = np.vstack([ring, clump])
    figure, row = panels(4, width=10, height=2.7)
    for axes, scale in zip(row, (10, 28, 85), strict=False):
        shape = {"units": "xy", "offsets": points, "offset_transform": axes.transData}
        axes.add_collection(EllipseCollection(scale, scale, 0, color=PALE_BLUE, **shape))
        links = points[KDTree(points).query_pairs(scale, output_type="ndarray")]
        axes.add_collection(LineCollection(links, color=BLUE, lw=0.5))
        axes.plot(*points.T, ".", color=INK)
        clusters, loops = (int(curve[0]) for curve in betti_curves(points, [scale]))
        axes.set(xlim=(-90, 155), ylim=(-95, 135))
        axes.set_xlabel(f"Clusters: {clusters}    Loops: {loops}")
        draw_field(axes, f"Scale {scale} µm")
        row[3].axvline(scale, color=MID_GREY, ls=":")
    scales = np.linspace(0, 95, 300)
    for curve, label in zip(betti_curves(points, scales), ("Clusters", "Loops"), strict=True):
        row[3].plot(scales, curve, label=label, color=BLUE if label == "Clusters" else VERMILION)
    row[3].set(xlabel="Scale (µm)", ylabel="Count", yticks=range(0, 21, 5), title="Every scale")
    row[3].legend(loc=(0.33, 0.72), handlelength=1)
    save(figure, "discs")


def crocker(_):
    cells = {"speed": 10, "persistence": 0.5, "noise": 2}
    forces = {"diameter": 25, "repulsion": 100, "attraction": 20}
    dish = {"cells": 120, "frames": 49, "interval": 0.125, "field": (600, 600), "walls": "periodic"}
    movie = bf.simulate("repulsion+attraction", cells | forces, seed=1, **dish).to_dataframe()
    frames = [frame[["x", "y"]].to_numpy() for _, frame in movie.groupby("frame")]
    figure, row = panels(4, width=10, height=2.6, width_ratios=[1, 1, 1, 1.3])
    for axes, hour in zip(row, (0, 2, 6), strict=False):
        axes.plot(*frames[8 * hour].T, ".", color=INK)
        draw_field(axes, f"{hour} hours")
    draw_scale_bar(row[0], "µm")
    scales = np.linspace(10, 90, 60)
    counts = np.transpose([betti_curves(points, scales)[0] for points in frames])
    mesh = row[3].pcolormesh(np.arange(49) / 8, scales, counts, norm="log")
    row[3].set(xlabel="Time (hours)", ylabel="Scale (µm)", title="The crocker")
    figure.colorbar(mesh, label="Clusters", format="%g")
    save(figure, "crocker", colours=128)


def posterior(folders):
    model = bf.load(folders.tutorial("fit") / "out").models["vicsek"]
    truths = {
        "speed": (0.8, "Speed (µm/min)"),
        "coupling": (0.08, "Rate of turning towards neighbours (1/min)"),
    }
    save(posteriors(model, truths), "posterior")


def percent_long_steps(table):
    """Return the percentage of steps over 2 µm."""
    table = table.drop_duplicates(["track_id", "frame"]).sort_values(["track_id", "frame"])
    steps = table.groupby("track_id")[["x", "y"]].diff().dropna()
    return 100 * np.mean(np.hypot(steps["x"], steps["y"]) > 2)


def test_of_fit(folders):
    result = bf.load(folders.results / EXAMPLE)
    real = percent_long_steps(bf.read_tracks(folders.movie(EXAMPLE)).to_dataframe())
    figure, row = panels(2, height=2.6, sharex=True)
    for axes, model, colour in zip(row, ("random-walk", "migration"), (ORANGE, BLUE), strict=True):
        runs = [result.simulate(seed, model=model).to_dataframe() for seed in range(100)]
        axes.hist([percent_long_steps(run) for run in runs], 14, color=colour)
        axes.axvline(real, color=INK, lw=2, label="The real movie")
        axes.set(title=f"100 runs of {model}", xlabel="Steps longer than 2 µm (%)", ylabel="Runs")
        axes.locator_params(axis="y", integer=True)
    row[0].legend(loc="upper center")
    save(figure, "test-of-fit")


def mechanisms(folders):
    figure, axes = panels(1, width=7, height=3.9)
    draw_mechanisms(axes, bf.load(folders.results / EXAMPLE))
    for place, verdict in zip((0.035, 0.5, 0.965), reversed(VERDICT_COLOURS), strict=True):
        axes.text(place, -1, verdict, ha="center", color=VERDICT_COLOURS[verdict], weight="bold")
    save(figure, "mechanisms")
