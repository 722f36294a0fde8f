"""Figures of a plate."""

from collections.abc import Iterator, Mapping, Sequence

from bettifit.report.drawings.plate import draw_ratios, draw_wells
from bettifit.report.page import Chart, tidy, with_unit
from bettifit.studies.conditions.changes import Change
from bettifit.studies.conditions.design import Design
from bettifit.studies.conditions.measure import Measure


def ratios(changes: Sequence[Change], pair_name: str, colour: str) -> Iterator[Chart]:
    """Yield a chart of one condition's changes, if any of them is a ratio."""
    if not (shown := [change for change in changes if change.known and change.is_ratio]):
        return
    condition, control = shown[0].condition, shown[0].control
    table = tidy(
        ("measure", [change.label for change in shown]),
        ("kind", [change.kind for change in shown]),
        (f"{condition} / {control}", [change.change for change in shown]),
        *(
            (end.replace("_", " "), [getattr(change, end) for change in shown])
            for end in ("low", "high", "joint_low", "joint_high")
        ),
    )
    caption = (
        f"The ratio of each measure with {condition} to that with {control}. Thick bars are 95% "
        "intervals, and thin bars hold for all measures at once. Colour marks a clear change, "
        "and an arrow an interval that goes beyond the axis."
    )
    yield draw_ratios(f"changes {pair_name}", caption, table, colour)


def wells(measure: Measure, design: Design, colours: Mapping[str, str]) -> Chart:
    """Chart one measure in each well, by condition."""
    table = tidy(
        ("condition", [well.condition for well in design.wells]),
        (design.block_name or "day", [well.block for well in design.wells]),
        ("well", [well.name for well in design.wells]),
        (with_unit(measure.name, measure.unit), measure.natural(measure.of_wells(design))),
    )
    mean = "geometric mean" if measure.ratio else "mean"
    days = f" Each {design.block_name} has its own symbol." if design.has_blocks else ""
    meaning = measure.meaning.removesuffix(".")
    caption = f"Each well's {measure.name} ({meaning}), with the {mean}.{days}"
    return draw_wells(f"wells {measure.name}", caption, table, list(colours.items()), measure.ratio)
