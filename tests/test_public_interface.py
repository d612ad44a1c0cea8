"""Programs and shell scripts that were written against an earlier interface keep working.

tests/record_interface.py describes the snapshots, and pins new names.
"""

import json
import re
from dataclasses import dataclass, field, make_dataclass
from typing import Annotated, Literal, NamedTuple

import pytest
import tyro
from record_interface import SNAPSHOTS, describe, describe_command, interface


class Signature(NamedTuple):
    positional: list[str]
    by_keyword: set[str]
    defaults: dict[str, str | None]  # None if the parameter is required


def parse(parameters):
    defaults = {name: default or None for name, _, default in (p.partition("=") for p in parameters)}
    names = list(defaults)
    star = next((index for index, name in enumerate(names) if name.startswith("*")), len(names))
    slash = names.index("/") if "/" in names else 0
    return Signature(
        positional=[name for name in names[:star] if name != "/"],
        by_keyword=set(names[slash:]) - {"*", "/"},
        defaults={name: default for name, default in defaults.items() if name not in ("*", "/")},
    )


def broken_calls(pinned, current):
    old, new = parse(pinned), parse(current)
    for name, default in old.defaults.items():
        if name not in new.defaults:
            yield f"{name} is gone"
        elif default is not None and new.defaults[name] != default:
            yield f"the default of {name} was {default}, and is {new.defaults[name] or 'gone'}"
        elif name in old.by_keyword - new.by_keyword:
            yield f"{name} is no longer a keyword"
    for name, default in new.defaults.items():
        if name not in old.defaults and default is None and not name.startswith("*"):
            yield f"{name} is new and required"
    # A new positional parameter may follow the old ones, unless it would take a value from *args.
    has_args = any(re.match(r"\*\w", name) for name in old.defaults)
    if (new.positional if has_args else new.positional[: len(old.positional)]) != old.positional:
        yield f"the positional parameters were {old.positional}, and are {new.positional}"


def breaks(pinned, current):
    """A line for each thing that the ``pinned`` entries promise, and the ``current`` ones do not give."""
    lines = []
    for name, entry in pinned.items():
        if name not in current:
            lines.append(f"{name} is gone")
            continue
        for aspect, old in entry.items():
            new = current[name].get(aspect)
            if aspect == "parameters" and new is not None:
                lines += [f"{name}: {problem}" for problem in broken_calls(old, new)]
            elif aspect in ("choices", "aliases", "bases"):
                lines += [
                    f"{name}: {lost} is not among its {aspect}" for lost in old if lost not in (new or ())
                ]
            elif new != old and (old, new) != ("one value", "many values"):
                lines.append(f"{name}: {aspect} changed from {old} to {new}")
    return lines


def has_upgrade_step(line):
    """A default may change if a row of the changelog names its function, class or command, and its value."""
    name = r"jtemporal[. ](?:e?ot\.)?([\w ]+)"
    changed = re.fullmatch(rf"{name}: the default of -*(\w+) was (.+), and is .+", line)
    if not changed:
        return False
    row = rf"^\|.*`{changed[1]}`.*\|.*\b{changed[2]}={re.escape(changed[3])}[,`]"
    return bool(re.search(row, (SNAPSHOTS.parents[2] / "CHANGELOG.md").read_text("utf-8"), re.MULTILINE))


@pytest.fixture(scope="module")
def current():
    return interface()


@pytest.mark.parametrize("snapshot", sorted({"0.1.0", *(path.stem for path in SNAPSHOTS.glob("*.json"))}))
def test_nothing_that_was_pinned_is_broken(current, snapshot):
    found = breaks(json.loads((SNAPSHOTS / f"{snapshot}.json").read_text()), current)
    found = [line for line in found if not has_upgrade_step(line)]
    assert not found, "\n".join(found)


def test_the_parser_offers_the_flags_as_they_are_described(current, run, monkeypatch):
    """The description comes from the commands' dataclasses, so it cannot see how the parser is set up."""
    monkeypatch.setenv("COLUMNS", "200")
    commands = [name for name, entry in current.items() if " " in name and "parameters" in entry]
    assert "jtemporal train eot" in commands
    for command in commands:
        code, out, _ = run(f"{command.removeprefix('jtemporal ')} --help")
        described = {name for name in parse(current[command]["parameters"]).defaults if name.startswith("--")}
        offered = set(re.findall(r"^\W (?:-\w(?: \S+)?, )?(--\w[\w-]*)", out, re.MULTILINE))
        assert (code, offered) == (0, {"--help", *described}), command


