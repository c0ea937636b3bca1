"""The rows and columns of a module's values, and why each has them."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from matlower import _views
from matlower._names import Names

_HEADINGS = ("value", "operation", "shape", "round", "direction", "reason")


@dataclass(frozen=True)
class Shape:
    """A value's shape. It unpacks as `rows, cols, reason`.

    The columns of an AMX tile are bytes, and a size that is known only at run time is
    the name of the value that holds it.

    Attributes:
        reason: Why it has that shape, in words.
        value: Its name, without the %. Empty for a store.
        operation: What makes it: "multiply", "load", "fadd", "parameter", ...
        round: When it was found. The intrinsics' own shapes are round 0.
        direction: "seed" for those; else "forward" from an operand, or "backward" from a user.
        source: The shape of that operand or user.
    """

    rows: int | str
    cols: int | str
    reason: str
    value: str = field(default="", repr=False)
    operation: str = field(default="", repr=False)
    round: int = field(default=0, repr=False)
    direction: str = field(default="seed", repr=False)
    source: Shape | None = field(default=None, repr=False, compare=False)

    def chain(self) -> list[Shape]:
        """This shape, its source, and so on back to the intrinsic that fixed it."""
        shapes = [self]
        while (source := shapes[-1].source) is not None:
            shapes.append(source)
        return shapes

    def __iter__(self) -> Iterator[int | str]:
        return iter((self.rows, self.cols, self.reason))


@dataclass(frozen=True)
class Reshape:
    """`user` reads `value` as `rows` x `cols`, which is not that value's own shape."""

    value: str
    user: str
    rows: int
    cols: int


def _link(records: Sequence[Mapping[str, Any]]) -> list[Shape]:
    """The shapes among `records`, in order, each pointing at its source."""
    shapes: dict[int, Shape] = {}
    shaped = [index for index, record in enumerate(records) if "rows" in record]
    for start in shaped:
        pending: list[int] = []
        index: int | None = start
        while index is not None and index not in shapes and "rows" in records[index]:
            pending.append(index)
            index = records[index].get("source")
        for index in reversed(pending):
            record = records[index]
            keys = ("rows", "cols", "reason", "name", "kind", "round", "direction")
            fields = [
                *(record[key] for key in keys),
                shapes.get(record.get("source", -1)),
            ]
            shapes[index] = Shape(*fields)
    return [shapes[index] for index in shaped]


class FunctionShapes(Names[Shape]):
    """Maps the names of one function's values to their shapes. Unnamed values go by number."""

    def __init__(self, record: Mapping[str, Any]) -> None:
        self.function: str = record["name"]
        self.source_name: str = record["source_name"]
        self.reshapes = tuple(Reshape(**reshape) for reshape in record["reshapes"])
        named = {shape.value: shape for shape in _link(record["values"]) if shape.value}
        super().__init__(f"shape in @{self.function} for", named)

    def _table(self) -> tuple[str, Sequence[str], _views.Rows]:
        rows: list[Sequence[object]] = [
            (
                f"%{name}",
                s.operation,
                f"{s.rows}x{s.cols}",
                s.round,
                s.direction,
                s.reason,
            )
            for name, s in self.items()
        ]
        rows += [
            (
                f"%{r.value}",
                "reshape",
                f"{r.rows}x{r.cols}",
                "",
                "",
                f"as read by {reader}",
            )
            for r in self.reshapes
            for reader in [f"%{r.user}" if r.user else "a store"]
        ]
        return f"@{self.source_name}", _HEADINGS, rows

    def __repr__(self) -> str:
        return _views.table_text(*self._table())

    def _repr_html_(self) -> str:
        return _views.table_html(*self._table())


class ShapeMap(Names[FunctionShapes]):
    """Maps the name of each defined function to its values' shapes."""

    def __init__(self, records: Sequence[Mapping[str, Any]]) -> None:
        shapes = {r["name"]: FunctionShapes(r) for r in records}
        aliases = [(r["source_name"], r["name"]) for r in records]
        super().__init__("function", shapes, aliases)

    def __repr__(self) -> str:
        tables = [repr(shapes) for shapes in self.values() if shapes]
        return "\n\n".join(tables) or "no value has a shape"

    def _repr_html_(self) -> str | None:
        return (
            "".join(shapes._repr_html_() for shapes in self.values() if shapes) or None
        )
