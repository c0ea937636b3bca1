"""The copies of functions that run while tracing, with their globals and their builtins."""

from __future__ import annotations

import builtins
import contextlib
import dis
import functools
import types
from collections.abc import Callable
from typing import Any, NamedTuple

from matlower.jit.capture import libraries
from matlower.jit.flow import rewrite, runtime, source
from matlower.jit.flow.lists import TracedList
from matlower.jit.flow.syntax import RUNTIME
from matlower.jit.numpy.containers import BUILTINS, for_each_case
from matlower.jit.trace.context import TracedGlobals, current
from matlower.jit.trace.values import Traced, is_a

_MODULE_NAMES = ("__name__", "__package__", "__spec__", "__file__")


class Scope(TracedGlobals):
    """`read(name)` gives a global's stand-in, or raises KeyError for a builtin."""

    def __init__(
        self,
        real: dict[str, Any],
        own_builtins: dict[str, Any],
        read: Callable[[str], Any],
    ) -> None:
        super().__init__(
            {name: real[name] for name in _MODULE_NAMES if name in real},
            __builtins__=own_builtins,
        )
        self._read = read
        self._given = dict(self)

    def __missing__(self, name: str) -> Any:
        if name == RUNTIME:
            return runtime
        return self._read(name)

    def preload(self, name: str) -> None:
        """A class body looks its globals up without asking `__missing__`."""
        with contextlib.suppress(KeyError):
            self._given[name] = self[name] = self[name]

    def changed_names(self) -> list[str]:
        return [
            name
            for name, value in self.items()
            if self._given.get(name, self) is not value
            and name != "__warningregistry__"
        ]


class TracedType(type):
    """`type`, which tells what a traced value stands for."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        return _class_of(args[0]) if len(args) == 1 else type(*args, **kwargs)


@for_each_case
def _class_of(item: Any) -> type:
    if is_a(item, TracedList):
        return list
    kind: type = (
        item.__class__
        if type(item).__module__.startswith("matlower.jit")
        else type(item)
    )
    return TracedType if kind is type else kind


def make_builtins(
    real_class: Callable[[Any], Any], module: Callable[[Any, str], Any]
) -> dict[str, Any]:
    """`real_class` maps a stand-in back to the user's class, and `module` stands in for one."""

    def real(kinds: Any) -> Any:
        if isinstance(kinds, tuple | types.UnionType):
            return tuple(
                map(real, kinds if isinstance(kinds, tuple) else kinds.__args__)
            )
        return type if kinds is TracedType else real_class(kinds)

    @for_each_case
    def is_instance(item: Any, kinds: Any, /) -> bool:
        kind = real(_class_of(item))
        if kind is type(item) or is_a(item, TracedList):
            return isinstance(item, (kinds, real(kinds)))
        try:
            return issubclass(kind, real(kinds))
        except TypeError:  # A protocol with data members can only test instances.
            return isinstance(item, kinds)

    @for_each_case
    def has_attribute(item: Any, name: str, /) -> bool:
        return hasattr(
            _class_of(item) if is_a(item, Traced | TracedList) else item, name
        )

    @for_each_case
    def get_attribute(item: Any, name: str, /, *default: Any) -> Any:
        if default and not has_attribute(item, name):
            return default[0]
        return getattr(item, name)

    return {
        **{
            name: libraries.as_traced(value, name)
            for name, value in vars(builtins).items()
            if name in libraries.IMPURE_NAMES
        },
        **BUILTINS,
        "__import__": lambda name, *args, **kwargs: module(
            __import__(name, *args, **kwargs), name
        ),
        "callable": for_each_case(callable),
        "getattr": get_attribute,
        "hasattr": has_attribute,
        "isinstance": is_instance,
        "issubclass": lambda kind, kinds, /: issubclass(real(kind), real(kinds)),
        "type": TracedType,
    }


class _Form(NamedTuple):
    """The code that runs for a function, and what the runtime cannot see in it."""

    code: types.CodeType
    compares_identity: bool
    unseen_tests: frozenset[bool | None]
    unseen_handlers: frozenset[types.CodeType]
    class_level_names: frozenset[str]


