"""What matlower-amx-types makes of small functions. Other tests run its output."""

import re

import numpy as np
import pytest

from tests.amx import tools
from tests.support.runner import X86, kernel_table
from tests.support.tools import ToolError, opt

VECTOR = "<256 x i32>"
WORDS = {
    "V": VECTOR,
    "TO": f"call x86_amx @llvm.x86.cast.vector.to.tile.v256i32({VECTOR}",
    "FROM": f"call {VECTOR} @llvm.x86.cast.tile.to.vector.v256i32(x86_amx",
    "LOAD": "call x86_amx @llvm.x86.tileloadd64.internal",
    "ZERO": "call x86_amx @llvm.x86.tilezero.internal",
    "DOT": "call x86_amx @llvm.x86.tdpbssd.internal",
    "STORE": "call void @llvm.x86.tilestored64.internal",
}


def function(body):
    body = re.sub(r"\b[A-Z]+\b", lambda word: WORDS[word[0]], body)
    return f"""
    target triple = "{X86}"
    declare void @opaque()
    define void @f(ptr %a, ptr %b, ptr %c, i16 %m, i16 %n, i16 %k, i1 %flag)
        "target-features"="+amx-tile,+amx-int8" {{
    entry:
    {body}
    ret void
    }}"""


def lower(body, passes="matlower-amx-types"):
    ir = opt(function(body), passes)
    return re.search(r"^define.*?^}", ir, re.DOTALL | re.MULTILINE)[0]


def test_loads_and_stores_take_the_shapes_of_the_product():
    ir = lower("""
        %va = load V, ptr %a
        %vb = load V, ptr %b
        %vc = load V, ptr %c
        %ta = bitcast V %va to x86_amx
        %tb = bitcast V %vb to x86_amx
        %tc = bitcast V %vc to x86_amx
        %r = DOT(i16 %m, i16 %n, i16 %k, x86_amx %tc, x86_amx %ta, x86_amx %tb)
        %v = bitcast x86_amx %r to V
        store V %v, ptr %c""")
    assert "%rows = lshr i16 %k, 2" in ir
    assert "tileloadd64.internal(i16 %m, i16 %k, ptr %a, i64 64)" in ir
    assert "tileloadd64.internal(i16 %rows, i16 %n, ptr %b, i64 64)" in ir
    assert "tilestored64.internal(i16 %m, i16 %n, ptr %c, i64 64," in ir
    assert VECTOR not in ir and "alloca" not in ir


@pytest.mark.parametrize(
    ("between", "order"),
    [
        ("store i32 7, ptr %b", ["ptr %a, i64 8)", "store i32 7"]),
        (
            "call void @opaque()",
            [f"load {VECTOR}, ptr %a", "@opaque", "ptr %tile.scratch, i64 8)"],
        ),
    ],
)
def test_tile_is_loaded_before_its_memory_may_change(between, order):
    ir = lower(f"""
        %v = load V, ptr %a
        {between}
        %t = TO %v)
        STORE(i16 2, i16 8, ptr %c, i64 64, x86_amx %t)""")
    assert sorted(order, key=ir.index) == order


def test_volatile_accesses_stay():
    ir = lower("""
        %v = load volatile V, ptr %a
        %t = TO %v)
        %r = DOT(i16 16, i16 64, i16 64, x86_amx %t, x86_amx %t, x86_amx %t)
        %w = FROM %r)
        store volatile V %w, ptr %c""")
    assert f"load volatile {VECTOR}, ptr %a" in ir and f"store volatile {VECTOR}" in ir


def test_short_vector_is_not_read_past_its_end():
    body = """
        %v = load <16 x i32>, ptr %a
        %t = call x86_amx @llvm.x86.cast.vector.to.tile.v16i32(<16 x i32> %v)
        STORE(i16 {}, i16 16, ptr %c, i64 64, x86_amx %t)"""
    assert "ptr %a, i64 16)" in lower(body.format(4))
    assert "ptr %tile.scratch, i64 16)" in lower(body.format(5))


def merged(kind, type, ending):
    """Loads a `type` from one of two places, and stores it with `ending`."""
    if kind == "select":
        start = f"""
            %x = load {type}, ptr %a, align 64
            %y = load {type}, ptr %b, align 64
            %v = select i1 %flag, {type} %x, {type} %y"""
    else:
        start = f"""
            br i1 %flag, label %yes, label %no
            yes: %x = load {type}, ptr %a, align 64
            br label %join
            no: %y = load {type}, ptr %b, align 64
            br label %join
            join: %v = phi {type} [ %x, %yes ], [ %y, %no ]"""
    if ending == "copy":
        return f"{start}\n store {type} %v, ptr %c, align 64"
    return f"""{start}
        %t = bitcast {type} %v to x86_amx
        STORE(i16 4, i16 32, ptr %c, i64 64, x86_amx %t)"""


