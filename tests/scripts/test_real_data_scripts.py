"""The benchmarks and the example that read scans and cells, on made-up ones."""

import tarfile
from pathlib import Path

import numpy as np
import pytest

pytestmark = pytest.mark.scripts


@pytest.fixture
def data(tmp_path, monkeypatch):
    from benchmarks.transport import real_data

    rng = np.random.default_rng(0)
    for folder in ("cells", "meshes"):
        (tmp_path / folder).mkdir()
    kinds = 3 * np.eye(6)[np.arange(120) % 6]
    np.savetxt(tmp_path / "cells/pbmc_3500_pcs.tsv.gz", kinds + rng.normal(0, 0.3, kinds.shape), header="pcs")
    np.savetxt(tmp_path / "cells/pbmc_3500_meta.tsv.gz", ["A"] * 72 + ["B"] * 48, "%s", header="donor")
    with tarfile.open(tmp_path / "meshes/meshes.tar.xz", "w:xz") as archive:
        for name in ("first.obj", "second.obj"):
            np.savetxt(tmp_path / name, rng.normal(size=(40, 3)), "v %f %f %f")
            archive.add(tmp_path / name, name)
    monkeypatch.setenv("JTEMPORAL_DATA", str(tmp_path))
    monkeypatch.setattr(real_data, "_members", real_data._members.__wrapped__)
    return tmp_path


def test_a_larger_epsilon_blurs_more(script, data):
    for row in script("benchmarks.transport.defaults", "--only divergence --size 20")["table"]:
        assert row["measure"][-1] > row["measure"][2] and row["converged"][2] == 1


def test_the_race_on_clouds(script, data):
    for peer in ("ot", "ott", "torch"):
        pytest.importorskip(peer)
    parts = script("benchmarks.transport.clouds", "--only unbalanced --size 20 --search-size 20")["parts"]
    assert {name.split()[0].strip(",") for name in parts["unbalanced"]["search"]} >= {
        "POT",
        "OTT-JAX",
        "jtemporal",
    }
    assert max(parts["unbalanced"]["distance"].values()) < 2e-3


def test_a_checkout_races_itself(script):
    for peer in ("ot", "ott", "torch"):
        pytest.importorskip(peer)
    rows = script("benchmarks.transport.earlier", f"{Path(__file__).parents[2]} --only 1-norm --rounds 1")[
        "rows"
    ]
    assert [row["seconds"].keys() for row in rows] == [{"now", "earlier"}] * 2


def test_labels_are_carried_between_donors(script, data, capsys):
    script("examples.transport.cell_labels", f"{data / 'cells'} --out {data / 'picture.png'}", results=None)
    assert float(capsys.readouterr().out.split()[-1]) > 0.9 and (data / "picture.png").stat().st_size


def test_gromov_wasserstein_is_raced_on_scans(script, data):
    for peer in ("ot", "torch"):
        pytest.importorskip(peer)
    rows = script("benchmarks.transport.gromov", "--only scans --size 20")["rows"]
    assert len(rows) == 2 and all(row["defaults"]["loss_ratio"] < 1.01 for row in rows.values())
