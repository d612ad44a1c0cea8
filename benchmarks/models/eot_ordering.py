"""Times ordering against transformers' beam-4 ``generate``, with the same trained weights and stories.

python -m benchmarks.models.eot_ordering --model run --data rocstories
"""

import functools
import statistics
from collections.abc import Callable
from pathlib import Path

import torch
import tyro
from transformers import BartForConditionalGeneration, GenerationConfig

from benchmarks.harness import RESULTS, interleaved, medians, timed
from benchmarks.models.torch_bart import to_torch
from jtemporal import eot
from jtemporal.data import EventSequence, load_sequences
from jtemporal.eot.decoding.token_beam import matched
from jtemporal.eot.evaluation import shuffled
from jtemporal.eot.tasks.ordering import jobs_of
from jtemporal.report.results import save

Orders = list[list[int]]


def generate(peer: BartForConditionalGeneration, model: eot.Model, stories: list[EventSequence]) -> Orders:
    config, tagger = model.bart.config, model.tagger
    jobs = [jobs_of(model, story)[0] for story in stories]
    batch = eot.collate([job.example for job in jobs], config.pad_token_id)
    settings = GenerationConfig(
        num_beams=4,
        early_stopping=True,
        max_length=batch.labels.shape[1]
        + 1,  # just enough to copy the longest story, so that it cannot run on
        forced_bos_token_id=config.bos_token_id,
        forced_eos_token_id=config.eos_token_id,
    )
    tokens = peer.generate(
        torch.tensor(batch.source).long(),
        attention_mask=torch.tensor(batch.source_mask),
        generation_config=settings,
    )
    return [
        [job.shown[i] for i, _ in matched(tagger.parse(row), [""] * len(job.shown), True) if i is not None]
        for row, job in zip(tokens.tolist(), jobs, strict=True)
    ]


def main(
    model: Path, data: str = "rocstories", rounds: int = 3, out: Path = RESULTS / "eot_ordering.json"
) -> None:
    """Orders shuffled dev stories: two calls of 8 stories, then four calls of one."""
    ours = eot.load(model)
    stories, _ = shuffled(load_sequences(data, "dev")[:16], seed=0)

    def order(stories: list[EventSequence]) -> Orders:
        return [result.order for result in eot.order(ours, stories, decoder="events")]

    def in_calls(decode: Callable[[list[EventSequence]], Orders], size: int, calls: int) -> Orders:
        return [found for call in range(calls) for found in decode(stories[call * size : (call + 1) * size])]

    decoders = {"jtemporal": order, "transformers": functools.partial(generate, to_torch(ours).eval(), ours)}
    rows = []
    for size, calls in ((8, 2), (1, 4)):
        runs = {name: functools.partial(in_calls, decode, size, calls) for name, decode in decoders.items()}
        first = {name: timed(run) for name, run in runs.items()}
        seconds = medians(interleaved(runs, rounds))
        rows.append(
            {
                "batch": size,
                "speedup": seconds["transformers"] / seconds["jtemporal"],
                "seconds_per_story": {name: value / (size * calls) for name, value in seconds.items()},
                "first_round_seconds": {name: call.seconds for name, call in first.items()},
                "same_order": statistics.mean(map(list.__eq__, *(call.result for call in first.values()))),
            }
        )
        print(rows[-1], flush=True)
    save(out, {"data": data, "rounds": rounds, "rows": rows})


if __name__ == "__main__":
    tyro.cli(main)
