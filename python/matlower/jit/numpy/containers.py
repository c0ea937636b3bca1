"""Python's own functions, classes and containers, where they meet traced values."""

from __future__ import annotations

import builtins
import functools
import itertools
import operator
import types
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64, INT64
from matlower.errors import InvalidValueError, TraceError
from matlower.jit.flow import iterables, runtime
from matlower.jit.flow.lists import Column, GrowingList, TracedList
from matlower.jit.flow.paths import (
    Label,
    Leave,
    branch,
    check,
    choose,
    distribute,
    pushed,
    scope,
    truth,
)
from matlower.jit.graph.nodes import Op
from matlower.jit.numpy import indexing, python_rounding, series
from matlower.jit.numpy.attributes import item
from matlower.jit.numpy.conversion import (
    as_array,
    element_type,
    index_node,
    node_of,
    shape_of,
)
from matlower.jit.numpy.dispatch import evaluate
from matlower.jit.numpy.math_module import real
from matlower.jit.numpy.python_numbers import to_int
from matlower.jit.trace.array import Ndarray, TracedArray, TracedSeries, array, value
from matlower.jit.trace.context import current, refuse
from matlower.jit.trace.either import TracedEither, TracedText, text
from matlower.jit.trace.values import (
    NOT_KNOWN,
    Traced,
    call,
    handles,
    is_a,
    nodes_of,
    number,
    python_type,
    traced_in,
)

# A list that is indexed by data, and whose items differ in kind, is a branch for each.
_MAX_BRANCHES = 16


def for_each_case(function: Callable[..., Any]) -> Callable[..., Any]:
    """`function`, for a first argument that may be one of several values."""

    @functools.wraps(function, updated=())
    def distributed(*args: Any, **kwargs: Any) -> Any:
        if args and isinstance(args[0], TracedEither):
            return distribute(
                args[0], lambda case: distributed(case, *args[1:], **kwargs)
            )
        return function(*args, **kwargs)

    return distributed


def _converter(kind: type, convert: Callable[[Any], Any]) -> Callable[..., Any]:
    def call_class(*args: Any, **kwargs: Any) -> Any:
        is_traced = (
            len(args) == 1
            and isinstance(args[0], Traced)
            and not isinstance(args[0], TracedText)
        )
        return (
            convert(args[0])
            if is_traced and not args[0].is_known
            else kind(*args, **kwargs)
        )

    return for_each_case(call_class)


def _numpy_scalar(kind: type, *args: Any) -> Any:
    """`np.float32(x)` and the like."""
    if len(args) != 1 or all(part.is_known for part in traced_in(args)):
        return evaluate(kind, args, {})
    result = call(np.array, args[0], element_type(kind))
    return result if result.ndim else result[()]


def length(container: Any) -> Any:
    if isinstance(container, GrowingList):
        return number(container.length)
    if isinstance(container, Ndarray) and container.ndim:
        return container.shape[0]
    if is_a(container, iterables.TracedRange) or (
        hasattr(type(container), "as_items")
        and not is_a(container, iterables.TracedIterator)
    ):
        return number(container.as_items().count)
    special = getattr(type(container), "__len__", None)
    return special(container) if type(special) is types.FunctionType else len(container)


# Folds: each takes a function that gives every item to its argument.
_Producer = Callable[[Callable[[Any], Any]], Any]


def _over(iterable: Iterable[Any]) -> _Producer:
    site = current().callers_line()
    return lambda emit: runtime.for_loop(site, iterable, emit, None)


def _fold(produce: _Producer, combine: Callable[[Any, Any], Any], start: Any) -> Any:
    total = types.CellType(start)

    def add(member: Any) -> None:
        total.cell_contents = combine(runtime.load(total.cell_contents), member)

    with pushed(current().frames, (total,)):
        produce(add)
    return runtime.load(total.cell_contents)


