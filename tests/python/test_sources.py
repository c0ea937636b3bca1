"""Source files and traced functions keep their lines, names and orientation."""

import pickle
import sys

import numpy as np
import pytest
from samples import CPLUSPLUS, LOOPS, ZIGZAG, product, require

import matlower as ml
from matlower.cli import main

CPU = "x86-64-v3"
needs_columns = pytest.mark.skipif(
    sys.version_info < (3, 11), reason="code objects have no columns"
)

FORTRAN = """
module nav
contains
  subroutine scale(x, y)
    real(8) :: x(6), y(6)
    y = FACTOR * x
  end subroutine
end module
"""


@pytest.fixture
def nav(tmp_path):
    (tmp_path / "nav.cc").write_text(CPLUSPLUS)
    return tmp_path / "nav.cc"


def predict(F, P, Q):
    FP = F @ P
    return FP @ F.T + Q


def plan_of(function, *arguments, cpu=CPU, **options):
    (plan,) = ml.jit(function, **options).trace(*arguments).plan(cpu).values()
    return plan


@needs_columns
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize(("m", "n"), [(15, 20), (3, 40), (40, 3)])
@pytest.mark.parametrize("cpu", [CPU, "znver4", "neoverse-v2"])
def test_a_plan_reads_as_the_python_does(m, n, order, cpu):
    F = np.ones((m, n), order=order)
    first, second = plan_of(predict, F, np.eye(n), np.eye(m), cpu=cpu).products
    assert first.expression == f"FP[{m}x{n}] = F[{m}x{n}] @ P[{n}x{n}]"
    assert second.expression.endswith(f"= FP[{m}x{n}] @ F.T[{n}x{m}] + Q[{m}x{m}]")
    assert (first.m, first.k, first.n) == (m, n, n)
    assert first.block[0] <= m and first.block[1] <= n
    assert "sum += F[i, k] * P[k, j]" in first.loop_nest
    start = predict.__code__.co_firstlineno
    assert (first.line, second.line) == (start + 1, start + 2)


@needs_columns
def test_names_in_loops_and_branches():
    def follow(A, x, zs):
        for z in zs:
            x, y = A @ x, z * 2
            if y[0] > 0:
                x += y
        return x

    plan = plan_of(follow, np.eye(5), np.ones(5), np.ones((99, 5)))
    (step,) = plan.products
    assert step.expression.startswith(
        "x.4[5x1] = select((y[0] > 0), x.2 + y[5x1], x.2)"
    )
    assert ", where x.2 = A[5x5] @ x.1[5x1]" in step.expression
    assert any(step.expression.startswith("y[5] = zs[5] * ") for step in plan.steps)


@pytest.mark.parametrize("dtype", [np.float32, np.int32])
@pytest.mark.parametrize("size", [4, 70])
def test_a_maximum_is_not_written_as_its_selects(dtype, size):
    def clip(X, W, top):
        return np.minimum(np.maximum(X @ W, 0), top)

    (step,) = plan_of(clip, *np.ones((3, size, size), dtype)).products
    assert step.loop_nest.endswith("out[i, j] = min(max(sum, 0), top[i, j])")


def test_a_plan_says_that_a_loop_has_an_item_in_each_lane():
    @ml.jit(signature="(2,3),(3)->()")
    def length(A, x):
        return np.sqrt(((A @ x) ** 2).sum())

    plans = length.trace(np.ones((99, 2, 3)), np.ones((99, 3))).plan(CPU)
    assert "the loop does 4 items at once" in repr(plans)


def test_a_traced_module_computes_what_the_call_does():
    F, P, Q = np.random.default_rng(0).random((3, 7, 7))
    module = pickle.loads(pickle.dumps(ml.jit(predict).trace(F, P, Q)))
    assert "def predict" in module.sources[predict.__code__.co_filename]
    out = np.empty((7, 7))
    module.compile()["predict"](F, P, Q, out)
    np.testing.assert_allclose(out, predict(F, P, Q))
    assert ".loc" not in module.assembly()


def test_a_function_with_no_source_still_has_a_plan():
    function = eval("lambda A, B: A @ B")
    (step,) = plan_of(function, np.ones((2, 30)), np.ones((30, 9))).products
    assert step.expression.endswith("= A[2x30] @ B[30x9]")


def test_shapes_of_a_traced_function():
    module = ml.jit(predict).trace(np.ones((2, 3)), np.eye(3), np.eye(2))
    assert tuple(module.shapes()["predict"]["F.loaded"])[:2] == (2, 3)


