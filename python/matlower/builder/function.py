"""A function being built: its parameters, constants and control flow."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
import numpy.typing as npt

from matlower.builder import literals, tiles, values
from matlower.builder.body import Body
from matlower.builder.memory import Address
from matlower.builder.regions import Loop
from matlower.builder.tiles import TileValue
from matlower.builder.types import (
    BOOL,
    INT64,
    DType,
    Matrix,
    Pointer,
    Scalar,
    Tile,
    Type,
    TypeLike,
    as_type,
    element_type,
    is_float,
)
from matlower.builder.values import Index, Operand, Value, ValueLike
from matlower.errors import InvalidTypeError, InvalidValueError, ShapeError

if TYPE_CHECKING:
    from matlower.builder.module_builder import Builder

_FLAGS = ("fast", "reassoc", "nnan", "ninf", "nsz", "arcp", "contract", "afn")
# LLVM's lane-wise intrinsics whose operands share one type, by their number.
_FLOAT_INTRINSICS = {
    **dict.fromkeys(
        "fabs sqrt floor ceil trunc round roundeven exp exp2 log log2 log10 "  # noqa: SIM905
        "sin cos tan asin acos atan sinh cosh tanh".split(),
        1,
    ),
    **dict.fromkeys(
        ("pow", "atan2", "copysign", "minnum", "maxnum", "minimum", "maximum"), 2
    ),
    **dict.fromkeys(("fma", "fmuladd"), 3),
}
_INTEGER_INTRINSICS = {"ctpop": 1, "smin": 2, "smax": 2, "umin": 2, "umax": 2}
# A constant with more distinct lanes than this is kept as bytes in a global.
_MAX_LITERAL_LANES = 256


class Function(Body):
    """Made by `Builder.function`. `parameters` are its arguments, in order."""

    def __init__(
        self,
        builder: Builder,
        name: str,
        parameters: Mapping[str, TypeLike],
        returns: TypeLike | None,
    ) -> None:
        super().__init__()
        self.name = name
        self.returns = None if returns is None else as_type(returns)
        self.is_internal = False
        self.attributes: list[str] = []
        self._builder = builder
        self._parameters: list[Any] = []
        if isinstance(self.returns, Tile):
            raise InvalidTypeError(f"a function cannot return a {self.returns}")
        for parameter, type_ in parameters.items():
            self.add_parameter(parameter, type_)

    @property
    def parameters(self) -> tuple[Any, ...]:
        return tuple(self._parameters)

    def add_parameter(self, name: str, type_like: TypeLike) -> Any:
        type_ = as_type(type_like)
        if isinstance(type_, Tile):
            raise InvalidTypeError(f"parameter {name} cannot be a {type_}")
        parameter = self.literal(type_, f"%{self.unique_name(name)}", self.new_source())
        self._parameters.append(parameter)
        return parameter

    def constant(self, data: Any, dtype: npt.DTypeLike | None = None) -> Value:
        """A number, a column from a list, or a matrix from a 2-D array."""
        array = _exactly(data, None if dtype is None else element_type(dtype))
        if array.ndim > 2:
            raise InvalidValueError(
                f"a constant has at most two axes, not {array.shape}"
            )
        lanes = array.T.ravel()
        type_ = (
            Matrix(array.dtype, *(*array.shape, 1)[:2])
            if array.ndim
            else Scalar(array.dtype)
        )
        if not array.ndim:
            ref = literals.numbers(lanes)[0]
        elif (
            lanes.size <= _MAX_LITERAL_LANES
            or lanes.dtype == BOOL
            or literals.is_uniform(lanes)
        ):
            ref = literals.vector(lanes)
        else:
            place = self._builder.add_data(lanes.tobytes())
            return self.compute(type_, f"load {type_.ir}, ptr {place}, align 64")
        value: Value = self.literal(type_, ref)
        return value

    def value(self, item: ValueLike, dtype: DType | None = None) -> Value:
        """`item` as a value. Python's numbers and lists take on `dtype`."""
        if isinstance(item, Value):
            return item
        if isinstance(item, Operand):
            raise InvalidTypeError(f"a scalar or a matrix is needed, not a {item.type}")
        has_type = isinstance(item, np.ndarray | np.generic)
        return self.constant(item, None if has_type else dtype)

    def operand(self, item: Any) -> Operand:
        result = item if isinstance(item, Operand) else self.constant(item)
        self.check(result)
        return result

    def expect(self, item: Any, type_: Type, what: str) -> Any:
        """`item` as an operand, which must have the type that `what` needs."""
        result = item if isinstance(item, Operand) else self.value(item, type_.dtype)
        if result.type != type_:
            raise _mismatch(
                f"{what} needs a {type_}, not a {result.type}", type_, result.type
            )
        self.check(result)
        return result

    def index(self, item: Index) -> Value:
        """An integer of any type as an int64."""
        value = self.value(item, INT64)
        if value.shape or value.dtype.kind not in "iu":
            raise InvalidTypeError(f"an integer is needed, not a {value.type}")
        return value.astype(INT64)

    def binary(self, symbol: str, lhs: ValueLike, rhs: ValueLike) -> Value:
        return values.binary(symbol, *self._unify(symbol, lhs, rhs))

    def select(self, condition: Value, chosen: ValueLike, other: ValueLike) -> Value:
        """`chosen` where `condition` holds, and `other` elsewhere."""
        test = self.value(condition)
        if test.dtype != BOOL:
            raise InvalidTypeError(f"select needs a bool condition, not a {test.type}")
        a, b = self._unify("select", chosen, other, shape=test.shape)
        if test.shape not in ((), a.shape):
            raise ShapeError(f"a {test.type} cannot select from a {a.type}")
        return self.compute(
            a.type, f"select{a.flags} {test.ir}, {a.ir}, {b.ir}", test, a, b
        )

    def lanewise(self, name: str, *operands: ValueLike) -> Value:
        """Calls `llvm.<name>`, such as "sqrt", "fmuladd" or "smax"."""
        count = _FLOAT_INTRINSICS.get(name) or _INTEGER_INTRINSICS.get(name)
        if count is None:
            known = ", ".join([*_FLOAT_INTRINSICS, *_INTEGER_INTRINSICS])
            raise InvalidValueError(f"unknown intrinsic {name!r}; there are {known}")
        if count != len(operands):
            raise InvalidTypeError(
                f"{name} takes {count} operands, not {len(operands)}"
            )
        arguments = self._unify(name, *operands)
        first = arguments[0]
        if is_float(first.dtype) != (name in _FLOAT_INTRINSICS):
            raise InvalidTypeError(f"{name} does not take a {first.type}")
        text = f"call{first.flags} {first.type.ir} @llvm.{name}({_listed(arguments)})"
        return self.compute(first.type, text, *arguments)

    def allocate(self, dtype: npt.DTypeLike, count: Index) -> tuple[Address, Value]:
        """Calls malloc for `count` elements. Returns the address, and whether it is null."""
        type_ = Pointer(dtype)
        # Widened first, so that a narrow count's product cannot wrap.
        widened = self.index(count) if isinstance(count, Value) else count
        size = self.index(widened * type_.dtype.itemsize)
        self._builder.declare("noalias ptr @malloc(i64)")
        address = self.read(type_, f"call ptr @malloc({size.ir})", size)
        return address, self.read(Scalar(BOOL), f"icmp eq {address.ir}, null", address)

    def free(self, address: Address) -> None:
        self._builder.declare("void @free(ptr)")
        self.do(f"call void @free({address.ir})", address)

    def zero_tile(self, dtype: npt.DTypeLike, rows: int, cols: int) -> TileValue:
        type_ = Tile(dtype, rows, cols)
        text = (
            f"call x86_amx @llvm.x86.tilezero.internal(i16 {rows}, i16 {type_.width})"
        )
        tile: TileValue = self.read(type_, text)
        return tile

    def tile_from_columns(self, matrix: ValueLike) -> TileValue:
        """The tile whose rows are `matrix`'s columns: the same bytes."""
        return tiles.from_columns(self.value(matrix))

    @contextlib.contextmanager
    def fast_math(self, *flags: str) -> Iterator[None]:
        """Gives exactly these flags to the block's floating-point instructions."""
        for flag in flags:
            if flag not in _FLAGS:
                raise InvalidValueError(
                    f"unknown fast-math flag {flag!r}; there are {', '.join(_FLAGS)}"
                )
        outer, self.flags = self.flags, "".join(f" {flag}" for flag in flags)
        try:
            yield
        finally:
            self.flags = outer

    def loop(
        self,
        start: Index,
        stop: Index | None = None,
        step: int = 1,
        *,
        carry: Sequence[Any] = (),
    ) -> Loop:
        """A loop over `range(start, stop, step)`, for a `with` statement."""
        return Loop(self, (0, start) if stop is None else (start, stop), step, carry)

    def branch(
        self,
        condition: Value,
        then: Callable[[], Any],
        otherwise: Callable[[], Any] = lambda: None,
    ) -> Any:
        """Builds each arm by calling it, and merges what they return.

        Both return nothing, one value, or tuples of values of the same types.
        """
        test = self.expect(condition, Scalar(BOOL), "a branch")
        yes, no, join = (self.new_label(name) for name in ("then", "else", "join"))
        self.do(f"br {test.ir}, label %{yes}, label %{no}")
        first, first_end, is_tuple = self._arm(yes, then, join, None)
        second, second_end, _ = self._arm(no, otherwise, join, first)
        self.start_block(join)
        merged = []
        for a, b in zip(first, second, strict=True):
            incoming = f"[ {a.ref}, %{first_end} ], [ {b.ref}, %{second_end} ]"
            merged.append(self.read(a.type, f"phi {a.type.ir} {incoming}"))
            merged[-1].sources = test.sources | a.sources | b.sources
        return tuple(merged) if is_tuple else next(iter(merged), None)

    def call(self, callee: Function, *arguments: Any) -> Any:
        """Calls a function of the same builder."""
        if callee._builder is not self._builder:
            raise InvalidValueError(f"{callee.name} belongs to another builder")
        if len(arguments) != len(callee.parameters):
            raise InvalidTypeError(
                f"{callee.name} takes {len(callee.parameters)} arguments, "
                f"not {len(arguments)}"
            )
        passed = [
            self.expect(argument, parameter.type, f"{callee.name}'s {parameter.ref}")
            for argument, parameter in zip(arguments, callee.parameters, strict=True)
        ]
        text = (
            f"call {callee.result_ir} @{literals.name(callee.name)}({_listed(passed)})"
        )
        if callee.returns is None:
            return self.do(text, *passed)
        return self.read(callee.returns, text, *passed)

    def ret(self, result: Any = None) -> None:
        """Ends the function. One that returns nothing need not call this."""
        if len(self._regions) > 1:
            raise InvalidValueError("ret() cannot stand in a loop or a branch")
        if (result is None) != (self.returns is None):
            raise InvalidTypeError(
                f"{self.name} returns {self.returns or 'nothing'}, not {result!r}"
            )
        if self.returns is None:
            self.do("ret void")
        else:
            self.do(f"ret {self.expect(result, self.returns, 'the result').ir}")
        self._is_finished = True

    @property
    def result_ir(self) -> str:
        return "void" if self.returns is None else self.returns.ir

    def __str__(self) -> str:
        if self._is_broken or len(self._regions) > 1:
            raise InvalidValueError(f"{self.name} has an unfinished loop or branch")
        if not self._is_finished and self.returns is not None:
            raise InvalidValueError(f"{self.name} never returns its {self.returns}")
        parameters = ", ".join(
            f"ptr noalias {parameter.ref}"
            if isinstance(parameter.type, Pointer) and parameter.type.noalias
            else parameter.ir
            for parameter in self._parameters
        )
        linkage = "internal " if self.is_internal else ""
        head = f"define {linkage}{self.result_ir} @{literals.name(self.name)}({parameters})"
        head = " ".join([head, *self.attributes])
        end = "" if self._is_finished else "\n  ret void"
        return f"{head} {{\nentry:\n{self._lines()}{end}\n}}\n"

    def _arm(
        self,
        label: str,
        build: Callable[[], Any],
        join: str,
        like: list[Operand] | None,
    ) -> tuple[list[Operand], str, bool]:
        self.open_region(label)
        try:
            returned = build()
            is_tuple = isinstance(returned, tuple)
            items = returned if is_tuple else () if returned is None else (returned,)
            if like is None:
                results = [self.operand(item) for item in items]
            elif len(like) != len(items):
                raise InvalidValueError(
                    f"one arm returns {len(like)} values, and the other {len(items)}"
                )
            else:
                results = [
                    self.expect(item, first.type, "the second arm, like the first,")
                    for item, first in zip(items, like, strict=True)
                ]
        except BaseException:
            self.abandon_region()
            raise
        self.do(f"br label %{join}")
        self.close_region()
        return results, self.label, is_tuple

    def _unify(
        self, what: str, *items: ValueLike, shape: tuple[int, ...] = ()
    ) -> list[Value]:
        """Gives the items one type, by splatting scalars and nothing else."""
        dtype = next((item.dtype for item in items if isinstance(item, Value)), None)
        operands = [self.value(item, dtype) for item in items]
        widest = next((value for value in operands if value.shape), operands[0])
        for value in operands:
            if value.dtype != widest.dtype or value.shape not in ((), widest.shape):
                sides = " and ".join(str(operand.type) for operand in operands)
                raise _mismatch(
                    f"cannot apply {what} to {sides}", value.type, widest.type
                )
        shape = widest.shape or shape
        return [v if v.shape == shape else v.splat(*shape) for v in operands]


def _listed(operands: Sequence[Operand]) -> str:
    return ", ".join(operand.ir for operand in operands)


def _mismatch(message: str, a: Type, b: Type) -> Exception:
    only_shapes_differ = type(a) is type(b) and a.dtype == b.dtype
    return ShapeError(message) if only_shapes_differ else InvalidTypeError(message)


def _exactly(data: Any, dtype: DType | None) -> npt.NDArray[Any]:
    """`data` as an array; to an integer type, only if that changes no number."""
    try:
        array = np.asarray(data, dtype)
        is_changed = (
            dtype is not None
            and dtype.kind in "iub"
            and not np.array_equal(array, data)
        )
    except (TypeError, ValueError, OverflowError) as error:
        raise InvalidTypeError(
            f"{data!r} is no {dtype or 'numeric'} constant"
        ) from error
    if is_changed:
        raise InvalidTypeError(f"{data!r} is no {dtype} constant")
    return array
