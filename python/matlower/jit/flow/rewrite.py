"""Rewrites a function so that its control flow becomes calls of `runtime`.

Each block of statements becomes a nested function that shares the variables of the
one that it stands in, so the runtime can call it once, twice or not at all:

    if x > 0:                def block1():
        y = x                    nonlocal y
                                 y = x
                             __matlower__.choose([(lambda: x > 0, block1)], None)
"""

from __future__ import annotations

import ast
import copy
import itertools
import sys
from collections.abc import Iterable, Iterator, Sequence
from types import CodeType
from typing import Any

from matlower.jit.flow import source
from matlower.jit.flow.rewrite_expressions import ExpressionRewriter
from matlower.jit.flow.syntax import (
    BLOCK,
    RUNTIME,
    bound_names,
    call,
    declared,
    is_generator,
    load,
    own_nodes,
    store,
    thunk,
)

# Marks code whose handlers the runtime sees.
HANDLER = f"{BLOCK}handler"
_COMPOUND = (ast.If, ast.For, ast.While, ast.Try, ast.With, ast.Match, ast.NamedExpr)


def rewritten(
    definition: source.Definition, like: CodeType, qualname: str
) -> tuple[CodeType, set[CodeType]]:
    """The new code, and those of its parts that have been left as they were."""
    if isinstance(definition, ast.FunctionDef):
        definition.decorator_list = []
    tree = _Rewriter(like.co_filename).visit(definition)
    handlers: set[CodeType] = set()
    code = _renamed(source.compiled(tree, like, qualname), like.co_name, handlers)
    return code, set(source.nested_codes(code)) - handlers


def _renamed(code: CodeType, name: str, handlers: set[CodeType]) -> CodeType:
    """Blocks take the name of their function, for tracebacks and messages."""
    is_block = code.co_name.startswith(BLOCK) or code.co_name in (
        "<lambda>",
        "<listcomp>",
    )
    name = name if is_block or code.co_name == source.NAME else code.co_name
    constants = [
        _renamed(c, name, handlers) if isinstance(c, CodeType) else c
        for c in code.co_consts
    ]
    result = code.replace(co_name=name, co_consts=tuple(constants))
    if code.co_name.startswith(HANDLER):
        handlers.add(result)
    return result