def verdict(describer, old, new):
    return "\n".join(breaks(describer("it", old), describer("it", new)))


def solve(cost, a=None, b=None, *, tol=0.1, steps=5): ...


def annotated(cost: "list[float]", a: int | None = None, b=None, *, tol: float = 0.1, steps=5) -> None: ...


@pytest.mark.parametrize(
    ("new", "problem"),
    [
        (lambda cost, a=None, b=None, *, steps=5: 0, "tol is gone"),
        (lambda matrix, a=None, b=None, *, tol=0.1, steps=5: 0, "cost is gone"),
        (lambda cost, b=None, a=None, *, tol=0.1, steps=5: 0, "positional parameters were"),
        (lambda cost, mask=None, a=None, b=None, *, tol=0.1, steps=5: 0, "positional parameters were"),
        (lambda cost, a=None, *, b=None, tol=0.1, steps=5: 0, "positional parameters were"),
        (lambda cost, /, a=None, b=None, *, tol=0.1, steps=5: 0, "cost is no longer a keyword"),
        (lambda cost, a=None, b=None, *, tol=0.2, steps=5: 0, "default of tol was 0.1, and is 0.2"),
        (lambda cost, a, b=None, *, tol=0.1, steps=5: 0, "default of a was None, and is gone"),
        (lambda cost, a=None, b=None, *, key, tol=0.1, steps=5: 0, "key is new and required"),
        (3, "parameters changed"),
    ],
)
def test_a_change_that_breaks_a_call_is_caught(new, problem):
    assert problem in verdict(describe, solve, new)


@pytest.mark.parametrize(
    "new",
    [
        annotated,
        lambda cost, a=None, b=None, mask=None, *, key=None, steps=5, tol=0.1, **options: 0,
        lambda cost=None, a=None, b=None, tol=0.1, steps=5: 0,
    ],
)
def test_annotations_and_new_optional_parameters_pass(new):
    assert not verdict(describe, solve, new)


def test_a_named_tuple_keeps_its_length():
    class Old(NamedTuple):
        plan: int

    class Longer(NamedTuple):
        plan: int
        gap: int = 0

    assert "fields changed from ['plan'] to ['plan', 'gap']" in verdict(describe, Old, Longer)


def test_a_class_keeps_its_methods_properties_and_defaults():
    @dataclass
    class Old:
        rows: list = field(default_factory=list)
        size = property(lambda self: 0)

        def save(self, file): ...

    @dataclass
    class Extended(Old):
        title: str = ""

        def draw(self): ...

    @dataclass
    class Broken:
        rows: list = field(default_factory=lambda: [0])

        def save(self, path): ...

    assert not verdict(describe, Old, Extended)
    found = verdict(describe, Old, Broken)
    assert (
        "rows was [], and is [0]" in found and "it.size is gone" in found and "it.save: file is gone" in found
    )


def test_a_default_config_may_gain_a_field_but_not_change_one():
    old = make_dataclass("Config", [("width", int, 4)], frozen=True)
    new = make_dataclass("Config", [("width", int, 4), ("depth", int, 1)], frozen=True)
    before, extended, changed = ((lambda config=config: 0) for config in (old(8), new(8), new(9)))
    assert not verdict(describe, before, extended)
    assert "was Config(width=8), and is Config(width=9)" in verdict(describe, before, changed)


FLAGS = {
    "file": (tyro.conf.Positional[str],),
    "output": (Annotated[str | None, tyro.conf.arg(aliases=["-o"])], None),
    "search": (Literal["beam", "nucleus"], "beam"),
    "json": (bool, False),
}


def command(**changes):
    flags = [(name, *flag) for name, flag in (FLAGS | changes).items() if flag]
    return make_dataclass("Command", flags, kw_only=True)


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"json": None}, "--json is gone"),
        ({"json": (bool | None, False)}, "--json: takes changed from no value to one value"),
        ({"file": (str,)}, "FILE is gone"),
        ({"output": (str | None, None)}, "-o is not among its aliases"),
        ({"search": (Literal["beam"], "beam")}, "nucleus is not among its choices"),
        ({"search": (Literal["beam", "nucleus"], "nucleus")}, "default of --search was 'beam'"),
        ({"top_p": (float,)}, "--top-p is new and required"),
    ],
)
def test_a_change_that_breaks_a_command_is_caught(changes, problem):
    assert problem in verdict(describe_command, command(), command(**changes))


def test_new_optional_flags_and_choices_pass():
    extended = command(top_p=(float, 0.8), search=(Literal["beam", "greedy", "nucleus"], "beam"))
    assert not verdict(describe_command, command(), extended)
