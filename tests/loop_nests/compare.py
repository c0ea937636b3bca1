"""Builds generated loop nests with and without the plugin, and compares the two.

./bazelw run //tests/loop_nests:compare -- --nests 20000
"""

import argparse
import re
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.loop_nests import nests
from tests.support.tools import clang, host_features, run

HERE = Path(__file__).parent
BATCH = 100
MAX_FRAME_GROWTH = 8192


@dataclass
class Tally:
    written: Counter = field(default_factory=Counter)
    raised: Counter = field(default_factory=Counter)
    faults: list = field(default_factory=list)
    frame_growth: int = 0


def cpus():
    needs = {"x86-64": "sse2", "x86-64-v3": "avx2", "x86-64-v4": "avx512vl"}
    features = host_features()
    return [cpu for cpu, need in needs.items() if need in features] + ["native"]


def _frames(path):
    rows = (line.split("\t") for line in path.read_text().splitlines())
    return {row[0].rpartition(":")[2]: int(row[1]) for row in rows}


def _stock_frame(nest, flags):
    with tempfile.TemporaryDirectory() as scratch:
        source, code = Path(scratch, "nest.c"), Path(scratch, "nest.o")
        source.write_text(nests.source([nest]))
        options = ["-w", f"-I{HERE}", "-DTABLE=stock", "-fstack-usage", "-c"]
        clang(*flags, *options, source, "-o", code, plugin=False)
        return _frames(code.with_suffix(".su"))[nest.name]


def compare(seeds, flags, tally):
    """Adds the nests with these seeds to `tally`."""
    batch = [nests.Nest(seed) for seed in seeds]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        source, record = folder / "nests.c", folder / "remarks.yaml"
        source.write_text(nests.source(batch))
        common = [*flags, "-w", f"-I{HERE}", "-fstack-usage", "-c", source]
        remarks = [
            "-fverify-intermediate-code",
            f"-foptimization-record-file={record}",
            "-foptimization-record-passes=matlower-raise",
        ]
        # Less optimised, the reference is quick to build and reads all that it may.
        plain = ["-O1", "-fno-unroll-loops", "-DTABLE=stock", "-o", folder / "stock.o"]
        clang(*common, *plain, plugin=False, seconds=900)
        clang(*common, *remarks, "-DTABLE=ours", "-o", folder / "ours.o", seconds=900)
        objects = [folder / "stock.o", folder / "ours.o"]
        program = folder / "program"
        clang("-O1", HERE / "driver.c", *objects, "-lm", "-o", program, plugin=False)
        faults = run(program, seconds=900).splitlines()
        if "malloc" in run("llvm-nm", "-u", objects[1]):
            faults.append(f"one of {seeds} calls malloc")
        before, after = _frames(folder / "stock.su"), _frames(folder / "ours.su")
        lines = re.findall(r"!Passed.*?Line: (\d+)", record.read_text(), re.DOTALL)
    for number, nest in enumerate(batch):
        tally.written[nest.kind.__name__] += 1
        tally.raised[nest.kind.__name__] += str(number + 2) in lines
        growth = after[nest.name] - before[nest.name]
        # The reference lacks the spills of the loops that LLVM itself unrolls.
        if growth > MAX_FRAME_GROWTH:
            growth = after[nest.name] - _stock_frame(nest, flags)
        tally.frame_growth = max(tally.frame_growth, growth)
        if growth > MAX_FRAME_GROWTH:
            faults.append(f"{nest.name} adds {growth} bytes to its frame")
    tally.faults += [f"{fault} with {' '.join(flags)}" for fault in faults]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nests", type=int, default=2000)
    parser.add_argument("--seed", type=int, default=0, help="that of the first nest")
    parser.add_argument("--contract", choices=["off", "on"], default="off")
    parser.add_argument("--show", action="store_true", help="only print the nests")
    arguments = parser.parse_args()
    seeds = range(arguments.seed, arguments.seed + arguments.nests)
    if arguments.show:
        print(nests.source([nests.Nest(seed) for seed in seeds]))
        return
    tally = Tally()
    for turn, first in enumerate(range(0, len(seeds), BATCH)):
        level = ["-O2", "-O2", "-O1", "-O2", "-O3"][turn % 5]
        cpu = cpus()[-1 - turn % len(cpus())]
        flags = [level, f"-march={cpu}", f"-ffp-contract={arguments.contract}"]
        known = len(tally.faults)
        compare(seeds[first : first + BATCH], flags, tally)
        print(*tally.faults[known:], sep="\n", end="\n" * (known < len(tally.faults)))
        print(
            f"{tally.written.total()} nests, {tally.raised.total()} raised,"
            f" {len(tally.faults)} faults, frames up to {tally.frame_growth} bytes larger",
            flush=True,
        )
    for kind, count in tally.written.most_common():
        print(f"{kind}: {tally.raised[kind]} of {count} raised")
    sys.exit(bool(tally.faults))


if __name__ == "__main__":
    main()
