"""Branches and loops on data do what Python does, and the traps of tracing are seen."""

import collections
import contextlib
import dataclasses
import importlib
import itertools
import linecache
import math
import os
import signal
import threading

import numpy as np
import pytest
from reference import agrees, agrees_on, refuses

import matlower as ml

# Each sign and order of three numbers, with a tie and a NaN.
VECTORS = [np.array(v, float) for v in itertools.permutations((-2, 0, 3))]
VECTORS += [np.array([1.0, 1, 5]), np.array([-1, np.nan, -4])]
CALLS = [(v,) for v in VECTORS]
RIGHT = []


def right(function):
    RIGHT.append(function)
    return function


@right
def chains_and_short_circuits(v):
    first = v[0] or v[1]
    return (
        first,
        -1 < v[0] <= v[1] < 4,
        not v[2],
        v[0] and 1 / float(v[0]),
        min(*v),
        max(v[0], 0),
    )


@right
def early_returns_of_other_types(v):
    if v[0] > 0:
        return None
    elif v[1] > 0:
        return v[:2], "short"
    return {"sum": v.sum()}


@right
def raises_and_asserts(v):
    assert v[0] < 3, "too large"
    if v[1] < 0:
        raise KeyError(f"{v[1]} is negative")
    return math.sqrt(v[2])


@right
def handlers(v):
    trail = 0
    try:
        trail += 10 // int(v[0])
        trail += [1, 2, 3, 4][0] * v[int(v[1])]
    except ZeroDivisionError:
        trail -= 100
    except (IndexError, ValueError):
        return -trail
    else:
        trail += 1000
    finally:
        v[2] = 7
    return trail


@right
def breaks_and_else(v):
    total = 0.0
    for i in range(300):
        if v[i % 3] == 0:
            continue
        total += v[i % 3]
        if abs(total) > 40:
            break
    else:
        i = -1
    return i, total


@right
def newton(v):
    x, steps = abs(v[0]) + 1, 0
    while abs(x * x - 2) > 1e-12:
        x, steps = (x + 2 / x) / 2, steps + 1
    return x, steps


@right
def state_changed_under_a_branch(v):
    seen, counts, point = [0.0], {"up": 0}, Point(0.0, v)

    def note(x):
        nonlocal last
        last = seen[0] = x

    last = None
    for x in v:
        if x > 0:
            counts["up"] += 1
            point.weight += x
            note(x)
    return seen, counts, point.weight, last


@dataclasses.dataclass
class Point:
    weight: float
    place: np.ndarray


@right
def state_changed_in_a_rolled_loop(v):
    state, kept = {"x": v.copy(), "n": 0}, []
    for t in range(200):
        state["x"] = 0.5 * state["x"][::-1] + t
        if state["x"][0] > 50 * v[1]:
            state["n"] += 1
            kept.append(t / 2)
    return state, len(kept), np.array(kept)


@right
def names_that_alias_on_one_side(v):
    a = v.copy()
    b = a if v[0] > 0 else a.copy()
    b[1] = 9
    a[2] += 1
    return a, b


@right
def buffers_swapped_in_each_trip(v):
    old, new = v.copy(), np.zeros(3)
    for _ in range(101):
        new[:] = old[[1, 2, 0]] + 1
        old, new = new, old
    return old, new


@right
def types_that_change_between_trips(v):
    total, best = 0, None
    for t in range(100):
        total = total + v.astype(np.float32)
        if best is None or v[t % 3] > best:
            best = v[t % 3]
    return total, best


@right
def a_name_bound_on_one_side(v):
    if v[0] > 0:
        only_here = v[1]
    return only_here


@right
def comprehensions_and_match(v):
    match int(np.nan_to_num(v[0])):
        case 0 | 1:
            kind = 1.0
        case n if n < 0:
            kind = 2.0
        case _:
            kind = 3.0
    return (
        kind,
        [x if x > 0 else 0.0 * x for x in v],
        any(x < -1 for x in v),
        sum(x for x in v if x > 0),
    )


@right
def a_loop_over_what_a_mask_chooses(v):
    weighted = 0.0
    for i in np.flatnonzero(v >= 0):
        weighted = 2 * weighted + i * v[i]
    return float(weighted)


