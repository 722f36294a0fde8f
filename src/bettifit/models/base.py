"""The contract of a model: what it simulates, and what else it can do."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from numpy.random import SeedSequence

from bettifit._utils.arrays import Floats
from bettifit._utils.errors import InputError
from bettifit._utils.records import Record
from bettifit.data.interactions import Interaction
from bettifit.data.priors import Parameter
from bettifit.data.setup import Setup, topaz_setup


class ExistingRuns(NamedTuple):
    """The runs that a model brings with it, and the parameters that vary among them."""

    size: int
    parameters: Mapping[str, Floats]


class Model(ABC):
    """A way to turn parameters, a set-up and a seed into data.

    A subclass is a frozen dataclass with a `name`, a `story`, `parameters` and `simulate`. All else
    has a default, which a class attribute of the same name overrides. Studies ask a model what it
    can do through these members, and never by its class or name.
    """

    name: str
    revision: int = 1  # to be raised whenever a seed would give other data, so that runs are redone

    @property
    @abstractmethod
    def story(self) -> str:
        """Say what its cells do, in words that follow "cells that"."""

    @property
    @abstractmethod
    def parameters(self) -> tuple[Parameter, ...]:
        """Return the parameters that `simulate` needs a value for."""

    @abstractmethod
    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Any:
        """Return one run, usually as `Tracks`. The same arguments always give the same run."""

    def to_record(self) -> Record:
        """Return what a bank's plan stores of this, under keys that never change."""
        return {"name": self.name, "revision": self.revision}

    # Where it runs.

    @property
    def makes_tracks(self) -> bool:
        """Tell whether it moves cells in a set-up. If not, `simulate` takes None for the set-up."""
        return True

    @property
    def follows_setup(self) -> bool:
        """Tell whether its cells are sure to have the set-up's start and walls."""
        return True

    @property
    def dimensions(self) -> tuple[int, ...]:
        """Return the numbers of spatial dimensions in which it is defined."""
        return (2, 3)

    @property
    def scale_free(self) -> bool:
        """Tell whether it runs in any units, given the units of its parameters."""
        return False

    def check_dimensions(self, dimensions: int) -> None:
        """Refuse a number of dimensions in which the model is not defined."""
        if dimensions not in self.dimensions:
            raise InputError(
                f"{self.name} is defined in {self.dimensions[0]}D only. For {dimensions}D, choose "
                "another model."
            )

    def published_setup(self, known: Mapping[str, float]) -> Setup:
        """Return its default set-up, given the parameters whose values are known so far."""
        return topaz_setup()

    @property
    def published_design(self) -> Mapping[str, Sequence[float]]:
        """Return the values of each parameter that its published experiment varied."""
        return {}

    @property
    def published_replicates(self) -> int | None:
        """Return the number of runs at each point of that design, if there is one."""
        return None

    # What its story claims.

    @property
    def interactions(self) -> tuple[Interaction, ...] | None:
        """Return the interactions that a movie must show, or None if the model does not say."""
        return None

    @property
    def independent(self) -> bool:
        """Tell whether it claims that its cells ignore each other."""
        return False

    def contact_distance(self, parameters: Mapping[str, float]) -> float | None:
        """Return the distance within which two of its cells touch, if it defines one."""
        return None

    # How its runs are made.

    @property
    def is_custom(self) -> bool:
        """Tell whether it is a user's, whose output is in the data's coordinates and is checked."""
        return False

    def from_start(self, setup: Setup, seed: SeedSequence) -> "Model":
        """Return the model that starts from the set-up's start, if this one has its own."""
        return self

    @property
    def takes_labels(self) -> bool:
        """Tell whether it is given a category by its name, and a whole number as an integer."""
        return False

    @property
    def isolated(self) -> bool:
        """Tell whether it runs a user's Python, and so needs a worker that can be timed out."""
        return False

    @property
    def time_limit(self) -> float | None:
        """Return the seconds after which it gives up a run by itself, if it does."""
        return None

    @property
    def keeps_tracks(self) -> bool:
        """Tell whether its runs are so costly that a bank keeps their tracks too."""
        return False

    @property
    def existing_runs(self) -> ExistingRuns | None:
        """Return the finished runs that stand in for its prior, if it cannot make new ones."""
        return None

    @property
    def can_simulate(self) -> bool:
        """Tell whether it can make a run at any parameters."""
        return self.existing_runs is None

    # How it is fitted.

    @property
    def settable_parameters(self) -> tuple[Parameter, ...]:
        """Return the parameters that a user may give a prior or a value."""
        return self.parameters

    @property
    def needs_refinement(self) -> bool:
        """Tell whether it has too many parameters for runs from the prior to come near a movie."""
        return False

    def for_types(self, types: Collection[str] | None) -> "Model":
        """Return the model for cells of these types. By default it treats all types alike."""
        return self

    def parameters_of_types(self, types: Collection[str]) -> set[str]:
        """Return the names of the parameters that belong to any of these types of cell."""
        return set()

    @property
    def mechanisms(self) -> tuple[str, ...]:
        """Return the names of the mechanisms that every run has."""
        return ()

    @property
    def optional_mechanisms(self) -> tuple[str, ...]:
        """Return the names of the mechanisms that a fit asks about. Half the runs have each."""
        return ()

    @property
    def switches(self) -> tuple[Parameter, ...]:
        """Return the parameters that decide which of the optional mechanisms a run has."""
        return ()

    def with_mechanisms(self, present: Collection[str], optional: Collection[str] = ()) -> "Model":
        """Return the model with `present` switched on too, and with only `optional` left open."""
        if present or optional:
            raise ValueError(f"{self.name} is not made of mechanisms.")
        return self
