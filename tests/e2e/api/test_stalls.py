"""The control loop waits for no disk and no log reader, and what is stuck or lost shows in /healthz."""
import contextlib
import ctypes
import fcntl
import json
import os
import signal
import subprocess
import threading
import urllib.request
from pathlib import Path

from harness import wait_for
from harness.daemon import free_port
from harness.disk import Disk
from harness.storage import Clock


def assert_put_back(card, watts):
    card.cap = 300
    wait_for(lambda: card.cap == watts, "the cap")


def test_a_hung_fsync_refuses_changes_and_stops_nothing_else(sysfs, start_daemon, tmp_path):
    first, second, disk = sysfs.add(), sysfs.add(), Disk(tmp_path)
    daemon = start_daemon(env=disk.env)
    daemon.set_cap(210).expect(200)
    disk.hang()
    job = threading.Thread(target=daemon.post, args=("/jobs", {"kind": "run", "name": "train", "gpus": [0]}))
    job.start()
    try:
        assert "does not answer" in daemon.set_cap(250, gpu=1).expect(507, "storage_error")["detail"]
        assert "state_stalled" in daemon.problems() and daemon.metric("healthy") == 0
        assert_put_back(first, 210)
        wait_for(lambda: "history_stalled" in daemon.problems(), "the history to be missed")
        first.set_load(100, 123)
        wait_for(lambda: daemon.metric("power_watts", gpu=first.id) == 123, "a fresh sample")
    finally:
        disk.answer()
        job.join()
    wait_for(lambda: daemon.problems() == [], "health")
    assert (daemon.restart().cap(1)["manual_watts"], second.cap) == (None, 300)


@contextlib.contextmanager
def thread_stopped(daemon, name):
    seize, interrupt, detach, any_thread = 0x4206, 0x4207, 17, 0x40000000
    [thread] = [int(task.name) for task in Path(f"/proc/{daemon.process.pid}/task").iterdir()
                if (task / "comm").read_text().strip() == name]
    ptrace = ctypes.CDLL(None).ptrace
    assert ptrace(seize, thread, None, None) == 0 and ptrace(interrupt, thread, None, None) == 0
    os.waitpid(thread, any_thread)
    try:
        yield
    finally:
        ptrace(detach, thread, None, None)


def test_a_stalled_control_loop_reads_as_unknown_everywhere(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon(interval="1s")
    with urllib.request.urlopen(daemon.url + "/api/v1/stream", timeout=30) as stream, thread_stopped(daemon, "control"):
        wait_for(lambda: "control_stalled" in daemon.problems(), "the stall to show", every=0.2)
        daemon.request("GET", "/healthz?only=control").expect(503)
        gpu = daemon.gpu()
        assert (gpu["state"], gpu["sample"]["power_watts"], gpu["power_cap"]["watts"]) == ("unresponsive", None, None)
        assert (daemon.metric("gpu_up"), daemon.metric("power_watts")) == (0, None)
        assert any(b'"state":"unresponsive"' in line for line in stream)
    wait_for(lambda: daemon.problems() == [] and daemon.metric("power_watts") == 15, "fresh readings")


def test_a_stalled_collector_shows_and_its_cards_keep_their_caps(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    with thread_stopped(daemon, "amdgpu"):
        wait_for(lambda: daemon.problems() == ["collector_stalled"], "the stall to show", timeout=60, every=0.2)
        assert_put_back(card, 210)
    wait_for(lambda: daemon.problems() == [], "health")


def test_a_liveness_probe_passes_over_what_a_restart_would_not_mend(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    daemon.config_file.write_text("not toml")
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.problems() == ["config_rejected"], "the problem to show")
    for query, status in {"only=control": 200, "probe=1&only=control": 200, "probe=1": 503, "only=other": 503}.items():
        daemon.request("GET", "/healthz?" + query).expect(status)


def test_a_log_that_nobody_reads_stops_nothing(sysfs, make_daemon):
    card, port = sysfs.add(), free_port()
    daemon = make_daemon(listen=f"127.0.0.1:{port}")
    reader, writer = os.pipe()
    os.write(writer, bytes(fcntl.fcntl(writer, fcntl.F_GETPIPE_SZ)))
    daemon.process, daemon.port = subprocess.Popen(daemon.command, stderr=writer), port
    wait_for(lambda: daemon.cli("status").returncode == 0, "the daemon")
    daemon.set_cap(210).expect(200)
    assert_put_back(card, 210)
    assert daemon.problems() == []
    daemon.stop()
    os.close(reader)
    os.close(writer)


def test_lines_that_the_log_dropped_are_counted(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    with thread_stopped(daemon, "log"):
        for _ in range(260):  # Each logs at least twice, and 512 lines may wait.
            daemon.delete("/leases/" + daemon.post("/gpus/0/leases", {"watts": 210}).expect(201)["id"])
    wait_for(lambda: "lines were dropped" in daemon.log, "the count")


def test_paths_and_direction_overrides_stay_text_in_the_log(sysfs, start_daemon, tmp_path):
    sysfs.add()
    daemon = start_daemon(state_dir=tmp_path / "a\nerror \x1b[2J\u202eb")
    assert "a?error ?[2J???b" in daemon.log
    lease = daemon.post("/gpus/0/leases", {"watts": 210, "holder": "x\u2066y"}).expect(201)
    assert lease["holder"] == "x???y"


def test_a_damaged_state_is_reported_until_a_person_sets_something(sysfs, make_daemon):
    card = sysfs.add()
    daemon = make_daemon(config='[policies.box]\ntype = "budget"\nwatts = 280\n')
    daemon.state_dir.mkdir()
    (daemon.state_dir / "state.json").write_text('{"format": 1, "caps": [')
    daemon.start()
    wait_for(lambda: card.cap == 280, "the policy's cap")
    daemon.post("/gpus/0/leases", {"watts": 210}).expect(201)
    daemon.set_cap(999).expect(422)
    assert daemon.restart().problems() == ["state_damaged"]
    assert len(daemon.events("state_damaged")) == 1
    daemon.set_cap(210).expect(200)
    assert daemon.problems() == [] and daemon.restart().problems() == []


def test_a_removed_state_is_written_again(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    file = daemon.state_dir / "state.json"
    file.unlink()
    wait_for(file.exists, "the file")
    assert json.loads(file.read_text())["caps"][0]["manual_watts"] == 210
    file.unlink()
    assert daemon.restart().cap()["manual_watts"] == 210


def test_a_saved_deadline_stays_when_the_clock_is_corrected_after_a_start(sysfs, start_daemon, tmp_path):
    sysfs.add()
    clock = Clock(tmp_path)
    daemon = start_daemon(env=clock.env)
    expires = daemon.set_cap(210, **{"for": "1h"}).expect(200)["expires"]
    daemon.stop()
    clock.step(-5 * 3600)
    daemon.start()
    clock.step(5 * 3600)
    wait_for(lambda: "clock_step" in daemon.problems(), "the step")
    assert daemon.cap()["expires"] == expires
