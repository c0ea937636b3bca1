"""The attributes and methods of NumPy's arrays and scalars."""

from __future__ import annotations

import builtins
import functools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from matlower.builder.types import BOOL, FLOAT64, is_float
from matlower.errors import InvalidValueError
from matlower.jit.flow.lists import TracedList
from matlower.jit.graph.nodes import Op
from matlower.jit.numpy import (  # noqa: F401  # They register handlers.
    masks,
    scatter,
    views,
)
from matlower.jit.numpy.conversion import as_array, element_type, is_empty
from matlower.jit.numpy.dispatch import evaluate
from matlower.jit.numpy.internals import Flags
from matlower.jit.numpy.python_numbers import to_int
from matlower.jit.trace.array import Ndarray, TracedArray, array
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import NumpyValue, Traced, call, handles, number

# Each does what NumPy's function of the same name does.
_FUNCTIONS = frozenset(
    "all any argmax argmin argpartition argsort choose clip conj conjugate cumprod cumsum diagonal dot max mean min "  # noqa: SIM905
    "nonzero prod put ravel repeat round searchsorted squeeze std sum swapaxes take trace var".split()
)
# These change nothing and tell nothing of the layout, so NumPy can do them on known arrays.
_OF_KNOWN_VALUES = frozenset(
    ("as_integer_ratio", "bit_count", "dumps", "hex", "tobytes")
)


def item(source: Any, *key: Any) -> Any:
    base = as_array(source)
    if key:
        key = key[0] if len(key) == 1 and isinstance(key[0], tuple) else key
        base = as_array(base.reshape(-1)[key] if len(key) == 1 else base[key])
    if base.layout.size != 1:
        raise InvalidValueError(
            "can only convert an array of size 1 to a Python scalar"
        )
    graph = current().graph
    node = graph.reshape(base.node(), ())
    if node.op is Op.CONSTANT:
        return node.detail.item()
    return (
        number(graph.cast(node, FLOAT64))
        if is_float(node.dtype)
        else number(node)
        if node.dtype == BOOL
        else to_int(node)
    )


def _tolist(source: Any) -> Any:
    if source.is_known:
        return source.known().tolist()
    return (
        TracedList(_tolist(as_array(row)) for row in source)
        if source.ndim
        else item(source)
    )


def _view(source: Any, dtype: Any = None, type: Any = None) -> Any:
    if dtype is np.ndarray:
        dtype = None
    if type not in (None, np.ndarray) or (
        isinstance(dtype, builtins.type) and issubclass(dtype, np.ndarray)
    ):
        refuse("a view as a subclass of ndarray is not supported", *source.nodes())
    if dtype is None or np.dtype(dtype) == source.dtype:
        return source[...] if isinstance(source, Ndarray) else source
    wanted, base = element_type(dtype), as_array(source)
    if (
        wanted.itemsize != base.dtype.itemsize
        or BOOL in (wanted, base.dtype)
        or base.is_known
    ):
        return evaluate(np.ndarray.view, (base, wanted), {})
    result = array(
        current().graph.node(Op.BITCAST, wanted, base.layout.shape, (base.node(),))
    )
    result.storage.may_overlap(base.storage)
    return result if isinstance(source, Ndarray) else result[()]


def _in_place(function: Any, source: Any, *args: Any, **kwargs: Any) -> None:
    source[...] = call(function, source, *args, **kwargs)


def _fill(source: Any, value: Any) -> None:
    if np.ndim(value):
        raise InvalidValueError("setting an array element with a sequence.")
    if isinstance(source, Ndarray):
        source[...] = value


def _imag(source: Any) -> Any:
    zeros = call(np.broadcast_to, source.dtype.type(0), source.shape)
    return zeros if isinstance(source, Ndarray) else zeros[()]


