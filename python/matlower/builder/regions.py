"""Structured control flow: counted loops, blocks that can be left early, and cycles."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from matlower.builder.body import Body, Operand
from matlower.builder.types import BOOL, INT64, Scalar
from matlower.builder.values import Index, Value, as_index, as_operand, expect
from matlower.errors import InvalidValueError


class _Target:
    """A label that is jumped to with values. The first jump sets their types."""

    def __init__(self, body: Body, name: str, what: str) -> None:
        self.label = body.new_label(name)
        self.edges: list[tuple[str, list[Operand]]] = []
        self._body = body
        self._what = what

    def add_edge(self, items: Sequence[Any]) -> None:
        """Notes that the present basic block is about to jump here."""
        body = self._body
        if not self.edges:
            values = [as_operand(body, item) for item in items]
        else:
            first = self.edges[0][1]
            if len(items) != len(first):
                raise InvalidValueError(
                    f"{self._what} {len(first)} values, not {len(items)}"
                )
            values = [
                expect(body, item, like.type, "the carried value")
                for item, like in zip(items, first, strict=True)
            ]
        self.edges.append((body.label, values))

    def jump(self, items: Sequence[Any]) -> None:
        self.add_edge(items)
        self._body.jump(f"br label %{self.label}")

    def reserve(self) -> tuple[Any, ...]:
        return tuple(self._body.reserve(type(v), v.type) for v in self.edges[0][1])

    def phi(self, result: Operand, position: int) -> str:
        incoming = ", ".join(
            f"[ {values[position].ref}, %{label} ]" for label, values in self.edges
        )
        return f"  {result.ref} = phi {result.type.ir} {incoming}"

    def arrive(self) -> tuple[Any, ...]:
        """Starts the label's block, once every jump to it has been made."""
        body = self._body
        body.start_block(self.label)
        results = self.reserve()
        for position, result in enumerate(results):
            refs = {values[position].ref for _, values in self.edges}
            if len(refs) == 1:
                result.ref = refs.pop()
            else:
                body.region.lines.append(self.phi(result, position))
        return results


class Block:
    """Code that can be left early: `with function.block() as block`.

    `exit(*values)` jumps to its end from anywhere inside it. After the block,
    `results` are the values of the exit that was taken.
    """

    results: tuple[Any, ...]

    def __init__(self, body: Body) -> None:
        self._body = body
        self._end = _Target(body, "join", "the block's first exit has")

    def __enter__(self) -> Block:
        self._body.open_region()
        return self

    def exit(self, *values: Any) -> None:
        self._end.jump(values)

    def __exit__(self, error_type: object, *_: object) -> None:
        body = self._body
        if error_type is not None:
            body.abandon_region()
            return
        if not body.has_jumped:
            self.exit()
        body.close_region()
        self.results = self._end.arrive() if self._end.edges else ()


class When:
    """Code that runs only if a condition holds: `with function.when(condition)`."""

    def __init__(self, body: Body, condition: Value, is_likely: bool | None) -> None:
        self._body = body
        self._condition = condition
        self._is_likely = is_likely

    def __enter__(self) -> None:
        body = self._body
        inside, self._after = body.new_label("then"), body.new_label("else")
        text = f"br {self._condition.ir}, label %{inside}, label %{self._after}"
        if self._is_likely is not None:
            weights = "2000, i32 1" if self._is_likely else "1, i32 2000"
            text += f', !prof !{{!"branch_weights", i32 {weights}}}'
        body.jump(text, self._condition)
        body.open_region()
        body.start_block(inside)

    def __exit__(self, error_type: object, *_: object) -> None:
        body = self._body
        if error_type is not None:
            body.abandon_region()
            return
        if not body.has_jumped:
            body.jump(f"br label %{self._after}")
        body.close_region()
        body.start_block(self._after)


