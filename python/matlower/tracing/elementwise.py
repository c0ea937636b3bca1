"""Element-wise calls: NumPy's promotion and broadcasting around the lane functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from matlower.builder import Value
from matlower.builder.types import (
    BOOL,
    INT64,
    DType,
    check_size,
    element_type,
    is_float,
)
from matlower.errors import InvalidTypeError, InvalidValueError, ShapeError
from matlower.tracing.array import (
    HANDLERS,
    Array,
    arrays_in,
    as_array,
    evaluate,
    handles,
    python_type,
    sources_of,
)
from matlower.tracing.casts import cast, convert, working_type
from matlower.tracing.context import current, refuse
from matlower.tracing.lane_functions import COMPARISONS, LANE_FUNCTIONS
from matlower.tracing.storage import Shape, shaped

# Up to this power, repeated products lose under 4 units in the last place.
_MAX_PRODUCT_POWER = 8


def operand(item: Any) -> Any:
    """An Array, unless `item` is a Python number, whose type is still open."""
    return item if python_type(item) else as_array(item)


def stand_in(item: Any) -> Any:
    """Something small that NumPy promotes as it would `item`."""
    kind = python_type(item)
    if kind is None:
        return np.ones(1, item.dtype)
    return kind(1) if isinstance(item, Array) else item


def apply(
    function: Callable[..., Value], arrays: Sequence[Array], dtype: DType
) -> Array:
    """Broadcasts the arrays, and makes an array of `dtype` of `function`'s lanes."""
    shape = _broadcast_shape(arrays)
    if 0 in shape:
        return Array.of_known(np.empty(shape, dtype))
    return Array.of(cast(function(*(_spread(a, shape) for a in arrays)), dtype), shape)


def _broadcast_shape(arrays: Sequence[Array]) -> Shape:
    shapes = [array.shape for array in arrays]
    if len(set(shapes) - {()}) <= 1:
        return max(shapes)
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        listed = " and ".join(map(str, shapes))
        raise ShapeError(f"shapes {listed} do not broadcast together") from None
    check_size(int(np.prod(shape)), shape)
    return shape


def _spread(array: Array, shape: Shape) -> Value:
    if array.shape != shape and array.size == 1:
        return shaped(shaped(array.value(), ()), shape)
    if array.shape != shape:
        array = Array(array.storage, np.broadcast_to(array.numbered(), shape))
    return array.value()


@handles(np.ufunc)
def _ufunc(
    ufunc: np.ufunc, method: str, *inputs: Any, out: Any = None, **options: Any
) -> Any:
    if method == "at":
        refuse(f"np.{ufunc.__name__}.at is not supported", sources_of(inputs))
    if "where" in options and out is not None:
        refuse("where= is not supported: use np.where", sources_of(inputs))
    if all(array.is_known for array in arrays_in(inputs)):
        result = evaluate(getattr(ufunc, method), inputs, options)
    else:
        result = _trace_ufunc(ufunc, method, inputs, options)
    if out is None:
        return result
    result, target = as_array(result), out[0]
    if not np.can_cast(result.dtype, target.dtype, options.get("casting", "same_kind")):
        raise InvalidTypeError(
            f"cannot write {ufunc.__name__}'s {result.dtype} result to a {target.dtype} array"
        )
    if _broadcast_shape((result, target)) != target.shape:
        raise ShapeError(
            f"cannot write a result of shape {result.shape} to {target.shape}"
        )
    if isinstance(target, Array):
        target[...] = result
    else:
        target[...] = result.require_known(
            "a traced value cannot be written to a real NumPy array: start from "
            "np.zeros, np.eye or np.array, or write `a = a + b`"
        )
    return target


def _trace_ufunc(
    ufunc: np.ufunc, method: str, inputs: Any, options: dict[str, Any]
) -> Any:
    name = f"np.{ufunc.__name__}" + ("" if method == "__call__" else f".{method}")
    if method == "reduce" and (ufunc, method) in HANDLERS:
        allowed, handler = {"axis", "dtype", "keepdims"}, HANDLERS[ufunc, method]
        options = {"axis": 0, **options}
    elif method == "__call__" and ufunc in HANDLERS:
        allowed, handler = {"dtype"}, HANDLERS[ufunc]
    elif method in ("__call__", "outer") and ufunc in LANE_FUNCTIONS:
        allowed, handler = (
            {"dtype"},
            lambda *args, **kwargs: call_ufunc(ufunc, *args, **kwargs),
        )
        if method == "outer":
            a, b = map(as_array, inputs)
            inputs = a.reshape(a.shape + (1,) * b.ndim), b
    else:
        refuse(f"{name} is not supported", sources_of(inputs))
    for option in options.keys() - allowed:
        refuse(f"{name}'s {option}= is not supported", sources_of(inputs))
    return handler(*inputs, **options)


def loop_types(ufunc: np.ufunc, operands: Sequence[Any], dtype: Any) -> list[DType]:
    """The types of the inputs and the result of the loop that NumPy would run."""
    kinds = [python_type(item) or item.dtype for item in operands]
    given = (*(BOOL if kind is bool else kind for kind in kinds), None)
    if dtype is None:
        found = ufunc.resolve_dtypes(given)
    else:
        signature = (None,) * ufunc.nin + (np.dtype(dtype),)
        found = ufunc.resolve_dtypes(given, signature=signature)
    # NumPy compares integers with Python's in no fixed type.
    return [INT64 if type_.kind == "O" else element_type(type_) for type_ in found]


