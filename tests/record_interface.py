"""Records the public interface of the jtemporal that Python imports, for tests/test_public_interface.py.

    python tests/record_interface.py next                   # pins what has been added since the last release
    PYTHONPATH=CHECKOUT python tests/record_interface.py 0.1.0                   # pins a release's checkout

It writes tests/fixtures/interface/NAME.json, with whatever the earlier snapshots there do not already hold.
Never record a release's snapshot again to make the test pass.

Each entry describes one name, command or flag:

    parameters   as Python writes them, without annotations. A command's flags count as keyword-only
    fields       of a named tuple
    bases        of an exception
    value        of a constant
    takes        how many values a flag takes
    choices      of a flag
    aliases      of a flag

An empty entry says only that the name exists.
"""

import dataclasses
import importlib
import inspect
import json
import re
import sys
import types
from pathlib import Path
from typing import Annotated, Literal, Union, get_args, get_origin, get_type_hints

import flax.linen
import tyro

import jtemporal
from jtemporal import cli

SNAPSHOTS = Path(__file__).parent / "fixtures" / "interface"
# Public functions return these, and programs unpack them, though their names are internal.
RETURNED_TUPLES = {
    "jtemporal.nn.bart": ["Cache"],
    "jtemporal.nn.beam_search": ["Hypotheses"],
    "jtemporal.eot.examples": ["EventTokens", "Example"],
}
SPECIAL_METHODS = {"__call__", "__getitem__", "__iter__", "__len__", "__str__", "_repr_html_"}
FROM_FLAX = {"name", "parent", "scope", "setup"}
(POSITIONAL,) = tyro.conf.Positional[str].__metadata__
REQUIRED = inspect.Parameter.empty


def interface():
    """The entries of the modules that docs/api.md lists, and of every command."""
    page = (Path(jtemporal.__file__).parents[1] / "docs" / "api.md").read_text()
    entries = {}
    for path in re.findall(r"^\| `(jtemporal[\w.]*)` \|", page, re.MULTILINE):
        module = importlib.import_module(path)
        for name in sorted(module.__all__):
            entries |= describe(f"{path}.{name}", getattr(module, name))
    for path, names in RETURNED_TUPLES.items():
        for name in names:
            entries[f"{path}.{name}"] = {"fields": list(getattr(importlib.import_module(path), name)._fields)}
    for name, command in ((name, cli.command(name)) for name in cli.COMMANDS):
        entries |= describe_command(f"jtemporal {name}", command)
    return entries


def describe(name, thing):
    if inspect.ismodule(thing):
        return {name: {}}
    if inspect.isclass(thing):
        return {name: describe_class(thing)} | describe_members(name, thing)
    if callable(thing):
        return {name: {"parameters": spell_parameters(inspect.signature(thing).parameters.values())}}
    if isinstance(thing, dict):
        return {f"{name}[{key!r}]": {"value": spell(value)} for key, value in thing.items()}
    return {name: {"value": spell(thing)}}


def describe_class(kind):
    if issubclass(kind, Exception):
        return {"bases": [base.__name__ for base in kind.__mro__[1:] if base.__module__ == "builtins"]}
    defaults = field_defaults(kind) if dataclasses.is_dataclass(kind) else {}
    parameters = [
        parameter.replace(default=defaults.get(name, parameter.default))
        for name, parameter in inspect.signature(kind).parameters.items()
        if not is_from_flax(kind, name)
    ]
    fields = {"fields": list(kind._fields)} if issubclass(kind, tuple) else {}
    return {"parameters": spell_parameters(parameters)} | fields


def describe_members(name, kind):
    """Methods and properties, inherited ones too, leaving out those of other libraries' classes."""
    package, entries = package_of(kind), {}
    members = {member for base in kind.__mro__ if package_of(base) == package for member in vars(base)}
    members = {member for member in members if not member.startswith("_") or member in SPECIAL_METHODS}
    fields = getattr(kind, "_fields", None) or getattr(kind, "__dataclass_fields__", ())
    for member in sorted(members - set(fields)):
        if is_from_flax(kind, member):
            continue
        method, entry = getattr(kind, member), {}
        if inspect.isroutine(method) and package_of(method) == package:
            parameters = inspect.signature(method).parameters.values()
            entry = {"parameters": spell_parameters(p for p in parameters if p.name != "self")}
        entries[f"{name}.{member}"] = entry
    return entries


