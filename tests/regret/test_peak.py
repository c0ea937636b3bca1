"""llvm-mca's estimate of the inner loops of large products, for cores that can't be run."""

import re

import pytest

from tests.support.tools import clang, run

CORES = {
    "x86_64": ["skylake-avx512", "icelake-server", "sapphirerapids", "znver4"],
    "aarch64": ["neoverse-n1", "neoverse-n2", "neoverse-v1", "neoverse-v2", "apple-m1"],
}
_PRODUCT = """
typedef {type} {name} __attribute__((matrix_type({n}, {n})));
void multiply_{name}({name}* restrict c, {name}* a, {name}* b) {{ *c = *a * *b; }}
"""
_SIZES = [96, 256]
_TRIPS = 200
# Multiply-adds on full registers that wait for nothing, whose rate is the peak.
_AT_PEAK = {
    "x86_64": "vfmadd231ps %zmm30, %zmm31, %zmm{0}",
    "aarch64": "fmla v{0}.4s, v30.4s, v31.4s",
}
_MULTIPLY_ADD = re.compile(r"vfmadd.*%zmm|fmla\s.*\.(4s|2d)")
_LOOP = re.compile(r"^(\.LBB\w+):.*\n((?:[^.].*\n)*?\s+(?:j|b\.|cbn?z).*\1)$", re.MULTILINE)


def multiply_adds_per_cycle(loop, architecture, core):
    flags = [f"-mtriple={architecture}", f"-mcpu={core}", f"-iterations={_TRIPS}"]
    report = run("llvm-mca", *flags, "-all-views=0", "-summary-view", stdin=loop)
    cycles = int(re.search(r"Total Cycles:\s+(\d+)", report)[1])
    return _TRIPS * len(_MULTIPLY_ADD.findall(loop)) / cycles


@pytest.mark.parametrize(
    "architecture,core", [(a, core) for a in CORES for core in CORES[a]]
)
def test_inner_loops_are_near_the_peak(architecture, core):
    source = "".join(
        _PRODUCT.format(type=element, n=n, name=f"{element}{n}")
        for element in ("float", "double")
        for n in _SIZES
    )
    cpu = f"-march={core}" if architecture == "x86_64" else f"-mcpu={core}"
    flags = [f"--target={architecture}-linux-gnu", cpu, "-O2", "-ffp-contract=fast"]
    assembly = clang(*flags, "-S", "-o-", "-xc", "-", stdin=source)
    unhindered = "\n".join(map(_AT_PEAK[architecture].format, range(24)))
    peak = multiply_adds_per_cycle(unhindered, architecture, core)

    shares = []
    for function in assembly.split(".Lfunc_end")[: 2 * len(_SIZES)]:
        loops = [body for _, body in _LOOP.findall(function)]
        # Those of the edges have fewer.
        loop = max(loops, key=lambda body: len(_MULTIPLY_ADD.findall(body)))
        shares.append(multiply_adds_per_cycle(loop, architecture, core) / peak)
    print(f"{core}: {peak:.2f} a cycle;", *(f"{share:.1%}" for share in shares))
    assert min(shares) >= 0.9
