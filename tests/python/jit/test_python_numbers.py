"""Python's own numbers round as Python rounds them, to the bit."""

import math
import random

import numpy as np
import pytest
from reference import agrees_on

EXACTLY = {"rtol": 0, "atol": 0}
LARGE = [0, 7, 2**53, 2**53 + 1, -(2**53) - 1, 2**62 + 3, 2**63 - 1, -(2**63)]


def test_an_integer_compares_exactly_with_a_float():
    def compare(n, x):
        return n == x, n != x, n < x, n <= x, x < n, x <= n, x == 10**23, x < 2**53 + 1

    floats = [*map(float, LARGE), 1e23, math.nan, math.inf]
    agrees_on(compare, *((n, x) for n in LARGE for x in floats))


def test_a_quotient_of_integers_is_rounded_once():
    draw = random.Random(1)
    pairs = [
        (draw.getrandbits(63) - 2**62, draw.getrandbits(draw.randrange(1, 64)))
        for _ in range(2000)
    ]
    pairs += [(a, b) for a in LARGE for b in LARGE]
    agrees_on(lambda a, b: (a / b, a / 10**9, 10**23 / b), *pairs, **EXACTLY)


TERMS = [
    [0.1] * 10,
    [1e100, 1.0, -1e100, 0.5] * 3,
    [1.0, math.inf, 0.1] * 4,
    [1e308] * 9,
    [math.inf, -math.inf] * 5,
]


@pytest.mark.parametrize(
    "function",
    [
        lambda x: sum(x),
        lambda x: sum(float(term) for term in x),
        lambda x: sum(x[:3].tolist(), 0.3),
        lambda x: sum([*x[:3].tolist(), 1, True, float(x[3])]),
        lambda x: sum([*x[:3].tolist(), x[3], 0.1, 0.1]),
        lambda x: sum(float(term) if term != 0.5 else 2 for term in x),
        lambda x: sum(0.1 for _ in x),
    ],
)
def test_sum_keeps_what_pythons_keeps(function):
    agrees_on(function, *((np.array(terms),) for terms in TERMS), **EXACTLY)


@pytest.mark.skipif(not hasattr(math, "sumprod"), reason="It came with Python 3.12.")
def test_sumprod_survives_cancellation():
    agrees_on(
        lambda a, b: math.sumprod([a, b, 2], [a, -b, 0]),
        (1 + 2.0**-30, 1 - 2.0**-31),
        (math.inf, 1.0),
        (3, 4),
    )
