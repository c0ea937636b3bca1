"""Runs hand-written and random tile IR through every way of compiling it."""

import numpy as np
import pytest

from tests.amx import tile_programs, tools
from tests.support.tools import opt


def llc_with_plugin(level):
    return lambda ir, out: tools.llc(ir, out, level, plugin=True)


def opt_then_llc(passes, level):
    return lambda ir, out: tools.llc(opt(ir, passes), out, level)


NATIVE = {
    "O0": llc_with_plugin("-O0"),
    "O2": llc_with_plugin("-O2"),
    "opt": opt_then_llc("matlower-amx-types", "-O2"),
    "optimised": lambda ir, out: llc_with_plugin("-O2")(opt(ir, "default<O2>"), out),
    # What link-time optimisation does, in a linker without the plugin.
    "lto": opt_then_llc("matlower<amx-registers>,lto<O2>", "-O1"),
}
EMULATED = {
    "emulated": opt_then_llc("matlower-amx-emulate", "-O0"),
    "emulated-registers": opt_then_llc(
        "matlower-amx-types<amx-registers>,matlower<amx-emulate>", "-O0"
    ),
}
WAYS = NATIVE | EMULATED
CASES = sorted(tools.HERE.glob("cases/*.ll"))


@pytest.mark.parametrize("way", ["O0", "O2", "emulated"])
@pytest.mark.parametrize("case", CASES, ids=lambda path: path.stem)
def test_case_checks_itself(case, way, tmp_path):
    code = WAYS[way](case.read_text(), tmp_path / "case.o")
    tools.execute(tools.link(tmp_path / "case", code), trap=way in NATIVE)


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("batch", tools.BATCHES)
def test_random_programs_match_numpy(way, batch, tmp_path):
    first = 1000 * batch + 100 * list(WAYS).index(way)
    programs = [tile_programs.Program(first + index) for index in range(20)]
    images = [tile_programs.image(first + index) for index in range(20)]
    jobs = [(image, *image[:6].view(np.int16)) for image in images]
    code = WAYS[way](tile_programs.module(programs), tmp_path / "programs.o")
    results = tools.run_kernels(code, jobs, trap=way in NATIVE)
    for program, image, (got,) in zip(programs, images, results):
        want, defined = program.run(image)
        wrong = np.flatnonzero((got != want) & defined)
        assert wrong.size == 0, f"{program.name} is wrong at bytes {wrong}"


def test_lowering_twice_changes_nothing():
    ir = tile_programs.module([tile_programs.Program(seed) for seed in range(30)])
    once = opt(ir, "matlower-amx-types")
    assert "call x86_amx @llvm.x86.cast" not in once
    assert opt(once, "matlower-amx-types") == opt(once, "verify")
