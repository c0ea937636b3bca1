"""Tries each product's best alternatives on this machine, and keeps the fastest."""

import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from matlower import _scatter, _views
from matlower.errors import InvalidValueError
from matlower.measuring import Arguments, Workload, require_module, workloads
from matlower.module import Module, Opt
from matlower.plans import FORMS, Alternative, Product

# A smaller gain may be noise, so the planner's choice stays.
_LEAST_GAIN = 1.01
_BAR_WIDTH = 30


@dataclass(frozen=True)
class Trial:
    """One kernel for one product. Both figures are for the product's whole function.

    Attributes:
        product: The product, as the planner first planned it.
        cycles: The plan's estimate, which counts each step once.
        is_default: Whether the module had this kernel before it was tuned.
        is_kept: Whether it has it afterwards.
    """

    product: Product
    form: str
    kernel: str
    cycles: float
    nanoseconds: float
    is_default: bool
    is_kept: bool


@dataclass(frozen=True, repr=False)
class Tuning:
    """What `tune` found.

    Attributes:
        module: The module with the fastest kernels forced.
        skipped: The reason for each function with matrix code that was not timed.
    """

    module: Module
    trials: tuple[Trial, ...]
    skipped: Mapping[str, str]

    def plot(self) -> str:
        """Each trial's estimate against its measured time, as SVG."""
        points = [
            _scatter.Point(
                trial.cycles,
                trial.nanoseconds,
                f"{trial.product.expression}: {trial.form} {trial.kernel}",
                is_filled=trial.is_kept,
                is_ringed=trial.is_default,
                series=(trial.product.function, trial.product.key),
            )
            for trial in self.trials
        ]
        return _scatter.svg(
            points,
            x_label="estimated cycles",
            y_label="measured ns",
            legend="a colour for each product; ringed: the planner's; filled: kept",
        )

    def _table(self) -> tuple[str, Sequence[str], _views.Rows]:
        defaults = [trial for trial in self.trials if trial.is_default]
        kept = [trial for trial in self.trials if trial.is_kept]
        rows = [
            (
                f"@{old.product.function}: {old.product.expression}",
                f"{old.nanoseconds:.1f}",
                f"{new.nanoseconds:.1f}",
                "the planner's" if new is old else f"{new.form} {new.kernel}",
            )
            for old, new in zip(defaults, kept, strict=True)
        ]
        title = "\n".join([*self.skipped.values(), f"{len(self.trials)} trials"])
        return title, ("product", "ns before", "ns after", "kernel"), rows

    def __repr__(self) -> str:
        return _views.table_text(*self._table())

    def _repr_html_(self) -> str:
        return _views.table_html(*self._table()) + self.plot()


@dataclass(frozen=True)
class _Candidate:
    form: str
    kernel: Alternative
    cycles: float


class _Tuner:
    """Tunes one product at a time, each with the winners before it in place."""

    def __init__(
        self, module: Module, cpu: str | None, opt: Opt, options: dict[str, bool]
    ) -> None:
        self.module = module
        self._cpu, self._opt, self._options = cpu, opt, options

    def _find(self, module: Module, product: Product) -> tuple[Product | None, float]:
        """Returns what `product` is in `module`, and the cycles of the function's other work."""
        plan = module.plan(self._cpu, **self._options)[product.function]
        found = next((p for p in plan.products if p.key == product.key), None)
        total = sum(step.cycles or 0 for step in plan.steps)
        return found, total - (found.choice.cycles if found else 0)

    def _force(
        self, product: Product, form: str, kernel: Alternative | None = None
    ) -> Module:
        return self.module.force(
            product,
            kernel,
            form=form if form in FORMS else None,
            cpu=self._cpu,
            **self._options,
        )

    def _rivals(self, product: Product) -> Iterator[_Candidate]:
        for form in FORMS if product.form in FORMS else [product.form]:
            try:
                formed, rest = self._find(self._force(product, form), product)
            except InvalidValueError:  # The product has no such form.
                continue
            for kernel in formed.alternatives if formed else ():
                if (form, kernel.name) != (product.form, product.choice.name):
                    yield _Candidate(form, kernel, rest + kernel.cycles)

    def tune(
        self, planned: Product, workload: Workload, tries: int, progress: "_Progress"
    ) -> list[Trial]:
        product, rest = self._find(self.module, planned)
        if product is None:  # An earlier product's new form has done away with it.
            return []
        rivals = sorted(self._rivals(product), key=lambda rival: rival.cycles)
        candidates = [
            _Candidate(product.form, product.choice, rest + product.choice.cycles),
            *rivals[: tries - 1],
        ]
        modules = [self.module]
        modules += [self._force(product, c.form, c.kernel) for c in candidates[1:]]
        kernels = {}
        for index, module in enumerate(modules):
            progress.show(index / len(modules))
            compiled = module.compile(self._cpu, opt=self._opt, **self._options)
            kernels[index] = compiled[product.function]
        times = workload.race(kernels)
        kept = min(times, key=lambda i: times[i] * (_LEAST_GAIN if i else 1))
        self.module = modules[kept]
        return [
            Trial(planned, c.form, c.kernel.name, c.cycles, times[i], i == 0, i == kept)
            for i, c in enumerate(candidates)
        ]


@dataclass
class _Progress:
    """A bar that redraws itself, which terminals and notebooks both understand."""

    total: int
    is_shown: bool
    done: int = 0

    def show(self, fraction: float = 0) -> None:
        if self.is_shown and self.total:
            bar = "█" * round(_BAR_WIDTH * (self.done + fraction) / self.total)
            print(
                f"\rtuning {bar:·<{_BAR_WIDTH}} {self.done}/{self.total} products",
                end="\n" if self.done == self.total else "",
                file=sys.stderr,
                flush=True,
            )


def tune(
    module: Module,
    arguments: Arguments | None = None,
    *,
    tries: int = 12,
    progress: bool = True,
    cpu: str | None = None,
    opt: Opt = "quick",
    **options: bool,
) -> Tuning:
    """Times each product with its own kernel and with its best alternatives, `tries` in all.

    The result's `module` has the fastest of each forced. `arguments` are as for `measure`.
    """
    require_module(module)
    if not isinstance(tries, int) or tries < 1:
        raise InvalidValueError(f"tries must be a positive integer, not {tries!r}")
    plans = module.plan(cpu, **options)
    compiled = module.compile(cpu, opt=opt, **options)
    found, skipped = workloads(compiled, list(plans), arguments)
    # A product's form decides how the earlier ones are read, so the last goes first.
    products = [
        product
        for name in found
        if name in plans
        for product in reversed(plans[name].products)
    ]
    tuner = _Tuner(module, cpu, opt, options)
    bar = _Progress(len(products), progress)
    trials = []
    for product in products:
        trials += tuner.tune(product, found[product.function], tries, bar)
        bar.done += 1
    bar.show()
    return Tuning(tuner.module, tuple(trials), skipped)
