"""Model folders as earlier releases wrote them. Never rewrite a fixture; add one for a new version."""

import json
import shutil

import chex
import pytest
from flax.traverse_util import flatten_dict
from safetensors.numpy import load_file

from jtemporal import InputError, data, eot, extract, ucgraph
from jtemporal.ucgraph.adapters import with_adapters

STORED = {
    "eot-1": (eot, "tiny-bart"),
    "eot-2": (eot, "tiny-bart"),
    "extractor-1": (extract, "tiny-roberta"),
    "ucgraph-1": (ucgraph, "tiny-bert"),
    "ucgraph-2": (ucgraph, "tiny-roberta"),
}


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_and_a_newer_one_is_refused(fixtures, tmp_path, name):
    (library, base), folder = STORED[name], shutil.copytree(fixtures / "stored" / name, tmp_path / name)
    model, stored = library.load(folder, base=str(fixtures / base)), load_file(folder / "model.safetensors")
    loaded = flatten_dict(model.params, sep=".")
    kept = [key for key in stored if "lora" not in key]  # adapters are merged
    assert kept
    chex.assert_trees_all_equal([loaded[key] for key in kept], [stored[key] for key in kept])
    assert library is not eot or model.tagger.indexed == (name == "eot-1")

    record = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99 is newer"):
        library.load(folder)


def test_adapters_and_time_heads_open_whole(fixtures):
    stored, base = fixtures / "stored", str(fixtures / "tiny-roberta")
    model = ucgraph.load(stored / "ucgraph-2", base=base)
    adapters = with_adapters(model.encoder, stored / "adapters-1").adapters
    chex.assert_trees_all_equal(model.encoder.adapters, adapters)
    assert model.calibrations == {"far": (0.5, -0.25)}
    for name, params in ("adapters-1", adapters), ("times-1", extract.load_times(stored / "times-1").params):
        chex.assert_trees_all_equal(
            flatten_dict(params, sep="."), load_file(stored / name / "model.safetensors")
        )


def test_the_extractor_finds_what_it_found_when_it_was_stored(fixtures):
    model = extract.load(fixtures / "stored" / "extractor-1", base=str(fixtures / "tiny-roberta"))
    recorded = json.loads((fixtures / "stored" / "extractor-1.json").read_text())
    expected, predicates = recorded["extraction"], recorded["predicates"]
    (found,) = extract.find_events(model, [data.Document(expected["id"], expected["text"], ())])
    assert json.loads(json.dumps(found.to_dict())) == expected
    assert extract.find_predicates(model, list(predicates)) == list(predicates.values())
