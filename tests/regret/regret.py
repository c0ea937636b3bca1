"""Measures the planner's regret on this machine, and refits its model of the core.

The regret is how much longer the planner's kernel takes than the fastest that it could have
chosen. Every kernel of each product is compiled and timed, in both forms.
"""

import argparse
import json
import os
from dataclasses import astuple
from pathlib import Path

import numpy as np

from tests.regret import fit, products

_TABLE = Path("cc/target/corrections.inc")
_WORST_SHOWN = 5


def timings_of(arguments, seed):
    """Times the seed's products, or reads the times that an earlier run has kept."""
    problems = products.draw(np.random.default_rng(seed), arguments.count)
    path = arguments.keep and arguments.keep / f"{arguments.cpu}-{seed}.json"
    known = json.loads(path.read_text()) if path and path.exists() else {}
    keys = {problem: repr(astuple(problem)) for problem in problems}
    missing = [problem for problem in keys if keys[problem] not in known]
    for problem, times in products.time_every_kernel(missing, arguments.cpu).items():
        known[keys[problem]] = times
    if path:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(known))
    return {problem: known[key] for problem, key in keys.items()}


def report(title, timings, cpu, figures):
    chosen = fit.choices(timings, cpu, figures)
    regrets = fit.regrets(timings, chosen)
    print(
        f"{title}: {len(timings)} products, {sum(map(len, timings.values()))} kernels; "
        f"regret {regrets.mean():.1%} on average, median {np.median(regrets):.1%}, "
        f"{regrets.max():.1%} at worst"
    )
    rows = sorted(zip(regrets, timings.items(), chosen), key=lambda row: -row[0])
    for regret, (problem, times), name in rows[:_WORST_SHOWN]:
        fastest = min(times, key=times.get)
        print(
            f"  {regret:6.1%}  {problem}: {name} takes {times[name]:.1f} ns, "
            f"{fastest} {times[fastest]:.1f}"
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    option = parser.add_argument
    option("--seed", type=int, default=1, help="of the products that are judged")
    option("--count", type=int, default=200, help="of products for each seed")
    option("--cpu", default="native", help="one whose code this machine can run")
    option(
        "--refit",
        type=int,
        metavar="SEED",
        help=f"fit to this seed's products, and write {_TABLE} if that lowers the regret",
    )
    option("--keep", type=Path, metavar="FOLDER", help="where to keep and reuse times")
    arguments = parser.parse_args()
    if arguments.refit == arguments.seed:
        parser.error("--refit needs another seed than the one that judges it")
    os.chdir(os.environ.get("BUILD_WORKSPACE_DIRECTORY", "."))

    cpu = arguments.cpu
    judged = timings_of(arguments, arguments.seed)
    report("as built", judged, cpu, {})
    if arguments.refit is None:
        return
    figures = fit.fit(timings_of(arguments, arguments.refit), cpu)
    report("refitted", judged, cpu, figures)
    before, after = (
        fit.regrets(judged, fit.choices(judged, cpu, f)).mean() for f in ({}, figures)
    )
    if after >= before:
        print(f"That is no better, so {_TABLE} stays as it is.")
        return
    target = fit.plans(list(judged)[:1], cpu, {})[0].record["target"]
    table = _TABLE.read_text()
    _TABLE.write_text(
        fit.with_row(table, target["cpu"], target["vector_bits"], figures)
    )
    print(f"Wrote {_TABLE}.")


if __name__ == "__main__":
    main()
