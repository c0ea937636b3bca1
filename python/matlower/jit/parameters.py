"""A jitted function's parameters, and the `signature=` that gives their axes."""

from __future__ import annotations

import functools
import inspect
import re
import sys
from collections.abc import Callable, Sequence
from typing import Any

from matlower._native import MAX_CORE_RANK
from matlower.errors import InvalidTypeError, InvalidValueError, ShapeError
from matlower.jit.capture.libraries import is_pure
from matlower.jit.graph.layout import Shape

_GROUP = r"\((?:\w+(?:,\w+)*,?)?\)"
_GROUPS = rf"{_GROUP}(?:,{_GROUP})*"
_SIGNATURE = re.compile(rf"({_GROUPS})(?:->({_GROUPS}))?")
_Kind = inspect.Parameter


class _Missing:
    """The type of what stands for an argument that was left to its default."""


MISSING = _Missing()


class Parameters:
    """What C++ needs to bind a call; see python/dispatch/parameters.h."""

    options = ("out", "threads")
    missing = MISSING

    def __init__(
        self, function: Callable[..., Any], name: str, signature: str | None
    ) -> None:
        # A decorator's wrapper can tell how each argument was passed.
        listed, self.keeps_keywords = _list_parameters(function)
        positional = [p for p in listed if p.kind <= _Kind.POSITIONAL_OR_KEYWORD]
        keywords = [p for p in listed if p.kind == _Kind.KEYWORD_ONLY]
        self.function_name = name
        self.names = tuple(sys.intern(p.name) for p in positional + keywords)
        self.positional_count = len(positional)
        self.positional_only_count = sum(
            p.kind == _Kind.POSITIONAL_ONLY for p in listed
        )
        kinds = {p.kind for p in listed}
        self.is_variadic = self.keeps_keywords or _Kind.VAR_POSITIONAL in kinds
        # Other keywords then arrive as a dict, which is the last argument.
        self.takes_keywords = self.keeps_keywords or _Kind.VAR_KEYWORD in kinds
        self.defaults = {p.name: p.default for p in listed if p.default is not p.empty}
        self.required = (
            ()
            if self.keeps_keywords
            else tuple(n for n in self.names if n not in self.defaults)
        )
        self.signature = signature
        self._inputs, self._results = _parse(signature)
        self.core_ranks = tuple(map(len, self._inputs))
        required = sum(p.default is p.empty for p in positional)
        is_too_long = len(self._inputs) > len(self.names) and not self.is_variadic
        if signature is not None and (len(self._inputs) < required or is_too_long):
            raise InvalidValueError(
                f"signature {signature!r} has {len(self._inputs)} inputs, "
                f"but {name}() takes {len(self.names)}"
            )

    def name_of(self, position: int, count: int) -> str:
        """That of one of `count` arguments: the positional ones, *args, the keywords, **kwargs."""
        extra = count - len(self.names) - self.takes_keywords
        if position < self.positional_count:
            return self.names[position]
        if position < self.positional_count + extra:
            return f"argument{position + 1}"
        return (*self.names, "keywords")[position - extra]

    def position_of(self, name: str) -> int:
        return self.names.index(name) if name in self.names else len(self.names)

    def core_rank(self, position: int) -> int:
        return self.core_ranks[position] if position < len(self.core_ranks) else 2

    def call(
        self,
        function: Callable[..., Any],
        arguments: Sequence[Any],
        positional_count: int,
    ) -> Any:
        named = {
            self.name_of(i, len(arguments)): value for i, value in enumerate(arguments)
        }
        others = arguments[-1] if self.takes_keywords else {}
        given = list(named.items())[
            positional_count : len(arguments) - self.takes_keywords
        ]
        keywords = {name: value for name, value in given if value is not MISSING}
        return function(*arguments[:positional_count], **keywords, **others)

    def check_shapes(
        self,
        inputs: Sequence[Shape | None],
        results: Sequence[tuple[int | None, ...]] | None = None,
    ) -> None:
        """Checks the shapes of one item against the signature. None is any length."""
        named: list[tuple[str, list[str], Any]] = [
            (self.name_of(i, len(inputs)), axes, shape)
            for i, (axes, shape) in enumerate(zip(self._inputs, inputs, strict=False))
            if shape is not None
        ]
        if results is not None and self._results:
            if len(results) != len(self._results):
                raise ShapeError(
                    f"signature {self.signature!r} has {len(self._results)} results, "
                    f"but {self.function_name}() returns {len(results)}"
                )
            named += [
                ("the result", *pair)
                for pair in zip(self._results, results, strict=True)
            ]
        sizes: dict[str, int] = {}
        for name, axes, shape in named:
            wanted = tuple(
                None
                if extent is None
                else int(axis)
                if axis.isdecimal()
                else sizes.setdefault(axis, extent)
                for axis, extent in zip(axes, shape, strict=False)
            )
            if len(axes) != len(shape) or wanted != shape:
                known = "".join(
                    f", with {axis} = {sizes[axis]}" for axis in sizes if axis in axes
                )
                raise ShapeError(
                    f"{name} has items of shape {shape}, but signature {self.signature!r} "
                    f"asks for ({','.join(axes)}){known}"
                )


def _list_parameters(
    function: Callable[..., Any],
) -> tuple[list[inspect.Parameter], bool]:
    """Also whether they are only those that a wrapper is likely to pass on."""
    if not callable(function):
        raise InvalidTypeError(
            f"ml.jit takes a function, not {type(function).__name__}"
        )
    inner = function.func if isinstance(function, functools.partial) else function
    if is_pure(inner):  # NumPy's own have an out=, and defaults to leave alone.
        return [], True
    try:
        listed = list(
            inspect.signature(function, follow_wrapped=False).parameters.values()
        )
        is_wrapper = {_Kind.VAR_POSITIONAL, _Kind.VAR_KEYWORD} <= {
            p.kind for p in listed
        }
        if is_wrapper:
            listed = list(inspect.signature(function).parameters.values())
    except ValueError:
        return [], True
    return listed, is_wrapper


def _parse(signature: str | None) -> tuple[list[list[str]], list[list[str]]]:
    if signature is None:
        return [], []
    match = _SIGNATURE.fullmatch("".join(str(signature).split()))
    if match is None:
        raise InvalidValueError(
            f"{signature!r} is not a signature like '(m,n),(n)->(m)'"
        )
    inputs, results = (
        [re.findall(r"\w+", group) for group in re.findall(_GROUP, side or "")]
        for side in match.groups()
    )
    if any(len(axes) > MAX_CORE_RANK for axes in inputs):
        raise InvalidValueError(
            f"an item has at most {MAX_CORE_RANK} axes: {signature!r}"
        )
    return inputs, results
