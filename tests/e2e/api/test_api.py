"""What the API shows, who may change it, and what it does with bad input."""
import csv
import http.client
import io
import json
import os
import socket
import stat
import subprocess
from datetime import datetime, timezone

import pytest

from harness import BIN, contract, free_port, wait_for


@pytest.fixture
def daemon(sysfs, start_daemon):
    sysfs.add().set_load(97, 209)
    return start_daemon(config='price_per_kwh = 0.30\ncurrency = "EUR"\ntime_zone = "Asia/Kolkata"\n')


def test_a_gpu_has_its_values_and_null_for_what_it_lacks(sysfs, start_daemon):
    sysfs.add("phoenix", slot=5)
    sysfs.add("r9700", slot=1).set_load(97, 209)
    daemon = start_daemon()
    card, apu = daemon.get("/gpus")["gpus"]
    assert (card["id"], card["index"], card["name"]) == ("0000:07:00.0", 0, "AMD Radeon AI PRO R9700")
    assert (card["sample"]["busy_percent"], card["sample"]["power_watts"]) == (97, 209)
    assert card["sample"]["temperature_celsius"] == {"edge": 45, "junction": 50, "memory": 48}
    assert apu["integrated"] and apu["sample"]["fan_rpm"] is None and apu["power_cap"]["watts"] is None
    assert daemon.metric("busy_ratio", gpu=card["id"]) == 0.97
    assert daemon.metric("clock_hertz", gpu=card["id"], clock="core") == 2.4e9
    assert daemon.metric("fan_rpm", gpu=apu["id"]) is None


def test_indexes_do_not_shift_when_a_card_arrives(sysfs, start_daemon):
    old = sysfs.add(slot=3)
    daemon = start_daemon()
    new = sysfs.add(slot=0)
    wait_for(lambda: daemon.events("gpu_found"))
    assert [gpu["id"] for gpu in daemon.get("/gpus")["gpus"]] == [old.id, new.id]


def test_series_cover_the_range_with_null_for_gaps(daemon):
    wait_for(lambda: daemon.gpu()["sample"]["energy_joules"] > 0)
    series = daemon.get("/gpus/0/series?metrics=power_watts,temperature_celsius.junction&from=-1h&step=10s")
    assert series["step_seconds"] == 10 and all(time % 10 == 0 for time in series["time"])
    assert series["series"]["power_watts"]["avg"][0] is None
    assert set(series["series"]["temperature_celsius.junction"]["max"]) == {None, 50}
    rows = list(csv.DictReader(io.StringIO(daemon.request("GET", "/gpus/0/series?from=-1m&format=csv").text)))
    assert {row["power_watts_avg"] for row in rows} == {"", "209"}


def test_energy_comes_by_local_day_with_its_cost_and_outlives_a_restart(daemon):
    wait_for(lambda: daemon.gpu()["sample"]["energy_joules"] > 100)
    energy = daemon.restart().get("/energy")
    [gpu] = energy["gpus"]
    assert gpu["kwh"] * 3.6e6 > 100 and gpu["cost"] == pytest.approx(gpu["kwh"] * 0.3, abs=1e-8)
    assert (energy["total_kwh"], energy["currency"]) == (gpu["kwh"], "EUR")
    assert len(gpu["periods"]) == 7 and gpu["periods"][0]["kwh"] is None
    assert gpu["periods"][-1]["start"].endswith("T18:30:00.000Z")


def test_events_page_by_id(daemon):
    for watts in (210, 220, 230):
        daemon.set_cap(watts).expect(200)
    first = daemon.get("/events?after=0&limit=1&type=cap_set")["events"]
    rest = daemon.get(f"/events?after={first[0]['id']}&gpu=0&type=cap_set")["events"]
    assert [event["new_watts"] for event in first + rest] == [210, 220, 230]
    assert daemon.get("/events?limit=1")["events"] == rest[-1:]


def test_the_stream_carries_samples_and_events(daemon):
    connection = http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=30)
    connection.request("GET", "/api/v1/stream")
    stream = connection.getresponse()
    assert stream.headers["Content-Type"] == "text/event-stream"

    def next_of(name):
        while stream.readline() != f"event: {name}\n".encode():
            pass
        return json.loads(next(line for line in stream if line.startswith(b"data: "))[6:])

    contract.validate("Gpus", next_of("gpus"))
    daemon.set_cap(210).expect(200)
    event = next_of("event")
    contract.validate("Event", event)
    assert event["new_watts"] == next_of("gpus")["gpus"][0]["power_cap"]["watts"] == 210
    connection.close()


