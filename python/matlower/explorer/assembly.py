"""Splits the back end's assembly text into functions, and counts what is in them."""

import re
from dataclasses import dataclass, field

from matlower.explorer.listing import Line

_BEGIN = re.compile(r"(?:#|//|;) -- Begin function (.*)$")
_END = re.compile(r"(?:#|//|;) -- End function$")
_LOCATION = re.compile(r"\s*\.loc\s+\d+\s+(\d+)")
_LABEL = re.compile(r"\.?LBB\w+:")
_INSTRUCTION = re.compile(r"\t[a-z{]")
_SPILL = re.compile(r"\d+-byte (?:Folded )?Spill")
# The back end describes shuffles and constants lane by lane.
_LANE_COMMENT = re.compile(r"\s+# [xyz]mm\d.*")


@dataclass
class AssemblyFunction:
    lines: list[Line] = field(default_factory=list)
    instructions: int = 0
    spills: int = 0


def split_functions(assembly: str) -> dict[str, AssemblyFunction]:
    """Keeps each function's instructions and branch targets, with the operations they serve."""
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
        elif _INSTRUCTION.match(line):
            current.lines.append((_LANE_COMMENT.sub("", line).expandtabs(4), operation))
            current.instructions += 1
            current.spills += bool(_SPILL.search(line))
    return functions