class _Rewriter(ExpressionRewriter):
    def __init__(self, filename: str) -> None:
        super().__init__(filename)
        self._globals: set[str] = set()
        self._numbers = itertools.count()

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        if is_generator(node) or any(
            type(part).__name__ == "TryStar" for part in own_nodes(node.body)
        ):
            return node
        outer = self._globals, self.first_parameter, self.merged_names
        arguments = node.args
        parameters = [
            argument.arg
            for argument in (
                *arguments.posonlyargs,
                *arguments.args,
                *arguments.kwonlyargs,
                arguments.vararg,
                arguments.kwarg,
            )
            if argument is not None
        ]
        self._globals, nonlocals = (
            declared(node.body, ast.Global),
            declared(node.body, ast.Nonlocal),
        )
        self.first_parameter = next(iter(parameters), None)
        compound = [
            part for part in own_nodes(node.body) if isinstance(part, _COMPOUND)
        ]
        self.merged_names = (
            self.merged_names
            | nonlocals
            | bound_names(
                [s for s in node.body if isinstance(s, _COMPOUND)]
                + [p for p in compound if isinstance(p, ast.NamedExpr)]
            )
        )
        names = sorted(
            bound_names(node.body) - self._globals - nonlocals - set(parameters)
        )
        free = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)}
        docstring = node.body[:1] if ast.get_docstring(node) is not None else []
        body = self._block(node.body, is_function_body=True)
        # A bare annotation makes a name local, and leaves it unbound.
        declarations = [
            ast.AnnAssign(store(name), ast.Constant(None), None, 1) for name in names
        ]
        given = ast.Tuple(
            [load(name) for name in parameters if name in free], ast.Load()
        )
        run = ast.Return(call("run", load(body.name), given))
        node.body = [
            *docstring,
            *(ast.copy_location(s, node) for s in (*declarations, body, run)),
        ]
        self._globals, self.first_parameter, self.merged_names = outer
        return node

    def visit_AsyncFunctionDef(self, node: ast.AsyncFunctionDef) -> Any:
        return node

    def visit_ClassDef(self, node: ast.ClassDef) -> Any:
        node.body = [
            self.visit(s) if isinstance(s, ast.FunctionDef) else s for s in node.body
        ]
        return node

    def _statements(self, statements: Iterable[ast.stmt]) -> list[ast.stmt]:
        result: list[ast.stmt] = []
        for statement in statements:
            made = self.visit(statement)
            result += (
                ast.copy_location(s, statement) if not hasattr(s, "lineno") else s
                for s in (made if isinstance(made, list) else [made])
            )
        return result

    def _function(
        self,
        name: str,
        names: set[str],
        body: list[ast.stmt],
        parameters: Sequence[str],
        like: ast.AST,
    ) -> ast.FunctionDef:
        template: Any = ast.parse(
            f"def {name}{next(self._numbers)}({', '.join(parameters)}): pass"
        ).body[0]
        for part in ast.walk(template):
            ast.copy_location(part, like)
        scopes: list[ast.stmt] = (
            [ast.Global(sorted(self._globals))] if self._globals else []
        )
        scopes += (
            [ast.Nonlocal(sorted(names - self._globals))]
            if names - self._globals
            else []
        )
        template.body = scopes + body
        definition: ast.FunctionDef = template
        return definition

    def _block(
        self,
        statements: list[ast.stmt],
        target: ast.expr | None = None,
        *,
        is_function_body: bool = False,
    ) -> ast.FunctionDef:
        """A function that runs the statements, after it assigns its argument to `target`."""
        if target is not None:
            statements = [
                ast.copy_location(ast.Assign([target], load(_ITEM)), target),
                *statements,
            ]
        names, like, last = bound_names(statements), statements[0], statements[-1]
        if is_function_body and isinstance(last, ast.Return):
            body: list[Any] = [
                *self._statements(statements[:-1]),
                self.generic_visit(last),
            ]
        else:
            body = self._statements(statements)
        return self._function(BLOCK, names, body, [_ITEM] * (target is not None), like)

    def _optional(self, statements: list[ast.stmt], blocks: list[ast.stmt]) -> ast.expr:
        if not statements:
            return ast.Constant(None)
        blocks.append(block := self._block(statements))
        return load(block.name)

    def _test(self, test: ast.expr) -> ast.expr:
        return ast.copy_location(thunk(self.condition(test)), test)

    def visit_If(self, node: ast.If) -> Any:
        blocks: list[ast.stmt] = []
        arms: list[ast.expr] = []
        rest: list[ast.stmt] = [node]
        while len(rest) == 1 and isinstance(arm := rest[0], ast.If):
            arms.append(
                ast.Tuple(
                    [self._test(arm.test), self._optional(arm.body, blocks)], ast.Load()
                )
            )
            rest = arm.orelse
        otherwise = self._optional(rest, blocks)
        return [
            *blocks,
            _at(call("choose", ast.List(arms, ast.Load()), otherwise), node.test),
        ]

    def visit_For(self, node: ast.For) -> Any:
        iterable = self.visit(node.iter)
        blocks: list[ast.stmt] = [body := self._block(node.body, node.target)]
        orelse = self._optional(node.orelse, blocks)
        return [
            *blocks,
            _at(
                call("for_loop", self.site(node), iterable, load(body.name), orelse),
                node.target,
            ),
        ]

    def visit_While(self, node: ast.While) -> Any:
        blocks: list[ast.stmt] = []
        parts = (
            self._test(node.test),
            self._optional(node.body, blocks),
            self._optional(node.orelse, blocks),
        )
        return [*blocks, _at(call("while_loop", self.site(node), *parts), node.test)]

    def visit_Return(self, node: ast.Return) -> Any:
        return ast.Expr(
            call("leave", self.visit(node.value) if node.value else ast.Constant(None))
        )

    def visit_Break(self, node: ast.Break) -> Any:
        return ast.Expr(call("break_loop"))

    def visit_Continue(self, node: ast.Continue) -> Any:
        return ast.Expr(call("continue_loop"))

    def visit_Global(self, node: ast.Global | ast.Nonlocal) -> Any:
        return ast.Pass()

    visit_Nonlocal = visit_Global

    def visit_Assert(self, node: ast.Assert) -> Any:
        if sys.flags.optimize:
            return ast.Pass()
        error = ast.Call(
            ast.Attribute(load(RUNTIME), "AssertionError", ast.Load()),
            [node.msg] if node.msg else [],
            [],
        )
        test = ast.copy_location(ast.UnaryOp(ast.Not(), node.test), node)
        return self.visit(
            ast.copy_location(
                ast.If(test, [ast.copy_location(ast.Raise(error, None), node)], []),
                node,
            )
        )

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        if node.value is None:
            return ast.Pass()
        return self.visit(
            ast.copy_location(ast.Assign([node.target], node.value), node)
        )

    def visit_AugAssign(self, node: ast.AugAssign) -> Any:
        self.generic_visit(node)
        if (
            not isinstance(node.target, ast.Name)
            or node.target.id not in self.merged_names
        ):
            return node
        return [
            ast.Assign([store(node.target.id)], call("load", load(node.target.id))),
            node,
        ]

    def visit_Try(self, node: ast.Try) -> Any:
        blocks: list[ast.stmt] = []
        body, handle = self._optional(node.body, blocks), ast.Constant(None)
        if node.handlers:
            names = bound_names(node.handlers)
            for handler in node.handlers:
                handler.body = self._statements(handler.body)
            raising = ast.Try([ast.Raise(load(_ITEM), None)], node.handlers, [], [])
            blocks.append(
                function := self._function(HANDLER, names, [raising], [_ITEM], node)
            )
            handle = load(function.name)  # type: ignore[assignment]
        rest = (
            self._optional(node.orelse, blocks),
            self._optional(node.finalbody, blocks),
        )
        return [*blocks, ast.Expr(call("attempt", body, handle, *rest))]

    def visit_With(self, node: ast.With) -> Any:
        first, *others = node.items
        inner = (
            [ast.copy_location(ast.With(others, node.body), node)]
            if others
            else node.body
        )
        target = first.optional_vars or ast.copy_location(store(_ITEM), node)
        manager, body = self.visit(first.context_expr), self._block(inner, target)  # type: ignore[arg-type]
        return [body, _at(call("within", manager, load(body.name)), first.context_expr)]

    def visit_Match(self, node: ast.Match) -> Any:
        """Becomes an `if` whose tests each try one pattern."""
        blocks: list[ast.stmt] = []
        arms: list[ast.expr] = []
        for case in node.cases:
            guard = self.condition(case.guard) if case.guard else ast.Constant(True)
            if (values := list(_values_of(case.pattern))) and None not in values:
                listed = ast.Tuple([v for v in values if v is not None], ast.Load())
                test: list[ast.stmt] = [
                    ast.Return(
                        call(
                            "both", call("contains", load(_ITEM), listed), thunk(guard)
                        )
                    )
                ]
            else:
                trial = ast.Match(
                    load(_ITEM),
                    [ast.match_case(case.pattern, None, [ast.Return(guard)])],
                )
                test = [trial, ast.Return(ast.Constant(False))]
            blocks.append(
                function := self._function(
                    BLOCK, bound_names([case.pattern]), test, [_ITEM], case.pattern
                )
            )
            arms.append(
                ast.Tuple(
                    [load(function.name), self._optional(case.body, blocks)], ast.Load()
                )
            )
        return [
            *blocks,
            _at(
                call("match", self.visit(node.subject), ast.List(arms, ast.Load())),
                node.subject,
            ),
        ]


_ITEM = "_matlower_item"


def _values_of(pattern: ast.pattern) -> Iterator[ast.expr | None]:
    """The values that the pattern compares with, and None for anything else in it."""
    for part in pattern.patterns if isinstance(pattern, ast.MatchOr) else [pattern]:
        yield copy.copy(part.value) if isinstance(part, ast.MatchValue) else None


def _at(expression: ast.expr, like: ast.AST) -> ast.stmt:
    return ast.copy_location(ast.Expr(expression), like)
