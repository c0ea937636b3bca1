"""`ml.jit`, and the functions that it returns."""

from __future__ import annotations

import copy
import dataclasses
import functools
import os
import sys
import types
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias, overload

import numpy as np

from matlower import _native
from matlower._files import write_all_atomically
from matlower.errors import InvalidValueError
from matlower.jit import copying, inlining, stacks
from matlower.jit.arguments import to_operand
from matlower.jit.lower import header
from matlower.jit.lower.kernel import Kernel
from matlower.jit.lower.source_sites import Sites
from matlower.jit.parameters import MISSING, Parameters
from matlower.jit.retraces import Retraces
from matlower.jit.specialization import Specialization
from matlower.jit.stacks import Reading, Verdict
from matlower.jit.tracer import Argument, Call, Purpose, Tracer
from matlower.module import Module

MathName: TypeAlias = Literal["strict", "blas", "fast"]
# The arguments as the dispatcher has read them, and how many came by position.
_Described: TypeAlias = tuple[Sequence[tuple[Any, ...]], int]


def _as_call(described: _Described) -> Call:
    return Call(
        [Argument.described(*argument) for argument in described[0]], described[1]
    )


def _whole(call: Call) -> Call:
    return call._replace(
        arguments=[
            Argument(a.value, a.stack + a.shape)
            if a.stack and a.shape is not None
            else a
            for a in call.arguments
        ]
    )


class Jitted(_native.Dispatcher):
    """A function compiled for each set of shapes, types and layouts that it meets.

    A call also takes `out=`, an array or a tuple of them, and `threads=`.
    """

    __wrapped__: Callable[..., Any]
    __name__: str
    __qualname__: str
    # NumPy keeps the caller's np.errstate in this.
    _error_state = np._core.umath._extobj_contextvar  # type: ignore[attr-defined]

    def __init__(
        self,
        function: Callable[..., Any],
        math: MathName = "blas",
        signature: str | None = None,
        threads: int | None = None,
        stacks: bool | None = None,
    ) -> None:
        if math not in ("strict", "blas", "fast"):
            raise InvalidValueError(
                f"math= is 'strict', 'blas' or 'fast', not {math!r}"
            )
        if not isinstance(stacks, bool | None) or (
            stacks is False and signature is not None
        ):
            raise InvalidValueError(
                f"stacks= is True, or False where there is no signature=, not {stacks!r}"
            )
        if isinstance(function, Jitted):
            function = function.__wrapped__
        self.__name__ = self.__qualname__ = "function"
        functools.update_wrapper(self, function, updated=())
        name = self.__name__.strip("<>")
        self._options = math, signature, threads, stacks
        self._stacks = True if signature is not None else stacks
        self._parameters = Parameters(function, name, signature)
        self._tracer = Tracer(function, self._parameters, math)
        self._retraces = Retraces(name)
        super().__init__(self._parameters, threads, stacks is False)

    def trace(self, /, *args: Any, **kwargs: Any) -> Module:
        """The IR that a call with these arguments runs, before it is lowered.

        It has the source's lines and the names of its variables too.
        """
        call = _as_call(self._describe(*args, **kwargs))
        verdict = self._judged(call)
        traced = (
            self._judged(_whole(call)) if verdict.reading == Reading.WHOLE else verdict
        ).traced
        name, sites = self._parameters.function_name, Sites()
        kernel = Kernel(traced.graph, name, is_stacked=traced.is_stacked, sites=sites)
        return dataclasses.replace(
            kernel.builder.module(), name=name, sources=sites.sources()
        )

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
        call = _as_call(self._describe(*examples))
        if self._stacks is None and any(argument.stack for argument in call.arguments):
            verdict = stacks.judge(self._tracer, call)
            call = call if verdict.is_by_items else _whole(call)
        traced = self._tracer.trace(self._as_operands(call), Purpose.STANDALONE)
        if traced.error:
            raise traced.error
        kernel = Kernel(
            traced.graph, name, is_stacked=traced.is_stacked, is_standalone=True
        )
        code = kernel.builder.module().object(cpu=cpu)
        stem = os.fspath(path).removesuffix(".o").removesuffix(".h")
        object_path, header_path = Path(f"{stem}.o"), Path(f"{stem}.h")
        messages = [
            str(traced.errors[error]()) or type(error).__name__
            for error in kernel.failures
        ]
        write_all_atomically(
            {object_path: code, header_path: header.header(kernel, messages).encode()}
        )
        return object_path, header_path

    def _as_operands(self, call: Call) -> Call:
        """In C, bools, lists of numbers and defaults that are numbers are parameters too."""

        def operand(position: int, argument: Argument) -> Argument:
            value = argument.value
            if value is MISSING:
                value = self._parameters.defaults.get(
                    self._parameters.name_of(position, len(call.arguments)), MISSING
                )
            if argument.shape is not None or type(value) not in (
                bool,
                int,
                float,
                list,
                np.ndarray,
            ):
                return argument
            value = (
                to_operand(value, "a list", is_stack=True)
                if type(value) is list
                else value
            )
            return Argument.described(value, np.ndim(value))

        return call._replace(
            arguments=[operand(*pair) for pair in enumerate(call.arguments)]
        )

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        return self if instance is None else types.MethodType(self, instance)

    def __repr__(self) -> str:
        return f"<jitted function {self.__qualname__}>"

    def __reduce__(self) -> str | tuple[Any, ...]:
        return copying.reduce(self, self._options, sys._getframe().f_back)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.__init__(*state)  # type: ignore[misc]

    def __copy__(self) -> Jitted:
        return self._around(copy.copy(self.__wrapped__))

    def __deepcopy__(self, memo: dict[int, Any]) -> Jitted:
        return self._around(copy.deepcopy(self.__wrapped__, memo))

    def _around(self, function: Callable[..., Any]) -> Jitted:
        return (
            self if function is self.__wrapped__ else Jitted(function, *self._options)
        )

    def _judged(self, call: Call) -> Verdict:
        if self._stacks is None and any(argument.stack for argument in call.arguments):
            return stacks.judge(self._tracer, call)
        traced = self._tracer.trace(call)
        if traced.error:
            raise stacks.with_advice(
                traced.error, call, has_signature=self._parameters.signature is not None
            )
        return Verdict(Reading.ANY, traced)

    # What the dispatcher calls.

    def _convert(self, value: Any, position: int, count: int, is_stack: bool) -> Any:
        return to_operand(
            value, self._parameters.name_of(position, count), is_stack=is_stack
        )

    def _specialize(self, described: _Described) -> Specialization:
        verdict = self._judged(_as_call(described))
        self._retraces.note(verdict.traced)
        return Specialization(verdict, self.__wrapped__, self._parameters.function_name)

    def _judge_shapes(self, known: Specialization, described: _Described) -> None:
        stacks.judge_shapes(self._tracer, _as_call(described), known.fingerprint)

    @staticmethod
    def _errors_raise() -> bool:
        return not {"raise", "call"}.isdisjoint(np.geterr().values())

    def _inlined(self, body: Callable[..., Any]) -> Callable[..., Any]:
        """This function as another jitted one calls it. `body` is its traced copy."""
        return inlining.inlined(self._tracer, self._stacks, body)


