"""The solvers' benchmarks, at tiny sizes."""

import pytest

pytestmark = pytest.mark.scripts


@pytest.fixture
def peers():
    for peer in ("ot", "ott", "torch"):
        pytest.importorskip(peer)


def test_sinkhorn_and_ipot(script, peers):
    results = script("benchmarks.transport.solvers", "--only tokens --count 1 --epsilons 0.2 --rounds 1")
    assert results["sinkhorn"][0]["settings"].keys() == {"OTT-JAX", "POT"}
    assert results["ipot"][0]["cost_off_by"] < 1e-3


def test_exact(script, peers):
    pytest.importorskip("lap")
    flags = "--sizes 16 --families clusters --tiny-count 4 --easy-size 16 --rounds 1"
    results = script("benchmarks.transport.exact", flags)
    assert [row["family"] for row in results["races"]] == ["clusters", "digit histograms"]


@pytest.mark.corpora
def test_exact_geometries(script, peers):
    flags = "--only grids scans --sides 32 --scan-size 100"
    races = script("benchmarks.transport.exact_geometries", flags)["races"]
    assert "speedup" in races["scans 100"] and len(races["DOTmark 32"]["classes"]) == 10


def test_exact_stress(script, capsys):
    script("benchmarks.transport.exact_stress", "--count 3 --largest 16", results=None)
    assert "3 of 3 are right" in capsys.readouterr().out


def test_shared_cost(script, peers):
    (row,) = script("benchmarks.transport.shared_cost", "--count 2 --epsilons 0.2 --rounds 1")["races"]
    assert row["seconds"].keys() == {"one to many", "pairs", "POT"}


def test_first_calls(script, peers):
    flags = "--sides 8 --solvers sinkhorn --count 2 --largest 8 --growth-counts 2 --growth-largest 8"
    assert script("benchmarks.transport.first_calls", flags)["sinkhorn"]["first_pass_in_ott_compiles"] > 0


def test_stress(script):
    assert script("benchmarks.transport.stress", "--count 2 --largest 16")["exact"] == {"right": 2}
