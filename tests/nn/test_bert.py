import chex
import flax.linen as linen
import jax
import numpy as np
import pytest

from jtemporal import InputError, eot, nn

REAL = ["google-bert/bert-base-uncased", "FacebookAI/roberta-base"]


@pytest.mark.parametrize(
    "name", ["tiny-bert", "tiny-roberta", *(pytest.param(name, marks=pytest.mark.weights) for name in REAL)]
)
def test_every_layer_matches_transformers(fixtures, name):
    model, params, _ = nn.load_pretrained(name if "/" in name else fixtures / name)
    recorded = np.load(fixtures / f"{name.split('/')[-1]}.npz")
    states = jax.jit(model.apply)({"params": params}, recorded["tokens"], recorded["mask"])
    for ours, theirs in zip(states, recorded["states"], strict=True):
        real = np.asarray(ours)[recorded["mask"] > 0, :: recorded["step"]]
        assert np.abs(real - theirs).max() < 1e-4 * min(np.abs(theirs).max(), 1)


def test_too_many_tokens_are_refused(fixtures):
    model, params, _ = nn.load_pretrained(fixtures / "tiny-roberta")
    tokens = np.ones((1, 65), int)
    with pytest.raises(ValueError, match="65 tokens are more than the model's 64"):
        model.apply({"params": params}, tokens, tokens)


def test_eot_refuses_an_encoder(fixtures):
    with pytest.raises(InputError, match="a BART model is needed"):
        eot.prepare(eot.TrainConfig(base=str(fixtures / "tiny-bert")))


def test_the_bilstm_has_the_weights_and_the_states_of_flax_s_own():
    class Reference(linen.Module):
        @linen.compact
        def __call__(self, vectors, mask):
            ways = (linen.RNN(linen.OptimizedLSTMCell(4, name=name)) for name in ("forward", "backward"))
            return linen.Bidirectional(*ways)(vectors, seq_lengths=mask.sum(-1))

    vectors = np.random.default_rng(0).normal(size=(4, 6, 3)).astype(np.float32)
    mask = np.arange(6) < np.array([[0], [1], [4], [6]])
    ours, theirs = (
        jax.jit(module.init_with_output)(jax.random.key(0), vectors, mask)
        for module in (nn.BiLSTM(8), Reference())
    )
    chex.assert_trees_all_close(ours, theirs, atol=1e-6)


def test_the_bilstm_reads_both_ways_and_ignores_padding():
    vectors = np.tile(np.random.default_rng(0).normal(size=(6, 9)), (4, 1, 1))
    vectors[1, 4:], vectors[2, 0], vectors[3, 3] = 99, 1, 1
    mask = np.tile(np.arange(6) < 4, (4, 1))
    states = np.asarray(jax.jit(nn.BiLSTM(8).init_with_output)(jax.random.key(0), vectors, mask)[0])
    moved = np.abs(states[1:, 1] - states[0, 1]).reshape(3, 2, 4).max(-1) > 1e-6
    assert moved.tolist() == [[False, False], [True, False], [False, True]]
