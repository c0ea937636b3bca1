"""Each operation that ml.jit traces gives NumPy's values, type and shape."""

import ml_dtypes
import numpy as np
import pytest
from reference import agrees

import matlower as ml

BF16 = ml_dtypes.bfloat16
RNG = np.random.default_rng(1)
A, B, S = RNG.normal(size=(3, 4)), RNG.normal(size=(4, 5)), RNG.normal(size=(3, 3))
V, W = RNG.normal(size=4), RNG.normal(size=3)
INTEGERS = [
    np.int8,
    np.uint8,
    np.int16,
    np.uint16,
    np.int32,
    np.uint32,
    np.int64,
    np.uint64,
]


def skew(w):
    return np.array([[0, -w[2], w[1]], [w[2], 0, -w[0]], [-w[1], w[0], 0]])


def filled(a, w):
    k = np.eye(4)
    k[:3, :3] = a[:, :3].T
    k[:3, 3] = w
    k[3, 0] = w[1]
    row = k[1]
    row *= 2
    k += 1
    k[k < 1] = -1
    np.fill_diagonal(k[1:, 1:], w)
    return k, row


def accumulated(a):
    total = np.zeros(4)
    alias = total
    for row in a:
        total += row
    flat = (a * 2).reshape(-1)
    flat[::5] = 7
    return alias, flat


