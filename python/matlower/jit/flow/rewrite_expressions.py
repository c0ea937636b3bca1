"""The expressions' half of `rewrite`: those that Python lets no class overload."""

from __future__ import annotations

import ast
from typing import Any

from matlower.jit.flow.syntax import call, is_generator, load, own_nodes, thunk

_UNSEEN_COMPARISONS = (ast.Is, ast.IsNot, ast.In, ast.NotIn)
# A generator that one of these consumes becomes a loop.
_FOLDS = frozenset(("sum", "min", "max", "any", "all"))
_EMIT, _ITEM = "_matlower_emit", "_matlower_next"


class ExpressionRewriter(ast.NodeTransformer):
    def __init__(self, filename: str) -> None:
        self._filename = filename
        self.first_parameter: str | None = None
        # The variables that a branch or a loop assigns to.
        self.merged_names: set[str] = set()

    def visit(self, node: ast.AST) -> Any:
        made = super().visit(node)
        is_new = isinstance(made, ast.expr) and not hasattr(made, "lineno")
        return ast.copy_location(made, node) if is_new else made

    def site(self, node: ast.stmt | ast.expr) -> ast.expr:
        return ast.Constant(f"{self._filename}:{node.lineno}:{node.col_offset}")

    def condition(self, node: ast.expr) -> ast.expr:
        """The expression where only its truth matters, so that its operands needn't merge."""
        if isinstance(node, ast.BoolOp):
            return self._joined(node, [self.condition(value) for value in node.values])
        is_negation = isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not)
        return ast.copy_location(
            self.visit(node) if is_negation else call("test", self.visit(node)), node
        )

    def _joined(self, node: ast.BoolOp, values: list[ast.expr]) -> ast.expr:
        name = "both" if isinstance(node.op, ast.And) else "either"
        return ast.copy_location(call(name, values[0], *map(thunk, values[1:])), node)

    def visit_BoolOp(self, node: ast.BoolOp) -> Any:
        return self._joined(node, [self.visit(value) for value in node.values])

    def visit_UnaryOp(self, node: ast.UnaryOp) -> Any:
        if isinstance(node.op, ast.Not):
            return call("negate", self.condition(node.operand))
        return self.generic_visit(node)

    def visit_IfExp(self, node: ast.IfExp) -> Any:
        sides = thunk(self.visit(node.body)), thunk(self.visit(node.orelse))
        return call("pick", self.condition(node.test), *sides)

    def visit_Compare(self, node: ast.Compare) -> Any:
        self.generic_visit(node)
        if len(node.ops) == 1 and not isinstance(node.ops[0], _UNSEEN_COMPARISONS):
            return node
        links = (
            ast.Tuple([ast.Constant(type(op).__name__), thunk(right)], ast.Load())
            for op, right in zip(node.ops, node.comparators, strict=True)
        )
        return call("compare", node.left, *links)

    def visit_Name(self, node: ast.Name) -> Any:
        is_merged = isinstance(node.ctx, ast.Load) and node.id in self.merged_names
        return call("load", node) if is_merged else node

    def visit_NamedExpr(self, node: ast.NamedExpr) -> Any:
        # It may come to stand in a lambda, where it would bind a variable of that.
        return call("assign", thunk(load(node.target.id)), self.visit(node.value))

    def visit_Lambda(self, node: ast.Lambda) -> Any:
        if is_generator(node) or any(
            isinstance(part, ast.NamedExpr) for part in own_nodes([node.body])
        ):
            return node
        node.body = self.visit(node.body)
        return node

    def visit_Call(self, node: ast.Call) -> Any:
        name = node.func.id if isinstance(node.func, ast.Name) else None
        if name == "super" and not node.args and self.first_parameter:
            node.args = [load("__class__"), load(self.first_parameter)]
        first = node.args[0] if node.args else None
        if name in _FOLDS and isinstance(first, ast.GeneratorExp) and _can_loop(first):
            loops, node.args = self._loops(first), node.args[1:]
            self.generic_visit(node)
            node.func, node.args = call("fold", node.func), [loops, *node.args]
            return node
        self.generic_visit(node)
        node.func = ast.copy_location(call("callee", node.func), node.func)
        return node

    def visit_Subscript(self, node: ast.Subscript) -> Any:
        self.generic_visit(node)
        if isinstance(node.ctx, ast.Load) and not isinstance(
            node.slice, ast.Constant | ast.Tuple
        ):
            node.value = ast.copy_location(call("indexable", node.value), node.value)
        return node

    def visit_List(self, node: ast.List) -> Any:
        self.generic_visit(node)
        return call("TracedList", node) if isinstance(node.ctx, ast.Load) else node

    def visit_ListComp(self, node: ast.ListComp) -> Any:
        return (
            call("collect", self._loops(node))
            if _can_loop(node)
            else self.generic_visit(node)
        )

    def _loops(self, node: ast.ListComp | ast.GeneratorExp) -> ast.expr:
        """A function that gives each element to its argument."""
        body: ast.expr = ast.Call(load(_EMIT), [self.visit(node.elt)], [])
        for clause in reversed(node.generators):
            for test in reversed(clause.ifs):
                body = call(
                    "pick", self.condition(test), thunk(body), thunk(ast.Constant(None))
                )
            # A comprehension of one item binds the targets, which a lambda cannot.
            once = ast.comprehension(
                clause.target, ast.Tuple([load(_ITEM)], ast.Load()), [], 0
            )
            trip = thunk(ast.ListComp(body, [once]), _ITEM)
            body = call(
                "for_loop",
                self.site(clause.target),
                self.visit(clause.iter),
                trip,
                ast.Constant(None),
            )
        return ast.copy_location(thunk(body, _EMIT), node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> Any:
        for part in node.values:
            if isinstance(part, ast.FormattedValue):
                part.value = self.visit(part.value)
        return call("text", thunk(node))

    def visit_BinOp(self, node: ast.BinOp) -> Any:
        self.generic_visit(node)
        return (
            call("modulo", node.left, node.right)
            if isinstance(node.op, ast.Mod)
            else node
        )


def _can_loop(node: ast.ListComp | ast.GeneratorExp) -> bool:
    """Functions made in a comprehension share its variables, which each trip here has anew."""
    parts = (part for child in ast.iter_child_nodes(node) for part in ast.walk(child))
    return not any(isinstance(part, ast.Lambda | ast.Await) for part in parts)
