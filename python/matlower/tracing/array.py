"""The object that stands for an array or a number while a function is traced."""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from typing import Any, NoReturn, TypeVar

import numpy as np

from matlower.builder import Value
from matlower.builder.types import (
    MAX_ELEMENTS,
    DType,
    check_size,
    element_type,
    is_supported,
)
from matlower.errors import InvalidTypeError
from matlower.tracing.context import current, is_tracing, refuse
from matlower.tracing.storage import (
    NDArray,
    Shape,
    Storage,
    as_value,
    lane_numbers,
    pick,
    shaped,
)

_Handler = TypeVar("_Handler", bound=Callable[..., Any])
PYTHON_NUMBERS = (bool, int, float)

# The tracing of each NumPy function, and of a few of Python's own operations.
HANDLERS: dict[Any, Callable[..., Any]] = {}
# Those that can give a view or write to an argument, even of known arrays.
_SHARING: set[Any] = set()

_NOT_KNOWN = "is not known until the function runs"
_METHODS = frozenset(
    "all any argmax argmin clip conj conjugate copy diagonal dot max mean min prod "  # noqa: SIM905
    "ravel repeat round squeeze std sum swapaxes take trace var".split()
)


def handles(*functions: Any, shares: bool = False) -> Callable[[_Handler], _Handler]:
    def register(handler: _Handler) -> _Handler:
        HANDLERS.update(dict.fromkeys(functions, handler))
        if shares:
            _SHARING.update(functions)
        return handler

    return register


def _operator(ufunc: np.ufunc, *, reflected: bool = False) -> Callable[..., Any]:
    def method(self: Array, *others: Any) -> Any:
        operands = (*others, self) if reflected else (self, *others)
        if self.python_type is not None:
            if all(python_type(operand) for operand in others):
                return HANDLERS[float](ufunc, *operands)
            if not isinstance(others[0], np.ndarray | np.generic):
                return NotImplemented
        if (
            ufunc is np.power
            and self.shape
            and type(operands[1]) is int
            and operands[1] == 2
        ):
            return np.square(self)  # As NumPy's ** does, which gives bool another type.
        return self.__array_ufunc__(ufunc, "__call__", *operands)

    return method


def _operators(ufunc: np.ufunc) -> tuple[Callable[..., Any], ...]:
    forward = _operator(ufunc)

    def in_place(self: Array, other: Any) -> Any:
        if not self.shape:  # Scalars are immutable.
            return forward(self, other)
        return self.__array_ufunc__(ufunc, "__call__", self, other, out=(self,))

    return forward, _operator(ufunc, reflected=True), in_place


def _conversion(convert: Callable[[Any], Any], problem: str) -> Callable[[Array], Any]:
    return lambda self: convert(self.require_known(problem))


