"""Compiles the papers' training steps for TPU slices. It needs jtemporal[tpu], but no TPU.

python benchmarks/tpu_fit.py
"""

import json
import subprocess
import sys
import time
from importlib import metadata

from harness import RESULTS, note

from jtemporal.files import write_json

EOT, UCGRAPH = "eot --preset paper", "ucgraph --preset paper --encoder fine-tuned --batch-size 8"
CASES = [
    f"{UCGRAPH} --topology v5e-8",
    f"{EOT} --topology v5e-8",
    f"{UCGRAPH} --topology v4-8",
    f"{EOT} --topology v4-8 --shard --remat --dtype bfloat16",
    "ucgraph --events 4096 --batch-size 64 --topology v5e-8",
]


def main() -> None:
    rows = []
    for case in CASES:
        start, command = (
            time.perf_counter(),
            [sys.executable, "-m", "jtemporal", "compile", *case.split(), "--json"],
        )
        verdict = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
        rows.append({"arguments": case, **verdict})
        note(f"{rows[-1]}, in {time.perf_counter() - start:.0f} s")
    write_json(
        RESULTS / "tpu_fit.json",
        {"versions": {name: metadata.version(name) for name in ("jax", "libtpu")}, "rows": rows},
    )


if __name__ == "__main__":
    main()
