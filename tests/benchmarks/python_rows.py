"""Rows that time calls from Python: one matrix at a time, and stacks of them."""

import functools
import itertools
import time
import timeit

import jax
import numba
import numpy as np

import matlower as ml
from tests.benchmarks import native, timing
from tests.benchmarks.results import OURS, Case

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

# Rotations, transforms, rigid bodies and inertial filters. The seed draws one more.
SIZES = (3, 4, 6, 15)
# What every library is given; then NumPy's other spellings, for a matrix and for any stack.
FORMULAS = {
    "A B": ("a @ b", "a.dot(b)", "matmul(a, b, out)"),
    "F P Fᵀ + Q": (
        "a @ b @ a.mT + c",
        "a.dot(b).dot(a.T) + c",
        "add(matmul(matmul(a, b, t), a.mT, out), c, out)",
    ),
}


def _scalar_product(n, to, left, right, start):
    """Numba's fastest form when small: constant sizes, and a row's sums in scalars."""
    lines = [f"for i in range({n}):"]
    lines += [f" s{j} = {start.format(j=j)}" for j in range(n)]
    lines += [f" for k in range({n}):"]
    lines += [f"  s{j} += {left} * {right.format(j=j)}" for j in range(n)]
    return lines + [f" {to.format(j=j)} = s{j}" for j in range(n)]


@functools.cache
def _numba_loops(formula, n, dtype, stacked):
    def at(name, row, col):
        return f"{name}[{'m, ' * (stacked and name != 't')}{row}, {col}]"

    first = at("a", "i", "k"), at("b", "k", "{j}"), f"np.{dtype}(0)"
    if formula == "A B":
        names, body = "a, b, out", _scalar_product(n, at("out", "i", "{j}"), *first)
    else:
        names, body = "a, b, c, t, out", _scalar_product(n, at("t", "i", "{j}"), *first)
        second = at("t", "i", "k"), at("a", "{j}", "k"), at("c", "i", "{j}")
        body += _scalar_product(n, at("out", "i", "{j}"), *second)
    if stacked:
        body = ["for m in range(len(out)):", *(f" {line}" for line in body)]
    # These tests tell LLVM the strides.
    for name in names.split(", "):
        body.insert(0, f"if {name}.shape[-2] != {n} or {name}.shape[-1] != {n}: return")
    scope = {"np": np}
    exec("\n ".join([f"def kernel({names}):", *body]), scope)
    return numba.njit(fastmath=True)(scope["kernel"]), names


def _function(formula):
    expression = FORMULAS[formula][0]
    names = "a, b, c" if "c" in expression else "a, b"
    return eval(f"lambda {names}: {expression}"), names


@functools.cache
def _numba_operators(formula):
    names = _function(formula)[1]
    return numba.njit(
        eval(f"lambda {names}: {FORMULAS[formula][0].replace('.mT', '.T')}")
    )


def _label(formula, n, dtype):
    return f"{formula} {n} f{dtype[-2:]}"


def _check(label, statements, scope, expected):
    for name, statement in statements.items():
        scope["out"][...] = 0
        timing.check(f"{name}, on {label},", eval(statement, scope), expected)


def _timers(statements, scope):
    return {
        name: timeit.Timer(s, globals=scope).timeit for name, s in statements.items()
    }


def _case(formula, n, dtype, count, rng):
    expression, single_form, in_place_form = FORMULAS[formula]
    function, names = _function(formula)
    shape = (count, n, n) if count else (n, n)
    scope = {
        x: timing.aligned(rng.random(shape, dtype)) for x in ["a", "b", "c", "t", "out"]
    }
    operands = [scope[x] for x in names.split(", ")]
    loops, loop_names = _numba_loops(formula, n, dtype, bool(count))
    scope |= {f"device_{x}": jax.device_put(scope[x]) for x in names.split(", ")}
    scope |= {
        "matmul": np.matmul,
        "add": np.add,
        "loops": loops,
        "ours": ml.jit(function),
    }
    scope |= {"xla": jax.jit(function), "row": scope["t"][0] if count else scope["t"]}
    on_device = ", ".join(f"device_{x}" for x in names.split(", "))

    statements = {
        # On stacks, the fastest peers are given their result's memory too.
        OURS: f"ours({names}, out=out)" if count else f"ours({names})",
        "NumPy: operators": expression,
        "NumPy: out=": in_place_form,
        "Numba: loops": f"loops({loop_names.replace(' t,', ' row,')}) or out",
        "JAX": f"xla({on_device}).block_until_ready()",
    }
    if not count:
        statements["NumPy: dot"] = single_form
        statements["Numba: operators"] = f"operators({names})"
        scope["operators"] = _numba_operators(formula)
    label, expected = _label(formula, n, dtype), function(*operands)
    _check(label, statements, scope, expected)
    if count > 1000:
        statements["stream"] = "add(a, b, out)"

    peak, products_per_call = native.peak(dtype)
    times = timing.best_of_variants(
        timing.race(_timers(statements, scope) | {"peak": peak})
    )
    at_peak = times.pop("peak") * expression.count("@") * n**3 / products_per_call
    times = {name: nanoseconds / (count or 1) for name, nanoseconds in times.items()}
    # The streaming add moves three arrays.
    streaming = times.pop("stream", 0) * (len(operands) + 1) / 3
    return Case(label, times, at_peak, streaming or None)


