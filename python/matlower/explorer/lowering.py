"""Runs the stages one at a time, and gathers what the page shows of each.

Every instruction of the source is given its number as a debug line. The stages and the back end
keep those, so a line of any later listing, a remark and a plan's entry all name their operation.
"""

import re
from collections import Counter
from collections.abc import Callable, Mapping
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
from matlower.explorer.variant import Variant
from matlower.module import Module, Remark, Stage, stage_name
from matlower.plans import Plans

Record = dict[str, Any]

# The tabs that are not a stage.
_VIEWS = {
    "ir": "The IR as it came in.",
    "shapes": "Shapes spread from the intrinsics. Select a value to see why it has its own.",
    "plan": "What is fused, which kernel and blocking each product gets, and where values live.",
    "assembly": "The machine code, after a short list of LLVM's passes.",
}
_TITLES = {
    "ir": "IR",
    "amx-types": "AMX",
    "amx-emulate": "AMX emulation",
    "emit": "Emitted IR",
}
_NOTHING_TO_DO = {
    "canonicalize": "no element of a matrix in memory is accessed, and no internal function takes one by value",
    "raise": "no loop nest of constant size would be faster as a product",
    "forward": "no matrix is stored only to be loaded again",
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
_ITEMS = re.compile(r"(\d+) items at once")

# LLVM's pass unrolls every product, and its back end takes minutes over more than this.
_MOST_PEER_MULTIPLIES = 300_000


class Lowering:
    """Runs one variant. `tabs` describes each tab, and `functions` has their content by key."""

    def __init__(self, variant: Variant, pool: LinePool) -> None:
        self._pool = pool
        self._variant = variant
        self._cpu = variant.cpu
        listing = variant.module._snapshot.listing()
        if not listing:
            raise InvalidValueError("the module defines no function to explore")
        self._listed = {function["name"]: function for function in listing}
        self.source_names = {f["name"]: f["source_name"] for f in listing}
        # Running no stage sets the CPU, and refuses a wrong one before any work.
        self._settings = variant.module._settings(self._cpu, dict(variant.options))
        self._module = variant.module._run([], self._cpu, self._settings)
        self.tabs: list[Record] = []
        self._work: list[tuple[str, Callable[[str], None]]] = []
        self._counts: Counter[str] = Counter()
        self._remarks: list[Remark] = []
        self.functions: dict[str, dict[str, Record]] = {
            name: {"ir": self._listing(name, self._listed, None)}
            for name in self._listed
        }
        self._relevant = {f["name"] for f in listing if f["relevant"]}

    def label(self) -> str:
        named = re.search(r'"target-cpu"="([^"]*)"', str(self._module))
        cpu = self._cpu or (named[1] if named else "a generic CPU")
        chosen = [name for name, wanted in self._variant.options.items() if wanted]
        return ", ".join([_native.host_cpu() if cpu == "native" else cpu, *chosen])

    def run(self) -> None:
        self._add("ir", lambda _: None)
        self._add_stages()
        self._add("assembly", self._assembly)
        for position, (key, work) in enumerate(self._work):
            try:
                work(key)
            except (CompileError, UnsupportedError) as error:
                # How far it got is what someone with an error wants to see.
                for tabs in self.functions.values():
                    tabs.update(
                        {
                            later: {"note": str(error)}
                            for later, _ in self._work[position:]
                        }
                    )
                break
        if self._relevant & self.functions.keys():
            self.functions = {
                name: tabs
                for name, tabs in self.functions.items()
                if name in self._relevant
            }

    def _add(self, name: str, work: Callable[[str], None], about: str = "") -> None:
        ours = {**{n: f"{text}." for n, text in Module.stages().items()}, **_VIEWS}
        title = name if about else _TITLES.get(name, name.capitalize())
        # A stage may run twice, and the user's may have any name.
        stem = f"own {name}" if about else name
        self._counts[stem] += 1
        key = stem if self._counts[stem] == 1 else f"{stem} {self._counts[stem]}"
        self.tabs.append({"key": key, "title": title, "about": about or ours[name]})
        self._work.append((key, work))

    def _add_stage(self, stage: Stage) -> None:
        about = ""
        if callable(stage):
            summary = (stage.__doc__ or "").strip().partition("\n")[0]
            about = summary or "A Python function."
        elif not isinstance(stage, str) or stage not in Module.stages():
            about = f"LLVM's {stage}."
        self._add(stage_name(stage), lambda key: self._stage(key, stage), about)

    def _add_stages(self) -> None:
        stages = self._variant.stages
        stages = self._settings.default_stages() if stages is None else stages
        # The assembly needs these, wherever the user's list stops.
        if "emit" not in stages:
            stages = [*stages, *["linalg"] * ("linalg" not in stages), "emit"]
        for stage in stages:
            if stage in ("transposes", "emit") and not self._counts["shapes"]:
                self._add("shapes", self._shapes)
            if stage == "emit":
                self._add("plan", self._plan)
            self._add_stage(stage)

    def _stage(self, key: str, *stages: Stage) -> None:
        before = self._listed
        for stage in stages:
            self._module = self._module._run_stage(stage, self._cpu, self._settings)
        self._remarks += self._module.remarks
        self._listed = {f["name"]: f for f in self._module._snapshot.listing()}
        self._relevant.update(n for n, f in self._listed.items() if f["relevant"])
        for name, tabs in self.functions.items():
            tab = tabs[key] = self._listing(name, self._listed, before)
            tab["remarks"] = [
                {"text": remark.message, "operation": remark.line, "kind": remark.kind}
                for remark in self._module.remarks
                if remark.function == name
            ]
            tab["idle"] = not any(change for _, _, change in tab["rows"])
            if tab["idle"]:
                why = _NOTHING_TO_DO.get(key, "the stage has nothing to do here")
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
        note = f"{counts['instructions']} instructions, {counts['matrix_operations']} matrix operations"
        return {"rows": rows, "counts": counts, "note": note}

    def _with_helpers(self, name: str, functions: Mapping[str, Record]) -> list[str]:
        """`name`, and the functions that a stage made for it, such as tile kernels."""
        if name not in functions:
            return []
        text = "\n".join(line for line, _ in functions[name]["lines"])
        made = (other for other in functions if other not in self.source_names)
        return [name, *(other for other in made if f"@{other}(" in text)]

    def _shapes(self, key: str) -> None:
        row_major = self._module.layout == "row-major"
        for function in self._module._snapshot.shapes(row_major):
            if function["name"] in self.functions:
                nodes = [
                    pictures.node(value, index)
                    for index, value in enumerate(function["values"])
                ]
                shaped = sum(bool(node["shape"]) for node in nodes)
                note = f"{shaped} shapes, {len(function['reshapes'])} reshapes"
                self.functions[function["name"]][key] = {"nodes": nodes, "note": note}

    def _plan(self, key: str) -> None:
        plans = Plans(self._module._snapshot.plans(self._settings, prepares=False)[0])
        for name, tabs in self.functions.items():
            tabs[key] = pictures.plan_tab(plans.get(name), self._stacks(name))

    def _stacks(self, name: str) -> list[Record]:
        nodes = self.functions[name].get("shapes", {}).get("nodes", ())
        shapes = {node["operation"]: node["size"] for node in nodes if node["size"]}
        return [
            pictures.stack(remark, int(width[1]), shapes.get(remark.line, (1, 1)))
            for remark in self._remarks
            if (remark.function, remark.name) == (name, "Vectorized")
            and (width := _ITEMS.search(remark.message))
        ]

    def _assembly(self, key: str) -> None:
        # The variables that plans are named from belong to scopes which have gone.
        snapshot = self._module._snapshot.run_passes(
            self._settings, "strip-nonlinetable-debuginfo"
        )
        text, rows = snapshot.assembly(self._settings, lowers=not self._variant.is_peer)
        functions = assembly.split_functions(text)
        frames = {
            remark.function: int(size[1])
            for remark in (Remark(*row) for row in rows)
            if (size := _FRAME_SIZE.match(remark.message))
        }
        for name, tabs in self.functions.items():
            parts = [
                p for p in self._with_helpers(name, self._listed) if p in functions
            ]
            if not parts:
                tabs[key] = {
                    "note": "Inlined or unused: it has no code.",
                    "idle": True,
                }
                continue
            counts = {
                what: sum(functions[part].counts[what] for part in parts)
                for what in ("instructions", "loads", "stores", "spills")
            }
            counts["stack_bytes"] = sum(frames.get(part, 0) for part in parts)
            lines = [line for part in parts for line in functions[part].lines]
            tabs[key] = {
                "rows": self._pool.rows(lines, ASSEMBLY_LEXER),
                "counts": counts,
                "note": "{instructions} instructions, {spills} spills, {stack_bytes} stack bytes".format(
                    **counts
                ),
            }


class PeerLowering(Lowering):
    """LLVM's own matrix pass and its -O2, on the same IR."""

    def label(self) -> str:
        return f"LLVM on {super().label().partition(', ')[0]}"

    def _add_stages(self) -> None:
        self._add("emit", self._lower)

    def _lower(self, key: str) -> None:
        multiplies = sum(function["multiplies"] for function in self._listed.values())
        if multiplies > _MOST_PEER_MULTIPLIES:
            raise UnsupportedError(
                f"Not run: LLVM would unroll {multiplies:,} multiplies, and take minutes."
            )
        ours = re.search(
            r"^declare .*@(matlower\.(?!poll)\w+)", str(self._module), re.M
        )
        if ours:
            raise UnsupportedError(f"LLVM has no lowering for {ours[1]}.")
        self._stage(key, "lower-matrix-intrinsics", "default<O2>")
