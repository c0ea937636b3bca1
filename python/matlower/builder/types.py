"""The types of the builder's values, and how LLVM spells them."""

from __future__ import annotations

import operator
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from matlower.errors import InvalidTypeError, InvalidValueError, SizeError

DType: TypeAlias = np.dtype[Any]

BOOL = np.dtype(np.bool_)
INT8 = np.dtype(np.int8)
UINT8 = np.dtype(np.uint8)
INT32 = np.dtype(np.int32)
INT64 = np.dtype(np.int64)
FLOAT32 = np.dtype(np.float32)
FLOAT64 = np.dtype(np.float64)

MAX_ELEMENTS = 1 << 24

_SPELLINGS: dict[DType, str] = {
    BOOL: "i1",
    np.dtype(np.float16): "half",
    FLOAT32: "float",
    FLOAT64: "double",
    **{np.dtype(f"{sign}{n}"): f"i{8 * n}" for sign in "iu" for n in (1, 2, 4, 8)},
}


def is_bfloat16(dtype: DType) -> bool:
    """Recognises ml_dtypes' type by its name, so that package stays optional."""
    return dtype.type.__name__ == "bfloat16"


def is_float(dtype: DType) -> bool:
    return dtype.kind == "f" or is_bfloat16(dtype)


def working_type(dtype: DType) -> DType:
    """The type that NumPy computes in: float32, for the 16-bit floats."""
    return FLOAT32 if dtype.itemsize == 2 and is_float(dtype) else dtype


def is_supported(dtype: DType) -> bool:
    return dtype in _SPELLINGS or is_bfloat16(dtype)


def spell(dtype: DType) -> str:
    return _SPELLINGS.get(dtype, "bfloat")


def element_type(dtype: npt.DTypeLike) -> DType:
    """Returns `dtype` as a NumPy type, if matrices can hold it."""
    try:
        result = np.dtype(dtype)
    except TypeError as error:
        raise InvalidTypeError(f"{dtype!r} is not an element type") from error
    if not is_supported(result):
        raise InvalidTypeError(
            f"{result} is not supported: elements are bool, integers, float16, "
            "bfloat16, float32 or float64"
        )
    return result


def check_size(size: int, shape: tuple[int, ...]) -> None:
    if size > MAX_ELEMENTS:
        raise SizeError(
            f"a matrix of shape {shape} has {size:,} elements; "
            f"the limit is 2^24 = {MAX_ELEMENTS:,}"
        )


def _dimensions(rows: int, cols: int) -> tuple[int, int]:
    try:
        shape = operator.index(rows), operator.index(cols)
    except TypeError as error:
        raise InvalidTypeError(
            f"dimensions are fixed integers, not {rows!r} and {cols!r}"
        ) from error
    if min(shape) < 1:
        raise InvalidValueError(f"dimensions start at 1, so {rows}x{cols} is no shape")
    check_size(shape[0] * shape[1], shape)
    return shape


class Type:
    """A type of the builder. Two are equal when they print alike."""

    __slots__ = ("dtype", "ir")
    dtype: DType
    ir: str

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and repr(self) == repr(other)

    def __hash__(self) -> int:
        return hash(repr(self))


class Scalar(Type):
    """One number. Wherever a type is asked for, a NumPy dtype means this."""

    __slots__ = ()

    def __init__(self, dtype: npt.DTypeLike) -> None:
        self.dtype = element_type(dtype)
        self.ir = spell(self.dtype)

    def __repr__(self) -> str:
        return self.dtype.name


class Matrix(Type):
    """A matrix held as a vector: element (r, c) is lane `c * rows + r`."""

    __slots__ = ("cols", "rows")

    def __init__(self, dtype: npt.DTypeLike, rows: int, cols: int) -> None:
        self.dtype = element_type(dtype)
        self.rows, self.cols = _dimensions(rows, cols)
        self.ir = f"<{self.rows * self.cols} x {spell(self.dtype)}>"

    def __repr__(self) -> str:
        return f"{self.rows}x{self.cols} {self.dtype.name}"


class Pointer(Type):
    """The address of elements of one type.

    `noalias` is C's `restrict`, and has a meaning only on a parameter.
    """

    __slots__ = ("noalias",)

    def __init__(self, dtype: npt.DTypeLike, *, noalias: bool = False) -> None:
        self.dtype = element_type(dtype)
        if self.dtype == BOOL:
            raise InvalidTypeError("bool has no layout in memory: point to uint8")
        self.noalias = noalias
        self.ir = "ptr"

    def __repr__(self) -> str:
        return f"pointer to {self.dtype.name}"


class Tile(Type):
    """An AMX tile register: up to 16 rows of up to 64 bytes."""

    __slots__ = ("cols", "rows")

    def __init__(self, dtype: npt.DTypeLike, rows: int, cols: int) -> None:
        self.dtype = element_type(dtype)
        self.rows, self.cols = _dimensions(rows, cols)
        self.ir = "x86_amx"
        if self.dtype == BOOL:
            raise InvalidTypeError("a tile cannot hold bool")
        if self.rows > 16 or self.width > 64 or self.width % 4:
            raise InvalidValueError(
                f"a {self} has {self.rows} rows of {self.width} bytes; a tile has "
                "1 to 16 rows, of a multiple of 4 bytes up to 64"
            )

    @property
    def width(self) -> int:
        """The bytes in a row."""
        return self.cols * self.dtype.itemsize

    def __repr__(self) -> str:
        return f"{self.rows}x{self.cols} {self.dtype.name} tile"


TypeLike: TypeAlias = "Type | npt.DTypeLike"


def as_type(type_like: TypeLike) -> Type:
    return type_like if isinstance(type_like, Type) else Scalar(type_like)


def with_dtype(like: Type, dtype: npt.DTypeLike) -> Type:
    """The scalar or matrix type that has `like`'s shape and other elements."""
    if isinstance(like, Matrix):
        return Matrix(dtype, like.rows, like.cols)
    return Scalar(dtype)
