"""The commands as a user runs them, on a tiny model that is trained here."""

import io
import json
import random
import shutil
import subprocess
import sys

import pytest

import jtemporal
from jtemporal.cli import main

STAGES = ["he woke", "he ate", "he left", "he came home"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    rng, path = random.Random(0), tmp_path_factory.mktemp("data") / "days.tsv"
    path.write_text(
        "".join("\t".join(STAGES[i] for i in sorted(rng.sample(range(4), 3))) + "\n" for _ in range(64))
    )
    return path


@pytest.fixture(scope="module")
def train(data, tiny_bart):
    options = "--steps 900 --checkpoint-every 900 --batch-size 16 --lora-rank 0 --learning-rate 0.005"
    return f"train eot --data {data} --base {tiny_bart} {options} --max-events 4"


@pytest.fixture(scope="module")
def model(train, tmp_path_factory):
    folder = tmp_path_factory.mktemp("run")
    main([*train.split(), "--out", str(folder)])
    return folder


@pytest.mark.parametrize("decoder", ["pairs", "events", "free"])
def test_training_learns_the_order(run, model, data, decoder):
    code, out, _ = run(f"evaluate eot --data {data} --model {model} --decoder {decoder} --json")
    scores = json.loads(out)
    assert (code, scores["sequences"]) == (0, 64)
    assert scores["pairwise_accuracy"] > 90 > 65 > scores["input_order_accuracy"]


def test_metrics_are_logged_for_every_step(model):
    records = [json.loads(line) for line in (model / "metrics.jsonl").read_text().splitlines()]
    assert [record["step"] for record in records] == list(range(1, 901))
    assert records[-1]["loss"] < records[0]["loss"] / 5
    assert all(record["transport"] > 0 and record["transport_converged"] == 1 for record in records)


def test_order_prints_a_list(run, model, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(b"he left\nhe woke\nhe ate\n")))
    assert run(f"order - --model {model}") == (0, "1. he woke\n2. he ate\n3. he left\n", "")


def test_order_prints_json_in_the_order_given(run, model, tmp_path):
    sequences = {
        "day": ["he left", "he woke", "he ate"],
        "one": ["[E1] </s>"],
        "twice": ["he ate"] * 2 + ["he woke"],
    }
    path = tmp_path / "in.jsonl"
    path.write_text(
        "".join(json.dumps({"id": name, "events": events}) + "\n" for name, events in sequences.items())
    )
    day, one, twice = map(json.loads, run(f"order {path} --model {model} --json")[1].splitlines())
    assert one == {"id": "one", "order": [0], "events": ["[E1] </s>"], "score": 0.0} | {
        "confidence": [],
        "expected_accuracy": 1.0,
        "is_a_guess": False,
    }
    assert (day["id"], day["order"], day["events"]) == ("day", [1, 2, 0], STAGES[:3])
    assert sorted(twice["order"]) == [0, 1, 2]
    assert twice["score"] < 0 and twice["confidence"][0] > 0.8 > twice["confidence"][1]


def test_the_python_call(model):
    result = jtemporal.order(["he ate", {"text": "he left"}, "he woke"], model=model)
    assert (result.order, result.events) == ([2, 0, 1], STAGES[:3])
    with pytest.raises(jtemporal.InputError, match="must be a list"):
        jtemporal.order("he ate", model=model)


def test_longer_sequences_than_in_training_bring_a_warning(run, model, tmp_path):
    (tmp_path / "in.txt").write_text("\n".join(STAGES))
    code, out, err = run(f"order {tmp_path}/in.txt --model {model}")
    assert (code, out.count(". he ")) == (0, 4)
    assert "trained on at most 3 events" in err


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "in.jsonl: there are no events"),
        ('{"events": ["a"]}\n{"events": ["a", "b", "c", "d", "e"]}', "in.jsonl, line 2: 5 events, but"),
        (json.dumps({"events": ["the " * 200, "a"]}), "in.jsonl, line 1: 207 tokens"),
    ],
    ids=["empty", "events", "tokens"],
)
def test_bad_input_gets_one_message_and_no_output(run, model, tmp_path, content, message):
    (tmp_path / "in.jsonl").write_text(content)
    code, out, err = run(f"order {tmp_path}/in.jsonl --model {model}")
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_a_model_that_cannot_be_loaded(run, model, examples, tiny_bart, tmp_path):
    cut = shutil.copytree(model, tmp_path / "cut")
    (cut / "model.safetensors").write_bytes((cut / "model.safetensors").read_bytes()[:-9])
    newer = shutil.copytree(model, tmp_path / "newer")
    (newer / "config.json").write_text(json.dumps({"format_version": 99}))
    for option, message in [
        (f"--model {tmp_path}/absent", "no such model folder"),
        (f"--model {tmp_path}", "has no config.json"),
        (f"--model {tiny_bart}", "has no format_version"),
        (f"--model {cut}", "cannot read the weights"),
        (f"--model {newer}", "version 99 is newer"),
    ]:
        code, out, err = run(f"order {examples}/events.txt {option}")
        assert (code, out, len(err.splitlines())) == (2, "", 1)
        assert message in err


