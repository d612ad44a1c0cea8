"""The page for users of POT and OTT-JAX: the two calls in each row of its tables agree."""

import importlib
import re
from pathlib import Path

import jax
import numpy as np
import pytest

pytestmark = pytest.mark.scripts
PAGE = (Path(__file__).parents[2] / "docs" / "from-pot-and-ott.md").read_text()
ROWS = re.findall(r"^\| (.*?) \| `(.*?)` \| `(.*?)` \|$", PAGE, re.MULTILINE)
OTT = "geometry.geometry geometry.pointcloud solvers.linear tools.sinkhorn_divergence tools.soft_sort".split()


@pytest.mark.parametrize(("theirs", "ours"), [row[1:] for row in ROWS], ids=[row[0] for row in ROWS])
def test_the_calls_agree(theirs, ours):
    pytest.importorskip("ott", reason="it is in the `peers` extra")
    names = {name.split(".")[1]: importlib.import_module(f"ott.{name}") for name in OTT}
    names["pot"] = importlib.import_module("ot")
    exec(re.search(r"```python\n(.*?)```", PAGE, re.DOTALL)[1], names)
    if not theirs.startswith("pot."):
        names |= {name: jax.device_put(z) for name, z in names.items() if isinstance(z, np.ndarray)}
    expected, found = (np.asarray(eval(call, names), float) for call in (theirs, ours))
    assert found.shape == expected.shape and np.abs(found - expected).sum() < 0.01 * np.abs(expected).sum()


def test_every_row_is_read():
    assert len(ROWS) == PAGE.count("\n| ") - 2
