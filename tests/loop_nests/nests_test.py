"""Raised loop nests give the bits of the source, touch no more, and keep frames small."""

import pytest

from tests.loop_nests.compare import Tally, compare, cpus


@pytest.mark.parametrize(
    ("first", "level", "cpu", "contract"),
    [
        (0, "-O2", -1, "off"),
        (100, "-O1", 1, "off"),
        (200, "-O3", -2, "on"),
        (300, "-O2", 0, "off"),
    ],
)
def test_generated_nests(first, level, cpu, contract):
    tally = Tally()
    flags = [level, f"-march={cpus()[cpu]}", f"-ffp-contract={contract}"]
    compare(range(first, first + 100), flags, tally)
    assert tally.faults == []
    assert tally.raised.total() >= 25


@pytest.mark.parametrize("seed", [100859, 102313], ids=["by memcpy", "by a loop"])
def test_a_large_array_that_is_copied_keeps_the_frame_small(seed):
    tally = Tally()
    compare([seed], ["-O2", "-ffp-contract=off"], tally)
    assert tally.faults == []
    assert tally.raised.total() == 1


@pytest.mark.parametrize("seed", [106039, 106084], ids=["operand", "identity"])
def test_what_llvm_hoists_keeps_the_frame_small(seed):
    tally = Tally()
    compare([seed], ["-O2", "-march=native", "-ffp-contract=off"], tally)
    assert tally.faults == []
