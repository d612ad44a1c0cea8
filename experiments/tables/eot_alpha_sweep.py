"""Does any transport loss help EOT, at any weight α? Run again, it resumes.

python -m experiments.tables.eot_alpha_sweep
"""

import dataclasses
import itertools
from pathlib import Path
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array
from matplotlib.figure import Figure

from experiments.common import small_eot
from experiments.common.eot_runs import pairwise_accuracies
from experiments.common.runs import remembered
from experiments.common.script import DOCS, RESULTS, run_script
from experiments.common.small_eot import NO_TRANSPORT, Form, Setting
from jtemporal import ot
from jtemporal.report.results import save

RESAMPLES = 2000


def time_aware(cost: Array, a: Array, b: Array) -> ot.Solution:
    """IPOT, where a match also costs the squared gap between its events' places, which run from 0 to 1."""
    counts = [jnp.cumsum(weights > 0, -1) - 1.0 for weights in (a, b)]
    rows, columns = (count / jnp.maximum(count[..., -1:], 1) for count in counts)
    return ot.ipot(ot.time_aware_cost(cost, rows, columns), a, b)


def form(**changes: Any) -> Form:
    return Form(dataclasses.replace(NO_TRANSPORT.config, alpha=1.0, **changes))


FORMS = {
    "ipot": form(),
    "partial": form(transport="partial"),
    "order-preserving": form(transport="order-preserving"),
    "time-aware": form(gold_order=True)._replace(solver=time_aware),
    "soft-rank": form(transport="soft-rank"),
}


def trained_and_scored(setting: Setting, name: str, alpha: float, seed: int, split: str) -> dict[str, Any]:
    model, shares = small_eot.train(setting, FORMS[name] if alpha else NO_TRANSPORT, alpha, seed)
    accuracies = pairwise_accuracies(model, setting.stories(split), beam_size=2, batch_size=64)
    return {"accuracies": accuracies, "shares": shares}


def compared(setting: Setting, name: str, alpha: float, seeds: tuple[int, ...], split: str) -> dict[str, Any]:
    """Against the runs of the same seeds without transport. The interval resamples seeds and stories."""
    runs, plain = (
        [remembered(trained_and_scored, setting, *arm, seed, split) for seed in seeds]
        for arm in ((name, alpha), ("none", 0.0))
    )
    scores, without = (np.array([run["accuracies"] for run in arm]) for arm in (runs, plain))
    gains, rng = scores - without, np.random.default_rng(0)
    resampled = [
        gains[np.ix_(*(rng.integers(size, size=size) for size in gains.shape))].mean()
        for _ in range(RESAMPLES)
    ]
    row = {
        "form": name,
        "alpha": alpha,
        "accuracy": scores.mean().round(2),
        "without_transport": without.mean().round(2),
        "gain": gains.mean().round(2),
        "interval": np.percentile(resampled, [2.5, 97.5]).round(2).tolist(),
        "gain_by_seed": gains.mean(1).round(2).tolist(),
        "gradient_share": np.round(100 * np.mean([run["shares"] for run in runs]), 2),
    }
    print(split, row, flush=True)
    return row


def draw(rows: list[dict[str, Any]], path: Path) -> None:
    figure = Figure((10, 3.6), layout="constrained")
    scores, shares = figure.subplots(1, 2, sharex=True)
    for name, group in itertools.groupby(rows, lambda row: row["form"]):
        own = list(group)
        alphas, plain = [row["alpha"] for row in own], own[0]["without_transport"]
        low, high = np.array([row["interval"] for row in own]).T + plain
        scores.plot(alphas, [row["accuracy"] for row in own], "o-", label=name)
        scores.fill_between(alphas, low, high, alpha=0.12)
        shares.plot(alphas, [row["gradient_share"] for row in own], "o-")
    scores.axhline(plain, color="black", linestyle="--", label="no transport")
    scores.set(xscale="log", xlabel="α", ylabel="pairwise accuracy on dev (%)")
    shares.set(xlabel="α", ylabel="transport's share of the gradient (%)")
    scores.legend()
    figure.savefig(path, dpi=100)


def main(
    setting: Setting = Setting(),  # noqa: B008
    forms: tuple[str, ...] = tuple(FORMS),
    alphas: tuple[float, ...] = (0.1, 1.0, 10.0, 100.0, 1000.0),
    seeds: tuple[int, ...] = (0, 1),
    test_seeds: tuple[int, ...] = (2, 3, 4),
    out: Path = RESULTS / "eot_alpha_sweep.json",
    picture: Path = DOCS / "eot_alpha.png",
) -> None:
    """Scores every form and α on dev, and then the best of them on test, with seeds of its own."""
    if unknown := set(forms) - FORMS.keys():
        raise SystemExit(f"{sorted(unknown)}: the forms are {list(FORMS)}")
    dev = [compared(setting, name, alpha, seeds, "dev") for name in forms for alpha in alphas]
    best = max(dev, key=lambda row: row["gain"])
    results = {
        "setting": dataclasses.asdict(setting),
        "stories": {split: len(setting.stories(split)) for split in ("train", "dev", "test")},
        "seeds": {"dev": seeds, "test": test_seeds},
        "dev": dev,
        "test": compared(setting, best["form"], best["alpha"], test_seeds, "test"),
    }
    save(out, results)
    draw(dev, picture)


if __name__ == "__main__":
    run_script(main)
