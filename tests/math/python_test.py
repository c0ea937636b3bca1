"""ml.jit's element-wise functions beside NumPy's, SciPy's and Python's own."""

import ctypes
import itertools
import math
import subprocess
import sys

import ml_dtypes
import numpy as np
import pytest
from scipy import special, stats

import matlower as ml
from tests.support import tools

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

EDGES = [
    0.0,
    1e-310,
    1e-30,
    0.3,
    0.5,
    1.0,
    1.5,
    2.0,
    3.0,
    30.0,
    200.0,
    720.0,
    1e30,
    1e308,
    math.inf,
]
EDGES = [*EDGES, *(-x for x in EDGES), math.nan]


def reals(dtype, operands):
    """Arrays that have every combination of the edges, and then ordinary numbers."""
    rng = np.random.default_rng(operands)
    edges = np.array(list(itertools.product(EDGES, repeat=operands))).T
    shape = operands, 300
    parts = rng.random(shape), rng.normal(0, 4, shape), 10 ** rng.uniform(-40, 2, shape)
    return list(np.concatenate([edges, *parts], axis=1).astype(dtype))


def assert_near(got, wanted, ulps, arguments, scale=0):
    """Errors count in units of each element's last place, or else of `scale`'s."""
    assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
    info = ml_dtypes.finfo(wanted.dtype)
    got, wanted = got.astype(float), wanted.astype(float)
    limit = (
        ulps
        * float(info.eps)
        * np.maximum(np.maximum(abs(wanted), scale), float(info.tiny))
    )
    is_right = np.where(np.isfinite(wanted), abs(got - wanted) <= limit, got == wanted)
    is_right &= (got != 0) | (wanted != 0) | (np.signbit(got) == np.signbit(wanted))
    wrong = ~is_right & ~(np.isnan(got) & np.isnan(wanted))
    given = [array[wrong][:4] for array in arguments]
    assert not wrong.any(), f"{given} gives {got[wrong][:4]}, not {wanted[wrong][:4]}"


def jitted(function, **options):
    return ml.jit(lambda *arrays: function(*arrays), **options)


EXACT = ("fmod", "remainder", "floor_divide", "nextafter", "spacing")
ROUNDED = (
    *("sin", "cos", "tan", "arcsin", "arccos", "arctan", "arctan2", "hypot", "power"),
    *("exp", "exp2", "expm1", "log", "log2", "log10", "log1p", "cbrt"),
    *(
        "sinh",
        "cosh",
        "tanh",
        "arcsinh",
        "arccosh",
        "arctanh",
        "logaddexp",
        "logaddexp2",
    ),
)


@pytest.mark.parametrize("name", EXACT + ROUNDED)
def test_numpy(name):
    ufunc = getattr(np, name)
    for dtype in (np.float16, np.float32, np.float64):
        arguments = reals(dtype, ufunc.nin)
        got, wanted = jitted(ufunc)(*arguments), ufunc(*arguments)
        scale = float(name.startswith("logadd"))
        assert_near(got, wanted, 5 * (name in ROUNDED), arguments, scale)


def test_every_ufunc_of_numbers_is_supported():
    for ufunc in {u for u in vars(np).values() if isinstance(u, np.ufunc)} - {np.isnat}:
        if ufunc.signature is None:
            arguments = [np.array([1, 2, 7])] * ufunc.nin
            np.testing.assert_allclose(
                jitted(ufunc)(*arguments), ufunc(*arguments), 1e-14
            )


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.float64]
)
def test_taking_floats_apart(dtype):
    rng, size = np.random.default_rng(0), np.dtype(dtype).itemsize
    x, y = rng.integers(0, 256, (2, 2000 * size), np.uint8).view(dtype)
    x[: len(EDGES)] = EDGES
    counts = rng.integers(-4, 4, x.shape) * rng.choice(
        [1, 9, 45, 350, 700, 2**29], x.shape
    )
    for math_ in ("blas", "fast"):
        fraction, exponent = jitted(np.frexp, math=math_)(x)
        assert_near(fraction, np.frexp(x)[0], 0, [x])
        is_finite = np.isfinite(x)
        np.testing.assert_array_equal(
            exponent[is_finite], np.frexp(x)[1][is_finite], strict=True
        )
        for count in (counts.astype(np.int32), counts << 20)[
            : 1 + (dtype != ml_dtypes.bfloat16)
        ]:
            assert_near(
                jitted(np.ldexp, math=math_)(x, count),
                np.ldexp(x, count),
                0,
                [x, count],
            )
    assert_near(jitted(np.nextafter)(x, y), np.nextafter(x, y), 0, [x, y])
    assert_near(jitted(np.spacing)(x), np.spacing(x), 0, [x])


