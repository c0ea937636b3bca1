"""Control flow, as IR and as the reference runs it."""

from dataclasses import dataclass

import numpy as np

from tests.differential.operations import Expression
from tests.differential.program import Parameter, Thrown

WIDTHS = (4, 2, 8, 16)
# These numbers are above those of any other metadata.
WIDTH_NODES = 1000
WIDTH_METADATA = "".join(
    f"!{WIDTH_NODES + width} = distinct !{{!{WIDTH_NODES + width}, "
    f'!{{!"llvm.loop.vectorize.width", i32 {width}}}}}\n'
    for width in WIDTHS
)


def _write_block(writer, label, statements, successor):
    if label:
        writer.label(label)
    for statement in statements:
        statement.write(writer)
    if successor:
        writer.line(f"br label %{successor}")


@dataclass(eq=False)
class Loop:
    counter: str
    turns: Parameter
    # A loop that tests at its end runs at least once.
    tests_first: bool
    body: list
    # If given, the loop asks to do this many turns at once.
    width: int | None = None

    @property
    def last_turn(self):
        return max(self.turns.value - 1, 0)

    def label(self, ends_loop):
        return f"{self.counter[1:]}_{'after' if ends_loop else 'latch'}"

    def write(self, writer):
        before, head, body = (writer.fresh("loop") for _ in range(3))
        latch, after = self.label(ends_loop=False), self.label(ends_loop=True)
        counter, turns = self.counter, self.turns.name

        def branch(tests, count, target):
            go = writer.value(f"icmp ult i64 {count}, {turns}") if tests else None
            exits = f"i1 {go}, label %{target}, label %{after}"
            writer.line(f"br {exits}" if tests else f"br label %{target}")

        writer.line(f"br label %{before}")
        _write_block(writer, before, [], head)
        writer.label(head)
        writer.line(f"{counter} = phi i64 [0, %{before}], [{counter}.next, %{latch}]")
        branch(self.tests_first, counter, body)
        _write_block(writer, body, self.body, latch)
        writer.label(latch)
        writer.line(f"{counter}.next = add i64 {counter}, 1")
        branch(not self.tests_first, f"{counter}.next", head)
        if self.width:
            writer.lines[-1] += f", !llvm.loop !{WIDTH_NODES + self.width}"
        writer.label(after)

    def run(self, machine):
        for turn in range(max(self.turns.value, not self.tests_first)):
            machine.values[self] = np.array([turn])
            try:
                machine.run(self.body)
            except _Left as left:
                if left.jump.loop is not self:
                    raise
                if left.jump.ends_loop:
                    return


@dataclass
class Jump:
    """Ends `loop`, or else its turn, if `condition` holds."""

    condition: Expression
    loop: Loop
    ends_loop: bool

    def write(self, writer):
        condition, onward = self.condition.typed(writer), writer.fresh("onward")
        target = self.loop.label(self.ends_loop)
        writer.line(f"br {condition}, label %{target}, label %{onward}")
        writer.label(onward)

    def run(self, machine):
        if self.condition.evaluate(machine)[0]:
            raise _Left(self)


@dataclass
class _Left(Exception):
    jump: Jump


@dataclass(eq=False)
class Counter(Expression):
    loop: Loop

    def write(self, writer):
        return self.loop.counter

    def evaluate(self, machine):
        return machine.values[self.loop]


@dataclass
class Switch:
    """Runs arms[selector], or nothing. An empty arm is an edge straight to the end."""

    selector: Expression
    arms: list
    # A block that nothing reaches, but which leads to the end as well.
    dead: list

    def write(self, writer):
        end = writer.fresh("end")
        labels = [writer.fresh("arm") if arm else end for arm in self.arms]
        selector = self.selector.typed(writer)
        if len(labels) <= 2:
            first = writer.value(f"icmp eq {selector}, 0")
            other = labels[1] if len(labels) == 2 else end
            writer.line(f"br i1 {first}, label %{labels[0]}, label %{other}")
        else:
            cases = " ".join(f"i64 {i}, label %{to}" for i, to in enumerate(labels))
            writer.line(f"switch {selector}, label %{end} [{cases}]")
        for label, arm in zip([*labels, writer.fresh("dead")], [*self.arms, self.dead]):
            if arm:
                _write_block(writer, label, arm, end)
        writer.label(end)

    def run(self, machine):
        arm = self.selector.evaluate(machine)[0]
        if len(self.arms) == 2:
            arm = min(arm, 1)
        if arm < len(self.arms):
            machine.run(self.arms[arm])


@dataclass
class Throw:
    """Calls a function that throws a C++ int, unless `condition` is zero."""

    condition: Expression

    def write(self, writer):
        call = f"void @throw_if({self.condition.typed(writer)})"
        writer.call(call, invoke=bool(writer.landing_pad))

    def run(self, machine):
        if self.condition.evaluate(machine)[0]:
            raise Thrown


@dataclass
class Try:
    """Its handler is a "catch", a "cleanup", or a "mismatch": a catch of another type."""

    kind: str
    body: list
    handler: list

    def write(self, writer):
        start, pad, handler, onward, end = (writer.fresh("try") for _ in range(5))
        writer.line(f"br label %{start}")
        writer.landing_pad = pad
        _write_block(writer, start, self.body, end)
        writer.landing_pad = None
        if self.kind == "cleanup":
            exception = writer.land(pad, "cleanup")
            _write_block(writer, None, self.handler, onward)
        else:
            caught = "ptr @_ZTIi" if self.kind == "catch" else "ptr @_ZTId"
            exception = writer.land(pad, f"catch {caught}")
            thrown, found = (
                writer.value(f"extractvalue {{ptr, i32}} {exception}, {field}")
                for field in (0, 1)
            )
            wanted = writer.value(f"call i32 @llvm.eh.typeid.for({caught})")
            matches = writer.value(f"icmp eq i32 {found}, {wanted}")
            writer.line(f"br i1 {matches}, label %{handler}, label %{onward}")
            writer.label(handler)
            writer.value(f"call ptr @__cxa_begin_catch(ptr {thrown})")
            writer.line("call void @__cxa_end_catch()")
            _write_block(writer, None, self.handler, end)
        writer.label(onward)
        writer.line(f"resume {{ptr, i32}} {exception}")
        writer.label(end)

    def run(self, machine):
        try:
            machine.run(self.body)
        except Thrown:
            machine.unwindings.add(f"meets a {self.kind}")
            if self.kind != "mismatch":
                machine.run(self.handler)
            if self.kind != "catch":
                raise
