"""Steers clear of faults that LLVM 22's back ends have without the plugin."""

import re

from tests.differential.program import Discard

_PACKED_VARIABLE = re.compile(r"alloca <(\d+) x i7>")
# Only a program's own instructions have such names, not those that the plugin emits.
_BFLOAT_ARITHMETIC = re.compile(
    r"(%v\d+[\w.]*) = (f(?:add|sub|mul|div)[a-z ]*) <(\d+) x bfloat> "
    r"(<.*?>|[^,]+), (<.*?>|[^,\n]+)"
)


def discard_if_miscompiled(source, pipeline):
    """A <8n x i7> that is stored and loaded back is wrong, unless n is a power of two."""
    if "mem2reg" in pipeline or "default" in pipeline:
        return
    for lanes in map(int, _PACKED_VARIABLE.findall(source)):
        if lanes % 8 == 0 and lanes.bit_count() > 1:
            raise Discard


def avoid_in(ir, cpu):
    """AArch64 without BF16 breaks ties wrongly in arithmetic on over four bfloats."""

    def in_floats(instruction):
        name, operation, lanes, a, b = instruction.groups()
        if int(lanes) <= 4:
            return instruction[0]
        narrow, wide = f"<{lanes} x bfloat>", f"<{lanes} x float>"
        return f"""{name}.a = fpext {narrow} {a} to {wide}
  {name}.b = fpext {narrow} {b} to {wide}
  {name}.wide = {operation} {wide} {name}.a, {name}.b
  {name} = fptrunc {wide} {name}.wide to {narrow}"""

    return _BFLOAT_ARITHMETIC.sub(in_floats, ir) if cpu.name == "cortex-a53" else ir


def llc_flags(ir):
    """FastISel miscompiles llvm.maximum of bfloat."""
    return ["-fast-isel=false"] if "bf16(" in ir else []