CASES = {
    "products": (lambda a, b, v, w: (a @ b, a @ v, w @ a, v @ v, np.dot(a, b), a.dot(v)), A, B, V, W),
    "transposes": (lambda a, b: (a.T, b.mT @ a.mT, (a @ b).T, a.T @ a, a @ a.T), A, B),
    "other products": (
        lambda a, v, w: (np.outer(w, v), np.inner(a, a), np.vdot(a, a), np.kron(a[:2], w), np.dot(2, a)),
        A, V, W,
    ),
    "linalg": (
        lambda s, w: (
            np.cross(w, s), np.linalg.matrix_power(s, 5), np.linalg.multi_dot([s, s, w]),
            np.linalg.norm(w), np.linalg.norm(s, axis=0), np.linalg.norm(w, np.inf),
            np.tensordot(s, s.T), np.stack([s, s.T]) @ np.stack([s, 2 * s]),
        ),
        S, W,
    ),
    "solving": (
        lambda s, a, w: (
            np.linalg.solve(s, a), np.linalg.solve(np.triu(s)[::-1], w), np.linalg.inv(s),
            np.linalg.det(s), np.linalg.det(s * [0, 1, 1]), np.linalg.inv(s[:1, :1]),
            np.linalg.solve(np.eye(3, dtype=int) + 1, w),
        ),
        S, A, W,
    ),
    "einsum": (
        lambda s, a, b: (
            np.einsum("ij,jk", a, b), np.einsum("ij,jk,kl->li", s, a, b), np.einsum("ii", s),
            np.einsum("ij,ij->i", a, a), np.einsum("ii,jk->kij", s, a), np.einsum("ba", a),
            np.einsum("ij,kl->", a, b), np.einsum("i,ij,j", s[0], s, s[1]),
        ),
        S, A, B,
    ),
    "broadcasts": (lambda a, v, w: (a + v, a * w[:, None], w[:, None] - v, 1 / a, a[:, None] - a), A, V, W),
    "choices": (
        lambda a, v: (
            np.where(a > v, a, 0), np.maximum(a, 0), np.minimum(v, a), np.clip(a, -0.5, v),
            a.clip(max=0.1), (a < 0) | (a == v), ~(a >= 0), np.sign(a), (a > 0) * 2,
            (a > 0) ** 2,
        ),
        A, V,
    ),
    "functions": (
        lambda a: (
            abs(a), np.sqrt(abs(a)), np.exp(a), np.tanh(a), np.log(a * a), np.sin(a), np.cos(a),
            np.arctan2(a, 2), np.floor(a), np.round(a), np.radians(a),
        ),
        A,
    ),
    "powers": (lambda a: (a**2, a**3, abs(a) ** 0.5, a**-1, a**0, 2**a, abs(a) ** a, a // 0.3, a % -0.3), A),
    "sums": (
        lambda a: (
            a.sum(), a.sum(0), a.sum(-1, keepdims=True), a.mean(), np.mean(a, axis=1), a.prod(0),
            a.var(1, ddof=1), a.std(), np.trace(a), a.trace(1), (a > 0).sum(0),
            (a[:, None] * a).sum((0, 2)), (a[:, None] * a).sum(1), np.add.reduce(a),
        ),
        A,
    ),
    "extremes": (
        lambda b: (
            b.max(), b.max(0), b.min(1), np.max(b, axis=1, keepdims=True), b.argmax(), b.argmin(0),
            (b > 1).any(1), np.all(b > -9),
        ),
        B,
    ),
    "slices": (
        lambda a: (
            a[1], a[:, 2], a[1, -1], a[1:, ::2], a[::-1, ::-1], a.T[1:3], a[None, ..., 0],
            a[[2, 0]], a[[0, 1], [1, 3]], a[np.array([True, False, True])], a[:0], a[1:2, 1:2],
        ),
        A,
    ),
    "reshapes": (
        lambda a: (
            a.reshape(2, 6), a.T.reshape(-1), a.reshape(6, 2, order="F"), a.flatten(),
            a.reshape(2, 3, 2).transpose(1, 0, 2), np.roll(a, 1, 1), np.tile(a[0], (2, 2)),
            np.diag(a), np.diag(a[0]), np.triu(a, 1), *np.split(a, 2, axis=1),
        ),
        A,
    ),
    "joins": (
        lambda a, s, w: (
            np.concatenate([a, s], axis=1), np.concatenate([a, a]), np.vstack([s, w, s]),
            np.block([[s, w[:, None]], [np.zeros((1, 3)), 1]]), np.stack([w, w * 2], axis=1),
            np.append(w, 1), np.hstack([w, w[0]]), np.concatenate([a > 0, a < 1]),
        ),
        A, S, W,
    ),
    "creation": (
        lambda s, w: (
            s + np.eye(3), skew(w), np.full((2, 2), w[0]), np.zeros_like(s), np.asarray(s, np.float32),
            np.linalg.inv(np.eye(3) * 2) @ s, s * np.arange(3), s + [1, 2, 3], np.array([w, [1, 2, 3]]),
        ),
        S, W,
    ),
    "assignment": (filled, A, W),
    "accumulation": (accumulated, A),
    "empty axes": (lambda a, b: (a @ b, b.sum(0), b + 1, np.vstack([b, a @ b])), A[:, :0], B[:0]),
}  # fmt: skip


@pytest.mark.parametrize("name", CASES)
def test_operations_agree_with_numpy(name):
    agrees(*CASES[name])


@pytest.mark.parametrize("name", CASES)
def test_a_stack_gives_what_its_items_give_alone(name):
    function, *args = CASES[name]
    signature = ",".join(f"({','.join(map(str, np.shape(a)))})" for a in args)
    jitted = ml.jit(function, math="strict", signature=signature)
    shuffle = np.random.default_rng(0).permutation
    items = [
        [shuffle(np.ravel(a)).reshape(np.shape(a)) for a in args] for _ in range(35)
    ]
    together = jitted(*map(np.stack, zip(*items)))
    alone = [jitted(*item) for item in items]
    if not isinstance(together, tuple):
        together, alone = (together,), [(result,) for result in alone]
    for got, wanted in zip(together, zip(*alone), strict=True):
        if name == "solving":  # A stack's kernel may factorise by another method.
            np.testing.assert_allclose(got, np.stack(wanted), rtol=1e-11, atol=1e-12)
        else:
            np.testing.assert_array_equal(got, np.stack(wanted))


@pytest.mark.parametrize("math", ["strict", "fast"])
def test_each_math_setting(math):
    agrees(lambda a, b: np.exp(np.tanh(a @ b)).sum(0), A, B, math=math)


def test_a_singular_matrix_raises():
    stack, invert = RNG.normal(size=(50, 4, 4)), ml.jit(np.linalg.inv)
    np.testing.assert_allclose(invert(stack), np.linalg.inv(stack), 1e-9)
    stack[30, :, 2] = 0
    for singular in (stack, stack[30]):
        with pytest.raises(np.linalg.LinAlgError, match="Singular matrix"):
            invert(singular)


def test_math_sets_the_flags():
    def ir(math):
        return str(ml.jit(lambda a, b: a @ b + 1, math=math).trace(A, B))

    assert "contract" not in ir("strict")
    assert "call reassoc contract" in ir("blas")
    assert "fadd contract" not in ir("blas")
    assert "llvm.arithmetic.fence" in ir("blas")
    assert "fadd fast" in ir("fast")


def test_strict_matches_a_plain_loop_to_the_bit():
    wanted = np.zeros((3, 5))
    for k in range(4):
        wanted += A[:, k, None] * B[k]
    np.testing.assert_array_equal(ml.jit(np.matmul, math="strict")(A, B), wanted)


def test_brackets_stay_as_written():
    a, b, v = np.full((4, 4), 1e-200), np.full((4, 4), 1e200), np.full(4, 1e200)
    agrees(lambda a, b, v: (a @ b) @ v, a, b, v)


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_edges(dtype):
    limits = np.iinfo(dtype)
    edges = np.array(
        [limits.min, limits.max, 0, 1, 7, -1 % (limits.max + 1), limits.bits], dtype
    )
    edges = np.append(edges, ~dtype(0))
    agrees(
        lambda a, b: (
            a // b,
            a % b,
            a * b,
            a << b,
            a >> b,
            -a,
            abs(a),
            a**3,
            a < -1,
            a == 2**70,
        ),
        edges[:, None],
        edges[None],
    )


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, BF16])
def test_float_edges(dtype):
    tiny = ml_dtypes.finfo(dtype).smallest_subnormal
    edges = np.array([np.nan, np.inf, -np.inf, 0, -0.0, 1.5, -3, tiny], dtype)
    agrees(
        lambda a, b: (
            *(a + b, a * b, a / b, np.maximum(a, b), np.minimum(a, b), a != b, a <= b),
            *(
                np.isnan(a),
                np.isfinite(a),
                (a + b).max(0),
                (a - b).min(),
                a.astype(bool),
            ),
        ),
        edges[:, None],
        edges[None],
        rtol=0,
        atol=0,
    )


