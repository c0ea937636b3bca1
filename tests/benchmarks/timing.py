"""Times contenders in turns, by the process's CPU time, and checks their results."""

import time

import numpy as np

BATCH_NS = 200_000
ROUNDS = 20
# Slow calls get fewer rounds, down to the least.
CASE_NS, LEAST_ROUNDS = 1.5e9, 5


def _elapsed(repeat, calls):
    start = time.process_time_ns()
    repeat(calls)
    return time.process_time_ns() - start


def race(contenders):
    """Returns the least nanoseconds a call of each `repeat(calls)`.

    Batches are short and interleaved, so that each contender meets the same clock
    speeds, and some of its batches meet no other process.
    """
    calls = dict.fromkeys(contenders, 1)
    for name, repeat in contenders.items():
        while min(_elapsed(repeat, calls[name]) for _ in range(2)) < BATCH_NS:
            calls[name] *= 2
    best = dict.fromkeys(contenders, np.inf)
    deadline = time.process_time_ns() + CASE_NS
    for turn in range(ROUNDS):
        if turn >= LEAST_ROUNDS and time.process_time_ns() > deadline:
            break
        for name, repeat in contenders.items():
            # The second batch finds the caches and the vector units warm.
            elapsed = min(_elapsed(repeat, calls[name]) for _ in range(2))
            best[name] = min(best[name], elapsed / calls[name])
    return best


def best_of_variants(times):
    """Merges each "peer: variant" into "peer"."""
    best = {}
    for name, nanoseconds in times.items():
        peer = name.split(":")[0]
        best[peer] = min(best.get(peer, np.inf), nanoseconds)
    return best


def aligned(values, order="C"):
    """Returns a copy of `values` that starts on a cache line."""
    memory = np.empty(values.nbytes + 64, np.uint8)
    offset = -memory.ctypes.data % 64
    copy = np.ndarray(values.shape, values.dtype, memory, offset, order=order)
    copy[...] = values
    return copy


def check(who, result, expected):
    result = np.asarray(result)
    tolerance = {"float32": 1e-4, "float64": 1e-12}.get(result.dtype.name, 0)
    if not np.abs(result - expected).max() <= tolerance * np.abs(expected).max():
        raise SystemExit(f"{who} gave a wrong result")
