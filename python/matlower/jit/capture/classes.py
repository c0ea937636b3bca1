"""Stand-ins for a user's classes, objects and modules, which note what is read.

A class's stand-in is a real class with the same name and ancestry, whose members
are read through guards when they are first used. So `super()`, properties,
dataclasses and special methods all work as Python has them.
"""

from __future__ import annotations

import abc
import enum
import functools
import types
from typing import Any, NamedTuple

from matlower.jit.capture import libraries
from matlower.jit.capture.guards import Check, Fetch, Place
from matlower.jit.capture.reader import Reader
from matlower.jit.trace.context import refuse

_LEFT_OUT = frozenset(
    (
        "__dict__",
        "__weakref__",
        "__slots__",
        "__del__",
        "__getattr__",
        "__getattribute__",
        "_abc_impl",
        "__slotnames__",
    )
)
_NATIVE_DESCRIPTORS = (types.MemberDescriptorType, types.GetSetDescriptorType)
# The native classes whose instances can be made anew from their value.
_VALUE_BASES = (tuple, int, float, str, bytes)


class _Origin(NamedTuple):
    """The object that an instance of a stand-in class stands for."""

    target: Any
    place: Place


class _HasDict:
    __slots__ = ("__dict__",)


_own_dict = vars(_HasDict)["__dict__"].__get__


def is_plain(cls: type) -> bool:
    """Whether a class has no code or state of a user's to follow, and can stand for itself."""
    is_named_tuple = issubclass(cls, tuple) and hasattr(cls, "_fields")
    if not (
        is_named_tuple or issubclass(cls, enum.Enum | BaseException)
    ) or not libraries.is_pure(type(cls)):
        return False
    for base in (base for base in cls.__mro__ if not libraries.is_pure(base)):
        for name, member in vars(base).items():
            function = getattr(member, "__func__", member)
            if isinstance(function, types.FunctionType):
                origin = str(function.__globals__.get("__name__"))
                if not (
                    libraries.is_pure_module(origin) or origin.startswith("namedtuple_")
                ):
                    return False
            elif isinstance(member, cls):
                if type(getattr(member, "_value_", member)) not in (
                    int,
                    float,
                    str,
                    bytes,
                    bool,
                    type(None),
                ):
                    return False
                if not all(key.startswith("_") for key in vars(member)):
                    return False
            elif (
                not name.startswith("_")
                and name not in getattr(cls, "_fields", ())
                and not isinstance(member, types.DynamicClassAttribute)
            ):
                return False
    return not is_named_tuple or all(
        type(v) in (int, float, str, bool, type(None))
        for v in getattr(cls, "_field_defaults", {}).values()
    )


def can_follow(cls: type) -> bool:
    """Whether all of an instance's state is in attributes, or in a value that is copied."""
    native = [
        base
        for base in cls.__mro__
        if not base.__flags__ & libraries.HEAP_TYPE
        or isinstance(vars(base).get("__new__"), types.BuiltinFunctionType)
    ]
    return all(
        base in (object, type, *_VALUE_BASES)
        or issubclass(base, BaseException)
        or base.__name__ == "Generic"
        for base in native
    )


class _Member:
    """One entry of a user's class."""

    def __init__(self, classes: Classes, owner: type, name: str) -> None:
        self._classes, self._owner, self._name = classes, owner, name
        self._members = vars(owner)  # A live view, which Python makes anew each time.

    def value(self) -> Any:
        members, name = self._members, self._name
        site = Place(self._owner.__qualname__, members).site(
            Fetch.ITEM, name, f"{self._owner.__qualname__}.{name}"
        )
        return self._classes.reader.read(site, lambda: members[name])

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        origin = self._classes.origins.get(id(instance))
        is_special = self._name.startswith("__") and self._name.endswith("__")
        if origin is not None and not is_special and not isinstance(self, _DataMember):
            # Through super(), the instance's own attribute does not count.
            is_first = (
                next(
                    vars(c)[self._name]
                    for c in type(instance).__mro__
                    if self._name in vars(c)
                )
                is self
            )
            try:
                own = self._classes.own_attribute(origin, self._name)
            except AttributeError:
                if isinstance(vars(self._owner)[self._name], functools.cached_property):
                    return self._classes.reader.read(
                        origin.place.site(Fetch.ATTRIBUTE, self._name),
                        lambda: getattr(origin.target, self._name),
                    )
            else:
                if is_first:
                    return own
        value = self.value()
        bind = getattr(type(value), "__get__", None)
        return value if bind is None else bind(value, instance, owner)


