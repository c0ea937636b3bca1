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
from matlower.tracing.libraries import is_pure
from matlower.tracing.storage import Shape

_GROUP = r"\((?:\w+(?:,\w+)*,?)?\)"
_GROUPS = rf"{_GROUP}(?:,{_GROUP})*"
_SIGNATURE = re.compile(rf"({_GROUPS})(?:->({_GROUPS}))?")
_Kind = inspect.Parameter


class Parameters:
    """What C++ needs to bind a call; see python/dispatch/parameters.h."""

    options = ("out", "threads")

    def __init__(
        self, function: Callable[..., Any], name: str, signature: str | None
    ) -> None:
        listed = _list_parameters(function)
        positional = [p for p in listed if p.kind <= _Kind.POSITIONAL_OR_KEYWORD]
        self._keywords = [p.name for p in listed if p.kind == _Kind.KEYWORD_ONLY]
        self.function_name = name
        self.names = tuple(
            map(sys.intern, [p.name for p in positional] + self._keywords)
        )
        self.positional_count = len(positional)
        self.is_variadic = any(p.kind == _Kind.VAR_POSITIONAL for p in listed)
        self.defaults = {p.name: p.default for p in listed if p.default is not p.empty}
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

    def name_of(self, position: int) -> str:
        is_named = position < (
            self.positional_count if self.is_variadic else len(self.names)
        )
        return self.names[position] if is_named else f"argument{position + 1}"

    def position_of(self, name: str) -> int:
        return self.names.index(name) if name in self.names else len(self.names)

    def core_rank(self, position: int) -> int:
        return self.core_ranks[position] if position < len(self.core_ranks) else 2

    def call(self, function: Callable[..., Any], arguments: Sequence[Any]) -> Any:
        split = len(arguments) - len(self._keywords)
        keywords = dict(zip(self._keywords, arguments[split:], strict=True))
        return function(*arguments[:split], **keywords)

    def check_shapes(
        self, inputs: Sequence[Shape | None], results: Sequence[Shape] | None = None
    ) -> None:
        """Checks the shapes of one item against the signature."""
        named = [
            (self.name_of(i), axes, shape)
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
                int(axis) if axis.isdecimal() else sizes.setdefault(axis, extent)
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


def _list_parameters(function: Callable[..., Any]) -> list[inspect.Parameter]:
    if not callable(function):
        raise InvalidTypeError(
            f"ml.jit takes a function, not {type(function).__name__}"
        )
    try:
        listed = list(
            inspect.signature(function, follow_wrapped=False).parameters.values()
        )
        if any(p.kind == _Kind.VAR_KEYWORD for p in listed):  # A decorator's wrapper.
            listed = list(inspect.signature(function).parameters.values())
    except ValueError:
        pass
    else:
        # What a partial has bound is captured, though it looks like a default.
        bound = function.keywords if isinstance(function, functools.partial) else ()
        if not is_pure(
            function
        ):  # NumPy's own have an out=, and defaults to leave alone.
            return [p for p in listed if p.name not in bound]
    return [_Kind("args", _Kind.VAR_POSITIONAL)]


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
