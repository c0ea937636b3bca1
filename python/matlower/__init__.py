"""A compiler for fixed-size matrix code."""

from matlower._version import __version__
from matlower.errors import (
    CompileError,
    Error,
    FileError,
    InvalidTypeError,
    InvalidValueError,
    ParseError,
    RunError,
    ShapeError,
    UnknownNameError,
    UnsupportedError,
)
from matlower.explorer import Explorer, explore
from matlower.kernel import CompiledModule, Kernel, Parameter
from matlower.module import Module, Remark
from matlower.plans import Plan, Plans
from matlower.plugin import plugin_path
from matlower.shapes import FunctionShapes, Shape, ShapeMap

__all__ = [
    "CompileError",
    "CompiledModule",
    "Error",
    "Explorer",
    "FileError",
    "FunctionShapes",
    "InvalidTypeError",
    "InvalidValueError",
    "Kernel",
    "Module",
    "Parameter",
    "ParseError",
    "Plan",
    "Plans",
    "Remark",
    "RunError",
    "Shape",
    "ShapeError",
    "ShapeMap",
    "UnknownNameError",
    "UnsupportedError",
    "__version__",
    "explore",
    "plugin_path",
]
