"""Wording that the terminal and the report share."""

from collections.abc import Mapping
from itertools import zip_longest
from typing import TYPE_CHECKING, Any

from bettifit._utils.wording import counted

if TYPE_CHECKING:
    from bettifit.studies.fit.dry_run import DryRun
    from bettifit.studies.necrosis.result import NecrosisResult

_NETWORK_COUNTS = ("nodes", "edges", "junctions", "ends", "components", "loops")
_FACTS_OF_IMAGES = {
    "Source": "Source",
    "Images": "Images",
    "Cells an image": "Cells a frame",
    **{label: label for label in ("Cell types", "Positions", "Length unit", "Columns")},
}


def facts_of(reading: Mapping[str, Any], *, is_movie: bool = True) -> list[tuple[str, str]]:
    """Return labelled lines from `Tracks.describe()`, whose frames may be fixed images."""
    first, last = reading["frame_range"]
    min_cells, max_cells = reading["cells_per_frame"]
    interval = "not stated, so times are in frames"
    if reading["interval"]:
        interval = f"{reading['interval']:.6g} {reading['time_unit'] or '(no unit stated)'}"
    columns = ", ".join(f"{role} from {name!r}" for role, name in reading["columns"].items())
    if all(role == name for role, name in reading["columns"].items()):
        columns = ""
    types = ", ".join(f"{name!r}: {count:,}" for name, count in reading["cell_types"].items())
    facts = [
        ("Source", f"{reading['source']} ({reading['format']})"),
        ("Detections", f"{reading['detections']:,}, of which {reading['untracked']:,} untracked"),
        ("Tracks", f"{reading['tracks']:,}, with {reading['gaps']:,} gaps"),
        ("Divisions", f"{reading['divisions']:,}" if reading["divisions"] else ""),
        ("Cell types", types and f"{types} (detections)"),
        ("Frames", f"{reading['frames']:,} ({first} to {last}), {reading['empty_frames']:,} empty"),
        (
            "Cells a frame",
            f"{min_cells:,} to {max_cells:,}" if min_cells < max_cells else f"{max_cells:,}",
        ),
        ("Positions", f"{reading['dimensions']}D: {_extent(reading)}"),
        ("Length unit", reading["length_unit"] or "not stated"),
        ("Interval", interval),
        ("Columns", columns),
    ]
    if not is_movie:
        texts = dict(facts) | {"Images": f"{reading['frames']:,}"}
        facts = [(label, texts[key]) for label, key in _FACTS_OF_IMAGES.items()]
    return _with_remarks(facts, reading)


def network_facts_of(reading: Mapping[str, Any]) -> list[tuple[str, str]]:
    """Return labelled lines from what `inspect` says of a network."""
    features = [
        f"{name:<20}{'undefined' if value is None else format(value, ',.6g')}"
        for name, value in reading["features"].items()
    ]
    facts = [
        ("Source", f"{reading['source']} ({reading['format']})"),
        *((key.capitalize(), f"{reading[key]:,}") for key in _NETWORK_COUNTS),
        ("Isolated", f"{reading['isolated_nodes']:,} nodes" if reading["isolated_nodes"] else ""),
        ("Positions", _extent(reading)),
        ("Radii", "{:.6g} to {:.6g}".format(*reading["radii"]) if reading["radii"] else ""),
        ("Length unit", reading["length_unit"] or "not stated"),
        *zip_longest(["Features"], features, fillvalue=""),
    ]
    return _with_remarks(facts, reading)


def _extent(reading: Mapping[str, Any]) -> str:
    return ", ".join(f"{axis} {a:.6g} to {b:.6g}" for axis, (a, b) in reading["extent"].items())


def _with_remarks(
    facts: list[tuple[str, str]], reading: Mapping[str, Any]
) -> list[tuple[str, str]]:
    left_out = [f"{rows:,} rows: {reason}" for reason, rows in reading["left_out"].items()]
    return [
        *((label, text) for label, text in facts if text),
        *(("Left out", text) for text in left_out or ["nothing"]),
        *(("Note", note) for note in reading["notes"]),
    ]


def cost_of(dry_run: "DryRun") -> str:
    """Return a sentence on the time and disk that the fit would take, or on why it would fail."""
    for name, sample in dry_run.models.items():
        if len(sample.failures) == len(sample.runs):
            return f"All {len(sample.runs)} runs of {name} failed. Mend that before you fit."
    amount, unit = dry_run.seconds, "seconds"
    for size, larger in [(60, "minutes"), (60, "hours"), (24, "days")]:
        if amount < 2 * size:
            break
        amount, unit = amount / size, larger
    workers = counted(dry_run.workers, "worker")
    if_stopped = " It may be far less, since it stops once more runs would change nothing."
    return (
        f"The fit would simulate for about {max(amount, 2):.0f} {unit} on {workers}, and store "
        f"about {max(dry_run.size / 1e6, 1):,.0f} MB."
    ) + (if_stopped if dry_run.stops_early else "")


def cautions_of(result: "NecrosisResult", *, with_advice: bool = True) -> dict[str, str]:
    """Return sentences on what a study of necrosis could not measure as it was given."""
    rows, outside, lost = len(result.indices), len(result.outside), len(result.unreadable)
    cautions = {
        reason: f"The indices are undefined in {count:,} of {rows:,} rows, because {reason}."
        for reason, count in result.undefined.items()
    }
    if outside:
        cautions["outside"] = (
            f"In {outside:,} of {rows:,} rows, enhancing pixels lie outside the core, and are "
            "left out."
        )
    if result.unscaled:
        cautions["unscaled"] = (
            f"In {result.unscaled:,} of {len(result.volumes):,} volumes, the file states no voxel "
            "size, so the voxels are taken for cubes."
        )
        if with_advice:
            cautions["unscaled"] += " If they are not, give --spacing."
    patients = result.patients
    if unsized := int(patients["tumour_size"].isna().sum()):
        cautions["unsized"] = (
            f"The size of {unsized:,} of {len(patients):,} tumours is not given, because a mask is "
            "unreadable or mismatched, or the slices differ in unit."
        )
    if len(units := patients["size_unit"].dropna().unique()) > 1:
        named = ", ".join(unit or "no stated unit" for unit in units)
        cautions["units"] = f"The tumours' sizes differ in unit ({named}), and cannot be compared."
    if lost:
        total = len(result.measured.items)
        cautions["unreadable"] = f"{lost:,} of {total:,} slices or volumes could not be read."
    return cautions
