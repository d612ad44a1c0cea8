import ast
import importlib
import json
import re
import shlex
import shutil
from pathlib import Path

import optax
import pytest

from jtemporal import cli
from jtemporal.files import SHIPPED

DOCS = Path(__file__).parents[1] / "docs"
PAGES = [DOCS.parent / "README.md", *sorted(DOCS.glob("*.md"))]
CODE_LINK = re.compile(r"\[([^\]]*)\]\(([^)]*\.py)\)")


def python_blocks(page):
    return re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)


def commands(text):
    """The arguments of each `jtemporal` command that is written out in full, in a block or in a table."""
    blocks = "".join(re.findall(r"```sh\n(.*?)```", text, re.DOTALL)).replace("\\\n", "")
    lines = re.findall(r"(?:^|\s\s)jtemporal ([^#>\n]*)", blocks, re.MULTILINE)
    lines += re.findall(r"^\| `jtemporal (\w+ (?:examples|\")[^`]*)`", text, re.MULTILINE)
    return [shlex.split(re.sub(r"\[.*?\]", "", line)) for line in lines if "…" not in line]


@pytest.fixture
def beside_the_examples(examples, tmp_path, monkeypatch):
    shutil.copytree(examples, tmp_path / "examples")
    monkeypatch.chdir(tmp_path)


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
        pytest.param("geometries.md", marks=pytest.mark.slow),
        pytest.param("exact.md", marks=pytest.mark.slow),
        pytest.param("gromov-wasserstein.md", marks=pytest.mark.slow),
        pytest.param("one-dimension.md", marks=pytest.mark.slow),
        pytest.param("api.md", marks=pytest.mark.weights),
    ],
)
def test_the_example_runs(page, monkeypatch):
    monkeypatch.chdir(DOCS.parent)
    names = {}
    exec(python_blocks(DOCS / page)[0], names)
    assert 0 < optax.tree.norm(names["gradient"]) < float("inf")


def test_the_page_on_writing_a_solver_shows_the_whole_example_file(examples):
    code = (examples / "own_solver.py").read_text()
    assert code == python_blocks(DOCS / "own-solver.md")[0] and len(code.splitlines()) <= 30


@pytest.mark.slow
def test_the_page_on_writing_a_solver_runs(monkeypatch, tiny_bart, tmp_path):
    monkeypatch.chdir(DOCS.parent)
    names = {"base": str(tiny_bart), "out": tmp_path / "run"}
    for code in python_blocks(DOCS / "own-solver.md"):
        exec(code, names)
    assert names["sent"][3] < 1e-3 < names["sent"][:3].min()
    assert names["gradient"] > 0  # a stiffer plan pays more in C
    assert json.loads((tmp_path / "run" / "metrics.jsonl").read_text().splitlines()[-1])["transport"] > 0


@pytest.mark.weights
@pytest.mark.usefixtures("beside_the_examples")
def test_every_other_python_example_runs():
    shutil.copytree(SHIPPED / "ucgraph", "run")
    run_above = (
        "solvers.md",
        "exact.md",
        "variants.md",
        "api.md",
        "own-solver.md",
        "one-dimension.md",
        "geometries.md",
        "gromov-wasserstein.md",
        "from-pot-and-ott.md",
    )
    names = {}
    for code in (code for page in PAGES if page.name not in run_above for code in python_blocks(page)):
        exec(code, names)
    assert names["found"].events and names["timeline"].relations and names["solution"].converged
    assert "ferry" in Path("ferry.html").read_text()


@pytest.mark.weights
@pytest.mark.usefixtures("beside_the_examples")
def test_the_commands_on_the_examples_run(capsys):
    def needs_nothing_else(arguments):
        own_input = arguments[0] == "before" or "examples/" in " ".join(arguments[1:2])
        return own_input and not {"--model", "--base"} & set(arguments)

    chosen = {tuple(c) for page in PAGES for c in commands(page.read_text()) if needs_nothing_else(c)}
    assert {c[0] for c in chosen} == {"timeline", "extract", "order", "infill", "complete", "place", "before"}
    for arguments in sorted(chosen):
        cli.main(arguments)
        assert capsys.readouterr().out or Path(arguments[-1]).stat().st_size


def test_every_command_in_the_manual_parses():
    found = [arguments for page in PAGES for arguments in commands(page.read_text())]
    assert len(found) > 30
    for arguments in found:
        assert cli.parse(arguments).run


def test_every_help_has_an_example_that_parses(run, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    waiting, seen = [""], 0
    while waiting:
        command = waiting.pop()
        code, out, _ = run(f"{command} --help")
        example = re.search(r"^Example: jtemporal (.*?)\n\n", out, re.MULTILINE | re.DOTALL)[1]
        assert code == 0 and example.startswith(command.strip()) and cli.parse(shlex.split(example)).run
        waiting += [f"{command} {name}" for name in re.findall(r"• (\w+)", out)]
        seen += 1
    assert seen > len(cli.COMMANDS) + 10


def test_version(run):
    assert re.fullmatch(r"jtemporal \d+\.\d+\S*\n", run("--version")[1])


def test_links_lead_somewhere():
    for page in PAGES:
        for name, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / name if name else page
            assert target.exists(), f"{page.name}: {name}"
            if anchor:
                headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
                slugs = [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings]
                assert anchor in slugs, f"{page.name}: {name}#{anchor}"


def defined_names(scope):
    """What a module or class defines itself, as opposed to importing. A method is `Class.method`."""
    for node in scope.body:
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name
        if isinstance(node, ast.ClassDef):
            yield from (f"{node.name}.{member}" for member in defined_names(node))
        if isinstance(node, ast.Assign):
            yield from map(ast.unparse, node.targets)


def test_the_papers_page_names_code_that_is_in_the_linked_file():
    links = CODE_LINK.findall((DOCS / "papers.md").read_text())
    assert len(links) > 40
    for name, target in links:
        file = DOCS / target
        assert name.strip("`") in {file.name, *defined_names(ast.parse(file.read_text()))}, target


@pytest.mark.parametrize(
    ("paper", "numbers"),
    [
        # Figures 1 to 3 of both papers are illustrations.
        ("EOT", {"Eq.": "1234567", "Algorithm": "12", "Table": "123", "Figure": "45"}),
        ("UCGraph", {"Eq.": "1234", "Algorithm": "1", "Table": "12345", "Figure": "456"}),
    ],
)
def test_the_papers_page_leads_from_every_numbered_item_to_code(paper, numbers):
    section = (DOCS / "papers.md").read_text().split(f"\n## {paper}\n")[1].split("\n## ")[0]
    rows = re.findall(r"^\| (\S+ \d) \|.*?\|(.*?)\|", section, re.MULTILINE)
    linked = sorted(item for item, code in rows if CODE_LINK.search(code))
    assert linked == sorted(f"{kind} {number}" for kind in numbers for number in numbers[kind])
