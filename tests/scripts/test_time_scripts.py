"""The scores of the times' values, on one text of each kind."""

import pytest

pytestmark = [pytest.mark.scripts, pytest.mark.weights]


def test_time_values(script, monkeypatch):
    from jtemporal.data import Document, Time

    times = (Time("t1", "3 May 2021", 11, 21, value="2021-05-03"), Time("t2", "1990", 37, 41, value="1991"))
    text = Document("d", "It fell on 3 May 2021. It rose up in 1990.", (), times=times)
    monkeypatch.setattr("experiments.common.graph_runs.documents", lambda *_: [text])
    results = script("experiments.ship.time_values", "--split dev --most-texts 1")
    counts = [results["wikiwars"][key] for key in ("right", "wrong", "false", "missing")]
    assert (results["phrasings"], counts) == ({"right": 1}, [1, 1, 1, 0])
