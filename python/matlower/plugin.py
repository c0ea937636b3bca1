"""The LLVM pass plugin, the headers and the CMake files that the package carries."""

from pathlib import Path

_PACKAGE = Path(__file__).absolute().parent


def plugin_path() -> Path:
    """The file for clang 22's -fpass-plugin, and for -load-pass-plugin in opt and llc."""
    return _PACKAGE / "libmatlower.so"


def include_path() -> Path:
    """The folder that holds matlower/linalg.h and matlower/eigen.h, for clang's -I."""
    return _PACKAGE / "include"


def cmake_dir() -> Path:
    """The value of matlower_DIR, for CMake's find_package(matlower)."""
    return _PACKAGE / "cmake"


def cflags() -> list[str]:
    """All the flags that clang 22 needs for the plugin and headers, but -O and -march."""
    return ["-fenable-matrix", f"-fpass-plugin={plugin_path()}", f"-I{include_path()}"]
