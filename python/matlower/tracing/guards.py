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
    CELL = 2
    DICT_ITEM = 3
    LIST_ITEM = 4
    LENGTH = 5
    KEYS = 6


class Check(enum.IntEnum):
    SAME = 0  # It is `expected`.
    ALIAS = 1  # It is what guard number `expected` fetched.
    TYPE = 2  # Its type is `expected`, and no earlier TYPE guard fetched it.
    EQUAL = 3  # It has the type and the bits of `expected`.
    OPERAND = 4  # It has the type, shape and layout of `expected`: the kernel gets it.
    ABSENT = 5


class Site(NamedTuple):
    """Where an object was found. `label` names that place, from trace to trace."""

    label: str
    fetch: Fetch
    key: Any = None
    holder: Any = None
    parent: int = -1  # The guard that fetches the holder, if that isn't fixed.


class Guard(NamedTuple):
    fetch: Fetch
    key: Any
    holder: Any
    parent: int
    check: Check
    expected: Any


class Place(NamedTuple):
    """An object that has been guarded, and whose parts can be fetched in turn."""

    label: str
    holder: Any = None
    parent: int = -1

    def site(self, fetch: Fetch, key: Any = None) -> Site:
        suffix = f".{key}" if fetch == Fetch.ATTRIBUTE else f"[{key!r}]"
        return Site(self.label + suffix, fetch, key, self.holder, self.parent)
