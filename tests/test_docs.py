import importlib
import json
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
    [
        pytest.param("solvers.md", marks=pytest.mark.slow),
        pytest.param("variants.md", marks=pytest.mark.slow),
        pytest.param("api.md", marks=pytest.mark.weights),
    ],
)
def test_the_example_runs(page, monkeypatch):
    monkeypatch.chdir(DOCS.parent)
    names = {}
    exec(re.search(r"```python\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)[1], names)
    assert 0 < optax.tree.norm(names["gradient"]) < float("inf")


@pytest.mark.slow
def test_the_page_on_writing_a_solver_runs(monkeypatch, tiny_bart, tmp_path):
    monkeypatch.chdir(DOCS.parent)
    names = {"base": str(tiny_bart), "out": tmp_path / "run"}
    for code in re.findall(r"```python\n(.*?)```", (DOCS / "own-solver.md").read_text(), re.DOTALL):
        exec(code, names)
    assert names["gradient"] > 0  # a stiffer plan pays more in C
    assert json.loads((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()[-1])["transport"] > 0


def test_links_lead_somewhere():
    for page in [DOCS.parent / "README.md", *DOCS.glob("*.md")]:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"
