"""Who may do what, and who sees names."""
import http.client
import json
import os
import re
import signal
import socket
import subprocess

import pytest

from harness import contract, wait_for

ROLES = ["anyone", "guest", "read", "report", "admin"]
JOB = {"kind": "run", "name": "secret.py", "gpus": [0]}
PROXIED = {"X-Forwarded-For": "192.0.2.7"}
OPERATIONS = [(method.upper(), re.sub(r"\{\w+\}", "0", path), operation["x-role"])
              for path, item in contract.DOCUMENT["paths"].items()
              for method, operation in item.items() if method != "parameters"]


def tokens_config(folder, roles=("read", "report", "admin")):
    return "".join(f'[tokens.{role}er]\nfile = "{folder / role}"\nrole = "{role}"\n' for role in roles)


def bearer(file):
    return {"Authorization": f"Bearer {file.read_text().strip()}"}


@pytest.fixture
def daemon(sysfs, start_daemon, tmp_path):
    sysfs.add().set_load(97, 209)
    return start_daemon(config=tokens_config(tmp_path))


def open_request(daemon, method, path, headers):
    connection = http.client.HTTPConnection("127.0.0.1", daemon.port, timeout=30)
    connection.request(method, path, headers=headers)
    return connection.getresponse()


def as_user(uid, daemon, *requests):
    """Sends each (method, path, body) over the socket as another user, and gives each status with its JSON."""
    if os.geteuid() != 0:
        pytest.skip("acting as another user needs root")
    words = []
    for method, path, body in requests:
        words += ["--next", "-s", "--unix-socket", daemon.socket, "-X", method, f"http://localhost/api/v1{path}",
                  "-d", json.dumps(body), "-w", "%{http_code}\n"]
    lines = subprocess.check_output(["curl", "-q", *words[1:]], user=uid, group=uid, extra_groups=[], cwd="/",
                                    env={"PATH": os.environ["PATH"]}).splitlines()
    return [(int(status), json.loads(body)) for body, status in zip(lines[::2], lines[1::2])]


@pytest.mark.parametrize("role", ROLES)
def test_every_route_by_every_role(daemon, tmp_path, role):
    """A unit test holds the document's routes and roles to the daemon's table, so this leaves none out."""
    if role == "anyone":
        daemon.config_file.write_text('read_access = "Token"')
        daemon.process.send_signal(signal.SIGHUP)
        wait_for(lambda: daemon.request("GET", "/daemon").status == 401)
    headers = {**PROXIED, **(bearer(tmp_path / role) if (tmp_path / role).exists() else {})}
    refusal = 403 if "Authorization" in headers else 401
    for method, path, needed in OPERATIONS:
        with open_request(daemon, method, path, headers) as reply:
            allowed = ROLES.index(role) >= ROLES.index(needed)
            assert reply.status not in (401, 403, 405) if allowed else reply.status == refusal, (method, path)


def test_a_named_token_is_the_actor_and_a_reload_revokes_it(daemon, tmp_path):
    admin, reader = bearer(tmp_path / "admin"), bearer(tmp_path / "read")
    daemon.put("/gpus/0/power-cap", {"watts": 210}, headers=admin).expect(200)
    assert daemon.events("cap_set")[0]["actor"] == "token:adminer@127.0.0.1"
    with open_request(daemon, "GET", "/api/v1/stream", {**PROXIED, **reader}) as stream:
        (tmp_path / "read").write_text("two words")
        daemon.reload(tokens_config(tmp_path, ["read"]))
        stream.read()  # It ends.
    daemon.put("/gpus/0/power-cap", {"watts": 220}, headers=admin).expect(401)
    assert daemon.get("/daemon", headers={**PROXIED, **reader})["role"] == "guest"
    assert daemon.problems() == ["token_rejected"]
    daemon.set_cap(220).expect(200)


