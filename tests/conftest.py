import os
from pathlib import Path

import pytest

# Optimised compiling would take most of the time. Set XLA_FLAGS, even to nothing, to have it.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")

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
