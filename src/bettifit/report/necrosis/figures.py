"""Figures of masks, their lacunarity indices and their groups."""

import base64
import io
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch
from matplotlib.ticker import MaxNLocator
from PIL import Image, ImageColor

from bettifit._utils.arrays import Floats
from bettifit.report.page import Chart, columns, drawing, rounded, tidy
from bettifit.report.style import (
    GREY,
    GROUP_COLOURS,
    INK,
    MASK_COLOURS,
    MID_GREY,
    placed_by_hand,
)
from bettifit.studies.necrosis import paper, subtypes
from bettifit.studies.necrosis.measuring import AXES, SliceView

if TYPE_CHECKING:
    from bettifit.studies.necrosis.grouping import Grouping

NAMES = {
    "tumour_mass": "tumour-mass lacunarity τ",
    "necrotic": "necrotic lacunarity η",
    "disorder": "disorder",
    "polarity": "polarity",
    "necrotic_fraction": "necrotic fraction",
}
_LEVELS = {"middle": "slices of the middle group"}
_MAX_STEPS = 200  # of a group's outline of silhouettes
_MAX_NAMED_BARS = 15
_QUARTILES = {"whislo": "least", "q1": "25%", "med": "median", "q3": "75%", "whishi": "most"}
_TILE_SIDE, _TILE_MARGIN = 180, 10  # pixels
_FAINTEST = 0.08  # so that a mask shows where its interior function is 0


def _panel() -> tuple[Figure, Axes]:
    figure = placed_by_hand(3.6, 3.3)
    return figure, figure.add_axes((0.18, 0.14, 0.77, 0.84))


def _dots(axes: Axes, x: "pd.Series[float]", y: "pd.Series[float]", colours: Floats) -> None:
    size = float(np.clip(6000 / max(len(x), 1), 1.5, 18))
    axes.scatter(x, y, c=colours, s=size, lw=0, alpha=0.75, rasterized=True)
    axes.set(xlabel=x.name, ylabel=y.name)


def _triangle() -> tuple[Figure, Axes]:
    figure, axes = _panel()
    axes.plot([0, 1, 0, 0], [0, 0, 1, 0], color=GREY, lw=1, zorder=0)
    axes.set(xlim=(-0.03, 1.03), ylim=(-0.03, 1.03), aspect="equal")
    return figure, axes


def _indices(rows: pd.DataFrame, names: Sequence[str]) -> list[tuple[str, Floats]]:
    return [(NAMES[name], rounded(rows[name])) for name in names]


def _tints(group: "pd.Series[str]", names: Sequence[str]) -> Floats:
    return to_rgba_array(GROUP_COLOURS)[
        pd.Index(names).get_indexer(pd.Index(group)) % len(GROUP_COLOURS)
    ]


def _whose(level: str) -> str:
    return _LEVELS.get(level, level)


def diagram(grouping: "Grouping", count: int, level: str) -> Chart:
    """Chart the primary index diagram, in `count` groups. Subgroups fill the frame."""
    cut, named = grouping.cuts[count], count == grouping.count
    names = grouping.names if named else [str(k + 1) for k in range(count)]
    points = pd.DataFrame(np.vstack([grouping.points, cut.centres]), columns=AXES)
    table = tidy(
        ("point", np.repeat(["member", "centre"], [len(cut.labels), count])),
        ("group", np.take(names, [*cut.labels, *range(count)])),
        *_indices(points, AXES),
    )
    caption = (
        f"Primary index diagram of {len(cut.labels):,} {_whose(level)}, in {count} groups. Rings "
        "mark the groups’ centres."
    )
    return _diagram(f"{level} in {count} groups", caption, table, named, bool(grouping.within))


