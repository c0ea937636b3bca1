"""Products of random shapes, and the time of each kernel that could compute one."""

import itertools
from dataclasses import dataclass

import numpy as np

import matlower as ml
from matlower.measuring import Workload
from matlower.plans import FORMS

# Kernels that seem this close to the fastest are timed again in later passes, since
# a busy neighbour, or a place in memory, can slow some of them for a whole race.
_CLOSE, _PASSES = 1.6, 5


@dataclass(frozen=True)
class Problem:
    """C = A B, for an m x k matrix A. A flipped operand is stored as its transpose."""

    element: str
    m: int
    n: int
    k: int
    flips_a: bool
    flips_b: bool
    flags: str = "contract"

    def __str__(self):
        a, b = "A" + "ᵀ" * self.flips_a, "B" + "ᵀ" * self.flips_b
        return f"{a} {b} {self.m}x{self.n}x{self.k} {self.element}"

    def _operand(self, name, rows, cols, is_flipped):
        vector = f"<{rows * cols} x {self.element}>"
        load = f"load {vector}, ptr %p{name}, align 4"
        if not is_flipped:
            return f"%{name} = {load}"
        return (
            f"%{name}t = {load}\n%{name} = call {vector} @llvm.matrix.transpose("
            f"{vector} %{name}t, i32 {cols}, i32 {rows})"
        )

    def ir(self, name="f", attributes=""):
        m, n, k, element = self.m, self.n, self.k, self.element
        return f"""
define void @{name}(ptr noalias %pc, ptr %pa, ptr %pb) {attributes} {{
  {self._operand("a", m, k, self.flips_a)}
  {self._operand("b", k, n, self.flips_b)}
  %c = call {self.flags} <{m * n} x {element}> @llvm.matrix.multiply(
      <{m * k} x {element}> %a, <{k * n} x {element}> %b, i32 {m}, i32 {k}, i32 {n})
  store <{m * n} x {element}> %c, ptr %pc, align 4
  ret void
}}"""


def draw(rng, count, most=128, elements=("float", "double"), flags=("contract",)):
    """Sizes are even in their logarithm, from 2 to `most`."""
    return [
        Problem(
            str(rng.choice(elements)),
            *np.exp(rng.uniform(np.log(2), np.log(most + 1), 3)).astype(int).tolist(),
            *(rng.random(2) < 0.5).tolist(),
            str(rng.choice(flags)),
        )
        for _ in range(count)
    ]


def every_kernel(problem, cpu):
    """Yields each of the problem's kernels, in both forms: its name, and its code."""
    for form in FORMS:
        formed = f'"matlower-form-0"="{form}"'
        (product,) = ml.Module.parse(problem.ir("f", formed)).plan(cpu)["f"].products
        functions = {f"f{i}": kernel for i, kernel in enumerate(product.alternatives)}
        # One module compiles faster than many. Each function starts a cache line.
        text = "".join(
            problem.ir(name, f'{formed} "matlower-kernel-0"="{kernel}" align 64')
            for name, kernel in functions.items()
        )
        compiled = ml.Module.parse(text).compile(cpu)
        for name, kernel in functions.items():
            yield f"{form} {kernel}", compiled[name]


def _race(kernels):
    return Workload(next(iter(kernels.values()))).race(kernels, rounds=6)


def time_every_kernel(problems, cpu):
    """Returns the nanoseconds of each problem's kernels, by their names."""
    timings, close = {}, {}
    for index, problem in enumerate(problems):
        print(f"\r{index}/{len(problems)} products", end="", flush=True)
        kernels = dict(every_kernel(problem, cpu))
        times = timings[problem] = _race(kernels)
        limit = _CLOSE * min(times.values())
        close[problem] = {k: kernels[k] for k in times if times[k] < limit}
    for _, problem in itertools.product(range(_PASSES), problems):
        for name, time in _race(close[problem]).items():
            timings[problem][name] = min(timings[problem][name], time)
    print("\r", end="")
    return timings
