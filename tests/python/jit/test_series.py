"""A long first axis is a run-time length, and indices may come from data."""

import numpy as np
import pytest
import scipy.linalg
from reference import agrees_on, refuses

import matlower as ml

F, H = np.eye(4) + 0.1 * np.eye(4, k=2), np.eye(2, 4)
ROLLED = []


def rolled(function):
    ROLLED.append(function)
    return function


@rolled
def filter_and_smoother(zs):
    xs, Ps, x, P = np.empty((len(zs), 4)), [], np.zeros(4), np.eye(4)
    for t, z in enumerate(zs):
        x, P = F @ x, F @ P @ F.T + np.eye(4)
        if z[0] < 1:
            K = scipy.linalg.solve(H @ P @ H.T + np.eye(2), H @ P, assume_a="pos").T
            x, P = x + K @ (z - H @ x), P - K @ H @ P
        xs[t] = x
        Ps.append(P)
    for t in reversed(range(len(zs) - 1)):
        gain = Ps[t] @ F.T @ np.linalg.inv(F @ Ps[t] @ F.T + np.eye(4))
        xs[t] += gain @ (xs[t + 1] - F @ xs[t])
    return xs, np.stack(Ps)


@rolled
def pairs_of_rows(zs):
    return (
        np.array([np.hypot(*(b - a)) for a, b in zip(zs, zs[1:])]),
        zs[-1],
        zs[::-2].copy(),
    )


@rolled
def whole_array_work_beside_a_loop(zs):
    centred, peak = zs - zs.mean(axis=0), 0.0
    for row in centred:
        peak = max(peak, float(row @ row))
    return np.concatenate([centred / peak, zs[:2]]), (centred @ F[:2]).sum(1)


@rolled
def a_window_at_a_computed_start(zs):
    out = np.zeros(len(zs) - 2)
    for t in range(len(out)):
        out[t] = zs[t : t + 3, 0] @ [1, -2, 1]
    return out


@rolled
def a_list_that_grows_on_some_trips(zs):
    return np.array([z for z in zs if z[0] > z[1] - 1])


@rolled
def a_row_that_one_side_reads_first(zs):
    total = np.zeros(2)
    for z in zs:
        if total[0] > 9:
            break
        total = total + (z if zs[0, 0] < 0 else np.sin(z))
    return total


@rolled
def writes_in_place(zs):
    for t in range(1, len(zs)):
        zs[t] = 0.5 * zs[t - 1] + zs[t, ::-1]


@pytest.mark.parametrize("function", ROLLED)
def test_one_kernel_serves_every_length(function, traces):
    rng = np.random.default_rng(0)
    agrees_on(
        function,
        *((rng.normal(size=(n, 2)),) for n in (40, 57, 301)),
        rtol=1e-9,
        may_raise=False,
    )
    assert len(traces) == 1


def test_a_reshape_that_mixes_rows_compiles_the_length_in():
    def mixed(zs):
        return sum(z[0] for z in zs) * zs.reshape(2, -1)

    agrees_on(mixed, *((np.arange(3.0 * n).reshape(n, 3),) for n in (20, 30, 21)))


def assembled(nodes, elements):
    forces, counts = np.zeros(nodes.size), np.zeros(len(nodes), int)
    for element in elements:
        corners = nodes[element]
        forces[(2 * element[:, None] + np.arange(2)).ravel()] += (
            corners - corners.mean(0)
        ).ravel()
        np.add.at(counts, element, 1)
    return forces, counts


def test_a_mesh_is_indexed_by_its_elements():
    rng = np.random.default_rng(1)
    meshes = [
        (rng.normal(size=(n, 2)), rng.integers(-n, n, (m, 3)))
        for n, m in ((12, 30), (50, 11))
    ]
    outside = meshes[0][0], np.full((20, 3), 12)
    agrees_on(assembled, *meshes, outside)


def test_arguments_that_overlap_are_written_as_in_python_or_refused():
    def shift(a, b):
        a[0] = 5
        return b.sum()

    x = np.zeros(4)
    assert ml.jit(shift)(x[:2], x[2:]) == 0 and x[0] == 5
    assert ml.jit(shift)(x[1::2], x[::2]) == 5
    with pytest.raises(ml.Error, match="overlaps"):
        ml.jit(shift)(x[2:], x[1:3])
    assert x[2] == 0


def test_a_slice_whose_length_depends_on_the_data_is_refused():
    refuses(lambda v: v[: np.argmax(v)], np.arange(4.0), match="length")


def _shifted_sum(x, y, n, shift):
    total = 0.0
    for i in range(n):
        for k in range(len(y)):
            total += x[i + k + shift] * y[k] + x[n - 1 - i]
    return total


def _stops_early(x, y, n, shift):
    for i in range(n):
        if x[i + shift] > y[0]:
            return i
    return -1


def _skips_trips(x, y, n, shift):
    total = 0.0
    for i in range(n):
        if i >= 5:
            continue
        total += x[i + shift]
    return total


def _divides_first(x, y, n, shift):
    total = 0.0
    for i in range(n):
        total += x[i] + 1 // (i - shift)
    return total


def _writes_first(x, y, n, shift):
    for i in range(n):
        y[i] = x[i + shift]


@pytest.mark.parametrize(
    "function",
    [_shifted_sum, _stops_early, _skips_trips, _divides_first, _writes_first],
)
def test_an_index_fails_only_if_a_trip_reaches_it(function):
    x, y = np.arange(30.0), np.linspace(12, 13, 10)
    counts, shifts = (0, 1, 10, 11, 21, 22, 31, 63), (-31, -30, -1, 0, 3, 20, 21)

    # Integers that could overflow would keep every check in its loop.
    def bounded(x, y, n, shift):
        return function(x, y, n % 64, (shift + 32) % 64 - 32)

    agrees_on(bounded, *((x, y, n, shift) for n in counts for shift in shifts))


def test_a_counter_whose_step_changes_after_some_trips():
    def count(x):
        total, step, second, third = 0, 1, 1, 1
        for _ in x:
            total, step, second, third = total + step, second, third, 5
        return total

    agrees_on(count, (np.ones(40),))


def test_recurrences_through_arrays():
    def solve(a, b, c, d):
        cp, dp, counts = np.zeros(len(d)), np.zeros(len(d)), np.zeros(8, int)
        for i in range(1, len(d)):
            pivot = b[i] - a[i] * cp[i - 1]
            cp[i], dp[i] = c[i] / pivot, (d[i] - a[i] * dp[i - 1]) / pivot
            counts[int(8 * d[i])] += 1
        for i in range(len(d) - 2, -1, -1):
            dp[i] -= cp[i] * dp[i + 1]
        return dp, counts

    a, b, c, d = np.random.default_rng(0).random((4, 100_000))
    agrees_on(solve, (a, b + 4, c, d), rtol=0, atol=0)


def test_a_long_loop_with_branches_that_cannot_be_rolled_is_refused():
    def track(rows):
        v, items = np.zeros(2), []
        for row in rows:
            if row[0] > 0:
                v += row
            items.append(v)
        return np.array(items)

    agrees_on(track, (np.ones((20, 2)),))
    refuses(track, np.ones((5000, 2)), match="too long to unroll")
