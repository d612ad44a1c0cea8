"""The variants' benchmarks and examples, at tiny sizes."""

import re
import runpy

import pytest

pytestmark = pytest.mark.scripts


def test_a_race_replaces_only_its_own_rows(script, tmp_path):
    for peer in ("ot", "ott", "torch"):
        pytest.importorskip(peer)
    (tmp_path / "results.json").write_text('{"races": [{"variant": "barycenter"}, {"variant": "grid"}]}')
    kept, raced = script("benchmarks.transport.variants", "--only barycenter --shape 2 16 --rounds 1")[
        "races"
    ]
    assert kept == {"variant": "grid"}
    assert raced["distance"]["jtemporal"] <= 1e-3 and "POT" in raced["seconds"]


def test_the_memory_of_large_problems(script):
    results = script("benchmarks.transport.variant_scaling", "--side 8 --epsilons 0.1 --low-rank-sizes 40")
    assert results["divergence"]["points"] == 30_000 and results["divergence"]["megabytes"] < 200
    assert results["grid"][0]["converged"] and results["low_rank"][0]["converged"]


@pytest.mark.parametrize(
    ("name", "flags", "worked"),
    [
        ("colour_transfer", "--samples 100", lambda distance: distance < 0.05),
        ("image_flow", "--side 24", lambda distance: 0.05 < distance < 0.3),
        ("gradient_flow", "--points 16", lambda divergence: divergence < 0.01),
        ("minibatch_matching", "--batches 2 --size 24", lambda drawn, matched: matched < 0.9 * drawn),
        ("learn_cost", "--steps 40", lambda before, after: after > 2 * before),
    ],
)
def test_an_example(name, flags, worked, script, tmp_path, capsys):
    script(f"examples.transport.{name}", f"{flags} --out {tmp_path / 'picture.png'}", results=None)
    assert worked(*map(float, re.findall(r"-?\d+\.\d+", capsys.readouterr().out)))
    assert (tmp_path / "picture.png").stat().st_size


def test_a_prior_plan_is_learned_in_thirty_lines(examples, capsys):
    file = examples / "transport" / "learn_prior.py"
    runpy.run_path(str(file))
    before, after = map(float, re.findall(r"\d\.\d+", capsys.readouterr().out))
    assert before < 0.2 and after > 0.8 and len(file.read_text().splitlines()) <= 30
