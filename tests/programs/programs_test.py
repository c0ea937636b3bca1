"""Builds C programs with the plugin and runs them. Each exits 0 if it is right."""

from pathlib import Path

import pytest

from tests.support.tools import clang, code_bytes, host_features, run

HERE = Path("tests/programs")
DEBIAN_CLANG = Path("/usr/bin/clang-22")
LEVELS = [
    "-O0",
    "-O1 -g",
    "-O2 -march=x86-64-v3",
    "-O3 -march=native -ffast-math",
    "-Os",
    "-O2 -fuse-ld=lld -flto",
    "-O2 -fuse-ld=lld -flto=thin",
    "-O1 -march=native -fsanitize=address",
]


SUBJECTS = ["estimation", "geometry", "learning", "numerics", "signals", "simulation"]


def sources_in(*folders):
    return sorted(path for name in folders for path in (HERE / name).glob("*.c"))


def each_program(*folders):
    sources = sources_in(*folders)
    return pytest.mark.parametrize("source", sources, ids=lambda path: path.stem)


# Each fault gets every level. The applications take three each, in turn.
AT_LEVELS = [(source, flags) for source in sources_in("faults") for flags in LEVELS]
AT_LEVELS += [
    (source, LEVELS[(3 * number + turn) % len(LEVELS)])
    for number, source in enumerate(sources_in(*SUBJECTS))
    for turn in range(3)
]


@pytest.fixture
def check(tmp_path):
    def build_and_run(*arguments, **options):
        clang(*arguments, "-lm", "-o", tmp_path / "program", **options)
        run(tmp_path / "program")

    return build_and_run


@pytest.mark.parametrize(
    "source, flags", AT_LEVELS, ids=lambda x: getattr(x, "stem", x)
)
def test_right_at_each_level(source, flags, check):
    if "x86-64-v3" in flags and "avx2" not in host_features():
        pytest.skip("this CPU has no AVX2")
    check(*flags.split(), source)


@pytest.mark.parametrize("flags", [*LEVELS[2:4], "-O0", "-O2 -fuse-ld=lld -flto=thin"])
def test_coroutine_frames_are_aligned(flags, check):
    source = HERE / "faults/coroutine.cc"
    check("-std=c++20", "-march=native", *flags.split(), source, compiler="clang++")


@each_program("faults")
@pytest.mark.skipif(not DEBIAN_CLANG.exists(), reason="Debian's clang-22 is missing")
def test_right_in_debians_clang(source, check):
    check("-O2", source, compiler=DEBIAN_CLANG)


@each_program(*SUBJECTS)
def test_right_on_this_cpu(source, check):
    check("-O2", "-march=native", source)


@each_program("stress")
@pytest.mark.parametrize("n", [16, 48, 64, 256])
def test_right_at_each_size(source, n, check):
    check("-O2", "-march=native", f"-DN={n}", source)


@each_program("stress")
@pytest.mark.parametrize("n", [64, 256])
def test_code_stays_small(source, n, tmp_path):
    clang("-O2", "-march=native", f"-DN={n}", "-c", source, "-o", tmp_path / "code.o")
    assert code_bytes(tmp_path / "code.o") < 32 * 1024


@pytest.mark.parametrize(
    "source",
    [HERE / "stress/indexed.c", HERE / "learning/attention_head.c"],
    ids=lambda path: path.stem,
)
def test_right_from_optimised_ir(source, check, tmp_path):
    optimised = tmp_path / "optimised.bc"
    unlowered = ["-O2", "-mllvm", "-enable-matrix=false", "-emit-llvm", "-c"]
    clang(*unlowered, "-DN=64", source, "-o", optimised, plugin=False)
    check("-O2", optimised)
