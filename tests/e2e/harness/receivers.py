"""Receivers of notifications, which act as their services document, and ways to give cause for a message."""
import http.server
import json
import re
import ssl
import subprocess
import threading
import time
import urllib.parse

import pytest

from .waiting import wait_for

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

    def start(self, certificate=None):
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate, certificate.with_suffix(".key"))
            self.socket = context.wrap_socket(self.socket, server_side=True)
            self.url = self.url.replace("http://127.0.0.1", "https://localhost")
        self.server_activate()
        self.thread = threading.Thread(target=self.serve_forever, args=(0.05,))
        self.thread.start()
        return self

    def answer(self, request):
        return self.script.pop(0) if self.script else self.status

    def types(self):
        return [json.loads(body)["type"] for _, body in self.received]


class Discord(Receiver):
    """Blocks a User-Agent of another form. Unless it is asked to wait, it says nothing of a message that it lost."""

    def answer(self, request):
        if not re.match(r"DiscordBot \(\S+, \S+\)", request.headers["User-Agent"]):
            return 403
        status = super().answer(request)
        waits = urllib.parse.parse_qs(urllib.parse.urlsplit(request.path).query).get("wait") == ["true"]
        return 204 if status == 500 and not waits else status


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"])).decode()
        self.server.attempts.append(time.monotonic())
        status = self.server.answer(self)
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
    yield lambda kind=Receiver: receivers.append(kind()) or receivers[-1]
    for receiver in receivers:
        receiver.closing.set()
        if receiver.thread:
            receiver.shutdown()
        receiver.server_close()


@pytest.fixture
def certify(need, tmp_path):
    """Makes a certificate for localhost, signed by itself, in NAME.crt and NAME.key."""
    def make(name="box", days=90):
        subprocess.run([need("openssl"), "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
                        "-nodes", "-days", str(days), "-subj", f"/CN={name}", "-addext", "subjectAltName=DNS:localhost",
                        "-out", f"{name}.crt", "-keyout", f"{name}.key"], cwd=tmp_path, check=True, capture_output=True)
        return tmp_path / f"{name}.crt"
    return make


def table(name, receiver, **keys):
    return f"[notify.{name}]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in {"url": receiver.url, **keys}.items())


def heat(daemon, card, celsius):
    card.write(temp2_input=celsius * 1000)
    wait_for(lambda: daemon.gpu()["sample"]["temperature_celsius"]["junction"] == celsius)


def fail_job(daemon, name):
    job = daemon.post("/jobs", {"kind": "run", "name": name, "gpus": [0]}).expect(201)
    daemon.put(f"/jobs/{job['id']}", {"state": "failed", "exit_status": 3}).expect(200)
