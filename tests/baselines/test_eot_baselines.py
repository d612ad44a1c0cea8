"""Each baseline of EOT's tables learns a made-up routine, whose order nothing in its words gives away."""

import functools
import itertools
import json
import shutil

import numpy as np
import pytest
from safetensors.numpy import save_file

from experiments.baselines import bert_ssvm, gpt2, haqae, language_models, pointer_network
from experiments.baselines.fitting import Training, epochs
from jtemporal.data import Event, EventSequence
from jtemporal.eot import evaluation

pytestmark = pytest.mark.scripts
ROUTINE = tuple(map(Event, "tea door bread cake he sold".split()))
CHAINS = [EventSequence(f"{n}", ROUTINE[n : n + size]) for size in (2, 3, 4) for n in range(7 - size)] * 4


@pytest.fixture(scope="module")
def tiny_gpt2(tiny_bart, tmp_path_factory):
    folder, rng, width = tmp_path_factory.mktemp("gpt2"), np.random.default_rng(0), 32
    tokens = json.loads((tiny_bart / "config.json").read_text())["vocab_size"]
    config = {"vocab_size": tokens, "n_positions": 64, "n_embd": width, "n_layer": 1, "n_head": 2}
    (folder / "config.json").write_text(json.dumps(config | {"model_type": "gpt2", "eos_token_id": 2}))
    shutil.copy(tiny_bart / "tokenizer.json", folder)
    linear = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    tensors = {
        "wte.weight": rng.normal(0, 0.4, (tokens, width)),
        "wpe.weight": rng.normal(0, 0.1, (64, width)),
    }
    for name, (inputs, outputs) in linear.items():
        tensors[f"h.0.{name}.weight"] = rng.normal(0, 0.1, (inputs * width, outputs * width))
        tensors[f"h.0.{name}.bias"] = rng.normal(0, 0.1, outputs * width)
    for name in ("h.0.ln_1", "h.0.ln_2", "ln_f"):
        tensors |= {f"{name}.weight": rng.normal(1, 0.1, width), f"{name}.bias": rng.normal(0, 0.1, width)}
    save_file({name: x.astype(np.float32) for name, x in tensors.items()}, folder / "model.safetensors")
    return str(folder)


@pytest.mark.parametrize("real", [False, True])
def test_gpt2_has_the_logits_of_transformers(tiny_gpt2, real):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    source = "openai-community/gpt2" if real else tiny_gpt2
    model, params, tokenizer, _ = gpt2.load(source)
    tokens = np.array([tokenizer.encode("He sold the bread, and then he made the tea.").ids])
    with torch.no_grad():
        expected = transformers.GPT2LMHeadModel.from_pretrained(source)(torch.tensor(tokens)).logits
    np.testing.assert_allclose(model.apply({"params": params}, tokens), expected, atol=1e-3)


@pytest.mark.parametrize("baseline", [bert_ssvm, pointer_network])
def test_ordering_is_learned(baseline, fixtures):
    training = Training(str(fixtures / "tiny-bert"), 200, 5e-3)
    inputs, golds = evaluation.shuffled(CHAINS, 1)
    orders, before = zip(*baseline.order(baseline.train(CHAINS, training), training, inputs), strict=True)
    assert np.mean([own == gold for own, gold in zip(orders, golds, strict=True)]) > 0.9
    assert np.mean(np.greater(before, 0.5) == [gold.index(0) < gold.index(1) for gold in golds]) > 0.9


def top_1(place, *model, **options):
    return np.mean(
        np.equal(evaluation.insertion_ranks(functools.partial(place, *model, **options), CHAINS, 0), 0)
    )


@pytest.mark.parametrize(("way", "least"), [("prefix", 0.8), ("whole chain", 0.9), ("infilling", 0.8)])
def test_gpt2_learns_to_place(tiny_gpt2, way, least):
    training = Training(tiny_gpt2, 300, 1e-2)
    adapters = language_models.train(CHAINS, training, infilling=way == "infilling")
    assert top_1(language_models.place, adapters, training, way=way) > least  # chance is 0.38


def test_haqae_learns_to_place(tiny_gpt2):
    training = Training(tiny_gpt2, 150, 3e-3)
    assert top_1(haqae.place, haqae.train(CHAINS, training), training) > 0.9


def test_the_ilp_finds_the_best_order():
    gains = np.random.default_rng(0).normal(size=(10, 6, 6))
    for own in gains:
        best = max(
            itertools.permutations(range(5)),
            key=lambda x: sum(own[pair] for pair in itertools.combinations(x, 2)),
        )
        assert np.argsort(bert_ssvm.best_places(own, 5)).tolist() == [*best, 5]


def test_an_epoch_visits_every_example_with_others_of_its_length():
    lengths = np.arange(24) // 8
    batches = epochs(lengths, Training("", steps=3), np.random.default_rng(0))
    assert sorted(batches.flat) == list(range(24)) and not np.ptp(lengths[batches], axis=1).any()
