"""Runs benchmarks/transport/suite.py from any folder.

python -m benchmarks.transport.suite --out my-run [--solver my_file.py:my_solver] [--quick]
"""

import runpy
import sys
from pathlib import Path

# Put the checkout on the path in place of this folder, whose ot/ would be mistaken for POT.
sys.path[0] = str(Path(__file__).resolve().parents[1])
runpy.run_module("benchmarks.transport.suite", run_name="__main__")
