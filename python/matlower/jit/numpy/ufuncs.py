"""Element-wise calls: NumPy's promotion and broadcasting around the graph's functions."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from matlower.builder.types import BOOL, FLOAT64, INT64, DType, is_float, working_type
from matlower.errors import InvalidValueError
from matlower.jit.flow.paths import check
from matlower.jit.graph import integers
from matlower.jit.graph.functions import COMPARISONS, FUNCTIONS
from matlower.jit.graph.graph import known
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.numpy.conversion import (
    as_array,
    broadcast,
    constant,
    element_type,
    node_of,
    operand,
    order_of,
    stand_in,
)
from matlower.jit.numpy.dispatch import name_of
from matlower.jit.trace.array import array, value
from matlower.jit.trace.context import current, need, refuse
from matlower.jit.trace.values import (
    HANDLERS,
    Traced,
    call,
    handles,
    nodes_of,
    python_type,
)

# Up to this power, repeated products lose under 4 units in the last place.
_MAX_PRODUCT_POWER = 8
_HALVES = (-1.5, -0.5, 1.5, 2.5)
# Functions in terms of others. They get arrays of one shape, in the types of NumPy's loop.
COMPOSITES: dict[str, Callable[..., Any]] = {}
# These get 16-bit floats as they are, and not as float32.
_KEEP_TYPES: set[str] = set()


def composite(
    *names: str, keeps_types: bool = False
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    _KEEP_TYPES.update(names if keeps_types else ())

    def register(function: Callable[..., Any]) -> Callable[..., Any]:
        COMPOSITES.update(dict.fromkeys(names, function))
        return function

    return register


def primitive(name: str) -> Callable[..., Any]:
    """One of the graph's functions that NumPy lacks, for operands of one type and shape."""
    return lambda *xs: value(current().graph.map(name, *map(node_of, xs)))


