"""Random expressions, types, layouts and broadcasts agree with NumPy.

MATLOWER_EXAMPLES=5000 runs that many fresh examples instead of the seeded few.

The comparison is exact. Inputs are small whole numbers, and an operation that
could round differently from NumPy's is drawn only while its operands are too.
"""

import os
from unittest import mock

import hypothesis
import ml_dtypes
import numpy as np
from hypothesis import strategies as st

import matlower as ml
from matlower.jit.lower import moves

FLOATS = [np.float32, np.float64, np.float16, ml_dtypes.bfloat16]
DTYPES = [
    *FLOATS,
    np.int8,
    np.uint8,
    np.int16,
    np.int32,
    np.uint32,
    np.int64,
    np.uint64,
    np.bool_,
]
EXAMPLES = int(os.environ.get("MATLOWER_EXAMPLES", "0"))

# Templates over two earlier values, x and y. These may sum in any order, or fuse.
ARITHMETIC = [
    *(
        "x @ y",
        "x @ y.T",
        "x.T @ y",
        "np.dot(x, y)",
        "np.outer(x, y)",
        "x @ x.T",
        "x.T @ x",
    ),
    *("x * y", "x * 3", "x ** 2", "x.sum()", "x.sum(0)", "x.sum(-1, keepdims=True)"),
    *(
        "np.trace(x)",
        "np.matmul(x, y, dtype=np.int32)",
        "x + y",
        "x - y",
        "2.0 - x",
        "x + 1",
    ),
    *("x.astype(np.int32)", "x.astype(np.int16)", "x.mean(-1)"),
]
EXACT = [
    *(
        "x.T",
        "-x",
        "abs(x)",
        "x / y",
        "x // y",
        "x % y",
        "np.sqrt(abs(x))",
        "x < y",
        "x == y",
    ),
    *(
        "np.maximum(x, y)",
        "np.minimum(x, 1)",
        "np.clip(x, 0, 2)",
        "np.where(x > 0, x, y)",
    ),
    *(
        "x & y",
        "x.max()",
        "x.max(0)",
        "x.min(-1)",
        "x.argmax(-1)",
        "x[0]",
        "x[-1, 0]",
        "x[1:]",
    ),
    *(
        "x[..., ::2]",
        "x[::-1]",
        "x[:, :1]",
        "x[..., None]",
        "x.reshape(-1)",
        "x.reshape(2, -1)",
    ),
    *(
        "np.concatenate([x, y])",
        "np.concatenate([x, y], -1)",
        "np.block([[x, y], [y, x]])",
    ),
    *("np.diag(x)", "np.triu(x)", "x.astype(np.float32)", "x.astype(np.float16)"),
    *("np.where(np.eye(len(x), dtype=bool), x, y)", "x.astype(bool)"),
]
# A template, and how far back its x and y are. Those that NumPy refuses are skipped.
STEPS = st.tuples(
    st.sampled_from(ARITHMETIC + EXACT), st.integers(0, 8), st.integers(0, 8)
)
LAYOUTS = [
    np.ascontiguousarray,
    np.asfortranarray,
    lambda a: np.swapaxes(
        np.swapaxes(a, -1, -min(a.ndim, 2)).copy(), -1, -min(a.ndim, 2)
    ),
    lambda a: np.repeat(a, 2, -1)[..., ::2],
    lambda a: np.flip(np.flip(a).copy()),
    lambda a: np.broadcast_to(a[:1], a.shape),
]


def sums_exactly(x):
    """Whether sums and products of such values are the same however they are done."""
    if np.asarray(x).dtype.kind in "biu":
        return np.all(abs(np.asarray(x, np.float64)) <= 64)
    wide = np.asarray(x, np.float64)
    return np.all((abs(wide) <= 64) & (wide == np.round(wide)))


def is_comparable(template, x, y):
    if "np.dot" in template and (x.dtype == FLOATS[3]) != (y.dtype == FLOATS[3]):
        return False  # NumPy makes Python objects of some mixtures with bfloat16.
    if template not in ARITHMETIC:
        # The sign of a zero from a sum or a maximum is open, and would flip an infinity.
        return (
            "/" not in template or np.asarray(y).dtype.kind in "biu" or np.all(y != 0)
        )
    # NumPy rounds the steps of some 16-bit sums, and ml.jit only the last.
    is_short = np.asarray(x).dtype in FLOATS[2:]
    if is_short and any(name in template for name in ("sum", "mean", "trace")):
        return sums_exactly(x) and abs(np.asarray(x, np.float64)).sum() <= 256
    return sums_exactly(x) and sums_exactly(y)


