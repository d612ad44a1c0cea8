"""Records what transformers' PyTorch BERT and RoBERTa output, for the tests. Needs the `peers` extra.

python tests/record_bert.py
"""

import json

import numpy as np
import torch
from record_bart import FIXTURES, STORIES, TEXTS
from tokenizers import BertWordPieceTokenizer, Tokenizer, processors
from transformers import AutoConfig, AutoModel, AutoModelForMaskedLM, AutoTokenizer

SIZES = {"hidden_size": 24, "num_hidden_layers": 2, "num_attention_heads": 3, "intermediate_size": 32}


def make_tiny_checkpoint(kind):
    if kind == "bert":
        trained = BertWordPieceTokenizer()
        trained.train([str(STORIES)], vocab_size=400, show_progress=False)
        tokenizer = Tokenizer.from_str(trained.to_str())
        tokenizer.post_processor = processors.BertProcessing(("[SEP]", 3), ("[CLS]", 2))
    else:
        tokenizer = Tokenizer.from_file(str(FIXTURES / "tiny-bart" / "tokenizer.json"))
        tokenizer.post_processor = processors.RobertaProcessing(
            ("</s>", 2), ("<s>", 0), add_prefix_space=False
        )
    torch.manual_seed(0)
    config = AutoConfig.for_model(
        kind, vocab_size=400, max_position_embeddings=66, initializer_range=0.2, **SIZES
    )
    model, folder = AutoModelForMaskedLM.from_config(config), FIXTURES / f"tiny-{kind}"
    with torch.no_grad():
        for parameter in model.parameters():  # biases and norms too, so that a swapped one shows
            parameter += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    (folder / "tokenizer.json").write_text(json.dumps(json.loads(tokenizer.to_str())))
    tokenizer.enable_padding(pad_id=config.pad_token_id)
    encodings = tokenizer.encode_batch(TEXTS)
    record(folder, folder.name, [e.ids for e in encodings], [e.attention_mask for e in encodings], step=3)


def record(source, name, tokens, mask, step):
    """Every layer's states of the real tokens, at every ``step``-th feature."""
    tokens, mask = torch.tensor(tokens), torch.tensor(mask)
    with torch.no_grad():
        output = AutoModel.from_pretrained(source).eval()(tokens, mask, output_hidden_states=True)
    states = torch.stack(output.hidden_states)[:, mask.bool(), ::step]
    np.savez_compressed(FIXTURES / f"{name}.npz", tokens=tokens, mask=mask, step=step, states=states)


if __name__ == "__main__":
    make_tiny_checkpoint("bert")
    make_tiny_checkpoint("roberta")
    for source in ("google-bert/bert-base-uncased", "FacebookAI/roberta-base"):
        inputs = AutoTokenizer.from_pretrained(source)(TEXTS, padding=True)
        record(source, source.split("/")[1], inputs.input_ids, inputs.attention_mask, step=67)
