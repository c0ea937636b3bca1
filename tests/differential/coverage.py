"""Counts the programs that have each feature, and those that reach each kernel."""

import re
import textwrap
from collections import Counter, defaultdict

from tests.differential import control
from tests.differential import operations as op
from tests.differential import statements as st
from tests.differential.program import Parameter
from tests.differential.values import FLAGS

_REMARK = re.compile(
    r"^Pass: +(\S+)\nName: +(\w+)\n.*?^Function: +(kernel\d+)(.*?)^\.\.\.$", re.M | re.S
)
_METHOD = re.compile(r"Method: +'?([^'\n]*)")
_HEAP_USER = re.compile(r"@(kernel\d+)\(.*\n(?:[^}\n].*\n|\n)*?.*@malloc\(")
_SIZE_LIMITS = (4, 8, 16, 32, 64, 128, 256)


class Coverage:
    def __init__(self):
        self.counts = defaultdict(Counter)
        self.flag_sets = set()

    def add_tile_programs(self, way, count):
        self.counts["language"]["tiles"] += count
        self.counts["tile pipeline"][way] += count

    def add(self, images, setting, lowered, remarks):
        reached = _kernels_reached(remarks)
        on_heap = set(_HEAP_USER.findall(lowered)) if "@malloc" in lowered else ()
        for image in images:
            program = image.program
            features = {
                *_setting_features(setting),
                *_features(program.body, None),
                *reached[program.name],
                *(("data", buffer.style) for buffer in program.buffers),
                ("theme", program.theme),
            }
            heap = ", with slots on the heap" * (program.name in on_heap)
            features |= {("exception", u + heap) for u in image.machine.unwindings}
            if heap:
                features.add(("memory", "slots on the heap"))
            pointers = [p.buffer for p in program.parameters if p.buffer]
            if len(pointers) > len(program.buffers):
                features.add(("memory", "pointers into one buffer"))
            for group, name in features:
                self.counts[group][name] += 1
            if not setting.in_c:
                self.flag_sets |= program.flags

    def __str__(self):
        lines = [
            f"{group}: " + "; ".join(f"{name} {n}" for name, n in counts.most_common())
            for group, counts in sorted(self.counts.items())
        ]
        lines.append(
            f"subsets of fast-math flags: {len(self.flag_sets)} of {2 ** len(FLAGS)}"
        )
        return "\n".join(
            textwrap.fill(line, 100, subsequent_indent="    ", break_on_hyphens=False)
            for line in lines
        )


def _setting_features(setting):
    yield "language", setting.language
    yield "CPU", setting.cpu.name
    yield "pipeline", setting.pipeline
    yield "back end", setting.codegen
    if setting.repeats:
        yield "checks", "lowered twice"
    if setting.checks_alignment:
        yield "checks", "alignments"
    if setting.sanitized:
        yield "CPU under AddressSanitizer", setting.cpu.name


def _kernels_reached(remarks):
    """Returns, by program, the plugin's remarks and its products' methods."""
    reached = defaultdict(set)
    for stage, name, program, arguments in _REMARK.findall(remarks):
        reached[program].add((f"remarks of {stage}", name))
        if name == "Product":
            for phrase in re.split("[,;] ", _METHOD.search(arguments)[1]):
                if not re.search(r"\dx\d|deep", phrase):
                    phrase = re.sub(r"\d+ nonzeros", "nonzeros", phrase)
                    reached[program].add(("product kernel", phrase))
    return reached


def _features(nodes, loop):
    """Yields (group, name) for statements and expressions, which are inside `loop`."""
    for node in nodes:
        if not isinstance(node, op.Expression):
            yield "statement", type(node).__name__
        elif node.lanes:
            yield "element", node.element.name
        match node:
            case op.Operation(kind=(name, *_), operands=operands):
                yield "operation", name.removeprefix("llvm.")
                if name == "multiply":
                    yield from (("product", x) for x in _product_features(node, loop))
                yield from _features(operands, loop)
            case op.Outlined(operation=operation):
                yield "operation", "call by value"
                yield from _features([operation], loop)
            case st.Load(place=place):
                yield from _place_features(place)
            case st.Store(place, value):
                yield from _place_features(place)
                yield from _features([value], loop)
            case st.Assign(value=value):
                yield from _features([value], loop)
            case control.Loop(body=body):
                if loop:
                    yield "statement", "nested Loop"
                yield from _features(body, node)
            case control.Switch(arms=arms, dead=dead):
                if dead:
                    yield "statement", "unreachable block"
                for arm in arms:
                    yield from _features(arm, loop)
            case control.Try(body=body, handler=handler):
                yield from _features(body + handler, loop)


def _place_features(place):
    if place.volatile:
        yield "memory", "volatile"
    if place.pointer.buffer.misaligned:
        yield "memory", "misaligned"
    if isinstance(place.stride, Parameter):
        yield "memory", "run-time stride"
    if getattr(place.stride, "value", place.stride or 0) > place.rows:
        yield "memory", "gaps between columns"


def _product_features(product, loop):
    _, m, k, n = product.kind
    limit = next((limit for limit in _SIZE_LIMITS if max(m, k, n) <= limit), None)
    yield f"sides up to {limit}" if limit else "larger sides"
    kinds = [getattr(x, "kind", [None])[0] for x in product.operands]
    if min(m, n) <= 4 and k > 16:
        a, b = ("^T" * (kind == "transpose") for kind in kinds)
        yield f"thin A{a} B{b}"
    for operand, kind in zip(product.operands, kinds):
        if kind in ("sext", "zext", "fpext"):
            operand = operand.operands[0]
            yield f"widened from {operand.element.name}"
        if isinstance(operand, op.Literal):
            yield f"constant {operand.element.name} operand"
        if isinstance(operand, op.Table):
            yield "operand in a constant global"
        if loop and isinstance(operand, st.Load) and operand.place.loop is not loop:
            yield "operand at one address throughout a loop"