def test_a_job_is_live_in_the_metrics_and_kept_when_it_ends(daemon):
    job = daemon.post("/jobs", {"kind": "run", "name": "train.py", "gpus": [0], "unit": "steps"}).expect(201)
    path = f"/jobs/{job['id']}"
    daemon.put(path, {"throughput_per_watt": 0.5, "stalled": True}).expect(200)
    assert daemon.metric("job_throughput_per_watt", unit="steps") == 0.5 and len(daemon.events("stalled")) == 1
    assert daemon.restart().get(path)["state"] == "lost"
    daemon.put(path, {"state": "finished", "energy_joules": 3.6e6}).expect(200)
    daemon.put(path, {"work": 1}).expect(409, "conflict")
    assert daemon.metric("job_stalled") is None
    assert [(job["state"], job["cost"]) for job in daemon.restart().get("/jobs")["jobs"]] == [("finished", 0.3)]


def test_a_sweep_is_kept_as_given(daemon):
    sweep = daemon.post("/sweeps", {"gpu": 0, "points": [{"cap_watts": 210}], "mine": [1]}).expect(201)
    assert daemon.restart().get("/sweeps")["sweeps"] == [sweep] == [daemon.get(f"/sweeps/{sweep['id']}")]
    assert (sweep["gpu"], sweep["mine"]) == ("0000:03:00.0", [1])


def test_every_route_of_the_openapi_document_is_served(daemon):
    document = daemon.get("/openapi.json")
    assert document == contract.DOCUMENT
    for pattern, item in document["paths"].items():
        path = pattern.format(gpu=0, id=1, name="x")
        for method in set(item) - {"parameters", "description"} if "stream" not in path else ():
            response = daemon.request(method.upper(), path)
            assert response.status != 405 and '"code":"no_such_route"' not in response.text, (method, path)


BAD_BODIES = [
    (b"", 400, "empty"),
    (b"watts=210", 400, "not valid JSON"),
    (b'{"watts": 210', 400, "not valid JSON"),
    (b"210", 400, "object"),
    (b'{"watts": 210, "watts": 300}', 400, "twice"),
    (b"[" * 65 + b"]" * 65, 400, "deep"),
    (b'{"watts": "\xff"}', 400, "UTF-8"),
    ({}, 400, "'watts' is missing"),
    ({"watts": 0}, 400, "0 is not a cap"),
    ({"watts": -210}, 400, "negative"),
    ({"watts": 210.5}, 400, "fraction"),
    ({"watts": "0.21kW"}, 400, "expected whole watts"),
    ({"watts": 1e300}, 400, "too large"),
    ({"watts": 210_000_000}, 422, "microwatts"),
    ({"watts": 210_000, "clamp": True}, 422, "milliwatts"),
    ({"watts": 2**32 + 210}, 422, "210 to 300 W"),
    ({"wats": 210}, 400, "did you mean 'watts'"),
    ({"watts": 210, "for": "2"}, 400, "not a duration"),
    ({"watts": 210, "for": "0s"}, 400, "longer than 0"),
    ({"watts": 210, "clamp": "yes"}, 400, "true or false"),
    ({"watts": 210, "override_policies": True}, 400, "add `for`"),
]

BAD_PATHS = [
    ("/gpus/7", 404, "0 (0000:03:00.0)"),
    ("/gpus/card0/power-cap", 404, "no GPU 'card0'"),
    ("/gpus/0/series?from=now&to=-1h", 400, "not before"),
    ("/gpus/0/series?from=soon", 400, "not a time"),
    ("/gpus/0/series?from=1798189200000", 400, "milliseconds"),
    ("/gpus/0/series?step=0", 400, "step"),
    ("/gpus/0/series?metrics=power_wats", 400, "power_watts"),
    ("/gpus/0/series?form=-1h", 400, "did you mean 'from'"),
    ("/gpus/0/series?from=%zz", 400, "hexadecimal"),
    ("/energy?by=week", 400, "hour, day, month"),
    ("/energy?by=hour&from=-1y", 400, "periods"),
    ("/events?limit=0", 400, "limit"),
    ("/jobs/9", 404, "9"),
    ("/nothing", 404, "openapi.json"),
]


