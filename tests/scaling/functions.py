"""Generates functions with any number of matrix operations, in several forms.

Each form yields lines that start from the matrices %v0 and %w, and end in %last.
"""

SIDE = 12
M = f"<{SIDE * SIDE} x float>"


def multiply(a, b):
    sides = f"i32 {SIDE}, i32 {SIDE}, i32 {SIDE}"
    return f"call fast {M} @llvm.matrix.multiply({M} {a}, {M} {b}, {sides})"


def transpose(a):
    return f"call {M} @llvm.matrix.transpose({M} {a}, i32 {SIDE}, i32 {SIDE})"


def chain(operations, step):
    for i in range(operations):
        yield f"%v{i + 1} = {step(i, f'%v{i}')}"
    yield f"%last = {transpose(f'%v{operations}')}"


def products(operations):
    return chain(operations, lambda _, v: multiply(v, "%w"))


def sums(operations):
    return chain(operations, lambda _, v: f"fadd {M} {v}, %w")


def mixed(operations):
    def step(i, v):
        return [multiply(v, "%w"), transpose(v), f"fadd {M} {v}, %w"][i % 3]

    return chain(operations, step)


def statements(operations):
    for i in range(operations // 4):
        yield f"%p{i} = getelementptr {M}, ptr %p, i64 {i}"
        yield f"%a{i} = load {M}, ptr %p{i}"
        yield f"%t{i} = {transpose(f'%a{i}')}"
        yield f"%b{i} = {multiply(f'%t{i}', '%w')}"
        yield f"store {M} %b{i}, ptr %p{i}"
    yield f"%last = {transpose('%v0')}"


def elements(operations):
    for i in range(operations):
        yield f"%i{i} = add i64 %k, {i}"
        yield f"%a{i} = load {M}, ptr %p"
        yield f"%b{i} = insertelement {M} %a{i}, float 1.0, i64 %i{i}"
        yield f"store {M} %b{i}, ptr %p"
    yield f"%last = load {M}, ptr %p"


def branches(operations):
    count = operations // 2
    yield "br label %join0\njoin0:"
    for i in range(count):
        write = f"insertelement {M} %v{i}, float 1.0, i64 %k"
        yield f"%c{i} = icmp eq i64 %k, {i}"
        yield f"br i1 %c{i}, label %then{i}, label %join{i + 1}\nthen{i}:"
        yield f"%x{i} = {write if i % 2 else transpose(f'%v{i}')}"
        yield f"br label %join{i + 1}\njoin{i + 1}:"
        yield f"%v{i + 1} = phi {M} [%v{i}, %join{i}], [%x{i}, %then{i}]"
    yield f"%last = {transpose(f'%v{count}')}"


def phis(operations):
    count = operations // 2
    yield f"%t = {transpose('%w')}\nbr label %loop\nloop:"
    for i in range(count):
        yield f"%old{i} = phi {M} [%t, %entry], [%new{(i + 1) % count}, %loop]"
    for i in range(count):
        yield f"%new{i} = fadd {M} %old{i}, %old{(i * 7 + 3) % count}"
    yield "%again = load volatile i1, ptr %q"
    yield "br i1 %again, label %loop, label %done\ndone:"
    yield f"%last = fadd {M} %new0, %v0"


def _one_loop_after_another(count, body):
    """`body(i)` yields the instructions of loop i, whose counter is %i{i}."""
    before = "entry"
    yield "br label %loop0"
    for i in range(count):
        yield f"loop{i}:\n%i{i} = phi i64 [0, %{before}], [%j{i}, %loop{i}]"
        yield from body(i)
        yield f"%j{i} = add i64 %i{i}, 1\n%more{i} = icmp ult i64 %j{i}, %k"
        yield f"br i1 %more{i}, label %loop{i}, label %loop{i + 1}"
        before = f"loop{i}"
    yield f"loop{count}:\n%last = load {M}, ptr %q"


def stacks(operations):
    """One loop after another, each of which could get a lane for each item."""
    tiny = "<4 x float>"

    def body(i):
        yield f"%from{i} = getelementptr {tiny}, ptr %q, i64 %i{i}"
        yield f"%a{i} = load {tiny}, ptr %from{i}"
        yield f"%b{i} = call {tiny} @llvm.matrix.multiply({tiny} %a{i}, {tiny} %a{i}, i32 2, i32 2, i32 2)"
        yield f"%c{i} = call float @llvm.vector.reduce.fmax({tiny} %b{i})"
        yield f"%d{i} = fdiv float 1.0, %c{i}"
        yield f"%to{i} = getelementptr float, ptr %p, i64 %i{i}"
        yield f"store float %d{i}, ptr %to{i}"

    return _one_loop_after_another(operations // 5, body)


def loops(operations):
    """One loop after another, each of which writes elements."""

    def body(i):
        yield f"%a{i} = load {M}, ptr %p"
        yield f"%b{i} = insertelement {M} %a{i}, float 1.0, i64 %i{i}"
        yield f"store {M} %b{i}, ptr %p"

    return _one_loop_after_another(operations // 3, body)


def sparse(operations):
    """Products with one matrix that is mostly zeros, as its diagonal keeps changing."""
    operand = "zeroinitializer"
    for i in range(operations // 3):
        lane = i % SIDE * (SIDE + 1)
        yield f"%e{i} = extractelement {M} %v{i}, i64 1"
        yield f"%s{i} = insertelement {M} {operand}, float %e{i}, i64 {lane}"
        yield f"%v{i + 1} = {multiply(f'%v{i}', operand := f'%s{i}')}"
    yield f"%last = {transpose(f'%v{operations // 3}')}"


def shared(operations):
    """One loop after another, each of which has a product to hoist."""

    def body(i):
        yield f"%a{i} = load {M}, ptr %q\n%b{i} = {multiply(f'%a{i}', '%w')}"
        yield f"%to{i} = getelementptr {M}, ptr %p, i64 %i{i}"
        yield f"%c{i} = load {M}, ptr %to{i}\n%d{i} = fadd {M} %c{i}, %b{i}"
        yield f"store {M} %d{i}, ptr %to{i}"

    return _one_loop_after_another(operations // 5, body)


FORMS = [products, sums, mixed, statements, elements, branches, phis, stacks, loops]
FORMS += [sparse, shared]


def module(form, operations):
    return "\n".join(
        [
            'target triple = "x86_64-pc-linux-gnu"',
            'define void @f(ptr %p, ptr %q, i64 %k) "target-cpu"="x86-64-v3" {',
            f"entry:\n%v0 = load {M}, ptr %p\n%w = load {M}, ptr %q",
            *form(operations),
            f"store {M} %last, ptr %p\nret void\n}}",
        ]
    )
