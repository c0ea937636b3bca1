"""The math operations, on each instruction set and library, beside C's long double."""

import ctypes
import functools
import os
from pathlib import Path

import numpy as np
import pytest

from tests.math.programs import (
    COUNT,
    FROM_LIBRARY,
    WIDTHS,
    Program,
    skip_unless_host_runs,
)
from tests.support import tools

# The largest error of each, in units in the last place.
FORMULAS = {
    "exp": 1.5,
    "tanh": 3,
    "sin": 2,
    "cos": 2,
    "tan": 4,
    "hypot": 1.5,
    "fmod": 0,
    "expm1": 2.5,
    "sinh": 3,
    "cosh": 2,
    "log": 1.5,
    "log2": 2,
    "log10": 2,
    "log1p": 1.5,
    "asinh": 2.5,
    "acosh": 2.5,
    "cbrt": 1,
    "pow": 1.5,
}
CALLS = dict.fromkeys(
    "acos asin atan atan2 atanh erf erfc exp2 lgamma tgamma".split(),  # noqa: SIM905
    4.5,
)
BINARY = ("atan2", "fmod", "hypot", "pow")
REALS = (np.dtype(np.float32), np.dtype(np.float64))
SLEEF = Path(os.environ["SLEEF"]).absolute()


@functools.cache
def samples(dtype):
    """Two arrays, which start with all pairs of the special values."""
    rng, info = np.random.default_rng(0), np.finfo(dtype)
    special = np.array(
        [
            0,
            0.5,
            1,
            1 + info.eps,
            2,
            3,
            89.4,
            710.4,
            info.smallest_subnormal,
            info.tiny,
            info.max,
            np.inf,
            np.nan,
        ],
        dtype,
    )
    special = np.r_[special, -special]
    some = COUNT // 6
    pool = [
        rng.integers(0, 256, some * dtype.itemsize, np.uint8).view(dtype),
        rng.uniform(-1, 1, some),
        rng.normal(0, 10, some),
        rng.uniform(-800, 800, some),
        rng.normal(size=some) * 10 ** rng.uniform(-9, 14, some),
        # These are the hardest angles to reduce.
        np.floor(2 ** rng.uniform(0, 42, some)) * (np.pi / 2),
    ]
    values = np.concatenate([part.astype(dtype) for part in pool])
    x, y = rng.permutation(values), rng.permutation(values)
    x[: special.size**2], y[: special.size**2] = (
        grid.ravel() for grid in np.meshgrid(special, special)
    )
    # These powers span the range of floats, which is hardest for bases near 1.
    x[-some:] = 1 + rng.uniform(-0.5, 1, some) ** rng.choice([1, 1, 9], some)
    with np.errstate(divide="ignore"):
        y[-some:] = rng.uniform(-1, 1, some) * np.log(info.max) / np.log(x[-some:])
    # A signalling NaN makes pow(1, x) and hypot(inf, x) NaN in some libraries only.
    return tuple(np.where(np.isnan(array), np.nan, array) for array in (x, y))


def operands_of(name, dtype):
    return samples(dtype)[: 1 + (name in BINARY)]


class _LongDouble(ctypes.c_longdouble):
    """ctypes does not round the result of a call to a double if it has a type of its own."""


@functools.cache
def reference(name, dtype):
    function = getattr(ctypes.CDLL("libm.so.6"), f"{name}l")
    operands = operands_of(name, dtype)
    function.argtypes, function.restype = (
        [ctypes.c_longdouble] * len(operands),
        _LongDouble,
    )
    results = [
        function(*items) for items in zip(*(array.tolist() for array in operands))
    ]
    return np.frombuffer(b"".join(map(bytes, results)), np.longdouble)


def assert_accurate(name, dtype, results, skipped=False):
    exact = reference(name, dtype)
    with np.errstate(all="ignore"):
        rounded = exact.astype(dtype)
        errors = abs(results[0] - exact) / np.spacing(
            np.minimum(abs(rounded), np.finfo(dtype).max * 0.75)
        )
    is_close = np.where(
        np.isfinite(rounded), errors <= (FORMULAS | CALLS)[name], results[0] == rounded
    )
    is_close &= np.signbit(results[0]) == np.signbit(rounded)
    wrong = ~(is_close | (np.isnan(results[0]) & np.isnan(rounded)) | skipped)
    given = [array[wrong][:3] for array in operands_of(name, dtype)]
    assert not wrong.any(), (
        f"{name}{given} is {results[0][wrong][:3]}, not {rounded[wrong][:3]}"
    )
    bits = np.where(np.isnan(results), np.nan, results).view(f"u{dtype.itemsize}")
    assert (bits == bits[0]).all(), (
        f"{name} of {dtype} depends on the lane or the width"
    )


