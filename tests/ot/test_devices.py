"""Every solver returns under jit on one core, from threads, and on a mesh, where its batch stays sharded."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from every_solver import SOLVERS


@pytest.mark.slow
@pytest.mark.shares_nothing
@pytest.mark.parametrize("name", ["callbacks", "assignment in XLA", *SOLVERS])
def test_one_core_threads_and_meshes(name):
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    program = Path(__file__).with_name("on_devices.py")
    subprocess.run([sys.executable, program, name], env=environment, check=True, timeout=400)
