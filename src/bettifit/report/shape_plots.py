"""Plots of persistence diagrams, barcodes and crockers, for users of the library."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator
from numpy.typing import ArrayLike

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit.report import style
from bettifit.report.gallery import shown_in_notebooks
from bettifit.topology.inputs import as_diagram

if TYPE_CHECKING:
    import xarray as xr

Diagrams = Sequence[ArrayLike] | ArrayLike
_NAMES = ("clusters (H0)", "loops (H1)")
_COLOURS = (style.BLUE, style.ORANGE)
BEYOND = 1.08  # times the last finite value, where bars that never die are drawn


def plot_diagram(diagrams: Diagrams, *, ax: Axes | None = None) -> Figure:
    """Plot each bar as a point at its birth and death. Those far from the diagonal last longest.

    Parameters
    ----------
    diagrams : list of arrays, or one array of shape (bars, 2)
        What `rips` returns, or one of its diagrams.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default there is a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bettifit as bf
    >>> bf.plot_diagram(bf.rips([[0, 0], [3, 0], [3, 4], [0, 4]])).axes[0].get_xlabel()
    'birth'
    """
    parts, end = _parts(diagrams)
    figure, axes = _sheet(ax, (3.6, 3.6))
    axes.plot([0, end], [0, end], color=style.GREY, lw=1)
    for name, colour, bars in parts:
        axes.plot(*bars.clip(max=end).T, "o", ms=3.5, mew=0, alpha=0.8, color=colour, label=name)
    if any(np.isinf(bars).any() for *_, bars in parts):
        axes.axhline(end, color=style.GREY, lw=1, ls="--", label="never dies", zorder=0)
    axes.set(xlabel="birth", ylabel="death", aspect="equal")
    if axes.get_legend_handles_labels()[0]:
        axes.legend(loc="lower right", frameon=False)
    return figure


def plot_barcode(diagrams: Diagrams, *, ax: Axes | None = None) -> Figure:
    """Plot each bar as a line from its birth to its death. An arrow marks one that never dies.

    Parameters
    ----------
    diagrams : list of arrays, or one array of shape (bars, 2)
        What `rips` returns, or one of its diagrams.
    ax : matplotlib.axes.Axes, optional
        The axes to draw on. By default there is a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bettifit as bf
    >>> bf.plot_barcode(bf.rips([[0, 0], [3, 0], [3, 4], [0, 4]])).axes[0].get_xlabel()
    'scale'
    """
    parts, end = _parts(diagrams)
    figure, axes = _sheet(ax, (style.FIGURE_WIDTH, 3.2))
    first = 0
    for name, colour, bars in parts:
        rows, first = first + np.arange(len(bars)), first + len(bars)
        axes.hlines(rows, *bars.clip(max=end).T, color=colour, lw=1.2, label=name)
        lasting = rows[np.isinf(bars[:, 1])]
        axes.plot(np.full(len(lasting), end), lasting, ">", ms=4, color=colour)
    axes.set(xlabel="scale", yticks=[])
    if len(parts) > 1:
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False)
    return figure


def plot_crocker(crocker: "xr.DataArray", *, axes: Axes | Sequence[Axes] | None = None) -> Figure:
    """Plot the clusters and the loops of a crocker, or of a difference of two, by frame and scale.

    Parameters
    ----------
    crocker : xarray.DataArray
        What `crocker` returns. If any count is negative, white stands for 0.
    axes : two matplotlib.axes.Axes, optional
        The axes for the clusters and for the loops. By default there is a new figure.

    Returns
    -------
    matplotlib.figure.Figure

    Examples
    --------
    >>> import bettifit as bf
    >>> tracks = bf.simulate("random-walk", {"speed": 1, "persistence": 2}, cells=30, frames=12)
    >>> bf.plot_crocker(bf.crocker(tracks)).axes[0].get_title()
    'clusters (H0)'
    """
    if not {"frame", "scale"} <= set(getattr(crocker, "dims", ())) or "dim" not in crocker.coords:
        raise InputError("This is no crocker. Pass what bettifit.crocker returns.")
    if not crocker.size:
        raise InputError(
            "This crocker is empty. To subtract two, give the second the scales of the first, as "
            "in crocker(second, scales=first), and the same frame numbers."
        )
    crocker = crocker if "dim" in crocker.dims else crocker.expand_dims("dim")
    count = crocker.sizes["dim"]
    if axes is None:
        with matplotlib.rc_context(style.PAGE_STYLE):
            axes = shown_in_notebooks(Figure(figsize=(3.75 * count, 3))).subplots(1, count)
    panels = list(np.ravel(np.array(axes, object)))
    if len(panels) != count:
        raise InputError("Give two axes, or plot only the loops with crocker.sel(dim=1).")
    frames, scales = crocker["frame"].to_numpy(), crocker["scale"].to_numpy()
    for panel, dim in zip(panels, crocker["dim"].to_numpy(), strict=True):
        counts = crocker.sel(dim=dim).transpose("scale", "frame").to_numpy()
        most = np.nanmax(np.abs(counts)) or 1
        colours: Any = {"cmap": "RdBu_r", "vmin": -most} if (crocker < 0).any() else {"vmin": 0}
        mesh = panel.pcolormesh(frames, scales, counts, vmax=most, rasterized=True, **colours)
        panel.figure.colorbar(mesh, ax=panel, ticks=MaxNLocator(5, integer=True))
        panel.set(title=_NAMES[dim], xlabel="frame", ylabel="scale")
        if len(scales) > 2 and scales[0] > 0 and np.allclose(np.diff(np.log(scales), 2), 0):
            panel.set(yscale="log", ylim=scales[[0, -1]])
            style.plain_log_ticks(panel.yaxis, scales[0], scales[-1])
    return _figure_of(panels[0])


def _parts(diagrams: Any) -> tuple[list[tuple[str, str, Floats]], float]:
    """Return each diagram with its name and colour, and the scale at which to draw infinity."""
    is_pair = isinstance(diagrams, list | tuple) and all(np.ndim(each) == 2 for each in diagrams)
    names, given = (_NAMES, diagrams) if is_pair else (("",), [diagrams])
    bars = [as_diagram(each, "diagrams") for each in given]
    last = max((each[np.isfinite(each)].max(initial=0) for each in bars), default=0)
    return list(zip(names, _COLOURS, bars, strict=False)), BEYOND * (float(last) or 1)


def _sheet(axes: Axes | None, size: tuple[float, float]) -> tuple[Figure, Axes]:
    if axes is None:
        with matplotlib.rc_context(style.PAGE_STYLE):
            axes = shown_in_notebooks(Figure(figsize=size)).subplots()
    return _figure_of(axes), axes


def _figure_of(axes: Axes) -> Figure:
    figure: Any = axes.figure.figure  # a subfigure's is the whole
    assert isinstance(figure, Figure)
    return figure
