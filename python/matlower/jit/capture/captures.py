"""Follows everything that a traced function reads besides its array arguments.

The function runs as a copy whose globals, cells and defaults come through
`Captures.read`, and so does all the code that it reaches. Arrays and numbers become
operands of the kernel, so that new values cost nothing. Whatever else is read gets a
guard, and is traced again when it changes. What cannot be guarded is refused.
"""

from __future__ import annotations

import builtins
import collections
import enum
import functools
import logging
import pathlib
import types
from collections.abc import Callable
from typing import Any

import numpy as np

from matlower import _native
from matlower.builder.types import is_supported
from matlower.jit.capture import classes, libraries
from matlower.jit.capture.composites import MAX_EAGER_MEMBERS, VALUES, Composites
from matlower.jit.capture.constants import is_constant, read_only
from matlower.jit.capture.containers import PackedList
from matlower.jit.capture.functions import (
    LibrarySource,
    Scope,
    make_builtins,
    traced_copy,
)
from matlower.jit.capture.guards import Check, Fetch, Place, Site
from matlower.jit.numpy.conversion import constant
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.values import Traced

_NATIVE_DESCRIPTORS = (type(collections.namedtuple("_", "x").x),)  # type: ignore[attr-defined]
_ERRSTATE_WRAPPER = np.errstate()(len).__code__
_DISPATCH_WRAPPER = functools.singledispatch(len).__code__  # type: ignore[attr-defined]
_LOG_LEVELS = {
    name: getattr(logging, name.upper())
    for name in ("debug", "info", "warning", "error", "critical")
}


