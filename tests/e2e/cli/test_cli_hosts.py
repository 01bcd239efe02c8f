"""The command with several hosts, and with hosts that are not a working gpuwattd."""
import json
import socket
import subprocess
import threading
from contextlib import contextmanager

import pytest

from harness import BIN, Sysfs


def gpuwatt(*arguments):
    return subprocess.run([BIN / "gpuwatt", *map(str, arguments)], capture_output=True, text=True, timeout=120)


@pytest.fixture
def closed_host():
    """A port of our own on which nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@contextmanager
def host_that_sends(reply):
    def serve():
        while True:
            try:
                connection, _ = server.accept()
            except OSError:
                return
            with connection:
                connection.recv(65536)
                connection.sendall(reply)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=serve, daemon=True).start()
        yield f"127.0.0.1:{server.getsockname()[1]}"
        server.shutdown(socket.SHUT_RDWR)


def test_each_host_gets_its_own_result(tmp_path, start_daemon, closed_host):
    cards = [Sysfs(tmp_path / model).add(model) for model in ("r9700", "rx7900xtx")]
    first, second = (start_daemon(card.root) for card in cards)
    hosts = tmp_path / "hosts"
    hosts.write_text(f"# the lab\r\n{first.url}  daemon0/state/token\r\n\r\n{second.url} # no token of its own\r\n")

    done = gpuwatt("cap", 280, "--hosts-file", hosts, "--token", second.token)
    assert (done.returncode, [card.cap for card in cards]) == (0, [280, 280])

    done = gpuwatt("cap", 210, "--hosts-file", hosts, "--token", second.token)
    assert (done.returncode, [card.cap for card in cards]) == (5, [210, 280])
    assert f"{first.url}: GPU 0" in done.stdout and f"! {second.url}: " in done.stdout

    done = gpuwatt("cap", 220, "--gpu", "all", "--host", closed_host, "--hosts-file", hosts, "--json")
    assert (done.returncode, [card.cap for card in cards]) == (1, [220, 280])
    assert [(host["host"], host["ok"], host.get("error", {}).get("exit_status"))
            for host in json.loads(done.stdout)["hosts"]] == [
                (closed_host, False, 3), (first.url, True, None), (second.url, False, 4)]

    done = gpuwatt("--host", first.url, "status", "--host", f"{closed_host},unix:{second.socket}")
    rows = [line.split()[0] for line in done.stdout.splitlines() if "GiB" in line]
    assert (done.returncode, rows) == (3, [first.url, f"unix:{second.socket}"])
    assert f"! {closed_host}: no daemon answers" in done.stdout
    assert "asks one daemon" in gpuwatt("history", "--hosts-file", hosts).stderr


def test_a_mistake_in_the_hosts_file_stops_it_before_any_host_is_changed(tmp_path, sysfs, start_daemon):
    card = sysfs.add()
    (tmp_path / "hosts").write_text(f"unix:{start_daemon().socket}\n127.0.0.1:port\n")
    done = gpuwatt("cap", 210, "--hosts-file", tmp_path / "hosts")
    assert (done.returncode, card.cap) == (2, 300) and "line 2" in done.stderr


@pytest.mark.parametrize("command", ["status", "cap", "policy", "history", "energy", "events"])
def test_with_no_daemon_it_says_how_to_start_one(tmp_path, command):
    done = gpuwatt(command, "--socket", tmp_path / "none.sock")
    assert (done.returncode, done.stdout) == (3, "")
    assert "systemctl start gpuwatt" in done.stderr


def test_a_silent_host_is_given_up_on():
    with socket.create_server(("127.0.0.1", 0)) as server:
        done = gpuwatt("status", "--host", f"127.0.0.1:{server.getsockname()[1]}", "--request-timeout", "200ms")
    assert done.returncode == 3 and "no answer in time" in done.stderr


@pytest.mark.parametrize("reply, expected", [
    (b"", "closed early"),
    (b"SSH-2.0-OpenSSH\r\n\r\n", "not valid HTTP"),
    (b"HTTP/1.1 200 OK\r\nContent-Length: 99\r\n\r\n{", "closed early"),
    (b"HTTP/1.1 200 OK\r\nContent-Length: 0\r\n\r\n", "not gpuwatt's API"),
    (b"HTTP/1.1 502 Bad Gateway\r\n\r\n<html>", "status 502"),
    (b"HTTP/1.1 200 OK\r\n\r\n" + b'{"a":' * 1000 + b"1" + b"}" * 1000, "not gpuwatt's API"),
], ids=["nothing", "ssh", "cut", "empty", "proxy", "deep"])
def test_something_else_on_the_port_is_named_as_such(reply, expected):
    with host_that_sends(reply) as host:
        done = gpuwatt("status", "--host", host)
    assert done.returncode == 3 and expected in done.stderr, done.stderr


def test_names_stay_text_and_unknown_fields_are_tolerated():
    name = "a\x1b[2J\nb"
    gpus = [{"index": 0, "name": name, "state": "hibernating", "sample": [], "new": 1, "power_cap": {"reason": name},
             "processes": [{"pid": 7, "name": name, "user": name}]}]
    body = json.dumps({"gpus": gpus, "problems": [{"detail": name}], "events": [{"message": name, "actor": name}],
                       "policies": [{"name": name, "type": "new"}]}).encode()
    with host_that_sends(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n%x\r\n%s\r\n0\r\n\r\n"
                         % (len(body), body)) as host:
        for command in ("status", "cap", "events", "policy"):
            done = gpuwatt(command, "--host", host)
            assert done.returncode == 0 and "[2J" in done.stdout, done.stderr
            assert "\x1b" not in done.stdout and "\nb" not in done.stdout


def test_requests_go_to_the_named_daemon_alone(sysfs, start_daemon, closed_host, monkeypatch):
    card = sysfs.add()
    daemon = start_daemon()
    with host_that_sends(f"HTTP/1.1 307 Moved\r\nLocation: {daemon.url}/api/v1/gpus\r\n\r\n".encode()) as host:
        done = gpuwatt("status", "--host", host)
    assert done.returncode == 3 and "status 307" in done.stderr

    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("NO_PROXY", "")
    for name in ("http_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, f"http://{closed_host}")
    assert (gpuwatt("cap", 210, "--host", daemon.url, "--token", daemon.token).returncode, card.cap) == (0, 210)
