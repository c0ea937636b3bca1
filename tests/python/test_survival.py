"""Whatever goes wrong in LLVM or in a kernel, the process lives on."""

import contextlib
import os
import resource
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from samples import TILES, product

import matlower as ml

KERNELS = int(os.environ.get("MATLOWER_TEST_KERNELS", "200"))


def calling(result, intrinsic, argument):
    return ml.Module.parse(f"""
        define {result} @kernel({argument} %x) {{
          %y = call {result} @{intrinsic}({argument} %x, {argument} %x)
          ret {result} %y
        }}""")


def check_product(size):
    matrix = np.arange(size * size, dtype=np.float32).reshape(size, size)
    out = np.empty_like(matrix)
    ml.Module.parse(product(size, size, size)).compile()["kernel"](matrix, matrix, out)
    np.testing.assert_array_equal(out, matrix @ matrix)


@pytest.fixture(autouse=True)
def still_compiles_afterwards():
    yield
    check_product(2)


def test_intrinsic_that_the_cpu_lacks():
    module = calling("<8 x i32>", "llvm.x86.avx2.pmadd.wd", "<16 x i16>")
    with pytest.raises(
        ml.CompileError, match=r"pmadd.wd, which needs avx2; the CPU x86-64-v2"
    ):
        module.compile("x86-64-v2")


def test_tiles_on_a_cpu_without_them():
    with pytest.raises(ml.CompileError, match=r"needs amx-.*amx-emulate"):
        ml.Module.parse(TILES).compile("x86-64-v2")


def test_intrinsic_of_another_architecture():
    module = calling("<4 x i32>", "llvm.aarch64.neon.sqadd.v4i32", "<4 x i32>")
    with pytest.raises(ml.CompileError, match="does not exist on x86_64"):
        module.compile()


def test_fatal_error_in_the_back_end():
    module = calling("<2 x i64>", "llvm.x86.aesni.aesenc", "<2 x i64>")
    with pytest.raises(ml.CompileError, match=r"Cannot select.*aesenc"):
        module.assembly("x86-64")


def test_error_diagnostic_in_the_back_end():
    module = ml.Module.parse("""
        define void @kernel() {
          call void asm "no_such_instruction", ""()
          ret void
        }""")
    with pytest.raises(ml.CompileError, match="no_such_instruction"):
        module.compile()


@pytest.mark.parametrize(
    ("cpu", "message"),
    [("neoverse-v2", "aarch64.*cannot run"), ("bdver2", "lacks .*xop")],
)
def test_code_for_another_machine_is_not_run(cpu, message):
    with pytest.raises(ml.CompileError, match=message):
        ml.Module.parse(product()).compile(cpu)


def test_missing_symbol():
    module = ml.Module.parse("""
        declare void @not_defined_anywhere()
        define void @kernel() {
          call void @not_defined_anywhere()
          ret void
        }""")
    with pytest.raises(ml.CompileError, match="missing symbol @not_defined_anywhere"):
        module.compile()


def test_trap_in_a_kernel():
    divide = ml.Module.parse("""
        define i32 @divide(i32 %a, i32 %b) {
          %q = sdiv i32 %a, %b
          ret i32 %q
        }""").compile()["divide"]
    for _ in range(2):
        with pytest.raises(ml.RunError, match="@divide was stopped: Floating"):
            divide(1, 0)
    assert divide(7, 2) == 3


def on_a_small_thread(work):
    previous = threading.stack_size(64 << 10)
    try:
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(work).result()
    finally:
        threading.stack_size(previous)


either_thread = pytest.mark.parametrize(
    "run", [lambda work: work(), on_a_small_thread], ids=["main", "small"]
)


def with_a_buffer_of(size):
    """Writes %n to a byte that the optimiser cannot know, and reads it back."""
    return ml.Module.parse(f"""
        define i8 @kernel(i64 %n) {{
          %buffer = alloca i8, i64 {size}
          %byte = trunc i64 %n to i8
          %offset = and i64 %n, 3
          %place = getelementptr i8, ptr %buffer, i64 %offset
          store volatile i8 %byte, ptr %place
          %back = load volatile i8, ptr %place
          ret i8 %back
        }}""").compile()["kernel"]


