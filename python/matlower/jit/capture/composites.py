"""Stand-ins for the captured containers and objects, which are guarded part by part."""

from __future__ import annotations

import collections
import decimal
import fractions
import functools
import operator
import pathlib
import re
import types
from typing import Any

import numpy as np

from matlower.jit.capture import classes, libraries
from matlower.jit.capture.containers import LargeDict
from matlower.jit.capture.guards import Check, Fetch, Place, Site
from matlower.jit.capture.reader import Reader

# The most members of a list, or keys of a dict, that are guarded one by one.
MAX_EAGER_MEMBERS = 16
VALUES = (
    str,
    bytes,
    int,
    float,
    complex,
    range,
    fractions.Fraction,
    decimal.Decimal,
    pathlib.PurePath,
    re.Pattern,
)
_SEQUENCES = (list, tuple, collections.deque)
_DICTS = (
    dict,
    collections.OrderedDict,
    collections.defaultdict,
    types.MappingProxyType,
)
_NATIVE_METHODS = (types.BuiltinFunctionType, types.MethodWrapperType)


class Composites(Reader):
    def __init__(self) -> None:
        super().__init__()
        self.classes = classes.Classes(self)

    def _same(self, value: Any, site: Site, stand_in: Any) -> Any:
        self.guard(site, Check.SAME, value)
        return stand_in

    def _attribute(self, value: Any, place: Place, name: str) -> Any:
        return self.read(
            place.site(Fetch.ATTRIBUTE, name), lambda: getattr(value, name)
        )

    def _members(self, value: Any, place: Place) -> list[Any]:
        self.guard(
            place.site(Fetch.LENGTH, label=f"len({place.label})"),
            Check.EQUAL,
            len(value),
        )
        read = (
            tuple.__getitem__ if isinstance(value, tuple) else type(value).__getitem__
        )
        return [
            self.read(place.site(Fetch.ITEM, i), functools.partial(read, value, i))
            for i in range(len(value))
        ]

    def _key_of(self, key: Any, label: str) -> Any:
        """A key is guarded with the rest of its dict or set, and must stay hashable."""
        if type(key) is tuple:
            return tuple(self._key_of(part, label) for part in key)
        return (
            key
            if isinstance(key, (*VALUES, np.generic)) and libraries.is_pure(type(key))
            else self.fixed(key, label)
        )

    def _entries(self, value: Any, place: Place) -> dict[Any, Any]:
        self.guard(
            place.site(Fetch.KEYS, label=f"the keys of {place.label}"),
            Check.EQUAL,
            list(value),
        )
        fetch = Fetch.DICT_ITEM if isinstance(value, dict) else Fetch.ITEM
        entries = {
            self._key_of(key, place.label): self.read(
                place.site(fetch, key), functools.partial(value.__getitem__, key)
            )
            for key in list(value)
        }
        return entries

    def _watched_dict(self, label: str, result: Any) -> Any:
        self.watch(label, lambda: [*result, *result.values()])
        return result

    def _composite(self, value: Any, place: Place, guard: int | None) -> Any:
        """An object that is known by its type and its parts, not its identity."""
        kind: Any = type(value)
        label, part = place.label, functools.partial(self._attribute, value, place)
        result: Any
        if kind in (
            list,
            collections.deque,
        ):  # Known from the start, as a member may lead back to it.
            result = self.remember(
                value, [] if kind is list else kind((), value.maxlen), guard
            )
            result += self._members(value, place)
            self.watch(label, lambda: list(result))
            return result
        if kind is dict and len(value) > MAX_EAGER_MEMBERS // 2:
            return self.remember(
                value,
                LargeDict(
                    self,
                    value,
                    place,
                    lambda: self._watched_dict(label, self._entries(value, place)),
                ),
                guard,
            )
        if kind in _DICTS:
            result = self.remember(
                value, {} if kind is types.MappingProxyType else kind(), guard
            )
            if kind is collections.defaultdict:
                result.default_factory = part("default_factory")
            result.update(self._entries(value, place))
            return self._watched_dict(label, result)
        if issubclass(kind, tuple) and (kind is tuple or classes.is_plain(kind)):
            result = tuple.__new__(kind, self._members(value, place))
        elif kind in (set, frozenset):
            self.guard(place.site(Fetch.HOLDER, label=label), Check.EQUAL, kind(value))
            result = kind(self._key_of(key, label) for key in value)
            self.watch(label, lambda: list(result))
        elif kind is slice:
            result = slice(part("start"), part("stop"), part("step"))
        elif kind is types.MethodType:
            result = types.MethodType(part("__func__"), part("__self__"))
        elif kind is functools.partial:
            result = functools.partial(part("func"), *part("args"), **part("keywords"))
        elif kind in _NATIVE_METHODS and type(value.__self__) in (
            np.ndarray,
            str,
            *_SEQUENCES,
            *_DICTS,
        ):
            result = getattr(part("__self__"), part("__name__"))
        elif kind in (operator.itemgetter, operator.attrgetter, operator.methodcaller):
            self.guard(place.site(Fetch.HOLDER, label=label), Check.SAME, value)
            result = value
        else:
            return self._object(value, place, guard)
        return (
            self.remember(value, result, guard)
            if kind is not tuple or result
            else result
        )

    def _object(self, value: Any, place: Place, guard: int | None) -> Any:
        kind, label = type(value), place.label
        if kind is types.SimpleNamespace or (
            libraries.is_pure(kind)
            and classes.can_follow(kind)
            and not isinstance(value, (tuple, *VALUES))
        ):
            return self._library_object(value, place, guard)
        if (
            not classes.can_follow(kind)
            or libraries.is_pure(kind)
            or classes.is_plain(kind)
            or kind.__module__.partition(".")[0] in ("numpy", "scipy")
        ):
            return self.remember(value, libraries.Untraceable(kind, label), guard)
        base = next(
            (base for base in (int, float, str, bytes) if isinstance(value, base)), None
        )
        if base is not None:
            self.guard(place.site(Fetch.HOLDER, label=label), Check.SAME, value)
        content = (
            self._members(value, place)
            if isinstance(value, tuple)
            else base and base.__getnewargs__(value)[0]
        )
        return self.remember(value, self.classes.instance(value, place, content), guard)

    def _library_object(self, value: Any, place: Place, guard: int | None) -> Any:
        """A copy whose attributes are stand-ins, on which the library's own methods work."""
        kind = type(value)
        members = (member for base in kind.__mro__ for member in vars(base).items())
        slots = [
            n
            for n, m in members
            if isinstance(m, types.MemberDescriptorType)
            and not n.startswith("__")
            and hasattr(value, n)
        ]
        if (
            kind is not types.SimpleNamespace
            and not slots
            and not getattr(value, "__dict__", None)
        ):
            # It has no state, so it is a marker that the library knows by its identity.
            return self._same(value, place.site(Fetch.HOLDER, label=place.label), value)
        libraries.as_traced(
            kind, place.label
        )  # It notes whether the class may draw random numbers.
        result = self.remember(
            value,
            kind()
            if kind is types.SimpleNamespace
            else BaseException.__new__(kind)
            if isinstance(value, BaseException)
            else object.__new__(kind),
            guard,
        )
        if kind.__dictoffset__:
            holder = self.place_of(
                place.site(Fetch.ATTRIBUTE, "__dict__", place.label), vars(value)
            )
            self.guard(
                holder.site(Fetch.LENGTH, label=place.label),
                Check.EQUAL,
                len(vars(value)),
            )
            for name in list(vars(value)):
                site = holder.site(Fetch.DICT_ITEM, name, f"{place.label}.{name}")
                vars(result)[name] = self.read(
                    site, functools.partial(vars(value).__getitem__, name)
                )
            self._watched_dict(place.label, vars(result))
        for name in slots:
            object.__setattr__(result, name, self._attribute(value, place, name))
        return result
