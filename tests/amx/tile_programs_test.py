"""Runs hand-written and random tile IR through every way of compiling it."""

import pytest

from tests.amx import tile_programs, tools
from tests.amx.tile_runs import NATIVE, WAYS, verdicts
from tests.support.tools import opt, run

CASES = sorted(tools.HERE.glob("cases/*.ll"))


@pytest.mark.parametrize("way", ["O0", "O2", "emulated"])
@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_case_checks_itself(case, way, tmp_path):
    code = WAYS[way](case.read_text(), tmp_path / "case.o")
    run("clang", "-fuse-ld=lld", code, "-o", tmp_path / "case")
    tools.execute(tmp_path / "case", trap=way in NATIVE)


@pytest.mark.parametrize("way", WAYS)
def test_random_programs_match_numpy(way, tmp_path):
    first = 100 * list(WAYS).index(way)
    assert verdicts(range(first, first + 20), way, tmp_path) == [None] * 20


def test_lowering_twice_changes_nothing():
    ir = tile_programs.module([tile_programs.Program(seed) for seed in range(30)])
    once = opt(ir, "matlower-amx-types")
    assert "call x86_amx @llvm.x86.cast" not in once
    assert opt(once, "matlower-amx-types") == opt(once, "verify")
