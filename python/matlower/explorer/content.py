"""Gathers all that the page shows, for one lowering or for two side by side."""

from collections.abc import Mapping, Sequence
from typing import Any

from matlower.explorer import source
from matlower.explorer.listing import LinePool
from matlower.explorer.lowering import Lowering, PeerLowering
from matlower.explorer.variant import Variant

Record = dict[str, Any]

_SOURCE = {
    "key": "source",
    "title": "Source",
    "about": "Select a marked line to see what became of it in every other tab.",
}
_COUNTS = {
    "key": "counts",
    "title": "Counts",
    "about": "Static counts: a loop's body counts once. A dash is a figure that a stage cannot know.",
}


def _merged(first: Sequence[Record], second: Sequence[Record]) -> list[Record]:
    """The tabs of both, each in its own order."""
    tabs, position = list(first), 0
    for tab in second:
        keys = [other["key"] for other in tabs]
        if tab["key"] in keys:
            position = keys.index(tab["key"]) + 1
        else:
            tabs.insert(position, tab)
            position += 1
    return tabs


def _partners(first: Lowering, second: Lowering) -> dict[str, str]:
    """Pairs functions by name, and then the others in order."""
    shared = [name for name in first.functions if name in second.functions]
    rest = ([n for n in side.functions if n not in shared] for side in (first, second))
    return {**{name: name for name in shared}, **dict(zip(*rest))}


def _appearance(tab: Mapping[str, Any]) -> Any:
    """What a reader sees of a tab. Two modules number the same operation differently."""
    if "rows" not in tab:
        return tab
    lines = [(line, change) for line, _, change in tab["rows"]]
    return lines, tab.get("note"), [remark["text"] for remark in tab.get("remarks", ())]


def _labels(variants: Sequence[Variant], lowerings: Sequence[Lowering]) -> list[str]:
    labels = [lowering.label() for lowering in lowerings]
    names = [variant.module.name for variant in variants]
    if len(set(names)) > 1:
        return [f"{name}, {label}" for name, label in zip(names, labels)]
    if len(set(labels)) < len(labels):
        return [f"{label} ({side})" for label, side in zip(labels, ("first", "second"))]
    return labels


def gather(variants: Sequence[Variant]) -> Record:
    sources = source.Sources(dict.fromkeys(variant.module for variant in variants))
    pool = LinePool()
    lowerings = [
        (PeerLowering if variant.is_peer else Lowering)(
            variant._replace(module=sources.numbered[variant.module]), pool
        )
        for variant in variants
    ]
    labels = _labels(variants, lowerings)
    for lowering in lowerings:
        lowering.run()
        for tabs in lowering.functions.values() if sources else ():
            operations = (operation for _, operation, _ in tabs["ir"]["rows"])
            tabs["source"] = source.tab(sources, operations, pool)

    first, second = lowerings[0], lowerings[-1]
    partners = _partners(first, second)
    functions = []
    for name, ours in first.functions.items():
        theirs = second.functions[partners[name]] if name in partners else {}
        same = [
            k for k in ours if _appearance(ours[k]) == _appearance(theirs.get(k, {}))
        ]
        functions.append(
            {
                "name": first.source_names[name],
                "variants": [
                    {"label": label, "stages": stages}
                    for label, stages in zip(labels, (ours, theirs))
                ],
                "same": same if second is not first else [],
            }
        )
    return {
        **pool.tables(),
        "tabs": [
            *[_SOURCE] * bool(sources),
            *_merged(first.tabs, second.tabs),
            _COUNTS,
        ],
        "functions": functions,
        "sourceLines": sources.line_ids(),
    }
