"""The guards that a trace has made, and the stand-in of each object that it has read."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar

from matlower.jit.capture.guards import Check, Fetch, Guard, Place, Site
from matlower.jit.trace.context import current

_T = TypeVar("_T")


class Reader:
    """A subclass says what stands for each kind of object."""

    def __init__(self) -> None:
        self.guards: list[Guard] = []
        self._by_site: dict[tuple[Any, ...], Any] = {}
        self._places: dict[tuple[Any, ...], Place] = {}
        # By identity: the object, which keeps its id taken; its guard; its stand-in.
        self._by_id: dict[int, tuple[Any, int | None, Any]] = {}
        self._watched: list[tuple[str, Callable[[], list[Any]], list[Any]]] = []

    def _stand_in(self, value: Any, site: Site) -> Any:
        raise NotImplementedError

    @staticmethod
    def _key(site: Site) -> tuple[Any, ...]:
        return site.fetch, site.key, type(site.key), id(site.holder), site.parent

    def read(self, site: Site, fetch: Callable[[], Any]) -> Any:
        """What the function gets in place of the object at `site`. Its absence is guarded too."""
        key = self._key(site)
        if key not in self._by_site:
            try:
                value = fetch()
            except (AttributeError, KeyError) as error:
                self.guard(site, Check.ABSENT, None)
                self._by_site[key] = site, None, error.with_traceback(None)
            else:
                self._by_site[key] = site, self._known(value, site), None
        _, stand_in, absence = self._by_site[key]
        if absence is not None:
            raise type(absence)(*absence.args)
        return stand_in

    def _known(self, value: Any, site: Site) -> Any:
        if id(value) not in self._by_id:
            return self._stand_in(value, site)
        _, guard, stand_in = self._by_id[id(value)]
        self.guard(
            site, *((Check.SAME, value) if guard is None else (Check.ALIAS, guard))
        )
        return stand_in

    def identify(self, site: Site, value: Any, stand_in: Any) -> Any:
        """Guards which of the objects so far an argument is, and gives the stand-in for that."""
        if id(value) in self._by_id:
            return self._known(value, site)
        return self.remember(
            value, stand_in, self.guard(site, Check.TYPE, type(value), is_unique=True)
        )

    def fixed(self, value: Any, label: str) -> Any:
        """The same, for an object that nothing can replace."""
        return self.read(Site(label, Fetch.HOLDER, None, value), lambda: value)

    def guard(
        self,
        site: Site,
        check: Check,
        expected: Any,
        *,
        is_unique: bool = False,
        example: Any = None,
    ) -> int | None:
        """Returns the guard's number, or None if it could never fail."""
        if site.fetch == Fetch.HOLDER and site.parent < 0 and check == Check.SAME:
            return None
        self.guards.append(Guard(*site, check, expected, is_unique, example))
        return len(self.guards) - 1

    def place_of(self, site: Site, value: Any) -> Place:
        """Guards the type of an object that the function never gets, so as to read its parts."""
        key = self._key(site)
        if key not in self._places:
            self.guard(site, Check.TYPE, type(value))
            self._places[key] = Place(site.label, parent=len(self.guards) - 1)
        return self._places[key]

    def remember(self, value: Any, stand_in: _T, guard: int | None = None) -> _T:
        self._by_id[id(value)] = value, guard, stand_in
        current().captured[id(stand_in)] = stand_in
        return stand_in

    def original(self, stand_in: Any) -> Any:
        """The object that this stands for in every call, or None."""
        found = (
            value
            for value, guard, own in self._by_id.values()
            if own is stand_in and guard is None
        )
        return next(found, None)

    def watch(self, label: str, members: Callable[[], list[Any]]) -> None:
        """The function must not change what `members` gives."""
        self._watched.append((label, members, members()))

    def changed_labels(self) -> list[str]:
        return [
            label
            for label, members, before in self._watched
            if list(map(id, members())) != list(map(id, before))
        ]
