"""The one way this package compiles Python, and the array types of its signatures."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Mask = NDArray[np.bool_]
Shape = tuple[int, ...]

_Function = TypeVar("_Function", bound=Callable[..., Any])

# Never `fastmath`, which changes bits, nor `parallel`, which breaks forked workers.
_OPTIONS = {"cache": True, "nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(function: _Function) -> _Function:
    """Compile on first use."""
    return cast(_Function, numba.njit(**_OPTIONS)(function))


def inlined(function: _Function) -> _Function:
    """`jit` for the body of a loop that must be vectorised, which a call would prevent."""
    return cast(_Function, numba.njit(**_OPTIONS, forceinline=True)(function))
