"""The LLVM pass plugin that the package carries."""

from pathlib import Path


def plugin_path() -> Path:
    """The file for clang 22's -fpass-plugin, and for -load-pass-plugin in opt and llc."""
    return Path(__file__).absolute().parent / "libmatlower.so"
