"""Builds kalman.c with and without the plugin, checks both and prints both times."""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

FLAGS = ["-O2", "-march=native", "-ffp-contract=fast", "-fenable-matrix"]
BUILDS = {
    "clang 22": ["-DBY_HAND"],
    "with matlower": ["-fpass-plugin=cc/plugin/libmatlower.so"],
}


def compile_seconds(flags: list[str], program: Path) -> float:
    start = time.perf_counter()
    command = [
        "clang",
        *FLAGS,
        *flags,
        "-I.",
        "-Icc/linalg/include",
        "examples/kalman.c",
        "-lm",
        "-o",
        str(program),
    ]
    subprocess.run(command, check=True)
    return time.perf_counter() - start


def main() -> None:
    print("One Kalman filter step, 15 states and 6 measurements (examples/kalman.c)")
    print(f"clang {' '.join(FLAGS)}\n", flush=True)
    with tempfile.TemporaryDirectory() as scratch:
        programs = [Path(scratch, name) for name in BUILDS]
        seconds = [compile_seconds(BUILDS[path.name], path) for path in programs]
        # Taking turns spreads the machine's other work over both.
        rounds = [
            [float(subprocess.check_output([path])) for path in programs]
            for _ in range(7)
        ]
    times = [min(column) for column in zip(*rounds)]

    print(f"{'':14}{'result':>8}{'a step':>12}{'compiling':>12}")
    for name, nanoseconds, compiling in zip(BUILDS, times, seconds):
        print(f"{name:14}{'right':>8}{nanoseconds:9.0f} ns{compiling:10.2f} s")
    print(
        f"{'speed-up':22}{times[0] / times[1]:11.1f}x{seconds[0] / seconds[1]:11.1f}x"
    )


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"demo: '{Path(error.cmd[0]).name}' exited with {error.returncode}")
