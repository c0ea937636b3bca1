"""Installs the peers, and runs the suite on their interpreter."""

import os
import sys

from third_party.toolchain.provision import provision

if __name__ == "__main__":
    peers = provision("peers")
    # Each peer gets one thread, and OpenBLAS picks its own kernels.
    environment = {k: v for k, v in os.environ.items() if not k.startswith("OPENBLAS_")}
    environment |= {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
    environment["NUMBA_SLP_VECTORIZE"] = "1"
    # LIBXSMM may need a newer glibc than the machine has.
    glibc = peers / "x86_64-conda-linux-gnu/sysroot/lib64"
    loader = [glibc / "ld-linux-x86-64.so.2", "--library-path", glibc]
    command = [
        *loader,
        peers / "bin/python",
        "-m",
        "tests.benchmarks.suite",
        *sys.argv[1:],
    ]
    os.execve(command[0], command, environment)
