"""What the tests of load, sweep and run share."""
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

STEP = r"step (\d+)"
TQDM = r"(\d+)/\d+"


def job(*options):
    """-E makes it ignore PYTHONUNBUFFERED, so it buffers unless it is on a terminal."""
    return [sys.executable, "-E", Path(__file__).with_name("training_job.py"), *options]


def report_of(result, status=0):
    assert result.returncode == status, result.stderr[-2000:]
    return json.loads(result.stdout)


@pytest.fixture(name="spawn")
def spawn_fixture():
    """Starts a command in a process group of its own, which is killed after the test."""
    processes = []

    def spawn(command, **options):
        processes.append(subprocess.Popen([*map(str, command)], start_new_session=True, text=True, **options))
        return processes[-1]

    yield spawn
    for process in processes:
        try:
            os.killpg(process.pid, signal.SIGKILL)
        except ProcessLookupError:
            pass
        process.wait()


@pytest.fixture(name="card")
def card_fixture(sysfs):
    """An R9700 under load."""
    card = sysfs.add()
    card.set_load(97, 250)
    return card
