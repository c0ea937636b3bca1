"""The text of a function's body: names, blocks, scopes and placement."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any, cast

from matlower.builder import literals
from matlower.builder.memory import Address
from matlower.builder.regions import Region
from matlower.builder.tiles import TileValue
from matlower.builder.types import Matrix, Pointer, Scalar, Tile, Type
from matlower.builder.values import Operand, Value
from matlower.errors import InvalidValueError

if TYPE_CHECKING:
    from matlower.builder.function import Function

_CLASSES: dict[type[Type], type[Operand]] = {
    Scalar: Value,
    Matrix: Value,
    Pointer: Address,
    Tile: TileValue,
}
_TEMPORARY = re.compile(r"%t\d+(?![\w.])")


class Body:
    """What the values' methods write their instructions to."""

    def __init__(self) -> None:
        self.label = "entry"
        self.flags = ""
        self._root = Region()
        self._regions = [self._root]
        self._hoists: list[Region] = []
        self._count = 0
        self._source_count = 0
        self._names = {self.label}
        self._renames: dict[str, str] = {}
        self._is_broken = False
        self._is_finished = False

    @property
    def region(self) -> Region:
        return self._regions[-1]

    def unique_name(self, wanted: str) -> str:
        name, count = wanted, 0
        while not name or name in self._names or _TEMPORARY.fullmatch(f"%{name}"):
            count += 1
            name = f"{wanted}.{count}"
        self._names.add(name)
        return literals.name(name)

    def rename(self, ref: str, name: str) -> None:
        if not _TEMPORARY.fullmatch(ref):
            raise InvalidValueError(f"only an instruction can be named, not {ref[:40]}")
        self._renames[ref] = f"%{self.unique_name(name)}"

    def new_label(self, wanted: str) -> str:
        self._count += 1
        return self.unique_name(f"{wanted}{self._count}")

    def new_source(self) -> int:
        self._source_count += 1
        return 1 << (self._source_count - 1)

    def literal(self, type_: Type, ref: str, sources: int = 0) -> Any:
        """An operand that the whole function can use."""
        return self._make(type_, ref, self._root, sources)

    def reserve(self, type_: Type, sources: int) -> Any:
        """A value whose instruction the caller writes."""
        self._count += 1
        return self._make(type_, f"%t{self._count}", self.region, sources)

    def check(self, *operands: Operand) -> int:
        """Returns the operands' sources, if all of them can be used here."""
        if self._is_finished:
            raise InvalidValueError("the function has returned: nothing can follow")
        sources = 0
        for operand in operands:
            if operand.function is not self:
                raise InvalidValueError(f"{operand} belongs to another function")
            if not operand.region.is_open:
                raise InvalidValueError(
                    f"{operand} was made in a loop or branch that has ended: "
                    "carry it, or return it from the branch"
                )
            sources |= operand.sources
        return sources

    def emit(self, type_: Type, text: str, operands: Sequence[Operand]) -> Any:
        """Adds an instruction that touches no memory."""
        sources = self.check(*operands)
        result = self.reserve(type_, sources)
        for region in self._hoists:
            if not sources & ~region.hoisted_sources:
                result.region = region
                break
        result.region.lines.append(f"  {result.ref} = {text}")
        return result

    def compute(self, type_: Type, text: str, *operands: Operand) -> Value:
        """`emit`, for a scalar or a matrix."""
        value: Value = self.emit(type_, text, operands)
        return value

    def read(self, type_: Type, text: str, *operands: Operand) -> Any:
        """Adds an instruction that must stay where it is written."""
        result = self.reserve(type_, self.check(*operands))
        self.region.lines.append(f"  {result.ref} = {text}")
        return result

    def do(self, text: str, *operands: Operand) -> None:
        """Adds an instruction that has no result."""
        self.check(*operands)
        self.region.lines.append(f"  {text}")

    def bookmark(self) -> Region:
        """A place at this point that `at` can add instructions to later."""
        region = Region()
        self.region.lines.append(region)
        return region

    @contextlib.contextmanager
    def at(self, bookmark: Region) -> Iterator[None]:
        self._regions.append(bookmark)
        try:
            yield
        finally:
            self._regions.pop()

    def hoist_here(self) -> Region:
        """A bookmark that draws all arithmetic on its `hoisted_sources` alone.

        That is then computed whether or not its own block runs, so the caller
        vouches that none of it can trap.
        """
        self._hoists.append(self.bookmark())
        return self._hoists[-1]

    def start_block(self, label: str) -> None:
        self.region.lines.append(f"{label}:")
        self.label = label

    def open_region(self, label: str) -> None:
        self._regions.append(self.bookmark())
        self.start_block(label)

    def close_region(self) -> None:
        self._regions.pop().is_open = False

    def abandon_region(self) -> None:
        self.close_region()
        self._is_broken = True

    def _lines(self) -> str:
        text = "\n".join(self._root)
        if not self._renames:
            return text
        return _TEMPORARY.sub(lambda match: self._renames.get(match[0], match[0]), text)

    def _make(self, type_: Type, ref: str, region: Region, sources: int) -> Operand:
        return _CLASSES[type(type_)](
            cast("Function", self), type_, ref, region, sources
        )
