"""Stand-ins for a user's objects, classes and modules, which note what is read."""

from __future__ import annotations

import functools
import inspect
import sys
import types
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

from matlower.tracing.context import refuse
from matlower.tracing.guards import Fetch, Place

if TYPE_CHECKING:
    from matlower.tracing.captures import Captures

# Python looks special methods up on the type, so a proxy's type must have them.
_OWN_METHODS = frozenset(
    f"__{name}__"
    for name in (
        *("new", "init", "del", "getattr", "getattribute", "setattr", "delattr"),
        *("init_subclass", "class_getitem", "subclasshook", "get", "set", "delete"),
    )
)


class _Link(NamedTuple):
    captures: Captures
    cls: type
    target: Any  # None for an instance that the traced function made.
    place: Place


class Proxy:
    """Reads attributes through guards, and runs methods as traced functions."""

    __slots__ = ("__dict__", "__weakref__", "_matlower_link")
    _matlower_link: _Link

    def __getattr__(self, name: str) -> Any:
        captures, cls, target, place = self._matlower_link
        member = _class_member(cls.__mro__, name)
        if member is not None and (target is None or isinstance(member[1], property)):
            return _bind(self, *member, name)
        if target is None:
            raise AttributeError(f"{cls.__name__!r} object has no attribute {name!r}")
        return captures.read(
            place.site(Fetch.ATTRIBUTE, name), lambda: getattr(target, name)
        )

    def __setattr__(self, name: str, value: Any) -> None:
        captures, cls, target, place = self._matlower_link
        if target is not None:
            refuse(
                f"{place.label}.{name} would be set only when the function is compiled"
            )
        setter = getattr(getattr(cls, name, None), "fset", None)
        if setter is None:
            self.__dict__[name] = value
        else:
            captures.fixed(setter, f"{place.label}.{name}")(self, value)

    def __reduce_ex__(self, _: object) -> NoReturn:
        refuse(f"copying {self._matlower_link.place.label} is not supported")

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._matlower_link.cls


def make_proxy(captures: Captures, cls: type, target: Any, place: Place) -> Any:
    proxy = _proxy_type(cls, has_target=target is not None)()
    object.__setattr__(proxy, "_matlower_link", _Link(captures, cls, target, place))
    return proxy


def _class_member(classes: tuple[type, ...], name: str) -> tuple[type, Any] | None:
    return next(((cls, vars(cls)[name]) for cls in classes if name in vars(cls)), None)


def _bind(proxy: Proxy, owner: type, member: Any, name: str) -> Any:
    """What `proxy.name` gives, where `member` of the class `owner` answers."""
    captures = proxy._matlower_link.captures
    label = f"{owner.__qualname__}.{name}"
    if isinstance(member, property):
        return captures.fixed(member.fget, label)(proxy)
    if isinstance(member, functools.cached_property):
        return captures.fixed(member.func, label)(proxy)
    if owner is object:
        return getattr(object, name).__get__(proxy)
    site = Place(owner.__qualname__, owner).site(Fetch.ATTRIBUTE, name)
    value = captures.read(site, lambda: getattr(owner, name))
    is_method = hasattr(member, "__get__") and not isinstance(
        member, staticmethod | classmethod
    )
    return types.MethodType(value, proxy) if is_method else value


def _forward(name: str) -> Any:
    return lambda self, *args, **kwargs: Proxy.__getattr__(self, name)(*args, **kwargs)


def _proxy_type(cls: type, *, has_target: bool) -> type:
    if issubclass(cls, type):
        return _ClassProxy
    special = {
        name: _forward(name)
        for base in cls.__mro__[:-1]
        for name, member in vars(base).items()
        if name.startswith("__") and name.endswith("__") and name not in _OWN_METHODS
        if inspect.isroutine(member)
    }
    if has_target:
        special["__dict__"] = property(lambda self: Proxy.__getattr__(self, "__dict__"))
    return type(cls.__name__, (Proxy,), special)


class _ClassProxy(Proxy):
    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        captures, metaclass, cls, place = self._matlower_link
        if cls.__new__ is not object.__new__ or metaclass.__call__ is not type.__call__:
            refuse(f"{place.label} makes its instances in a way that cannot be traced")
        instance = make_proxy(captures, cls, None, place)
        Proxy.__getattr__(instance, "__init__")(*args, **kwargs)
        return instance

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, self._matlower_link.target)


class TracedSuper:
    """`super`, for the methods of proxies."""

    _state: tuple[Proxy, tuple[type, ...]]

    def __new__(cls, owner: Any = None, instance: Any = None) -> Any:
        if owner is None:
            frame = sys._getframe(1)
            owner = frame.f_locals["__class__"]
            instance = frame.f_locals[frame.f_code.co_varnames[0]]
        if not isinstance(instance, Proxy):  # Of a class that the function defines.
            return super(owner, instance)
        if isinstance(instance, _ClassProxy):
            refuse("super() in a class method is not supported")
        order = instance._matlower_link.cls.__mro__
        result = object.__new__(cls)
        result._state = instance, order[order.index(owner._matlower_link.target) + 1 :]
        return result

    def __getattribute__(self, name: str) -> Any:
        instance, after = object.__getattribute__(self, "_state")
        member = _class_member(after, name)
        if member is None:
            raise AttributeError(f"'super' object has no attribute {name!r}")
        return _bind(instance, *member, name)


class TracedType(type):
    """`type`, which tells what a traced value or a proxy stands for."""

    def __new__(cls, *args: Any) -> Any:
        if len(args) != 1:
            return type(*args)
        if isinstance(args[0], Proxy):
            link = args[0]._matlower_link
            return link.captures.fixed(link.cls, link.cls.__qualname__)
        return args[0].__class__
