"""How an array of more than two axes is read, and what a failing item leaves."""

import numpy as np
import pytest
from reference import agrees, assert_same

import matlower as ml

RNG = np.random.default_rng(2)
STACK = RNG.normal(size=(5, 3, 3))


def by_items(function, stack):
    return np.array([function(item) for item in stack])


def test_readings_that_agree_need_no_option():
    agrees(lambda P: STACK[0] @ P @ STACK[0].T + P.mT.sum(-1, keepdims=True), STACK)


def test_the_only_reading_that_makes_sense_is_taken():
    assert_same(ml.jit(lambda P: P @ P.T)(STACK), STACK @ STACK.mT)
    agrees(lambda P: P.transpose(0, 2, 1), STACK)


@pytest.mark.parametrize(
    ("function", "stack"),
    [
        (lambda P: P - P.mean(), STACK),
        (lambda P: P - P.mean(), STACK[:1]),
        (lambda P: P + P.T, STACK[:3]),
        (lambda P: P[0] * len(P), STACK),
        (lambda P: P if P.max() > 1 else -P, STACK),
    ],
)
def test_readings_that_differ_are_for_the_caller_to_choose(function, stack):
    with pytest.raises(ml.TraceError, match=r"(?s)stacks=True.*stacks=False"):
        ml.jit(function)(stack)
    agrees(function, stack, stacks=False)
    assert_same(ml.jit(function, stacks=True)(stack), by_items(function, stack))


def test_a_stack_of_vectors_is_pointed_to_signature():
    with pytest.raises(ValueError, match="signature="):
        ml.jit(lambda A, x: A @ x)(STACK[0], np.ones((7, 3)))


def inverse_and_root(A):
    if A[0, 0] < -5:
        raise OverflowError("far too small")
    return np.linalg.inv(A), np.sqrt(abs(A))


@pytest.mark.parametrize("count", [4, 37, 20_000])
def test_failing_items_write_nothing_and_the_others_are_completed(count):
    stack = RNG.uniform(size=(2, count, 3, 3)) + 3 * np.eye(3)
    failing = np.zeros((2, count), bool)
    failing[0, 2] = failing[1, 0] = failing[1, -1] = True
    wanted = np.linalg.inv(stack)
    stack[failing], stack[1, 0, 0, 0] = 1, -9
    jitted, out = (
        ml.jit(inverse_and_root, stacks=True),
        (stack.copy(), np.full_like(stack, 7)),
    )

    with pytest.raises(np.linalg.LinAlgError, match=r"\[0, 2\]") as raised:
        jitted(out[0], out=out)
    assert_same(raised.value.items, np.argwhere(failing))
    assert_same(out[0], np.where(failing[..., None, None], stack, wanted), 1e-10)
    assert (out[1][failing] == 7).all()

    with pytest.raises(np.linalg.LinAlgError) as raised:
        jitted(stack)
    assert_same(raised.value.results[0][~failing], wanted[~failing], 1e-10)


def test_items_write_to_their_own_arguments_only():
    def step(P, total):
        P *= 2
        total += P[:1]

    stack, totals = STACK.copy(), np.zeros((5, 1, 3))
    ml.jit(step, stacks=True)(stack, totals)
    assert_same((stack, totals), (2 * STACK, 2 * STACK[:, :1]))
    with pytest.raises(ml.TraceError, match="shared by the items"):
        ml.jit(step, stacks=True)(stack, totals[0])
