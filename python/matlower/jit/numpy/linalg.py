"""np.linalg, on the factorisations of cc/linalg. As in NumPy, they work in float64."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from matlower.builder.types import FLOAT32, FLOAT64, DType
from matlower.errors import (
    InvalidTypeError,
    InvalidValueError,
    MatrixShapeError,
    ShapeError,
    SingularMatrixError,
)
from matlower.jit.flow.paths import check
from matlower.jit.graph import products
from matlower.jit.graph.nodes import Node
from matlower.jit.numpy import reductions
from matlower.jit.numpy.conversion import (
    as_array,
    as_ndarray,
    broadcast_shape,
    constant,
    node_of,
)
from matlower.jit.numpy.dispatch import evaluate
from matlower.jit.trace.array import C_ORDER, TracedArray, array, value
from matlower.jit.trace.context import current
from matlower.jit.trace.values import call, handles

_SAMPLE = np.eye(1)
# NumPy's own classes of results, which it doesn't export.
_RESULTS = {
    name: type(getattr(np.linalg, name)(_SAMPLE))
    for name in ("slogdet", "qr", "eigh", "svd")
}


def factorise(
    name: str, *operands: Node, failure: str | None = None, **options: bool
) -> dict[str, Node]:
    """The results of one of cc/ir/linalg_ops.h's operations. A failure raises LinAlgError."""
    graph = current().graph
    leading = broadcast_shape(*(node.shape[:-2] for node in operands))
    spread = [graph.broadcast(node, leading + node.shape[-2:]) for node in operands]
    results = products.linalg(
        graph, name, spread, [option for option, is_set in options.items() if is_set]
    )
    if failure is not None and results["status"].size:
        failed = graph.compare("not_equal", results["status"], 0)
        check(
            graph.reduce("maximum", failed, range(len(leading))),
            SingularMatrixError,
            failure,
        )
    return results


def is_exact() -> bool:
    """Whether only a pivot of exactly zero is singular."""
    return current().graph.math == "strict"


def check_matrix(name: str, matrix: TracedArray, *, is_square: bool = True) -> None:
    shape = matrix.layout.shape
    if len(shape) < 2 or (is_square and shape[-1] != shape[-2]):
        raise MatrixShapeError(
            f"{name} needs a {'square ' * is_square}matrix, not shape {shape}"
        )


def _operands(
    name: str, *items: Any, is_square: bool = True
) -> tuple[DType, list[Node]]:
    """The result's type, and the items in float64. The first is a matrix."""
    arrays = [as_array(item) for item in items]
    check_matrix(f"np.linalg.{name}", arrays[0], is_square=is_square)
    for item in arrays:
        if item.dtype == np.float16:
            raise InvalidTypeError(f"array type {item.dtype} is unsupported in linalg")
    dtype = FLOAT32 if all(item.dtype == FLOAT32 for item in arrays) else FLOAT64
    return dtype, [node_of(item, FLOAT64) for item in arrays]


def rounded(node: Node, dtype: DType, *, is_vector: bool = False) -> Any:
    """A result. A vector comes from its operation as a column."""
    graph = current().graph
    return value(
        graph.cast(graph.reshape(node, node.shape[:-1]) if is_vector else node, dtype),
        C_ORDER,
    )


def columns(matrix: Node, right: Node, is_vector: bool) -> Node:
    """The right-hand sides of a system with this matrix."""
    sides = current().graph.reshape(right, (*right.shape, 1)) if is_vector else right
    if len(sides.shape) < 2 or sides.shape[-2] != matrix.shape[-2]:
        raise ShapeError(f"cannot solve shape {matrix.shape} for shape {right.shape}")
    return sides


@handles(np.linalg.solve)
def _solve(a: Any, b: Any) -> Any:
    dtype, (matrix, right) = _operands("solve", a, b)
    is_vector = len(right.shape) == 1
    sides = columns(matrix, right, is_vector)
    if not sides.size:
        return evaluate(
            np.linalg.solve,
            (
                np.broadcast_to(np.eye(matrix.shape[-1], dtype=dtype), matrix.shape),
                np.empty(right.shape, dtype),
            ),
            {},
        )
    solved = factorise(
        "solve", matrix, sides, failure="Singular matrix", exact=is_exact()
    )
    return rounded(solved["X"], dtype, is_vector=is_vector)


