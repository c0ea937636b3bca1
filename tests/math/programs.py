"""Compiles the math operations for a CPU, and runs them on arrays."""

import ctypes
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

from tests.differential import targets
from tests.support import tools

ELEMENTS = {"f4": "float", "f8": "double"}
# Each width makes another mix of whole registers, parts of one, and loops.
WIDTHS = (1, 3, 16, 77)
COUNT = int(np.lcm.reduce(WIDTHS))
# What the stand-in for Arm's C library gives.
FROM_LIBRARY = 12345


def cpu_named(name):
    return next(cpu for cpu in targets.CPUS if cpu.name == name)


def _loop(label, name, dtype, width, operands, offset, is_splat):
    """Applies a function to the arrays at `offset`, and stores the results after them."""
    element = ELEMENTS.get(dtype.str[1:], f"i{8 * dtype.itemsize}")
    type_ = element if width == 1 else f"<{width} x {element}>"
    callee = f"@matlower.math.{name}.{width}{element}"
    lines = [
        f"br label %{label}",
        f"{label}:",
        f"%{label}.i = phi i64 [0, %{label}.in], [%{label}.n, %{label}.end]",
    ]
    for i, start in enumerate(offset):
        lines.append(f"%{label}.a{i} = getelementptr i8, ptr %data, i64 {start}")
        lines.append(
            f"%{label}.p{i} = getelementptr {element}, ptr %{label}.a{i}, i64 %{label}.i"
        )
    for i in range(operands):
        if is_splat and i == 1 and width > 1:
            lines.append(f"%{label}.s = load {element}, ptr %{label}.p1, align 1")
            lines += [f"br label %{label}.use", f"{label}.use:"]
            lines.append(
                f"%{label}.v = insertelement {type_} poison, {element} %{label}.s, i64 0"
            )
            lines.append(
                f"%{label}.x1 = shufflevector {type_} %{label}.v, {type_} poison, <{width} x i32> zeroinitializer"
            )
        else:
            lines.append(f"%{label}.x{i} = load {type_}, ptr %{label}.p{i}, align 1")
    arguments = ", ".join(f"{type_} %{label}.x{i}" for i in range(operands))
    lines += [
        f"%{label}.y = call {type_} {callee}({arguments})",
        f"store {type_} %{label}.y, ptr %{label}.p{operands}, align 1",
        f"br label %{label}.end",
        f"{label}.end:",
        f"%{label}.n = add i64 %{label}.i, {width}",
        f"%{label}.c = icmp ult i64 %{label}.n, {COUNT}",
        f"br i1 %{label}.c, label %{label}, label %{label}.out",
        f"{label}.out:",
    ]
    declaration = f"declare {type_} {callee}({', '.join([type_] * operands)}) memory(none) nounwind willreturn"
    return [f"br label %{label}.in", f"{label}.in:", *lines], declaration


class Program:
    """`cases` has the name and the operands of each, which are arrays of COUNT elements.

    With `is_splat`, a vector's second operand is its first lane's.
    """

    def __init__(self, cases, cpu, folder, is_splat=False):
        self._cpu, self._folder = cpu_named(cpu), folder
        self._data, self._results = bytearray(), []
        functions, declarations = [], set()
        for number, (name, operands) in enumerate(cases):
            dtype, lines = operands[0].dtype, []
            inputs = [self._add(operand) for operand in operands]
            outputs = [self._add(np.zeros(COUNT, dtype)) for _ in WIDTHS]
            for width, output in zip(WIDTHS, outputs):
                loop, declaration = _loop(
                    f"w{width}",
                    name,
                    dtype,
                    width,
                    len(operands),
                    [*inputs, output],
                    is_splat,
                )
                lines += loop
                declarations.add(declaration)
            self._results.append((dtype, outputs[0]))
            functions.append(self._define(f"case{number}", lines))
        calls = [f"call void @case{number}(ptr %data)" for number in range(len(cases))]
        text = "\n".join(
            [
                f'target triple = "{self._cpu.triple}"',
                *functions,
                self._define("run", calls),
                *declarations,
            ]
        )
        self.lowered = tools.opt(
            text, "matlower,verify,early-cse,instcombine<no-verify-fixpoint>"
        )

    def _add(self, array):
        self._data += array.tobytes()
        return len(self._data) - array.nbytes

    def _define(self, name, lines):
        head = f'define void @{name}(ptr %data) "target-cpu"="{self._cpu.name}" {{'
        return "\n".join([head, *lines, "ret void", "}"])

    def compile(self):
        code = self._folder / "code.o"
        is_arm = self._cpu.architecture == "aarch64"
        ir = self.lowered if is_arm else targets.for_host(self.lowered, self._cpu)
        tools.run("llc", "-relocation-model=pic", "-filetype=obj", "-o", code, stdin=ir)
        return code

    def run(self, *libraries):
        """Returns each case's results, with a row for each width."""
        code = self.compile()
        if self._cpu.architecture == "aarch64":
            data = self._emulate(code)
        else:
            library = code.with_suffix(".so")
            tools.run(
                "clang",
                "-shared",
                "-fuse-ld=lld",
                code,
                *libraries,
                "-lm",
                "-o",
                library,
            )
            data = np.frombuffer(self._data, np.uint8).copy()
            ctypes.CDLL(library).run(ctypes.c_void_p(data.ctypes.data))
        return [
            np.frombuffer(data, dtype, len(WIDTHS) * COUNT, start).reshape(-1, COUNT)
            for dtype, start in self._results
        ]

    def _emulate(self, code):
        program, main = self._folder / "program", self._folder / "main.o"
        flags = [
            f"--target={self._cpu.triple}",
            "-ffreestanding",
            "-I.",
        ]
        tools.run(
            "clang", "-O1", "-c", *flags, Path("tests/math/arm_main.c"), "-o", main
        )
        tools.run("ld.lld", "--entry=main", code, main, "-o", program)
        command = [os.environ["QEMU_AARCH64"], "-cpu", "max", program]
        return subprocess.run(
            command,
            input=len(self._data).to_bytes(8, "little") + self._data,
            capture_output=True,
            check=True,
        ).stdout


def skip_unless_host_runs(cpu):
    if not set(cpu_named(cpu).needs.split()) <= tools.host_features():
        pytest.skip(f"this machine cannot call a library's code for {cpu}")
