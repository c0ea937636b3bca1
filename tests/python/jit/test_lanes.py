"""Stacks and loops whose items go side by side, one in each lane."""

import numpy as np
import pytest
import scipy.linalg
from reference import agrees, agrees_on, assert_same

import matlower as ml

RNG = np.random.default_rng(3)
# More than two of the widest groups, with some items left over.
COUNT = 71


def remarks(function, *args, **options):
    lowered = ml.jit(function, **options).trace(*args).lower()
    return "\n".join(str(r) for r in lowered.remarks if "the loop does" in str(r))


def as_tuple(results):
    return tuple(results) if isinstance(results, tuple) else (results,)


def inverse_by_newton(A):
    X, eye = A.T / (A * A).sum(), np.eye(len(A))
    for steps in range(200):
        error = eye - A @ X
        if np.abs(error).max() < 1e-3:
            return X, steps
        X = X + X @ error
    raise RuntimeError("no convergence")


def nested_loops(A):
    v, total = A[0], 0.0
    for i in range(int(abs(A[0, 1]) * 20) % 7):
        if A[i % 3, 2] < -0.5:
            continue
        while v @ v < 50:
            v = A @ v + 2 * v + 1
            if v[1] > 9:
                break
        v, total = v / np.sqrt(v @ v), total + v[i % 3]
    return v, total


def solve_either_way(A):
    if A[0, 1] > 0.5:
        return np.linalg.solve(A, A[0]) * np.linalg.det(A)
    if A[0, 1] > 0:
        return scipy.linalg.cho_solve(scipy.linalg.cho_factor(A @ A.T), A[1])
    return np.linalg.inv(A)[np.argmax(A[2])]


def pivoted_elimination(A):
    A = A.copy()
    for k in range(int(A[0, 0] > -100) * len(A)):
        p = np.argmax(np.abs(A[:, k]))
        A[[k, p]] = A[[p, k]]
        A[k] = A[k] / np.sqrt(A[k] @ A[k])
    return A


def solve_one(A):
    return np.linalg.solve(A, A[0])


def sparse_update(P):
    F = np.eye(6) + P[0, 1] * np.eye(6, k=3)
    predicted = F @ P @ F.T
    return predicted, np.linalg.det(P)


def iterative_factorisations(A):
    w, V = np.linalg.eigh(A + A.T)
    U, s, Vt = np.linalg.svd(A)
    return w, (V * np.abs(w)) @ V.T, s, U @ Vt


def matrices(n, count=COUNT):
    return RNG.normal(size=(count, n, n)) + (n + 1) * np.eye(n)


@pytest.mark.parametrize(
    ("function", "n"),
    [
        (inverse_by_newton, 3),
        (nested_loops, 3),
        (solve_either_way, 3),
        (solve_either_way, 7),
        (solve_one, 12),
        (sparse_update, 6),
        (pivoted_elimination, 3),
        (iterative_factorisations, 6),
    ],
)
def test_an_item_is_right_and_has_the_same_bits_in_any_place(function, n):
    stack, jitted = matrices(n), ml.jit(function, stacks=True)
    assert "one in each lane" in remarks(function, stack, stacks=True)
    got = as_tuple(jitted(stack))
    wanted = zip(*(as_tuple(function(item)) for item in stack))
    assert_same(got, tuple(map(np.array, wanted)), 1e-9, 1e-9)

    for count in 1, 2, 7, 8, 9, 33, COUNT:
        chosen = RNG.permutation(COUNT)[:count]
        for part, whole in zip(as_tuple(jitted(stack[chosen])), got, strict=True):
            assert part.tobytes() == whole[chosen].tobytes()


def test_a_skipped_zero_times_infinity_is_still_nan():
    stack, jitted = matrices(6), ml.jit(sparse_update, stacks=True)
    before, odd = jitted(stack)[0], [3, 20, 21, COUNT - 1]
    stack[odd, [2, 0, 5, 0], 1] = np.inf, np.inf, np.nan, -np.inf
    with np.errstate(all="ignore"):
        wanted = np.array([sparse_update(item)[0] for item in stack])
    got = jitted(stack)[0]
    assert_same(got, wanted)
    assert np.delete(got, odd, 0).tobytes() == np.delete(before, odd, 0).tobytes()


