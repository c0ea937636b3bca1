"""Eigen's operations with matlower/eigen.h, beside the same source without it."""

import ctypes
import re
import tempfile
from pathlib import Path

import numpy as np

from tests.benchmarks import factorization_rows, program_rows, timing
from tests.benchmarks.factorization_rows import INCLUDE, POOL_BYTES, SOURCES
from tests.benchmarks.native import PEERS
from tests.benchmarks.results import OURS, Case
from tests.support.tools import clang

SOURCE = "eigen_operations.cpp"
PROGRAMS = Path("tests/eigen/programs")
HEADER = f"-I{INCLUDE}", "-include", "matlower/eigen.h"


def _measure(name, libraries, a, b):
    repeaters, results = {}, {}
    step = ctypes.c_long(a[0].size)
    for who, code in libraries.items():
        out = results[who] = timing.aligned(np.zeros_like(a))
        pointers = [x.ctypes.data_as(ctypes.c_void_p) for x in (out, a, b)]
        arguments = code[name], *pointers, ctypes.c_long(len(a))

        def repeat(sweeps, out_step=0, arguments=arguments):
            factorization_rows.sweeps().sweep(
                ctypes.c_long(sweeps), *arguments, ctypes.c_long(out_step), step, step
            )

        repeat(1, step.value)
        repeaters[who] = repeat
    sizes = abs(results["Eigen"]).max((1, 2), keepdims=True)
    if not (abs(results[OURS] - results["Eigen"]) <= 1e-6 * sizes).all():
        raise SystemExit(f"{name} at n={a.shape[-1]} differs from Eigen's own")
    return {who: ns / len(a) for who, ns in timing.race(repeaters).items()}


def operations(sizes):
    def cases(rng):
        names = re.findall(r"^OPERATION\((\w+)\)", (SOURCES / SOURCE).read_text(), re.M)
        for n in sizes:
            flags = SOURCE, n, f"-I{PEERS}/include/eigen3"
            libraries = {
                OURS: factorization_rows.built(*flags, *HEADER, plugin=True)[0],
                "Eigen": factorization_rows.built(*flags)[0],
            }
            count = int(np.clip(POOL_BYTES // (8 * n * n), 4, 2048))
            root, b = rng.normal(size=(2, count, n, n))
            a, b = timing.aligned(root @ root.mT + np.eye(n)), timing.aligned(b)
            for name in names:
                yield Case(f"{name}, n={n}", _measure(name, libraries, a, b))

    return cases


def programs(rng):
    flags = "-march=native", "-DNDEBUG", "-w", f"-I{PEERS}/include/eigen3"
    builds = {OURS: ["-O2", *HEADER], "-O2": ["-O2"], "-O3": ["-O3"]}
    for source in sorted(PROGRAMS.glob("*.cpp")):
        with tempfile.TemporaryDirectory() as scratch:
            built = {who: Path(scratch, who) for who in builds}
            for who, program in built.items():
                arguments = source, *flags, *builds[who], "-o", program
                clang(*arguments, plugin=who == OURS, compiler="clang++", seconds=900)
            yield Case(source.stem, program_rows.race(built))