class TracedFlat(Traced):
    """`array.flat`."""

    __slots__ = ("base",)

    def __init__(self, base: TracedArray) -> None:
        self.base = base

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return np.flatiter

    def as_traced(self) -> Any:
        return self.base.flatten()

    def nodes(self) -> tuple[Any, ...]:
        return self.base.nodes()

    def __len__(self) -> int:
        return self.base.layout.size

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key: Any) -> Any:
        taken = self.base.flatten()[key]
        return taken.copy() if isinstance(taken, TracedArray) else taken

    def __setitem__(self, key: Any, value: Any) -> None:
        if is_empty(value):
            return
        flat = self.base.flatten()
        # NumPy repeats the values where they are too few.
        flat[key] = (
            call(np.resize, value, np.shape(flat[key])) if np.ndim(value) else value
        )
        self.base[...] = flat.reshape(self.base.layout.shape)

    copy = as_traced


def _copy(source: Any, order: str = "C") -> Any:
    return call(np.copy, source, order) if isinstance(source, Ndarray) else source


_PROPERTIES: dict[str, Callable[[Any], Any]] = {
    "T": lambda x: call(np.transpose, x),
    "mT": lambda x: call(np.matrix_transpose, x),
    "real": lambda x: x,
    "imag": _imag,
    "flat": lambda x: TracedFlat(as_array(x)),
    "flags": lambda x: Flags(as_array(x)),
    "device": lambda _: "cpu",
    "numerator": lambda x: x,
    "denominator": lambda _: 1,
}
_METHODS: dict[str, Callable[..., Any]] = {
    "astype": lambda x, dtype, order="K", casting="unsafe", subok=True, copy=True: call(
        np.astype, x, dtype, order=order, casting=casting, copy=copy
    ),
    "compress": lambda x, condition, axis=None: call(np.compress, condition, x, axis),
    "copy": _copy,
    "fill": _fill,
    "flatten": lambda x, order="C": call(np.copy, call(np.ravel, x, order)),
    "is_integer": lambda x: (x % 1 == 0).item(),
    "item": item,
    "reshape": lambda x, *shape, **options: call(
        np.reshape, x, shape[0] if len(shape) == 1 else shape, **options
    ),
    "sort": functools.partial(_in_place, np.sort),
    "partition": functools.partial(_in_place, np.partition),
    "to_device": lambda x, device: np.empty(0).to_device(device) is None or x,
    "tolist": _tolist,
    "transpose": lambda x, *axes: call(
        np.transpose, x, axes[0] if len(axes) == 1 else axes or None
    ),
    "view": _view,
}


@handles(getattr)
def _get(source: NumpyValue, name: str) -> Any:
    if name in _PROPERTIES:
        return _PROPERTIES[name](source)
    if name in _METHODS:
        return functools.partial(_METHODS[name], source)
    if name in ("conj", "conjugate"):
        return lambda: source
    if name in _FUNCTIONS:
        return functools.partial(call, getattr(np, name), source)
    if name in _OF_KNOWN_VALUES:
        real = source.require_known(f".{name} is not supported")
        return lambda *args, **kwargs: evaluate(getattr(real, name), args, kwargs)
    refuse(
        f".{name} is not supported: it depends on how NumPy lays the array out in memory, or changes that"
    )


@handles(setattr)
def _set(target: Ndarray, name: str, value: Any) -> None:
    if name in ("real", "flat"):
        (target if name == "real" else target.flat)[
            ... if name == "real" else slice(None)
        ] = value
        return
    if name != "shape" or not isinstance(target, TracedArray):
        if name not in ("shape", "dtype", "strides", "data"):
            setattr(np.empty(0), name, 0)  # NumPy's own error.
        refuse(f"setting an array's .{name} is not supported")
    storage, reshaped = target.storage, target.reshape(value)
    is_input = storage.port is not None or storage.owner is not None
    is_its_object = is_input and any(
        target is known for known in current().captured.values()
    )
    if (
        is_its_object
        or storage.birth < current().latest_snapshot
        or reshaped.storage is not storage
    ):
        refuse("this array's .shape cannot be set: write `x = x.reshape(...)`")
    object.__setattr__(target, "layout", reshaped.layout)
