"""np.einsum, as products from left to right."""

from __future__ import annotations

import re
from typing import Any

import numpy as np

from matlower.errors import InvalidValueError, ShapeError
from matlower.tracing.array import Array, as_array, handles, sources_of
from matlower.tracing.casts import convert
from matlower.tracing.context import refuse
from matlower.tracing.elementwise import stand_in


def _parse(subscripts: Any, arrays: list[Array]) -> tuple[list[str], str]:
    text = subscripts.replace(" ", "") if isinstance(subscripts, str) else ""
    if not re.fullmatch(r"[a-zA-Z,]+(->[a-zA-Z]*)?", text):
        refuse(
            "np.einsum is supported with a string of letters, without `...`",
            sources_of(arrays),
        )
    left, arrow, result = text.partition("->")
    terms = left.split(",")
    if not arrow:
        result = "".join(sorted(c for c in left if c != "," and left.count(c) == 1))
    if len(set(result)) != len(result) or not set(result) <= set(left):
        raise InvalidValueError(
            f"{subscripts!r} has a result that its terms cannot give"
        )
    sizes: dict[str, int] = {}
    if list(map(len, terms)) != [array.ndim for array in arrays] or any(
        sizes.setdefault(letter, extent) != extent
        for term, array in zip(terms, arrays, strict=True)
        for letter, extent in zip(term, array.shape, strict=True)
    ):
        shapes = " and ".join(str(array.shape) for array in arrays)
        raise ShapeError(f"{subscripts!r} does not fit shapes {shapes}")
    return terms, result


def _narrow(array: Any, term: str, needed: str) -> tuple[Any, str]:
    """Takes the diagonals of repeated letters, and sums over those not needed."""
    for letter in dict.fromkeys(term):
        while term.count(letter) > 1:
            first, last = term.index(letter), term.rindex(letter)
            array = np.diagonal(array, 0, first, last)
            term = term[:first] + term[first + 1 : last] + term[last + 1 :] + letter
    gone = tuple(axis for axis, letter in enumerate(term) if letter not in needed)
    kept = "".join(letter for letter in term if letter in needed)
    return (np.sum(array, gone, array.dtype) if gone else array), kept


def _spread(array: Any, term: str, letters: str) -> Any:
    """`array` with an axis for each of `letters`, in their order."""
    ordered = np.transpose(array, [term.index(c) for c in letters if c in term])
    return ordered[tuple(slice(None) if c in term else None for c in letters)]


@handles(np.einsum)
def _einsum(subscripts: Any, *operands: Any, optimize: Any = False) -> Any:
    arrays = [as_array(operand) for operand in operands]
    terms, wanted = _parse(subscripts, arrays)
    dtype = np.result_type(*map(stand_in, arrays))
    result, own = _narrow(
        convert(arrays[0], dtype), terms[0], wanted + "".join(terms[1:])
    )
    for i in range(1, len(terms)):
        needed = wanted + "".join(terms[i + 1 :])
        other, term = _narrow(convert(arrays[i], dtype), terms[i], needed + own)
        shared = [letter for letter in own if letter in term]
        letters = "".join(dict.fromkeys(own + term))
        if shared and not set(shared) & set(needed):
            axes = [own.index(c) for c in shared], [term.index(c) for c in shared]
            result = np.tensordot(result, other, axes)
            own = "".join(letter for letter in letters if letter not in shared)
        else:
            products = _spread(result, own, letters) * _spread(other, term, letters)
            result, own = _narrow(products, letters, needed)
    return _spread(result, own, wanted)
