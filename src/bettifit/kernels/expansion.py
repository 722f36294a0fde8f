"""Subroutines that Numba copies into their callers before it compiles anything."""

from typing import cast

from numba import njit

from bettifit.kernels.jit import Function


def expanded(function: Function) -> Function:
    """Make a subroutine part of the one kernel that calls it.

    Each level of calls optimises and compiles all that lies below it once more. So this saves
    time for a function with much below it, and costs time for one that is called in many places.
    """
    return cast(Function, njit(inline="always")(function))