def call_ufunc(ufunc: np.ufunc, *inputs: Any, dtype: Any = None) -> Array:
    operands = [operand(item) for item in inputs]
    *types, result_type = loop_types(ufunc, operands, dtype)
    function = LANE_FUNCTIONS[ufunc]
    if ufunc in COMPARISONS and all(type_.kind in "iu" for type_ in types):
        operands, types = _exact_comparison(operands, types)
    elif ufunc is np.power and (special := _power(operands[1], types[1])):
        function, operands, types = special, operands[:1], types[:1]
    elif ufunc is np.reciprocal and not is_float(result_type):
        refuse("np.reciprocal of integers is not supported", sources_of(operands))
    arrays = [
        convert(convert(item, type_), working_type(type_))
        for item, type_ in zip(operands, types, strict=True)
    ]
    return apply(function, arrays, result_type)


def _exact_comparison(
    operands: list[Any], types: list[DType]
) -> tuple[list[Any], list[DType]]:
    """A Python integer compares by its value, even outside the other's type."""
    for side, item in enumerate(operands):
        if python_type(item) is not int:
            continue
        limits = np.iinfo(types[side])
        if isinstance(item, Array):
            other = types[1 - side]
            types = [INT64, INT64]
            types[1 - side] = other if other == np.uint64 else INT64
        elif not limits.min <= item <= limits.max:
            operands[side] = float("inf" if item > 0 else "-inf")
            types = [np.dtype(np.float64)] * 2
    return operands, types


def _power(exponent: Any, dtype: DType) -> Callable[[Value], Value] | None:
    """x ** exponent without the C library, where there is a way."""
    array = as_array(exponent)
    if not array.is_known or array.shape:
        is_captured_int = python_type(exponent) is int and current().is_captured(
            array.sources
        )
        if is_captured_int or not is_float(dtype):
            refuse("an integer's exponent must be one constant", array.sources)
        return None
    power = convert(exponent, dtype).known().item()
    if is_float(dtype):
        if power in (0.5, -1):
            return LANE_FUNCTIONS[np.sqrt if power > 0 else np.reciprocal]
        if power not in range(
            _MAX_PRODUCT_POWER + 1 if current().math.sum_flags else 3
        ):
            return None
    elif power < 0:
        raise InvalidValueError("integers cannot be raised to negative powers")
    return lambda x: repeated_product(x, int(power))


def repeated_product(x: Value, power: int) -> Value:
    if power == 0:
        one = x.function.constant(1, x.dtype)
        return one.splat(*x.shape) if x.shape else one
    result = x
    for bit in f"{power:b}"[1:]:
        result = result * result * x if bit == "1" else result * result
    return result


def _select(condition: Value, a: Value, b: Value) -> Value:
    if working_type(a.dtype) == a.dtype:
        return a.function.select(condition, a, b)
    # As floats, LLVM would widen these and round them back with a library call.
    return _select(condition, a.bitcast(np.uint16), b.bitcast(np.uint16)).bitcast(
        a.dtype
    )


@handles(np.where)
def where(condition: Any, *choices: Any) -> Array:
    if len(choices) != 2:
        refuse(
            "np.where needs both choices: the indices have no fixed size",
            sources_of(condition),
        )
    operands = [operand(choice) for choice in choices]
    dtype = np.where(True, *map(stand_in, operands)).dtype
    # Unlike a ufunc, np.where lets a Python integer wrap.
    arrays = [convert(as_array(item), dtype) for item in operands]
    return apply(_select, [convert(as_array(condition), BOOL), *arrays], dtype)


@handles(np.clip)
def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    result = as_array(a)
    given = (a_min if min is None else min, a_max if max is None else max)
    bounds = [None if bound is None else operand(bound) for bound in given]
    samples = [None if bound is None else stand_in(bound) for bound in bounds]
    dtype = np.clip(stand_in(result), *samples).dtype
    limits = np.iinfo(result.dtype) if result.dtype.kind in "iu" else None
    result = convert(result, dtype).copy()
    for bound, ufunc in zip(bounds, (np.maximum, np.minimum), strict=True):
        if bound is not None and limits is not None and python_type(bound) is int:
            # A Python integer beyond the type's own bound changes nothing.
            widest = limits.min if ufunc is np.maximum else limits.max
            if not isinstance(bound, Array):
                bound = sorted((bound, widest))[ufunc is np.maximum]
            elif widest < 2**63:
                bound = Array.of(call_ufunc(ufunc, bound, widest).value(), (), int)
        if bound is not None:
            result = call_ufunc(ufunc, result, convert(bound, dtype))
    return result


@handles(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Array:
    if decimals != 0:
        refuse("np.round's decimals= is not supported", sources_of(a))
    array = as_array(a)
    result: Array = (
        array.copy() if array.dtype.kind in "iu" else call_ufunc(np.rint, array)
    )
    return result


@handles(np.astype, shares=True)
def _astype(x: Any, dtype: Any, /, *, copy: bool = True) -> Any:
    array = as_array(x)
    result = convert(array, element_type(dtype))
    return result.copy() if copy and result is array else result
