"""Calling compiled functions: results, and the checks on their arguments."""

import gc
import itertools

import ml_dtypes
import numpy as np
import pytest
from samples import TILES, product

import matlower as ml

A = np.asfortranarray(np.arange(6, dtype=np.float32).reshape(2, 3))
B = np.asfortranarray(np.arange(12, dtype=np.float32).reshape(3, 4) - 5)


def kernel(text, name="kernel", **options):
    return ml.Module.parse(text).compile(**options)[name]


@pytest.fixture(scope="module")
def multiply():
    return kernel(product())


@pytest.mark.parametrize("opt", ["quick", 0, 1, 2, 3])
def test_product_at_each_level(opt):
    out = np.zeros((2, 4), np.float32, order="F")
    assert kernel(product(), opt=opt)(A, B, out) is None
    np.testing.assert_array_equal(out, A @ B)


def test_row_major_takes_c_order():
    out = np.zeros((2, 4), np.float32)
    run = ml.Module.parse(product(), layout="row-major").compile()["kernel"]
    run(A.copy(order="C"), B.copy(order="C"), out)
    np.testing.assert_array_equal(out, A @ B)


@pytest.mark.parametrize(
    ("element", "dtype"), [("half", np.float16), ("bfloat", ml_dtypes.bfloat16)]
)
def test_narrow_floats_on_a_cpu_without_conversions(element, dtype):
    out = np.zeros((2, 4), dtype, order="F")
    kernel(product(element=element), cpu="x86-64")(
        A.astype(dtype), B.astype(dtype), out
    )
    np.testing.assert_array_equal(out.astype(np.float32), A @ B)


def test_bfloat_across_blocks_without_optimisation():
    run = kernel(
        """
        define void @kernel(ptr %pa, ptr %pb, ptr %pc, ptr %out) {
          %a = load <1 x bfloat>, ptr %pa
          %b = load <1 x bfloat>, ptr %pb
          %c = load <1 x bfloat>, ptr %pc
          %bc = call <1 x bfloat> @llvm.maximum(<1 x bfloat> %b, <1 x bfloat> %c)
          %most = call <1 x bfloat> @llvm.maximum(<1 x bfloat> %a, <1 x bfloat> %bc)
          br label %next
        next:
          store <1 x bfloat> %most, ptr %out
          ret void
        }""",
        opt=0,
    )
    out = np.zeros(1, ml_dtypes.bfloat16)
    for order in itertools.permutations([0.125, 0.25, 0.5]):
        run(*np.array(order, ml_dtypes.bfloat16).reshape(3, 1), out)
        assert out[0] == 0.5


def test_arrays_need_only_their_elements_alignment():
    memory = np.ones(64, np.float32)
    start = (-memory.ctypes.data % 64) // 4 + 1
    matrix = memory[start : start + 16]
    kernel(product(4, 4, 4))(matrix, matrix, matrix)
    np.testing.assert_array_equal(matrix, np.full(16, 4))


def test_kernel_outlives_its_module():
    run = kernel(product())
    gc.collect()
    out = np.zeros((2, 4), np.float32, order="F")
    run(A, B, out)
    np.testing.assert_array_equal(out, A @ B)


def test_parameters(multiply):
    assert [
        (p.name, p.element_type, p.extent, p.writes) for p in multiply.parameters
    ] == [
        ("pa", "float", 24, False),
        ("pb", "float", 48, False),
        ("out", "float", 32, True),
    ]


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    ("out", "builtin", "message"),
    [
        (
            np.zeros(7, np.float32),
            ValueError,
            "%out of @kernel needs 8 elements.*has 7",
        ),
        (read_only(np.zeros(8, np.float32)), ValueError, "%out.*read-only"),
        (np.zeros(8), TypeError, "array of float32, not an array of float64"),
        (np.zeros(8, ">f4"), TypeError, "not an array of >f4"),
        (np.zeros(8, object), TypeError, "array of numbers"),
        (np.zeros(16, np.float32)[::2], ValueError, "contiguous"),
        (np.zeros(33, np.uint8)[1:].view(np.float32), ValueError, "not aligned"),
        ([0.0] * 8, TypeError, "not list"),
        (None, TypeError, "not NoneType"),
    ],
)
def test_wrong_array(multiply, out, builtin, message):
    with pytest.raises(ml.Error, match=message) as raised:
        multiply(A, B, out)
    assert isinstance(raised.value, builtin)


