"""Judges a model of the core by the kernels that the planner picks with it, and fits one."""

import re

import numpy as np

import matlower as ml
from matlower.plans import FORMS

# The units' throughputs and the caches' sizes are facts, and are not fitted.
FITTED = (
    "instructions_per_cycle",
    "instructions_in_flight",
    "move_cycles",
    "store_cycles",
    "queued_store_cycles",
    "hidden_stores",
    "split_store_cycles",
    "spill_cycles",
    "edge_cycles",
    "l2_line_cycles",
    "contention",
    "overlap",
    "loop_cycles",
)
# A figure that is 0 can't be scaled, so a step is relative to at least this.
_LEAST_SCALE = 0.05
# Estimates matter only for kernels that might be picked.
_CONTENDERS = 1.5
# The regret alone is a staircase, on which a search would stall or fit noise.
_WEIGHT_OF_ERROR = 0.5


def corrections(figures):
    return " ".join(f"{name}={value:g}" for name, value in figures.items())


def plans(problems, cpu, figures, form=None):
    attributes = f'"matlower-core"="{corrections(figures)}"'
    if form:
        attributes += f' "matlower-form-0"="{form}"'
    text = "".join(p.ir(f"f{i}", attributes) for i, p in enumerate(problems))
    return list(ml.Module.parse(text).plan(cpu).values())


def choices(problems, cpu, figures):
    products = (plan.products[0] for plan in plans(problems, cpu, figures))
    return [f"{product.form} {product.choice}" for product in products]


def regrets(timings, chosen):
    """How much longer each chosen kernel takes than its problem's fastest, as a fraction."""
    return np.array(
        [
            times[name] / min(times.values()) - 1
            for times, name in zip(timings.values(), chosen, strict=True)
        ]
    )


def estimates(problems, cpu, figures):
    """Returns the estimated cycles of each problem's kernels, by their names."""
    found = [{} for _ in problems]
    for form in FORMS:
        for cycles, plan in zip(found, plans(problems, cpu, figures, form)):
            (product,) = plan.products
            rest = sum(step.cycles or 0 for step in plan.steps) - product.cycles
            cycles |= {f"{form} {k}": rest + k.cycles for k in product.alternatives}
    return found


def _loss(timings, cpu, figures):
    """The planner's regret among the kernels that were timed, and its estimates' error."""
    errors, chosen = [], []
    for times, cycles in zip(timings.values(), estimates(timings, cpu, figures)):
        limit = _CONTENDERS * min(times.values())
        ratios = np.log([cycles[k] / times[k] for k in times if times[k] < limit])
        errors.append(ratios.std())
        chosen.append(min((k for k in cycles if k in times), key=cycles.get))
    regret = regrets(timings, chosen)
    return np.mean(regret + regret**2) + _WEIGHT_OF_ERROR * np.mean(errors)


def fit(timings, cpu, steps=(0.6, 0.3, 0.15)):
    """Returns the figures that suit `timings`. It moves one at a time, while that helps."""
    core = plans(list(timings)[:1], cpu, {})[0].core
    figures = {name: core[name] for name in FITTED}
    loss = _loss(timings, cpu, figures)
    for step in steps:
        for name in FITTED:
            for sign in (1, -1):
                start = figures[name]
                while True:
                    value = figures[name] + sign * step * max(
                        figures[name], _LEAST_SCALE
                    )
                    trial = figures | {name: float(f"{max(value, 0):.2g}")}
                    if (trial_loss := _loss(timings, cpu, trial)) >= loss - 1e-5:
                        break
                    figures, loss = trial, trial_loss
                if figures[name] != start:
                    break
        print(f"loss {loss:.4f}: {corrections(figures)}", flush=True)
    return figures


def with_row(table, cpu, vector_bits, figures):
    """Returns the text of the table of corrections, with the CPU's fitted row replaced."""
    start = f'{{"{cpu}", {vector_bits}, "{FITTED[0]}='
    kept = re.sub(rf"^{re.escape(start)}.*\n", "", table, flags=re.MULTILINE)
    return f'{kept}{{"{cpu}", {vector_bits}, "{corrections(figures)}"}},\n'
