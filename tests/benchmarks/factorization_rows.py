"""Factorisations from C++, beside Eigen, BLASFEO, OpenBLAS and plain loops."""

import ctypes
import functools
import re
import zlib
from pathlib import Path

import numpy as np

from tests.benchmarks import timing
from tests.benchmarks.contenders import LINK_PEERS
from tests.benchmarks.native import PEERS, library
from tests.benchmarks.results import OURS, Case

SOURCES = Path("tests/benchmarks/factorizations")
INCLUDE = Path("cc/linalg/include")
DIRECT = "cholesky", "cholesky_solve", "solve", "inverse", "qr"
ITERATIVE = "eigh", "svd"
FLAGS = ["-O3", "-march=native", "-ffp-contract=fast", "-fno-math-errno", "-DNDEBUG"]
# A lone call draws on this many bytes of matrices, so that no predictor can learn
# all their pivots.
POOL_BYTES = 128 << 10
PANEL = 4


@functools.cache
def built(source, n, *flags, plugin=False):
    """The library, and the names of the kernels that it may have."""
    text = (SOURCES / source).read_text()
    # The headers are part of what decides a build.
    headers = [SOURCES / "kernel.h", *sorted(INCLUDE.rglob("*.h")) * plugin]
    seen = "".join(f"\n// {zlib.crc32(path.read_bytes())}" for path in headers)
    flags = [*FLAGS, "-std=c++20", "-I.", f"-DORDER={n}", *flags]
    return library(text + seen, flags, plugin, "c++"), set(
        re.findall(r"__[a-z_]+\b", text)
    )


def _libraries(operation, n):
    eigen = [f"-I{PEERS}/include/eigen3", *["-DITERATIVE"] * (operation in ITERATIVE)]
    yield OURS, built("matlower.cpp", n, f"-I{INCLUDE}", plugin=True)
    yield "Eigen", built("eigen.cpp", n, *eigen)
    yield "OpenBLAS", built("lapack.cpp", n, *LINK_PEERS, "-lopenblas")
    if operation in DIRECT:
        yield "BLASFEO", built("blasfeo.cpp", n, *LINK_PEERS, "-lblasfeo")
        yield "plain loops", built("plain.cpp", n)


def _inputs(rng, operation, n, count):
    a, b = rng.normal(size=(2, count, n, n))
    if operation in ("cholesky", "cholesky_solve", "eigh"):
        a = a @ a.mT + np.eye(n)
    return a, b[..., :1] if operation == "solve" else b


def _to_panels(x):
    n = x.shape[-1]
    padded = np.pad(x, [(0, 0), (0, -n % PANEL), (0, -n % PANEL)])
    return padded.reshape(len(x), -1, PANEL, padded.shape[-1]).mT


def _from_panels(out, n):
    size = n + -n % PANEL
    panels = out[:, : size * size].reshape(len(out), -1, size, PANEL)
    return panels.mT.reshape(-1, size, size)[:, :n, :n]


def _residual(operation, a, b, x, rest):
    """`x` is the first matrix of each result, and `rest` the elements after it."""
    n, eye = a.shape[-1], np.eye(a.shape[-1])
    if operation == "svd":
        v, scaled = (
            rest[:, : n * n].reshape(-1, n, n),
            x * rest[:, None, n * n : n * n + n],
        )
        return min(abs(scaled @ other - a).max() for other in (v, v.mT))
    return abs(
        {
            "cholesky": lambda: np.tril(x) @ np.tril(x).mT - a,
            "cholesky_solve": lambda: a @ x - b,
            "solve": lambda: a @ x - b,
            "inverse": lambda: a @ x - eye,
            "qr": lambda: np.triu(x).mT @ np.triu(x) - a.mT @ a,
            "eigh": lambda: x * rest[:, None, :n] @ x.mT - a,
        }[operation]()
    ).max()


class _Contender:
    """One kernel, with the operands in its own layout."""

    def __init__(self, operation, a, b, in_panels, is_turned):
        self.operation, self.a, self.b = operation, a, b
        self.in_panels, self.is_turned = in_panels, is_turned
        n = a.shape[-1]
        lay_out = _to_panels if in_panels else np.matrix_transpose
        left = a.mT if is_turned else a
        right = b if operation == "solve" else lay_out(b.mT if is_turned else b)
        self.operands = [
            timing.aligned(x.reshape(len(a), -1)) for x in (lay_out(left), right)
        ]
        square = self.operands[0].shape[1]
        extra = {"qr": n, "eigh": n, "svd": square + n}.get(operation, 0) * (
            not in_panels
        )
        self.out = timing.aligned(
            np.zeros((len(a), n if operation == "solve" else square + extra))
        )

    def repeater(self, kernel, is_loop=False, overwrites=False):
        arrays = self.out, *self.operands
        pointers = [x.ctypes.data_as(ctypes.c_void_p) for x in arrays]
        steps = [0 if overwrites and x is self.out else x.shape[1] for x in arrays]
        numbers = map(ctypes.c_long, [len(self.a), *steps])
        sweep = sweeps().sweep_loop if is_loop else sweeps().sweep
        arguments = kernel, *pointers, *numbers
        return lambda times: sweep(ctypes.c_long(times), *arguments)

    def is_right(self):
        n = self.a.shape[-1]
        if self.operation == "solve":
            x = self.out[..., None]
        elif self.in_panels:
            x = _from_panels(self.out, n)
        else:
            x = self.out[:, : n * n].reshape(-1, n, n).mT
        x = x.mT if self.is_turned else x
        return _residual(self.operation, self.a, self.b, x, self.out[:, n * n :]) < 1e-6


@functools.cache
def sweeps():
    return library((SOURCES / "sweep.c").read_text(), ["-O2"])


def measure(rng, operation, n, count=None):
    """One call for each matrix of a pool, or one loop over `count` matrices."""
    items = count or int(np.clip(POOL_BYTES // (8 * n * n), 4, 2048))
    a, b = _inputs(rng, operation, n, items)
    repeaters = {}
    for peer, (code, variants) in _libraries(operation, n):
        for variant in ["", *sorted(variants)]:
            if not hasattr(code, name := operation + variant):
                continue
            contender = _Contender(
                operation, a, b, peer == "BLASFEO", "turned" in variant
            )
            is_loop = count is not None and hasattr(code, f"{name}_loop")
            kernel = code[f"{name}_loop" if is_loop else name]
            contender.repeater(kernel, is_loop)(1)
            if not contender.is_right():
                complaint = f"{peer}'s {name} at n={n} gave a wrong result"
                # BLASFEO's LQ does at some odd sizes, and its QR is still timed.
                if peer == OURS or not variant:
                    raise SystemExit(complaint)
                print(f"  {complaint}, and is left out")
                continue
            repeaters[f"{peer}: {variant}"] = contender.repeater(
                kernel, is_loop, count is None
            )
    times = timing.best_of_variants(timing.race(repeaters))
    return Case(f"{operation}, n={n}", {who: ns / items for who, ns in times.items()})


def row(operations, sizes, others=(), count=None):
    """Each operation at `sizes`, and at two of `others` that the seed draws."""

    def cases(rng):
        drawn = rng.choice(others, 2, replace=False).tolist() if others else []
        for operation in operations:
            for n in sorted([*sizes, *drawn]):
                yield measure(rng, operation, n, count)

    return cases
