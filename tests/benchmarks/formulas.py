"""The matrix expressions that are timed, each as a short sequence of products."""

from dataclasses import dataclass

import numpy as np

C_TYPES = {"float32": "float", "float64": "double"}


@dataclass
class Step:
    """to = left x right + addend. A name that ends in ' is transposed."""

    to: str
    left: str
    right: str
    addend: str | None = None
    # With this, `addend` is a column, and the sum goes through max(0, x).
    layer: bool = False


@dataclass
class Formula:
    """Computes "out" from up to three operands "a", "b" and "c", by way of "t"."""

    label: str
    dtype: str
    operands: dict
    steps: list
    # Whether "out" is "b" itself.
    in_place: bool = False
    # The expression with no thought for its brackets, if the steps have had some.
    as_written: str | None = None

    def __post_init__(self):
        self.label = f"{self.label} f{self.dtype[-2:]}"
        self.c_type = C_TYPES[self.dtype]
        self.shapes = dict(self.operands)
        for step in self.steps:
            self.shapes[step.to] = self.shape(step.left)[0], self.shape(step.right)[1]

    def shape(self, name):
        return self.shapes[name[:-1]][::-1] if name.endswith("'") else self.shapes[name]

    def dimensions(self, step):
        """Returns M, N and K."""
        return *self.shapes[step.to], self.shape(step.left)[1]

    @property
    def products(self):
        return sum(int(np.prod(self.dimensions(step))) for step in self.steps)

    def random_operands(self, rng):
        operands = [rng.uniform(-1, 1, shape) for shape in self.operands.values()]
        if self.in_place:  # So that repeated steps settle.
            operands[0] *= 0.9 / np.linalg.norm(operands[0], 2)
        return [operand.astype(self.dtype) for operand in operands]

    def evaluate(self, operands):
        values = {
            name: x.astype(np.float64) for name, x in zip(self.operands, operands)
        }
        for step in self.steps:
            values |= {f"{name}'": x.T for name, x in values.items()}
            result = values[step.left] @ values[step.right] + values.get(step.addend, 0)
            values[step.to] = np.maximum(result, 0) if step.layer else result
        return values["out"]


def product(dtype, m, n, k, transpose_a=False, transpose_b=False):
    a, b = "a" + "'" * transpose_a, "b" + "'" * transpose_b
    operands = {
        "a": (k, m) if transpose_a else (m, k),
        "b": (n, k) if transpose_b else (k, n),
    }
    label = f"{a} {b}".upper().replace("'", "ᵀ") + f" {m}x{n}x{k}"
    return Formula(label, dtype, operands, [Step("out", a, b)])


def predict(dtype, n, in_place=False):
    steps = [Step("t", "a", "b"), Step("out", "t", "a'", "c")]
    label = f"{'P = ' * in_place}F P Fᵀ + Q {n}"
    return Formula(label, dtype, dict.fromkeys("abc", (n, n)), steps, in_place)


def stiffness(dtype, strains, nodes):
    operands = {"a": (strains, nodes), "b": (strains, strains)}
    steps = [Step("t", "b", "a"), Step("out", "a'", "t")]
    return Formula(f"Bᵀ D B {strains}x{nodes}", dtype, operands, steps)


def gram(dtype, rows, cols):
    return Formula(
        f"XᵀX {rows}x{cols}", dtype, {"a": (rows, cols)}, [Step("out", "a'", "a")]
    )


def layer(dtype, m, n, k):
    operands = {"a": (m, k), "b": (k, n), "c": (m, 1)}
    steps = [Step("out", "a", "b", "c", layer=True)]
    return Formula(f"relu(W X + b) {m}x{n}x{k}", dtype, operands, steps)


def chain(dtype, m, n, k):
    operands = {"a": (m, k), "b": (k, n), "c": (n, 1)}
    steps = [Step("t", "b", "c"), Step("out", "a", "t")]
    return Formula(f"A B v {m}x{n}x{k}", dtype, operands, steps, as_written="a * b * c")
