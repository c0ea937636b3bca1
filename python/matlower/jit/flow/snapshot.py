"""A copy of all the Python state that the running function can reach and change."""

from __future__ import annotations

import collections
import functools
import gc
import itertools
import operator
import types
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from matlower.jit.flow.lists import Growth, TracedList
from matlower.jit.trace.array import TracedArray, TracedSeries
from matlower.jit.trace.context import TracedGlobals, current
from matlower.jit.trace.either import UNBOUND, TracedEither
from matlower.jit.trace.storage import State, Storage
from matlower.jit.trace.values import Traced, is_a

ATOMS = frozenset(
    (type(None), bool, int, float, str, bytes, range, np.float64, np.int64)
)


def read(location: Any) -> Any:
    """The content of a cell, a list or a dict, which `write` can put back."""
    if isinstance(location, types.CellType):
        try:
            return location.cell_contents
        except ValueError:
            return UNBOUND
    if isinstance(location, TracedList):
        return location.content()
    return tuple(location) if isinstance(location, list) else dict(location)


def write(location: Any, content: Any) -> None:
    if isinstance(location, types.CellType):
        location.cell_contents = content
        if content is UNBOUND:
            del location.cell_contents
    elif isinstance(location, TracedList):
        location.set_content(content)
    elif isinstance(location, list):
        location[:] = content
    else:
        location.clear()
        location.update(content)


def is_location(item: Any) -> bool:
    return is_a(item, types.CellType | list | dict)


def parts_of(item: Any) -> Iterable[Any]:
    """What an object that is no location holds for good."""
    kind = type(item)
    if issubclass(kind, tuple):
        return item  # type: ignore[no-any-return]
    if kind is types.FunctionType:
        if not isinstance(item.__globals__, TracedGlobals):
            return ()
        return (*(item.__closure__ or ()), item.__defaults__, item.__dict__ or None)
    if kind in (types.MethodType, types.BuiltinMethodType):
        return item.__self__, getattr(item, "__func__", None)
    if kind is functools.partial:
        return item.func, item.args, item.keywords
    if kind is slice:
        return item.start, item.stop, item.step
    if kind is collections.deque:
        return tuple(item)
    if issubclass(kind, Iterator):
        held = gc.get_referents(item)
        held += [
            v
            for part in held
            if type(part) is dict and "__name__" not in part
            for v in part.values()
        ]
        return [
            part
            for part in held
            if is_a(part, Iterator | tuple | list | Traced | types.CellType)
        ]
    is_ours = kind.__module__.startswith("matlower")
    if is_ours or issubclass(kind, type | types.ModuleType) or not kind.__dictoffset__:
        return ()
    return (item.__dict__,)


def _fingerprint(item: Any) -> Any:
    """What changes when an object does that can't be put back, or None."""
    kind = type(item)
    if issubclass(kind, set | collections.deque):
        return tuple(map(id, item))
    if kind is bytearray or (kind is np.ndarray and item.flags.writeable):
        return bytes(item) if kind is bytearray else item.tobytes()
    if kind is types.GeneratorType:
        frame = item.gi_frame
        return (
            ()
            if item.gi_running or not frame
            else (frame.f_lasti, *map(id, frame.f_locals.values()))
        )
    if issubclass(kind, Iterator) and not kind.__dictoffset__:
        position = (
            repr(item) if kind is itertools.count else operator.length_hint(item, -1)
        )
        return position, *map(id, gc.get_referents(item))
    if issubclass(kind, type):
        return (
            tuple(map(id, vars(item).values()))
            if "<locals>" in item.__qualname__
            else None
        )
    if "<locals>" in kind.__qualname__ and hasattr(kind, "__slots__"):
        return tuple(map(id, gc.get_referents(item)))
    return None


class Snapshot:
    """What can be reached from `roots`, and every storage that has been changed."""

    def __init__(self, roots: Iterable[Any]) -> None:
        trace = current()
        self.roots = list(roots)
        self.time = trace.latest_snapshot = trace.graph.now()
        # By id: each location and its content, and each other object that can change.
        self.contents: dict[int, tuple[Any, Any]] = {}
        self.fingerprints: dict[int, tuple[Any, Any]] = {}
        self.visits: collections.Counter[int] = collections.Counter()
        self.states: dict[Storage, State] = {s: s.state for s in list(trace.changed)}
        self.reached: set[Storage] = set()
        pending, captured = list(self.roots), trace.captured
        while pending:
            item = pending.pop()
            if type(item) in ATOMS:
                continue
            if isinstance(item, TracedArray | TracedSeries):
                self.reached.add(item.storage)
                self.states[item.storage] = item.storage.state
            elif isinstance(item, TracedEither):
                pending += (case for _, case in item.all_cases())
            elif not isinstance(item, Traced) and id(item) not in captured:
                self.visits[id(item)] += 1
                # What a tuple that is met twice holds is shared too.
                if self.visits[id(item)] <= 1 + is_a(item, tuple):
                    pending += self._note(item)

    def _note(self, item: Any) -> Iterable[Any]:
        if not is_location(item):
            if (fingerprint := _fingerprint(item)) is not None:
                self.fingerprints[id(item)] = item, fingerprint
            return parts_of(item)
        content = read(item)
        self.contents[id(item)] = item, content
        if isinstance(item, types.CellType):
            return (content,)
        if isinstance(content, Growth):
            return content.first
        return content.values() if isinstance(content, dict) else content

    def state_of(self, storage: Storage) -> State | None:
        """None if it did not exist yet."""
        if storage in self.states:
            return self.states[storage]
        if storage.birth > self.time:
            return None
        state: State = current().changed.get(storage) or storage.state
        return state

    def unrestorable(self) -> Any | None:
        """An object that has changed since, and cannot be put back."""
        changed = (
            item
            for item, then in self.fingerprints.values()
            if _fingerprint(item) != then
        )
        return next(changed, None)

    def restore(self) -> None:
        for location, content in self.contents.values():
            write(location, content)
        for storage in list(current().changed):
            state = self.state_of(storage)
            if state is not None and state is not storage.state:
                storage.state = state