def test_int64_compares_with_uint64():
    agrees(
        lambda a, b: (a < b, b <= a, a == b),
        np.array([-1, 5]),
        np.array([2**64 - 1, 5], np.uint64),
    )


@pytest.mark.parametrize(
    "source", [bool, np.int8, np.uint64, np.float16, BF16, np.float64]
)
def test_casts(source):
    targets = [
        bool,
        np.uint8,
        np.int32,
        np.uint64,
        np.float16,
        BF16,
        np.float32,
        np.float64,
    ]
    agrees(
        lambda a: tuple(map(a.astype, targets)),
        (abs(A) * 40).astype(source),
        rtol=0,
        atol=0,
    )


def test_float64_rounds_once_to_float16():
    near_ties = (
        1 + 2.0**-11 + np.array([-(2.0**-40), 0, 2.0**-40, 1e5, -1 - 2.0**-11 + 1e-7])
    )
    agrees(lambda a: a.astype(np.float16), near_ties, rtol=0, atol=0)


@pytest.mark.parametrize("dtype", [np.float16, BF16])
def test_short_floats_sum_in_float32(dtype):
    ones = np.ones(4096, dtype)
    agrees(lambda v: (v @ v, np.dot(v, v)), ones)
    assert ml.jit(np.sum)(ones) == 4096


