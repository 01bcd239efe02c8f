"""The API over TLS, for Python's ssl, the command and a real Prometheus."""
import http.client
import json
import signal
import socket
import ssl
import subprocess
import urllib.request

import pytest
import yaml

from harness import BIN, free_port, wait_for


@pytest.fixture
def daemon(sysfs, start_daemon, certify, tmp_path):
    sysfs.add().set_load(97, 209)
    certificate = certify()
    daemon = start_daemon(tls_listen="127.0.0.1:0", tls_cert=certificate, tls_key=tmp_path / "box.key")
    daemon.certificate = certificate
    return daemon


def connect(daemon, certificate=None):
    context = ssl.create_default_context(cafile=certificate or daemon.certificate)
    return http.client.HTTPSConnection("localhost", daemon.tls_port, context=context, timeout=30)


def ask(connection, method, path, body=None, headers={}):
    connection.request(method, path, body, headers)
    reply = connection.getresponse()
    return reply.status, reply.read()


def test_one_connection_carries_the_page_changes_large_replies_and_the_stream(daemon):
    connection, token = connect(daemon), {"Authorization": f"Bearer {daemon.token}"}
    assert ask(connection, "GET", "/")[0] == 200
    assert ask(connection, "PUT", "/api/v1/gpus/0/power-cap", '{"watts": 210}')[0] == 401
    assert ask(connection, "PUT", "/api/v1/gpus/0/power-cap", " " * 60_000 + '{"watts": 210}', token)[0] == 200
    series = json.loads(ask(connection, "GET", "/api/v1/gpus/0/series?from=-9000s&step=1s")[1])
    assert len(series["time"]) >= 9000
    connection.request("GET", "/api/v1/stream")
    stream = connection.getresponse()
    for _ in range(3):
        assert next(line for line in stream if line.startswith(b"event: gpus"))


def test_the_limits_of_plain_http_hold_and_cover_the_handshake(daemon):
    with socket.create_connection(("127.0.0.1", daemon.tls_port), 30) as stalled:
        stalled.sendall(b"\x16\x03\x01\x02\x00\x01")
        assert ask(connect(daemon), "GET", "/healthz", headers={"Cookie": "x" * 9000})[0] == 431
        assert ask(connect(daemon), "PUT", "/healthz", "x" * 70_000)[0] == 413
        status, text = ask(http.client.HTTPConnection("127.0.0.1", daemon.tls_port, timeout=30), "GET", "/healthz")
        assert status == 400 and b"https://" in text
        while stalled.recv(100):  # Until the daemon closes it.
            pass


@pytest.mark.filterwarnings("ignore:ssl.TLSVersion")
def test_tls_1_2_is_the_oldest_unless_the_site_asks_for_more(daemon, tmp_path):
    def handshake(version):
        context = ssl.create_default_context(cafile=daemon.certificate)
        context.set_ciphers("DEFAULT:@SECLEVEL=0")
        context.minimum_version = context.maximum_version = version
        with context.wrap_socket(socket.create_connection(("127.0.0.1", daemon.tls_port)), server_hostname="localhost"):
            pass

    handshake(ssl.TLSVersion.TLSv1_2)
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        handshake(ssl.TLSVersion.TLSv1_1)

    (tmp_path / "openssl.cnf").write_text(
        "openssl_conf = init\n[init]\nssl_conf = ssl\n[ssl]\nsystem_default = site\n[site]\nMinProtocol = TLSv1.3\n")
    daemon.env["OPENSSL_CONF"] = str(tmp_path / "openssl.cnf")
    daemon.restart()
    handshake(ssl.TLSVersion.TLSv1_3)
    with pytest.raises(ssl.SSLError, match="ALERT_PROTOCOL_VERSION"):
        handshake(ssl.TLSVersion.TLSv1_2)


def test_a_reload_takes_a_new_certificate_and_a_bad_one_leaves_the_old(daemon, certify, tmp_path):
    old = tmp_path / "old.crt"
    old.write_text(daemon.certificate.read_text())
    for text, cause in (("half written", "a usable certificate"), (certify("other").read_text(), "the key of")):
        daemon.certificate.write_text(text)
        assert cause in daemon.reload()["message"] and daemon.problems() == ["config_rejected"]
        assert ask(connect(daemon, old), "GET", "/api/v1/gpus")[0] == 200
    certify(days=3)
    assert daemon.reload()["type"] == "config_reloaded" and daemon.problems() == ["tls_expiring"]
    assert ask(connect(daemon), "GET", "/api/v1/gpus")[0] == 200
    certify()
    assert daemon.reload() and daemon.problems() == []


def test_the_command_verifies_the_certificate(daemon, certify):
    def cap(host, *options):
        return subprocess.run([BIN / "gpuwatt", "cap", "210", "--token", daemon.token, "--host", f"https://{host}",
                               *options], capture_output=True, text=True, timeout=60)

    host = f"localhost:{daemon.tls_port}"
    for failed in (cap(host), cap(host, "--ca-file", certify("other")),
                   cap(f"127.0.0.1:{daemon.tls_port}", "--ca-file", daemon.certificate)):
        assert failed.returncode != 0 and "not trusted" in failed.stderr
    assert "tls_listen" in cap(f"localhost:{daemon.port}").stderr
    assert daemon.cap()["watts"] == 300
    assert cap(host, "--ca-file", daemon.certificate).returncode == 0
    assert daemon.cap()["watts"] == 210


def test_prometheus_scrapes_over_tls_with_a_read_token(daemon, need, tmp_path):
    token = tmp_path / "prometheus.token"
    daemon.config_file.write_text(f'read_access = "token"\n[tokens.prometheus]\nfile = "{token}"\nrole = "read"\n')
    daemon.process.send_signal(signal.SIGHUP)
    wait_for(lambda: daemon.request("GET", "/metrics").status == 401)
    job = {"scheme": "https", "tls_config": {"ca_file": str(daemon.certificate)},
           "static_configs": [{"targets": [f"localhost:{daemon.tls_port}"]}]}
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump({
        "global": {"scrape_interval": "500ms"},
        "scrape_configs": [{"job_name": "with", "authorization": {"credentials_file": str(token)}, **job},
                           {"job_name": "without", **job}]}))
    address = f"127.0.0.1:{free_port()}"

    def values(query):
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://{address}/api/v1/query?query={query}") as reply:
                return {row["metric"]["job"]: float(row["value"][1]) for row in json.load(reply)["data"]["result"]}
        except OSError:
            return None

    with subprocess.Popen([need("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=tsdb",
                           f"--web.listen-address={address}"], cwd=tmp_path) as prometheus:
        try:
            wait_for(lambda: values("up") == {"with": 1, "without": 0}, "the scrapes", timeout=60, every=0.3)
            assert values("gpuwatt_power_watts") == {"with": 209}
        finally:
            prometheus.kill()
