"""Writes a step of a plan as a short loop nest, in the source's names and orientation."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

_Record = Mapping[str, Any]


class _Axis(NamedTuple):
    """The rows or the columns of a result, and the operand that has them."""

    letter: str
    noun: str
    size: int
    block: int
    operand: str
    is_packed: bool = False


class _Lines:
    def __init__(self) -> None:
        self._lines: list[tuple[str, str]] = []
        self._depth = 0

    def add(self, code: str, comment: str = "", *, deeper: int = 0) -> None:
        self._lines.append(("  " * (self._depth + deeper) + code, comment))

    def open(self, code: str, comment: str = "") -> None:
        self.add(f"{code}:", comment)
        self._depth += 1

    def loop(self, axis: _Axis, comment: str = "") -> None:
        """Goes over the axis in blocks. One that is a single block needs no loop."""
        blocks = f"{axis.size} {axis.noun}"
        if axis.size <= axis.block:
            self.add(
                f"{axis.letter} = all {blocks}"
                if axis.size > 1
                else f"{axis.letter} = 0"
            )
            return
        edge = f"the last has {left}" if (left := axis.size % axis.block) else ""
        self.open(
            f"for {axis.letter} in {blocks}, {axis.block} at a time",
            "; ".join(filter(None, (comment, edge))),
        )

    def __str__(self) -> str:
        width = max((len(code) for code, comment in self._lines if comment), default=0)
        return "\n".join(
            f"{code:{width}}  # {comment}" if comment else code
            for code, comment in self._lines
        )


def _count(number: int, noun: str) -> str:
    return f"{number} {noun}{'s' * (number != 1)}"


def operand_name(operand: str) -> str:
    """A term of a step's formula, without its subscript."""
    return re.sub(r"\[[ik], [jk]\]", "", operand)


def _axes(step: _Record, block: tuple[int, int], packing: _Record) -> list[_Axis]:
    """The axis that vectors run along comes first. A product's loops have it outermost."""
    formula = step["formula"]
    axes = [
        _Axis(
            letter,
            noun,
            formula[size],
            span,
            formula[side],
            packing.get(f"packs_{side}", False),
        )
        for letter, noun, size, span, side in (
            ("i", "rows", "rows", block[0], "lhs"),
            ("j", "columns", "cols", block[1], "rhs"),
        )
    ]
    return axes[::-1] if step["blocking"]["is_along_rows"] else axes


def _tile_product(step: _Record, lines: _Lines) -> None:
    formula, tiles = step["formula"], step["product"]["tiles"]
    along, across = _axes(step, (2 * tiles["rows"], 2 * tiles["cols"]), tiles)
    lines.add("if tiles are refused: run the vector kernel instead")
    if across.is_packed:
        lines.add(f"pack {operand_name(across.operand)}")
    lines.loop(along)
    lines.add(f"pack {operand_name(along.operand)} for this {along.letter}")
    lines.loop(across)
    lines.add("sum = 0", f"2x2 tiles of {tiles['rows']}x{tiles['cols']}")
    lines.add(f"for k in {step['product']['k']} terms, {tiles['depth']} at a time:")
    lines.add(
        f"sum += {formula['lhs']} @ {formula['rhs']}",
        "a multiply for each tile",
        deeper=1,
    )


def _sum(step: _Record, lines: _Lines) -> None:
    formula, product, lanes = (
        step["formula"],
        step["product"],
        step["blocking"]["lanes"],
    )
    sets = product["partial_sums"]
    registers = f"{_count(product['accumulators'], 'register')} of {lanes} lanes"
    lines.add(
        f"sum = {formula['start']}",
        registers + f", as {sets} partial sums" * (sets > 1),
    )
    width = lanes if product["along_depth"] else product["group"]
    loop = f"for k in {_count(product['k'], 'term')}" + f", {width} at a time" * (
        width > 1
    )
    how = "unrolled" if product["unrolled"] else f"unrolled by {product['unroll']}"
    if zeros := product["zeros"]:
        loop, how = f"for k where {formula[zeros['operand']]} is not 0", "unrolled"
    lines.add(f"{loop}:", "" if how == "unrolled by 1" else how)
    lines.add(
        f"sum += {formula['lhs']} * {formula['rhs']}", product["kernel"], deeper=1
    )
    if product["along_depth"] and not zeros:
        lines.add("add up the lanes of each sum")


def _vector_product(step: _Record, lines: _Lines) -> None:
    product, blocking = step["product"], step["blocking"]
    along, across = _axes(step, (blocking["rows"], blocking["cols"]), product)
    zeros, unrolled = product["zeros"], {along.letter: "", across.letter: ""}
    if zeros:
        unrolled["i" if zeros["operand"] == "lhs" else "j"] = "unrolled"
        if zeros["needs_finite"]:
            other = step["formula"]["rhs" if zeros["operand"] == "lhs" else "lhs"]
            lines.add(
                f"if {operand_name(other)} is not finite: run a dense kernel instead"
            )
    if across.is_packed:
        lines.add(f"pack {operand_name(across.operand)}")
    panels = along._replace(block=along.block * product["panels"])
    if panels != along:
        panels = panels._replace(letter=along.letter.upper())
    lines.loop(panels, unrolled[along.letter])
    if along.is_packed and not product["is_prepacked"]:
        lines.add(f"pack {operand_name(along.operand)} for this {panels.letter}")
    lines.loop(across, unrolled[across.letter])
    if panels != along:
        lines.open(f"for {along.letter} in {panels.letter}, {along.block} at a time")
    _sum(step, lines)


def loop_nest(step: _Record) -> str:
    """`step` is an entry of a plan's record. In the text, i and j each stand for a block."""
    formula, product, blocking = step["formula"], step["product"], step["blocking"]
    if formula is None or step["elided"] or step["is_insertion"]:
        return f"{step['expression']}  # {step['method']}"
    lines, comment = _Lines(), ""
    if product is None:
        along, across = _axes(step, (blocking["rows"], blocking["cols"]), {})
        lines.loop(across)
        lines.loop(along)
        comment = (
            f"{_count(blocking['registers'], 'register')} of {blocking['lanes']} lanes"
        )
    elif product["tiles"]:
        _tile_product(step, lines)
    else:
        _vector_product(step, lines)
    lines.add(f"{formula['result']} = {formula['value']}", comment)
    return str(lines)
