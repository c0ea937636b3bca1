"""Finds a function's syntax tree, if its source still compiles to the code that is loaded."""

from __future__ import annotations
import __future__

import ast
import copy
import dis
import functools
import inspect
import linecache
import sys
import tokenize
import warnings
from collections.abc import Iterator
from types import CodeType
from typing import Any, NamedTuple

Definition = ast.FunctionDef | ast.Lambda
_FUTURE_FLAGS = __future__.annotations.compiler_flag
_CALL_FLAGS = (
    inspect.CO_VARARGS
    | inspect.CO_VARKEYWORDS
    | inspect.CO_GENERATOR
    | inspect.CO_COROUTINE
)
# These vary with whether a name was imported, which the function alone does not tell.
_IGNORED = frozenset(
    ("PUSH_NULL", "PRECALL", "CACHE", "EXTENDED_ARG", "NOP", "NOT_TAKEN")
)
_JUMPS = frozenset((*dis.hasjrel, *dis.hasjabs))
# The name under which a definition is compiled, so that it hides none of its globals.
NAME = "_matlower_function"


class Features(NamedTuple):
    """What a code object does that overloaded operators can't see."""

    has_branches: bool
    has_handlers: bool
    compares_identity: bool
    # None or True, if it tests for None, or for a bool, with `is`.
    tests: frozenset[bool | None]


@functools.lru_cache(4096)
def features(code: CodeType) -> Features:
    names = [dis.opname[opcode] for opcode in code.co_code[::2]]
    tests: set[bool | None] = (
        {None} if any(n.endswith("_NONE") for n in names) else set()
    )
    compares_identity = "id" in code.co_names
    if "IS_OP" in names:
        listed = [i for i in dis.get_instructions(code) if i.opname not in _IGNORED]
        for before, instruction in zip(listed, listed[1:]):
            if instruction.opname == "IS_OP" and before.opname != "LOAD_CONST":
                compares_identity = True
            elif instruction.opname == "IS_OP":
                tests.add(None if before.argval is None else True)
    managers = names.count("WITH_EXCEPT_START")
    handlers = names.count("SETUP_FINALLY") or names.count("PUSH_EXC_INFO") - managers
    has_handlers = handlers > 0 or (managers > 0 and "errstate" not in code.co_names)
    has_branches = (
        not _JUMPS.isdisjoint(code.co_code[::2]) or "IS_OP" in names or has_handlers
    )
    return Features(has_branches, has_handlers, compares_identity, frozenset(tests))


def nested_codes(code: CodeType) -> Iterator[CodeType]:
    """`code`, and that of each function, class and comprehension in it."""
    pending = [code]
    while pending:
        yield (next_code := pending.pop())
        pending += (
            const for const in next_code.co_consts if isinstance(const, CodeType)
        )


def find(code: CodeType, qualname: str, scope: dict[str, Any]) -> Definition | None:
    for is_retry in (False, True):
        if is_retry:
            linecache.checkcache(code.co_filename)
        lines = linecache.getlines(code.co_filename, scope)
        for definition in _candidates(code, lines):
            try:
                loaded_as = (
                    _as_pytest_loads(definition, lines)
                    if "@pytest_ar" in scope
                    else copy.copy(definition)
                )
                if _are_alike(compiled(loaded_as, code, qualname), code):
                    return definition
            except SyntaxError:
                continue
    return None


def _as_pytest_loads(definition: Definition, lines: list[str]) -> Definition:
    """pytest compiles a test module's `assert`s with more detail in their messages."""
    definition = copy.deepcopy(definition)
    if isinstance(definition, ast.FunctionDef):
        rewriter = sys.modules["_pytest.assertion.rewrite"]
        rewriter.rewrite_asserts(ast.Module([definition], []), "".join(lines).encode())
    return definition