def test_whole_results_are_whole():
    k = np.arange(16.0)
    assert (jitted(np.log10)(10**k) == k).all() and (jitted(np.log2)(2**k) == k).all()
    assert (jitted(np.cbrt)(k**3) == k).all() and (jitted(np.exp2)(k) == 2**k).all()
    assert (jitted(np.power)(np.full(16, 10.0), k) == 10 ** np.arange(16)).all()
    assert (jitted(np.hypot)(3 * k, 4 * k) == 5 * k).all()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_results_that_a_float_can_hold_are_exact(dtype):
    info = np.finfo(dtype)
    tens = np.arange(1 - int(np.log10(info.max)), int(np.log10(info.max)))
    powers = np.array([f"1e{k}" for k in tens], dtype)
    assert (jitted(np.log10)(powers) == tens).all()
    roots = np.arange(-255, 256, dtype=dtype) / 16
    assert (jitted(np.cbrt)(roots * roots * roots) == roots).all()
    x, y, exact = np.array(
        [
            case
            for base in range(2, 200)
            for n in range(1, 54)
            if base**n < 2 ** (info.nmant + 1)
            for case in [(-base, n, (-base) ** n), (base**2, n / 2, base**n)]
        ],
        dtype,
    ).T
    assert (jitted(np.power)(x, y) == exact).all()


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
def test_integers(dtype):
    rng, info = np.random.default_rng(0), np.iinfo(dtype)
    x, y = rng.integers(info.min, info.max, (2, 40, 3, 5), dtype) >> rng.integers(
        0, info.bits, (2, 40, 3, 5), dtype
    )
    x[0], y[1] = info.min, 0

    def divide(a, b):
        return (
            a // b,
            a % b,
            np.fmod(a, b),
            np.gcd(a, b),
            np.lcm(a, b),
            np.gcd.reduce(a, -1),
        )

    ours = ml.jit(divide, stacks=True)
    numbers = np.array(
        [0, 1, 7, 64, info.max, info.min, *([-1, -3] if info.min else [])], dtype
    )
    for divisor in (y, *numbers):
        for got, wanted in zip(ours(x, divisor), divide(x, divisor), strict=True):
            np.testing.assert_array_equal(got, wanted, strict=True)


# The errors allowed, which are mostly SciPy's own, in units of the last place.
SPECIAL = {
    **dict.fromkeys(
        "cbrt cosm1 entr erf exp10 exp2 expit expm1 exprel gammasgn huber log1p log_expit logit "  # noqa: SIM905
        "rel_entr softplus xlog1py xlogy".split(),
        6,
    ),
    **dict.fromkeys(("digamma", "erfcinv", "erfinv", "gamma", "ndtri", "sinc"), 12),
    **dict.fromkeys(("gammaln", "kl_div", "loggamma"), 20),
    # These magnify the rounding of a square, or of a logarithm.
    **dict.fromkeys(
        ("boxcox", "boxcox1p", "erfc", "erfcx", "log_ndtr", "ndtr", "pseudo_huber"), 600
    ),
}


@pytest.mark.parametrize("name", SPECIAL)
def test_scipy_special(name):
    function = getattr(special, name)
    for dtype in (np.float32, np.float64):
        arguments = reals(dtype, getattr(function, "nin", 1))
        # These have roots at which SciPy's own error is absolute.
        scale = {
            "kl_div": abs(arguments[0]),
            "cosm1": abs(arguments[0]) > 1,
            "digamma": 1e4 * (arguments[0] < 0),
        }.get(name, name in ("gammaln", "loggamma", "sinc"))
        got, wanted = jitted(function)(*arguments), function(*arguments)
        assert_near(got, wanted, SPECIAL[name], arguments, scale)


