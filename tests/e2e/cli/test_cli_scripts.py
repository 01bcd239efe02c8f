"""What scripts and spreadsheets take from the command: CSV, failures in JSON, several cards and dry runs."""
import csv
import io
import json
import subprocess
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from harness import BIN, wait_for


@pytest.fixture
def cards(sysfs):
    return [sysfs.add() for _ in range(3)]


@pytest.fixture
def daemon(cards, start_daemon):
    return start_daemon(config='price_per_kwh = 0.5\ncurrency = "EUR"\ntime_zone = "Asia/Kolkata"')


def run(daemon, words, *more, status=0):
    done = daemon.cli(*words.split(), *more)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


def sheet(daemon, words):
    return list(csv.DictReader(io.StringIO(run(daemon, words, "--csv"))))


@pytest.mark.parametrize("words, status, code", [
    ("cap 100 --gpu 0", 5, "out_of_range"),
    ("cap 100 --gpu 0,1", 5, "out_of_range"),
    ("status --gpu 7", 2, "not_found"),
    ("policy show none", 2, "not_found"),
    ("jobs --csv", 2, "bad_request"),
    ("status --wach", 2, "bad_request"),
], ids=lambda value: value)
def test_a_failure_under_json_is_a_problem_document(daemon, words, status, code):
    done = daemon.cli(*words.split(), "--json")
    problem = json.loads(done.stdout)
    assert (done.returncode, problem["code"]) == (status, code) and problem["title"]
    assert done.stderr == f"gpuwatt: {problem['detail']}\n"


def test_a_failure_under_json_is_the_daemons_own_or_says_that_there_is_none(daemon):
    assert json.loads(run(daemon, "cap 100 --gpu 0 --json", status=5)) == daemon.set_cap(100).json
    daemon.stop()
    assert json.loads(run(daemon, "status --json", status=3))["status"] == 503


def test_gpu_takes_several_cards(daemon, cards):
    run(daemon, "cap 100 --gpu 0,2", status=5)
    assert run(daemon, "cap 220 --gpu", f"0, {cards[2].id}").count("300 W -> 220 W") == 2
    run(daemon, "cap 230 --gpu 1 --gpu 1")
    assert [card.cap for card in cards] == [220, 230, 220]
    wanted = [cards[1].id, cards[2].id]
    assert [gpu["id"] for gpu in json.loads(run(daemon, "status --gpu 1,2 --json"))["gpus"]] == wanted
    for command in ("cap", "clock"):
        assert [each["gpu"] for each in json.loads(run(daemon, command, "--gpu=1,2", "--json"))["results"]] == wanted
    assert sorted(row["gpu"] for row in sheet(daemon, "events --type cap_set --gpu 1,2")) == wanted
    run(daemon, "cap --reset --gpu 0,1")
    assert [card.cap for card in cards] == [300, 300, 220]


def test_a_dry_run_says_which_cap_would_win_and_changes_nothing(daemon, cards):
    run(daemon, "policy set quiet --cap 240 --gpu 1")
    run(daemon, "cap 220 --gpu 2")
    events = daemon.events()
    first, second = run(daemon, "cap 260 --gpu 0,1 --dry-run").splitlines()[:2]
    assert "300 W -> 260 W" in first and ": 240 W" in second and "quiet" in second
    assert "220 W -> 300 W" in run(daemon, "cap --reset --gpu 2 --dry-run")
    run(daemon, "cap 100 --gpu 0 --dry-run", status=5)
    assert ([card.cap for card in cards], daemon.events()) == ([300, 240, 220], events)


@pytest.mark.parametrize("hours, spelling", [(2, "%H:%M"), (23, "%I:%M%p"), (50, "%Y-%m-%d %H:%M")])
def test_until_is_the_next_such_time_in_the_daemons_zone(daemon, hours, spelling):
    end = datetime.now(ZoneInfo("Asia/Kolkata")).replace(second=0, microsecond=0) + timedelta(hours=hours)
    cap = json.loads(run(daemon, "cap 220 --gpu 0 --json --until", end.strftime(spelling)))
    assert timedelta() <= datetime.fromisoformat(cap["expires"]) - end < timedelta(seconds=20)


def test_until_refuses_what_is_past_or_unclear(daemon, cards):
    for until in ("yesterday", "2020-01-01 18:00", "25:00", "2h", "18", "18:00 --for 1h"):
        done = daemon.cli("cap", 220, "--gpu", 0, "--until", *until.split(" ", 2 if "--" in until else 0))
        assert (done.returncode, "--until" in done.stderr, cards[0].cap) == (2, True, 300), until


def test_jobs_as_csv_are_all_there_oldest_first_and_stay_text(daemon, cards):
    names = ['=cmd|"x",y', *map(str, range(1, 450))]
    for number, name in enumerate(names):
        job = daemon.post("/jobs", {"kind": "run", "name": name, "gpus": [number % 3]}).expect(201)
        daemon.put(f"/jobs/{job['id']}", {"state": "finished", "energy_joules": 7.2e6, "exit_status": 0}).expect(200)
    rows = sheet(daemon, "jobs")
    assert [row["name"] for row in rows] == ["'" + names[0], *names[1:]]
    assert [float(rows[1][key]) for key in ("kwh", "cost", "exit_status")] == [2, 1, 0]
    assert [rows[1][key] for key in ("currency", "gpus", "state", "peak_watts")] == ["EUR", cards[1].id, "finished", ""]
    assert [row["name"] for row in sheet(daemon, "jobs --limit 420")] == names[-420:]
    assert [row["name"] for row in sheet(daemon, "jobs --gpu 1")] == names[1::3]
    listed = json.loads(run(daemon, "jobs --gpu 0,1 --limit 3 --json"))
    assert ([job["name"] for job in listed["jobs"]], listed["more"]) == (["448", "447", "445"], True)


def test_events_as_csv_have_their_host_and_a_heading_even_if_there_are_none(daemon, tmp_path):
    assert run(daemon, "events --csv --type cap_set").startswith("host,id,time,type,")
    for watts in (210, 220, 230):
        daemon.set_cap(watts).expect(200)
    events = wait_for(lambda: daemon.events("cap_set"))
    rows = sheet(daemon, f"events --type cap_set --after {events[0]['id']}")
    assert [(row["message"], row["new_watts"]) for row in rows] == [
        (event["message"], str(event["new_watts"])) for event in events[1:]]
    done = subprocess.run([BIN / "gpuwatt", "events", "--csv", "--type=cap_set", f"--host=unix:{tmp_path}/none",
                           f"--host=unix:{daemon.socket}"], capture_output=True, text=True)
    assert done.returncode == 3 and "none is missing" in done.stderr
    assert [row["host"] for row in csv.DictReader(io.StringIO(done.stdout))] == [f"unix:{daemon.socket}"] * 3
