"""What a traced function returns or raises, as the kernel's results and a way to rebuild it."""

from __future__ import annotations

import enum
import functools
import types
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from matlower._native import MAX_CORE_RANK
from matlower.builder.types import INT8, is_supported
from matlower.jit.capture.captures import Captures
from matlower.jit.capture.classes import can_follow
from matlower.jit.flow.lists import Column, GrowingList
from matlower.jit.graph.layout import dense
from matlower.jit.graph.nodes import Node, Result
from matlower.jit.graph.schedule import is_uniform
from matlower.jit.numpy import series
from matlower.jit.numpy.conversion import node_of, possible_types
from matlower.jit.trace.array import TracedArray, TracedSeries
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.either import TracedEither, TracedText
from matlower.jit.trace.values import NOT_KNOWN, Traced, is_a, python_type


class Part(enum.IntEnum):
    """Mirrors python/dispatch/outline.h. In a stack, every result is an array."""

    ARRAY = 0  # These three are result number `detail`.
    SCALAR = 1
    NUMBER = 2
    CONSTANT = 3
    TUPLE = 4
    CALL = 5  # `detail`, called with the children.
    SWITCH = 6  # The child whose number is in result number `detail`.


class Outline(NamedTuple):
    part: Part
    detail: Any = None
    children: Sequence[Outline] = ()


def _as_list(*members: Any) -> list[Any]:
    return list(members)


def _as_dict(keys: Sequence[Any], *values: Any) -> dict[Any, Any]:
    return dict(zip(keys, values, strict=True))


def _as_tuple(kind: type, *members: Any) -> Any:
    return tuple.__new__(kind, members)


def _as_object(kind: type, names: Sequence[str], *values: Any) -> Any:
    result: Any = object.__new__(kind)
    for name, value in zip(names, values, strict=True):
        object.__setattr__(result, name, value)
    return result


def _as_rows(kind: type, first: int, *parts: Any) -> list[Any]:
    """A list that has grown, from its first items and the array of the others."""
    rest = parts[-1][first:]
    return [*parts[:-1], *(rest.tolist() if kind in (bool, int, float) else rest)]


def _zipped(kind: type, first: int, *parts: Any) -> list[Any]:
    make = getattr(kind, "_make", kind)
    return [
        *parts[:first],
        *(make(members) for members in zip(*parts[first:], strict=True)),
    ]