@drawing("necrosis_figures.diagram", labels=["named", "zoomed"])
def _diagram(table: pd.DataFrame, named: bool, zoomed: bool) -> Figure:
    (figure, axes), (point, group, x, y) = _triangle(), columns(table)
    member = point == "member"
    _dots(axes, x[member], y[member], _tints(group[member], group[~member].tolist()))
    for row, colour in zip(table.index[~member], GROUP_COLOURS, strict=False):
        axes.plot(x[row], y[row], "o", mfc=colour, mec=INK, label=group[row])
    if zoomed:
        top = 1.05 * max(x.max(), y.max())
        axes.set(xlim=(-0.03 * top, top), ylim=(-0.03 * top, top))
    if named:
        axes.legend(loc="upper right", handletextpad=0)
    return figure


def ungrouped(rows: pd.DataFrame) -> Chart:
    """Chart the primary index diagram of a few tumours, beside the paper's subtypes."""
    table = tidy(
        ("tumour", rows["patient"]), ("dimensions", rows["dimensions"]), *_indices(rows, AXES)
    )
    caption = (
        "Primary index diagram, with a colour for each tumour. Dots are slices and diamonds are "
        "volumes; crosses mark the subtypes of slices in the table of "
        "Téllez and Torres-Giese (2025)."
    )
    return _ungrouped("index diagram", caption, table, paper.SUBTYPES)


@drawing("necrosis_figures.ungrouped", labels=["subtypes"])
def _ungrouped(table: pd.DataFrame, subtypes: Mapping[str, tuple[float, float]]) -> Figure:
    (figure, axes), (tumour, dimensions, x, y) = _triangle(), columns(table)
    colours, flat = _tints(tumour, tumour.unique().tolist()), dimensions == 2
    _dots(axes, x[flat], y[flat], colours[flat])
    if not flat.all():
        axes.scatter(x[~flat], y[~flat], c=colours[~flat], marker="D", ec=INK, label="in 3D")
    axes.plot(*np.transpose([*subtypes.values()]), "+", color=INK, label="subtypes of slices")
    leader = {"arrowstyle": "-", "color": GREY, "lw": 0.6}
    for name, centre in subtypes.items():  # away from the axes, where slices crowd
        axes.annotate(name, centre, (20, 40), textcoords="offset points", arrowprops=leader)
    axes.legend(loc="upper right", handletextpad=0)
    return figure


def placed(placement: subtypes.Placement) -> Chart:
    """Chart the slices on the regions of the published subtypes."""
    regions = [
        pd.DataFrame(subtypes.outline(name), columns=AXES).assign(point="outline", subtype=name)
        for name in subtypes.PUBLISHED
    ]
    rows = pd.concat([*regions, placement.slices.assign(point="slice")])
    table = tidy(("point", rows["point"]), ("subtype", rows["subtype"]), *_indices(rows, AXES))
    caption = (
        "The slices in the primary index diagram, on the regions of the subtypes of Téllez and "
        "Torres-Giese (2025). A cross marks a slice that resembles no subtype."
    )
    return _placed("slices among the subtypes", caption, table)


@drawing("necrosis_figures.placed")
def _placed(table: pd.DataFrame) -> Figure:
    (figure, axes), (point, subtype, x, y) = _triangle(), columns(table)
    is_outline = point == "outline"
    names = subtype[is_outline].unique().tolist()
    for name, colour in zip(names, GROUP_COLOURS, strict=False):
        region = is_outline & (subtype == name)
        axes.fill(x[region], y[region], color=colour, alpha=0.25, lw=0, label=name)
    like, unlike = ~is_outline & subtype.isin(names), ~subtype.isin(names)
    _dots(axes, x[like], y[like], _tints(subtype[like], names))
    if unlike.any():
        axes.plot(x[unlike], y[unlike], "x", color=INK, ms=4, label="like none")
    axes.legend(loc="upper right")
    return figure


