"""The IR operations `matlower.view` and `matlower.update`, against NumPy's slices."""

import math

import numpy as np
import pytest

import matlower as ml

SIDE = 300
SIZE = SIDE * SIDE


class Function:
    """Writes `@f(ptr %a, ptr %b, ptr %out)`. A value is a pair of its lanes and text."""

    def __init__(self):
        self.lines, self.declarations = [], []

    def value(self, lanes, text):
        self.lines.append(f"%v{len(self.lines)} = {text}")
        return lanes, f"%v{len(self.lines) - 1}"

    def load(self, pointer, lanes=SIZE):
        return self.value(lanes, f"load <{lanes} x i32>, ptr %{pointer}, align 4")

    def add(self, x, y):
        return self.value(x[0], f"add {typed(x)}, {y[1]}")

    def call(self, name, lanes, vectors, indices):
        callee = f"<{lanes} x i32> @matlower.{name}.{len(self.lines)}"
        types = [f"<{n} x i32>" for n, _ in vectors] + ["i64"] * len(indices)
        self.declarations.append(
            f"declare {callee}({', '.join(types)}) memory(none) nounwind willreturn"
        )
        arguments = [*map(typed, vectors), *(f"i64 {i}" for i in indices)]
        return self.value(lanes, f"call {callee}({', '.join(arguments)})")

    def view(self, x, pick):
        indices = indices_of(x[0], pick)
        return self.call("view", math.prod(indices[1::2]), [x], indices)

    def update(self, x, part, pick):
        return self.call("update", x[0], [x, part], indices_of(x[0], pick))

    def module(self, result, to="out", attribute="noalias"):
        parameters = ", ".join(f"ptr {attribute} %{p}" for p in ("a", "b", "out"))
        store = f"store {typed(result)}, ptr %{to}, align 4"
        head = f"define void @f({parameters}) {{"
        lines = [*self.declarations, head, *self.lines, store, "ret void }"]
        return ml.Module.parse("\n".join(lines))


def typed(value):
    return f"<{value[0]} x i32> {value[1]}"


def indices_of(lanes, pick):
    """Returns the offset, extents and steps of the NumPy view that `pick` takes."""
    whole = np.empty(lanes, np.int8)
    part = pick(whole)
    axes = zip(part.shape[::-1], part.strides[::-1], strict=True)
    return [part.ctypes.data - whole.ctypes.data, *(n for axis in axes for n in axis)]


def square(x):
    return x.reshape(SIDE, SIDE)


def six_axes(x):
    return x.reshape(5, 6, 10, 3, 10, 10)


def operands(lanes=SIZE):
    a, b = np.random.default_rng(0).integers(-99, 99, (2, SIZE), np.int32)
    return a, b, np.zeros(lanes, np.int32)


def moved_steps(module):
    return [s for s in module.plan()["f"].steps if "no copy" not in s.method]


SLICES = {
    "tail": lambda x: x[1:],
    "reversed": lambda x: x[::-1],
    "every third": lambda x: x[2::3],
    "block": lambda x: square(x)[7:-9, 3:-1],
    "column": lambda x: square(x)[:, 5],
    "transposed": lambda x: square(x).T[::-1, 1::2],
    "three axes": lambda x: x.reshape(30, 50, 60)[1:, :-1, 2:],
    "permuted": lambda x: x.reshape(30, 50, 60).transpose(2, 0, 1)[:, ::-2],
    "six axes": lambda x: six_axes(x).transpose(3, 5, 0, 2, 4, 1)[1:, ::-1, :, ::2],
}
BROADCASTS = {
    "column": lambda x: np.broadcast_to(x[:SIDE, None], (SIDE, SIDE)),
    "row": lambda x: np.broadcast_to(x[:SIDE], (SIDE, SIDE)),
    "one lane": lambda x: np.broadcast_to(x[7:8], SIZE),
}


@pytest.mark.parametrize("pick", SLICES.values(), ids=SLICES)
def test_view_is_one_pass(pick):
    f = Function()
    module = f.module(f.view(f.load("a"), pick))
    a, b, out = operands(pick(np.empty(SIZE)).size)
    module.compile()["f"](a, b, out)
    np.testing.assert_array_equal(out, pick(a).ravel())
    assert len(moved_steps(module)) == 1


@pytest.mark.parametrize("pick", BROADCASTS.values(), ids=BROADCASTS)
def test_broadcast_copies_nothing(pick):
    f = Function()
    module = f.module(f.add(f.load("a"), f.view(f.load("b"), pick)))
    a, b, out = operands()
    module.compile()["f"](a, b, out)
    np.testing.assert_array_equal(out, a + pick(b).ravel())
    assert len(moved_steps(module)) == 1


