"""Ordinary C, C++ and Fortran programs are raised, and print the hashes that they did."""

from pathlib import Path

import pytest

from tests.support.tools import FLANG, PLUGIN, run

COMPILERS = {".c": "clang", ".cpp": "clang++", ".f90": FLANG}
# Those that call BLAS need the library, and are left to the benchmarks.
SOURCES = sorted(
    path.absolute()
    for path in Path("tests/loop_nests/programs").iterdir()
    if path.suffix in COMPILERS and not path.name.startswith("cblas")
)
FORTRAN_LEVELS = ["-O2 -march=native", "-O3 -g", "-O1 -march=native"]
LEVELS = [
    *FORTRAN_LEVELS,
    "-O2 -march=native -fsanitize=address",
    "-O2 -fuse-ld=lld -flto",
    "-O2 -g -fuse-ld=lld -flto=thin",
    "-O2 -march=native -mllvm -matlower-row-major",
]


def printed(source, folder, *flags):
    if source.suffix == ".f90":
        if not FLANG.exists():
            pytest.skip("flang-22 is not installed")
        options = ["-module-dir", folder]
    else:
        options = ["-lm"]
    program = folder / "program"
    run(
        COMPILERS[source.suffix],
        source,
        *flags,
        "-ffp-contract=off",
        *options,
        "-o",
        program,
    )
    return run(program)


@pytest.mark.parametrize("source", SOURCES, ids=lambda path: path.stem)
def test_raised_with_the_same_bits(source, tmp_path):
    levels = FORTRAN_LEVELS if source.suffix == ".f90" else LEVELS
    flags = levels[SOURCES.index(source) % len(levels)].split()
    record = tmp_path / "remarks.yaml"
    flags += [f"-fpass-plugin={PLUGIN}", f"-foptimization-record-file={record}"]
    ours = printed(source, tmp_path, *flags)
    assert ours.startswith("reals ")
    assert ours == printed(source, tmp_path, "-O1")
    assert ("raised a product" in record.read_text()) == (
        source.stem != "unrolled_by_hand"
    )
