"""Notifications, against receivers that the tests run."""
import http.server
import json
import ssl
import subprocess
import threading
import time

import pytest

from harness import wait_for

SECRET = "T0B0-very-secret"


class Receiver(http.server.ThreadingHTTPServer):
    """Answers with each of `script` in turn, and then with `status`. "hang" never answers."""
    daemon_threads = True

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()  # Until start(), connections are refused.
        self.script, self.status, self.attempts, self.received = [], 200, [], []
        self.closing, self.thread = threading.Event(), None
        self.url = f"http://127.0.0.1:{self.server_port}/hooks/{SECRET}"

    def start(self):
        self.server_activate()
        self.thread = threading.Thread(target=self.serve_forever, args=(0.05,))
        self.thread.start()
        return self

    def types(self):
        return [json.loads(body)["type"] for _, body in self.received]


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.attempts.append(time.monotonic())
        status = self.server.script.pop(0) if self.server.script else self.server.status
        if status == "hang":
            return self.server.closing.wait()
        if status == 200:
            self.server.received.append((self.headers, body))
        self.send_response(status)
        if status == 429:
            self.send_header("Retry-After", "3")
        self.end_headers()
        self.wfile.write(f"you sent {self.path} with {self.headers['Authorization']}".encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def make_receiver():
    receivers = []
    yield lambda: receivers.append(Receiver()) or receivers[-1]
    for receiver in receivers:
        receiver.closing.set()
        if receiver.thread:
            receiver.shutdown()
        receiver.server_close()


def table(name, receiver, **keys):
    return f"[notify.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in {"url": receiver.url, **keys}.items())


def heat(daemon, card, celsius):
    card.write(temp2_input=celsius * 1000)
    wait_for(lambda: daemon.gpu()["sample"]["temperature_celsius"]["junction"] == celsius)


def fail_job(daemon, name):
    job = daemon.post("/jobs", {"kind": "run", "name": name, "gpus": [0]}).expect(201)
    daemon.put(f"/jobs/{job['id']}", {"state": "failed", "exit_status": 3}).expect(200)


def test_overheating_has_hysteresis_and_fails_the_check(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    heat(daemon, card, 104)
    assert daemon.cli("status", "--check").returncode == 0
    for celsius in (113, 103, 106, 101):
        heat(daemon, card, celsius)
    check = daemon.cli("status", "--check")
    assert check.returncode == 1 and "is overheating: its junction sensor reads 101 °C" in check.stdout
    heat(daemon, card, 99)
    assert [event["message"] for event in daemon.events("overheating", "cooled")] == [
        "is overheating: its junction sensor reads 113 °C, and 110 °C is critical",
        "has cooled: its junction sensor reads 99 °C, and 110 °C is critical"]
    assert daemon.problems() == []


def test_each_format_stands_alone_and_keeps_names_as_text(sysfs, start_daemon, make_receiver, tmp_path):
    sysfs.add()
    receivers = {name: make_receiver().start() for name in ("json", "ntfy", "slack", "discord")}
    (tmp_path / "token").write_text("tk_123456\r\n")
    daemon = start_daemon(config="".join(table(name, receiver, format=name.upper(), token_file=str(tmp_path / "token"))
                                         for name, receiver in receivers.items()))
    daemon.set_cap(210).expect(200)  # Nobody is woken for this.
    fail_job(daemon, "<!channel> @everyone [a](b)")
    wait_for(lambda: all(receiver.received for receiver in receivers.values()))
    (_, plain), (headers, ntfy), (_, slack), (_, discord) = (receiver.received[0] for receiver in receivers.values())

    assert json.loads(plain) == daemon.events("job_failed")[0]
    assert ntfy.startswith(f"{daemon.get('/daemon')['hostname']}, GPU 0 ({daemon.gpu()['name']}): "
                           "job 1 (<!channel> @everyone [a](b)) failed with exit status 3\n")
    assert ntfy.endswith("Look at the job's output.")
    assert (headers["Priority"], headers["Authorization"]) == ("high", "Bearer tk_123456")
    assert "&lt;!channel&gt;" in json.loads(slack)["text"] and json.loads(slack)["mrkdwn"] is False
    assert r"\@everyone \[a\](b)" in json.loads(discord)["content"]
    assert json.loads(discord)["allowed_mentions"] == {"parse": []}
    assert "everyone" not in daemon.request("GET", "/events", headers={"X-Forwarded-For": "192.0.2.1"}).text


def test_messages_arrive_and_caps_hold_while_receivers_refuse_hang_and_throttle(sysfs, start_daemon, make_receiver):
    card = sysfs.add()
    refusing, hanging, throttling = make_receiver(), make_receiver().start(), make_receiver().start()
    hanging.script, throttling.script = ["hang"], [429]
    daemon = start_daemon(config=table("refusing", refusing) + table("hanging", hanging) + table("slow", throttling))
    daemon.set_cap(210).expect(200)
    heat(daemon, card, 113)
    heat(daemon, card, 60)
    wait_for(lambda: hanging.attempts)
    card.cap = 300
    wait_for(lambda: card.cap == 210)
    assert not hanging.received

    wait_for(lambda: daemon.problems() == ["notify_failing"])
    assert SECRET not in daemon.request("GET", "/healthz").text
    refusing.start()
    for receiver in (refusing, hanging, throttling):
        wait_for(lambda: receiver.types() == ["overheating", "cooled"], timeout=60)
    assert throttling.attempts[1] - throttling.attempts[0] >= 2.99
    assert daemon.problems() == [] and SECRET not in daemon.log


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_a_message_outlives_a_restart_and_is_sent_once(sysfs, start_daemon, make_receiver, end):
    sysfs.add()
    receiver = make_receiver().start()
    receiver.script = ["hang"]
    daemon = start_daemon(config=table("phone", receiver))
    fail_job(daemon, "train.py")
    waiting = daemon.state_dir / "notify-phone.json"
    wait_for(lambda: receiver.attempts and waiting.exists())
    getattr(daemon, end)()
    daemon.start()
    wait_for(lambda: not waiting.exists())
    assert receiver.types() == ["job_failed"]


def test_the_test_message_says_what_came_back_over_https(sysfs, start_daemon, make_receiver, tmp_path):
    sysfs.add()
    key, certificate = tmp_path / "key.pem", tmp_path / "cert.pem"
    subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                    "-subj", "/CN=test", "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", certificate],
                   check=True, capture_output=True)
    secure, revoked = make_receiver(), make_receiver().start()
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)
    secure.socket, secure.url = context.wrap_socket(secure.socket, server_side=True), secure.url.replace("p:", "ps:")
    secure.start()
    revoked.status = 404
    (tmp_path / "token").write_text("tk_123456")
    daemon = start_daemon()
    assert "no [notify.NAME] table" in daemon.cli("notify", "--test").stderr

    daemon.reload(table("good", secure, ca_file=str(certificate)) + table("untrusted", secure)
                  + table("revoked", revoked, token_file=str(tmp_path / "token")))
    result = daemon.cli("notify", "--test")
    good, refused, untrusted = result.stdout.splitlines()
    assert result.returncode == 1 and secure.types() == ["test"]
    assert good.startswith("good: delivered (HTTP 200")
    assert refused == "revoked: NOT delivered (HTTP 404: you sent /.../... with Bearer ...)"
    assert untrusted.startswith("untrusted: NOT delivered") and "certificate" in untrusted
    assert daemon.cli("notify", "--test", "Good").returncode == 0


