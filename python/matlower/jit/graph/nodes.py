"""The parts of a traced program.

A node is an array with a fixed type and shape. Most nodes are pure and can't
fail, so they have no place of their own: equal ones are shared, and the
scheduler puts each where it is needed. Whatever depends on order is a statement
in a region, and regions nest. A region never falls off its end. It ends with a
jump, a failure, the next trip of a loop, or the return.
"""

from __future__ import annotations

import enum
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType
from typing import Any, TypeAlias

from matlower.builder.types import DType
from matlower.jit.graph.layout import Layout, Shape

# The user's code, and the offset of the instruction in it.
Origin: TypeAlias = "tuple[CodeType, int] | None"


class Op(enum.Enum):
    """The primitives. Each comment gives the operands, and then `detail`."""

    CONSTANT = enum.auto()  # (); a read-only array in C order
    UNDEFINED = enum.auto()  # ()
    INPUT = enum.auto()  # (); a Port
    LENGTH = enum.auto()  # (); the ports whose first axis has this run-time length
    MAP = enum.auto()  # arrays of one shape; the name of an element-wise function
    SELECT = enum.auto()  # (condition, chosen, other), where the first may be a scalar
    CAST = enum.auto()  # (array,)
    BITCAST = enum.auto()  # (array,)
    VIEW = enum.auto()  # (base, [index]); a Layout
    UPDATE = enum.auto()  # (base, part, [index]); the Layout that `part` replaces
    INSERT = enum.auto()  # (base, *scalars); the elements that they replace
    MATMUL = enum.auto()  # (a, b), with the same leading axes
    EINSUM = enum.auto()  # (regrouped, *factors); their labels, and the result's
    REDUCE = enum.auto()  # (array,); the name of the function, and the axes
    SCAN = enum.auto()  # (array,); the name of the function, and the axis
    LINALG = enum.auto()  # matrices with the same leading axes; a name and options
    FIELD = enum.auto()  # (linalg,); the name of one of its results
    # These belong to a statement, and so are pinned.
    TRIP = enum.auto()  # (); the Loop whose trips it counts
    PHI = enum.auto()  # (); the Block or Loop that receives it
    PIN = enum.auto()  # (index,), which a check just before it has put within bounds
    LOAD = enum.auto()  # ([index],); a Buffer and a Layout


class Node:
    """`anchor` is the latest statement that it depends on, and so can't precede."""

    __slots__ = (
        *("anchor", "bounds", "detail", "dtype", "linear", "math", "number"),
        *("op", "operands", "origin", "shape"),
    )

    def __init__(
        self,
        number: int,
        op: Op,
        dtype: DType,
        shape: Shape,
        operands: tuple[Node, ...],
        detail: Any,
    ) -> None:
        self.number = number  # Operands have lower numbers than their users.
        self.op = op
        self.dtype = dtype
        self.shape = shape
        self.operands = operands
        self.detail = detail
        self.math = "strict"
        self.origin: Origin = None
        self.anchor: Statement | None = None
        # What graph.integers knows of it.
        self.bounds: tuple[int, int] | None = None
        self.linear: Any = None

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_visible(self) -> bool:
        """Whether code that is traced now can use it."""
        return self.anchor is None or self.anchor.region.is_open

    def is_visible_in(self, region: Region) -> bool:
        """The same for code at the end of a region, which may have been left long ago."""
        anchor = self.anchor
        if anchor is None or anchor.region is region:
            return True
        owners = (inner.owner for inner in region.ancestry() if inner.owner)
        return any(
            owner.region is anchor.region and anchor.number < owner.number
            for owner in owners
        )

    def __repr__(self) -> str:
        return f"<{self.op.name.lower()} {self.number}: {self.dtype}{list(self.shape)}>"


