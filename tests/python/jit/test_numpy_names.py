"""NumPy's and SciPy's public functions give NumPy's results on small arrays of fixed shape."""

import numpy as np
import pytest
import scipy.linalg
from reference import agrees_on, refuses

import matlower as ml

la, sl = np.linalg, scipy.linalg


def draw(seed):
    """The operands that the expressions name."""
    rng = np.random.default_rng(seed)
    square = rng.normal(size=(3, 3))
    return {
        "a": rng.normal(size=(3, 4)),
        "g": square,
        "s": square @ square.T + np.eye(3),
        "v": rng.normal(size=4),
        "w": rng.normal(size=3),
        "n": np.where(
            rng.permutation(12).reshape(3, 4) < 2, np.nan, rng.normal(size=(3, 4))
        ),
        "i": rng.integers(0, 3, size=4),
        "m": rng.permutation(4) < 2,
    }


def into(target, write):
    target = target.copy()
    write(target)
    return target


GROUPS = {
    "making": """
        np.arange(3) * w; np.linspace(v[0], v[1], 5); np.logspace(v[0], v[1], 3); np.geomspace(1, 2 + v[0] ** 2, 3)
        np.full((2, 2), v[0]); np.full_like(a, w[1]); np.zeros_like(i); np.ones_like(m); np.identity(3) * g
        np.diag(w, 1); np.diagflat(w); np.tril(a); np.triu(a, 1); np.vander(w, 4); np.meshgrid(v, w); np.fromiter(w, float)
        np.asarray_chkfinite(a); np.ascontiguousarray(a.T); np.asfortranarray(a); np.require(a, np.float32); np.asanyarray(v)
        np.broadcast(a, v).shape; list(np.broadcast(w, 2.0)); np.flip(a, 0).flags.c_contiguous; a.T.flags['F']""",
    "joining": """
        np.append(a, v[None], 0); np.insert(v, 1, w[0]); np.delete(a, 1, 1); np.block([[g, w[:, None]], [v]]); np.concat([v, w])
        np.column_stack([w, w]); np.dstack([v, v]); np.hstack([a, g]); np.vstack([a, v]); np.r_[v, 1, w]; np.c_[w, g]
        np.tile(w, (2, 2)); np.repeat(a, [1, 0, 2], 0); np.resize(v, (2, 3)); np.roll(a, (1, -1), (0, 1)); np.unstack(a)
        np.array_split(v, 3); np.hsplit(a, 2); np.rot90(a); np.fliplr(a); np.rollaxis(a, 1); np.permute_dims(a, (1, 0))""",
    "padding": """
        np.pad(a, 1); np.pad(v, (1, 2), constant_values=(w[0], 3)); np.pad(a, ((0, 1), (2, 0)), 'edge'); np.pad(v, 5, 'reflect')
        np.pad(v, 2, 'symmetric'); np.pad(a, 2, 'wrap'); np.pad(v, 1, 'mean'); np.pad(v, 1, 'maximum'); np.pad(v, 2, 'linear_ramp')
        np.lib.stride_tricks.sliding_window_view(v, 2); np.lib.stride_tricks.sliding_window_view(a, (2, 2)).sum((2, 3))""",
    "indexing": """
        np.take(a, i, 0); np.take_along_axis(a, i[None], 0); np.choose(i, a); np.select([m, v > 0], [v, -v], 7); a[np.ix_(i, i)]
        np.compress([1, 0, 1], a, 0); g[np.triu_indices(3)]; g[np.diag_indices_from(g)]; np.unravel_index(a.argmax(), a.shape)
        np.ravel_multi_index((i, i), (3, 4)); into(v, lambda x: np.put(x, i[:1], 9)); into(v, lambda x: np.putmask(x, m, 0))
        into(a, lambda x: np.put_along_axis(x, i[None], 5, 0)); into(v, lambda x: np.copyto(x, 1, where=m))
        into(g, lambda x: np.fill_diagonal(x, w)); into(w, lambda x: np.add.at(x, i, v)); into(w, lambda x: np.maximum.at(x, i, v))""",
    "masks": """
        v[m].sum(); v[np.nonzero(m)].sum(); v[np.where(v > 0)].prod(); np.flatnonzero(m).size; len(np.argwhere(a > 0))
        np.where(m)[0][0]; np.flatnonzero(m)[-1]; v[m][0]; np.extract(m, v).max(); np.count_nonzero(a > 0, 1); m.nonzero()[0].sum()
        a.T[m].reshape(-1, 1, 3).sum(); (a.T[m] @ w).max(); np.dot(a.T[m], g)[0, 1]; la.norm(a.T[m], axis=1)[..., None].mean(); a.T[m].min(1)[-1]
        into(a, lambda x: x.__setitem__(np.where(x < 0), 0)); np.piecewise(v, [v < 0], [np.negative, np.square])""",
    "reducing": """
        np.average(a, 1, v * v); np.ptp(a, 0); np.std(a, ddof=1); np.var(a, 0); np.cov(a); np.corrcoef(a); np.trapezoid(v, dx=w[0])
        np.cumsum(a, 1); np.cumprod(v); np.cumulative_sum(v, include_initial=True); np.diff(a, 2); np.ediff1d(v); np.gradient(a)
        np.maximum.accumulate(v); np.add.reduceat(v, [0, 2]); np.subtract.outer(v, w); np.logaddexp.reduce(v); np.unwrap(4 * v)
        np.apply_along_axis(np.ptp, 0, a); np.apply_over_axes(np.sum, a, [0]); np.bincount(i, v, 3); np.bincount(i, minlength=3)""",
    "missing": """
        np.nansum(n, 0); np.nanprod(n); np.nanmean(n, 1); np.nanvar(n); np.nanstd(n, 1); np.nanmax(n, 1); np.nanmin(n)
        np.nanargmax(n); np.nanargmin(n, 1); np.nancumsum(n); np.nancumprod(n, 0); np.nan_to_num(n); np.nanmedian(n, 1)""",
    "ordering": """
        np.sort(n); np.argsort(a, 0); np.median(a, 0); np.lexsort((v, i)); np.partition(v, 2)[2]; v[np.argpartition(v, 1)[1]]
        np.percentile(a, 30); np.quantile(a, [0.25, 1], 1); np.quantile(v, 0.4, method='lower'); np.nanpercentile(n, 60, 1)
        np.searchsorted(np.sort(v), w); np.digitize(v, [-1, 0, 1]); np.isin(i, [0, 2]); np.isin(i, i[:2], invert=True)
        np.histogram(v, [-2, 0, 0.5, 2]); np.histogram(a, 4, (-1, 1)); np.histogram(v, 3, weights=v, density=False)""",
    "products": """
        np.cross(w, g); np.outer(v, w); np.inner(a, v); np.kron(g, w); np.tensordot(a, g, (0, 1)); np.vecdot(a, v); np.matvec(a, v)
        np.vecmat(w, a); np.trace(a, 1); np.einsum('ij,ik,k', a, g, w); la.multi_dot([w, g, a]); la.matrix_power(s, -2)
        la.cross(w, w[::-1]); la.outer(v, w); la.trace(g); la.tensorinv(s, 1); la.tensorsolve(s, w); np.convolve(v, w); np.correlate(v, w)""",
    "polynomials": """
        np.polyval(v, w); np.polyadd(v, w); np.polysub(w, v); np.polyder(v); np.polyint(w); np.polyfit(v, v**3, 2); np.interp(v, [-1, 0, 1], w)
        np.polynomial.polynomial.polyval(w, v); np.polynomial.chebyshev.chebval(w, v); np.polynomial.legendre.legval(w, v)""",
    "elements": """
        np.around(a, 1); np.clip(a, -1, v); np.sinc(v); np.angle(v); np.real(a); np.imag(a); np.isreal(v); np.iscomplexobj(v); np.real_if_close(v)
        np.isclose(v, v[0]); np.allclose(a, a); np.array_equal(i, i); np.array_equiv(a, v); np.isposinf(v); np.heaviside(v, 0.5)
        np.deg2rad(v); np.modf(v); np.divmod(v, 0.3); np.gcd(i, 6); np.lcm(i, 4); np.bitwise_count(i); np.float_power(i, 2); np.fmax(n, v)""",
    "np.linalg": """
        la.cholesky(s, upper=True); la.solve(g, a); la.inv(g); la.det(g); la.slogdet(g); la.qr(a.T); la.qr(a, 'complete'); la.qr(a, 'r')
        la.eigvalsh(s); abs(la.eigh(s).eigenvectors); la.svdvals(a); abs(la.svd(a, False).Vh); la.pinv(a); la.pinv(s, hermitian=True)
        la.svd(v[:, None]); la.svd(-w[None]); la.svd(a[..., None], False); la.pinv(v[None])
        la.lstsq(a.T, v); la.matrix_rank(a); la.matrix_rank(np.outer(v, w)); [la.cond(g, p) for p in (None, -2, 1, np.inf, 'fro')]
        [la.norm(a, p) for p in (None, 'nuc', 1, -1, 2, -2, np.inf)]; [la.norm(v, p) for p in (0, 1, 3, -np.inf)]
        la.vector_norm(a, axis=0); la.matrix_norm(a); la.cond(0 * g, 1); la.solve(g.astype('f'), w.astype('f'))""",
    "scipy.linalg": """
        sl.cholesky(s); sl.cho_solve(sl.cho_factor(s), a); sl.solve(s, w, assume_a='pos'); sl.solve(g, a); sl.inv(g); sl.det(g)
        sl.solve_triangular(s, w, 'T', lower=True); sl.lu_factor(g); sl.lu_solve(sl.lu_factor(g), w, 1); sl.lu(a); sl.lu(a.T, permute_l=True)
        sl.qr(a.T, mode='economic'); sl.eigvalsh(g + g.T, s); sl.svdvals(a); sl.pinv(a); sl.lstsq(a.T, v); sl.expm(g)
        sl.block_diag(g, v, 2); sl.norm(v); sl.norm(a, 1); sl.toeplitz(v); sl.circulant(w); sl.hankel(w, v)""",
}  # fmt: skip


