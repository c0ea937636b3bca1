"""The step of the wheel's build that runs Bazel, with the toolchain that `bazelw` provisions."""

import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

sys.path.insert(0, str(Path(__file__).resolve().parents[2]))

from third_party.toolchain import provision

# The sysroot that the pinned compiler links against.
_PLATFORM = "manylinux_2_28_x86_64"

# Bazel's outputs in //python, and their names in the package.
_BINARIES = {
    "matlower/_native.so": "_native" + sysconfig.get_config_var("EXT_SUFFIX"),
    "matlower/libmatlower.so": "libmatlower.so",
    "matlower/libsleefgnuabi.so.3": "libsleefgnuabi.so.3",
}

# What they hold: the prefix and the conda package that hold each licence.
_LINKED = {
    "abseil": ("cxx", "libabseil-static"),
    "llvm": ("cxx", "llvmdev"),
    "pybind11": ("python", "pybind11"),
    "sleef": ("sleef", "sleef"),
    "zlib": ("cxx", "zlib"),
    "zstd": ("cxx", "zstd-static"),
}


def _build(root: Path, scratch: Path) -> Path:
    """Builds the binaries for this interpreter, and returns the directory that has them."""
    # Bazel sees the sources through links, as their own paths need not be ASCII.
    workspace, headers = scratch / "workspace", scratch / "include"
    workspace.mkdir()
    for entry in root.iterdir():
        (workspace / entry.name).symlink_to(entry)
    _copy_python_headers(headers)
    # An output base of its own leaves a developer's build alone, and no server behind. The disk
    # cache is shared all the same.
    command, environment = provision.bazel_command(
        workspace,
        [
            "--batch",
            f"--output_base={scratch / 'bazel'}",
            "build",
            f"--symlink_prefix={scratch}/link-",
            f"--repo_env=MATLOWER_PYTHON_INCLUDE={headers}",
            *(f"//python:{name}" for name in _BINARIES),
        ],
    )
    subprocess.run(command, cwd=workspace, env=environment, check=True)
    return scratch / "link-bin" / "python"


def _copy_python_headers(target: Path) -> None:
    headers = Path(sysconfig.get_path("include"))
    if not (headers / "Python.h").exists():
        raise RuntimeError(
            f"matlower needs Python's headers to build, but {headers} has no Python.h; "
            "on Debian and Ubuntu, install python3-dev"
        )
    shutil.copytree(headers, target)
    # Debian's pyconfig.h includes this one from the system's path, which the pinned compiler lacks.
    multiarch = sysconfig.get_config_var("MULTIARCH") or ""
    configuration = headers.parent / multiarch / headers.name / "pyconfig.h"
    if configuration.exists():
        shutil.copy(configuration, target)


def _licences() -> dict[str, Path]:
    licences = {
        "gcc-runtime": provision.provision("cxx") / "share" / "licenses" / "libstdc++"
    }
    for library, (prefix, package) in _LINKED.items():
        (record,) = (provision.provision(prefix) / "conda-meta").glob(
            f"{package}-[0-9]*.json"
        )
        unpacked = json.loads(record.read_bytes())["extracted_package_dir"]
        licences[library] = Path(unpacked) / "info" / "licenses"
    return licences


class BazelHook(BuildHookInterface):  # type: ignore[misc]
    """Adds the extension, the plugin, SLEEF and the licences of what they hold to the wheel."""

    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if version == "editable":
            raise RuntimeError(
                "matlower has no editable install; use ./bazelw run //python:shell"
            )
        self._scratch = tempfile.TemporaryDirectory(prefix="matlower-wheel-")
        scratch = Path(self._scratch.name)
        built = _build(Path(self.root), scratch)
        strip = provision.provision("cxx") / "bin" / "llvm-strip"
        included = build_data["force_include"]
        for output, name in _BINARIES.items():
            subprocess.run([strip, built / output, "-o", scratch / name], check=True)
            (scratch / name).chmod(0o755)
            included[str(scratch / name)] = f"matlower/{name}"
        for library, directory in _licences().items():
            included[str(directory)] = f"matlower/licenses/{library}"
        python = f"cp{sysconfig.get_config_var('py_version_nodot')}"
        build_data.update(
            pure_python=False, tag=f"{python}-{python}{sys.abiflags}-{_PLATFORM}"
        )

    def finalize(
        self, version: str, build_data: dict[str, Any], artifact_path: str
    ) -> None:
        self._scratch.cleanup()
