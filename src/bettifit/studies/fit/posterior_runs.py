"""New runs from a fit's posterior, in the data's coordinates, and the file that allows them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.random import SeedSequence

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError, SimulationError
from bettifit._utils.records import Record
from bettifit._utils.seeds import substream
from bettifit._utils.wording import quoted_names
from bettifit.data.constraints import Constraint
from bettifit.data.setup import Setup
from bettifit.data.tracks import Reading, Tracks
from bettifit.models import model_from_record
from bettifit.observation.observe import Observation
from bettifit.observation.starts import first_positions, starting_from
from bettifit.observation.wells import ImagedWells
from bettifit.studies.simulator import Simulator

FILE = "simulation.npz"
MAX_GROWTH = 1.5  # of a field's side, to hold a start
ATTEMPTS = 20  # posterior draws, since a run may be given up


@dataclass(frozen=True, kw_only=True, eq=False)
class PosteriorRuns:
    """The models of one movie's fit, with their posterior draws."""

    simulators: Mapping[str, Simulator]
    draws: Mapping[str, Mapping[str, Floats]]  # of the parameters that each simulator takes
    first_frame: int
    frame_step: int
    shift: Floats | float  # from the set-up's coordinates to the data's
    has_interval: bool  # whether the data state the time between frames

    def simulate(self, model: str, seed: int, start: Tracks | None = None) -> Tracks:
        """Return one run from a posterior draw, seen as the data were."""
        if model not in self.simulators:
            raise InputError(
                f"This result cannot simulate {model!r}. It can simulate "
                f"{quoted_names(self.simulators) or 'none of its models'}. A model of your own "
                "runs only from the result that bettifit.fit returns."
            )
        simulator = self.simulators[model]
        if start is not None:
            simulator = self._starting(simulator, start, SeedSequence(seed))
        for attempt in range(ATTEMPTS):
            stream = substream(SeedSequence(seed), "posterior", model, attempt)
            share = np.random.default_rng(stream).random()
            values = {k: float(x[int(share * len(x))]) for k, x in self.draws[model].items()}
            try:
                tracks = simulator.tracks(values, substream(stream, "run"))
            except SimulationError as error:
                reason = str(error).partition("\n")[0]
            else:
                return self._placed(tracks, simulator.setup, model)
        raise InputError(f"All {ATTEMPTS} runs of {model} failed, the last because {reason}.")

    def _starting(self, simulator: Simulator, start: Tracks, seed: SeedSequence) -> Simulator:
        """All cells of such a run are seen, since the data's counts no longer apply."""
        if simulator.observation and simulator.observation.wells:
            raise InputError(
                "A fit of images simulates its own wells. Use bettifit.simulate instead."
            )
        setup, seen = simulator.setup, simulator.observation
        if start.positions.shape[1] == len(setup.field):
            start = replace(start, positions=start.positions - self.shift)
            if seen:  # and otherwise the model knows places in the field, which cannot move
                setup = _grown_to_hold(setup, first_positions(start))
        setup = starting_from(setup, start, seed)
        return replace(
            simulator,
            model=simulator.model.from_start(setup, seed),
            setup=replace(setup, min_spacing=0.0),
            observation=seen and replace(seen, histories=None, by_type=None, detected=1.0),
        )

    def _placed(self, tracks: Tracks, setup: Setup, model: str) -> Tracks:
        shift = np.asarray(self.shift)[tracks.frame] if np.ndim(self.shift) == 2 else self.shift
        return replace(
            tracks,
            frame=self.first_frame + self.frame_step * tracks.frame,
            track=np.unique(tracks.track, return_inverse=True)[1] + min(tracks.track.min(), 0),
            positions=tracks.positions + setup.corner + shift,
            interval=setup.interval / self.frame_step if self.has_interval else None,
            length_unit=setup.placement.length_unit,
            time_unit=setup.placement.time_unit,
            reading=Reading(source=f"a run of {model}"),
        )

    def to_record(self) -> Record:
        """Return what is stored of this, under keys that never change. Users' code is not."""
        built_in = {k: s for k, s in self.simulators.items() if not s.model.is_custom}
        observations = (s.observation for s in built_in.values() if s.observation)
        observation = next(observations, None)
        return {
            "setup": next((simulator.setup for simulator in built_in.values()), None),
            "observation": observation and observation.to_record() | {"closed": observation.closed},
            "models": {
                name: {
                    "model": simulator.model.to_record(),
                    "mechanisms": simulator.model.mechanisms,
                    "fixed": simulator.fixed,
                    "unitless": simulator.unitless,
                    "ranges": simulator.ranges,
                    "constraints": [each.text for each in simulator.constraints],
                    "is_seen": simulator.observation is None,
                    "draws": self.draws[name],
                }
                for name, simulator in built_in.items()
            },
            "first_frame": self.first_frame,
            "frame_step": self.frame_step,
            "shift": self.shift,
            "has_interval": self.has_interval,
        }

    @classmethod
    def from_record(cls, record: Record) -> Self:
        """Return the runs that `to_record` stored."""
        simulators = {}
        for name, stored in record["models"].items():
            setup, is_seen = Setup.from_record(record["setup"]), stored["is_seen"]
            simulators[name] = Simulator(
                model=model_from_record(stored["model"], stored["mechanisms"]).for_types(
                    setup.cell_types
                ),
                fixed=stored["fixed"],
                setup=setup,
                summaries={},
                observation=None if is_seen else _observation_from(record["observation"]),
                ranges=stored["ranges"],
                constraints=list(map(Constraint, stored["constraints"])),
                unitless=stored["unitless"],
            )
        return cls(
            simulators=simulators,
            draws={name: stored["draws"] for name, stored in record["models"].items()},
            first_frame=record["first_frame"],
            frame_step=record["frame_step"],
            shift=record["shift"],
            has_interval=record["has_interval"],
        )


def _grown_to_hold(setup: Setup, positions: Floats) -> Setup:
    """The field is only the box around one movie's cells, and another's may reach further."""
    low = np.minimum(setup.corner, positions.min(axis=0))
    sides = np.maximum(setup.corner + setup.field, positions.max(axis=0)) - low
    if (sides > MAX_GROWTH * np.array(setup.field)).any():
        return setup
    placement = replace(setup.placement, corner=tuple(low.tolist()))
    return replace(setup, field=tuple(sides.tolist()), placement=placement)


def _observation_from(record: Record) -> Observation:
    return (ImagedWells if "wells" in record else Observation).from_record(record)
