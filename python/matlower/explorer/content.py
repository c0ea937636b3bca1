"""Runs the stages one at a time, and gathers what the page shows of each.

Every instruction of the source is given its number as a debug line. The stages and the back end
keep those, so a line of any later listing, a remark and a plan's entry all name their operation.
"""

import dataclasses
import re
from collections.abc import Mapping, Sequence
from typing import Any

from matlower import _native
from matlower.errors import CompileError, InvalidValueError, UnsupportedError
from matlower.explorer import assembly, pictures
from matlower.explorer.listing import (
    ASSEMBLY_LEXER,
    IR_LEXER,
    Line,
    LinePool,
    without_numbering,
)
from matlower.module import Module, Remark

Record = dict[str, Any]

# The tabs that are not a stage of the registry.
_VIEWS = {
    "source": "The IR as it came in.",
    "shapes": "Shapes spread from the intrinsics. Select a value to see why it has its own.",
    "plan": "What is fused, which kernel and blocking each product gets, and where values live.",
    "assembly": "The machine code, after a short list of LLVM's passes.",
    "counts": "Static counts: a loop's body counts once. A dash is a figure that a stage cannot know.",
}
_TITLES = {"amx-types": "AMX", "amx-emulate": "AMX emulation", "emit": "Emitted IR"}
_NOTHING_TO_DO = {
    "canonicalize": "no element of a matrix in memory is accessed, and no internal function takes one by value",
    "amx-types": "no vector is cast to or from a tile",
    "amx-emulate": "it calls no tile intrinsic",
    "transposes": "no rewrite would leave fewer transposes to carry out",
    "gather": "it has no independent scalar calls of a function such as sin",
    "hoist": "no loop repeats matrix work that could be done ahead of it",
    "stacks": "no loop over tiny matrices would gain from a lane for each item",
    "linalg": "it has no factorisation or solve",
    "emit": "it has no matrix intrinsic and no wide vector",
    "math": "it has no function such as sin or exp that may be approximated",
}
_IR_COUNTS = ("instructions", "matrix_operations", "loads", "stores", "stack_bytes")
_FRAME_SIZE = re.compile(r"(\d+) stack bytes")


