"""Calls of the operations that matlower adds to LLVM's: views and factorisations."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple, TypeAlias

from matlower import _native
from matlower.builder.body import Operand
from matlower.builder.types import FLOAT32, FLOAT64, INT32, DType, Matrix, Scalar, Type
from matlower.builder.values import Value
from matlower.errors import InvalidIndexError, InvalidTypeError, ShapeError

# The extent and the step of each axis, in lanes. The fastest axis comes first.
Axes: TypeAlias = Sequence[tuple[int, int]]


def call_pure(name: str, result: Type, *operands: Value, constants: str = "") -> Value:
    """Calls a declared function that touches no memory. `constants` are int64s."""
    body = operands[0].body
    types = [operand.type.ir for operand in operands] + ["i64"] * constants.count("i64")
    body.globals.declare(
        f"{result.ir} @{name}({', '.join(types)}) nounwind willreturn memory(none)"
    )
    listed = ", ".join(operand.ir for operand in operands)
    flags = operands[0].flags if result.ir == operands[0].type.ir else ""
    text = f"call{flags} {result.ir} @{name}({listed}{constants})"
    return body.emit(Value, result, text, *operands)


def mangled(value: Value | Type) -> str:
    """A type as the names of overloaded functions spell it, such as v6f64."""
    type_ = value.type if isinstance(value, Value) else value
    element = Scalar(type_.dtype).ir
    element = {"half": "f16", "float": "f32", "double": "f64"}.get(element, element)
    is_matrix = isinstance(type_, Matrix)
    return f"v{type_.rows * type_.cols}{element}" if is_matrix else element  # type: ignore[attr-defined]


def _lanes(whole: Value, offset: int, axes: Axes) -> tuple[Matrix, str]:
    if not whole.shape:
        raise InvalidTypeError(f"a view needs a matrix, not a scalar {whole.type}")
    reaches = [(extent - 1) * step for extent, step in axes]
    for lane in (offset + sum(f(reach, 0) for reach in reaches) for f in (min, max)):
        if not 0 <= lane < whole.size:
            raise InvalidIndexError(
                f"the view names lane {lane}, but there are {whole.size} lanes"
            )
    part = Matrix(whole.dtype, axes[0][0], math.prod(extent for extent, _ in axes[1:]))
    numbers = [offset, *(number for axis in axes for number in axis)]
    return part, "".join(f", i64 {number}" for number in numbers)


def view(whole: Value, offset: int, axes: Axes) -> Value:
    part, constants = _lanes(whole, offset, axes)
    name = f"matlower.view.{mangled(part)}.{mangled(whole)}.{len(axes)}"
    with whole.body.fast_math():
        return call_pure(name, part, whole, constants=constants)


def update(whole: Value, part: Value, offset: int, axes: Axes) -> Value:
    wanted, constants = _lanes(whole, offset, axes)
    if wanted.ir != part.type.ir:
        raise ShapeError(f"the update needs a {wanted}, not a {part.type}")
    name = f"matlower.update.{mangled(whole)}.{mangled(part)}.{len(axes)}"
    with whole.body.fast_math():
        return call_pure(name, whole.type, whole, part, constants=constants)


class LinalgSignature(NamedTuple):
    """What cc/ir/linalg_ops.h gives an operation. Shapes are the mathematics'."""

    callee: str
    operands: dict[str, tuple[DType, tuple[int, ...]]]
    results: dict[str, tuple[DType, tuple[int, ...]]]


@functools.lru_cache(1024)
def linalg_signature(
    name: str, dtype: DType, sizes: tuple[int, ...], options: tuple[str, ...]
) -> LinalgSignature:
    """`sizes` are the first operand's rows and columns, then any right-hand sides."""
    if dtype not in (FLOAT32, FLOAT64):
        raise InvalidTypeError(f"{name} needs float32 or float64, not {dtype}")
    spelled = [name, f"f{8 * dtype.itemsize}", "x".join(map(str, sizes)), *options]
    callee, *sides = _native.linalg_signature(".".join(["matlower", *spelled]))
    operands, results = (
        {
            port: (INT32 if is_pivots else dtype, shape)
            for port, shape, is_pivots in side
        }
        for side in sides
    )
    return LinalgSignature(callee, operands, results | {"status": (INT32, ())})


class LinalgResults:
    """The results of a factorisation, by position or by name. The last is `status`.

    One that is never taken is not computed.
    """

    def __init__(self, name: str, operands: Sequence[Value], options: Sequence[str]):
        if not operands or not all(operand.shape for operand in operands):
            raise InvalidTypeError(f"{name} needs matrices")
        # A row-major operand is held as its transpose.
        self._order = -1 if "row_major" in options else 1
        first, *others = (operand.shape[:: self._order] for operand in operands)
        sizes = (*first, others[-1][1]) if others else first
        signature = linalg_signature(name, operands[0].dtype, sizes, tuple(options))
        wanted = [self._type(*port) for port in signature.operands.values()]
        if [type_.ir for type_ in wanted] != [value.type.ir for value in operands]:
            raise ShapeError(
                f"{name} needs {' and '.join(map(str, wanted))}, "
                f"not {' and '.join(str(value.type) for value in operands)}"
            )
        self._types = {
            key: self._type(*port) for key, port in signature.results.items()
        }
        fields = Type()
        fields.dtype = operands[0].dtype
        fields.ir = f"{{{', '.join(type_.ir for type_ in self._types.values())}}}"
        self._call: Operand = call_pure(signature.callee, fields, *operands)

    def __getitem__(self, key: int | str) -> Value:
        names = list(self._types)
        if key not in names and key not in range(-len(names), len(names)):
            raise InvalidIndexError(f"no result {key!r}; there are {', '.join(names)}")
        name = key if isinstance(key, str) else names[key]
        text = f"extractvalue {self._call.ir}, {names.index(name)}"
        return self._call.body.emit(Value, self._types[name], text, self._call)

    def __iter__(self) -> Iterator[Value]:
        return (self[name] for name in self._types)

    def _type(self, dtype: DType, shape: tuple[int, ...]) -> Type:
        return Matrix(dtype, *shape[:: self._order]) if shape else Scalar(dtype)
