"""What the page needs to draw the dataflow graph and the plan."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from matlower.explorer.equations import equation
from matlower.loop_nests import operand_name
from matlower.module import Remark
from matlower.plans import Factorization, Plan, Product, Step

Record = dict[str, Any]

_MOST_ALTERNATIVES = 12


def node(value: Mapping[str, Any], index: int) -> Record:
    shaped = "rows" in value
    return {
        "name": f"%{value['name']}" if value["name"] else "",
        "kind": value["kind"],
        "intrinsic": value["intrinsic"],
        # A parameter has no line, but can be selected all the same.
        "operation": value["line"] or -1 - index,
        "operands": value["operands"],
        "shape": "{rows}×{cols}".format(**value) if shaped else "",
        "size": (value["rows"], value["cols"]) if shaped else None,
        "round": value.get("round", 0),
        "source": value.get("source"),
        "reason": "{reason} (round {round}, {direction})".format(**value)
        if shaped
        else "",
    }


def _estimate(step: Step) -> list[tuple[str, str]]:
    return [("Estimate", step.estimate())] if step.cycles else []


def _alternatives(product: Product) -> list[tuple[str, str, float, bool]]:
    """The name, the cycles, the speed beside the fastest, and whether it is the choice."""
    best = product.alternatives[0].cycles
    return [
        (
            each.name,
            f"{each.cycles:,.1f}",
            best / each.cycles if each.cycles else 1,
            each == product.choice,
        )
        for rank, each in enumerate(product.alternatives)
        if rank < _MOST_ALTERNATIVES or each == product.choice
    ]


def _registers(step: Mapping[str, Any]) -> Record | None:
    """A product's registers of sums, with a line for each row or column of its block."""
    product, blocking = step["product"], step["blocking"]
    if product["tiles"] or product["along_depth"] or blocking["lanes"] == 1:
        return None
    registers, together = product["register_lanes"], blocking["columns_per_register"]
    noun, key = ("row", "rows") if blocking["is_along_rows"] else ("column", "cols")
    length = len(registers) // math.ceil(blocking[key] / together)
    lanes = "".join(registers)
    line = f"one {noun}" if together == 1 else f"{together} {noun}s"
    return {
        "lines": [registers[i : i + length] for i in range(0, len(registers), length)],
        "text": f"{lanes.count('x')} of {len(lanes)} hold sums. "
        f"Each box is a register, and each line is {line} of the block.",
    }


def _product(product: Product, record: Mapping[str, Any]) -> Record:
    rows, cols = product.block
    edges = [
        f"{left} {what}{'s' * (left > 1)}"
        for what, size, block in (("row", product.m, rows), ("column", product.n, cols))
        if size > block and (left := size % block)
    ]
    named = [name for name in product.fused if not name.startswith("%")]
    facts = [
        ("Kernel", product.method + "; forced" * product.forced),
        *_estimate(product),
        ("Edges", " and ".join(edges) or "none"),
        (
            "Fused",
            ", ".join(named or product.fused) if len(product.fused) > 1 else "nothing",
        ),
        *(("Held back", note) for note in product.notes),
    ]
    drawn = ("m", "k", "n", "block", "tile", "packs_lhs", "packs_rhs")
    return {
        **{key: getattr(product, key) for key in drawn},
        "title": product.expression,
        "operation": product.line,
        "facts": facts,
        "nest": product.loop_nest,
        "alternatives": _alternatives(product),
        "alternativeCount": len(product.alternatives),
        "names": [
            operand_name(record["formula"][part]) for part in ("lhs", "rhs", "result")
        ],
        "zeros": record["product"]["zeros"],
        "registers": _registers(record),
    }


def _other(step: Step) -> Record:
    return {
        "title": step.expression,
        "operation": step.line,
        "facts": [
            ("Method", step.method),
            *_estimate(step),
            *(("Held back", n) for n in step.notes),
        ],
        "nest": step.loop_nest,
    }


def _factorization(factorization: Factorization) -> Record:
    each = f" for {factorization.items} items" * (factorization.items > 1)
    return {
        "title": factorization.expression,
        "operation": factorization.line,
        "equation": equation(factorization),
        "facts": [
            ("Method", factorization.method),
            ("Estimate", f"about {factorization.cycles:,} cycles{each}"),
        ],
    }


def stack(remark: Remark, width: int, shape: tuple[int, int]) -> Record:
    """A loop that has an item in each lane. `shape` is that of one of an item's matrices."""
    rows, cols = shape
    return {
        "title": remark.message,
        "operation": remark.line,
        "items": {"width": width, "rows": rows, "cols": cols},
        "facts": [
            ("Method", "Arithmetic goes lane by lane. Only loads and stores shuffle"),
            ("Plan", "This is vector code already, so it needs no steps"),
        ],
    }


def plan_tab(plan: Plan | None, stacks: Sequence[Record]) -> Record:
    if plan is None and stacks:
        return {"plan": {"steps": stacks, "moves": [], "values": []}}
    if plan is None:
        return {"note": "Nothing to plan.", "idle": True}
    # A row of a table is its operation, then its cells.
    steps, moves = [], []
    for step, record in zip(plan.steps, plan.record["steps"]):
        if isinstance(step, Product):
            steps.append(_product(step, record))
        elif "\n" in step.loop_nest and (record["looped"] or step.fused):
            steps.append(_other(step))
        else:
            method = "; ".join([step.method, *step.notes])
            moves.append((step.line, step.expression, method, step.estimate()))
    # Operations are numbered in the order of the code.
    for card in map(_factorization, plan.factorizations):
        later = (i for i, s in enumerate(steps) if s["operation"] > card["operation"])
        steps.insert(next(later, len(steps)), card)
    values = [
        (v.line, v.name, f"{v.rows}×{v.cols}", v.home, str(v.bytes or ""))
        for v in plan.values
    ]
    memory = f"{plan.stack_bytes:,} stack bytes"
    memory += f", {plan.heap_bytes:,} heap bytes" * bool(plan.heap_bytes)
    return {
        "plan": {"steps": [*stacks, *steps], "moves": moves, "values": values},
        "remarks": [
            {"text": note, "operation": 0, "kind": "missed"} for note in plan.notes
        ],
        "note": f"{plan.target}; {memory}",
    }
