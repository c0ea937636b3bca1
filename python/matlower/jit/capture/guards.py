"""The checks that C++ makes on each call, that what was captured is unchanged.

Each guard fetches one object, from a fixed holder or from the object that an
earlier guard fetched, and checks it. The enums mirror python/dispatch/guards.h.
"""

from __future__ import annotations

import enum
from typing import Any, NamedTuple


class Fetch(enum.IntEnum):
    ARGUMENT = 0
    ATTRIBUTE = 1
    CLOSURE = 2  # The content of a function's cell.
    DICT_ITEM = 3
    ITEM = 4  # Of any mapping or sequence.
    LENGTH = 5
    KEYS = 6
    CALL = 7  # What the holder gives for the tuple of arguments that is the key.
    HOLDER = 8


class Check(enum.IntEnum):
    SAME = 0  # It is `expected`.
    ALIAS = 1  # It is what guard number `expected` fetched.
    TYPE = 2  # Its type is `expected`.
    EQUAL = 3  # It has the type and the bits of `expected`.
    OPERAND = 4  # It has the type, shape and layout of `example`: the kernel gets it.
    ABSENT = 5
    # It is a function, and `expected` is its code, its globals, whether it has defaults
    # and keyword defaults, and how many attributes it has.
    FUNCTION = 6
    # It is a nested list that `_native.pack` makes an array of, which the kernel gets.
    # `example` is such an array, and `expected` has the types of the list's levels.
    PACKED = 7


class Site(NamedTuple):
    """Where an object was found. `label` names that place, from trace to trace."""

    label: str
    fetch: Fetch
    key: Any = None
    holder: Any = None
    parent: int = -1  # The guard that fetches the holder, if that isn't fixed.


class Guard(NamedTuple):
    label: str
    fetch: Fetch
    key: Any
    holder: Any
    parent: int
    check: Check
    expected: Any
    # No earlier guard with this flag may fetch the same object.
    is_unique: bool = False
    example: Any = None

    def detached(self, start: int) -> Guard:
        """This guard of another trace, to follow `start` guards and to give no operand."""
        check, expected = self.check, self.expected
        if check in (Check.OPERAND, Check.PACKED):
            check, expected = (
                Check.TYPE,
                type(self.example) if check == Check.OPERAND else expected[0],
            )
        expected = expected + start if check == Check.ALIAS else expected
        parent = self.parent + start if self.parent >= 0 else -1
        return self._replace(
            parent=parent, check=check, expected=expected, is_unique=False, example=None
        )


class Place(NamedTuple):
    """An object that has been guarded, and whose parts can be fetched in turn."""

    label: str
    holder: Any = None
    parent: int = -1

    def site(self, fetch: Fetch, key: Any = None, label: str | None = None) -> Site:
        suffix = f".{key}" if fetch == Fetch.ATTRIBUTE else f"[{key!r}]"
        return Site(label or self.label + suffix, fetch, key, self.holder, self.parent)
