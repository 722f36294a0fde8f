"""What a summary is: named numbers that are measured alike in a movie and in its simulations.

To add one, subclass `Summary` with a frozen dataclass, and list the class in `registry.SUMMARIES`.
Every fit to which it applies then stores it with each run, learns from its features, and tests the
models against them. `pace.py` is a short example.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

from numpy.random import SeedSequence
from numpy.typing import NDArray

from bettifit._utils.arrays import Floats, Ints
from bettifit._utils.records import Record
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.summaries.feature_groups import Feature

if TYPE_CHECKING:  # It is slow to import, and a worker needs it only for a wound.
    from bettifit.summaries.wound.detection import Wound


@dataclass(frozen=True, kw_only=True, eq=False)
class Sampling:
    """The frames that summaries look at, and the units in which they count."""

    first: int  # nothing before this frame is looked at, since simulations copy it from the data
    last: int
    num_frames: int  # how many frames a costly statistic can afford
    spacing: float  # the unit of distance between cells
    step_length: float  # the unit of a step from one frame to the next
    crocker_frames: Ints
    crocker_scales: Floats
    crocker_unit: float
    heading_lag: int  # frames over which a heading is measured; 0 without track ids
    published: bool = False  # whether crockers are taken as the TOPAZ code takes them
    shared_by_wells: bool = False  # whether the units are those of a whole plate

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change."""
        return {
            "first": self.first,
            "last": self.last,
            "num_frames": self.num_frames,
            "spacing": self.spacing,
            "step_length": self.step_length,
            "crocker_frames": self.crocker_frames,
            "crocker_scales": self.crocker_scales,
            "crocker_unit": self.crocker_unit,
            "heading_lag": self.heading_lag,
            "published": self.published,
            "shared_by_wells": self.shared_by_wells,
        }


class ObservedMovie(Protocol):
    """This is all that a summary may know of the movie for which it is built."""

    @property
    def tracks(self) -> Tracks:
        """Return the data, with frames counted from 0 and the field's corner as the origin."""

    @property
    def setup(self) -> Setup:
        """Return the field, times and types of cell, which simulations share with the data."""

    @property
    def sampling(self) -> Sampling:
        """Return the frames to look at, and the units to count in."""

    @property
    def tracked(self) -> bool:
        """Tell whether detections have track ids, in the data and so in the simulations."""

    @property
    def histories(self) -> Ints | None:
        """Count the detections by frame and least age of track, unless under a preset."""

    @property
    def wound(self) -> "Wound | None":
        """Return the wound that the movie opens with, if it has one."""


class Summary(ABC):
    """A function from tracks to an array of one shape, which a bank stores with every run.

    It is sent to the workers, so it holds a few plain values and never the movie.
    """

    name: str
    """The key under which a bank stores the values. It never changes."""

    needs_every_well: ClassVar[bool] = True
    """Whether a plate leaves the summary out unless all its wells have the same features."""

    @classmethod
    def for_movie(cls, movie: ObservedMovie) -> "Summary | None":
        """Return the summary for a movie and its simulations, or None if it does not apply."""
        raise NotImplementedError(f"{cls.__name__} needs a method for_movie to be registered.")

    @property
    @abstractmethod
    def features(self) -> tuple[Feature, ...]:
        """Return what each of the `columns` measures, or nothing if they are only displayed.

        A fit ignores a feature that has one value in nearly all of a model's runs.
        """

    @abstractmethod
    def __call__(self, tracks: Tracks) -> NDArray[Any]:
        """Return the values, which are finite for any tracks, however few or odd."""

    @abstractmethod
    def to_record(self) -> Record:
        """Return all that decides the values, under keys that never change.

        Stored runs are used again only while this is the same, so a change of the code that would
        change the values must change the record too, as by a key `revision`.
        """

    def columns(self, values: NDArray[Any]) -> Floats:
        """Return the features along a last axis, from one run's values or several stacked."""
        return values

    def of_run(
        self, simulated: Tracks, seen: Tracks, seed: SeedSequence
    ) -> dict[str, NDArray[Any]]:
        """Return what a bank stores of a run, given its tracks before and after observation."""
        return {self.name: self(seen)}

    @property
    def early_end(self) -> int:
        """Return the first frame that none of the `early` features has seen."""
        return 0
