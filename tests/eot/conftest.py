import pytest

from jtemporal import eot


@pytest.fixture(scope="session")
def untrained(tiny_bart):
    return eot.prepare(eot.TrainConfig(base=str(tiny_bart), lora_rank=0, max_events=6))
