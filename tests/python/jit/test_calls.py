"""Arguments, stacks, out=, threads and limits of jitted calls."""

import array
import collections
import concurrent.futures
import gc
import os
import signal
import sys
import threading
import time
import tracemalloc
import weakref

import numpy as np
import pytest

import matlower as ml

RNG = np.random.default_rng(2)
product = ml.jit(lambda a, b: a @ b)


def whole(*shape):
    """Small whole numbers, whose products are exact in any order."""
    return RNG.integers(-9, 10, shape).astype(np.float64)


def same(got, wanted):
    np.testing.assert_array_equal(got, wanted, strict=True)


def unaligned(a):
    result = np.ndarray(a.shape, a.dtype, bytearray(a.nbytes + 1), offset=1)
    result[...] = a
    return result


def read_only(a):
    return np.frombuffer(a.tobytes()).reshape(a.shape)


def with_gaps(a):
    return np.repeat(np.repeat(a, 2, -1), 3, 0)[::3, ..., ::2]


LAYOUTS = {
    "C": np.ascontiguousarray,
    "Fortran": np.asfortranarray,
    "transposed items": lambda a: a.mT.copy().mT,
    "gaps": with_gaps,
    "padded rows": lambda a: np.concatenate([a, a], -1)[..., : a.shape[-1]],
    "reversed": lambda a: np.flip(np.flip(a).copy()),
    "unaligned": unaligned,
    "byte-swapped": lambda a: a.astype(">f8"),
}


class Foreign:
    """An array of another library: only DLPack leads to its memory."""

    def __init__(self, data, device=1):
        self.__data, self.__device = data, device

    def __dlpack__(self, **options):
        return self.__data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.__device, 0


@pytest.mark.parametrize("stack", [(), (1,), (700,), (3, 5)])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_any_layout_in_and_out(layout, stack):
    arrange = LAYOUTS[layout]
    a, b = whole(*stack, 3, 4), whole(*stack, 4, 5)
    same(product(arrange(a), arrange(b)), a @ b)
    out = arrange(np.zeros((*stack, 3, 5)))
    assert product(a, b, out=out) is out
    np.testing.assert_array_equal(out, a @ b)


def test_things_like_arrays():
    a, b = whole(3, 4), whole(4, 5)
    for like in (read_only(a), a.tolist(), Foreign(a), memoryview(a)):
        same(product(like, b), a @ b)
    same(product(array.array("d", a[0]), b), a[0] @ b)
    same(product(np.broadcast_to(a[0], (3, 4)), b), a[[0, 0, 0]] @ b)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ((), (6,)),
        ((2, 1), (5,)),
        ((1, 4), (3, 1)),
        ((2, 3, 4), (3, 1)),
        ((0,), ()),
        ((2, 0), (1,)),
    ],
)
def test_stacks_broadcast(first, second):
    a, b = whole(*first, 3, 4), whole(*second, 4, 5)
    same(product(a, b), a @ b)


def test_signature_gives_stacks_of_vectors_and_scalars():
    step = ml.jit(
        lambda m, v, s: (s * (m @ v), v @ v), signature="(n,n),(n),()->(n),()"
    )
    m, v, s = whole(7, 3, 3), whole(2, 7, 3), whole(7)
    moved, length = step(m, v, s)
    same(moved, s[:, None] * (m @ v[..., None])[..., 0])
    same(length, (v * v).sum(-1))
    assert type(step(m[0], v[0, 0], 2.0)[1]) is np.float64
    with pytest.raises(ml.ShapeError, match=r"v has items of shape \(4,\).*n = 3"):
        step(m, whole(4), s)
    with pytest.raises(ml.ShapeError, match=r"the result has items of shape \(3,\)"):
        ml.jit(lambda v: v, signature="(n)->()")(v)


def test_one_compilation_serves_every_stack_length(monkeypatch):
    double = ml.jit(lambda a: a + a)
    double(whole(5, 2, 2))
    double(whole(5, 1, 2, 2))
    monkeypatch.delattr(ml.Jitted, "_specialize")
    for stack in [(0,), (1,), (1000,), (3, 4)]:
        a = whole(*stack, 2, 2)
        same(double(a), a + a)