@pytest.mark.parametrize("axis", [None, 0, -1, (0, 1)])
@pytest.mark.parametrize("dtype", [np.int32, np.float32, np.float64])
def test_softmax_and_logsumexp(dtype, axis):
    def everything(a, b):
        return (
            special.softmax(a, axis),
            special.log_softmax(a, axis=axis) - 1,
            special.logsumexp(a, axis),
            special.logsumexp(a, axis, b=0.5, keepdims=True),
            special.logsumexp(a, axis, b),
            *special.logsumexp(a, axis, b, return_sign=True),
        )

    rng, ours = np.random.default_rng(0), ml.jit(everything)
    a, b = rng.normal(0, 30, (2, 4, 5)).astype(dtype)
    b[0, 0], cases = 0, [a]
    if dtype != np.int32:
        for odd in (-np.inf, np.inf, np.nan, 1e30):
            cases.append(a.copy())
            cases[-1][1], cases[-1][2, 3] = odd, odd
        cases.append(np.where(np.eye(4, 5), 0, -60).astype(dtype))
    for case in cases:
        for got, wanted in zip(ours(case, b), everything(case, b), strict=True):
            assert type(got) is type(wanted)
            np.testing.assert_allclose(
                got, wanted, 100 * np.finfo(wanted.dtype).eps, 1e-37, strict=True
            )


@pytest.mark.parametrize("name", ["cdf", "sf", "logcdf", "logsf", "ppf", "isf"])
def test_the_normal_distribution(name):
    def function(x, scale):
        return getattr(stats.norm, name)(x, 0.25, scale=scale)

    ours, x = ml.jit(function), np.array([-np.inf, -3, 0, 0.01, 0.6, 1, 2, np.nan])
    for arguments in ((x, 2.0), (x, 0.0), (0.3, x)):
        np.testing.assert_allclose(
            ours(*arguments), function(*arguments), 1e-13, strict=True
        )


def test_scipy_is_not_imported():
    script = "import sys, matlower; matlower.jit(lambda x: x + 1)(1.0); sys.exit('scipy' in sys.modules)"
    subprocess.run([sys.executable, "-c", script], check=True)


def outcome(function, arguments):
    try:
        return function(*arguments)
    except (ArithmeticError, TypeError, ValueError) as error:
        assert not isinstance(error, ml.TraceError), error
        kinds = (OverflowError, ZeroDivisionError, TypeError, ValueError)
        return next(kind for kind in kinds if isinstance(error, kind))


def assert_agrees(function, calls, tolerance=0):
    ours = ml.jit(function)
    for arguments in calls:
        got, wanted = outcome(ours, arguments), outcome(function, arguments)
        if type(wanted) is int and not -(2**63) <= wanted < 2**63:
            wanted = OverflowError
        is_near = (
            type(got) is type(wanted) is float
            and wanted
            and math.isclose(got, wanted, rel_tol=tolerance)
        )
        assert is_near or repr(got) == repr(wanted), (
            f"{arguments} gives {got}, not {wanted}"
        )


@pytest.mark.parametrize(
    ("name", "operands", "tolerance"),
    [
        *(
            (name, 1, 1e-15)
            for name in (
                "acosh",
                "asinh",
                "atanh",
                "cbrt",
                "erf",
                "erfc",
                "exp",
                "expm1",
                "log1p",
                "tan",
            )
        ),
        *(("gamma", 1, 1e-14), ("lgamma", 1, 1e-14), ("hypot", 2, 1e-15)),
        *(
            ("frexp", 1, 0),
            ("ulp", 1, 0),
            ("fmod", 2, 0),
            ("remainder", 2, 0),
            ("nextafter", 2, 0),
            ("fma", 3, 0),
        ),
    ],
)
def test_math_on_floats(name, operands, tolerance):
    function = getattr(math, name, None) or pytest.skip(
        f"this Python has no math.{name}"
    )
    calls = itertools.product(EDGES, repeat=operands)
    assert_agrees(lambda *xs: function(*xs), calls, tolerance)


WHOLE = [
    -(2**63) + 1,
    -6,
    -1,
    0,
    1,
    2,
    5,
    12,
    20,
    21,
    33,
    66,
    67,
    3037000499**2 - 1,
    2**63 - 1,
]


def test_math_on_integers():
    pairs, small = list(itertools.product(WHOLE, repeat=2)), WHOLE[1:-2]
    odd = [
        (2.0, 1),
        (np.int8(9), True),
        (np.array(9), np.uint64(6)),
        (np.True_, 1),
        (np.ones(1, int), 1),
    ]
    assert_agrees(lambda a, b: math.gcd(a, b, 60), pairs + odd)
    assert_agrees(lambda a, b: math.lcm(a, b), pairs)
    assert_agrees(lambda n, k: math.comb(n, k), itertools.product(WHOLE, small))
    assert_agrees(lambda n, k: math.perm(n, k), itertools.product(WHOLE, small))
    assert_agrees(lambda n: math.factorial(n), zip(small))
    assert_agrees(lambda n: math.isqrt(n), zip([*WHOLE, *range(30), 2**52 + 2**27]))
    counts = [*WHOLE, -1074, 1023, np.int64(1), 1.0]
    assert_agrees(lambda x, i: math.ldexp(x, i), itertools.product(EDGES, counts))
    assert_agrees(
        lambda x: math.trunc(x),
        zip([2.5, np.float64(2.5), np.float32(2.5), np.int8(2), np.array(2.5)]),
    )


