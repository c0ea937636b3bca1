"""Where instructions go: nested regions of code, and counted loops."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from matlower.builder.types import INT64, Scalar
from matlower.builder.values import Index, Operand, Value
from matlower.errors import InvalidValueError

if TYPE_CHECKING:
    from matlower.builder.function import Function


class Region:
    """A run of lines, whose values can be used for as long as it is open."""

    __slots__ = ("hoisted_sources", "is_open", "lines")

    def __init__(self) -> None:
        self.lines: list[str | Region] = []
        self.is_open = True
        self.hoisted_sources = 0

    def __iter__(self) -> Iterator[str]:
        for line in self.lines:
            if isinstance(line, Region):
                yield from line
            else:
                yield line


class Loop:
    """A counted loop: `with function.loop(n, carry=[x]) as loop`.

    In the body, `index` counts and `values` are the carried values; `next()`
    gives those of the following iteration. After it, `results` are the last.
    """

    def __init__(
        self,
        function: Function,
        bounds: tuple[Index, Index],
        step: int,
        carry: Sequence[Any],
    ) -> None:
        if not isinstance(step, int) or step == 0:
            raise InvalidValueError(f"a loop's step is a non-zero int, not {step!r}")
        self._function = function
        self._start, self._stop = (function.index(bound) for bound in bounds)
        self._step = step
        self._initial = [function.operand(value) for value in carry]
        self._following: list[Operand] | None = None
        self._results: tuple[Any, ...] | None = None

    def __enter__(self) -> Loop:
        function = self._function
        self._body, self._exit = function.new_label("loop"), function.new_label("done")
        self._before = function.label
        self._branch_on(self._start)
        function.open_region(self._body)
        # The phis are written last, when their second operands are known.
        self._phis = function.bookmark()
        self._source = function.new_source()
        self.index: Value = function.reserve(Scalar(INT64), self._source)
        self.values = self._reserve_carried()
        return self

    def next(self, *values: Any) -> None:
        """Sets the carried values for the next iteration."""
        if len(values) != len(self.values):
            raise InvalidValueError(
                f"the loop carries {len(self.values)} values, not {len(values)}"
            )
        self._following = [
            self._function.expect(value, carried.type, "the carried value")
            for value, carried in zip(values, self.values, strict=True)
        ]

    @property
    def results(self) -> tuple[Any, ...]:
        if self._results is None:
            raise InvalidValueError("a loop has results only after its body")
        return self._results

    def __exit__(self, error_type: object, *_: object) -> None:
        function = self._function
        if error_type is not None:
            function.abandon_region()
            return
        if self._following is None and self.values:
            function.abandon_region()
            raise InvalidValueError("a loop that carries values must call next()")
        following = self._following or []
        function.check(*following)
        advanced = self.index + self._step
        self._branch_on(advanced)
        last = function.label

        def phi(result: Operand, first: Operand, later: Operand) -> str:
            return (
                f"  {result.ref} = phi {result.type.ir} "
                f"[ {first.ref}, %{self._before} ], [ {later.ref}, %{last} ]"
            )

        self._phis.lines.append(phi(self.index, self._start, advanced))
        self._phis.lines.extend(map(phi, self.values, self._initial, following))
        function.close_region()
        function.start_block(self._exit)
        self._results = self._reserve_carried()
        function.region.lines.extend(map(phi, self._results, self._initial, following))

    def _reserve_carried(self) -> tuple[Any, ...]:
        reserve = self._function.reserve
        return tuple(reserve(value.type, self._source) for value in self._initial)

    def _branch_on(self, index: Value) -> None:
        more = index < self._stop if self._step > 0 else index > self._stop
        self._function.do(f"br {more.ir}, label %{self._body}, label %{self._exit}")
