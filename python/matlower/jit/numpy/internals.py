"""Stand-ins for some of NumPy's native objects, which its own Python source uses too."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from matlower.jit.numpy.conversion import as_array, operand, stand_in
from matlower.jit.trace.array import Ndarray, TracedArray
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import call, python_type


class ArrayConverter:
    """Makes arrays of a function's arguments, and gives its result their class."""

    def __init__(self, *items: Any) -> None:
        self._items = items
        self.scalar_input = tuple(
            not isinstance(item, Ndarray | np.ndarray) and not self[i].ndim
            for i, item in enumerate(items)
        )

    def __getitem__(self, position: int) -> TracedArray:
        return as_array(self._items[position])

    def as_arrays(
        self, subok: bool = True, pyscalars: str = "convert_if_no_array"
    ) -> tuple[Any, ...]:
        keeps = pyscalars == "preserve" or (
            pyscalars != "convert" and not all(self.scalar_input)
        )
        return tuple(
            item if keeps and python_type(item) else as_array(item)
            for item in self._items
        )

    def result_type(self, extra_dtype: Any = None, ensure_inexact: bool = False) -> Any:
        extras = [extra_dtype] * (extra_dtype is not None) + [1.0] * ensure_inexact
        return np.result_type(
            *(stand_in(operand(item)) for item in self._items), *extras
        )

    def wrap(self, array: Any, to_scalar: bool | None = None) -> Any:
        result = as_array(array)
        return result[()] if to_scalar is not False and not result.ndim else result


class Broadcast:
    """`np.broadcast`."""

    def __init__(self, *items: Any) -> None:
        self._arrays = call(np.broadcast_arrays, *items)
        self.shape, self.size = self._arrays[0].shape, self._arrays[0].size
        self.ndim = self.nd = len(self.shape)
        self.numiter = len(items)

    def __iter__(self) -> Iterator[tuple[Any, ...]]:
        return zip(*(item.flat for item in self._arrays))

    def __getattr__(self, name: str) -> Any:
        getattr(np.broadcast(0), name)  # NumPy's own error.
        refuse(f"np.broadcast's .{name} is not supported")


class Flags:
    """`array.flags`, as far as the trace knows how NumPy would lay the array out."""

    def __init__(self, array: TracedArray) -> None:
        vars(self)["array"] = array

    def __getattr__(self, name: str) -> bool:
        array: TracedArray = vars(self)["array"]
        if name == "writeable" and not (array.storage.port or array.storage.owner):
            return array.is_writable
        if name == "fnc":
            return self.f_contiguous and not self.c_contiguous
        if (
            name in ("c_contiguous", "contiguous", "f_contiguous")
            and array.storage.order is not None
        ):
            current().fixed_strides |= array.storage.order | array.storage.assumes
            return (
                not array.layout.size
                or (array.T if name[0] == "f" else array).layout.is_dense
            )
        getattr(np.empty(0).flags, name)  # NumPy's own error.
        refuse(
            f".flags.{name} is not supported: it depends on how NumPy holds the array"
        )

    def __getitem__(self, name: str) -> bool:
        np.empty(0).flags[name]  # type: ignore[index]  # NumPy's own error.
        return self.__getattr__(
            {"C": "c_contiguous", "F": "f_contiguous"}.get(name, name.lower())
        )

    def __setattr__(self, name: str, _: Any) -> None:
        refuse("an array's .flags cannot be set")

    __setitem__ = __setattr__
