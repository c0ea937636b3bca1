"""A scatter plot on logarithmic axes, as SVG that takes its text's colour from the page."""

import math
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT = 560, 360
_LEFT, _RIGHT, _TOP, _BOTTOM = 64, 20, 30, 46
_TICKS = 5
# These can be told apart on light and on dark.
_COLOURS = ("#3b82dc", "#e07b28", "#1a9696", "#b05cd0", "#d0506a", "#7f9a24")


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    tooltip: str
    is_filled: bool
    is_ringed: bool
    series: Hashable


class _Axis:
    def __init__(self, values: Sequence[float], start: int, end: int) -> None:
        low, high = math.log(min(values, default=1)), math.log(max(values, default=1))
        margin = max(high - low, 0.5) / 12
        self._low, self._span = low - margin, high - low + 2 * margin
        self._start, self._length = start, end - start

    def place(self, value: float) -> float:
        fraction = (math.log(value) - self._low) / self._span
        return round(self._start + self._length * fraction, 1)

    def ticks(self) -> list[float]:
        steps = ((tick + 0.5) / _TICKS for tick in range(_TICKS))
        return [float(f"{math.exp(self._low + s * self._span):.3g}") for s in steps]


def _text(x: float, y: float, text: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" {more}>{escape(text)}</text>'


def svg(points: Sequence[Point], *, x_label: str, y_label: str, legend: str) -> str:
    right, bottom = _WIDTH - _RIGHT, _HEIGHT - _BOTTOM
    across = _Axis([point.x for point in points], _LEFT, right)
    up = _Axis([point.y for point in points], bottom, _TOP)
    grid = [f"M{across.place(tick)} {_TOP}V{bottom}" for tick in across.ticks()]
    grid += [f"M{_LEFT} {up.place(tick)}H{right}" for tick in up.ticks()]
    parts = [
        f'<path d="{"".join(grid)}" stroke="currentColor" opacity="0.15"/>',
        f'<path d="M{_LEFT} {_TOP}V{bottom}H{right}" stroke="currentColor" fill="none"/>',
        *(_text(across.place(t), bottom + 16, f"{t:g}") for t in across.ticks()),
        *(_text(_LEFT - 6, up.place(t) + 4, f"{t:g}", "end") for t in up.ticks()),
        _text((_LEFT + right) / 2, _HEIGHT - 8, x_label),
        _text(-(_TOP + bottom) / 2, 14, y_label, more='transform="rotate(-90)"'),
        _text(_LEFT, 16, legend, "start"),
    ]
    series = list(dict.fromkeys(point.series for point in points))
    for point in points:
        colour = _COLOURS[series.index(point.series) % len(_COLOURS)]
        circle = f'<circle cx="{across.place(point.x)}" cy="{up.place(point.y)}" stroke="{colour}"'
        if point.is_ringed:
            parts.append(f'{circle} r="8" fill="none"/>')
        parts.append(
            f'{circle} r="4" fill="{colour}" fill-opacity="{int(point.is_filled)}">'
            f"<title>{escape(point.tooltip)}</title></circle>"
        )
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{_WIDTH}" height="{_HEIGHT}" '
        f'font-family="sans-serif" font-size="12" fill="currentColor">{"".join(parts)}</svg>'
    )
