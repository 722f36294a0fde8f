"""Self-propelled cells under a force of the user's own, on the integrator of `dorsogna`.

The force is compiled apart, never cached, and called by its address. So the integrator stays
cached on disk, and an edited force cannot meet stale code.
"""

import inspect
import math
from collections.abc import Callable, Mapping
from ctypes import POINTER, c_double, c_float
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, NoReturn

import numpy as np
from numba import carray, cfunc, njit, types
from numba.core.errors import NumbaError, UnsupportedBytecodeError
from numba.np.unsafe.ndarray import to_fixed_tuple
from numpy.random import SeedSequence

from bettifit.data.arrays import Floats
from bettifit.data.constants import Constant
from bettifit.data.errors import InputError, SimulationError
from bettifit.data.setup import Setup
from bettifit.data.tracks import Tracks
from bettifit.kernels.lanes import WIDTH
from bettifit.models.dynamics import COINCIDENT, Compiled
from bettifit.models.propelled import PROPULSION, TOLERANCE, propel

# What a run shares with its compiled force. The force's own parameters follow.
_FAILED, _REACH, _LENGTH, _GAIN, _OWN = range(5)
_SURVEY = np.geomspace(1e-4, 2, 128 * WIDTH)  # distances, in diagonals of the field


@dataclass(frozen=True, kw_only=True)
class PairForce:
    """`force(r, a, b, ...)` is the acceleration that one cell gives another at distance r.

    It is in the units of the data, and repels where positive. Each argument after r needs one of
    `constants`, to which those of self-propulsion and noise are added.
    """

    force: Callable[..., float] = field(compare=False)
    name: str
    constants: tuple[Constant, ...] = field(default=(), compare=False)
    story: str = field(default="push and pull each other with your force", compare=False)
    tolerance: float = TOLERANCE
    revision: int = 1
    _arguments: tuple[str, ...] = field(init=False, compare=False, repr=False)
    _jitted: Any = field(init=False, compare=False, repr=False)

    def __post_init__(self) -> None:
        function = getattr(self.force, "py_func", self.force)
        if not inspect.isfunction(function):
            self._refuse("this is not a function. Write def force(r, ...), under @numba.njit.")
        own = tuple(constant for constant in self.constants if constant not in PROPULSION)
        object.__setattr__(self, "constants", own + PROPULSION)
        object.__setattr__(self, "_arguments", self._checked_arguments(function, own))
        # Compiled afresh, since the user's own wrapper may have a cache.
        object.__setattr__(self, "_jitted", njit(error_model="numpy")(function))
        try:
            self._jitted.compile(types.float64(*[types.float64] * (1 + len(self._arguments))))
        except (NumbaError, UnsupportedBytecodeError) as error:
            lines = [line for line in str(error).splitlines() if "mode pipeline" not in line]
            self._refuse(
                f"Numba cannot compile this force: {next(filter(None, lines), '').rstrip('. ')}. "
                "Return one number, and call only math, NumPy and other @numba.njit functions."
            )

    def _checked_arguments(
        self, function: Callable[..., Any], own: tuple[Constant, ...]
    ) -> tuple[str, ...]:
        arguments = list(inspect.signature(function).parameters.values())
        if not arguments or any(a.kind > a.POSITIONAL_OR_KEYWORD for a in arguments):
            self._refuse("a force takes the distance and then its parameters, with no * or **.")
        names = tuple(argument.name for argument in arguments[1:])
        if taken := [constant.name for constant in PROPULSION if constant.name in names]:
            self._refuse(f"{taken[0]} is a constant of the cells' own motion. Rename the argument.")
        if odd := sorted({constant.name for constant in own}.symmetric_difference(names)):
            self._refuse(
                f"{odd[0]} has no prior. Give it one, or a value."
                if odd[0] in names
                else f"the force has no argument {odd[0]}. Add it, or remove its prior."
            )
        return names

    def _refuse(self, cause_and_fix: str) -> NoReturn:
        raise InputError(f"{self.name}: {cause_and_fix}") from None

    def simulate(self, parameters: Mapping[str, float], setup: Setup, seed: SeedSequence) -> Tracks:
        pulls, length = _pulls_of(self._jitted, len(self._arguments)), setup.spacing
        own = (parameters[name] for name in self._arguments)
        shared = np.array([0, np.inf, length, parameters["time"] ** 2 / length, *own])

        def reach(slack: float) -> float:
            shared[_REACH] = _reach(pulls, shared, math.hypot(*setup.field) / length, slack)
            return float(shared[_REACH])

        try:
            return propel(
                parameters,
                setup,
                seed,
                length=length,
                force=Compiled(pulls.address, shared.ctypes.data),
                reach=reach,
                tolerance=self.tolerance,
            )
        except SimulationError:
            if shared[_FAILED]:
                raise SimulationError("its force was not a number at some distance") from None
            raise


@lru_cache(maxsize=32)
def _pulls_of(force: Any, parameters: int) -> Any:
    """A C function that turns distances into pulls, as `dynamics.Compiled` asks."""
    size = _OWN + parameters

    def pulls(lanes: Any, count: int, data: Any) -> None:
        values, shared = carray(lanes, WIDTH), carray(data, size)
        own = to_fixed_tuple(shared, size)[_OWN:]
        for lane in range(WIDTH):
            r, push = values[lane], 0.0
            # Cells at one point have no direction to push in, and many forces are infinite there.
            if lane < count and 2 * COINCIDENT < r < shared[_REACH]:
                arguments = (r * shared[_LENGTH], *own)
                try:
                    push = force(*arguments)
                except Exception:
                    push = math.nan
                if math.isnan(push):
                    shared[_FAILED] = 1
            # After one failure no step succeeds, so the run ends at once.
            values[lane] = math.nan if shared[_FAILED] else -push * shared[_GAIN] / r

    signature = types.void(types.CPointer(types.float32), types.int64, types.CPointer(types.double))
    return cfunc(signature, error_model="numpy")(pulls)


def _reach(pulls: Any, shared: Floats, diagonal: float, slack: float) -> float:
    """The distance beyond which the force, at closely spaced samples, stays under 1 / slack."""
    distances = _SURVEY * diagonal
    values = distances.astype(np.float32)
    for lanes in values.reshape(-1, WIDTH):
        data = shared.copy()  # a failure counts only at a distance that cells come to
        pulls.ctypes(
            lanes.ctypes.data_as(POINTER(c_float)), WIDTH, data.ctypes.data_as(POINTER(c_double))
        )
    felt = np.flatnonzero(~(np.abs(values) * distances * slack < 1))
    return float(np.append(distances, np.inf)[felt.max(initial=-1) + 1])
