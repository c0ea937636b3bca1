"""Each of Eigen's operations, with and without matlower/eigen.h, on both versions."""

import os
import re
from pathlib import Path

import numpy as np
import pytest

from tests.support import tools

HEADER = "-Icc/linalg/include", "-include", "matlower/eigen.h"
WARNINGS = "-Wall", "-Wextra", "-pedantic", "-Werror"
# Each version gets other flags. Eigen's own unrolling and AVX only slow the compiler.
FLAGS = {
    "3": ("-std=c++14", "-O1"),
    "5": ("-std=c++20", "-O1", "-march=native", "-DEIGEN_DONT_VECTORIZE"),
}
PRODUCT = """#include <Eigen/Dense>
using Square = Eigen::Matrix<double, 12, 12>;
int main(int count, char**) {
  Square a = Square::Constant(count), b = Square::Identity();
  a(0, 1) = 5;
  b = a * a.transpose() + b;
  return b(0, 2) != 16 || !(b * b.llt().solve(a)).isApprox(a);
}"""


def eigen(version):
    """The flag that finds it."""
    return f"-isystem{Path(os.environ[f'EIGEN{version}_CORE']).resolve().parents[1]}"


def results_of(folder, *objects):
    tools.run("clang++", *objects, "-o", folder / "program")
    lines = tools.run(folder / "program").splitlines()
    return [
        (name, float(tolerance), np.array(elements.split(), float))
        for name, tolerance, elements in (line.split("\t") for line in lines)
    ]


def differences(these, those):
    assert len(those) > 300
    found = []
    for (name, tolerance, ours), (other, _, theirs) in zip(these, those, strict=True):
        assert name == other
        error = tolerance * abs(np.nan_to_num(theirs)).max()
        if not np.allclose(ours, theirs, rtol=0, atol=error, equal_nan=True):
            found.append(f"{name} is {ours}, not {theirs}")
    return found


@pytest.mark.parametrize("version", FLAGS)
def test_the_header_changes_no_result_even_beside_code_without_it(version, tmp_path):
    ours, own, remarks = (tmp_path / x for x in ("ours.o", "own.o", "remarks.yaml"))
    common = "tests/eigen/cases.cpp", eigen(version), *FLAGS[version], "-c"
    common += *WARNINGS, "-Wno-deprecated-declarations", "-DEIGEN_UNROLLING_LIMIT=0"
    tools.run(
        "clang++", *common, "-O0", "-DSIDE=Own", "-DOTHER=Ours", "-o", own, seconds=900
    )
    tools.clang(
        *common,
        *HEADER,
        *("-DSIDE=Ours", "-DOTHER=Own", "-o", ours),
        f"-foptimization-record-file={remarks}",
        "-foptimization-record-passes=matlower",
        seconds=900,
    )
    taken = remarks.read_text(encoding="utf-8")
    for operation in (
        *("cholesky", "cholesky_solve", "triangular_solve", "lu", "inverse"),
        *("determinant", "qr", "eigh", "svd"),
    ):
        assert re.search(rf"\b{operation} of 6x6", taken), operation
        assert re.search(rf"\b{operation} of 9x9", taken), operation
    assert re.search(r"Name: +Product", taken)

    expected = results_of(tmp_path, own)
    # Where both files have a function, the linker keeps the first one's.
    for objects in [ours], [ours, own], [own, ours]:
        assert not differences(results_of(tmp_path, *objects), expected)


@pytest.mark.parametrize(
    "flags", ["-O0", "-O1 -fmatrix-memory-layout=row-major", "-O1 -ffast-math"]
)
def test_other_flags(flags, tmp_path):
    program = tmp_path / "program"
    arguments = *HEADER, eigen(5), *flags.split(), "-xc++", "-", "-o", program
    tools.clang(*arguments, compiler="clang++", stdin=PRODUCT)
    tools.run(program)


@pytest.mark.parametrize(
    "flags", ["-xc -fenable-matrix", "-xc++ -fenable-matrix -std=c++11", "-xc++"]
)
def test_the_header_is_empty_where_it_cannot_work(flags):
    text = tools.run("clang", *HEADER, *flags.split(), "-E", "-P", "-", stdin="")
    assert not text.strip()
