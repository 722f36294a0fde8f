"""From masks to a table of indices, with one mask for each thread in memory at a time."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import groupby
from typing import Any, NamedTuple, Protocol

import numpy as np
import pandas as pd

from bettifit._utils.arrays import Bools, Floats, Ints
from bettifit._utils.cores import available_cores
from bettifit._utils.errors import InputError, LabelsError
from bettifit.data.masks import MaskLabels, Masks, is_inside_out
from bettifit.io.masks import find_masks
from bettifit.studies.necrosis.settings import NecrosisSettings
from bettifit.summaries.necrosis import core_faces, lacunarity_of
from bettifit.topology.interior import bounding_box, interior_function

INDICES = ["necrotic", "tumour_mass", "disorder", "polarity"]
AXES = ["tumour_mass", "necrotic"]  # of the primary index diagram
MEASURES = [*INDICES, "necrotic_fraction"]
_SIZES = ["core_size", "enhancing_size", "necrosis_size"]
_FACTS = ["core_pixels", "outside", "undefined", "labels"]
_COLUMNS = ["patient", "slice", *MEASURES, "dimensions", *_SIZES, "size_unit", *_FACTS]


class MaskItem(Protocol):
    """One slice or volume, which can be read again."""

    @property
    def patient(self) -> str:
        """The name of the patient."""

    @property
    def slice(self) -> int | str | None:
        """The number or name of the slice, if it has one."""

    def read(self) -> Masks:
        """Read the masks."""


@dataclass(frozen=True)
class _InMemory:
    """An item whose masks are in memory already."""

    patient: str
    slice: int | None
    masks: Masks

    def read(self) -> Masks:
        """Return the masks."""
        return self.masks


@dataclass(frozen=True, kw_only=True, eq=False)
class Measured:
    """The indices of every item, and what was noticed in reading them."""

    items: Sequence[MaskItem]
    table: pd.DataFrame  # a row for each slice or volume
    origins: Ints  # the item of each row
    unreadable: list[dict[str, Any]]
    labels: Mapping[MaskLabels, list[str]]  # the patients whose files were read with each
    inside_out: list[str]  # the patients whose necrosis encloses the enhancing part


class _Reading(NamedTuple):
    rows: list[tuple[Any, ...]]  # of an item, and of a volume's slices through the tumour
    labels: MaskLabels | None
    faces: Ints  # as `core_faces` counts them


def items_of(given: Sequence[object], settings: NecrosisSettings) -> Sequence[MaskItem]:
    """Return the slices and volumes to measure.

    They are given as paths; as `Masks`, a tumour each; or as a mapping from names to `Masks` or to
    lists of slices.
    """
    if settings.data:
        return find_masks(settings.data, **settings.options)
    if len(given) == 1 and isinstance(given[0], Mapping):
        tumours = given[0]
    else:
        tumours = {f"tumour {n}": tumour for n, tumour in enumerate(given, 1)}
    items = [item for name, tumour in tumours.items() for item in _in_memory(str(name), tumour)]
    if not items:
        raise InputError("No masks are given. Name a file, a folder or a zip of them.")
    if set_here := [name for name, value in settings.options.items() if value is not None]:
        raise InputError(f"The setting {set_here[0]} is for files. Masks carry their own.")
    return items


def _in_memory(name: str, tumour: object) -> Iterator[_InMemory]:
    several = isinstance(tumour, list | tuple)
    for number, masks in enumerate(tumour if isinstance(tumour, list | tuple) else [tumour]):
        if not isinstance(masks, Masks):
            raise InputError(
                f"Need a list of paths alone, or Masks alone; got {type(masks).__name__} for "
                f"{name}. Wrap arrays as bettifit.Masks(core, enhancing), and read a file that is "
                "to have a name with bettifit.read_masks."
            )
        if several and masks.core.ndim == 3:
            raise InputError(f"{name} is a list of volumes. Give each volume its own name.")
        yield _InMemory(name, number if masks.core.ndim == 2 else None, masks)


def measure(
    items: Sequence[MaskItem], workers: int | None, progress: Callable[[int, int], None]
) -> Measured:
    """Measure the items on several threads, and list those that cannot be read."""
    rows, origins, unreadable = [], [], []
    labels: dict[MaskLabels, list[str]] = defaultdict(list)
    faces: dict[str, Ints] = defaultdict(lambda: np.zeros(3, np.int64))
    progress(0, len(items))
    # Decoders and kernels release the GIL, and processes would take longer to start than to work.
    with ThreadPoolExecutor(workers or available_cores()) as pool:
        for number, (item, read) in enumerate(zip(items, pool.map(_read, items), strict=True)):
            if isinstance(read, str):
                unreadable.append({"patient": item.patient, "slice": _slice(item), "reason": read})
            else:
                rows += read.rows
                origins += [number] * len(read.rows)
                faces[item.patient] += read.faces
                if read.labels:
                    labels[read.labels].append(item.patient)
            progress(number + 1, len(items))
    if not rows:
        others = f" Nor can the other {len(items) - 1:,} be read." if len(items) > 1 else ""
        raise InputError(f"{unreadable[0]['reason']}{others}")
    table = pd.DataFrame(rows, columns=_COLUMNS)
    table["slice"] = pd.Series([row[1] for row in rows], dtype=object).convert_dtypes()
    return Measured(
        items=items,
        table=table,
        origins=np.array(origins),
        unreadable=unreadable,
        labels={used: list(dict.fromkeys(patients)) for used, patients in labels.items()},
        inside_out=[patient for patient, counts in faces.items() if is_inside_out(*counts)],
    )


def slice_of(volume: Masks, index: int) -> Masks:
    """Return one slice of a volume, with its spacing and labels."""
    return Masks(
        volume.core[index],
        volume.enhancing[index],
        volume.spacing[1:],
        volume.length_unit,
        labels=volume.labels,
    )


def _read(item: MaskItem) -> _Reading | str:
    """Measure one item, or say why it is unreadable."""
    try:
        masks = item.read()
    except LabelsError:
        raise  # the answer may change how the other files are read
    except InputError as error:
        return str(error)  # the error itself would keep the arrays of its frames alive
    rows = [_row(item.patient, _slice(item), masks)]
    if masks.core.ndim == 3:
        crossing = np.flatnonzero(masks.core.any(axis=(1, 2)) | masks.enhancing.any(axis=(1, 2)))
        rows += [_row(item.patient, at, slice_of(masks, at)) for at in crossing.tolist()]
    return _Reading(rows, masks.labels, core_faces(masks))


def _slice(item: MaskItem) -> int | str | None:
    """Return the name of an item's slice, as a number where that spells the same."""
    name = item.slice
    return int(name) if isinstance(name, str) and re.fullmatch("0|[1-9][0-9]{0,8}", name) else name


