"""Builds tile code with the plugin, and runs it on any x86-64 CPU."""

import functools
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.support.tools import PLUGIN, host_features, run

HERE = Path("tests/amx")
AMX = ["-mamx-tile", "-mamx-int8", "-mamx-bf16"]
HAS_AMX = "amx_tile" in host_features()
# How many batches of random inputs to try.
BATCHES = range(int(os.environ.get("MATLOWER_AMX_BATCHES", "1")))
X86, ARM = "x86_64-pc-linux-gnu", "aarch64-unknown-linux-gnu"
ARENA, PAGE = 0x40000000, 4096

_scratch = tempfile.TemporaryDirectory()


def llc(ir, output, *flags, plugin=False):
    load = [f"-load-pass-plugin={PLUGIN}"] if plugin else []
    form = ["-filetype=obj", "-relocation-model=pic"]
    run("llc", *load, *form, *flags, "-o", output, stdin=ir)
    return output


def link(output, *words):
    run("clang", "-fuse-ld=lld", *words, "-o", output)
    return output


@functools.cache
def _built(source, *flags):
    output = Path(tempfile.mkdtemp(dir=_scratch.name)) / "built"
    run("clang", "-O2", source, *flags, "-o", output)
    return output


def execute(*command, trap=False, stdin=b""):
    """Runs a program that must succeed. `trap` stands in for AMX where the CPU has none."""
    env = dict(os.environ)
    if trap:
        library = _built(HERE / "amx_trap.c", "-shared", "-fPIC", "-lm")
        env |= {"LD_PRELOAD": str(library), "AMX_TRAP_COUNTS": "1"}
    done = subprocess.run(
        command, input=stdin, capture_output=True, env=env, timeout=120
    )
    assert done.returncode == 0, (done.stdout[-500:], done.stderr[-2000:])
    return done


def counts(done):
    """How many configs, loads, stores and dots the trap carried out."""
    return {
        name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", done.stderr.decode())
    }


def kernel_table(names):
    entries = ", ".join(f"ptr @{name}" for name in names)
    return f"@kernels = constant [{len(names)} x ptr] [{entries}]"


def run_kernels(code, jobs, triple=X86, trap=False):
    """Calls each kernel in the object file `code` with the arguments of its job.

    An array is passed by address, and ends at a page that can't be touched.
    Returns the arrays of each job as the kernel left them.
    """
    flags = ["-c", "-ffreestanding", "-fvisibility=hidden", f"--target={triple}"]
    runner = _built("tests/differential/runner.c", *flags)
    program = code.with_suffix("")
    if triple == X86:
        link(
            program,
            "-nostartfiles",
            "-Wl,--entry=start",
            "-rtlib=compiler-rt",
            code,
            runner,
        )
        command = [program]
    else:
        run("ld.lld", "--entry=start", code, runner, "-o", program)
        command = [os.environ["QEMU_AARCH64"], "-cpu", "max", program]

    requests = []
    for index, job in enumerate(jobs):
        protections, arguments, pages = [], [], []
        for argument in job:
            if isinstance(argument, np.ndarray):
                pages.append(bytes(-argument.nbytes % PAGE) + argument.tobytes())
                protections += [3] * (len(pages[-1]) // PAGE) + [0]
                argument = ARENA + (len(protections) - 1) * PAGE - argument.nbytes
            arguments.append(argument)
        header = np.zeros(50, np.uint64)
        header[: 2 + len(job)] = [index, len(protections), *arguments]
        requests += [header.tobytes(), bytes(protections), *pages]
    reply = execute(*command, trap=trap, stdin=b"".join(requests)).stdout
    # Each page is followed by one that counts its volatile accesses.
    pages = np.frombuffer(reply, np.uint8).reshape(-1, 2, PAGE)[:, 0]

    results = []
    for job in jobs:
        results.append([])
        for array in (a for a in job if isinstance(a, np.ndarray)):
            own, pages = np.split(pages, [-(-array.nbytes // PAGE)])
            data = own.reshape(-1)[-array.nbytes :]
            results[-1].append(data.view(array.dtype).reshape(array.shape))
    return results