def test_bad_input_names_its_cause_and_changes_nothing(daemon, sysfs):
    daemon.set_cap(250).expect(200)
    before = (daemon.cap(), (daemon.state_dir / "state.json").read_text(), sysfs.cards[0].written_at)
    for body, status, cause in BAD_BODIES:
        assert cause in daemon.put("/gpus/0/power-cap", body).expect(status)["detail"]
    for path, status, cause in BAD_PATHS:
        assert cause in daemon.request("GET", path).expect(status)["detail"]
    assert daemon.post("/gpus/0/power-cap", {"watts": 210}).headers["Allow"] == "GET, PUT, DELETE"
    daemon.put("/gpus/0/power-cap", b" " * 70_000).expect(413)
    daemon.request("GET", "/gpus", headers={"Cookie": "x" * 9000}).expect(431)
    assert before == (daemon.cap(), (daemon.state_dir / "state.json").read_text(), sysfs.cards[0].written_at)


def test_times_may_be_dates_and_carry_offsets(daemon):
    midnight = datetime(2026, 1, 1, 18, 30, tzinfo=timezone.utc).timestamp()
    for start in ("2026-01-02", "2026-01-02T00:00:00+05:30", "2026-01-02T00:00:00%2B05:30", int(midnight)):
        assert daemon.get(f"/gpus/0/series?from={start}&to={midnight + 60}&step=1m")["time"] == [midnight]


def test_changes_need_the_token_or_the_socket(daemon):
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {daemon.token}x"}):
        response = daemon.put("/gpus/0/power-cap", {"watts": 210}, token=False, headers=headers)
        assert str(daemon.state_dir / "token") in response.expect(401, "unauthorized")["detail"]
    assert daemon.cap()["watts"] == 300
    daemon.put("/gpus/0/power-cap", {"watts": 210}, unix=True).expect(200)
    assert daemon.events()[0]["actor"].startswith("user:")
    assert stat.S_IMODE((daemon.state_dir / "token").stat().st_mode) & ~0o640 == 0
    assert daemon.token not in daemon.log


def test_the_socket_refuses_another_user(daemon, need):
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")

    def curl(*arguments):
        command = [need("curl"), "-sq", "--unix-socket", daemon.socket, "localhost/api/v1/gpus/0/power-cap", *arguments]
        return json.loads(subprocess.check_output(command, user=65534, group=65534, extra_groups=[], cwd="/"))

    refusal = curl("-X", "PUT", "-d", '{"watts": 210}')
    assert refusal["status"] == 403 and "usermod" in refusal["detail"]
    assert curl()["watts"] == 300


def test_a_shared_token_file_is_tightened_and_may_come_from_windows(sysfs, start_daemon, tmp_path):
    sysfs.add()
    file = tmp_path / "shared-token"
    file.write_bytes(b"\xef\xbb\xbfone-for-the-lab\r\n")
    file.chmod(0o666)
    daemon = start_daemon(token_file=file)
    daemon.put("/gpus/0/power-cap", {"watts": 210}, headers={"Authorization": "bearer one-for-the-lab"}).expect(200)
    assert stat.S_IMODE(file.stat().st_mode) == 0o640


def test_loopback_refuses_a_foreign_host(daemon):
    for host in ("localhost:1", "[::1]:10210", "127.0.0.1", socket.gethostname()):
        daemon.get("/gpus", headers={"Host": host})
    for host in ("box.example", "localhost.example", "127.0.0.1.example"):
        daemon.request("GET", "/gpus", headers={"Host": host}).expect(403)
    daemon.reload('allowed_hosts = ["Box.example"]')
    daemon.get("/gpus", headers={"Host": "box.example:443"})


def test_away_from_loopback_names_need_the_token(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon(listen="0.0.0.0:0")
    daemon.post("/jobs", {"kind": "run", "name": "secret.py", "gpus": [0]}, unix=True).expect(201)
    for path in ("/jobs", "/events", "/metrics"):
        text = daemon.request("GET", path, headers={"Host": "box.example"}).text
        assert "secret" not in text and "user:" not in text
    assert daemon.get("/jobs", headers={"Authorization": f"Bearer {daemon.token}"})["jobs"][0]["name"] == "secret.py"


def test_the_metrics_port_serves_nothing_else(sysfs, start_daemon):
    port = free_port()
    daemon = start_daemon(metrics_listen=f"127.0.0.1:{port}")
    daemon.port = port
    assert daemon.metric("healthy") == 1 and daemon.problems() == []
    for response in (daemon.request("GET", "/gpus"), daemon.request("GET", "/"), daemon.set_cap(210)):
        response.expect(404)


def test_one_daemon_at_a_time(daemon):
    second = subprocess.run([BIN / "gpuwattd", "--config", daemon.config_file, "--state-dir", daemon.state_dir,
                             "--listen", "127.0.0.1:0", "--socket", "", "--demo"],
                            capture_output=True, text=True, timeout=30)
    assert second.returncode == 1 and "another gpuwattd" in second.stderr
