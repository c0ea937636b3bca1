"""Times matlower beside its peers, checks every result, and writes a table and a plot."""

import argparse
import functools
import importlib
import os
import re
import zlib
from pathlib import Path

import numpy as np

from tests.benchmarks import (
    eigen_rows,
    factorization_rows,
    function_rows,
    graphics_rows,
    kernel_rows,
    program_rows,
    report,
    unchanged_rows,
)
from tests.benchmarks.factorization_rows import DIRECT, ITERATIVE
from tests.benchmarks.graphics_rows import DEPENDENT, INDEPENDENT
from tests.benchmarks.native import NATIVE
from tests.benchmarks.results import Row


def _from_python(function, *arguments):
    def cases(rng):
        # JAX sizes its thread pool by this as it is imported; the others use one core.
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
        module = importlib.import_module("tests.benchmarks.python_rows")
        return getattr(module, function)(rng, *arguments)

    return cases


STOCK, BEST, PEAK, PYTHON = (
    "stock LLVM",
    "the best peer",
    "measured peak",
    "NumPy, Numba, JAX",
)
ROWS = [
    (
        Row(
            "programs",
            "ten programs, `-O2 -march=native -ffp-contract=fast`",
            STOCK,
            3,
            1,
        ),
        program_rows.beside_stock(NATIVE),
    ),
    (
        Row("programs-O2", "the same, `-O2`", STOCK, 2, 0.95),
        program_rows.beside_stock(["-O2"]),
    ),
    (
        Row("programs-v3", "the same, `-O2 -march=x86-64-v3`", STOCK, 2, 0.95),
        program_rows.beside_stock(["-O2", "-march=x86-64-v3"]),
    ),
    (
        Row("more-programs", "fifteen more programs, `-march=native`", STOCK, 3, 1),
        program_rows.beside_stock(NATIVE, program_rows.FIFTEEN),
    ),
    (
        Row(
            "structured", "four with zeros or shared work, `-march=native`", STOCK, 3, 1
        ),
        program_rows.beside_stock(NATIVE, program_rows.STRUCTURED),
    ),
    (
        Row(
            "held-out",
            "five programs written after tuning, `-march=native`",
            STOCK,
            3,
            1,
        ),
        program_rows.beside_stock(NATIVE, program_rows.HELD_OUT),
    ),
    (
        Row(
            "unchanged",
            "plain C, C++, Fortran and CBLAS, `-march=native`",
            "-O2 or -O3",
            2,
            0.95,
        ),
        unchanged_rows.programs("-march=native"),
    ),
    (
        Row("unchanged-O2", "the same, for any x86-64", "-O2 or -O3", 1.5, 0.95),
        unchanged_rows.programs(),
    ),
    (
        Row(
            "arrays",
            "indexed.c at N=64, attention_head.c",
            "plain C arrays",
            0,
            1 / 1.5,
        ),
        program_rows.beside_plain_arrays,
    ),
    (
        Row("graphics", "2x2 to 4x4, by value too, `-march=native`", STOCK, 1.3, 1),
        graphics_rows.beside_stock(INDEPENDENT, NATIVE),
    ),
    (
        Row("graphics-O2", "the same, `-O2`", STOCK, 1.3, 1),
        graphics_rows.beside_stock(INDEPENDENT, ["-O2"]),
    ),
    (
        Row("chains", "dependent steps at 2x2 to 4x4, `-march=native`", STOCK, 0, 1),
        graphics_rows.beside_stock(DEPENDENT, NATIVE),
    ),
    (
        Row("chains-O2", "the same, `-O2`", STOCK, 0, 1),
        graphics_rows.beside_stock(DEPENDENT, ["-O2"]),
    ),
    (Row("compile", "compiling the ten programs", STOCK, 2), program_rows.compiling),
    (
        Row("compile-64", "compiling a 64x64 product", STOCK, 0, 30),
        program_rows.compiling_a_large_product,
    ),
    (
        Row("compile-256", "compiling the stress programs at N=256", "N=32", 0, 1 / 3),
        program_rows.compiling_as_sizes_grow,
    ),
    (
        Row("products", "one product, M, N, K of 2 to 128", BEST, 1.1, 0.85),
        kernel_rows.products,
    ),
    (
        Row(
            "products/any-order",
            "the same, where sums may be reordered",
            BEST,
            1.1,
            0.85,
        ),
        functools.partial(kernel_rows.products, any_order=True),
    ),
    (Row("squares", "square products of 32 to 512", PEAK, 0, 0.9), kernel_rows.squares),
    (
        Row("expressions", "five expressions, sizes 3 to 32", BEST, 1.3),
        kernel_rows.expressions,
    ),
    (
        Row("narrow", "int8 and bf16 products of 64 to 256", PEAK, 0, 0.8),
        kernel_rows.narrow_products,
    ),
    (
        Row(
            "loops",
            "transposes, element-wise chains, `m[i][j]`",
            "plain C loops",
            0,
            0.95,
        ),
        kernel_rows.loops,
    ),
    (
        Row(
            "factor-tiny",
            "Cholesky, solves, inverse and QR, n of 2 to 5",
            BEST,
            1.3,
            0.8,
        ),
        factorization_rows.row(DIRECT, [2, 3, 4, 5]),
    ),
    (
        Row("factor-small", "the same, n of 6 to 16", BEST, 2, 1.2),
        factorization_rows.row(DIRECT, [6, 8, 12, 16], [7, 9, 10, 11, 13, 14, 15]),
    ),
    (
        Row("factor-large", "the same, n of 24 to 64", BEST, 1.3, 0.9),
        factorization_rows.row(DIRECT, [24, 32, 64], range(25, 64, 2)),
    ),
    (
        Row("factor-iterative", "eigenproblem and SVD, n up to 12", BEST, 1.5, 1),
        factorization_rows.row(ITERATIVE, [2, 3, 4, 6, 12], [5, 7, 8, 9, 10, 11]),
    ),
    (
        Row("factor-loops", "all seven, on 1,000 matrices, n up to 16", BEST, 3.5, 1),
        factorization_rows.row(DIRECT + ITERATIVE, [3, 4, 6, 8, 12, 16], count=1000),
    ),
    (
        Row(
            "eigen",
            "Eigen's operations with the header, n of 3 to 32",
            "Eigen",
            2,
            0.95,
        ),
        eigen_rows.operations([3, 4, 6, 9, 16, 32]),
    ),
    (
        Row("eigen-programs", "Eigen programs with the header", "-O2 or -O3", 2, 0.95),
        eigen_rows.programs,
    ),
    (
        Row("first-call", "the first Python call", "JAX", 0, 1),
        _from_python("calls", None),
    ),
    (Row("call", "one Python call, n up to 16", PYTHON, 3), _from_python("calls", 0)),
    (Row("stacks-1k", "stacks of 1,000", PYTHON, 2.5), _from_python("calls", 1000)),
    (
        Row("stacks-100k", "stacks of 100,000", PYTHON, 0, 2),
        _from_python("calls", 100_000),
    ),
    (Row("stacks-solve", "1,000 linear systems", PYTHON, 2.5), _from_python("solves")),
    (
        Row("functions", "sin, log, erf and the like, on stacks", "NumPy, SciPy", 0, 1),
        function_rows.functions,
    ),
]


