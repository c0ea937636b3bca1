"""Follows everything that a traced function reads besides its arguments.

The function runs as a copy whose globals, cells and defaults come through
`Captures.read`. Arrays and numbers become operands of the kernel, so that new
values cost nothing. Whatever else is read gets a guard, and is traced again
when it changes. What cannot be guarded is refused.
"""

from __future__ import annotations

import builtins
import collections
import copy
import enum
import functools
import numbers
import types
from collections.abc import Callable, Container
from typing import Any

import numpy as np

from matlower._native import MAX_CORE_RANK
from matlower.builder.types import MAX_ELEMENTS, is_supported
from matlower.tracing import libraries
from matlower.tracing.array import Array, read_only
from matlower.tracing.constants import is_constant
from matlower.tracing.context import TracedGlobals, refuse
from matlower.tracing.guards import Check, Fetch, Guard, Place, Site
from matlower.tracing.proxies import TracedSuper, TracedType, make_proxy

# More than these are baked in, and guarded by their values.
_MAX_OPERANDS = 40
_VALUES = (str, bytes, numbers.Number, np.generic, np.dtype, range, slice, frozenset)
_UNTRACEABLE_BUILTINS = ("open", "input", "eval", "exec", "globals", "dir")
_NATIVE_METHODS = (types.BuiltinFunctionType, types.MethodWrapperType)
_SEQUENCES = (list, tuple, collections.deque)
_DICTS = (dict, collections.OrderedDict, collections.defaultdict)


class _Globals(TracedGlobals):
    def __init__(self, captures: Captures, real: dict[str, Any]) -> None:
        super().__init__(__builtins__=captures.builtins, __name__=real.get("__name__"))
        self._captures, self._real = captures, real

    def __missing__(self, name: str) -> Any:
        value = self._real[name]  # On a KeyError, Python tries the builtins.
        return self._captures.read(
            Site(name, Fetch.DICT_ITEM, name, self._real), lambda: value
        )


