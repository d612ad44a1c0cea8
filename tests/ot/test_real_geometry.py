"""A quick part of benchmarks/transport/stress.py, on other seeds."""

from collections import Counter

from benchmarks.transport.stress import verdicts
from benchmarks.transport.stress_problems import FAMILIES, case


def test_exact_is_right_and_ipot_keeps_its_promise():
    families = [name for name in FAMILIES if name != "embeddings"]  # which would download a model
    found = [verdicts(case(seed, 64, families)) for seed in range(100)]
    assert Counter(each["exact"] for each in found) == {"right": 100}
    ipot = Counter(each["ipot"] for each in found)
    assert ipot["right"] >= 95 and not ipot["wrong"]
