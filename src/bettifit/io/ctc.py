"""A Cell Tracking Challenge folder: an image of labels for each frame, and a list of tracks."""

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bettifit.data.arrays import Floats, Ints
from bettifit.data.errors import InputError
from bettifit.data.tables import Table
from bettifit.data.units import standard_unit
from bettifit.io.guards import check_count, decoding, slice_notes
from bettifit.io.optional import require
from bettifit.io.text import numbered_lines

if TYPE_CHECKING:
    from tifffile import TiffFile

NAME = "ctc"
MAX_IMAGE_BYTES = 4 * 1024**3
_LISTS = ("res_track.txt", "man_track.txt", "TRA/man_track.txt")
_MASK = re.compile(r"(?:mask|man_track)(\d{1,9})\.tiff?", re.IGNORECASE)
_TRACK = re.compile(r"\s+".join([r"(-?\d{1,9})(?:\.0*)?"] * 4))
_BLOCK = 2**20  # pixels measured at once


class _Calibration(NamedTuple):
    voxel: tuple[float, float, float] = (1, 1, 1)  # x, y, z
    length_unit: str = "pixel"
    interval: float | None = None
    time_unit: str | None = None


def recognises(path: Path) -> bool:
    if not path.is_dir():
        return path.name in _LISTS
    return any((path / name).is_file() for name in _LISTS) or any(path.glob("mask[0-9]*.tif"))


def read(path: Path) -> Table:
    require("tifffile", extra="images", path=path)
    listing = _find_list(path)
    tracks, masks = _read_list(listing), _masks(listing.parent)
    frames = range(tracks["begin"].min(), tracks["end"].max() + 1)
    if (absent := next((frame for frame in frames if frame not in masks), None)) is not None:
        raise InputError(
            f"{listing.parent}: the mask of frame {absent} is missing, though {listing.name} "
            f"runs to frame {frames[-1]}. Copy the folder again."
        )
    frame, label, centres, calibration = _measure(masks)
    listed = tracks.reindex(label)
    if (stray := ~((listed["begin"] <= frame) & (frame <= listed["end"])).to_numpy()).any():
        raise InputError(
            f"{masks[frame[stray][0]]}: it has label {label[stray][0]}, which {listing.name} does "
            "not list for this frame. The list is cut short, or from another run. Export it again."
        )
    x, y, z = (centres * calibration.voxel).T
    parent = listed["parent"].to_numpy()
    expected = int((tracks["end"] - tracks["begin"] + 1).sum())
    columns = {"frame": frame, "track": label, "parent_track": parent, "x": x, "y": y}
    return Table.from_columns(
        {**columns, "z": z} if z.any() else columns,
        source=str(path),
        format=NAME,
        length_unit=calibration.length_unit,
        time_unit=calibration.time_unit,
        interval=calibration.interval,
        notes=slice_notes(z) if calibration.length_unit == "pixel" else [],
        left_out={"listed but not in the mask": expected - len(label)},
    )


def _find_list(path: Path) -> Path:
    files = [path / name for name in _LISTS] if path.is_dir() else [path]
    if (listing := next(filter(Path.is_file, files), None)) is None:
        raise InputError(f"{path}: it has no {_LISTS[0]} or {_LISTS[1]}. Put it beside the masks.")
    return listing


def _masks(folder: Path) -> dict[int, Path]:
    masks: dict[int, Path] = {}
    for file in sorted(folder.iterdir()):
        match = _MASK.fullmatch(file.name)
        if match and file.is_file() and (other := masks.setdefault(int(match[1]), file)) != file:
            raise InputError(f"{file}: {other.name} is a mask of the same frame. Remove one.")
    return dict(sorted(masks.items()))


def _read_list(path: Path) -> pd.DataFrame:
    """Each label's first frame, last frame and parent, which is 0 where there is none."""
    rows: dict[int, list[int]] = {}
    for number, line in numbered_lines(path):
        match = _TRACK.fullmatch(line.strip())
        label, begin, end, parent = map(int, match.groups()) if match else (0, 0, 0, 0)
        if label <= 0 or label in rows or not 0 <= begin <= end:
            raise InputError(
                f"{path}, line {number}: {line.strip()[:40]!r} is not a new label, its first and "
                "last frames, and its parent. Correct the line, or export the folder again."
            )
        rows[label] = [begin, end, max(parent, 0)]
        check_count(path, len(rows), "tracks")
    if not rows:
        raise InputError(f"{path}: it lists no tracks. Export the folder again.")
    for label, (*_, parent) in rows.items():
        if parent and parent not in rows:
            raise InputError(
                f"{path}: track {label} has the parent {parent}, which is not listed. "
                "Export the folder again."
            )
    return pd.DataFrame.from_dict(rows, orient="index", columns=["begin", "end", "parent"])