class Captures:
    """`add_operand(label, value)` makes a parameter of the kernel.

    Values at the `baked` labels are constants of the kernel instead.
    """

    def __init__(
        self, add_operand: Callable[[str, Any], Array], baked: Container[str]
    ) -> None:
        self.guards: list[Guard] = []
        self.operand_sources: dict[str, int] = {}
        self.builtins = {
            **vars(builtins),
            **{name: libraries.refusing(name) for name in _UNTRACEABLE_BUILTINS},
            "__import__": lambda name, *args, **kwargs: self.fixed(
                __import__(name, *args, **kwargs), name
            ),
            "super": TracedSuper,
            "type": TracedType,
        }
        self._add_operand = add_operand
        self._baked = baked
        self._operand_count = 0
        self._by_site: dict[tuple[Any, ...], Any] = {}
        # By identity: the object, which keeps its id taken; its guard; its stand-in.
        self._by_id: dict[int, tuple[Any, int | None, Any]] = {}
        self._globals: dict[int, _Globals] = {}
        self._watched: list[tuple[str, Callable[[], list[Any]], list[Any]]] = []

    def read(self, site: Site, fetch: Callable[[], Any]) -> Any:
        """What the function gets in place of the object at `site`."""
        key = site.fetch, site.key, id(site.holder), site.parent
        if key not in self._by_site:
            try:
                value = fetch()
            except AttributeError:
                self._guard(site, Check.ABSENT, None)
                raise
            self._by_site[key] = self._stand_in(value, site.label, site)
        return self._by_site[key]

    def fixed(self, value: Any, label: str) -> Any:
        """The same, for an object that nothing can replace."""
        return self._stand_in(value, label, None)

    def root(self, function: Any, label: str) -> Any:
        """The jitted function, whose defaults arrive as arguments."""
        if isinstance(function, types.FunctionType) and not libraries.is_pure(function):
            return self._function(function, Place(label, function), has_defaults=False)
        return self.fixed(function, label)

    def check_unchanged(self) -> None:
        """Refuses side effects, which the compiled function would not repeat."""
        changed = [
            name
            for scope in self._globals.values()
            for name in scope
            if not name.startswith("__")
        ]
        for label, members, before in self._watched:
            if list(map(id, members())) != list(map(id, before)):
                changed.append(label)
        if changed:
            refuse(
                f"the function changes {changed[0]}, which would happen only when it is "
                "compiled: return the new value instead"
            )

    def _guard(self, site: Site | None, check: Check, expected: Any) -> int | None:
        if site is None:
            return None
        self.guards.append(
            Guard(site.fetch, site.key, site.holder, site.parent, check, expected)
        )
        return len(self.guards) - 1

    def _stand_in(self, value: Any, label: str, site: Site | None) -> Any:
        if isinstance(value, Array):
            refuse(f"{label} holds a traced value from another call")
        if id(value) in self._by_id:
            _, guard, stand_in = self._by_id[id(value)]
            self._guard(
                site, *((Check.SAME, value) if guard is None else (Check.ALIAS, guard))
            )
            return stand_in
        if (
            value is None
            or value is ...
            or type(value) in (bool, object)
            or _is_plain(value)
        ):
            self._guard(site, Check.SAME, value)
            return value
        if libraries.is_pure(value):
            self._guard(site, Check.SAME, value)
            return libraries.as_traced(value, label)
        if type(value) is np.ndarray and is_constant(value):
            self._guard(site, Check.SAME, value)
            return read_only(value, label)
        if site is not None and self._can_be_operand(value, label):
            return self._operand(value, label, site)
        if isinstance(value, _VALUES):
            self._guard(site, Check.EQUAL, value)
            return value
        if type(value) is set:
            self._guard(site, Check.EQUAL, set(value))
            return frozenset(value)
        if type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject:
            snapshot = np.array(value, order="C", subok=True)
            snapshot.flags.writeable = False
            return self._remember(
                value,
                self._guard(site, Check.EQUAL, snapshot),
                read_only(np.asarray(snapshot).view(), label),
            )
        if isinstance(
            value, types.FunctionType | types.ModuleType | type
        ) or _is_jitted(value):
            self._guard(site, Check.SAME, value)
            return self._code(value, Place(label, value))
        guard = self._guard(site, Check.TYPE, type(value))
        place = Place(label, value) if guard is None else Place(label, parent=guard)
        return self._composite(value, guard, place)

    def _remember(self, value: Any, guard: int | None, stand_in: Any) -> Any:
        self._by_id[id(value)] = value, guard, stand_in
        return stand_in

    def _can_be_operand(self, value: Any, label: str) -> bool:
        if label in self._baked or self._operand_count == _MAX_OPERANDS:
            return False
        if type(value) is np.ndarray:
            fits = 0 < value.size <= MAX_ELEMENTS and value.ndim <= MAX_CORE_RANK
            return fits and is_supported(value.dtype)
        if isinstance(value, np.integer | np.floating):
            return is_supported(value.dtype)
        return type(value) is float or (
            type(value) is int and -(2**63) <= value < 2**63
        )

    def _operand(self, value: Any, label: str, site: Site) -> Array:
        guard = self._guard(site, Check.OPERAND, value)
        array = self._add_operand(label, value)
        array.storage.origin = value
        self._operand_count += 1
        self.operand_sources[label] = self.operand_sources.get(label, 0) | array.sources
        if array.shape:
            self._remember(value, guard, array)
        return array

    def _code(self, value: Any, place: Place) -> Any:
        if _is_jitted(value):
            inlined = value._inlined(self.fixed(value.__wrapped__, place.label))
            return self._remember(value, None, inlined)
        if isinstance(value, types.FunctionType):
            # Notebooks reload a module by replacing its functions' code.
            self._guard(
                place.site(Fetch.ATTRIBUTE, "__code__"), Check.SAME, value.__code__
            )
            return self._function(value, place, has_defaults=True)
        return self._remember(value, None, make_proxy(self, type(value), value, place))

    def _function(
        self, function: types.FunctionType, place: Place, *, has_defaults: bool
    ) -> Any:
        real = function.__globals__
        scope = self._globals.setdefault(id(real), _Globals(self, real))
        cells = tuple(types.CellType() for _ in function.__closure__ or ())
        traced = types.FunctionType(
            function.__code__, scope, function.__name__, None, cells
        )
        if has_defaults:
            self._remember(function, None, traced)
        for name, cell, own in zip(
            function.__code__.co_freevars,
            function.__closure__ or (),
            cells,
            strict=True,
        ):
            if _is_filled(cell):
                site = Site(name, Fetch.CELL, holder=cell)
                fetch = functools.partial(getattr, cell, "cell_contents")
                own.cell_contents = self.read(site, fetch)
        self._watch(
            f"a variable that {place.label}() captures", lambda: _contents(cells)
        )
        names = [name for name in vars(function) if not name.startswith("__")]
        if has_defaults:
            names += [
                name
                for name in ("__defaults__", "__kwdefaults__")
                if getattr(function, name)
            ]
        for name in names:
            setattr(traced, name, self._attribute(function, place, name))
        self._watch(place.label, lambda: list(vars(traced).values()))
        return traced

    def _attribute(self, value: Any, place: Place, name: str) -> Any:
        return self.read(
            place.site(Fetch.ATTRIBUTE, name), lambda: getattr(value, name)
        )

    def _item(self, value: Any, place: Place, fetch: Fetch, key: Any) -> Any:
        return self.read(place.site(fetch, key), lambda: value[key])

    def _watch(self, label: str, members: Callable[[], list[Any]]) -> None:
        self._watched.append((label, members, members()))

    def _composite(self, value: Any, guard: int | None, place: Place) -> Any:
        """An object that is known by its type and its parts, not its identity."""
        part = functools.partial(self._attribute, value, place)
        # Known from the start, since a part may lead back to the whole.
        proxy = self._remember(
            value, guard, make_proxy(self, type(value), value, place)
        )
        if (
            type(value) in _SEQUENCES
            or _is_plain(type(value))
            and isinstance(value, tuple)
        ):
            self._guard(place.site(Fetch.LENGTH), Check.EQUAL, len(value))
            items = [
                self._item(value, place, Fetch.LIST_ITEM, i) for i in range(len(value))
            ]
            result = getattr(value, "_make", type(value))(items)
            self._watch(place.label, lambda: list(result))
        elif type(value) in _DICTS:
            self._guard(place.site(Fetch.KEYS), Check.EQUAL, list(value))
            result = copy.copy(value)
            result.update(
                {key: self._item(value, place, Fetch.DICT_ITEM, key) for key in value}
            )
            self._watch(place.label, lambda: [*result, *result.values()])
        elif isinstance(value, types.MethodType):
            result = types.MethodType(part("__func__"), part("__self__"))
        elif type(value) is functools.partial:
            result = functools.partial(part("func"), *part("args"), **part("keywords"))
        elif isinstance(value, _NATIVE_METHODS):
            result = libraries.refusing(place.label)
        elif hasattr(type(value), "cache_info"):
            result = part("__wrapped__")
        else:
            return proxy
        return self._remember(value, guard, result)


def _is_jitted(value: Any) -> bool:
    return hasattr(type(value), "_inlined")


def _is_plain(value: Any) -> bool:
    """Whether `value` is a class or an enum's member with no user's code to follow."""
    cls = type(value) if isinstance(value, enum.Enum) else value
    if not isinstance(cls, type):
        return False
    if issubclass(cls, enum.Enum) or (
        issubclass(cls, tuple) and hasattr(cls, "_fields")
    ):
        return not any(
            isinstance(member, types.FunctionType | property)
            and not name.startswith("_")
            for base in cls.__mro__
            if not libraries.is_pure(base)
            for name, member in vars(base).items()
        )
    return issubclass(cls, BaseException)


def _contents(cells: tuple[types.CellType, ...]) -> list[Any]:
    return [cell.cell_contents for cell in cells if _is_filled(cell)]


def _is_filled(cell: types.CellType) -> bool:
    return cell != types.CellType()
