"""Hard inputs for the factorisations. Each function gives {name: matrix}."""

import numpy as np

SINGULAR = ("zero", "rank one", "half rank", "zero column", "Hilbert")


def orthogonal(rng, n):
    return np.linalg.qr(rng.normal(size=(n, n)))[0]


def mirrored(a):
    return np.tril(a) + np.tril(a, -1).T


def _is_double(dtype):
    return dtype is np.float64


def _small(dtype):
    """The reciprocal of the worst condition that the type can take."""
    return 1e-12 if _is_double(dtype) else 1e-4


def _spectra(k, dtype):
    eps, small = np.finfo(dtype).eps, _small(dtype)
    return {
        "random": np.linspace(1, 0.3, k),
        "ill-conditioned": np.geomspace(1, small, k),
        "one small": np.r_[np.ones(k - 1), small],
        "one large": np.r_[1, np.full(k - 1, small**0.25)],
        "repeated": 1.0 + np.arange(k) % 2,
        "clustered": 1 + 50 * eps * np.arange(k),
        "close": 1 + eps**0.5 * np.arange(k),
    }


def _hilbert(n):
    return 1 / (1.0 + np.arange(n) + np.arange(n)[:, None])


def _invertible_hilbert(n, dtype):
    a, rows = np.eye(n), min(n, 10 if _is_double(dtype) else 4)
    a[:rows, :rows] = _hilbert(rows)
    return a


def _wilkinson(n):
    middle = abs(np.arange(n) - (n - 1) / 2) + (n == 1)
    return np.diag(middle) + np.eye(n, k=1) + np.eye(n, k=-1)


def _with_scales(items, dtype):
    top = 300 if _is_double(dtype) else 35
    scales = [10.0 ** (top * part) for part in (1, 0.5, 0.25, -0.25, -0.5, -1)]
    return items | {f"scaled {s:g}": s * items["random"] for s in scales}


