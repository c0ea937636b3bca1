"""Lowers, compiles and runs a batch of programs, and says which are wrong."""

import functools
import os
import signal
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.differential.choices import Choices
from tests.differential.generator import Generator
from tests.differential.image import Image
from tests.differential.program import Discard
from tests.differential.targets import CPUS, Cpu, for_host
from tests.support.tools import ToolError, opt, run
from tests.support.volatile import report_volatile_accesses

# Seeds that share a setting, and so one run of each tool.
BATCH = 50

PIPELINES = {
    "function(mem2reg,early-cse),matlower": 8,
    "function(mem2reg),matlower": 3,
    "matlower": 2,
    "function(mem2reg),matlower<minimal>": 2,
    "function(mem2reg,early-cse),matlower<allow-contract>": 1,
    "function(mem2reg,early-cse),matlower<row-major>": 1,
    "function(mem2reg),debugify,matlower": 1,
    "function(mem2reg),matlower-emit": 1,
    "default<O2>": 1,
}
EXIT_CAUSES = {3: "memcpy of overlapping memory", 4: "leak: a heap block", 5: "abort"}


@dataclass(frozen=True)
class Setting:
    cpu: Cpu
    passes: str
    codegen: str

    @staticmethod
    def of(seed):
        batch = seed // BATCH
        c = Choices(batch) / "setting"
        codegen = "-O2" if c.chance("optimised", 15) else "-O0"
        return Setting(
            CPUS[batch % len(CPUS)], c.weighted("passes", PIPELINES), codegen
        )

    def __str__(self):
        return f"{self.cpu.name}, -passes='{self.passes}', llc {self.codegen}"


def generate(choices, setting):
    """Returns the image of the program that `choices` make, or None if it is no use."""
    x86, exact = setting.cpu.architecture == "x86_64", "contract" in setting.passes
    try:
        return Image(Generator(choices, x86, exact).program)
    except Discard:
        return None


def module_text(images, setting):
    programs = [image.program for image in images]
    table = ", ".join(f"ptr @{program.name}" for program in programs)
    return "\n".join(
        [
            f'target triple = "{setting.cpu.triple}"',
            *(program.ir("row-major" in setting.passes) for program in programs),
            f"@kernels = constant [{len(programs)} x ptr] [{table}]",
            "declare void @clear(ptr, i64)",
            "declare i32 @personality(...)",
            f'attributes #0 = {{ "target-cpu"="{setting.cpu.name}" }}\n',
        ]
    )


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
        lowered = opt(module_text(images, setting), setting.passes, seconds=seconds)
        if any(
            "call" in line and "@llvm.matrix" in line for line in lowered.splitlines()
        ):
            raise ToolError("not lowered: a matrix intrinsic is left")
        runnable = report_volatile_accesses(for_host(lowered, setting.cpu))
        code, program = self.scratch / "kernels.o", self.scratch / "kernels"
        flags = [setting.codegen, "-global-isel=false", "-filetype=obj"]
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