def run(names, cpu, folder, *libraries):
    keys = [(name, dtype) for name in names for dtype in REALS]
    program = Program([(key[0], operands_of(*key)) for key in keys], cpu, folder)
    return dict(zip(keys, program.run(*libraries), strict=True))


@pytest.mark.parametrize("cpu", ["x86-64", "sandybridge", "x86-64-v3", "x86-64-v4"])
def test_formulas(cpu, tmp_path):
    for key, results in run(FORMULAS, cpu, tmp_path).items():
        assert_accurate(*key, results)


def test_formulas_on_arm(tmp_path):
    for key, results in run(FORMULAS, "cortex-a53", tmp_path).items():
        is_beyond = results[0] == FROM_LIBRARY
        sizes = abs(np.array(operands_of(*key)))
        assert not is_beyond[((sizes > 1e-2) & (sizes < 80)).all(0)].any()
        assert_accurate(*key, results, is_beyond)


@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3", "x86-64-v4"])
def test_calls_of_glibc(cpu, tmp_path):
    skip_unless_host_runs(cpu)
    for key, results in run(CALLS, cpu, tmp_path).items():
        assert_accurate(*key, results)


@pytest.mark.parametrize("cpu", ["x86-64", "sandybridge", "x86-64-v3", "x86-64-v4"])
def test_calls_of_sleef(cpu, tmp_path):
    skip_unless_host_runs(cpu)
    for key, results in run(
        CALLS, cpu, tmp_path, SLEEF, f"-Wl,-rpath,{SLEEF.parent}"
    ).items():
        assert_accurate(*key, results)


def test_calls_on_arm_take_the_vector_form_if_there_is_one(tmp_path):
    floats, doubles = run(["atan2"], "cortex-a53", tmp_path).values()
    assert (floats == FROM_LIBRARY).all()
    with np.errstate(all="ignore"):
        difference = np.subtract(*samples(REALS[1]))
    np.testing.assert_array_equal(doubles, np.broadcast_to(difference, doubles.shape))


def test_avx512_passes_whole_registers(tmp_path):
    program = Program([("atan2", samples(REALS[1]))], "x86-64-v4", tmp_path)
    assembly = tools.run("llc", stdin=program.lowered)
    assert "_ZGVeN8vv_atan2" in assembly and "_ZGVd" not in assembly
    helper = assembly[assembly.index("\nmatlower.scalar.atan2") :]
    assert "%zmm1" in helper and "%ymm" not in helper


@pytest.mark.parametrize("is_splat", [False, True])
@pytest.mark.parametrize("cpu", ["x86-64", "x86-64-v3", "x86-64-v4", "cortex-a53"])
def test_division_of_integers(cpu, is_splat, tmp_path):
    rng, cases = np.random.default_rng(0), []
    for dtype in map(np.dtype, ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8"]):
        info = np.iinfo(dtype)
        edges = np.array(
            [
                0,
                1,
                2,
                3,
                7,
                -1,
                -2,
                -7,
                info.min,
                info.min + 1,
                info.max,
                info.max // 2 + 1,
            ],
            object,
        )
        edges = np.array(edges % 2**info.bits, f"u{dtype.itemsize}").view(dtype)
        x, y = rng.integers(info.min, info.max, (2, COUNT), dtype) >> rng.integers(
            0, info.bits, (2, COUNT), dtype
        )
        x, y = (
            np.where(rng.random(COUNT) < 0.3, rng.choice(edges, COUNT), z)
            for z in (x, y)
        )
        cases.append(("floordiv" if dtype.kind == "i" else "udiv", (x, y)))
    for (_, (x, y)), results in zip(
        cases, Program(cases, cpu, tmp_path, is_splat).run(), strict=True
    ):
        for width, result in zip(WIDTHS, results, strict=True):
            with np.errstate(all="ignore"):
                wanted = x // (np.repeat(y[::width], width) if is_splat else y)
            np.testing.assert_array_equal(result, wanted, strict=True)