@dataclass(eq=False)
class Port:
    """A parameter of the kernel. `shape` is one item's, less any run-time first axis."""

    name: str
    dtype: DType
    shape: Shape
    rows: Node | None = None  # The length of that axis.
    is_stacked: bool = False
    is_transposed: bool = False
    is_number: bool = False  # It is passed by value.
    is_written: bool = False
    is_result: bool = False

    @property
    def bytes(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


@dataclass(eq=False)
class Buffer:
    """Memory. That of a `port` is the caller's, and any other lasts for one item.

    One that `has_rows` holds as many arrays of `shape` as it is asked to `Reserve`.
    """

    dtype: DType
    shape: Shape
    has_rows: bool = False
    port: Port | None = None


class Region:
    """Statements in order. Its values can be used while it `is_open`."""

    __slots__ = ("is_open", "owner", "statements")

    def __init__(self, owner: Statement | None = None) -> None:
        self.owner = owner
        self.statements: list[Statement] = []
        self.is_open = True

    @property
    def parent(self) -> Region | None:
        return None if self.owner is None else self.owner.region

    def ancestry(self) -> Iterator[Region]:
        """This region, and those around it."""
        region: Region | None = self
        while region is not None:
            yield region
            region = region.parent

    def walk(self) -> Iterator[Statement]:
        """Every statement in it, each before those that it contains."""
        pending = [iter(self.statements)]
        while pending:
            statement = next(pending[-1], None)
            if statement is None:
                pending.pop()
                continue
            yield statement
            if isinstance(statement, Compound):
                pending.append(iter(statement.body.statements))


@dataclass(eq=False)
class Statement:
    region: Region = field(init=False, repr=False)
    number: int = field(init=False, repr=False)  # In the order of tracing.
    origin: Origin = field(default=None, init=False, repr=False)

    def uses(self) -> tuple[Node, ...]:
        """The nodes that it needs, other than what it hands to phis."""
        return ()


@dataclass(eq=False)
class Define(Statement):
    """Gives a LOAD or a PIN its place. With no node, it marks the start of an item."""

    node: Node | None = None


@dataclass(eq=False)
class Store(Statement):
    buffer: Buffer
    layout: Layout
    value: Node

    def uses(self) -> tuple[Node, ...]:
        index = self.layout.index
        return (self.value,) if index is None else (self.value, index)


@dataclass(eq=False)
class Reserve(Statement):
    """Makes room for `rows` rows in a buffer, and keeps those that it has."""

    buffer: Buffer
    rows: Node

    def uses(self) -> tuple[Node, ...]:
        return (self.rows,)


@dataclass(eq=False)
class Check(Statement):
    """Ends the item with the error if `failed` holds.

    If it has `margins`, which are linear forms, that is when one of them is negative.
    """

    failed: Node
    error: BaseException
    margins: tuple[Any, ...] = ()

    def uses(self) -> tuple[Node, ...]:
        return (self.failed,)


@dataclass(eq=False)
class Fail(Statement):
    error: BaseException


@dataclass(eq=False)
class Compound(Statement):
    body: Region = field(init=False, repr=False)

    def __post_init__(self) -> None:
        self.body = Region(self)


@dataclass(eq=False)
class If(Compound):
    """Enters its body if the condition holds. The body never comes back."""

    condition: Node

    def uses(self) -> tuple[Node, ...]:
        return (self.condition,)


@dataclass(eq=False)
class Block(Compound):
    """A jump to it goes on after it, and gives its phis their values."""

    phis: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Loop(Compound):
    """Runs its body at least once. Only a jump to a block around it leaves it."""

    count: Node | None = None  # Of its trips at most, and at least 1.
    trip: Node = field(init=False, repr=False)
    phis: list[Node] = field(default_factory=list)
    initial: list[Node] = field(default_factory=list)
    site: Any = None  # Where the user wrote it.
    # Marks the start of a trip, for its phis and its trip to be anchored at.
    head: Define = field(init=False, repr=False)

    def uses(self) -> tuple[Node, ...]:
        return () if self.count is None else (self.count,)


@dataclass(eq=False)
class Jump(Statement):
    target: Block | None = None
    values: list[Node] = field(default_factory=list)


@dataclass(eq=False)
class Repeat(Statement):
    """Starts the loop's next trip. After a counted loop's last, it does nothing."""

    target: Loop
    values: list[Node] = field(default_factory=list)

    def uses(self) -> tuple[Node, ...]:
        return self.target.uses()


@dataclass(eq=False)
class Result:
    """An array that an item gives: a node, or all that a buffer holds."""

    source: Node | Buffer
    rows: Node | None = None  # Of a buffer that has rows.


@dataclass(eq=False)
class Return(Statement):
    results: list[Result]

    def uses(self) -> tuple[Node, ...]:
        parts = (part for r in self.results for part in (r.source, r.rows))
        return tuple(part for part in parts if isinstance(part, Node))
