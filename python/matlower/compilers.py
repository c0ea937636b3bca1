"""Makes IR of C, C++ and Fortran, with the user's own clang or flang."""

import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from matlower import _files
from matlower.errors import (
    FileError,
    InvalidTypeError,
    InvalidValueError,
    ParseError,
)
from matlower.plugin import include_path

_FORTRAN = (".f", ".for", ".f90", ".f95", ".f03", ".f08")
_DRIVERS = {
    ".c": "clang",
    **dict.fromkeys((".cc", ".cpp", ".cxx", ".c++", ".C"), "clang++"),
    **dict.fromkeys((*_FORTRAN, *map(str.upper, _FORTRAN)), "flang"),
}
# An LLVM reads no IR that is newer than itself.
_LLVM_VERSION = 22
# A compile for ThinLTO stops where the plugin would start: after inlining, and before the
# vectorisers. Debug information gives the lines and the names of variables.
_COMMON_FLAGS = ("-O2", "-g", "-flto=thin")
# Without the last flag, clang would lower the matrix intrinsics itself.
_CLANG_FLAGS = ("-fenable-matrix", "-mllvm", "-enable-matrix=false")
# The plugin raises loops before LLVM unrolls them. Unlike -fno-unroll-loops, this leaves no mark
# on the loops, so those that stay can be unrolled later.
KEEP_LOOPS = ("-mllvm", "-unroll-full-max-count=0")


def is_source(file: Path) -> bool:
    return file.suffix in _DRIVERS


def split_flags(flags: str | Sequence[str]) -> list[str]:
    if isinstance(flags, str):
        try:
            return shlex.split(flags)
        except ValueError as error:
            raise InvalidValueError(f"cannot split the flags: {error}") from None
    if not isinstance(flags, Sequence) or not all(isinstance(f, str) for f in flags):
        raise InvalidTypeError(f"flags must be a str or a list of them, not {flags!r}")
    return list(flags)


def names_cpu(flags: Sequence[str]) -> bool:
    return any(flag.startswith(("-march=", "-mcpu=")) for flag in flags)


def _find(driver: str, file: Path) -> str:
    for name in (f"{driver}-{_LLVM_VERSION}", driver):
        if found := shutil.which(name):
            return found
    raise FileError(
        f"{file}: cannot compile: there is no {driver} on the PATH; "
        f"install {driver} {_LLVM_VERSION}, or name a compiler"
    )


def emit_ir(
    file: Path, flags: Sequence[str], compiler: _files.PathLike | None
) -> bytes:
    """The IR of a source file, as text. The user's flags override ours."""
    driver = _DRIVERS[file.suffix]
    program = _find(driver, file) if compiler is None else compiler
    with tempfile.TemporaryDirectory() as folder:
        ours = list(_COMMON_FLAGS)
        if driver != "flang":
            ours += [*_CLANG_FLAGS, f"-I{include_path()}"]
        elif not any(flag.startswith(("-J", "-module-dir")) for flag in flags):
            ours += ["-module-dir", folder]
        output = Path(folder) / "module.ll"
        command = [program, *ours, *flags, "-S", "-emit-llvm", "-o", output]
        try:
            done = subprocess.run(
                [*command, file.absolute()],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                check=False,
            )
        except (OSError, ValueError) as error:
            raise FileError(f"{file}: cannot run {program}: {error}") from error
        if done.returncode != 0 or not output.exists():
            raise ParseError(
                f"{file}: {Path(program).name} gave no IR:\n{done.stderr.rstrip()}"
            )
        return output.read_bytes()
