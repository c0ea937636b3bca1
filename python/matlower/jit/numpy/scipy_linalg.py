"""scipy.linalg, whose functions work in their operands' own type."""

from __future__ import annotations

from typing import Any

import numpy as np

from matlower.builder.types import FLOAT32, FLOAT64, INT32, DType
from matlower.errors import InvalidValueError
from matlower.jit.flow.paths import check
from matlower.jit.graph.nodes import Node
from matlower.jit.numpy.conversion import as_array, constant, node_of
from matlower.jit.numpy.linalg import (
    check_matrix,
    columns,
    factorise,
    is_exact,
    least_squares,
    rounded,
    singular_values,
)
from matlower.jit.numpy.python_numbers import exactly
from matlower.jit.trace.array import array
from matlower.jit.trace.context import current
from matlower.jit.trace.values import call, handles

_SINGULAR = "A singular matrix detected"
_NOT_DEFINITE = "the matrix is not positive definite"


def _operands(
    name: str, check_finite: Any, *items: Any, is_square: bool = True
) -> tuple[DType, list[Node]]:
    """The type that LAPACK would work in, and the items in it. The first is a matrix."""
    arrays = [as_array(item) for item in items]
    check_matrix(f"scipy.linalg.{name}", arrays[0], is_square=is_square)
    is_single = all(np.can_cast(item.dtype, FLOAT32) for item in arrays)
    dtype = FLOAT32 if is_single else FLOAT64
    for item in arrays if constant(check_finite) else ():
        check_is_finite(item)
    return dtype, [node_of(item, dtype) for item in arrays]


def check_is_finite(item: Any) -> None:
    with exactly():
        is_finite = node_of(call(np.all, call(np.isfinite, item)))
    check(
        current().graph.negation(is_finite),
        InvalidValueError,
        "array must not contain infs or NaNs",
    )


def _solved(name: str, dtype: DType, *operands: Node, **options: Any) -> Any:
    *given, right = operands
    is_vector = len(right.shape) == 1
    parts = factorise(name, *given, columns(given[0], right, is_vector), **options)
    return rounded(parts["X"], dtype, is_vector=is_vector)


def _is_transposed(trans: Any) -> bool:
    if constant(trans) not in (0, 1, 2, "N", "T", "C"):
        raise InvalidValueError(f"{trans!r} is no value for trans")
    return trans not in (0, "N")


def _symmetric(matrix: Node, lower: Any) -> Node:
    """The symmetric matrix that has one triangle of this one."""
    source = array(matrix)
    is_lower = np.tri(matrix.shape[-1], dtype=bool)
    return node_of(
        call(np.where, is_lower if constant(lower) else is_lower.T, source, source.mT)
    )


@handles("scipy.linalg.solve")
def _solve(
    a: Any,
    b: Any,
    lower: Any = False,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
    assume_a: Any = None,
    transposed: Any = False,
) -> Any:
    dtype, (matrix, right) = _operands(
        "solve", check_finite, call(np.atleast_2d, a), call(np.atleast_1d, b)
    )
    if assume_a in ("pos", "positive definite"):
        upper = not constant(lower)
        factor = factorise("cholesky", matrix, failure=_NOT_DEFINITE, upper=upper)["F"]
        return _solved("cholesky_solve", dtype, factor, right, upper=upper)
    if assume_a in ("upper triangular", "lower triangular"):
        upper = assume_a.startswith("upper")
        return _solved(
            "triangular_solve",
            dtype,
            matrix,
            right,
            failure=_SINGULAR,
            upper=upper,
            transposed=bool(constant(transposed)),
        )
    if assume_a in ("sym", "symmetric", "her", "hermitian"):
        matrix = _symmetric(matrix, lower)
    elif assume_a not in (None, "gen", "general"):
        return NotImplemented
    matrix = array(matrix).mT.node() if constant(transposed) else matrix
    return _solved("solve", dtype, matrix, right, failure=_SINGULAR, exact=is_exact())


