"""llvm-mca's estimate of the inner loops of large products, for cores that can't be run."""

import re

import pytest

from tests.support.tools import clang, run

# Each core, with the one whose tables judge it. Those of Intel's later servers leave out
# the second multiplier, which would halve the peak.
CORES = {
    "skylake-avx512": "skylake-avx512",
    "icelake-server": "skylake-avx512",
    "sapphirerapids": "skylake-avx512",
    "znver4": "znver4",
    "neoverse-n1": "neoverse-n1",
    "neoverse-n2": "neoverse-n2",
    "neoverse-v1": "neoverse-v1",
    "neoverse-v2": "neoverse-v2",
    "apple-m1": "apple-m1",
}
_PRODUCT = """
typedef {type} {name} __attribute__((matrix_type({n}, {n})));
void multiply_{name}({name}* restrict c, {name}* a, {name}* b) {{ *c = *a * *b; }}
"""
_SIZES = [96, 256]
_TRIPS = 200
# LLVM's tables give each broadcast from memory a turn on one of Zen 4's two multipliers.
_LEAST_SHARE = {"znver4": 0.78}
_MULTIPLY_ADD = re.compile(r"vfmadd.*%zmm|fmla\s.*\.(4s|2d)")


def innermost_loops(assembly):
    """Yields the body of each block that branches to its own label."""
    _, *parts = re.split(r"^(\.LBB\w+):", assembly, flags=re.MULTILINE)
    for label, code in zip(parts[::2], parts[1::2]):
        if branch := re.search(rf"{label}$", code, re.MULTILINE):
            yield code[: branch.end()]


def count_multiply_adds(code):
    return len(_MULTIPLY_ADD.findall(code))


def unhindered(loop):
    """Multiply-adds like those of `loop` that wait for nothing, whose rate is the peak."""
    if found := re.search(r"vfmadd\d+(p[sd])", loop):
        form = f"vfmadd231{found[1]} %zmm30, %zmm31, %zmm{{}}"
    elif ".4s" in loop:
        form = "fmla v{}.4s, v30.4s, v31.s[1]"
    else:
        form = "fmla v{}.2d, v30.2d, v31.d[1]"
    return "\n".join(map(form.format, range(24)))


def multiply_adds_per_cycle(loop, architecture, core):
    flags = [f"-mtriple={architecture}", f"-mcpu={core}", f"-iterations={_TRIPS}"]
    report = run("llvm-mca", *flags, "-all-views=0", "-summary-view", stdin=loop)
    cycles = int(re.search(r"Total Cycles:\s+(\d+)", report)[1])
    return _TRIPS * count_multiply_adds(loop) / cycles


@pytest.mark.parametrize("core,tables", CORES.items())
def test_inner_loops_are_near_the_peak(core, tables):
    architecture = "aarch64" if core.startswith(("neoverse", "apple")) else "x86_64"
    source = "".join(
        _PRODUCT.format(type=element, n=n, name=f"{element}{n}")
        for element in ("float", "double")
        for n in _SIZES
    )
    cpu = f"-march={core}" if architecture == "x86_64" else f"-mcpu={core}"
    flags = [f"--target={architecture}-linux-gnu", cpu, "-O2", "-ffp-contract=fast"]
    assembly = clang(*flags, "-S", "-o-", "-xc", "-", stdin=source)

    shares = []
    for function in re.split(r"\.Lfunc_end\d+:", assembly)[:-1]:
        # Those of the edges have fewer.
        loop = max(innermost_loops(function), key=count_multiply_adds)
        ours, peak = (
            multiply_adds_per_cycle(code, architecture, tables)
            for code in (loop, unhindered(loop))
        )
        shares.append(ours / peak)
    print(core, *(f"{share:.1%}" for share in shares))
    assert len(shares) == 2 * len(_SIZES)
    assert min(shares) >= _LEAST_SHARE.get(core, 0.9)