def test_a_refusal_says_by_its_code_what_is_wrong_with_the_token(daemon, tmp_path):
    for headers, code, accepted in (({}, "token_needed_to_change", False),
                                    ({"Authorization": "Bearer wrong"}, "token_wrong", False),
                                    (bearer(tmp_path / "read"), "role_too_low", True)):
        refusal = daemon.put("/gpus/0/power-cap", {"watts": 210}, headers=headers, token=False).json
        assert refusal["why"]["code"] == code and "Authorization" not in refusal["detail"]
        assert daemon.get("/daemon", headers=headers)["token_accepted"] == accepted


def test_one_scrape_token_serves_every_box_that_it_is_copied_to(daemon, start_daemon, tmp_path):
    (tmp_path / "copy").mkdir()
    (tmp_path / "copy/read").write_text((tmp_path / "read").read_text())
    other = start_daemon(config='read_access = "token"\n' + tokens_config(tmp_path / "copy", ["read"]))
    assert other.request("GET", "/metrics").status == 401
    for box in (daemon, other):
        assert box.request("GET", "/metrics", headers={**PROXIED, **bearer(tmp_path / "read")}).status == 200


def test_mistakes_in_tokens_are_named(daemon, tmp_path):
    for keys, cause in (('file = "x"', "'role' is missing"), ('file = "x"\nrole = "guest"', "read, report or admin")):
        assert cause in daemon.reload(f"[tokens.ci]\n{keys}")["message"]
    daemon.reload(f'[tokens.ci]\nfile = "{daemon.state_dir}/token"\nrole = "Read"')
    assert "the same token" in daemon.request("GET", "/healthz").text


def test_a_reporter_changes_its_own_jobs_alone(daemon, tmp_path):
    reporter = bearer(tmp_path / "report")
    own, other = daemon.post("/jobs", JOB, headers=reporter).expect(201), daemon.post("/jobs", JOB).expect(201)
    for _ in ("running", "lost"):
        daemon.put(f"/jobs/{own['id']}", {"work": 1}, headers=reporter).expect(200)
        daemon.put(f"/jobs/{other['id']}", {"work": 1}, headers=reporter).expect(403, "forbidden")
        daemon.restart()
    daemon.put(f"/jobs/{own['id']}", {"state": "failed"}).expect(200)


def test_a_local_user_records_their_own_jobs_within_a_quota(daemon, need):
    need("curl")
    started = as_user(65534, daemon, *[("POST", "/jobs", JOB)] * 33)
    assert [status for status, _ in started] == [201] * 32 + [409] and "quota" in started[-1][1]["detail"]
    path = f"/jobs/{started[0][1]['id']}"
    other = as_user(4321, daemon, ("PUT", path, {"state": "failed"}), ("POST", "/jobs", JOB),
                    ("PUT", "/gpus/0/power-cap", {"watts": 210}))
    assert [status for status, _ in other] == [403, 201, 403] and other[1][1]["actor"] == "user:4321"
    again = as_user(65534, daemon, ("PUT", path, {"state": "finished"}), ("POST", "/jobs", JOB))
    assert [status for status, _ in again] == [200, 201]

    # Each stall is an event, and counts as a job does.
    stalls = [("PUT", f"/jobs/{other[1][1]['id']}", {"stalled": stalled}) for stalled in (True, False)] * 510
    assert "24 hours" in as_user(4321, daemon, *stalls, ("POST", "/jobs", JOB))[-1][1]["detail"]
    assert wait_for(lambda: len(daemon.events("stalled")) == 499)


