"""Runs the commands of the guides, on the model of the driver and with the daemon's folders moved under the test's."""
import os
import re
import subprocess
import sys

import pytest
from harness import BIN, manual, wait_for

INSTALLING = ("scripts/build", "sudo cmake --install")  # tests/system runs these too.


def commands(page):
    return [line for line in manual.commands(page) if not line.startswith(INSTALLING)]


@pytest.fixture
def box(start_driver, start_daemon, make_receiver, tmp_path):
    driver, phone = start_driver("r9700"), make_receiver().start()
    driver.cards[0].set("load", 100)
    root = tmp_path / "root"
    (root / "etc/gpuwatt").mkdir(parents=True)
    (root / "var/lib").mkdir(parents=True)
    (root / "etc/gpuwatt/gpuwatt.toml").touch(0o600)
    daemon = start_daemon(driver.root, state_dir=root / "var/lib/gpuwatt")
    daemon.flags["config"] = root / "etc/gpuwatt/gpuwatt.toml"
    wait_for(lambda: daemon.restart().get("/energy")["total_kwh"], every=0.5)
    (tmp_path / "train.py").write_text("print('trained')")
    (tmp_path / "boxes.txt").write_text(f"unix:{daemon.socket}\n")
    (tmp_path / "ai-toolkit/venv/lib/python3.12/site-packages").mkdir(parents=True)
    variables = {**os.environ, "PATH": f"{BIN}:{os.environ['PATH']}", "GPUWATT_SOCKET": str(daemon.socket),
                 "HOME": str(tmp_path)}

    def run(command):
        if service := re.fullmatch(r"sudo systemctl (\w+) gpuwatt", command):
            return getattr(daemon, service[1])()
        command = re.sub(r" /(?=etc/|var/|( |$))", f" {root}/", command.replace("https://ntfy.sh", phone.url))
        script = 'sudo() { "$@"; }\n' + command.replace("-- python ", f"-- {sys.executable} ")
        done = subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=variables, capture_output=True, text=True)
        # The doctor finds this machine's missing card, and says so with status 1.
        assert done.returncode == 0 or (done.returncode, command.split()[1]) == (1, "doctor"), (command, done.stderr)

    return daemon, driver.cards[0], phone, run


def test_getting_started_leads_to_a_cap_the_tune_policy_and_a_message(box):
    daemon, card, phone, run = box
    caps = []
    for command in commands("getting-started.md"):
        run(command)
        caps.append(card.cap)
    assert 210 in caps and daemon.get("/policies/eco")["max_slowdown"] == 0.05
    assert len(phone.received) == 1 and daemon.get("/energy")["total_cost"] > 0 and daemon.problems() == []


def test_a_restore_brings_back_what_the_backup_had(box):
    daemon, card, _, run = box
    daemon.set_cap(230).expect(200)
    steps, kwh, token = commands("guides/backup.md"), daemon.get("/energy")["total_kwh"], daemon.token
    for command in steps[:3]:
        run(command)
    daemon.set_cap(280).expect(200)
    for command in steps[3:]:
        run(command)
    wait_for(lambda: card.cap == 230)
    assert daemon.token == token and daemon.get("/energy")["total_kwh"] >= kwh


@pytest.mark.parametrize("guide", ["night", "servers", "bill", "wsl", "lab"])
def test_the_commands_of_a_guide_work(box, guide):
    daemon, *_, run = box
    steps = commands(f"guides/{guide}.md")
    for command in steps:
        run(command)
    assert steps and daemon.problems() == []
