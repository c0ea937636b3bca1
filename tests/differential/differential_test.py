"""A short seeded slice of the differential run; fuzz.py runs it for longer."""

import pytest

from tests.differential.choices import Choices
from tests.differential.execution import BATCH, Executor, Setting, generate, module_text
from tests.differential.fuzz import check
from tests.differential.targets import CPUS
from tests.support.tools import opt

each_batch = pytest.mark.parametrize(
    "first",
    range(0, 2 * len(CPUS) * BATCH, BATCH),
    ids=lambda s: Setting.of(s).cpu.name,
)


@pytest.fixture(scope="module")
def executor(tmp_path_factory):
    return Executor(tmp_path_factory.mktemp("differential"))


@each_batch
def test_random_programs_match_the_reference(executor, first):
    verdicts = check(executor, range(first, first + BATCH))
    assert len(verdicts) > BATCH // 2
    assert {seed: verdict for seed, verdict in verdicts.items() if verdict} == {}


@each_batch
def test_output_is_the_same_byte_for_byte(first):
    setting = Setting.of(first)
    images = (generate(Choices(seed), setting) for seed in range(first, first + 20))
    module = module_text([image for image in images if image], setting)
    assert opt(module, setting.passes) == opt(module, setting.passes)