def _sum(produce: _Producer, /, start: Any = 0) -> Any:
    if isinstance(start, str | bytes):
        sum((), start)  # Python's own error.

    @for_each_case
    def add(total: Any, lost: Any, member: Any) -> Any:
        if isinstance(member, TracedEither):
            return distribute(member, lambda case: add(total, lost, case))
        return python_rounding.add_to_sum(total, lost, member)

    total, lost = _fold(produce, lambda so_far, new: add(*so_far, new), (start, 0.0))
    return for_each_case(python_rounding.with_lost)(total, lost)


_NOTHING = object()


def _extreme(
    beats: Callable[[Any, Any], Any],
    produce: _Producer,
    *,
    key: Any = None,
    default: Any = _NOTHING,
) -> Any:
    def better(best: Any, member: Any) -> Any:
        if isinstance(best, TracedEither) and any(
            case is _NOTHING for _, case in best.all_cases()
        ):
            return best.each(lambda case: better(case, member))
        new = member if key is None else (key(member), member)
        if best is _NOTHING:
            return new
        wins = beats(new, best) if key is None else beats(new[0], best[0])
        return branch(
            truth(wins),
            lambda: new,
            lambda: best,
            is_pure=isinstance(new, int | float | np.generic),
        )

    @for_each_case
    def finish(best: Any) -> Any:
        if best is _NOTHING and default is _NOTHING:
            raise InvalidValueError("the argument of min() or max() is empty")
        return default if best is _NOTHING else best if key is None else best[1]

    best = _fold(produce, better, _NOTHING)
    may_be_empty = isinstance(best, TracedEither) and any(
        case is _NOTHING for _, case in best.all_cases()
    )
    return finish(best) if may_be_empty or key is not None or best is _NOTHING else best


def _search(wanted: bool, produce: _Producer) -> Any:
    """`any` looks for a true item, and `all` for a false one."""
    found, graph = Label(), current().graph

    def stop() -> None:
        raise Leave(found, wanted)

    def look(member: Any) -> None:
        branch(
            truth(member) if wanted else graph.negation(truth(member)),
            stop,
            lambda: None,
        )

    return scope(found, lambda: produce(look) or not wanted)


_FOLDS: dict[Any, Callable[..., Any]] = {
    "sum": _sum,
    "max": functools.partial(_extreme, operator.gt),
    "min": functools.partial(_extreme, operator.lt),
    "any": functools.partial(_search, True),
    "all": functools.partial(_search, False),
}


def _folding(name: str) -> Callable[..., Any]:
    native = getattr(builtins, name)

    @functools.wraps(native)
    def fold(*args: Any, **kwargs: Any) -> Any:
        is_spread = name in ("min", "max") and len(args) > 1
        items, rest = (args, ()) if is_spread else (args[0] if args else (), args[1:])
        is_plain = (
            type(items) in (list, TracedList, tuple, range)
            and not nodes_of(items, rest)
            and not kwargs.get("key")
        )
        if not args or (is_plain and all(type(member) in _PLAIN for member in items)):
            return native(*args, **kwargs)
        if name in ("any", "all") and isinstance(items, Ndarray) and items.ndim == 1:
            return item(call(getattr(np, name), items))
        return _FOLDS[name](_over(items), *rest, **kwargs)

    return fold


_PLAIN = (bool, int, float, str)


def _sorted(iterable: Any, /, *, key: Any = None, reverse: Any = False) -> Any:
    """By insertion, where the order depends on the data."""
    members = list(iterable)
    keys = members if key is None else [key(member) for member in members]
    if all(part.is_known for part in traced_in(keys)):
        order = sorted(range(len(keys)), key=keys.__getitem__, reverse=bool(reverse))
        return TracedList(members[i] for i in order)
    pairs = list(zip(keys, members, strict=True))
    for end in range(1, len(pairs)):
        for i in range(end, 0, -1):
            a, b = pairs[i - 1], pairs[i]
            swaps = a[0] < b[0] if reverse else b[0] < a[0]
            pairs[i - 1 : i + 1] = _swapped_if(swaps, a, b)
    return TracedList(member for _, member in pairs)


def _swapped_if(condition: Any, a: Any, b: Any) -> Any:
    return branch(truth(condition), lambda: (b, a), lambda: (a, b))


