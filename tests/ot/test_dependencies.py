import subprocess
import sys

PROGRAM = """
import sys
import jax, numba

before = {name.partition(".")[0] for name in sys.modules}
import importlib, pkgutil
from jtemporal import ot

for module in pkgutil.walk_packages(ot.__path__, "jtemporal.ot."):
    importlib.import_module(module.name) if not module.name.endswith((".gpu", ".tpu")) else None
print(*{name.partition(".")[0] for name in sys.modules} - before - sys.stdlib_module_names)
"""


def test_the_solvers_import_nothing_but_jax_numpy_and_numba():
    found = subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True)
    assert found.stdout.split() == ["jtemporal"]
