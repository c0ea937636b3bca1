"""Finds the line that made a node, and what the user calls its value."""

from __future__ import annotations

import ast
import itertools
import linecache
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import NamedTuple

from matlower.builder.locations import Location

# A value that is assigned to no variable is named by its own text, if that is this short.
_LONGEST_NAME = 28

# The first and last lines, and then the first and last columns.
_Span = tuple[int | None, ...]


class Site(NamedTuple):
    location: Location
    name: str | None
    # The condition of an `if` or a `while` is also where its variables are merged.
    is_condition: bool


def _span(node: ast.expr | ast.stmt) -> _Span:
    return node.lineno, node.end_lineno, node.col_offset, node.end_col_offset


def _instruction_span(code: CodeType, offset: int) -> _Span:
    if hasattr(code, "co_positions"):
        return next(itertools.islice(code.co_positions(), offset // 2, None))
    # Python 3.10 records no columns.
    return (next((n for start, end, n in code.co_lines() if start <= offset < end), 0),)


def _assigned(target: ast.expr, value: ast.expr) -> Iterator[tuple[_Span, str]]:
    """The parts of `value` that `target` gives a name to."""
    if isinstance(target, ast.Name):
        yield _span(value), target.id
        if isinstance(value, ast.Attribute) and value.attr == "T":
            yield _span(value.value), f"{target.id}.T"
    elif (
        isinstance(target, ast.Tuple | ast.List)
        and isinstance(value, ast.Tuple | ast.List)
        and len(target.elts) == len(value.elts)
    ):
        for pair in zip(target.elts, value.elts):
            yield from _assigned(*pair)


class _File:
    def __init__(self, path: str) -> None:
        self.text = "".join(linecache.getlines(path))
        self.variables: dict[_Span, str] = {}
        self.expressions: dict[_Span, ast.expr] = {}
        self.conditions: set[_Span] = set()
        self.definitions: list[ast.FunctionDef] = []
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # The import has given them already.
                tree = ast.parse(self.text)
        except (SyntaxError, ValueError):
            return
        for node in ast.walk(tree):
            if isinstance(node, ast.FunctionDef):
                self.definitions.append(node)
            elif isinstance(node, ast.If | ast.While):
                self.conditions.add(_span(node.test))
            elif isinstance(node, ast.Assign):
                self.variables.update(_assigned(node.targets[0], node.value))
            elif isinstance(node, ast.AnnAssign | ast.NamedExpr) and node.value:
                self.variables.update(_assigned(node.target, node.value))
            elif isinstance(node, ast.AugAssign) and isinstance(node.target, ast.Name):
                self.variables[_span(node)] = node.target.id
            if isinstance(node, ast.expr):
                self.expressions[_span(node)] = node

    def name_at(self, span: _Span) -> str | None:
        if span in self.variables or span not in self.expressions:
            return self.variables.get(span)
        expression = self.expressions[span]
        text = ast.unparse(expression)
        if len(text) > _LONGEST_NAME and isinstance(expression, ast.Call):
            text = f"{ast.unparse(expression.func)}(...)"
        is_primary = isinstance(expression, ast.Call | ast.Subscript | ast.Attribute)
        if len(text) > _LONGEST_NAME:
            return None
        return text if is_primary else f"({text})"

    def first_line(self, line: int) -> int:
        """Where the innermost function around that line starts."""
        around = (
            d for d in self.definitions if d.lineno <= line <= (d.end_lineno or 0)
        )
        return max((definition.lineno for definition in around), default=line)


class Sites:
    """Looks up origins, and reads each file once."""

    def __init__(self) -> None:
        self._files: dict[str, _File] = {}
        # Equal code objects may come from different files.
        self._sites: dict[tuple[CodeType, str, int], Site] = {}

    def sources(self) -> dict[str, str]:
        """The text of each file that has been looked in."""
        return {path: file.text for path, file in self._files.items() if file.text}

    def at(self, code: CodeType, offset: int) -> Site:
        path = code.co_filename
        if (code, path, offset) not in self._sites:
            if path not in self._files:
                self._files[path] = _File(path)
            file, span = self._files[path], _instruction_span(code, offset)
            line, column = span[0] or 0, (span[2] or 0) + 1 if span[2:] else 0
            self._sites[code, path, offset] = Site(
                Location(path, line, column, code.co_name, file.first_line(line)),
                file.name_at(span),
                span in file.conditions,
            )
        return self._sites[code, path, offset]
