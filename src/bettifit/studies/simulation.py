"""One simulation on request, in the published set-up unless told otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.random import SeedSequence
from pydantic import field_validator

from bettifit._utils.errors import InputError, SimulationError
from bettifit._utils.seeds import substream
from bettifit.custom.base import MEASURED
from bettifit.custom.output import as_tracks, assign_types
from bettifit.data import cell_types
from bettifit.data.priors import Prior, as_prior
from bettifit.data.settings import SEED, Positive, Settings, listed, setting
from bettifit.data.setup import MAX_CELLS, MAX_DETECTIONS, Setup, Walls
from bettifit.data.tracks import Tracks
from bettifit.models import Model
from bettifit.observation.starts import first_frames, first_positions, starting_from


class SetupSettings:
    """The group of settings for the set-up of runs. Whatever is None is as published."""

    cells: int | None = setting(
        None,
        "The number of cells at the start.",
        by_default="300; for `run-and-tumble` 200, or 100 with proliferation",
        ge=1,
        le=MAX_CELLS,
    )
    frames: int | None = setting(
        None, "The number of frames.", by_default="120; for `run-and-tumble` 81", ge=1
    )
    interval: Positive | None = setting(
        None,
        "The time from one simulated frame to the next.",
        by_default="1/6; for `run-and-tumble` 50",
    )
    field: tuple[Positive, ...] | None = setting(
        None,
        "The width, the height and, for 3D, the depth of the field.",
        by_default="29.0406 by 22.1262; for `run-and-tumble` 20 by 20",
        form="words",
        example="20 20",
        min_length=2,
        max_length=3,
    )
    walls: Walls | None = setting(
        None,
        "What the edges of the field do.",
        by_default="`wrap`; for `run-and-tumble` `periodic`",
    )
    cell_types: dict[str, Positive] | None = setting(
        None,
        "The [types of cell](cell-types.md): names alone for equal shares, or each name with its "
        "share on any scale.",
        accepts=str | Sequence[str] | Mapping[str, float] | None,
        example="A=0.3,B=0.7",
    )

    @field_validator("cell_types", mode="before")
    @classmethod
    def _read_cell_types(cls, given: Any) -> Any:
        if given is None:
            return None
        if not isinstance(given, Mapping):
            words = [str(item).partition("=") for item in listed(given)]
            if len({equals for _, equals, _ in words}) > 1:
                raise InputError("Give a share for every cell type, or for none.")
            given = {name: share if equals else 1 for name, equals, share in words}
        # In the order that a fit would find them in, so that parameters have the same names.
        if len(names := cell_types.check_type_names(list(given))) < 2:
            raise InputError("cell_types needs two names or more, as in A,B or A=0.3,B=0.7.")
        shares = {cell_types.normalise_label(name): share for name, share in given.items()}
        return {name: shares[name] for name in names}

    @property
    def given_setup(self) -> list[str]:
        """List the names of the set-up's settings that are given."""
        names = SetupSettings.__annotations__
        return sorted(name for name in names if getattr(self, name) is not None)

    def to_setup(self, model: Model, fixed: Mapping[str, float]) -> Setup:
        """Return the set-up for a model, given the parameters that all its runs will share."""
        if not model.makes_tracks and (given := self.given_setup):
            names = ", ".join(parameter.name for parameter in model.parameters)
            raise InputError(f"{model.name} has no setting {given[0]}. It takes {names}.")
        published = model.published_setup(fixed)
        cells = self.cells or int(published.population[0])
        frames = self.frames or len(published.population)
        if cells * frames > MAX_DETECTIONS:
            raise InputError(
                f"{cells:,} cells in {frames:,} frames is over the limit of "
                f"{MAX_DETECTIONS:,} detections. Ask for fewer."
            )
        shares = self.cell_types
        setup = replace(
            published,
            field=self.field or published.field,
            interval=self.interval or published.interval,
            population=np.full(frames, cells),
            walls=self.walls or published.walls,
            cell_types=shares and {k: share / sum(shares.values()) for k, share in shares.items()},
        )
        model.check_dimensions(len(setup.field))
        if cells > setup.capacity:
            sides = " × ".join(f"{side:g}" for side in setup.field)
            raise InputError(
                f"{cells:,} cells do not fit in a field of {sides}, where {model.name} has room to "
                f"start {int(setup.capacity):,}. Ask for fewer cells, or a larger field."
            )
        return setup


