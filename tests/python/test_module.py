"""Reading, writing and transforming modules."""

import os
import pickle
import re

import pytest
from samples import ZIGZAG, product

import matlower as ml

X86 = 'target triple = "x86_64-unknown-linux-gnu"\n'


def body(module):
    return str(module).partition("define")[2]


@pytest.mark.parametrize("name", ["kernel.ll", "kernel.bc", "données à lire.ll"])
def test_save_and_load(tmp_path, name):
    module = ml.Module.parse(product())
    module.save(tmp_path / name)
    assert (tmp_path / name).read_bytes().startswith(b"BC") == name.endswith(".bc")
    assert body(ml.Module.load(tmp_path / name)) == body(module)
    assert os.listdir(tmp_path) == [name]


@pytest.mark.parametrize(
    ("encoding", "newline"), [("utf-8", "\r\n"), ("utf-8-sig", "\n")]
)
def test_files_as_windows_saves_them(tmp_path, encoding, newline):
    path = tmp_path / "kernel.ll"
    path.write_text("; é" + product(), encoding=encoding, newline=newline)
    assert body(ml.Module.load(path)) == body(ml.Module.parse(product()))


def test_text_in_another_encoding_is_named():
    with pytest.raises(
        ml.ParseError, match=r"wide\.ll:1:1: neither UTF-8 text nor bitcode"
    ):
        ml.Module.parse(product().encode("utf-16"), name="wide.ll")


def test_syntax_error_has_its_place():
    with pytest.raises(
        ml.ParseError, match=r"^bad\.ll:2:11: use of undefined value '%x'"
    ):
        ml.Module.parse("define i32 @f() {\n  ret i32 %x\n}", name="bad.ll")


@pytest.mark.parametrize(
    "trailer",
    ["", '!llvm.module.flags = !{!0}\n!0 = !{i32 2, !"Debug Info Version", i32 3}'],
)
def test_verifier_error_has_its_place(trailer):
    text = product().replace("i32 2, i32 3, i32 4", "i32 2, i32 3, i32 5") + trailer
    with pytest.raises(
        ml.ParseError, match=r"^<string>:5:3: invalid IR: Second argument"
    ):
        ml.Module.parse(text)


def test_a_no_break_space_is_pointed_out():
    with pytest.raises(ml.ParseError, match=r"^<string>:1:7: .*invisible or non-ASCII"):
        ml.Module.parse("define\N{NO-BREAK SPACE}void @f() { ret void }")


def test_tile_loads_are_kept_though_bitcode_cannot_hold_them():
    module = ml.Module.parse("""
        define void @copy(ptr %from, ptr %to) {
          %tile = load x86_amx, ptr %from
          store x86_amx %tile, ptr %to
          ret void
        }""")
    assert "load x86_amx" in str(pickle.loads(pickle.dumps(module)))
    with pytest.raises(ml.UnsupportedError, match="save this module as text"):
        module.bitcode()
    assert "x86_amx" not in str(module.lower("sapphirerapids"))


def test_wrong_arguments(tmp_path):
    with pytest.raises(ml.FileError, match=r"absent\.ll: cannot read: No such file"):
        ml.Module.load(tmp_path / "absent.ll")
    with pytest.raises(ml.InvalidTypeError, match=r"Module\.load"):
        ml.Module.parse(tmp_path)
    with pytest.raises(ml.InvalidValueError, match="unknown layout 'C'"):
        ml.Module.parse("", layout="C")
    module = ml.Module.parse(product())
    with pytest.raises(ml.InvalidTypeError, match="cpu must be a str"):
        module.lower(4)
    with pytest.raises(ml.InvalidValueError, match="opt must be"):
        module.object(opt=4)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    path = tmp_path / "kernel.ll"
    path.write_text("old")

    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("shutil.copymode", interrupt)
    with pytest.raises(KeyboardInterrupt):
        ml.Module.parse(product()).save(path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["old"]


def test_a_stage_gives_a_new_module():
    module = ml.Module.parse(ZIGZAG)
    before = str(module)
    simplified = module.run("transposes")
    assert "call <6 x float> @llvm.matrix.transpose" not in str(simplified)
    assert simplified.remarks
    assert str(module) == before
    assert before.count("call <6 x float> @llvm.matrix.transpose") == 2


def test_every_listed_stage_runs():
    assert {"canonicalize", "transposes", "emit", "amx-types", "amx-emulate"} <= set(
        ml.Module.stages()
    )
    for stage in ml.Module.stages():
        assert "@kernel" in str(ml.Module.parse(product()).run(stage))


def test_options_reach_the_stages():
    module = ml.Module.parse(product(8, 8, 8))
    assert "vfmadd" not in module.assembly("x86-64-v3")
    assert "vfmadd" in module.assembly("x86-64-v3", allow_contract=True)
    assert (
        "vfmadd" in module.run("emit", cpu="x86-64-v3", allow_contract=True).assembly()
    )


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: m.run("transpose"), "unknown stage 'transpose'.*transposes"),
        (lambda m: m.run(), "at least one stage"),
        (
            lambda m: m.run("emit", contract=True),
            "unknown option 'contract'.*allow_contract",
        ),
        (lambda m: m.lower("znver44"), "unknown CPU 'znver44'; did you mean 'znver4'"),
        (lambda m: m.lower("i486"), "not a 64-bit CPU"),
        (lambda m: m.lower("x86-64,avx2"), "unknown feature 'avx2'"),
    ],
)
def test_unknown_names(call, message):
    with pytest.raises(ml.Error, match=message):
        call(ml.Module.parse(product()))


@pytest.mark.parametrize(
    ("cpu", "register", "machine"),
    [
        ("x86-64", "%xmm", 62),
        ("x86-64,+avx2", "%ymm", 62),
        ("znver4", "%zmm", 62),
        ("neoverse-v2", r"v\d+\.4s", 183),
    ],
)
def test_any_cpu_from_any_host(cpu, register, machine):
    lowered = ml.Module.parse(X86 + product(16, 16, 16)).lower(cpu)
    assert "call <256 x float> @llvm.matrix" not in str(lowered)
    assert re.search(register, lowered.assembly())
    assert lowered.object()[18] == machine


def test_foreign_triples():
    arm = ml.Module.parse('target triple = "aarch64-unknown-linux-gnu"' + product())
    assert "fmul" in arm.assembly()
    with pytest.raises(
        ml.CompileError, match=r"aarch64-unknown-linux-gnu cannot run.*'native'"
    ):
        arm.compile()
    assert "kernel" in arm.compile("native")
    wasm = ml.Module.parse('target triple = "wasm32-unknown-unknown"' + product())
    assert wasm.shapes()["kernel"]["c"].rows == 2
    with pytest.raises(ml.CompileError, match="the IR is for wasm32-unknown-unknown"):
        wasm.lower()


def test_pickle():
    module = ml.Module.parse(product(), layout="row-major").lower("znver4")
    copy = pickle.loads(pickle.dumps(module))
    assert (str(copy), copy.layout, copy.cpu) == (str(module), "row-major", "znver4")
