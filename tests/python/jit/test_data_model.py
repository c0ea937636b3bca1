"""What a traced value does with each part of Python's data model and each ndarray attribute.

Each entry runs on each kind of value. It gives what Python gives, unless REFUSED lists
it for that kind. Where Python raises, it raises the same or is refused.
"""

import collections.abc
import copy
import math
import numbers
import operator
import pickle
import weakref

import numpy as np
import pytest
from reference import agrees_on, outcome, refuses

import matlower as ml

# Two of each kind, so that a value that is compiled in by mistake shows.
KINDS = {
    "matrix": (np.array([[1.5, -2.0], [3.0, 0.25]]), np.array([[0.0, 7.0], [-1.0, 2.0]])),
    "integers": (np.array([1, 0, 2]), np.array([2, 1, 1])),
    "0-d": (np.array(2.5), np.array(-1.0)),
    "scalar": (np.float32(2.5), np.float32(0)),
    "float": (2.5, -4.0),
    "int": (3, 1),
}  # fmt: skip
ARRAYS, NUMPYS = "matrix integers 0-d", "matrix integers 0-d scalar"


def matches(x):
    match x:
        case int():
            return "int"
        case float():
            return "float"
        case [*_]:
            return "sequence"
        case np.ndarray(ndim=rank):
            return rank
    return "other"


def changed(x, change):
    y = x * 1 if not isinstance(x, np.ndarray) else x.copy()
    change(y)
    return y


def entered(x):
    with x:
        pass


ABSTRACT = [
    numbers.Number,
    numbers.Real,
    numbers.Integral,
    float,
    int,
    np.ndarray,
    np.generic,
    np.floating,
]
ABSTRACT += [
    getattr(collections.abc, name)
    for name in ["Sized", "Iterable", "Container", "Hashable", "Sequence"]
]  # noqa: SIM905

PROTOCOLS = [
    *("abs(x)", "-x", "+x", "~x", "not x", "bool(x)", "float(x)", "int(x)", "complex(x)"),
    *("round(x)", "round(x, 1)", "math.floor(x)", "math.ceil(x)", "math.trunc(x)", "operator.index(x)"),
    *(f"(x {sign} 2, 3 {sign} (x * x + 1))" for sign in "+ - * / // % ** << >> & | ^ < <= == != >= >".split()),  # noqa: SIM905
    *("x @ x", "divmod(x, 2)", "pow(x, 2, 5)", "operator.iadd(x * 1, 2)", "operator.itruediv(x * 1, 2)"),
    *("len(x)", "list(x)", "list(reversed(x))", "next(iter(x))", "2 in x", "x[0]", "x[()]", "x[...]", "x[None]"),
    *("changed(x, lambda y: operator.setitem(y, ..., 1))", "operator.delitem(x, 0)", "operator.length_hint(x)"),
    *("x is None", "x is x", "x is True", "x == None", "x == 'a'", "x()", "entered(x)", "callable(x)"),
    *("str(x)", "repr(x)", "f'{x}'", "f'{x:.2f}'", "'%d' % x", "hash(x)", "{x: 1}[x]", "bytes(x)"),
    *("[1, 2] * x", "[1.0] + x", "(0, 1, 2, 3)[x]", "len(range(x))", "sum(x)", "max(x)", "sorted(x)"),
    *("type(x).__name__", "x.__class__.__name__", "[isinstance(x, kind) for kind in ABSTRACT]", "matches(x)"),
    "[hasattr(x, name) for name in ('shape', '__len__', '__iter__', '__index__', '__array__', 'T', 'hex', 'keys')]",
    *("np.isscalar(x)", "np.iterable(x)", "np.ndim(x)", "np.result_type(x, np.float16).name"),
    *("copy.copy(x)", "copy.deepcopy([x])", "pickle.loads(pickle.dumps(x))", "memoryview(x).nbytes"),
    *("weakref.ref(x)() is x", "setattr(x, 'note', 1)", "vars(x)"),
]  # fmt: skip

METHODS = """all any argmax argmin argsort conj conjugate copy cumprod cumsum diagonal flatten item
    max mean min nonzero prod ravel round squeeze std sum tobytes tolist trace transpose var view
    dumps byteswap is_integer hex bit_length bit_count as_integer_ratio"""