@pytest.mark.parametrize("n", [3, 30])
@pytest.mark.parametrize(
    "views",
    [
        lambda s: (s[0], s[1], s[0]),
        lambda s: (s[0], s[0], s[0].T),
        lambda s: (s, s, s),
        lambda s: (s[0], s, s),
        lambda s: (s[:-1], s[:-1], s[1:]),
        lambda s: (s[1:], s[1:], s[:-1]),
        lambda s: (s, s, s[::-1]),
        lambda s: (s.mT, s, s),
        lambda s: (s[::2], s[::2], s[::2]),
    ],
)
def test_out_may_overlap_the_inputs(views, n):
    a, b, out = views(whole(3000 // n, n, n))
    wanted = a @ b
    same(product(a, b, out=out), wanted)


def test_several_results_in_place():
    swap = ml.jit(lambda a, b: (b + 1, a - 1))
    for shape in [(2, 2), (900, 2, 2)]:
        a, b = whole(*shape), whole(*shape)
        wanted = b + 1, a - 1
        assert swap(a, b, out=(a, b))[1] is b
        same((a, b), wanted)


def test_results_keep_their_structure():
    pair = collections.namedtuple("pair", "first second")
    a = whole(2, 2)
    got = ml.jit(lambda a: {"x": [a, pair(a.T, 1.5)]})(a)
    same(got["x"][1].first, a.T)
    assert got["x"][1].second == 1.5
    assert not np.shares_memory(got["x"][0], a)


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
def test_a_result_is_reused_only_when_nothing_can_tell():
    negate, a = ml.jit(lambda a: -a), whole(2, 3)
    for hold in (lambda r: r, lambda r: r[::-1][::-1], memoryview, weakref.ref):
        held = hold(negate(a))
        for _ in range(3):
            negate(a + 1)
        held = held() if isinstance(held, weakref.ref) else held
        assert held is None or (np.asarray(held) == -a).all()
    for name, value in (("shape", (3, 2)), ("dtype", np.int64)):
        setattr(negate(a), name, value)
        same(negate(a), -a)
    negate(a).flags.writeable = False
    assert negate(a).flags.writeable


def test_arguments_bind_as_in_python():
    def function(a, b=2.0, *rest, c, d=4.0):
        return a + 10 * b + 100 * c + 1000 * d + sum(rest)

    jitted = ml.jit(function)
    for args, kwargs in [
        ((1.0,), {"c": 3}),
        ((1, 5, 6, 7), {"c": 1, "d": 2}),
        ((), {"c": 1, "a": 2}),
    ]:
        assert jitted(*args, **kwargs) == function(*args, **kwargs)


A = whole(2, 2)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: product(A), TypeError, "missing the argument 'b'"),
        (lambda: product(A, A, A), TypeError, "takes 2 positional arguments"),
        (lambda: product(A, A, c=1), TypeError, "no parameter 'c'"),
        (lambda: product(A, A, a=A), TypeError, "two values for 'a'"),
        (lambda: product(A, A * 1j), TypeError, "b: complex128 is not supported"),
        (lambda: product(A, [[1], [1, 2]]), ValueError, "inhomogeneous"),
        (lambda: product(A, np.ma.array(A)), TypeError, "MaskedArray"),
        (lambda: product(A, 2**70), OverflowError, "64 bits"),
        (
            lambda: product(Foreign(A, device=2), A),
            BufferError,
            "a is on DLPack device 2",
        ),
        (
            lambda: product(whole(3, 2, 2), whole(4, 2, 2)),
            ValueError,
            r"\(3, 2, 2\).*\(4, 2, 2\)",
        ),
        (lambda: product(A, A, out=whole(2, 3)), ValueError, r"\(2, 3\).*\(2, 2\)"),
        (lambda: product(A, A, out=read_only(A)), ValueError, "read-only"),
        (lambda: product(A, A, out=A.astype(int)), TypeError, "cannot cast"),
        (lambda: product(A, A, out=[A]), TypeError, "not list"),
        (lambda: product(A, A, out=(A, A)), ValueError, "each of the 1 results"),
        (lambda: product(A, A, threads=0), ValueError, "positive"),
        (lambda: ml.jit(abs, math="quick"), ValueError, "'quick'"),
        (lambda: ml.jit(abs, signature="n,n"), ValueError, "not a signature"),
        (
            lambda: ml.jit(lambda a, b: a, signature="(n)->(n)"),
            ValueError,
            "has 1 inputs",
        ),
        (lambda: ml.jit(3), TypeError, "takes a function"),
        (
            lambda: product(np.broadcast_to(1.0, (4097, 4096)), np.ones(4096)),
            ValueError,
            r"limit is 2\^24",
        ),
        (
            lambda: ml.jit(np.outer)(np.ones(5000), np.ones(5000)),
            ValueError,
            r"limit is 2\^24",
        ),
    ],
)
def test_bad_calls(call, error, message):
    with pytest.raises(error, match=message) as caught:
        call()
    assert isinstance(caught.value, ml.Error)


