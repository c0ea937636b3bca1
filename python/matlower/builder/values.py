"""Scalars and matrices, and the instructions that compute with them."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
import numpy.typing as npt

from matlower.builder import literals
from matlower.builder.body import Body, Operand
from matlower.builder.types import (
    BOOL,
    INT64,
    DType,
    Matrix,
    Scalar,
    Type,
    element_type,
    is_float,
    spell,
    with_dtype,
)
from matlower.errors import (
    InvalidIndexError,
    InvalidTypeError,
    InvalidValueError,
    ShapeError,
)

ValueLike: TypeAlias = "Value | int | float | np.generic | npt.NDArray[Any]"
Index: TypeAlias = "Value | int"

_MAX_CONSTANT_SPLAT = 1 << 16
# A constant with more distinct lanes than this is kept as bytes in a global.
_MAX_LITERAL_LANES = 256

# An operation's spelling for floats, signed integers, and unsigned ones or bool.
_Spellings: TypeAlias = tuple[str | None, str | None, str | None]
_COMPARISONS: dict[str, _Spellings] = {
    "<": ("fcmp olt", "icmp slt", "icmp ult"),
    "<=": ("fcmp ole", "icmp sle", "icmp ule"),
    ">": ("fcmp ogt", "icmp sgt", "icmp ugt"),
    ">=": ("fcmp oge", "icmp sge", "icmp uge"),
    "==": ("fcmp oeq", "icmp eq", "icmp eq"),
    "!=": ("fcmp une", "icmp ne", "icmp ne"),
}
_OPERATORS: dict[str, _Spellings] = {
    "+": ("fadd", "add", "add"),
    "-": ("fsub", "sub", "sub"),
    "*": ("fmul", "mul", "mul"),
    "/": ("fdiv", "sdiv", "udiv"),
    "%": ("frem", "srem", "urem"),
    "&": (None, "and", "and"),
    "|": (None, "or", "or"),
    "^": (None, "xor", "xor"),
    "<<": (None, "shl", "shl"),
    ">>": (None, "ashr", "lshr"),
    **_COMPARISONS,
}
_REDUCTIONS: dict[str, _Spellings] = {
    "sum": ("fadd", "add", "add"),
    "product": ("fmul", "mul", "mul"),
    "max": ("fmaximum", "smax", "umax"),
    "min": ("fminimum", "smin", "umin"),
}


def _choose(spellings: _Spellings, dtype: DType) -> str | None:
    return spellings[0 if is_float(dtype) else 1 if dtype.kind == "i" else 2]


def _forward(symbol: str) -> Callable[[Value, ValueLike], Value]:
    return lambda self, other: _binary(self.body, symbol, self, other)


def _reflected(symbol: str) -> Callable[[Value, ValueLike], Value]:
    return lambda self, other: _binary(self.body, symbol, other, self)


def _binary(body: Body, symbol: str, left: ValueLike, right: ValueLike) -> Value:
    lhs, rhs = unify(body, symbol, left, right)
    opcode = _choose(_OPERATORS[symbol], lhs.dtype)
    if opcode is None:
        raise InvalidTypeError(
            f"{symbol} needs integers, not {lhs.type} and {rhs.type}"
        )
    head, space, predicate = opcode.partition(" ")
    result = with_dtype(lhs.type, BOOL) if symbol in _COMPARISONS else lhs.type
    text = f"{head}{lhs.flags}{space}{predicate} {lhs.ir}, {rhs.ref}"
    return lhs.body.emit(Value, result, text, lhs, rhs)


class Value(Operand):
    """A scalar or a matrix. Operators mean what LLVM's instructions do."""

    __slots__ = ()

    @property
    def shape(self) -> tuple[int, ...]:
        """(rows, cols), or () for a scalar."""
        type_ = self.type
        return (type_.rows, type_.cols) if isinstance(type_, Matrix) else ()

    @property
    def size(self) -> int:
        type_ = self.type
        return type_.rows * type_.cols if isinstance(type_, Matrix) else 1

    @property
    def flags(self) -> str:
        """The fast-math flags that an instruction on this value gets now."""
        return self.body.flags if is_float(self.dtype) else ""

    __add__, __radd__ = _forward("+"), _reflected("+")
    __sub__, __rsub__ = _forward("-"), _reflected("-")
    __mul__, __rmul__ = _forward("*"), _reflected("*")
    __truediv__, __rtruediv__ = _forward("/"), _reflected("/")
    __mod__, __rmod__ = _forward("%"), _reflected("%")
    __and__, __rand__ = _forward("&"), _reflected("&")
    __or__, __ror__ = _forward("|"), _reflected("|")
    __xor__, __rxor__ = _forward("^"), _reflected("^")
    __lshift__, __rlshift__ = _forward("<<"), _reflected("<<")
    __rshift__, __rrshift__ = _forward(">>"), _reflected(">>")
    __lt__, __le__ = _forward("<"), _forward("<=")
    __gt__, __ge__ = _forward(">"), _forward(">=")

    def __eq__(self, other: ValueLike) -> Value:  # type: ignore[override]
        return _binary(self.body, "==", self, other)

    def __ne__(self, other: ValueLike) -> Value:  # type: ignore[override]
        return _binary(self.body, "!=", self, other)

    __hash__ = Operand.__hash__

    def __neg__(self) -> Value:
        if not is_float(self.dtype):
            return 0 - self
        return self.body.emit(Value, self.type, f"fneg{self.flags} {self.ir}", self)

    def __invert__(self) -> Value:
        if is_float(self.dtype):
            raise InvalidTypeError(f"~ needs integers, not {self.type}")
        return _binary(self.body, "^", self, ~self.dtype.type(0))

    def __abs__(self) -> Value:
        if is_float(self.dtype):
            text = f"call{self.flags} {self.type.ir} @llvm.fabs({self.ir})"
            return self.body.emit(Value, self.type, text, self)
        if self.dtype.kind != "i":
            return self
        text = f"call {self.type.ir} @llvm.abs({self.ir}, i1 false)"
        return self.body.emit(Value, self.type, text, self)

    def __matmul__(self, other: ValueLike) -> Value:
        rhs = as_value(self.body, other, self.dtype)
        if self.dtype != rhs.dtype or not self.shape or not rhs.shape:
            raise InvalidTypeError(
                f"@ needs two matrices of one element type, not {self.type} "
                f"and {rhs.type}"
            )
        (rows, depth), (rhs_rows, cols) = self.shape, rhs.shape
        if depth != rhs_rows:
            raise ShapeError(
                f"cannot multiply {self.type} by {rhs.type}: {depth} columns "
                f"against {rhs_rows} rows"
            )
        result = Matrix(self.dtype, rows, cols)
        text = (
            f"call{self.flags} {result.ir} @llvm.matrix.multiply({self.ir}, {rhs.ir}, "
            f"i32 {rows}, i32 {depth}, i32 {cols})"
        )
        return self.body.emit(Value, result, text, self, rhs)

    def __rmatmul__(self, other: ValueLike) -> Value:
        return as_value(self.body, other, self.dtype) @ self

    @property
    def T(self) -> Value:
        rows, cols = self._matrix_shape("a transpose")
        text = (
            f"call{self.flags} {self.type.ir} "
            f"@llvm.matrix.transpose({self.ir}, i32 {rows}, i32 {cols})"
        )
        return self.body.emit(Value, Matrix(self.dtype, cols, rows), text, self)

    def reshape(self, rows: int, cols: int) -> Value:
        """The same lanes under another shape. It makes no instruction."""
        self._matrix_shape("reshape")
        result = Matrix(self.dtype, rows, cols)
        if rows * cols != self.size:
            raise ShapeError(f"cannot reshape {self.type} to {result}")
        return Value(self.body, result, self.ref, self.region)

    def astype(self, dtype: npt.DTypeLike) -> Value:
        """Converts each element, as a C cast does."""
        source, target = self.dtype, element_type(dtype)
        if source == target:
            return self
        if target == BOOL:
            return _binary(self.body, "!=", self, source.type(0))
        if spell(source) == spell(target):
            return self.bitcast(target)
        wider = source == BOOL or target.itemsize > source.itemsize
        if is_float(source) and is_float(target):
            if source.itemsize == target.itemsize:
                return self.astype(np.float32).astype(target)
            opcode = "fpext" if wider else "fptrunc"
        elif is_float(source):
            opcode = "fptosi" if target.kind == "i" else "fptoui"
        elif is_float(target):
            opcode = "sitofp" if source.kind == "i" else "uitofp"
        elif wider:
            opcode = "sext" if source.kind == "i" else "zext"
        else:
            opcode = "trunc"
        return self._cast(opcode, target)

    def bitcast(self, dtype: npt.DTypeLike) -> Value:
        """Reads each element's bits as another type of the same size."""
        target = element_type(dtype)
        if spell(target) == spell(self.dtype):
            result = with_dtype(self.type, target)
            return Value(self.body, result, self.ref, self.region)
        if target.itemsize != self.dtype.itemsize or BOOL in (target, self.dtype):
            raise InvalidTypeError(
                f"cannot bitcast {self.type} to {target}: the elements differ in size"
            )
        return self._cast("bitcast", target)

    def freeze(self) -> Value:
        """Replaces poison by some fixed value."""
        return self.body.emit(Value, self.type, f"freeze {self.ir}", self)

    def fence(self) -> Value:
        """Stops re-bracketing across this value, whatever the flags."""
        if not is_float(self.dtype):
            raise InvalidTypeError(f"a fence needs floats, not {self.type}")
        text = f"call {self.type.ir} @llvm.arithmetic.fence({self.ir})"
        return self.body.emit(Value, self.type, text, self)

    def splat(self, rows: int, cols: int) -> Value:
        """The matrix that has this scalar in every element."""
        if self.shape:
            raise InvalidTypeError(f"splat needs a scalar, not {self.type}")
        body, result = self.body, Matrix(self.dtype, rows, cols)
        # LLVM makes a constant lane by lane, but a zero mask all at once.
        if self.is_constant and rows * cols <= _MAX_CONSTANT_SPLAT:
            return body.literal(Value, result, literals.splat(self.dtype, self.ref))
        first = body.emit(
            Value, result, f"insertelement {result.ir} poison, {self.ir}, i64 0", self
        )
        text = (
            f"shufflevector {first.ir}, {result.ir} poison, "
            f"<{rows * cols} x i32> zeroinitializer"
        )
        return body.emit(Value, result, text, first)

    def shuffle(self, mask: npt.ArrayLike, other: Value | None = None) -> Value:
        """Picks lanes: element (r, c) of the result is lane `mask[r][c]`.

        `other`'s lanes are numbered after this value's, and -1 gives poison.
        A flat mask gives one column.
        """
        self._matrix_shape("shuffle")
        if other is not None and other.type.ir != self.type.ir:
            raise InvalidTypeError(f"cannot shuffle {self.type} with {other.type}")
        lanes = np.asarray(mask)
        if lanes.dtype.kind not in "iu" or lanes.ndim not in (1, 2) or not lanes.size:
            raise InvalidTypeError("a mask is a list or a matrix of lane numbers")
        operands = (self,) if other is None else (self, other)
        count = self.size * len(operands)
        for lane in (lanes.min(), lanes.max()):
            if not -1 <= lane < count:
                raise InvalidIndexError(
                    f"the mask names lane {lane}, but there are {count} lanes"
                )
        result = Matrix(self.dtype, len(lanes), lanes.size // len(lanes))
        second = f"{self.type.ir} poison" if other is None else other.ir
        text = f"shufflevector {self.ir}, {second}, {literals.mask(lanes.T.ravel())}"
        return self.body.emit(Value, result, text, *operands)

    def __getitem__(self, key: tuple[Index | slice, Index | slice]) -> Value:
        """`m[r, c]` is an element; with a constant slice, it is a submatrix."""
        rows, cols = self._matrix_shape("indexing")
        row, col = self._pair(key)
        if not isinstance(row, slice) and not isinstance(col, slice):
            lane = self._lane(row, col)
            text = f"extractelement {self.ir}, {lane.ir}"
            return self.body.emit(Value, Scalar(self.dtype), text, self, lane)
        picked_rows, picked_cols = self._span(row, rows), self._span(col, cols)
        return self.shuffle(picked_rows[:, None] + rows * picked_cols)

    def insert(self, key: tuple[Index, Index], element: ValueLike) -> Value:
        """A copy of this matrix with one element replaced."""
        self._matrix_shape("insert")
        new = expect(self.body, element, Scalar(self.dtype), f"a {self.type}'s element")
        lane = self._lane(*self._pair(key))
        text = f"insertelement {self.ir}, {new.ir}, {lane.ir}"
        return self.body.emit(Value, self.type, text, self, new, lane)

    def reduce(self, operation: str) -> Value:
        """The "sum", "product", "max" or "min" of all the elements."""
        self._matrix_shape("reduce")
        if operation not in _REDUCTIONS:
            raise InvalidValueError(
                f"unknown reduction {operation!r}; there are {', '.join(_REDUCTIONS)}"
            )
        name, result = _choose(_REDUCTIONS[operation], self.dtype), Scalar(self.dtype)
        start = ""
        if name in ("fadd", "fmul"):
            start = f"{constant(self.body, int(name == 'fmul'), self.dtype).ir}, "
        text = (
            f"call{self.flags} {result.ir} @llvm.vector.reduce.{name}({start}{self.ir})"
        )
        return self.body.emit(Value, result, text, self)

    def _cast(self, opcode: str, dtype: DType) -> Value:
        result = with_dtype(self.type, dtype)
        return self.body.emit(Value, result, f"{opcode} {self.ir} to {result.ir}", self)

    def _matrix_shape(self, what: str) -> tuple[int, ...]:
        if not self.shape:
            raise InvalidTypeError(f"{what} needs a matrix, not a scalar {self.type}")
        return self.shape

    def _pair(self, key: Any) -> tuple[Any, Any]:
        if not isinstance(key, tuple) or len(key) != 2:
            raise InvalidTypeError(f"a {self.type} is indexed by a row and a column")
        return key

    def _position(self, index: Any, extent: int) -> int:
        try:
            return range(extent)[operator.index(index)]
        except IndexError:
            raise InvalidIndexError(
                f"index {index} is outside the {extent} of a {self.type}"
            ) from None
        except TypeError:
            raise InvalidTypeError(f"{index!r} is not a constant integer") from None

    def _span(self, index: Any, extent: int) -> npt.NDArray[Any]:
        if not isinstance(index, slice):
            return np.array([self._position(index, extent)])
        try:
            span = np.arange(extent)[index]
        except (TypeError, ValueError):
            raise InvalidTypeError(f"{index} is not a constant slice") from None
        if not span.size:
            raise InvalidValueError(f"{index} takes nothing from a {self.type}")
        return span

    def _lane(self, row: Any, col: Any) -> Value:
        rows, cols = self.shape
        r, c = (
            as_index(self.body, index)
            if isinstance(index, Value)
            else self._position(index, extent)
            for index, extent in ((row, rows), (col, cols))
        )
        return as_value(self.body, c * rows + r, INT64)


def constant(body: Body, data: Any, dtype: npt.DTypeLike | None = None) -> Value:
    """A number, a column from a list, or a matrix from a 2-D array."""
    array = _exactly(data, None if dtype is None else element_type(dtype))
    if array.ndim > 2:
        raise InvalidValueError(f"a constant has at most two axes, not {array.shape}")
    lanes = array.T.ravel()
    if not array.ndim:
        return body.literal(Value, Scalar(array.dtype), literals.numbers(lanes)[0])
    type_ = Matrix(array.dtype, *(*array.shape, 1)[:2])
    if lanes.size <= _MAX_LITERAL_LANES:
        return body.literal(Value, type_, literals.vector(lanes))
    if literals.is_uniform(lanes):
        return constant(body, lanes[0]).splat(type_.rows, type_.cols)
    if array.dtype == BOOL:  # Lanes of one bit have no address.
        return constant(body, array.view(np.uint8)) != 0
    place = body.globals.add_data(lanes.tobytes())
    return body.emit(Value, type_, f"load {type_.ir}, ptr {place}, align 64")


def as_value(body: Body, item: ValueLike, dtype: DType | None = None) -> Value:
    """`item` as a value. Python's numbers and lists take on `dtype`."""
    if isinstance(item, Value):
        return item
    if isinstance(item, Operand):
        raise InvalidTypeError(f"a scalar or a matrix is needed, not a {item.type}")
    has_type = isinstance(item, np.ndarray | np.generic)
    return constant(body, item, None if has_type else dtype)


def as_operand(body: Body, item: Any) -> Operand:
    result = item if isinstance(item, Operand) else constant(body, item)
    body.check(result)
    return result


def as_index(body: Body, item: Index) -> Value:
    """An integer of any type as an int64."""
    value = as_value(body, item, INT64)
    if value.shape or value.dtype.kind not in "iu":
        raise InvalidTypeError(f"an integer is needed, not a {value.type}")
    return value.astype(INT64)


def expect(body: Body, item: Any, type_: Type, what: str) -> Any:
    """`item` as an operand, which must have the type that `what` needs."""
    result = item if isinstance(item, Operand) else as_value(body, item, type_.dtype)
    if result.type != type_:
        raise _mismatch(
            f"{what} needs a {type_}, not a {result.type}", type_, result.type
        )
    body.check(result)
    return result


def unify(
    body: Body, what: str, *items: ValueLike, shape: tuple[int, ...] = ()
) -> list[Value]:
    """Gives the items one type, by splatting scalars and nothing else."""
    dtype = next((item.dtype for item in items if isinstance(item, Value)), None)
    operands = [as_value(body, item, dtype) for item in items]
    widest = next((value for value in operands if value.shape), operands[0])
    for value in operands:
        if value.dtype != widest.dtype or value.shape not in ((), widest.shape):
            sides = " and ".join(str(operand.type) for operand in operands)
            raise _mismatch(f"cannot apply {what} to {sides}", value.type, widest.type)
    shape = widest.shape or shape
    return [v if v.shape == shape else v.splat(*shape) for v in operands]


def _mismatch(message: str, a: Type, b: Type) -> Exception:
    only_shapes_differ = type(a) is type(b) and a.dtype == b.dtype
    return ShapeError(message) if only_shapes_differ else InvalidTypeError(message)


def _exactly(data: Any, dtype: DType | None) -> npt.NDArray[Any]:
    """`data` as an array; to an integer type, only if that changes no number."""
    try:
        array = np.asarray(data, dtype)
        is_changed = (
            dtype is not None
            and dtype.kind in "iub"
            and not np.array_equal(array, data)
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidTypeError(
            f"{data!r} is no {dtype or 'numeric'} constant"
        ) from error
    if is_changed:
        raise InvalidTypeError(f"{data!r} is no {dtype} constant")
    return array
