"""Judges an operation's results as LAPACK's tests do: each scaled error is under 30.

Residuals are computed in long double, where they neither round nor overflow.
"""

import zlib
from typing import NamedTuple

import numpy as np

from tests.linalg import matrices

THRESHOLD = 30
WIDE = np.longdouble
# LAPACK's signs and pivots are compared on these, where rounding can't decide them.
PLAIN = ("random", "normal", "identity", "diagonal", "triangular", "scaled")


class Item(NamedTuple):
    name: str
    # The matrix that the operands stand for.
    a: np.ndarray
    operands: list


def reference_lu(a):
    """LAPACK's factors and pivots, in long double."""
    lu, pivots = a.astype(WIDE), []
    for k in range(min(a.shape)):
        pivots.append(p := k + int(np.argmax(abs(lu[k:, k]))))
        lu[[k, p]] = lu[[p, k]]
        lu[k + 1 :, k] /= lu[k, k] or 1
        lu[k + 1 :, k + 1 :] -= np.outer(lu[k + 1 :, k], lu[k, k + 1 :])
    return lu, np.array(pivots)


def _with_junk(op, lower, diagonal=0):
    """`lower`'s triangle where `op` reads it, and NaN where it must not."""
    a = np.where(np.tri(len(lower), k=diagonal, dtype=bool), lower, np.nan)
    return a.T if op.has("upper") else a


def _operands(op, a):
    """The matrix that is solved with or factorised, and the operands for it."""
    if op.kind in ("cholesky", "eigh"):
        return a, [_with_junk(op, a)]
    if op.kind == "cholesky_solve":
        factor = np.linalg.cholesky(a.astype(float)).astype(op.dtype)
        return factor.astype(WIDE) @ factor.T, [_with_junk(op, factor)]
    if op.kind == "lu_solve":
        return a.T if op.has("transposed") else a, list(reference_lu(a))
    if op.kind != "triangular_solve":
        return a, [a]
    lower = np.linalg.qr(a.astype(float), "r").T
    if op.has("unit"):
        lower = np.tril(reference_lu(a)[0], -1) + np.eye(op.n)
    lower = lower.astype(op.dtype)
    triangle = lower if op.has("upper") == op.has("transposed") else lower.T
    return triangle, [_with_junk(op, lower, -op.has("unit"))]


def make_items(op, seed=0):
    rng = np.random.default_rng([seed, zlib.crc32(str(op).encode())])
    family = {
        "cholesky": matrices.definite,
        "cholesky_solve": matrices.definite,
        "determinant": matrices.determinants,
        "lu": matrices.general,
        "qr": matrices.general,
        "svd": matrices.general,
        "eigh": matrices.symmetric,
        "expm": matrices.exponents,
    }.get(op.kind, matrices.invertible)
    items = []
    for name, matrix in family(rng, op.m, op.n, op.dtype).items():
        a, operands = _operands(op, matrix.astype(op.dtype))
        operands += [4 * rng.normal(size=(op.n, op.k))] * (op.k > 0)
        ports = zip(operands, op.operands(), strict=True)
        items.append(Item(name, a.astype(WIDE), [x.astype(t) for x, (_, t) in ports]))
    return [items[i] for i in rng.permutation(len(items))]


def stacks_of(items):
    return [np.array(x) for x in zip(*(item.operands for item in items), strict=True)]


def _norm(x):
    return abs(np.asarray(x, WIDE)).sum(0).max(initial=0)


def _must(condition):
    return 0 if np.all(condition) else np.inf


