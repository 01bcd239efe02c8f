"""gpuwatt run."""
import json
import os
import pty
import signal
import subprocess
import sys

import pytest

from harness import wait_for
from harness.measuring import STEP, card_fixture, job, spawn_fixture  # noqa: F401

COUNT_TO_TEN = "for n in 1 2 3 4 5 6 7 8 9 10; do echo step $n; sleep 0.1; done"


def last_job(daemon):
    return (daemon.get("/jobs")["jobs"] or [{}])[0]


@pytest.mark.parametrize("options", [(), ("--progress", STEP)])
def test_passes_bytes_and_status_through(start_daemon, card, tmp_path, options):
    data = bytes(range(256)) * 2000
    command = start_daemon().cli_command("run", "--output", tmp_path / "report", *options, "--", "sh", "-c",
                                         "cat; printf 'oh\\r\\nno' >&2; exit 7")
    result = subprocess.run(command, input=data, capture_output=True, timeout=60)
    assert (result.returncode, result.stderr) == (7, b"oh\r\nno") and result.stdout == data


def test_reports_energy_cost_and_work_of_several_cards(start_daemon, sysfs, card):
    sysfs.add().set_load(50, 100)
    sysfs.add("phoenix").set_load(50, 40)
    daemon = start_daemon(config='price_per_kwh = 0.3\ncurrency = "EUR"\n')
    result = daemon.cli("run", "--json", "--gpu", "all", "--progress", STEP, "--", "sh", "-c", COUNT_TO_TEN)
    report = json.loads(result.stderr)
    assert report["energy_joules"] == pytest.approx(350 * report["seconds"], rel=0.02)
    assert report["cost"] == pytest.approx(report["energy_joules"] / 3.6e6 * 0.3)
    assert (report["work"], report["peak_watts"], report["currency"]) == (10, 350, "EUR")
    assert report["work_per_joule"] == pytest.approx(10 / report["energy_joules"])
    saved = last_job(daemon)
    assert (saved["name"], saved["state"], saved["energy_joules"]) == ("sh", "finished", report["energy_joules"])


def test_a_missing_program_exits_as_in_a_shell(start_daemon, card, tmp_path):
    daemon = start_daemon()
    assert daemon.cli("run", "--", tmp_path / "missing").returncode == 127
    assert daemon.cli("run", "--", tmp_path).returncode == 126
    assert last_job(daemon)["state"] == "failed"


def test_signals_reach_the_job_and_its_death_is_passed_on(start_daemon, card, spawn):
    script = "trap 'echo saved' USR1; echo ready; while :; do sleep 0.1; done"
    process = spawn(start_daemon().cli_command("run", "--", "sh", "-c", script),
                    stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert process.stdout.readline() == "ready\n"
    process.send_signal(signal.SIGUSR1)
    assert process.stdout.readline() == "saved\n"
    process.terminate()
    assert "kWh" in process.stderr.read() and process.wait(30) == -signal.SIGTERM


def test_ctrl_c_reaches_the_job_once(start_daemon, card, spawn):
    """Many trainers save a checkpoint on the first and abort on the second."""
    script = ("import signal, sys; signal.pthread_sigmask(signal.SIG_BLOCK, [2]); print('ready'); signal.sigwait([2]);"
              "sys.exit(9 if signal.sigtimedwait([2], 1) else 0)")
    keyboard, terminal = pty.openpty()
    name = os.ttyname(terminal)
    process = spawn(start_daemon().cli_command("run", "--progress", STEP, "--", sys.executable, "-c", script),
                    stdout=subprocess.PIPE, preexec_fn=lambda: os.close(os.open(name, os.O_RDWR)))
    assert process.stdout.readline() == "ready\n"
    os.write(keyboard, b"\x03")
    assert process.wait(30) == 0
    os.close(keyboard)
    os.close(terminal)


def test_the_cap_holds_through_a_restart_and_throughput_is_live(start_daemon, card, spawn, tmp_path):
    daemon, stop = start_daemon(), tmp_path / "stop"
    process = spawn(daemon.cli_command("run", "--cap", "220", "--progress", STEP, "--",
                                       *job("--hwmon", card.hwmon, "--until", stop)), stdout=subprocess.DEVNULL)
    assert wait_for(lambda: daemon.metric("job_throughput_per_watt")) == pytest.approx(1, rel=0.3)
    daemon.restart()
    wait_for(lambda: daemon.cap()["source"] == "lease" and card.cap == 220)
    stop.touch()
    assert process.wait(30) == 0 and last_job(daemon)["state"] == "finished"
    wait_for(lambda: card.cap == 300)


def test_a_hang_at_step_zero_is_a_stall_only_while_the_gpu_is_busy(start_daemon, card, spawn):
    card.set_load(0, 20)
    daemon = start_daemon()
    process = spawn(daemon.cli_command("run", "--progress", STEP, "--stall-after", "500ms", "--", "sh", "-c",
                                       "echo step 0; read go; n=0; while echo step $((n += 1)); do sleep 0.1; done"),
                    stdin=subprocess.PIPE, stdout=subprocess.DEVNULL)
    wait_for(lambda: last_job(daemon).get("energy_joules"))
    assert daemon.metric("job_stalled") == 0
    card.set_load(97, 120)
    wait_for(lambda: daemon.metric("job_stalled") == 1 and daemon.events("stalled"))
    process.stdin.close()
    wait_for(lambda: daemon.metric("job_stalled") == 0)


def test_works_read_only_and_without_a_daemon_but_not_with_a_cap(start_daemon, make_daemon, sysfs, card, tmp_path):
    for daemon in (start_daemon(read_only=True), make_daemon()):
        run = ("run", "--json", "--sysfs-root", sysfs.root)
        assert json.loads(daemon.cli(*run, "--", "sleep", "0.5").stderr)["mean_watts"] == pytest.approx(250, rel=0.03)
        assert daemon.cli(*run, "--cap", "210", "--", "touch", tmp_path / "started").returncode != 0
    assert not (tmp_path / "started").exists()
