"""The memory and variables of a random tile program, as the reference holds them."""

from dataclasses import dataclass

import numpy as np

# The image starts with three i16 sizes and some flags. Then come the bytes that
# programs read and write, and an area where they put whole vectors, some bytes
# of which are undefined.
FLAGS, DATA, RESULTS, SIZE = 8, 64, 64 + 4096, 64 + 4096 + 24 * 1024


def image(seed):
    generator = np.random.default_rng(seed)
    memory = generator.integers(0, 256, SIZE, dtype=np.uint8)
    memory[:6].view(np.int16)[:] = generator.integers(1, 17, 3)
    return memory


@dataclass(frozen=True)
class Size:
    """A number of rows, or of dwords in a row."""

    source: str  # "constant", "argument", or "memory": read anew for each use.
    number: int  # The constant, or which of the image's sizes.

    def value(self, memory):
        if self.source == "constant":
            return self.number
        return int(memory[:6].view(np.int16)[self.number])


@dataclass(frozen=True, eq=False)
class Variable:
    rows: Size
    cols: Size
    type: str
    packed: bool

    def places(self, memory, start=0, stride=None):
        """The offsets of the tile's bytes."""
        width = 4 * self.cols.value(memory)
        if stride is None:
            stride = width if self.packed else 64
        rows = np.arange(self.rows.value(memory))
        return start + stride * rows[:, None] + np.arange(width)


class State:
    def __init__(self, memory):
        self.memory = memory.copy()
        self.defined = np.ones(SIZE, bool)
        # By variable: 1024 bytes, or -1 where they are undefined.
        self.vectors = {}

    def tile(self, variable):
        return self.vectors[variable][variable.places(self.memory)].astype(np.uint8)

    def set_tile(self, variable, tile):
        self.vectors[variable] = np.full(1024, -1)
        self.vectors[variable][variable.places(self.memory)] = tile