class _Judge:
    """Each public method takes an operation's results, and gives {property: ratio}."""

    def __init__(self, op, item):
        self.op, self.name, self.a = op, item.name, item.a
        self.b = item.operands[-1].astype(WIDE)
        self.eps = WIDE(np.finfo(op.dtype).eps)
        self.is_plain = item.name.startswith(PLAIN)

    def _ratio(self, error, unit):
        return 0 if _norm(error) == 0 else _norm(error) / (unit * self.eps)

    def _rebuilds(self, product, a=None):
        error = product - (self.a if a is None else a)
        return self._ratio(error, max(*self.a.shape, 4) * _norm(self.a))

    def _orthonormal(self, q):
        return self._ratio(q.T @ q - np.eye(q.shape[1]), len(q))

    def cholesky(self, *results):
        factor, unit, d = (x.T if self.op.has("upper") else x for x in results)
        return {
            "residual": self._rebuilds(factor @ factor.T),
            "without roots": self._rebuilds(unit * d @ unit.T),
            "triangles": _must(np.triu(abs(factor) + abs(unit), 1) == 0),
            "diagonals": _must((np.diag(factor) > 0) & (np.diag(unit) == 1)),
        }

    def solve(self, x):
        unit = _norm(self.a) * max(1, len(x) / 8)
        columns = zip(x.T, self.b.T, strict=True)
        ratios = [self._ratio(self.a @ y - b, unit * _norm(y)) for y, b in columns]
        return {"residual": np.max(ratios)}

    cholesky_solve = lu_solve = triangular_solve = solve

    def inverse(self, x):
        eye, unit = np.eye(len(x)), len(x) * _norm(self.a) * _norm(x)
        errors = self.a @ x - eye, x @ self.a - eye
        return {"residual": min(self._ratio(error, unit) for error in errors)}

    def lu(self, lu, pivots):
        a, p = self.a.copy(), len(pivots)
        for i, row in enumerate(pivots.astype(int)):
            a[[i, row]] = a[[row, i]]
        lower = np.tril(lu, -1)[:, :p] + np.eye(len(lu), p)
        theirs = reference_lu(self.a)[1]
        return {
            "residual": self._rebuilds(lower @ np.triu(lu)[:p], a),
            "multipliers": _must(abs(lower) <= 1 + 2 * self.eps),
            "pivots": _must(pivots == theirs) if self.is_plain else 0,
        }

    def determinant(self, value, fraction, exponent):
        n, whole = len(self.a), fraction * WIDE(2) ** min(exponent, 16000)
        log = np.log(abs(fraction)) + exponent * np.log(WIDE(2))
        ratios = {"product": _must(value == whole.astype(self.op.dtype))}
        if self.name in matrices.SINGULAR:
            bound = np.log(np.sqrt((self.a**2).sum(0))).sum()
            rank = np.linalg.matrix_rank(self.a.astype(self.op.dtype))
            if rank < n:
                small = log <= bound + np.log(THRESHOLD * n * self.eps)
                return ratios | {"nearly zero": _must(small)}
        lu, pivots = reference_lu(self.a)
        logs, order = np.log(abs(np.diag(lu))), np.arange(n)
        for i, row in enumerate(pivots):
            order[[i, row]] = order[[row, i]]
        magnitudes = (abs(np.tril(lu, -1)) + np.eye(n)) @ abs(np.triu(lu))
        inverse = np.linalg.inv(self.a[order].astype(float))
        condition = (abs(inverse.T) * magnitudes).sum() + abs(logs).sum() / 1000
        sign = np.prod(np.sign(np.diag(lu))) * (-1) ** (pivots != np.arange(n)).sum()
        return ratios | {
            "size": abs(log - logs.sum()) / (condition * self.eps),
            "sign": _must(np.sign(fraction) == sign),
        }

    def qr(self, q, r, packed, tau):
        rebuilt = np.triu(packed)
        for k in reversed(range(len(tau))):
            v = np.r_[np.zeros(k), 1, packed[k + 1 :, k]]
            rebuilt -= np.outer(tau[k] * v, v @ rebuilt)
        ratios = {
            "triangle": _must(np.tril(r, -1) == 0),
            "residual": self._rebuilds(q @ r),
            "orthogonality": self._orthonormal(q),
            "reflectors": self._rebuilds(rebuilt),
        }
        if self.is_plain:
            a = self.a.astype(float)
            mode = "complete" if self.op.has("full") else "reduced"
            raw = np.linalg.qr(a, "raw")
            theirs = (*np.linalg.qr(a, mode), raw[0].T, raw[1])
            unit = max(a.shape) * np.linalg.cond(a[:, : len(tau)])
            pairs = zip((q, r, packed, tau), theirs, strict=True)
            errors = [self._ratio(x - y, unit * _norm(y)) for x, y in pairs]
            ratios["same as LAPACK"] = np.max(errors)
        return ratios

    def _values(self, mine, theirs):
        unit = max(*self.a.shape, 4) * WIDE(abs(theirs).max())
        return self._ratio(abs(mine - theirs).max(keepdims=True), unit)

    def eigh(self, w, v):
        theirs = np.linalg.eigvalsh(self.a.astype(float))
        ratios = {"order": _must(np.diff(w) >= 0), "values": self._values(w, theirs)}
        if v is not None:
            ratios["residual"] = self._rebuilds(v * w @ v.T)
            ratios["orthogonality"] = self._orthonormal(v)
        return ratios

    def svd(self, u, s, vt):
        theirs = np.linalg.svd(self.a.astype(float), compute_uv=False)
        ratios = {
            "order": _must(np.diff(np.r_[s, 0]) <= 0),
            "values": self._values(s, theirs),
        }
        for name, q, a in (
            ("U", u, self.a),
            ("V", None if vt is None else vt.T, self.a.T),
        ):
            if q is not None:
                ratios[f"{name} is orthogonal"] = self._orthonormal(q)
                lengths = np.sqrt(((q.T @ a)[: len(s)] ** 2).sum(1))
                ratios[f"{name} has the values"] = self._values(lengths, s)
        if u is not None and vt is not None:
            ratios["residual"] = self._rebuilds(u[:, : len(s)] * s @ vt[: len(s)])
        return ratios

    def expm(self, e):
        halvings = int(np.ceil(np.log2(max(_norm(self.a), 1))))
        x = term = self.a / 2**halvings
        theirs = np.eye(len(e)) + x
        for k in range(2, 23):
            term = term @ x / k
            theirs += term
        for _ in range(halvings):
            theirs = theirs @ theirs
        condition = max(_norm(self.a), 1) * max(len(e), 4)
        return {"error": self._ratio(e - theirs, condition * _norm(theirs))}


