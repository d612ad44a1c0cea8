"""DeScript, ProPara and the recipes, from files written here in their formats, and the real ones."""

import json
import shutil

import pytest

from jtemporal.data import load_sequences


def texts(sequence):
    return [event.text for event in sequence.events]


def test_descript_holds_out_a_scenario_with_its_misspelt_twin(tmp_path, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))
    (files := tmp_path / "files").mkdir()
    for name in ("flying in an airplane", "fyling in an airplane", "making coffee"):
        steps = f'<item slot="1" original="Begin {name} "/><item slot="2" original="Stop &amp; rest"/>'
        (files / f"{name}.new.xml").write_text(f'<scripts><script id="1">{steps}</script></scripts>')
    shutil.make_archive(tmp_path / "descript" / "descript", "xztar", files)
    held_out = load_sequences("descript", "test")
    assert [steps.id for steps in held_out] == ["flying in an airplane/1", "flying in an airplane/2"]
    assert list(map(texts, load_sequences("descript", "train"))) == [["Begin making coffee", "Stop & rest"]]


def test_propara_has_a_step_for_each_sentence(tmp_path, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))
    (tmp_path / "propara").mkdir()
    record = {"para_id": "7", "sentence_texts": ["Snow falls.", "It turns to ice."], "participants": ["snow"]}
    (tmp_path / "propara" / "grids.v1.dev.json").write_text(json.dumps(record) + "\n")
    (process,) = load_sequences("propara", "dev")
    assert (process.id, texts(process)) == ("7", record["sentence_texts"])


def test_a_recipe_gives_the_words_of_each_numbered_list_and_is_split_by_its_dish(tmp_path, monkeypatch):
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))
    (files := tmp_path / "files").mkdir()
    (files / "broth.md").write_bytes(
        b"---\r\ntags: ['soup']\r\n---\r\n## Ingredients\r\n1. bones\r\n2. salt\r\n## Directions\r\n"
        b"1. Roast the [bones](/b)\r\n   **well**.\r\n\r\n![a pan](p.png)\r\n\r\n2. Simmer.\r\n"
        b"### To serve\r\n1. Strain.\r\n2. Salt.\r\n"
    )
    (files / "toast.md").write_text("1. Toast.\n2. Dip it in soup.\n")
    shutil.make_archive(tmp_path / "recipes" / "recipes", "xztar", files)
    found = {steps.id: texts(steps) for steps in load_sequences("recipes", "test")}
    assert found == {"broth/1": ["Roast the bones well.", "Simmer."], "broth/2": ["Strain.", "Salt."]}
    assert [steps.id for steps in load_sequences("recipes", "train")] == ["toast/1"]


@pytest.mark.corpora
@pytest.mark.parametrize(
    ("name", "total", "topics"),
    [("descript", 3845, [24, 8, 8]), ("propara", 488, [391, 43, 54]), ("recipes", 410, [269, 50, 77])],
)
def test_the_real_splits_hold_everything_and_share_no_topic(name, total, topics):
    splits = [load_sequences(name, split) for split in ("train", "dev", "test")]
    assert len({sequence.id for split in splits for sequence in split}) == total
    found = [{sequence.id.partition("/")[0] for sequence in split} for split in splits]
    assert list(map(len, found)) == topics
    assert len(set().union(*found)) == sum(topics)
