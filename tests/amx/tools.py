"""Builds tile code with the plugin, and runs it on any x86-64 CPU."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np

from tests.support import runner
from tests.support.runner import ARENA, PAGE, X86
from tests.support.tools import PLUGIN, ToolError, host_features, run

HERE = Path("tests/amx")
AMX = ["-mamx-tile", "-mamx-int8", "-mamx-bf16"]
HAS_AMX = "amx_tile" in host_features()


def llc(ir, output, *flags, plugin=False):
    load = [f"-load-pass-plugin={PLUGIN}"] if plugin else []
    form = ["-filetype=obj", "-relocation-model=pic"]
    run("llc", *load, *form, *flags, "-o", output, stdin=ir)
    return output


def execute(*command, trap=False, stdin=b""):
    """Runs a program that must succeed. `trap` stands in for AMX where the CPU has none."""
    env = dict(os.environ)
    if trap:
        library = runner.built(HERE / "amx_trap.c", "-shared", "-fPIC", "-lm")
        env |= {"LD_PRELOAD": str(library), "AMX_TRAP_COUNTS": "1"}
    done = subprocess.run(
        command, input=stdin, capture_output=True, env=env, timeout=120
    )
    if done.returncode != 0:
        output = done.stdout[-500:], done.stderr[-2000:]
        raise ToolError(f"exit {done.returncode}: {output}")
    return done


def counts(done):
    """How many configs, loads, stores and dots the trap carried out."""
    return {
        name: int(n) for name, n in re.findall(r"(\w+)=(\d+)", done.stderr.decode())
    }


def run_kernels(code, jobs, triple=X86, trap=False):
    """Calls each kernel in the object file `code` with the arguments of its job.

    An array is passed by address, and ends at a page that can't be touched.
    Returns the arrays of each job as the kernel left them.
    """
    requests = []
    for index, job in enumerate(jobs):
        protections, arguments, pages = [], [], b""
        for argument in job:
            if isinstance(argument, np.ndarray):
                count = -(-argument.nbytes // PAGE)
                pages += argument.tobytes().rjust(count * PAGE, b"\0")
                protections += [runner.WRITABLE] * count + [runner.SHUT]
                argument = ARENA + (len(protections) - 1) * PAGE - argument.nbytes
            arguments.append(argument)
        pages = np.frombuffer(pages, np.uint8)
        requests.append(runner.request(index, arguments, protections, pages))
    done = execute(*runner.link(code, triple), trap=trap, stdin=b"".join(requests))
    assert not trap or HAS_AMX or counts(done)["configs"], "no tile code ran"
    pages, _ = runner.read_reply(done.stdout)

    results = []
    for job in jobs:
        results.append([])
        for array in (a for a in job if isinstance(a, np.ndarray)):
            own, pages = np.split(pages, [-(-array.nbytes // PAGE)])
            data = own.reshape(-1)[-array.nbytes :]
            results[-1].append(data.view(array.dtype).reshape(array.shape))
    return results
