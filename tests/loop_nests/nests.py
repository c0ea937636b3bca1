"""Writes loop nests in C: products in many styles, and near misses."""

import random
from dataclasses import dataclass

PAGE = 4096
# Each type's size, and its number in driver.c.
TYPES = {
    "float": (4, 0),
    "double": (8, 1),
    "uint32_t": (4, 2),
    "int16_t": (2, 3),
    "int8_t": (1, 4),
    "uint8_t": (1, 5),
}
ARRAYS = 4


@dataclass
class Matrix:
    """Element (r, c) of batch t is `start + r * row + c * col + t * batch`."""

    name: str
    start: int
    row: int
    col: int
    batch: int = 0
    shift: str = ""

    def __call__(self, r, c):
        steps = ((r, self.row), (c, self.col), ("t", self.batch))
        terms = [f"({index}) * {step}" for index, step in steps if step]
        return f"{self.name}[{' + '.join([f'{self.start}{self.shift}', *terms])}]"


class Nest:
    """One function, on one line, with up to four arrays."""

    def __init__(self, seed):
        self.name = f"nest{seed}"
        self.random = random.Random(seed)
        self.sum_type = self.pick("float", "double", "double", "uint32_t")
        self.is_real = self.sum_type != "uint32_t"
        self.index_type = self.pick("int", "int", "long", "unsigned", "size_t")
        self.is_restrict = self.chance(0.25)
        self.batches = self.pick(1, 1, 1, 1, 2, 3)
        self.arrays = []
        self.helper = ""
        self.m, self.k, self.n = self.size(), self.size(), self.size()
        if self.chance(0.25):
            self.n, self.m, self.k = 1, self.m + 8, self.k + 8
        self.kind = self.pick(*KINDS)
        body = self.kind(self)
        if self.batches > 1:
            body = self.loop("t", self.batches, body)
        else:
            body = f"const int t = 0; {body}"
        self.arrays += [("float", 1)] * (ARRAYS - len(self.arrays))
        qualifier = "restrict " * self.is_restrict
        parameters = "".join(
            f"{element} *{qualifier}p{number}, "
            for number, (element, _) in enumerate(self.arrays)
        )
        self.text = (
            f"{self.helper} static double {self.name}({parameters}double given, int zero)"
            f" {{ typedef {self.sum_type} T; T scale = (T)given, last = 0; {body}"
            " return last; }"
        )

    def row_of_table(self):
        arrays = ", ".join(f"{{{TYPES[kind][1]}, {n}}}" for kind, n in self.arrays)
        return f'{{"{self.name}", {self.name}, {int(self.is_restrict)}, {{{arrays}}}}},'

    def pick(self, *choices):
        return self.random.choice(choices)

    def chance(self, probability):
        return self.random.random() < probability

    def size(self):
        most = self.pick(8, 13, 13, 20, 20, 20, 50)
        return self.random.randint(most // 3 if self.chance(0.9) else 1, most)

    def matrix(self, rows, cols, element=None, plain=False):
        element = element or self.sum_type
        by_rows = self.chance(0.6)
        inner, outer = (cols, rows) if by_rows else (rows, cols)
        step = 1 if plain or self.chance(0.95) else 2
        stride = inner * step + (0 if plain else self.pick(0, 0, 0, 0, 1, 3))
        # A page that the source never touches then lies in each gap.
        if not plain and outer <= 20 and self.chance(0.1):
            stride = 2 * PAGE // TYPES[element][0]
        span = (inner - 1) * step + (outer - 1) * stride + 1
        row, col = (stride, step) if by_rows else (step, stride)
        matrix = Matrix(f"p{len(self.arrays)}", 0, row, col)
        if not plain and self.chance(0.04):
            matrix.start, matrix.row = (rows - 1) * row, -row
        if self.batches > 1 and self.chance(0.7):
            matrix.batch = self.pick(span, span, span + 2, 1)
        if self.chance(0.1):
            matrix.shift = " + zero"
        if matrix.row < 0 and self.index_type == "unsigned":
            self.index_type = "int"
        self.arrays.append((element, span + matrix.batch * (self.batches - 1)))
        return matrix

    def operands(self):
        """Returns the result and the two factors."""
        narrow = ("int8_t", "int8_t", "uint8_t", "int16_t", "uint32_t")
        left, right = (None if self.is_real else self.pick(*narrow) for _ in range(2))
        if self.sum_type == "double" and self.chance(0.05):
            left = right = "float"
        m, k, n = self.m, self.k, self.n
        return self.matrix(m, n), self.matrix(m, k, left), self.matrix(k, n, right)

    def loop(self, i, count, body):
        kind = self.index_type
        style = self.random.random()
        if style < 0.05:
            return f"for ({kind} {i} = {count}; {i}-- > 0;) {{ {body} }}"
        if style < 0.15:
            return f"{{ {kind} {i} = 0; do {{ {body} }} while (++{i} != {count}); }}"
        return f"for ({kind} {i} = 0; {i} < {count}; {i}++) {{ {body} }}"

    def loops(self, body, **counts):
        """Nests the loops in any order."""
        for index in self.random.sample(list(counts), len(counts)):
            body = self.loop(index, counts[index], body)
        return body

    def update(self, total, a, b):
        forms = ["{s} += {a} * {b};"] * 8 + [
            "{s} -= {a} * {b};",
            "{s} = {b} * {a} + {s};",
            "{s} += scale * {a} * {b};",
            "{s} += {a} * ({b} * scale);",
            "{s} += {a} * {b} * scale;",
            "{s} += -{a} * {b};",
            "{s} += ({a} + 3) * {b};",
            "{{ T term = {a} * {b}; {s} += term; }}",
        ]
        return self.pick(*forms).format(s=total, a=a, b=b)

    def start(self, old, extra):
        zeros = ("0", "0", "0", "-(T)0")
        return self.pick(*zeros, old, f"scale * {old}", f"{old} * 0", "scale", extra)

    def finish(self, total, old, extra):
        forms = [total] * 5 + [
            f"{total} + {extra}",
            f"{old} - {total}",
            f"scale * {total} + 3 * {old}",
            f"{total} > 1 ? {total} : 0",
            f"(i == j) - {total}",
            f"{total} * {total}",
        ]
        if self.is_real:
            forms += [f"{total} / 3", f"fabs({total})", f"atan({total})"]
        return self.pick(*forms)

    def extra(self):
        """Returns an element of a matrix, or of a row or a column, at (i, j)."""
        if len(self.arrays) == ARRAYS:
            return "scale"
        rows, cols = self.pick((self.m, self.n), (self.m, 1), (1, self.n))
        return self.matrix(rows, cols)("i" if rows > 1 else 0, "j" if cols > 1 else 0)

    def product(self, c, a, b, m, k, n, extra="scale", overwrites=False):
        """A whole product, with its sums in a variable or in memory."""
        out = c("i", "j")
        old = "scale" if overwrites else out
        start = self.start(old, extra)
        if self.chance(0.5):
            terms = self.loop("k", k, self.update("sum", a("i", "k"), b("k", "j")))
            end = self.finish("sum", old, extra)
            return self.loops(f"T sum = {start}; {terms} {out} = {end};", i=m, j=n)
        term = self.update(out, a("i", "k"), b("k", "j"))
        first = f"{out} = {start};"
        end = self.pick("", "", f"{out} = {self.finish(out, 'scale', extra)};")
        style = self.random.random()
        if style < 0.4:
            return self.loops(f"{first} {self.loop('k', k, term)} {end}", i=m, j=n)
        if style < 0.7:
            row = self.loop("j", n, first) + self.loops(term, k=k, j=n)
            return self.loop("i", m, row + self.loop("j", n, end))
        whole = self.loops(term, i=m, j=n, k=k)
        return self.loops(first, i=m, j=n) + whole + self.loops(end, i=m, j=n)


def plain_product(nest):
    return nest.product(*nest.operands(), nest.m, nest.k, nest.n, nest.extra())


def through_a_helper(nest):
    """The sizes are parameters, so LLVM has worked on the loops before it inlines."""
    body = nest.product(*nest.operands(), "m", "depth", "n")
    parameters = "".join(f"{kind} *p{i}, " for i, (kind, _) in enumerate(nest.arrays))
    nest.helper = (
        f"static inline void help_{nest.name}({parameters}"
        f"int m, int depth, int n, int t, int zero, {nest.sum_type} scale)"
        f" {{ typedef {nest.sum_type} T; {body} }}"
    )
    call = f"help_{nest.name}(p0, p1, p2, {{}}, {{}}, {{}}, t, zero, scale);"
    # The second call keeps the sizes from being propagated into the helper.
    return (
        call.format(nest.m, nest.k, nest.n) + "if (zero) " + call.format(*["zero"] * 3)
    )


def walking_pointers(nest):
    m, k, n = nest.m, nest.k, nest.n
    nest.arrays = [(nest.sum_type, size) for size in (m * n, m * k, k * n)]
    term = nest.update("sum", "*across++", "*down") + f" down += {n};"
    terms = f"unsigned left = {k}; do {{ {term} }} while (--left);"
    column = f"T sum = 0, *across = row, *down = p2 + j; {terms} *out++ = sum;"
    row = nest.loop("j", n, column) + f" row += {k};"
    return f"T *out = p0, *row = p1; {nest.loop('i', m, row)} last += out - p0;"


def chain(nest):
    """Products, transposes, copies and element-wise loops, joined by local arrays."""
    n = nest.random.randint(5, 18) if nest.chance(0.9) else 40
    given = [nest.matrix(n, n, plain=nest.chance(0.8)) for _ in range(ARRAYS)]
    known, read, text = list(given), [], ""
    steps = nest.random.randint(2, 6)
    for step in range(steps):
        a, b = known[-1], nest.pick(*known)
        a, b = nest.pick((a, b), (b, a))
        if step == steps - 1 or nest.chance(0.15):
            c = nest.pick(*given)
        elif nest.chance(0.15):
            c = nest.pick(*known)
        else:
            c = Matrix(f"local{step}", 0, *nest.pick((n, 1), (n, 1), (1, n)))
            text += f"T {c.name}[{n * n}]{nest.pick('', ' = {0}')};"
        out, style = c("i", "j"), nest.random.random()
        if step == 0 or style < 0.45:
            text += nest.product(c, a, b, n, n, n, overwrites=c not in known)
            read.append(b)
        elif style < 0.55 and a.name != c.name and a not in given and c not in given:
            text += f"memcpy({c.name}, {a.name}, sizeof {a.name});"
        else:
            x, y = a("i", "j"), b("i", "j")
            value = nest.pick(
                a("j", "i"), x, f"{x} + {y}", f"{x} - scale * {b('j', 'i')}"
            )
            text += nest.loops(f"{out} = {value};", i=n, j=n)
        read = [other for other in [*read, a] if other != c]
        if nest.chance(0.1):
            text += f"last += {c(1, 2)};"
        known.append(c)
    # The reference would drop the work for an array that nothing reads.
    unread = [c for c in known if c not in given and c not in read]
    return text + "".join(f"last += {c.name}[zero];" for c in unread)


def two_products_in_one_loop(nest):
    m, k = nest.m + 4, nest.k + 4
    a, x, y, z = (nest.matrix(*shape) for shape in ((m, k), (k, 1), (k, 1), (m, 1)))
    along = nest.pick("along", z("i", 0))
    first = nest.loop("k", k, nest.update(along, a("i", "k"), x("k", 0)))
    second = nest.pick(
        nest.loop("k", k, nest.update(y("k", 0), a("i", "k"), along)),
        nest.update("last", along, z("i", 0)),
    )
    return nest.loop("i", m, f"T along = 0; {first} {second}")


def blocks_of_one_array(nest):
    """Only the constant offsets tell whether the trips depend on each other."""
    m, k, n = nest.m, nest.k, nest.n
    side = 2 * max(m, k, n) + 1
    nest.arrays = [(nest.sum_type, side * side)]

    def block(rows, cols):
        row = nest.pick(0, 1, side // 2, side - rows)
        col = nest.pick(0, 1, side // 2, side - cols)
        return Matrix("p0", row * side + col, side, 1)

    return nest.product(block(m, n), block(m, k), block(k, n), m, k, n)


def sliding_window(nest):
    m, k, n = nest.m + 8, nest.k, nest.pick(1, nest.n)
    c, b = nest.matrix(m, n), nest.matrix(k, n)
    hop = nest.pick(1, 1, 2, k + 1)
    nest.arrays.append((nest.sum_type, (m - 1) * hop + k))
    window = nest.pick(Matrix("p2", 0, hop, 1), Matrix("p2", k - 1, hop, -1))
    nest.index_type = "int"
    return nest.product(c, window, b, m, k, n)


def two_loops_of_terms(nest):
    """A convolution with several channels, or a contraction over two axes."""
    m, n = nest.m, nest.n
    taps, channels = nest.random.randint(1, 5), nest.random.randint(2, 9)
    c, b = nest.matrix(m, n), nest.matrix(taps * channels, n)
    gap = channels + nest.pick(0, 0, 1)
    hop = nest.pick(gap, gap, 2 * gap, taps * gap)
    nest.arrays.append((nest.sum_type, (m - 1) * hop + taps * gap))
    x = f"p2[i * {hop} + u * {gap} + k]"
    y = b(nest.pick(f"u * {channels} + k", f"k * {taps} + u"), "j")
    out = c("i", "j")
    if nest.chance(0.5):
        return nest.loops(nest.update(out, x, y), i=m, j=n, u=taps, k=channels)
    between = nest.pick(*[""] * 6, "sum *= scale;", "last += sum;", f"{out} = sum;")
    inner = nest.loop("k", channels, nest.update("sum", x, y))
    terms = nest.loop("u", taps, inner + between)
    return nest.loops(
        f"T sum = {nest.start(out, 'scale')}; {terms} {out} = sum;", i=m, j=n
    )


def through_a_dot_product(nest):
    """The sum has a function of its own, whose accessor checks its index."""
    m, k, n, element = nest.m, nest.k, nest.n, nest.sum_type
    nest.arrays = [(element, size) for size in (m * n, m * k, k * n)]
    nest.index_type = nest.pick("int", "long")
    at, dot = f"at_{nest.name}", f"dot_{nest.name}"
    # A check that fails in the last trip gives a zero.
    limit, failure = nest.pick((k, "__builtin_trap()"), (k - 1, "return 0"))
    terms = nest.loop(
        "k", nest.pick(k, "depth"), nest.update("sum", f"{at}(a, k)", f"b[k * {n}]")
    )
    nest.helper = (
        f"static {element} {at}({element} *a, long k)"
        f" {{ if (k < 0 || k >= {limit}) {failure}; return a[k]; }}"
        f" static {element} {dot}({element} *a, {element} *b, int depth, {element} scale)"
        f" {{ typedef {element} T; T sum = 0; {terms} return sum; }}"
    )
    return nest.loops(
        f"p0[i * {n} + j] = {dot}(p1 + i * {k}, p2 + j, {k}, scale);", i=m, j=n
    )


def near_miss(nest):
    c, a, b = nest.operands()
    out, x, y = c("i", "j"), a("i", "k"), b("k", "j")
    add = f"sum += {x} * {y};"
    term, end = nest.pick(
        (f"T term = {x} * {y} - lost, next = sum + term; lost = (next - sum) - term; sum = next;", ""),
        (f"{add} if (sum > 9) break;", ""),
        (f"if (k > i) continue; {add}", ""),
        (f"if ({x} > 0) {add}", ""),
        (f"lost = sum; {add}", "sum -= lost;"),
        (f"{add} lost += sum;", "sum += lost;"),
        (f"sum = sum * scale + {x} * {y};", ""),
        (f"sum = {x} * {y} - sum;", ""),
        (f"sum = {x} * {y};", ""),
        (f"sum += ({x} - {y}) * ({x} - {y});", ""),
        (f"{add} {add}", ""),
        (f"{add} {out} = sum;", ""),
        (f"{add} {out} += sum;", "continue;"),
        (f"sum += {x} * {y} * k;", ""),
        (f"sum += {x} * {out};", ""),
        (add, "last = sum;"),
        (add, "last += sum;"),
        (add, "if (sum > last) last = sum;"),
        (add, "if (sum < 1) continue;"),
        (add, "if (j > i) continue;"),
        (add, f"if (sum > 30) return i + {nest.m} * j;"),
        (add, f"last += {out};"),
        (add, f"{c(0, 'j')} += sum;"),
        (add, f"{a('i', 0)} = 1;"),
    )  # fmt: skip
    first = nest.pick("", "", f"T old = {out}; {out} = 2;")
    if first:
        end += nest.pick("", "sum += old;", "last += old;")
    body = f"T sum = 0, lost = 0; {first} {nest.loop('k', nest.k, term)} {end} {out} = sum;"
    return nest.loops(body, i=nest.m, j=nest.n)


KINDS = [
    *[plain_product] * 6,
    *[through_a_helper, chain, near_miss] * 3,
    walking_pointers,
    two_products_in_one_loop,
    blocks_of_one_array,
    blocks_of_one_array,
    sliding_window,
    two_loops_of_terms,
    two_loops_of_terms,
    through_a_dot_product,
]


def source(nests):
    """Returns a file in which nest n is on line n + 2. TABLE names its table."""
    rows = [nest.row_of_table() for nest in nests]
    lines = ['#include "nest_table.h"', *(nest.text for nest in nests)]
    return "\n".join([*lines, "const Nest TABLE[] = {", *rows, "{0}};", ""])
