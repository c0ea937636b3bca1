"""Lowers, compiles and runs a batch of programs, and says which are wrong."""

import functools
import os
import signal
import subprocess
import tempfile
from pathlib import Path

from tests.differential.generator import Generator
from tests.differential.image import Image
from tests.differential.program import Discard
from tests.differential.targets import for_host
from tests.support.tools import ToolError, run
from tests.support.volatile import report_volatile_accesses

EXIT_CAUSES = {3: "memcpy of overlapping memory", 4: "leak: a heap block", 5: "abort"}


def generate(choices, setting):
    """Returns the image of the program that `choices` make, or None if it is no use."""
    try:
        image = Image(Generator(choices, setting).program)
        image.source = setting.source(image.program)
    except Discard:
        return None
    return image


class Executor:
    def __init__(self, scratch):
        self.scratch = Path(tempfile.mkdtemp(dir=scratch))
        self.runtime = functools.cache(self._runtime)

    def verdicts(self, images, setting):
        """Returns for each image what went wrong, as "kind: detail", or None."""
        try:
            program = self._build(images, setting)
        except ToolError as error:
            if len(images) == 1:
                return [str(error)]
            half = len(images) // 2
            return self.verdicts(images[:half], setting) + self.verdicts(
                images[half:], setting
            )
        found = []
        while len(found) < len(images):
            found += self._run(program, images, len(found), setting.cpu)
        return found

    def _runtime(self, cpu_triple):
        runner = self.scratch / f"{cpu_triple}.o"
        flags = ["-O2", "-ffreestanding", "-ffp-contract=off", f"--target={cpu_triple}"]
        run("clang", *flags, "-c", "tests/differential/runner.c", "-o", runner)
        if not cpu_triple.startswith("x86_64"):
            return [runner]
        # For conversions of half and bfloat.
        return [
            runner,
            run("clang", "-rtlib=compiler-rt", "-print-libgcc-file-name").strip(),
        ]

    def _build(self, images, setting):
        seconds = 60 + 2 * len(images)
        lowered = setting.lower(setting.module(images), seconds)
        if any(
            "call" in line and "@llvm.matrix" in line for line in lowered.splitlines()
        ):
            raise ToolError("not lowered: a matrix intrinsic is left")
        runnable = report_volatile_accesses(for_host(lowered, setting.cpu))
        code, program = self.scratch / "kernels.o", self.scratch / "kernels"
        flags = [setting.codegen, "-global-isel=false", "-filetype=obj"]
        if "bf16(" in runnable:
            # LLVM 22.1.0's FastISel miscompiles llvm.maximum of bfloat.
            flags.append("-fast-isel=false")
        run("llc", *flags, "-o", code, stdin=runnable, seconds=seconds)
        runtime = self.runtime(setting.cpu.triple)
        run("ld.lld", "--threads=1", "--entry=start", code, *runtime, "-o", program)
        return program

    def _run(self, program, images, first, cpu):
        """Returns the verdicts from `first` on, up to and including a crash."""
        command = [program]
        if cpu.architecture == "aarch64":
            command = [os.environ["QEMU_AARCH64"], "-cpu", "max", program]
        requests = b"".join(images[i].request(i) for i in range(first, len(images)))
        try:
            done = subprocess.run(
                command, input=requests, capture_output=True, timeout=120
            )
            replies, status = done.stdout, done.returncode
        except subprocess.TimeoutExpired as timeout:
            replies, status = timeout.stdout or b"", -signal.SIGALRM

        found, replies = [], memoryview(replies)
        for image in images[first:]:
            if len(replies) < image.reply_size:
                return [
                    *found,
                    EXIT_CAUSES.get(status) or signal.strsignal(abs(status)),
                ]
            found.append(image.difference(replies[: image.reply_size]))
            replies = replies[image.reply_size :]
        return found
