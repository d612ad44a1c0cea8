"""Figure 4: the share of edges hidden in training, scored on TDD-Auto's dev documents.

python -m experiments.tables.ucgraph_figure4
"""

from pathlib import Path

from experiments.common.graph_runs import DEFAULT, SEEDS, documents, over_seeds, settings, summary
from experiments.common.runs import changed
from experiments.common.script import RESULTS, run_script
from jtemporal import ucgraph
from jtemporal.report.results import save


def main(
    config: ucgraph.TrainConfig = DEFAULT,
    seeds: tuple[int, ...] = SEEDS,
    rates: tuple[float, ...] = (0.0, 0.01, 0.05, 0.15, 0.5),
    out: Path = RESULTS / "ucgraph_figure4.json",
) -> None:
    """Compares fixed ``rates`` with the default, which draws a rate in each step. Rate 0 hides one edge."""
    configs = {
        f"{100 * rate:g}%" if rate else "one edge": changed(config, mask__rate=rate, mask__empty_share=0.0)
        for rate in rates
    }
    dev, table = documents("tdd-auto", "dev"), {}
    for name, masked in (configs | {"drawn each step": config}).items():
        table[name] = {"blind": summary(dev, over_seeds("tdd-auto", "dev", masked, "blind", seeds))}
        print(name, table[name]["blind"]["f1"], flush=True)
    save(out, {"config": settings(config, seeds), "table": table})


if __name__ == "__main__":
    run_script(main)
