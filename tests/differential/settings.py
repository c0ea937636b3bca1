"""How a batch of programs is written and lowered: the language, pipeline and CPU."""

import re
from dataclasses import dataclass

from tests.amx.tile_runs import WAYS
from tests.differential import c_writer
from tests.differential.choices import Choices
from tests.differential.control import WIDTH_METADATA
from tests.differential.targets import CPUS, Cpu
from tests.support.runner import kernel_table
from tests.support.tools import clang, opt

# Seeds that share a setting, and so one run of each tool.
BATCH = 50

# opt's passes for IR, or clang's flags for C, each with its weight.
PIPELINES = {
    "function(mem2reg,early-cse),matlower": 58,
    "function(mem2reg),matlower": 20,
    "matlower": 14,
    "function(mem2reg),matlower<minimal>": 14,
    "function(mem2reg,early-cse),matlower<allow-contract>": 8,
    "function(mem2reg,early-cse),matlower<row-major>": 10,
    "function(mem2reg),debugify,matlower": 8,
    "function(mem2reg),matlower-emit": 8,
    "function(mem2reg,early-cse),matlower,asan": 5,
    "default<O2>": 8,
    "-O0 -g": 2,
    "-O1 -g": 2,
    "-O2": 6,
    "-O3 -ffast-math": 2,
    "-Os": 1,
    "-O2 -frounding-math": 1,
    "-O0 -fmatrix-memory-layout=row-major": 1,
    "-O2 -fmatrix-memory-layout=row-major": 2,
    "-O0 -fsanitize=address": 1,
    "-O2 -fsanitize=address": 3,
}
# Tile programs have a generator and pipelines of their own.
PIPELINES |= {f"tiles:{way}": 2 for way in WAYS}

DECLARATIONS = """
declare void @clear(ptr, i64)
declare void @throw_if(i64)
declare i32 @__gxx_personality_v0(...)
declare ptr @__cxa_begin_catch(ptr) nounwind
declare void @__cxa_end_catch() nounwind
@_ZTIi = external constant ptr
@_ZTId = external constant ptr"""


def _is_sanitized(pipeline):
    return pipeline.endswith(("asan", "-fsanitize=address"))


@dataclass(frozen=True)
class Setting:
    cpu: Cpu
    pipeline: str
    codegen: str = "-O0"
    # Whether to lower twice, and compare the bytes.
    repeats: bool = False
    # x86 and AArch64 forgive most false alignments, so it takes a check to see them.
    checks_alignment: bool = False

    @staticmethod
    def of(seed):
        batch = seed // BATCH
        c, cpu = Choices(batch) / "setting", CPUS[batch % len(CPUS)]
        pipelines = {
            pipeline: weight
            for pipeline, weight in PIPELINES.items()
            if cpu.architecture == "x86_64"
            or not (_is_sanitized(pipeline) or pipeline.startswith("tiles:"))
        }
        # The back end is most of a run's time, and is not what is being tested.
        codegen = "-O2" if c.chance("optimised", 4) else "-O0"
        pipeline = c.weighted("passes", pipelines)
        # The sanitizer overstates the alignment of some of its own loads.
        alignment = c.chance("alignment", 30) and not _is_sanitized(pipeline)
        return Setting(cpu, pipeline, codegen, c.chance("repeats", 20), alignment)

    def __str__(self):
        if self.tile_way:
            return f"tile programs, {self.tile_way}"
        tool = "clang {}" if self.in_c else "opt -passes='{}'"
        return f"{self.cpu.name}, {tool.format(self.pipeline)}, llc {self.codegen}"

    @property
    def tile_way(self):
        return self.pipeline.partition("tiles:")[2]

    @property
    def in_c(self):
        return self.pipeline.startswith("-")

    @property
    def language(self):
        return "tiles" if self.tile_way else "c" if self.in_c else "ir"

    @property
    def row_major(self):
        return "row-major" in self.pipeline

    @property
    def sanitized(self):
        return _is_sanitized(self.pipeline)

    @property
    def simplifies_first(self):
        return bool(re.match("default|-O[^0]", self.pipeline))

    @property
    def needs_exact_values(self):
        return "contract" in self.pipeline or "fast-math" in self.pipeline

    def comment(self, lines):
        return "".join(f"{'//' if self.in_c else ';'} {line}\n" for line in lines)

    def source(self, program):
        if self.in_c:
            return c_writer.write(program)
        return program.ir(self.row_major)

    def module(self, images):
        """Returns one file with each image's kernel, and the runner's table of them."""
        sources = [image.source for image in images]
        names = [image.program.name for image in images]
        if self.in_c:
            table = f"void* const kernels[] = {{{', '.join(names)}}};\n"
            return "\n".join([c_writer.preamble(self.row_major), *sources, table])
        sanitize = "sanitize_address " * self.sanitized
        return "\n".join(
            [
                f'target triple = "{self.cpu.triple}"',
                *sources,
                kernel_table(names),
                DECLARATIONS,
                WIDTH_METADATA,
                f'attributes #0 = {{ {sanitize}"target-cpu"="{self.cpu.name}" }}\n',
            ]
        )

    def lower(self, module, remarks_file, seconds):
        """Returns `module` as IR, after the plugin."""
        if not self.in_c:
            flags = [f"-pass-remarks-output={remarks_file}"]
            flags += ["-pass-remarks-filter=matlower"]
            return opt(module, self.pipeline, *flags, seconds=seconds)
        cpu = "-march" if self.cpu.architecture == "x86_64" else "-mcpu"
        flags = [f"--target={self.cpu.triple}", f"{cpu}={self.cpu.name}", "-w"]
        flags += ["-ffp-contract=off", "-fno-math-errno", *self.pipeline.split()]
        flags += [f"-foptimization-record-file={remarks_file}"]
        flags += ["-foptimization-record-passes=matlower"]
        flags += ["-S", "-emit-llvm", "-xc", "-", "-o", "-"]
        return clang(*flags, stdin=module, seconds=seconds)
