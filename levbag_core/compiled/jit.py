"""The three kinds of compiled function. No other module chooses compile options.

Kernels run without Numba's runtime, so they count no references and cannot allocate. There is no
`fastmath`: NaN means missing, and the order of every sum is part of a model's result.
"""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

from levbag_core.compiled.cache import DiskCache

_Function = TypeVar("_Function", bound=Callable[..., Any])

_njit: Any = numba.njit
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def inline(function: _Function) -> _Function:
    """Compile a helper into each kernel that calls it. Python cannot call it."""
    return cast(_Function, _njit(function, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


def kernel(function: _Function) -> _Function:
    """Compile a function that is too long or too rare to inline. Python cannot call it."""
    # Unless it is given, `forceinline` is inherited from whichever caller is compiled first.
    return cast(_Function, _njit(function, forceinline=False, no_cpython_wrapper=True, **_OPTIONS))


def entry_point(function: _Function) -> _Function:
    """Compile a function for Python to call, and cache it on disk with all that it calls."""
    dispatcher = _njit(function, **_OPTIONS)
    dispatcher._cache = DiskCache(function)
    return cast(_Function, dispatcher)
