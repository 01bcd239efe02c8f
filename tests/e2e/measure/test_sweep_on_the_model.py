"""Sweeps and runs on the model of the driver, where 300 W does 11 % more work than 210 W."""
import json

import pytest

from harness import wait_for
from harness.measuring import STEP, TQDM, job, report_of

SLOWDOWN_AT_210_W = 1 - 1 / 1.11
WORK_A_SECOND_AT_210_W = 31000


@pytest.fixture
def model(start_driver, start_daemon):
    def start(**options):
        driver = start_driver("r9700")
        driver.cards[0].set("load", 100)
        return driver.cards[0], start_daemon(driver.root, **options)

    return start


def sweep(daemon, card, max_slowdown, *options, pattern=STEP, job_options=()):
    report = report_of(daemon.cli("sweep", "--json", "--caps", "210,250,300", "--max-slowdown", max_slowdown, *options,
                                  "--then", "stop", "--progress", pattern, "--",
                                  *job("--truth", card.control / "truth", *job_options), timeout=600))
    print(report["points"], report["notes"])
    assert report["points"][0]["slowdown"] == pytest.approx(SLOWDOWN_AT_210_W, abs=0.01)
    assert [point["power_watts"] for point in report["points"]] == pytest.approx([210, 250, 300], rel=0.01)
    assert card.cap == 300
    return report


def test_finds_the_models_slowdown_and_notices_another_process(model):
    card, daemon = model()
    card.event(f"process 4000000 {4 << 30}")
    wait_for(lambda: daemon.gpu()["processes"])
    report = sweep(daemon, card, "12%", "--settle", "500ms", "--measure", "4s")
    assert report["recommended_watts"] == 210
    assert any("Another process used the card (pid 4000000)" in note for note in report["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("max_slowdown, watts", [("12%", 210), ("7%", 250)])
@pytest.mark.parametrize("job_options", [
    pytest.param(("--tick", "0.25"), id="counter"),
    pytest.param(("--tick", "3"), id="counter-every-3s"),
    pytest.param(("--tick", "0.02", "--step-work", 3 * WORK_A_SECOND_AT_210_W), id="steps-of-3s"),
])
def test_recommends_with_the_default_timing(model, job_options, max_slowdown, watts):
    card, daemon = model(interval="1s")
    report = sweep(daemon, card, max_slowdown, pattern=TQDM, job_options=("--tqdm", *job_options))
    assert report["recommended_watts"] == watts


def test_run_agrees_with_the_models_energy(model):
    card, daemon = model()
    script = f"cd {card.control}; cat truth; sleep 2; echo 40 >load; sleep 2; cat truth"
    result = daemon.cli("run", "--json", "--cap", "250", "--", "sh", "-c", script)
    before, after = (json.loads(line)["energy_joules"] for line in result.stdout.splitlines())
    assert json.loads(result.stderr)["energy_joules"] == pytest.approx(after - before, rel=0.05)
