"""The exceptions that matlower raises.

Each is an `Error`, and also the built-in exception that NumPy or Python would raise in its place.
"""

from typing import Any

import numpy as np
import numpy.typing as npt
from numpy.linalg import LinAlgError


class Error(Exception):
    """The base of every exception that matlower raises."""

    # Set where items of a stack fail: a row of indices for each, and what the others gave.
    items: npt.NDArray[np.intp]
    results: Any


class InvalidValueError(Error, ValueError):
    """An argument has the right type but a value that cannot be used."""


class InvalidTypeError(Error, TypeError):
    """An argument or operand has the wrong type or dtype."""


class ShapeError(InvalidValueError):
    """Shapes do not fit together, or an array is too small."""


class ParseError(InvalidValueError):
    """IR does not parse or verify. The message starts with `file:line:column:` where known."""


class UnknownNameError(Error, KeyError):
    """No function or value has this name."""

    def __str__(self) -> str:
        # KeyError would print the message's repr.
        return str(self.args[0])


class UnsupportedError(Error, NotImplementedError):
    """The request is valid, but matlower cannot carry it out."""


class CompileError(Error, RuntimeError):
    """Valid IR cannot be compiled for the CPU, linked, or run on this machine."""


class RunError(Error, RuntimeError):
    """A kernel was stopped by a trap or a fault."""


class FileError(Error, OSError):
    """A file cannot be read or written."""


class InvalidIndexError(Error, IndexError):
    """An index lies outside a matrix."""


class AxisError(InvalidValueError, InvalidIndexError, np.exceptions.AxisError):
    """An array has no such axis."""

    axis = ndim = None  # The message has them.
    __str__ = Exception.__str__


class IntegerOverflowError(Error, OverflowError):
    """A Python integer does not fit the type that it is computed in."""


class DivisionByZeroError(Error, ZeroDivisionError):
    """A Python number is divided by zero."""


class DeviceError(Error, BufferError):
    """An array is not in the CPU's memory."""


class TraceError(UnsupportedError, InvalidTypeError):
    """A jitted function does something that cannot be compiled. The message names the line."""


class SizeError(InvalidValueError, TraceError):
    """A matrix has more elements than the limit."""


class OutOfMemoryError(Error, MemoryError):
    """A kernel could not allocate a temporary, or its call stack."""


class SingularMatrixError(Error, LinAlgError):
    """A factorisation in a jitted function fails, as it does for a singular matrix."""


class RetraceWarning(UserWarning):
    """A jitted function is compiled again and again. The message names what keeps changing."""


class MatrixShapeError(ShapeError, LinAlgError):
    """A function of `np.linalg` is given an array that is no matrix of the shape it needs."""
