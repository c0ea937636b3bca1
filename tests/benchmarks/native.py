"""Compiles kernels to shared libraries, and races them in this process."""

import ctypes
import functools
import hashlib
import os
import sys
from pathlib import Path

import numpy as np

from tests.benchmarks import timing
from tests.support.tools import PLUGIN, clang
from third_party.toolchain.provision import cache_directory

PEERS = Path(sys.prefix)
NATIVE = ["-O2", "-march=native", "-ffp-contract=fast"]
WIDEST = ["-O3", "-march=native", "-ffp-contract=fast", "-mprefer-vector-width=512"]
PLACEMENTS = 3


@functools.cache
def _fingerprint(plugin):
    """Returns what decides a build besides its source and flags."""
    # clang's report of this names its own version and the host's features.
    macros = clang("-march=native", "-dM", "-E", "-xc", os.devnull, plugin=False)
    return macros.encode() + (PLUGIN.read_bytes() if plugin else b"")


def build(flags, inputs, plugin=False, compiler="clang"):
    """Returns clang's output for `flags`, cached by them and by the text `inputs`."""
    digest = hashlib.sha256(_fingerprint(plugin) + repr((flags, inputs)).encode())
    output = cache_directory() / "benchmarks" / digest.hexdigest()[:24]
    if not output.exists():
        output.parent.mkdir(exist_ok=True)
        draft = output.with_suffix(f".{os.getpid()}")
        clang(
            *flags,
            "-o",
            draft,
            plugin=plugin,
            compiler=compiler,
            stdin=inputs,
            seconds=900,
        )
        draft.replace(output)
    return output


def library(source, flags, plugin=False, language="c"):
    flags = ["-shared", "-fPIC", "-x", language, "-", *flags]
    compiler = "clang" if language == "c" else "clang++"
    return ctypes.CDLL(build(flags, source, plugin, compiler))


@functools.cache
def _machine():
    return library(Path("tests/benchmarks/machine.c").read_text(), WIDEST)


def repeater(kernel, *arrays):
    """Returns a function that calls `kernel(out, a, b, c)` a given number of times."""
    pointers = [array.ctypes.data_as(ctypes.c_void_p) for array in arrays]
    pointers += [None] * (4 - len(pointers))
    repeat = _machine().repeat
    return lambda calls: repeat(ctypes.c_long(calls), kernel, *pointers)


def peak(dtype):
    """Returns a repeater of multiply-adds at the CPU's peak, and how many a call has."""
    zeros = timing.aligned(np.zeros(1024, np.uint8))
    products = ctypes.c_long.in_dll(_machine(), f"peak_{dtype}_products").value
    return repeater(_machine()[f"peak_{dtype}"], zeros, zeros, zeros), products


def race(label, kernels, operands, expected, result_type, in_place=None, products=0):
    """Checks and times `kernels`. Returns their times, and that of `products` at peak.

    With `in_place`, the result replaces that operand, so each call waits for the last.
    """
    contenders = {}
    # Some addresses conflict in the cache, and can halve one contender's speed.
    for placement in range(PLACEMENTS):
        arrays = [timing.aligned(operand, "F") for operand in operands]
        out = timing.aligned(np.zeros(expected.shape, result_type), "F")
        out = out if in_place is None else arrays[in_place]
        for name, kernel in kernels.items():
            repeat = contenders[f"{name}: {placement}"] = repeater(kernel, out, *arrays)
            out[...] = 1 if in_place is None else operands[in_place]
            repeat(1)
            timing.check(f"{name}, on {label},", out, expected)

    if not products:
        return timing.best_of_variants(timing.race(contenders)), None
    contenders["peak"], products_per_call = peak(operands[0].dtype.name)
    times = timing.best_of_variants(timing.race(contenders))
    at_peak = times.pop("peak") * products / products_per_call
    return times, at_peak