class Array:
    """A view of a `Storage`: `lanes` numbers its elements, or is None for all."""

    __slots__ = ("_cache", "dtype", "lanes", "python_type", "shape", "storage")

    def __init__(self, storage: Storage, lanes: NDArray | None = None) -> None:
        self.storage = storage
        self.lanes = lanes
        self.shape: Shape = storage.shape if lanes is None else lanes.shape
        self.dtype: DType = storage.content.dtype
        # Set for Python's own numbers, which take on the type of what they meet.
        self.python_type: type | None = None
        self._cache: tuple[object, Value] | None = None
        check_size(self.size, self.shape)

    @staticmethod
    def of(value: Value, shape: Shape, python_type: type | None = None) -> Array:
        array = Array(Storage(shaped(value, shape), shape))
        array.python_type = python_type
        current().nanoseconds += array.size * array.dtype.itemsize / 128
        return array

    @staticmethod
    def of_known(data: NDArray) -> Array:
        """`data` must not change afterwards."""
        native = element_type(
            data.dtype.newbyteorder("=") if data.dtype.kind in "iuf" else data.dtype
        )
        return Array(Storage(data.astype(native, copy=False), data.shape))

    @property
    def is_known(self) -> bool:
        return not isinstance(self.storage.content, Value)

    @property
    def sources(self) -> int:
        content = self.storage.content
        return content.sources if isinstance(content, Value) else 0

    def value(self) -> Value:
        """The builder's value with this array's elements as they are now."""
        content = self.storage.read()
        if self._cache is None or self._cache[0] is not content:
            if not isinstance(content, Value):
                value = as_value(self.known())
            else:
                value = content if self.lanes is None else pick(content, self.lanes)
            self._cache = content, value
        return self._cache[1]

    def known(self) -> NDArray:
        return self.view_of(self.storage.read())

    def view_of(self, content: Any) -> NDArray:
        """This array's part of `content`, a whole storage's worth; read-only."""
        data = np.asarray(content)
        data = data.view() if self.lanes is None else np.asarray(data.take(self.lanes))
        data.flags.writeable = False
        return data

    def require_known(self, problem: str) -> NDArray:
        if not self.is_known:
            refuse(problem, self.sources)
        return self.known()

    def numbered(self) -> NDArray:
        """An array of this shape that NumPy can rearrange in this one's place."""
        return lane_numbers(self.shape) if self.lanes is None else self.lanes

    def __array_ufunc__(
        self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any
    ) -> Any:
        return HANDLERS[np.ufunc](ufunc, method, *inputs, **options)

    def __array_function__(self, function: Any, _: Any, args: Any, kwargs: Any) -> Any:
        return call(function, *args, **kwargs)

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        # So that isinstance() takes the same branch as it does with no trace.
        return self.python_type or (np.ndarray if self.shape else self.dtype.type)

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return self.dtype.itemsize

    @property
    def real(self) -> Array:
        return self

    @property
    def T(self) -> Any:
        return call(np.transpose, self)

    @property
    def mT(self) -> Any:
        return call(np.matrix_transpose, self)

    def transpose(self, *axes: Any) -> Any:
        return call(np.transpose, self, axes[0] if len(axes) == 1 else axes or None)

    def reshape(self, *shape: Any, **options: Any) -> Any:
        return call(np.reshape, self, shape[0] if len(shape) == 1 else shape, **options)

    def flatten(self, order: str = "C") -> Any:
        return call(np.copy, call(np.ravel, self, order))

    def astype(self, dtype: Any, order: str = "K", **options: Any) -> Any:
        return call(np.astype, self, dtype, **options)

    def fill(self, value: Any) -> None:
        self[...] = value

    def __getattr__(self, name: str) -> Any:
        if name in _METHODS:
            return lambda *args, **kwargs: call(
                getattr(np, name), self, *args, **kwargs
            )
        if name.startswith("_") or not hasattr(self.__class__, name):
            raise AttributeError(
                f"{self.__class__.__name__!r} has no attribute {name!r}"
            )
        return getattr(self.require_known(f".{name} is not supported"), name)

    def __getitem__(self, key: Any) -> Any:
        return HANDLERS[operator.getitem](self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        HANDLERS[operator.setitem](self, key, value)

    def __len__(self) -> int:
        if not self.shape:
            raise InvalidTypeError("a scalar has no len()")
        return self.shape[0]

    def __iter__(self) -> Iterator[Any]:
        return (self[i] for i in range(len(self)))

    def __contains__(self, item: Any) -> bool:
        return bool((self == item).any())

    def __copy__(self, *_: object) -> Any:
        return self if self.python_type else call(np.copy, self)

    __deepcopy__ = __copy__

    __add__, __radd__, __iadd__ = _operators(np.add)
    __sub__, __rsub__, __isub__ = _operators(np.subtract)
    __mul__, __rmul__, __imul__ = _operators(np.multiply)
    __matmul__, __rmatmul__, __imatmul__ = _operators(np.matmul)
    __truediv__, __rtruediv__, __itruediv__ = _operators(np.true_divide)
    __floordiv__, __rfloordiv__, __ifloordiv__ = _operators(np.floor_divide)
    __mod__, __rmod__, __imod__ = _operators(np.remainder)
    __pow__, __rpow__, __ipow__ = _operators(np.power)
    __and__, __rand__, __iand__ = _operators(np.bitwise_and)
    __or__, __ror__, __ior__ = _operators(np.bitwise_or)
    __xor__, __rxor__, __ixor__ = _operators(np.bitwise_xor)
    __lshift__, __rlshift__, __ilshift__ = _operators(np.left_shift)
    __rshift__, __rrshift__, __irshift__ = _operators(np.right_shift)
    __neg__, __pos__ = _operator(np.negative), _operator(np.positive)
    __abs__, __invert__ = _operator(np.absolute), _operator(np.invert)
    __lt__, __le__ = _operator(np.less), _operator(np.less_equal)
    __gt__, __ge__ = _operator(np.greater), _operator(np.greater_equal)
    __eq__, __ne__ = _operator(np.equal), _operator(np.not_equal)

    __bool__ = _conversion(
        bool,
        "`if`, `while`, `and`, `or`, `not`, min() and max() need a truth value, but "
        f"this one {_NOT_KNOWN}: use np.where, np.minimum, np.maximum, & or |",
    )
    __float__ = _conversion(
        float,
        f"float() and the math module need a number, but this one {_NOT_KNOWN}: "
        "use NumPy's functions, and astype()",
    )
    __int__ = _conversion(
        int, f"int() needs a number, but this one {_NOT_KNOWN}: use astype()"
    )
    __index__ = _conversion(
        operator.index,
        f"a size, an index or a range() must be constant, but this one {_NOT_KNOWN}: "
        "capture it, as functools.partial does, rather than pass it",
    )
    __hash__ = _conversion(hash, f"a key must be constant, but this one {_NOT_KNOWN}")

    def __divmod__(self, other: Any) -> tuple[Any, Any]:
        return self // other, self % other

    def __round__(self, *_: object) -> NoReturn:
        refuse("round() is not supported: use np.round", self.sources)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray:
        problem = f"this call needs a real NumPy array, but this one {_NOT_KNOWN}"
        return np.asarray(self.require_known(problem), dtype, copy=copy)

    def __format__(self, spec: str) -> str:
        return (
            format(self.require_known(f"this value {_NOT_KNOWN}"), spec)
            if spec
            else repr(self)
        )

    def __repr__(self) -> str:
        if self.is_known:
            return repr(self.known())
        if is_tracing() and self.python_type and current().is_captured(self.sources):
            refuse(f"this number {_NOT_KNOWN}", self.sources)  # It may become a name.
        return f"<traced {self.dtype.name}{list(self.shape)}>"


def python_type(item: Any) -> type | None:
    """bool, int or float, if `item` is or stands for one of Python's numbers."""
    if isinstance(item, Array):
        return item.python_type
    return type(item) if type(item) in PYTHON_NUMBERS else None


def arrays_in(item: Any) -> Iterator[Array]:
    if isinstance(item, Array):
        yield item
    elif isinstance(item, list | tuple):
        for member in item:
            yield from arrays_in(member)


def sources_of(*items: Any) -> int:
    sources = 0
    for array in arrays_in(items):
        sources |= array.sources
    return sources


def map_arrays(function: Callable[[Array], Any], item: Any) -> Any:
    """`item`, with `function` of each Array in its lists and tuples."""
    if isinstance(item, Array):
        return function(item)
    if type(item) in (list, tuple):
        return type(item)(map_arrays(function, member) for member in item)
    return item


def as_array(item: Any) -> Array:
    """What `np.asarray` would make of `item`."""
    if isinstance(item, Array):
        return Array(item.storage) if item.python_type else item
    if any(True for _ in arrays_in(item)):
        array: Array = HANDLERS[np.array](item)
        return array
    if isinstance(item, np.ndarray) and type(item) not in (np.ndarray, np.memmap):
        refuse(f"{type(item).__name__} has arithmetic of its own: use np.asarray")
    return Array.of_known(np.array(item))


def writable(result: Any) -> Any:
    """An array that NumPy made, as one that traced values can be written to."""
    if type(result) is np.ndarray and result.ndim and is_supported(result.dtype):
        return Array.of_known(result)
    return result


def read_only(data: NDArray, owner: str) -> Any:
    """A captured array whose values are baked in."""
    array = writable(data) if data.size <= MAX_ELEMENTS else data
    if isinstance(array, Array):
        array.storage.owner = owner
    return array


def evaluate(function: Callable[..., Any], args: Any, kwargs: dict[str, Any]) -> Any:
    """Lets NumPy do a call whose arrays are all known."""
    result = function(
        *map_arrays(Array.known, args),
        **{name: map_arrays(Array.known, value) for name, value in kwargs.items()},
    )
    inputs = list(arrays_in((args, tuple(kwargs.values()))))

    def adopt(data: Any) -> Any:
        array = writable(data)
        if isinstance(array, Array) and not data.flags.writeable and inputs:
            array.storage.join(inputs[0].storage)  # NumPy has given a view.
        return array

    return (
        type(result)(map(adopt, result))
        if type(result) in (list, tuple)
        else adopt(result)
    )


def call(function: Any, /, *args: Any, **kwargs: Any) -> Any:
    """Traces a call of one of NumPy's functions."""
    arrays = list(arrays_in((args, tuple(kwargs.values()))))
    if function not in _SHARING and all(array.is_known for array in arrays):
        return evaluate(function, args, kwargs)
    name = f"{function.__module__.replace('numpy', 'np', 1)}.{function.__name__}"
    if function not in HANDLERS:
        refuse(f"{name} is not supported", sources_of(arrays))
    try:
        return HANDLERS[function](*args, **kwargs)
    except TypeError as error:
        # With no frame below this one, it is the arguments that did not fit.
        if error.__traceback__ is None or error.__traceback__.tb_next is not None:
            raise
        problem = str(error).partition("() ")[2]
    refuse(f"this use of {name} is not supported: it {problem}", sources_of(arrays))
