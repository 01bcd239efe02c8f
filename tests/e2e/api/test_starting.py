"""Nothing optional stands between a card and its cap, and what it guards stays closed."""
import fcntl
import http.client
import os
import socket
import ssl
import subprocess

import pytest

from harness import wait_for
from harness.receivers import fail_job, table

POLICY = '[policies.low]\ntype = "cap"\nwatts = 240\n'


def problems(daemon):
    return [problem["code"] for problem in daemon.request("GET", "/healthz", unix=True).json["problems"]]


@pytest.mark.parametrize("config, problem", [
    ('token_file = "{missing}/token"', "token_missing"),
    ('token_file = "{folder}"', "token_missing"),
    ('[tokens.ci]\nfile = "{missing}/token"\nrole = "admin"', "token_rejected"),
    ('[tokens.ci]\nfile = "{folder}/token"\nrole = "root"', "config_rejected"),
    ('tls_listen = "127.0.0.1:0"', "tls_unusable"),
    ('tls_listen = "127.0.0.1:0"\ntls_cert = "{missing}/crt"\ntls_key = "{missing}/key"', "tls_unusable"),
    ('metrics_listen = "127.0.0.1:{taken}"', "listen_failed"),
    ('[notify.phone]\nurl = "http://127.0.0.1:{taken}"\ntoken_file = "{missing}/token"', "notify_failing"),
    ('[notify.phone]\nurl = "http://127.0.0.1:{taken}"\nca_file = "{missing}/ca"', "notify_failing"),
    ('[notify.phone]\nurl = "phone"', "config_rejected"),
    ('[[tariff]]\nper_kwh = "cheap"', "config_rejected")])
def test_the_card_is_capped_and_the_problem_is_reported(sysfs, start_daemon, tmp_path, config, problem):
    card = sysfs.add()
    with socket.create_server(("127.0.0.1", 0)) as taken:
        config = config.format(folder=tmp_path, missing=tmp_path / "missing", taken=taken.getsockname()[1])
        daemon = start_daemon(config=f'read_access = "token"\n{config}\n{POLICY}')
        wait_for(lambda: card.cap == 240 and problems(daemon) == [problem])
    assert "https://" not in daemon.log.replace("starts with https://", "")
    for headers in ({}, {"Authorization": "Bearer "}):
        daemon.request("GET", "/gpus", headers=headers).expect(401)
        daemon.put("/gpus/0/power-cap", {"watts": 210}, headers=headers, token=False).expect(401)
    daemon.put("/gpus/0/power-cap", {"watts": 210}, unix=True).expect(200)


def test_what_was_missing_is_taken_up_once_it_is_there(sysfs, make_daemon, make_receiver, certify, tmp_path):
    card, receiver, mount = sysfs.add(), make_receiver().start(), tmp_path / "mount"
    with socket.create_server(("127.0.0.1", 0)) as taken:
        daemon = make_daemon(
            listen=f"127.0.0.1:{taken.getsockname()[1]}", token_file=mount / "token", tls_listen="127.0.0.1:0",
            tls_cert=mount / "box.crt", tls_key=mount / "box.key", env={"WATCHDOG_USEC": "1000000"},
            config=POLICY + table("phone", receiver, token_file=str(mount / "ntfy")))
        daemon.port = taken.getsockname()[1]
        with daemon.log_file.open("a") as log:
            daemon.process = subprocess.Popen(daemon.command, stderr=log, env={**os.environ, **daemon.env})
        wait_for(lambda: card.cap == 240)
        wait_for(lambda: sorted(problems(daemon)) == ["listen_failed", "notify_failing", "tls_unusable",
                                                      "token_missing"])
    (tmp_path / "ntfy").write_text("tk_123456")
    certify()
    mount.symlink_to(tmp_path)
    wait_for(lambda: problems(daemon) == [])
    fail_job(daemon, "train.py")
    assert wait_for(lambda: receiver.received)[0][0]["Authorization"] == "Bearer tk_123456"
    secure = http.client.HTTPSConnection("localhost", daemon.tls_port,
                                         context=ssl.create_default_context(cafile=mount / "box.crt"))
    secure.request("GET", "/healthz")
    assert secure.getresponse().status == 200


def test_a_socket_that_cannot_be_made_is_a_problem(sysfs, start_daemon, tmp_path):
    sysfs.add()
    daemon = start_daemon(socket=tmp_path / "not/mounted/api.sock")
    daemon.set_cap(210).expect(200)
    assert daemon.problems() == ["listen_failed"]


def test_a_second_daemon_on_the_same_socket_leaves_the_cards_alone(sysfs, start_daemon, make_daemon):
    card = sysfs.add()
    second = make_daemon(socket=start_daemon().socket, config=POLICY)
    ended = subprocess.run(second.command, capture_output=True, text=True, timeout=30)
    assert ended.returncode == 1 and "another gpuwattd" in ended.stderr and card.cap == 300


def test_no_other_user_can_take_the_lock(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    daemon.stop()
    folder = os.open(daemon.state_dir, os.O_RDONLY)
    fcntl.flock(folder, fcntl.LOCK_EX)
    daemon.start().set_cap(210).expect(200)
    os.close(folder)
    assert (daemon.state_dir / "lock").stat().st_mode & 0o077 == 0


def test_a_change_that_waits_for_a_restart_shows_until_then(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    for config, waiting in (('keep_awake = true\ncurrency = "EUR"', ["keep_awake"]), ("keep_awake = 1", ["keep_awake"]),
                            ("", []), ("read_only = true", ["read_only"])):
        daemon.reload(config)
        assert daemon.get("/daemon")["restart_needed"] == waiting
    assert daemon.restart().get("/daemon")["restart_needed"] == []
