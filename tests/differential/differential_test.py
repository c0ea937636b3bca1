"""A short seeded slice of the differential run; fuzz.py runs it for longer."""

import itertools
from dataclasses import replace

import pytest

from tests.differential import operations as op
from tests.differential import statements as st
from tests.differential.elements import F32
from tests.differential.execution import Executor
from tests.differential.image import Image
from tests.differential.program import Buffer, Parameter, Program
from tests.differential.settings import BATCH, PIPELINES, Setting
from tests.differential.targets import CPUS


def first_batch(wanted):
    return next(seed for seed in itertools.count(0, BATCH) if wanted(Setting.of(seed)))


# A batch for each CPU and each pipeline. tests/amx has a slice of the tile programs.
FIRST_SEEDS = {
    first_batch(lambda s, cpu=cpu: s.cpu == cpu and not s.tile_way) for cpu in CPUS
} | {
    first_batch(lambda s, pipeline=pipeline: s.pipeline == pipeline)
    for pipeline in PIPELINES
    if not pipeline.startswith("tiles:")
}


@pytest.mark.parametrize(
    "first", sorted(FIRST_SEEDS), ids=lambda seed: str(Setting.of(seed))
)
def test_random_programs_match_the_reference(first, tmp_path):
    setting = replace(Setting.of(first), repeats=True)
    verdicts = Executor(tmp_path).check(range(first, first + BATCH), setting)
    assert len(verdicts) > BATCH // 4
    assert {seed: verdict for seed, verdict in verdicts.items() if verdict} == {}


def gram_matrix(name, cols):
    """Stores A Aᵀ. A is 13 x `cols`, in a buffer of 13 x 7 that is far from a guard."""
    program = Program(name, theme="", exact=True)
    for i, length in enumerate([13 * 7, 13 * 13]):
        program.buffers.append(Buffer(F32, "exact", i, False, False, length))
        program.parameters.append(Parameter(f"%p{i}", 0, program.buffers[-1]))
    a = st.Load(F32, 13 * cols, st.Place(program.parameters[0], 13, cols))
    product = op.multiply(a, op.transpose(a, 13, cols, ""), 13, cols, 13, "")
    program.body.append(st.Store(st.Place(program.parameters[1], 13, 13), product))
    return program


@pytest.mark.parametrize(
    "cpu", [cpu for cpu in CPUS if cpu.architecture == "x86_64"], ids=lambda c: c.name
)
def test_sanitizer_sees_an_overrun_in_a_kernel(cpu, tmp_path):
    setting, images = Setting(cpu, "-O2 -fsanitize=address"), []
    for name, cols in [("fits", 7), ("overruns", 8)]:
        images.append(Image(gram_matrix(name, 7)))
        images[-1].source = setting.source(gram_matrix(name, cols))
    fits, overruns = Executor(tmp_path).verdicts(images, setting)
    assert fits is None
    assert overruns.startswith("AddressSanitizer") and "READ of size" in overruns
