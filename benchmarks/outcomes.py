"""A pytest plugin that saves the outcomes after each test, so that a killed run still names its failures."""

from collections import Counter
from pathlib import Path

import pytest

from jtemporal.files import write_json


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addoption("--outcomes", type=Path, help="the JSON file to write")


def pytest_configure(config: pytest.Config) -> None:
    if not hasattr(config, "workerinput"):  # xdist's workers report to the first process
        config.pluginmanager.register(_Recorder(config.getoption("--outcomes")))


class _Recorder:
    def __init__(self, file: Path) -> None:
        self.file, self.counts, self.failures = file, Counter[str](), dict[str, str]()

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failures[report.nodeid] = "\n".join(report.longreprtext.splitlines()[-12:])
        if report.when == "call" or not report.passed:
            self.counts[report.outcome] += 1
            write_json(self.file, {"failures": self.failures, "rows": {"tests": self.counts}})
