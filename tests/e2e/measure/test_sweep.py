"""gpuwatt sweep, on the demo and with a job that does a step a second for each watt."""
import csv
import json
import os
import signal
import subprocess

import pytest

from harness import wait_for
from harness.measuring import STEP, TQDM, card_fixture, job, report_of, spawn_fixture  # noqa: F401

OFFICE = '[policies.office]\ntype = "cap"\nwatts = {}\n'
BRIEF = ("--caps", "210,300", "--settle", "300ms", "--measure", "700ms")


def slowdowns(report):
    return {point["cap_watts"]: point["slowdown"] for point in report["points"]}


def test_the_demo_is_swept_labelled_saved_and_applied(start_daemon):
    daemon = start_daemon(demo=True)
    report = report_of(daemon.cli("sweep", "--json", *BRIEF, "--max-slowdown", "15%", "--apply"))
    assert slowdowns(report) == pytest.approx({210: 0.099, 300: 0}, abs=0.02)
    assert report["simulated"] and "simulated" in report["unit"] and report["repeat"]["cap_watts"] == 300
    saved = daemon.get(f"/sweeps/{report['id']}")
    assert saved["simulated"] and saved["points"] == report["points"] and saved["recommended_watts"] == 210
    assert (daemon.cap()["watts"], daemon.cap()["source"]) == (210, "manual")


def test_a_policy_still_binds_and_its_point_is_not_compared(start_daemon):
    daemon = start_daemon(demo=True, config=OFFICE.format(250))
    result = daemon.cli("sweep", *BRIEF, "--apply")
    assert "rules out 300 W and leaves nothing to compare; --override-policies" in result.stderr.splitlines()[0]
    for text in ("SIMULATED", "lowered by policy:office", "At 300 W, policy:office held the card to 250 W",
                 "recommends nothing: fewer than two caps"):
        assert text in result.stdout
    assert result.returncode == 1 and daemon.cap()["manual_watts"] is None


def test_policies_can_be_set_aside_or_bound_the_default_caps(start_daemon):
    daemon = start_daemon(demo=True, config=OFFICE.format(210))
    refused = daemon.cli("sweep")
    assert refused.returncode == 5 and "--override-policies" in refused.stderr
    report = report_of(daemon.cli("sweep", "--json", *BRIEF, "--override-policies", "--max-slowdown", "5%"))
    assert report["recommended_watts"] == 300 and slowdowns(report)[210] == pytest.approx(0.099, abs=0.02)
    report = report_of(start_daemon(demo=True, config=OFFICE.format(215)).cli("sweep", "--json", *BRIEF[2:]))
    assert list(slowdowns(report)) == [210, 215] and any("stops at 215 W" in note for note in report["notes"])


def test_caps_and_adds_up_several_cards(start_daemon, sysfs, card):
    second = sysfs.add()
    second.set_load(50, 100)
    result = start_daemon().cli("sweep", "--json", *BRIEF, "--gpu", "0,1", "--max-slowdown", "50%", "--apply", "--then",
                                "stop", "--progress", STEP, "--", *job("--hwmon", card.hwmon))
    report = report_of(result)
    assert [point["power_watts"] for point in report["points"]] == pytest.approx([310, 400], rel=0.05)
    assert report["gpus"] == [card.id, second.id] and (card.cap, second.cap) == (210, 210)


def test_each_runs_a_benchmark_at_every_cap_and_leaves_out_a_cold_start(start_daemon, card, tmp_path):
    log = tmp_path / "caps"
    script = (f"test -e {log} || sleep 2; read cap <{card.hwmon}/power1_cap; echo ${{cap%000000}} >>{log};"
              "test $cap = 300000000 || sleep 1; sleep 1")
    daemon = start_daemon()
    report = report_of(daemon.cli("sweep", "--json", "--each", "--caps", "210,300", "--", "sh", "-c", script))
    assert log.read_text().split() == ["300", "210", "300", "300"]
    assert report["unit"] == "runs" and slowdowns(report) == pytest.approx({210: 0.5, 300: 0}, abs=0.15)
    failed = report_of(daemon.cli("sweep", "--json", "--each", "--", "sh", "-c", "exit 3"), 1)
    assert "status 3" in failed["failures"][0]