def test_a_cache_hit_runs_no_python():
    w, scale = whole(2, 2), 2.0
    jitted = ml.jit(lambda a, k=1, mode=None: (np.abs(w @ a) * scale * k, a.mT))
    stack, outs, frames = whole(9, 2, 2)[::2], (A.copy(), A.copy()), []
    for profile in (
        None,
        lambda frame, event, _: event == "call" and frames.append(frame),
    ):
        sys.setprofile(profile)
        jitted(A)
        jitted(stack, k=np.float32(2))
        jitted(a=A.T, out=outs)
        sys.setprofile(None)
    assert not frames


@pytest.mark.parametrize("layout", ["C", "transposed items", "gaps"])
def test_stacks_need_no_array_but_the_result(layout):
    a = LAYOUTS[layout](whole(20_000, 4, 4))
    product(a[:2], a[:2])
    tracemalloc.start()
    result = product(a, a)
    product(result, result, out=result)
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < result.nbytes * 1.1


def test_calls_leak_no_references():
    w, stack = whole(2, 2), whole(3, 2, 2)
    jitted = ml.jit(lambda a: (a @ w, a[0][0]), stacks=True)
    counts = []
    for _ in range(3):
        for _ in range(50):
            jitted(A.tolist())
            jitted(stack, out=(stack[::-1], np.empty(3, np.float32)))
            stack.fill(0)
        counts.append([sys.getrefcount(item) for item in (w, stack, w.dtype)])
    assert counts[1] == counts[2]


def test_a_function_in_a_cycle_is_collected():
    class Holder:
        pass

    def make():
        holder = Holder()
        holder.w = whole(2, 2)
        holder.jitted = ml.jit(lambda a: a @ holder.w)
        holder.jitted(A)
        return weakref.ref(holder)

    reference = make()
    gc.collect()
    assert reference() is None


def endless(count):
    """A stack that takes long to run, and no memory."""
    return np.broadcast_to(whole(24, 24), (count, 24, 24))


heavy = ml.jit(
    lambda a: np.linalg.matrix_power(a, 8).sum().astype(np.int8), stacks=True
)


def most_threads_during(call):
    """Counts from another Python thread, which needs the GIL to be free."""
    counts, done = [], threading.Event()

    def count():
        while not done.wait(0.001):
            counts.append(len(os.listdir("/proc/self/task")))

    watcher = threading.Thread(target=count)
    watcher.start()
    idle = len(os.listdir("/proc/self/task"))
    call()
    done.set()
    watcher.join()
    return max(counts) - idle + 1


@pytest.mark.parametrize("threads", [1, 2])
def test_a_result_too_large_for_the_cache_is_whole_at_any_address(threads):
    count = 700_001
    a = np.arange(count * 15, dtype=np.int32).reshape(count, 3, 5)
    memory = np.full(a.size + 8, -1, np.int32)
    out = memory[3:-5].reshape(a.shape)
    ml.jit(lambda a: a + 1)(a, out=out, threads=threads)
    assert np.array_equal(out, a + 1)
    assert (memory[:3] == -1).all() and (memory[-5:] == -1).all()


