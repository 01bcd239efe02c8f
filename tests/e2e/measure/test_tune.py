"""gpuwatt run --tune on the model of the driver, where 300 W does 11 % more work than 210 W."""
import json
import math
import subprocess
import sys

import pytest

from harness import ROOT, wait_for
from harness.measuring import STEP, card_fixture, spawn_fixture  # noqa: F401


def true_slowdown(watts):
    return 1 - (watts / 300) ** (math.log(1.11) / math.log(300 / 210))


def start_tuning(daemon, spawn, card, options, job_options):
    job = [sys.executable, ROOT / "tests/e2e/harness/noisy_job.py", card.control / "truth", *job_options]
    return spawn(daemon.cli_command("run", "--json", "--gpu", card.id, *options, "--progress", STEP, "--", *job),
                 stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)


def searches(daemon):
    return [saved["report"].get("tuning", {}).get("searches", 0) for saved in daemon.get("/jobs")["jobs"]]


@pytest.mark.slow
def test_lands_within_a_point_in_19_of_20_seeds(start_driver, start_daemon, spawn, tmp_path):
    driver = start_driver(*["r9700"] * 20)
    for card in driver.cards:
        card.set("load", 100)
    daemon, stop = start_daemon(driver.root, interval="1s"), tmp_path / "stop"
    processes = [start_tuning(daemon, spawn, card, ("--tune", "5%", "--settle", "1s", "--measure", "10s"),
                              ("--seed", seed, "--step", 0.5, "--until", stop))
                 for seed, card in enumerate(driver.cards)]
    wait_for(lambda: sum(map(bool, searches(daemon))) == 20, timeout=400)
    caps = [card.cap for card in driver.cards]
    stop.touch()
    counts = [json.load(process.stderr)["tuning"]["measurements"] for process in processes]
    print(caps, [f"{true_slowdown(watts):.2%}" for watts in caps], counts)
    assert sum(abs(true_slowdown(watts) - 0.05) <= 0.01 and count <= 6 for watts, count in zip(caps, counts)) >= 19


@pytest.mark.slow
def test_searches_again_when_the_job_changes_and_estimates_the_saving(start_driver, start_daemon, spawn, tmp_path):
    driver = start_driver("r9700")
    card, daemon, stop, heavier = driver.cards[0], start_daemon(driver.root), tmp_path / "stop", tmp_path / "heavier"
    card.set("load", 100)
    process = start_tuning(daemon, spawn, card, ("--tune", "20%", "--settle", "300ms", "--measure", "2s"),
                           ("--step", 0.1, "--until", stop, "--heavier", heavier))
    wait_for(lambda: searches(daemon) == [1] and card.cap == 210, timeout=120)
    assert daemon.cap()["source"] == "lease"
    heavier.touch()
    wait_for(lambda: searches(daemon) == [2], timeout=120)
    stop.touch()
    tuning = json.load(process.stderr)["tuning"]
    assert (tuning["cap_watts"], tuning["baseline_watts"], tuning["estimated"]) == (210, 300, True)
    assert tuning["slowdown"] == pytest.approx(true_slowdown(210), abs=0.02)
    # Each second at 210 W loses 0.099 s and saves 300 x 0.901 - 210 joules.
    assert tuning["energy_saved_joules"] / tuning["time_lost_seconds"] == pytest.approx(60.3 / 0.099, rel=0.35)
    assert process.wait(30) == 0 and daemon.get("/jobs")["jobs"][0]["report"]["tuning"] == tuning
    wait_for(lambda: card.cap == 300)


def test_a_job_that_cannot_be_tuned_runs_and_says_why(start_daemon, card, tmp_path):
    daemon = start_daemon()
    tune = ("run", "--json", "--progress", STEP, "--tune")
    report = json.loads(daemon.cli(*tune, "5%", "--", "true").stderr)
    assert report["tuning"]["cap_watts"] is None and "was not tuned" in report["notes"][0]
    daemon.set_cap(210).expect(200)
    assert "nothing to tune" in json.loads(daemon.cli(*tune, "5%", "--", "true").stderr)["notes"][0]
    touch = ("--", "touch", tmp_path / "started")
    assert "such as 10%" in daemon.cli(*tune, "5", *touch).stderr
    assert "not both" in daemon.cli(*tune, "5%", "--cap", "250", *touch).stderr
    assert start_daemon(read_only=True).cli(*tune, "5%", *touch).returncode != 0
    assert not (tmp_path / "started").exists()