def _first_call(formula, n, dtype, rng):
    """Once each, in processor time: a second try would find the compilers' caches."""
    function, names = _function(formula)
    operands = [rng.random((n, n), dtype) for _ in names.split(", ")]
    times = {}
    for name, compiler in (OURS, ml.jit), ("JAX", jax.jit):
        start = time.process_time_ns()
        result = np.asarray(compiler(function)(*operands))
        times[name] = time.process_time_ns() - start
        timing.check(name, result, function(*operands))
    return Case(_label(formula, n, dtype), times)


def calls(rng, count):
    """`count` is the stacks' length, 0 for single calls, and None for first calls."""
    for formula, dtype in itertools.product(FORMULAS, ["float32", "float64"]):
        drawn = int(rng.choice([n for n in range(2, 17) if n not in SIZES]))
        for n in sorted([*SIZES, drawn]):
            if count is None:
                yield _first_call(formula, n, dtype, rng)
            else:
                yield _case(formula, n, dtype, count, rng)


def _numba_solver(n):
    """Elimination with partial pivoting, at a constant size."""

    @numba.njit(fastmath=True, error_model="numpy")
    def solve(a, b, rows, out):
        if a.shape[1] != n or a.shape[2] != n or rows.shape[1] != n + 1:
            return
        for m in range(len(out)):
            for i in range(n):
                for j in range(n):
                    rows[i, j] = a[m, i, j]
                rows[i, n] = b[m, i, 0]
            for k in range(n):
                pivot = k
                for i in range(k + 1, n):
                    if abs(rows[i, k]) > abs(rows[pivot, k]):
                        pivot = i
                for j in range(k, n + 1):
                    rows[k, j], rows[pivot, j] = rows[pivot, j], rows[k, j]
                for i in range(k + 1, n):
                    factor = rows[i, k] / rows[k, k]
                    for j in range(k + 1, n + 1):
                        rows[i, j] -= factor * rows[k, j]
            for k in range(n - 1, -1, -1):
                rest = rows[k, n]
                for j in range(k + 1, n):
                    rest -= rows[k, j] * out[m, j, 0]
                out[m, k, 0] = rest / rows[k, k]

    return solve


def solves(rng, count=1000):
    for dtype in "float32", "float64":
        for n in sorted([3, 4, 6, int(rng.choice([2, 5, 7, 8]))]):
            # Well conditioned, with its rows in an order that takes pivoting.
            a = (
                rng.random((count, n, n))
                + n * np.eye(n)[rng.random((count, n)).argsort()]
            )
            a, b = timing.aligned(a.astype(dtype)), rng.random((count, n, 1), dtype)
            scope = {"a": a, "b": b, "out": np.empty_like(b), "np": np}
            scope |= {
                "ours": ml.jit(lambda a, b: np.linalg.solve(a, b)),
                "loops": _numba_solver(n),
                "rows": np.empty((n, n + 1), dtype),
                "xla": jax.jit(jax.numpy.linalg.solve),
                "on_device": jax.device_put((a, b)),
            }
            statements = {
                OURS: "ours(a, b, out=out)",
                "NumPy": "np.linalg.solve(a, b)",
                "Numba": "loops(a, b, rows, out) or out",
                "JAX": "xla(*on_device).block_until_ready()",
            }
            label = _label("solve", n, dtype)
            _check(label, statements, scope, np.linalg.solve(a, b))
            times = timing.race(_timers(statements, scope))
            yield Case(label, {name: ns / count for name, ns in times.items()})
