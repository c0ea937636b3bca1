"""Random C with unrolled trips of scalar calls gives the same with the plugin as without."""

import ctypes
import os
import random

import numpy as np

from tests.support import tools

# Each is smooth or exact, and keeps small numbers small, so rounding errors stay small too.
_FORMS = (
    *("sin({})", "cos({})", "tanh({})", "atan({})", "erf({})", "exp(-fabs({}))"),
    *("tan(0.5 * sin({}))", "log(1 + fabs({}))", "atan2({}, 1 + fabs({}))"),
    *("sinf({})", "hypot({}, {})", "sqrt(1 + fabs({}))", "({} + {}) / 2", "{} - {}"),
    *("{} * cos({})", "{} / (2 + sin({}))", "fmax({}, {})", "-({})"),
)
_SIZE = 16
_HEAD = """
#include <math.h>
typedef double Matrix __attribute__((matrix_type(4, 4)));
void touch(double* x) __attribute__((weak));
void touch(double* x) { x[1] = -x[2]; }
"""


def _expression(rng, leaves, depth):
    if depth == 0:
        return rng.choice(leaves)
    form = rng.choice(_FORMS)
    return form.format(
        *(
            f"({_expression(rng, leaves, rng.randrange(depth))})"
            for _ in range(form.count("{}"))
        )
    )


def _statement(rng, leaves):
    """For trip `@`. The variables hold arrays, and `x` may be `y`."""
    value = _expression(rng, leaves, rng.randint(1, 3))
    [kind] = rng.choices(
        (
            "u[@] = {};",
            "v[@] = {};",
            "y[@] = {};",
            "s = (s + ({})) / 2;",
            "m[@ % 4][@ / 4] = {};",
            "if (x[@] > 0) v[@] = {};",
            "if (__builtin_expect(x[@] + ({}) > 2.5, 0)) return @;",
            "touch(y); u[@] = {};",
        ),
        (5, 4, 2, 2, 2, 1, 1, 0.3),
    )
    return kind.format(value)


def _function(number):
    rng, lines = random.Random(number), []
    leaves = [
        "x[@]",
        "x[@]",
        "x[@ + 1]",
        "u[@]",
        "u[@]",
        "v[@]",
        "v[1]",
        "m[@ / 4][@ % 4]",
        "k",
        "0.75",
    ]
    for _ in range(rng.randint(1, 3)):
        trip = " ".join(
            _statement(rng, leaves + ["s"] * rng.randrange(2))
            for _ in range(rng.randint(1, 3))
        )
        lines += [
            trip.replace("@", str(i)) for i in range(rng.choice((2, 3, 4, 6, 11)))
        ]
        lines += ["m = m * m / 16;"] * (rng.random() < 0.3)
    body, restrict = "\n".join(lines), rng.choice(("", "restrict"))
    return (
        restrict,
        f"""
    int f{number}(double* {restrict} x, double* {restrict} y, double k, int trips) {{
      double u[{_SIZE}], v[{_SIZE}], s = k;
      for (int i = 0; i < {_SIZE}; i++) u[i] = x[i] / 2, v[i] = y[i];
      Matrix m = __builtin_matrix_column_major_load(x, 4, 4, 4);
      {"while (trips--)" * rng.randrange(2)} {{ {body} }}
      _Pragma("unroll") for (int i = 0; i < {_SIZE}; i++) y[i] += u[i] + v[i] + m[i % 4][i / 4] + s;
      return -1;
    }}""",
    )


def test_random_programs(tmp_path):
    count = int(os.environ.get("GATHER_PROGRAMS", "40"))
    restricts, functions = zip(*map(_function, range(count)), strict=True)
    source, record = tmp_path / "programs.c", tmp_path / "remarks.yaml"
    source.write_text(_HEAD + "\n".join(functions))
    flags = [
        "-march=native",
        "-fapprox-func",
        "-fno-math-errno",
        "-shared",
        "-fPIC",
        source,
        "-lm",
    ]
    tools.clang("-O0", *flags, "-o", tmp_path / "plain.so", plugin=False, seconds=600)
    remarks = [
        f"-foptimization-record-file={record}",
        "-foptimization-record-passes=matlower-gather",
    ]
    tools.clang(
        "-O2",
        "-fverify-intermediate-code",
        *flags,
        *remarks,
        "-o",
        tmp_path / "ours.so",
        seconds=600,
    )
    assert record.read_text().count("GatheredCalls") > 2 * count

    libraries = [ctypes.CDLL(tmp_path / name) for name in ("plain.so", "ours.so")]
    rng = np.random.default_rng(0)
    for number, restrict in enumerate(restricts):
        for offset in (_SIZE,) if restrict else (0, 1, _SIZE):
            start, outcomes = rng.uniform(-1, 1, 2 * _SIZE), []
            for library in libraries:
                data = start.copy()
                x, y = (ctypes.c_void_p(data[i:].ctypes.data) for i in (0, offset))
                status = library[f"f{number}"](x, y, ctypes.c_double(0.3), 2)
                outcomes.append([status, *data])
            np.testing.assert_allclose(*outcomes, 1e-4, 1e-4, err_msg=functions[number])