def test_each_meters_a_benchmark_of_one_rate_while_its_card_is_busy(start_daemon, card):
    busy, power = card.path("gpu_busy_percent"), card.path("power1_average")
    script = (f"sleep 1; echo 250000000 >{power}; sleep 0.3; echo 97 >{busy}; sleep 1; echo 00 >{busy}; sleep 0.3;"
              f"echo 020000000 >{power}; echo '| tg128 | 41.50 ± 0.12 |'").replace(">", "1<>")
    card.set_load(0, 20)
    report = report_of(start_daemon().cli("sweep", "--json", "--each", "--caps", "300", "--rate", r"([\d.]+) ±", "--",
                                          "sh", "-c", script))
    [point] = report["points"]
    assert (point["throughput"], point["power_watts"]) == pytest.approx((41.5, 250), rel=0.03)


def test_measures_a_job_that_buffers_and_lets_it_go_on(start_daemon, card, spawn, tmp_path):
    daemon, file, stop = start_daemon(), tmp_path / "report.json", tmp_path / "stop"
    process = spawn(daemon.cli_command("sweep", "--json", "--output", file, *BRIEF, "--progress", STEP, "--",
                                       *job("--hwmon", card.hwmon, "--until", stop)), stdout=subprocess.PIPE)
    report = json.loads(wait_for(lambda: file.exists() and file.read_text(), timeout=90))
    assert slowdowns(report) == pytest.approx({210: 0.3, 300: 0}, abs=0.1)
    assert (report["name"], report["recommended_watts"]) == ("training_job.py", 300)
    assert daemon.cap()["source"] == "none" and process.poll() is None
    work = daemon.get("/jobs")["jobs"][0]["work"]
    wait_for(lambda: daemon.get("/jobs")["jobs"][0]["work"] > work and daemon.metric("job_throughput_per_watt"))
    stop.touch()
    assert process.stdout.readline() == "step 0\n" and process.wait(30) == 0
    saved, = daemon.get("/jobs")["jobs"]
    assert (saved["state"], saved["exit_status"], saved["report"]) == ("finished", 0, {"sweep_id": report["id"]})


def test_passes_over_the_bars_before_training(start_daemon, card):
    result = start_daemon().cli("sweep", "--csv", *BRIEF, "--then", "stop", "--progress", TQDM, "--",
                                *job("--hwmon", card.hwmon, "--tqdm"))
    assert result.returncode == 0, result.stderr[-2000:]
    rows = list(csv.DictReader(result.stdout.splitlines()))
    assert [(row["cap_watts"], row["repeat"]) for row in rows] == [("210", "false"), ("300", "false"), ("300", "true")]
    assert [float(row["throughput"]) for row in rows] == pytest.approx([210, 300, 300], rel=0.15)


@pytest.mark.parametrize("total", [40, 1000], ids=["finished", "abandoned"])
def test_starts_again_when_a_steady_bar_turns_out_not_to_be_the_job(start_daemon, card, total):
    search = f'for n in $(seq 40); do echo "$n/{total}"; sleep 0.05; done; exec "$@"'
    result = start_daemon().cli("sweep", "--json", *BRIEF, "--wait", "9s", "--then", "stop", "--progress", TQDM, "--",
                                "sh", "-c", search, "sh", *job("--hwmon", card.hwmon, "--tqdm"))
    throughputs = [point["throughput"] for point in report_of(result)["points"]]
    assert throughputs == pytest.approx([210, 300], rel=0.15)


def test_follows_a_log_through_its_truncation(start_daemon, card, spawn, tmp_path):
    daemon, log = start_daemon(), tmp_path / "train.log"
    log.write_text("step 999999\n" * 10000)
    with log.open("a") as output:
        spawn(job("--hwmon", card.hwmon, "--tqdm"), stderr=output)
    process = spawn(daemon.cli_command("sweep", "--json", *BRIEF, "--follow", log, "--progress", TQDM),
                    stdout=subprocess.PIPE)
    wait_for(lambda: card.cap == 210, timeout=90)
    os.truncate(log, 0)
    assert slowdowns(json.load(process.stdout)) == pytest.approx({210: 0.3, 300: 0}, abs=0.1)


