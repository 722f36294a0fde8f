"""The readouts of one wound, with nothing simulated."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bettifit._utils.errors import InputError
from bettifit._utils.wording import as_options, number
from bettifit.bank.plan import digest
from bettifit.data.settings import JobSettings, setting
from bettifit.data.tracks import Tracks
from bettifit.io.settings import ReadingSettings
from bettifit.io.write import write_csv
from bettifit.measures.base import Units
from bettifit.studies.manifest import OutputManifest
from bettifit.studies.results import Result, stamped
from bettifit.summaries.wound.detection import Doubt, Wound, wound_or_doubt

OUTPUTS = ("report.html", "result.json", "wound.csv", "debris.csv")


class WoundSettings(JobSettings, ReadingSettings):
    """The settings of a wound's readouts."""

    LOCAL = (*JobSettings.LOCAL, "seed")  # nothing is drawn at random

    assume: bool = setting(
        False,
        "Measure the largest hole even if it [does not look like a "
        "wound](wounds.md#what-counts-as-a-wound). The rules for the field, the gap and the "
        "front still hold.",
    )


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class WoundResult(Result):
    """The gap and the front of one wound over time, as `bettifit.wound` returns them.

    Attributes
    ----------
    settings : WoundSettings
        The settings that were used.
    tracks : Tracks
        The movie, as it was read.
    wound : Wound
        The readouts. Its `area`, `front_length` and `front_speed` hold a value for each of its
        `frames`, and `ring(frame)` gives the rows of `tracks` that line the gap.

    Examples
    --------
    Two sheets of cells move towards each other by one unit a frame.

    >>> import numpy as np
    >>> import bettifit as bf
    >>> cells = np.random.default_rng(0).uniform(-50, 50, (2000, 2))
    >>> cells = cells[abs(cells[:, 0]) > 15]
    >>> step = -np.sign(cells) * [1, 0]
    >>> result = bf.wound(bf.Tracks.from_positions([cells + k * step for k in range(5)]))
    >>> round(result.wound.mean_front_speed)
    1
    >>> result.remarks[0]
    'Frames 0 to 4 are used.'
    >>> result.to_dataframe()["frame"].tolist()
    [0, 1, 2, 3, 4]
    >>> len(result.debris)
    0
    """

    REPORT = "wound"

    settings: WoundSettings
    tracks: Tracks
    wound: Wound

    @property
    def answer(self) -> str:
        """Return the change in the gap and the speed of its front, in plain words."""
        wound, length = self.wound, self.wound.units[0]
        first, last = (number(area) for area in wound.area[[0, -1]])
        if len(wound.frames) == 1:
            return f"The gap covers {first} {length}². A speed takes more than one frame."
        if wound.is_unmoved:
            return (
                f"The empty ground goes from {first} to {last} {length}², but only because "
                "detections appear where no cell moved. So there is no front speed or share "
                "closed. Check the focus, lighting and segmentation there. If the new cells are "
                "daughters, give the column of their parents."
            )
        change = f"goes from {first} to {last} {length}² ({wound.share_closed:z.0%} closed)"
        if wound.one_sided:
            lost = wound.area[0] - wound.area[-1]
            change = f"{'loses' if lost >= 0 else 'gains'} {number(abs(lost))} {length}² in view"
        elif not wound.area[0]:
            return "The cells leave no gap to measure."
        elif math.isfinite(wound.closing_time):
            change = f"of {first} {length}² has closed by time {wound.closing_time:g}"
        gap = f"From frame {wound.frames[0]}, the gap" if wound.made_later else "The gap"
        if math.isnan(speed := wound.mean_front_speed):
            return f"{gap} {change}. It is too narrow, among these cells, for a front speed."
        way = "advances" if speed >= 0 else "retreats"
        return f"{gap} {change}. Its front {way} at {self._speed(abs(speed))}."

    def _speed(self, value: float) -> str:
        return Units(*self.wound.units).amount(value, "{length}/{time}")

    @property
    def remarks(self) -> list[str]:
        """Return a sentence on each thing that was decided or left out in measuring the wound."""
        wound, frames = self.wound, self.wound.frames
        frames_read = pd.unique(self.tracks.frame)
        first_wanted = frames[0] if wound.made_later else frames_read[0]
        skipped = int((frames_read >= first_wanted).sum()) - len(frames)
        reappeared, lost = wound.history.reappeared, wound.history.lost

        remarks = [f"Frames {frames[0]} to {frames[-1]} are used."]
        if wound.made_later:
            remarks.append(
                f"The wound was made by frame {frames[0]}; earlier frames show it covered with "
                "cells."
            )
        if reappeared:
            remarks.append(
                f"After frame {frames[-1]}, {reappeared:.0%} of the gap fills at once with cells "
                "that the tracker had missed."
            )
        elif skipped:
            remarks.append(
                f"Frames left out for missing many cells or much of the field: {skipped:,}."
            )
        if wound.cropped:
            remarks.append(
                "The cells’ extent changes, so only the ground that every frame shows is measured."
            )
        if wound.first.raster.imaged is not None:
            remarks.append(
                "The cells end at a rim or an oblique border, and the ground beyond it is not gap."
            )
        if math.isfinite(speed := wound.inward_cell_speed):
            remarks.append(f"The cells that line the gap move into it at {self._speed(speed)}.")
        if lost:
            remarks.append(
                f"Cells that the tracker lost at the front hold their ground: up to {lost:,} in a "
                "frame."
            )
        remarks.append(f"Still objects in the gap, left out as debris: {wound.debris_objects:,}.")
        if wound.one_sided:
            remarks.append(
                "The field ends in the gap, wherever the farthest cell got to, so there is no "
                "share closed."
            )
        if not wound.tracked and len(frames) > 1:
            remarks.append(
                "Without track ids, each detection was followed to the nearest in the next frame, "
                "to find the debris."
            )
        if self.tracks.positions.shape[1] == 3:
            remarks.append("The 3D cells are seen from above, along z.")
        if self.settings.assume:
            doubt = f", though {wound.doubt.value}" if wound.doubt else ""
            remarks.append(f"The largest hole was taken for a wound, as asked{doubt}.")
        return remarks

    @property
    def debris(self) -> pd.DataFrame:
        """The detections that are flagged as debris, each with the number of its `object`."""
        flagged = self.wound.debris
        objects = pd.factorize(self.wound.debris_object[flagged])[0] + 1
        return self.tracks.take(flagged).to_dataframe().assign(object=objects)

    def to_dataframe(self) -> pd.DataFrame:
        """Return the readouts of each frame, as `wound.csv` holds them.

        Returns
        -------
        DataFrame
            The columns are `frame`, `time`, `area`, `front_length`, `front_speed` and `ring_cells`,
            in the units of the tracks. The front speed is NaN where the gap is too narrow for one.
        """
        return self.wound.to_dataframe()

    def to_dict(self) -> dict[str, Any]:
        """Return the content of `result.json`.

        Returns
        -------
        dict
            Plain JSON values, with the readouts under "wound". What is undefined is None.
        """
        return stamped(
            {
                "answer": self.answer,
                "remarks": self.remarks,
                "settings": self.settings.repeatable(),
                "data": self.tracks.describe(),
                "wound": self.wound.to_dict(),
            }
        )

    def _save_data(self, folder: Path) -> None:
        write_csv(self.to_dataframe(), folder / "wound.csv")
        write_csv(self.debris, folder / "debris.csv")

    def _overview(self) -> pd.DataFrame:
        return self.to_dataframe()


def study_wound(tracks: Tracks, settings: WoundSettings, folder: Path) -> WoundResult:
    """Measure the wound in the tracks, or raise an `InputError` that says why there is none."""
    identity = f"wound {digest([tracks.frame, tracks.times, tracks.positions])}"
    OutputManifest(kind="wound", data=identity, plan=None).check(folder, OUTPUTS).stake(folder)
    outcome = wound_or_doubt(tracks, assume=settings.assume)
    if isinstance(outcome, Wound):
        return WoundResult(settings=settings, tracks=tracks, wound=outcome)
    if settings.assume:
        raise InputError(
            f"{tracks.reading.source}: the first frame's cells are too few, or lie on one line, "
            "so they enclose no gap. Check the position and frame columns."
        )
    advice = f"To measure the largest hole anyway, add {as_options(assume=True)}."
    if outcome is Doubt.RIM:
        advice += " Ground beyond a rim is left out even then."
    raise InputError(f"{tracks.reading.source}: no wound was found: {outcome.value}. {advice}")
