"""Both models follow the single device's loss, with uneven lengths and batches that no mesh divides."""

import json

import pytest
from launching import finished
from numpy.testing import assert_allclose
from tiny_runs import STORIES

from jtemporal import eot, ucgraph
from jtemporal.train.run import logs

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    message = finished("tiny_runs.py", folder / "alone", "eot,ucgraph", devices=1)
    assert "examples/s" in message and "tokens/s" in message and "left" in message
    assert (folder / "alone" / "eot" / "loss.png").read_bytes().startswith(b"\x89PNG")
    return folder / "alone"


@pytest.mark.parametrize(
    ("settings", "flags"),
    [({"devices": 8}, ["--shard", "--remat", "--layer-loop", "scan"]), ({"processes": 2}, [])],
    ids=["devices", "processes"],
)
def test_the_loss_is_the_single_devices(alone, settings, flags):
    many = alone.with_name(next(iter(settings)))
    finished("tiny_runs.py", many, "eot,ucgraph", *flags, **settings)
    for model, library, count in (("eot", eot, len(STORIES)), ("ucgraph", ucgraph, 3)):
        for file, length in (("metrics.jsonl", 20), ("dev.jsonl", 1)):
            expected, found = (logs.read(run / model / file) for run in (alone, many))
            assert len(found) == length
            assert [r["examples"] for r in found] == [r["examples"] for r in expected]
            losses = [[record["loss"] for record in run] for run in (found, expected)]
            print(model, file, max(abs(x / y - 1) for x, y in zip(*losses, strict=True)))
            assert_allclose(*losses, rtol=1e-4)
        assert found[0]["examples"] == count
        library.load(many / model / "best")
    assert {record["examples"] for record in logs.read(many / "eot" / "metrics.jsonl")} == {3, 5}


def test_sharding_saves_memory(tiny_bart, tmp_path):
    """Wide enough that XLA, left to itself, would gather the whole batch on every device."""
    sizes = {
        "d_model": 96,
        "encoder_ffn_dim": 384,
        "decoder_ffn_dim": 384,
        "encoder_layers": 1,
        "decoder_layers": 1,
    }
    (tmp_path / "config.json").write_text(
        json.dumps(json.loads((tiny_bart / "config.json").read_text()) | sizes)
    )
    copied, sharded = map(int, finished("step_memory.py", tmp_path, devices=8).split()[-2:])
    assert sharded < 0.8 * copied


def test_the_first_device_holds_no_more_than_the_others(tmp_path):
    lines = finished("resident_memory.py", tmp_path, devices=2).splitlines()
    found = [json.loads(line) for line in lines if line.startswith("{")]
    assert len(found) == 4
    for case in found:
        first, second = case["bytes"]
        assert second > 80_000 and abs(first - second) < 2_000, case  # the smallest base takes 80 kB
