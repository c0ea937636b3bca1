"""Names, numbers and arrays as LLVM's assembly writes them."""

from __future__ import annotations

import re
from typing import Any

import numpy as np
import numpy.typing as npt

from matlower.builder.types import BOOL, FLOAT64, DType, is_bfloat16, is_float, spell

_PLAIN_NAME = re.compile(r"[A-Za-z_.][\w.]*", re.ASCII)


def string(data: bytes) -> str:
    escaped = "\\" + data.hex("\\") if data else ""
    return f'"{escaped}"'


def name(text: str) -> str:
    """`text` as it follows a % or an @."""
    return text if _PLAIN_NAME.fullmatch(text) else string(text.encode())


def numbers(values: npt.NDArray[Any]) -> list[str]:
    """Each element of a one-dimensional array, to the bit."""
    dtype = values.dtype
    if dtype == BOOL:
        return ["true" if value else "false" for value in values.tolist()]
    if not is_float(dtype):
        return [str(value) for value in values.view(f"i{dtype.itemsize}").tolist()]
    if dtype.itemsize == 2:
        prefix = "0xR" if is_bfloat16(dtype) else "0xH"
        return [f"{prefix}{bits:04X}" for bits in values.view(np.uint16).tolist()]
    # A float is written as the double that equals it.
    with np.errstate(invalid="ignore"):
        doubles = values.astype(FLOAT64)
    return [f"0x{bits:016X}" for bits in doubles.view(np.uint64).tolist()]


def is_uniform(values: npt.NDArray[Any]) -> bool:
    """Whether all elements have the same bits, so 0.0 is not -0.0."""
    bits = values.view(f"u{values.itemsize}")
    return bool((bits == bits[0]).all())


def splat(dtype: DType, number: str) -> str:
    return f"splat ({spell(dtype)} {number})"


def vector(values: npt.NDArray[Any]) -> str:
    if is_uniform(values):
        return splat(values.dtype, numbers(values[:1])[0])
    element = spell(values.dtype)
    return f"<{element} " + f", {element} ".join(numbers(values)) + ">"


def mask(lanes: npt.NDArray[Any]) -> str:
    """A shuffle's typed mask, in which -1 stands for a lane that is poison."""
    step = 1 << 16  # In pieces, so that a huge mask makes no huge list.
    text = ", i32 ".join(
        ", i32 ".join(map(str, lanes[start : start + step].tolist()))
        for start in range(0, lanes.size, step)
    )
    return f"<{lanes.size} x i32> <i32 {text.replace('-1', 'poison')}>"