def test_inputs_may_be_read_only(multiply):
    out = np.zeros((2, 4), np.float32, order="F")
    multiply(read_only(A.copy(order="F")), B, out)
    np.testing.assert_array_equal(out, A @ B)


def test_wrong_argument_count(multiply):
    with pytest.raises(
        ml.InvalidTypeError, match="takes 3 positional arguments, not 2"
    ):
        multiply(A, B)


def test_noalias_arguments_must_not_overlap():
    run = kernel(product(2, 2, 2, parameter="ptr noalias"))
    square = np.ones(4, np.float32)
    run(square, square, np.zeros(4, np.float32))
    with pytest.raises(ml.InvalidValueError, match="%pa and %out overlap"):
        run(square, square.copy(), square)


def test_extent_follows_a_run_time_stride():
    run = kernel("""
        define <6 x i32> @kernel(ptr %p, i64 %stride) {
          %m = call <6 x i32> @llvm.matrix.column.major.load.v6i32.i64(
              ptr %p, i64 %stride, i1 false, i32 2, i32 3)
          ret <6 x i32> %m
        }""")
    data = np.arange(12, dtype=np.int32)
    assert run(data, 5).tolist() == [0, 1, 5, 6, 10, 11]
    with pytest.raises(ml.ShapeError, match=r"needs 14 elements .* stride of 6"):
        run(data, 6)
    with pytest.raises(ml.InvalidValueError, match="stride cannot be 1"):
        run(data, 1)


@pytest.mark.parametrize("layout", ["column-major", "row-major"])
@pytest.mark.parametrize("stride", ["9", "%stride"])
@pytest.mark.parametrize("name", ["inner", "outer"])
def test_extent_of_a_strided_matrix_is_exact(layout, stride, name):
    run = ml.Module.parse(
        f"""
        define <16 x i32> @inner(ptr %p, i64 %stride) {{
          %m = call <16 x i32> @llvm.matrix.column.major.load(
              ptr %p, i64 {stride}, i1 false, i32 8, i32 2)
          ret <16 x i32> %m
        }}
        define <16 x i32> @outer(ptr %p, i64 %stride) {{
          %m = call <16 x i32> @inner(ptr %p, i64 %stride)
          ret <16 x i32> %m
        }}""",
        layout,
    ).compile()[name]
    lines, length = (8, 2) if layout == "row-major" else (2, 8)
    wanted = [9 * line + i for line in range(lines) for i in range(length)]
    data = np.arange(wanted[-1] + 1, dtype=np.int32)
    assert run(data, 9).tolist() == wanted
    with pytest.raises(ml.ShapeError, match=f"needs {data.size} elements"):
        run(data[:-1], 9)


def test_extent_follows_variables_loops_and_calls():
    # As clang writes it at -O0: the parameter in a variable, and the test at the loop's top.
    run = kernel("""
        define internal void @fill(ptr %p) {
          store <2 x double> splat (double 1.0), ptr %p, align 8
          ret void
        }
        define void @kernel(ptr %p) {
        entry:
          %variable = alloca ptr
          store ptr %p, ptr %variable
          br label %test
        test:
          %i = phi i64 [0, %entry], [%next, %body]
          %more = icmp slt i64 %i, 5
          br i1 %more, label %body, label %done
        body:
          %base = load ptr, ptr %variable
          %place = getelementptr [3 x double], ptr %base, i64 %i
          call void @fill(ptr %place)
          %next = add nsw i64 %i, 1
          br label %test
        done:
          ret void
        }""")
    assert run.parameters == (ml.Parameter("p", "ptr", "double", 14 * 8, writes=True),)
    out = np.zeros(14)
    run(out)
    assert out.tolist() == [1, 1, 0] * 4 + [1, 1]


def test_library_calls_that_only_read_accept_read_only_arrays():
    run = kernel("""
        declare i32 @memcmp(ptr, ptr, i64)
        define i32 @kernel(ptr %a, ptr %b, i64 %n) {
          %order = call i32 @memcmp(ptr %a, ptr %b, i64 %n)
          ret i32 %order
        }""")
    assert run(np.frombuffer(b"ab", np.uint8), np.frombuffer(b"ac", np.uint8), 2) < 0


