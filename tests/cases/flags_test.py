"""Every emitted floating-point instruction has the flags of its source, no more, no less."""

import functools
import re

import pytest

from tests.support.tools import opt

FLAGS = ["", "nnan", "ninf", "nsz", "arcp", "contract", "afn", "reassoc"]
# In registers, in memory with edges, and blocked for the cache.
SIZES = [3, 21, 300]
CPUS = {"x86-64": "x86_64", "znver4": "x86_64", "neoverse-n1": "aarch64"}

OPERATIONS = {
    "multiply": "call {f} {v} @llvm.matrix.multiply({v} %a, {v} %b, i32 {n}, i32 {n}, i32 {n})",
    "fadd": "fadd {f} {v} %a, %b",
    "fsub": "fsub {f} {v} %a, %b",
    "fmul": "fmul {f} {v} %a, %b",
    "fdiv": "fdiv {f} {v} %a, %b",
    "frem": "frem {f} {v} %a, %b",
    "fneg": "fneg {f} {v} %a",
    "fmuladd": "call {f} {v} @llvm.fmuladd({v} %a, {v} %b, {v} %a)",
    "fma": "call {f} {v} @llvm.fma({v} %a, {v} %b, {v} %a)",
    "sqrt": "call {f} {v} @llvm.sqrt({v} %a)",
    "fabs": "call {f} {v} @llvm.fabs({v} %a)",
    "minnum": "call {f} {v} @llvm.minnum({v} %a, {v} %b)",
    "select": "fcmp {f} olt {v} %a, %b\n%r = select {f} <{lanes} x i1> %r0, {v} %b, {v} %a",
    "casts": "fpext {f} {v} %a to <{lanes} x double>\n%r = fptrunc {f} <{lanes} x double> %r0 to {v}",
    "reduce": "call {f} float @llvm.vector.reduce.fadd(float 1.0, {v} %a)\n"
    "%r = insertelement {v} %b, float %r0, i64 0",
}

KERNEL = """
define void @{name}(ptr %pa, ptr %pb, ptr %out) {{
  %a = call {v} @llvm.matrix.column.major.load(ptr %pa, i64 {n}, i1 false, i32 {n}, i32 {n})
  %b = call {v} @llvm.matrix.column.major.load(ptr %pb, i64 {n}, i1 false, i32 {n}, i32 {n})
  {result} = {operation}
  call void @llvm.matrix.column.major.store({v} %r, ptr %out, i64 {n}, i1 false, i32 {n}, i32 {n})
  ret void
}}
"""

_ANY_FLAGS = r"((?: (?:nnan|ninf|nsz|arcp|contract|afn|reassoc|fast))*)"
ARITHMETIC = re.compile(
    rf"= (?:f(?:add|sub|mul|div|rem|neg|cmp|pext|ptrunc){_ANY_FLAGS} "
    rf"|call{_ANY_FLAGS} [^@\n]*@llvm\.(?:fma|fmuladd|sqrt|fabs|minnum|vector\.reduce\.fadd)\.)"
)


@functools.cache
def lowered_functions(cpu, passes):
    """Returns the body of every operation's, size's and flag's kernel, by name."""
    module = f'target triple = "{CPUS[cpu]}-linux-gnu"\n'
    for name, operation in OPERATIONS.items():
        for n in SIZES:
            for flag in FLAGS:
                vector = f"<{n * n} x float>"
                module += KERNEL.format(
                    name=f"{name}_{n}_{flag}",
                    n=n,
                    v=vector,
                    result="%r0" if "%r0" in operation else "%r",
                    operation=operation.format(f=flag, v=vector, n=n, lanes=n * n),
                )
    lowered = opt(module, passes, f"-mcpu={cpu}")
    return dict(re.findall(r"^define void @(\w+)(.*?)^}", lowered, re.M | re.S))


@pytest.mark.parametrize("cpu", CPUS)
@pytest.mark.parametrize("allow_contract", [False, True])
@pytest.mark.parametrize("operation", OPERATIONS)
def test_each_single_flag_is_kept(operation, allow_contract, cpu):
    passes = "matlower<allow-contract>" if allow_contract else "matlower"
    for n in SIZES:
        for flag in FLAGS:
            name = f"{operation}_{n}_{flag}"
            body = lowered_functions(cpu, passes)[name]
            expected = frozenset(flag.split() + ["contract"] * allow_contract)
            if (operation, flag) == ("frem", "afn") and cpu != "x86-64":
                # With FMA this is a formula, whose steps must round as they are written.
                expected = frozenset()
            found = {frozenset("".join(f).split()) for f in ARITHMETIC.findall(body)}
            assert "@llvm.matrix" not in body, name
            assert found == {expected}, name


@pytest.mark.parametrize("cpu", CPUS)
def test_product_is_fused_only_under_contract(cpu):
    for n in SIZES:
        for flag in set(FLAGS) - {"contract"}:
            body = lowered_functions(cpu, "matlower")[f"multiply_{n}_{flag}"]
            assert not re.search(r"@llvm\.(fma|fmuladd)\.", body), (n, flag)
