"""The builder's entry point: a set of functions that becomes a Module."""

from __future__ import annotations

from matlower.builder.body import Globals
from matlower.builder.function import Function
from matlower.builder.types import TypeLike
from matlower.errors import InvalidValueError
from matlower.module import Module


class Builder:
    """Makes `llvm.matrix` IR from Python, checking shapes and types as it goes."""

    def __init__(self) -> None:
        self._functions: dict[str, Function] = {}
        self._globals = Globals()

    def function(
        self, name: str, /, *, returns: TypeLike | None = None, **parameters: TypeLike
    ) -> Function:
        """Starts a function. Each keyword names a parameter and gives its type."""
        if name in self._functions:
            raise InvalidValueError(f"there already is a function named {name!r}")
        if not name or "\0" in name or name.startswith(("llvm.", ".constant")):
            raise InvalidValueError(f"{name!r} cannot name a function")
        self._functions[name] = Function(self._globals, name, parameters, returns)
        return self._functions[name]

    def __str__(self) -> str:
        return "\n".join([*self._globals.lines(), *map(str, self._functions.values())])

    def module(self) -> Module:
        """The functions so far, as a verified Module."""
        return Module.parse(str(self))
