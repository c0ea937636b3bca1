"""What all traced values share, and the scalars among them.

Each kind of value has a class of its own, with just the attributes and special
methods of what it stands for, so that `hasattr` and `Iterable` see no difference.
What an operation means is in the `numpy` package, which registers it here.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import numpy as np

from matlower.builder.types import BOOL, FLOAT64, INT64, DType
from matlower.jit.graph.layout import Shape
from matlower.jit.graph.nodes import Node, Op
from matlower.jit.trace.context import current, is_tracing, need, refuse

_Handler = TypeVar("_Handler", bound=Callable[..., Any])
PYTHON_NUMBERS = (bool, int, float)
NOT_KNOWN = "is not known until the function runs"

# The tracing of each NumPy function, and of a few of Python's own operations.
HANDLERS: dict[Any, Callable[..., Any]] = {}
# Those that are used even where every operand is known, as they make views or write.
ALWAYS_HANDLED: set[Any] = set()


def handles(*functions: Any, always: bool = False) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        if always:
            ALWAYS_HANDLED.update(functions)
        return handler

    return register


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Traces a call of a library's function."""
    return HANDLERS[call](function, args, kwargs)


OPERATORS = {
    "add": np.add,
    "sub": np.subtract,
    "mul": np.multiply,
    "matmul": np.matmul,
    "truediv": np.divide,
    "floordiv": np.floor_divide,
    "mod": np.remainder,
    "divmod": np.divmod,
    "pow": np.power,
    "and": np.bitwise_and,
    "or": np.bitwise_or,
    "xor": np.bitwise_xor,
    "lshift": np.left_shift,
    "rshift": np.right_shift,
}
_ONE_WAY_OPERATORS = {
    "neg": np.negative,
    "pos": np.positive,
    "abs": np.absolute,
    "invert": np.invert,
    "lt": np.less,
    "le": np.less_equal,
    "gt": np.greater,
    "ge": np.greater_equal,
    "eq": np.equal,
    "ne": np.not_equal,
}


if TYPE_CHECKING:

    def _operator(*_: Any) -> Any: ...


class Traced:
    """A value that may not be known until the function runs."""

    __slots__ = ()

    def nodes(self) -> tuple[Node, ...]:
        """What would have to be known for this value to be."""
        raise NotImplementedError

    def truth(self) -> Node:
        """What `if` makes of it, as a bool scalar."""
        raise NotImplementedError

    @property
    def is_known(self) -> bool:
        return False

    def known(self) -> Any:
        """The real object, where it `is_known`."""
        raise NotImplementedError

    def require_known(self, problem: str) -> Any:
        if not self.is_known:
            refuse(problem, *self.nodes())
        return self.known()

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        return call(
            ufunc if method == "__call__" else getattr(ufunc, method),
            *inputs,
            **options,
        )

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return call(function, *args, **kwargs)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        value = self.require_known(
            f"this call needs a real NumPy array, but this one {NOT_KNOWN}"
        )
        return np.asarray(value, dtype, copy=copy)

    def __bool__(self) -> bool:
        condition = self.truth()
        value = current().decide(condition)
        if value is None:
            refuse(HANDLERS[bool](), condition)
        return value

    def __float__(self) -> float:
        return float(
            self.require_known(
                f"this call needs a real number, but this one {NOT_KNOWN}"
            )
        )

    def __int__(self) -> int:
        return int(
            self.require_known(
                f"this call needs a real number, but this one {NOT_KNOWN}"
            )
        )

    def _text(self, make: Callable[[Any], str]) -> str:
        if not is_tracing():
            return "<a traced value>"
        unknown = current().unknown_in_text
        if unknown is not None and not self.is_known:
            unknown += self.nodes()
            return "?"
        return make(self.require_known(f"text needs this value, which {NOT_KNOWN}"))

    def __format__(self, spec: str) -> str:
        return self._text(lambda value: format(value, spec))

    def __str__(self) -> str:
        return self._text(str)

    def __repr__(self) -> str:
        return self._text(repr)

    def __reduce_ex__(self, _: Any) -> NoReturn:
        refuse("a traced value cannot be pickled", *self.nodes())

    if TYPE_CHECKING:  # The operators are defined below.
        __add__ = __sub__ = __mul__ = __truediv__ = __matmul__ = __neg__ = _operator
        __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _operator


def _define_operator(name: str, ufunc: np.ufunc, *, is_reflected: bool = False) -> None:
    def method(self: Traced, *others: Any) -> Any:
        return HANDLERS[operator](
            ufunc, (*others, self) if is_reflected else (self, *others)
        )

    setattr(Traced, f"__{'r' * is_reflected}{name}__", method)


for _name, _ufunc in (OPERATORS | _ONE_WAY_OPERATORS).items():
    _define_operator(_name, _ufunc)
    HANDLERS[operator, _ufunc] = getattr(operator, f"__{_name}__", divmod)
for _name, _ufunc in OPERATORS.items():
    _define_operator(_name, _ufunc, is_reflected=True)


