"""Which one change makes the ``paper`` preset work? On the dev documents. Run again, it resumes.

python -m experiments.tables.ucgraph_paper_preset
"""

from pathlib import Path

from experiments.common.graph_runs import documents, over_seeds, settings, summary, tuned
from experiments.common.runs import changed
from experiments.common.script import RESULTS, run_script
from jtemporal import ucgraph
from jtemporal.report.results import save

# In 20 rounds, since one edge a round takes minutes a run.
QUICK = changed(ucgraph.PRESETS["paper"], checkpoint_every=1000, completion__rounds=20, completion__samples=5)
CHANGES = {
    "none": {},
    "a share of edges drawn each step": {"mask__rate": None},
    "every edge hidden in half the steps": {"mask__empty_share": 0.5},
    "residual connections": {"network__residual": True},
    "the anchor": {"completion__anchor": 0.9},
}


def main(
    config: ucgraph.TrainConfig = QUICK,
    corpora: tuple[str, ...] = ("tb-dense", "tdd-man"),
    changes: tuple[str, ...] = tuple(CHANGES),
    seeds: tuple[int, ...] = (0,),
    tuned_base: str = ucgraph.EncoderConfig().base,
    adapters_of: str = "shipped",
    out: Path = RESULTS / "ucgraph_paper_preset.json",
) -> None:
    """One more change is always tried: the tuned encoder of the model ``adapters_of``, on ``tuned_base``."""
    configs = {name: changed(config, **CHANGES[name]) for name in changes}
    configs["a tuned encoder"] = tuned(
        changed(config, encoder=ucgraph.EncoderConfig(base=tuned_base)), adapters_of
    )
    table: dict[str, dict[str, object]] = {corpus: {} for corpus in corpora}
    for corpus in corpora:
        for name, own in configs.items():
            own = changed(own, completion__window=1) if corpus == "tb-dense" else own
            row = summary(documents(corpus, "dev"), over_seeds(corpus, "dev", own, "blind", seeds))
            table[corpus][name] = row
            print(corpus, name, row["f1"], flush=True)
    save(out, {"config": settings(config, seeds), "table": table})


if __name__ == "__main__":
    run_script(main)