class Results:
    """`is_fixed` if the structure can't depend on the data, as in a stack or in C."""

    def __init__(self, returned: Any, captures: Captures, *, is_fixed: bool) -> None:
        self._captures = captures
        self._is_fixed = is_fixed
        self.results: list[Result] = []
        # Those that only choose between outlines, and that `out=` has no array for.
        self.hidden: list[int] = []
        self.outline = self._outline(returned)

    def _add(self, source: Any, part: Part) -> Outline:
        result = _result(source)
        rank = len(result.source.shape) + (result.rows is not None)
        if rank > MAX_CORE_RANK:
            refuse(f"a result has at most {MAX_CORE_RANK} axes, not {rank}")
        if result.rows is not None and self._is_fixed and not is_uniform(result.rows):
            refuse(
                f"the length of this result {NOT_KNOWN}, so it could differ between items",
                result.rows,
            )
        self.results.append(result)
        return Outline(part, len(self.results) - 1)

    def _call(self, function: Callable[..., Any], members: Any) -> Outline:
        return Outline(
            Part.CALL, function, [self._outline(member) for member in members]
        )

    def _outline(self, item: Any) -> Outline:
        kind = self._captures.classes.real(type(item))
        if isinstance(item, TracedEither):
            return self._either(item)
        if isinstance(item, TracedText):
            item.truth()
        if python_type(item) and not (type(item) is int and item.bit_length() > 63):
            return self._add(item, Part.NUMBER)
        if isinstance(item, np.generic | np.ndarray) and (
            isinstance(item, Traced) or is_supported(item.dtype)
        ):
            return self._add(
                item, Part.SCALAR if isinstance(item, np.generic) else Part.ARRAY
            )
        if (
            item is None
            or kind in (str, bytes, int, complex, range)
            or is_a(item, np.dtype | np.generic)
            or (is_a(item, enum.Enum) and kind is type(item))
        ):
            return Outline(Part.CONSTANT, item)
        if is_a(item, GrowingList):
            return self._growing(item)
        if isinstance(item, tuple):
            if item.__class__ is tuple:
                return Outline(
                    Part.TUPLE, None, [self._outline(member) for member in item]
                )
            return self._call(functools.partial(_as_tuple, kind), item)
        if isinstance(item, list):
            return self._call(_as_list, item)
        if item.__class__ is dict and not any(isinstance(key, Traced) for key in item):
            keys = [self._captures.original(key) or key for key in item]
            return self._call(functools.partial(_as_dict, keys), item.values())
        if (original := self._captures.original(item)) is not None or is_a(item, type):
            return Outline(Part.CONSTANT, item if original is None else original)
        is_record = kind is types.SimpleNamespace or (
            kind is not type(item)
            and can_follow(kind)
            and not is_a(item, BaseException | int | float | str)
        )
        if not is_record or id(item) in current().captured:
            refuse(
                "a jitted function returns arrays, numbers, strings and None, or tuples, lists, dicts "
                f"and objects that it has made of them, not this {item.__class__.__name__}"
            )
        attributes = vars(item)
        if kind is types.SimpleNamespace:
            names = list(attributes)
            return self._call(
                lambda *values: kind(**_as_dict(names, *values)), attributes.values()
            )
        return self._call(
            functools.partial(_as_object, kind, list(attributes)), attributes.values()
        )

    def _either(self, item: TracedEither) -> Outline:
        graph, cases = current().graph, item.cases()
        if len(cases) == 1:
            return self._outline(cases[0][1])
        is_numeric = all(
            isinstance(case, int | float | np.generic | np.ndarray) for _, case in cases
        )
        types_ = possible_types(item) if is_numeric else set()
        if self._is_fixed:
            if not is_numeric:
                refuse(
                    f"the kind of this result {NOT_KNOWN}, so it could differ between items",
                    *item.nodes(),
                )
            return self._add(node_of(item, np.result_type(*types_)), Part.SCALAR)
        if len(types_) == 1 and not any(
            isinstance(case, np.ndarray) for _, case in cases
        ):
            shared = self._add(node_of(item), Part.SCALAR)
            children = [
                shared._replace(part=Part.NUMBER if python_type(case) else Part.SCALAR)
                for _, case in cases
            ]
        else:
            children = [self._outline(case) for _, case in cases]
            if any(
                result.rows is not None and not is_uniform(result.rows)
                for result in self.results
            ):
                refuse(
                    "both the kind and the length of this result depend on the data",
                    *item.nodes(),
                )
        choice = graph.constant(len(cases) - 1, INT8)
        for number in reversed(range(len(cases) - 1)):
            choice = graph.select(
                cases[number][0], graph.constant(number, INT8), choice
            )
        self.hidden.append(len(self.results))
        return Outline(Part.SWITCH, self._add(choice, Part.SCALAR).detail, children)

    def _growing(self, members: GrowingList) -> Outline:
        if self._is_fixed:
            return self._call(_as_list, members)
        count, first = members.length, members.growth.first

        def later(columns: Any, heads: Sequence[Any]) -> Outline:
            children = [self._outline(head) for head in heads]
            if not isinstance(columns, Column):
                children += (later(part, ()) for part in columns)
                return Outline(
                    Part.CALL,
                    functools.partial(_zipped, type(columns), len(heads)),
                    children,
                )
            if len(columns.classes) > 1:
                refuse(
                    "this list mixes Python's numbers with NumPy's, so it can only be stacked",
                    count,
                    *members.causes,
                )
            children.append(self._add(members.stacked(columns), Part.ARRAY))
            return Outline(
                Part.CALL,
                functools.partial(_as_rows, next(iter(columns.classes)), len(first)),
                children,
            )

        return (
            self._call(_as_list, first)
            if members.columns is None
            else later(members.columns, first)
        )


def _result(item: Any) -> Result:
    """An array that is all of a buffer is given as that, so that it needs no copy."""
    if isinstance(item, TracedSeries):
        storage = item.storage
        is_whole = item.row == dense(storage.shape) and item.step == storage.size
        item = (
            item if is_whole and storage.state.conflict is None else series.copy(item)
        )
        return Result(item.storage.buffer, item.rows)
    if (
        isinstance(item, TracedArray)
        and item.storage.is_in_memory
        and item.storage.state.conflict is None
        and item.layout.size
    ):
        buffer, layout = item.storage.buffer, item.layout
        assert buffer is not None
        if layout == dense(buffer.shape) and not buffer.has_rows:
            return Result(buffer)
        if (
            buffer.has_rows
            and layout.shape
            and layout == dense((layout.shape[0], *buffer.shape))
        ):
            return Result(buffer, current().graph.integer(layout.shape[0]))
    return Result(item if isinstance(item, Node) else node_of(item))


def error_maker(
    error: BaseException, captures: Captures
) -> Callable[[], BaseException]:
    """Makes the exception that the plain function would raise, but for values in its text."""

    def plain(item: Any) -> Any:
        if isinstance(item, TracedText):
            return item.text
        if isinstance(item, Traced):
            return np.array(item.known()) if item.is_known else "?"
        return type(item)(map(plain, item)) if type(item) in (tuple, list) else item

    kind, args = captures.classes.real(type(error)), plain(error.args)
    attributes = {name: plain(value) for name, value in vars(error).items()}

    def make() -> BaseException:
        made: BaseException = kind.__new__(kind, *args)
        made.args = args
        vars(made).update(attributes)
        return made

    return make