def test_items_that_fail_at_different_times_leave_the_others_their_bits():
    def function(A):
        return inverse_by_newton(A)[0] - np.linalg.inv(A - np.eye(3))

    stack, jitted = matrices(3), ml.jit(function, stacks=True)
    assert "one in each lane" in remarks(function, stack, stacks=True)
    wanted, failing = jitted(stack), [0, 5, 6, 40, COUNT - 1]
    stack[failing] = np.eye(3)
    stack[5], stack[40] = np.nan, 1
    with pytest.raises(np.linalg.LinAlgError) as raised:
        jitted(stack)
    assert raised.value.items.ravel().tolist() == failing
    got, wanted = (np.delete(x, failing, 0) for x in (raised.value.results, wanted))
    assert got.tobytes() == wanted.tobytes()


def smoother(F, zs):
    xs, Ps = np.empty((len(zs), 3)), np.empty((len(zs), 3, 3))
    x, P = np.zeros(3), np.eye(3)
    for t, z in enumerate(zs):
        x, P = F @ x, F @ P @ F.T + np.eye(3)
        if z[0] > -1:
            K = np.linalg.solve(P + np.eye(3), P)
            x, P = x + K @ (z - x), P - K @ P
        xs[t], Ps[t] = x, P
    for t in range(len(zs) - 2, -1, -1):
        predicted = F @ Ps[t] @ F.T + np.eye(3)
        G = np.linalg.solve(predicted, F @ Ps[t]).T
        xs[t] += G @ (xs[t + 1] - F @ xs[t])
        Ps[t] += G @ (Ps[t + 1] - predicted) @ G.T
    return xs, Ps


def test_each_series_gets_a_lane():
    F, zs = 0.2 * matrices(3)[0], RNG.normal(size=(11, 300, 3))
    options = {"signature": "(n,n),(t,n)->(t,n),(t,n,n)"}
    assert remarks(smoother, F, zs, **options).endswith("one in each lane")
    wanted = tuple(map(np.array, zip(*(smoother(F, series) for series in zs))))
    assert_same(ml.jit(smoother, **options)(F, zs), wanted, 1e-9, 1e-9)


def test_a_recurrence_keeps_its_order_while_its_gains_get_lanes():
    F, zs = 0.2 * matrices(3)[0], RNG.normal(size=(301, 3))
    assert "and the rest in order" in remarks(smoother, F, zs)
    agrees(smoother, F, zs, rtol=1e-9, atol=1e-9)


def assemble(nodes, cells, force):
    total = 0.0
    for cell in cells:
        edges = nodes[cell[1:]] - nodes[cell[0]]
        gradients = np.linalg.inv(edges)
        np.add.at(force, cell[1:], gradients @ gradients.T)
        total += abs(np.linalg.det(edges))
    return total


def test_a_scatter_stops_at_the_very_trip_that_fails():
    nodes, force = RNG.normal(size=(300, 3)), np.zeros((300, 3))
    # Neighbours in a group share their nodes.
    cells = np.array([RNG.permutation(6)[:4] + i // 2 for i in range(403)])
    assert "and the rest in order" in remarks(assemble, nodes, cells, force)
    flat, outside = cells.copy(), cells.copy()
    flat[205, 1], flat[206, 0] = flat[205, 0], 10**9
    outside[13, 2] = 10**9
    calls = ((nodes, these, force) for these in (cells, flat, outside))
    agrees_on(assemble, *calls, rtol=1e-7, atol=1e-7)


def test_a_trip_that_is_never_reached_may_be_endless():
    def steps_to_shrink(stack):
        total = 0
        for A in stack:
            if A[0, 1] > 100:
                break
            v, steps = np.ones(3), 0
            while not v @ v < 1e-3:
                v, steps = np.linalg.solve(A, v), steps + 1
            total += steps
        return total

    stack = matrices(3, 300) + 3 * np.eye(3)
    stack[202, 0, 1], stack[203:] = 200, np.eye(3)
    assert "and the rest in order" in remarks(steps_to_shrink, stack, stacks=False)
    agrees(steps_to_shrink, stack, stacks=False)


def test_rows_are_left_to_a_loop_that_runs_along_them():
    def stencil(u, v):
        for i in range(1, 39):
            for j in range(1, 39):
                v[i, j] = u[i - 1, j] + u[i + 1, j] + u[i, j - 1] + u[i, j + 1]

    assert "in each lane" not in remarks(stencil, *np.zeros((2, 40, 40)))


def test_a_remark_says_why_a_stack_has_no_lanes():
    assert "one item at a time, since an item would take about" in remarks(
        lambda A: A @ A, matrices(8)
    )
