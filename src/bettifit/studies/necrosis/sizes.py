"""The size of each patient's tumour, which a model of survival must allow for."""

import math

import pandas as pd

from bettifit.studies.necrosis.measuring import Measured
from bettifit.summaries.necrosis import MISMATCHED

COLUMNS = ["tumour_size", "size_unit", "tumour_necrotic_fraction"]


def tumour_sizes(measured: Measured) -> pd.DataFrame:
    """Return the `COLUMNS` for each patient: of the volume, or else summed over all the slices.

    They are missing where a sum would mislead: if a mask could not be read, if the two masks of a
    slice or volume do not match, or if the slices differ in unit.
    """
    incomplete = {mask["patient"] for mask in measured.unreadable}
    sizes = {
        patient: _size(rows)
        for patient, rows in measured.table.groupby("patient", sort=False)
        if patient not in incomplete
    }
    table = pd.DataFrame([*sizes.values()], [*sizes], COLUMNS)
    table = table.astype(dict(zip(COLUMNS, (float, str, float), strict=True)))
    return table.reindex(measured.table["patient"].unique())


def _size(rows: pd.DataFrame) -> tuple[float, str | None, float]:
    volumes = rows[rows["dimensions"] == 3]
    parts = volumes if len(volumes) else rows
    units = parts["size_unit"][parts["core_pixels"] > 0].unique()  # an empty slice adds nothing
    if len(units) > 1 or (parts["undefined"] == MISMATCHED).any():
        return math.nan, None, math.nan
    if not len(units):
        return 0, parts["size_unit"].iloc[0], math.nan
    sizes = parts[["core_size", "necrosis_size"]]
    # Several volumes are several views of one tumour, as in the other columns of `patients.csv`.
    core, necrosis = sizes.median() if len(volumes) else sizes.sum()
    return core, units[0], necrosis / core
