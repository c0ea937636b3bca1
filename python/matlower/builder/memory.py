"""Addresses, and the loads and stores through them."""

from __future__ import annotations

from typing import Any

import numpy.typing as npt

from matlower.builder.body import Operand
from matlower.builder.tiles import TileValue
from matlower.builder.types import BOOL, Matrix, Pointer, Scalar, Tile, spell
from matlower.builder.values import Index, Value, ValueLike, as_index, as_value, expect
from matlower.errors import InvalidTypeError, InvalidValueError


class Address(Operand):
    """A pointer. Offsets and strides count elements, and may be values."""

    __slots__ = ()
    __iter__ = None  # It has no end.

    def __add__(self, offset: Index) -> Address:
        return self._advance(spell(self.dtype), offset)

    def add_bytes(self, offset: Index) -> Address:
        return self._advance("i8", offset)

    def retyped(self, dtype: npt.DTypeLike) -> Address:
        """The same address, of other elements. It makes no instruction."""
        return Address(self.body, Pointer(dtype), self.ref, self.region)

    def __getitem__(self, offset: Index) -> Value:
        place, type_ = self + offset, Scalar(self.dtype)
        return self.body.emit(Value, type_, f"load {type_.ir}, {place.ir}", place)

    def __setitem__(self, offset: Index, element: ValueLike) -> None:
        value = expect(self.body, element, Scalar(self.dtype), f"a {self.type}")
        place = self + offset
        self.body.do(f"store {value.ir}, {place.ir}", value, place)

    def load(
        self,
        rows: int,
        cols: int,
        stride: Index | None = None,
        *,
        volatile: bool = False,
    ) -> Value:
        """Reads a matrix whose columns start `stride` elements apart."""
        type_ = Matrix(self.dtype, rows, cols)
        step = self._stride(stride, type_.rows, type_)
        text = (
            f"call {type_.ir} @llvm.matrix.column.major.load({self.ir}, {step.ir}, "
            f"i1 {str(bool(volatile)).lower()}, i32 {type_.rows}, i32 {type_.cols})"
        )
        return self.body.emit(Value, type_, text, self, step)

    def store(
        self, matrix: ValueLike, stride: Index | None = None, *, volatile: bool = False
    ) -> None:
        """Writes a matrix with its columns `stride` elements apart."""
        value = as_value(self.body, matrix, self.dtype)
        if value.dtype != self.dtype or not value.shape:
            raise InvalidTypeError(
                f"a {self.type} stores matrices of that type, not a {value.type}"
            )
        rows, cols = value.shape
        step = self._stride(stride, rows, value.type)
        text = (
            f"call void @llvm.matrix.column.major.store({value.ir}, {self.ir}, "
            f"{step.ir}, i1 {str(bool(volatile)).lower()}, i32 {rows}, i32 {cols})"
        )
        self.body.do(text, value, self, step)

    def load_address(self, offset: Index, dtype: npt.DTypeLike) -> Address:
        """Reads one of a table of pointers, as a pointer to `dtype`."""
        place = self._advance("ptr", offset)
        return self.body.emit(Address, Pointer(dtype), f"load ptr, {place.ir}", place)

    def store_address(self, offset: Index, address: Address) -> None:
        """Writes one of a table of pointers."""
        place = self._advance("ptr", offset)
        self.body.do(f"store {address.ir}, {place.ir}", address, place)

    def is_null(self) -> Value:
        return self.body.emit(Value, Scalar(BOOL), f"icmp eq {self.ir}, null", self)

    def prefetch(self) -> None:
        """Hints that this address, which need not be valid, will be read soon."""
        self.body.do(f"call void @llvm.prefetch({self.ir}, i32 0, i32 3, i32 1)", self)

    def load_tile(self, rows: int, cols: int, stride: Index | None = None) -> TileValue:
        """Reads a tile whose rows start `stride` elements apart."""
        type_ = Tile(self.dtype, rows, cols)
        step = self._tile_stride(stride, type_)
        text = (
            f"call x86_amx @llvm.x86.tileloadd64.internal(i16 {type_.rows}, "
            f"i16 {type_.width}, {self.ir}, {step.ir})"
        )
        return self.body.emit(TileValue, type_, text, self, step)

    def store_tile(self, tile: TileValue, stride: Index | None = None) -> None:
        """Writes a tile with its rows `stride` elements apart."""
        if not isinstance(tile, TileValue) or tile.dtype != self.dtype:
            raise InvalidTypeError(
                f"a {self.type} stores tiles of that type, not {tile}"
            )
        step = self._tile_stride(stride, tile.type)
        text = (
            f"call void @llvm.x86.tilestored64.internal(i16 {tile.type.rows}, "
            f"i16 {tile.type.width}, {self.ir}, {step.ir}, {tile.ir})"
        )
        self.body.do(text, self, step, tile)

    def _advance(self, unit: str, offset: Index) -> Address:
        count = as_index(self.body, offset)
        if count.ref == "0":
            return self
        text = f"getelementptr {unit}, {self.ir}, {count.ir}"
        return self.body.emit(Address, Pointer(self.dtype), text, self, count)

    def _stride(self, stride: Index | None, least: int, type_: Any) -> Value:
        step = as_index(self.body, least if stride is None else stride)
        if step.is_constant and int(step.ref) < least:
            raise InvalidValueError(
                f"a stride of {step.ref} is less than the {least} rows of a {type_}"
            )
        return step

    def _tile_stride(self, stride: Index | None, type_: Tile) -> Value:
        step = as_index(self.body, type_.cols if stride is None else stride)
        if not step.is_constant:
            return step * self.dtype.itemsize
        return as_index(self.body, int(step.ref) * self.dtype.itemsize)
