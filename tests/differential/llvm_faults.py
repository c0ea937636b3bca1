"""Steers clear of faults that LLVM 22 has without the plugin."""

import re

_PACKED_VARIABLE = re.compile(r"alloca <(\d+) x i([17])>")
_NEGATION = re.compile(r"= fneg |(?:splat |= insertelement |= fmul |= fdiv ).* -1\.0")
_BEFORE_THREE_FLOATS = re.compile(r"^define .*?\((.*), <3 x float> %a", re.MULTILINE)
_FLOAT_SELECT = re.compile(r"= select [a-z ]*i1 \S+ (?:float|double) ")
# Only a program's own instructions have such names, not those that the plugin emits.
_BFLOAT_ARITHMETIC = re.compile(
    r"(%v\d+[\w.]*) = (f(?:add|sub|mul|div)[a-z ]*) <(\d+) x bfloat> "
    r"(<.*?>|[^,]+), (<.*?>|[^,\n]+)"
)


def spoil(image, setting):
    """Whether the program would come out wrong through no fault of the plugin's."""
    if setting.cpu.architecture == "aarch64" and _may_stack_three_floats(image):
        return True
    if setting.simplifies_first:
        return _may_negate_a_zero_sum(image)
    return "mem2reg" not in setting.pipeline and _has_packed_variable(image.source)


def _may_stack_three_floats(image):
    """AArch64 crashes on a <3 x float> argument once its eight registers are taken."""
    return any(
        sum(int(lanes or 1) for lanes in re.findall(r"(?:<(\d+) x )?\w+>? %", before))
        >= 8
        for before in _BEFORE_THREE_FLOATS.findall(image.program.ir(row_major=False))
    )


def _may_negate_a_zero_sum(image):
    """InstCombine turns A(-B) into -(AB), whose zeros have the other sign."""
    program = image.program
    if program.exact or not image.machine.has_zero_sum:
        return False
    return bool(_NEGATION.search(program.ir(row_major=False)))


def _has_packed_variable(ir):
    """A <8n x i7> that is stored and loaded back is wrong, unless n is a power of two.

    One of over 2^15 lanes crashes the back end, as a splat of as many i1 does.
    """
    variables = ((int(n), bits) for n, bits in _PACKED_VARIABLE.findall(ir))
    return any(
        (bits == "7" and n % 8 == 0 and n.bit_count() > 1) or n > 2**15
        for n, bits in variables
    )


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
    """FastISel miscompiles llvm.maximum of bfloat, and over-reads for a select of floats."""
    return ["-fast-isel=false"] if "bf16(" in ir or _FLOAT_SELECT.search(ir) else []
