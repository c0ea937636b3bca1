"""The row that times element-wise functions from Python, beside NumPy's and SciPy's."""

import timeit

import numpy as np
from scipy import special

import matlower as ml
from tests.benchmarks import timing
from tests.benchmarks.results import OURS, Case

# Each function, under the range of its operands.
FUNCTIONS = {
    (-5, 5): (
        "sin cos tan arctan arctan2 hypot exp exp2 expm1 sinh cosh tanh arcsinh cbrt fmod "
        "remainder floor_divide logaddexp nextafter spacing erf erfc ndtr expit log_expit"
    ),
    (0, 1): "arcsin arccos arctanh logit ndtri",
    (0, 5): "log log2 log10 log1p power gamma gammaln digamma xlogy entr rel_entr",
    (1, 6): "arccosh",
}
SHAPE = 256, 8, 8


def _case(label, function, operands):
    ours = ml.jit(lambda *arrays: function(*arrays), threads=1)
    timing.check(label, ours(*operands), function(*operands))
    contenders = {OURS: ours, "NumPy": function}
    times = timing.race(
        {
            name: timeit.Timer(lambda run=run: run(*operands)).timeit
            for name, run in contenders.items()
        }
    )
    return Case(label, {name: ns / operands[0].size for name, ns in times.items()})


def functions(rng):
    for bounds, names in FUNCTIONS.items():
        for name in names.split():
            ufunc = getattr(np, name, None) or getattr(special, name)
            operands = rng.uniform(*bounds, (ufunc.nin, *SHAPE))
            for dtype in "f4", "f8":
                yield _case(f"{name} {dtype}", ufunc, list(operands.astype(dtype)))
    for dtype in "i2", "i4", "i8":
        operands = [rng.integers(-999, 999, SHAPE, dtype), int(rng.integers(3, 99))]
        for ufunc in np.floor_divide, np.remainder:
            yield _case(f"{ufunc.__name__} {dtype}, by a number", ufunc, operands)
