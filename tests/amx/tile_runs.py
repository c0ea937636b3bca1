"""The ways of compiling tile IR, and a check of random programs through each."""

import numpy as np

from tests.amx import tile_programs, tile_state, tools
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


def verdicts(seeds, way, folder):
    """Returns for each seed's program how its result is wrong, or None."""
    programs = [tile_programs.Program(seed) for seed in seeds]
    images = [tile_state.image(seed) for seed in seeds]
    jobs = [(image, *image[:6].view(np.int16)) for image in images]
    code = WAYS[way](tile_programs.module(programs), folder / "programs.o")
    results = tools.run_kernels(code, jobs, trap=way in NATIVE)
    found = []
    for program, image, (got,) in zip(programs, images, results):
        want, defined = program.run(image)
        wrong = np.flatnonzero((got != want) & defined)
        found.append(f"wrong result: at bytes {wrong}" if wrong.size else None)
    return found
