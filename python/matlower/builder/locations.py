"""Debug locations, which tie a function's instructions to the lines that they came from."""

from __future__ import annotations

from typing import NamedTuple

from matlower.builder import literals
from matlower.builder.function import Function


class Location(NamedTuple):
    """A place in a source file, and the function around it with that one's first line."""

    path: str
    line: int
    column: int
    function: str
    first_line: int


def _string(text: str) -> str:
    return literals.string(text.encode(errors="backslashreplace"))


class Locations:
    """Gives `f` line numbers. As with clang's -Rpass, they reach no object file."""

    def __init__(self, f: Function, producer: str, language: str) -> None:
        self._f = f
        self._add = f.globals.add_metadata
        file = self._file(f.name)
        self._unit = self._add(
            f"distinct !DICompileUnit(language: {language}, file: {file}, "
            "emissionKind: NoDebug)"
        )
        for name, node in (
            ("dbg.cu", self._unit),
            ("ident", self._add(f"!{{!{_string(producer)}}}")),
            ("module.flags", self._add('!{i32 2, !"Debug Info Version", i32 3}')),
        ):
            f.globals.named_metadata[f"llvm.{name}"] = node
        whole = self._scope(f.name, file, 0)
        f.attributes += f" !dbg {whole}"
        self._caller = self._add(f"!DILocation(line: 0, scope: {whole})")

    def move_to(self, location: Location | None) -> None:
        """The instructions that follow come from there."""
        if location is None:
            self._f.attachments = ""
            return
        scope = self._scope(
            location.function, self._file(location.path), location.first_line
        )
        # LLVM keeps a column in 16 bits.
        column = location.column if location.column < 1 << 16 else 0
        self._f.attachments = ", !dbg " + self._add(
            f"!DILocation(line: {location.line}, column: {column}, "
            f"scope: {scope}, inlinedAt: {self._caller})"
        )

    def _file(self, path: str) -> str:
        return self._add(f'!DIFile(filename: {_string(path)}, directory: "")')

    def _scope(self, name: str, file: str, line: int) -> str:
        return self._add(
            f"distinct !DISubprogram(name: {_string(name)}, file: {file}, line: {line}, "
            "type: !DISubroutineType(types: !{}), spFlags: DISPFlagDefinition, "
            f"unit: {self._unit})"
        )
