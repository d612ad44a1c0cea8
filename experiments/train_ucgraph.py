"""Trains UCGraph in one plain loop. Copy this file and change it; it uses public names only.

python train_ucgraph.py --data examples/timeml --out run --steps 1000
jtemporal timeline examples/news.txt --model run
"""

import dataclasses
import json
import sys
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
import orbax.checkpoint as ocp
import tyro
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jtemporal import InputError, data, metrics, nn, ucgraph


@dataclasses.dataclass(frozen=True)
class Flags:
    """Trains UCGraph. Run again with the same flags, or with more steps, it resumes."""

    data: str
    """A TimeML file or folder, or a corpus such as `tdd-auto`."""
    out: Path
    """The folder for the model and its checkpoints."""
    steps: int = 1000
    dev: str | None = None
    """Documents to score on, or a corpus for its dev split. By default, the last tenth of the data."""
    base: str = "FacebookAI/roberta-base"
    learning_rate: float = 3e-3
    checkpoint_every: int = 200
    seed: int = 0


def main(flags: Flags) -> None:
    # A step takes one document for each device.
    config = ucgraph.TrainConfig(steps=flags.steps, batch_size=jax.device_count(), seed=flags.seed)

    # Data. The encoder is frozen, so each document is encoded once, before the loop.
    train = [document for document in data.load_documents(flags.data) if document.links]
    if flags.dev:
        dev = [document for document in data.load_documents(flags.dev, "dev") if document.links]
    else:
        held_out = max(len(train) // 10, 1)
        train, dev = train[:-held_out], train[-held_out:]
    if not (train and dev):
        raise InputError(f"{flags.data}: too few documents with links to train and to score on")
    batches = ucgraph.Batches(train, nn.load_encoder(ucgraph.EncoderConfig(base=flags.base)), config)

    # Model: the R-GCN and its pair classifier.
    model = ucgraph.prepare(batches, config)
    weights = model.params["network"]

    # Optimiser: AdamW, with a linear warm-up and a linear decay. Only matrices get weight decay.
    rate, warmup = flags.learning_rate, min(30, flags.steps - 1)
    rising = optax.linear_schedule(rate / (warmup + 1), rate, max(warmup, 1))
    falling = optax.linear_schedule(rate, 0.0, flags.steps - warmup)
    schedule = optax.join_schedules([rising, falling], [warmup])
    matrices = jax.tree.map(lambda x: x.ndim > 1, weights)
    adamw = optax.adamw(schedule, b2=0.99, weight_decay=1.0, mask=matrices)
    optimiser = optax.chain(optax.clip_by_global_norm(1.0), adamw)

    # The step. The loss hides some of a document's edges at random, and scores their restoration.
    def loss(weights: Any, batch: ucgraph.Example, key: jax.Array) -> tuple[jax.Array, dict[str, jax.Array]]:
        def of_document(example: ucgraph.Example, key: jax.Array) -> Any:
            features = ucgraph.standardised(model.params, example.inputs)
            return ucgraph.loss(weights, model.network, features, example.gold, example.acceptable, key)

        return jax.tree.map(jnp.mean, jax.vmap(of_document)(batch, jax.random.split(key, config.batch_size)))

    @jax.jit
    def train_step(state: dict[str, Any], batch: ucgraph.Example, key: jax.Array) -> tuple[Any, Any]:
        (value, parts), gradient = jax.value_and_grad(loss, has_aux=True)(state["weights"], batch, key)
        updates, moments = optimiser.update(gradient, state["optimiser"], state["weights"])
        state = {"weights": optax.apply_updates(state["weights"], updates), "optimiser": moments}
        return state, {"loss": value, **parts}

    # Sharding: every device has all the weights, and one document of the batch.
    mesh = Mesh(np.array(jax.devices()), ("data",))
    replicated, by_rows = NamedSharding(mesh, PartitionSpec()), NamedSharding(mesh, PartitionSpec("data"))
    state = jax.device_put({"weights": weights, "optimiser": optimiser.init(weights)}, replicated)

    # Checkpoints, and the loop.
    require_same_run(flags)
    key, options = jax.random.key(flags.seed + 1), ocp.CheckpointManagerOptions(max_to_keep=2)
    with ocp.CheckpointManager(flags.out.resolve() / "checkpoints", options=options) as checkpoints:
        if done := checkpoints.latest_step() or 0:
            state = checkpoints.restore(done, args=ocp.args.StandardRestore(state))
            print(f"resuming from step {done}")
        for step in range(done + 1, flags.steps + 1):
            batch = jax.device_put(batches.for_training(step - 1), by_rows)
            jax.block_until_ready(state)  # with many steps queued, CPU devices can starve each other
            state, measured = train_step(state, batch, jax.random.fold_in(key, step))
            saving = step % flags.checkpoint_every == 0 or step == flags.steps
            if saving or step % 100 == 0:
                print(f"step {step}:", ", ".join(f"{k} {x:.3f}" for k, x in measured.items()), flush=True)
                if not np.isfinite(measured["loss"]):
                    raise InputError("the loss is not finite; lower the learning rate")
            if saving:
                checkpoints.save(step, args=ocp.args.StandardSave(state))

    # The model folder, and its score on the dev documents, of which it sees only the text and the events.
    ucgraph.save(flags.out, dataclasses.replace(model, params=model.params | {"network": state["weights"]}))
    model = ucgraph.load(flags.out)
    found = [ucgraph.predict(model, document, cache=True).relations for document in dev]
    print(f"dev F1: {metrics.relation_scores(dev, found)['f1']:.1f} on {len(dev)} documents")


def require_same_run(flags: Flags) -> None:
    """A checkpoint must not be resumed with other settings, nor another program's files be overwritten."""
    may_change = ("out", "steps", "checkpoint_every")
    settings = json.dumps({name: value for name, value in vars(flags).items() if name not in may_change})
    record = flags.out / "flags.json"
    in_use = any(flags.out.glob("checkpoints/*")) or (flags.out / "config.json").exists()
    if in_use and not (record.exists() and record.read_text() == settings):
        raise InputError(f"{flags.out}: holds a run with other flags; choose another folder")
    flags.out.mkdir(parents=True, exist_ok=True)
    record.write_text(settings)


if __name__ == "__main__":
    try:
        main(tyro.cli(Flags))
    except InputError as error:
        sys.exit(f"error: {error}")
