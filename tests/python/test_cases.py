"""The package and the plugin are one compiler: the same IR from each stage, and right results."""

import subprocess
from pathlib import Path

import pytest
from samples import ZIGZAG

import matlower as ml

CASES = sorted(Path("tests/cases").glob("*.ll"))


def code(text):
    """Without comments, which hold the file's name and the order of each block's uses."""
    return [line.partition(";")[0].rstrip() for line in text.splitlines()]


def opt(path, *arguments):
    command = ["opt", f"-load-pass-plugin={ml.plugin_path()}", *arguments, "-S", path]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def test_the_cases_are_there():
    assert len(CASES) > 20


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_case_runs(path):
    assert ml.Module.load(path).compile()["main"]() == 0


@pytest.mark.parametrize("path", CASES, ids=lambda path: path.stem)
def test_each_stage_matches_its_pass(path):
    module = ml.Module.load(path)
    for stage in ml.Module.stages():
        assert code(str(module.run(stage))) == code(
            opt(path, f"-passes=matlower-{stage}")
        )


def test_options_match_the_plugins(tmp_path):
    path = tmp_path / "zigzag.ll"
    path.write_text('target triple = "x86_64-unknown-linux-gnu"\n' + ZIGZAG)
    lowered = ml.Module.load(path, layout="row-major").lower(
        "znver4", allow_contract=True
    )
    expected = opt(path, "-mcpu=znver4", "-passes=matlower<row-major;allow-contract>")
    assert code(str(lowered).partition("declare")[0]) == code(
        expected.partition("declare")[0]
    )


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_clangs_ir_with_debug_information(level, tmp_path):
    path = tmp_path / "attention.bc"
    flags = [
        "-g",
        "-fenable-matrix",
        "-mllvm",
        "-enable-matrix=false",
        "-c",
        "-emit-llvm",
    ]
    source = ["-Itests/programs", "tests/programs/learning/attention_head.c"]
    subprocess.run(["clang", level, *flags, *source, "-o", path], check=True)
    kernels = ml.Module.load(path).compile()
    assert kernels["main"](1, None) == 0
    assert [
        (p.element_type, p.extent, p.writes) for p in kernels["attention"].parameters
    ] == [("float", 32 * 64 * 4, writes) for writes in (True, False, False, False)]
