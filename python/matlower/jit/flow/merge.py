"""Makes one Python state of those at the ends of several paths."""

from __future__ import annotations

import types
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT64, INT64, DType, is_supported
from matlower.jit.flow import snapshot
from matlower.jit.flow.lists import GrowingList, Growth, TracedList, class_count
from matlower.jit.flow.merge_storages import ABSENT, Edge, Join, Path, StorageMerger
from matlower.jit.flow.snapshot import Snapshot
from matlower.jit.graph.nodes import Node
from matlower.jit.trace.array import TracedArray, TracedSeries, array
from matlower.jit.trace.context import current
from matlower.jit.trace.either import UNBOUND, MaybeUnbound, TracedEither, Unusable
from matlower.jit.trace.storage import Conflict
from matlower.jit.trace.values import (
    HANDLERS,
    PYTHON_DTYPES,
    Traced,
    TracedInt,
    TracedIntegerScalar,
    TracedNumber,
    TracedScalar,
    is_a,
    number,
    python_type,
    scalar,
)

_VALUES = (str, bytes, range, np.dtype, frozenset, complex)
_MAX_CASES = 32


def _scalar_class(item: Any) -> type | None:
    if is_a(item, TracedScalar) or (
        is_a(item, np.generic) and is_supported(item.dtype)
    ):
        return item.dtype.type  # type: ignore[no-any-return]
    is_too_large = type(item) is int and not -(2**63) <= item < 2**63
    return None if is_too_large else python_type(item)


def _is_made_by_object(kind: Any) -> bool:
    return kind.__new__ is object.__new__


def _dtype_of(kind: type) -> DType:
    return PYTHON_DTYPES.get(kind) or np.dtype(kind)