def test_int8_products_wrap_or_widen():
    a, b = (RNG.integers(-128, 128, shape, np.int8) for shape in ((5, 16), (16, 8)))
    agrees(
        lambda a, b: (a @ b, np.matmul(a, b, dtype=np.int32), (a > 0) @ (b > 99)), a, b
    )
    ir = str(ml.jit(lambda a, b: np.matmul(a, b, dtype=np.int32)).trace(a, b))
    assert ir.count("sext <") == 2


@pytest.mark.parametrize("stack", [(), (2,)])
def test_very_large_arrays_move_without_masks(stack):
    def function(a, v):
        b = a * 2
        b[3:, 1:9] = v[:8]
        joined = np.block(
            [[b[::-1, 1:], np.ones((600, 1))], [a[:, 1:] + v[1:], a[:, :1]]]
        )
        return joined, np.where(v > 0, b, a[:, :1]), np.concatenate([a > 0, a < 1])

    a, v = RNG.normal(size=(*stack, 600, 500)), RNG.normal(size=500)
    jitted = ml.jit(function)
    for got, wanted in zip(jitted(a, v), function(a[-1] if stack else a, v)):
        np.testing.assert_allclose(got[-1] if stack else got, wanted, strict=True)
    assert len(str(jitted.trace(a, v))) < 500_000


def test_long_float32_sums_stay_accurate():
    agrees(np.sum, np.full(300_001, 0.1, np.float32), rtol=1e-5)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("function", "ulps"), [(np.exp, 1.5), (np.tanh, 3)])
def test_exp_and_tanh_are_accurate_everywhere(dtype, function, ulps):
    reach = np.log(np.finfo(dtype).max) * 1.2
    x = np.concatenate(
        [
            RNG.uniform(-reach, reach, 40_000),
            RNG.normal(size=40_000) * 10.0 ** RNG.uniform(-9, 1, 40_000),
            [
                0,
                -0.0,
                np.inf,
                -np.inf,
                np.nan,
                1e30,
                -1e30,
                np.finfo(dtype).smallest_subnormal,
            ],
        ]
    ).astype(dtype)
    got = ml.jit(function)(x.reshape(-1, 1, 8)).ravel()
    with np.errstate(all="ignore"):
        exact = function(x.astype(np.longdouble))
        rounded = exact.astype(dtype)
    finite = np.isfinite(rounded)
    np.testing.assert_array_equal(got[~finite], rounded[~finite])
    np.testing.assert_array_equal(np.signbit(got[finite]), np.signbit(rounded[finite]))
    assert (
        np.max(abs(got[finite] - exact[finite]) / np.spacing(abs(rounded[finite])))
        <= ulps
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, BF16, np.int8, bool])
@pytest.mark.parametrize("number", [2, 2.5, True, np.float32(2), np.int8(3)])
def test_numbers_promote_as_in_numpy(dtype, number):
    agrees(
        lambda a, n: (
            a * n,
            a * (n + 1),
            np.where(a, n, a),
            a < n,
            np.clip(a, False, n),
        ),
        (abs(A) * 3).astype(dtype),
        number,
        rtol=1e-6,
    )


def test_python_numbers_follow_pythons_rules():
    agrees(
        lambda n, x, b: (
            n // 2,
            n % -4,
            n / 2,
            x**2,
            n**2,
            -n,
            b + b,
            b & b,
            x // 2,
            n**-1,
        ),
        -7,
        2.5,
        True,
    )


@pytest.mark.parametrize(
    ("function", "good", "bad", "error"),
    [
        (lambda a, n: a + n, 100, 200, OverflowError),
        (lambda a, n: a * (1 / n), 2.0, 0.0, ZeroDivisionError),
        (lambda a, n: a * 1.0 * n**4, 3, 2**20, OverflowError),
        (lambda a, n: a * n**0.5, 4.0, -4.0, ml.TraceError),
    ],
)
@pytest.mark.parametrize("shape", [(2, 2), (3, 2, 2)])
def test_python_numbers_raise_before_anything_is_written(
    function, good, bad, error, shape
):
    a, jitted = np.ones(shape, np.int8), ml.jit(function)
    out = jitted(a, good)
    with pytest.raises(error, match=r"test_operations\.py") as caught:
        jitted(a, bad, out=out)
    assert isinstance(caught.value, ml.Error)
    np.testing.assert_array_equal(out, function(a, good), strict=True)


