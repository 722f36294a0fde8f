"""Charts of the tracks and of curves, for one movie or with a line for each condition."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from bettifit._utils.wording import counted
from bettifit.data.tracks import UNTRACKED
from bettifit.measures import cells
from bettifit.measures.base import Curve, Quantity
from bettifit.measures.collective import Collective, CurveBesideChance
from bettifit.measures.movie import MAX_TYPES, MovieMeasures
from bettifit.report import style
from bettifit.report.drawings import measure as figures
from bettifit.report.page import Chart, rounded, tidy, with_unit
from bettifit.studies.measure.result import MeasureResult
from bettifit.summaries.crocker import spread_over

MAX_FROM_ORIGIN, MAX_IN_FIELD = 150, 600  # tracks
MAX_POINTS = 20_000  # of all the tracks in a chart
MAX_CURVE_POINTS = 1000
MAX_MAPPED_CONDITIONS = 12
MAX_PANELS = 4  # of conditions, in the composed figure
INDEPENDENT, UNGROUPED = "independent cells", "too short to tell"
FOLLOWED_OVER_TIME = (
    *(cells.SPEED, cells.TURNING_ANGLE, cells.SHARE_AT_REST),
    *(cells.FMI_X, cells.FMI_Y, cells.FMI_Z, cells.FMI_AXIS, cells.FMI_POINT),
)
_BETTI = ("clusters", "loops")


class MotionCharts:
    """The charts of a result that need no comparison of wells."""

    def __init__(self, result: MeasureResult) -> None:
        self.result, self.units, self.is_one = result, result.units, len(result.movies) == 1
        design = result.grouping
        self.is_compared = len(design.conditions) > 1
        self.colours = {design.control: style.BLUE}
        if self.is_compared:
            self.colours = style.condition_colours(design.control, design.conditions)
        self.mapped = design.conditions[:MAX_MAPPED_CONDITIONS]
        unit = "tracks" if self.is_one else "wells" if result.design else "movies"
        self.band = (
            f"A band is the 95% interval of the mean over {unit}. An arrowhead marks one that goes "
            "beyond the axis."
        )
        if len(self.colours) > figures.MAX_BANDS:
            self.band = f"A line is the mean over {unit}."

    def tracks(self) -> Iterator[Chart]:
        """Yield each condition's tracks from the origin, and then in the field of one movie."""
        samples = {name: self._sample_of(name) for name in self.mapped}
        samples = {name: table for name, table in samples.items() if len(table)}
        reach = 1.05 * max((t[["x", "y"]].abs().max().max() for t in samples.values()), default=0)
        for number, (name, table) in enumerate(samples.items()):
            total = sum(movie.num_tracks for movie in self.result.movies_of(name).values())
            caption = f"The tracks{self._of(name)}, each drawn from the origin."
            caption += _about_sample(table, total)
            limits = [-(reach or 1)] * 2 + [reach or 1] * 2
            chart = self._tracks("tracks from the origin", name, caption, table, limits)
            yield chart.as_panel() if number < MAX_PANELS else chart
        for name in samples:
            source, movie = next(iter(self.result.movies_of(name).items()))
            if movie.collective and len(table := _paths(movie, MAX_IN_FIELD, MAX_POINTS)):
                caption = f"The tracks in the field{'' if self.is_one else f' of {source}'}."
                caption += _about_sample(table, movie.num_tracks)
                low, high = table[["x", "y"]].min().to_numpy(), table[["x", "y"]].max().to_numpy()
                margin = 0.03 * (high - low).max() or 1
                limits = [*(low - margin), *(high + margin)]
                chart = self._tracks("tracks in the field", name, caption, table, limits)
                yield chart if self.is_compared else chart.as_panel()

    def _sample_of(self, condition: str) -> pd.DataFrame:
        """Return tracks from the origin, to which each movie of a condition gives a like share."""
        movies = list(self.result.movies_of(condition).values())[:MAX_FROM_ORIGIN]
        shares = MAX_FROM_ORIGIN // len(movies), MAX_POINTS // len(movies)
        table = pd.concat({k: _paths(movie, *shares) for k, movie in enumerate(movies)})
        numbers = table.groupby([table.index.get_level_values(0), "track"]).ngroup()
        table = table.assign(track=numbers).reset_index(drop=True)
        table[["x", "y"]] -= table.groupby("track")[["x", "y"]].transform("first")
        return table

    def _tracks(
        self, what: str, condition: str, caption: str, table: pd.DataFrame, limits: Sequence[float]
    ) -> Chart:
        colours = self._kind_colours() or {condition: self.colours[condition]}
        if self.result.first.read.positions.shape[1] == 3:
            caption += " They are seen along z."
        shown = tidy(
            ("kind", table["kind"] if self._kind_colours() else [condition] * len(table)),
            ("track", table["track"]),
            *((with_unit(axis, self.units.length), rounded(table[axis])) for axis in "xy"),
        )
        name, title = self._named(what, condition), condition if self.is_compared else ""
        return figures.tracks(
            name, f"{caption} A dot marks the end.", shown, colours, limits, title
        )

    def _kind_colours(self) -> dict[str, str]:
        """Return a colour for each type or group of a lone movie's cells, if it has several."""
        if not self.is_one or (kinds := _kinds(self.result.first)) is None:
            return {}
        colours = style.cell_type_colours(sorted(set(kinds) - {UNGROUPED}))
        return colours | ({UNGROUPED: style.GREY} if (kinds == UNGROUPED).any() else {})

    def directions(self) -> Iterator[Chart]:
        """Yield a rose for each condition."""
        roses = self.result.mean_curves(lambda movie: movie.cells.directions)
        roses = {k: rose for k, rose in roses.items() if k in self.mapped and rose.values.sum() > 0}
        highest = max((rose.values.max() for rose in roses.values()), default=1)
        for name, rose in roses.items():
            caption = (
                f"The direction from each track's start to its end{self._of(name)}. A sector's "
                "area is its share of the tracks, and the dashed circle is an even spread."
            )
            table = tidy(("degrees from +x towards +y", rose.x), ("share of tracks", rose.values))
            labels = self.colours[name], highest, name if self.is_compared else ""
            chart = figures.rose(self._named("directions", name), caption, table, *labels)
            yield chart if self.is_compared else chart.as_panel()

    def persistence(self) -> Iterator[Chart]:
        """Yield the speeds of a lone movie, and the curves of spreading and of turning."""
        if self.is_one and len(speeds := self.result.first.cells.per_track["speed"].dropna()):
            kinds, colours = _kinds(self.result.first), self._kind_colours() or self.colours
            table = tidy(
                ("kind", [*colours] * len(speeds) if kinds is None else kinds[speeds.index]),
                (self._label(cells.SPEED), speeds),
            )
            yield figures.histogram("speeds", "Each track's mean speed.", table, colours).as_panel()
        lag, length = with_unit("time lag", self.units.time), self.units.length
        for chart in self._curves(
            "MSD",
            "The mean squared displacement (MSD), on logarithmic axes. A slope of 1 is a random "
            "walk, and one of 2 is straight motion.",
            (lag, f"MSD ({length}²)"),
            lambda movie: movie.cells.msd if (movie.cells.msd.values > 0).any() else None,
            is_logarithmic=True,
        ):
            yield chart.as_panel()
        for chart in self._curves(
            "autocorrelation of direction",
            "The mean cosine between two steps of a cell, against the time between them.",
            (lag, "autocorrelation of direction"),
            lambda movie: movie.cells.direction_autocorrelation,
            reference=0,
        ):
            yield chart.as_panel()
        yield from self._curves(
            "turning angles",
            "The angles between one step and the next.",
            ("turning angle (°)", "share of turns"),
            lambda movie: movie.cells.turning_angles,
            reference=0,
        )

    def time_courses(self) -> Iterator[Chart]:
        """Yield the main measures in successive periods of the movie."""
        for quantity in FOLLOWED_OVER_TIME:

            def course(movie: MovieMeasures, quantity: Quantity = quantity) -> Curve:
                return movie.cells.time_courses[quantity]

            yield from self._curves(
                f"{quantity.name} over time",
                f"The {quantity.label} in successive periods.",
                (self._time, self._label(quantity)),
                course,
                reference=0,
            )

    def wound(self) -> Iterator[Chart]:
        """Yield the closing of any wounds."""
        time = with_unit("time since the wound opened", self.units.time)
        band = {"band": "The band is the 95% interval."} if self.is_one else {}
        for chart in self._curves(
            "wound closure",
            "The share of the gap's first area that has closed.",
            (time, "share closed"),
            lambda movie: movie.wound.closure if movie.wound else None,
            reference=0,
            **band,
        ):
            yield chart.as_panel()
        yield from self._curves(
            "gap width",
            "The mean width of the gap.",
            (time, with_unit("gap width", self.units.length)),
            lambda movie: movie.wound.width if movie.wound else None,
            reference=0,
            **band,
        )

    def collective(self) -> Iterator[Chart]:
        """Yield what the cells do together, beside what independent cells would give."""
        distance = with_unit("distance between cells", self.units.length)
        yield from self._beside_chance(
            "pair correlation",
            "The pairs of cells at each distance, over those among independent cells.",
            distance,
            lambda collective: collective.pair_correlation,
            chance=1,
        )
        yield from self._beside_chance(
            "velocity correlation",
            "How alike two cells' steps are, once the mean step of all cells is taken out.",
            distance,
            lambda collective: collective.velocity_correlation,
        )
        yield from self._beside_chance(
            "polar order",
            "How far the cells move the same way at the same time.",
            self._time,
            lambda collective: collective.polar_order,
        )
        yield from self._beside_chance(
            "nematic order",
            "How far the cells move along one axis, either way.",
            self._time,
            lambda collective: collective.nematic_order,
        )

    def _beside_chance(
        self,
        name: str,
        caption: str,
        x: str,
        pair_of: Callable[[Collective], CurveBesideChance | None],
        chance: float = 0,
    ) -> Iterator[Chart]:
        def pair_in(movie: MovieMeasures) -> CurveBesideChance | None:
            return pair_of(movie.collective) if movie.collective else None

        curves = self.result.mean_curves(lambda m: pair.observed if (pair := pair_in(m)) else None)
        caption += f" Independent cells give {chance}."
        if self.is_one and (pair := pair_in(self.result.first)):
            curves[INDEPENDENT] = pair.independent
            caption += " The grey band holds 95% of their movies, and the other is a 95% interval."
        else:
            caption += f" {self.band}"
        colours = self.colours | {INDEPENDENT: style.MID_GREY} if self.is_one else self.colours
        labels = {"dashed": [INDEPENDENT], "reference": chance}
        yield from _chart_of(name, caption, (x, name), curves, colours, **labels)

    def shape(self) -> Iterator[Chart]:
        """Yield the crockers of a lone movie, or each condition's mean over time."""
        scale = with_unit("linking distance", self.units.length)
        for degree, noun in enumerate(_BETTI):
            about = f"The {noun} that form when cells within a distance are linked"
            if not self.is_one:
                curves, colours = self._betti_curves(degree, is_chance=False), dict(self.colours)
                dashed = {f"{name}: {INDEPENDENT}": name for name in curves}
                chance = self._betti_curves(degree, is_chance=True)
                curves |= {label: chance[name] for label, name in dashed.items()}
                colours |= {label: colours[name] for label, name in dashed.items()}
                caption = f"{about}, over all times. Dashed lines are independent cells."
                axes = scale, f"{noun} for each cell"
                yield from _chart_of(noun, caption, axes, curves, colours, dashed=[*dashed])
            elif (collective := self.result.first.collective) and (crocker := collective.crocker):
                times, scales = np.meshgrid(crocker.times, crocker.scales, indexing="ij")
                table = tidy(
                    (self._time, times.ravel()),
                    (scale, scales.ravel()),
                    (f"{noun}: your cells", crocker.betti[..., degree].ravel()),
                    (INDEPENDENT, crocker.independent[..., degree].ravel()),
                )
                caption = f"{about}, beside as many cells scattered at random. This is a crocker."
                yield figures.crocker(f"crocker of {noun}", caption, table)

    def _betti_curves(self, degree: int, *, is_chance: bool) -> dict[str, Curve]:
        def mean_over_time(movie: MovieMeasures) -> Curve | None:
            if not (movie.collective and (crocker := movie.collective.crocker)):
                return None
            counts = (crocker.independent if is_chance else crocker.betti)[..., degree]
            return _plain(crocker.scales, counts.sum(axis=0) / crocker.cells.sum())

        curves = self.result.mean_curves(mean_over_time)
        return {name: _plain(curve.x, curve.values) for name, curve in curves.items()}

    def quality(self) -> Iterator[Chart]:
        """Yield the count of cells, and the path of a lone movie's stage if it moved."""

        def counts(movie: MovieMeasures) -> Curve:
            return _over_frames(movie, movie.quality.counts)

        yield from self._curves(
            "cells over time",
            "The cells that are detected in each frame.",
            (self._time, "cells in a frame"),
            counts,
            reference=0,
            **({"band": ""} if self.is_one else {}),
        )
        movie = self.result.first
        if self.is_one and (path := movie.quality.stage.path).any():
            curves = {a: _over_frames(movie, x) for a, x in zip("xyz", path.T, strict=False)}
            caption = "The motion of the stage, which was taken out of the positions."
            axes = self._time, with_unit("position of the stage", self.units.length)
            yield from _chart_of("stage", caption, axes, curves, style.colours_of(curves))

    def _curves(
        self,
        name: str,
        caption: str,
        axes: tuple[str, str],
        curve_of: Callable[[MovieMeasures], Curve | None],
        **labels: Any,
    ) -> Iterator[Chart]:
        caption = f"{caption} {labels.pop('band', self.band)}".rstrip()
        curves = self.result.mean_curves(curve_of, is_geometric="is_logarithmic" in labels)
        return _chart_of(name, caption, axes, curves, self.colours, **labels)

    @property
    def _time(self) -> str:
        return with_unit("time", self.units.time)

    def _label(self, quantity: Quantity) -> str:
        return with_unit(quantity.label, self.units.fill(quantity.unit))

    def _named(self, what: str, condition: str) -> str:
        return f"{what} {condition}" if self.is_compared else what

    def _of(self, condition: str) -> str:
        return f" with {condition}" if self.is_compared else ""


