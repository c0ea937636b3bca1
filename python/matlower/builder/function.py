"""A function being built: its parameters, constants and control flow."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy.typing as npt

from matlower import _native
from matlower.builder import literals, operations, tiles, values
from matlower.builder.body import Body, Globals, Operand
from matlower.builder.memory import Address
from matlower.builder.regions import Block, Cycle, Loop, When
from matlower.builder.tiles import TileValue
from matlower.builder.types import (
    BOOL,
    INT8,
    Pointer,
    Scalar,
    Tile,
    Type,
    TypeLike,
    as_type,
    is_float,
    with_dtype,
    working_type,
)
from matlower.builder.values import Index, Value, ValueLike, as_index, as_value, expect
from matlower.errors import InvalidTypeError, InvalidValueError, ShapeError

# For each name: the number of operands, which share one type, and whether they are integers.
_Signatures = Mapping[str, tuple[int, bool]]
_INTRINSICS: _Signatures = {
    **dict.fromkeys(
        "fabs sqrt floor ceil trunc round roundeven exp exp2 log log2 log10 "  # noqa: SIM905
        "sin cos tan asin acos atan sinh cosh tanh".split(),
        (1, False),
    ),
    **dict.fromkeys(
        ("pow", "atan2", "copysign", "minnum", "maxnum", "minimum", "maximum"),
        (2, False),
    ),
    **dict.fromkeys(("fma", "fmuladd"), (3, False)),
    "ctpop": (1, True),
    **dict.fromkeys(("smin", "smax", "umin", "umax"), (2, True)),
}
_MATH_FUNCTIONS: _Signatures = _native.math_functions()
_OVERFLOWS = {"+": "add", "-": "sub", "*": "mul"}


class Function(Body):
    """Made by `Builder.function`. `parameters` are its arguments, in order."""

    def __init__(
        self,
        globals_: Globals,
        name: str,
        parameters: Mapping[str, TypeLike],
        returns: TypeLike | None,
    ) -> None:
        super().__init__(globals_)
        self.name = name
        self.returns = None if returns is None else as_type(returns)
        self.is_internal = False
        self.is_inlined = False
        # A promise: a counted loop could start any trip, even after one that leaves it.
        self.has_whole_stacks = False
        self._entry = self.bookmark()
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
        parameter = self.literal(_kind(type_), type_, f"%{self.unique_name(name)}")
        self._parameters.append(parameter)
        return parameter

    def constant(self, data: Any, dtype: npt.DTypeLike | None = None) -> Value:
        """A number, a column from a list, or a matrix from a 2-D array."""
        return values.constant(self, data, dtype)

    def data(self, array: npt.NDArray[Any]) -> Address:
        """The address of a constant copy of `array`, in C order."""
        name = self.globals.add_data(array.tobytes())
        return self.literal(Address, Pointer(array.dtype), name)

    def poison(self, type_like: TypeLike) -> Value:
        """A scalar or a matrix whose elements must not be relied on."""
        return self.literal(Value, as_type(type_like), "poison")

    def select(self, condition: Value, chosen: ValueLike, other: ValueLike) -> Value:
        """`chosen` where `condition` holds, and `other` elsewhere."""
        test = as_value(self, condition)
        if test.dtype != BOOL:
            raise InvalidTypeError(f"select needs a bool condition, not a {test.type}")
        a, b = values.unify(self, "select", chosen, other, shape=test.shape)
        if test.shape not in ((), a.shape):
            raise ShapeError(f"a {test.type} cannot select from a {a.type}")
        return self.emit(
            Value, a.type, f"select{a.flags} {test.ir}, {a.ir}, {b.ir}", test, a, b
        )

    def lanewise(self, name: str, *operands: ValueLike) -> Value:
        """Calls `llvm.<name>`, such as "sqrt", "fmuladd" or "smax"."""
        arguments = self._lanes_for("intrinsic", _INTRINSICS, name, operands)
        first = arguments[0]
        text = f"call{first.flags} {first.type.ir} @llvm.{name}({_listed(arguments)})"
        return self.emit(Value, first.type, text, *arguments)

    def math(self, name: str, *operands: ValueLike) -> Value:
        """A function such as "sin", "erf" or "pow", as vector code that is good to a few ulps."""
        arguments = self._lanes_for("function", _MATH_FUNCTIONS, name, operands)
        type_ = arguments[0].type
        if working_type(type_.dtype) != type_.dtype or type_.dtype == BOOL:
            raise InvalidTypeError(f"{name} does not take a {type_}")
        suffix = "".join(filter(str.isalnum, type_.ir))
        callee = f"{type_.ir} @matlower.math.{name}.{suffix}"
        self.globals.declare(
            f"{callee}({', '.join([type_.ir] * len(arguments))}) "
            "nounwind willreturn speculatable memory(none)"
        )
        return self.emit(
            Value, type_, f"call {callee}({_listed(arguments)})", *arguments
        )

    def _lanes_for(
        self,
        kind: str,
        signatures: _Signatures,
        name: str,
        operands: Sequence[ValueLike],
    ) -> Sequence[Value]:
        if name not in signatures:
            known = ", ".join(signatures)
            raise InvalidValueError(f"unknown {kind} {name!r}; there are {known}")
        count, is_on_integers = signatures[name]
        if count != len(operands):
            raise InvalidTypeError(
                f"{name} takes {count} operands, not {len(operands)}"
            )
        arguments = values.unify(self, name, *operands)
        if is_float(arguments[0].dtype) == is_on_integers:
            raise InvalidTypeError(f"{name} does not take a {arguments[0].type}")
        return arguments

    def overflows(self, symbol: str, lhs: ValueLike, rhs: ValueLike) -> Value:
        """Whether `+`, `-` or `*` of two integers leaves their type's range."""
        a, b = values.unify(self, symbol, lhs, rhs)
        if symbol not in _OVERFLOWS or a.dtype.kind not in "iu":
            raise InvalidTypeError(f"cannot test {symbol} of {a.type} for overflow")
        result = with_dtype(a.type, BOOL)
        name = f"llvm.{'s' if a.dtype.kind == 'i' else 'u'}{_OVERFLOWS[symbol]}"
        pair = f"{{{a.type.ir}, {result.ir}}}"
        text = f"call {pair} @{name}.with.overflow({a.ir}, {b.ir})"
        both = self.emit(Value, result, text, a, b)
        return self.emit(Value, result, f"extractvalue {pair} {both.ref}, 1")

    def view(self, whole: Value, offset: int, axes: operations.Axes) -> Value:
        """The lanes that an offset and an (extent, step) for each axis name.

        The fastest axis comes first. Unlike a shuffle's, the cost of compiling
        a view does not grow with its size.
        """
        return operations.view(whole, offset, axes)

    def update(
        self, whole: Value, part: Value, offset: int, axes: operations.Axes
    ) -> Value:
        """A copy of `whole` that has `part` in the lanes of such a view."""
        return operations.update(whole, part, offset, axes)

    def linalg(
        self, name: str, *operands: ValueLike, **options: bool
    ) -> operations.LinalgResults:
        """A factorisation or a solve, such as `linalg("solve", a, b, exact=True)`."""
        matrices = [as_value(self, operand) for operand in operands]
        chosen = [option for option, is_set in options.items() if is_set]
        return operations.LinalgResults(name, matrices, chosen)

    def call_external(
        self, name: str, returns: TypeLike | None, *arguments: Operand
    ) -> Any:
        """Calls a function that the module only declares, such as the C library's."""
        result = None if returns is None else as_type(returns)
        callee = f"{'void' if result is None else result.ir} @{literals.name(name)}"
        self.globals.declare(f"{callee}({', '.join(a.type.ir for a in arguments)})")
        return self._call(result, f"call {callee}({_listed(arguments)})", arguments)

    def allocate(self, dtype: npt.DTypeLike, count: Index) -> tuple[Address, Value]:
        """Calls malloc for `count` elements. Returns the address, and whether it is null."""
        type_ = Pointer(dtype)
        # Widened first, so that a narrow count's product cannot wrap.
        widened = as_index(self, count) if isinstance(count, Value) else count
        size = as_index(self, widened * type_.dtype.itemsize)
        self.globals.declare("noalias ptr @malloc(i64)")
        address = self.emit(Address, type_, f"call ptr @malloc({size.ir})", size)
        return address, address.is_null()

    def free(self, address: Address) -> None:
        self.call_external("free", None, address)

    def local(self, dtype: npt.DTypeLike, count: int) -> Address:
        """Room for `count` elements on the call stack."""
        type_ = Pointer(dtype)
        address = self.reserve(Address, type_)
        address.region = self._entry
        self._entry.lines.append(
            f"  {address.ref} = alloca [{count} x {Scalar(dtype).ir}], align 32"
        )
        return address

    def forget(self, local: Address) -> None:
        """Says that what a `local` holds at this point will not be read."""
        self.do(f"call void @llvm.lifetime.start({local.ir})", local)

    def copy(self, to: Address, source: Address, count: Index) -> None:
        """Copies `count` elements between places that don't overlap."""
        size = as_index(self, count) * to.dtype.itemsize
        text = f"call void @llvm.memcpy({to.ir}, {source.ir}, {size.ir}, i1 false)"
        self.do(text, to, source, size)

    def poll(self) -> Value:
        """Whether the call has been interrupted. Only code that is run in this process can ask."""
        self.globals.declare(
            "i1 @matlower.poll() nounwind memory(inaccessiblemem: readwrite) "
            '"matlower-once-per-group"'
        )
        return self.emit(Value, Scalar(BOOL), "call i1 @matlower.poll()")

    def null(self) -> Address:
        return self.literal(Address, Pointer(INT8), "null")

    def zero_tile(self, dtype: npt.DTypeLike, rows: int, cols: int) -> TileValue:
        type_ = Tile(dtype, rows, cols)
        text = (
            f"call x86_amx @llvm.x86.tilezero.internal(i16 {rows}, i16 {type_.width})"
        )
        return self.emit(TileValue, type_, text)

    def tile_from_columns(self, matrix: ValueLike) -> TileValue:
        """The tile whose rows are `matrix`'s columns: the same bytes."""
        return tiles.from_columns(as_value(self, matrix))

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
        returned = []

        def leave(result: Any) -> None:
            returned.append(result)
            is_tuple = isinstance(result, tuple)
            block.exit(*(result if is_tuple else () if result is None else (result,)))

        with self.block() as block:
            with self.when(condition):
                leave(then())
            leave(otherwise())
        is_tuple = isinstance(returned[0], tuple)
        return block.results if is_tuple else next(iter(block.results), None)

    def block(self) -> Block:
        """Code that can be left early, for a `with` statement."""
        return Block(self)

    def when(self, condition: Value, *, is_likely: bool | None = None) -> When:
        """Code that runs only if `condition` holds, for a `with` statement."""
        return When(self, expect(self, condition, Scalar(BOOL), "a branch"), is_likely)

    def cycle(self, *, carry: Sequence[Any] = ()) -> Cycle:
        """A loop with no count, for a `with` statement."""
        return Cycle(self, carry)

    def call(self, callee: Function, *arguments: Any) -> Any:
        """Calls a function of the same builder."""
        if callee.globals is not self.globals:
            raise InvalidValueError(f"{callee.name} belongs to another builder")
        if len(arguments) != len(callee.parameters):
            raise InvalidTypeError(
                f"{callee.name} takes {len(callee.parameters)} arguments, "
                f"not {len(arguments)}"
            )
        passed = [
            expect(self, argument, parameter.type, f"{callee.name}'s {parameter.ref}")
            for argument, parameter in zip(arguments, callee.parameters, strict=True)
        ]
        text = (
            f"call {callee.result_ir} @{literals.name(callee.name)}({_listed(passed)})"
        )
        return self._call(callee.returns, text, passed)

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
            self.do(f"ret {expect(self, result, self.returns, 'the result').ir}")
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
        head += " alwaysinline" if self.is_inlined else ""
        head += ' "matlower-whole-stacks"' if self.has_whole_stacks else ""
        end = "" if self._is_finished else "\n  ret void"
        return f"{head}{self.attributes} {{\nentry:\n{self._lines()}{end}\n}}\n"

    def _call(self, result: Type | None, text: str, operands: Sequence[Operand]) -> Any:
        if result is None:
            return self.do(text, *operands)
        return self.emit(_kind(result), result, text, *operands)


def _kind(type_: Type) -> type[Operand]:
    return Address if isinstance(type_, Pointer) else Value


def _listed(operands: Sequence[Operand]) -> str:
    return ", ".join(operand.ir for operand in operands)