def parse_arguments():
    names = [row.name for row, _ in ROWS]
    parser = argparse.ArgumentParser("//tests/benchmarks", description=__doc__)
    parser.add_argument(
        "--seed", type=int, default=0, help="draws the shapes and the data"
    )
    parser.add_argument(
        "--rows",
        nargs="+",
        choices=names,
        default=names,
        metavar="ROW",
        help=", ".join(names),
    )
    parser.add_argument(
        "--out", default="benchmark-results", help="the folder to write to"
    )
    return parser.parse_args()


def main():
    arguments = parse_arguments()
    out = Path(os.environ["BUILD_WORKING_DIRECTORY"], arguments.out)
    out.mkdir(parents=True, exist_ok=True)
    cpu = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())[1]
    title, rows = f"{cpu}, seed {arguments.seed}", []
    for row, cases in ROWS:
        if row.name not in arguments.rows:
            continue
        print(f"{row.name}: {row.work}", flush=True)
        # A row's shapes don't depend on which other rows run, and its variants share them.
        stream = zlib.crc32(row.name.split("/")[0].encode())
        for case in cases(np.random.default_rng([arguments.seed, stream])):
            row.cases.append(case)
            (_, label), *cells = report.case_cells(case).items()
            print(
                f"  {label:32}", ", ".join(" ".join(cell) for cell in cells), flush=True
            )
        rows.append(row)
        sections = [f"# {title}\n", report.summary(rows), *map(report.details, rows)]
        (out / "results.md").write_text("\n".join(sections), encoding="utf-8")
    report.plot(rows, title, out / "results.png")
    print(f"\n{report.summary(rows)}\nWritten to {out}: results.md, results.png")


if __name__ == "__main__":
    main()
