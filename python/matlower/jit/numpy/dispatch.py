"""Decides what a call of a library's function does while a function is traced."""

from __future__ import annotations

import operator
import sys
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from matlower.builder.types import BOOL, is_supported
from matlower.errors import Error, InvalidTypeError, ShapeError, SizeError
from matlower.jit.flow.paths import distribute
from matlower.jit.numpy.conversion import as_array, as_ndarray, constant, unwrapped
from matlower.jit.numpy.rehearsal import conformed, is_foreign, rehearse
from matlower.jit.trace.array import C_ORDER, Ndarray, TracedArray, array
from matlower.jit.trace.context import Refusal, current, here, refuse
from matlower.jit.trace.either import TracedEither
from matlower.jit.trace.values import (
    ALWAYS_HANDLED,
    HANDLERS,
    NumpyValue,
    Traced,
    TracedScalar,
    call,
    handles,
    is_a,
    nodes_of,
    python_type,
    traced_in,
)

# Handlers for these go by name, so that SciPy is never imported for them.
_OPTIONAL_MODULES = ("scipy.linalg", "scipy.special")
# Tries a call on values that its handler doesn't take, or returns NotImplemented.
SPECIAL_OPERANDS: dict[type, Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]] = {}


def name_of(function: Any) -> str:
    if isinstance(getattr(function, "__self__", None), np.ufunc):
        return f"{name_of(function.__self__)}.{function.__name__}"
    if hasattr(function, "qualified_name"):
        return str(function.qualified_name)
    name = getattr(function, "__name__", type(function).__name__)
    for module in ("numpy", "numpy.linalg", "numpy.ma", "math", *_OPTIONAL_MODULES):
        if vars(sys.modules.get(module, sys)).get(name) is function:
            return f"{module.replace('numpy', 'np')}.{name}"
    return f"{getattr(function, '__module__', None) or 'np'}.{name}".replace(
        "numpy", "np", 1
    )


def handler_of(function: Any) -> Callable[..., Any] | None:
    handler = HANDLERS.get(function)
    if handler is None and isinstance(
        getattr(function, "__self__", function), np.ufunc
    ):
        ufunc = getattr(function, "__self__", function)
        method = "__call__" if ufunc is function else function.__name__
        return lambda *args, **kwargs: HANDLERS[np.ufunc](
            ufunc, method, *args, **kwargs
        )
    return handler or HANDLERS.get(name_of(function))


def adopt(result: Any) -> Any:
    """What NumPy has made, with arrays that traced values can be written to."""
    if type(result) is np.ndarray and is_supported(result.dtype):
        return array(
            current().graph.constant(result),
            C_ORDER if result.flags.c_contiguous else None,
        )
    if type(result) in (list, tuple) or (
        is_a(result, tuple) and hasattr(result, "_fields")
    ):
        return getattr(result, "_make", type(result))(map(adopt, result))
    return result


