"""Measurements, and the targets that they are held to."""

import statistics
from dataclasses import dataclass, field

OURS = "matlower"


@dataclass
class Case:
    label: str
    # Nanoseconds by contender, OURS among them.
    times: dict
    # The time at the measured peak, where arithmetic is the limit.
    at_peak: float | None = None
    # The time to stream the operands, where memory may be.
    streaming: float | None = None

    @property
    def best_peer(self):
        return min((name for name in self.times if name != OURS), key=self.times.get)

    @property
    def speed_up(self):
        return self.times[self.best_peer] / self.times[OURS]

    @property
    def of_peak(self):
        return self.at_peak and self.at_peak / self.times[OURS]


@dataclass
class Row:
    name: str
    work: str
    beside: str
    geomean_target: float = 0
    worst_target: float = 0
    cases: list = field(default_factory=list)

    @property
    def ratios(self):
        if self.beside == "measured peak":
            return [case.of_peak for case in self.cases]
        return [case.speed_up for case in self.cases]

    @property
    def geomean(self):
        return statistics.geometric_mean(self.ratios)

    @property
    def target(self):
        parts = [f"geomean {self.geomean_target:.3g}"] * bool(self.geomean_target)
        parts += [f"each {self.worst_target:.3g}"] * bool(self.worst_target)
        streams = any(case.streaming for case in self.cases)
        return ", ".join(parts) + ", or within 20% of a streaming add" * streams

    @property
    def met(self):
        return self.geomean >= self.geomean_target and all(
            ratio >= self.worst_target
            or case.times[OURS] <= 1.2 * (case.streaming or 0)
            for ratio, case in zip(self.ratios, self.cases)
        )
