"""A user's function or class as a model."""

import inspect
from collections import UserDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.random import SeedSequence

from bettifit._utils.errors import InputError, SimulationError
from bettifit._utils.records import Record
from bettifit._utils.seeds import substream
from bettifit.custom.base import CustomModel, Scene, parameters_from
from bettifit.custom.loading import Code, blaming
from bettifit.custom.output import holds_positions, read_output
from bettifit.data.priors import Parameter
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.kernels.jit import is_jitted
from bettifit.models import Model
from bettifit.models.pair_force import PairForce


class _Parameters(UserDict[str, float]):
    """A dictionary that remembers which entries were read."""

    def __init__(self, values: Mapping[str, float], model: str) -> None:
        super().__init__(values)
        self.model, self.read = model, set[str]()

    def __getitem__(self, name: str) -> float:
        self.read.add(name)
        return super().__getitem__(name)

    def __missing__(self, name: str) -> float:
        raise SimulationError(
            f"it asks for {name!r}, which is not among its priors\n"
            f"Give a prior or a value for {self.model}.{name}."
        )


@dataclass(frozen=True, kw_only=True)
class FunctionModel(CustomModel):
    """A model that is called with the parameters, a generator and, if it takes one, a `Scene`."""

    revision: int = 2  # runs of the first left no record of the files that they read
    code: Code
    arguments: int = field(compare=False)
    # The study's priors that it is taken to use, since no other model has them.
    guessed: tuple[str, ...] = field(default=(), compare=False)

    isolated = takes_labels = True

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Any:
        """Return positions as tracks in the set-up, and any other output as it is."""
        rng = np.random.default_rng(substream(seed, "motion"))
        values = _Parameters(parameters, self.name)
        given = (values, rng, Scene.of(setup, seed))
        with self.code.running("it"):
            output = _callable(self.code.target)(*given[: self.arguments])
        if unread := [name for name in self.guessed if name not in values.read]:
            raise InputError(
                f"{self.name} does not use {unread[0]!r}, and no built-in model here has it. Check "
                "its spelling, or write it as MODEL.NAME."
            )
        return read_output(output, setup) if holds_positions(output) else output

    def to_record(self) -> Record:
        return super().to_record() | {"code": self.code}


@dataclass(frozen=True, kw_only=True)
class ForceModel(CustomModel):
    """A Numba pair force, on the integrator of the built-in models."""

    code: Code

    isolated = True
    follows_setup = True

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        declared = tuple(parameter for parameter in self.parameters if parameter.signed)
        return _compiled(self.code, self.name, declared).simulate(parameters, setup, seed)

    def to_record(self) -> Record:
        return super().to_record() | {"code": self.code}


@lru_cache(maxsize=32)
def _compiled(code: Code, name: str, parameters: tuple[Parameter, ...]) -> PairForce:
    return PairForce(force=code.target, name=name, parameters=parameters)


def model_from(given: object, offered: Callable[[str], list[str]]) -> Model:
    """Make a model of a user's Python object, or of `file.py:name`.

    `offered(name)` gives the study's priors that a model takes if it declares none.
    """
    code = Code.of(given)
    target = code.target
    name = getattr(target, "name", code.name)
    if is_jitted(target):
        others = list(inspect.signature(target.py_func).parameters.values())[1:]
        priors = {p.name: None if p.default is p.empty else p.default for p in others}
        force = _compiled(code, name, parameters_from(name, priors))
        return ForceModel(name=name, story=force.story, parameters=force.parameters, code=code)
    try:
        with blaming(name):
            function = _callable(target)
    except SimulationError as error:
        cause = str(error).replace("\n", ": ")
        raise InputError(f"{cause}. A model's class is called without arguments.") from error
    owner = getattr(function, "__self__", function)
    name, story = getattr(owner, "name", name), getattr(owner, "story", CustomModel.story)
    declared = getattr(owner, "priors", None)
    model = FunctionModel(name=name, story=story, code=code, arguments=_arguments(name, function))
    if declared is None:
        keys = offered(name)
        declared = dict.fromkeys(key.removeprefix(f"{name}.") for key in keys)
        model = replace(model, guessed=tuple(key for key in keys if "." not in key))
    return replace(model, parameters=parameters_from(name, declared))


def _callable(target: Any) -> Any:
    """Return what to call. A class gets a fresh instance, so that no state passes between runs."""
    model = target() if isinstance(target, type) else target
    return getattr(model, "simulate", model)


def _arguments(name: str, function: Any) -> int:
    for count in (3, 2):
        try:
            inspect.signature(function).bind(*range(count))
        except (TypeError, ValueError):
            continue
        return count
    raise InputError(
        f"{name} is not a model. Write a function, or a class with a method `simulate`, that takes "
        "(parameters, rng) or (parameters, rng, scene). A pair force needs @numba.njit."
    )
