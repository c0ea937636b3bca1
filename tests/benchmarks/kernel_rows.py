"""Rows that time one kernel, called through a pointer on operands in cache."""

import itertools

import ml_dtypes
import numpy as np

from tests.benchmarks import contenders, formulas, native
from tests.benchmarks.results import OURS, Case

FLOATS = ["float32", "float64"]


def _case(formula, rng, eigen, any_order=False):
    operands = formula.random_operands(rng)
    kernels = contenders.kernels(formula, any_order) | eigen
    expected, in_place = formula.evaluate(operands), 1 if formula.in_place else None
    measured = native.race(
        formula.label,
        kernels,
        operands,
        expected,
        formula.dtype,
        in_place,
        formula.products,
    )
    return Case(formula.label, *measured)


def _sizes(rng, least, most, count):
    """Draws as many sizes between 4 and 8 as between 64 and 128."""
    logarithms = rng.uniform(np.log(least), np.log(most + 1), count)
    return np.exp(logarithms).astype(int).tolist()


def _beside_every_peer(drawn, rng, any_order=False):
    for formula, eigen in zip(drawn, contenders.eigen_kernels(drawn)):
        yield _case(formula, rng, eigen, any_order)


def products(rng, any_order=False):
    drawn = [
        formulas.product(dtype, *_sizes(rng, 2, 128, 3), *transposed)
        for dtype, *transposed, _ in itertools.product(FLOATS, [0, 1], [0, 1], range(3))
    ]
    return _beside_every_peer(drawn, rng, any_order)


def squares(rng):
    drawn = 16 * rng.choice(range(3, 32), 4, replace=False)
    for n, dtype in itertools.product(
        sorted({32, 64, 256, 512, *drawn.tolist()}), FLOATS
    ):
        yield _case(formulas.product(dtype, n, n, n), rng, {})


def expressions(rng):
    drawn = []
    for dtype, _ in itertools.product(FLOATS, range(2)):
        drawn += [
            formulas.predict(dtype, *_sizes(rng, 3, 32, 1)),
            formulas.predict(dtype, *_sizes(rng, 3, 32, 1), in_place=True),
            formulas.stiffness(dtype, *sorted(_sizes(rng, 3, 32, 2))),
            formulas.gram(dtype, *_sizes(rng, 3, 32, 2)),
            formulas.layer(dtype, *_sizes(rng, 3, 32, 3)),
            formulas.chain(dtype, *_sizes(rng, 3, 32, 3)),
        ]
    return _beside_every_peer(drawn, rng)


_NARROW = """
typedef {narrow} Narrow __attribute__((matrix_type({n}, {n})));
typedef {wide} Wide __attribute__((matrix_type({n}, {n})));
void kernel(Wide* restrict out, Narrow* a, Narrow* b) {{ *out = (Wide)*a * (Wide)*b; }}
"""


def narrow_products(rng):
    kinds = [
        ("signed char", "int", np.int8, np.int32, []),
        ("__bf16", "float", ml_dtypes.bfloat16, np.float32, ["-ffast-math"]),
    ]
    sizes = sorted({64, 128, 256, 16 * int(rng.integers(5, 16))})
    for (narrow, wide, dtype, result, flags), n in itertools.product(kinds, sizes):
        source = _NARROW.format(narrow=narrow, wide=wide, n=n)
        kernel = native.library(source, native.NATIVE + flags, plugin=True).kernel
        a, b = rng.integers(-128, 128, (2, n, n)).astype(dtype)
        expected = a.astype(np.float64) @ b.astype(np.float64)
        label = f"{a.dtype.name} {n}"
        measured = native.race(
            label, {OURS: kernel}, [a, b], expected, result, None, n**3
        )
        yield Case(label, *measured)


_LOOPS = """
typedef {type} Matrix __attribute__((matrix_type({rows}, {cols})));
typedef {type} Flipped __attribute__((matrix_type({cols}, {rows})));
#define EACH for (int j = 0; j < {cols}; j++) for (int i = 0; i < {rows}; i++)
#define AT(m) m[j * {rows} + i]
#ifdef PLAIN
void kernel({type}* restrict out, {type}* a, {type}* b, {type}* c) {{ EACH {plain}; }}
#else
void kernel({result}* restrict out, Matrix* a, Matrix* b, Matrix* c) {{ {matrix}; }}
#endif
"""
# With matrix types, with plain loops, and in NumPy.
_LOOP_KINDS = {
    "transpose": (
        "*out = __builtin_matrix_transpose(*a)",
        "out[i * {cols} + j] = AT(a)",
        lambda a, b, c: a.T,
    ),
    "2 A + B - C": (
        "*out = *a * 2 + *b - *c",
        "AT(out) = AT(a) * 2 + AT(b) - AT(c)",
        lambda a, b, c: a * 2 + b - c,
    ),
    "m[i][j]": (
        "EACH (*out)[i][j] = (*a)[i][j] * (*b)[i][0] + (*c)[0][j]",
        "AT(out) = AT(a) * b[i] + c[j * {rows}]",
        lambda a, b, c: a * b[:, :1] + c[:1],
    ),
}


def loops(rng):
    for kind, dtype, _ in itertools.product(_LOOP_KINDS, FLOATS, range(3)):
        matrix, plain, evaluate = _LOOP_KINDS[kind]
        rows, cols = _sizes(rng, 3, 128, 2)
        source = _LOOPS.format(
            type=formulas.C_TYPES[dtype],
            rows=rows,
            cols=cols,
            result="Flipped" if kind == "transpose" else "Matrix",
            matrix=matrix,
            plain=plain.format(rows=rows, cols=cols),
        )
        flags = [*native.NATIVE, "-O3"]
        kernels = {
            OURS: native.library(source, flags, plugin=True).kernel,
            "plain C": native.library(source, [*flags, "-DPLAIN"]).kernel,
        }
        operands = list(rng.uniform(-1, 1, (3, rows, cols)).astype(dtype))
        label = f"{kind} {rows}x{cols} f{dtype[-2:]}"
        yield Case(
            label, *native.race(label, kernels, operands, evaluate(*operands), dtype)
        )
