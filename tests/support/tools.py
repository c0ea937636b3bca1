"""Runs LLVM's tools with the plugin, from a Bazel test or binary."""

import os
import signal
import subprocess
from pathlib import Path

PLUGIN = Path("cc/plugin/libmatlower.so").absolute()
# The pinned toolchain has no Fortran, so this is Debian's.
FLANG = Path("/usr/bin/flang-22")


class ToolError(AssertionError):
    """A command failed or ran out of time."""


def run(*command, stdin=None, seconds=120):
    """Returns what `command` prints."""
    words = [str(word) for word in command]
    pipe = subprocess.PIPE
    # A process group of its own, so that a time-out ends clang's children too.
    with subprocess.Popen(
        words, stdin=pipe, stdout=pipe, stderr=pipe, errors="replace", process_group=0
    ) as process:
        try:
            output, errors = process.communicate(stdin, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise ToolError(f"{words[0]} timed out: {' '.join(words)}") from None
        finally:
            if process.poll() is None:
                os.killpg(process.pid, signal.SIGKILL)
    if process.returncode != 0:
        status = f"{words[0]} exited with {process.returncode}"
        raise ToolError(f"{status}: {' '.join(words)}\n{errors[:3000]}")
    return output


def opt(ir, passes, *flags, seconds=120):
    """Returns the text of `ir` after `passes`."""
    load = f"-load-pass-plugin={PLUGIN}"
    return run(
        "opt", load, f"-passes={passes}", *flags, "-S", stdin=ir, seconds=seconds
    )


def clang(*arguments, plugin=True, compiler="clang", **options):
    load = [f"-fpass-plugin={PLUGIN}"] if plugin else []
    return run(compiler, "-fenable-matrix", *load, *arguments, **options)


def code_bytes(object_file):
    return int(run("llvm-size", object_file).splitlines()[1].split()[0])


def host_features():
    """Returns the CPU's features, as Linux names them."""
    lines = Path("/proc/cpuinfo").read_text(encoding="utf-8").splitlines()
    return set(next(line for line in lines if line.startswith("flags")).split())