def evaluate(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Lets the library do a call whose arrays are all known."""
    try:
        result = function(
            *map(constant, args),
            **{name: constant(value) for name, value in kwargs.items()},
        )
    except ValueError as error:
        if "read-only" not in str(error):
            raise
        refuse(f"{name_of(function)} writes to an array in a way that is not supported")
    inputs = [
        item
        for item in traced_in((args, tuple(kwargs.values())))
        if isinstance(item, TracedArray)
    ]
    adopted = adopt(result)
    pairs = (
        zip(result, adopted) if type(result) in (list, tuple) else [(result, adopted)]
    )
    for data, made in pairs:
        # The inputs were read-only, so a result that is too may be a view of one.
        for source in (
            inputs if isinstance(made, TracedArray) and not data.flags.writeable else ()
        ):
            made.storage.may_overlap(source.storage)
    return adopted


def _has_cases(items: Iterable[Any]) -> bool:
    return any(isinstance(item, TracedEither) for item in items)


def _over_cases(
    function: Callable[..., Any], items: tuple[Any, ...], *, is_pure: bool
) -> Any:
    """Calls the function for each case of the first item that has cases."""
    at = next(i for i, item in enumerate(items) if isinstance(item, TracedEither))
    return distribute(
        items[at],
        lambda case: function(*items[:at], case, *items[at + 1 :]),
        is_pure=is_pure,
    )


@handles(call)
def _call(function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    if _has_cases(args) or _has_cases(kwargs.values()):

        def with_cases(*given: Any) -> Any:
            return _call(
                function, given[: len(args)], dict(zip(kwargs, given[len(args) :]))
            )

        return _over_cases(with_cases, (*args, *kwargs.values()), is_pure=True)
    if isinstance(function, np.ufunc) and len(args) > function.nin:
        args, kwargs = args[: function.nin], kwargs | {"out": args[function.nin :]}
    if "out" in kwargs:
        kwargs = dict(kwargs)
        if (out := kwargs.pop("out")) is not None:
            return _call_into(
                function, args, kwargs, out if isinstance(out, tuple) else (out,)
            )
    values = list(traced_in((args, tuple(kwargs.values()))))
    is_always = function in ALWAYS_HANDLED or getattr(function, "__name__", "") == "at"
    if not is_always and all(value.is_known for value in values):
        return evaluate(function, args, kwargs)
    try:
        result = _trace(function, args, kwargs, values)
    except SizeError as error:  # NumPy would go on, so no `except` may catch this.
        current().stop(Refusal(f"{error}{here()}", SizeError))
    except Exception as error:
        if not isinstance(error, Error):
            _refuse_if_foreign(error, function, args, kwargs)
        raise
    if str(getattr(function, "__module__", "")).startswith("scipy.linalg"):
        result = conformed(result, function, args, kwargs)
    if not is_always and isinstance(result, NumpyValue) and result.dtype != BOOL:
        _refuse_if_errors_raise(function)
    return result


def _trace(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], values: list[Traced]
) -> Any:
    for kind, attempt in SPECIAL_OPERANDS.items():
        is_present = any(type(value) is kind for value in values)
        if (
            is_present
            and (result := attempt(function, args, kwargs)) is not NotImplemented
        ):
            return result
    handler, problem = handler_of(function), "is not supported"
    if handler is not None:
        try:
            result = handler(*args, **kwargs)
        except TypeError as error:
            # With no frame below this one, it is the arguments that did not fit.
            if error.__traceback__ is None or error.__traceback__.tb_next is not None:
                raise
            result, problem = (
                NotImplemented,
                f"is not supported in this form: it {str(error).partition('() ')[2]}",
            )
        if result is not NotImplemented:
            return result
    if all(value.is_known for value in values):
        return evaluate(function, args, kwargs)
    return follow(function, args, kwargs, problem)


def follow(
    function: Any,
    args: tuple[Any, ...],
    kwargs: dict[str, Any],
    problem: str = "is not supported",
) -> Any:
    """Traces the library's own source."""
    trace = current()
    traced = trace.follow(function)
    if traced is None:
        refuse(
            f"{name_of(function)} {problem}", *nodes_of(args, tuple(kwargs.values()))
        )
    trace.following.append(name_of(function))
    try:
        try:
            return traced(*args, **kwargs)
        finally:
            trace.following.pop()
    except Exception as error:
        _refuse_if_foreign(error, function, args, kwargs)
        raise


def _refuse_if_foreign(
    error: Exception, function: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> None:
    """An error that only tracing has caused must not reach the user's `except`."""
    if is_foreign(error, rehearse(function, args, kwargs)):
        refuse(
            f"{name_of(function)} is not supported on these values: {error}",
            *nodes_of(args, tuple(kwargs.values())),
        )


def _refuse_if_errors_raise(function: Any) -> None:
    raising = [kind for kind, mode in np.geterr().items() if mode in ("raise", "call")]
    if raising:
        refuse(
            f"np.errstate has {raising[0]}='raise', which compiled code would ignore in {name_of(function)}: test the values with `if`, or use np.errstate(all='ignore')"
        )


def _call_into(
    function: Any, args: tuple[Any, ...], kwargs: dict[str, Any], outs: tuple[Any, ...]
) -> Any:
    is_ufunc = isinstance(function, np.ufunc)
    mask = kwargs.pop("where", True) if is_ufunc else True
    results = _call(function, args, kwargs)
    results = list(results) if len(outs) > 1 else [results]
    for position, target in enumerate(outs):
        if target is None:
            continue
        if not isinstance(target, np.ndarray):
            raise InvalidTypeError("return arrays must be of ArrayType")
        result = results[position]
        result = result if isinstance(result, Ndarray) else as_ndarray(result)
        if not np.can_cast(
            result.dtype, target.dtype, kwargs.get("casting", "same_kind")
        ):
            if not is_ufunc:
                refuse(
                    f"{name_of(function)}'s out= must be able to hold its {result.dtype} result"
                )
            raise InvalidTypeError(
                f"cannot write {function.__name__}'s {result.dtype} result to a {target.dtype} array"
            )
        while (
            function is np.matmul
            and result.ndim > target.ndim > 0
            and as_array(result).layout.shape[0] == 1
        ):
            result = result[0]
        # A ufunc repeats its result along the target's leading axes.
        if result.ndim > target.ndim or (not is_ufunc and result.ndim < target.ndim):
            raise ShapeError(
                f"cannot write a result of {result.ndim} axes to an array of {target.ndim}"
            )
        must_match = not (is_ufunc and function.signature is None) and isinstance(
            result, TracedArray
        )
        if must_match:
            own, wanted = result.layout.shape, as_array(target).layout.shape
            leading = max(result.ndim - 2, 0) if function is np.matmul else 0
            pairs = enumerate(
                zip(own, wanted[target.ndim - result.ndim :], strict=True)
            )
            if any(n != m and (n != 1 or axis >= leading) for axis, (n, m) in pairs):
                raise ShapeError(
                    f"cannot write a result of shape {result.shape} to {target.shape}"
                )
        if mask is not True:
            result = call(np.where, mask, result.astype(target.dtype), target)
        if not isinstance(target, Traced):
            result = result.require_known(
                "a traced value cannot be written to a real NumPy array: start from np.zeros, np.eye or np.array, or write `a = a + b`"
            )
        target[...] = result
        results[position] = target
    return tuple(results) if len(outs) > 1 else results[0]


@handles(operator)
def _operate(ufunc: np.ufunc, operands: tuple[Any, ...]) -> Any:
    """One of Python's operators, with a traced value on either side."""
    if _has_cases(operands):
        cases = (
            case
            for item in operands
            if isinstance(item, TracedEither)
            for _, case in item.cases()
        )
        is_pure = all(
            isinstance(case, int | float | np.generic | np.ndarray) for case in cases
        )
        return _over_cases(HANDLERS[operator, ufunc], operands, is_pure=is_pure)
    if all(map(python_type, operands)):
        return HANDLERS[float](ufunc, *operands)
    has_array = any(isinstance(item, np.ndarray) for item in operands)
    has_numpy = has_array or any(isinstance(item, np.generic) for item in operands)
    if ufunc is np.matmul and not has_array:
        return NotImplemented
    for item in operands:
        if isinstance(item, list | tuple | range):
            # Python repeats a list, and neither it nor a number has arithmetic with one.
            if not has_numpy or (ufunc is np.multiply and not has_array):
                return NotImplemented
        elif not isinstance(
            item, int | float | complex | np.generic | np.ndarray
        ) and not hasattr(item, "mask"):
            is_equality = ufunc in (np.equal, np.not_equal)
            if is_equality and (
                has_numpy and isinstance(item, str) or has_array and item is None
            ):
                other = next(operand for operand in operands if operand is not item)
                if not other.ndim:  # The type of the answer depends on NumPy's version.
                    zero = np.zeros((), other.dtype)
                    return HANDLERS[operator, ufunc](
                        zero if has_array else zero[()], item
                    )
                return call(np.full, other.shape, ufunc is np.not_equal)
            defers = getattr(type(item), "__array_ufunc__", 0) is None or hasattr(
                item, "__array_priority__"
            )
            if not has_array or defers or item is None:
                return NotImplemented
    if ufunc is np.power:
        if len(operands) > 2:
            refuse("pow() with a modulus is not supported", *nodes_of(operands))
        base, exponent = operands
        if isinstance(base, Ndarray) and type(exponent) is int and exponent == 2:
            return call(
                np.square, base
            )  # As NumPy's ** does, which gives bool another type.
        if (
            isinstance(base, TracedScalar)
            and type(exponent) is float
            and exponent == 0.5
            and base.dtype.kind == "f"
        ):
            return call(np.where, base == -np.inf, -base, call(np.sqrt, base))[()]
    return call(ufunc, *map(unwrapped, operands))
