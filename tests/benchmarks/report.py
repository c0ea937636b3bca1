"""Writes the measured rows as Markdown tables and as a plot."""

import statistics

from matplotlib.figure import Figure

from tests.benchmarks.results import OURS


def _duration(nanoseconds):
    for unit, size in ("s", 1e9), ("ms", 1e6), ("µs", 1e3), ("ns", 1):
        if nanoseconds >= 0.9995 * size or size == 1:
            return f"{nanoseconds / size:.3g} {unit}"


def _table(head, lines):
    return "".join(
        f"| {' | '.join(line)} |\n" for line in [head, ["---"] * len(head), *lines]
    )


def case_cells(case):
    """Returns the case's line of a table, by column."""
    cells = {"case": case.label} | {
        name: _duration(ns) for name, ns in case.times.items()
    }
    if len(case.times) > 1:
        cells["speed-up"] = f"{case.speed_up:.2f}"
    if case.at_peak:
        cells["of peak"] = f"{case.of_peak:.0%}"
    if case.streaming:
        cells["streaming add"] = _duration(case.streaming)
    return cells


def summary(rows):
    lines = [
        [f"`{row.name}`", row.work, row.beside, row.target]
        + [
            f"{row.geomean:.2f}",
            f"{statistics.median(row.ratios):.2f}",
            f"{min(row.ratios):.2f}",
            "met" if row.met else "**missed**",
        ]
        for row in rows
    ]
    head = ["row", "work", "beside", "target", "geomean", "median", "worst", ""]
    return _table(head, lines)


def details(row):
    lines = [case_cells(case) for case in row.cases]
    head = list(max(lines, key=len))
    cells = [[line.get(column, "") for column in head] for line in lines]
    return f"## {row.name}: {row.work}\n\n{_table(head, cells)}"


def plot(rows, title, path):
    figure = Figure(figsize=(9, 1.4 + 0.36 * len(rows)), layout="constrained")
    axes = figure.subplots()
    for y, row in enumerate(rows):
        marks = [
            (row.ratios, "a case", {"marker": "o", "color": "#4477aa", "alpha": 0.45}),
            ([row.geomean], "geomean", {"marker": "D", "color": "#222222"}),
        ]
        for ratios, label, style in marks:
            axes.scatter(
                ratios, [y] * len(ratios), label=label if y == 0 else None, **style
            )
    axes.set_yticks(
        range(len(rows)), [f"{row.name}, beside {row.beside}" for row in rows]
    )
    axes.set_xscale("log", base=2)
    axes.xaxis.set_major_formatter(lambda ratio, _: f"{ratio:g}x")
    axes.axvline(1, color="#888888", linewidth=1, zorder=0)
    axes.set(
        xlabel=f"the other's time / {OURS}'s (further right is faster)", title=title
    )
    axes.invert_yaxis()
    axes.grid(color="#eeeeee")
    axes.set_axisbelow(True)
    figure.legend(loc="outside lower center", ncols=2, frameon=False)
    figure.savefig(path, dpi=110)
