"""The libraries whose functions give the same result for the same arguments.

A traced function may call these freely. Any other code is followed, to see
what it reads, or refused.
"""

from __future__ import annotations

import functools
import inspect
import operator
import sys
import types
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from matlower.jit.flow import runtime
from matlower.jit.flow.paths import is_conditional
from matlower.jit.numpy.dispatch import name_of
from matlower.jit.numpy.internals import ArrayConverter, Broadcast
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.either import TracedText
from matlower.jit.trace.values import HANDLERS, call

# These do their work through their arguments' own methods, so traced values pass through.
_GENERIC = frozenset(
    "abc bisect builtins collections contextlib copy copyreg dataclasses enum fractions functools "  # noqa: SIM905
    "heapq inspect itertools matlower numbers operator re string textwrap types typing warnings".split()
)
# Calls of these go through the handlers.
_NUMERIC = frozenset(("cmath", "math", "ml_dtypes", "numpy", "scipy", "statistics"))
_IMPURE_PARTS = frozenset(
    ("random", "io", "datasets", "testing", "ctypeslib", "f2py", "qmc", "sampling")
)
# In the rest of SciPy, a call may draw random numbers behind its caller's back.
_DETERMINISTIC = ("scipy.linalg", "scipy.special", "scipy.constants")
IMPURE_NAMES = frozenset(
    "load loadtxt genfromtxt fromfile fromregex memmap open_memmap save savez savez_compressed savetxt "  # noqa: SIM905
    "set_printoptions get_printoptions seterrcall setbufsize info show_config show_runtime "
    "shares_memory may_share_memory datetime64 rand randn rvs random "
    "open input print breakpoint eval exec globals locals dir".split()
)
# Decorators use these. The rest of `inspect` reads frames, files and objects past their guards.
_PURE_INSPECTION = frozenset(
    [
        "Parameter",
        "Signature",
        "_empty",
        "getcallargs",
        "getfullargspec",
        "isclass",
        "signature",
    ]
)
HEAP_TYPE = 1 << 9  # The flag of a class that Python code can have made.
_SEEDS = frozenset(("rng", "seed", "random_state"))
_CALLABLES = (
    *(types.FunctionType, types.BuiltinFunctionType, types.MethodDescriptorType),
    *(types.WrapperDescriptorType, np.ufunc, type(np.concatenate)),
)


def _package(module: object) -> str:
    parts = str(module).lstrip("_").split(".")
    return (
        ""
        if _IMPURE_PARTS.intersection(part.lstrip("_") for part in parts)
        else parts[0]
    )


def is_pure_module(name: object) -> bool:
    return _package(name) in _GENERIC or _package(name) in _NUMERIC


def _module_of(value: Any) -> Any:
    if isinstance(value, np.ufunc):
        # np.frompyfunc hides Python code.
        return None if "vectorized" in value.__name__ else "numpy"
    owner = getattr(value, "__objclass__", None) or getattr(value, "__self__", None)
    if isinstance(owner, type | np.ufunc):
        return _module_of(owner)
    return getattr(value, "__module__", None)


def is_pure(value: Any) -> bool:
    """Whether `value` is a library's own module, class or function, and holds nobody else's."""
    kind = type(value)
    if kind is types.ModuleType:
        return is_pure_module(value.__name__)
    if kind is types.FunctionType:
        # A decorator's wrapper has the library's globals, and a user's function in a cell.
        is_published = (
            getattr(sys.modules.get(value.__module__), value.__name__, None) is value
        )
        is_whole = not value.__closure__ or (
            is_published and is_pure_module(value.__module__)
        )
        return is_whole and is_pure_module(value.__globals__.get("__name__"))
    if issubclass(kind, type):
        # The library that makes a class for a user may leave its own name on it.
        is_published = (
            getattr(sys.modules.get(value.__module__), value.__name__, None) is value
        )
        return is_pure_module(value.__module__) and (
            is_published
            or not value.__flags__ & HEAP_TYPE
            or _package(value.__module__) in _NUMERIC
        )
    is_cython = kind.__name__ in ("cython_function_or_method", "fused_cython_function")
    return (
        (issubclass(kind, _CALLABLES) or is_cython)
        and is_pure_module(_module_of(value))
    ) or _is_published_object(value)


def _is_published_object(value: Any) -> bool:
    module = type(value).__module__
    if module == "typing" or value is np.r_ or value is np.c_ or value is np.s_:
        return True
    return module.startswith("scipy.stats") and _statistics_name(value) is not None


def _statistics_name(value: Any) -> str | None:
    return next(
        (
            name
            for name, own in vars(sys.modules["scipy.stats"]).items()
            if own is value
        ),
        None,
    )


def refuse_call(label: str) -> NoReturn:
    refuse(
        f"{label} cannot be traced, and calling it only once would not do what each call does: call it outside the function, and pass what it gives as an argument"
    )


def refusing(label: str) -> Callable[..., Any]:
    """Stands for a function with an effect, or whose result could differ from call to call."""
    return lambda *_, **__: refuse_call(label)


class Untraceable:
    """Stands for an object that can be passed around and tested for its class, and no more."""

    __slots__ = ("_kind", "_label")

    def __init__(self, kind: type, label: str) -> None:
        self._kind, self._label = kind, label

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self._kind

    def __getattr__(self, name: str) -> Any:
        if name in ("as_traced", "as_items", "mask") or name.startswith("__"):
            raise AttributeError(name)
        self._refuse(name)

    def _refuse(self, name: Any = None, *_: object, **__: object) -> NoReturn:
        if issubclass(self._kind, np.ndarray):
            refuse(
                f"{self._label} is a {self._kind.__name__} with arithmetic of its own: use np.asarray of it"
            )
        refuse_call(f"{self._label}.{name}" if isinstance(name, str) else self._label)


