"""The C header of an exported kernel."""

from __future__ import annotations

import re

from matlower.builder.types import DType, is_bfloat16
from matlower.errors import InvalidValueError
from matlower.tracing.kernel import Kernel, Port

_IDENTIFIER = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# Words of C and C++ that Python allows as names.
_RESERVED = frozenset(
    "alignas alignof asm auto bitand bitor bool case catch char compl concept const "  # noqa: SIM905
    "consteval constexpr constinit decltype default delete do double enum explicit export extern "
    "false float friend goto inline int long mutable namespace new noexcept nullptr operator "
    "private protected public register requires restrict short signed sizeof static struct "
    "switch template this throw true typedef typeid typename typeof union unsigned using "
    "virtual void volatile xor I".split()  # <complex.h> defines I.
)
_FLOATS = {"float16": "_Float16", "float32": "float", "float64": "double"}


def check_name(name: str) -> None:
    if not _IDENTIFIER.fullmatch(name) or name in _RESERVED:
        raise InvalidValueError(f"{name!r} cannot name a C function: give name=")


def _c_type(dtype: DType) -> str:
    return (
        "__bf16" if is_bfloat16(dtype) else _FLOATS.get(dtype.name, f"{dtype.name}_t")
    )


def _describe(port: Port) -> str:
    axes = ["count"] * port.is_stacked + [str(extent) for extent in port.shape]
    order = ", each matrix column-major" if port.is_transposed else ""
    return port.dtype.name + "".join(f"[{axis}]" for axis in axes) + order


def header(kernel: Kernel) -> str:
    name = kernel.function.name
    declarations = ["int64_t count"] if kernel.is_stacked else []
    taken, notes = {"count"}, []
    for i, port in enumerate(kernel.ports):
        own = port.name if _IDENTIFIER.fullmatch(port.name) else f"argument{i + 1}"
        while own in taken or own in _RESERVED:
            own += "_"
        taken.add(own)
        type_ = _c_type(port.stored_type)
        if not port.is_by_value:
            type_ = f"{type_}*" if port.is_result else f"const {type_}*"
        declarations.append(f"{type_} {own}")
        notes.append(f"  {own}: {_describe(port)}")
    notes.append(
        "Arrays are dense, in C order unless noted. A result may be the same array as an input."
    )
    if kernel.trace.checks:
        notes.append("Returns 0, or stops before it writes an item and returns:")
        for number, check in enumerate(kernel.trace.checks, 1):
            notes.append(f"  {number}: {check.message.splitlines()[0]}")
    comment = "".join(f" * {note}\n" for note in notes)
    result = "int32_t" if kernel.trace.checks else "void"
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
{result} {name}({", ".join(declarations)});

#ifdef __cplusplus
}}
#endif

#endif
"""
