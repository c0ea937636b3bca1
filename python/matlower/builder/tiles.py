"""AMX tiles as values."""

from __future__ import annotations

from matlower.builder.body import Operand
from matlower.builder.types import FLOAT32, INT32, Matrix, Tile
from matlower.builder.values import Value
from matlower.errors import InvalidTypeError, ShapeError

# By the element types of the two factors: the instruction and its accumulator.
_PRODUCTS = {
    ("int8", "int8"): ("tdpbssd", INT32),
    ("int8", "uint8"): ("tdpbsud", INT32),
    ("uint8", "int8"): ("tdpbusd", INT32),
    ("uint8", "uint8"): ("tdpbuud", INT32),
    ("bfloat16", "bfloat16"): ("tdpbf16ps", FLOAT32),
    ("float16", "float16"): ("tdpfp16ps", FLOAT32),
}


class TileValue(Operand):
    """The contents of a tile register."""

    __slots__ = ()
    type: Tile

    @property
    def shape(self) -> tuple[int, int]:
        return self.type.rows, self.type.cols

    def add_product(self, a: TileValue, b: TileValue) -> TileValue:
        """This tile plus `a` times `b`.

        `b` is packed as the hardware wants it: each four bytes of a row hold
        consecutive k of one column, so it has a row for every four bytes of
        a row of `a`.
        """
        if not isinstance(a, TileValue) or not isinstance(b, TileValue):
            raise InvalidTypeError(f"a tile product needs tiles, not {a!r} and {b!r}")
        name, sum_type = _PRODUCTS.get((a.dtype.name, b.dtype.name), (None, None))
        if name is None or sum_type != self.dtype:
            raise InvalidTypeError(
                f"no instruction adds the product of a {a.type} and a {b.type} to a "
                f"{self.type}: 8-bit integers sum in int32, 16-bit floats in float32"
            )
        rows, width, depth = self.type.rows, self.type.width, a.type.width
        if a.type.rows != rows:
            raise ShapeError(f"a {a.type} and a {self.type} differ in their rows")
        packed = Tile(b.dtype, depth // 4, width // b.dtype.itemsize)
        if b.type != packed:
            raise ShapeError(
                f"a {a.type} times a packed {packed} gives a {self.type}, "
                f"but the second factor is a {b.type}"
            )
        text = (
            f"call x86_amx @llvm.x86.{name}.internal(i16 {rows}, i16 {width}, "
            f"i16 {depth}, {self.ir}, {a.ir}, {b.ir})"
        )
        return self.body.emit(TileValue, self.type, text, self, a, b)

    def to_columns(self) -> Value:
        """The matrix whose columns are this tile's rows: the same bytes."""
        result = Matrix(self.dtype, self.type.cols, self.type.rows)
        text = f"call {result.ir} @llvm.x86.cast.tile.to.vector({self.ir})"
        return self.body.emit(Value, result, text, self)


def from_columns(matrix: Value) -> TileValue:
    """The tile whose rows are `matrix`'s columns."""
    if not matrix.shape:
        raise InvalidTypeError(f"a tile is made from a matrix, not a {matrix.type}")
    result = Tile(matrix.dtype, matrix.shape[1], matrix.shape[0])
    text = f"call x86_amx @llvm.x86.cast.vector.to.tile({matrix.ir})"
    return matrix.body.emit(TileValue, result, text, matrix)
