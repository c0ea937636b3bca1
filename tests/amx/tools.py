"""Builds tile code with the plugin, and runs it on any x86-64 CPU."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
PLUGIN = os.environ.get("MATLOWER_PLUGIN", "cc/plugin/libmatlower.so")
AMX = ["-mamx-tile", "-mamx-int8", "-mamx-bf16"]
CPU_FLAGS = set(re.findall(r"\w+", Path("/proc/cpuinfo").read_text()))
HAS_AMX = "amx_tile" in CPU_FLAGS
# How many times more random inputs to try than a quick run does.
SCALE = int(os.environ.get("MATLOWER_AMX_SCALE", "1"))

_scratch = tempfile.TemporaryDirectory()


def run(*command, stdin=b"", env=None):
    """The finished process, which must have succeeded."""
    if isinstance(stdin, str):
        stdin = stdin.encode()
    done = subprocess.run(
        [str(word) for word in command],
        input=stdin,
        capture_output=True,
        env=os.environ | (env or {}),
        timeout=240,
    )
    assert done.returncode == 0, (
        f"{command} exited with {done.returncode}:\n"
        + done.stderr.decode(errors="replace")[-3000:]
    )
    return done


def opt(text, passes, *flags):
    load = f"-load-pass-plugin={PLUGIN}"
    return run(
        "opt", load, f"-passes={passes}", "-S", *flags, stdin=text
    ).stdout.decode()


def llc(text, output, *flags, plugin=True):
    load = [f"-load-pass-plugin={PLUGIN}"] if plugin else []
    form = ["-filetype=obj", "-relocation-model=pic"]
    run("llc", *load, *form, *flags, "-o", output, stdin=text)
    return output


def clang(*words):
    run("clang", "-fenable-matrix", f"-fpass-plugin={PLUGIN}", "-fuse-ld=lld", *words)


def link(output, *objects):
    run("clang", "-fuse-ld=lld", *objects, "-lm", "-o", output)
    return output


@functools.cache
def built(source, *flags):
    """A helper beside this file, compiled once."""
    output = Path(_scratch.name) / f"{source}{''.join(flags)}.out"
    run("clang", "-O2", "-fPIC", HERE / source, *flags, "-o", output)
    return output


def run_tiles(*command, stdin=b""):
    """Runs AMX machine code: on the CPU if it has AMX, or else under the trap."""
    trap = built("amx_trap.c", "-shared", "-lm")
    return run(
        *command, stdin=stdin, env={"LD_PRELOAD": str(trap), "AMX_TRAP_COUNTS": "1"}
    )


def counts(done):
    """How many configs, loads, stores and dots the trap carried out."""
    return {
        name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", done.stderr.decode())
    }
