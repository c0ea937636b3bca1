"""Rows that time whole C programs, which check themselves, and their compilation."""

import resource
import shutil
import tempfile
from pathlib import Path

from tests.benchmarks.native import NATIVE, build
from tests.benchmarks.results import OURS, Case
from tests.support.tools import clang, run

PROGRAMS = Path("tests/programs")
ROUNDS = 5

# The programs of each row. They stay the same, so that figures can be compared.
TEN = """
    attention_head blocked_gemm dct8x8 ekf_predict15 fem_stiffness int8_layer
    joseph_update skinning4x4 spatial_inertia whitening
"""
FIFTEEN = """
    beamformer bezier_patches erasure_code filter_bank graph_walks hmm_forward
    lattice_boltzmann matrix_exponential newton_inverse nonnegative_factors
    recurrent_cell recursive_least_squares spectral_gradient tensor_network
    winograd_tiles
"""
STRUCTURED = "camera inertial_error tetrahedra trackers"
HELD_OUT = "ambisonics density_matrix molecular_frames phylogeny portfolio_risk"
STRESS = "elementwise indexed product"


def _sources(names):
    return [next(PROGRAMS.glob(f"*/{name}.c")) for name in names.split()]


def _program(flags, *sources, plugin=False):
    texts = [path.read_bytes() for path in (*sources, PROGRAMS / "harness.h")]
    return build([*flags, *sources, "-lm"], repr(texts), plugin)


def race(programs):
    def nanoseconds(program):
        # A fresh copy, so that no one placement in memory decides the result.
        with tempfile.TemporaryDirectory() as scratch:
            return float(run(shutil.copy(program, scratch), "time").split()[-1])

    rounds = [[nanoseconds(path) for path in programs.values()] for _ in range(ROUNDS)]
    return {name: min(times) for name, times in zip(programs, zip(*rounds))}


def beside_stock(flags, names=TEN):
    def cases(rng):
        for source in _sources(names):
            ours, stock = _program(flags, source, plugin=True), _program(flags, source)
            yield Case(source.stem, race({OURS: ours, "LLVM": stock}))

    return cases


def beside_plain_arrays(rng):
    flags = [*NATIVE, "-DN=64"]
    for source in (
        PROGRAMS / "stress/indexed.c",
        PROGRAMS / "learning/attention_head.c",
    ):
        # The plain kernel takes the place of the program's own, made weak.
        replacement = Path("tests/benchmarks/plain", source.name)
        plain = _program(
            [*flags, "-DKERNEL=__attribute__((weak))"], source, replacement
        )
        unlowered = ["-mllvm", "-enable-matrix=false", "-emit-llvm", "-c"]
        optimised = _program([*flags, *unlowered], source)
        for label, ours in {
            "from source": _program(flags, source, plugin=True),
            "from -O2 IR": _program([*NATIVE, "-xir"], optimised, plugin=True),
        }.items():
            yield Case(f"{source.stem} {label}", race({OURS: ours, "plain C": plain}))


def _compile_time(source, *flags, plugin=True):
    """Returns CPU time, which other processes disturb less than time on the clock."""

    def once():
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        with tempfile.NamedTemporaryFile() as code:
            clang(
                *NATIVE,
                *flags,
                "-c",
                source,
                "-o",
                code.name,
                plugin=plugin,
                seconds=900,
            )
        return 1e9 * (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)

    first = once()
    return min(first, once(), once()) if first < 1e9 else first


def _compile_case(label, source, *flags):
    stock = _compile_time(source, *flags, plugin=False)
    return Case(label, {OURS: _compile_time(source, *flags), "LLVM": stock})


def compiling(rng):
    for source in _sources(TEN):
        yield _compile_case(source.stem, source)


def compiling_a_large_product(rng):
    yield _compile_case("product N=64", PROGRAMS / "stress/product.c", "-DN=64")


def compiling_as_sizes_grow(rng):
    for source in _sources(STRESS):
        large, small = (_compile_time(source, f"-DN={n}") for n in (256, 32))
        yield Case(f"{source.stem} N=256", {OURS: large, "itself at N=32": small})