def shares(placement: subtypes.Placement) -> Chart:
    """Chart each subtype's share of each patient's slices."""
    rows = placement.patients.dropna(subset="subtype")
    rank = rows["subtype"].map(subtypes.NAMES.index).to_numpy(int)
    values = rows[subtypes.SHARES].to_numpy()
    order = np.lexsort([-values[np.arange(len(rows)), rank], rank])
    table = tidy(("tumour", rows.index[order]), *zip(subtypes.NAMES, values[order].T, strict=True))
    caption = (
        "Each published subtype’s share of the slices, with a bar for each tumour. Tumours are in "
        "the order of their commonest subtypes."
    )
    return _shares("shares of the subtypes", caption, table)


@drawing("necrosis_figures.shares")
def _shares(table: pd.DataFrame) -> Figure:
    figure = placed_by_hand(5, 3.3)
    (tumour, *parts), is_named = columns(table), len(table) <= _MAX_NAMED_BARS
    left = 0.3 if is_named else 0.08
    axes = figure.add_axes((left, 0.14, 0.96 - left, 0.74))
    edges, start = np.arange(len(table) + 1) - 0.5, np.zeros(len(table))
    for part, colour in zip(parts, [*GROUP_COLOURS[: len(parts) - 1], MID_GREY], strict=True):
        end = start + part.to_numpy()
        style: dict[str, Any] = {"color": colour, "label": part.name, "lw": 0}
        axes.stairs(end, edges, baseline=start, orientation="horizontal", fill=True, **style)
        start = end
    axes.set(xlim=(0, 1), ylim=(edges[-1], edges[0]), xlabel="share of the slices")
    if is_named:
        axes.hlines(edges, 0, 1, color="white", lw=2)
        axes.set_yticks(range(len(table)), [str(name)[-18:] for name in tumour], size="small")
    else:
        axes.set(yticks=[], ylabel=f"{len(table):,} tumours")
    figure.legend(loc="upper center", ncols=len(parts), columnspacing=1, handlelength=1)
    return figure


def curve(grouping: "Grouping", level: str) -> Chart:
    """Chart the mean silhouette against the number of groups."""
    scores = grouping.curve
    table = tidy(
        ("groups", scores.index),
        ("mean silhouette", scores["silhouette"]),
        ("5% of the resamples", scores["low"]),
        ("95% of the resamples", scores["high"]),
    )
    caption = f"Mean silhouette of the {_whose(level)} by number of groups."
    caption += " The ring marks the number used."
    if grouping.stability:
        caption += " The band holds 90% of the resamples of patients."
    return _curve(f"{level} silhouette curve", caption, table, grouping.count)


@drawing("necrosis_figures.curve", labels=["chosen"])
def _curve(table: pd.DataFrame, chosen: int) -> Figure:
    (figure, axes), (groups, score, low, high) = _panel(), columns(table)
    axes.fill_between(groups, low, high, color=GREY, alpha=0.6, lw=0)
    axes.plot(groups, score, ".-", color=INK)
    axes.plot(chosen, score[groups == chosen].item(), "o", mfc="none", mec=INK, ms=11)
    axes.set(xlabel=groups.name, ylabel=score.name, xticks=groups)
    return figure


def silhouettes(grouping: "Grouping", level: str) -> Chart:
    """Chart every member's silhouette, by group."""
    cut, parts = grouping.cut, []
    for k, name in enumerate(_brief(grouping)):
        scores = cut.silhouettes[cut.labels == k]
        steps = np.quantile(scores, np.linspace(1, 0, min(len(scores), _MAX_STEPS)))
        width = len(scores) / len(steps)
        parts.append(tidy(("group", name), ("members", width), ("silhouette", rounded(steps))))
    table = pd.concat(parts).assign(mean=cut.score)
    caption = (
        f"Silhouettes of the {_whose(level)}, falling within each group. The line is their mean."
    )
    return _silhouettes(f"{level} silhouettes", caption, table)


