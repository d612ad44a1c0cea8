"""Records what transformers' PyTorch BART outputs, for the tests to compare with. Needs the `peers` extra.

python tests/record_bart.py
"""

import json
from pathlib import Path

import numpy as np
import torch
from tokenizers import ByteLevelBPETokenizer
from transformers import AutoTokenizer, BartConfig, BartForConditionalGeneration, GenerationConfig

FIXTURES = Path(__file__).parent / "fixtures"
STORIES = Path(__file__).parents[1] / "examples" / "stories.tsv"
TEXTS = [
    "The ferry left the harbour at dawn, and by noon the island was in sight. Nobody on board had slept.",
    "A baker opened her shop.",
    "After the vote was counted, the mayor resigned and the council met to choose another.",
]


def make_tiny_checkpoint(folder):
    tokenizer = ByteLevelBPETokenizer()
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    tokenizer.train([str(STORIES)], vocab_size=400, special_tokens=specials, show_progress=False)
    torch.manual_seed(0)
    sizes = {"d_model": 24, "encoder_ffn_dim": 40, "decoder_ffn_dim": 32, "max_position_embeddings": 160}
    depths = {
        "encoder_layers": 1,
        "decoder_layers": 2,
        "encoder_attention_heads": 2,
        "decoder_attention_heads": 3,
    }
    model = BartForConditionalGeneration(
        BartConfig(vocab_size=400, init_std=0.2, scale_embedding=True, **sizes, **depths)
    )
    with torch.no_grad():
        for parameter in model.parameters():  # biases and norms too, so that a swapped one shows
            parameter += 0.05 * torch.randn_like(parameter)
        model.final_logits_bias += 0.1 * torch.randn(400)
        model.final_logits_bias[0, 2] += 2.2  # hypotheses then end at different lengths
    model.save_pretrained(folder)
    (folder / "generation_config.json").unlink()
    (folder / "tokenizer.json").write_text(json.dumps(json.loads(tokenizer.to_str())))


def record(source, name, tokens, columns):
    model = BartForConditionalGeneration.from_pretrained(source).eval()
    model.generation_config = GenerationConfig(
        bos_token_id=0, pad_token_id=1, eos_token_id=2, decoder_start_token_id=2,
        forced_bos_token_id=0, forced_eos_token_id=2, early_stopping=True,
        num_beams=4, num_return_sequences=4, max_length=24,
        return_dict_in_generate=True, output_scores=True,
    )  # fmt: skip
    inputs = {"input_ids": tokens, "attention_mask": tokens != 1}
    decoder_input = torch.cat([torch.full((len(tokens), 1), 2), tokens[:, :6]], 1)
    with torch.no_grad():
        logits = model(**inputs, decoder_input_ids=decoder_input).logits
        generated = model.generate(**inputs)
    np.savez_compressed(
        FIXTURES / f"{name}.npz",
        source=tokens.numpy(),
        decoder_input=decoder_input.numpy(),
        columns=columns,
        logits=logits[..., columns].numpy(),
        beams=generated.sequences.reshape(len(tokens), 4, -1).numpy(),
        scores=generated.sequences_scores.reshape(len(tokens), 4).numpy(),
    )


if __name__ == "__main__":
    make_tiny_checkpoint(FIXTURES / "tiny-bart")
    rng = np.random.default_rng(0)
    rows = [[0, *rng.integers(5, 400, length), 2, *[1] * (12 - length)] for length in (12, 5, 9, 7, 6, 10)]
    record(FIXTURES / "tiny-bart", "tiny-bart", torch.tensor(rows), np.arange(0, 400, 3))
    for name in ("bart-base", "bart-large-cnn"):
        tokens = AutoTokenizer.from_pretrained(f"facebook/{name}")(TEXTS, padding=True, return_tensors="pt")
        record(f"facebook/{name}", name, tokens.input_ids, np.r_[0:50, 50:50264:251])
