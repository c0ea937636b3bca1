"""Rows that time calls from Python: one matrix at a time, and stacks of them."""

import functools
import itertools
import timeit

import jax
import numba
import numpy as np

import matlower as ml
from tests.benchmarks import timing
from tests.benchmarks.results import OURS, Case

jax.config.update("jax_enable_x64", True)
jax.config.update("jax_cpu_enable_async_dispatch", False)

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
    scope = {"np": np}
    exec("\n ".join([f"def kernel({names}):", *body]), scope)
    return numba.njit(fastmath=True)(scope["kernel"]), names


def _case(formula, n, dtype, count, rng):
    expression, single_form, in_place_form = FORMULAS[formula]
    names = "a, b, c" if "c" in expression else "a, b"
    function = eval(f"lambda {names}: {expression}")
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
        f"{OURS}: new": f"ours({names})",
        f"{OURS}: out=": f"ours({names}, out=out)",
        "NumPy: operators": expression,
        "NumPy: out=": in_place_form,
        "Numba: loops": f"loops({loop_names.replace(' t,', ' row,')}) or out",
        "JAX": f"xla({on_device}).block_until_ready()",
    }
    if not count:
        statements["NumPy: dot"] = single_form
    label, expected = f"{formula} {n} f{dtype[-2:]}", function(*operands)
    for name, statement in statements.items():
        scope["out"][...] = 0
        timing.check(f"{name}, on {label},", eval(statement, scope), expected)
    if count > 1000:
        statements["stream"] = "add(a, b, out)"

    timers = {
        name: timeit.Timer(s, globals=scope).timeit for name, s in statements.items()
    }
    times = timing.best_of_variants(timing.race(timers))
    times = {name: nanoseconds / (count or 1) for name, nanoseconds in times.items()}
    # The streaming add moves three arrays.
    streaming = times.pop("stream", 0) * (len(operands) + 1) / 3
    return Case(label, times, streaming=streaming or None)


def calls(rng, count):
    for formula, dtype in itertools.product(FORMULAS, ["float32", "float64"]):
        for least, most in (2, 4), (5, 9), (10, 16):
            yield _case(formula, int(rng.integers(least, most + 1)), dtype, count, rng)
