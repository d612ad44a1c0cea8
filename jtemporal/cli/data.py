"""``jtemporal data``."""

import json
import logging
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import tyro

from jtemporal import paths
from jtemporal.cli.chains import Chains
from jtemporal.cli.streams import print_while_read
from jtemporal.data.corpora import registry
from jtemporal.data.locations import download_root, find_folder
from jtemporal.data.pins import Folder
from jtemporal.data.sources import summarise
from jtemporal.errors import require

logger = logging.getLogger(__name__)

_CONTRADICTIONS_SHOWN = 5


@dataclass(frozen=True, kw_only=True)
class Download:
    """Fetch corpora from their pinned public addresses, and check them. Run again, it resumes.

    Example: jtemporal data download tdd-auto caters
    """

    names: tyro.conf.Positional[tuple[str, ...]]
    """Corpora, as `jtemporal data list` names them, or `all`."""
    out: Path | None = None
    """The folder to put them in, in place of the cache. Then point JTEMPORAL_DATA at it."""
    mirror: str = "https://raw.githubusercontent.com"
    """A server that has each file at REPOSITORY/COMMIT/PATH."""

    def run(self) -> None:
        require(self.names, f"name a corpus or more: {', '.join(registry.corpora())}, or all")
        require(
            self.mirror.startswith(("http://", "https://")), "--mirror must begin with http:// or https://"
        )
        require(not paths.in_bucket(self.out or "."), f"{self.out}: download to a disk, and copy that there")
        folders = {folder.name: folder for name in self.names for folder in registry.folders_of(name)}
        for folder in folders.values():
            path = self._obtain(folder)
            print_while_read(
                f"{folder.name}: {path}\n  by {folder.credit}\n  licence: {folder.licence}", sys.stdout
            )

    def _obtain(self, folder: Folder) -> Path:
        """The path of a right copy. Nothing is downloaded if $JTEMPORAL_DATA holds one."""
        target = (self.out or download_root()) / folder.name
        in_use = None if self.out else find_folder(folder.name)
        if in_use and in_use != target:
            if not folder.missing_or_altered(in_use):
                return in_use
            logger.warning("%s differs from the pinned files, but is read in place of the download", in_use)
        if folder.missing_or_altered(target):
            from jtemporal.data.corpora.download import download  # pooch is slow to import

            download(folder, target.parent, self.mirror)
        return target


@dataclass(frozen=True, kw_only=True)
class List:
    """Say which corpora are present, and whether their files are the pinned ones.

    Example: jtemporal data list
    """

    json: bool = False
    """Print JSON, one object a line."""

    def run(self) -> None:
        folders = registry.folders()
        paths = {name: path for name in folders if (path := find_folder(name))}
        intact = {name for name, path in paths.items() if not folders[name].missing_or_altered(path)}
        corpora = registry.corpora()
        width = max(map(len, corpora))
        for name, corpus in corpora.items():
            needed = [folder.name for folder in corpus.folders]
            found = [str(paths[folder]) for folder in needed if folder in paths]
            state = (
                "present" if intact >= set(needed) else "altered" if len(found) == len(needed) else "absent"
            )
            where = f"jtemporal data download {name}" if state == "absent" else ", ".join(found)
            record = {"name": name, "state": state, "folders": found}
            print(json.dumps(record) if self.json else f"{name:<{width}} {state:<8} {where}")


@dataclass(frozen=True, kw_only=True)
class Show:
    """Count what a corpus or your own data holds: its size, its labels, and links that contradict each other.

    Example: jtemporal data show examples/timeml
    """

    data: tyro.conf.Positional[str]
    """A corpus's name, or a file or folder of sequences or of TimeML."""
    json: bool = False
    """Print JSON, an object for each split, with every contradiction."""

    def run(self) -> None:
        for index, (split, summary) in enumerate(summarise(self.data).items()):
            lines = ["\n" * bool(index) + f"# {self.data}, {split}", *_lines(summary)]
            print(
                json.dumps({"data": self.data, "split": split} | summary) if self.json else "\n".join(lines)
            )


def _lines(summary: dict[str, Any]) -> list[str]:
    lines = []
    for key, value in summary.items():
        title = f"{key.replace('_', ' '):<24}"
        if isinstance(value, list):
            lines.append(f"{title} {len(value)}")
            for group in value[:_CONTRADICTIONS_SHOWN]:
                lines.append(f"  {group['document']}: {', '.join(group['links'])}")
            if len(value) > _CONTRADICTIONS_SHOWN:
                lines.append("  … and more; --json gives all")
        elif not isinstance(value, dict):
            lines.append(f"{title} {value}")
        elif value:
            lines += [title.strip(), *(f"  {name:<22} {count}" for name, count in value.items())]
    return lines


@dataclass(frozen=True)
class Data:
    """Get, inspect and make data sets. Alone, it lists the corpora.

    Example: jtemporal data show examples/stories.tsv
    """

    task: (
        Annotated[List, tyro.conf.subcommand("list")]
        | Annotated[Download, tyro.conf.subcommand("download")]
        | Annotated[Show, tyro.conf.subcommand("show")]
        | Annotated[Chains, tyro.conf.subcommand("chains")]
    ) = field(default_factory=List)

    def run(self) -> None:
        self.task.run()
