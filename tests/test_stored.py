"""Model folders as earlier releases wrote them. Never rewrite a fixture; add one for a new version."""

import json
import shutil

import chex
import pytest
from flax.traverse_util import flatten_dict
from safetensors.numpy import load_file

from jtemporal import InputError, eot, ucgraph

STORED = {"eot-1": (eot, "tiny-bart"), "eot-2": (eot, "tiny-bart"), "ucgraph-1": (ucgraph, "tiny-bert")}


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_and_a_newer_one_is_refused(fixtures, tmp_path, name):
    (library, base), folder = STORED[name], shutil.copytree(fixtures / "stored" / name, tmp_path / name)
    model, stored = library.load(folder, base=str(fixtures / base)), load_file(folder / "model.safetensors")
    loaded = flatten_dict(model.params, sep=".")
    kept = [key for key in stored if "lora" not in key]  # adapters are merged
    assert kept
    chex.assert_trees_all_equal([loaded[key] for key in kept], [stored[key] for key in kept])
    assert library is ucgraph or model.tagger.indexed == (name == "eot-1")

    record = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(record | {"format_version": 99}))
    with pytest.raises(InputError, match="format version 99 is newer"):
        library.load(folder)