class SimulationSettings(Settings, SetupSettings):
    """The settings of one simulation."""

    seed: int = SEED


def checked_values(model: Model, given: Mapping[str, object]) -> dict[str, Any]:
    """Return a checked value for each parameter: the one given, or else the published one."""
    if not isinstance(given, Mapping):
        raise InputError(f"Give the constants by name, as in {{'C': 1.8}}; got {given!r}.")
    declared = {parameter.name: parameter for parameter in model.parameters}
    if measured := [name for name in given if name in MEASURED and name not in declared]:
        raise InputError(
            f"{measured[0]} belongs to how cells are seen, and not to the model. Leave it out, or "
            "use simulate on the result of a fit."
        )
    if unknown := [name for name in given if name not in declared]:
        raise InputError(
            f"{model.name} has no constant {unknown[0]!r}. It has {', '.join(declared)}."
        )
    values: dict[str, Any] = {}
    for name, parameter in declared.items():
        # A user's model gets its whole numbers and its categories as a fit would give them.
        word = given.get(name)
        if model.takes_labels and (type(word) is int or _is_category(word)):
            values[name] = word
            continue
        value = as_prior(given[name]) if name in given else parameter.default(None)
        if isinstance(value, Prior):
            raise InputError(
                f"{model.name} needs a number for {name} ({parameter.meaning}). Give one, as in "
                f"{name}={value.quantile(0.5).item():.2g}; in a sweep, with --set."
            )
        parameter.check(value)
        values[name] = value
    return values


def _is_category(given: object) -> bool:
    return isinstance(given, str) and given.isidentifier() and given.lower() not in ("nan", "inf")


def with_start(
    model: Model, setup: Setup, settings: SetupSettings, start: Tracks, seed: int
) -> Setup:
    """Return the set-up that begins with these cells, in the box around them by default."""
    if not model.makes_tracks or settings.cells:
        clash = "cells" if model.makes_tracks else f"the model {model.name}"
        raise InputError(f"A start cannot be used with {clash}. Leave out one of the two.")
    if not settings.field:
        positions = first_positions(start)
        if not (sides := np.ptp(positions, axis=0)).all():
            raise InputError("The cells of the start enclose no field. Give the setting field.")
        model.check_dimensions(len(sides))
        placement = replace(setup.placement, corner=tuple(positions.min(axis=0).tolist()))
        setup = replace(setup, field=tuple(sides.tolist()), placement=placement)
    units = replace(setup.placement, length_unit=start.length_unit, time_unit=start.time_unit)
    setup = replace(
        setup, placement=units, interval=settings.interval or start.interval or setup.interval
    )
    return starting_from(setup, start, substream(SeedSequence(seed), "start"))


def simulate(
    model: Model, given: Mapping[str, object], settings: SimulationSettings, start: object = None
) -> Any:
    """Run a model once, and return its output in the coordinates that users see."""
    model = model.for_types(settings.cell_types)
    parameters, seed = checked_values(model, given), SeedSequence(settings.seed)
    setup = settings.to_setup(model, parameters)
    if start is not None:
        setup = with_start(model, setup, settings, first_frames(start), settings.seed)
    try:
        output = model.simulate(parameters, setup, seed)
        if not model.makes_tracks:
            return output
        tracks = assign_types(as_tracks(output, setup), setup, seed)
    except SimulationError as error:
        raise InputError(f"{model.name} failed: {error}. Try milder constants.") from error
    if start is not None:
        units = setup.placement
        tracks = replace(tracks, length_unit=units.length_unit, time_unit=units.time_unit)
    if setup.corner.any():
        return replace(tracks, positions=tracks.positions + setup.corner)
    return tracks
