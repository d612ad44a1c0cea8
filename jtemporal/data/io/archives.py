"""Word and Excel files are ZIP archives, which can unpack to far more than their size."""

import contextlib
import io
import zipfile
from xml.parsers import expat

from jtemporal.data.io.text import DEEPEST
from jtemporal.errors import InputError, require

MOST_BYTES = 100 * 10**6


def unpacked(content: bytes, name: str) -> dict[str, bytes]:
    """The archive's files. Reading them also checks that their stated sizes are true."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        members = archive.infolist()
        require(
            sum(member.file_size for member in members) <= MOST_BYTES,
            f"{name}: unpacks to more than the limit of {MOST_BYTES // 10**6} MB; split it",
        )
        files = {member.filename: _read(archive, member) for member in members}
    for xml in files.values():
        _require_shallow(xml, name)
    return files


def _require_shallow(xml: bytes, name: str) -> None:
    parser, depth = expat.ParserCreate(), 0

    def start(*_: object) -> None:
        nonlocal depth
        depth += 1
        if depth > DEEPEST:
            raise InputError(f"{name}: its XML is nested more than {DEEPEST} levels deep")

    def end(_: str) -> None:
        nonlocal depth
        depth -= 1

    parser.StartElementHandler, parser.EndElementHandler = start, end
    with contextlib.suppress(expat.ExpatError):  # a picture, or damage that the format's reader will name
        parser.Parse(xml, True)


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bytes:
    with archive.open(member) as file:
        return file.read(member.file_size + 1)  # without a size, it would inflate all that is there
