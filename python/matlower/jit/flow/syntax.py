"""Small tools for reading and making syntax trees."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

# The runtime's name among the builtins, and the start of those of blocks.
RUNTIME = "__matlower__"
BLOCK = "_matlower_block"
_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.Lambda, ast.ClassDef)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


def store(name: str) -> ast.Name:
    return ast.Name(name, ast.Store())


def call(function: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(
        ast.Attribute(load(RUNTIME), function, ast.Load()), list(arguments), []
    )


def thunk(body: ast.expr, *parameters: str) -> ast.Lambda:
    arguments = ast.arguments(
        [], [ast.arg(name) for name in parameters], None, [], [], None, []
    )
    return ast.Lambda(arguments, body)


def own_nodes(nodes: Iterable[ast.AST]) -> Iterator[ast.AST]:
    """These and all within them, less the insides of other scopes."""
    pending = list(nodes)
    while pending:
        yield (node := pending.pop())
        if isinstance(node, ast.comprehension):
            pending += node.iter, *node.ifs
        elif not isinstance(node, _SCOPES):
            pending += ast.iter_child_nodes(node)


def bound_names(nodes: Iterable[ast.AST]) -> set[str]:
    names: set[str | None] = set()
    for node in own_nodes(nodes):
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            names.add(node.id)
        elif isinstance(node, ast.alias):
            names.add((node.asname or node.name).partition(".")[0])
        elif isinstance(node, ast.MatchMapping):
            names.add(node.rest)
        elif isinstance(
            node, (*_SCOPES, ast.ExceptHandler, ast.MatchAs, ast.MatchStar)
        ):
            names.add(getattr(node, "name", None))
    return {name for name in names if name and not name.startswith("_matlower")}


def declared(body: list[ast.stmt], kind: type[ast.Global | ast.Nonlocal]) -> set[str]:
    return {
        name
        for node in own_nodes(body)
        if isinstance(node, kind)
        for name in node.names
    }


def is_generator(function: ast.FunctionDef | ast.Lambda) -> bool:
    body = function.body if isinstance(function.body, list) else [function.body]
    return any(isinstance(node, ast.Yield | ast.YieldFrom) for node in own_nodes(body))
