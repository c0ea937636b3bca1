"""Each .ll file here is a kind of fault, and exits 0 if its result is right."""

from pathlib import Path

import pytest

from tests.support.accesses import report_volatile_accesses
from tests.support.tools import PLUGIN, opt, run

HERE = Path("tests/cases")
each_case = pytest.mark.parametrize(
    "case", sorted(HERE.glob("*.ll")), ids=lambda path: path.stem
)
each_pipeline = pytest.mark.parametrize("passes", ["matlower", "matlower<minimal>"])


@each_case
@each_pipeline
@pytest.mark.parametrize("cpu", ["x86-64", "native"])
def test_lowered_case_is_right(case, passes, cpu):
    lowered = opt(case.read_text(), passes, f"-mcpu={cpu}")
    run("lli", f"-mcpu={cpu}", stdin=lowered)


@each_case
def test_llc_alone_compiles_it(case, tmp_path):
    code, program = tmp_path / "case.o", tmp_path / "case"
    run("llc", f"-load-pass-plugin={PLUGIN}", "-filetype=obj", case, "-o", code)
    run("clang", "-no-pie", code, "-o", program)
    run(program)


@each_case
def test_lowering_again_changes_nothing(case):
    assert opt(case.read_text(), "matlower,matlower") == opt(
        case.read_text(), "matlower"
    )


@each_pipeline
@pytest.mark.parametrize(
    "name,volatile_bytes",
    [
        ("dot_volatile_row", {"a": 32}),
        ("fusion_volatile_accesses", {"a": 200, "b": 200, "x": 200}),
    ],
)
def test_volatile_bytes_are_touched_once(name, volatile_bytes, passes, tmp_path):
    lowered = opt((HERE / f"{name}.ll").read_text(), passes, "-mcpu=native")
    source, program = tmp_path / "case.ll", tmp_path / "case"
    source.write_text(report_volatile_accesses(lowered))
    run("clang", "-rdynamic", source, HERE / "print_touches.c", "-ldl", "-o", program)

    expected = [f"{at}+{i}" for at, size in volatile_bytes.items() for i in range(size)]
    assert sorted(run(program).split()) == sorted(expected)