@handles(np.linalg.inv)
def _inv(a: Any) -> Any:
    dtype, (matrix,) = _operands("inv", a)
    return rounded(
        factorise("inverse", matrix, failure="Singular matrix", exact=is_exact())["X"],
        dtype,
    )


@handles(np.linalg.det)
def _det(a: Any) -> Any:
    dtype, (matrix,) = _operands("det", a)
    return rounded(factorise("determinant", matrix, exact=is_exact())["det"], dtype)


@handles(np.linalg.slogdet)
def _slogdet(a: Any) -> Any:
    dtype, (matrix,) = _operands("slogdet", a)
    parts = factorise("determinant", matrix, exact=is_exact())
    fraction, exponent = value(parts["fraction"]), value(parts["exponent"])
    with np.errstate(all="ignore"):
        logarithm = np.log(abs(fraction)) + exponent * math.log(2)
        return _RESULTS["slogdet"](
            np.sign(fraction).astype(dtype), logarithm.astype(dtype)
        )


@handles(np.linalg.cholesky)
def _cholesky(a: Any, /, *, upper: Any = False) -> Any:
    dtype, (matrix,) = _operands("cholesky", a)
    parts = factorise(
        "cholesky",
        matrix,
        failure="Matrix is not positive definite",
        upper=bool(constant(upper)),
    )
    return rounded(parts["F"], dtype)


@handles(np.linalg.qr)
def _qr(a: Any, mode: str = "reduced") -> Any:
    if mode not in ("reduced", "complete", "r", "raw"):
        raise InvalidValueError(f"Unrecognized mode '{mode}'")
    dtype, (matrix,) = _operands("qr", a, is_square=False)
    parts = factorise("qr", matrix, full=mode == "complete")
    if mode == "raw":
        return rounded(parts["packed"], dtype).mT, rounded(
            parts["tau"], dtype, is_vector=True
        )
    upper = rounded(parts["R"], dtype)
    return upper if mode == "r" else _RESULTS["qr"](rounded(parts["Q"], dtype), upper)


@handles(np.linalg.eigh)
def _eigh(a: Any, UPLO: str = "L") -> Any:
    if UPLO.upper() not in ("L", "U"):
        raise InvalidValueError("UPLO argument must be 'L' or 'U'")
    dtype, (matrix,) = _operands("eigh", a)
    parts = factorise(
        "eigh",
        matrix,
        failure="Eigenvalues did not converge",
        upper=UPLO.upper() == "U",
    )
    return _RESULTS["eigh"](
        rounded(parts["w"], dtype, is_vector=True), rounded(parts["V"], dtype)
    )


handles(np.linalg.eigvalsh)(lambda a, UPLO="L": _eigh(a, UPLO)[0])


def _singular_vectors_of_one(matrix: Node, *, full: bool) -> tuple[Any, Any]:
    """Of one row or column. Programs take a frame around a vector from these, so they are LAPACK's."""
    is_row = matrix.shape[-2] == 1
    parts = factorise("qr", array(matrix).mT.node() if is_row else matrix, full=full)
    basis, sign = array(parts["Q"]), np.copysign(1, array(parts["R"])[..., :1, :])
    if is_row:
        return sign, basis.mT
    basis[..., :1] *= sign
    return basis, abs(sign)


def singular_values(
    matrix: Node, dtype: DType, *, full: bool = False
) -> tuple[Any, Any, Any]:
    parts = factorise(
        "svd",
        matrix,
        failure="SVD did not converge",
        full=full and matrix.shape[-1] != matrix.shape[-2],
    )
    if min(matrix.shape[-2:]) == 1 < max(matrix.shape[-2:]):
        u, vt = _singular_vectors_of_one(matrix, full=full)
        return (
            u.astype(dtype),
            rounded(parts["s"], dtype, is_vector=True),
            vt.astype(dtype),
        )
    return (
        rounded(parts["U"], dtype),
        rounded(parts["s"], dtype, is_vector=True),
        rounded(parts["Vt"], dtype),
    )


