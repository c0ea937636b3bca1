"""Compiled functions, called with NumPy arrays and scalars."""

import itertools
import numbers
import operator
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import numpy.typing as npt

from matlower import _native
from matlower._names import Names
from matlower.errors import (
    InvalidTypeError,
    InvalidValueError,
    RunError,
    ShapeError,
    UnsupportedError,
)

_Array = npt.NDArray[Any]

# The dtypes that hold each LLVM element type, the usual one first. LLVM's integers have no sign.
_DTYPE_NAMES = {
    "i1": ("bool",),
    "i8": ("int8", "uint8", "bool"),
    "i16": ("int16", "uint16"),
    "i32": ("int32", "uint32"),
    "i64": ("int64", "uint64"),
    "ptr": ("uint64", "int64"),
    "half": ("float16",),
    "bfloat": ("bfloat16",),
    "float": ("float32",),
    "double": ("float64",),
    "x86_fp80": ("float128",),
}


@dataclass(frozen=True)
class Parameter:
    """One parameter of a kernel. The fields after `type` describe a pointer.

    Attributes:
        name: Its name in the IR, or its position if it has none.
        type: Its LLVM type.
        element_type: The LLVM type of what is loaded and stored, or None if there is not just one.
        extent: The bytes that the accesses at constant offsets need. Others may reach further.
        writes: Whether the kernel may write through it.
    """

    name: str
    type: str
    element_type: str | None = None
    extent: int = 0
    writes: bool = False


class _Value:
    """A scalar or vector that is passed or returned by value."""

    def __init__(
        self, label: str, record: Mapping[str, Any], order: Literal["C", "F"]
    ) -> None:
        self._label = label
        self._type = record["type"]
        self._lanes = record["lanes"]
        self._order = order
        scalar = record["scalar"]
        # The lanes of these two are packed more tightly than an array's elements.
        if scalar not in _DTYPE_NAMES or (self._lanes and scalar in ("i1", "x86_fp80")):
            raise UnsupportedError(
                f"{label} has type {self._type}, which NumPy cannot hold"
            )
        self._names = _DTYPE_NAMES[scalar]
        self._dtype = _dtype(label, scalar)

    def empty(self) -> _Array:
        return np.empty(self._lanes or (), self._dtype)

    def sample(self, rng: np.random.Generator) -> Any:
        if not self._lanes and self._dtype.kind in "bi":
            raise UnsupportedError(
                f"{self._label} may be a count or an address, so give its arguments"
            )
        values = _sample(rng, self._dtype, self._lanes or 1)
        return values if self._lanes else float(values[0])

    def pack(self, argument: object) -> _Array:
        if self._lanes:
            return self._pack_vector(argument)
        if isinstance(argument, np.ndarray | np.generic) and argument.ndim == 0:
            argument = (
                argument[()] if argument.dtype == np.longdouble else argument.item()
            )
        if self._dtype.kind in "bi":
            return self._pack_integer(argument)
        if not isinstance(argument, numbers.Real):
            raise self._mismatch("a real number", argument)
        try:
            return np.array(argument, self._dtype)
        except OverflowError as error:
            raise InvalidValueError(
                f"{self._label} is {self._type}: {error}"
            ) from error

    def _pack_integer(self, argument: object) -> _Array:
        if not isinstance(argument, numbers.Integral):
            raise self._mismatch("an integer", argument)
        number = operator.index(argument)
        bits = int(self._type[1:])
        if not -(1 << bits - 1) <= number < 1 << bits:
            raise InvalidValueError(
                f"{self._label} is {self._type}, which cannot hold {number}"
            )
        return np.array(number % (1 << bits), f"u{self._dtype.itemsize}")

    def _pack_vector(self, argument: object) -> _Array:
        if not isinstance(argument, np.ndarray) or not _holds(
            argument.dtype, self._names
        ):
            raise self._mismatch(f"an array of {self._dtype}", argument)
        if argument.size != self._lanes:
            raise ShapeError(
                f"{self._label} is {self._type}, but the array has shape {argument.shape}"
            )
        return argument.flatten(self._order)

    def _mismatch(self, wanted: str, argument: object) -> InvalidTypeError:
        return InvalidTypeError(
            f"{self._label} is {self._type} and takes {wanted}, not {_describe(argument)}"
        )


