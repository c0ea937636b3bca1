"""A page that steps through the lowering of a module, inline in a notebook or as one file."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

from matlower import _files
from matlower.errors import InvalidTypeError
from matlower.explorer.variant import Variant
from matlower.jit.jitted import Jitted
from matlower.module import Module, Stage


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
    module: Module | Jitted,
    *arguments: Any,
    cpu: str | None = None,
    compare: str | Mapping[str, Any] | Module | None = None,
    stages: Sequence[Stage] | None = None,
    height: int = 640,
    **options: bool,
) -> Explorer:
    """Shows each stage's work on a module, or on a jitted function for some arguments.

    Args:
        module: A module before lowering, or a jitted function.
        arguments: The function's. A module may be followed by its `cpu`.
        cpu: As for `Module.lower`, as are the `options`.
        compare: What to show beside it: another CPU's name, another module, "llvm" for LLVM's
            own lowering, or the keywords that differ, such as `{"allow_contract": True}`.
        stages: What to run in place of the default stages, as for `Module.run`.
        height: Of the frame in a notebook, in pixels.
    """
    # These import Pygments and Jinja, which most programs never need.
    from matlower.explorer import content, render

    if isinstance(module, Jitted):
        module, arguments = module.trace(*arguments), ()
    variants = [Variant(module, cpu, options, stages).checked()]
    if len(arguments) > (cpu is None):
        raise InvalidTypeError(
            "only a CPU may follow a Module; give the rest by keyword"
        )
    if arguments:
        variants = [variants[0]._replace(cpu=arguments[0])]
    if compare is not None:
        variants.append(variants[0].changed(compare))
    data = content.gather(variants)
    summary = render.summary(data)
    return Explorer(
        module.name, render.page(module.name, data, summary), summary, int(height)
    )
