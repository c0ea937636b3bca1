"""IR made with the builder runs, and mistakes raise at the line that makes them."""

import ml_dtypes
import numpy as np
import pytest

import matlower as ml

RNG = np.random.default_rng(4)
F64 = ml.Pointer(np.float64)


def whole(*shape, dtype=np.float64):
    return np.asfortranarray(RNG.integers(-9, 10, shape).astype(dtype))


def run(builder, *args):
    return builder.module().compile()["f"](*args)


def computed(expression, a, shape, dtype=None):
    """`expression(function, matrix)`, for the matrix `a`."""
    builder, out = ml.Builder(), np.zeros(shape, dtype or a.dtype, order="F")
    f = builder.function("f", a=ml.Pointer(a.dtype), out=ml.Pointer(out.dtype))
    source, target = f.parameters
    target.store(expression(f, source.load(*a.shape)))
    run(builder, a, out)
    return out


A = whole(3, 4)
BIG = RNG.normal(size=(4, 100))


@pytest.mark.parametrize(
    ("expression", "wanted"),
    [
        (lambda f, a: a @ a.T, A @ A.T),
        (lambda f, a: (1 - a) * 2 / 4 + abs(-a), (1 - A) / 2 + abs(A)),
        (lambda f, a: A.T @ a, A.T @ A),
        (lambda f, a: a @ f.constant(BIG), A @ BIG),
        (lambda f, a: f.select(a > 0, a, 0.5), np.where(A > 0, A, 0.5)),
        (lambda f, a: f.select((a > 0) & ~(a == 3), 1.0, 2.0), np.where((A > 0) & (A != 3), 1.0, 2)),
        (lambda f, a: f.lanewise("fmuladd", a, a[1, 2], 1), A * A[1, 2] + 1),
        (lambda f, a: a[1:, ::2], A[1:, ::2]),
        (lambda f, a: a[-1, :], A[-1:]),
        (lambda f, a: a.reshape(2, 6), A.reshape(2, 6, order="F")),
        (lambda f, a: a.shuffle([[0, 12], [4, 23]], -a), np.array([[A[0, 0], -A[0, 0]], [A[1, 1], -A[2, 3]]])),
        (lambda f, a: a.insert((2, 1), 99), np.where(np.arange(12).reshape(3, 4) == 9, 99, A)),
        (lambda f, a: a - a.reduce("sum") * a.reduce("max"), A - A.sum() * A.max()),
        (lambda f, a: (a.astype(np.int8) / 2 >> 1).astype(np.int64), np.trunc(A / 2).astype(int) >> 1),
        (lambda f, a: a.astype(np.int8).astype(np.uint8).astype(np.float32), (A % 256).astype("f4")),
        (lambda f, a: a.bitcast(np.uint64), A.view(np.uint64)),
    ],
)  # fmt: skip
def test_expressions(expression, wanted):
    np.testing.assert_allclose(
        computed(expression, A, wanted.shape, wanted.dtype), wanted, 0, 1e-13
    )


@pytest.mark.parametrize(
    "dtype", [np.float16, ml_dtypes.bfloat16, np.float32, np.uint64]
)
def test_constants_keep_their_bits(dtype):
    data = np.array([[0.1, 1e4], [3, 0]]).astype(dtype)
    got = computed(lambda f, _: f.constant(data), np.zeros((1, 1), dtype), data.shape)
    assert got.tobytes() == data.tobytes()


def test_strided_access_and_scalars():
    builder = ml.Builder()
    f = builder.function(
        "f", a=F64, stride=np.int32, scale=np.float64, returns=np.float64
    )
    a, stride, scale = f.parameters
    (a + 1).store(a.load(2, 3, stride) * scale, stride)
    a[0] = 7
    f.ret(a[stride + 1])
    data = whole(5, 3)
    wanted = data.copy()
    wanted[1:3], wanted[0, 0] = data[:2] * 2, 7
    assert run(builder, data, 5, 2.0) == wanted[1, 1]
    np.testing.assert_array_equal(data, wanted)


