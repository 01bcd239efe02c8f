"""Runs tests/tables/leases.json with each kind of holder."""
import json
import os
import signal
import subprocess
import sys
import time

import pytest
from harness import BIN, ROOT, wait_for

CASES = json.loads((ROOT / "tests/tables/leases.json").read_text())["cases"]
LONGER_THAN_A_RENEWAL = 2.5

# Enters and leaves blocks as it is told, and answers each order. Its arguments hold the blocks, in turn.
JOB = f"""import contextlib, subprocess, sys
import gpuwatt

def block(holder, *others):
    print(flush=True)
    while (step := sys.stdin.readline().split())[:1] == ["enter"]:
        if holder == "python":
            with contextlib.suppress(SystemExit), gpuwatt.cap(int(step[1])):
                block(*others, holder)
        else:
            job = [sys.executable, __file__, *others, holder]
            subprocess.run([{str(BIN / "gpuwatt")!r}, "run", "--cap", step[1], "--", *job])
        print(flush=True)
    if step == ["fail"]:
        sys.exit(1)

block(*sys.argv[1:])
"""


@pytest.fixture
def follow(start_driver, start_daemon, tmp_path):
    driver = start_driver("r9700")
    card, daemon = driver.cards[0], start_daemon(driver.root)
    card.set("load", 100)
    (tmp_path / "job.py").write_text(JOB)
    variables = {**os.environ, "PYTHONPATH": str(ROOT / "python"), "GPUWATT_SOCKET": str(daemon.socket)}

    def take_step(job, verb, watts=None):
        if verb in ("enter", "leave", "fail"):
            print(verb, watts or "", file=job.stdin, flush=True)
            assert job.stdout.readline() == "\n"
        elif verb in ("cap", "stays"):
            wait_for(lambda: card.cap == (daemon.cap()["target_watts"] or 300) == int(watts), f"{watts} W")
            end = time.monotonic() + (LONGER_THAN_A_RENEWAL if verb == "stays" else 0)
            while time.monotonic() < end:
                assert card.cap == int(watts)
                time.sleep(0.1)
        elif verb == "reset":
            assert daemon.cli("cap", "--reset").returncode == 0
        elif verb == "restart":
            daemon.restart()
        else:
            os.killpg(job.pid, {"pause": signal.SIGSTOP, "resume": signal.SIGCONT}[verb])

    def follow(steps, *holders):
        with subprocess.Popen([sys.executable, tmp_path / "job.py", *holders], stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, text=True, env=variables, start_new_session=True) as job:
            try:
                job.stdout.readline()
                for step in steps:
                    take_step(job, *step.split())
            finally:
                os.killpg(job.pid, signal.SIGKILL)

    return follow


@pytest.mark.parametrize("holder", ["command", "python"])
@pytest.mark.parametrize("case", CASES, ids=lambda case: case["about"])
def test_a_lease_means_the_same_from_both(follow, case, holder):
    follow(case["steps"], holder)


def test_the_two_nest_in_each_other(follow):
    follow(CASES[1]["steps"], "command", "python")
