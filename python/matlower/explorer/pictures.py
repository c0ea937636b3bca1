"""What the page needs to draw the dataflow graph and the plan."""

from collections.abc import Mapping
from typing import Any

from matlower.plans import Plan, Product

Record = dict[str, Any]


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
        "round": value.get("round", 0),
        "source": value.get("source"),
        "reason": "{reason} (round {round}, {direction})".format(**value)
        if shaped
        else "",
    }


def _product(product: Product) -> Record:
    rows, cols = product.block
    edges = [
        f"{left} {what}{'s' * (left > 1)}"
        for what, size, block in (("row", product.m, rows), ("column", product.n, cols))
        if size > block and (left := size % block)
    ]
    facts = [
        ("Kernel", product.method),
        ("Edges", " and ".join(edges) or "none"),
        ("Fused", ", ".join(product.fused) if len(product.fused) > 1 else "nothing"),
        *(("Held back", note) for note in product.notes),
    ]
    drawn = ("m", "k", "n", "block", "tile", "packs_lhs", "packs_rhs")
    return {
        **{key: getattr(product, key) for key in drawn},
        "title": product.expression,
        "operation": product.line,
        "facts": facts,
    }


def plan_tab(plan: Plan) -> Record:
    # A row of a table is its operation, then its cells.
    steps = [
        (step.line, step.expression, "; ".join([step.method, *step.notes]))
        for step in plan.steps
        if not isinstance(step, Product)
    ]
    values = [
        (v.line, v.name, f"{v.rows}×{v.cols}", v.home, str(v.bytes or ""))
        for v in plan.values
    ]
    memory = f"{plan.stack_bytes} stack bytes, {plan.heap_bytes} heap bytes"
    return {
        "plan": {
            "products": list(map(_product, plan.products)),
            "steps": steps,
            "values": values,
        },
        "remarks": [
            {"text": note, "operation": 0, "kind": "missed"} for note in plan.notes
        ],
        "note": f"{plan.target}; {memory}",
    }
