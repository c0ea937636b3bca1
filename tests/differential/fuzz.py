"""Runs random programs through the plugin against a NumPy reference, and shrinks failures.

    ./bazelw run //tests/differential:fuzz -- --minutes 10
    ./bazelw run //tests/differential:fuzz -- --seed 1234 --programs 1

A seed fixes the program, its data, the CPU and the pipeline.
"""

import argparse
import itertools
import os
import resource
import sys
import tempfile
import time
from pathlib import Path

from tests.amx import tile_programs
from tests.differential.choices import Choices
from tests.differential.execution import Executor, generate
from tests.differential.settings import BATCH, Setting
from tests.differential.targets import CPUS


def shrink(executor, seed, verdict, seconds):
    """Returns the simplest program found that fails in the same way, and its verdict."""
    setting, choices = Setting.of(seed), Choices(seed)
    image, kind = generate(choices, setting), verdict.split(":")[0]
    deadline, tried = time.monotonic() + seconds, set()
    # Choices near the root remove the most, and zero is the simplest.
    for lessen in [lambda n: 0, lambda n: 0, lambda n: n // 2, lambda n: n - 1]:
        for path in sorted(choices.made, key=lambda path: path.count("/")):
            if not choices.made.get(path) or time.monotonic() > deadline:
                continue
            simpler = Choices(
                seed, choices.overrides | {path: lessen(choices.made[path])}
            )
            candidate = generate(simpler, setting)
            if not candidate or (text := describe(candidate, setting)) in tried:
                continue
            tried.add(text)
            (result,) = executor.verdicts([candidate], setting)
            if result and result.split(":")[0] == kind:
                choices, image, verdict = simpler, candidate, result
    return image, verdict


def describe(image, setting):
    """Returns the program's text, after comments that say what it is called with."""
    buffers, lines = image.program.buffers, [str(setting)]
    for number, buffer in enumerate(buffers):
        data = f"{buffer.length} x {buffer.element.name}, {buffer.style}"
        lines.append(f"buffer {number}: {data}, at {buffer.address:#x}")
    for p in image.program.parameters:
        within = f"buffer {buffers.index(p.buffer)} + " if p.buffer else ""
        lines.append(f"{p.name} = {within}{p.value}")
    return setting.comment(lines) + setting.module([image])


def report(scratch, seed, verdict, arguments):
    setting = Setting.of(seed)
    print(f"seed {seed} ({setting}): {verdict.splitlines()[0]}", flush=True)
    if setting.tile_way:
        text = tile_programs.module([tile_programs.Program(seed)])
    else:
        # An executor of its own, so that these programs are not counted.
        executor = Executor(scratch)
        image, verdict = shrink(executor, seed, verdict, arguments.shrink_seconds)
        text = describe(image, setting)
    path = Path(
        os.environ.get("BUILD_WORKING_DIRECTORY", ""),
        arguments.out,
        f"{seed}.{'c' if setting.in_c else 'll'}",
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    comment = setting.comment(verdict.splitlines()[:12])
    path.write_text(comment + text, encoding="utf-8")
    print(f"  reproducer: {path}", flush=True)


def parse_arguments():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--seed", type=int, default=0, help="the first seed")
    limit = parser.add_mutually_exclusive_group()
    limit.add_argument("--minutes", type=float, default=1)
    limit.add_argument("--programs", type=int, help="stop after this many instead")
    parser.add_argument(
        "--cpu", choices=[cpu.name for cpu in CPUS], help="only this one"
    )
    parser.add_argument(
        "--language", choices=["ir", "c", "tiles"], help="only this one"
    )
    parser.add_argument("--failures", type=int, default=1, help="stop after this many")
    parser.add_argument(
        "--shrink-seconds", type=float, default=60, help="for each failure"
    )
    parser.add_argument("--out", default="fuzz-failures", help="where reproducers go")
    return parser.parse_args()


def is_wanted(setting, arguments):
    if arguments.cpu and (setting.tile_way or arguments.cpu != setting.cpu.name):
        return False
    return arguments.language in (None, setting.language)


def main():
    arguments = parse_arguments()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    deadline = time.monotonic() + 60 * arguments.minutes
    count, failures = 0, 0
    with tempfile.TemporaryDirectory() as scratch:
        executor, seed = Executor(scratch), arguments.seed
        while failures < arguments.failures:
            left = arguments.programs - count if arguments.programs else BATCH
            if left <= 0 or (not arguments.programs and time.monotonic() > deadline):
                break
            seeds = range(seed, min(seed + left, (seed // BATCH + 1) * BATCH))
            setting, seed = Setting.of(seed), seeds.stop
            if not is_wanted(setting, arguments):
                continue
            verdicts = executor.check(seeds, setting)
            count += len(verdicts)
            wrong = ((s, verdict) for s, verdict in verdicts.items() if verdict)
            for failure in itertools.islice(wrong, arguments.failures - failures):
                report(scratch, *failure, arguments)
                failures += 1
    print(executor.coverage)
    print(f"{count} programs, {failures} wrong; the next seed is {seed}")
    return failures == 0


if __name__ == "__main__":
    sys.exit(0 if main() else 1)
