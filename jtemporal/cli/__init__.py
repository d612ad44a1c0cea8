"""The command line. Commands import JAX only once they run, so that help and usage errors are instant."""

import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any

import tyro

from jtemporal import paths
from jtemporal.cli import streams
from jtemporal.errors import InputError

COMMANDS = {  # each one's module and class
    "timeline": ("timeline", "Timelines"),
    "extract": ("extract", "Extract"),
    "order": ("order", "Order"),
    "infill": ("infill", "Infill"),
    "complete": ("infill", "Complete"),
    "place": ("place", "Place"),
    "before": ("place", "Before"),
    "data": ("data", "Data"),
    "train": ("train", "Train"),
    "compile": ("compile", "Compile"),
    "evaluate": ("evaluate", "Evaluate"),
}


def command(name: str) -> Any:
    module, kind = COMMANDS[name]
    return getattr(importlib.import_module(f"{__name__}.{module}"), kind)


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        # Looked up each time, since a progress bar swaps the stream to print above itself.
        kind = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        streams.print_while_read(kind + record.getMessage(), sys.stderr)


_CONSTRUCTORS = tyro.constructors.ConstructorRegistry()


@_CONSTRUCTORS.primitive_rule
def _path(info: tyro.constructors.PrimitiveTypeInfo) -> tyro.constructors.PrimitiveConstructorSpec | None:
    """Every path on the command line may be in a bucket."""
    if info.type is not Path:
        return None
    return tyro.constructors.PrimitiveConstructorSpec(
        nargs=1,
        metavar="PATH",
        instance_from_str=lambda words: paths.as_path(words[0]),
        is_instance=lambda value: isinstance(value, os.PathLike),
        str_from_instance=lambda path: [str(path)],
    )


def parse(arguments: Sequence[str]) -> Any:
    named = [name for name in arguments[:1] if name in COMMANDS]  # the others are then not imported
    return tyro.extras.subcommand_cli_from_dict(
        {name: command(name) for name in named or COMMANDS},
        prog="jtemporal",
        description="Puts events in time order. --version prints the release.\n\n"
        "Example: jtemporal timeline examples/news.txt -o timeline.html",
        args=arguments,
        registry=_CONSTRUCTORS,
        config=(tyro.conf.OmitSubcommandPrefixes, tyro.conf.OmitArgPrefixes, tyro.conf.FlagCreatePairsOff),
    )


def main(arguments: Sequence[str] | None = None) -> None:
    arguments = list(sys.argv[1:] if arguments is None else arguments)
    if arguments == ["--version"]:
        print(f"jtemporal {metadata.version('jtemporal')}")
        return
    logger, handler = logging.getLogger("jtemporal"), _ToStandardError()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False
    if isinstance(sys.stdout, io.TextIOWrapper):  # a narrow encoding must not lose the results
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        parse(arguments).run()
        sys.stdout.flush()
    except BrokenPipeError:  # the reader, such as head, has what it wanted
        streams.discard(sys.stdout)
    except (InputError, OSError) as error:
        streams.print_while_read(f"error: {error}", sys.stderr)
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
    finally:
        logger.removeHandler(handler)
        logger.propagate = True