class _Lowering:
    """The tabs of each function, for one CPU and set of options."""

    def __init__(
        self,
        source: Module,
        listing: Sequence[Record],
        pool: LinePool,
        variant: Mapping[str, Any],
    ) -> None:
        self._pool = pool
        self._options = dict(variant)
        self._cpu = self._options.pop("cpu")
        self._functions = {function["name"]: function for function in listing}
        self._own = set(self._functions)
        relevant = [
            name for name, function in self._functions.items() if function["relevant"]
        ]
        self.tabs: dict[str, dict[str, Record]] = {
            name: {} for name in relevant or self._functions
        }
        # Running no stage sets the CPU, and refuses a wrong one before any work.
        self._settings = source._settings(self._cpu, self._options)
        self._module = source._run([], self._cpu, self._settings)
        self.keys = ["source"]
        for name, tabs in self.tabs.items():
            tabs["source"] = self._listing(name, self._functions, None)

    def label(self) -> str:
        named = re.search(r'"target-cpu"="([^"]*)"', str(self._module))
        cpu = self._cpu or (named[1] if named else "a generic CPU")
        chosen = [name for name, wanted in self._options.items() if wanted]
        return ", ".join([_native.host_cpu() if cpu == "native" else cpu, *chosen])

    def run(self) -> None:
        steps = self._settings.default_stages()
        first_to_use_shapes = "transposes" if "transposes" in steps else "emit"
        steps.insert(steps.index(first_to_use_shapes), "shapes")
        steps.insert(steps.index("emit"), "plan")
        self.keys += [*steps, "assembly"]
        unplanned = self._module
        views = {
            "shapes": self._shapes,
            "plan": lambda: self._plan(unplanned),
            "assembly": self._assembly,
        }
        for position, key in enumerate(self.keys[1:], 1):
            try:
                views[key]() if key in views else self._stage(key)
            except (CompileError, UnsupportedError) as error:
                # How far it got is what someone with an error wants to see.
                for tabs in self.tabs.values():
                    tabs.update(
                        {later: {"note": str(error)} for later in self.keys[position:]}
                    )
                return

    def _stage(self, stage: str) -> None:
        before = self._functions
        self._module = self._module._run([stage], self._cpu, self._settings)
        self._functions = {f["name"]: f for f in self._module._snapshot.listing()}
        for name, tabs in self.tabs.items():
            tab = tabs[stage] = self._listing(name, self._functions, before)
            tab["remarks"] = [
                {"text": remark.message, "operation": remark.line, "kind": remark.kind}
                for remark in self._module.remarks
                if remark.function == name
            ]
            tab["idle"] = not any(change for _, _, change in tab["rows"])
            if tab["idle"]:
                why = _NOTHING_TO_DO.get(stage, "the stage has nothing to do here")
                tab["note"] = f"Unchanged: {why}."

    def _listing(
        self,
        name: str,
        functions: Mapping[str, Record],
        before: Mapping[str, Record] | None,
    ) -> Record:
        def lines(listed: Mapping[str, Record]) -> list[Line]:
            parts = self._with_helpers(name, listed)
            return [
                (without_numbering(text), operation)
                for part in parts
                for text, operation in listed[part]["lines"]
            ]

        parts = self._with_helpers(name, functions)
        counts = {
            key: sum(functions[part][key] for part in parts) for key in _IR_COUNTS
        }
        rows = self._pool.rows(
            lines(functions), IR_LEXER, lines(before) if before else None
        )
        note = f"{counts['instructions']} instructions, {counts['matrix_operations']} matrix intrinsics"
        return {"rows": rows, "counts": counts, "note": note}

    def _with_helpers(self, name: str, functions: Mapping[str, Record]) -> list[str]:
        """`name`, and the functions that a stage made for it, such as tile kernels."""
        if name not in functions:
            return []
        text = "\n".join(line for line, _ in functions[name]["lines"])
        made = (other for other in functions if other not in self._own)
        return [name, *(other for other in made if f"@{other}(" in text)]

    def _shapes(self) -> None:
        for function in self._module._snapshot.shapes():
            if function["name"] in self.tabs:
                nodes = [
                    pictures.node(value, index)
                    for index, value in enumerate(function["values"])
                ]
                shaped = sum(bool(node["shape"]) for node in nodes)
                note = f"{shaped} shapes, {len(function['reshapes'])} reshapes"
                self.tabs[function["name"]]["shapes"] = {"nodes": nodes, "note": note}

    def _plan(self, module: Module) -> None:
        plans = module.plan(self._cpu, **self._options)
        for name, tabs in self.tabs.items():
            idle = {"note": "Nothing to plan.", "idle": True}
            tabs["plan"] = pictures.plan_tab(plans[name]) if name in plans else idle

    def _assembly(self) -> None:
        text, rows = self._module._snapshot.assembly(self._settings)
        functions = assembly.split_functions(text)
        frames = {
            remark.function: int(size[1])
            for remark in (Remark(*row) for row in rows)
            if (size := _FRAME_SIZE.match(remark.message))
        }
        for name, tabs in self.tabs.items():
            parts = [
                p for p in self._with_helpers(name, self._functions) if p in functions
            ]
            if not parts:
                tabs["assembly"] = {
                    "note": "Inlined or unused: it has no code.",
                    "idle": True,
                }
                continue
            counts = {
                key: sum(functions[part].counts[key] for part in parts)
                for key in ("instructions", "loads", "stores", "spills")
            }
            counts["stack_bytes"] = sum(frames.get(part, 0) for part in parts)
            lines = [line for part in parts for line in functions[part].lines]
            tabs["assembly"] = {
                "rows": self._pool.rows(lines, ASSEMBLY_LEXER),
                "counts": counts,
                "note": "{instructions} instructions, {spills} spills, {stack_bytes} stack bytes".format(
                    **counts
                ),
            }


def gather(module: Module, variants: Sequence[Mapping[str, Any]]) -> Record:
    """All that the page shows, for one lowering or two. Each variant has a "cpu", and options."""
    source = dataclasses.replace(module, _snapshot=module._snapshot.numbered())
    listing = source._snapshot.listing()
    if not listing:
        raise InvalidValueError("the module defines no function to explore")
    pool = LinePool()
    lowerings = [_Lowering(source, listing, pool, variant) for variant in variants]
    labels = [lowering.label() for lowering in lowerings]
    for lowering in lowerings:
        lowering.run()

    about = {**{name: f"{text}." for name, text in Module.stages().items()}, **_VIEWS}
    keys = list(lowerings[0].keys)
    for position, key in enumerate(lowerings[-1].keys):
        if key not in keys:
            keys.insert(keys.index(lowerings[-1].keys[position - 1]) + 1, key)
    return {
        **pool.tables(),
        "tabs": [
            {
                "key": key,
                "title": _TITLES.get(key, key.capitalize()),
                "about": about[key],
            }
            for key in [*keys, "counts"]
        ],
        "functions": [
            {
                "name": name,
                "variants": [
                    {"label": label, "stages": lowering.tabs[name]}
                    for label, lowering in zip(labels, lowerings)
                ],
            }
            for name in lowerings[0].tabs
        ],
    }
