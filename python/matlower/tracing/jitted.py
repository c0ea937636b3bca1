"""`ml.jit`, and the functions that it returns."""

from __future__ import annotations

import functools
import importlib.util
import os
import pickle
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, NoReturn, TypeAlias, overload

import numpy as np

from matlower import _native
from matlower._files import write_atomically
from matlower.errors import Error, InvalidValueError
from matlower.module import Module
from matlower.tracing import header
from matlower.tracing.arguments import to_operand
from matlower.tracing.array import as_array
from matlower.tracing.context import MATH, current, refuse
from matlower.tracing.guards import Guard
from matlower.tracing.kernel import ENTRY, Port
from matlower.tracing.parameters import Parameters
from matlower.tracing.products import unrolled
from matlower.tracing.tracer import Tracer, rebuild

MathName: TypeAlias = Literal["strict", "blas", "fast"]

# Kernels are shared by their IR, so tracing again or unpickling compiles nothing.
_SHARED_KERNELS = 64
_MAX_SHARED_TEXT = 1 << 18


class Specialization(NamedTuple):
    """One compiled form; see python/dispatch/specialization.h."""

    executable: _native.Executable
    address: int
    guards: list[Guard]
    results: list[Port]
    returns_tuple: bool
    rebuild: Callable[[Sequence[Any]], Any] | None
    nanoseconds: float
    errors: list[tuple[type[Error], str]]

    def raise_check(self, number: int) -> NoReturn:
        error, message = self.errors[number - 1]
        raise error(message)


def _compile(text: str) -> _native.Executable:
    return Module.parse(text).executable()


_compile_shared = functools.lru_cache(_SHARED_KERNELS)(_compile)


class Jitted(_native.Dispatcher):
    """A function compiled for each set of shapes, types and layouts that it meets.

    A call also takes `out=`, an array or a tuple of them, and `threads=`.
    """

    __wrapped__: Callable[..., Any]
    __name__: str
    __qualname__: str

    def __init__(
        self,
        function: Callable[..., Any],
        math: MathName = "blas",
        signature: str | None = None,
        threads: int | None = None,
    ) -> None:
        if math not in tuple(MATH):
            raise InvalidValueError(
                f"math= is 'strict', 'blas' or 'fast', not {math!r}"
            )
        if isinstance(function, Jitted):
            function = function.__wrapped__
        self.__name__ = self.__qualname__ = "function"
        functools.update_wrapper(self, function, updated=())
        self._options = math, signature, threads
        self._parameters = Parameters(function, self.__name__.strip("<>"), signature)
        self._tracer = Tracer(function, self._parameters, MATH[math])
        super().__init__(self._parameters, threads)

    def trace(self, /, *args: Any, **kwargs: Any) -> Module:
        """The IR that a call with these arguments runs, before it is lowered."""
        return self._tracer.trace(
            self._describe(*args, **kwargs)
        ).kernel.builder.module()

    def export(
        self,
        path: str | os.PathLike[str],
        /,
        *examples: Any,
        name: str | None = None,
        cpu: str | None = None,
    ) -> tuple[Path, Path]:
        """Writes an object file and a C header for arguments like `examples`.

        They are `path` with the suffixes .o and .h, and their paths are returned.
        Captured values are baked in. The default CPU is this machine's.
        """
        name = self.__name__ if name is None else name
        header.check_name(name)
        kernel = self._tracer.trace_standalone(self._describe(*examples), name).kernel
        code = kernel.builder.module().object(cpu=cpu)
        stem = os.fspath(path).removesuffix(".o").removesuffix(".h")
        object_path, header_path = Path(f"{stem}.o"), Path(f"{stem}.h")
        write_atomically(object_path, code)
        write_atomically(header_path, header.header(kernel).encode())
        return object_path, header_path

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<jitted function {self.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        """No machine code travels: the other side compiles for its own CPU."""
        found: Any = sys.modules.get(self.__module__)
        for part in self.__qualname__.split("."):
            found = getattr(found, part, None)
        has_cloudpickle = importlib.util.find_spec("cloudpickle") is not None
        # Workers on other machines cannot import a script or a notebook.
        if found is self and not (self.__module__ == "__main__" and has_cloudpickle):
            return str(self.__qualname__)
        pickler = importlib.import_module("cloudpickle") if has_cloudpickle else pickle
        return _unpickle, (pickler.dumps(self.__wrapped__), *self._options)

    def _convert(self, value: Any, position: int) -> Any:
        return to_operand(value, self._parameters.name_of(position))

    def _specialize(self, described: list[tuple[Any, ...]]) -> Specialization:
        kernel, guards, outline = self._tracer.trace(described)
        text = kernel.with_entry()
        executable = (_compile_shared if len(text) <= _MAX_SHARED_TEXT else _compile)(
            text
        )
        is_flat = outline is None or (
            type(outline) is tuple and all(item is None for item in outline)
        )
        return Specialization(
            executable=executable,
            address=executable.address(ENTRY),
            guards=guards,
            results=[port for port in kernel.ports if port.is_result],
            returns_tuple=outline is not None,
            rebuild=None if is_flat else functools.partial(rebuild, outline),
            nanoseconds=kernel.trace.nanoseconds,
            errors=[(check.error, check.message) for check in kernel.trace.checks],
        )

    def _inlined(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """This function as another jitted one calls it. `body` is its traced copy."""
        parameters = self._parameters

        def inlined(*args: Any, **kwargs: Any) -> Any:
            for option in kwargs.keys() & set(parameters.options) - set(
                parameters.names
            ):
                refuse(f"{option}= is not supported inside a jitted function")
            given = [*args, *kwargs.values()]
            positions = [*range(len(args)), *map(parameters.position_of, kwargs)]
            operands, stacks = [], []
            for value, position in zip(given, positions, strict=True):
                is_array = isinstance(value, np.ndarray) or type(value) in (list, tuple)
                item = as_array(value) if is_array else value
                shape = item.shape if is_array else ()
                rank = min(len(shape), parameters.core_rank(position))
                operands.append((item, rank if len(shape) > rank else None))
                stacks.append(shape[: len(shape) - rank])

            def call(*items: Any) -> Any:
                return body(
                    *items[: len(args)],
                    **dict(zip(kwargs, items[len(args) :], strict=True)),
                )

            with current().using(MATH[self._options[0]]):
                if any(stacks):
                    return unrolled(call, np.broadcast_shapes(*stacks), *operands)
                return call(*(item for item, _ in operands))

        return inlined


def _unpickle(function: bytes, *options: Any) -> Jitted:
    return Jitted(pickle.loads(function), *options)


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    math: MathName = "blas",
    signature: str | None = None,
    threads: int | None = None,
) -> Jitted: ...


@overload
def jit(
    *, math: MathName = "blas", signature: str | None = None, threads: int | None = None
) -> Callable[[Callable[..., Any]], Jitted]: ...


def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    math: MathName = "blas",
    signature: str | None = None,
    threads: int | None = None,
) -> Jitted | Callable[[Callable[..., Any]], Jitted]:
    """Compiles a NumPy function of small matrices, for one of them or a stack.

    Args:
        function: Written for one matrix. Leading axes broadcast as in `np.matmul`.
        math: "blas" promises what NumPy does, "strict" matches a plain loop to
            the bit, and "fast" allows anything that algebra does.
        signature: The axes of one item of each argument, as in "(n,n),(n)->(n)".
            Without it, an item is the last two axes.
        threads: The most threads that a large stack may use.
    """
    if function is None:
        return functools.partial(
            Jitted, math=math, signature=signature, threads=threads
        )
    return Jitted(function, math, signature, threads)
