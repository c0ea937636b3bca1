"""One compiled form of a jitted function, as python/dispatch reads it."""

from __future__ import annotations

import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
import numpy.typing as npt

from matlower import _native
from matlower.builder.types import DType, is_float
from matlower.errors import OutOfMemoryError, RunError
from matlower.jit.capture.guards import Check
from matlower.jit.graph.layout import Shape
from matlower.jit.graph.nodes import Op, Return
from matlower.jit.lower.kernel import ENTRY, SIZES, Kernel
from matlower.jit.stacks import Reading, Verdict
from matlower.module import Module

# Kernels are shared by their IR, so tracing again or unpickling compiles nothing.
_SHARED_KERNELS = 64
_MAX_SHARED_TEXT = 1 << 18


def _compile(text: str) -> _native.Executable:
    return Module.parse(text).executable()


_compile_shared = functools.lru_cache(_SHARED_KERNELS)(_compile)


class ResultForm(NamedTuple):
    """`shape` is one item's, less a first axis that `has_rows`."""

    dtype: DType
    shape: Shape
    has_rows: bool
    # The kernel allocates it, since only the data settle its length.
    is_handed_over: bool
    is_hidden: bool


class Specialization:
    """Operands are numbered as the kernel takes them: arguments, and then captures."""

    def __init__(
        self, verdict: Verdict, function: Callable[..., Any], name: str
    ) -> None:
        traced, inputs = verdict.traced, verdict.traced.graph.inputs
        self.reading, self.fingerprint = verdict.reading, verdict.fingerprint
        self.examples = [
            guard.example for guard in traced.guards if guard.example is not None
        ]
        self.guards = [guard._replace(example=None) for guard in traced.guards]
        self.copied = [
            i
            for i, guard in enumerate(self.guards)
            if guard.check == Check.PACKED or isinstance(guard.expected, np.ndarray)
        ]
        # The plain function, and the code that it must still have.
        self.code = (
            (function, function.__code__)
            if type(function) is types.FunctionType
            else None
        )
        self.names = [port.name for port in inputs]
        # For each run-time length, the operands whose first axis has it.
        self.lengths = [
            [inputs.index(port) for port in length.detail]
            for length in traced.graph.lengths
        ]
        self.fixed_strides = [
            (inputs.index(port), strides)
            for port, strides in traced.fixed_strides.items()
        ]
        if verdict.reading == Reading.WHOLE:
            return
        kernel = Kernel(traced.graph, name, is_stacked=traced.is_stacked)
        kernel.add_entries()
        text = str(kernel.builder)
        self.executable = (
            _compile_shared if len(text) <= _MAX_SHARED_TEXT else _compile
        )(text)
        self.address = self.executable.address(ENTRY)
        self.sizes_address = self.executable.address(SIZES) if kernel.needs_sizes else 0
        estimate = kernel.estimate.nanoseconds
        self.nanoseconds = float(estimate.detail) if estimate.op is Op.CONSTANT else 0.0
        self.polls = kernel.polls
        self.has_statuses = kernel.has_statuses
        self.can_fail = kernel.can_fail
        self.transposed = [i for i, port in enumerate(inputs) if port.is_transposed]
        self.written = [i for i, port in enumerate(inputs) if port.is_written]
        last = traced.graph.body.statements[-1]
        self.results = [
            ResultForm(
                result.source.dtype,
                result.source.shape,
                result.rows is not None,
                result.rows is not None and port.rows is None,
                i in traced.hidden_results,
            )
            for i, (result, port) in enumerate(
                zip(
                    last.results if isinstance(last, Return) else [],
                    kernel.results,
                    strict=True,
                )
            )
        ]
        self.outline = traced.outline
        self._errors = [traced.errors[error] for error in kernel.failures]

    def _error(self, status: int) -> BaseException:
        if status == _native.NO_MEMORY:
            return OutOfMemoryError("no memory for the kernel's temporaries")
        return (
            self._errors[status - 1]()
            if status > 0
            else RunError("the kernel was stopped by a fault")
        )

    def raise_failure(self, status: int) -> NoReturn:
        raise self._error(status)

    def failures(self, status: int, failed: bytes, stack: Sequence[int]) -> Failures:
        """`failed` has the items' numbers in order, and `status` is that of the first."""
        return Failures(
            self._error(status),
            np.unravel_index(np.frombuffer(failed, np.int64), stack),
            tuple(stack),
        )


class Failures(NamedTuple):
    """The items of a stack that have failed, and the error of the first."""

    error: Any
    positions: tuple[npt.NDArray[np.intp], ...]
    stack: Shape

    def completed(self, rank: int) -> npt.NDArray[np.bool_]:
        """A mask of the other items, for a result with this many axes."""
        mask = np.ones(self.stack + (1,) * (rank - len(self.stack)), bool)
        mask[self.positions] = False
        return mask

    def blank(self, result: npt.NDArray[Any]) -> None:
        result[self.positions] = np.nan if is_float(result.dtype) else 0

    def raise_with(self, results: Any) -> NoReturn:
        error = self.error
        error.items, error.results = np.stack(self.positions, axis=1), results
        first = ", ".join(map(str, error.items[0]))
        where = f"item [{first}] of the stack" + (
            f", the first of {len(error.items)} that fail"
            if len(error.items) > 1
            else ""
        )
        if len(error.args) == 1 and type(error.args[0]) is str:
            message, *line = error.args[0].partition("\n  at ")
            error.args = ("".join([f"{message} (in {where})", *line]),)
        elif not error.args:
            error.args = (f"in {where}",)
        raise error