def _list(iterable: Any = (), /) -> Any:
    has_unknown_length = is_a(
        iterable,
        GrowingList | TracedSeries | iterables.TracedRange | iterables.TracedIterator,
    )
    return (
        runtime.collect(_over(iterable)) if has_unknown_length else TracedList(iterable)
    )


BUILTINS: dict[str, Any] = {
    **{name: _folding(name) for name in _FOLDS},
    "len": for_each_case(length),
    "sorted": _sorted,
    "repr": lambda x, /: text(lambda: repr(x)),
    "format": lambda x, spec="", /: text(lambda: format(x, spec)),
}
# Classes stay themselves, for isinstance and dtype=. Only rewritten calls reach these.
_CLASSES: dict[Any, Callable[..., Any]] = {
    bool: lambda x=False, /: number(truth(x)),
    float: _converter(float, lambda x: number(node_of(real(x)))),
    int: _converter(int, lambda x: to_int(node_of(real(x) if shape_of(x) else x))),
    str: lambda *args, **kwargs: (
        args[0]
        if len(args) == 1 and isinstance(args[0], TracedText)
        else text(lambda: str(*args, **kwargs))
    ),
    list: for_each_case(_list),
    range: for_each_case(iterables.make_range),
    zip: iterables.make_zip,
    enumerate: for_each_case(iterables.make_enumerate),
    reversed: for_each_case(iterables.make_reversed),
    itertools.count: iterables.make_count,
    map: lambda function, *sources, **options: map(
        runtime.callee(function), *sources, **options
    ),
}


@handles(callable)
def callee(function: Any) -> Any:
    if is_a(function, type):
        if issubclass(function, np.generic):
            return functools.partial(_numpy_scalar, function)
        return _CLASSES.get(function, function) if type(function) is type else function
    if (
        type(function) is types.BuiltinMethodType
        and type(function.__self__) is str
        and function.__name__ == "format"
    ):
        return lambda *args, **kwargs: text(lambda: function(*args, **kwargs))
    return function


@handles(functools.reduce)
def _fold_of(function: Any) -> Any:
    name = next((name for name, own in BUILTINS.items() if own is function), None)
    if name in _FOLDS:
        return _FOLDS[name]
    return lambda produce, *args, **kwargs: function(
        iter(runtime.collect(produce)), *args, **kwargs
    )


@handles(operator.is_)
def _is(a: Any, b: Any) -> Any:
    """Of two objects that are not the same while tracing."""
    for one, other in ((a, b), (b, a)):
        if (
            isinstance(one, TracedArray)
            and isinstance(other, TracedArray)
            and one.layout == other.layout
        ):
            for storage, condition in one.storage.state.linked():
                if (
                    storage is other.storage
                    and condition is not None
                    and one.layout.covers(storage.size)
                ):
                    return number(condition)
        is_flag = one.__class__ in (bool, np.bool_) and one.__class__ is other.__class__
        if is_flag and isinstance(one, Traced):
            return number(node_of(one == other))
    return False


@handles(operator.contains)
def _contains(container: Any, member: Any) -> Any:
    if isinstance(container, TracedEither):
        return distribute(container, lambda case: _contains(case, member))
    if isinstance(container, Ndarray):
        return item((container == member).any())
    is_listed = (
        is_a(container, list | tuple | set | frozenset | range | dict)
        and len(container) <= 4 * _MAX_BRANCHES
    )
    if not is_listed or not any(
        not part.is_known for part in traced_in((member, container))
    ):
        return member in container
    if is_a(container, set | frozenset | dict) and isinstance(member, Ndarray):
        hash(member)  # Python's own error.
    return _search(
        True,
        lambda emit: (
            [emit(own is member or own == member) for own in container] and None
        ),
    )