def _candidates(code: CodeType, lines: list[str]) -> list[Definition]:
    first = code.co_firstlineno
    if not 0 < first <= len(lines):
        return []
    try:
        if code.co_name == "<lambda>":
            found = _lambdas("".join(lines)).get(first, [])
            return [copy.deepcopy(definition) for definition in found]
        block = "".join(inspect.getblock(lines[first - 1 :]))
        is_indented = block[:1].isspace()
        tree = _parse(
            "\n" * (first - 1 - is_indented) + "if 1:\n" * is_indented + block
        )
    except (SyntaxError, tokenize.TokenError, ValueError):
        return []
    definitions: list[Definition] = [
        node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef)
    ]
    return definitions[:1]


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # The import has given them already.
        return ast.parse(text)


@functools.lru_cache(8)
def _lambdas(text: str) -> dict[int, list[ast.Lambda]]:
    found: dict[int, list[ast.Lambda]] = {}
    for node in ast.walk(_parse(text)):
        if isinstance(node, ast.Lambda):
            found.setdefault(node.lineno, []).append(node)
    return found


def compiled(definition: Definition, like: CodeType, qualname: str) -> CodeType:
    """The definition's code, with the free variables and the class that `like` has."""
    arguments = definition.args = copy.copy(definition.args)
    arguments.defaults, arguments.kw_defaults = [], [None] * len(arguments.kwonlyargs)
    if isinstance(definition, ast.FunctionDef):
        definition.name, definition.decorator_list, definition.returns = NAME, [], None
    statement: ast.stmt = (
        definition if isinstance(definition, ast.FunctionDef) else ast.Expr(definition)
    )
    # Private names are mangled with that of the innermost class.
    parts = getattr(like, "co_qualname", qualname).split(".")
    classes = [
        a
        for a, b in zip(parts, parts[1:])
        if "<locals>" not in (a, b) and a.isidentifier()
    ]
    text = "def _matlower_outer():\n " + "".join(
        f"{name} = " for name in like.co_freevars
    )
    module: Any = ast.parse(
        f"{text}None\n " + (f"class {classes[-1]}: pass" if classes else "pass")
    )
    if classes and classes[-1] not in like.co_freevars:
        module.body[0].body.insert(0, ast.Global([classes[-1]]))
    (module.body[0].body[-1] if classes else module.body[0]).body[-1] = statement
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        flags = like.co_flags & _FUTURE_FLAGS
        whole = compile(
            ast.fix_missing_locations(module),
            like.co_filename,
            "exec",
            flags,
            dont_inherit=True,
        )
    code: CodeType = next(
        c for c in nested_codes(whole) if c.co_name in (NAME, "<lambda>")
    )
    return code


def _are_alike(ours: CodeType, loaded: CodeType) -> bool:
    return _summary(ours) == _summary(loaded)


def _summary(code: CodeType) -> list[Any]:
    """All that decides what the code does."""
    instructions = list(dis.get_instructions(code))
    kept = [
        instruction
        for instruction in instructions
        if instruction.opname not in _IGNORED
    ]
    positions, position = {}, 0
    for instruction in instructions:
        positions[instruction.offset] = position
        position += instruction.opname not in _IGNORED
    count = code.co_argcount + code.co_kwonlyargcount
    summary: list[Any] = [
        code.co_varnames[:count],
        code.co_argcount,
        code.co_posonlyargcount,
        code.co_flags & _CALL_FLAGS,
    ]
    for instruction in kept:
        name, argument = instruction.opname, instruction.argval
        if instruction.opcode in dis.hasconst:
            argument = _constant(code.co_consts[instruction.arg or 0])
        elif instruction.opcode in _JUMPS:
            argument = positions[argument]
        summary.append(
            (name.replace("LOAD_METHOD", "LOAD_ATTR").replace("_BORROW", ""), argument)
        )
    return summary


def _constant(value: Any) -> Any:
    if isinstance(value, CodeType):
        return _summary(value)
    if isinstance(value, str):  # Qualified names start with that of the function.
        return value.rpartition("<locals>")[2]
    return sorted(map(repr, value)) if isinstance(value, frozenset) else repr(value)