def start_long_sweep(daemon, card, spawn, **options):
    daemon.set_cap(280).expect(200)
    process = spawn(daemon.cli_command("sweep", "--json", "--caps", "220", "--measure", "10m", "--progress", STEP, "--",
                                       *job("--hwmon", card.hwmon)), **options)
    wait_for(lambda: card.cap == 220 and daemon.get("/jobs")["jobs"] and daemon.get("/jobs")["jobs"][0]["work"])
    return process


def test_a_signal_ends_the_sweep_and_puts_the_card_back(start_daemon, card, spawn):
    daemon = start_daemon()
    process = start_long_sweep(daemon, card, spawn, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
    process.terminate()
    assert json.load(process.stdout)["recommended_watts"] is None
    assert process.wait(30) == -signal.SIGTERM and daemon.cap()["target_watts"] == 280
    assert daemon.get("/sweeps")["sweeps"] == []


def test_after_kill_9_the_card_is_put_back_and_the_job_goes_on(start_daemon, card, spawn, tmp_path):
    daemon, log = start_daemon(), tmp_path / "log"
    with log.open("w") as output:
        start_long_sweep(daemon, card, spawn, stderr=output).kill()
    wait_for(lambda: card.cap == 280, timeout=15)
    size = log.stat().st_size
    wait_for(lambda: log.stat().st_size > size, "more of the job's output")


def test_gives_up_when_its_lease_is_taken_away(start_daemon, card, spawn):
    daemon = start_daemon()
    process = start_long_sweep(daemon, card, spawn, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    daemon.delete("/gpus/0/power-cap").expect(200)
    assert any("ended by someone else" in line for line in process.stderr)
    assert daemon.cap()["source"] == "none"


@pytest.mark.parametrize("command, busy, cause", [
    (["echo", "hello"], 97, "none of its output matched"),
    (["sleep", "60"], 97, "or \"iter N\"), --rate or --metric in 2s"),
    (["sh", "-c", "n=0; while echo step $((n += 1)); do sleep 0.1; done"], 0, "this card stayed idle"),
])
def test_says_why_a_job_cannot_be_measured(start_daemon, card, command, busy, cause):
    card.set_load(busy, 100)
    wait = "2s" if busy else "4s"
    result = start_daemon().cli("sweep", *BRIEF, "--wait", wait, "--then", "stop", "--progress", STEP, "--", *command)
    assert result.returncode == 1 and cause in " ".join(result.stdout.split())


def test_refuses_before_it_starts_the_job(start_daemon, card, tmp_path):
    touch = ("--progress", STEP, "--", "touch", tmp_path / "started")
    daemon = start_daemon()
    for options, status, cause in [
        (("--caps", "100,300", *touch), 5, "100 W is outside this card's range, 210 to 300 W"),
        (("--caps", "210,,300", *touch), 2, "--caps"),
        (("--max-slowdown", "0.1", *touch), 2, "such as 10%"),
        (("--measure", "0s", *touch), 2, "more than 0"),
        (("--workload", "matrix", *touch), 2, "is for the generator"),
        (("--progress", r"\d+", *touch[2:]), 2, "one capture group"),
        (("--rate", "(1)", *touch), 2, "only one of"),
        (("--follow", tmp_path / "no.log", *touch[:2]), 2, "no.log"),
    ]:
        result = daemon.cli("sweep", *options)
        assert (result.returncode, cause in result.stderr) == (status, True), result.stderr
    daemon.post("/gpus/0/leases", {"watts": 250, "holder": "another sweep"}).expect(201)
    assert "another sweep" in daemon.cli("sweep", *touch).stderr
    assert start_daemon(read_only=True).cli("sweep", *touch).returncode != 0
    assert daemon.cli("sweep", "--output", tmp_path / "report", *touch).returncode != 0
    assert not (tmp_path / "started").exists() and not (tmp_path / "report").exists()
