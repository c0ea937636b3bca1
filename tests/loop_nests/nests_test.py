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


def test_a_store_that_llvm_redirects_keeps_the_frame_small():
    """The local array is copied whole, so LLVM has the product store to the copy."""
    tally = Tally()
    compare([100859], ["-O2", "-march=native", "-ffp-contract=off"], tally)
    assert tally.faults == []
    assert tally.raised.total() == 1