def test_a_finished_run_is_left_as_it_is(run, train, model):
    before = (model / "model.safetensors").read_bytes(), (model / "metrics.jsonl").read_bytes()
    assert run(f"{train} --out {model}")[0] == 0
    assert before == ((model / "model.safetensors").read_bytes(), (model / "metrics.jsonl").read_bytes())


def test_training_refuses_what_would_lose_work(run, train, model, data):
    for command, message in [
        (f"{train} --out {model} --alpha 0.5", "alpha was 0.1 and is now 0.5"),
        (f"{train} --out {data.parent}", "holds something other than a training run"),
        (f"{train} --out {data}", "is a file"),
        (f"{train} --out {model} --deletion 2", "deletion must be from 0 to 1"),
    ]:
        code, _, err = run(command)
        assert code == 2
        assert message in err


@pytest.mark.parametrize(
    ("program", "banned"),
    [
        ("import jtemporal.ot", ["numba", "flax", "transformers", "tokenizers"]),
        (
            "from jtemporal.cli import main\ntry: main(['train', 'eot', '-h'])\nexcept SystemExit: pass",
            ["jax"],
        ),
    ],
    ids=["ot", "help"],
)
def test_imports_stay_light(program, banned):
    check = f"{program}\nimport sys\nassert not set({banned}) & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True, capture_output=True)


def test_a_run_that_recorded_fewer_settings_resumes_only_with_those_it_had(run, train, model, tmp_path):
    old = shutil.copytree(model, tmp_path / "old")
    record = json.loads((old / "run.json").read_text())
    for name in ("indexed", "buckets", "word_alpha", "scored_share"):
        del record["settings"][name]
    (old / "run.json").write_text(json.dumps(record))
    assert run(f"{train} --out {old}")[0] == 0
    assert "indexed was True" in run(f"{train} --out {old} --indexed False")[2]


def test_a_tables_dates_overrule_the_model_and_its_other_columns_are_kept(run, model, tmp_path):
    (tmp_path / "log.csv").write_text(
        "when,event,by\n2024-05-02,he left,=A1\n2024-05-01,he came home,B\n"
        "2024-05-02,he woke,C\n2024-05-02,he ate,D\n"
    )
    code, output, _ = run(f"order {tmp_path}/log.csv --model {model} --json")
    found = json.loads(output)
    assert (code, found["events"]) == (0, ["he came home", "he woke", "he ate", "he left"])
    assert found["order"] == [1, 2, 3, 0] and found["rows"][-1] == {"when": "2024-05-02", "by": "=A1"}


@pytest.mark.parametrize(
    ("name", "content", "advice"),
    [
        ("a.txt", "He woke. Then he ate.", "jtemporal timeline"),
        ("a.csv", "story,event\n1,A\n2,B\n", "--layout"),
    ],
)
def test_nothing_to_order_is_an_error(run, tmp_path, name, content, advice):
    (tmp_path / name).write_text(content)
    code, output, message = run(f"order {tmp_path / name}")
    assert (code, output) == (2, "") and "nothing to order" in message and advice in message


def test_ctrl_c_during_the_imports_prints_no_traceback():
    program = """
import sys
class Interrupt:
    def find_spec(self, name, *_):
        if name == "tyro":
            raise KeyboardInterrupt
sys.meta_path.insert(0, Interrupt())
from jtemporal.__main__ import main
main()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (130, "")


@pytest.mark.slow
def test_a_checkpoint_that_finds_no_room_gets_one_message(data, tiny_bart, tmp_path):
    program = (
        "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); "
        "from jtemporal.__main__ import main; main()"
    )
    command = f"train eot --data {data} --base {tiny_bart} --lora-rank 0 --alpha 0 --steps 1 --out {tmp_path}"
    done = subprocess.run([sys.executable, "-c", program, *command.split()], capture_output=True, text=True)
    assert done.returncode == 2 and "Traceback" not in done.stderr
    assert "cannot save step 1" in done.stderr.splitlines()[-1]
