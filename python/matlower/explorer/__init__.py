"""A page that steps through the lowering of a module, inline in a notebook or as one file."""

import html
from collections.abc import Mapping
from typing import Any

from matlower import _files
from matlower.errors import InvalidTypeError
from matlower.module import Module


class Explorer:
    """The result of `explore`. It prints as a table of counts for each stage."""

    def __init__(self, title: str, page: str, summary: str, height: int) -> None:
        self._title = title
        self._page = page
        self._summary = summary
        self._height = height

    def html(self) -> str:
        """The whole page. It needs no network and no other file."""
        return self._page

    def save(self, path: _files.PathLike) -> None:
        _files.write_atomically(path, self._page.encode())

    def __repr__(self) -> str:
        return self._summary

    def _repr_html_(self) -> str:
        # A sandboxed frame shares no styles, names or state with the notebook.
        return (
            f'<div style="height:{self._height}px;resize:vertical;overflow:hidden;'
            'border:1px solid #8886;border-radius:4px">'
            f'<iframe sandbox="allow-scripts" title="matlower: {html.escape(self._title)}" '
            f'style="width:100%;height:100%;border:0" srcdoc="{html.escape(self._page)}">'
            "</iframe></div>"
        )


def explore(
    module: Module,
    cpu: str | None = None,
    *,
    compare: str | Mapping[str, Any] | None = None,
    height: int = 640,
    **options: bool,
) -> Explorer:
    """Shows each stage's work on `module`.

    Args:
        module: The module, before lowering.
        cpu: As for `Module.lower`, as are the `options`.
        compare: What to change for a second lowering, shown beside the first: a CPU's name, or
            keywords such as `{"allow_contract": True}`.
        height: Of the frame in a notebook, in pixels.
    """
    # These import Pygments and Jinja, which most programs never need.
    from matlower.explorer import content, render

    if not isinstance(module, Module):
        raise InvalidTypeError(
            f"explore takes a Module, not {type(module).__name__}; "
            "for a jitted function, pass function.trace(arguments)"
        )
    variants: list[dict[str, Any]] = [{"cpu": cpu, **options}]
    if isinstance(compare, str | Mapping):
        variants.append(
            {
                **variants[0],
                **({"cpu": compare} if isinstance(compare, str) else compare),
            }
        )
    elif compare is not None:
        raise InvalidTypeError(
            f"compare must be a str or a dict, not {type(compare).__name__}"
        )
    data = content.gather(module, variants)
    summary = render.summary(data)
    return Explorer(
        module.name, render.page(module.name, data, summary), summary, int(height)
    )