@handles("scipy.linalg.inv")
def _inv(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    dtype, (matrix,) = _operands("inv", check_finite, a)
    return rounded(
        factorise("inverse", matrix, failure=_SINGULAR, exact=is_exact())["X"], dtype
    )


@handles("scipy.linalg.det")
def _det(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    _, (matrix,) = _operands("det", check_finite, a)
    return rounded(
        factorise(
            "determinant", current().graph.cast(matrix, FLOAT64), exact=is_exact()
        )["det"],
        FLOAT64,
    )


@handles("scipy.linalg.cholesky")
def _cholesky(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    dtype, (matrix,) = _operands("cholesky", check_finite, call(np.atleast_2d, a))
    factor = factorise(
        "cholesky", matrix, failure=_NOT_DEFINITE, upper=not constant(lower)
    )["F"]
    if constant(
        check_finite
    ):  # A finite matrix has a finite factor, which needs no check again.
        trace = current()
        with exactly():
            trace.learn(
                node_of(call(np.all, np.isfinite(array(factor)))),
                True,
                trace.graph.region.statements[-1],
            )
    return rounded(factor, dtype)


@handles("scipy.linalg.cho_factor")
def _cho_factor(
    a: Any, lower: Any = False, overwrite_a: Any = False, check_finite: Any = True
) -> Any:
    return _cholesky(a, lower, check_finite=check_finite), lower


@handles("scipy.linalg.cho_solve")
def _cho_solve(
    c_and_lower: Any, b: Any, overwrite_b: Any = False, check_finite: Any = True
) -> Any:
    dtype, operands = _operands("cho_solve", check_finite, c_and_lower[0], b)
    return _solved(
        "cholesky_solve", dtype, *operands, upper=not constant(c_and_lower[1])
    )


@handles("scipy.linalg.solve_triangular")
def _solve_triangular(
    a: Any,
    b: Any,
    trans: Any = 0,
    lower: Any = False,
    unit_diagonal: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    dtype, operands = _operands("solve_triangular", check_finite, a, b)
    options = {
        "upper": not constant(lower),
        "transposed": _is_transposed(trans),
        "unit": bool(constant(unit_diagonal)),
    }
    return _solved(
        "triangular_solve", dtype, *operands, failure="singular matrix", **options
    )


@handles("scipy.linalg.lu_factor")
def _lu_factor(a: Any, overwrite_a: Any = False, check_finite: Any = True) -> Any:
    dtype, (matrix,) = _operands("lu_factor", check_finite, a, is_square=False)
    parts = factorise("lu", matrix)
    return rounded(parts["LU"], dtype), rounded(parts["pivots"], INT32, is_vector=True)


@handles("scipy.linalg.lu")
def _lu(
    a: Any,
    permute_l: Any = False,
    overwrite_a: Any = False,
    check_finite: Any = True,
    p_indices: Any = False,
) -> Any:
    if as_array(a).ndim != 2 or constant(p_indices):
        return NotImplemented
    packed, pivots = _lu_factor(a, check_finite=check_finite)
    rows, count = len(packed), len(pivots)
    order = call(np.arange, rows)
    for row in range(count):
        order[row], order[pivots[row]] = order[pivots[row]], order[row]
    lower = np.where(np.eye(rows, count, dtype=bool), 1, np.tril(packed[:, :count]))
    upper = np.triu(packed[:count])
    if constant(permute_l):
        return lower[order.argsort()], upper
    return (np.arange(rows)[:, None] == order).astype(packed.dtype), lower, upper


@handles("scipy.linalg.lu_solve")
def _lu_solve(
    lu_and_piv: Any,
    b: Any,
    trans: Any = 0,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    dtype, (factors, right) = _operands("lu_solve", False, lu_and_piv[0], b)
    if constant(check_finite):
        check_is_finite(b)
    pivots = columns(factors, node_of(as_array(lu_and_piv[1])[..., None], INT32), False)
    return _solved(
        "lu_solve", dtype, factors, pivots, right, transposed=_is_transposed(trans)
    )


@handles("scipy.linalg.qr")
def _qr(
    a: Any,
    overwrite_a: Any = False,
    lwork: Any = None,
    mode: str = "full",
    pivoting: Any = False,
    check_finite: Any = True,
) -> Any:
    if constant(pivoting) or mode not in ("full", "r", "economic", "raw"):
        return NotImplemented
    dtype, (matrix,) = _operands("qr", check_finite, a, is_square=False)
    parts = factorise("qr", matrix, full=mode in ("full", "r"))
    upper = rounded(parts["R"], dtype)
    if mode == "raw":
        return (
            rounded(parts["packed"], dtype),
            rounded(parts["tau"], dtype, is_vector=True),
        ), upper
    return (upper,) if mode == "r" else (rounded(parts["Q"], dtype), upper)


@handles("scipy.linalg.eigh")
def _eigh(
    a: Any, b: Any = None, *, lower: Any = True, eigvals_only: Any = False, overwrite_a: Any = False, overwrite_b: Any = False,
    check_finite: Any = True, subset_by_index: Any = None, driver: Any = None,
) -> Any:  # fmt: skip
    dtype, (matrix, *weights) = _operands(
        "eigh", check_finite, a, *([] if b is None else [b])
    )
    upper = not constant(lower)
    if (
        weights
    ):  # With B = L L', the vectors of L^-1 A L'^-1 are L' times the wanted ones.
        factor = factorise(
            "cholesky", _symmetric(weights[0], lower), failure=_NOT_DEFINITE
        )["F"]
        half = _solved("triangular_solve", dtype, factor, _symmetric(matrix, lower))
        matrix = _solved("triangular_solve", dtype, factor, half.mT.node()).node()
    parts = factorise(
        "eigh", matrix, failure="the eigenvalues did not converge", upper=upper
    )
    values, vectors = (
        rounded(parts["w"], dtype, is_vector=True),
        rounded(parts["V"], dtype),
    )
    if weights:
        vectors = _solved(
            "triangular_solve", dtype, factor, vectors.node(), transposed=True
        )
    if subset_by_index is not None:
        low, high = constant(subset_by_index)
        if not 0 <= low <= high < matrix.shape[-1]:
            raise InvalidValueError("Requested eigenvalue indices are not valid")
        values, vectors = (
            values[..., low : high + 1].copy(),
            vectors[..., low : high + 1].copy(),
        )
    return values if constant(eigvals_only) else (values, vectors)


handles("scipy.linalg.eigvalsh")(
    lambda *args, **kwargs: _eigh(*args, **kwargs, eigvals_only=True)
)


@handles("scipy.linalg.svd")
def _svd(
    a: Any,
    full_matrices: Any = True,
    compute_uv: Any = True,
    overwrite_a: Any = False,
    check_finite: Any = True,
    lapack_driver: Any = None,
) -> Any:
    dtype, (matrix,) = _operands("svd", check_finite, a, is_square=False)
    has_vectors = bool(constant(compute_uv))
    parts = singular_values(
        matrix, dtype, full=has_vectors and bool(constant(full_matrices))
    )
    return parts if has_vectors else parts[1]


handles("scipy.linalg.svdvals")(
    lambda a, overwrite_a=False, check_finite=True: _svd(
        a, compute_uv=False, check_finite=check_finite
    )
)


@handles("scipy.linalg.pinv")
def _pinv(
    a: Any,
    *,
    atol: Any = None,
    rtol: Any = None,
    return_rank: Any = False,
    check_finite: Any = True,
) -> Any:
    dtype, (matrix,) = _operands("pinv", check_finite, a, is_square=False)
    u, s, vt = singular_values(matrix, dtype)
    relative = max(matrix.shape[-2:]) * np.finfo(dtype).eps if rtol is None else rtol
    absolute = 0.0 if atol is None else atol
    check(
        node_of(call(np.less, call(np.minimum, relative, absolute), 0)),
        InvalidValueError,
        "atol and rtol values must be positive.",
    )
    is_kept = s > absolute + s[..., :1] * relative
    with np.errstate(all="ignore"):
        result = (np.where(is_kept[..., None, :], u / s[..., None, :], 0) @ vt).mT
    return (result, is_kept.sum(-1)) if constant(return_rank) else result


@handles("scipy.linalg.lstsq")
def _lstsq(
    a: Any,
    b: Any,
    cond: Any = None,
    overwrite_a: Any = False,
    overwrite_b: Any = False,
    check_finite: Any = True,
) -> Any:
    dtype, (matrix, right) = _operands("lstsq", check_finite, a, b, is_square=False)
    solution, residuals, rank, s = least_squares(
        matrix, right, np.finfo(dtype).eps if cond is None else cond, dtype
    )
    if matrix.shape[0] <= matrix.shape[1]:
        return solution, residuals[:0], rank, s
    return solution, residuals.reshape(right.shape[1:]), rank, s


@handles("scipy.linalg.norm")
def _norm(
    a: Any,
    ord: Any = None,
    axis: Any = None,
    keepdims: Any = False,
    check_finite: Any = True,
) -> Any:
    source = as_array(a)
    if constant(check_finite):
        check_is_finite(source)
    if (
        source.ndim != 1
        or constant(ord) not in (None, 2)
        or axis is not None
        or keepdims
        or source.dtype not in (FLOAT32, FLOAT64)
    ):
        return call(np.linalg.norm, source, ord, axis, keepdims)
    # As BLAS does it, with no overflow on the way.
    largest = abs(source).max()
    with np.errstate(all="ignore"):
        scale = np.where((largest > 0) & (largest < np.inf), largest, 1)
        return call(np.linalg.norm, source / scale) * scale


@handles("scipy.linalg.expm")
def _expm(A: Any) -> Any:
    source = as_array(A)
    source = (
        source.reshape(1, 1) if source.layout.size == 1 and source.ndim < 2 else source
    )
    dtype, (matrix,) = _operands(
        "expm", False, source if source.dtype.kind == "f" else source.astype(FLOAT64)
    )
    return rounded(factorise("expm", matrix)["E"], dtype)
