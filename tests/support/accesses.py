"""Makes a module report its memory accesses as it runs."""

import re

_VOLATILE = re.compile(
    r"^.*\b(?:load|store) volatile (?:<(\d+) x )?(\w+)>?.*, (ptr [%@][\w.]+), align.*$",
    re.MULTILINE,
)
_ALIGNED = re.compile(
    r"^  (?:\S+ = )?(?:load|store) .*, (ptr [%@][\w.]+), align (\d+).*$", re.MULTILINE
)
_FUNCTION = re.compile(r"^define .*?^}", re.MULTILINE | re.DOTALL)
_SOFT_ARITHMETIC = re.compile(r"= f(?:add|sub|mul|div)[a-z ]* <\d+ x (?:bfloat|half)>")
_BITS = {"half": 16, "bfloat": 16, "float": 32, "double": 64, "x86_fp80": 80}


def report_volatile_accesses(ir):
    """Puts a call of `void touch(void* address, uint64_t bytes)` before each."""

    def instrument(access):
        lanes, element, pointer = access.groups()
        bits = int(lanes or 1) * (_BITS.get(element) or int(element[1:]))
        return f"  call void @touch({pointer}, i64 {(bits + 7) // 8})\n{access[0]}"

    if " volatile " not in ir:
        return ir
    return _VOLATILE.sub(instrument, ir) + "\ndeclare void @touch(ptr, i64)\n"


def report_alignments(ir):
    """Puts a call of `void claim(void* address, uint64_t alignment)` before each access."""

    def instrument(function):
        # That is a library call for each lane. With more calls among those, LLVM's
        # scheduler can take a minute.
        if _SOFT_ARITHMETIC.search(function[0]):
            return function[0]
        return _ALIGNED.sub(r"  call void @claim(\1, i64 \2)\n\g<0>", function[0])

    return _FUNCTION.sub(instrument, ir) + "\ndeclare void @claim(ptr, i64)\n"
