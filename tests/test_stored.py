"""Model folders, timelines and corrections as earlier releases wrote them.

Never rewrite a fixture; add one for a new version.
"""

import json
import shutil
import subprocess
import sys

import chex
import pytest
from flax.traverse_util import flatten_dict
from safetensors.numpy import load_file

from jtemporal import InputError, Timeline, data, eot, extract, ucgraph
from jtemporal.ucgraph.adapters import with_adapters

STORED = {
    "eot-1": (eot, "tiny-bart"),
    "eot-2": (eot, "tiny-bart"),
    "eot-3": (eot, "tiny-bart"),
    "extractor-1": (extract, "tiny-roberta"),
    "ucgraph-1": (ucgraph, "tiny-bert"),
    "ucgraph-2": (ucgraph, "tiny-roberta"),
    "ucgraph-3": (ucgraph, "tiny-roberta"),
}


@pytest.mark.parametrize("name", STORED)
def test_it_opens_whole_and_a_newer_one_is_refused(fixtures, tmp_path, name):
    (library, base), folder = STORED[name], shutil.copytree(fixtures / "stored" / name, tmp_path / name)
    model, stored = library.load(folder, base=str(fixtures / base)), load_file(folder / "model.safetensors")
    loaded = flatten_dict(model.params, sep=".")
    kept = [key for key in stored if "lora" not in key]  # adapters are merged
    assert kept
    chex.assert_trees_all_equal([loaded[key] for key in kept], [stored[key] for key in kept])
    assert library is not eot or model.tagger.indexed == (name != "eot-2")
    assert library is not eot or model.temperature == (1.5 if name == "eot-3" else 1)
    assert library is not ucgraph or model.network.config.recurrent == (name == "ucgraph-3")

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


def test_a_timeline_of_the_first_release_opens_whole_with_its_guesses_apart_from_its_facts(fixtures):
    file = fixtures / "stored" / "timeline-0.json"
    timeline, stored = Timeline.load(file), json.loads(file.read_text())
    record = timeline.to_dict()
    assert all(record[name] == stored[name] for name in stored if name != "events")
    old, new = stored["events"][3], timeline.events[3]
    assert (old["text"], old["earliest"], old["latest"]) == ("replaced", "2021-05-03", "2021-07-31")
    assert (new.earliest, new.latest, new.estimate.earliest) == (None, "2021-09-20", "2021-05-01")
    assert timeline.events[5].status == "alleged"
    assert set(timeline.corrections) == {
        data.Correction("e5", "e6", "before"),
        data.Correction("e6", "e7", "before"),
        data.Correction("e3", "t2", "is_included"),
    }


def test_a_timeline_of_version_1_opens_whole_and_gains_its_main_events(fixtures):
    stored = json.loads((fixtures / "stored" / "timeline-1.json").read_text())
    timeline = Timeline.from_dict(stored)
    record = timeline.to_dict()
    for events in record["events"], record["set_aside"]["events"]:
        assert all((event.pop("actors"), event.pop("same_as")) == ([], None) for event in events)
        events[:] = [{name: x for name, x in event.items() if name != "main"} for event in events]
    assert {name: record[name] for name in stored} == stored | {"version": 2}
    assert timeline.main_events()[0][0].text == "flooded" and len(timeline.documents) == 1
    assert len(timeline.corrected([], replace=True).events) == len(timeline.events) + 1


def test_a_timeline_opens_unchanged_and_a_newer_one_is_refused(fixtures):
    record = json.loads((fixtures / "stored" / "timeline-2.json").read_text())
    timeline = Timeline.from_dict(record)
    assert timeline.to_dict() == record and len(timeline.documents) == 3
    assert [one.label for one in timeline.corrections] == ["split", "join"]
    with pytest.raises(InputError, match="format version 99 is newer"):
        Timeline.from_dict(record | {"version": 99})


def test_corrections_of_each_version_apply(fixtures):
    stored = fixtures / "stored"
    timeline = Timeline.load(stored / "timeline-0.json")
    assert data.Correction("e4", "e3", "before") in timeline.corrected(stored / "known-0.json").corrections
    expected = Timeline.load(stored / "timeline-1.json").corrections
    assert timeline.corrected(stored / "known-1.json").corrections == expected


def test_the_command_converts_a_saved_timeline_and_loads_no_model(fixtures, run, tmp_path):
    stored = fixtures / "stored"
    arguments = ["timeline", f"{stored}/timeline-0.json", "--known", f"{stored}/known-1.json"]
    code = "import sys; from jtemporal import cli; cli.main(sys.argv[1:]); sys.exit('jax' in sys.modules)"
    printed = subprocess.run(
        [sys.executable, "-c", code, *arguments], check=True, capture_output=True, text=True
    )
    assert "2021-06 (yours)" in printed.stdout
    both = tmp_path / "both.jsonl"
    both.write_text("".join((stored / f"timeline-{n}.json").read_text() for n in (0, 1)))
    for ending in "html", "json", "tml", "csv", "dot", "md", "xlsx":
        assert run(f"timeline {both} -o {tmp_path}/out --format {ending}")[0] == 0
    assert len(list((tmp_path / "out").iterdir())) == 14
    for flags, message in [
        (f"{both} --known {stored}/known-1.json", "one text"),
        (f"{both} --date 2020-01-01", "--date needs the text itself"),
        (f"{stored}/known-1.json", "give corrections as --known"),
    ]:
        status, _, error = run(f"timeline {flags}")
        assert status == 2 and message in error
