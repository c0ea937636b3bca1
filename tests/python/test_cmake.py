"""find_package(matlower), with the right compilers and with wrong ones."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

import matlower as ml
from matlower.cli import main


def needs(program):
    is_optional = not os.environ.get("MATLOWER_REQUIRE_TOOLS")
    return pytest.mark.skipif(is_optional and not shutil.which(program), reason=program)


pytestmark = needs("cmake")
SOURCES = {
    "C": (
        "c",
        '#include "matlower/linalg.h"\ndouble a[2][2];\ndouble f() { return ml_det(a); }',
    ),
    "CXX": ("cc", "static_assert(matlower::eigen::kIsReal<float>);"),
    "Fortran": ("f90", "subroutine nothing\nend subroutine\n"),
}


def cmake(*arguments):
    """Whether it succeeds, and what it prints, with CMake's line breaks undone."""
    done = subprocess.run(["cmake", *arguments], capture_output=True, text=True)
    return done.returncode == 0, " ".join((done.stdout + done.stderr).split())


def configure(folder, version="", **compilers):
    """A library with one file in each language."""
    for language in compilers:
        suffix, text = SOURCES[language]
        (folder / f"source.{suffix}").write_text(text, "utf-8")
    (folder / "CMakeLists.txt").write_text(
        f"""cmake_minimum_required(VERSION 3.16)
        project(user {" ".join(compilers) or "NONE"})
        find_package(matlower {version} REQUIRED)
        find_package(matlower REQUIRED)
        file(GLOB sources source.*)
        add_library(user ${{sources}})
        target_link_libraries(user PRIVATE matlower::eigen)""",
        "utf-8",
    )
    choices = [f"-DCMAKE_{key}_COMPILER={name}" for key, name in compilers.items()]
    package = f"-Dmatlower_DIR={ml.cmake_dir()}"
    return cmake("-S", folder, "-B", folder / "build", package, *choices)


def test_the_example_builds_from_a_folder_with_a_space(tmp_path, capsys):
    assert main(["--cmake-dir"]) == 0
    folder = Path(capsys.readouterr().out.strip())
    (tmp_path / "a package").symlink_to(folder.parent)
    build = tmp_path / "a build"
    flags = "-DCMAKE_C_COMPILER=clang", "-DCMAKE_C_FLAGS=-Rpass=matlower"
    package = f"-Dmatlower_DIR={tmp_path / 'a package' / folder.name}"
    assert cmake("-S", "examples/cmake", "-B", build, package, *flags)[0]
    assert "[-Rpass=matlower]" in cmake("--build", build)[1]
    subprocess.run(build / "rotate", check=True)


@needs("flang-22")
def test_three_languages(tmp_path):
    compilers = {"C": "clang", "CXX": "clang++", "Fortran": "flang-22"}
    succeeds, output = configure(tmp_path, ml.__version__, **compilers)
    assert succeeds and "Warning" not in output, output
    succeeds, output = cmake("--build", tmp_path / "build", "--verbose")
    assert succeeds, output
    assert output.count(f"-fpass-plugin={ml.plugin_path()}") == 3


@needs("gcc")
def test_a_wrong_compiler_is_named(tmp_path):
    succeeds, output = configure(tmp_path, C="gcc")
    assert not succeeds
    assert "matlower needs clang 22, but the C compiler is GNU" in output
    assert "-DCMAKE_C_COMPILER=clang-22" in output


@needs("gcc")
def test_one_wrong_compiler_of_two_goes_without(tmp_path):
    succeeds, output = configure(tmp_path, C="gcc", CXX="clang++")
    assert succeeds and "that language is compiled without matlower" in output
    (tmp_path / "source.c").write_text("int plain;", "utf-8")
    assert cmake("--build", tmp_path / "build")[0]


@pytest.mark.parametrize(
    ("version", "message"),
    [("", "Enable C, CXX or Fortran"), ("999", 'requested version "999"')],
)
def test_other_refusals(version, message, tmp_path):
    succeeds, output = configure(tmp_path, version)
    assert not succeeds and message in output
