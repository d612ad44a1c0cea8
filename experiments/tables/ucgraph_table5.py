"""Table 5: the order in which edges are inserted, on TDD-Auto's dev documents.

python -m experiments.tables.ucgraph_table5
"""

from pathlib import Path

from experiments.common.graph_runs import (
    DEFAULT,
    PROTOCOLS,
    SEEDS,
    documents,
    insertion_orders,
    over_seeds,
    settings,
    summary,
)
from experiments.common.script import RESULTS, run_script
from jtemporal import ucgraph
from jtemporal.report.results import save

# F1 in Liu et al. 2021.
PRINTED = {"pairwise": 57.6, "sequential": 58.3, "random": 58.0, "logits": 57.7, "uncertainty": 60.4}


def main(
    config: ucgraph.TrainConfig = DEFAULT,
    seeds: tuple[int, ...] = SEEDS,
    orders: tuple[str, ...] = tuple(insertion_orders(DEFAULT)),
    out: Path = RESULTS / "ucgraph_table5.json",
) -> None:
    """Each order is tested against the pairwise model. All but "in rounds" insert one edge a step."""
    dev, configs, table = documents("tdd-auto", "dev"), insertion_orders(config), {}
    if unknown := set(orders) - configs.keys():
        raise SystemExit(f"{sorted(unknown)}: the orders are {list(configs)}")
    for protocol in PROTOCOLS:
        runs = {
            name: over_seeds("tdd-auto", "dev", configs[name], protocol, seeds)
            for name in ("pairwise", *orders)
        }
        table[protocol] = {name: summary(dev, found, runs["pairwise"]) for name, found in runs.items()}
        print(protocol, {name: row["f1"] for name, row in table[protocol].items()}, flush=True)
    save(out, {"config": settings(config, seeds), "printed": PRINTED, "table": table})


if __name__ == "__main__":
    run_script(main)