def complaints(op, items, results):
    """What is wrong with `results`, which has a stack for each."""
    found = []
    *values, statuses = results
    for i, item in enumerate(items):
        own = [None if x is None else x[i].astype(WIDE)[()] for x in values]
        with np.errstate(all="ignore"):
            ratios = getattr(_Judge(op, item), op.kind)(*own)
        zeros = np.flatnonzero(np.diag(own[0]) == 0) if op.kind == "lu" else []
        ratios["status"] = _must(statuses[i] == (zeros[0] + 1 if len(zeros) else 0))
        found += [
            f"{op}, {item.name}: {name} {float(ratio):.2g}"
            for name, ratio in ratios.items()
            if not ratio < THRESHOLD
        ]
    return found


def _failures(op, rng):
    """Gives a first operand that must fail, and its status or None for any."""
    n, k = op.n, int(rng.integers(op.n))
    definite = matrices.definite(rng, n, n, op.dtype)["random"]
    if op.kind in ("solve", "inverse"):
        yield definite * (np.arange(n) != k), k + 1
        if n > 2 and not op.has("exact"):
            yield definite[np.r_[0, np.arange(n - 1)]], None
            # Its diagonal seems to dominate, and its last pivot is noise.
            twice = np.r_[np.arange(n - 1), 0]
            yield from ((s * definite[twice][:, twice], None) for s in (1, 3, 7, 11))
    elif op.kind == "cholesky":
        definite[k, k] = -1
        yield definite, k + 1
    elif op.kind == "triangular_solve" and not op.has("unit"):
        definite[k:, k:] *= 1 - np.eye(n - k)
        yield definite, k + 1
    elif op.kind in ("eigh", "svd"):
        for poison in np.nan, np.inf:
            a = rng.normal(size=(op.m, n))
            a[(min(k, op.m - 1),) * 2] = poison
            yield a, 1


def missed_failures(op, library):
    """The inputs for which `library` does not report the right failure."""
    cases = list(_failures(op, np.random.default_rng(zlib.crc32(str(op).encode()))))
    if not cases:
        return []
    sides = [np.ones((len(cases), op.n, op.k))] * (op.k > 0)
    *_, statuses = library(op, np.array([a for a, _ in cases]), *sides)
    return [
        f"{op} gives {status} for {a}"
        for (a, wanted), status in zip(cases, statuses, strict=True)
        if status == 0 or wanted not in (None, status)
    ]