def test_a_row_major_module_is_planned_as_it_is_written():
    module = ml.Module.parse(product(5, 12, 40), "row-major")
    (step,) = module.plan(CPU)["kernel"].products
    assert step.expression == "*out[5x40] = *pa[5x12] @ *pb[12x40]"
    assert (step.m, step.n) == (5, 40)
    assert step.loop_nest.startswith("for j in 40 columns")


def test_a_loop_nest():
    module = ml.Module.parse(product(40, 12, 22))
    module = module.force(module.plan(CPU)["kernel"].products[0], "16x5 loop", cpu=CPU)
    (step,) = module.plan(CPU)["kernel"].products
    code = [line.partition("#")[0].rstrip() for line in step.loop_nest.splitlines()]
    assert code == [
        "for i in 40 rows, 16 at a time:",
        "  for j in 22 columns, 5 at a time:",
        "    sum = 0",
        "    for k in 12 terms:",
        "      sum += pa[i, k] * pb[k, j]",
        "    out[i, j] = sum",
    ]
    for comment in ("the last has 8", "the last has 2", "10 registers of 8 lanes"):
        assert comment in step.loop_nest


def test_advice_names_the_fronts_own_switch(nav):
    def notes(module):
        (plan,) = module.plan(CPU).values()
        return " ".join(note for step in plan.steps for note in step.notes)

    strict = ml.jit(predict, math="strict").trace(*np.ones((3, 9, 9)))
    assert notes(strict).startswith('no FMA without math="blas"')
    from_clang = notes(ml.Module.load(nav, flags="-DN=15"))
    assert "-ffp-contract=fast" in from_clang and "restrict" in from_clang
    from_ir = notes(ml.Module.parse(product(30, 30, 30)))
    assert "allow-contract" in from_ir and "noalias" in from_ir


def test_advice_for_pythons_own_loops():
    def multiply(A, B):
        C = np.zeros((20, 24))
        for i in range(20):
            for j in range(24):
                for k in range(30):
                    C[i, j] += A[i, k] * B[k, j]
        return C

    operands = np.ones((20, 30)), np.ones((30, 24))
    (step,) = plan_of(multiply, *operands).products
    assert "A[20x30] @ B[30x24]" in step.expression
    assert step.notes[0].endswith('math="fast" for loops')
    assert plan_of(multiply, *operands, math="fast").products[0].kernel == "fma"


def test_no_advice_where_the_planner_prefers_separate_adds():
    def walk(F, x, zs):
        for z in zs:
            x = F @ x + z
        return x

    arguments = np.ones((4, 4)), np.ones(4), np.ones((99, 4))
    assert plan_of(walk, *arguments, cpu="znver5").products[0].notes == ()


def test_cplusplus(nav):
    module = ml.Module.load(nav, flags=["-DN=15", "-march=haswell"])
    plan = module.plan()["nav::predict"]
    assert str(plan).startswith("plan for @nav::predict: AVX2")
    assert plan.products[0].expression == "AB[15x15] = *F[15x15] @ *P[15x15]"
    assert str(module.lower().remarks[-1]).startswith("@nav::predict:")

    F, P, Q = map(np.asfortranarray, np.random.default_rng(0).random((3, 15, 15)))
    expected = predict(F, P, Q)
    module.compile("native")["nav::predict"](P, F, Q)
    np.testing.assert_allclose(P, expected)


def test_plain_loops_are_planned_as_they_are_written(tmp_path):
    (tmp_path / "loops.c").write_text(LOOPS)
    module = ml.Module.load(tmp_path / "loops.c")
    assert [step.expression for step in module.plan(CPU)["spread"].products] == [
        "fp[9x12] = model->f[9x12] @ model->state.p[12x12]",
        "out[9x9] = fp[9x12] @ model->f[9x12]^T",
        "y[9x1] = model->f[9x12] @ model->state.x[12x1]",
    ]
    assert not module.plan(CPU, no_raise=True)

    model, out, y = np.arange(264.0), np.empty((9, 9)), np.empty(9)
    module.compile()["spread"](out, y, model)
    f, x, p = model[:108].reshape(9, 12), model[108:120], model[120:].reshape(12, 12)
    np.testing.assert_array_equal(out, f @ p @ f.T)
    np.testing.assert_array_equal(y, f @ x)


def test_matrix_types_have_their_short_loops_unrolled(tmp_path):
    (tmp_path / "trace.c").write_text("""
    typedef double Matrix __attribute__((matrix_type(9, 9)));
    void grow(Matrix* P) {
      for (int i = 0; i < 9; i++) (*P)[i][i] += 1;
    }""")
    assert " phi " not in str(ml.Module.load(tmp_path / "trace.c"))


