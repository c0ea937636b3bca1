"""The emulated floating-point products and row readers, against NumPy."""

import numpy as np
import pytest
from ml_dtypes import bfloat16, float8_e4m3fn, float8_e5m2

from tests.amx import tools
from tests.support.runner import X86, kernel_table
from tests.support.tools import opt

M, N, DWORDS = 5, 7, 3
BF8, HF8 = float8_e5m2, float8_e4m3fn
PRODUCTS = {
    "tdpbf16ps": (bfloat16, bfloat16),
    "tdpfp16ps": (np.float16, np.float16),
    "tcmmrlfp16ps": (np.float16, np.float16),
    "tcmmimfp16ps": (np.float16, np.float16),
    "tmmultf32ps": (np.float32, np.float32),
    "tdpbf8ps": (BF8, BF8),
    "tdpbhf8ps": (BF8, HF8),
    "tdphbf8ps": (HF8, BF8),
    "tdphf8ps": (HF8, HF8),
}


def run(body, arguments, folder, emulate=True):
    ir = f"""
    target triple = "{X86}"
    {kernel_table(["f"])}
    define void @f(ptr %c, ptr %a, ptr %b, i16 %m, i16 %n, i16 %k)
        "target-features"="+amx-tile,+amx-bf16" {{
      {body}
      ret void
    }}"""
    lowered = opt(ir, "matlower-amx-emulate" if emulate else "matlower")
    code = tools.llc(lowered, folder / "f.o")
    return tools.run_kernels(code, [arguments], trap=not emulate)[0][0]


def product(name, c, a, b, folder, is_constant=True, emulate=True):
    m, n, k = (M, 4 * N, 4 * DWORDS) if is_constant else ("%m", "%n", "%k")
    load = "call x86_amx @llvm.x86.tileloadd64.internal"
    body = f"""
      %rows = lshr i16 {k}, 2
      %tc = {load}(i16 {m}, i16 {n}, ptr %c, i64 {4 * N})
      %ta = {load}(i16 {m}, i16 {k}, ptr %a, i64 {4 * DWORDS})
      %tb = {load}(i16 {DWORDS if is_constant else "%rows"}, i16 {n}, ptr %b, i64 {4 * N})
      %r = call x86_amx @llvm.x86.{name}.internal(i16 {m}, i16 {n}, i16 {k}, x86_amx %tc, x86_amx %ta, x86_amx %tb)
      call void @llvm.x86.tilestored64.internal(i16 {m}, i16 {n}, ptr %c, i64 {4 * N}, x86_amx %r)"""
    return run(body, (c, a, b, M, 4 * N, 4 * DWORDS), folder, emulate)


def operands(name):
    generator = np.random.default_rng(len(name))
    left, right = PRODUCTS[name]
    group = 4 // np.dtype(left).itemsize
    shapes = [(M, N), (M, DWORDS, group), (DWORDS, N, group)]
    # Spread over many binades, so that the 8-bit formats' denormals come up.
    return [
        (generator.normal(size=shape) * 2.0 ** generator.integers(-9, 3, shape)).astype(
            dtype
        )
        for shape, dtype in zip(shapes, [np.float32, left, right])
    ]


@pytest.mark.parametrize("name", PRODUCTS)
def test_product_is_within_rounding(name, tmp_path):
    c, a, b = operands(name)
    got = product(name, c, a, b, tmp_path)
    if name == "tmmultf32ps":
        a, b = ((x.view(np.int32) & -(1 << 13)).view(np.float32) for x in (a, b))
    a, b = a.astype(np.float64), b.astype(np.float64)
    if name.startswith("tcmm"):
        b = b * [1, -1] if name == "tcmmrlfp16ps" else b[..., ::-1]
    want = c + np.einsum("mki,kni->mn", a, b)
    size = abs(c) + np.einsum("mki,kni->mn", abs(a), abs(b))
    assert (abs(got - want) <= 8 * 2.0**-24 * size).all()


@pytest.mark.skipif(
    tools.HAS_AMX, reason="the hardware's order of summation is not specified"
)
@pytest.mark.parametrize("is_constant", [True, False])
def test_bf16_product_has_the_bits_of_the_trap(is_constant, tmp_path):
    c, a, b = operands("tdpbf16ps")
    a[0], b[:, 0], c[0] = 1e-39, 1e30, 1e-39  # Denormals count as zero.
    a[1, 0, 0], b[2, 3, 1] = np.inf, np.nan
    emulated, native = (
        product("tdpbf16ps", c, a, b, tmp_path, is_constant, way)
        for way in (True, False)
    )
    assert emulated[0, 0] == 0
    np.testing.assert_array_equal(emulated, native)


@pytest.mark.parametrize(
    ("name", "type", "dtype", "place"),
    [
        ("tilemovrow", "<16 x i32>", np.int32, slice(0, N)),
        ("tcvtrowd2ps", "<16 x float>", np.float32, slice(0, N)),
        ("tcvtrowps2bf16l", "<32 x bfloat>", bfloat16, slice(0, 2 * N, 2)),
        ("tcvtrowps2bf16h", "<32 x bfloat>", bfloat16, slice(1, 2 * N, 2)),
        ("tcvtrowps2phl", "<32 x half>", np.float16, slice(0, 2 * N, 2)),
        ("tcvtrowps2phh", "<32 x half>", np.float16, slice(1, 2 * N, 2)),
    ],
)
def test_row_reader_converts_and_pads_with_zeros(name, type, dtype, place, tmp_path):
    tile = np.random.default_rng(0).uniform(-999, 999, (M, N))
    tile = tile.astype(np.float32 if "ps2" in name else np.int32)
    body = f"""
      %t = call x86_amx @llvm.x86.tileloadd64.internal(i16 %m, i16 %n, ptr %a, i64 {4 * N})
      %row = call {type} @llvm.x86.{name}.internal(i16 %m, i16 %n, x86_amx %t, i32 3)
      store {type} %row, ptr %c"""
    got = run(body, (np.ones(64, np.uint8), tile, 0, M, 4 * N), tmp_path).view(dtype)
    want = np.zeros_like(got)
    want[place] = tile[3].astype(dtype)
    assert got.tobytes() == want.tobytes()
