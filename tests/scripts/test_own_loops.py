"""train_eot.py and train_ucgraph.py in experiments/, as a researcher uses them: copied to another folder."""

import ast
import importlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EXPERIMENTS = Path(__file__).parents[2] / "experiments"
LOOPS = {
    "eot": ("stories.tsv", "tiny-bart", "--batch-size 3 --dev-size 2", "order {}/events.txt"),
    "ucgraph": ("timeml", "tiny-roberta", "", "timeline {}/timeml/ferry.tml"),
}


@pytest.mark.parametrize("kind", LOOPS)
def test_a_loop_is_short_and_uses_public_names_only(kind):
    source = (EXPERIMENTS / f"train_{kind}.py").read_text()
    assert len(source.splitlines()) <= 150
    nodes = list(ast.walk(ast.parse(source)))
    assert re.findall(r"^(?:from|import) (jtemporal\S*)", source, re.MULTILINE) == ["jtemporal"]
    used = {
        (node.value.id, node.attr)
        for node in nodes
        if isinstance(node, ast.Attribute)
        and getattr(node.value, "id", None) in (kind, "data", "metrics", "nn")
    }
    assert (kind, "loss") in used and (kind, "train") not in used
    assert not [
        pair for pair in used if pair[1] not in importlib.import_module(f"jtemporal.{pair[0]}").__all__
    ]


@pytest.mark.scripts
@pytest.mark.parametrize("kind", LOOPS)
def test_a_copy_learns_on_two_devices_resumes_and_writes_a_model(kind, examples, fixtures, tmp_path, run):
    data, base, flags, command = LOOPS[kind]
    script, data = shutil.copy(EXPERIMENTS / f"train_{kind}.py", tmp_path), examples / data
    if kind == "eot":  # the tiny BART has too few positions for the example stories
        data = tmp_path / "stories.tsv"
        data.write_text("".join(f"he woke\the ate\tit was {n}\n" for n in range(12)))

    def train(more):
        arguments = f"--data {data} --base {fixtures / base} --out run --checkpoint-every 5 {flags} {more}"
        devices = {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
        cache = {"JAX_COMPILATION_CACHE_DIR": str(tmp_path / "compiled")}
        return subprocess.run(
            [sys.executable, script, *arguments.split()],
            cwd=tmp_path,
            env=os.environ | devices | cache,
            capture_output=True,
            text=True,
        )

    whole = train("--steps 30")
    assert whole.returncode == 0, whole.stderr
    losses = [float(loss) for loss in re.findall(r"loss ([\d.]+)", whole.stdout)]
    assert losses[-1] < losses[0] and re.search(r"^dev .*: \d", whole.stdout, re.MULTILINE)

    weights = (tmp_path / "run" / "model.safetensors").read_bytes()
    shutil.rmtree(tmp_path / "run" / "checkpoints" / "30")
    (tmp_path / "run" / "model.safetensors").unlink()
    assert "resuming from step 25" in train("--steps 30").stdout
    assert (tmp_path / "run" / "model.safetensors").read_bytes() == weights
    assert "other flags" in train("--steps 30 --seed 1").stderr

    if kind == "eot":
        (tmp_path / "events.txt").write_text("he ate\nhe woke\n")
    code, out, _ = run(f"{command.format(tmp_path if kind == 'eot' else examples)} --model {tmp_path}/run")
    assert code == 0 and out


@pytest.mark.scripts
def test_a_copy_of_the_flow_learns_straight_paths_on_two_devices(tmp_path):
    script = shutil.copy(EXPERIMENTS / "train_flow.py", tmp_path)
    environment = os.environ | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "2"}
    printed = subprocess.check_output(
        [sys.executable, script, "--steps", "200", "--group-size", "32"], env=environment, text=True
    )
    # One step of a flow with independent pairs goes to the data's mean, at a distance of 16.
    assert float(re.search(r"Euler steps 1: distance (\S+)", printed)[1]) < 3
