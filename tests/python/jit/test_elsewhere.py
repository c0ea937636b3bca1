"""Jitted functions in other processes, and exported to C."""

import copy
import dataclasses
import multiprocessing
import pickle
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import matlower as ml

RNG = np.random.default_rng(3)
F, STACK = RNG.normal(size=(3, 3)), RNG.normal(size=(40, 3, 3))


@ml.jit(math="strict")
def predict(f, p, dt):
    return f @ p @ f.T * (1 / dt)


def test_a_module_level_function_pickles_by_name():
    assert pickle.loads(pickle.dumps(predict)) is predict


def test_a_closure_pickles_with_its_captures_and_options():
    w = F.copy()
    jitted = ml.jit(lambda v: w @ v, signature="(n)->(n)", threads=1)
    jitted(STACK)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        np.testing.assert_allclose(pool.apply(jitted, (STACK,)), STACK @ w.T)


def test_a_scripts_function_runs_on_a_dask_cluster(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        textwrap.dedent("""
            import dask.array, distributed, numpy as np, matlower as ml

            if __name__ == "__main__":
                F = np.arange(9.0).reshape(3, 3)

                @ml.jit(threads=1)
                def predict(P):
                    return F @ P @ F.T

                P = np.arange(900.0).reshape(100, 3, 3)
                blocks = dask.array.from_array(P, chunks=(25, 3, 3))
                with distributed.Client(n_workers=1, host="127.0.0.1", dashboard_address=None):
                    result = dask.array.map_blocks(predict, blocks, dtype=P.dtype).compute()
                assert (result == F @ P @ F.T).all()
        """)
    )
    subprocess.run([sys.executable, script], check=True, timeout=200)


def test_an_exported_function_runs_from_c(tmp_path):
    code, header = predict.export(tmp_path / "one.o", F, F, 0.5)
    gain = 3.0
    ml.jit(lambda p: p.sum(0) * gain, stacks=True).export(
        tmp_path / "many", STACK, name="sums", cpu="x86-64"
    )
    assert (
        "int32_t predict(const double* f, const double* p, double dt, double* out)"
        in (header.read_text())
    )
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "one.h"
        #include "many.h"
        int main(void) {
          double f[9], p[18], s[6];
          for (int i = 0; i < 18; ++i) p[i] = i, f[i % 9] = i % 9 - 4;
          if (predict(f, p, 0.0, p) != 1 || predict(f, p, 0.5, p) != 0) return 1;
          sums(2, p, s);
          for (int i = 0; i < 6; ++i) printf("%f ", s[i]);
        }
    """)
    command = [
        "clang",
        "-Wall",
        "-Werror",
        "main.c",
        code,
        "many.o",
        "-lm",
        "-o",
        "main",
    ]
    subprocess.run(command, cwd=tmp_path, check=True)
    printed = subprocess.check_output(tmp_path / "main").split()
    f, p = np.arange(9.0).reshape(3, 3) - 4, np.arange(18.0).reshape(2, 3, 3)
    p[0] = f @ p[0] @ f.T * 2
    np.testing.assert_array_equal(list(map(float, printed)), p.sum(1).ravel() * 3)


def test_a_failed_export_writes_nothing(tmp_path):
    with pytest.raises(ml.Error, match="give name="):
        ml.jit(lambda a: a).export(tmp_path / "f", F)
    with pytest.raises(ml.Error, match="no-such-cpu"):
        predict.export(tmp_path / "f", F, F, 0.5, cpu="no-such-cpu")
    assert not list(tmp_path.iterdir())


def test_the_trace_is_an_ordinary_module():
    traced = predict.trace(F, F, 0.5)
    assert "llvm.matrix.multiply" in str(traced)
    assert "call <9 x double> @llvm.matrix" not in str(traced.lower())
    out = np.empty((3, 3))
    assert traced.compile()["predict"](F, STACK[0], 0.5, out) == 0
    np.testing.assert_array_equal(out, predict(F, STACK[0], 0.5))


@dataclasses.dataclass
class Holder:
    gain: float

    def __post_init__(self):
        self.step = ml.jit(self.plain)

    def plain(self, x):
        return self.gain * x


@pytest.mark.parametrize(
    "duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_a_copy_of_an_object_has_a_jitted_method_of_its_own(duplicate):
    original = Holder(2.0)
    assert original.step(np.ones(1)) == 2
    other = duplicate(original)
    other.gain = 3.0
    assert (original.step(np.ones(1)), other.step(np.ones(1))) == (2, 3)


def test_a_copy_of_a_function_is_the_function():
    jitted = ml.jit(lambda x: x)
    assert copy.copy(jitted) is jitted and copy.deepcopy([jitted])[0] is jitted


SETTING = 1.0


def set_setting(value):
    global SETTING
    SETTING = value


@ml.jit
def with_setting(x):
    return SETTING * x


def test_a_pools_initializer_is_seen():
    with multiprocessing.get_context("fork").Pool(1, set_setting, (5.0,)) as pool:
        assert pool.map(with_setting, [np.ones(1)]) == [5]


def test_an_exported_header_compiles_whatever_the_names(tmp_path):
    def named(linux, NAN, int, out):
        return linux + NAN + int + out

    _, header = ml.jit(lambda linux, NAN, int: named(linux, NAN, int, 1)).export(
        tmp_path / "kernel", *np.ones((3, 2)), name="kernel"
    )
    for language in ("c", "c++"):
        subprocess.run(
            ["clang", "-fsyntax-only", "-include", "math.h", "-x", language, header],
            check=True,
        )
    with pytest.raises(ml.Error, match="free"):
        ml.jit(named).export(tmp_path / "free", *np.ones((4, 2)), name="free")
