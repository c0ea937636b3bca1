"""The text of a function's body: names, blocks, scopes and operands."""

from __future__ import annotations

import contextlib
import re
from collections.abc import Iterator
from typing import TypeVar

from matlower.builder import literals
from matlower.builder.types import DType, Type
from matlower.errors import InvalidTypeError, InvalidValueError

_Operand = TypeVar("_Operand", bound="Operand")
_FLAGS = ("fast", "reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
_TEMPORARY = re.compile(r"%t\d+(?![\w.])")


class Region:
    """A run of lines, whose values can be used for as long as it is open."""

    __slots__ = ("is_open", "lines")

    def __init__(self) -> None:
        self.lines: list[str | Region] = []
        self.is_open = True

    def flattened(self) -> Iterator[str]:
        # With no recursion, since regions nest as deeply as a program's branches.
        pending = [iter(self.lines)]
        while pending:
            line = next(pending[-1], None)
            if line is None:
                pending.pop()
            elif isinstance(line, Region):
                pending.append(iter(line.lines))
            else:
                yield line


class Globals:
    """The constants and declarations that the functions of one module share."""

    def __init__(self) -> None:
        self._data: dict[bytes, str] = {}
        self._declarations: dict[str, None] = {}
        self._metadata: dict[str, str] = {}
        self.named_metadata: dict[str, str] = {}

    def add_data(self, data: bytes) -> str:
        """Returns the name of a constant global that holds `data`."""
        return self._data.setdefault(data, f"@.constant{len(self._data)}")

    def declare(self, prototype: str) -> None:
        self._declarations[f"declare {prototype}\n"] = None

    def add_metadata(self, node: str) -> str:
        """Returns the name, such as "!7", of the metadata with this text."""
        return self._metadata.setdefault(node, f"!{len(self._metadata)}")

    def lines(self) -> list[str]:
        data = [
            f"{name} = private unnamed_addr constant [{len(content)} x i8] "
            f"c{literals.string(content)}, align 64\n"
            for content, name in self._data.items()
        ]
        return [
            *data,
            *self._declarations,
            *(f"{name} = {node}" for node, name in self._metadata.items()),
            *(f"!{name} = !{{{node}}}" for name, node in self.named_metadata.items()),
        ]


class Operand:
    """Anything an instruction can take: a value, an address or a tile."""

    __slots__ = ("body", "ref", "region", "type")
    __array_ufunc__ = None  # So that `array + value` comes to __radd__.

    def __init__(self, body: Body, type_: Type, ref: str, region: Region) -> None:
        self.body = body
        self.type = type_
        self.ref = ref
        self.region = region

    @property
    def dtype(self) -> DType:
        return self.type.dtype

    @property
    def ir(self) -> str:
        """The type and the name, as an instruction lists them."""
        return f"{self.type.ir} {self.ref}"

    @property
    def is_constant(self) -> bool:
        return not self.ref.startswith("%")

    def named(self: _Operand, name: str) -> _Operand:
        """Gives this value `name` in the IR, and so in the shape map."""
        self.body.rename(self.ref, name)
        return self

    def __repr__(self) -> str:
        return f"<{self.type} {self.ref}>"

    def __bool__(self) -> bool:
        raise InvalidTypeError(
            f"a {self.type} has no truth value until the function runs: "
            "use select() or branch()"
        )


class Body:
    """What the operands' methods write their instructions to."""

    def __init__(self, globals_: Globals) -> None:
        self.globals = globals_
        self.label = "entry"
        self.flags = ""
        # What ends the function's first line, and each instruction from now on.
        self.attributes = ""
        self.attachments = ""
        # Whether the present basic block has its last instruction.
        self.has_jumped = False
        self._root = Region()
        self._regions = [self._root]
        self._count = 0
        self._names = {self.label: 0}
        self._renames: dict[str, str] = {}
        self._is_broken = False
        self._is_finished = False

    @property
    def region(self) -> Region:
        return self._regions[-1]

    @contextlib.contextmanager
    def fast_math(self, *flags: str) -> Iterator[None]:
        """Gives exactly these flags to the block's floating-point instructions."""
        for flag in flags:
            if flag not in _FLAGS:
                raise InvalidValueError(
                    f"unknown fast-math flag {flag!r}; there are {', '.join(_FLAGS)}"
                )
        outer, self.flags = self.flags, "".join(f" {flag}" for flag in flags)
        try:
            yield
        finally:
            self.flags = outer

    def unique_name(self, wanted: str) -> str:
        name = wanted
        while not name or name in self._names or _TEMPORARY.fullmatch(f"%{name}"):
            self._names[wanted] = self._names.get(wanted, 0) + 1
            name = f"{wanted}.{self._names[wanted]}"
        self._names[name] = 0
        return literals.name(name)

    def is_unnamed(self, ref: str) -> bool:
        return ref not in self._renames and bool(_TEMPORARY.fullmatch(ref))

    def rename(self, ref: str, name: str) -> None:
        if not _TEMPORARY.fullmatch(ref):
            raise InvalidValueError(f"only an instruction can be named, not {ref[:40]}")
        self._renames[ref] = f"%{self.unique_name(name)}"

    def new_label(self, wanted: str) -> str:
        self._count += 1
        return self.unique_name(f"{wanted}{self._count}")

    def literal(self, kind: type[_Operand], type_: Type, ref: str) -> _Operand:
        """An operand that the whole function can use."""
        return kind(self, type_, ref, self._root)

    def reserve(self, kind: type[_Operand], type_: Type) -> _Operand:
        """An operand whose instruction the caller writes."""
        self._count += 1
        return kind(self, type_, f"%t{self._count}", self.region)

    def check(self, *operands: Operand) -> None:
        """Raises unless an instruction on these operands can stand here."""
        if self._is_finished:
            raise InvalidValueError("the function has returned: nothing can follow")
        if self.has_jumped:
            raise InvalidValueError("nothing can follow exit() or again() in a region")
        for operand in operands:
            if operand.body is not self:
                raise InvalidValueError(f"{operand} belongs to another function")
            if not operand.region.is_open:
                raise InvalidValueError(
                    f"{operand} was made in a loop or branch that has ended: "
                    "carry it, or return it from the branch"
                )

    def emit(
        self, kind: type[_Operand], type_: Type, text: str, *operands: Operand
    ) -> _Operand:
        """Adds an instruction, and returns its result."""
        self.check(*operands)
        result = self.reserve(kind, type_)
        self.region.lines.append(f"  {result.ref} = {text}{self.attachments}")
        return result

    def do(self, text: str, *operands: Operand) -> None:
        """Adds an instruction that has no result."""
        self.check(*operands)
        self.region.lines.append(f"  {text}{self.attachments}")

    def jump(self, text: str, *operands: Operand) -> None:
        """Adds the instruction that ends a basic block."""
        self.do(text, *operands)
        self.has_jumped = True

    def bookmark(self) -> Region:
        """A place at this point that instructions can be added to later."""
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

    def start_block(self, label: str) -> None:
        self.region.lines.append(f"{label}:")
        self.label, self.has_jumped = label, False

    def open_region(self) -> None:
        self._regions.append(self.bookmark())

    def close_region(self) -> None:
        self._regions.pop().is_open = False

    def abandon_region(self) -> None:
        self.close_region()
        self._is_broken = True

    def _lines(self) -> str:
        text = "\n".join(self._root.flattened())
        if not self._renames:
            return text
        return _TEMPORARY.sub(lambda match: self._renames.get(match[0], match[0]), text)
