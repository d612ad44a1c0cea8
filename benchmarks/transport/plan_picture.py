"""Draws four solvers' plans between two sequences of events, as the shipped model's encoder reads them.

python -m benchmarks.transport.plan_picture
"""

from pathlib import Path

import jax
import tyro
from matplotlib.figure import Figure

from jtemporal import eot, nn, ot
from jtemporal.data import Event, EventSequence

PICTURE = Path(__file__).parents[2] / "docs" / "ot_plans.png"
ROWS = ("She drove to town", "She bought flour", "She drove home", "She baked a cake")
COLUMNS = ("He went by car", "He paid for sugar", "It began to snow", "He went back by car", "He made a pie")


def vectors(model: eot.Model, texts: tuple[str, ...]) -> jax.Array:
    events = model.tagger.tokenize(EventSequence("", tuple(map(Event, texts))))
    batch = eot.collate([model.tagger.example(events, range(len(texts)))], model.bart.config.pad_token_id)
    encode = jax.jit(
        lambda params: model.bart.bind({"params": params}).encode(batch.source, batch.source_mask)
    )
    (pooled,), _ = nn.pool_events(encode(model.params), batch.source_events, len(texts))
    return pooled - pooled.mean(0)  # without this, what one sequence's states share would dominate


def main(model: Path | None = None, out: Path = PICTURE) -> None:
    loaded = eot.load(model)
    cost = ot.cosine_cost(vectors(loaded, ROWS), vectors(loaded, COLUMNS))
    plans = {
        "sinkhorn": ot.sinkhorn(cost, epsilon=0.05),
        "unbalanced, ρ = 0.2": ot.unbalanced(cost, epsilon=0.05, rho=0.2),
        "partial, mass = 0.8": ot.partial(cost, epsilon=0.05, mass=0.8),
        "order_preserving": ot.order_preserving(cost, epsilon=0.1, locality=1.0),
    }
    figure = Figure((11, 3.3), layout="constrained")
    for axis, (name, solution) in zip(figure.subplots(1, 4, sharey=True), plans.items(), strict=True):
        axis.imshow(solution.plan, cmap="Blues", vmin=0)
        axis.set_xticks(range(len(COLUMNS)), COLUMNS, rotation=40, ha="right")
        axis.set(title=name, yticks=range(len(ROWS)), yticklabels=ROWS)
    figure.savefig(out, dpi=90)


if __name__ == "__main__":
    tyro.cli(main)
