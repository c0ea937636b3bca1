"""Stand-ins for captured lists and dicts that are too large to guard member by member."""

from __future__ import annotations

import collections.abc
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower.jit.capture.guards import Fetch, Place
from matlower.jit.capture.reader import Reader
from matlower.jit.flow.iterables import Items, items_of
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import PYTHON_NUMBERS


class _Deferred:
    """Makes the real container of stand-ins only if something needs all of it."""

    __slots__ = ("_kind", "_make", "_whole")
    __hash__ = None  # type: ignore[assignment]

    def __init__(self, kind: type, make: Callable[[], Any]) -> None:
        self._kind, self._make, self._whole = kind, make, None

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    def whole(self) -> Any:
        if self._whole is None:
            self._whole = self._make()
            current().captured[id(self._whole)] = self._whole
        return self._whole

    def __getattr__(self, name: str) -> Any:
        if not hasattr(self._kind, name):
            raise AttributeError(
                f"{self._kind.__name__!r} object has no attribute {name!r}"
            )
        return getattr(self.whole(), name)

    def __reduce_ex__(self, _: Any) -> Any:
        return self._kind, (self.whole(),)


def _forward(
    name: str, apply: Callable[..., Any], *, is_reflected: bool = False
) -> None:
    def method(self: _Deferred, *others: Any) -> Any:
        rest = [
            other.whole() if isinstance(other, _Deferred) else other for other in others
        ]
        return (
            apply(*rest, self.whole()) if is_reflected else apply(self.whole(), *rest)
        )

    setattr(_Deferred, f"__{'r' * is_reflected}{name}__", method)


for _name in "getitem setitem delitem contains eq ne lt le gt ge add mul or iadd imul ior".split():  # noqa: SIM905
    _forward(_name, getattr(operator, f"__{_name}__"))
for _name in ("add", "mul", "or"):
    _forward(_name, getattr(operator, f"__{_name}__"), is_reflected=True)
for _function in (len, iter, reversed, repr):
    _forward(_function.__name__, _function)


class LargeDict(_Deferred):
    """Guards only the keys that are looked up."""

    __slots__ = ("_place", "_reader", "_real")

    def __init__(
        self,
        reader: Reader,
        real: dict[Any, Any],
        place: Place,
        make: Callable[[], Any],
    ) -> None:
        super().__init__(dict, make)
        self._reader, self._real, self._place = reader, real, place

    def __getitem__(self, key: Any) -> Any:
        if self._whole is not None or not _is_plain_key(key):
            return self.whole()[key]
        return self._reader.read(
            self._place.site(Fetch.DICT_ITEM, key), lambda: self._real[key]
        )

    def get(self, key: Any, default: Any = None) -> Any:
        try:
            return self[key]
        except KeyError:
            return default

    def __contains__(self, key: Any) -> bool:
        return self.get(key, self) is not self


def _is_plain_key(key: Any) -> bool:
    return (
        all(map(_is_plain_key, key))
        if type(key) is tuple
        else type(key) in (str, *PYTHON_NUMBERS)
    )


class PackedList(_Deferred):
    """Nested lists of numbers or of like arrays, which the kernel gets as one array.

    `kinds` are the types of its levels. The last is None for a mix of ints and floats.
    """

    __slots__ = ("_array", "_kinds", "_label", "_reader")

    def __init__(
        self, reader: Reader, array: Any, kinds: tuple[Any, ...], label: str
    ) -> None:
        super().__init__(kinds[0], self._members)
        self._reader, self._array, self._kinds, self._label = (
            reader,
            array,
            kinds,
            label,
        )

    def as_traced(self) -> Any:
        return self._array

    def as_items(self) -> Items:
        rows = items_of(self._array)
        assert rows is not None
        return Items(rows.count, lambda position: self._member(rows.at(position)))

    def _member(self, row: Any) -> Any:
        kind = self._kinds[1]
        if len(self._kinds) > 2:
            return PackedList(self._reader, row, self._kinds[1:], self._label)
        if kind is None:
            port = self._array.storage.port
            refuse(f"{self._label} mixes ints and floats", current().graph.input(port))
        return row.item() if kind in PYTHON_NUMBERS else row

    def _members(self) -> Any:
        graph, at = current().graph, self.as_items().at
        whole = self._kind(at(graph.integer(i)) for i in range(len(self)))
        self._reader.watch(self._label, lambda: list(whole))
        return whole

    def __len__(self) -> int:
        return len(self._array)

    def __bool__(self) -> bool:
        return bool(self._array.shape[0] > 0)

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, slice):
            return PackedList(self._reader, self._array[key], self._kinds, self._label)
        if np.ndim(key) or not hasattr(type(key), "__index__"):
            return self._kind()[key]  # Python's own error.
        return self._member(self._array[+key])


collections.abc.Mapping.register(LargeDict)
collections.abc.Sequence.register(PackedList)
