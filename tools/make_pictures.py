"""Draw every picture of the guide, the tutorials and the README.

    python tools/make_pictures.py RESULTS DATA [--work FOLDER] [--only NAME ...]

RESULTS is the folder that `benchmarks/real_movies.py` filled, and is only read. DATA holds the
folders `movies` and `fibroblasts` of public movies. The script follows each tutorial as it is
written, in a folder of its own under `--work`, and does not repeat one that it finds finished
there. The screenshots of the report need Chromium or Chrome.
"""

import argparse
import contextlib
import io
import re
import shlex
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.collections import EllipseCollection, LineCollection
from matplotlib.colors import ListedColormap
from PIL import Image
from playwright.sync_api import sync_playwright
from scipy.spatial import KDTree

import bettifit as bf
from bettifit.cli import main as run_command
from bettifit.report.style import (
    BLUE,
    DARK_GREY,
    GREEN,
    GREY,
    INK,
    MID_GREY,
    ORANGE,
    PAGE_STYLE,
    PALE_BLUE,
    PURPLE,
    VERMILION,
)

DOCS = Path(__file__).resolve().parents[1] / "docs"
PICTURES = DOCS / "guide" / "pictures"
DPI = 110
EXAMPLE = "pseudomonas_wt_1"  # the movie of the README, the ideas and the annotated report
VERDICT_COLOURS = {"needed": BLUE, "cannot tell": MID_GREY, "not needed": VERMILION}

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
# The first and the last element of each screenshot.
REPORT_PARTS = {
    "findings": ("h1", "#established"),
    "evidence": ("h2:text('The evidence')", "main > .panels >> nth=1"),
    "models": ("h2:text('Which model')", "#advice"),
    "mechanisms": ("#migration summary", "#migration table"),
    "traits": ("#likeness summary", "#likeness table"),
}
# The elements that docs/guide/report.md explains, in the order of its numbers.
REPORT_MARKS = (
    "h1",
    "#established li:has-text('move at')",
    "#established li:has-text('They reverse')",
    "#established li:has-text('No cue')",
    "main > .panels >> nth=0",
    "main > .panels >> nth=1",
    "#models tr:has-text('migration')",
    "#models tr:has-text('random-walk')",
    "#advice",
    "#migration tr:has-text('Any steady drift')",
    "#migration tr:has-text('follows any flow')",
    "#migration tr:has-text('They align')",
    "#likeness tr:has-text('straightness')",
)
ADD_MARK = """(element, number) => {
    const mark = document.body.appendChild(document.createElement("div"));
    mark.textContent = number;
    mark.style = `position: absolute; left: 8px; top: ${element.getBoundingClientRect().top}px;
        width: 30px; border-radius: 15px; font: bold 16px/30px sans-serif; text-align: center;
        color: white; background: #b2182b`;
}"""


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


@dataclass(frozen=True)
class Folders:
    """Where the script finds real results and movies, and where it may work."""

    results: Path
    data: Path
    work: Path

    def movie(self, name):
        return next(self.data.glob(f"*/{name}.csv.gz"))

    def tutorial(self, name, after=None):
        """Follow a tutorial, and return its folder. `printed.txt` there has what it printed."""
        folder = self.tutorial(after) if after else self.work / name
        log = folder / (f"printed-{name}.txt" if after else "printed.txt")
        if not log.exists():
            folder.mkdir(parents=True, exist_ok=True)
            with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
                follow(DOCS / "tutorials" / f"{name}.md")
            log.write_text(printed.getvalue(), encoding="utf-8")
        return folder


def follow(page):
    """Run a tutorial's code and commands in the current folder."""
    text = page.read_text(encoding="utf-8").partition("\n## With your own")[0]
    for language, code in re.findall(r"(?ms)^```(\w+)\n(.*?)^```", text):
        if file := re.match(r"# (\w+\.py)\n", code):
            Path(file[1]).write_text(code, encoding="utf-8")
        elif language == "python":
            exec(code, {})
        elif language == "sh":
            for line in code.splitlines():
                print("$", line)
                words = shlex.split(line)[1:]
                if words[0] in ("fit", "phases", "necrosis", "calibrate"):
                    words += ["--workers", "1", "--quiet"]
                if words[0] in ("simulate", "export"):
                    words.append("--overwrite")
                run_command(words)


