"""`jtemporal data`, against a server on loopback."""

import hashlib
import json
import random
import re
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import filelock
import pytest

from jtemporal import InputError
from jtemporal.data import corpora, load_sequences
from jtemporal.data.corpora import registry
from jtemporal.data.locations import corpus_folder
from jtemporal.data.pins import read_archive

BIG, SMALL = random.Random(0).randbytes(100_000), b"a row\n"
BIG_ADDRESS, SMALL_ADDRESS = "/who/what/c0ffee/big%20one.tsv", "/who/what/c0ffee/small.tsv"
MADE_UP = f"""
from jtemporal.data.corpus import SEQUENCES, Corpus
from jtemporal.data.pins import Folder, Pin

PINS = [
    Pin("part/big.tsv", "who/what/c0ffee/big one.tsv", {len(BIG)}, "{hashlib.sha256(BIG).hexdigest()}"),
    Pin("part/small.tsv", "who/what/c0ffee/small.tsv", {len(SMALL)}, "{hashlib.sha256(SMALL).hexdigest()}"),
]
PLAIN = Folder(name="plain", credit="the plain project", licence="CC0", files=PINS)
PACKED = Folder(name="packed", credit="the packed project", licence="CC BY", files=PINS, packed=True)
CORPORA = [
    Corpus(name="plain", kind=SEQUENCES, folders=[PLAIN], read=list),
    Corpus(name="both", kind=SEQUENCES, folders=[PACKED, PLAIN], read=list),
]
"""


class Handler(BaseHTTPRequestHandler):
    """Serves `files`. Each request for the big one first takes the next of `faults`."""

    def do_GET(self):
        server = self.server
        server.asked.append(self.path)
        fault = server.faults.pop(0) if server.faults and self.path == BIG_ADDRESS else None
        if isinstance(fault, int):
            return self.send_error(fault)
        content = server.files[unquote(self.path)]
        self.send_response(200)
        if fault != "cut, of unknown length":
            self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        cut = str(fault).startswith("cut")
        self.wfile.write(content[:10_000] if cut else content[::-1] if fault == "altered" else content)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    monkeypatch.delenv("JTEMPORAL_DATA", raising=False)
    monkeypatch.setenv("JTEMPORAL_CACHE", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr("time.sleep", lambda seconds: None)  # between tries
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.faults, server.files = [], [], {}
        server.option = f"--mirror http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


@pytest.fixture
def add_corpus(tmp_path, monkeypatch):
    """Writes one more file of `jtemporal.data.corpora`, outside the checkout."""
    (folder := tmp_path / "corpora").mkdir()
    monkeypatch.setattr(corpora, "__path__", [*corpora.__path__, str(folder)])
    yield (folder / "made_up.py").write_text
    sys.modules.pop(f"{corpora.__name__}.made_up", None)


@pytest.fixture
def download(server, run, add_corpus):
    add_corpus(MADE_UP)
    server.files = {unquote(BIG_ADDRESS): BIG, SMALL_ADDRESS: SMALL}
    return lambda names="plain": run(f"data download {names} {server.option}")


def json_lines(run, command):
    code, out, error = run(f"{command} --json")
    assert code == 0, error
    return [json.loads(line) for line in out.splitlines()]


def states(run):
    return {row["name"]: row["state"] for row in json_lines(run, "data list")}


def big():
    return corpus_folder("plain") / "part" / "big.tsv"


def test_the_manuals_corpus_of_one_file_is_listed_downloaded_shown_and_loaded(add_corpus, server, run):
    manual = (Path(__file__).parents[2] / "docs" / "corpora.md").read_text()
    add_corpus(re.search(r"```python\n(.*?)```", manual, re.DOTALL).group(1))
    stories = b"The fox was hungry.\tIt found some grapes.\nThe hare slept.\tThe tortoise won.\n"
    server.files = {"/OWNER/REPOSITORY/COMMIT/data/fables.tsv": stories}
    assert states(run)["fables"] == "absent"
    with pytest.raises(InputError, match="run `jtemporal data download fables`"):
        load_sequences("fables")

    code, out, _ = run(f"data download fables {server.option}")
    assert code == 0 and "licence: CC0" in out and states(run)["fables"] == "present"
    shown = {row["split"]: row["sequences"] for row in json_lines(run, "data show fables")}
    assert shown == {"train": 1, "test": 1}
    (story,) = load_sequences("fables", "test")
    assert [event.text for event in story.events] == ["The hare slept.", "The tortoise won."]
    with pytest.raises(InputError, match="fables has no dev split"):
        load_sequences("fables", "dev")


def test_two_corpora_cannot_share_a_name(add_corpus):
    add_corpus(MADE_UP.replace('name="both"', 'name="matres"'))
    with pytest.raises(ValueError, match=r"made_up\.py: there is already a corpus called matres"):
        registry.corpora()


def test_a_corpus_comes_with_what_it_needs_and_its_credit(download, server, run):
    assert set(states(run).values()) == {"absent"}
    code, out, _ = download("both")
    assert code == 0 and "by the plain project" in out and "licence: CC BY" in out
    assert {name for name, state in states(run).items() if state == "present"} == {"plain", "both"}
    packed = read_archive(corpus_folder("packed") / "part.tar.xz")
    assert packed == {"part/big.tsv": BIG, "part/small.tsv": SMALL}
    server.asked.clear()
    assert download("both") == (0, out, "") and not server.asked


@pytest.mark.parametrize("faults", [["cut"] * 4, ["cut, of unknown length"], [503, "altered", 429]])
def test_a_failed_file_is_tried_again(download, server, faults):
    server.faults = list(faults)
    assert download()[0] == 0 and big().read_bytes() == BIG
    assert server.asked.count(BIG_ADDRESS) == len(faults) + 1


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ("cut", "the connection failed .* Run the command again"),
        (429, "answered 429 Too Many Requests. Run the command again"),
        (404, "answered 404 Not Found; if the file has gone, --mirror"),
        ("altered", "its SHA-256 is not the pinned"),
    ],
)
def test_a_failed_download_is_not_a_corpus(download, server, run, fault, cause):
    server.faults = [fault] * 5
    code, _, error = download()
    assert code == 2 and re.search(f"{BIG_ADDRESS}: .*{cause}", error)
    assert states(run)["plain"] == "absent"