def halved(x, depth):
    return x if depth == 0 or abs(x) < 1 else halved(x / 2, depth - 1)


@right
def recursion_of_a_known_depth(v):
    return halved(v[0], 5)


@pytest.mark.parametrize("function", RIGHT)
def test_it_does_what_python_does(function, traces):
    agrees_on(function, *CALLS)
    assert len(traces) == 1


def euclid(a, b):
    return a if b == 0 else euclid(b, a % b)


def fibonacci(n):
    return n if n < 2 else fibonacci(n - 1) + fibonacci(n - 2)


def a_set(v):
    seen = set()
    if v[0] > 0:
        seen.add(1)
    return len(seen)


def a_set_on_the_other_side(v):
    seen = set()
    if v[0] > 0:
        pass
    else:
        seen.add(1)
    return len(seen)


def an_iterator(v):
    numbers = iter([1, 2, 3])
    if v[0] <= 0:
        v = v + 1
    else:
        next(numbers)
    return next(numbers)


def a_deque(v):
    recent = collections.deque([0.0], maxlen=2)
    while recent[-1] < v[2]:
        recent.append(recent[-1] + 1)
    return recent[0]


def a_new_key(v):
    found = {}
    if v[0] > 0:
        found["up"] = 1
    return len(found)


@pytest.mark.parametrize(
    "function",
    [
        *(a_set, a_set_on_the_other_side, an_iterator, a_deque, a_new_key),
        lambda v: euclid(12.0, abs(np.nan_to_num(v[0]))),
        lambda v: fibonacci(np.nan_to_num(v[0])),
    ],
)
def test_what_cannot_be_carried_is_never_wrong(function):
    jitted = ml.jit(function)
    for v in VECTORS:
        try:
            assert jitted(v) == function(v)
        except ml.TraceError as error:
            assert "test_control_flow.py" in str(error)


def test_a_side_that_cannot_be_traced_raises_only_when_reached():
    @ml.jit
    def root(x):
        if x[0] < 0:
            print("negative")
        return x + 1

    assert root(np.ones(1)) == 2
    with pytest.raises(ml.TraceError, match=r"(?s)print.*test_control_flow\.py"):
        root(-np.ones(1))


def test_an_except_cannot_swallow_a_refusal():
    def guarded(attempt):
        def function(v):
            try:
                return attempt(v).sum()
            except Exception:
                return -1.0

        return function

    for attempt in (np.fft.fft, lambda v: np.tile(v, 2**23)):
        refuses(guarded(attempt), VECTORS[0])
    # Tracing NumPy's own source for this may raise an error that NumPy would not.
    with contextlib.suppress(ml.TraceError):
        agrees(guarded(lambda v: np.quantile(v, 0.3, method="hazen")), VECTORS[0])


def test_two_lambdas_on_a_line():
    pair = (lambda v: 1 if v[0] > 0 else 2), (lambda v: 3 if v[0] > 0 else 4)
    for function in pair:
        agrees_on(function, *CALLS)


SOURCE = "def f(v):\n    if v[0] > 0:\n        return v + {}\n    return -v\n"


def test_a_file_edited_after_import_is_not_used(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "edited_later.py").write_text(SOURCE.format(1))
    module = importlib.import_module("edited_later")
    (tmp_path / "edited_later.py").write_text(SOURCE.format(200))
    linecache.checkcache()
    refuses(module.f, np.ones(2), match="source")


def test_a_notebook_cell_has_a_source():
    from IPython.core.interactiveshell import InteractiveShell

    shell = InteractiveShell()
    for addend in (1, 2):
        shell.run_cell(SOURCE.format(addend)).raise_error()
        agrees_on(shell.user_ns["f"], *CALLS)


def test_a_new_lambda_with_the_same_code_is_not_traced_again(traces):
    apply = ml.jit(lambda f, v: f(v))
    for gain in (1.0, 2.0, 3.0):
        assert apply(lambda v: gain * v, np.ones(1)) == gain  # noqa: B023
    assert len(traces) == 1


def test_ctrl_c_stops_a_loop_that_does_not_end():
    def spin(x):
        while x[0] > 0:
            x = x + 1
        return x

    jitted = agrees(spin, -np.ones(2))
    threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
    with pytest.raises(KeyboardInterrupt):
        jitted(np.ones(2))
