"""Paging and filters, and what long or abandoned queries may cost others."""
import contextlib
import re
import socket
import sqlite3
import time
from pathlib import Path
from urllib.parse import urlencode

import pytest

from harness import wait_for

SWEEP = {"gpu": 0, "points": [{"cap_watts": 210}]}
JOB = {"kind": "run", "name": "train.py", "gpus": [0]}


@pytest.fixture
def daemon(sysfs, start_daemon):
    sysfs.add().set_load(97, 209)
    return start_daemon(time_zone="Asia/Kolkata")


def edit_database(daemon, statement, *values):
    daemon.stop()
    with contextlib.closing(sqlite3.connect(daemon.state_dir / "gpuwatt.db")) as database, database:
        database.execute(statement, values)
    daemon.start()


def store_sweeps(daemon, count, **keys):
    daemon.post("/sweeps", {**SWEEP, **keys}).expect(201)
    edit_database(daemon, "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
                          "INSERT INTO report_rows (kind, time_ms, json) "
                          "SELECT kind, time_ms, json FROM report_rows, n", count)


@pytest.mark.parametrize("kind", ["events", "jobs", "sweeps"])
def test_pages_give_each_entry_once(daemon, kind):
    count = 5 if kind == "events" else 6  # The daemon's start is one too.
    for _ in range(count):
        daemon.post("/jobs", JOB).expect(201)
        daemon.post("/sweeps", SWEEP).expect(201)
    wait_for(lambda: len(daemon.events()) == count)
    pages = [daemon.get(f"/{kind}?limit=2")]
    while pages[-1]["more"]:
        pages.append(daemon.get(f"/{kind}?limit=2&before={min(entry['id'] for entry in pages[-1][kind])}"))
    everything = daemon.get(f"/{kind}?from=Yesterday")
    assert len(pages) == 3 and not everything["more"]
    assert sorted(entry["id"] for page in pages for entry in page[kind]) == sorted(e["id"] for e in everything[kind])
    assert daemon.get(f"/{kind}?{urlencode({'TO': '2 Hours ago'})}") == {kind: [], "more": False}


def test_events_are_filtered_by_types_and_actor(daemon):
    daemon.set_cap(210).expect(200)
    daemon.put("/gpus/0/power-cap", {"watts": 220}, unix=True).expect(200)
    user = daemon.post("/jobs", JOB, unix=True).expect(201)["actor"]
    daemon.reload()

    def types(query):
        return [event["type"] for event in daemon.get(f"/events?{query}")["events"]]

    assert types("type=Job_Started,+config-reloaded") == ["job_started", "config_reloaded"]
    for actor in (user, "USER", user.partition(":")[2]):
        assert types(f"actor={actor}") == ["cap_set", "job_started"]
    assert types("actor=token&type=cap_set") == ["cap_set"]
    assert [daemon.get(f"/events?after=0&limit={limit}")["more"] for limit in (4, 5)] == [True, False]
    assert "did you mean 'cap_set'" in daemon.request("GET", "/events?type=stalled,cap_sat").expect(400)["detail"]

    shown = daemon.cli("events", "--type", "CAP_SET", "--type", "job_started", "--actor", "user", "--limit", "1")
    assert "job_started" in shown.stdout and "cap_set" not in shown.stdout
    earlier = daemon.cli("events", "--last", "2 hours", "--before", re.search(r"--before (\d+)", shown.stdout)[1])
    assert earlier.stdout.count("cap_set") == 2 and "--before" not in earlier.stdout
    assert daemon.cli("events", "--type", "cap_sat").returncode == 2


def test_a_partial_period_says_so_and_the_default_range_is_whole_periods(daemon):
    wait_for(lambda: daemon.gpu()["sample"]["energy_joules"] > 0)

    def partial(query):
        return [period["partial"] for period in daemon.get(f"/energy?{query}")["gpus"][0]["periods"]]

    assert partial("by=Month") == [False] * 11 + [True]
    assert partial("by=month&from=2026-01-20&to=2026-03-01") == [True, False]
    assert partial("to=2026-03-01") == [False] * 7
    assert partial("by=hour&from=2026-03-01+09:00&to=2026-03-01+10:30") == [False, True]
    assert re.search(r"\d{4}-\d\d \(part\)", daemon.cli("energy", "--by", "MONTH").stdout)


def test_a_list_of_sweeps_takes_little_more_memory_than_its_text(daemon):
    store_sweeps(daemon, 150, trace=[1] * 5000)
    process = Path(f"/proc/{daemon.process.pid}")

    def peak_bytes():
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", (process / "status").read_text())[1])

    daemon.get("/sweeps?limit=1")
    before, reply = peak_bytes(), daemon.request("GET", "/sweeps?limit=1000")
    assert len(reply.json["sweeps"]) == 150
    assert peak_bytes() - before < 4 * len(reply.text) or re.search("lib[at]san", (process / "maps").read_text())