def _row(patient: str, name: int | str | None, masks: Masks) -> tuple[Any, ...]:
    indices, dimensions = lacunarity_of(masks), masks.core.ndim
    unit = masks.length_unit and f"{masks.length_unit}^{dimensions}"
    if not unit and set(masks.spacing) == {1}:
        unit = "pixels" if dimensions == 2 else "voxels"
    known = {"patient": patient, "slice": name, "dimensions": dimensions, "size_unit": unit or ""}
    known["labels"] = str(masks.labels or "")
    return tuple(known[key] if key in known else getattr(indices, key) for key in _COLUMNS)


@dataclass(frozen=True, kw_only=True, eq=False)
class SliceView:
    """A slice, cropped to its tumour. That of a volume passes through its deepest point."""

    core: Bools
    enhancing: Bools  # as given, so also outside the core
    spacing: tuple[float, ...]
    whole: Floats  # the interior function of the core
    parts: Floats  # those of necrosis and of the enhancing part, which do not overlap


def views(measured: Measured, rows: Iterable[int]) -> Iterator[tuple[int, SliceView]]:
    """Yield a view of each of these rows of the table, in its order. Each file is read once."""
    table = measured.table
    for origin, rows_of_item in groupby(sorted(set(rows)), measured.origins.__getitem__):
        masks = measured.items[origin].read()
        for row in rows_of_item:
            whole = table["dimensions"][row] == masks.core.ndim
            yield row, _view(masks if whole else slice_of(masks, table["slice"][row]))


def _view(masks: Masks) -> SliceView:
    tumour = masks.core | masks.enhancing
    box = bounding_box(tumour) if tumour.any() else (slice(1),) * tumour.ndim
    core, enhancing = masks.core[box], masks.enhancing[box]
    whole, necrotic, living = (
        interior_function(mask, masks.spacing)
        for mask in (core, core & ~enhancing, core & enhancing)
    )
    at = np.lexsort([core.sum((1, 2)), whole.max((1, 2))])[-1] if core.ndim == 3 else slice(None)
    return SliceView(
        core=core[at],
        enhancing=enhancing[at],
        spacing=masks.spacing[-2:],
        whole=whole[at],
        parts=necrotic[at] + living[at],
    )
