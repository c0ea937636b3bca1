"""Tables and code, as text for a terminal and as HTML for a notebook.

The HTML has inline styles only and inherits its colours, so that it suits any theme and changes
nothing around it.
"""

from collections.abc import Sequence
from html import escape

_MOST_LINES = 400
_LONGEST_LINE = 300

Rows = Sequence[Sequence[object]]


def table_text(title: str, headings: Sequence[str], rows: Rows) -> str:
    cells = [[str(cell) for cell in row] for row in [headings, *rows]]
    widths = [max(map(len, column)) for column in zip(*cells)]
    lines = [
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths))
        for row in cells
    ]
    return "\n".join([title, *(f"  {line.rstrip()}" for line in lines)])


def table_html(title: str, headings: Sequence[str], rows: Rows) -> str:
    def row_html(tag: str, row: Sequence[object]) -> str:
        cells = (
            f'<{tag} style="text-align:left">{escape(str(cell))}</{tag}>'
            for cell in row
        )
        return f"<tr>{''.join(cells)}</tr>"

    shown = [*rows[:_MOST_LINES]]
    if len(rows) > len(shown):
        shown.append([f"… {len(rows) - len(shown)} more"])
    return (
        f'<table><caption style="text-align:left;caption-side:top">{escape(title)}</caption>'
        f"<thead>{row_html('th', headings)}</thead>"
        f"<tbody>{''.join(row_html('td', row) for row in shown)}</tbody></table>"
    )


def excerpt(code: str) -> str:
    """The start of `code`, with long lines cut."""
    lines = code.splitlines()
    shown = [
        line if len(line) <= _LONGEST_LINE else line[:_LONGEST_LINE] + " …"
        for line in lines[:_MOST_LINES]
    ]
    if len(lines) > len(shown):
        shown.append(
            f"; … {len(lines) - len(shown)} more lines: print() shows them all"
        )
    return "\n".join(shown)


def code_html(title: str, code: str) -> str:
    # Pygments takes longer to import than the rest of the package.
    from pygments import highlight
    from pygments.formatters import HtmlFormatter
    from pygments.lexers.asm import LlvmLexer
    from pygments.style import Style
    from pygments.token import Comment, Keyword, Name

    class AnyBackground(Style):
        styles = {
            Comment: "#808890",
            Keyword: "#b05cd0",
            Keyword.Type: "#1a9696",
            Name: "#3b82dc",
        }

    formatter = HtmlFormatter(noclasses=True, nowrap=True, style=AnyBackground)
    return (
        f"<div>{escape(title)}</div>"
        '<pre style="max-height:32em;overflow:auto;white-space:pre">'
        f"{highlight(excerpt(code), LlvmLexer(), formatter)}</pre>"
    )