def _measure(masks: dict[int, Path]) -> tuple[Ints, Ints, Floats, _Calibration]:
    """Each detection's frame, label and centre in pixels, and what the first image states."""
    found, count, shape, calibration = {}, 0, None, _Calibration()
    for frame, file in masks.items():
        image, stated = _read_mask(file)
        if shape is None:
            shape, calibration = image.shape, stated
        if image.shape != shape:
            raise InputError(
                f"{file}: its slices, rows and columns are {image.shape}, but the first mask's "
                f"are {shape}. It is cut short, or from another movie. Copy the folder again."
            )
        found[frame] = _centres(file, image)
        check_count(file.parent, count := count + len(found[frame]))
        del image  # or two would be held at once
    centres = pd.concat(found)
    frames, labels = (centres.index.get_level_values(level).to_numpy(np.int64) for level in (0, 1))
    return frames, labels, centres.to_numpy(), calibration


def _read_mask(path: Path) -> tuple[NDArray[Any], _Calibration]:
    """An image as (z, y, x)."""
    import tifffile

    with decoding(path, "a TIFF image"), _strictly(), tifffile.TiffFile(path) as file:
        series = file.series[0]
        if series.nbytes > MAX_IMAGE_BYTES:
            raise InputError(
                f"{path}: unpacks to over the limit of {MAX_IMAGE_BYTES:,} bytes. Crop or bin it."
            )
        depth = [size for size in series.shape[:-2] if size > 1]
        single = len(file.series) == 1 and len(depth) < 2 and series.axes.endswith("YX")
        if not (single and series.size) or series.dtype.kind not in "biuf":
            raise InputError(
                f"{path}: it holds {len(file.series)} × {series.shape} pixels, not one 2D or 3D "
                "image of labels. Save each frame as one stack, with a single channel."
            )
        return series.asarray().reshape(*depth or [1], *series.shape[-2:]), _calibration(file)


@contextmanager
def _strictly() -> Iterator[None]:
    """tifffile logs damage and carries on, with zeros for what is lost. Raise it instead."""
    records: list[logging.LogRecord] = []

    def withhold(record: logging.LogRecord) -> bool:
        records.append(record)
        return False

    logger = logging.getLogger("tifffile")
    logger.addFilter(withhold)
    try:
        yield
    finally:
        logger.removeFilter(withhold)
    for record in records:
        if record.levelno >= logging.ERROR:
            raise ValueError(record.getMessage())


def _calibration(file: "TiffFile") -> _Calibration:
    """What ImageJ recorded. Other programs' resolution tags are for printers."""
    stated = file.imagej_metadata or {}
    interval = float(stated.get("finterval", 0)) or None
    time_unit = str(stated.get("tunit", "s")) if interval else None
    timed = _Calibration(interval=interval, time_unit=time_unit)
    unit = standard_unit(str(stated.get("unit", "")).replace("\\u00B5", "µ"))
    if unit not in ("nm", "µm", "mm"):
        return timed
    across, down = file.pages.first.resolution
    voxel = (1 / across, 1 / down, abs(float(stated.get("spacing", 1))))
    return timed._replace(voxel=voxel, length_unit=unit)


def _centres(path: Path, image: NDArray[Any]) -> pd.DataFrame:
    """The mean x, y and z of each label's pixels, with the first pixel centred at 0."""
    pixels, sums = image.ravel(), []
    for start in range(0, len(pixels), _BLOCK):
        at = start + np.flatnonzero(pixels[start : start + _BLOCK])
        codes, labels = pd.factorize(pixels[at].astype(np.float64), use_na_sentinel=False)
        if not ((labels > 0) & (labels < 2**53) & (labels == np.rint(labels))).all():
            raise InputError(f"{path}: its pixels are not all labels. Save them as whole numbers.")
        weights = (*np.unravel_index(at, image.shape)[::-1], None)
        totals = [np.bincount(codes, weight, len(labels)) for weight in weights]
        sums.append(pd.DataFrame(np.column_stack(totals), index=labels.astype(np.int64)))
        check_count(path, sum(map(len, sums)))
    total = pd.concat(sums).groupby(level=0).sum()
    return total[[0, 1, 2]].div(total[3], axis=0)
