"""Splits the back end's assembly text into functions, and counts what is in them."""

import re
from collections import Counter
from dataclasses import dataclass, field

from matlower.explorer.listing import Line

_BEGIN = re.compile(r"(?:#|//|;) -- Begin function (.*)$")
_END = re.compile(r"(?:#|//|;) -- End function$")
_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+(\d+)")
_LABEL = re.compile(r"\.?LBB\w+:")
# The mnemonic, the operands and the comment. AArch64's immediates start with # too.
_INSTRUCTION = re.compile(r"\t((?:\{\w+\}\s)?[a-z]\S*)\s*(.*?)\s*((?:# |// |; ).*)?$")
_SPILL = re.compile(r"\d+-byte (?:Folded )?Spill")
# The back end describes shuffles and constants lane by lane.
_LANES = re.compile(r"# [xyz]mm\d")
_X86_DESTINATION = re.compile(r"\)( \{%k\d\})?$")


@dataclass
class AssemblyFunction:
    lines: list[Line]
    counts: Counter[str] = field(default_factory=Counter)


def _access(mnemonic: str, operands: str) -> str | None:
    """Whether an instruction counts among the "loads" or the "stores"."""
    if "[" in operands and mnemonic.startswith(("ld", "st")):
        return "loads" if mnemonic.startswith("ld") else "stores"
    if not re.search(r"\([%,]", operands) or mnemonic.startswith(
        ("lea", "nop", "prefetch")
    ):
        return None
    only_reads = mnemonic.startswith(("cmp", "test", "call", "jmp", "ld", "push"))
    return "stores" if _X86_DESTINATION.search(operands) and not only_reads else "loads"


def split_functions(assembly: str) -> dict[str, AssemblyFunction]:
    """Each function's instructions and branch targets, with the operations they serve."""
    functions: dict[str, AssemblyFunction] = {}
    current = None
    operation = 0
    for line in assembly.split("\n"):
        if begin := _BEGIN.search(line):
            current = functions[begin[1]] = AssemblyFunction([(f"{begin[1]}:", 0)])
            operation = 0
        elif current is None or _END.search(line):
            current = None
        elif location := _LOCATION.match(line):
            operation = int(location[1])
        elif _LABEL.match(line):
            current.lines.append((line, 0))
        elif instruction := _INSTRUCTION.match(line):
            mnemonic, operands, comment = instruction.groups("")
            shown = "" if _LANES.match(comment) else comment
            text = f"  {mnemonic.expandtabs(1):13} {operands:36} {shown}"
            current.lines.append((text.rstrip(), operation))
            current.counts["instructions"] += 1
            current.counts["spills"] += bool(_SPILL.search(comment))
            if access := _access(mnemonic, operands):
                current.counts[access] += 1
    return functions
