"""Links kernels with runner.c, and speaks its protocol."""

import functools
import os
import tempfile
from pathlib import Path

import numpy as np

from tests.support.tools import run

X86, ARM = "x86_64-unknown-linux-gnu", "aarch64-unknown-linux-gnu"
# These agree with runner.c.
ARENA, PAGE, MAX_PAGES, MAX_ARGUMENTS = 0x60000000, 4096, 1 << 15, 48
SHUT, READ_ONLY, WRITABLE = 0, 1, 3
EXIT_CAUSES = {
    3: "memcpy of overlapping memory",
    4: "leak: a heap block",
    5: "abort",
    6: "AddressSanitizer",
    7: "misaligned: an access claims more than its address has",
}

_scratch = tempfile.TemporaryDirectory()


@functools.cache
def built(source, *flags):
    """Returns the path of what clang makes of `source`, which is compiled once."""
    output = Path(tempfile.mkdtemp(dir=_scratch.name)) / "built.o"
    run("clang", "-O2", source, *flags, "-o", output)
    return output


@functools.cache
def _clang_library(name):
    return Path(run("clang", f"-print-file-name=libclang_rt.{name}").strip())


def kernel_table(names):
    entries = ", ".join(f"ptr @{name}" for name in names)
    return f"@kernels = constant [{len(names)} x ptr] [{entries}]"


def link(code, triple, sanitized=False):
    """Returns the command that runs the `kernels` of the object file `code`."""
    program = code.with_suffix("")
    # Hidden, so that only the kernels get the runner's malloc and memcpy.
    flags = ["-ffreestanding", "-fvisibility=hidden", "-funwind-tables"]
    flags += ["-c", "-ffp-contract=off", f"--target={triple}"]
    objects = [code, built("tests/support/runner.c", *flags), "-o", program]
    if triple == ARM:
        run("ld.lld", "--threads=1", "--entry=main", *objects)
        return [os.environ["QEMU_AARCH64"], "-cpu", "max", program]
    objects.append(built("tests/support/exceptions.cc", "-c"))
    # For conversions of half and bfloat.
    objects.append(_clang_library("builtins-x86_64.a"))
    if sanitized:
        folder = _clang_library("asan-x86_64.so").parent
        objects += ["-fsanitize=address", "-shared-libasan", f"-Wl,-rpath,{folder}"]
    run("clang++", "-fuse-ld=lld", "-Wl,--threads=1", "-no-pie", *objects)
    return [program]


def request(kernel, arguments, protections, pages):
    """Asks for one call. `pages` holds a row of bytes for each page that is not shut.

    For a sanitized program, each row goes on with its page's `poison`.
    """
    header = np.zeros(2 + MAX_ARGUMENTS, np.uint64)
    header[: 2 + len(arguments)] = [kernel, len(protections), *arguments]
    return header.tobytes() + bytes(protections) + pages.tobytes()


def poison(usable):
    """Returns AddressSanitizer's marks for pages of which only some bytes are usable.

    A mark says how many of eight bytes are usable, counted from the first.
    """
    heap_redzone = 0xFA
    counts = (usable.reshape(len(usable), -1, 8) * np.arange(1, 9, dtype="u1")).max(2)
    return np.where(counts == 0, heap_redzone, counts % 8).astype(np.uint8)


def reply_size(open_pages):
    return 2 * PAGE * open_pages


def read_reply(reply):
    """Returns the open pages, and the number of volatile accesses to each byte."""
    halves = np.frombuffer(reply, np.uint8).reshape(-1, 2, PAGE)
    return halves[:, 0], halves[:, 1]