class _DataMember(_Member):
    def __set__(self, instance: Any, value: Any) -> None:
        self.value().__set__(instance, value)

    def __delete__(self, instance: Any) -> None:
        self.value().__delete__(instance)


class Classes:
    def __init__(self, reader: Reader) -> None:
        self.reader = reader
        self.origins: dict[int, _Origin] = {}
        self._stand_ins: dict[type, type] = {}
        self._reals: dict[type, type] = {}
        self._is_making = False

    def real(self, kind: Any) -> Any:
        return self._reals.get(kind, kind) if isinstance(kind, type) else kind

    def stand_in(self, cls: type) -> type:
        if libraries.is_pure(cls) or is_plain(cls):
            return cls
        if cls not in self._stand_ins:
            made = self._stand_ins[cls] = self.reader.remember(cls, self._make(cls))
            self._reals[made] = cls
            self.reader.watch(
                cls.__qualname__,
                lambda: [v for k, v in vars(made).items() if k != "__slotnames__"],
            )
        return self._stand_ins[cls]

    def _make(self, cls: type) -> type:
        # A member that is added later changes this length.
        self.reader.guard(
            Place(cls.__qualname__, vars(cls)).site(
                Fetch.LENGTH, label=cls.__qualname__
            ),
            Check.EQUAL,
            len(vars(cls)),
        )
        members: dict[str, Any] = {
            "__qualname__": cls.__qualname__,
            "__module__": cls.__module__,
        }
        for name, member in vars(cls).items():
            if name in _LEFT_OUT or isinstance(member, _NATIVE_DESCRIPTORS):
                continue
            if (
                name.startswith("__")
                and name.endswith("__")
                and not hasattr(type(member), "__get__")
                and not callable(member)
            ):
                members[name] = member
            else:
                members[name] = (
                    _DataMember if hasattr(type(member), "__set__") else _Member
                )(self, cls, name)
        if "__getattribute__" in vars(cls):
            refuse(
                f"{cls.__qualname__} has a __getattribute__ of its own, which cannot be followed"
            )
        bases = tuple(
            self.stand_in(base) for base in cls.__bases__ if base is not object
        )
        if not issubclass(cls, type):
            members |= self._instance_members(cls, members.get("__setattr__"))
            bases += (
                () if any(issubclass(base, _HasDict) for base in bases) else (_HasDict,)
            )
        if (hook := members.get("__init_subclass__")) is not None:
            members["__init_subclass__"] = classmethod(
                lambda kind, **options: (
                    self._is_making or hook.__get__(None, kind)(**options)
                )
            )
        metaclass = self.stand_in(type(cls))
        make = (
            abc.ABCMeta.__new__ if issubclass(metaclass, abc.ABCMeta) else type.__new__
        )
        was_making, self._is_making = self._is_making, True
        try:
            made: type = make(metaclass, cls.__name__, bases, members)
        finally:
            self._is_making = was_making
        if hasattr(cls, "__abstractmethods__"):
            made.__abstractmethods__ = cls.__abstractmethods__  # type: ignore[attr-defined]
        return made

    def _instance_members(
        self, cls: type, own_setter: _Member | None
    ) -> dict[str, Any]:
        fallback = next(
            (
                _Member(self, base, "__getattr__")
                for base in cls.__mro__
                if "__getattr__" in vars(base)
            ),
            None,
        )

        def get_attribute(instance: Any, name: str) -> Any:
            if (origin := self.origins.get(id(instance))) is not None and name not in (
                "as_traced",
                "mask",
            ):
                try:
                    return self.own_attribute(origin, name)
                except AttributeError:
                    if fallback is None:
                        raise
            if fallback is None:
                raise AttributeError(
                    f"{cls.__name__!r} object has no attribute {name!r}"
                )
            return fallback.__get__(instance)(name)

        def set_attribute(instance: Any, name: str, value: Any) -> None:
            if (origin := self.origins.get(id(instance))) is not None:
                refuse(
                    f"{origin.place.label}.{name} would be set only when the function is compiled: writes to attributes are not supported, so return the new value instead"
                )
            kind: Any = self._stand_ins[cls]
            setter = (
                own_setter.__get__(instance)
                if own_setter
                else super(kind, instance).__setattr__
            )
            setter(name, value)

        def attributes(instance: Any) -> Any:
            origin = self.origins.get(id(instance))
            if origin is None:
                return _own_dict(instance)
            return self.reader.read(
                origin.place.site(Fetch.ATTRIBUTE, "__dict__"),
                lambda: origin.target.__dict__,
            )

        def state(instance: Any) -> Any:
            slots = [
                n
                for base in cls.__mro__
                for n, m in vars(base).items()
                if isinstance(m, types.MemberDescriptorType)
            ]
            listed = {
                name: getattr(instance, name)
                for name in slots
                if hasattr(instance, name)
            }
            return listed | dict(getattr(instance, "__dict__", {}))

        members = {
            "__getattr__": get_attribute,
            "__setattr__": set_attribute,
            "__dict__": property(attributes),
        }
        has_own_state = any("__getstate__" in vars(base) for base in cls.__mro__[:-1])
        return members if has_own_state else members | {"__getstate__": state}

    def own_attribute(self, origin: _Origin, name: str) -> Any:
        """What the instance itself holds, in its dict or in a slot."""
        target, place = origin
        member = next(
            (vars(base)[name] for base in type(target).__mro__ if name in vars(base)),
            None,
        )
        if isinstance(member, _NATIVE_DESCRIPTORS):
            return self.reader.read(
                place.site(Fetch.ATTRIBUTE, name), lambda: getattr(target, name)
            )
        if not type(target).__dictoffset__:
            raise AttributeError(
                f"{type(target).__name__!r} object has no attribute {name!r}"
            )
        holder = self.reader.place_of(
            place.site(Fetch.ATTRIBUTE, "__dict__", place.label), vars(target)
        )
        try:
            return self.reader.read(
                holder.site(Fetch.DICT_ITEM, name, f"{place.label}.{name}"),
                lambda: vars(target)[name],
            )
        except KeyError:
            raise AttributeError(
                f"{type(target).__name__!r} object has no attribute {name!r}"
            ) from None

    def instance(self, target: Any, place: Place, value: Any = None) -> Any:
        """`value` is that of an instance of a class that derives from tuple, int or the like."""
        kind = self.stand_in(type(target))
        base: Any = next(
            base
            for base in (*_VALUE_BASES, BaseException, object)
            if isinstance(target, base)
        )
        instance = base.__new__(kind, *([] if value is None else [value]))
        self.origins[id(instance)] = _Origin(target, place)
        self.reader.watch(place.label, lambda: list(_own_dict(instance).values()))
        return instance


class Module:
    """A user's module, or one of the standard library's that isn't known to be pure."""

    __slots__ = ("_module", "_place", "_reader")

    def __init__(self, reader: Reader, module: types.ModuleType) -> None:
        for name, value in zip(
            self.__slots__,
            (module, Place(module.__name__, module), reader),
            strict=True,
        ):
            object.__setattr__(self, name, value)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return types.ModuleType

    def __getattr__(self, name: str) -> Any:
        module, label = self._module, f"{self._place.label}.{name}"
        if name in vars(
            module
        ):  # The same guard as that of the module's own functions.
            return self._reader.read(
                Place(label, vars(module)).site(Fetch.DICT_ITEM, name, label),
                lambda: vars(module)[name],
            )
        return self._reader.read(
            self._place.site(Fetch.ATTRIBUTE, name), lambda: getattr(module, name)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        refuse(
            f"{self._place.label}.{name} would be set only when the function is compiled"
        )