def _survey(
    code: types.CodeType, running: types.CodeType, unseen: set[types.CodeType]
) -> _Form:
    parts = list(source.nested_codes(code))
    load_name = dis.opmap["LOAD_NAME"]
    return _Form(
        running,
        any(source.features(part).compares_identity for part in parts),
        frozenset().union(*(source.features(part).tests for part in unseen)),
        frozenset(part for part in unseen if source.features(part).has_handlers),
        frozenset(
            name
            for part in parts
            if load_name in part.co_code[::2]
            for name in part.co_names
        ),
    )


@functools.lru_cache(2048)
def _as_it_is(code: types.CodeType, _filename: str) -> _Form:
    return _survey(code, code, set(source.nested_codes(code)))


# By the code and its file, since code objects compare without that.
_REWRITTEN: dict[tuple[types.CodeType, str], _Form] = {}
_MAX_REWRITTEN = 2048


def _rewritten(function: types.FunctionType) -> _Form:
    code = function.__code__
    key = code, code.co_filename
    if (form := _REWRITTEN.get(key)) is None:
        definition = source.find(code, function.__qualname__, function.__globals__)
        form = (
            _as_it_is(*key)
            if definition is None
            else _survey(
                code, *rewrite.rewritten(definition, code, function.__qualname__)
            )
        )
        if len(_REWRITTEN) >= _MAX_REWRITTEN:
            _REWRITTEN.clear()
        _REWRITTEN[key] = form
    return form


def traced_copy(
    function: types.FunctionType, scope: Scope, cells: dict[str, types.CellType]
) -> types.FunctionType:
    """The function with other globals and cells, and with no defaults yet."""
    trace, code = current(), function.__code__
    choices, parts = trace.choices, list(source.nested_codes(code))
    if choices.rewrites_all or any(
        source.features(part).has_branches for part in parts
    ):
        form = _rewritten(function)
    else:
        form = _as_it_is(code, code.co_filename)
        trace.not_rewritten.update(parts)
    trace.unseen_handlers |= form.unseen_handlers
    is_new = not form.unseen_tests <= choices.unseen_tests
    if not scope.is_library and (
        is_new or (form.compares_identity and not choices.uses_identity)
    ):
        choices.unseen_tests |= form.unseen_tests
        choices.uses_identity |= form.compares_identity
        trace.restart()
    for name in form.class_level_names:
        scope.preload(name)
    closure = tuple(
        cells.get(name) or types.CellType() for name in form.code.co_freevars
    )
    traced = types.FunctionType(form.code, scope, function.__name__, None, closure)
    traced.__qualname__, traced.__doc__ = function.__qualname__, function.__doc__
    return traced


class LibrarySource:
    """Traces NumPy's own Python code, and ours for it, which needs no guards."""

    def __init__(self, own_builtins: dict[str, Any]) -> None:
        self._builtins = own_builtins
        self._scopes: dict[int, Scope] = {}

    def scope(self, real: dict[str, Any]) -> Scope:
        if id(real) not in self._scopes:
            scope = self._scopes[id(real)] = Scope(
                real, self._builtins, lambda name: self._stand_in(real[name], name)
            )
            scope.is_library = True
        return self._scopes[id(real)]

    @staticmethod
    def _stand_in(value: Any, name: str) -> Any:
        return libraries.as_traced(value, name) if libraries.is_pure(value) else value

    def __call__(self, function: Any) -> Any:
        function = getattr(function, "_implementation", function)
        if type(
            function
        ) is not types.FunctionType or not function.__module__.startswith(
            ("numpy", "matlower.jit.numpy")
        ):
            return None
        cells = {
            name: types.CellType(self._stand_in(cell.cell_contents, name))
            for name, cell in zip(
                function.__code__.co_freevars, function.__closure__ or (), strict=True
            )
        }
        traced = traced_copy(function, self.scope(function.__globals__), cells)
        traced.__defaults__, traced.__kwdefaults__ = (
            function.__defaults__,
            function.__kwdefaults__,
        )
        return traced
