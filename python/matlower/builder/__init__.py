"""Makes matrix IR without writing its text."""

from matlower.builder.function import Function
from matlower.builder.memory import Address
from matlower.builder.module_builder import Builder
from matlower.builder.regions import Block, Cycle, Loop
from matlower.builder.tiles import TileValue
from matlower.builder.types import Matrix, Pointer, Tile
from matlower.builder.values import Value

__all__ = [
    "Address",
    "Block",
    "Builder",
    "Cycle",
    "Function",
    "Loop",
    "Matrix",
    "Pointer",
    "Tile",
    "TileValue",
    "Value",
]
