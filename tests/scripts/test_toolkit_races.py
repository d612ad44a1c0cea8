import pytest

pytestmark = pytest.mark.scripts


def test_values_and_gradients_are_raced_against_a_peer_that_agrees(script):
    for peer in ("ot", "ott", "torch"):
        pytest.importorskip(peer, reason="it is in the `peers` extra")
    rows = script("benchmarks.transport.toolkit", "--only line 1-norm barycentric --shape 2 4 --rounds 1")[
        "functions"
    ]
    assert [row["timed"] for row in rows] == ["value", "gradient"] * 3
    assert all(row["races"][0]["distance"].keys() >= {"POT", "jtemporal"} for row in rows)