class Captures(Composites):
    """`add_operand(label, value)` makes a parameter of the kernel, or gives None.

    With None, the value is a constant of the kernel instead.
    """

    def __init__(self, add_operand: Callable[[Site, Any], Any]) -> None:
        super().__init__()
        self._add_operand = add_operand
        self._builtins = vars(builtins) | make_builtins(self.classes.real, self.fixed)
        self._scopes: dict[int, Scope] = {}
        self._library_source = current().follow = LibrarySource(self._builtins)

    def root(self, function: Any, label: str, *, needs_defaults: bool) -> Any:
        """The jitted function. The dispatcher itself guards the code of a plain one."""
        if type(function) is types.FunctionType and not libraries.is_pure_module(
            function.__globals__.get("__name__")
        ):
            return self._function(
                function, Place(label, function), None, needs_defaults=needs_defaults
            )
        return self.fixed(function, label)

    def check_unchanged(self) -> None:
        """Refuses side effects, which the compiled function would not repeat."""
        changed = [
            name for scope in self._scopes.values() for name in scope.changed_names()
        ]
        for label in changed + self.changed_labels():
            refuse(
                f"the function changes {label}, which would happen only when it is compiled: return the new value instead"
            )

    def _stand_in(self, value: Any, site: Site) -> Any:
        kind, label = type(value), site.label
        if issubclass(kind, Traced):
            refuse(f"{label} holds a traced value from another call")
        if (
            value is None
            or kind
            in (bool, object, type(...), type(NotImplemented), *_NATIVE_DESCRIPTORS)
            or (issubclass(kind, enum.Enum) and classes.is_plain(kind))
        ):
            return self._same(value, site, value)
        if libraries.is_pure(value):
            is_builtin = (
                kind is not types.ModuleType
                and getattr(builtins, getattr(value, "__name__", ""), None) is value
            )
            return self._same(
                value,
                site,
                self._builtins[value.__name__]
                if is_builtin
                else libraries.as_traced(value, label),
            )
        if issubclass(kind, np.ndarray | np.generic) or kind in (int, float):
            return self._numeric(value, site)
        if kind in VALUES or issubclass(kind, np.dtype | pathlib.PurePath):
            self.guard(site, Check.EQUAL, value)
            return value
        if kind is types.FunctionType:
            own = (
                value.__code__,
                value.__globals__,
                bool(value.__defaults__),
                bool(value.__kwdefaults__),
                len(vars(value)),
            )
            guard = self.guard(site, Check.FUNCTION, own, is_unique=True)
            return self._function(
                value, Place(label, parent=len(self.guards) - 1), guard
            )
        if (by_identity := self._by_identity(value, label)) is not None:
            return self._same(value, site, self.remember(value, by_identity))
        if kind in (list, tuple) and (packed := self._packed(value, site)) is not None:
            return packed
        if issubclass(kind, enum.Enum):
            self.guard(site, Check.SAME, value)
            return self._object(value, Place(label, value), None)
        guard = self.guard(site, Check.TYPE, kind, is_unique=kind is not tuple)
        return self._composite(value, Place(label, parent=len(self.guards) - 1), guard)

    def _numeric(self, value: Any, site: Site) -> Any:
        kind, label = type(value), site.label
        if kind is np.ndarray and is_constant(value):
            return self._same(
                value, site, self.remember(value, read_only(value, label))
            )
        is_array = issubclass(kind, np.ndarray)
        if is_array and (kind not in (np.ndarray, np.memmap) or value.dtype.hasobject):
            self.guard(site, Check.TYPE, kind)
            return libraries.Untraceable(kind, label)
        if (operand := self._add_operand(site, value)) is not None:
            # A view keeps its shape, whatever another thread does to the array.
            example = value.view() if is_array else value
            is_unique = is_array and current().choices.uses_identity
            guard = self.guard(
                site, Check.OPERAND, None, is_unique=is_unique, example=example
            )
            return self.remember(value, operand, guard) if is_array else operand
        if not is_array:
            # A record of a structured array is a view of it.
            snapshot = value.copy() if kind is np.void else value
            self.guard(site, Check.EQUAL, snapshot)
            return snapshot
        snapshot = np.array(value, order="C", subok=True)
        snapshot.flags.writeable = False
        native = np.asarray(snapshot)
        native = (
            native.astype(native.dtype.newbyteorder("="))
            if native.dtype.kind in "iuf"
            else native
        )
        stand_in = read_only(native, f"{label}, whose values the function needs,")
        if is_supported(native.dtype) and not value.flags.c_contiguous:
            stand_in.storage.order = None
        return self.remember(value, stand_in, self.guard(site, Check.EQUAL, snapshot))

    def _packed(self, value: Any, site: Site) -> Any:
        found = _native.pack(value, MAX_EAGER_MEMBERS)
        array = found and self._add_operand(site, found[0])
        if found is None or array is None:
            return None
        array.storage.owner = f"{site.label}, a long list,"
        guard = self.guard(site, Check.PACKED, found[1], example=found[0])
        return self.remember(
            value, PackedList(self, array, found[1], site.label), guard
        )

    def _by_identity(self, value: Any, label: str) -> Any:
        """The stand-in of an object that is guarded as itself, or None for any other."""
        kind = type(value)
        if issubclass(kind, types.ModuleType):
            is_numeric = value.__name__.partition(".")[0] in ("numpy", "scipy")
            return (
                libraries.as_traced(value, label)
                if is_numeric
                else classes.Module(self, value)
            )
        if issubclass(kind, type):
            is_outside = value.__module__.partition(".")[0] in ("numpy", "scipy")
            return (
                self.classes.stand_in(value)
                if classes.can_follow(value) and not is_outside
                else libraries.UntraceableClass(value, label)
            )
        if hasattr(kind, "_inlined"):
            return value._inlined(self.fixed(value.__wrapped__, label))
        if kind in (staticmethod, classmethod):
            return kind(self.fixed(value.__func__, label))
        if kind is property:
            return property(
                *(
                    part and self.fixed(part, label)
                    for part in (value.fget, value.fset, value.fdel)
                )
            )
        if kind is functools.cached_property:
            cached = functools.cached_property(self.fixed(value.func, label))
            cached.attrname = value.attrname
            return cached
        if hasattr(kind, "cache_info"):
            return self._cached(value, label)
        return self._logger(value, label) if issubclass(kind, logging.Logger) else None

    def _cached(self, function: Any, label: str) -> Callable[..., Any]:
        """Each call asks the cache again, which then gives what it would give the plain function."""

        def cached(*args: Any, **kwargs: Any) -> Any:
            is_plain = all(
                type(arg) in (bool, int, float, str, type(None))
                or isinstance(arg, Traced)
                for arg in args
            )
            if kwargs or not is_plain:
                return self.fixed(function.__wrapped__, label)(*args, **kwargs)
            hash(args)  # Python's own error for an array.
            key = constant(args, f"an argument of {label}")
            return self.read(
                Place(label, function).site(Fetch.CALL, key), lambda: function(*key)
            )

        return cached

    def _logger(self, logger: logging.Logger, label: str) -> Any:
        def is_enabled(level: int) -> Any:
            site = Site(label, Fetch.CALL, (level,), ask)
            return self.read(site, lambda: ask(level))

        def method(name: str) -> Callable[..., None]:
            return lambda *_, **__: (
                libraries.refuse_call(f"{label}.{name}")
                if is_enabled(_LOG_LEVELS[name])
                else None
            )

        ask = logger.isEnabledFor
        return types.SimpleNamespace(
            isEnabledFor=is_enabled, **{name: method(name) for name in _LOG_LEVELS}
        )

    def _function(
        self,
        function: types.FunctionType,
        place: Place,
        guard: int | None,
        *,
        needs_defaults: bool = True,
    ) -> Any:
        code, real = function.__code__, function.__globals__
        if code is _DISPATCH_WRAPPER:
            registry = self._attribute(function, place, "registry")
            dispatcher = self.remember(
                function, functools.singledispatch(registry[object]), guard
            )
            for kind, implementation in registry.items():
                dispatcher.register(kind, implementation)
            return dispatcher
        cells = {name: types.CellType() for name in code.co_freevars}
        if code is _ERRSTATE_WRAPPER:
            traced = types.FunctionType(code, real, None, None, tuple(cells.values()))
        else:
            is_library = libraries.is_pure_module(real.get("__name__"))
            traced = traced_copy(
                function,
                self._library_source.scope(real) if is_library else self._scope(real),
                cells,
            )
        if needs_defaults:
            self.remember(function, traced, guard)
        for position, (name, cell) in enumerate(
            zip(code.co_freevars, function.__closure__ or (), strict=True)
        ):
            if _is_filled(cell):
                site = place.site(
                    Fetch.CLOSURE,
                    position,
                    f"{place.label}'s {name}" if guard is not None else name,
                )
                cells[name].cell_contents = self.read(
                    site, functools.partial(getattr, cell, "cell_contents")
                )
            current().captured[id(cells[name])] = cells[name]
        self.watch(
            f"a variable that {place.label}() captures",
            lambda: [c.cell_contents for c in cells.values() if _is_filled(c)],
        )
        for name in (
            name for name in list(vars(function)) if not name.startswith("__")
        ):
            setattr(traced, name, self._attribute(function, place, name))
        self.watch(place.label, lambda: list(vars(traced).values()))
        # The function's own guard, where it has one, tells if it has no defaults.
        if needs_defaults and (function.__defaults__ or guard is None):
            traced.__defaults__ = tuple(
                self._defaults(function, place, "__defaults__").values()
            )
        if needs_defaults and (
            function.__kwdefaults__ or (guard is None and code.co_kwonlyargcount)
        ):
            traced.__kwdefaults__ = self._defaults(function, place, "__kwdefaults__")
        return traced

    def _defaults(
        self, function: types.FunctionType, place: Place, attribute: str
    ) -> dict[str, Any]:
        real, code = getattr(function, attribute), function.__code__
        holder = self.place_of(place.site(Fetch.ATTRIBUTE, attribute), real)
        if real is None:
            return {}
        self.guard(
            holder.site(Fetch.LENGTH, label=holder.label), Check.EQUAL, len(real)
        )
        names = code.co_varnames[: code.co_argcount][::-1][: len(real)][::-1]
        keys = dict(
            zip(real, real)
            if isinstance(real, dict)
            else zip(names, range(len(real) - len(names), len(real)))
        )
        fetch = Fetch.DICT_ITEM if isinstance(real, dict) else Fetch.ITEM
        return {
            name: self.read(
                holder.site(fetch, key, f"{place.label}'s default {name}"),
                functools.partial(real.__getitem__, key),
            )
            for name, key in keys.items()
        }

    def _scope(self, real: dict[str, Any]) -> Scope:
        def read(name: str) -> Any:
            # Most functions are in one module, so only the others' globals need its name.
            label = name if real is first else f"{real.get('__name__')}.{name}"
            return self.read(
                Site(label, Fetch.DICT_ITEM, name, real), lambda: real[name]
            )

        first = None if self._scopes else real
        if id(real) not in self._scopes:
            self._scopes[id(real)] = Scope(real, self._builtins, read)
        return self._scopes[id(real)]


def _is_filled(cell: types.CellType) -> bool:
    try:
        cell.cell_contents  # noqa: B018
    except ValueError:
        return False
    return True
