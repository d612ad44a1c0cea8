"""The configs and tokenizers of transformers serve wherever ours do, and are imported only when needed."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import chex
import huggingface_hub
import jax
import numpy as np
import pytest
import transformers
from huggingface_hub.utils import filter_repo_objects

from jtemporal import InputError, data, eot, nn
from jtemporal.nn import hub
from jtemporal.nn.tokenization import as_tokenizer

TEXT = "The baker sold </s> and [SEP] bread, naïvely."


def without_tokenizer_json(source, folder):
    """A copy of a checkpoint with the older files: vocab.txt, or vocab.json and merges.txt."""
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("tokenizer.json"))
    hub.read_tokenizer(source).model.save(str(folder))
    return folder


def assert_same_encoding(found, expected, text=TEXT):
    whole = expected.num_special_tokens_to_add(False) > 0  # the tiny BART's file has no rules for the ends
    found, expected = (tokenizer.encode(text, add_special_tokens=whole) for tokenizer in (found, expected))
    assert found.ids == expected.ids
    assert not whole or found.offsets == expected.offsets


@pytest.mark.parametrize("name", ["tiny-bart", "tiny-bert", "tiny-roberta"])
def test_a_model_takes_their_config(fixtures, name):
    ours = nn.load_pretrained(fixtures / name)
    theirs = type(ours.model)(transformers.AutoConfig.from_pretrained(fixtures / name))
    assert theirs == ours.model and hash(theirs) == hash(ours.model)  # so jit takes it as a static argument
    assert repr(theirs.config) == repr(ours.model.config)


def test_a_model_runs_on_a_config_that_was_made_in_python():
    config = transformers.RobertaConfig(
        vocab_size=9, hidden_size=8, num_hidden_layers=1, num_attention_heads=2
    )
    tokens = np.zeros((2, 5), int)
    states, _ = jax.eval_shape(nn.Bert(config).init_with_output, jax.random.key(0), tokens, tokens)
    chex.assert_shape(states, (2, 5, 8))
    assert nn.Bert(config).config.first_position == 2


def test_their_defaults_are_ours():
    assert nn.Bart(transformers.BartConfig()).config == nn.BartConfig()
    assert nn.Bert(transformers.BertConfig()).config == nn.BertConfig()


@pytest.mark.parametrize(
    ("model", "config", "message"),
    [
        (nn.Bart, transformers.BertConfig(), "BertConfig: model_type is 'bert', but a BART model is needed"),
        (nn.Bert, transformers.BartConfig(), "BERT or RoBERTa is needed"),
        (nn.Bert, transformers.BertConfig(is_decoder=True), "is a decoder"),
        (nn.Bart, transformers.BartConfig(activation_function="mish"), "activation 'mish'"),
        (nn.Bart, {"d_model": 8}, "must be a BartConfig, of jtemporal or transformers, not a dict"),
    ],
)
def test_a_config_that_cannot_be_used_is_refused(model, config, message):
    with pytest.raises(InputError, match=message):
        model(config)


def test_their_tokenizer_is_copied_and_ours_is_not(tiny_bart):
    ours, theirs = hub.read_tokenizer(tiny_bart), transformers.AutoTokenizer.from_pretrained(tiny_bart)
    assert as_tokenizer(ours) is ours
    backend = theirs.backend_tokenizer
    backend.enable_truncation(4)
    backend.enable_padding(length=64)
    before = backend.to_str()
    assert_same_encoding(as_tokenizer(theirs), ours)
    assert backend.to_str() == before and not backend.encode_special_tokens


def test_a_name_is_not_a_tokenizer():
    with pytest.raises(InputError, match=r"must be a tokenizers\.Tokenizer.*not a str"):
        as_tokenizer("facebook/bart-base")


def test_the_tagger_takes_their_tokenizer_and_config(tiny_bart, examples):
    pretrained = nn.load_pretrained(tiny_bart)
    ours = eot.Tagger(pretrained.tokenizer, pretrained.model.config, 8)
    tokenizer = transformers.AutoTokenizer.from_pretrained(tiny_bart)
    theirs = eot.Tagger(tokenizer, transformers.AutoConfig.from_pretrained(tiny_bart), 8)
    story = data.read_sequences(examples / "stories.tsv")[0]
    assert theirs.config == ours.config and theirs.tokenize(story) == ours.tokenize(story)
    assert theirs.text(theirs.words("the </s> end")) == "the </s> end"


@pytest.mark.parametrize("name", ["tiny-bart", "tiny-bert", "tiny-roberta"])
def test_a_checkpoint_without_tokenizer_json(fixtures, tmp_path, name):
    folder = without_tokenizer_json(fixtures / name, tmp_path / name)
    assert_same_encoding(nn.load_pretrained(folder).tokenizer, hub.read_tokenizer(fixtures / name))


@pytest.mark.weights
@pytest.mark.parametrize("name", ["facebook/bart-base", "FacebookAI/roberta-base"])
def test_a_real_vocabulary_gives_what_its_tokenizer_json_does(examples, tmp_path, name):
    whole = hub.read_tokenizer(hub.locate(name))
    shutil.copy(hub.locate(name) / "config.json", tmp_path)
    whole.model.save(str(tmp_path))
    assert_same_encoding(hub.read_tokenizer(tmp_path), whole, TEXT + (examples / "news.txt").read_text())


def test_the_hub_is_asked_for_the_files_of_a_cased_vocabulary(fixtures, tmp_path, monkeypatch):
    repository = without_tokenizer_json(fixtures / "tiny-bert", tmp_path / "repository")
    (repository / "tokenizer_config.json").write_text(json.dumps({"do_lower_case": False}))

    def download(name, revision, allow_patterns):
        (tmp_path / "copy").mkdir()
        for file in filter_repo_objects(
            [path.name for path in repository.iterdir()], allow_patterns=allow_patterns
        ):
            shutil.copy(repository / file, tmp_path / "copy")
        return tmp_path / "copy"

    monkeypatch.setattr(huggingface_hub, "snapshot_download", download)
    tokenizer = hub.read_tokenizer(hub.locate("nobody/cased-bert"))
    assert tokenizer.encode("The the", add_special_tokens=False).tokens == ["[UNK]", "the"]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({}, "has no tokenizer.json, nor vocab.json and merges.txt, nor vocab.txt"),
        ({"vocab.json": "{}"}, "has no tokenizer.json"),
        ({"vocab.txt": "the\nend\n"}, "RobertaTokenizer finds no vocabulary in vocab.json, merges.txt"),
        ({"vocab.json": "{", "merges.txt": ""}, "cannot read the tokenizer"),
    ],
)
def test_no_empty_tokenizer_is_built(tiny_bart, tmp_path, files, message):
    shutil.copy(tiny_bart / "config.json", tmp_path)
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=message):
        hub.read_tokenizer(tmp_path)


def test_a_checkpoints_own_code_is_never_run(fixtures, tmp_path):
    folder = without_tokenizer_json(fixtures / "tiny-bert", tmp_path / "bert")
    (folder / "own.py").write_text("raise RuntimeError('this was run')")
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"auto_map": {"AutoTokenizer": [None, "own.Own"]}})
    )
    assert_same_encoding(hub.read_tokenizer(folder), hub.read_tokenizer(fixtures / "tiny-bert"))


def in_a_new_process(program, *arguments):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    result = subprocess.run(command, capture_output=True, text=True, cwd=Path(__file__).parents[2])
    assert result.returncode == 0, result.stderr


@pytest.mark.slow
def test_it_is_imported_only_for_a_vocabulary_and_needs_no_pytorch(fixtures, tmp_path):
    program = """
import sys
sys.modules["torch"] = None  # as if it were not installed
from jtemporal import api, cli, eot, extract, nn, ucgraph

whole, older = sys.argv[1:]
expected = nn.load_pretrained(whole)
assert "transformers" not in sys.modules
assert nn.load_pretrained(older).tokenizer.encode("the end").ids == expected.tokenizer.encode("the end").ids

import transformers
assert not transformers.is_torch_available()
assert nn.Bert(transformers.AutoConfig.from_pretrained(whole)) == expected.model
"""
    whole = fixtures / "tiny-roberta"
    in_a_new_process(program, whole, without_tokenizer_json(whole, tmp_path / "older"))


@pytest.mark.weights
def test_the_shipped_models_do_not_import_it():
    program = """
import sys
import jtemporal

assert jtemporal.timeline("The ferry left after the storm ended.").events
assert jtemporal.order(["She paid.", "She chose a book."]).order
assert "transformers" not in sys.modules
"""
    in_a_new_process(program)