@pytest.mark.parametrize("count", [0, 1, 5])
def test_nested_loops_and_branches_carry_values(count):
    builder = ml.Builder()
    f = builder.function("f", a=F64, n=np.int64, out=F64, returns=np.int64)
    a, n, out = f.parameters
    with f.loop(n, carry=[np.eye(3), 0]) as outer:
        total, steps = outer.values
        step = (a + outer.index * 9).load(3, 3)
        total = f.branch(
            outer.index % 2 == 0, lambda: total @ step, lambda: total - step.T
        )
        with f.loop(2, -1, -1, carry=[total, steps]) as inner:
            matrix, steps = inner.values
            inner.next(
                matrix.insert((inner.index, 0), matrix[0, inner.index]), steps + 1
            )
        outer.next(*inner.results)
    out.store(outer.results[0])
    f.ret(outer.results[1])

    data, got, wanted = whole(3, 15), np.zeros((3, 3), order="F"), np.eye(3)
    for i, step in enumerate(np.hsplit(data, 5)[:count]):
        wanted = wanted - step.T if i % 2 else wanted @ step
        wanted[:, 0] = wanted[0].copy()
    assert run(builder, data, count, got) == 3 * count
    np.testing.assert_array_equal(got, wanted)


def test_a_narrow_count_allocates_all_its_bytes():
    builder = ml.Builder()
    f = builder.function("last", n=np.int16, returns=np.float64)
    (n,) = f.parameters
    place, is_null = f.allocate(np.float64, n)

    def use():
        place[n - 1] = 2.5
        return place[n - 1]

    result = f.branch(is_null, lambda: 0.0, use)
    f.free(place)
    f.ret(result)
    # In 16 bits, 5000 * 8 is negative.
    assert builder.module().compile(opt=0)["last"](5000) == 2.5


def test_matrices_pass_by_value():
    builder, matrix = ml.Builder(), ml.Matrix(np.float64, 3, 4)
    gram = builder.function(
        "gram matrix", a=matrix, returns=ml.Matrix(np.float64, 4, 4)
    )
    gram.ret(gram.parameters[0].T @ gram.parameters[0])
    f = builder.function("f", a=F64, out=F64)
    f.parameters[1].store(f.call(gram, f.parameters[0].load(3, 4)))
    out = np.zeros((4, 4))
    run(builder, A, out)
    np.testing.assert_array_equal(out, A.T @ A)


def test_flags_hold_for_their_block_and_names_reach_the_shape_map():
    builder = ml.Builder()
    f = builder.function(
        "f", a=ml.Matrix(np.float32, 2, 3), returns=ml.Matrix(np.float32, 3, 3)
    )
    (a,) = f.parameters
    with f.fast_math("contract", "nsz"):
        gram = (a.T @ a).named("gram")
    f.ret((gram + 1).named("gram"))
    module = builder.module()
    assert "%gram = call nsz contract <9 x float> @llvm.matrix.multiply" in str(module)
    assert "%gram.1 = fadd <9 x float>" in str(module)
    shape = module.shapes()["f"]["a"]
    assert (shape.rows, shape.cols) == (2, 3)


@pytest.mark.parametrize(
    "types", [(np.int8, np.uint8), (np.uint8, np.int8), (ml_dtypes.bfloat16,) * 2]
)
def test_tile_products(types):
    pack = 4 // np.dtype(types[0]).itemsize
    sum_type = np.int32 if pack == 4 else np.float32
    rows, cols, depth = 5, 3, 2 * pack
    builder = ml.Builder()
    f = builder.function(
        "f", a=ml.Pointer(types[0]), b=ml.Pointer(types[1]), c=ml.Pointer(sum_type)
    )
    a, b, c = f.parameters
    with f.loop(2, carry=[f.zero_tile(sum_type, rows, cols)]) as loop:
        left = (a + loop.index * depth).load_tile(rows, depth, stride=2 * depth)
        right = (b + loop.index * depth * cols).load_tile(2, cols * pack)
        loop.next(loop.values[0].add_product(left, right))
    c.store_tile(f.tile_from_columns(loop.results[0].to_columns() + 1))

    x, y = whole(rows, 2 * depth, dtype=int), whole(2 * depth, cols, dtype=int)
    x, y = x.astype(types[0], order="C"), y.astype(types[1])
    packed, out = (
        y.reshape(-1, pack, cols).swapaxes(1, 2).copy(),
        np.zeros((rows, cols), sum_type),
    )
    builder.module().run("amx-emulate").compile()["f"](x, packed, out)
    np.testing.assert_array_equal(out, x.astype(sum_type) @ y.astype(sum_type) + 1)


