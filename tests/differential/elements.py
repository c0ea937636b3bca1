"""LLVM's element types, and how the reference holds their values."""

import functools
from dataclasses import dataclass

import ml_dtypes
import numpy as np


@dataclass(frozen=True, eq=False)
class Element:
    """Floats are held in their own dtype, and integers sign-extended in int64."""

    name: str
    bits: int
    # The dtype in memory. Types without one occur only inside a kernel.
    stored: type | None
    floating: type | None = None
    # Integers up to this stay exact, with room for their sums to be reordered.
    exact_limit: int = 0

    @property
    def size(self):
        return (self.bits + 7) // 8

    def wrap(self, values):
        """Converts to this type, rounding or wrapping."""
        if self.floating:
            return np.asarray(values).astype(self.floating)
        spare = 64 - self.bits
        return np.asarray(values).astype(np.int64) << spare >> spare

    def unsigned(self, values):
        return values.astype(np.uint64) & np.uint64(2**self.bits - 1)

    @functools.cache  # noqa: B019 - elements are constants.
    def literal(self, value):
        """Spells a small integer."""
        if self.floating is np.longdouble:
            return "0xK" + np.longdouble(value).tobytes()[9::-1].hex().upper()
        return f"{value}.0" if self.floating else str(int(self.wrap([value])[0]))

    def random(self, rng, count, style):
        """Returns data that is "exact", "exact or NaN", "positive", "ordinary" or "extreme"."""
        if style.startswith("exact"):
            values = self.wrap(rng.integers(-2, 3, count))
            if self.floating and style == "exact or NaN" and rng.random() < 0.5:
                values[rng.integers(count)] = np.nan
            return values
        if style == "positive":
            return self.wrap(rng.integers(1, 100, count))
        if self.floating:
            values, info = (
                self.wrap(rng.normal(size=count)),
                ml_dtypes.finfo(self.stored),
            )
            edges = [
                0,
                -0.0,
                np.inf,
                -np.inf,
                np.nan,
                info.max,
                info.smallest_subnormal,
            ]
            edges += [0, -0.0, -info.smallest_subnormal, info.tiny]
        else:
            values = self.wrap(rng.integers(-(2**63), 2**63, count))
            edges = [0, -1, -(2 ** (self.bits - 1)), 2 ** (self.bits - 1) - 1]
        if style == "extreme":
            # Sometimes everywhere: only a sum of nothing but -0 shows how it began.
            chosen = rng.random(count) < rng.choice([2 / count, 0.05, 1])
            edges = rng.choice(self.wrap(edges), rng.integers(1, 4))
            values[chosen] = rng.choice(edges, chosen.sum())
        return values


F32 = Element("float", 32, np.float32, np.float32, 2**19)
F64 = Element("double", 64, np.float64, np.float64, 2**46)
F16 = Element("half", 16, np.float16, np.float16, 2**9)
BF16 = Element("bfloat", 16, ml_dtypes.bfloat16, ml_dtypes.bfloat16, 2**7)
F80 = Element("x86_fp80", 80, None, np.longdouble, 2**46)
I1 = Element("i1", 1, None)
I7 = Element("i7", 7, None)
I8 = Element("i8", 8, np.int8)
I16 = Element("i16", 16, np.int16)
I24 = Element("i24", 24, None)
I32 = Element("i32", 32, np.int32)
I64 = Element("i64", 64, np.int64)
