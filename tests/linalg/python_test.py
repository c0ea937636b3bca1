"""How factorisations show in shapes, plans and remarks, and that they export."""

import ctypes

import numpy as np
import pytest
import scipy.linalg

import matlower as ml
from tests.linalg import matrices
from tests.support import tools

RNG = np.random.default_rng(0)
A = RNG.normal(size=(6, 6)) + 4 * np.eye(6)
B = RNG.normal(size=(6, 2))


@pytest.mark.parametrize("layout", ["column-major", "row-major"])
def test_shapes_flow_through_an_operation(layout):
    name = "@matlower.solve.f64.3x3x2" + ".row_major" * (layout == "row-major")
    module = ml.Module.parse(
        f"""declare {{<6 x double>, i32}} {name}(<9 x double>, <6 x double>)
        define <6 x double> @f(<9 x double> %a, <6 x double> %b) {{
          %all = call {{<6 x double>, i32}} {name}(<9 x double> %a, <6 x double> %b)
          %x = extractvalue {{<6 x double>, i32}} %all, 0
          %twice = fadd <6 x double> %x, %x
          ret <6 x double> %twice
        }}""",
        layout,
    )
    shapes = module.shapes()["f"]
    found = {key: (shapes[key].rows, shapes[key].cols) for key in ("a", "b", "twice")}
    assert found == {"a": (3, 3), "b": (3, 2), "twice": (3, 2)}


def test_the_plan_and_the_remarks_say_what_is_computed_and_how():
    def f(a, b):
        return np.linalg.solve(a, b) * np.linalg.det(a), np.linalg.svdvals(a)

    module = ml.jit(f).trace(A, B)
    (plan,) = module.plan().values()
    found = {each.operation: each for each in plan.factorizations}
    assert found.keys() == {"solve", "determinant", "svd"}
    assert (found["solve"].rows, found["solve"].right_sides) == (6, 2)
    assert found["svd"].expression == "s = svd of 6x6"
    assert sum("earlier operation" in each.method for each in found.values()) == 1
    assert "s = svd of 6x6\n      bidiagonal QR" in repr(plan)

    lowered = module.lower()
    assert any("s = svd of 6x6: bidiagonal QR" in r.message for r in lowered.remarks)
    assert "matlower.factorization" not in str(lowered)


@pytest.mark.parametrize("n", [3, 5, 8])
def test_a_pivot_that_inherits_its_noise_counts_as_zero(n):
    rng = np.random.default_rng(n)
    stack = np.array([matrices.singular_integers(rng, n) for _ in range(2000)])
    det = ml.jit(lambda a: np.linalg.det(a))
    assert np.count_nonzero([det(a) for a in stack]) <= 8


def test_an_exact_cancellation_is_not_noise():
    a = np.array([[1, 1, 0], [0, 1e-20, 1], [1, 1, 1]])
    np.testing.assert_allclose(ml.jit(lambda a: np.linalg.inv(a))(a), np.linalg.inv(a))


def test_an_exported_function_links_with_libc_and_libm_alone(tmp_path):
    def kernel(a, b):
        definite = a @ a.T
        parts = [
            scipy.linalg.cho_solve(scipy.linalg.cho_factor(definite), b),
            scipy.linalg.lu_solve(scipy.linalg.lu_factor(a), b),
            scipy.linalg.solve_triangular(a, b),
            np.linalg.solve(a, b) * np.linalg.slogdet(a)[1],
            np.linalg.inv(a) @ b,
            np.linalg.qr(b)[0] * np.linalg.eigvalsh(definite)[0],
            np.linalg.pinv(b).T,
            scipy.linalg.expm(a / 8) @ b,
        ]
        return np.stack(parts)

    code, _ = ml.jit(kernel).export(tmp_path / "kernel", A, B)
    library = tmp_path / "kernel.so"
    only = "-nodefaultlibs", "-Wl,--no-undefined", code, "-lm", "-lc"
    tools.run("clang", "-shared", *only, "-o", library)

    def run(a):
        out = np.zeros((8, 6, 2))
        pointers = (ctypes.c_void_p(x.ctypes.data) for x in (a, B, out))
        return ctypes.CDLL(library).kernel(*pointers), out

    status, out = run(A)
    assert status == 0
    np.testing.assert_allclose(out, kernel(A, B), atol=1e-11)
    assert run(np.zeros((6, 6)))[0] != 0
