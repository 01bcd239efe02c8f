"""Runs the real gpuwattd, and talks to it."""
import http.client
import json
import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import contract
from .waiting import wait_for

ROOT = Path(__file__).resolve().parents[3]
BUILD = ROOT / os.environ.get("GPUWATT_BUILD", "build")
BIN = BUILD / "bin"


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@dataclass
class Response:
    status: int
    headers: http.client.HTTPMessage
    text: str

    @property
    def json(self):
        return json.loads(self.text)

    def expect(self, status, code=None):
        """Asserts the status, and a problem's code. Returns the JSON, if there is any."""
        assert self.status == status, self.text
        assert code is None or self.json["code"] == code, self.text
        return self.json if self.text else None


class UnixConnection(http.client.HTTPConnection):
    def __init__(self, path, timeout):
        super().__init__("localhost", timeout=timeout)
        self.socket_path = str(path)

    def connect(self):
        self.sock = socket.socket(socket.AF_UNIX)
        self.sock.settimeout(self.timeout)
        self.sock.connect(self.socket_path)


class Daemon:
    """One daemon with a folder, a port and a socket of its own. It never sees the machine's /sys or /etc/gpuwatt.

    Keyword arguments are flags: `sysfs_root=path`, `demo=True`, or `interval=None` to leave one out.
    """

    def __init__(self, folder, sysfs_root, config="", env=None, wrapper=(), **flags):
        folder.mkdir()
        self.folder, self.env, self.wrapper = folder, env or {}, list(wrapper)
        self.config_file, self.log_file = folder / "gpuwatt.toml", folder / "log"
        self.config_file.write_text(config)
        # A socket's path is short, and other users must be able to reach it.
        self.socket_folder = Path(tempfile.mkdtemp(prefix="gpuwatt-"))
        self.socket_folder.chmod(0o755)
        self.flags = {"config": self.config_file, "listen": "127.0.0.1:0", "socket": self.socket_folder / "api.sock",
                      "state_dir": folder / "state", "interval": "100ms",
                      "sysfs_root": None if flags.get("demo") else sysfs_root, **flags}
        self.state_dir, self.socket = Path(self.flags["state_dir"]), self.flags["socket"]
        self.process = self.port = None

    @property
    def command(self):
        words = [*self.wrapper, str(BIN / "gpuwattd")]
        for key, value in self.flags.items():
            if value is not None and value is not False:
                words += ["--" + key.replace("_", "-")] + ([] if value is True else [str(value)])
        return words

    def start(self):
        """Returns once it answers. A later start takes the same port."""
        logged = len(self.log)
        with self.log_file.open("a") as log:
            self.process = subprocess.Popen(self.command, stdin=subprocess.DEVNULL, stdout=log, stderr=log,
                                            env={**os.environ, **self.env})

        def serving():
            assert self.process.poll() is None, self.log[logged:]
            return re.search(r"the page on http://(\S+):(\d+)/", self.log[logged:])

        address = wait_for(serving, "the daemon's port")
        self.port, self.flags["listen"] = int(address[2]), f"{address[1]}:{address[2]}"
        self.request("GET", "/healthz")
        return self

    def stop(self):
        """Ends it as systemd would, and asserts a clean exit, which is also how a sanitizer's finding shows."""
        process, self.process = self.process, None
        if process:
            process.terminate()
            assert process.wait(30) == 0, self.log

    def kill(self, wait=True):
        """kill -9. Pass wait=False while a card hangs: the process cannot be reaped until that ends."""
        process, self.process = self.process, None
        process.kill()
        if wait:
            process.wait()

    def restart(self):
        self.stop()
        return self.start()

    def reload(self, config=None):
        """Sends SIGHUP, and returns the event that says how it went."""
        if config is not None:
            self.config_file.write_text(config)
        known = len(self.events("config_reloaded", "config_rejected"))
        self.process.send_signal(signal.SIGHUP)
        return wait_for(lambda: self.events("config_reloaded", "config_rejected")[known:], "the reload")[0]

    def close(self):
        try:
            self.stop()
        finally:
            shutil.rmtree(self.socket_folder)

    @property
    def log(self):
        return self.log_file.read_text() if self.log_file.exists() else ""

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def tls_port(self):
        return int(re.findall(r"https://\S+:(\d+)/", self.log)[-1])

    @property
    def token(self):
        file = Path(self.flags.get("token_file") or self.state_dir / "token")
        return file.read_text().strip() if file.exists() else ""

    def request(self, method, path, body=None, headers=None, token=True, unix=False, timeout=30):
        """`path` is under /api/v1 unless it is /metrics, /healthz, / or starts with /api. `body` is bytes or a value
        for JSON. Every response is checked against the OpenAPI document."""
        if not re.match(r"/(metrics|healthz|api/|$|[\w-]+\.(js|css|svg)$)", path):
            path = "/api/v1" + path
        headers = dict(headers or {})
        if token and not unix and method not in ("GET", "HEAD"):
            headers.setdefault("Authorization", f"Bearer {self.token}")
        payload = body if body is None or isinstance(body, bytes) else json.dumps(body).encode()
        connection = (UnixConnection(self.socket, timeout) if unix
                      else http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout))
        try:
            connection.request(method, path, payload, headers)
            reply = connection.getresponse()
            content = reply.read()
        finally:
            connection.close()
        contract.check(method, path, reply.status, reply.headers.get("Content-Type", ""), content)
        return Response(reply.status, reply.headers, content.decode())

    def get(self, path, **options):
        """The JSON of a 200."""
        return self.request("GET", path, **options).expect(200)

    def put(self, path, body=None, **options):
        return self.request("PUT", path, body, **options)

    def post(self, path, body=None, **options):
        return self.request("POST", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def gpu(self, gpu=0):
        return self.get(f"/gpus/{gpu}")

    def cap(self, gpu=0):
        return self.get(f"/gpus/{gpu}/power-cap")

    def set_cap(self, watts, gpu=0, **more):
        return self.put(f"/gpus/{gpu}/power-cap", {"watts": watts, **more})

    def events(self, *types):
        """Those of `types`, or else all but the daemon's own starts."""
        return [event for event in self.get("/events?limit=1000")["events"]
                if (event["type"] in types if types else not event["type"].startswith("daemon_"))]

    def problems(self):
        """The codes that /healthz reports."""
        return [problem["code"] for problem in self.request("GET", "/healthz").json["problems"]]

    def metric(self, name, **labels):
        """The value of the one series of gpuwatt_<name> that has these labels, or None."""
        lines = re.findall(rf"^gpuwatt_{name}(\{{.*\}})? (\S+)$", self.request("GET", "/metrics").text, re.MULTILINE)
        values = [float(value) for given, value in lines if all(f'{k}="{v}"' in given for k, v in labels.items())]
        assert len(values) <= 1, lines
        return values[0] if values else None

    def cli_command(self, *arguments):
        return [str(BIN / "gpuwatt"), "--socket", str(self.socket), *map(str, arguments)]

    def cli(self, *arguments, **options):
        """Runs the gpuwatt command against this daemon."""
        return subprocess.run(self.cli_command(*arguments), capture_output=True, text=True,
                              **{"timeout": 120, **options})