def image_of(figure, dpi=DPI):
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=dpi, facecolor="white")
    plt.close(figure)
    return Image.open(buffer)


def save(picture, name, folder=PICTURES, colours=64):
    """Write a figure or an image with a small palette, which makes it a third of the size."""
    image = picture if isinstance(picture, Image.Image) else image_of(picture)
    small = image.convert("RGB").quantize(colours, Image.Quantize.MAXCOVERAGE, kmeans=1, dither=0)
    small.save(folder / f"{name}.png", optimize=True)


def side_by_side(*figures, dpi=DPI):
    images = [image_of(figure, dpi) for figure in figures]
    height = max(image.height for image in images)
    row = Image.new("RGB", (sum(image.width + 15 for image in images), height), "white")
    left = 0
    for image in images:
        row.paste(image, (left, (height - image.height) // 2))
        left += image.width + 15
    return row


def panels(count, width=9.0, height=3.1, **options):
    return plt.subplots(1, count, figsize=(width, height), **options)


def draw_field(axes, title):
    axes.set(title=title, aspect="equal", xticks=[], yticks=[])
    for spine in axes.spines.values():
        spine.set(visible=True, color=GREY)


def draw_tracks(axes, table, title, colour, ends=True):
    paths = [
        track[["x", "y"]].to_numpy() for _, track in table.sort_values("frame").groupby("track_id")
    ]
    # A simulated cell that crosses a periodic wall would draw a line across the field.
    longest = 0.4 * min(np.ptp(table["x"]), np.ptp(table["y"]))
    pieces = [
        piece
        for path in paths
        for piece in np.split(
            path, 1 + np.flatnonzero(np.hypot(*np.diff(path, axis=0).T) > longest)
        )
    ]
    axes.add_collection(LineCollection(pieces, color=colour, lw=0.8 if len(paths) < 300 else 0.4))
    if ends:
        axes.plot(*np.transpose([path[-1] for path in paths]), ".", color=colour, ms=3)
    axes.autoscale()
    draw_field(axes, title)


def draw_scale_bar(axes, unit, pixel_size=1.0):
    left, right = axes.get_xlim()
    quarter = (right - left) * pixel_size / 4
    power = 10 ** np.floor(np.log10(quarter))
    length = max(step * power for step in (1, 2, 5) if step * power <= quarter)
    share = length / quarter / 4
    axes.plot([0, share], [-0.04] * 2, color=INK, lw=2, transform=axes.transAxes, clip_on=False)
    axes.text(share + 0.03, -0.04, f"{length:g} {unit}", va="center", transform=axes.transAxes)


def draw_mechanisms(axes, result, names=None):
    found = {name: result.mechanisms[name] for name in names or result.mechanisms}
    axes.axvspan(0.9, 1.03, color=PALE_BLUE)
    axes.axvspan(-0.03, 0.1, color="#fbe9dc")
    for row, mechanism in enumerate(found.values()):
        axes.axhline(row, color=GREY, lw=0.4)
        axes.plot(mechanism.probability, row, "o", ms=5, color=VERDICT_COLOURS[mechanism.verdict])
    axes.set_yticks(range(len(found)), list(found), fontsize=8)
    for label, mechanism in zip(axes.get_yticklabels(), found.values(), strict=True):
        if mechanism.verdict == "needed":
            label.set(color=BLUE, weight="bold")
    axes.set(xlim=(-0.03, 1.03), ylim=(len(found) - 0.4, -0.6), xticks=[0.1, 0.5, 0.9])
    axes.set_xlabel("Probability")


def draw_posterior(axes, parameter, draws, truth, label):
    kind, *bounds = re.fullmatch(r"(\w+)\((.+), (.+)\)", str(parameter.prior)).groups()
    is_logarithmic = kind == "loguniform"
    edges = (np.geomspace if is_logarithmic else np.linspace)(*map(float, bounds), 61)
    shares = np.histogram(draws, edges)[0] / len(draws)
    axes.stairs(np.full(60, 1 / 60), edges, fill=True, color=GREY, label="Prior")
    axes.stairs(shares, edges, fill=True, color=BLUE, alpha=0.7, label="Posterior")
    axes.axvline(truth, color=VERMILION, ls="--", label="True value")
    interval = [parameter.low, parameter.high]
    axes.plot(interval, [1.08 * shares.max()] * 2, "|-", color=INK, label="90% interval")
    axes.set(xlabel=label, yticks=[], ylabel="Probability")
    if is_logarithmic:
        axes.set_xscale("log")
        ticks = [step * 10.0**power for power in range(-2, 4) for step in (1, 2, 5)]
        ticks = [tick for tick in ticks if edges[0] <= tick <= edges[-1]]
        axes.set_xticks(ticks, [f"{tick:g}" for tick in ticks])
        axes.minorticks_off()


def posteriors(model, truths):
    figure, row = panels(2, height=2.7)
    draws = model.sample(20_000)
    for axes, (name, (truth, label)) in zip(row, truths.items(), strict=True):
        draw_posterior(axes, model.parameters[name], draws[name], truth, label)
    row[0].legend(loc="upper left")
    return figure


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


def report(folders):
    """Fit the example with its units, and photograph the parts of its report."""
    output = folders.work / "report"
    units = {"length_unit": "um", "time_unit": "s"}
    bf.fit(folders.movie(EXAMPLE), output=output, workers=1, progress=False, **units)
    browser = next(filter(None, map(shutil.which, BROWSERS)), None)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=browser).new_page(
            viewport={"width": 1060, "height": 900}
        )
        page.goto((output / "report.html").as_uri())
        page.add_style_tag(content="main { margin-left: 44px !important; width: 1000px; }")
        page.evaluate("document.querySelectorAll('#migration, #likeness').forEach(d => d.open = 1)")
        for number, selector in enumerate(REPORT_MARKS, start=1):
            page.locator(selector).first.evaluate(ADD_MARK, number)
        for name, selectors in REPORT_PARTS.items():
            first, last = (page.locator(selector).first.bounding_box() for selector in selectors)
            top, bottom = first["y"] - 8, last["y"] + last["height"] + 8
            clip = {"x": 0, "y": top, "width": 1060, "height": bottom - top}
            picture = Image.open(io.BytesIO(page.screenshot(full_page=True, clip=clip)))
            save(picture, f"report-{name}")


DRAWINGS = [
    tracks,
    table,
    look_alikes,
    discs,
    crocker,
    posterior,
    test_of_fit,
    mechanisms,
    gallery,
    readme,
    tutorial_measure,
    tutorial_fit,
    tutorial_conditions,
    tutorial_wound,
    tutorial_fixed_images,
    tutorial_phases,
    tutorial_own_model,
    tutorial_necrosis,
    tutorial_calibrate,
    tutorial_paper,
    report,
]


def main():
    drawings = {drawing.__name__: drawing for drawing in DRAWINGS}
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("results", type=Path)
    parser.add_argument("data", type=Path)
    parser.add_argument("--work", type=Path, help="by default a temporary folder")
    parser.add_argument("--only", nargs="+", choices=drawings, default=drawings, metavar="NAME")
    arguments = parser.parse_args()
    plt.switch_backend("agg")
    with tempfile.TemporaryDirectory() as temporary, plt.rc_context(PAGE_STYLE):
        paths = arguments.results, arguments.data, arguments.work or Path(temporary)
        folders = Folders(*(path.resolve() for path in paths))
        for name in arguments.only:
            print(name, flush=True)
            drawings[name](folders)


if __name__ == "__main__":
    main()
