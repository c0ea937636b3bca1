"""The planner's choices, as data."""

import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from typing import Any

from matlower import _views
from matlower._names import Names
from matlower.errors import InvalidTypeError, InvalidValueError
from matlower.loop_nests import loop_nest

FORMS = ("direct", "transposed")

_Record = Mapping[str, Any]


@dataclass(frozen=True)
class Step:
    """One piece of code to emit. A `line` is that of a debug location, or 0.

    Attributes:
        expression: What it computes, with the shapes.
        method: How, in words.
        fused: The values that it computes; only the first is ever stored.
        overlap: Whether its result can overlap an operand: "impossible", "checked" at
            run time, or "assumed".
        notes: What held it back, and the cure.
        cycles: An estimate for one run on operands in the cache, if there is one.
        peak_share: The part of those cycles that its arithmetic would take at the core's peak,
            if it has any arithmetic.
        loop_nest: What it does, as a few lines of pseudo-code.
    """

    line: int
    expression: str
    method: str
    fused: tuple[str, ...]
    overlap: str
    notes: tuple[str, ...]
    cycles: float | None
    peak_share: float | None
    loop_nest: str = field(repr=False)

    def estimate(self) -> str:
        """Its cycles and its share of the peak, in words."""
        if self.cycles is None:
            return ""
        share = f", {self.peak_share:.0%} of the peak" if self.peak_share else ""
        return f"{self.cycles:,.{0 if self.cycles >= 10 else 1}f} cycles{share}"


@dataclass(frozen=True)
class Alternative:
    """One kernel for a product. `name` has a word for each choice, and `cycles` is an estimate."""

    name: str
    cycles: float

    def __str__(self) -> str:
        return self.name


class Alternatives(tuple[Alternative, ...]):
    """A product's kernels, the one with the fewest estimated cycles first."""

    def _table(self) -> tuple[str, Sequence[str], _views.Rows]:
        rows = [(each.name, f"{each.cycles:.1f}") for each in self]
        return f"{len(self)} alternatives", ("kernel", "estimated cycles"), rows

    def __str__(self) -> str:
        return _views.table_text(*self._table())

    def _repr_html_(self) -> str:
        return _views.table_html(*self._table())


@dataclass(frozen=True)
class Product(Step):
    """A step that multiplies an m x k by a k x n matrix.

    Attributes:
        kernel: The instruction at the heart of it.
        block: The rows and columns of the result that are summed in registers at once.
        tile: The part of a block that one AMX tile holds, if tiles are used.
        lanes: The elements in one register.
        function: The function that it is in.
        key: What tells it from that function's other products.
        form: Whether it computes the IR's product "direct" or "transposed", or a "part" of it.
        alternatives: The vector kernels that could compute it in that form.
        choice: The one that does.
        forced: Whether `Module.force` made that choice.
    """

    m: int
    k: int
    n: int
    kernel: str
    block: tuple[int, int]
    tile: tuple[int, int] | None
    lanes: int
    packs_lhs: bool
    packs_rhs: bool
    function: str
    key: str
    form: str
    alternatives: Alternatives = field(repr=False)
    choice: Alternative
    forced: bool

    def _attributes(
        self, kernel: Alternative | str | None, form: str | None
    ) -> dict[str, str]:
        """The function attributes that force those choices. An empty one is removed."""
        if not isinstance(kernel, Alternative | str | None):
            raise InvalidTypeError(
                f"a kernel is an Alternative or a str, not {type(kernel).__name__}"
            )
        if form not in (None, *FORMS):
            raise InvalidValueError(f"form must be one of {FORMS}, not {form!r}")
        number = self.key.partition(".")[0]
        attributes = {f"matlower-kernel-{self.key}": ""}
        if form is not None or kernel is None:
            attributes[f"matlower-form-{number}"] = form or ""
        key = self.key if form is None else number
        return attributes | {f"matlower-kernel-{key}": str(kernel or "")}


@dataclass(frozen=True)
class Factorization:
    """A factorisation or a solve, which is code by the time that steps are planned.

    Attributes:
        expression: The results that are computed, and from what.
        operation: Its name in IR, such as "cholesky_solve".
        upper: Whether the triangle that it makes or solves with is the upper one.
        full: Whether the orthogonal factors of a QR or an SVD are square.
        items: How many items of a stack are done at once, one in each lane.
        cycles: A rough estimate, for all those items.
    """

    line: int
    expression: str
    method: str
    operation: str
    rows: int
    cols: int
    right_sides: int
    upper: bool
    full: bool
    items: int
    cycles: int


@dataclass(frozen=True)
class Storage:
    """Where one matrix lives. `bytes` is the size of its slot, if it has one."""

    name: str
    line: int
    rows: int
    cols: int
    home: str
    bytes: int