@either_thread
@pytest.mark.parametrize("size", [100 << 10, 40 << 20])
def test_frame_larger_than_the_stack(run, size):
    assert run(lambda: with_a_buffer_of(size)(7)) == 7


def test_frame_larger_than_memory():
    with pytest.raises(ml.OutOfMemoryError, match=r"call stack of 1125\d{12} bytes"):
        with_a_buffer_of(1 << 50)(7)


@either_thread
def test_overflow_that_only_the_run_reveals(run):
    variable = with_a_buffer_of("%n")
    endless = ml.Module.parse("""
        define i32 @kernel(i32 %n) {
          %inner = call i32 @kernel(i32 %n)
          %quotient = sdiv i32 %inner, %n
          ret i32 %quotient
        }""").compile()["kernel"]
    for work in (lambda: variable(1 << 40), lambda: endless(3)):
        with pytest.raises(ml.RunError, match="overflowed its call stack"):
            run(work)
    assert run(lambda: variable(100)) == 100


@pytest.mark.parametrize("stack", [(), (3,)])
def test_jitted_function_on_a_small_thread(stack):
    cube = ml.jit(lambda a: a @ a @ a)
    a = np.random.default_rng(0).integers(-3, 4, (*stack, 150, 150)).astype(float)
    assert cube.trace(a).executable().stack_bytes > 64 << 10
    np.testing.assert_array_equal(on_a_small_thread(lambda: cube(a)), a @ a @ a)


@contextlib.contextmanager
def little_memory():
    pages = int(Path("/proc/self/statm").read_text().split()[0])
    limits = resource.getrlimit(resource.RLIMIT_AS)
    cap = pages * resource.getpagesize() + (8 << 20)
    resource.setrlimit(resource.RLIMIT_AS, (cap, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


def test_no_memory_for_a_temporary():
    def through_a_large_matrix(u):
        outer = u @ u.T
        return outer @ u + outer.T @ u

    jitted = ml.jit(through_a_large_matrix)
    u, out = np.ones((4096, 1)), np.empty((4096, 1))
    (checked,) = jitted.trace(u).compile().values()
    assert (jitted(u) == 2 * 4096).all()
    for call in (lambda: jitted(u), lambda: checked(u, out)):
        with little_memory(), pytest.raises(ml.OutOfMemoryError, match="temporaries"):
            call()


@either_thread
def test_ir_nested_too_deeply_for_llvm(run):
    depth = 200_000
    with pytest.raises(ml.ParseError, match="overflowed its call stack"):
        run(lambda: ml.Module.parse(f"%t = type {'{' * depth} i8 {'}' * depth}"))


def test_damaged_bitcode():
    bitcode = ml.Module.parse(product()).bitcode()
    for length in range(4, len(bitcode) - 64, 37):
        with pytest.raises(ml.ParseError, match=r"^cut\.bc: "):
            ml.Module.parse(bitcode[:length], name="cut.bc")


def test_eight_threads_compile_call_and_fail_at_once():
    broken = calling("<2 x i64>", "llvm.x86.aesni.aesenc", "<2 x i64>")
    shared = ml.Module.parse(product())

    def work(size):
        check_product(size)
        with pytest.raises(ml.CompileError, match="aesenc"):
            broken.assembly("x86-64")
        return shared.assembly()

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, [2, 3, 4, 5, 6, 7, 8, 9] * 2)) == {shared.assembly()}


def test_dropped_kernels_give_their_memory_back():
    def usage():
        resident = (
            int(Path("/proc/self/statm").read_text().split()[1])
            * resource.getpagesize()
        )
        maps = [
            line.split() for line in Path("/proc/self/maps").read_text().splitlines()
        ]
        return resident, sum("x" in fields[1] for fields in maps)

    def churn(count):
        for number in range(count):
            name = f"kernel{number}"
            ml.Module.parse(product(2, 2, 2, name=name)).compile()[name]

    churn(20)
    resident, code_mappings = usage()
    churn(KERNELS)
    print(f"{KERNELS} kernels: {usage()[0] - resident} more bytes resident")
    assert usage()[1] == code_mappings
    assert usage()[0] - resident < 1 << 20
