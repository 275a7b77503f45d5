"""Compiling kernels with numba once, for all later runs."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import types
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import intrinsic

from prudent.core.notes import warn_once

Function = TypeVar("Function", bound=Callable[..., Any])


class _QuickCache(FunctionCache):  # type: ignore[misc]
    """Loading needs only numba's runtime. Its own cache readies the compiler, and so SciPy, too."""

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        if (compiled := self._load_overload(signature, context)) is None:
            warn_once("compiling text kernels, which takes a few seconds; later runs reuse them")
        return compiled


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result: beside the source, or in the user's cache."""
    dispatcher = numba.njit(nogil=True, error_model="numpy")(function)
    try:
        dispatcher._cache = _QuickCache(function)
    except RuntimeError:
        warn_once(
            "there is no writable folder for compiled kernels, so they are compiled on every "
            "run; set NUMBA_CACHE_DIR to keep them"
        )
    return cast(Function, dispatcher)


def inner_kernel(function: Function) -> Function:
    """One that only kernels call, and that allocates nothing, so it need count no references."""
    return cast(Function, numba.njit(_nrt=False, error_model="numpy")(function))


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_context: Any, word: Any) -> Any:
    """The number of set bits, as the processor's own (and vectorisable) instruction."""
    return types.uint64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
