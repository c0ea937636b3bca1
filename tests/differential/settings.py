"""How a batch of programs is written and lowered: the language, pipeline and CPU."""

from dataclasses import dataclass

from tests.differential import c_writer
from tests.differential.choices import Choices
from tests.differential.targets import CPUS, Cpu
from tests.support.tools import clang, opt

# Seeds that share a setting, and so one run of each tool.
BATCH = 50

# opt's passes for IR, or clang's flags for C, each with its weight.
PIPELINES = {
    "function(mem2reg,early-cse),matlower": 32,
    "function(mem2reg),matlower": 12,
    "matlower": 8,
    "function(mem2reg),matlower<minimal>": 8,
    "function(mem2reg,early-cse),matlower<allow-contract>": 4,
    "function(mem2reg,early-cse),matlower<row-major>": 4,
    "function(mem2reg),debugify,matlower": 4,
    "function(mem2reg),matlower-emit": 4,
    "default<O2>": 4,
    "-O0": 1,
    "-O1 -g": 1,
    "-O2": 2,
    "-O3 -ffast-math": 1,
    "-Os": 1,
}


@dataclass(frozen=True)
class Setting:
    cpu: Cpu
    pipeline: str
    codegen: str

    @staticmethod
    def of(seed):
        batch = seed // BATCH
        c = Choices(batch) / "setting"
        # The back end is most of a run's time, and is not what is being tested.
        codegen = "-O2" if c.chance("optimised", 4) else "-O0"
        return Setting(
            CPUS[batch % len(CPUS)], c.weighted("passes", PIPELINES), codegen
        )

    def __str__(self):
        tool = (
            f"clang {self.pipeline}" if self.in_c else f"opt -passes='{self.pipeline}'"
        )
        return f"{self.cpu.name}, {tool}, llc {self.codegen}"

    @property
    def in_c(self):
        return self.pipeline.startswith("-")

    @property
    def needs_exact_values(self):
        return "contract" in self.pipeline or "fast-math" in self.pipeline

    def comment(self, lines):
        return "".join(f"{'//' if self.in_c else ';'} {line}\n" for line in lines)

    def source(self, program):
        if self.in_c:
            return c_writer.write(program)
        return program.ir(row_major="row-major" in self.pipeline)

    def module(self, images):
        """Returns one file with each image's kernel, and the runner's table of them."""
        sources = [image.source for image in images]
        names = [image.program.name for image in images]
        if self.in_c:
            table = f"void* const kernels[] = {{{', '.join(names)}}};\n"
            return "\n".join([c_writer.PREAMBLE, *sources, table])
        table = ", ".join(f"ptr @{name}" for name in names)
        return "\n".join(
            [
                f'target triple = "{self.cpu.triple}"',
                *sources,
                f"@kernels = constant [{len(names)} x ptr] [{table}]",
                "declare void @clear(ptr, i64)",
                "declare i32 @__gcc_personality_v0(...)",
                f'attributes #0 = {{ "target-cpu"="{self.cpu.name}" }}\n',
            ]
        )

    def lower(self, module, seconds=120):
        """Returns `module` as IR, after the plugin."""
        if not self.in_c:
            return opt(module, self.pipeline, seconds=seconds)
        cpu = "-march" if self.cpu.architecture == "x86_64" else "-mcpu"
        flags = [f"--target={self.cpu.triple}", f"{cpu}={self.cpu.name}", "-w"]
        flags += ["-ffp-contract=off", "-fno-math-errno", *self.pipeline.split()]
        flags += ["-S", "-emit-llvm", "-xc", "-", "-o", "-"]
        return clang(*flags, stdin=module, seconds=seconds)