def _chart_of(
    name: str,
    caption: str,
    axes: tuple[str, str],
    curves: Mapping[str, Curve],
    colours: Mapping[str, str],
    **labels: Any,
) -> Iterator[Chart]:
    """Yield a chart of the curves, unless none has two points."""
    parts = []
    for source, curve in curves.items():
        if np.isfinite(curve.values).sum() > 1:
            rows = spread_over(np.arange(len(curve.x)), MAX_CURVE_POINTS)
            ends = ("low", curve.low[rows]), ("high", curve.high[rows])
            named = zip(axes, (curve.x[rows], curve.values[rows]), strict=True)
            parts.append(tidy(("source", source), *named, *ends))
    if parts:
        yield figures.curves(name, caption, pd.concat(parts), colours, **labels)


def _plain(x: Any, values: Any) -> Curve:
    """Return a curve without a band."""
    unknown = np.full(len(x), np.nan)
    return Curve(x=x, values=values.astype(np.float64), low=unknown, high=unknown)


def _over_frames(movie: MovieMeasures, values: Any) -> Curve:
    return _plain(np.arange(len(values)) * (movie.cells.tracks.interval or 1.0), values)


def _kinds(movie: MovieMeasures) -> "pd.Series[str] | None":
    """Return each track's type, or else its group, by its code."""
    codes = movie.cells.per_track.index
    if movie.read.cell_type is not None:
        types = pd.Series(movie.read.cell_type, dtype=object).groupby(movie.read.track).first()
        if 1 < types.nunique() <= MAX_TYPES:
            return types.reindex(codes).fillna("no type")
    return pd.Series(movie.groups.names, codes).fillna(UNGROUPED) if movie.groups else None


def _paths(movie: MovieMeasures, max_tracks: int, max_points: int) -> pd.DataFrame:
    """Return an even sample of a movie's tracks, thinned if need be but with both their ends."""
    tracks, per_track = movie.cells.tracks, movie.cells.per_track
    codes = per_track.index[per_track["detections"] > 1].to_numpy()
    chosen = spread_over(codes, max_tracks)
    rows = np.flatnonzero(np.isin(tracks.track, chosen))
    rows = rows[np.argsort(tracks.track[rows], kind="stable")]
    is_first = np.diff(tracks.track[rows], prepend=UNTRACKED) != 0
    is_kept = np.arange(len(rows)) % (len(rows) // max_points + 1) == 0
    rows = rows[is_kept | is_first | np.roll(is_first, -1)]
    track, (x, y), kinds = tracks.track[rows], tracks.positions[rows, :2].T, _kinds(movie)
    kind = "" if kinds is None else kinds[track].to_numpy()
    return pd.DataFrame({"kind": kind, "track": track, "x": x, "y": y})


def _about_sample(table: pd.DataFrame, total: int) -> str:
    shown = table["track"].nunique()
    return f" An even sample shows {shown:,} of {counted(total, 'track')}." if shown < total else ""
