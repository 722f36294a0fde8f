"""What every calibration does before it estimates: check, read, and claim its folder."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from pydantic import JsonValue

from bettifit._utils.errors import InputError
from bettifit.bank import fingerprint
from bettifit.studies.calibrate.known_values import check_constants
from bettifit.studies.calibrate.measuring import Measurer
from bettifit.studies.calibrate.observed import observe
from bettifit.studies.calibrate.outputs import OutputGroup, Outputs
from bettifit.studies.calibrate.result import OUTPUTS
from bettifit.studies.calibrate.settings import CalibrateSettings
from bettifit.studies.calibrate.simulated import SpaceFillingDesign, TrainingDesign
from bettifit.studies.manifest import OutputManifest

Design = TrainingDesign | SpaceFillingDesign | None  # None if the runs come in a table

MAX_OBSERVED = 500
_FOR_A_MODEL = ("values", "replicates", "summaries", "bank", "ranges", "points", "rounds")


def check(settings: CalibrateSettings, design: Design, folder: Path) -> None:
    """Refuse what can be refused before any run is made."""
    if absent := [file for file in settings.data if not file.exists()]:
        raise InputError(f"{absent[0]}: there is no such file. Check the path.")
    _claim(None, design, folder, is_joint=len(settings.parameter) > 1)


def table_in(given: Sequence[object], settings: CalibrateSettings) -> Path | pd.DataFrame:
    """Return the training table of a study that has no model, once its settings suit one."""
    if not given:
        raise InputError("Give a table of simulated outputs, or name a model to simulate.")
    if unused := [name for name in _FOR_A_MODEL if getattr(settings, name)] + settings.given_setup:
        raise InputError(f"The setting {unused[0]} is for simulating. Name a model, or drop it.")
    if not settings.parameter:
        raise InputError("Name the table's column of the parameter, as in --parameter k.")
    if not isinstance(item := given[0], str | Path | pd.DataFrame):
        raise InputError(f"Need a path or a data frame of training outputs; got {item!r:.80}.")
    return item if isinstance(item, pd.DataFrame) else Path(item).expanduser()


def read_observations(
    given: Sequence[object],
    parameter: str | None,
    training: Outputs,
    design: Design,
    settings: CalibrateSettings,
) -> Outputs | None:
    """Read or measure the observations, and join them. A column `parameter` tells groups apart."""
    measurer = design.measurer if design else Measurer()
    interval = design.sweep.simulator.setup.interval if design else None
    parts = [observe(item, parameter, training, measurer, settings, interval) for item in given]
    if design:
        for part in parts:
            check_constants(part, training, design.sweep.simulator.fixed)
    return Outputs.joined(parts, training) if parts else None


def check_observed(groups: Sequence[OutputGroup]) -> None:
    """Refuse more observed groups than a report can hold."""
    if len(groups) > MAX_OBSERVED:
        raise InputError(f"These are over {MAX_OBSERVED} observed groups. Give fewer at a time.")


def stake(training: Outputs, observed: Outputs | None, design: Design, folder: Path) -> None:
    """Claim the folder for these data.

    It may later gain values, an observation and, where a model makes them, replicates.
    """
    runs: list[object] = list(training.digests())
    if design:
        runs = [*design.identity, *map(str, range(design.sweep.replicates))]
    data = fingerprint({"training": runs, "observations": observed.digests() if observed else []})
    _claim(data, design, folder, is_joint=bool(training.points)).stake(folder)


def _claim(data: JsonValue, design: Design, folder: Path, *, is_joint: bool) -> OutputManifest:
    """Return the calibration's claim, once the folder is found to allow it."""
    outputs = [name for name in OUTPUTS if design or name != "training.csv"]
    outputs += ["next.csv"] if is_joint else []
    plan = design.sweep.bank.plan if design else None
    return OutputManifest(kind="calibrate", data=data, plan=plan).check(folder, outputs)
