"""The user's own source: which line each operation came from, and the functions around those."""

import hashlib
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

from matlower.explorer.listing import LinePool, Row
from matlower.module import Module
from matlower.plugin import include_path

_CLOSING = re.compile(r"\s*(?:[})]|end\b)", re.IGNORECASE)
# These may stand at the margin in the middle of a function.
_UNINDENTED = re.compile(r"\s*(?:$|#|\{|\))")
# IPython makes up a file's name for each cell.
_CELL = re.compile(r"ipykernel_\d+/\d+\.py$|<ipython-input-")


class _Place(NamedTuple):
    path: str
    text: str  # Of the whole file, since two modules may be two versions of it.
    line: int
    function_line: int


def _text_of(file: Mapping[str, str], sources: Mapping[str, str]) -> str | None:
    """IR may name any file. One is read only if its checksum shows that it was the source."""
    path = Path(file["path"])
    known = {Path(name): text for name, text in sources.items()}
    if path in known:
        return known[path]
    try:
        data = path.read_bytes() if file["md5"] and path.is_file() else b""
    except (OSError, ValueError):
        return None
    if data and hashlib.md5(data, usedforsecurity=False).hexdigest() == file["md5"]:
        return data.decode(errors="replace")
    return None


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _end_of_function(lines: list[str], first: int, last_used: int) -> int:
    """The number of a function's last line, by the indentation of those that follow."""
    depth, last = _indent(lines[first - 1]), last_used
    if last > first and _indent(lines[last - 1]) <= depth:
        return last
    for number, line in enumerate(lines[last:], last + 1):
        if _UNINDENTED.match(line):
            continue
        if _indent(line) <= depth:
            return number if _CLOSING.match(line) else last
        last = number
    return last


class Sources:
    """Numbers the operations of one module after another, and finds their lines.

    A line of source is selected as an operation is, so its number follows all of theirs.
    """

    def __init__(self, modules: Iterable[Module]) -> None:
        self._places: dict[int, list[_Place]] = {}
        self._count = 0
        self.numbered = {module: self._number(module) for module in modules}
        lines = dict.fromkeys(
            place[:3] for places in self._places.values() for place in places
        )
        self._line_ids = {key: id_ for id_, key in enumerate(lines, self._count + 1)}

    def __bool__(self) -> bool:
        return bool(self._places)

    def line_ids(self) -> dict[int, list[int]]:
        """Each operation's line, and then those of the calls that it was inlined through."""
        return {
            operation: [self._line_ids[place[:3]] for place in places]
            for operation, places in self._places.items()
        }

    def _number(self, module: Module) -> Module:
        snapshot, origins = module._snapshot.numbered(self._count + 1)
        paths = [file["path"] for file in origins["files"]]
        texts = [_text_of(file, module.sources) for file in origins["files"]]

        def own_lines(location: int | None) -> Iterator[_Place]:
            """Those that are the user's and not a library's, the innermost first."""
            calls = []
            while location is not None:
                *call, location = origins["locations"][location]
                calls.append(call)
            home = Path(paths[calls[-1][0]]).parent
            for file, line, function_line in calls:
                path, text = Path(paths[file]), texts[file]
                is_own = paths[file] in module.sources or (
                    path.is_relative_to(home)
                    and not path.is_relative_to(include_path())
                )
                if text and line and is_own:
                    yield _Place(paths[file], text, line, function_line or line)

        used = set(origins["operations"]) - {None}
        places = {location: list(own_lines(location)) for location in used}
        for location in origins["operations"]:
            self._count += 1
            if found := places.get(location):
                self._places[self._count] = found
        return module._with(snapshot)

    def rows(self, operations: Iterable[int], pool: LinePool) -> list[Row]:
        """The functions that those operations came from, and no other part of their files."""
        files: dict[tuple[str, str], dict[int, int]] = {}
        for place in (p for op in operations for p in self._places.get(op, ())):
            ends = files.setdefault((place.path, place.text), {})
            first = min(place.function_line, place.line)
            ends[first] = max(ends.get(first, 0), place.line)
        return [
            row for file, ends in files.items() for row in self._rows(*file, ends, pool)
        ]

    def _rows(
        self, path: str, text: str, ends: Mapping[int, int], pool: LinePool
    ) -> Iterator[Row]:
        lines = [line.rstrip().expandtabs(4) for line in text.split("\n")]
        shown = sorted(
            {
                number
                for first, last in ends.items()
                if last <= len(lines)
                for number in range(first, _end_of_function(lines, first, last) + 1)
            }
        )
        name = Path(path).name
        is_cell = _CELL.search(path)
        yield pool.heading("A cell of the notebook" if is_cell else name)
        name = "cell.py" if is_cell else name
        styled = pool.source_lines(name, [(n, lines[n - 1]) for n in shown])
        for position, (number, line) in enumerate(zip(shown, styled)):
            if position and shown[position - 1] != number - 1:
                yield pool.heading("")
            yield line, self._line_ids.get((path, text, number), 0), 0


def tab(sources: Sources, operations: Iterable[int], pool: LinePool) -> dict[str, Any]:
    if rows := sources.rows(operations, pool):
        return {"rows": rows}
    return {"note": "No line of this function is in a known file.", "idle": True}