@overload
def jit(
    function: Callable[..., Any],
    /,
    *,
    math: MathName = "blas",
    signature: str | None = None,
    stacks: bool | None = None,
    threads: int | None = None,
) -> Jitted: ...


@overload
def jit(
    *,
    math: MathName = "blas",
    signature: str | None = None,
    stacks: bool | None = None,
    threads: int | None = None,
) -> Callable[[Callable[..., Any]], Jitted]: ...


def jit(
    function: Callable[..., Any] | None = None,
    /,
    *,
    math: MathName = "blas",
    signature: str | None = None,
    stacks: bool | None = None,
    threads: int | None = None,
) -> Jitted | Callable[[Callable[..., Any]], Jitted]:
    """Compiles a NumPy function. A call gives what the plain one gives, or raises.

    Args:
        function: Plain Python and NumPy, with its branches and loops.
        math: "blas" promises what NumPy does, "strict" matches a plain loop to
            the bit, and "fast" allows anything that algebra does.
        signature: The axes of one item of each argument, as in "(n,n),(n)->(n)".
            Any axes before those are a stack, and broadcast as in `np.matmul`.
        stacks: Whether an array with more than two axes is a stack of matrices, or
            one array as NumPy reads it. It is needed only where the two differ.
        threads: The most threads that a large stack may use.
    """
    make = functools.partial(
        Jitted, math=math, signature=signature, threads=threads, stacks=stacks
    )
    return make if function is None else make(function)
