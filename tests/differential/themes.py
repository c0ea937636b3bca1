"""The odds of the generator's choices. A theme brings together what a kernel needs."""

from collections.abc import Callable
from dataclasses import dataclass, field

from tests.differential.elements import (
    BF16,
    F16,
    F32,
    F64,
    F80,
    I1,
    I7,
    I8,
    I16,
    I24,
    I32,
    I64,
)

ELEMENTS = {F32: 36, F64: 22, I32: 18, I8: 4, I16: 4, I64: 4, F16: 3, BF16: 3}
ELEMENTS |= {F80: 1, I1: 1, I7: 1, I24: 1}
# Operands that a dot-product kernel widens as it goes.
NARROW = {I32: [I8, I8, I16], I16: [I8], I64: [I32], F32: [BF16, BF16, F16], F64: [F32]}
# Each range of sizes with its weight. Blocking changes near the powers of two.
SIZES = {
    (1, 2, 3, 4, 5): 35,
    tuple(range(1, 18)): 42,
    (1, 3, 8, 12, 15, 16, 17, 23, 24, 25, 31, 32, 33, 40): 18,
    (1, 2, 7, 16, 47, 48, 49, 63, 64, 65, 96): 4,
    (1, 5, 33, 127, 128, 129, 192, 255, 256, 257, 300, 385, 513): 1,
}


@dataclass(frozen=True, eq=False)
class Theme:
    name: str
    # Whether it is of use with a setting.
    suits: Callable = lambda setting: True
    elements: dict = field(default_factory=ELEMENTS.copy)
    narrow: dict = field(default_factory=NARROW.copy)
    # A program's few sizes come from one of these ranges.
    sizes: dict = field(default_factory=SIZES.copy)
    # If given, most products' k and perhaps one more size come from here.
    long_sizes: tuple = ()
    turns: tuple = (1, 2, 3, 3, 0)
    # The statement that every program has.
    centre: str = ""
    # How deep expressions go.
    depth: int = 3
    # Weights that replace the usual ones.
    statements: dict = field(default_factory=dict)
    operations: dict = field(default_factory=dict)
    leaves: dict = field(default_factory=dict)
    strides: dict = field(default_factory=dict)
    # The rest are percentages. Of floating-point programs:
    exact: int = 38
    all_flags: int = 25
    # Of products, and of their operands:
    widened: int = 25
    transposed: int = 0
    left_variable: int = 0
    sparse: int = 0
    # Of places, and of indices:
    overlaps: int = 45
    moves: int = 35
    run_time_index: int = 50
    # Of indices and selectors, those that are loaded:
    loaded_index: int = 0
    # Of stores to where the value came from:
    updated_boxes: int = 15
    # Of loops:
    tests_first: int = 50
    # Of variables. One that is kept is stored at the end, and so is live until then.
    kept: int = 65
    widened_variables: int = 0
    # Of programs: with slots that need the heap; with loops that suit the stacks stage.
    heap: int = 0
    regular: int = 0


_COMMON = {F32: 40, F64: 30, I32: 15, I8: 3, I16: 3, I64: 3}
_DOT_SIZES = {(3, 8, 13, 16, 31, 32, 33, 48, 64, 67, 100): 1}
_PRODUCTS = {"product": 200}

