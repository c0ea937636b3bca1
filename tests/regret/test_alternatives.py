"""Each kernel that a plan lists gives the right result, and the fit finds a known model."""

import numpy as np
import pytest

from tests.regret import fit, products

DTYPES = {"float": np.float32, "double": np.float64, "i32": np.int32}
PROBLEMS = products.draw(
    np.random.default_rng(17),
    50,
    most=26,
    elements=list(DTYPES),
    flags=["", "contract", "reassoc contract"],
)


@pytest.mark.parametrize("problem", PROBLEMS, ids=str)
def test_every_alternative_is_right(problem):
    if problem.element == "i32":
        problem = products.Problem(**vars(problem) | {"flags": ""})
    # Small whole numbers give the same sums in any order.
    rng = np.random.default_rng(0)
    a = rng.integers(-9, 10, (problem.m, problem.k)).astype(DTYPES[problem.element])
    b = rng.integers(-9, 10, (problem.k, problem.n)).astype(a.dtype)
    operands = a.copy("FC"[problem.flips_a]), b.copy("FC"[problem.flips_b])
    # What lies past the result must stay as it is.
    expected = np.append((a @ b).ravel("F"), [77] * 16)
    names = []
    for name, kernel in products.every_kernel(problem, "native"):
        result = np.full(expected.size, 77, a.dtype)
        kernel(result, *operands)
        np.testing.assert_array_equal(result, expected, name)
        names.append(name)
    assert len(set(names)) == len(names) >= 4


def test_the_fit_learns_that_loops_are_slow():
    problems = products.draw(np.random.default_rng(3), 8, most=24)
    truth = {"loop_cycles": 30}
    timings = dict(zip(problems, fit.estimates(problems, "haswell", truth)))
    figures = fit.fit(timings, "haswell", steps=[0.6])
    before, after = (
        fit.regrets(timings, fit.choices(problems, "haswell", each)).mean()
        for each in ({}, figures)
    )
    assert after < before


def test_a_refit_replaces_its_own_row_only():
    table = '{"znver5", 512, "l1_bytes=49152"},\n'
    figures = dict.fromkeys(fit.FITTED, 1)
    first = fit.with_row(table, "znver5", 512, figures)
    second = fit.with_row(first, "znver5", 512, figures | {"loop_cycles": 2})
    assert second == first.replace("loop_cycles=1", "loop_cycles=2")
    assert second.startswith(table) and second.count("\n") == 2
