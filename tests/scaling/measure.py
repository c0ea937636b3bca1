"""Prints opt's CPU time and peak memory on large functions, as a Markdown table."""

import os
import subprocess
import tempfile

from tests.scaling.functions import FORMS, module
from tests.support.tools import PLUGIN

RUNS = [
    ("matlower", 1_000),
    ("matlower", 10_000),
    ("matlower-canonicalize", 10_000),
    ("matlower-transposes", 10_000),
    ("no-op-module", 10_000),
]


def measure(form, passes, operations):
    with tempfile.TemporaryFile("w+") as source:
        source.write(module(form, operations))
        source.seek(0)
        command = ["opt", f"-load-pass-plugin={PLUGIN}", f"-passes={passes}"]
        command += ["-disable-verify", "-disable-output"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdin=source).pid, 0)
    if status != 0:
        raise SystemExit(f"{passes} failed on {form.__name__}")
    return f"{usage.ru_utime + usage.ru_stime:.2f} s, {usage.ru_maxrss >> 10} MB"


if __name__ == "__main__":
    print("| Form |", *(f"`{passes}`, {count:,} |" for passes, count in RUNS))
    print("|---" * (len(RUNS) + 1) + "|")
    for form in FORMS:
        print(f"| {form.__name__} |", *(f"{measure(form, *run)} |" for run in RUNS))
