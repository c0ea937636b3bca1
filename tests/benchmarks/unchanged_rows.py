"""Ordinary programs with the plugin at -O2, beside the better of -O2 and -O3 without."""

import tempfile
from pathlib import Path

from tests.benchmarks import program_rows
from tests.benchmarks.contenders import LINK_PEERS
from tests.benchmarks.results import OURS, Case
from tests.support.tools import FLANG, PLUGIN, run

PROGRAMS = Path("tests/loop_nests/programs")
COMPILERS = {".c": "clang", ".cpp": "clang++", ".f90": FLANG}


def _built(source, program, *flags):
    options = ["-module-dir", program.parent] if source.suffix == ".f90" else ["-lm"]
    if source.name.startswith("cblas"):
        options += [*LINK_PEERS, "-lopenblas"]
    run(COMPILERS[source.suffix], source, *flags, *options, "-o", program)
    return program


def programs(*target):
    def cases(rng):
        plugin = [f"-fpass-plugin={PLUGIN}", "-mllvm", "-matlower-raise-blas"]
        builds = {OURS: ["-O2", *plugin], "-O2": ["-O2"], "-O3": ["-O3"]}
        for source in sorted(PROGRAMS.iterdir()):
            if source.suffix not in COMPILERS:
                continue
            with tempfile.TemporaryDirectory() as scratch:
                # With no contraction, no build has a choice of roundings.
                exact = [
                    run(
                        _built(
                            source,
                            Path(scratch, "exact"),
                            *target,
                            *builds[who],
                            "-ffp-contract=off",
                        )
                    )
                    for who in (OURS, "-O2")
                ]
                if exact[0] != exact[1]:
                    raise SystemExit(f"the plugin changes the results of {source}")
                built = {
                    who: _built(source, Path(scratch, who), *target, *flags)
                    for who, flags in builds.items()
                }
                yield Case(source.stem, program_rows.race(built))

    return cases
