"""The command line."""

import io
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
from samples import ZIGZAG, product

import matlower as ml
from matlower.cli import main


@pytest.fixture(autouse=True)
def source(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "in.ll").write_text(product())


def test_standard_streams(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(ZIGZAG.encode())))
    assert main(["lower", "--stage", "transposes"]) == 0
    assert capsys.readouterr().out == str(
        ml.Module.parse(ZIGZAG, name="<stdin>").run("transposes")
    )


@pytest.mark.parametrize(("stream", "file"), [("stdin", "-"), ("stdout", "in.ll")])
def test_closed_stream(stream, file, capsys, monkeypatch):
    monkeypatch.setattr(sys, stream, None)
    assert main(["lower", file]) == 1
    assert capsys.readouterr().err.startswith(f"<{stream}>: cannot")


def test_lower_to_bitcode():
    assert main(["lower", "in.ll", "--cpu", "znver4", "-o", "out.bc"]) == 0
    assert '"target-cpu"="znver4"' in str(ml.Module.load("out.bc"))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["shapes", "in.ll"], "2x4"),
        (["plan", "in.ll"], "kernel"),
        (["compile", "in.ll", "-S", "--cpu", "neoverse-n1"], "fmul"),
        (["explore", "in.ll", "--compare", "x86-64"], "<!doctype html>"),
    ],
)
def test_text_commands(arguments, expected, capsys):
    assert main(arguments) == 0
    assert expected in capsys.readouterr().out


@pytest.mark.parametrize("level", range(4))
def test_compile(level, tmp_path):
    assert (
        main(["compile", "in.ll", f"-O{level}", "--layout", "row-major", "-o", "out.o"])
        == 0
    )
    expected = ml.Module.load("in.ll", layout="row-major").object(opt=level)
    assert (tmp_path / "out.o").read_bytes() == expected


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["bad.ll"], "bad.ll:2:3: expected instruction opcode"),
        (["absent.ll"], "absent.ll: cannot read: No such file"),
        (["in.ll", "--cpu", "abacus"], "in.ll: unknown CPU 'abacus'"),
        (["in.ll", "-o", "absent/out.o"], "absent/out.o: cannot write: No such file"),
    ],
)
def test_failure_leaves_the_output_alone(arguments, message, tmp_path, capsys):
    (tmp_path / "bad.ll").write_text("define void @f() {\n  oops\n}")
    (tmp_path / "out.o").write_text("old")
    assert main(["compile", "-o", "out.o", *arguments]) == 1
    assert capsys.readouterr().err.startswith(message)
    assert (tmp_path / "out.o").read_text() == "old"
    assert sorted(os.listdir()) == ["bad.ll", "in.ll", "out.o"]


def test_output_through_a_link(tmp_path):
    (tmp_path / "link.ll").symlink_to("real.ll")
    assert main(["lower", "in.ll", "-o", "link.ll"]) == 0
    assert (tmp_path / "link.ll").is_symlink()
    assert "@kernel" in (tmp_path / "real.ll").read_text()


def test_cflags_are_all_that_clang_needs(capsys, tmp_path):
    assert main(["--cflags", "--include-path"]) == 0
    flags, folder = capsys.readouterr().out.splitlines()
    assert Path(folder, "matlower/linalg.h").is_file()
    source = """#include "matlower/linalg.h"
        int main(void) { double a[2][2] = {{1, 2}, {3, 4}}; return -ml_det(a); }"""
    command = ["clang", *shlex.split(flags), "-xc", "-", "-o", tmp_path / "det"]
    subprocess.run(command, input=source, text=True, check=True)
    assert subprocess.run(tmp_path / "det").returncode == 2


def test_plugin_path(capsys):
    assert main(["--plugin-path"]) == 0
    with open(capsys.readouterr().out.strip(), "rb") as plugin:
        assert plugin.read(4) == b"\x7fELF"


def test_help_has_examples(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["compile", "--help"])
    assert "matlower compile filter.ll" in capsys.readouterr().out