def general(rng, m, n, dtype):
    k, big, small = min(m, n), max(m, n), _small(dtype)
    eye, ones = np.eye(big), np.ones((big, big))
    noise = rng.uniform(-1, 1, (big, big))
    items = {
        name: orthogonal(rng, m)[:, :k] * s @ orthogonal(rng, n)[:k]
        for name, s in _spectra(k, dtype).items()
    }
    a, half = items["random"], max(1, k // 2)
    kahan = eye - np.cos(1.2) * np.triu(ones, 1)
    items |= {f"normal {i}": rng.normal(size=(m, n)) for i in range(4)}
    items |= {
        "graded rows": np.geomspace(small, 1, m)[:, None] * a,
        "graded columns": a * np.geomspace(1, small, n),
        "tiny pivot": np.where(np.arange(m * n).reshape(m, n), a, 1e-20),
        "identity": eye,
        "diagonal": np.diag(rng.uniform(1, 3, big) * rng.choice([-1, 1], big)),
        "permutation": rng.permutation(eye),
        "triangular": np.triu(noise) / big + 2 * eye,
        "nearly triangular": np.triu(noise) / big + 2 * eye + 1e-9 * noise,
        "tridiagonal": np.triu(np.tril(noise, 1), -1) + eye,
        "Wilkinson": _wilkinson(big) + eye / 8,
        "Kahan": (np.sin(1.2) ** np.arange(big))[:, None] * kahan,
        "Hilbert in part": _invertible_hilbert(big, dtype),
        "Hilbert": _hilbert(big),
        "zero": 0 * eye,
        "rank one": ones,
        "half rank": rng.integers(-4, 5, (m, half)) @ rng.integers(-4, 5, (half, n)),
        "zero column": a * (np.arange(n) != n // 2),
    }
    return _with_scales({name: 1.0 * x[:m, :n] for name, x in items.items()}, dtype)


def _deceptive(rng, n, dtype):
    """The blocks on the diagonal look dominant, but these need pivoting."""
    items = {}
    for side in "row", "column", "both":
        a = np.eye(n) + rng.uniform(-0.2, 0.2, (n, n)) / n
        a[2:, 0] = rng.uniform(1, 2, len(a[2:])) * (side != "row")
        a[0, 2:] = rng.uniform(1, 2, len(a[2:])) * (side != "column")
        a[0, :2] *= _small(dtype)
        a[1:2, 0] *= _small(dtype)
        # Positive pivots then follow the tiny one.
        a[0, 2:] *= -1
        items[f"large first {side}"] = a
    return items


def invertible(rng, m, n, dtype):
    items = general(rng, m, n, dtype).items()
    noise = 1 + np.finfo(dtype).eps * rng.uniform(-4, 4, (n, n))
    nearly = {
        f"definite, {k}": a * noise for k, a in definite(rng, m, n, dtype).items()
    }
    return (
        {name: a for name, a in items if name not in SINGULAR}
        | nearly
        | _deceptive(rng, n, dtype)
        | {"dominant": np.eye(n) + rng.uniform(-1, 1, (n, n)) / n}
    )


def determinants(rng, m, n, dtype):
    top = 200 if _is_double(dtype) else 30
    there_and_back = np.diag(10.0 ** (top * np.sign((n - 1) / 2 - np.arange(n))))
    return general(rng, m, n, dtype) | {"overflows midway": there_and_back}


def definite(rng, _, n, dtype):
    spectra = _spectra(n, dtype).items()
    items = {name: (q := orthogonal(rng, n)) * s @ q.T for name, s in spectra}
    grades = np.geomspace(1e-8, 1, n)
    items |= {
        "graded": grades[:, None] * items["random"] * grades,
        "identity": np.eye(n),
        "diagonal": np.diag(rng.uniform(1, 3, n)),
        "tridiagonal": 2 * np.eye(n) - np.eye(n, k=-1),
        "Wilkinson": _wilkinson(n) + 2 * np.eye(n),
        "Hilbert in part": _invertible_hilbert(n, dtype),
    }
    return _with_scales({name: mirrored(a) for name, a in items.items()}, dtype)


def symmetric(rng, m, n, dtype):
    items = {name: mirrored(a) for name, a in general(rng, m, n, dtype).items()}
    q = orthogonal(rng, n)
    return (
        items
        | definite(rng, m, n, dtype)
        | {
            "plus and minus one": mirrored(q * (-1.0) ** np.arange(n) @ q.T),
            "zero diagonal": np.eye(n, k=1) + np.eye(n, k=-1),
            "permutation": np.eye(n)[::-1],
            "Wilkinson": _wilkinson(n),
        }
    )


def exponents(rng, _, n, dtype):
    g = rng.normal(size=(n, n))
    g /= np.linalg.norm(g, 2)
    q, rates = orthogonal(rng, n), rng.uniform(size=(n, n))
    norms = 0, 1e-300, 1e-30, 1e-8, 0.01, 0.2, 2, 5, 30
    items = {f"norm {s:g}": s * g for s in norms}
    items |= {f"skew {s:g}": s * (g - g.T) for s in (1, 100, 1e4)}
    items |= {f"nilpotent {s:g}": s * np.triu(g, 1) for s in (1, 100)}
    return items | {
        "random": g,
        "identity": np.eye(n),
        "diagonal": np.diag(np.linspace(-20, 20, n)),
        "symmetric": (100 if _is_double(dtype) else 30) * (g + g.T),
        "decaying": g - 40 * np.eye(n),
        "stiff": q * -np.geomspace(0.1, 1e3, n) @ q.T,
        "Markov": 100 * (rates - np.diag(rates.sum(1))),
        "Jordan": 5 * np.eye(n, k=1) - np.eye(n),
    }


def singular_integers(rng, n):
    """A matrix of small integers, one of whose rows or columns depends on the rest."""
    a = rng.integers(-4, 5, (n, n))
    weights = rng.integers(-2, 3, n - 1) if rng.integers(2) else np.arange(n - 1) == 0
    a[-1] = weights @ a[:-1]
    return 1.0 * rng.permutation(rng.permutation(a if rng.integers(2) else a.T), axis=1)
