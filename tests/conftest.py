import gc
import os
from importlib import metadata
from pathlib import Path

import hypothesis
import jax
import pytest

from jtemporal.cli import main

# Optimised compiling would take most of the time. Set XLA_FLAGS, even to nothing, to have it.
QUICK_COMPILING = [
    "--xla_backend_optimization_level=0",
    "--xla_llvm_disable_expensive_passes=true",
    "--xla_cpu_parallel_codegen_split_count=1",
    "--xla_disable_hlo_passes=while-loop-invariant-code-motion,while_loop_trip_count_annotator",
]
if metadata.version("jaxlib").startswith("0.10."):  # later ones lack this flag
    QUICK_COMPILING.append("--xla_cpu_use_fusion_emitters=false")
os.environ.setdefault("XLA_FLAGS", " ".join([*QUICK_COMPILING, "--xla_gpu_deterministic_ops=true"]))
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # the tests' processes share a GPU
# The other half is tracing, which would record pytest's deep stack for each operation.
os.environ.setdefault("JAX_TRACEBACK_IN_LOCATIONS_LIMIT", "0")
jax.config.update("jax_traceback_in_locations_limit", int(os.environ["JAX_TRACEBACK_IN_LOCATIONS_LIMIT"]))
gc.set_threshold(200_000)  # JAX's caches hold millions of objects, and each full collection visits them all

hypothesis.settings.register_profile(
    "seeded", derandomize=True, deadline=None, suppress_health_check=[hypothesis.HealthCheck.too_slow]
)
hypothesis.settings.load_profile("seeded")

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share compiled programs or trained models run in one process, and other files in any."""
    for item in items:
        folder, *_ = item.path.relative_to(FIXTURES.parent).parts
        together = folder == "extract" or (folder == "ot" and not item.get_closest_marker("slow"))
        if not item.get_closest_marker("shares_nothing"):
            item.add_marker(pytest.mark.xdist_group(folder if together else item.path.stem))


@pytest.fixture(scope="session")
def fixtures():
    return FIXTURES


@pytest.fixture(scope="session")
def tiny_bart():
    """A random BART of 400 tokens and 160 positions, saved by transformers."""
    return FIXTURES / "tiny-bart"


@pytest.fixture(scope="session")
def examples():
    return Path(__file__).parents[1] / "examples"


@pytest.fixture
def run(capsys):
    def run(command):
        capsys.readouterr()
        try:
            main(command.split())
        except SystemExit as stop:
            return stop.code, *capsys.readouterr()
        return 0, *capsys.readouterr()

    return run


@pytest.fixture(scope="session", autouse=True)
def own_feature_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("JTEMPORAL_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield


@pytest.fixture(scope="module", autouse=True)
def full_precision_for_models(request):
    """An accelerator rounds the models' products, which references do not. The solvers must not need this."""
    solvers = (
        request.path.is_relative_to(FIXTURES.parent / "ot") or request.path.name == "test_accelerators.py"
    )
    with jax.default_matmul_precision(None if solvers or jax.default_backend() == "cpu" else "highest"):
        yield
