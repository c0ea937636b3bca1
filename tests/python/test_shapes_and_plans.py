"""Shape maps and plans as data, as text and as notebook views."""

import pytest
from samples import TILES, ZIGZAG, multiply, product

import matlower as ml


def test_reasons_lead_back_to_an_intrinsic():
    shape = ml.Module.parse(ZIGZAG).shapes()["kernel"]["b"]
    rows, cols, reason = shape
    assert (rows, cols, reason) == (2, 3, "operand of %scaled")
    chain = shape.chain()
    assert [(link.value, link.direction) for link in chain] == [
        ("b", "backward"),
        ("scaled", "forward"),
        ("a", "backward"),
        ("t", "seed"),
    ]
    rounds = [link.round for link in chain]
    assert rounds == sorted(set(rounds), reverse=True)
    assert chain[-1].operation == "transpose"


def test_unnamed_values_parameters_and_reshapes():
    shapes = ml.Module.parse(f"""
        define <4 x float> @kernel(<6 x float> %0) {{
          %2 = {multiply("%0", "%0", 2, 3, 2)}
          ret <4 x float> %2
        }}""").shapes()["kernel"]
    assert {name: (s.rows, s.cols) for name, s in shapes.items()} == {
        "0": (2, 3),
        "2": (2, 2),
    }
    assert [(r.value, r.user, r.rows, r.cols) for r in shapes.reshapes] == [
        ("0", "2", 3, 2)
    ]


def test_a_long_chain_needs_no_recursion():
    steps = "\n".join(f"%v{i + 1} = fneg <4 x float> %v{i}" for i in range(3000))
    shapes = ml.Module.parse(f"""
        define <4 x float> @kernel(<4 x float> %v0) {{
          {steps}
          %t = call <4 x float> @llvm.matrix.transpose(<4 x float> %v3000, i32 2, i32 2)
          ret <4 x float> %t
        }}""").shapes()["kernel"]
    assert len(shapes["v0"].chain()) == 3002


def test_tiles_have_rows_and_bytes():
    text = TILES.replace("i16 2, i16 8,", "i16 %m, i16 8,")
    text = text.replace("ptr %out)", "ptr %out, i16 %m)")
    shapes = ml.Module.parse(text).shapes()["kernel"]
    assert {name: (s.rows, s.cols) for name, s in shapes.items()} == {
        "a": ("%m", 8),
        "b": (2, 12),
        "zero": (2, 12),
        "c": (2, 12),
    }


def test_shapes_print_as_a_table():
    lines = str(ml.Module.parse(product()).shapes()).splitlines()
    assert lines[0] == "@kernel"
    assert lines[1].split() == [
        "value",
        "operation",
        "shape",
        "round",
        "direction",
        "reason",
    ]
    assert lines[4].split()[:5] == ["%c", "multiply", "2x4", "0", "seed"]


def test_unknown_value():
    with pytest.raises(ml.UnknownNameError, match="no shape in @kernel for 'pb'"):
        ml.Module.parse(product()).shapes()["kernel"]["pb"]


def test_plan_follows_the_cpu():
    module = ml.Module.parse(product(64, 32, 48))
    (narrow,) = module.plan("x86-64")["kernel"].products
    (wide,) = module.plan("znver4")["kernel"].products
    assert (wide.m, wide.k, wide.n) == (64, 32, 48)
    assert (narrow.lanes, wide.lanes) == (4, 16)
    assert wide.block[0] * wide.block[1] > narrow.block[0] * narrow.block[1]


def test_plan_of_a_tile_product():
    module = ml.Module.parse(f"""
        define void @kernel(ptr %p, ptr %out) {{
          %bytes = load <4096 x i8>, ptr %p
          %a = sext <4096 x i8> %bytes to <4096 x i32>
          %c = {multiply("%a", "%a", 64, 64, 64, "i32")}
          store <4096 x i32> %c, ptr %out
          ret void
        }}""")
    (tiled,) = module.plan("sapphirerapids")["kernel"].products
    assert (tiled.kernel, tiled.tile, tiled.block) == ("AMX tiles", (16, 16), (32, 32))
    assert module.plan("znver4")["kernel"].products[0].tile is None


@pytest.mark.parametrize("view", [lambda m: m, ml.Module.shapes, ml.Module.plan])
def test_names_stay_text_in_notebook_views(view):
    page = view(ml.Module.parse(product(name='"<script>"')))._repr_html_()
    assert "&lt;script&gt;" in page
    assert "<script" not in page
    assert "<style" not in page