class _Pointer:
    """A pointer parameter, which is given an array's own memory."""

    def __init__(self, label: str, record: Mapping[str, Any], order: str) -> None:
        self._label = label
        self._lines = "rows" if order == "C" else "columns"
        self._record = record
        types = record["element_types"]
        self.element_type: str | None = types[0] if len(types) == 1 else None

    def sample(self, rng: np.random.Generator) -> _Array:
        record = self._record
        if (
            not record["complete"]
            or record["begin"]
            or "ptr" in record["element_types"]
        ):
            raise UnsupportedError(
                f"{self._label} reaches memory of no fixed size, so give its arguments"
            )
        dtype = np.dtype(np.uint8)
        if self.element_type in _DTYPE_NAMES:
            dtype = _dtype(self._label, self.element_type)
        count = -(-record["end"] // dtype.itemsize)
        # Ones in each byte of a mixture would be huge integers and tiny floats.
        return (
            _sample(rng, dtype, count) if self.element_type else np.zeros(count, dtype)
        )

    def pack(self, argument: object) -> _Array | None:
        label, record = self._label, self._record
        if argument is None and not record["end"]:
            return None
        if not isinstance(argument, np.ndarray) or argument.dtype.hasobject:
            raise InvalidTypeError(
                f"{label} is a pointer and takes a NumPy array of numbers, "
                f"not {_describe(argument)}"
            )
        names = _DTYPE_NAMES.get(self.element_type or "")
        if names and argument.dtype.names is None and not _holds(argument.dtype, names):
            raise InvalidTypeError(
                f"{label} is accessed as {self.element_type} and takes an array of {names[0]}, "
                f"not {_describe(argument)}"
            )
        if not (argument.flags.c_contiguous or argument.flags.f_contiguous):
            raise InvalidValueError(
                f"{label} takes a contiguous array, but this one has shape {argument.shape} and "
                f"strides {argument.strides}; pass a copy"
            )
        if not argument.flags.aligned:
            raise InvalidValueError(
                f"{label}: the array is not aligned to its elements"
            )
        if record["writes"] and not argument.flags.writeable:
            raise InvalidValueError(
                f"{label} may be written to, but the array is read-only"
            )
        if record["begin"] < 0:
            raise InvalidValueError(
                f"{label} is accessed {-record['begin']} bytes before the start of the array"
            )
        self._check_size(argument, record["end"], "")
        return argument

    def check_strides(self, array: _Array, arguments: tuple[Any, ...]) -> None:
        for access in self._record["strided"]:
            stride = int(arguments[access["stride_parameter"]])
            if stride < access["rows"]:
                raise InvalidValueError(
                    f"{self._label} is accessed in {self._lines} of {access['rows']} elements, "
                    f"so its stride cannot be {stride}"
                )
            end = access["first_column_end"] + stride * access["bytes_per_stride"]
            self._check_size(array, end, f" at a stride of {stride}")

    def _check_size(self, array: _Array, needed: int, condition: str) -> None:
        if array.nbytes < needed:
            elements = -(-needed // max(array.itemsize, 1))
            raise ShapeError(
                f"{self._label} needs {elements} elements ({needed} bytes){condition}, "
                f"but the array of shape {array.shape} has {array.size}"
            )


def _dtype(label: str, scalar: str) -> np.dtype[Any]:
    if scalar == "bfloat":
        try:
            import ml_dtypes  # noqa: F401 - optional; it registers the dtype
        except ImportError as error:
            raise UnsupportedError(
                f"{label} is bfloat, which needs ml_dtypes"
            ) from error
    return np.dtype(_DTYPE_NAMES[scalar][0])


def _sample(rng: np.random.Generator, dtype: np.dtype[Any], count: int) -> _Array:
    """An integer may be an index or a divisor, so each is 1."""
    values = np.ones(count) if dtype.kind in "biu" else rng.uniform(-1, 1, count)
    return values.astype(dtype)


def _holds(dtype: np.dtype[Any], names: tuple[str, ...]) -> bool:
    return dtype.name in names and dtype.isnative


def _describe(argument: object) -> str:
    if isinstance(argument, np.ndarray):
        return f"an array of {argument.dtype}"
    return type(argument).__name__


class Kernel:
    """A compiled function. Its machine code lives as long as any kernel of its module does.

    A pointer parameter takes a contiguous array and sees its memory as it lies. A scalar takes a
    number. A vector passed by value takes an array, flattened in the module's layout, and one that
    is returned comes back flat.
    """

    def __init__(
        self,
        name: str,
        signature: Mapping[str, Any],
        code: _native.Executable,
        layout: str,
    ) -> None:
        if signature["entry"] is None:
            raise UnsupportedError(
                f"@{name} takes or returns an aggregate, so it cannot be called from Python"
            )
        self.name = name
        self._code = code
        self._entry = signature["entry"]
        self._records = signature["parameters"]
        order: Literal["C", "F"] = "C" if layout == "row-major" else "F"
        self._slots: list[_Pointer | _Value] = []
        parameters = []
        for position, record in enumerate(self._records):
            own_name = record["name"] or str(position)
            label = f"%{own_name} of @{name}"
            if "writes" in record:
                pointer = _Pointer(label, record, order)
                self._slots.append(pointer)
                facts = (pointer.element_type, record["end"], record["writes"])
                parameters.append(Parameter(own_name, record["type"], *facts))
            else:
                self._slots.append(_Value(label, record, order))
                parameters.append(Parameter(own_name, record["type"]))
        self.parameters = tuple(parameters)
        result = signature["result"]
        self._result = result and _Value(f"the result of @{name}", result, order)

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        """Checks the arguments and runs the kernel, without the GIL."""
        slots = self._pack(*arguments, **keywords)
        self._run(slots, 1)
        result = slots[-1]
        if result is None or result.ndim:
            return result
        return result[()] if result.dtype == np.longdouble else result.item()

    def _sample_arguments(self, rng: np.random.Generator) -> list[Any]:
        return [slot.sample(rng) for slot in self._slots]

    def _pack(self, /, *arguments: Any, **keywords: Any) -> list[_Array | None]:
        """The entry point's slots: one for each argument, and the last for the result."""
        if keywords or len(arguments) != len(self._slots):
            given = "keywords" if keywords else len(arguments)
            raise InvalidTypeError(
                f"{self._signature()} takes {len(self._slots)} positional arguments, not {given}"
            )
        packed = [
            slot.pack(value) for slot, value in zip(self._slots, arguments, strict=True)
        ]
        arrays = {}
        for position, (slot, array) in enumerate(zip(self._slots, packed, strict=True)):
            if isinstance(slot, _Pointer) and array is not None:
                slot.check_strides(array, arguments)
                arrays[position] = array
        self._check_overlap(arrays)
        return [*packed, self._result.empty() if self._result else None]

    def _run(self, slots: list[_Array | None], calls: int) -> float:
        """Returns the nanoseconds that all of the calls took."""
        try:
            return self._code.call(self._entry, slots, calls)
        except RunError as error:
            raise RunError(f"@{self.name} was stopped: {error}") from None

    def _check_overlap(self, arrays: Mapping[int, _Array]) -> None:
        for pair in itertools.combinations(arrays, 2):
            if (
                any(self._records[i]["noalias"] for i in pair)
                and any(self._records[i]["writes"] for i in pair)
                and np.may_share_memory(arrays[pair[0]], arrays[pair[1]])
            ):
                first, second = (self.parameters[i].name for i in pair)
                raise InvalidValueError(
                    f"the arrays for %{first} and %{second} overlap, "
                    f"but @{self.name} declares that they do not (noalias, or restrict in C)"
                )

    def _signature(self) -> str:
        return (
            f"@{self.name}({', '.join(f'{p.type} %{p.name}' for p in self.parameters)})"
        )

    def __repr__(self) -> str:
        return f"<matlower.Kernel {self._signature()}>"


class CompiledModule(Mapping[str, Kernel]):
    """Maps the name of each function that a module defines to its `Kernel`."""

    def __init__(
        self, code: _native.Executable, signatures: Mapping[str, Any], layout: str
    ) -> None:
        self._code = code
        aliases = [(record["source_name"], name) for name, record in signatures.items()]
        self._signatures = Names("function", signatures, aliases)
        self._layout = layout

    def __getitem__(self, name: str) -> Kernel:
        return Kernel(name, self._signatures[name], self._code, self._layout)

    def __contains__(self, name: object) -> bool:
        return name in self._signatures

    def __iter__(self) -> Iterator[str]:
        return iter(self._signatures)

    def __len__(self) -> int:
        return len(self._signatures)

    def __repr__(self) -> str:
        return f"<matlower.CompiledModule of {', '.join('@' + name for name in self)}>"