def test_a_guest_finds_no_name_on_any_route(sysfs, start_daemon, tmp_path):
    card = sysfs.add()
    config = tokens_config(tmp_path).replace("adminer", "secret")
    daemon = start_daemon(state_dir=tmp_path / "secret-state", config=config)
    admin = bearer(tmp_path / "admin")
    job = daemon.post("/jobs", {**JOB, "report": {"secret": 1}}, headers=admin).expect(201)
    daemon.put(f"/jobs/{job['id']}", {"throughput": 5}).expect(200)
    sweep = {"gpu": 0, "name": "secret", "summary": "secret", "notes": ["secret"], "runtime_library": "/home/secret",
             "later": {"secret": 1}, "unit": "steps", "points": [{"cap_watts": 210, "throughput": 5, "log": "secret"}]}
    sweep_id = daemon.post("/sweeps", sweep).expect(201)["id"]
    daemon.put("/policies/p", {"type": "cap", "watts": 220, "when": {"process": "secret*"}}).expect(200)
    daemon.post("/gpus/0/leases", {"watts": 250, "holder": "secret", "ttl_seconds": 60}, headers=admin).expect(201)
    daemon.reload("secret = 1")

    paths = [path for method, path, _ in OPERATIONS if method == "GET" and not path.endswith(("stream", "json", "/"))]
    for path in [*paths, "/policies/p", f"/jobs/{job['id']}", f"/sweeps/{sweep_id}"]:
        assert "secret" not in daemon.request("GET", path, headers=PROXIED).text, path
    assert "secret" not in daemon.put("/policies/p", token=False, headers=PROXIED).text
    daemon.request("GET", "/events?actor=token:secret", headers=PROXIED).expect(401)
    with open_request(daemon, "GET", "/api/v1/stream", PROXIED) as stream:
        daemon.delete("/gpus/0/power-cap").expect(200)
        for line in stream:
            assert b"secret" not in line
            if b'"new_watts":300' in line:
                break

    shown = daemon.get(f"/sweeps/{sweep_id}", headers=PROXIED)
    assert (shown["gpu"], shown["unit"], shown["points"][0]["throughput"]) == (card.id, "steps", 5)
    for path in ("/jobs", "/sweeps", "/events", "/policies", "/healthz", "/metrics", "/daemon"):
        assert "secret" in daemon.request("GET", path, headers={**PROXIED, **bearer(tmp_path / "read")}).text, path


def test_a_forwarded_request_is_remote_even_on_the_socket(daemon):
    daemon.reload('allowed_hosts = ["box.example"]')
    assert [daemon.get("/daemon", unix=unix)["role"] for unix in (False, True)] == ["read", "admin"]
    for name in ("Forwarded", "X-Forwarded-Proto", "x-real-ip", "Via"):
        assert {daemon.get("/daemon", unix=unix, headers={name: "a"})["role"] for unix in (False, True)} == {"guest"}
    assert daemon.get("/daemon", headers={"Host": "box.example"})["role"] == "guest"
    with socket.create_connection(("127.0.0.1", daemon.port)) as nginx:
        nginx.sendall(b"GET /api/v1/daemon HTTP/1.0\r\nHost: 127.0.0.1\r\nConnection: close\r\n\r\n")
        assert b'"role":"guest"' in nginx.makefile("rb").read()


HUNG_NAME_SERVICE = """
#include <stddef.h>
#include <unistd.h>
int getpwuid_r(unsigned uid, void* entry, char* strings, size_t size, void** found) { for (;;) pause(); }
"""


def test_a_hung_name_service_holds_up_no_request(sysfs, start_daemon, tmp_path, need):
    sysfs.add()
    library = tmp_path / "hung.so"
    subprocess.run([need("cc"), "-shared", "-fPIC", "-xc", "-", "-o", library], input=HUNG_NAME_SERVICE, text=True,
                   check=True)
    daemon = start_daemon(env={"LD_PRELOAD": str(library), "ASAN_OPTIONS": "verify_asan_link_order=0"})
    daemon.put("/gpus/0/power-cap", {"watts": 210}, unix=True).expect(200)
    assert daemon.metric("power_cap_watts") == 210
    assert daemon.events("cap_set")[0]["actor"] == f"user:{os.geteuid()}"
