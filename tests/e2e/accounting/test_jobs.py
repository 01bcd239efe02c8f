"""How run fits the ways in which jobs are started, and gpuwatt jobs."""
import json
import subprocess

import pytest

from harness import wait_for
from harness.measuring import STEP, TQDM, card_fixture, job, report_of, spawn_fixture  # noqa: F401


def run_report(daemon, *arguments):
    result = daemon.cli("run", "--json", *arguments)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stderr)


def test_cards_come_from_the_environment_or_all_are_metered(start_daemon, sysfs, card):
    second = sysfs.add()
    second.set_load(50, 100)
    daemon = start_daemon()
    assert run_report(daemon, "--", "env", "ROCR_VISIBLE_DEVICES=1,0", "HIP_VISIBLE_DEVICES=0", "true")["gpus"] == [
        second.id]
    report = run_report(daemon, "--", "true")
    assert report["gpus"] == [card.id, second.id] and "All 2 cards are metered" in report["notes"][0]
    assert report["peak_watts"] >= report["mean_watts"]
    assert "HIP_VISIBLE_DEVICES='7'" in run_report(daemon, "--", "env", "HIP_VISIBLE_DEVICES=7", "true")["notes"][0]
    assert "choose with --gpu" in daemon.cli("run", "--cap", "210", "--", "true").stderr


def test_slurms_variable_chooses_the_card_that_is_capped(start_daemon, sysfs, card, monkeypatch):
    second = sysfs.add()
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "1")
    result = start_daemon().cli("run", "--cap", "220", "--", "cat", card.path("power1_cap"), second.path("power1_cap"))
    assert result.stdout.split() == ["300000000", "220000000"]


def test_a_card_that_sleeps_adds_nothing_and_is_named(start_driver, start_daemon):
    driver = start_driver("r9700", "rx7600s+headless")
    driver.cards[0].set("load", 100)
    wait_for(lambda: driver.cards[1].truth["asleep"])
    report = run_report(start_daemon(driver.root), "--gpu", "all", "--", "sleep", "2")
    assert report["mean_watts"] == pytest.approx(300, rel=0.02)
    assert any("GPU 1" in note and "asleep" in note for note in report["notes"])


def test_a_short_job_is_not_charged_for_the_time_before_its_cap(start_driver, start_daemon):
    driver = start_driver("r9700")
    driver.cards[0].set("load", 100)
    report = run_report(start_daemon(driver.root, interval="1s"), "--cap", "210", "--", "sleep", "1")
    assert (report["mean_watts"], report["peak_watts"]) == pytest.approx((210, 210), rel=0.01)


def test_follows_a_log_until_its_writer_ends(start_daemon, card, spawn, tmp_path):
    daemon, log, stop = start_daemon(), tmp_path / "train.log", tmp_path / "stop"
    with log.open("w") as output:
        spawn(job("--hwmon", card.hwmon, "--tqdm", "--until", stop), stderr=output)
    process = spawn(daemon.cli_command("run", "--json", "--name", "lora 7", "--follow", log, "--progress", TQDM),
                    stderr=subprocess.PIPE)
    wait_for(lambda: [saved for saved in daemon.get("/jobs")["jobs"] if (saved["work"] or 0) > 1000])
    stop.touch()
    report = json.load(process.stderr)
    assert process.wait(30) == 0 and (report["name"], report["exit_status"]) == ("lora 7", None)
    assert report["throughput"] == pytest.approx(300, rel=0.15)


def test_a_hang_on_an_idle_card_is_a_stall_while_vram_is_held(start_driver, start_daemon, spawn):
    driver = start_driver("r9700")
    daemon = start_daemon(driver.root)
    process = spawn(daemon.cli_command("run", "--progress", STEP, "--stall-after", "500ms", "--", "sh", "-c",
                                       "echo $$; read go"), stdin=subprocess.PIPE, stdout=subprocess.PIPE)
    pid = int(process.stdout.readline())
    wait_for(lambda: daemon.get("/jobs")["jobs"][0]["energy_joules"])
    assert daemon.metric("job_stalled") == 0
    driver.cards[0].event(f"process {pid} {1 << 30}")
    wait_for(lambda: daemon.events("stalled"))


def test_jobs_on_one_card_each_say_so_and_are_listed(start_daemon, sysfs, card, spawn):
    sysfs.add()
    daemon = start_daemon()
    first = spawn(daemon.cli_command("run", "--json", "--gpu", "0", "--name", "long", "--", "cat"),
                  stdin=subprocess.PIPE, stderr=subprocess.PIPE)
    wait_for(lambda: daemon.get("/jobs")["jobs"])
    assert "shared the card with job 1," in " ".join(run_report(daemon, "--gpu", "0", "--", "true")["notes"])
    assert "shared" not in daemon.cli("run", "--gpu", "1", "--", "false").stderr
    rows = [line.split() for line in daemon.cli("jobs").stdout.splitlines()[1:]]
    assert [[row[4], *row[6:8]] for row in rows] == [
        ["long", "0", "running"], ["true", "0", "finished"], ["false", "1", "failed"]]
    first.stdin.close()
    assert "shared the card with job 2," in " ".join(json.load(first.stderr)["notes"])

    assert "--before 3" in daemon.cli("jobs", "--limit", "1").stdout
    page = report_of(daemon.cli("jobs", "--json", "--before", "3", "--last", "1h"))
    assert [saved["id"] for saved in page["jobs"]] == [2, 1]
    assert daemon.cli("jobs", "--to", "2020-01-01").stdout == "No such jobs.\n"
