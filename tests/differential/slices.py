"""Chooses the strided lanes that views and updates name."""

import math

from tests.differential.operations import Lanes


def _factors(c, count, most):
    """Splits `count` into at most `most` extents."""
    extents = []
    for axis in range(c.below("splits", most)):
        divisors = [n for n in range(1, min(count, 70) + 1) if count % n == 0]
        extents.append(c.pick(f"factor{axis}", divisors))
        count //= extents[-1]
    return [*extents, count]


def _axis_order(c, rank):
    order = list(range(rank))
    if c.chance("permuted", 30):
        order.sort(key=lambda axis: c.noise(f"place{axis}"))
    return order


def _extents(c, rows, cols, most):
    if c.chance("other axes", 40):
        return _factors(c / "rows", rows, most) + _factors(c / "cols", cols, most)
    return [rows * cols] if c.chance("flat", 15) else [rows, cols]


def of_larger(c, rows, cols):
    """Returns `rows` x `cols` lanes of some larger array, and that array's shape."""
    extents = _extents(c, rows, cols, 3)
    steps, sides, offset = [0] * len(extents), [], 0
    for axis in _axis_order(c, len(extents)):
        step, pitch = c.pick(f"step{axis}", [1, 1, 1, 1, 0, 2, -1]), math.prod(sides)
        before, after = (c.pick(f"{x}{axis}", [0, 0, 0, 1, 2]) for x in "ba")
        reach = abs(step) * (extents[axis] - 1)
        steps[axis] = step * pitch
        offset += (before + reach * (step < 0)) * pitch
        sides.append(before + reach + 1 + after)
    if len(extents) == 2 and c.chance("sliding window", 6):
        return Lanes(0, [(n, 1) for n in extents]), (sum(extents) - 1, 1)
    return Lanes(offset, [*zip(extents, steps)]), (sides[0], math.prod(sides[1:]))


def within(c, rows, cols):
    """Returns a box of a `rows` x `cols` array, and another box of the same size."""
    sides = _extents(c, rows, cols, 2)
    axes, offsets = [], [0, 0]
    for axis, side in enumerate(sides):
        step, pitch = c.pick(f"step{axis}", [1, 1, 1, 2, -1]), math.prod(sides[:axis])
        most = (side - 1) // abs(step) + 1
        extent = most - c.below(f"less{axis}", most) * c.chance(f"cut{axis}", 65)
        reach = abs(step) * (extent - 1)
        for box in range(2):
            start = c.below(f"start{axis} of {box}", side - reach)
            offsets[box] += (start + reach * (step < 0)) * pitch
        axes.append((extent, step * pitch))
    axes = [axes[axis] for axis in _axis_order(c, len(axes))]
    return [Lanes(offset, axes) for offset in offsets]


def tiling(c, rows, cols):
    """Returns boxes that together are a `rows` x `cols` array, each lane once."""
    sides = _extents(c, rows, cols, 2)
    along = c.below("along", len(sides))
    cuts = {c.below(f"cut{i}", sides[along]) for i in range(1 + c.below("cuts", 3))}
    starts, boxes = sorted(cuts | {0}), []
    for start, end in zip(starts, [*starts[1:], sides[along]]):
        axes = [
            (end - start if axis == along else side, math.prod(sides[:axis]))
            for axis, side in enumerate(sides)
        ]
        boxes.append(Lanes(start * axes[along][1], axes))
    return boxes