def test_the_last_write_to_a_lone_element_wins():
    def twice(v):
        lone = np.expand_dims(v[0], 0)
        lone[[0, -1]] = v[1:3]
        return lone

    agrees(twice, V)


@pytest.mark.parametrize("kind", [*INTEGERS, np.bool_, np.float16, BF16, np.float32])
def test_a_scalar_of_each_type_arrives_whole(kind):
    for number in (0, 3):
        x = kind(number)
        captured = [x, kind(1)]
        agrees(lambda a, many: (a, np.array(many), np.array(captured), x), x, [x] * 40)  # noqa: B023


@pytest.mark.parametrize("types", ["dd", "fd", "df"])
@pytest.mark.parametrize(
    "text, shapes",
    [
        ("a,b->", [4, 2]),
        ("a,b->a", [4, 3]),
        ("ab,a->a", [(4, 3), 4]),
        ("a,ab->", [4, (4, 3)]),
        ("abcb,deaf->a", [(2, 2, 2, 2)] * 2),
        ("ab,cd->ac", [(2, 900), (2, 900)]),
    ],
)
def test_einsum_puts_infinities_where_numpy_does(text, shapes, types):
    for infinite in 0, 1:
        operands = [np.ones(shape, kind) for shape, kind in zip(shapes, types)]
        operands[infinite].flat[0], operands[1 - infinite].flat[1] = np.inf, -0.5
        agrees(lambda a, b: np.einsum(text, a, b), *operands)


@pytest.mark.parametrize("size", [16, 32])
def test_a_comparison_of_bfloats_widens_to_16_bits(size):
    x = (np.arange(size) % 3).astype(BF16)
    agrees(lambda a: ((a == 1).astype(np.int16), (a.astype("f") < 2).astype("H")), x)


def test_a_product_repeats_along_the_leading_axes_of_out():
    a = np.arange(9.0).reshape(3, 3)
    agrees(lambda a: np.matmul(a[None], a, out=np.zeros((2, 4, 3, 3))), a)


def test_linalg_takes_bfloats_as_doubles():
    agrees(np.linalg.solve, (np.eye(3) + 1).astype(BF16), np.arange(3).astype(BF16))


@pytest.mark.parametrize("nodes", [3, 8, 20, 70])
def test_a_matrix_is_filled_by_strided_writes(nodes):
    def strains(g, D, K):
        B = np.zeros((6, 3 * nodes))
        for i in range(3):
            j = (i + 1) % 3
            B[i, i::3], B[3 + i, i::3], B[3 + i, j::3] = g[i], g[j], g[i]
            halfway = B.sum(0)
        B[0, ::6], B[::2, 1], B[1, ::-3] = g[2, ::2], g[:, 0], -g[1]
        for k in K:
            k += B.T @ D @ B * np.linalg.det(k[:3, :3])
        return B, halfway

    rng = np.random.default_rng(nodes)
    shapes = (3, nodes), (6, 6), (10, 3 * nodes, 3 * nodes)
    agrees(strains, *(rng.random(shape) for shape in shapes), rtol=1e-9, stacks=False)


def test_filling_from_no_values_changes_nothing():
    def fill(x, none):
        np.fill_diagonal(x, none)
        np.put(x, [0, 1], none)
        np.putmask(x, x > 0, none)
        x.flat[::2] = none
        x.flat = []

    agrees(fill, np.ones((3, 3)), np.zeros(0))


def test_einsum_of_an_array_with_a_number():
    agrees(
        lambda a: np.einsum("ab,->b", a[::-1], a[0, 1]), np.arange(6.0).reshape(2, 3)
    )
