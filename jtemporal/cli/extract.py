"""``jtemporal extract``."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import tyro

from jtemporal.cli.files import Inputs

if TYPE_CHECKING:
    from jtemporal.extract import Extraction


@dataclass(frozen=True, kw_only=True)
class Extract:
    """Find a text's events, their arguments, and the chains of them that share an entity.

    Example: jtemporal extract examples/news.txt
    """

    files: tyro.conf.Positional[tuple[Path, ...]]
    """Text, Markdown, HTML, e-mail, Word, PDF or TimeML files, or folders; - is standard input."""
    encoding: str | None = None
    """The files' encoding, such as iso-8859-2, if it is neither Unicode nor declared."""
    model: Path | None = None
    """A folder written by `jtemporal train extractor`, in place of the shipped model."""
    base: Path | None = None
    """A folder with the model's encoder, in place of the hub's copy."""
    json: bool = False
    """Print JSON, one object a line, which `jtemporal order` reads too."""

    def run(self) -> None:
        inputs = Inputs(self.files, self.encoding)
        if inputs.documents:
            from jtemporal import extract
            from jtemporal.api.models import resolve

            model = resolve(self.model, extract.load, self.base)
            for index, (_, document) in enumerate(inputs.documents):
                with inputs.going_on():
                    (found,) = extract.find_events(model, [document])
                    print(
                        json.dumps(found.to_dict()) if self.json else "\n" * bool(index) + _render(found),
                        flush=True,
                    )
        inputs.finish()


def _render(found: "Extraction") -> str:
    lines = [f"# {found.id}", *(["no events were found"] if not found.events else [])]
    for event in found.events:
        lines.append(f"{event.id:<5} {' '.join(event.predicate.split())}")
        lines += [
            f"      {argument.role:<11} {' '.join(argument.text.split())}" for argument in event.arguments
        ]
    return "\n".join([*lines, *(f"chain {' '.join(chain)}" for chain in found.chains)])