def test_scalars():
    run = kernel("""
        declare double @cbrt(double)
        define double @kernel(i8 signext %n, float %x, i1 zeroext %negate) {
          %wide = fpext float %x to double
          %root = call double @cbrt(double %wide)
          %count = sitofp i8 %n to double
          %sum = fadd double %root, %count
          %minus = fneg double %sum
          %result = select i1 %negate, double %minus, double %sum
          ret double %result
        }""")
    assert run(-5, 8, False) == pytest.approx(-3)
    assert run(np.int64(1), np.float16(27), np.True_) == pytest.approx(-4)
    with pytest.raises(
        ml.InvalidValueError, match="%n of @kernel is i8, which cannot hold 256"
    ):
        run(256, 0, False)
    with pytest.raises(ml.InvalidTypeError, match="takes an integer, not float"):
        run(1.5, 0, False)
    with pytest.raises(ml.InvalidTypeError, match="takes a real number, not str"):
        run(1, "2", False)


def test_matrix_by_value():
    run = kernel("""
        define <6 x float> @kernel(<6 x float> %a) {
          %t = call <6 x float> @llvm.matrix.transpose(<6 x float> %a, i32 2, i32 3)
          ret <6 x float> %t
        }""")
    np.testing.assert_array_equal(
        run(A.copy(order="C")).reshape((3, 2), order="F"), A.T
    )
    with pytest.raises(ml.ShapeError, match=r"<6 x float>.*\(3, 4\)"):
        run(B)


def test_aggregates_are_refused_without_harming_the_rest():
    code = ml.Module.parse("""
        define {i32, i32} @pair() { ret {i32, i32} zeroinitializer }
        define i32 @seven() { ret i32 7 }""").compile()
    assert code["seven"]() == 7
    with pytest.raises(
        ml.UnsupportedError, match="@pair takes or returns an aggregate"
    ):
        code["pair"]
    with pytest.raises(KeyError, match="no function 'sevn'; did you mean 'seven'"):
        code["sevn"]


def test_static_constructors_run_in_priority_order():
    run = kernel("""
        @value = global i32 1
        @llvm.global_ctors = appending global [2 x {i32, ptr, ptr}] [
            {i32, ptr, ptr} {i32 200, ptr @triple, ptr null},
            {i32, ptr, ptr} {i32 101, ptr @set, ptr null}]
        define internal void @set() {
          store i32 5, ptr @value
          ret void
        }
        define internal void @triple() {
          %old = load i32, ptr @value
          %new = mul i32 %old, 3
          store i32 %new, ptr @value
          ret void
        }
        define i32 @kernel() {
          %value = load i32, ptr @value
          ret i32 %value
        }""")
    assert run() == 15


def test_destructors_of_static_objects_run_when_the_code_is_freed():
    # As clang++ registers them.
    compiled = ml.Module.parse("""
        @__dso_handle = external hidden global i8
        declare i32 @__cxa_atexit(ptr, ptr, ptr)
        define void @destroy(ptr %object) {
          store i32 7, ptr %object
          ret void
        }
        define void @construct(ptr %object) {
          call i32 @__cxa_atexit(ptr @destroy, ptr %object, ptr @__dso_handle)
          ret void
        }""").compile()
    state = np.zeros(1, np.int32)
    compiled["construct"](state)
    assert state[0] == 0
    del compiled
    assert state[0] == 7


@pytest.mark.parametrize(
    ("definition", "message"),
    [
        ("thread_local global i32 0", "@x is thread-local"),
        ("ifunc ptr(), ptr @kernel", "@x is an ifunc"),
    ],
)
def test_what_only_the_systems_loader_can_do_is_refused(definition, message):
    with pytest.raises(ml.UnsupportedError, match=message):
        kernel(f"@x = {definition}\ndefine ptr @kernel() {{ ret ptr @x }}")


@pytest.mark.parametrize("name", ["malloc", "free", "tan"])
def test_a_function_may_share_its_name_with_one_that_its_code_calls(name):
    def function(a):
        return np.tan(a @ a @ a)

    function.__name__ = name
    jitted = ml.jit(function)
    a, out = np.ones((200, 200)), np.empty((200, 200))
    jitted.trace(a).compile()[name](a, out)
    np.testing.assert_allclose(out, function(a))
    np.testing.assert_allclose(jitted(a), function(a))


def test_tiles_run_by_emulation():
    a = np.arange(16, dtype=np.int8).reshape(2, 8) - 7
    b = np.arange(24, dtype=np.int8).reshape(8, 3) - 9
    packed = b.reshape(2, 4, 3).transpose(0, 2, 1).copy()
    out = np.zeros((2, 3), np.int32)
    kernel(TILES, amx_emulate=True)(a, packed, out)
    np.testing.assert_array_equal(out, a.astype(np.int32) @ b)