def describe_command(name, command):
    entries, parameters = {}, []
    for field, hint, default in arguments_of(command):
        if subcommands := subcommands_of(hint):
            parameters.append(("COMMAND", True, default))
            for subname, subcommand in subcommands.items():
                entries |= describe_command(f"{name} {subname}", subcommand)
            continue
        markers = getattr(hint, "__metadata__", ())
        positional = POSITIONAL in markers
        long_name = next((marker.name for marker in markers if getattr(marker, "name", None)), field)
        flag = field.upper() if positional else "--" + long_name.replace("_", "-")
        parameters.append((flag, positional, default))
        entries[f"{name} {flag}"] = describe_flag(hint)
    positionals = [with_default(flag, default) for flag, positional, default in parameters if positional]
    flags = [with_default(flag, default) for flag, positional, default in parameters if not positional]
    return {name: {"parameters": [*positionals, "*", *flags]}} | entries


def describe_flag(hint):
    aliases = [
        a for marker in getattr(hint, "__metadata__", ()) for a in getattr(marker, "aliases", ()) or ()
    ]
    options = alternatives(hint)
    choices = [choice for option in options if get_origin(option) is Literal for choice in get_args(option)]
    many = any(get_origin(option) in (tuple, list) for option in options)
    entry = {"takes": "no value" if options == [bool] else "many values" if many else "one value"}
    return entry | ({"choices": choices} if choices else {}) | ({"aliases": aliases} if aliases else {})


def arguments_of(command):
    """Each field's name, type and default. A field that is a dataclass gives its own fields, as flags."""
    hints = get_type_hints(command, include_extras=True)
    for field, default in field_defaults(command).items():
        if dataclasses.is_dataclass(hints[field]):
            for name, hint, inner_default in arguments_of(hints[field]):
                yield name, hint, getattr(default, name, inner_default)
        else:
            yield field, hints[field], default


def subcommands_of(hint):
    options = get_args(hint) if get_origin(hint) is Union else ()
    named = [get_args(option) for option in options if get_origin(option) is Annotated]
    return {marker.name: command for command, marker, *_ in named if dataclasses.is_dataclass(command)}


def alternatives(hint):
    """The members of a union, without their markers."""
    if get_origin(hint) is Annotated:
        return alternatives(hint.__origin__)
    if get_origin(hint) in (Union, types.UnionType):
        return [option for member in get_args(hint) for option in alternatives(member)]
    return [hint]


def field_defaults(kind):
    def default_of(field):
        if field.default_factory is not dataclasses.MISSING:
            return field.default_factory()
        return REQUIRED if field.default is dataclasses.MISSING else field.default

    return {field.name: default_of(field) for field in dataclasses.fields(kind) if field.init}


def spell_parameters(parameters):
    """Such as ``["cost", "a=None", "*", "tol=0.001"]``."""
    parameters, spelled = list(parameters), []

    def of_kind(kind, prefix=""):
        return [with_default(prefix + p.name, p.default) for p in parameters if p.kind is kind]

    if only_positional := of_kind(inspect.Parameter.POSITIONAL_ONLY):
        spelled += [*only_positional, "/"]
    spelled += of_kind(inspect.Parameter.POSITIONAL_OR_KEYWORD)
    keywords = of_kind(inspect.Parameter.KEYWORD_ONLY)
    spelled += of_kind(inspect.Parameter.VAR_POSITIONAL, "*") or (["*"] if keywords else [])
    return spelled + keywords + of_kind(inspect.Parameter.VAR_KEYWORD, "**")


def with_default(name, default):
    return name if default is REQUIRED else f"{name}={spell(default)}"


def spell(value):
    """A ``repr`` that stays the same when a library is upgraded, or a config gains an optional field."""
    if dataclasses.is_dataclass(value) and not inspect.isclass(value):
        changed = [
            with_default(name, getattr(value, name))
            for name, default in sorted(field_defaults(type(value)).items())
            if default is REQUIRED or getattr(value, name) != default
        ]
        return f"{type(value).__name__}({', '.join(changed)})"
    return value.__name__ if callable(value) else repr(value)


def package_of(thing):
    return (getattr(thing, "__module__", None) or "").partition(".")[0]


def is_from_flax(kind, name):
    return issubclass(kind, flax.linen.Module) and name in FROM_FLAX


def main(name):
    path, earlier = SNAPSHOTS / f"{name}.json", {}
    for other in sorted(SNAPSHOTS.glob("*.json")):
        if other < path:
            earlier |= json.loads(other.read_text())
    new = {key: entry for key, entry in interface().items() if earlier.get(key) != entry}
    lines = ",\n".join(f"{json.dumps(key)}: {json.dumps(entry)}" for key, entry in new.items())
    path.write_text(f"{{\n{lines}\n}}\n")
    print(f"{path}: {len(new)} entries from {Path(jtemporal.__file__).parent}")


if __name__ == "__main__":
    main(*sys.argv[1:])