@drawing("necrosis_figures.silhouettes")
def _silhouettes(table: pd.DataFrame) -> Figure:
    (figure, axes), start, ticks = _panel(), 0.0, {}
    for (name, group), colour in zip(
        table.groupby("group", sort=False), GROUP_COLOURS, strict=False
    ):
        edges = start + np.cumsum([0, *group["members"]])
        axes.stairs(group["silhouette"], edges, fill=True, color=colour)
        ticks[str(name)] = edges.mean()
        start = edges[-1] + 0.02 * table["members"].sum()
    axes.axhline(table["mean"].iloc[0], color=INK, lw=0.8, ls="--")
    axes.set_xticks([*ticks.values()], [*ticks], size="small")
    axes.set(xlabel="members, by group", ylabel="silhouette", ylim=(None, 1))
    return figure


def spread(grouping: "Grouping", index: str, level: str) -> Chart:
    """Chart the quartiles and range of one index in each group."""
    values = [grouping.members[index][grouping.labels == name] for name in grouping.names]
    quartiles = np.array([np.quantile(group, np.linspace(0, 1, 5)) for group in values])
    table = tidy(("group", _brief(grouping)), *zip(_QUARTILES.values(), quartiles.T, strict=True))
    caption = f"Quartiles and range of {NAMES[index]} in each group of {_whose(level)}."
    return _spread(f"{level} {index}", caption, table, NAMES[index])


@drawing("necrosis_figures.spread", labels=["label"])
def _spread(table: pd.DataFrame, label: str) -> Figure:
    figure, axes = _panel()
    rows = [dict(zip(["label", *_QUARTILES], row, strict=True)) for row in table.to_numpy()]
    boxes = axes.bxp(
        rows, widths=0.6, patch_artist=True, showfliers=False, medianprops={"color": INK}
    )
    for box, colour in zip(boxes["boxes"], GROUP_COLOURS, strict=False):
        box.set_facecolor(colour)
    axes.set(xlabel="group", ylabel=label)
    return figure


def _brief(grouping: "Grouping") -> list[str]:
    """Return the groups' names, without that of the group which they divide."""
    return [name.removeprefix(grouping.within).strip() for name in grouping.names]


def against_fraction(grouping: "Grouping", index: str, level: str) -> Chart:
    """Chart one index against the necrotic fraction."""
    table = tidy(
        ("group", grouping.labels), *_indices(grouping.members, ["necrotic_fraction", index])
    )
    caption = (
        f"The {NAMES[index]} of the {level} against their necrotic fraction, coloured by group."
    )
    return _against_fraction(f"{level} {index} by fraction", caption, table, grouping.names)


@drawing("necrosis_figures.against_fraction", labels=["names"])
def _against_fraction(table: pd.DataFrame, names: Sequence[str]) -> Figure:
    (figure, axes), (group, x, y) = _panel(), columns(table)
    _dots(axes, x, y, _tints(group, names))
    axes.set(xlim=(-0.03, 1.03))
    return figure


def by_slice(slices: pd.DataFrame) -> Chart:
    """Chart the indices of one tumour from slice to slice."""
    names, tumour = slices["slice"].astype(str), slices["patient"].iloc[0]
    numbered = names.str.fullmatch("[0-9]{1,9}").all()
    at = (
        ("slice", names.astype(int)) if numbered else ("slice, in order", np.arange(len(names)) + 1)
    )
    table = tidy(
        at, *_indices(slices, ["necrotic", "tumour_mass", "disorder", "necrotic_fraction"])
    )
    return _by_slice(f"{tumour} by slice", f"The indices in each slice of {tumour}.", table)


@drawing("necrosis_figures.by_slice")
def _by_slice(table: pd.DataFrame) -> Figure:
    figure = placed_by_hand(5, 3.3)
    axes, (at, *indices) = figure.add_axes((0.11, 0.14, 0.86, 0.7)), columns(table)
    for index, colour in zip(
        indices, (MASK_COLOURS["necrosis"], MASK_COLOURS["enhancing"], INK, GREY), strict=True
    ):
        axes.plot(at, index, ".-", color=colour, lw=1, ms=4, label=index.name)
    axes.set(xlabel=at.name, ylabel="index", ylim=(-0.03, 1.03))
    axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    figure.legend(loc="upper center", ncols=2)
    return figure


