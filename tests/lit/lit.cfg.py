"""%opt, %llc and %clang are those tools with the plugin loaded."""

import os
from pathlib import Path

import lit.formats

config = globals()["config"]
plugin = Path("cc/plugin/libmatlower.so").absolute()

config.name = "matlower"
config.test_format = lit.formats.ShTest()
config.suffixes = [".c", ".ll"]
config.test_exec_root = os.environ["TEST_TMPDIR"]
config.substitutions += [
    ("%plugin", str(plugin)),
    ("%opt", f"opt -load-pass-plugin={plugin}"),
    ("%llc", f"llc -load-pass-plugin={plugin}"),
    ("%clang", f"clang -fenable-matrix -fpass-plugin={plugin}"),
]
