"""Times a module's kernels on this machine."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
import numpy.typing as npt

from matlower import _views
from matlower._names import Names
from matlower.errors import InvalidTypeError, InvalidValueError, UnsupportedError
from matlower.kernel import CompiledModule, Kernel
from matlower.module import Module, Opt

Arguments = Mapping[str, Sequence[Any]]

_Array = npt.NDArray[Any]
_Key = TypeVar("_Key", bound=Hashable)

_CACHE_LINE = 64
# A batch is short, so that most batches meet no other process.
_BATCH_NS = 20_000
_ROUNDS = 25
# Slow kernels get fewer rounds, down to the least.
_NS_PER_KERNEL, _LEAST_ROUNDS = 50e6, 3


def _aligned(values: _Array) -> _Array:
    memory = np.empty(values.nbytes + _CACHE_LINE, np.uint8)
    start = -memory.ctypes.data % _CACHE_LINE
    order: Any = "F" if values.flags.f_contiguous else "C"
    copy: _Array = np.ndarray(values.shape, values.dtype, memory, start, order=order)
    copy[...] = values
    return copy


class Workload:
    """Arguments of its own for one function, which every build of that function is timed on.

    Arrays are copies that start on a cache line. One that is given twice is copied once.
    """

    def __init__(self, kernel: Kernel, arguments: Sequence[Any] | None = None) -> None:
        if arguments is None:
            arguments = kernel._sample_arguments(np.random.default_rng(0))
        kernel._pack(*arguments)
        self._originals = {id(a): a for a in arguments if isinstance(a, np.ndarray)}
        self._copies = {key: _aligned(a) for key, a in self._originals.items()}
        self.arguments = [self._copies.get(id(a), a) for a in arguments]
        self._written = [
            id(a)
            for a, parameter in zip(arguments, kernel.parameters)
            if parameter.writes and id(a) in self._copies
        ]

    def _reset(self) -> None:
        for key in self._written:
            self._copies[key][...] = self._originals[key]

    def race(
        self, kernels: Mapping[_Key, Kernel], rounds: int = _ROUNDS
    ) -> dict[_Key, float]:
        """Returns the least nanoseconds a call of each kernel.

        The kernels take turns, so that all of them meet the same clock speeds.
        """
        slots = {key: kernel._pack(*self.arguments) for key, kernel in kernels.items()}

        def batch(key: _Key, calls: int) -> float:
            self._reset()
            # The second run finds the caches and the branch predictor warm.
            return min(kernels[key]._run(slots[key], calls) for _ in range(2))

        calls = dict.fromkeys(kernels, 1)
        for key in kernels:
            while batch(key, calls[key]) < _BATCH_NS:
                calls[key] *= 2
        best = dict.fromkeys(kernels, np.inf)
        spent = 0.0
        for turn in range(rounds):
            if turn >= _LEAST_ROUNDS and spent > _NS_PER_KERNEL * len(kernels):
                break
            for key in kernels:
                elapsed = batch(key, calls[key])
                spent += 2 * elapsed
                best[key] = min(best[key], elapsed / calls[key])
        return best


def workloads(
    compiled: CompiledModule, planned: Sequence[str], arguments: Arguments | None
) -> tuple[dict[str, Workload], dict[str, str]]:
    """Returns a workload for each function that can have one, and why the others can't."""
    if not isinstance(arguments, Mapping | None) or not all(
        isinstance(given, tuple | list) for given in (arguments or {}).values()
    ):
        raise InvalidTypeError(
            "arguments must map a function's name to a tuple of its arguments"
        )
    found = {
        name: Workload(compiled[name], given)
        for name, given in (arguments or {}).items()
    }
    skipped = {}
    for name in planned:
        if name in found or name not in compiled:
            continue
        try:
            found[name] = Workload(compiled[name])
        except UnsupportedError as error:
            skipped[name] = str(error)
    if not found:
        reasons = "; ".join(skipped.values()) or "no function has matrix code"
        raise InvalidValueError(f"nothing can be timed: {reasons}")
    return found, skipped


@dataclass(frozen=True)
class Timing:
    """One call of a function. `cycles` is the plan's estimate, which counts each step once."""

    nanoseconds: float
    cycles: float


class Timings(Names[Timing]):
    """Maps the name of each function that was timed to its `Timing`.

    Attributes:
        skipped: The reason for each function with matrix code that was not.
    """

    def __init__(self, timings: dict[str, Timing], skipped: dict[str, str]) -> None:
        super().__init__("timed function", timings)
        self.skipped: Mapping[str, str] = skipped

    def _table(self) -> tuple[str, Sequence[str], _views.Rows]:
        rows = [
            (f"@{name}", f"{timing.nanoseconds:.1f}", f"{timing.cycles:.0f}")
            for name, timing in self.items()
        ]
        title = "\n".join([*self.skipped.values(), "One call"])
        return title, ("function", "measured ns", "estimated cycles"), rows

    def __repr__(self) -> str:
        return _views.table_text(*self._table())

    def _repr_html_(self) -> str:
        return _views.table_html(*self._table())


def require_module(module: object) -> None:
    if not isinstance(module, Module):
        raise InvalidTypeError(f"expected a Module, not {type(module).__name__}")


def measure(
    module: Module,
    arguments: Arguments | None = None,
    *,
    cpu: str | None = None,
    opt: Opt = "quick",
    **options: bool,
) -> Timings:
    """Compiles `module`, and times each function that has matrix code or is in `arguments`.

    A function is called many times, on copies of its `arguments`. One that has none there gets
    random numbers, if all that it needs are floats and arrays of a fixed size.
    """
    require_module(module)
    plans = module.plan(cpu, **options)
    compiled = module.compile(cpu, opt=opt, **options)
    found, skipped = workloads(compiled, list(plans), arguments)
    timings = {}
    for name, workload in found.items():
        steps = plans[name].steps if name in plans else ()
        timings[name] = Timing(
            workload.race({name: compiled[name]})[name],
            sum(step.cycles or 0 for step in steps),
        )
    return Timings(timings, skipped)
