"""Scripts as real processes, which meet on loopback."""

import contextlib
import os
import socket
import subprocess
import sys
import time
from pathlib import Path


@contextlib.contextmanager
def started(script, *arguments, processes=1, devices=None):
    """Several processes, or a number of devices, are on the CPU. Otherwise JAX takes what it finds."""
    environment = dict(os.environ)
    if devices or processes > 1:
        environment |= {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": str(devices or 1)}
    settings = [{}]
    if processes > 1:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        shared = {"JAX_COORDINATOR_ADDRESS": address, "JAX_NUM_PROCESSES": str(processes)}
        settings = [shared | {"JAX_PROCESS_ID": str(index)} for index in range(processes)]
    command = [sys.executable, Path(__file__).with_name(script), *map(str, arguments)]
    running = [
        subprocess.Popen(command, env=environment | own, stderr=subprocess.PIPE, text=True)
        for own in settings
    ]
    try:
        yield running
    finally:
        for process in running:
            process.kill()
            process.wait()
            process.stderr.close()


def finished(*arguments, code=0, **settings):
    """What the first process wrote to standard error."""
    with started(*arguments, **settings) as running:
        messages = [process.communicate(timeout=900)[1] for process in running]
    assert [process.returncode for process in running] == [code] * len(running), messages
    return messages[0]


def wait_for(condition, process):
    while not condition():
        assert process.poll() is None, process.communicate()[1]
        time.sleep(0.001)