def test_the_next_download_goes_on_from_a_killed_one(download, server, tmp_path):
    (staged := tmp_path / "data" / ".plain.partial" / "files" / "part").mkdir(parents=True)
    (staged / "small.tsv").write_bytes(SMALL)
    (staged / "tmp0half").write_bytes(BIG[:10])
    assert download()[0] == 0 and server.asked == [BIG_ADDRESS]
    assert {file.name for file in big().parent.iterdir()} == {"big.tsv", "small.tsv"}


def test_downloads_have_the_permissions_of_any_new_file(download, tmp_path):
    download()
    (tmp_path / "new").touch()
    assert big().stat().st_mode == (tmp_path / "new").stat().st_mode


def test_only_a_damaged_file_is_fetched_again(download, server, run):
    download()
    big().write_bytes(BIG[1:])
    server.asked.clear()
    assert states(run)["plain"] == "altered"
    assert download()[0] == 0 and server.asked == [BIG_ADDRESS] and big().read_bytes() == BIG


def test_an_unknown_name_and_a_second_download_are_refused(download, server, tmp_path):
    code, _, error = download("mctacos")
    assert code == 2 and "there is no corpus 'mctacos'; choose from rocstories, caters" in error
    (tmp_path / "data").mkdir()
    with filelock.FileLock(tmp_path / "data" / ".plain.lock"):
        code, _, error = download()
    assert code == 2 and "another process is downloading it" in error and not server.asked


def test_show_counts_labels_and_contradictions(run, tmp_path):
    events = "".join(f'<EVENT eid="e{n}">ran</EVENT> ' for n in range(3))
    links = (
        f'<TLINK eventID="e{n % 3}" relatedToEvent="e{(n + 1) % 3}" relType="BEFORE"/>' for n in range(4)
    )
    (tmp_path / "loop.tml").write_text(f"<TimeML>{events}{''.join(links)}</TimeML>")
    (shown,) = json_lines(run, f"data show {tmp_path}")
    assert (shown["events"], shown["labels"], shown["repeated_links"]) == (3, {"before": 4}, 1)
    assert sorted(shown["contradictions"][0]["links"]) == ["e0 before e1", "e1 before e2", "e2 before e0"]
    assert "loop: e" in run(f"data show {tmp_path}")[1]


@pytest.fixture
def real_files():
    files = {}
    for folder in registry.folders().values():
        path, packed = corpus_folder(folder.name), {}
        for archive in path.glob("*.tar.xz"):
            packed |= read_archive(archive)
        for pin in folder.pins():
            files[f"/{pin.address}"] = packed[pin.file] if folder.packed else (path / pin.file).read_bytes()
    return files


@pytest.mark.corpora
def test_the_real_pins_give_corpora_that_read(real_files, server, run):
    server.files = real_files
    assert run(f"data download all {server.option}")[0] == 0
    assert set(states(run).values()) == {"present"}
    for name, key, counts in [
        ("ewt", "sentences", [12_524, 1968, 2058]),
        ("matres", "links", [11_037, 1389, 837]),
    ]:
        assert [row[key] for row in json_lines(run, f"data show {name}")] == counts
