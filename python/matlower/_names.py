"""A read-only mapping whose failed look-ups say what is there."""

import difflib
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
    """Maps the names of IR functions or values, written without their @ or %.

    An alias, such as a demangled name, finds its item too, unless several items share it.
    """

    def __init__(
        self,
        what: str,
        items: Mapping[str, _T],
        aliases: Sequence[tuple[str, str]] = (),
    ) -> None:
        counts = Counter(alias for alias, _ in aliases)
        self._aliases = {
            alias: name
            for alias, name in aliases
            if counts[alias] == 1 and alias not in items
        }
        self._what = what
        self._items = dict(items)

    def __getitem__(self, name: str) -> _T:
        if isinstance(name, str):
            name = self._aliases.get(name, name)
        if not isinstance(name, str) or name not in self._items:
            raise UnknownNameError(
                f"no {self._what} {name!r}; {suggest(name, [*self._aliases, *self._items])}"
            )
        return self._items[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._items)

    def __len__(self) -> int:
        return len(self._items)
