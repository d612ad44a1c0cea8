from pathlib import Path

import jax
import pytest

FIXTURES = Path(__file__).parent / "fixtures"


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


def pytest_runtest_setup(item):
    # Compiling takes most of the time. The solvers and real models keep the optimiser, as users have it.
    optimised = item.path.parent.name == "ot" or item.get_closest_marker("weights")
    jax.config.update("jax_disable_most_optimizations", not optimised)