class Cycle:
    """A loop with no count: `with function.cycle(carry=[x]) as cycle`.

    `values` are the carried values, and `again(*values)` starts the next trip.
    Only the exit of an enclosing block ends it.
    """

    values: tuple[Any, ...]

    def __init__(self, body: Body, carry: Sequence[Any]) -> None:
        self._body = body
        self._head = _Target(body, "loop", "the loop carries")
        self._carry = carry

    def __enter__(self) -> Cycle:
        body = self._body
        self._head.jump(self._carry)
        body.open_region()
        body.start_block(self._head.label)
        # The phis are written last, when all their operands are known.
        self._phis = body.bookmark()
        self.values = self._head.reserve()
        return self

    def again(self, *values: Any, when: Value | None = None) -> None:
        """With a condition, the code after this runs if that does not hold."""
        if when is None:
            self._head.jump(values)
            return
        body, after = self._body, self._body.new_label("done")
        condition = expect(body, when, Scalar(BOOL), "the condition")
        self._head.add_edge(values)
        body.jump(
            f"br {condition.ir}, label %{self._head.label}, label %{after}", condition
        )
        body.start_block(after)

    def __exit__(self, error_type: object, *_: object) -> None:
        body = self._body
        if error_type is not None or not body.has_jumped:
            body.abandon_region()
            if error_type is None:
                raise InvalidValueError("a cycle must end with again() or an exit()")
            return
        self._phis.lines.extend(self._head.phi(v, i) for i, v in enumerate(self.values))
        body.close_region()


class Loop:
    """A counted loop: `with function.loop(n, carry=[x]) as loop`.

    In the body, `index` counts and `values` are the carried values; `next()`
    gives those of the following iteration. After it, `results` are the last.
    Setting `is_independent` promises that no trip touches memory which another
    writes, apart from locals that each trip first tells to `forget`.
    """

    def __init__(
        self, body: Body, bounds: tuple[Index, Index], step: int, carry: Sequence[Any]
    ) -> None:
        if not isinstance(step, int) or step == 0:
            raise InvalidValueError(f"a loop's step is a non-zero int, not {step!r}")
        self._body = body
        self._start, self._stop = (as_index(body, bound) for bound in bounds)
        self._step = step
        self.is_independent = False
        self._initial = [as_operand(body, value) for value in carry]
        self._following: list[Operand] | None = None
        self._results: tuple[Any, ...] | None = None

    def __enter__(self) -> Loop:
        body = self._body
        self._head = _Target(body, "loop", "the loop carries")
        self._end = _Target(body, "done", "the loop carries")
        self._branch_on(self._start, self._initial)
        body.open_region()
        body.start_block(self._head.label)
        self._phis = body.bookmark()
        self.index: Value = body.reserve(Value, Scalar(INT64))
        self.values = self._end.reserve()
        return self

    def next(self, *values: Any) -> None:
        """Sets the carried values for the next iteration."""
        if len(values) != len(self.values):
            raise InvalidValueError(
                f"the loop carries {len(self.values)} values, not {len(values)}"
            )
        self._following = [
            expect(self._body, value, carried.type, "the carried value")
            for value, carried in zip(values, self.values, strict=True)
        ]

    @property
    def results(self) -> tuple[Any, ...]:
        if self._results is None:
            raise InvalidValueError("a loop has results only after its body")
        return self._results

    def __exit__(self, error_type: object, *_: object) -> None:
        body = self._body
        if error_type is not None:
            body.abandon_region()
            return
        if self._following is None and self.values:
            body.abandon_region()
            raise InvalidValueError("a loop that carries values must call next()")
        self._branch_on(self.index + self._step, self._following or [])
        carried = enumerate((self.index, *self.values))
        self._phis.lines.extend(self._head.phi(value, i) for i, value in carried)
        body.close_region()
        self._results = self._end.arrive()

    def _branch_on(self, index: Value, carried: Sequence[Operand]) -> None:
        more = index < self._stop if self._step > 0 else index > self._stop
        self._head.add_edge([index, *carried])
        self._end.add_edge(carried)
        text = f"br {more.ir}, label %{self._head.label}, label %{self._end.label}"
        if self.is_independent:
            text += ", !matlower.independent !{}"
        self._body.jump(text)