@pytest.mark.parametrize("pick", SLICES.values(), ids=SLICES)
def test_update_of_memory_touches_only_its_part(pick):
    f = Function()
    old = f.load("a")
    part = f.view(old, pick)
    new = f.update(old, f.add(part, f.load("b", part[0])), pick)
    module = f.module(new, to="a")
    a, b, out = operands()
    wanted = a.copy()
    pick(wanted)[...] += b[: part[0]].reshape(pick(a).shape)
    module.compile()["f"](a, b, out)
    np.testing.assert_array_equal(a, wanted)
    if pick(a).ndim <= 2:
        assert len(moved_steps(module)) == 1


def test_update_reads_the_lanes_that_it_replaces_first():
    f = Function()
    old = f.load("a")
    new = f.update(old, f.view(old, lambda x: x[:-1]), lambda x: x[1:])
    new = f.update(new, f.view(old, lambda x: x[-1:]), lambda x: x[:1])
    a, b, out = operands()
    wanted = np.roll(a, 1)
    f.module(new, to="a").compile()["f"](a, b, out)
    np.testing.assert_array_equal(a, wanted)


@pytest.mark.parametrize("attribute", ["noalias", ""])
def test_concatenation_writes_each_piece_once(attribute):
    f = Function()
    whole = 2 * SIZE, "poison"
    for side, pointer in enumerate("ab"):
        whole = f.update(
            whole, f.load(pointer), lambda x, i=side: x.reshape(SIDE, 2, SIDE)[:, i]
        )
    module = f.module(whole, attribute=attribute)
    a, b, out = operands(2 * SIZE)
    wanted = np.hstack([square(a), square(b)]).ravel()
    if attribute:
        assert len(moved_steps(module)) == 2
    else:
        out[SIZE:] = b
        b = out[SIZE:]
    module.compile()["f"](a, b, out)
    np.testing.assert_array_equal(out, wanted)


def test_code_does_not_grow_with_the_extents():
    def lowered_lines(side):
        f = Function()
        cube = f.load("a", side**3)
        turned = f.view(cube, lambda x: x.reshape(side, side, side).T)
        return str(f.module(f.add(turned, cube)).lower()).count("\n")

    assert lowered_lines(256) < 1.5 * lowered_lines(64)


@pytest.mark.parametrize(
    "name, lanes, vectors, indices, message",
    [
        ("view", 4, [8], [0, 4], "it has 3 arguments, but takes a vector, an offset"),
        ("view", 1, [8], [0] + [1, 0] * 7, "for each of 1 to 6 axes"),
        ("view", 4, [8], [0, 2, 1, 3, 2], "the product of its extents must be 4"),
        ("view", 4, [8], [0, -2, 1, -2, 1], "an extent is -2"),
        ("view", 4, [8], [5, 4, 1], "past the end of a vector of 8 lanes"),
        ("view", 4, [8], [2, 4, -1], "before the start"),
        ("view", 4, [8], [0, 4, 2**63 - 1], "past the end"),
        ("view", 4, [8], ["poison", 4, 1], "argument 2 must be an i64 constant"),
        ("view", 4, [8, 8], [4, 1], "argument 2 must be an i64 constant"),
        ("update", 8, [8], [0, 0, 4, 1], "argument 2 must be a fixed-size vector"),
        ("update", 9, [8, 4], [0, 4, 1], "the type of its first argument"),
        ("update", 8, [8, 4], [0, 4, 0], "may write a lane twice"),
        ("update", 8, [8, 4], [0, 2, 1, 2, 1], "may write a lane twice"),
    ],
)
def test_malformed_call_is_refused(name, lanes, vectors, indices, message):
    f = Function()
    module = f.module(f.call(name, lanes, [f.load("a", n) for n in vectors], indices))
    module.shapes()
    with pytest.raises(ml.Error, match=f"matlower.{name}.* is malformed: .*{message}"):
        module.compile()


@pytest.mark.parametrize("element", ["i1", "i32", "i24"])
def test_large_constant_loads(element):
    values = np.random.default_rng(0).integers(0, 2, 5000, np.int32)
    listed = ", ".join(f"{element} {value}" for value in values)
    module = ml.Module.parse(f"""
      define void @f(ptr %a) {{
        %x = load <5000 x i32>, ptr %a, align 4
        %narrow = trunc <5000 x i32> %x to <5000 x i8>
        %same = {"zext" if element != "i1" else "trunc"} <5000 x i8> %narrow to <5000 x {element}>
        %equal = icmp eq <5000 x {element}> %same, <{listed}>
        %y = zext <5000 x i1> %equal to <5000 x i32>
        store <5000 x i32> %y, ptr %a, align 4
        ret void
      }}""")
    a = np.ones(5000, np.int32)
    module.compile()["f"](a)
    np.testing.assert_array_equal(a, values)


def test_global_of_a_wide_vector_type_loads():
    module = ml.Module.parse("""
      @ones = global <5000 x i32> splat (i32 1)
      define void @f(ptr %a) {
        %x = load <5000 x i32>, ptr @ones
        %y = add <5000 x i32> %x, %x
        store <5000 x i32> %y, ptr %a, align 4
        ret void
      }""")
    a = np.zeros(5000, np.int32)
    module.compile()["f"](a)
    assert (a == 2).all()