@pytest.mark.parametrize("kind", ["phi", "select"])
@pytest.mark.parametrize("ending", ["copy", "tile"])
def test_tiles_and_vectors_compile_to_the_same_code(kind, ending):
    vectors, tiles = (
        lower(merged(kind, type, ending), "matlower-amx-types,strip")
        for type in ("V", "x86_amx")
    )
    assert vectors == tiles
    if ending == "copy":
        assert "x86_amx" not in tiles
    else:
        assert tiles.count("tileloadd64.internal(i16 4, i16 32,") == 2
        assert "phi x86_amx" in tiles and VECTOR not in tiles


LOOP = """
    %start = load V, ptr %c
    br label %loop
    loop:
    %sum = phi V [ %start, %entry ], [ %next, %loop ]
    %ta = LOAD(i16 4, i16 8, ptr %a, i64 64)
    %tb = LOAD(i16 2, i16 32, ptr %b, i64 64)
    %tc = TO %sum)
    %r = DOT(i16 4, i16 32, i16 8, x86_amx %tc, x86_amx %ta, x86_amx %tb)
    %next = FROM %r)
    br i1 %flag, label %loop, label %done
    done:
"""


def test_accumulator_stays_in_a_tile():
    ir = lower(LOOP + "store V %next, ptr %c")
    assert "phi x86_amx" in ir and VECTOR not in ir


def test_accumulator_becomes_a_vector_only_after_the_loop():
    ir = lower(LOOP + "%twice = add V %next, %next\n store V %twice, ptr %c")
    assert ir.index("done:") < ir.index("tilestored64")


def test_assigned_registers_are_configured_once_outside_the_loop():
    ir = lower(LOOP + "store V %next, ptr %c", "matlower-amx-types<amx-registers>")
    assert "x86_amx" not in ir
    assert (
        ir.count("ldtilecfg")
        == ir.count("tilerelease")
        == ir.count("tilestored64")
        == 1
    )
    assert ir.index("ldtilecfg") < ir.index("loop:")


def test_empty_edge_does_not_fault_the_configuration(tmp_path):
    body = """
        %t = ZERO(i16 1, i16 4)
        br i1 %flag, label %edge, label %done
        edge:
        %u = LOAD(i16 %m, i16 64, ptr %a, i64 64)
        STORE(i16 %m, i16 64, ptr %b, i64 64, x86_amx %u)
        br label %done
        done:
        STORE(i16 1, i16 4, ptr %c, i64 64, x86_amx %t)"""
    code = tools.llc(
        function(body) + kernel_table(["f"]), tmp_path / "edge.o", plugin=True
    )
    [[got]] = tools.run_kernels(
        code, [(0, 0, np.ones(2, np.int32), 0, 0, 0, 0)], trap=True
    )
    assert got.tolist() == [0, 1]


@pytest.mark.parametrize("passes", ["matlower-amx-types", "matlower-amx-emulate"])
@pytest.mark.parametrize(
    ("body", "message"),
    [
        (
            "%t = ZERO(i16 17, i16 64)",
            "has 17 rows of 64 bytes, but a tile has 1 to 16 rows",
        ),
        ("%t = ZERO(i16 %m, i16 6)", "has %m rows of 6 bytes"),
        (
            "%t = ZERO(i16 1, i16 4)\n%r = DOT(i16 1, i16 4, i16 68, x86_amx %t, x86_amx %t, x86_amx %t)",
            "the A of llvm.x86.tdpbssd.internal has 1 rows of 68 bytes",
        ),
        (
            "%t = call x86_amx @llvm.x86.cast.vector.to.tile.v3i1(<3 x i1> zeroinitializer)",
            "fills whole bytes",
        ),
    ],
)
def test_impossible_tile_is_refused(passes, body, message):
    with pytest.raises(ToolError, match=message):
        lower(body, passes)


@pytest.mark.parametrize(
    ("registers", "message"),
    [("i8 0, i8 1, i8 8", "numbered 0 to 7"), ("i8 0, i8 1, i8 1", "register 1 twice")],
)
def test_emulation_refuses_impossible_registers(registers, message):
    with pytest.raises(ToolError, match=message):
        lower(f"call void @llvm.x86.tdpbssd({registers})", "matlower-amx-emulate")
