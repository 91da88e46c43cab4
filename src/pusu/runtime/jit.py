"""Kernels are plain Python functions, compiled once there is enough work to repay loading Numba.

The two ways agree to rounding only: compiled code may reorder sums and fuse multiplications with additions.
The environment variable PUSU_KERNELS, read on import, says which is used:

- `automatic`, the default, goes by all the work that the process has done so far. So the last digits of a
  result may depend on what ran before.
- `interpreted` runs every kernel as Python, where NumPy checks each index. It is far slower on large inputs.
- `compiled` runs every kernel as machine code, however small the work.
"""

import os
import threading
from collections.abc import Callable
from functools import cached_property
from typing import Any

lazy import numba
lazy import numpy as np
lazy from llvmlite import ir
lazy from numba import extending, types
lazy from numba.core import cgutils, event
lazy from numba.core.registry import cpu_target

from pusu.errors import PusuError

MODE_VARIABLE = "PUSU_KERNELS"
MODES = AUTOMATIC, INTERPRETED, COMPILED = "automatic", "interpreted", "compiled"

# Loading Numba takes about as long as interpreting this many turns of a loop.
_BREAK_EVEN = 400_000
# Once it is loaded, fetching one more kernel from its cache is cheap.
_BREAK_EVEN_LOADED = 2_000


def _mode_from_environment() -> str:
    mode = os.environ.get(MODE_VARIABLE) or AUTOMATIC
    if mode not in MODES:
        raise PusuError(f"{MODE_VARIABLE} is {mode!r}. Set it to one of {', '.join(MODES)}, or unset it.")
    return mode


class Kernel:
    """Call `kernel.for_workload(steps)(...)`, where `steps` is roughly the turns of its innermost loop.

    A kernel may call another directly. Numba's cache notices changes only in the caller's own file.
    """

    mode = _mode_from_environment()
    on_compile: Callable[[], None] | None = None  # told before a kernel missing from the cache is compiled
    _interpreted = 0  # steps, by all kernels together
    _loaded = False  # whether Numba is

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.plain = function
        self._options = {"error_model": "numpy", **options}
        self._dispatcher: Any = None
        self._steps = 0

    def __call__(self, *arguments: Any) -> Any:
        return self.plain(*arguments)

    def for_workload(self, steps: int) -> Callable[..., Any]:
        """The function to call for this much work: `plain` or `compiled`."""
        if Kernel.mode == INTERPRETED:
            return self.plain
        if self._dispatcher is not None:
            return self._dispatcher
        if Kernel.mode == COMPILED:
            return self.compiled
        self._steps += steps
        Kernel._interpreted += steps
        cheap = self._steps < _BREAK_EVEN_LOADED if Kernel._loaded else Kernel._interpreted < _BREAK_EVEN
        return self.plain if cheap else self.compiled

    @property
    def compiled(self) -> Any:
        with _first_use:
            if self._dispatcher is None:
                numba = _load_numba()
                options = {"nogil": True, "no_cfunc_wrapper": True, **self._options}
                try:
                    self._dispatcher = numba.njit(cache=True, **options)(self.plain)
                except RuntimeError:  # no folder is writable, so there can be no cache
                    self._dispatcher = numba.njit(**options)(self.plain)
        return self._dispatcher

    @property
    def _numba_type_(self) -> Any:
        return self.compiled._numba_type_


class _Step(Kernel):
    """A function that only kernels call compiled.

    As a kernel it would be compiled with a wrapper for Python, and again for each constant that it is given.
    """

    @cached_property
    def _numba_type_(self) -> Any:
        with _first_use:
            _load_numba().extending.register_jitable(**self._options)(self.plain)
            cpu_target.typing_context.refresh()
            return cpu_target.typing_context.resolve_value_type(self.plain)


def kernel(function: Callable[..., Any]) -> Kernel:
    return Kernel(function)


def vectorised_kernel(function: Callable[..., Any]) -> Kernel:
    """A kernel whose sums may be reordered. Full `fastmath` would break the tests for NaN."""
    return Kernel(function, fastmath={"reassoc", "contract"})


def step(function: Callable[..., Any]) -> Kernel:
    """A step of a kernel that makes or returns an array."""
    return _Step(function)


def inlined(function: Callable[..., Any]) -> Kernel:
    """A step of a kernel, which neither makes nor returns an array.

    Numba then counts no references in it. Each count is an atomic operation, which costs more than most steps
    do, and stops the processor from fetching ahead.
    """
    return _Step(function, _nrt=False, forceinline=True)


def prefetch(array: np.ndarray, index: int) -> None:
    """In a kernel, start to bring `array[index]` into the cache. An index out of range does no harm.

    A read from a large table waits some twenty times as long by itself as among many that were announced.
    """


def _teach_prefetch() -> None:
    extending.type_callable(prefetch)(lambda _: lambda array, index: types.void)

    @extending.lower_builtin(prefetch, types.Array, types.Integer)
    def emit(context, builder, signature, arguments):  # type: ignore[no-untyped-def]
        array = context.make_array(signature.args[0])(context, builder, arguments[0])
        index = context.cast(builder, arguments[1], signature.args[1], types.intp)
        offset = builder.mul(index, builder.extract_value(array.strides, 0))
        address = builder.gep(builder.bitcast(array.data, cgutils.voidptr_t), [offset])
        for_reading, keep_longest, is_data = map(cgutils.int32_t, (0, 3, 1))
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
        instruction = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(instruction, [address, for_reading, keep_longest, is_data])
        return context.get_dummy_value()


_first_use = threading.RLock()


def _load_numba() -> Any:
    class Announcer(event.Listener):
        def on_start(self, _: object) -> None:
            if Kernel.on_compile is not None:
                Kernel.on_compile()

        def on_end(self, _: object) -> None:
            pass

    if not Kernel._loaded:
        event.register("numba:compile", Announcer())
        _teach_prefetch()
        Kernel._loaded = True
    return numba
