"""C programs that use tiles, at each optimisation level and with LTO."""

import pytest

from tests.amx import tools
from tests.support.tools import clang

LEVELS = [
    "-O0",
    "-O1 -g",
    "-O2",
    "-O3",
    "-Os",
    "-O2 -flto",
    "-O2 -flto=thin",
    "-O2 -flto -Wl,--lto-O0,--lto-CGO0",
]
EMULATE = ["-mllvm", "-matlower-amx-emulate"]

counted = pytest.mark.skipif(tools.HAS_AMX, reason="nothing traps on a CPU with AMX")


def build(name, folder, level, *flags):
    (source,), program = tools.HERE.glob(f"programs/{name}.c*"), folder / name
    compiler = "clang++" if source.suffix == ".cc" else "clang"
    clang(
        *tools.AMX,
        "-fuse-ld=lld",
        "-pthread",
        *level.split(),
        *flags,
        source,
        "-o",
        program,
        compiler=compiler,
    )
    return program


@pytest.mark.parametrize("level", LEVELS)
def test_tile_program_is_right(level, tmp_path):
    done = tools.execute(build("tile_values", tmp_path, level), trap=True)
    assert tools.HAS_AMX or tools.counts(done)["dots"] > 0


@pytest.mark.parametrize(
    ("name", "level"),
    [
        ("tile_values", "-O0"),
        ("tile_values", "-O2 -flto=thin"),
        ("tile_registers", "-O0"),
        ("tile_registers", "-O2 -g"),
        ("emulation_speed", "-O2"),
        ("permission", "-O0"),
        ("permission", "-O2"),
    ],
)
def test_emulated_program_runs_without_amx(name, level, tmp_path):
    tools.execute(build(name, tmp_path, level, *EMULATE))


@pytest.mark.parametrize("flags", [["-O0"], ["-O2"], ["-O2", *EMULATE]], ids=" ".join)
def test_tiles_survive_exceptions(flags, tmp_path):
    tools.execute(build("tile_exceptions", tmp_path, *flags), trap=len(flags) == 1)


def test_trap_shows_the_permission_that_it_grants(tmp_path):
    tools.execute(build("permission", tmp_path, "-O2"), "only syscall", trap=True)


def test_named_registers_are_left_alone(tmp_path):
    tools.execute(build("tile_registers", tmp_path, "-O2"), trap=True)


@counted
@pytest.mark.parametrize("level", ["-O2", "-O2 -flto"])
def test_accumulators_stay_in_registers(level, tmp_path):
    program = build("tile_blocks", tmp_path, level)
    counts = tools.counts(tools.execute(program, trap=True))
    assert counts == {"configs": 1, "loads": 128, "stores": 64, "dots": 128}
    # No tile instruction has strayed onto the path that was refused permission.
    tools.execute(program)


@pytest.mark.parametrize("level", ["-O0", "-O2 -g", "-O3 -flto"])
def test_matrix_product_takes_tiles_if_permitted(level, tmp_path):
    program = build("matrix_product", tmp_path, level)
    counts = tools.counts(tools.execute(program, trap=True))
    assert tools.HAS_AMX or counts == {
        "configs": 1,
        "loads": 128,
        "stores": 64,
        "dots": 128,
    }
    tools.execute(program)
    assert tools.counts(tools.execute(program, "own tiles", trap=True))["dots"] == 0
