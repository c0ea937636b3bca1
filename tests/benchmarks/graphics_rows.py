"""Rows that time the operations of graphics.c, at 2x2 to 4x4, beside stock LLVM."""

import itertools
from pathlib import Path

import numpy as np

from tests.benchmarks import formulas, native
from tests.benchmarks.results import OURS, Case

COUNT = 64
# Where so short a loop happens to lie changes its time by up to a half.
_PLACED_ALIKE = ["-falign-functions=64", "-falign-loops=64"]


def _steps(step, start, *sequences):
    """The states that `step` goes through, without the first."""
    states = itertools.accumulate(
        zip(*sequences), lambda state, inputs: step(state, *inputs), initial=start
    )
    return np.array(list(states)[1:])


def _covariances(a, b):
    return _steps(lambda p, _: a[0] @ p @ a[0].T + b[0], b[0], a)


# What each kernel gives for the stacks a and b.
INDEPENDENT = {
    "product_by_value": lambda a, b: a @ b,
    "vector_by_value": lambda a, b: a @ b,
    "sandwich_by_value": lambda a, b: a @ b @ a.mT,
    "blend_by_value": lambda a, b: a / 4 + b.mT,
    "product": lambda a, b: a @ b,
    "relative": lambda a, b: a.mT @ b,
    "vector": lambda a, b: a @ b,
    "points": lambda a, b: a[0] @ b,
}
DEPENDENT = {
    "joints": lambda a, b: _steps(np.matmul, b[0], a),
    "orbit": lambda a, b: _steps(lambda x, push: a[0] @ x + push, b[0], b),
    "covariance": _covariances,
    "covariance_in_place": lambda a, b: _covariances(a, b)[-1:],
}
_ON_VECTORS = {"vector_by_value", "vector", "points", "orbit"}


def _in_memory(stack):
    """Column-major items, one after another."""
    return np.moveaxis(stack, 0, -1)


def beside_stock(operations, flags):
    def cases(rng):
        source = Path("tests/benchmarks/graphics.c").read_text()
        for (dtype, c_type), n in itertools.product(
            formulas.C_TYPES.items(), [2, 3, 4]
        ):
            macros = [f"-DT={c_type}", f"-DN={n}", f"-DCOUNT={COUNT}", *_PLACED_ALIKE]
            builds = {
                who: native.library(source, [*flags, *macros], plugin=who == OURS)
                for who in (OURS, "LLVM")
            }
            for name, evaluate in operations.items():
                # Rotations, so that a chain of them neither grows nor fades.
                a = np.linalg.qr(rng.normal(size=(COUNT, n, n)))[0]
                b = rng.uniform(-1, 1, (COUNT, n, 1 if name in _ON_VECTORS else n))
                a, b = a.astype(dtype), b.astype(dtype)
                label = f"{name.replace('_', ' ')} {n} f{dtype[-2:]}"
                measured = native.race(
                    label,
                    {who: build[name] for who, build in builds.items()},
                    [_in_memory(a), _in_memory(b)],
                    _in_memory(evaluate(a.astype(float), b.astype(float))),
                    dtype,
                )
                yield Case(label, *measured)

    return cases
