"""Turns IR and assembly into the rows that the page shows: highlighted, diffed and linked."""

import difflib
import re
from collections.abc import Iterable, Sequence
from typing import Any

from pygments.lexer import Lexer
from pygments.lexers import TextLexer, find_lexer_class_for_filename
from pygments.lexers.asm import GasLexer, LlvmLexer
from pygments.token import Token

# A line of code, and the number of the source operation that it came from (0 for none).
Line = tuple[str, int]

# The line's id in the pool, its operation, and how it has changed.
Row = tuple[int, int, int]

KEPT, ADDED, REMOVED = 0, 1, 2

IR_LEXER = LlvmLexer(stripnl=False)
ASSEMBLY_LEXER = GasLexer(stripnl=False)

# The page's class for each kind of token; the first that fits counts.
_CLASSES: tuple[tuple[Any, str], ...] = (
    (Token.Comment, "c"),
    (Token.Keyword.Type, "t"),
    (Token.Keyword, "k"),
    (Token.Name.Function, "k"),
    (Token.Name.Variable.Global, "g"),
    (Token.Name.Label, "g"),
    (Token.Name.Variable, "v"),
    (Token.Literal, "n"),
)
_LONG_CONSTANT = re.compile(r"<((?:[^<>,]+, ){6})((?:[^<>,]+, ){10,})([^<>,]+)>")
_LOCAL_NAME = re.compile(r"%[\w.]+")
_LONGEST_LINE = 600
# Metadata, attribute groups and lists of predecessors, at the end of a line.
_NUMBERED = re.compile(r"(?: #\d+)?(?:, ![\w.]+ !\d+)*(?:\s+; preds = [^\"]*)?( \{)?$")


def without_numbering(text: str) -> str:
    """Drops the parts of an IR line that any stage renumbers, to keep diffs to the point."""
    return _NUMBERED.sub(r"\1", text, count=1)


def _fold(text: str) -> str:
    """Shortens masks and constants, which can have thousands of lanes."""
    text = _LONG_CONSTANT.sub(
        lambda m: f"<{m[1]}… {m[2].count(',')} more …, {m[3]}>", text
    )
    return text if len(text) <= _LONGEST_LINE else text[:_LONGEST_LINE] + " …"


def _runs(tokens: Iterable[tuple[Any, str]]) -> list[tuple[int, str]]:
    runs: list[tuple[int, str]] = []
    for token, value in tokens:
        css = next((css for kind, css in _CLASSES if token in kind), "")
        merged = runs.pop()[0] if runs and runs[-1][1] == css else 0
        runs.append((merged + len(value), css))
    return runs


class LinePool:
    """Holds each distinct line once, as most lines are the same in several stages."""

    def __init__(self) -> None:
        self._line_ids: dict[str, int] = {}
        self._style_ids: dict[str, int] = {}
        self._lines: list[tuple[str, int]] = []
        self._styles: list[list[tuple[int, str]]] = []

    def rows(
        self, lines: Sequence[Line], lexer: Lexer, before: Sequence[Line] | None = None
    ) -> list[Row]:
        """Returns rows for `lines`, and for those gone since `before`."""
        if before is None or before == lines:
            changes = [(line, KEPT) for line in lines]
        else:
            changes = []
            matcher = difflib.SequenceMatcher(
                None, [t for t, _ in before], [t for t, _ in lines]
            )
            for tag, old_start, old_end, start, end in matcher.get_opcodes():
                if tag != "equal":
                    changes += [(line, REMOVED) for line in before[old_start:old_end]]
                changes += [
                    (line, KEPT if tag == "equal" else ADDED)
                    for line in lines[start:end]
                ]
        return [
            (self._add(text, lexer), operation, how)
            for (text, operation), how in changes
        ]

    def heading(self, text: str) -> Row:
        return self._add_styled(text, [(len(text), "h")]), 0, KEPT

    def source_lines(self, file: str, lines: Sequence[tuple[int, str]]) -> list[int]:
        """The ids of numbered lines. They are lexed together, as a comment may span several."""
        name = file.replace(".h", ".hpp") if file.endswith(".h") else file
        lexer = find_lexer_class_for_filename(name.lower()) or TextLexer
        text = "".join(f"{line}\n" for _, line in lines)
        tokens: list[list[tuple[Any, str]]] = [[]]
        for _, token, value in lexer().get_tokens_unprocessed(text):
            first, *later = value.split("\n")
            tokens[-1].append((token, first))
            tokens += ([(token, part)] for part in later)
        width = len(str(lines[-1][0])) if lines else 0
        return [
            self._add_styled(
                f"{number:{width}}  {line}", [(width + 2, "c"), *_runs(own)]
            )
            for (number, line), own in zip(lines, tokens)
        ]

    def tables(self) -> dict[str, Any]:
        """Each line's text and style, and each style's runs of (length, class)."""
        return {"lines": self._lines, "styles": self._styles}

    def _add_styled(self, text: str, runs: list[tuple[int, str]]) -> int:
        if text not in self._line_ids:
            self._line_ids[text] = len(self._lines)
            self._lines.append((text, len(self._styles)))
            self._styles.append(runs)
        return self._line_ids[text]

    def _add(self, text: str, lexer: Lexer) -> int:
        if text not in self._line_ids:
            self._line_ids[text] = len(self._lines)
            folded = _fold(text)
            self._lines.append((folded, self._style(folded, lexer)))
        return self._line_ids[text]

    def _style(self, text: str, lexer: Lexer) -> int:
        # Lexing is the slow part, and emitted lines mostly differ in their names alone.
        pattern = _LOCAL_NAME.sub(lambda name: "%".ljust(len(name[0]), "v"), text)
        if pattern not in self._style_ids:
            tokens = lexer.get_tokens_unprocessed(pattern + "\n")
            self._style_ids[pattern] = len(self._styles)
            self._styles.append(_runs(token[1:] for token in tokens))
        return self._style_ids[pattern]