@handles(np.ufunc)
def _ufunc(ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
    if method == "outer":
        a, b = map(as_array, inputs)
        return call(ufunc, a[(..., *[None] * b.ndim)], b, **options)
    if method != "__call__":
        handler = HANDLERS.get((ufunc, method)) or HANDLERS.get((np.ufunc, method))
        if handler is None:
            return NotImplemented
        return (
            handler(*inputs, **options)
            if (ufunc, method) in HANDLERS
            else handler(ufunc, *inputs, **options)
        )
    for option in options.keys() - {"dtype", "casting", "subok"}:
        if option != "where" or options[option] is not True:
            advice = " without out=: use np.where" if option == "where" else ""
            refuse(
                f"{name_of(ufunc)}'s {option}= is not supported{advice}",
                *nodes_of(inputs),
            )
    return call_ufunc(
        ufunc,
        *inputs,
        dtype=options.get("dtype"),
        casting=options.get("casting", "same_kind"),
    )


@functools.lru_cache(4096)
def _resolve(
    ufunc: np.ufunc, kinds: tuple[Any, ...], dtype: Any, casting: Any
) -> tuple[DType, ...]:
    given = (*(kind[0] for kind in kinds), *[None] * ufunc.nout)
    if dtype is None:
        return ufunc.resolve_dtypes(given, casting=casting)
    signature = (None,) * ufunc.nin + (dtype,) * ufunc.nout
    return ufunc.resolve_dtypes(given, signature=signature, casting=casting)


def loop_types(
    ufunc: np.ufunc,
    operands: Sequence[Any],
    dtype: Any = None,
    casting: str = "same_kind",
) -> list[DType]:
    """The types of the inputs and the results of the loop that NumPy would run."""
    kinds = [python_type(item) or item.dtype for item in operands]
    # A dtype equals the Python type that it comes from, so each is kept with its own type.
    keys = tuple((BOOL if kind is bool else kind, type(kind)) for kind in kinds)
    found = _resolve(ufunc, keys, None if dtype is None else np.dtype(dtype), casting)
    # NumPy compares integers with Python's in no fixed type.
    return [INT64 if type_.kind == "O" else element_type(type_) for type_ in found]


def call_ufunc(
    ufunc: np.ufunc, *inputs: Any, dtype: Any = None, casting: str = "same_kind"
) -> Any:
    graph, name = current().graph, ufunc.__name__
    if getattr(np, name, None) is not ufunc:
        name = name_of(ufunc)
    if name not in FUNCTIONS and name not in COMPOSITES:
        return NotImplemented
    operands = [operand(item) for item in inputs]
    if all(map(python_type, operands)) and name not in COMPARISONS:
        operands = [as_array(item) for item in operands]
    found = loop_types(ufunc, operands, dtype, casting)
    types, results = found[: ufunc.nin], found[ufunc.nin :]
    if name in COMPARISONS and all(type_.kind in "iu" for type_ in types):
        operands, types = _exact_comparison(operands, types)
    if name == "power":
        operands[1] = _small_exponent(operands[1])
    nodes = broadcast(
        [node_of(item, type_) for item, type_ in zip(operands, types, strict=True)]
    )
    order = order_of(*operands)
    if name == "power":
        return value(power(*nodes), order)
    if name not in COMPOSITES:
        return value(graph.map(name, *nodes, dtype=results[0]), order)
    if name not in _KEEP_TYPES:
        nodes = [graph.cast(node, working_type(node.dtype)) for node in nodes]
    with np.errstate(all="ignore"):
        made = COMPOSITES[name](*map(array, nodes))
    parts = [
        value(node_of(part, type_), order)
        for part, type_ in zip(made if ufunc.nout > 1 else [made], results, strict=True)
    ]
    return tuple(parts) if ufunc.nout > 1 else parts[0]


def _exact_comparison(
    operands: list[Any], types: list[DType]
) -> tuple[list[Any], list[DType]]:
    """A Python integer compares by its value, even outside the other's type."""
    for side, item in enumerate(operands):
        if python_type(item) is not int:
            continue
        low, high = integers.limits(types[side])
        if isinstance(item, Traced):
            other = types[1 - side]
            types = [INT64, INT64]
            types[1 - side] = other if other == np.uint64 else INT64
        elif not low <= item <= high:
            operands[side] = float("inf" if item > 0 else "-inf")
            types = [FLOAT64] * 2
    return operands, types


def _small_exponent(exponent: Any) -> Any:
    """A small Python integer is compiled in, since products are far quicker than pow."""
    if python_type(exponent) is not int or not isinstance(exponent, Traced):
        return exponent
    (node,), inputs = exponent.nodes(), current().inputs
    is_small = (
        node.op is Op.INPUT
        and inputs[node.detail].can_bake
        and inputs[node.detail].example in range(-1, _MAX_PRODUCT_POWER + 1)
    )
    return int(need(node, "")) if is_small else exponent


def power(base: Node, exponent: Node) -> Node:
    graph, data = current().graph, known(exponent)
    is_one_number = (
        data is not None
        and data.size > 0
        and not any(data.strides[i] for i in range(data.ndim) if data.shape[i] > 1)
    )
    number: Any = data.flat[0].item() if data is not None and is_one_number else None
    x = graph.cast(base, working_type(base.dtype))
    if not is_float(base.dtype):
        negative = graph.compare("less", exponent, 0)
        check(
            graph.reduce("maximum", negative, range(len(negative.shape)))
            if negative.size
            else graph.constant(False),
            InvalidValueError,
            "Integers to negative integer powers are not allowed.",
        )
        return (
            _integer_power(base, exponent)
            if number is None
            else repeated_product(base, int(number))
        )
    if number == 0.5:
        result = graph.map("sqrt", x)
    elif number == -1:
        result = graph.map("divide", graph.full(x.shape, 1, x.dtype), x)
    elif number in range(3 if graph.math == "strict" else _MAX_PRODUCT_POWER + 1):
        result = repeated_product(x, int(number))
    elif graph.math != "strict" and number in _HALVES:
        result = _half_power(x, number)
    else:
        return graph.map("power", base, exponent)
    return graph.cast(result, base.dtype)


def _half_power(x: Node, exponent: float) -> Node:
    """By a square root, and factors that overflow no sooner than the result does."""
    graph = current().graph
    # These powers are real for -inf, and positive for -0.
    is_real = graph.map(
        "logical_or", graph.compare("equal", x, -np.inf), graph.compare("equal", x, 0)
    )
    x = graph.select(is_real, graph.map("absolute", x), x)
    result = graph.map("sqrt", x)
    if exponent == -0.5:
        return graph.map("divide", graph.full(x.shape, 1, x.dtype), result)
    if exponent > 0:
        return graph.map("multiply", repeated_product(x, int(exponent)), result)
    reciprocal = graph.map("divide", graph.full(x.shape, 1, x.dtype), x)
    return graph.map("divide", reciprocal, result)


def repeated_product(x: Node, count: int) -> Node:
    graph = current().graph
    result = x if count else graph.full(x.shape, 1, x.dtype)
    for bit in f"{count:b}"[1:]:
        result = graph.map("multiply", result, result)
        result = graph.map("multiply", result, x) if bit == "1" else result
    return result


def _integer_power(base: Node, exponent: Node) -> Node:
    graph = current().graph
    result = graph.full(base.shape, 1, base.dtype)
    for bit in range(integers.bounds(exponent)[1].bit_length()):
        is_set = graph.cast(
            graph.map(
                "bitwise_and", exponent, graph.full(base.shape, 1 << bit, base.dtype)
            ),
            BOOL,
        )
        result = graph.select(is_set, graph.map("multiply", result, base), result)
        base = graph.map("multiply", base, base)
    return result


@handles(np.where)
def where(condition: Any, *choices: Any) -> Any:
    if not choices:
        return call(np.nonzero, condition)
    if len(choices) != 2:
        raise InvalidValueError("either both or neither of x and y should be given")
    graph, operands = current().graph, [operand(choice) for choice in choices]
    dtype = element_type(np.where(True, *map(stand_in, operands)).dtype)
    # Unlike a ufunc, np.where lets a Python integer wrap.
    sides = [
        graph.cast(node_of(item), dtype) if dtype.kind in "iu" else node_of(item, dtype)
        for item in operands
    ]
    test, a, b = broadcast([node_of(condition, BOOL), *sides])
    return array(graph.select(test, a, b), order_of(condition, *operands))


@handles(np.clip)
def _clip(
    a: Any, a_min: Any = None, a_max: Any = None, *, min: Any = None, max: Any = None
) -> Any:
    result = call(np.asarray, a)
    given = (a_min if min is None else min, a_max if max is None else max)
    bounds = [None if bound is None else operand(bound) for bound in given]
    samples = [None if bound is None else stand_in(bound) for bound in bounds]
    dtype = np.clip(stand_in(result), *samples).dtype
    limits = integers.limits(result.dtype) if result.dtype.kind in "iu" else None
    result = result.astype(dtype)
    for bound, ufunc in zip(bounds, (np.maximum, np.minimum), strict=True):
        if bound is not None and limits is not None and python_type(bound) is int:
            # A Python integer beyond the type's own bound changes nothing.
            widest = limits[ufunc is np.minimum]
            if not isinstance(bound, Traced):
                bound = sorted((bound, widest))[ufunc is np.maximum]
            elif widest < 2**63:
                bound = call(ufunc, bound, widest).item()
        if bound is not None:
            result = call(ufunc, result, bound, dtype=dtype, casting="unsafe")
    return result if result.ndim else result[()]


@handles(np.round, np.around)
def _round(a: Any, decimals: int = 0) -> Any:
    x, digits = call(np.asarray, a), constant(decimals)
    if x.dtype.kind in "iu" and digits >= 0:
        return call(np.positive, x)
    if digits == 0:
        return call(np.rint, x)
    if x.dtype == BOOL:
        return NotImplemented
    scale = 10.0 ** abs(digits)
    rounded = (
        call(np.rint, x * scale) / scale
        if digits > 0
        else call(np.rint, x / scale) * scale
    )
    return rounded.astype(x.dtype)


COMPOSITES |= {
    "positive": lambda x: x,
    "conjugate": lambda x: x,
    "fabs": abs,
    "square": lambda x: x * x,
    "float_power": np.power,
    "divmod": lambda a, b: (a // b, a % b),
    "heaviside": lambda x, half: np.where(
        x == 0, half, np.where(np.isnan(x), x, x > 0)
    ),
    "signbit": lambda x: np.copysign(1, x) < 0,
    "modf": lambda x: (
        np.copysign(np.where(np.isinf(x), 0, x - np.trunc(x)), x),
        np.trunc(x),
    ),
    **dict.fromkeys(("deg2rad", "radians"), lambda x: x * (math.pi / 180)),
    **dict.fromkeys(("rad2deg", "degrees"), lambda x: x * (180 / math.pi)),
}


@composite("reciprocal")
def _reciprocal(x: Any) -> Any:
    return 1 / x if is_float(x.dtype) else x * (abs(x) == 1)


def _add_logarithms(power_of: np.ufunc, scale: float) -> Callable[[Any, Any], Any]:
    def add(a: Any, b: Any) -> Any:
        gap = np.where(a == b, 0, -abs(a - b))  # Equal infinities have no difference.
        return np.maximum(a, b) + np.log1p(power_of(gap)) * scale

    return add


COMPOSITES["logaddexp"] = _add_logarithms(np.exp, 1)
COMPOSITES["logaddexp2"] = _add_logarithms(np.exp2, 1 / math.log(2))
COMPOSITES["lcm"] = lambda a, b: abs(a) // np.gcd(a, b) * abs(b)
