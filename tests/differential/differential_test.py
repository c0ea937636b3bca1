"""A short seeded slice of the differential run; fuzz.py runs it for longer."""

import itertools

import pytest

from tests.differential.choices import Choices
from tests.differential.execution import Executor, generate
from tests.differential.fuzz import check
from tests.differential.settings import BATCH, PIPELINES, Setting
from tests.differential.targets import CPUS


def first_batch(wanted):
    return next(seed for seed in itertools.count(0, BATCH) if wanted(Setting.of(seed)))


# Two batches for each CPU, and at least one for each pipeline.
FIRST_SEEDS = set(range(0, 2 * len(CPUS) * BATCH, BATCH))
FIRST_SEEDS |= {first_batch(lambda s, p=p: s.pipeline == p) for p in PIPELINES}
each_batch = pytest.mark.parametrize(
    "first", sorted(FIRST_SEEDS), ids=lambda seed: str(Setting.of(seed))
)


@pytest.fixture(scope="module")
def executor(tmp_path_factory):
    return Executor(tmp_path_factory.mktemp("differential"))


@each_batch
def test_random_programs_match_the_reference(executor, first):
    verdicts = check(executor, range(first, first + BATCH))
    assert len(verdicts) > BATCH // 4
    assert {seed: verdict for seed, verdict in verdicts.items() if verdict} == {}


@each_batch
def test_output_is_the_same_byte_for_byte(first):
    setting = Setting.of(first)
    images = (generate(Choices(seed), setting) for seed in range(first, first + 10))
    module = setting.module([image for image in images if image])
    assert setting.lower(module) == setting.lower(module)
