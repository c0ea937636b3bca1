"""The C header of an exported kernel."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Sequence

from matlower._native import NO_MEMORY
from matlower.builder.types import DType, is_bfloat16
from matlower.errors import InvalidValueError
from matlower.jit.graph.nodes import Port
from matlower.jit.lower.kernel import Kernel
from matlower.jit.lower.moves import stored_type

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# Words of C and C++ that Python allows as names, and the macros that don't look like any.
_RESERVED = frozenset(
    "alignas alignof and_eq asm auto bitand bitor bool case catch char co_await co_return co_yield "  # noqa: SIM905
    "compl concept const const_cast consteval constexpr constinit decltype default delete do double "
    "dynamic_cast enum explicit export extern false float friend goto inline int long mutable namespace "
    "new noexcept not_eq nullptr operator or_eq private protected public register reinterpret_cast "
    "requires restrict short signed sizeof static static_assert static_cast struct switch template this "
    "thread_local throw true typedef typeid typename typeof typeof_unqual union unsigned using virtual "
    "void volatile xor xor_eq I complex errno h_addr h_errno i386 imaginary linux math_errhandling "
    "noreturn sched_priority stderr stdin stdout unix".split()
)
# The names that headers keep for macros and types.
_RESERVED_FORM = re.compile(
    r"_[A-Z_]\w*|\w+_t|[A-Z][A-Z\d_]*[A-Z\d]|(PRI|SCN|[LMP]_|s[ait]_)\w*[^_]"
)
_FLOATS = {"float16": "_Float16", "float32": "float", "float64": "double"}


def _is_reserved(name: str) -> bool:
    return name in _RESERVED or _RESERVED_FORM.fullmatch(name) is not None


def check_name(name: str) -> None:
    is_reserved = (
        name in _RESERVED
        or name in ("main", "NAN", "EOF", "NULL", "INFINITY")
        or name.startswith("_")
        or name.endswith("_t")
    )
    if not _IDENTIFIER.fullmatch(name) or is_reserved:
        raise InvalidValueError(f"{name!r} cannot name a C function: give name=")
    if hasattr(ctypes.CDLL("libm.so.6"), name):  # That finds libc's too.
        raise InvalidValueError(
            f"{name!r} would replace the C library's own: give name="
        )


def _c_type(dtype: DType) -> str:
    return (
        "__bf16" if is_bfloat16(dtype) else _FLOATS.get(dtype.name, f"{dtype.name}_t")
    )


def _describe(port: Port) -> str:
    rows = [] if port.rows is None else [int(port.rows.detail)]
    axes = ["count"] * port.is_stacked + [
        str(extent) for extent in (*rows, *port.shape)
    ]
    order = ", each matrix column-major" if port.is_transposed else ""
    written = ", written to, and overlapping no other" if port.is_written else ""
    return port.dtype.name + "".join(f"[{axis}]" for axis in axes) + order + written


def header(kernel: Kernel, failures: Sequence[str]) -> str:
    """`failures` are the messages of the kernel's, in order."""
    name = kernel.function.name
    declarations = ["int64_t count"] if kernel.is_stacked else []
    taken, notes = {"count"}, []
    for i, port in enumerate([*kernel.inputs, *kernel.results]):
        own = (
            port.name
            if _IDENTIFIER.fullmatch(port.name) and port.name[0] != "_"
            else f"argument{i + 1}"
        )
        while own in taken or _is_reserved(own):
            own += "_"
        taken.add(own)
        type_ = _c_type(stored_type(port.dtype))
        if not port.is_number:
            type_ = (
                f"{type_}*" if port.is_result or port.is_written else f"const {type_}*"
            )
        declarations.append(f"{type_} {own}")
        notes.append(f"  {own}: {_describe(port)}")
    notes.append(
        "Arrays are dense, in C order unless noted. A result may be the same array as an input."
    )
    if kernel.function.returns is not None:
        notes.append(
            "An item that fails writes no result. Returns 0, or why the first one failed:"
        )
        notes.append(f"  {NO_MEMORY}: no memory for a temporary")
        for number, message in enumerate(failures, 1):
            # The text is the user's, and must not end the comment or continue its line.
            line = re.sub(r"[*\\?]|[^ -~]", " ", message.splitlines()[0])
            notes.append(f"  {number}: {line}")
    comment = "".join(f" * {note}\n" for note in notes)
    result = "void" if kernel.function.returns is None else "int32_t"
    return f"""\
/* Written by matlower. Link with the object file of the same name, and -lm. */
#ifndef MATLOWER_EXPORT_{name}_H_
#define MATLOWER_EXPORT_{name}_H_

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif

/*
{comment} */
{result} {name}({", ".join(declarations) or "void"});

#ifdef __cplusplus
}}
#endif

#endif
"""
