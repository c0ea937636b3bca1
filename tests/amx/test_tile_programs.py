"""Runs hand-written and random tile IR through every way of compiling it."""

import numpy as np
import pytest

from tests.amx import tile_programs, tools


def through_llc(level):
    return lambda text, out: tools.llc(text, out, level)


def types_then_stock_llc(text, out):
    return tools.llc(tools.opt(text, "matlower-amx-types"), out, "-O2", plugin=False)


def registers_then_optimised(text, out):
    """What link-time optimisation does, in a linker without the plugin."""
    lowered = tools.opt(text, "matlower-amx-types<amx-registers>,default<O2>")
    return tools.llc(lowered, out, "-O1", plugin=False)


def emulated_after(*earlier):
    def build(text, out):
        lowered = tools.opt(text, ",".join([*earlier, "matlower-amx-emulate"]))
        assert "x86_amx %" not in lowered
        return tools.llc(lowered, out, "-O0", plugin=False)

    return build


NATIVE = {
    "O0": through_llc("-O0"),
    "O2": through_llc("-O2"),
    "opt": types_then_stock_llc,
    "lto": registers_then_optimised,
}
EMULATED = {
    "emulated": emulated_after(),
    "emulated-registers": emulated_after("matlower-amx-types<amx-registers>"),
}
WAYS = NATIVE | EMULATED


def build_and_run(way, text, folder, *objects, stdin=b""):
    program = tools.link(
        folder / "program", WAYS[way](text, folder / "code.o"), *objects
    )
    return (tools.run_tiles if way in NATIVE else tools.run)(program, stdin=stdin)


@pytest.mark.parametrize("way", ["O0", "O2", "emulated"])
@pytest.mark.parametrize(
    "case", sorted(tools.HERE.glob("cases/*.ll")), ids=lambda path: path.stem
)
def test_case_checks_itself(case, way, tmp_path):
    build_and_run(way, case.read_text(), tmp_path)


@pytest.mark.parametrize("batch", range(tools.SCALE))
@pytest.mark.parametrize("way", WAYS)
def test_random_programs_match_numpy(way, batch, tmp_path):
    first = 1000 * batch + 100 * list(WAYS).index(way)
    programs = [tile_programs.Program(first + index) for index in range(12)]
    memory = tile_programs.image(first)
    text, driver = tile_programs.module(programs), tools.built("driver.c", "-c")
    done = build_and_run(way, text, tmp_path, driver, stdin=memory.tobytes())
    images = np.frombuffer(done.stdout, np.uint8).reshape(len(programs), -1)
    for program, got in zip(programs, images):
        want, defined = program.run(memory)
        wrong = np.flatnonzero((got != want) & defined)
        assert wrong.size == 0, f"{program.name} is wrong at bytes {wrong}"


def test_lowering_twice_changes_nothing():
    text = tile_programs.module([tile_programs.Program(seed) for seed in range(30)])
    once = tools.opt(text, "matlower-amx-types")
    assert "call x86_amx @llvm.x86.cast" not in once
    assert tools.opt(once, "matlower-amx-types") == tools.opt(once, "verify")
