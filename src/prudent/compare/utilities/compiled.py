"""Compiling kernels with numba once, for all later runs."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event, types
from numba.extending import intrinsic

from prudent.core.notes import warn_once

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use and keep the result: beside the source, or in the user's cache."""
    options = {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:
        warn_once(
            "there is no writable folder for compiled kernels, so they are compiled on every "
            "run; set NUMBA_CACHE_DIR to keep them"
        )
        return cast(Function, numba.njit(**options)(function))


class _CompileNotice(event.Listener):  # type: ignore[misc]
    def on_start(self, compilation: Any) -> None:
        if compilation.data["dispatcher"].py_func.__module__.startswith("prudent."):
            warn_once("compiling text kernels, which takes a few seconds; later runs reuse them")

    def on_end(self, compilation: Any) -> None:
        """Required of a listener."""


event.register("numba:compile", _CompileNotice())


@intrinsic  # type: ignore[untyped-decorator]
def popcount(_context: Any, word: Any) -> Any:
    """The number of set bits, as the processor's own (and vectorisable) instruction."""
    return types.uint64(types.uint64), lambda _, builder, __, arguments: builder.ctpop(arguments[0])