class _Indexable:
    """A list or a tuple, for the time of one subscript."""

    def __init__(self, members: Any) -> None:
        self._members = members

    def __getitem__(self, key: Any) -> Any:
        members, graph = self._members, current().graph
        if (
            not isinstance(key, Traced)
            or key.is_known
            or not hasattr(type(key), "__index__")
            or np.ndim(key)
        ):
            return members[key]
        index = index_node(key)
        if (
            index.op is Op.INPUT
            and current().inputs[index.detail].can_bake
            and not _are_numbers(members)
        ):
            return members[key]
        if hasattr(members, "as_items") or _are_numbers(members):
            position = indexing.checked(index, node_of(length(members), INT64))
            if hasattr(members, "as_items"):
                return members.as_items().at(position)
            found = node_of(iterables.row_of(as_array(list(members)), position))
            return number(found) if python_type(members[0]) else value(found)
        current().make_known(
            [index],
            f"a position in this list must be constant, but this one {NOT_KNOWN}",
        )
        if not 0 < len(members) <= _MAX_BRANCHES:
            return members[key]
        position = indexing.checked(index, len(members))
        arms = [
            (lambda i=i: graph.compare("equal", position, i), lambda i=i: members[i])
            for i in range(len(members) - 1)
        ]
        with pushed(current().frames, (members,)):
            return choose(arms, lambda: members[-1])


def _are_numbers(members: Any) -> bool:
    classes = {member.__class__ for member in members}
    return len(classes) == 1 and issubclass(classes.pop(), int | float | np.number)


@handles(list)
def _indexable(container: Any) -> Any:
    is_sequence = type(container) in (list, TracedList, tuple) or (
        isinstance(container, list | tuple) and hasattr(container, "as_items")
    )
    return _Indexable(container) if is_sequence else container


@handles(GrowingList)
def _item_of_growing(members: GrowingList, key: Any) -> Any:
    graph, count, first = current().graph, members.length, members.growth.first
    if isinstance(key, slice):
        return _list(iterables.TracedIterator(_sliced_items(members, key), members))
    position = indexing.checked(index_node(key), count)
    arms = [
        (lambda i=i: graph.compare("equal", position, i), lambda i=i: first[i])
        for i in range(len(first))
    ]
    if members.columns is None:
        return choose(arms[:-1], lambda: first[-1])
    return choose(arms, lambda: members.later_item(position))


def _sliced_items(members: GrowingList, key: slice) -> iterables.Items:
    graph = current().graph
    start, count, step = series.slice_of(key, members.length)
    return iterables.Items(
        count,
        lambda position: members[number(graph.affine((start, 1), (position, step)))],
    )


@handles((GrowingList, np.array))
def _stacked(members: GrowingList) -> Any:
    """`np.array` of a list whose length is not known."""
    graph, count, first, columns = (
        current().graph,
        members.length,
        members.growth.first,
        members.columns,
    )
    if not isinstance(columns, Column):
        if columns is None:
            return as_array(list(first))
        check(
            graph.compare("equal", count, 0),
            TraceError,
            "the array of an empty list has a shape of its own",
        )
        return series.from_rows(
            count, lambda position: call(np.array, members[number(position)])
        )
    storage = columns.storage
    heads = [as_array(member) for member in first]
    dtype = np.result_type(storage.dtype, *(head.dtype for head in heads))
    if dtype != storage.dtype or any(shape_of(head) != storage.shape for head in heads):
        refuse(
            "this list's first items differ from its later ones in type or shape",
            count,
            *members.causes,
        )
    if (
        not first
        and (storage.shape or dtype != FLOAT64)
        or (first and np.result_type(*(head.dtype for head in heads)) != dtype)
    ):
        message = "nothing was appended to this list, so its array has another type or shape than it was compiled for"
        check(graph.compare("less_equal", count, len(first)), TraceError, message)
    for position, head in enumerate(heads):
        columns.put(graph.integer(position), array(node_of(head, dtype)))
    return members.stacked(columns)


handles(bool)(
    lambda: (
        f"a truth value is needed here, but this one {NOT_KNOWN}. `if`, `and` and the like can take one only in a function whose source is available and unchanged since it was loaded, and not in a generator: use np.where, np.minimum, np.maximum, & or |"
    )
)
