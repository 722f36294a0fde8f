"""A user's function of tracks as one more summary."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError, SimulationError
from bettifit._utils.records import Record
from bettifit.custom.loading import Code
from bettifit.data.tracks import Tracks
from bettifit.summaries import gauges
from bettifit.summaries.base import ObservedMovie, Summary
from bettifit.summaries.feature_groups import Feature, FeatureGroup

MAX_VALUES = 1000


@dataclass(frozen=True, kw_only=True)
class CustomSummary(Summary):
    """A user's function from tracks, in the data's coordinates, to a few numbers."""

    name: str = field(compare=False)  # under which the plan holds this record
    code: Code
    corner: tuple[float, ...]  # of the field, in the data's own coordinates
    labels: tuple[str, ...] = ()  # of the values it gives the data

    @classmethod
    def of(cls, code: Code, number: int, movie: ObservedMovie) -> "CustomSummary":
        """Return the user's summary of that number, counted from 1, once it has run on the data."""
        data, corner = movie.tracks, tuple(movie.setup.corner.tolist())
        summary = cls(name=f"own{number}", code=code, corner=corner)
        try:
            values = summary._values(data)
        except SimulationError as error:
            cause = str(error).replace("\n", ": ")
            raise InputError(f"{data.reading.source}: {cause}. Mend that summary.") from error
        if not 0 < len(values) <= MAX_VALUES:
            raise InputError(
                f"The summary {code.name} gives {len(values):,} values. Give 1 to {MAX_VALUES:,}."
            )
        return replace(summary, labels=tuple(values))

    def __call__(self, tracks: Tracks) -> Floats:
        values = self._values(tracks)
        if values.keys() != set(self.labels):
            raise SimulationError(f"the summary {self.code.name} has other entries than the data's")
        return np.array([values[label] for label in self.labels])

    @property
    def features(self) -> tuple[Feature, ...]:
        name = self.code.name
        group = FeatureGroup(f"user.{name}", name, f"have a higher {name}", f"have a lower {name}")
        return tuple(Feature(group, label, gauge=gauges.AS_GIVEN) for label in self.labels)

    def _values(self, tracks: Tracks) -> dict[str, float]:
        copy = Tracks(
            frame=tracks.frame.copy(),
            track=tracks.track.copy(),
            positions=tracks.positions + self.corner,
            interval=tracks.interval,
            cell_type=None if tracks.cell_type is None else tracks.cell_type.copy(),
        )
        with self.code.running(f"the summary {self.code.name}"):
            given = self.code.target(copy)
            if not isinstance(given, Mapping):
                given = {f"value {k}": value for k, value in enumerate(np.ravel(given), start=1)}
            values = {str(label): float(value) for label, value in given.items()}
        if not np.isfinite(list(values.values())).all():
            raise SimulationError(f"the summary {self.code.name} is not a finite number")
        return values

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"code": self.code, "corner": self.corner, "labels": self.labels}