@needs_columns
def test_a_solve_has_the_names_of_the_source():
    def gain(S, HP, y):
        K = np.linalg.solve(S, HP).T
        return K @ y

    plan = plan_of(gain, np.eye(7), np.ones((7, 20)), np.ones(7))
    assert plan.factorizations[0].expression.startswith("K.T = solve of 7x7")
    assert plan.products[-1].expression.endswith("= K[20x7] @ y[7x1]")


def test_fortran(tmp_path, monkeypatch):
    require("flang-22")
    monkeypatch.chdir(tmp_path)
    (tmp_path / "nav.F90").write_text(FORTRAN)
    module = ml.Module.load("nav.F90", flags="-DFACTOR=3")
    assert [path.name for path in tmp_path.iterdir()] == ["nav.F90"]
    x, y = np.arange(6.0), np.empty(6)
    module.compile()["scale"](x, y)
    assert (y == 3 * x).all()
    assert str(ml.explore(module, CPU)).startswith("@scale on")


def test_the_command_line(nav, capsys):
    assert main(["plan", str(nav), "--cpu", CPU, "--", "-DN=6"]) == 0
    assert "AB[6x6] = *F[6x6] @ *P[6x6]" in capsys.readouterr().out
    page = nav.with_suffix(".html")
    command = ["explore", str(nav), "--compare", str(nav), "-o", str(page)]
    assert main([*command, "--", "-DN=2"]) == 0
    assert "(second)" in page.read_text()
    assert main(["plan", str(nav)]) == 1
    assert "nav.cc:2:" in capsys.readouterr().err


def test_loop_nests_on_the_command_line(nav, capsys):
    assert main(["plan", "--loops", "--cpu", CPU, str(nav), "--", "-DN=15"]) == 0
    printed = capsys.readouterr().out
    assert "    sum += F[i, k] * P[k, j]" in printed
    assert printed.count("of the peak") == 2


def test_a_source_file_that_cannot_be_loaded(nav, tmp_path, monkeypatch):
    with pytest.raises(ml.ParseError, match="undeclared identifier 'N'"):
        ml.Module.load(nav)
    with pytest.raises(ml.FileError, match=r"cannot run .*absent"):
        ml.Module.load(nav, compiler=tmp_path / "absent")
    with pytest.raises(ml.InvalidValueError, match="cannot split the flags"):
        ml.Module.load(nav, flags="-DN='4")
    with pytest.raises(ml.InvalidTypeError, match="flags must be"):
        ml.Module.load(nav, flags=[4])
    (tmp_path / "in.ll").write_text(product())
    with pytest.raises(ml.InvalidValueError, match="takes no flags"):
        ml.Module.load(tmp_path / "in.ll", flags="-O3")
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(ml.FileError, match=r"no clang\+\+ on the PATH"):
        ml.Module.load(nav)


@pytest.mark.parametrize("layout", ["column-major", "row-major"])
def test_llvms_passes_keep_the_layout(layout):
    module = ml.Module.parse(product(2, 3, 4), layout).run("lower-matrix-intrinsics")
    assert "call " not in str(module)
    order = "C" if layout == "row-major" else "F"
    a, b, out = (
        np.arange(m * n, dtype=np.float32).reshape(m, n, order=order)
        for m, n in [(2, 3), (3, 4), (2, 4)]
    )
    module.compile()["kernel"](a, b, out)
    assert (out == a @ b).all()


def test_a_function_as_a_stage():
    seen = []

    def look(module):
        seen.append(
            (module.cpu, "matrix.transpose(" in str(module).replace(".v6f32", ""))
        )
        return module

    result = ml.Module.parse(ZIGZAG).run(look, "transposes", "dce", look, cpu=CPU)
    assert seen == [(CPU, True), (CPU, False)]
    assert [remark.name for remark in result.remarks] == ["Cancelled"]


def test_wrong_stages():
    module = ml.Module.parse(ZIGZAG)
    with pytest.raises(ml.InvalidValueError, match=r"(?s)'transposes'\?.*LLVM"):
        module.run("transpose")
    with pytest.raises(ml.InvalidValueError, match=r"^unknown CPU"):
        module.run("dce", cpu="abacus")
    with pytest.raises(ml.InvalidTypeError, match="stage str returned a str"):
        module.run(str)
    with pytest.raises(ml.InvalidTypeError, match="must be a str, not int"):
        module.run(3)