def place_of(row: "pd.Series[Any]") -> str:
    """Return which part of its tumour a row of indices describes."""
    return "in 3D" if row["dimensions"] == 3 else f"slice {row['slice']}"


def mask_picture(view: SliceView) -> str:
    """Return a data URI that shows the masks, the core's interior function and its parts'.

    There are many such pictures, so Pillow draws them, for speed.
    """
    necrosis, enhancing, stray, ink = (
        np.array(ImageColor.getrgb(colour), np.float32) for colour in (*MASK_COLOURS.values(), INK)
    )
    extent = np.multiply(view.core.shape, view.spacing)
    # Sampling first bounds the memory, and gives oblong pixels their true shape.
    counts = np.maximum(
        1, np.round((_TILE_SIDE - 2 * _TILE_MARGIN) * extent / extent.max())
    ).astype(int)
    at = np.ix_(*(np.arange(n) * old // n for n, old in zip(counts, view.core.shape, strict=True)))
    core, living = view.core[at][..., None], view.enhancing[at][..., None]
    colours = np.where(core, np.where(living, enhancing, necrosis), stray)

    def shade(depth: Floats) -> Floats:
        share = np.sqrt(depth[at][..., None] / (view.whole.max() or 1))  # thin parts stay visible
        return core * (_FAINTEST + (1 - _FAINTEST) * share)

    tiles = [(colours, core | living), (ink, shade(view.whole)), (colours, shade(view.parts))]
    sheet, (top, left) = (
        Image.new("RGB", (3 * _TILE_SIDE, _TILE_SIDE), "white"),
        (_TILE_SIDE - counts) // 2,
    )
    for number, (colour, strength) in enumerate(tiles):
        tile = Image.fromarray((255 - strength * (255 - colour)).astype(np.uint8))
        sheet.paste(tile, (number * _TILE_SIDE + left, top))
    png = io.BytesIO()
    sheet.save(png, "PNG")
    return "data:image/png;base64," + base64.b64encode(png.getvalue()).decode()


def masks(name: str, which: str, rows: pd.DataFrame, pictures: Mapping[int, str]) -> Chart:
    """Chart the `pictures` of these rows for print. The page shows them as they are."""
    places = [place_of(row) for _, row in rows.iterrows()]
    table = tidy(
        ("tumour", rows["patient"]),
        ("place", places),
        ("group", rows["group"]),
        *_indices(rows, [*NAMES]),
    )
    caption = (
        f"Masks of {which}. Each is followed by the core’s interior function, then by those of its "
        "two parts, on one square-root scale, and is enlarged to fill its frame."
    )
    return _masks(f"masks {name}", caption, table, [pictures[row] for row in rows.index])


@drawing("necrosis_figures.masks", labels=["pictures"])
def _masks(table: pd.DataFrame, pictures: Sequence[str]) -> Figure:
    across = min(len(table), 3)
    down = math.ceil(len(table) / across)
    figure = Figure(figsize=(2.85 * across, 1.3 * down + 0.3))
    for k, (tumour, place, group, *_) in enumerate(table.itertuples(index=False)):
        axes = figure.add_subplot(down, across, k + 1)
        png = io.BytesIO(base64.b64decode(pictures[k].partition(",")[2]))
        axes.imshow(Image.open(png, formats=["PNG"]), interpolation="none")
        title = f"{tumour[-24:]}, {place[:24]}"
        if isinstance(group, str):
            title += f": {group}"
        axes.set_title(title, size="small")
        axes.set_axis_off()
    keys = [Patch(color=MASK_COLOURS[name], label=name) for name in ("necrosis", "enhancing")]
    figure.legend(handles=keys, loc="outside lower center", ncols=2)
    return figure