# Each with its weight.
THEMES = {
    Theme("general"): 500,
    Theme(
        "integer dot products",
        elements={I32: 1},
        sizes=_DOT_SIZES,
        depth=2,
        operations={"product": 90},
        leaves={"constant": 6},
        widened=90,
    ): 75,
    Theme(
        "bfloat dot products",
        suits=lambda setting: setting.cpu.has_bfloat_dots and not setting.in_c,
        elements={F32: 1},
        narrow={F32: [BF16]},
        sizes=_DOT_SIZES,
        depth=1,
        operations=_PRODUCTS,
        transposed=25,
        exact=90,
        all_flags=90,
        widened=90,
    ): 80,
    Theme(
        "dot products in a loop",
        elements={I32: 4, F32: 1},
        narrow={I32: NARROW[I32], F32: [BF16]},
        sizes={(2, 5, 8, 13, 16, 24, 33, 47): 1},
        centre="loop",
        depth=1,
        statements={"computed_store": 80, "assign": 8},
        operations=_PRODUCTS,
        exact=90,
        all_flags=90,
        widened=95,
        left_variable=90,
        kept=20,
        widened_variables=90,
    ): 40,
    Theme(
        "thin products",
        elements=_COMMON,
        sizes={(1, 2, 3, 4): 1},
        long_sizes=tuple(range(1, 129)),
        depth=1,
        operations=_PRODUCTS,
        leaves={"constant": 6},
        exact=55,
        all_flags=45,
        transposed=50,
    ): 130,
    Theme(
        "products in a loop",
        elements=_COMMON,
        sizes={(1, 2, 3, 4): 2, tuple(range(1, 10)): 1},
        turns=(2, 3, 5, 9, 1, 0),
        centre="loop",
        depth=2,
        operations=_PRODUCTS,
        leaves={"constant": 7},
        transposed=25,
        left_variable=30,
        moves=50,
        kept=20,
    ): 80,
    Theme(
        "parts of products",
        elements=_COMMON,
        sizes={(1, 2, 3, 4, 5): 2, tuple(range(1, 14)): 1},
        long_sizes=(3, 8, 9, 17, 50),
        depth=2,
        statements={"scalar_store": 25},
        operations={"product": 150, "shuffle": 150},
        transposed=25,
        sparse=10,
        run_time_index=10,
    ): 50,
    Theme(
        "views and updates",
        suits=lambda setting: not setting.in_c,
        sizes={(1, 2, 3, 4, 6): 1, (1, 4, 6, 9, 12, 16, 20): 3, (2, 3, 24, 36, 70): 1},
        depth=2,
        statements={"set_boxes": 45, "update": 35, "loop": 25},
        operations={"view": 45, "update": 20, "concatenation": 25},
        updated_boxes=85,
    ): 170,
    Theme(
        "shared work in a loop",
        elements=_COMMON,
        sizes={(1, 2, 3, 4): 1, tuple(range(1, 17)): 1},
        turns=(4, 5, 9, 2, 1, 0),
        centre="stack_loop",
        operations={"product": 90},
        transposed=25,
        overlaps=70,
        tests_first=10,
        moves=45,
        run_time_index=1,
        regular=60,
    ): 90,
    Theme(
        "sparse operands",
        elements=_COMMON,
        sizes={tuple(range(2, 19)): 6, (1, 3, 6, 9, 24, 33, 40): 1},
        turns=(2, 3, 6, 1, 0),
        depth=2,
        statements={"set_lane": 40, "assign": 15, "loop": 25},
        operations={"product": 90},
        widened=0,
        transposed=30,
        left_variable=35,
        sparse=40,
        run_time_index=5,
    ): 160,
    Theme(
        "stacks",
        elements=_COMMON,
        sizes={(1, 2, 3, 4): 1},
        turns=(16, 17, 8, 9, 15, 19, 31, 33, 70, 7, 5, 4, 3, 2, 1, 0),
        centre="stack_loop",
        operations={"insert": 25, "select": 14, "shuffle": 14, "product": 45},
        strides={"plain": 250, "paged": 0},
        overlaps=25,
        moves=85,
        run_time_index=1,
        regular=85,
    ): 130,
    Theme(
        "regions in lanes",
        elements=_COMMON,
        sizes={(1, 2, 3, 4): 3, (1, 2, 5, 6, 7): 1, (5, 6, 7, 9): 1},
        turns=(16, 17, 8, 9, 19, 33, 7, 5, 3, 1, 0),
        centre="region_loop",
        depth=2,
        statements={"loop": 30, "switch": 25, "jump": 30, "clear": 1},
        operations={"insert": 15, "select": 10, "product": 60},
        strides={"plain": 250, "paged": 0},
        overlaps=12,
        moves=85,
        run_time_index=10,
        loaded_index=60,
        sparse=20,
        tests_first=25,
        regular=92,
    ): 200,
    Theme(
        "exceptions",
        # The AArch64 runner has no unwinder.
        suits=lambda setting: setting.cpu.architecture == "x86_64" and not setting.in_c,
        centre="try",
        depth=2,
        statements={"throw": 25, "try": 15},
        sizes={tuple(range(1, 6)): 1, tuple(range(1, 20)): 2},
        heap=35,
    ): 70,
    Theme(
        "cache blocking",
        elements={F64: 3, F32: 2, I32: 1},
        sizes={(9, 17, 24, 40, 65, 136): 2, (20, 129, 200, 257, 300): 1},
        long_sizes=(200, 257, 300, 385),
        depth=1,
        statements={"loop": 0, "switch": 0},
        operations=_PRODUCTS,
        transposed=50,
    ): 15,
}
