"""The random choices that make a program, in a form that can be shrunk."""

import hashlib
from dataclasses import dataclass, field


@dataclass
class Choices:
    """A tree of choices, each a function of the seed and its path alone.

    Overriding one therefore leaves all others as they were. The generator lists the
    simplest option first, so to shrink a program is to override choices with less.
    """

    seed: int
    overrides: dict = field(default_factory=dict)
    made: dict = field(default_factory=dict)
    path: str = ""

    def __truediv__(self, name):
        return Choices(self.seed, self.overrides, self.made, f"{self.path}/{name}")

    def noise(self, name):
        """Returns 64 bits that shrinking leaves alone."""
        key = f"{self.seed}{self.path}/{name}".encode()
        return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest(), "little")

    def below(self, name, limit):
        return self._record(name, self.noise(name) % limit, limit)

    def pick(self, name, options):
        return options[self.below(name, len(options))]

    def chance(self, name, percent):
        return bool(self._record(name, int(self.noise(name) % 100 < percent), 2))

    def weighted(self, name, weights):
        """Returns a key of `weights`; the first is the simplest."""
        options = [option for option, weight in weights.items() if weight]
        ticket, index = self.noise(name) % sum(weights.values()), 0
        while (ticket := ticket - weights[options[index]]) >= 0:
            index += 1
        return options[self._record(name, index, len(options))]

    def _record(self, name, value, limit):
        path = f"{self.path}/{name}"
        self.made[path] = min(self.overrides.get(path, value), limit - 1)
        return self.made[path]
