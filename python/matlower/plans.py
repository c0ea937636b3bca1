"""The planner's choices, as data."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from html import escape
from typing import Any, TypeVar

from matlower import _views
from matlower._names import Names


@dataclass(frozen=True)
class ProductPlan:
    """How one m x k times k x n product is computed.

    Attributes:
        expression: All that its kernel computes.
        kernel: The instruction at the heart of it.
        block: The rows and columns of the result that are summed in registers at a time.
        lanes: The elements in one register.
        fused: The values that are computed along with it, and never stored.
        overlap: What is done about a result that may overlap an operand.
    """

    name: str
    line: int
    m: int
    k: int
    n: int
    expression: str
    kernel: str
    block: Sequence[int]
    lanes: int
    packs_lhs: bool
    packs_rhs: bool
    fused: Sequence[str]
    overlap: str


@dataclass(frozen=True)
class ValuePlan:
    """Where one matrix lives."""

    name: str
    line: int
    rows: int
    cols: int
    home: str


@dataclass(frozen=True)
class Note:
    """Something that held the planner back, and the cure."""

    line: int
    message: str


_Row = TypeVar("_Row", ProductPlan, ValuePlan, Note)


def _rows(kind: type[_Row], records: Sequence[Mapping[str, Any]]) -> tuple[_Row, ...]:
    return tuple(
        kind(*(record[column.name] for column in fields(kind))) for record in records
    )


@dataclass(frozen=True, repr=False)
class Plan:
    """One function's plan. It prints as `print<matlower-plan>` does; `record` has every detail.

    Plans are column-major: a row-major module's are those of the transposed matrices.
    """

    function: str
    target: str
    products: tuple[ProductPlan, ...]
    values: tuple[ValuePlan, ...]
    notes: tuple[Note, ...]
    stack_bytes: int
    heap_bytes: int
    record: Mapping[str, Any] = field(compare=False)

    def __repr__(self) -> str:
        return str(self.record["text"]).rstrip()

    def _repr_html_(self) -> str:
        products = [
            (
                p.expression,
                f"{p.m}x{p.k} by {p.k}x{p.n}",
                p.kernel,
                "x".join(map(str, p.block)),
                ", ".join(p.fused),
            )
            for p in self.products
        ]
        values = [(v.name, f"{v.rows}x{v.cols}", v.home) for v in self.values]
        headings = ("computes", "product", "kernel", "block", "fused")
        return (
            _views.table_html(f"@{self.function} on {self.target}", headings, products)
            + _views.table_html("Values", ("value", "shape", "home"), values)
            + "".join(f"<p>{escape(note.message)}</p>" for note in self.notes)
        )


class Plans(Names[Plan]):
    """Maps the name of each function that has something to lower to its plan."""

    def __init__(self, records: Sequence[Mapping[str, Any]]) -> None:
        plans = {
            record["function"]: Plan(
                record["function"],
                record["target"],
                _rows(ProductPlan, record["products"]),
                _rows(ValuePlan, record["values"]),
                _rows(Note, record["notes"]),
                record["stack_bytes"],
                record["heap_bytes"],
                record,
            )
            for record in records
        }
        super().__init__("planned function", plans)

    def __repr__(self) -> str:
        return "\n\n".join(map(repr, self.values())) or "nothing to lower"

    def _repr_html_(self) -> str | None:
        return "".join(plan._repr_html_() for plan in self.values()) or None
