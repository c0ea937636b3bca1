"""The CPUs that programs are lowered for, and how to run the result on this one."""

import re
from dataclasses import dataclass

from tests.support.tools import host_features, opt


@dataclass(frozen=True)
class Cpu:
    name: str
    architecture: str
    # What the host needs to run its code as it is.
    needs: str = ""
    has_bfloat_dots: bool = False

    @property
    def triple(self):
        return f"{self.architecture}-unknown-linux-gnu"


CPUS = [
    Cpu("x86-64", "x86_64"),
    Cpu("x86-64-v2", "x86_64", "sse4_2"),
    Cpu("sandybridge", "x86_64", "avx"),
    Cpu("x86-64-v3", "x86_64", "avx2 fma"),
    Cpu("znver1", "x86_64", "avx2 fma sse4a"),
    Cpu("alderlake", "x86_64", "avx_vnni gfni"),
    Cpu("x86-64-v4", "x86_64", "avx512vl avx512bw"),
    Cpu("znver4", "x86_64", "avx512_bf16 sse4a", has_bfloat_dots=True),
    Cpu("znver5", "x86_64", "avx512_bf16 sse4a avx_vnni", has_bfloat_dots=True),
    Cpu("sapphirerapids", "x86_64", "never", has_bfloat_dots=True),
    Cpu("cortex-a53", "aarch64"),
    Cpu("neoverse-n2", "aarch64", has_bfloat_dots=True),
]

_DOT_PRODUCT = re.compile(
    r"^declare <(\d+) x (\w+)> @llvm\.x86\.([\w.]*(?:vpdp|dpbf16|pmadd)[\w.]*)\((.*?)\).*$",
    re.MULTILINE,
)
_PERMUTE = re.compile(
    r"^declare <(\d+) x (\w+)> @llvm\.x86\.(\w+\.(?:permps|permvar|vpermi2var)[\w.]*)\((.*?)\).*$",
    re.MULTILINE,
)


def for_host(ir, cpu, emulate_tiles=True):
    """Returns `ir`, which was lowered for `cpu`, in a form that this machine can run.

    The blocking and vector widths stay those of `cpu`; the back end splits the vectors.
    """
    features = host_features()
    # That extension's conversion to bfloat flushes denormals, as the reference does not.
    flushes = "avx512_bf16" in cpu.needs and "bfloat" in ir
    if set(cpu.needs.split()) <= features and not flushes:
        return ir
    if emulate_tiles and ("x86_amx" in ir or "@llvm.x86.ldtilecfg" in ir):
        ir = opt(ir, "matlower-amx-emulate")
    host = "x86-64-v3" if "avx2" in features else "x86-64"
    for pattern, stand_in in (_DOT_PRODUCT, _stand_in), (_PERMUTE, _permute_stand_in):
        for declaration in list(pattern.finditer(ir)):
            ir = ir.replace(declaration[0], stand_in(declaration, host))
            ir = ir.replace(f"@llvm.x86.{declaration[3]}(", f"@{declaration[3]}(")
    ir = re.sub(r'"target-features"="[^"]*"', "", ir)
    return ir.replace(f'"target-cpu"="{cpu.name}"', f'"target-cpu"="{host}"')


def _stand_in(declaration, host):
    """Defines an x86 dot product: each lane adds the products of its 2 or 4 pairs."""
    lanes, element, name = int(declaration[1]), declaration[2], declaration[3]
    types = re.findall(r"<\d+ x \w+>", declaration[4])
    result = f"<{lanes} x {element}>"
    if "dpbf16" in name:
        group, narrow, casts, add = 2, "bfloat", ["fpext", "fpext"], "fadd"
    elif "pmadd.wd" in name or "pmaddw.d" in name:
        group, narrow, casts, add = 2, "i16", ["sext", "sext"], "add"
    else:
        width, *signs = re.search(r"vpdp([bw])([su])([su])d\b", name).groups()
        group, narrow = (4, "i8") if width == "b" else (2, "i16")
        casts, add = ["sext" if sign == "s" else "zext" for sign in signs], "add"
    packed, wide = f"<{lanes * group} x {narrow}>", f"<{lanes * group} x {element}>"

    names = ["%sum0", "%a", "%b"][-len(types) :]
    body = [] if len(types) == 3 else [f"%sum0 = freeze {result} zeroinitializer"]
    for operand, given, cast in zip("ab", types[-2:], casts):
        body.append(f"%{operand}.packed = bitcast {given} %{operand} to {packed}")
        body.append(f"%{operand}.wide = {cast} {packed} %{operand}.packed to {wide}")
    body.append(f"%terms = {add.replace('add', 'mul')} {wide} %a.wide, %b.wide")
    for i in range(group):
        mask = ", ".join(f"i32 {lane * group + group - 1 - i}" for lane in range(lanes))
        body.append(
            f"%t{i} = shufflevector {wide} %terms, {wide} poison, <{lanes} x i32> <{mask}>"
        )
        body.append(f"%sum{i + 1} = {add} {result} %sum{i}, %t{i}")
    parameters = ", ".join(f"{given} {operand}" for given, operand in zip(types, names))
    head = f'define internal {result} @{name}({parameters}) "target-cpu"="{host}" {{'
    return "\n  ".join([head, *body, f"ret {result} %sum{group}"]) + "\n}"


def _permute_stand_in(declaration, host):
    """Defines an x86 permute of one register or two, by the low bits of each index."""
    lanes, element, name = int(declaration[1]), declaration[2], declaration[3]
    types = re.findall(r"<\d+ x \w+>", declaration[4])
    vector, integer = types[0], types[1].split()[-1][:-1]
    size = lanes * (len(types) - 1)
    second = "%b" if len(types) == 3 else "poison"
    mask = ", ".join(f"i32 {lane}" for lane in range(size))
    body = [
        f"%all = shufflevector {vector} %a, {vector} {second}, <{size} x i32> <{mask}>",
        f"%r0 = freeze {vector} poison",
    ]
    for i in range(lanes):
        body.append(f"%i{i} = extractelement {types[1]} %indices, i32 {i}")
        body.append(f"%j{i} = and {integer} %i{i}, {size - 1}")
        body.append(
            f"%e{i} = extractelement <{size} x {element}> %all, {integer} %j{i}"
        )
        body.append(
            f"%r{i + 1} = insertelement {vector} %r{i}, {element} %e{i}, i32 {i}"
        )
    parameters = ", ".join(map(" ".join, zip(types, ["%a", "%indices", "%b"])))
    head = f'define internal {vector} @{name}({parameters}) "target-cpu"="{host}" {{'
    return "\n  ".join([head, *body, f"ret {vector} %r{lanes}"]) + "\n}"
