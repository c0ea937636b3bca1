"""A compiler for fixed-size matrix code."""

from matlower._version import __version__
from matlower.builder import Builder, Matrix, Pointer
from matlower.errors import (
    AxisError,
    CompileError,
    DeviceError,
    DivisionByZeroError,
    Error,
    FileError,
    IntegerOverflowError,
    InvalidIndexError,
    InvalidTypeError,
    InvalidValueError,
    MatrixShapeError,
    OutOfMemoryError,
    ParseError,
    RetraceWarning,
    RunError,
    ShapeError,
    SingularMatrixError,
    SizeError,
    TraceError,
    UnknownNameError,
    UnsupportedError,
)
from matlower.explorer import Explorer, explore
from matlower.jit.capture.constants import constant
from matlower.jit.jitted import Jitted, jit
from matlower.kernel import CompiledModule, Kernel, Parameter
from matlower.measuring import Timing, Timings, measure
from matlower.module import Module, Remark
from matlower.plans import Alternative, Plan, Plans
from matlower.plugin import cflags, cmake_dir, include_path, plugin_path
from matlower.shapes import FunctionShapes, Shape, ShapeMap
from matlower.tuning import Trial, Tuning, tune

__all__ = [
    "Alternative",
    "AxisError",
    "Builder",
    "CompileError",
    "CompiledModule",
    "DeviceError",
    "DivisionByZeroError",
    "Error",
    "Explorer",
    "FileError",
    "FunctionShapes",
    "IntegerOverflowError",
    "InvalidIndexError",
    "InvalidTypeError",
    "InvalidValueError",
    "Jitted",
    "Kernel",
    "Matrix",
    "MatrixShapeError",
    "Module",
    "OutOfMemoryError",
    "Parameter",
    "ParseError",
    "Plan",
    "Plans",
    "Pointer",
    "Remark",
    "RetraceWarning",
    "RunError",
    "Shape",
    "ShapeError",
    "ShapeMap",
    "SingularMatrixError",
    "SizeError",
    "Timing",
    "Timings",
    "TraceError",
    "Trial",
    "Tuning",
    "UnknownNameError",
    "UnsupportedError",
    "__version__",
    "cflags",
    "cmake_dir",
    "constant",
    "explore",
    "include_path",
    "jit",
    "measure",
    "plugin_path",
    "tune",
]