@handles(np.linalg.svd)
def _svd(
    a: Any, full_matrices: Any = True, compute_uv: Any = True, hermitian: Any = False
) -> Any:
    if constant(hermitian):
        return NotImplemented
    dtype, (matrix,) = _operands("svd", a, is_square=False)
    has_vectors = bool(constant(compute_uv))
    parts = singular_values(
        matrix, dtype, full=has_vectors and bool(constant(full_matrices))
    )
    return _RESULTS["svd"](*parts) if has_vectors else parts[1]


handles(np.linalg.svdvals)(lambda x, /: _svd(x, compute_uv=False))


def least_squares(
    matrix: Node, right: Node, cutoff: Any, dtype: DType
) -> tuple[Any, Any, Any, Any]:
    """The solution, the squared residual of each column, the rank, and the singular values."""
    is_vector = len(right.shape) == 1
    if (
        len(matrix.shape) != 2
        or len(right.shape) > 2
        or right.shape[:1] != matrix.shape[:1]
    ):
        raise MatrixShapeError(
            f"cannot solve shape {matrix.shape} for shape {right.shape} by least squares"
        )
    sides = array(columns(matrix, right, is_vector))
    u, s, vt = singular_values(matrix, matrix.dtype)
    with np.errstate(all="ignore"):
        is_kept = s > cutoff * s[0]
        projected = u.T @ sides
        solution = vt.T @ np.where(is_kept[:, None], projected / s[:, None], 0)
        residuals = np.square(sides - u @ np.where(is_kept[:, None], projected, 0)).sum(
            0
        )
    return (
        (solution[:, 0] if is_vector else solution).astype(dtype),
        residuals.astype(dtype),
        is_kept.sum(),
        s.astype(dtype),
    )


@handles(np.linalg.lstsq)
def _lstsq(a: Any, b: Any, rcond: Any = None) -> Any:
    """A tall matrix always has its residuals, which NumPy leaves out if it lacks rank."""
    dtype, (matrix, right) = _operands("lstsq", a, b, is_square=False)
    rows, cols = matrix.shape[-2:]
    eps = float(np.finfo(dtype).eps)
    cutoff = (
        eps * max(rows, cols)
        if rcond is None
        else call(np.where, rcond < 0, np.finfo(FLOAT64).eps / 2, rcond)
    )
    solution, residuals, rank, s = least_squares(matrix, right, cutoff, dtype)
    return (
        solution,
        residuals if rows > cols else residuals[:0],
        rank.astype(np.int32),
        s,
    )


@handles(np.linalg.cond)
def _cond(x: Any, p: Any = None) -> Any:
    """A singular matrix gives infinity, and raises nothing."""
    order = constant(p)
    is_spectral = order in (None, 2, -2)
    dtype, (matrix,) = _operands("cond", x, is_square=not is_spectral)
    with np.errstate(all="ignore"):
        if is_spectral:
            s = singular_values(matrix, dtype)[1]
            ratio = s[..., -1] / s[..., 0] if order == -2 else s[..., 0] / s[..., -1]
        else:
            parts = factorise("inverse", matrix, exact=True)
            is_regular = array(parts["status"])[..., None, None] == 0
            inverse = np.where(is_regular, array(parts["X"]), np.nan)
            sizes = [
                call(np.linalg.norm, m, order, (-2, -1))
                for m in (array(matrix), inverse)
            ]
            ratio = (sizes[0] * sizes[1]).astype(dtype)
    has_nan = np.isnan(array(matrix)).any((-2, -1))
    return call(np.where, np.isnan(ratio) & ~has_nan, np.inf, ratio)[()]


@handles(np.linalg.norm)
def _norm(x: Any, ord: Any = None, axis: Any = None, keepdims: Any = False) -> Any:
    """The usual norm. NumPy's own source gives the others."""
    source, order = as_ndarray(x), constant(ord)
    rank = len(reductions.axes_of(source.ndim, axis))
    if not (
        (order is None and (axis is None or rank in (1, 2)))
        or (rank, order) in ((1, 2), (2, "fro"))
    ):
        return NotImplemented
    source = source if source.dtype.kind == "f" else source.astype(FLOAT64)
    if (
        axis is None
        and isinstance(source, TracedArray)
        and not keepdims
        and source.layout.size <= 256
    ):
        flat = source.reshape(-1)
        return call(np.sqrt, flat @ flat)
    return call(np.sqrt, call(np.sum, source * source, axis, keepdims=keepdims))
