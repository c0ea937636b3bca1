"""Those of `math`'s functions that need loops. Their source is traced, as a user's is.

Their arguments are Python's numbers, and have been checked.
"""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np


def perm(n: int, k: int) -> int:
    """It overflows within 21 trips."""
    result, taken = int(k <= n), 0
    while result and taken < k:
        result *= n - taken
        taken += 1
    return result


def comb(n: int, k: int) -> int:
    """Each step divides first, so only a result that is too large overflows."""
    result, taken = int(k <= n), 0
    while taken < min(k, n - k):
        common = math.gcd(result, taken + 1)
        result = result // common * ((n - taken) // ((taken + 1) // common))
        taken += 1
    return result


def fsum(values: Iterable[float], room: int) -> float:
    """Shewchuk's method keeps the exact sum in ascending parts that share no bits."""
    parts, count = np.empty(room), 0
    # These two add up the values that are not finite, and the infinite ones.
    unusual = infinite = 0.0
    for value in values:
        x = math.copysign(value, value)
        if not math.isfinite(x):
            unusual += x
            infinite += x if math.isinf(x) else 0.0
            count = 0
            continue
        kept = 0
        for index in range(count):
            y = float(parts[index])
            total = x + y
            lost = y - (total - x) if abs(x) >= abs(y) else x - (total - y)
            parts[kept] = lost
            kept += lost != 0
            x = total
        if not math.isfinite(x):
            raise OverflowError("intermediate overflow in fsum")
        parts[kept] = x
        count = kept + (x != 0)
    if math.isnan(infinite):
        raise ValueError("-inf + inf in fsum")
    if unusual != 0:
        return unusual
    total = lost = 0.0
    while count and lost == 0:
        count -= 1
        x, y = total, float(parts[count])
        total = x + y
        lost = y - (total - x)
    # What seemed to be a tie is broken by the parts below it.
    if count and (lost < 0) == (parts[count - 1] < 0):
        other = total + 2 * lost
        total = other if other - total == 2 * lost else total
    return total
