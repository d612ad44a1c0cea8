import importlib
import re
from pathlib import Path

import optax
import pytest

DOCS = Path(__file__).parents[1] / "docs"


def test_the_listed_interface_is_the_exported_one():
    listed, module = {}, None
    for named, names in re.findall(r"^\|(.*?)\|(.*?)\|", (DOCS / "api.md").read_text(), re.MULTILINE)[2:]:
        module = named.strip(" `") or module
        listed.setdefault(module, set()).update(re.findall(r"`(\w+)`", names))
    assert len(listed) > 1
    assert listed == {module: set(importlib.import_module(module).__all__) for module in listed}


@pytest.mark.parametrize(
    "page",
    [pytest.param("solvers.md", marks=pytest.mark.slow), pytest.param("api.md", marks=pytest.mark.weights)],
)
def test_the_example_runs(page, monkeypatch):
    monkeypatch.chdir(DOCS.parent)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1], names)
    assert 0 < optax.tree.norm(names["gradient"]) < float("inf")
