"""What was decided on the way from a movie to its simulations, as data and as sentences."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from bettifit.data.setup import Scales, Start, Walls
from bettifit.summaries.base import Sampling
from bettifit.summaries.stage import Jump

_STARTS = {
    "data": "Simulations start from the cells of the first frame used, each with its own draw "
    "of their uncertain velocities.",
    "random": "Each simulation starts from its own random, even spread of cells.",
    "shared": "All simulations start from one random, even spread of cells, set by the seed.",
}
_WALLS = {
    "periodic": "The field is periodic: a cell that leaves comes back on the far side.",
    "wrap": "Positions wrap at the walls, but forces do not reach across them.",
    "reflect": "Cells bounce off the walls.",
    "slab": "The field is a slab: periodic, except that cells bounce off its two wide faces.",
}
_PUBLISHED = (
    "The published set-up is used: 300 cells in a 29.04 × 22.13 field, 120 frames 1/6 "
    "apart, with frames 20 to 119 compared at 200 scales."
)


@dataclass(frozen=True, kw_only=True)
class Cleaning:
    """This records which part of a movie is used. Frames are as the file numbers them."""

    frames: tuple[int, int]  # the first and the last
    wounded_in: tuple[int, ...]  # frames in which a wound is made, before which nothing is used
    tracked: bool
    mispaired: bool  # whether detections without ids move too far to be paired well
    flattened: bool  # whether cells in one layer lost their z
    strays: int  # detections far outside the field
    in_thin_frames: int  # detections in the opening and closing frames that were dropped
    jumps: tuple[Jump, ...]  # of the stage, which were taken out
    field: tuple[float, ...]
    is_declared: bool = False  # whether the user stated the field
    debris_objects: int | None  # None without a wound
    held_out: int  # frames at the end

    def sentences(self, length_unit: str) -> Iterator[str]:
        """Yield what was done to the data."""
        for frame in self.wounded_in:
            yield f"The wound is made in frame {frame}, so the fit begins there."
        if not self.tracked:
            yield (
                "The detections are analysed by position alone, since few or none have track ids. "
                "Simulations lose their ids too, and motion is judged from how the pattern changes."
            )
        if self.mispaired:
            yield "Between frames, cells move too far for their spacing to tell their speed well."
        if self.flattened:
            yield (
                "The cells lie in one layer and hardly move along z, so they are fitted in 2D, as "
                "seen from above. To keep z, set walls to slab."
            )
        yield f"Frames {self.frames[0]} to {self.frames[1]} are used."
        if self.in_thin_frames:
            yield (
                "The frames before or after hold too few cells. Detections left out: "
                f"{self.in_thin_frames:,}."
            )
        if self.strays:
            yield f"Detections left out for lying far outside the field: {self.strays:,}."
        for jump in self.jumps:
            size = f"{jump.length:.3g} {length_unit}"
            yield f"A jump of the stage by {size} at frame {jump.frame} is taken out."
        sides = " × ".join(f"{side:.4g}" for side in self.field)
        origin = "as declared" if self.is_declared else "the box around all cells"
        yield f"The field is {sides} {length_unit}, {origin}."
        if self.debris_objects is not None:
            yield (
                "The movie opens with a wound, whose closing is compared too. Still objects in it, "
                f"left out as debris: {self.debris_objects:,}."
            )


@dataclass(frozen=True, kw_only=True)
class Matching:
    """This records how simulations are scaled to the data, and compared with them."""

    tracked: bool
    pixel: tuple[float, ...] | None  # the grid that positions sit on; 0 along a free axis
    scales: Scales  # of the default priors
    sampling: Sampling
    declared: tuple[int, int] | None = None  # the cells of a declared set-up, and those compared

    def sentences(self, length_unit: str, time_unit: str) -> Iterator[str]:
        """Yield what the simulations take from the data."""
        if self.declared:
            yield (
                "Simulations have {:,} cells. They and the movie are both thinned to {:,} cells a "
                "frame, in tracks that break as often."
            ).format(*self.declared)
        else:
            breaks = ", in tracks that break as often" if self.tracked else ""
            yield f"Simulations show as many cells as each frame of the data{breaks}."
        width, height, *planes = self.pixel or (0, 0)
        if width:
            yield f"Like the data, they sit on a grid of {width:.3g} × {height:.3g} {length_unit}."
        if any(planes):
            yield f"Like the data, they sit in planes {planes[0]:.3g} {length_unit} apart along z."
        yield (
            f"Default priors are scaled to a spacing of {self.scales.length:.3g} {length_unit} and "
            f"a speed of {self.scales.speed:.3g} {length_unit} per {time_unit}."
        )
        lag = self.sampling.heading_lag
        heading = f"A heading is the direction moved over {lag} frames. " if lag else ""
        frames, scales = len(self.sampling.crocker_frames), len(self.sampling.crocker_scales)
        yield f"{heading}Crockers are compared in {frames} frames, at {scales} scales."


@dataclass(frozen=True, kw_only=True)
class Typing:
    """This records which types of cell the detections were given."""

    shares: Mapping[str, float] | None = None  # of the detections; None if all are treated alike
    why_none: str = ""  # empty if nobody would expect types
    outvoted: int = 0  # labels that differ from the most frequent one of their track
    untyped: int = 0  # detections with no type, or with one that the study lacks
    untyped_as: str = ""  # the type that those were given

    def sentences(self) -> Iterator[str]:
        """Yield which types there are, or why there are none."""
        if not self.shares:
            if self.why_none:
                yield f"All cells are treated alike, since {self.why_none}."
            return
        listing = ", ".join(f"{name} ({share:.0%})" for name, share in self.shares.items())
        yield f"The types of cell are {listing}, in the simulations too."
        if self.outvoted:
            yield f"A track has the type that it shows most. Labels overruled: {self.outvoted:,}."
        if self.untyped:
            yield (
                f"Detections with no type or a different one, counted as {self.untyped_as}: "
                f"{self.untyped:,}."
            )
        if absent := " or ".join(name for name, share in self.shares.items() if not share):
            yield f"No cell of this movie is {absent}, so it says nothing of such cells."


@dataclass(frozen=True, kw_only=True)
class Staging:
    """This records how simulations start, and what their walls do."""

    start: Start
    walls: Walls
    self_staged_models: tuple[str, ...]  # users' models, which may ignore both

    def sentences(self) -> Iterator[str]:
        """Yield how simulations are staged."""
        yield _STARTS[self.start]
        yield _WALLS[self.walls]
        for name in self.self_staged_models:
            yield f"{name} is your own model: its start and its walls are whatever it makes them."


@dataclass(frozen=True, kw_only=True)
class Decisions:
    """The record of each step. The published set-up needs neither cleaning nor matching."""

    cleaning: Cleaning | None = None
    matching: Matching | None = None
    typing: Typing
    staging: Staging

    def sentences(self, length_unit: str, time_unit: str) -> Iterator[str]:
        """Yield all the decisions, in the order of the report."""
        if self.cleaning and self.matching:
            yield from self.cleaning.sentences(length_unit)
            yield from self.matching.sentences(length_unit, time_unit)
            if held_out := self.cleaning.held_out:
                yield f"The movie's last {held_out} frames are held out, and only predicted."
        else:
            yield _PUBLISHED
        yield from self.typing.sentences()
        yield from self.staging.sentences()