def _step(record: _Record, function: str) -> Step:
    product = record["product"]
    common = (
        (product or record)["line"] or 0,
        record["expression"],
        record["method"],
        tuple(value["name"] for value in record["fused"]),
        record["overlap"],
        tuple(record["notes"]),
        record["cycles"],
        record["peak_cycles"] and record["peak_cycles"] / record["cycles"],
        loop_nest(record),
    )
    if not product:
        return Step(*common)
    blocking = record["blocking"]
    alternatives = Alternatives(Alternative(*row) for row in product["alternatives"])
    choices = {
        **{
            key: product[key]
            for key in ("m", "k", "n", "kernel", "packs_lhs", "packs_rhs")
        },
        **{key: product[key] for key in ("key", "form", "forced")},
        "function": function,
        "alternatives": alternatives,
        "choice": alternatives[product["chosen"]],
        "block": (blocking["rows"], blocking["cols"]),
        "lanes": blocking["lanes"],
        "tile": None,
    }
    if tiles := product["tiles"]:
        rows, cols = tiles["rows"], tiles["cols"]
        choices.update(
            kernel="AMX tiles",
            tile=(rows, cols),
            block=(min(2 * rows, product["m"]), min(2 * cols, product["n"])),
            packs_lhs=tiles["packs_lhs"],
            packs_rhs=tiles["packs_rhs"],
        )
    return Product(*common, **choices)


class Plan:
    """One function's plan. It prints as `print<matlower-plan>` does.

    Names, shapes and operands are the source's, whichever way round the code computes them.

    Attributes:
        core: The figures of the core that the estimates were made from.
        record: All that the planner recorded, as dictionaries and lists.
    """

    def __init__(self, record: _Record) -> None:
        self.record = record
        self.function: str = record["function"]
        self.source_name: str = record["source_name"]
        self.target = "{isa}, {registers} registers of {vector_bits} bits".format(
            **record["target"]
        )
        self.core: Mapping[str, float] = record["core"]
        self.steps = tuple(_step(step, self.function) for step in record["steps"])
        self.products = tuple(step for step in self.steps if isinstance(step, Product))
        self.factorizations = tuple(
            Factorization(**fields) for fields in record["factorizations"]
        )
        self.values = tuple(
            Storage(
                m["name"], m["line"] or 0, m["rows"], m["cols"], m["home"], m["bytes"]
            )
            for m in record["matrices"]
        )
        self.notes: tuple[str, ...] = tuple(record["notes"])
        self.stack_bytes: int = record["stack_bytes"]
        self.heap_bytes: int = record["heap_bytes"]

    def _loop_nests(self) -> str:
        parts = [f"@{self.source_name}: {self.target}"]
        parts += [
            f"{each.expression}  # {each.method}: about {each.cycles:,} cycles"
            for each in self.factorizations
        ]
        for step in self.steps:
            text = step.loop_nest
            if "\n" in text:
                heading = ": ".join(filter(None, (step.expression, step.estimate())))
                text = f"\n{heading}\n{textwrap.indent(text, '  ')}\n"
            parts.append(text)
        return "\n".join(parts).replace("\n\n\n", "\n\n").rstrip()

    def __repr__(self) -> str:
        return str(self.record["text"]).rstrip()

    def _repr_html_(self) -> str:
        steps = [
            (f.expression, f.method, f"{f.cycles} cycles", "")
            for f in self.factorizations
        ]
        steps += [
            (s.expression, s.method, s.estimate(), "; ".join(s.notes))
            for s in self.steps
        ]
        headings = ("step", "method", "estimate", "held back by")
        values = [(v.name, f"{v.rows}x{v.cols}", v.home) for v in self.values]
        title = f"@{self.source_name}: {self.target}"
        return (
            _views.table_html(title, headings, steps)
            + _views.table_html("Values", ("value", "shape", "home"), values)
            + "".join(f"<p>{escape(note)}</p>" for note in self.notes)
        )


class Plans(Names[Plan]):
    """Maps the name of each function that has something to lower to its plan.

    Attributes:
        stacks: A line for each loop that has an item in each lane, and so needs no steps.
    """

    def __init__(self, records: Sequence[_Record], stacks: Sequence[str] = ()) -> None:
        plans = {r["function"]: Plan(r) for r in records}
        aliases = [(r["source_name"], r["function"]) for r in records]
        super().__init__("planned function", plans, aliases)
        self.stacks = tuple(stacks)

    def _text(self, describe: Callable[[Plan], str]) -> str:
        parts = [*self.stacks, *map(describe, self.values())]
        return "\n\n".join(parts) or "nothing to lower"

    def loop_nests(self) -> str:
        """All of the steps as pseudo-code, with their estimates."""
        return self._text(Plan._loop_nests)

    def __repr__(self) -> str:
        return self._text(repr)

    def _repr_html_(self) -> str | None:
        lines = "".join(f"<p>{escape(line)}</p>" for line in self.stacks)
        return lines + "".join(plan._repr_html_() for plan in self.values()) or None
