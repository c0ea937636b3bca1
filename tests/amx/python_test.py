"""Tile code that is emulated inside the Python process."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import matlower as ml

REGISTERS = """
define void @fill(ptr %config, ptr %from) {
  call void @llvm.x86.ldtilecfg(ptr %config)
  call void @llvm.x86.tileloadd64(i8 3, ptr %from, i64 8)
  ret void
}
define void @drain(ptr %to) {
  call void @llvm.x86.tilestored64(i8 3, ptr %to, i64 8)
  ret void
}
"""


@pytest.mark.parametrize("as_stage", [False, True])
def test_named_registers_last_between_calls_in_each_thread(as_stage):
    module = ml.Module.parse(REGISTERS)
    code = (
        module.run("amx-emulate").compile()
        if as_stage
        else module.compile(amx_emulate=True)
    )
    config = np.zeros(64, np.uint8)
    config[[0, 16 + 2 * 3, 48 + 3]] = 1, 8, 2
    mine, theirs, got = (
        np.arange(4, dtype=np.int32),
        np.ones(4, np.int32),
        np.zeros(4, np.int32),
    )
    code["fill"](config, mine)
    with ThreadPoolExecutor(1) as other:
        other.submit(code["fill"], config, theirs).result()
    code["drain"](got)
    np.testing.assert_array_equal(got, mine)
