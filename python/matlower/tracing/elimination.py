"""np.linalg.solve, inv and det, by unrolled elimination with partial pivoting."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT32, FLOAT64
from matlower.errors import InvalidTypeError, ShapeError, SingularMatrixError
from matlower.tracing.array import Array, as_array, handles, sources_of
from matlower.tracing.casts import convert
from matlower.tracing.context import current, refuse

# The code grows as the square of this.
MAX_ORDER = 16


def _operands(name: str, *items: Any) -> list[Array]:
    """The items in the type that NumPy computes in. The first is a square matrix."""
    arrays = [as_array(item) for item in items]
    shape = arrays[0].shape
    if len(shape) < 2 or shape[-1] != shape[-2]:
        raise ShapeError(f"np.linalg.{name} needs a square matrix, not shape {shape}")
    if any(array.ndim > 2 for array in arrays) or not 0 < shape[0] <= MAX_ORDER:
        refuse(
            f"np.linalg.{name} is supported for one matrix of 1 to {MAX_ORDER} rows",
            sources_of(arrays),
        )
    for array in arrays:
        if array.dtype.kind not in "biu" and array.dtype not in (FLOAT32, FLOAT64):
            raise InvalidTypeError(f"np.linalg.{name} does not take {array.dtype}")
    is_single = all(array.dtype == FLOAT32 for array in arrays)
    return [convert(array, FLOAT32 if is_single else FLOAT64) for array in arrays]


def _exchange(is_wanted: Any, rows: list[Any], k: int, i: int) -> None:
    rows[k], rows[i] = (
        np.where(is_wanted, rows[i], rows[k]),
        np.where(is_wanted, rows[k], rows[i]),
    )


def _eliminate(upper: list[Any], *others: list[Any]) -> Any:
    """Makes the rows `upper` triangular, and does the same to the `others`.

    Returns whether the rows were exchanged an odd number of times. What is left
    below the diagonal means nothing.
    """
    is_odd: Any = np.False_
    for k in range(len(upper) - 1):
        for i in range(k + 1, len(upper)):
            is_larger = abs(upper[i][k]) > abs(upper[k][k])
            is_odd = is_odd ^ is_larger
            for rows in (upper, *others):
                _exchange(is_larger, rows, k, i)
        # Under a pivot of 0 there are only zeros.
        pivot = np.where(upper[k][k] == 0, 1, upper[k][k])
        for i in range(k + 1, len(upper)):
            factor = upper[i][k] / pivot
            for rows in (upper, *others):
                rows[i] = rows[i] - factor * rows[k]
    return is_odd


@handles(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    matrix, right = _operands("solve", a, b)
    if right.shape[:1] != matrix.shape[:1]:
        raise ShapeError(f"cannot solve shape {matrix.shape} for shape {right.shape}")
    upper, rows = list(matrix), list(right)
    _eliminate(upper, rows)
    is_singular: Any = np.False_
    for k in reversed(range(len(upper))):
        is_singular = is_singular | (upper[k][k] == 0)
        rows[k] = rows[k] / upper[k][k]
        for i in range(k):
            rows[i] = rows[i] - upper[i][k] * rows[k]
    current().check(
        as_array(is_singular).value(), SingularMatrixError, "singular matrix"
    )
    return np.stack(rows)


@handles(np.linalg.inv)
def _inv(a: Any) -> Any:
    (matrix,) = _operands("inv", a)
    return _solve(matrix, np.eye(len(matrix), dtype=matrix.dtype))


@handles(np.linalg.det)
def _det(a: Any) -> Any:
    upper = list(_operands("det", a)[0])
    is_odd = _eliminate(upper)
    product = math.prod(row[k] for k, row in enumerate(upper))
    return np.where(is_odd, -product, product)
