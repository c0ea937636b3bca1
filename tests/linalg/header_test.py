"""matlower/linalg.h, from C and C++, with clang's flags and with mistakes."""

import re

import pytest

from tests.support import tools

INCLUDE = "-Icc/linalg/include"
WARNINGS = ["-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]


@pytest.mark.parametrize(
    "flags",
    [
        "-O0 -DREAL=double -DSIZE=3 -std=c99",
        "-O0 -DREAL=float -DSIZE=9 -g -march=native -xc++ -std=c++17",
        "-O2 -DREAL=double -DSIZE=6 -g -march=native -xc++",
        "-O1 -DREAL=float -DSIZE=4 -fmatrix-memory-layout=row-major",
        "-O1 -DREAL=double -DSIZE=2 -frounding-math -march=native",
    ],
)
def test_every_macro(flags, tmp_path):
    program, source = tmp_path / "program", "tests/linalg/every_macro.c"
    tools.clang(INCLUDE, *WARNINGS, *flags.split(), source, "-lm", "-o", program)
    assert tools.run(program) == ""


def compile_function(body, *flags, plugin=True):
    source = f"""#include "matlower/linalg.h"
        typedef ML_MATRIX(double, 3, 3) Square;
        double a[3][3], tall[4][3], x[3], y[4], (*rows)[3], *pointers[3];
        float narrow[3];
        int whole[3][3], option;
        const double fixed[3];
        Square m;
        void f(void) {{ {body}; }}"""
    arguments = INCLUDE, *flags, "-S", "-o-", "-xc", "-"
    return tools.clang(*arguments, stdin=source, plugin=plugin)


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("ml_solve(x, a, y)", "<stdin>:8: solve of 3x3 for 1 right-hand side needs its B to be 3x1, not 4x1"),
        ("ml_inverse(a, tall)", "inverse needs a square matrix, not one of 4x3"),
        ("ml_qr(a, a, tall)", "qr of 4x3 needs its Q to be 4x3, not 3x3"),
        ("ml_svdvals(x, rows)", "a pointer doesn't say how many"),
        ("ml_inverse(a, a, ML_UPPER)", "inverse does not take the option 'upper'"),
        ("ml_inverse(a, a, option)", "not an integer constant expression"),
        ("ml_solve(x, a, narrow)", "the arguments must have one element type"),
        ("ml_det(whole)", "the elements must be floats or doubles"),
        ("ml_solve(fixed, a, x)", "a result must not be const"),
        ("ml_det(pointers)", "an array of pointers is not a matrix"),
        ("ml_lu(a, x, a)", "the pivots must be an array of int"),
        ("ml_matrix(Square, 1, 2)", "ml_matrix needs one value for each element"),
        ("ml_load(Square, tall)", "the array must have the matrix's shape"),
        ("ml_dot(x, y)", "ml_dot needs two vectors of one length"),
        ("ml_norm(rows)", "a pointer has no length"),
        ("matlower_linalg_call(0, 0, 0, 8)", "is malformed"),
    ],
)  # fmt: skip
def test_a_mistake_is_named(body, message):
    with pytest.raises(tools.ToolError, match=re.escape(message)):
        compile_function(body)


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_missing_plugin_is_named(level):
    with pytest.raises(tools.ToolError, match="plugin is missing.*matlower --cflags"):
        compile_function("ml_inverse(m, m)", level, plugin=False)
    assert "f:" in compile_function("m = ml_identity(Square)", level, plugin=False)


def test_only_hosted_code_takes_large_scratch_memory_from_the_heap():
    body = "static double big[200][200]; ml_inverse(big, big)"
    assert "malloc" in compile_function(body, "-O2")
    assert "malloc" not in compile_function(body, "-O2", "-ffreestanding")
    assert "malloc" not in compile_function(body.replace("200", "64"), "-O2")
