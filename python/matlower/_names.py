"""A read-only mapping whose failed look-ups say what is there."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from typing import TypeVar

from matlower.errors import UnknownNameError

_T = TypeVar("_T")
_MOST_LISTED = 12


def suggest(name: object, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the nearest one, or the choices."""
    names = list(known)
    if close := difflib.get_close_matches(str(name), names, n=1):
        return f"did you mean {close[0]!r}?"
    listed = ", ".join(names[:_MOST_LISTED]) + (
        ", ..." if len(names) > _MOST_LISTED else ""
    )
    return f"there are: {listed}" if names else "there are none"


class Names(Mapping[str, _T]):
    """Maps the names of IR functions or values, written without their @ or %."""

    def __init__(self, what: str, items: Mapping[str, _T]) -> None:
        self._what = what
        self._items = dict(items)

    def __getitem__(self, name: str) -> _T:
        if not isinstance(name, str) or name not in self._items:
            raise UnknownNameError(
                f"no {self._what} {name!r}; {suggest(name, self._items)}"
            )
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)