_SPECIAL_METHODS = (
    "call bool len iter next getitem setitem contains enter exit float int index str repr format hash eq ne "
    "lt le gt ge array neg abs reduce_ex add radd sub rsub mul rmul matmul rmatmul truediv rtruediv pow rpow"
)
for _name in _SPECIAL_METHODS.split():
    setattr(Untraceable, f"__{_name}__", Untraceable._refuse)


class LibraryFunction:
    """A numeric library's function, as a traced function sees it."""

    __slots__ = ("__wrapped__",)

    def __init__(self, function: Any) -> None:
        self.__wrapped__ = function

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        return call(self.__wrapped__, *args, **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return type(self.__wrapped__)

    def __getattr__(self, name: str) -> Any:
        value = getattr(self.__wrapped__, name)
        return (
            LibraryFunction(value)
            if isinstance(value, types.BuiltinMethodType)
            else value
        )


class _Distribution:
    """One of scipy.stats's, whose methods have handlers by name."""

    def __init__(self, real: Any, label: str) -> None:
        self.__real, self.__label = real, label

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return call(self.__real, *args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        value, label = getattr(self.__real, name), f"{self.__label}.{name}"
        if name in IMPURE_NAMES:
            return refusing(label)
        if not callable(value):
            return value
        method = functools.partial(value)
        method.qualified_name = label  # type: ignore[attr-defined]
        return LibraryFunction(method)


class _Joiner:
    def __init__(self, real: Any) -> None:
        self.__real = real

    def __getitem__(self, key: Any) -> Any:
        return HANDLERS[np.r_](self.__real, key)


class Library:
    """A library's module."""

    def __init__(self, module: types.ModuleType) -> None:
        self.__module = module

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return types.ModuleType

    def __getattr__(self, name: str) -> Any:
        value, label = getattr(self.__module, name), f"{self.__module.__name__}.{name}"
        if (
            callable(value)
            and not is_pure_module(self.__module.__name__)
            and not isinstance(value, type)
        ):
            return refusing(label)
        return as_traced(value, label)


def _warn(message: Any, category: Any = None, *_: object, **__: object) -> None:
    if is_conditional():
        text = message.text if isinstance(message, TracedText) else message
        refuse(f"the function would warn here, which compiled code cannot do: {text}")
    warnings.warn(
        message.text if isinstance(message, TracedText) else message,
        category,
        stacklevel=2,
    )


_REPLACED: dict[Any, Any] = {
    warnings.warn: _warn,
    np.broadcast: Broadcast,
    np._core._multiarray_umath._array_converter: ArrayConverter,  # type: ignore[attr-defined]
    operator.is_: lambda a, b: runtime.compare(a, ("Is", lambda: b)),
    operator.is_not: lambda a, b: runtime.compare(a, ("IsNot", lambda: b)),
    operator.not_: runtime.negate,
    operator.truth: lambda value: runtime.callee(bool)(value),
}


def as_traced(value: Any, label: str) -> Any:
    """A library's module or member, as a traced function sees it."""
    if isinstance(value, types.ModuleType):
        return _library(value)
    if value is np.r_ or value is np.c_:
        return _Joiner(value)
    if not callable(value):
        return value
    module = str(_module_of(value) or type(value).__module__)
    if (
        module.startswith("scipy")
        and not module.startswith(_DETERMINISTIC)
        and not isinstance(value, np.ufunc)
    ):
        current().may_be_random = True
        if not isinstance(value, (type, *_CALLABLES)) and (
            name := module.startswith("scipy.stats") and _statistics_name(value)
        ):
            return _Distribution(value, f"scipy.stats.{name}")
    return (
        _function(value, label, module) if type(value).__hash__ is not None else value
    )


@functools.cache
def _library(module: types.ModuleType) -> Library:
    return Library(module)


def _function(value: Any, label: str, module: str) -> Any:
    package = _package(module)
    name = getattr(value, "__name__", None)
    if (
        name in IMPURE_NAMES
        or not is_pure_module(module)
        or (package == "inspect" and name not in _PURE_INSPECTION)
    ):
        is_class = isinstance(value, type)
        return (
            value
            if is_class and issubclass(value, BaseException)
            else UntraceableClass(value, label)
            if is_class
            else refusing(label)
        )
    if package not in _NUMERIC or isinstance(value, type):
        return _REPLACED.get(value, value)
    return _wrapped(value)


class UntraceableClass:
    """Only `isinstance` can use it."""

    def __init__(self, real: type, label: str) -> None:
        self.real_class, self._label = real, label

    def __call__(self, *_: object, **__: object) -> NoReturn:
        refuse_call(self._label)

    def __instancecheck__(self, instance: Any) -> bool:
        return isinstance(instance, self.real_class)

    def __subclasscheck__(self, kind: type) -> bool:
        return issubclass(kind, self.real_class)

    def __or__(self, other: Any) -> Any:
        return self.real_class | other

    __ror__ = __or__

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            return getattr(self.real_class, name)
        refuse_call(f"{self._label}.{name}")


@functools.lru_cache(4096)
def _wrapped(function: Any) -> Any:
    is_scipy = type(function) is types.FunctionType and function.__module__.startswith(
        "scipy"
    )
    if is_scipy and not _SEEDS.isdisjoint(inspect.signature(function).parameters):
        return refusing(name_of(function))
    return LibraryFunction(function)
