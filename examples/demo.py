"""Runs a Kalman filter in NumPy and in C, with and without matlower, and checks and times each."""

import subprocess
import sys
import tempfile
import time
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

import matlower as ml

Array = NDArray[np.float64]
STATES, SENSORS, STEPS = 15, 6, 1000
FLAGS = ["-O2", "-march=native", "-fenable-matrix", "-I.", "-Icc/linalg/include"]
PLUGIN = f"-fpass-plugin={ml.plugin_path()}"


def kalman(F: Array, H: Array, Q: Array, R: Array, zs: Array) -> Array:
    x, P, track = np.zeros(len(F)), np.eye(len(F)), []
    for z in zs:
        x, P = F @ x, F @ P @ F.T + Q
        if not np.isnan(z).any():
            K = np.linalg.solve(H @ P @ H.T + R, H @ P).T
            x, P = x + K @ (z - H @ x), P - K @ (H @ P)
        track.append(x)
    return np.array(track)


def least_times(*contenders: Callable[[], float]) -> list[float]:
    """Taking turns spreads the machine's other work over all of them."""
    rounds = [[measure() for measure in contenders] for _ in range(5)]
    return [min(column) for column in zip(*rounds)]


def time_numpy() -> list[float]:
    rng = np.random.default_rng(0)
    F = 0.9 * np.linalg.qr(rng.normal(size=(STATES, STATES))).Q
    H, zs = rng.normal(size=(SENSORS, STATES)), rng.normal(size=(STEPS, SENSORS))
    zs[::50] = np.nan
    model = F, H, 0.1 * np.eye(STATES), np.eye(SENSORS), zs
    compiled = ml.jit(kalman)
    if not np.allclose(compiled(*model), kalman(*model), rtol=1e-9, atol=1e-12):
        sys.exit("demo: the compiled filter disagrees with NumPy")

    def nanoseconds(function: Callable[..., Array]) -> float:
        return (
            timeit.timeit(lambda: function(*model), timer=time.process_time, number=1)
            * 1e9
            / STEPS
        )

    return least_times(lambda: nanoseconds(kalman), lambda: nanoseconds(compiled))


def time_c(source: str, without: list[str], with_plugin: list[str]) -> list[float]:
    """A program's last line is its time, and all before it must not depend on the build."""
    results = set()

    def nanoseconds(program: Path) -> float:
        *result, last = subprocess.check_output([program], text=True).splitlines()
        results.add(tuple(result))
        return float(last)

    with tempfile.TemporaryDirectory() as scratch:
        before, after = Path(scratch, "before"), Path(scratch, "after")
        for program, flags in ((before, without), (after, with_plugin)):
            command = ["clang", *FLAGS, *flags, source, "-lm", "-o", str(program)]
            subprocess.run(command, check=True)
        times = least_times(lambda: nanoseconds(before), lambda: nanoseconds(after))
    if len(results) > 1:
        sys.exit(f"demo: the plugin changed the result of {source}")
    return times


def show(title: str, times: list[float]) -> None:
    before, after = times
    print(
        f"{title:42}{before:7.0f} ns{after:7.0f} ns{before / after:9.1f}x", flush=True
    )


def main() -> None:
    print(
        f"A step of a Kalman filter with {STATES} states and {SENSORS} measurements\n"
    )
    print(f"{'':42}{'without':>10}{'with':>10}{'speed-up':>10}")
    show("NumPy, with one decorator", time_numpy())
    show(
        "Plain C loops, with one flag", time_c("examples/plain_kalman.c", [], [PLUGIN])
    )
    fused = "-ffp-contract=fast"
    show(
        "C matrix types, with matlower/linalg.h",
        time_c("examples/kalman.c", [fused, "-DBY_HAND"], [fused, PLUGIN]),
    )
    print("\nEvery result was checked. The sources are in examples/.")


if __name__ == "__main__":
    try:
        main()
    except subprocess.CalledProcessError as error:
        sys.exit(f"demo: '{Path(error.cmd[0]).name}' exited with {error.returncode}")