# A use of each public attribute of ndarray, and of the numbers.
ATTRIBUTES = {
    **{name: f"x.{name}" for name in "T mT real imag ndim shape size itemsize nbytes device strides".split()},  # noqa: SIM905
**{name: f"x.{name}()" for name in METHODS.split()},
    "argpartition": "x.argpartition(0).shape",
    "astype": "x.astype(np.int16)",
    "base": "x.base is None",
    "choose": "x.choose([10, 20, 30])",
    "clip": "x.clip(0, 1)",
    "compress": "x.compress([True])",
    "ctypes": "x.ctypes.shape[:]",
    "data": "x.data.nbytes",
    "denominator": "x.denominator",
    "dot": "x.dot(x)",
    "dtype": "x.dtype.name",
    "dump": "x.dump.__name__",
    "fill": "changed(x, lambda y: y.fill(3))",
    "flags": "x.flags.owndata",
    "flat": "list(x.flat), x.flat[0], len(x.flat)",
    "getfield": "x.getfield(x.dtype)",
    "numerator": "x.numerator",
    "partition": "changed(x, lambda y: y.partition(0)).min()",
    "put": "changed(x, lambda y: y.put(0, 5))",
    "repeat": "x.repeat(2)",
    "reshape": "x.reshape(-1, 1)",
    "resize": "changed(x, lambda y: y.resize(5, refcheck=False))",
    "searchsorted": "x.searchsorted(1)",
    "setfield": "changed(x, lambda y: y.setfield(1, y.dtype))",
    "setflags": "changed(x, lambda y: y.setflags(write=True))",
    "sort": "changed(x, lambda y: y.sort())",
    "swapaxes": "x.swapaxes(0, -1)",
    "take": "x.take([0, 0])",
    "to_device": "x.to_device('cpu')",
    "tofile": "x.tofile.__name__",
    "set shape": "changed(x, lambda y: setattr(y, 'shape', (1, -1)))",
    "set flat": "changed(x, lambda y: setattr(y, 'flat', 2))",
    "set real": "changed(x, lambda y: setattr(y, 'real', 2))",
    "set size": "changed(x, lambda y: setattr(y, 'size', 2))",
}  # fmt: skip

# Text and bytes need the values, and the rest is about memory.
REFUSED = {
    **dict.fromkeys(("complex(x)", "f'{x:.2f}'", "'%d' % x"), "0-d"),
    **dict.fromkeys(("str(x)", "repr(x)", "f'{x}'", "tobytes", "dumps", "weakref.ref(x)() is x"), ARRAYS),
    **dict.fromkeys(("bytes(x)", "memoryview(x).nbytes", "strides", "byteswap", "base", "ctypes", "data"), NUMPYS),
    **dict.fromkeys(("dump", "flags", "getfield", "resize", "setfield", "setflags", "tofile"), NUMPYS),
    "pickle.loads(pickle.dumps(x))": " ".join(KINDS),
    "nonzero": "matrix integers",
}  # fmt: skip

ENTRIES = {source: source for source in PROTOCOLS} | ATTRIBUTES
NAMES = dict(
    globals(), copy=copy, math=math, operator=operator, pickle=pickle, weakref=weakref
)


@pytest.fixture(scope="module")
def functions(tmp_path_factory):
    """The entries as functions, in a file, since control flow needs their source."""
    path = tmp_path_factory.mktemp("entries") / "entries.py"
    lines = "".join(f"    lambda x: ({source}),\n" for source in ENTRIES.values())
    path.write_text(f"FUNCTIONS = [\n{lines}]\n")
    exec(compile(path.read_text(), path, "exec"), NAMES)
    return dict(zip(ENTRIES, NAMES["FUNCTIONS"], strict=True))


def test_every_attribute_of_ndarray_has_an_entry():
    withdrawn = {"itemset", "newbyteorder", "ptp", "tostring"}
    assert {
        name for name in dir(np.ndarray) if name[0] != "_"
    } <= ATTRIBUTES.keys() | withdrawn


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("entry", ENTRIES)
def test_each_entry_is_right_or_refused(entry, functions):
    for kind, values in KINDS.items():
        function = functions[entry]
        wanted, _ = outcome(function, values[:1])
        if isinstance(wanted, Exception) and isinstance(
            outcome(ml.jit(function), values[:1])[0], ml.TraceError
        ):
            continue
        if kind in REFUSED.get(entry, "").split() and not isinstance(wanted, Exception):
            refuses(function, values[0])
        else:
            agrees_on(function, *((value,) for value in values), rtol=1e-6)
