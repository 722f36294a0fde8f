"""What several pictures draw, and how a picture is saved."""

import io
import re

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.collections import LineCollection
from PIL import Image

from bettifit.report.style import (
    BLUE,
    GREY,
    INK,
    MID_GREY,
    PALE_BLUE,
    VERMILION,
)
from pictures.sources import DOCS

PICTURES = DOCS / "guide" / "pictures"
DPI = 110
VERDICT_COLOURS = {"needed": BLUE, "cannot tell": MID_GREY, "not needed": VERMILION}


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