class Merger:
    """Merges the states of `edges`, and leaves the result in place of the present one.

    A list of values has one for each edge, or ABSENT where it doesn't matter.
    A path names a value by the way to it, which is the same in each trace of a loop.
    """

    def __init__(self, edges: Sequence[Edge], join: Join) -> None:
        self._edges = edges
        self._join = join
        self._graph = current().graph
        self._storages = StorageMerger(edges, join)
        self._done: dict[tuple[int, ...], tuple[Any, Path]] = {}
        self._writes: list[tuple[Any, Any]] = []
        self._names: dict[int, Any] = {}

    def run(self, roots: Iterable[Any]) -> Any:
        """Returns the merged value of the edges."""
        self._check_fingerprints()
        self._let_lists_grow()
        for position, root in enumerate(roots):
            self.merge([root] * len(self._edges), (position,))
        value = self.merge([edge.value for edge in self._edges], ("value",))
        self._storages.finish()
        for location, content in self._writes:
            snapshot.write(location, content)
        return value

    def _conflict(self, problem: str) -> Conflict:
        return Conflict(f"{problem} {self._join.where}", self._join.causes())

    def _check_fingerprints(self) -> None:
        first = self._edges[0].snapshot.fingerprints
        for edge in self._edges[1:]:
            for key, (item, fingerprint) in edge.snapshot.fingerprints.items():
                if key in first and first[key][1] != fingerprint:
                    self._conflict(
                        f"a {type(item).__name__} cannot be changed"
                    ).refuse()

    def _let_lists_grow(self) -> None:
        """A list whose length differs between the edges moves to memory on each."""
        for key, (location, _) in list(self._edges[0].snapshot.contents.items()):
            if not isinstance(location, TracedList):
                continue
            edges = [edge for edge in self._edges if key in edge.snapshot.contents]
            contents = [edge.snapshot.contents[key][1] for edge in edges]
            if (
                len(
                    {
                        (type(c), len(c.first if isinstance(c, Growth) else c))
                        for c in contents
                    }
                )
                == 1
            ):
                continue
            firsts = [c.first if isinstance(c, Growth) else c for c in contents]
            common = min(map(len, firsts))
            for edge in edges:
                with self._join.at(edge):
                    edge.snapshot.restore()
                    location.grow_from(common, self._join.causes())
                    edge.snapshot = Snapshot([*edge.snapshot.roots, location])

    def merge(self, values: Sequence[Any], path: Path) -> Any:
        present = [value for value in values if value is not ABSENT]
        first = present[0]
        for value in present:
            if isinstance(value, Unusable | MaybeUnbound):
                self._join.note(path, type(value))
                return value
        is_same = all(value is first for value in present)
        if is_same and (
            type(first) in snapshot.ATOMS
            or first is UNBOUND
            or id(first) in current().captured
        ):
            return first
        groups: dict[Any, list[Any]] = {}
        conditions: dict[Any, list[Any]] = {}
        true, false = self._graph.constant(True), self._graph.constant(False)
        for position, value in enumerate(values):
            if value is ABSENT:
                continue
            cases = (
                value.all_cases()
                if isinstance(value, TracedEither)
                else [(true, value)]
            )
            for condition, case in cases:
                kind = self._kind(case, position, is_same)
                group = groups.setdefault(kind, [ABSENT] * len(values))
                if (
                    group[position] is not ABSENT
                    or kind is None
                    or len(groups) > _MAX_CASES
                ):
                    self._join.note(path, Unusable)
                    return Unusable(
                        self._conflict(f"this {type(case).__name__} cannot be merged")
                    )
                group[position] = case
                tests = conditions.setdefault(
                    kind, [ABSENT if v is ABSENT else false for v in values]
                )
                tests[position] = condition
        if (
            len(groups) > 1
            and None in current().choices.unseen_tests
            and ("object", id(None)) in groups
        ):
            return Unusable(
                self._conflict(
                    "code with no source may test for a value that is only sometimes None"
                )
            )
        merged = self._scalars(
            {k: g for k, g in groups.items() if k[0] == "scalar"}, path
        )
        for kind, group in groups.items():
            if kind not in merged:
                merged[kind] = self._alike(
                    kind[0], group, (*path, kind) if len(groups) > 1 else path
                )
        for value in merged.values():
            if isinstance(value, Unusable) or len(merged) == 1:
                return value
        cases = [
            (self._join.phi(conditions[kind], (*path, kind, "is")), merged[kind])
            for kind in groups
        ]
        return TracedEither(cases)

    def _is_old(self, item: Any) -> bool:
        """Whether it can be kept: what a loop's body makes is new in each trip."""
        entry = self._edges[0].snapshot
        return (
            not self._join.is_loop
            or id(item) in entry.visits
            or id(item) in current().captured
        )

    def _kind(self, item: Any, position: int, is_same: bool) -> Any:
        """Values of one kind can be merged. None if this one can't be kept at all."""
        if (kind := _scalar_class(item)) is not None:
            return "scalar", kind
        if isinstance(item, TracedArray):
            return "array", item.dtype, item.layout.shape
        if (
            is_a(item, np.ndarray)
            and not is_same
            and type(item) is np.ndarray
            and is_supported(item.dtype)
        ):
            return "array", item.dtype, item.shape
        if isinstance(item, TracedSeries):
            is_kept = self._storages.is_old(item.storage)
            return (
                (
                    "series",
                    id(item.storage),
                    item.step,
                    item.row.strides,
                    item.row.shape,
                )
                if is_kept
                else None
            )
        if is_a(item, tuple):
            return "tuple", type(item), len(item)
        if is_a(item, _VALUES):
            return "value", type(item), item
        state = self._edges[position].snapshot
        is_alone = state.visits.get(id(item)) == 1 and not (
            is_same and self._is_old(item)
        )
        if is_alone and type(item) in (list, TracedList, GrowingList):
            content = state.contents[id(item)][1]
            if not isinstance(content, Growth):
                return "list", len(content)
        if is_alone and type(item) is dict:
            return "dict", tuple(state.contents[id(item)][1])
        is_record = (
            is_alone and _is_made_by_object(type(item)) and type(item).__dictoffset__
        )
        if is_record and state.visits.get(id(item.__dict__)) == 1:
            return "record", type(item), tuple(state.contents[id(item.__dict__)][1])
        is_fixed = (
            type(item) in snapshot.ATOMS
            or item is UNBOUND
            or is_a(item, type)
            or not snapshot.parts_of(item)
            and not snapshot.is_location(item)
            and not isinstance(item, Traced)
        )
        return ("object", id(item)) if is_fixed or self._is_old(item) else None

    def _scalars(self, groups: dict[Any, list[Any]], path: Path) -> dict[Any, Any]:
        """Those of one dtype share a node, and integers beside floats share their floats."""
        columns: dict[DType, list[Any]] = {}
        for (_, kind), group in groups.items():
            column = columns.setdefault(_dtype_of(kind), [ABSENT] * len(group))
            for position, item in enumerate(group):
                if item is not ABSENT:
                    column[position] = item
        nodes: dict[DType, list[Any]] = {
            dtype: [
                ABSENT if item is ABSENT else HANDLERS[Node](item, dtype)
                for item in column
            ]
            for dtype, column in columns.items()
        }
        is_widened = INT64 in columns and FLOAT64 in columns
        for position, item in enumerate(columns[INT64] if is_widened else ()):
            if item is not ABSENT and nodes[FLOAT64][position] is ABSENT:
                nodes[FLOAT64][position] = HANDLERS[Node](item, FLOAT64)
        phis = {
            dtype: self._join.phi(column, (*path, dtype))
            for dtype, column in nodes.items()
        }
        merged = {}
        for key, group in groups.items():
            kind = key[1]
            node, sample = (
                phis[_dtype_of(kind)],
                next(item for item in group if item is not ABSENT),
            )
            if is_widened and node.dtype == INT64:
                merged[key] = (TracedInt if kind is int else TracedIntegerScalar)(node)
                merged[key].widened = phis[FLOAT64]
            elif (
                is_a(sample, TracedNumber | TracedScalar)
                and sample.node() is node
                and not sample.widened
            ):
                merged[key] = sample
            else:
                merged[key] = number(node) if kind in PYTHON_DTYPES else scalar(node)
            self._join.note(path, kind)
        return merged

    def _alike(self, kind: str, values: list[Any], path: Path) -> Any:
        first = next(value for value in values if value is not ABSENT)
        if kind == "value" or (
            kind == "object"
            and not snapshot.is_location(first)
            and not snapshot.parts_of(first)
        ):
            return first
        key = (id(first),) if kind == "object" else tuple(map(id, values))
        if key in self._done:
            self._join.note(path, self._done[key][1])
            return self._done[key][0]
        if kind == "object":
            self._done[key] = first, path
            self._keep(first, values, path)
            return first
        result = self._rebuilt(kind, first, values, path)
        self._done[key] = result, path
        return result

    def _rebuilt(self, kind: str, first: Any, values: list[Any], path: Path) -> Any:
        if kind == "array":
            arrays = [
                array(self._graph.constant(v)) if type(v) is np.ndarray else v
                for v in values
            ]
            return self._storages.arrays(arrays, path)
        if kind == "series":
            return self._storages.series(values, path)
        if kind == "tuple":
            members = self._members(values, range(len(first)), path)
            is_same = all(a is b for a, b in zip(first, members, strict=True))
            return first if is_same else tuple.__new__(type(first), members)
        if kind == "record":
            result = object.__new__(type(first))
            dicts = [ABSENT if value is ABSENT else value.__dict__ for value in values]
            result.__dict__.update(self._rebuilt("dict", first.__dict__, dicts, path))
            return result
        contents = [
            ABSENT if value is ABSENT else edge.snapshot.contents[id(value)][1]
            for value, edge in zip(values, self._edges, strict=True)
        ]
        keys = next(content for content in contents if content is not ABSENT)
        if kind == "list":
            return TracedList(self._members(contents, range(len(keys)), path))
        return dict(zip(keys, self._members(contents, keys, path), strict=True))

    def _members(
        self, containers: Sequence[Any], keys: Iterable[Any], path: Path
    ) -> list[Any]:
        return [
            self.merge(
                [ABSENT if c is ABSENT else c[key] for c in containers], (*path, key)
            )
            for key in keys
        ]

    def _keep(self, item: Any, values: list[Any], path: Path) -> None:
        """Merges the content of an object that stays itself."""
        if not snapshot.is_location(item):
            if type(item) is types.FunctionType:
                for name, cell in zip(
                    item.__code__.co_freevars, item.__closure__ or ()
                ):
                    self._names[id(cell)] = item.__code__.co_filename, name
            for part in snapshot.parts_of(item):
                # One that has to be replaced can't be, and using it later is refused.
                self.merge(
                    [ABSENT if value is ABSENT else part for value in values],
                    (id(item), id(part)),
                )
            return
        found = [edge.snapshot.contents.get(id(item)) for edge in self._edges]
        contents = [ABSENT if entry is None else entry[1] for entry in found]
        present = [content for content in contents if content is not ABSENT]
        if present:
            self._writes.append(
                (item, self._content(item, contents, present, (id(item),)))
            )

    def _content(
        self, item: Any, contents: list[Any], present: list[Any], path: Path
    ) -> Any:
        first = present[0]
        if isinstance(item, types.CellType):
            name = self._names.get(id(item))
            is_partial = len({content is UNBOUND for content in present}) > 1
            if is_partial and name not in current().choices.maybe_unbound:
                self._join.note(path, MaybeUnbound)
                return MaybeUnbound(name)
            return self.merge(contents, path)
        if isinstance(first, Growth) and all(
            isinstance(growth, Growth) for growth in present
        ):
            firsts, lengths = (
                [ABSENT if c is ABSENT else c[i] for c in contents] for i in (0, 1)
            )
            conflict = next(
                (growth.conflict for growth in present if growth.conflict), None
            )
            self._join.note(
                path, len(first.first), conflict is None, class_count(item.columns)
            )
            members = tuple(self._members(firsts, range(len(first.first)), path))
            return Growth(members, self._join.phi(lengths, (*path, "length")), conflict)
        keys = [
            tuple(c) if isinstance(c, dict) else isinstance(c, Growth) or range(len(c))
            for c in present
        ]
        if any(own != keys[0] for own in keys):
            what = "keys or attributes" if isinstance(first, dict) else "items"
            self._conflict(
                f"this {'dict or object' if isinstance(first, dict) else 'list'} cannot gain or lose {what}"
            ).refuse()
        members = self._members(contents, keys[0], path)  # type: ignore[arg-type,assignment]
        return (
            dict(zip(first, members, strict=True))
            if isinstance(first, dict)
            else tuple(members)
        )