def test_fsum_is_exact():
    rng = np.random.default_rng(0)
    rows = [rng.normal(size=4) * 10.0 ** rng.integers(-20, 20, 4) for _ in range(200)]
    rows += map(np.array, itertools.permutations([1, 2.0**-53, -(2.0**-110), 0]))
    rows += map(
        np.array, itertools.product([1e308, -0.0, np.inf, -np.inf, np.nan], repeat=4)
    )
    assert_agrees(lambda x: math.fsum([x[0], x[1], x[2], x[3]]), zip(rows))
    long = [rng.normal(size=n) * 10.0 ** rng.integers(-300, 300, n) for n in (50, 3000)]
    long = [np.r_[x, 0.1, -x] for x in long]
    assert_agrees(lambda x: math.fsum(x), zip(long))
    assert_agrees(lambda x: math.fsum(2 * v for v in x), zip(long[:1]))


def test_math_takes_generators():
    def function(x):
        return (
            math.prod(v + 1 for v in x),
            math.dist((v for v in x), iter([1, 2, 3])),
            math.fsum(iter([0.1] * 10)),
        )

    assert_agrees(function, [(np.array([3.0, 5, 9]),)])


def points(states, dt):
    moved = [[x + dt * math.cos(h), y + dt * math.sin(h), h + dt] for x, y, h in states]
    seen = [
        (math.sqrt(x * x + y * y), math.atan2(y, x), math.log(x + 9))
        for x, y, _ in np.array(moved)
    ]
    return np.array(moved), np.array(seen)


@pytest.mark.parametrize("count", [2, 7])
def test_scalar_calls_of_unrolled_trips_are_gathered(count):
    states, ours = np.random.default_rng(0).normal(size=(count, 3)), ml.jit(points)
    np.testing.assert_allclose(ours(states, 0.1), points(states, 0.1), 1e-14)
    gathered = str(ours.trace(states, 0.1).run("gather"))
    assert "call double @matlower.math" not in gathered
    assert f"@matlower.math.atan2.v{count}f64" in gathered
    for place, value in (((0, 2), np.inf), ((-1, 2), -np.inf), ((-1, 0), -20)):
        broken = states.copy()
        broken[place] = value
        with pytest.raises(ValueError, match="math domain error"):
            ours(broken, 0.1)


@pytest.mark.parametrize("shape", [(), (3,), (5, 7)])
def test_bits_do_not_depend_on_the_place(shape):
    def function(x):
        return (
            np.sin(x),
            np.log(x),
            np.arctan2(x, 0.7),
            x**0.3,
            special.erf(x),
            np.exp(x),
        )

    axes = f"({','.join('ab'[: len(shape)])})"
    ours = ml.jit(function, signature=f"{axes}->{','.join([axes] * 6)}")
    for value in np.random.default_rng(0).uniform(0, 3, 100):
        for result in ours(np.full((37, *shape), value)):
            assert (result == result.flat[0]).all()


def test_an_exported_function_links_with_libm_alone(tmp_path):
    def kernel(x):
        return np.sin(x) + np.arctan2(x, 2) + special.gammaln(x)

    x = np.array([0.5, 1, 2, 3, 1e20])
    code, _ = ml.jit(kernel).export(tmp_path / "kernel", x)
    library = tmp_path / "kernel.so"
    tools.run("clang", "-shared", "-Wl,--no-undefined", code, "-lm", "-o", library)
    out = np.empty(5)
    ctypes.CDLL(library).kernel(*(ctypes.c_void_p(a.ctypes.data) for a in (x, out)))
    np.testing.assert_allclose(out, kernel(x), 1e-14)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("exponent", [-2.5, -1.5, -0.5, 1.5, 2.5, 3.5, 0.3])
def test_constant_powers(exponent, dtype):
    x = np.r_[reals(dtype, 1)[0], np.finfo(dtype).max ** dtype(0.68)]
    assert_near(ml.jit(lambda x: x**exponent)(x), x**exponent, 4, [x])