def test_saves_pass_waiting_queries_and_abandoned_ones_make_room(daemon):
    wait_for(lambda: daemon.gpu()["sample"]["energy_joules"] > 0)
    hours = 20 * 365 * 24
    edit_database(daemon, "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < ?) "
                          "INSERT INTO hour_rows (key, samples, energy, energy_0) "
                          "SELECT (? - i) * 3600000000 + number, 1, 1, 1 FROM n, card_rows", hours, time.time() // 3600)
    with contextlib.ExitStack() as clients:
        waiting = [clients.enter_context(socket.create_connection(("127.0.0.1", daemon.port))) for _ in range(100)]
        for client in waiting:
            client.sendall(b"GET /api/v1/energy?from=-20y&by=month HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert waiting[-1].recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 503"
        daemon.post("/sweeps", SWEEP).expect(201)
        daemon.put(f"/jobs/{daemon.post('/jobs', JOB).expect(201)['id']}", {"state": "finished"}).expect(200)
        with pytest.raises(BlockingIOError):
            waiting[60].recv(1, socket.MSG_DONTWAIT)
    assert len(daemon.get("/sweeps")["sweeps"]) == 1


def test_a_client_that_only_shuts_its_sending_side_is_answered(daemon):
    with socket.create_connection(("127.0.0.1", daemon.port)) as client:
        client.sendall(b"GET /api/v1/events HTTP/1.0\r\n\r\n")
        client.shutdown(socket.SHUT_WR)
        assert client.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"


def test_a_stalled_reader_of_a_large_reply_fails_neither_a_scrape_nor_a_save(sysfs, start_daemon):
    for _ in range(40):
        sysfs.add().set_load(97, 209)
    daemon = start_daemon(interval="1s")
    store_sweeps(daemon, 560, log="x" * 60_000)
    with socket.socket() as stalled:
        stalled.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        stalled.connect(("127.0.0.1", daemon.port))
        stalled.sendall(b"GET /api/v1/sweeps?limit=1000 HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stalled.recv(12, socket.MSG_WAITALL) == b"HTTP/1.1 200"
        daemon.request("GET", "/sweeps?limit=2").expect(503)
        scrape = daemon.request("GET", "/metrics")
        assert scrape.status == 200 and len(scrape.text) > 65_536
        assert len(daemon.post("/sweeps", {**SWEEP, "log": "x" * 65_400}).text) > 65_536


def test_the_actor_filter_takes_the_names_that_people_are_shown(daemon):
    daemon.set_cap(220).expect(200)
    daemon.reload('[policies.night]\ntype = "cap"\nwatts = 210')
    wait_for(lambda: daemon.cap()["watts"] == 210)
    for shown, actor in (("gpuwatt", "daemon"), ("Policy night", "policy:night"),
                         ("token from 127.0.0.1", "token:127.0.0.1")):
        events = daemon.get(f"/events?{urlencode({'actor': shown})}")["events"]
        assert {event["actor"] for event in events} == {actor}


def test_the_card_filter_has_the_events_of_that_cards_policies(sysfs, start_daemon):
    for _ in range(3):
        sysfs.add()
    daemon = start_daemon()
    for gpu in (0, 1):
        daemon.put(f"/policies/p{gpu}", {"type": "cap", "watts": 210, "gpus": [gpu]}).expect(200)
    daemon.restart()
    assert [len(daemon.get(f"/events?type=policy_set&gpu={gpus}")["events"]) for gpus in ("0", "0,1", "2")] == [1, 2, 0]


def test_a_guest_sees_which_cards_a_sweep_had_and_that_it_has_warnings(sysfs, start_daemon):
    ids = [sysfs.add().id for _ in range(2)]
    daemon = start_daemon()
    daemon.post("/sweeps", {**SWEEP, "gpus": ["secret"]}).expect(404)
    daemon.post("/sweeps", {**SWEEP, "gpus": [ids[0], "1"], "notes": ["secret.py held a card"]}).expect(201)
    sweep, = daemon.get("/sweeps", headers={"X-Forwarded-For": "192.0.2.1"})["sweeps"]
    assert (sweep["gpus"], len(sweep["notes"])) == (ids, 1) and "secret" not in str(sweep)


def test_a_page_of_large_jobs_is_cut_short(daemon):
    daemon.post("/jobs", {**JOB, "report": {"log": "x" * 63_000}}).expect(201)
    edit_database(daemon, "WITH RECURSIVE n(i) AS (SELECT 2 UNION ALL SELECT i + 1 FROM n WHERE i < 100) "
                          "INSERT INTO report_rows (kind, time_ms, json) "
                          "SELECT kind, time_ms, json FROM report_rows, n")
    first = daemon.get("/jobs?limit=1000")
    rest = daemon.get(f"/jobs?limit=1000&before={100 - len(first['jobs']) + 1}")
    assert (first["more"], rest["more"], len(first["jobs"]) + len(rest["jobs"])) == (True, False, 100)
