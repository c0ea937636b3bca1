"""Lowers, compiles and runs a batch of programs, and says which are wrong."""

import re
import signal
import subprocess
from pathlib import Path

from tests.amx import tile_runs
from tests.differential import llvm_faults
from tests.differential.choices import Choices
from tests.differential.coverage import Coverage
from tests.differential.generator import Generator
from tests.differential.image import Image
from tests.differential.program import Discard
from tests.differential.targets import for_host
from tests.support import runner
from tests.support.accesses import report_alignments, report_volatile_accesses
from tests.support.tools import ToolError, run

# A batch that runs out of time is only split. One program that does is a failure.
BATCH_SECONDS, PROGRAM_SECONDS = 20, 60

_INTRINSIC_LEFT = re.compile(r"^  .*@llvm\.matrix.*", re.MULTILINE)
_WITHOUT_LOCATION = re.compile(
    r"^  (?!.*!dbg)(?:\S+ = )?(?:f?add|f?mul|fsub|fdiv|load|store)\b[a-z ]* <.*",
    re.MULTILINE,
)


def generate(choices, setting):
    """Returns the image of the program that `choices` make, or None if it is no use."""
    try:
        image = Image(Generator(choices, setting).program)
        image.source = setting.source(image.program)
    except Discard:
        return None
    return None if llvm_faults.spoil(image, setting) else image


def _by_halves(judge, programs):
    """Returns `judge(programs)`. Where that fails as a whole, finds which are to blame."""
    try:
        return judge(programs)
    except ToolError as error:
        if len(programs) == 1:
            return [str(error)]
    half = len(programs) // 2
    return _by_halves(judge, programs[:half]) + _by_halves(judge, programs[half:])


class Executor:
    def __init__(self, scratch):
        self.scratch = Path(scratch)
        self.coverage = Coverage()

    def check(self, seeds, setting):
        """Returns the verdict on each usable program among `seeds`."""
        if way := setting.tile_way:
            self.coverage.add_tile_programs(way, len(seeds))
            found = _by_halves(
                lambda some: tile_runs.verdicts(some, way, self.scratch), seeds
            )
            return dict(zip(seeds, found))
        images = {s: image for s in seeds if (image := generate(Choices(s), setting))}
        if not images:
            return {}
        return dict(zip(images, self.verdicts(list(images.values()), setting)))

    def verdicts(self, images, setting):
        """Returns for each image what went wrong, as "kind: detail", or None."""
        return _by_halves(lambda some: self._judge(some, setting), images)

    def _judge(self, images, setting):
        seconds = PROGRAM_SECONDS if len(images) == 1 else BATCH_SECONDS
        lowered, remarks = self._lower(setting.module(images), setting, seconds)
        command = self._build(lowered, setting, seconds)
        self.coverage.add(images, setting, lowered, remarks)
        found = []
        while len(found) < len(images):
            found += self._run(command, images, len(found), setting)
        return found

    def _lower(self, module, setting, seconds):
        remarks = self.scratch / "remarks.yaml"
        lowered = setting.lower(module, remarks, seconds)
        if left := _INTRINSIC_LEFT.search(lowered):
            raise ToolError(f"not lowered: {left[0]}")
        if setting.repeats and lowered != setting.lower(module, remarks, seconds):
            raise ToolError("not repeatable: a second run gave other bytes")
        # LLVM's own passes drop locations, so these are the pipelines with none.
        if "debugify" in setting.pipeline and (
            lost := _WITHOUT_LOCATION.search(lowered)
        ):
            raise ToolError(f"no debug location: {lost[0]}")
        return lowered, remarks.read_text(encoding="utf-8")

    def _build(self, lowered, setting, seconds):
        ir = llvm_faults.avoid_in(for_host(lowered, setting.cpu), setting.cpu)
        ir, code = report_volatile_accesses(ir), self.scratch / "kernels.o"
        if setting.checks_alignment:
            ir = report_alignments(ir)
        flags = [setting.codegen, "-global-isel=false", *llvm_faults.llc_flags(ir)]
        # Or llc would drop invalid debug information, and not refuse it.
        flags.append("-disable-auto-upgrade-debug-info")
        run("llc", *flags, "-filetype=obj", "-o", code, stdin=ir, seconds=seconds)
        return runner.link(code, setting.cpu.triple, setting.sanitized)

    def _run(self, command, images, first, setting):
        """Returns the verdicts from `first` on, up to and including a crash."""
        requests = b"".join(
            images[i].request(i, setting.sanitized) for i in range(first, len(images))
        )
        try:
            done = subprocess.run(
                command, input=requests, capture_output=True, timeout=PROGRAM_SECONDS
            )
            replies, errors, status = done.stdout, done.stderr, done.returncode
        except subprocess.TimeoutExpired as timeout:
            replies, errors, status = timeout.stdout or b"", b"", -signal.SIGALRM

        found, replies = [], memoryview(replies)
        for image in images[first:]:
            if len(replies) < image.reply_size:
                cause = signal.strsignal(-status) if status < 0 else f"exit {status}"
                cause = runner.EXIT_CAUSES.get(status, cause)
                return [*found, f"{cause}:\n{errors.decode(errors='replace')}"]
            found.append(image.difference(replies[: image.reply_size]))
            replies = replies[image.reply_size :]
        return found
