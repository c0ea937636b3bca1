"""The builder's entry point: a set of functions that becomes a Module."""

from __future__ import annotations

from matlower.builder import literals
from matlower.builder.function import Function
from matlower.builder.types import TypeLike
from matlower.errors import InvalidValueError
from matlower.module import Module


class Builder:
    """Makes `llvm.matrix` IR from Python, checking shapes and types as it goes."""

    def __init__(self) -> None:
        self._functions: dict[str, Function] = {}
        self._data: dict[bytes, str] = {}
        self._declarations: dict[str, None] = {}

    def function(
        self, name: str, /, *, returns: TypeLike | None = None, **parameters: TypeLike
    ) -> Function:
        """Starts a function. Each keyword names a parameter and gives its type."""
        if name in self._functions:
            raise InvalidValueError(f"there already is a function named {name!r}")
        if not name or "\0" in name or name.startswith(("llvm.", ".constant")):
            raise InvalidValueError(f"{name!r} cannot name a function")
        self._functions[name] = Function(self, name, parameters, returns)
        return self._functions[name]

    def add_data(self, data: bytes) -> str:
        """Returns the name of a constant global that holds `data`."""
        return self._data.setdefault(data, f"@.constant{len(self._data)}")

    def declare(self, prototype: str) -> None:
        self._declarations[f"declare {prototype}\n"] = None

    def __str__(self) -> str:
        data = [
            f"{name} = private unnamed_addr constant [{len(content)} x i8] "
            f"c{literals.string(content)}, align 64\n"
            for content, name in self._data.items()
        ]
        return "\n".join(
            [*data, *self._declarations, *map(str, self._functions.values())]
        )

    def module(self) -> Module:
        """The functions so far, as a verified Module."""
        return Module.parse(str(self))