def function_of(source):
    return eval(f"lambda {', '.join(draw(0))}: ({source})")


@pytest.mark.parametrize("group", GROUPS)
def test_each_function_agrees(group):
    for line in GROUPS[group].strip().splitlines():
        calls = (tuple(draw(seed).values()) for seed in (1, 2))
        agrees_on(
            function_of(line.replace(";", ",")),
            *calls,
            rtol=1e-6,
            atol=1e-12,
            may_raise=False,
        )


@pytest.mark.parametrize(
    "source",
    [
        *("np.nonzero(v)", "np.unique(i)", "v[m]", "np.trim_zeros(i)", "np.union1d(i, i)", "np.repeat(v, i)"),
        *("np.fft.fft(v)", "la.eig(g)", "np.roots(v)", "v * 1j", "np.bincount(i)", "np.emath.sqrt(v)"),
        *("np.array2string(v)", "np.shares_memory(v, w)", "np.ma.masked_less(v, 0)", "sl.sqrtm(s)"),
    ],
)  # fmt: skip
def test_the_rest_is_refused_with_the_line(source):
    refuses(function_of(source), *draw(1).values(), match="at <string>:1")


@pytest.mark.parametrize(
    ("source", "error"),
    [
        ("a.sum(2)", np.exceptions.AxisError),
        ("la.inv(a)", la.LinAlgError),
        ("la.cholesky(-s)", la.LinAlgError),
        ("sl.solve(g + np.nan, w)", ValueError),
        ("np.take(v, i + 4)", IndexError),
        ("np.unravel_index(i + 12, a.shape)", ValueError),
        ("np.flatnonzero(v > 9)[0]", IndexError),
        ("np.bincount(i - 3, minlength=3)", ValueError),
        ("np.quantile(v, 2 + w[0] ** 2)", ValueError),
        ("np.concatenate([a, g])", ValueError),
    ],
)
def test_mistakes_raise_what_numpy_raises(source, error):
    function = function_of(source)
    for variant in (function, ml.jit(function)):
        with pytest.raises(error) as raised:
            variant(*draw(1).values())
    assert not isinstance(raised.value, ml.TraceError)