@pytest.mark.parametrize("lines, complaint", [
    (f'url = "ntfy.example/{SECRET}"', "starts with https://"),
    (f"url = https://ntfy.example/{SECRET}", "line 2"),
    (f'url = "https://ntfy.example/{SECRET}', "line 2"),
    (f'url = ["https://ntfy.example/{SECRET}"]', "one address"),
    ('url = "http://127.0.0.1:1"\nevents = ["overheatin"]', "did you mean 'overheating'"),
    ('url = "http://127.0.0.1:1"\nformat = "teams"', "unknown format 'teams'"),
    ('url = "http://127.0.0.1:1"\ntoken_file = "/no/such"', "/no/such")])
def test_a_bad_target_is_refused_by_its_cause_without_its_secret(make_daemon, lines, complaint):
    command = make_daemon(config=f"[notify.phone]\n{lines}\n").command
    result = subprocess.run([*command, "--check-config"], capture_output=True, text=True)
    assert result.returncode == 2 and complaint in result.stderr and SECRET not in result.stderr


def test_following_can_start_from_now(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    with subprocess.Popen(daemon.cli_command("events", "--follow", "--from", "now", "--json"),
                          stdout=subprocess.PIPE) as follower:
        lines = []
        threading.Thread(target=lambda: lines.append(follower.stdout.readline()), daemon=True).start()
        try:
            wait_for(lambda: daemon.set_cap(250) and lines, every=0.3)
        finally:
            follower.kill()
    assert json.loads(lines[0])["new_watts"] == 250
