"""Runs Python tests with pytest, on the provisioned interpreter and tools."""

load("@matlower_toolchain//:prefixes.bzl", "CXX_PREFIX", "PYTHON_PREFIX")

# clang, opt, llc, lli, FileCheck and lit are the pinned ones.
TOOLS_ENV = {
    "PATH": ":".join([
        PYTHON_PREFIX + "/bin",
        CXX_PREFIX + "/bin",
        CXX_PREFIX + "/libexec/llvm",
        "/usr/local/bin",
        "/usr/bin",
        "/bin",
    ]),
}

# For a target that has @qemu//:qemu-aarch64 among its data.
QEMU_ENV = {"QEMU_AARCH64": "$(rootpath @qemu//:qemu-aarch64)"}

def pytest_test(name, srcs, args = [], env = {}, **kwargs):
    """A py_test that runs pytest on `srcs`, from the root of the runfiles.

    Args:
      name: the target's name.
      srcs: the test files. Helpers belong in `deps`.
      args: more arguments for pytest.
      env: more environment variables.
      **kwargs: passed to py_test.
    """
    main = Label(":pytest_main.py")
    native.py_test(
        name = name,
        srcs = srcs + [main],
        args = ["$(rootpath %s)" % src for src in srcs] + args,
        env = TOOLS_ENV | env,
        main = main,
        **kwargs
    )
