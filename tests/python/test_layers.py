"""The package's modules import each other in one direction only."""

import ast
import glob
import graphlib
from pathlib import Path

import pytest

import matlower as ml

ROOT = Path(ml.__file__).parent
# The other folders of matlower.jit that each may use.
LAYERS = {
    "graph": set(),
    "lower": {"graph"},
    "trace": {"graph"},
    "flow": {"graph", "trace"},
    "numpy": {"graph", "trace", "flow"},
    "capture": {"graph", "trace", "flow", "numpy"},
}


def name_of(path):
    parts = ("matlower", *path.relative_to(ROOT).with_suffix("").parts)
    return ".".join(parts).removesuffix(".__init__")


# Unlike Path.rglob, this follows links.
PATHS = map(Path, glob.glob(f"{glob.escape(str(ROOT))}/**/*.py", recursive=True))
SOURCES = {name_of(path): path for path in PATHS}


def imports_of(module):
    for node in ast.walk(ast.parse(SOURCES[module].read_text("utf-8"))):
        for alias in (
            node.names if isinstance(node, ast.Import | ast.ImportFrom) else ()
        ):
            package = getattr(node, "module", None)
            name = f"{package}.{alias.name}" if package else alias.name
            yield name if name in SOURCES or name == "matlower._native" else package


IMPORTS = {module: set(imports_of(module)) & SOURCES.keys() for module in SOURCES}


def used_by(package):
    inside = (m for m in IMPORTS if f"{m}.".startswith(f"{package}."))
    return {used for module in inside for used in IMPORTS[module]}


def test_there_is_no_cycle():
    order = list(graphlib.TopologicalSorter(IMPORTS).static_order())
    assert order.index("matlower.builder") < order.index("matlower.jit.jitted")


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_of_the_jit_uses_only_those_below(layer):
    used = (name.split(".") for name in used_by(f"matlower.jit.{layer}"))
    assert {parts[2] for parts in used if parts[1] == "jit"} - {layer} == LAYERS[layer]


def test_only_lowering_writes_ir():
    for layer in LAYERS.keys() - {"lower"}:
        builders = {n for n in used_by(f"matlower.jit.{layer}") if ".builder" in n}
        assert builders <= {"matlower.builder.types", "matlower.builder.operations"}


def test_the_builder_knows_nothing_of_the_jit():
    assert not any(".jit" in name for name in used_by("matlower.builder"))
