"""One way of lowering one module, which is one side of the page."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from matlower.errors import InvalidTypeError
from matlower.module import Module, Stage

PEER = "llvm"


class Variant(NamedTuple):
    module: Module
    cpu: str | None
    options: Mapping[str, bool]
    # None stands for the default stages.
    stages: Sequence[Stage] | None
    is_peer: bool = False

    def checked(self) -> Variant:
        if not isinstance(self.module, Module):
            raise InvalidTypeError(
                "explore takes a Module or a jitted function, "
                f"not {type(self.module).__name__}"
            )
        if isinstance(self.stages, str) or not isinstance(self.stages, Sequence | None):
            raise InvalidTypeError(
                f"stages must be a list, not {type(self.stages).__name__}"
            )
        return self

    def changed(self, compare: object) -> Variant:
        """The other side, as `explore`'s `compare` describes it."""
        if isinstance(compare, Module):
            return self._replace(module=compare)
        if isinstance(compare, str):
            is_peer = compare == PEER
            return (
                self._replace(is_peer=True) if is_peer else self._replace(cpu=compare)
            )
        if not isinstance(compare, Mapping):
            raise InvalidTypeError(
                f"compare must be a str, a dict or a Module, not {type(compare).__name__}"
            )
        options: dict[str, Any] = {**self.options, **compare}
        fields = {
            key: options.pop(key)
            for key in ("module", "cpu", "stages")
            if key in options
        }
        return self._replace(**fields, options=options).checked()