def test_large_stacks_use_the_allowed_cores_and_free_the_gil():
    heavy(endless(1))
    assert most_threads_during(lambda: heavy(endless(80_000), threads=1)) == 1
    cores = len(os.sched_getaffinity(0))
    stack = endless(50_000 * cores)
    assert min(cores, 2) <= most_threads_during(lambda: heavy(stack)) <= cores


def test_ctrl_c_stops_a_long_stack():
    heavy(endless(1))
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    start = time.monotonic()
    signal.setitimer(signal.ITIMER_REAL, 0.05)
    with pytest.raises(KeyboardInterrupt):
        heavy(endless(500_000_000))  # Many minutes' work.
    signal.signal(signal.SIGALRM, previous)
    assert time.monotonic() - start < 30


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_threads_work_after_fork():
    a = whole(60_000, 4, 4)
    same(product(a, a), a @ a)
    if (child := os.fork()) == 0:
        os._exit(
            0 if (product(a, a) == a @ a).all() and ml.jit(lambda x: -x)(1) == -1 else 1
        )
    assert os.waitpid(child, 0)[1] == 0


def test_many_threads_compile_and_call_one_function():
    jitted = ml.jit(lambda a: a @ a.T)
    inputs = [whole(300, 2 + i % 4, 3) for i in range(64)]
    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        for a, result in zip(inputs, pool.map(jitted, inputs), strict=True):
            same(result, a @ a.mT)


def test_large_temporaries_fit_a_small_stack():
    a = whole(400, 400)
    jitted = ml.jit(lambda a: (a @ a + 1) @ (a.T @ a))
    jitted(a)
    previous = threading.stack_size(512 << 10)
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        result = pool.submit(jitted, a).result()
    threading.stack_size(previous)
    same(result, (a @ a + 1) @ (a.T @ a))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_items_done_side_by_side_match_items_done_alone(dtype):
    @ml.jit(math="strict", signature="(n,n),(n)->(n),()")
    def solve(a, b):
        return np.linalg.solve(a @ a.T, b), np.linalg.det(a)

    rng = np.random.default_rng(0)
    a, b = rng.random((70, 3, 3), dtype), rng.random((70, 3), dtype)
    # Stacks of one use the same kernel. A lone matrix's may factorise another way.
    for together, alone in zip(solve(a, b), zip(*map(solve, a[:, None], b[:, None]))):
        np.testing.assert_array_equal(together, np.concatenate(alone))


@pytest.mark.parametrize("low, high", [(-128, 127), (0, 255), (-300, 300), (0, 2**20)])
def test_constant_weights_get_a_dot_kernel_where_they_fit(low, high):
    def layer(x):
        weights = np.linspace(*ml.constant((low, high)), 21 * 18).astype(np.int32)
        return weights.reshape(21, 18) @ x.astype(np.int32)

    jitted = ml.jit(layer, signature="(n)->(m)")
    x = np.arange(-128, 124, 14).astype(np.int8)
    np.testing.assert_array_equal(jitted(x), layer(x))
    remarks = jitted.trace(x).lower(cpu="x86-64-v3").remarks
    assert any("pmaddwd" in remark.message for remark in remarks) == (high < 2**15)


@pytest.mark.parametrize("dtype", [np.int16, np.float32, np.float64])
@pytest.mark.parametrize("shape", [(1, 2), (3, 3), (2, 5), (1, 1)])
def test_a_stack_whose_axis_is_last_in_memory(dtype, shape):
    jitted = ml.jit(lambda x: x + x)
    for count in (7, 8, 11, 1003):
        stack = np.arange(count * np.prod(shape), dtype=dtype).reshape(*shape, count)
        for items in (stack.transpose(2, 0, 1), stack.T[:, ::-1]):
            np.testing.assert_array_equal(jitted(items), items + items)