class NumpyValue(Traced):
    """The attributes that NumPy's arrays and scalars share."""

    __slots__ = ()
    dtype: DType
    shape: Any

    def node(self) -> Node:
        """The elements as they are now."""
        raise NotImplementedError

    def nodes(self) -> tuple[Node, ...]:
        return (self.node(),)

    def truth(self) -> Node:
        graph, node = current().graph, self.node()
        if node.size != 1:  # NumPy has its own error for this.
            return graph.constant(bool(np.empty(min(node.size, 2))))
        return graph.cast(graph.reshape(node, ()), BOOL)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> Any:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def nbytes(self) -> Any:
        return self.size * self.dtype.itemsize

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(
                f"{self.__class__.__name__!r} object has no attribute {name!r}"
            )
        return HANDLERS[getattr](self, name)

    def __getitem__(self, key: Any) -> Any:
        return call(operator.getitem, self, key)

    def __copy__(self, *_: object) -> Any:
        return call(np.copy, self)

    __deepcopy__ = __copy__


class _Single(Traced):
    """One number that can't change."""

    __slots__ = ("_node", "widened")

    def __init__(self, node: Node) -> None:
        self._node = node
        # The same number as a float64, where a branch has made that anyway.
        self.widened: Node | None = None

    def node(self) -> Node:
        return self._node

    def nodes(self) -> tuple[Node, ...]:
        return (self._node,)

    def truth(self) -> Node:
        return current().graph.cast(self._node, BOOL)

    def require_known(self, problem: str) -> Any:
        value = need(self._node, problem)
        return (
            value
            if isinstance(value, self.__class__) and isinstance(self, NumpyValue)
            else value.item()
        )

    def __hash__(self) -> int:
        return hash(
            self.require_known(f"a key must be constant, but this one {NOT_KNOWN}")
        )

    def __copy__(self, *_: object) -> Any:
        return self

    __deepcopy__ = __copy__

    def __round__(self, digits: Any = None) -> Any:
        return HANDLERS[round](self, digits)

    def __trunc__(self) -> Any:
        return call(math.trunc, self)


def _index(self: Traced) -> int:
    problem = f"a size, an axis or a position in a list must be constant, but this one {NOT_KNOWN}"
    return operator.index(self.require_known(problem))


class TracedScalar(_Single, NumpyValue):
    """One of NumPy's scalars."""

    __slots__ = ()
    __iter__ = None
    shape: Shape = ()

    @property
    def dtype(self) -> DType:  # type: ignore[override]
        return self._node.dtype

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.dtype.type


class TracedIntegerScalar(TracedScalar):
    __slots__ = ()
    __index__ = _index


class TracedNumber(_Single):
    """One of Python's numbers, which takes on the type of an array that it meets."""

    __slots__ = ()
    kind: type

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        return self.kind

    @property
    def real(self) -> Any:
        return +self  # type: ignore[operator]

    @property
    def imag(self) -> Any:
        return self.kind(0).imag

    def conjugate(self) -> Any:
        return self.real

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or not hasattr(self.kind, name):
            raise AttributeError(
                f"{self.kind.__name__!r} object has no attribute {name!r}"
            )
        if name == "is_integer":
            return lambda: self % 1 == 0  # type: ignore[operator]
        return getattr(
            self.require_known(f".{name} needs this number, which {NOT_KNOWN}"), name
        )

    def __floor__(self) -> Any:
        return call(math.floor, self)

    def __ceil__(self) -> Any:
        return call(math.ceil, self)


class TracedFloat(TracedNumber):
    __slots__ = ()
    kind = float


class TracedInt(TracedNumber):
    __slots__ = ()
    kind: type = int
    __index__ = _index


class TracedBool(TracedInt):
    __slots__ = ()
    kind = bool


_NUMBERS = {BOOL: TracedBool, INT64: TracedInt, FLOAT64: TracedFloat}
PYTHON_DTYPES = {bool: BOOL, int: INT64, float: FLOAT64}


def number(node: Node) -> Any:
    """A bool, int64 or float64 scalar as one of Python's numbers."""
    if node.dtype == BOOL and True in current().choices.unseen_tests:
        return bool(need(node, "code with no source may test this bool with `is`"))
    return node.detail.item() if node.op is Op.CONSTANT else _NUMBERS[node.dtype](node)


def scalar(node: Node) -> Any:
    """A scalar as one of NumPy's."""
    if node.op is Op.CONSTANT:
        return node.detail[()]
    return (TracedIntegerScalar if node.dtype.kind in "iu" else TracedScalar)(node)


def is_a(item: Any, kind: Any) -> bool:
    """`isinstance`, for what an object is and not for what it stands for."""
    return issubclass(type(item), kind)


def python_type(item: Any) -> type | None:
    """bool, int or float, if `item` is or stands for one of Python's numbers."""
    if isinstance(item, TracedNumber):
        return item.kind
    return type(item) if type(item) in PYTHON_NUMBERS else None


def traced_in(item: Any) -> Iterator[Traced]:
    """The traced values in nested lists, tuples and slices."""
    if isinstance(item, Traced):
        yield item
    elif isinstance(item, list | tuple):
        if (whole := getattr(item, "as_traced", None)) is not None:
            yield whole()
        elif not set(map(type, item)).issubset(PYTHON_NUMBERS):
            for member in item:
                yield from traced_in(member)
    elif isinstance(item, slice):
        yield from traced_in((item.start, item.stop, item.step))


def nodes_of(*items: Any) -> list[Node]:
    return [node for value in traced_in(items) for node in value.nodes()]
