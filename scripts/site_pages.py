"""MkDocs hooks. The manual is written to be read in a checkout, and these add what a site needs beside it.

The README becomes the home page, and each public module gets its reference. Each file that a page links to
gets a page under source/. A link to a missing file is left as it is, so that the build fails.
"""

import os
import re
from pathlib import Path
from typing import Any

from mkdocs.structure.files import File, Files

ROOT = Path(__file__).resolve().parents[1]
DOCS = ROOT / "docs"
_LINK = re.compile(r"(?<=\]\()(?!\w+:)[^)#\s]+(?=[)#])")


def _modules() -> list[str]:
    return re.findall(r"^\| `(jtemporal[\w.]*)` \|", (DOCS / "api.md").read_text(), re.MULTILINE)


def on_config(config: Any) -> None:
    *sections, reference = config.nav
    reference["Reference"] += [{name: f"reference/{name}.md"} for name in _modules()]
    listed = re.findall(r"'([\w-]+\.md)'", str(config.nav))
    if rest := sorted(page.name for page in DOCS.glob("*.md") if page.name not in listed):
        config.nav = [*sections, {"More": rest}, reference]


def _address(path: Path) -> str:
    """Where a file of the checkout is in the site."""
    if path.is_relative_to(DOCS):
        return path.relative_to(DOCS).as_posix()
    name = path.relative_to(ROOT).as_posix().lstrip(".").removesuffix(".md")
    return "index.md" if name == "README" else f"source/{name}.md"


def on_files(files: Files, config: Any) -> None:
    waiting, seen = [ROOT / "README.md", *DOCS.glob("*.md")], set()

    def relinked(page: Path, link: str) -> str:
        target = (page.parent / link).resolve()
        if not (target.is_file() and target.is_relative_to(ROOT)):
            return link
        if not target.is_relative_to(DOCS):
            waiting.append(target)
        return Path(os.path.relpath(_address(target), Path(_address(page)).parent)).as_posix()

    while waiting:
        if (page := waiting.pop()) in seen:
            continue
        seen.add(page)
        text = page.read_text()
        if page.suffix == ".md":
            text = _LINK.sub(lambda link, page=page: relinked(page, link[0]), text)
        else:
            listing = f"`````{page.suffix[1:]}\n{text}\n`````"
            text = f"---\nsearch: {{exclude: true}}\n---\n# `{page.relative_to(ROOT)}`\n\n{listing}"
        if old := files.get_file_from_path(_address(page)):
            files.remove(old)
        files.append(File.generated(config, _address(page), content=text))
    for name in _modules():
        text = f"# `{name}`\n\n::: {name}\n    options: {{filters: public, show_docstring_modules: false}}\n"
        files.append(File.generated(config, f"reference/{name}.md", content=text))