def draw_input(data, sizes, stack, rng):
    core = tuple(
        data.draw(
            st.lists(st.sampled_from(sizes), min_size=0, max_size=2).map(
                lambda s: s or sizes
            )
        )
    )
    core = data.draw(st.sampled_from([core, tuple(sizes), tuple(sizes[::-1]), ()]))
    own = stack[data.draw(st.integers(0, len(stack))) :]
    own = tuple(data.draw(st.sampled_from([extent, 1])) for extent in own)
    dtype = np.dtype(
        data.draw(
            st.shared(st.sampled_from(DTYPES), key="type") | st.sampled_from(DTYPES)
        )
    )
    array = np.asarray(
        rng.integers(0 if dtype.kind in "ub" else -3, 4, own + core)
    ).astype(dtype)
    return (data.draw(st.sampled_from(LAYOUTS))(array) if array.ndim else array), len(
        core
    )


@hypothesis.settings(
    max_examples=EXAMPLES or 150,
    derandomize=not EXAMPLES,
    deadline=None,
    database=None,
    suppress_health_check=list(hypothesis.HealthCheck),
)
@hypothesis.given(st.data())
def test_random_expressions_agree_with_numpy(data):
    rng = np.random.default_rng(data.draw(st.integers(0, 2**32)))
    sizes = data.draw(
        st.lists(st.integers(1, 9) | st.integers(1, 20), min_size=2, max_size=2)
    )
    stack = tuple(data.draw(st.lists(st.sampled_from([2, 3, 11]), max_size=2)))
    arrays, ranks = zip(
        *(draw_input(data, sizes, stack, rng) for _ in range(3)), strict=True
    )
    stack = np.broadcast_shapes(
        *(a.shape[: a.ndim - r] for a, r in zip(arrays, ranks, strict=True))
    )
    spread = [
        np.broadcast_to(a, stack + a.shape[a.ndim - r :])
        for a, r in zip(arrays, ranks, strict=True)
    ]
    # Each value of the program, for each item of the stack.
    values = [[a[index] for index in np.ndindex(stack)] for a in spread]
    lines = []
    for template, *ages in data.draw(st.lists(STEPS, min_size=3, max_size=16)):
        i, j = (len(values) - 1 - age % len(values) for age in ages)
        pairs = list(zip(values[i], values[j], strict=True))
        try:
            with np.errstate(all="ignore"):
                items = [eval(template, {"np": np, "x": x, "y": y}) for x, y in pairs]
        except (TypeError, ValueError, IndexError):
            continue
        is_small = 0 < np.size(items[0]) <= 2000 and np.ndim(items[0]) <= 3
        if is_small and all(is_comparable(template, *pair) for pair in pairs):
            lines.append(f"    x, y = v{i}, v{j}; v{len(values)} = {template}\n")
            values.append(items)
    returned = sorted({len(values) - 1, data.draw(st.integers(0, len(values) - 1))})
    source = f"def f(v0, v1, v2):\n{''.join(lines)}    return {''.join(f'v{i}, ' for i in returned)}"
    hypothesis.note(
        f"{source}\n{[(a.dtype, a.shape, a.strides) for a in arrays]}, ranks {ranks}"
    )
    scope = {"np": np}
    exec(source, scope)
    signature = ",".join(
        f"({','.join(f'n{i}{k}' for k in range(r))})" for i, r in enumerate(ranks)
    )
    math = data.draw(st.sampled_from(["blas", "strict"]))
    # Small arrays can take the way that is meant for very large ones.
    lanes = data.draw(st.sampled_from([256, 256, 2]))
    with mock.patch.multiple(moves, MAX_VIEW_MASK=lanes, _MAX_UPDATE_MASK=lanes):
        results = ml.jit(scope["f"], signature=signature, math=math)(*arrays)
    for got, index in zip(results, returned, strict=True):
        wanted = np.stack(values[index]).reshape(stack + np.shape(values[index][0]))
        assert (got.dtype, got.shape) == (wanted.dtype, wanted.shape)
        wide = np.float64 if wanted.dtype in FLOATS else wanted.dtype
        np.testing.assert_array_equal(np.asarray(got, wide), wanted.astype(wide))