def escapes_its_loop(f, a, _):
    with f.loop(3):
        inside = a + a
    return inside + a


def carries_another_shape(f, a, _):
    with f.loop(3, carry=[a]) as loop:
        loop.next(a.T)


def forgets_next(f, a, _):
    with f.loop(3, carry=[a]):
        pass


@pytest.mark.parametrize(
    ("mistake", "error", "message"),
    [
        (lambda f, a, p: a @ a, ValueError, "2x3 float32 by 2x3 float32"),
        (lambda f, a, p: a + a.T, ValueError, "2x3 float32 and 3x2 float32"),
        (lambda f, a, p: a * p.load(2, 3), TypeError, "2x3 float32 and 2x3 float64"),
        (lambda f, a, p: a.T @ p.load(2, 3), TypeError, "3x2 float32 and 2x3 float64"),
        (lambda f, a, p: p.store(a), TypeError, "pointer to float64.*2x3 float32"),
        (lambda f, a, p: p.load(4, 2, stride=3), ValueError, "stride of 3.*4 rows"),
        (lambda f, a, p: p.load(0, 2), ValueError, "0x2"),
        (lambda f, a, p: p.load(2**13, 2**12), ValueError, r"limit is 2\^24"),
        (lambda f, a, p: a[2, 0], IndexError, "index 2"),
        (lambda f, a, p: a.shuffle([6]), IndexError, "lane 6"),
        (lambda f, a, p: a.reshape(4, 2), ValueError, "2x3 float32 to 4x2 float32"),
        (lambda f, a, p: a & a, TypeError, "needs integers"),
        (lambda f, a, p: a.astype(np.int8) + 0.5, TypeError, "0.5 is no int8"),
        (lambda f, a, p: a.astype(complex), TypeError, "complex128"),
        (lambda f, a, p: bool(a[0, 0] > 0), TypeError, "truth value"),
        (lambda f, a, p: f.select(a.T > 0, a, a), ValueError, "3x2 bool.*2x3 float32"),
        (lambda f, a, p: f.fast_math("quick").__enter__(), ValueError, "'quick'"),
        (lambda f, a, p: f.ret(a), TypeError, "returns nothing"),
        (lambda f, a, p: f.branch(p[0] > 0, lambda: a, lambda: a.T), ValueError, "2x3.*3x2"),
        (lambda f, a, p: a + ml.Builder().function("g", x=a.type).parameters[0], ValueError, "another"),
        (lambda f, a, p: f.zero_tile(np.int32, 17, 4), ValueError, "17 rows.*1 to 16"),
        (
            lambda f, a, p: f.zero_tile("i4", 2, 2).add_product(f.zero_tile("i1", 2, 8), f.zero_tile("i1", 8, 4)),
            ValueError,
            "packed 2x8 int8 tile.*8x4 int8 tile",
        ),
        (escapes_its_loop, ValueError, "loop or branch that has ended"),
        (carries_another_shape, ValueError, "2x3 float32, not a 3x2 float32"),
        (forgets_next, ValueError, r"must call next\(\)"),
    ],
)  # fmt: skip
def test_mistakes_raise_at_once(mistake, error, message):
    f = ml.Builder().function("f", a=ml.Matrix(np.float32, 2, 3), p=F64)
    with pytest.raises(error, match=message) as caught:
        mistake(f, *f.parameters)
    assert isinstance(caught.value, ml.Error)
