"""Checks ot.exact and ot.ipot against linear programming, on real geometry with awkward numbers.

python -m benchmarks.transport.stress [--count 2000]

It exits with an error if a solver says ``converged`` of a wrong answer, or ``exact`` does not converge.
"""

from collections import Counter
from pathlib import Path
from typing import Literal

import numpy as np
import tyro

from benchmarks.harness import RESULTS, note
from benchmarks.transport.stress_problems import FAMILIES, Case, bounds_on_optimum, case
from jtemporal import ot
from jtemporal.report.results import save

_ROUNDING = 1e-6  # relative to the cost, which sums only positive terms here
_MARGINALS = 5e-6


def verdicts(problem: Case) -> dict[str, str]:
    """For each solver: right, wrong or not converged."""
    cost, a, b = problem.cost, problem.a, problem.b
    lower, upper = bounds_on_optimum(cost, a, b)
    least = float(cost[a > 0][:, b > 0].min())

    def verdict(solution: ot.Solution, tol: float) -> str:
        value, plan = float(solution.cost), np.float64(solution.plan)
        allowed = tol * (value - least) + _ROUNDING * value
        feasible = plan.min() >= 0 and abs(plan.sum(1) - a).sum() + abs(plan.sum(0) - b).sum() <= _MARGINALS
        cost_matches = np.isclose((plan * np.where(plan > 0, cost, 0)).sum(), value, rtol=1e-5, atol=0)
        right = feasible and cost_matches and upper - allowed <= value <= lower + allowed
        return "not converged" if not solution.converged else "right" if right else "wrong"

    return {"exact": verdict(ot.exact(cost, a, b), 0), "ipot": verdict(ot.ipot(cost, a, b), 1e-3)}


def main(
    count: int = 2000,
    largest: int = 256,
    families: tuple[Literal[FAMILIES], ...] = FAMILIES,
    first_seed: int = 10_000,
    out: Path = RESULTS / "ot_stress.json",
) -> None:
    totals, others = {"exact": Counter[str](), "ipot": Counter[str]()}, []
    for seed in range(first_seed, first_seed + count):
        problem = case(seed, largest, families)
        for solver, verdict in verdicts(problem).items():
            totals[solver][verdict] += 1
            if verdict != "right":
                others.append(
                    f"{solver} {verdict}: seed {seed}, {problem.family}, {problem.twist}, {len(problem.a)}"
                )
                note(others[-1])
    print(totals)
    save(out, {"count": count, "largest": largest, "first_seed": first_seed, **totals, "others": others})
    if totals["exact"]["right"] < count or totals["ipot"]["wrong"]:
        raise SystemExit("a solver claimed to converge on a wrong answer, or exact did not converge")


if __name__ == "__main__":
    tyro.cli(main)
