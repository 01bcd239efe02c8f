"""Clients that are slow, idle, deaf or too large: each is refused in bounded memory, and a cap can still be set."""
import re
import resource
import socket
from pathlib import Path

import pytest

from harness import wait_for

MIB = 1 << 20
ALL_METRICS = ("busy_percent,memory_busy_percent,power_watts,power_cap_watts,energy_joules,temperature_celsius.edge,"
               "temperature_celsius.junction,temperature_celsius.memory,core_clock_mhz,memory_clock_mhz,fan_rpm,"
               "voltage_volts,vram_used_bytes")


class Crowd:
    """Raw connections to the test's own daemon."""

    def __init__(self, daemon, card):
        self.daemon, self.card, self.clients = daemon, card, []
        self.peak_at_start = self.peak_bytes()

    def connect(self, first_bytes=b""):
        client = socket.socket()
        self.clients.append(client)
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        client.settimeout(30)
        client.connect(("127.0.0.1", self.daemon.port))
        client.sendall(first_bytes)
        return client

    def leave(self):
        while self.clients:
            self.clients.pop().close()

    def peak_bytes(self):
        return 1024 * int(re.search(r"VmHWM:\s*(\d+)", self.proc("status").read_text())[1])

    def proc(self, name):
        return Path(f"/proc/{self.daemon.process.pid}/{name}")

    def open_descriptors(self):
        return len(list(self.proc("fd").iterdir()))

    def assert_harmless(self, most_growth):
        """A cap is set over the socket and enforced, and memory has stayed within its bound."""
        self.daemon.put("/gpus/0/power-cap", {"watts": 210}, unix=True).expect(200)
        self.card.cap = 300
        wait_for(lambda: self.card.cap == 210, "the cap")
        sanitized = re.search("lib[at]san", self.proc("maps").read_text())  # Sanitizers hold on to freed memory.
        assert sanitized or self.peak_bytes() - self.peak_at_start < most_growth


@pytest.fixture
def crowd(sysfs, start_daemon):
    _, most = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most < 4096:
        pytest.skip("needs 4096 descriptors")
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    cards = [sysfs.add() for _ in range(8)]
    crowd = Crowd(start_daemon(), cards[0])
    yield crowd
    crowd.leave()


def request(line, headers=""):
    return f"{line} HTTP/1.1\r\nHost: localhost\r\n{headers}\r\n".encode()


def status_of(client):
    """Waits for the reply's status; None if the daemon closes the connection without one."""
    reply = client.recv(12, socket.MSG_WAITALL)
    return int(reply[9:]) if reply else None


def test_idle_and_slow_clients_beyond_the_limit_are_refused_and_the_rest_time_out(crowd):
    descriptors_at_start = crowd.open_descriptors()
    slow_heads = [crowd.connect(b"GET /metrics HTTP/1.1\r\nHost: localhost\r\nX-Slow: ") for _ in range(100)]
    slow_bodies = [crowd.connect(request("PUT /api/v1/gpus/0/power-cap", "Content-Length: 65000\r\n") + b" " * 60_000)
                   for _ in range(100)]
    idle = [crowd.connect() for _ in range(2000)]
    # The last were refused while the first were still held, or they would have found room.
    assert {status_of(client) for client in idle[400:]} == {503}
    assert crowd.open_descriptors() - descriptors_at_start < 560
    crowd.assert_harmless(16 * MIB)

    def trickle():
        """Sends each slow client's next byte, which must not buy it more time."""
        try:
            for client in slow_heads:
                client.send(b"a")
        except OSError:
            return True

    wait_for(trickle, "the end of the slow clients", every=0.5)
    assert {status_of(client) for client in slow_bodies} == {408}
    assert {status_of(client) for client in idle[:300]} == {None}
    crowd.daemon.get("/gpus")


def test_stream_readers_that_never_read_are_dropped(crowd):
    before = crowd.open_descriptors()
    readers = [crowd.connect(request("GET /api/v1/stream")) for _ in range(200)]
    assert sorted(status_of(reader) for reader in readers) == [200] * 64 + [503] * 136
    admin = crowd.connect(request("GET /api/v1/stream", f"Authorization: Bearer {crowd.daemon.token}\r\n"))
    assert status_of(admin) == 200
    crowd.assert_harmless(8 * MIB)
    wait_for(lambda: crowd.open_descriptors() <= before + 2, "the readers to be dropped", timeout=60, every=0.2)
    crowd.assert_harmless(8 * MIB)
    assert status_of(crowd.connect(request("GET /api/v1/stream"))) == 200


def test_large_replies_that_nobody_reads_take_bounded_memory(crowd):
    query = request(f"GET /api/v1/gpus/0/series?metrics={ALL_METRICS}&from=-9000s&step=1s")
    readers = [crowd.connect(query * 3) for _ in range(30)]
    crowd.assert_harmless(64 * MIB)
    assert {status_of(reader) for reader in readers} <= {200, 503}
    crowd.assert_harmless(64 * MIB)


def test_bodies_past_the_limit_are_refused_before_they_are_sent(crowd):
    put = "PUT /api/v1/gpus/0/power-cap"
    kinds = [(request(put, "Content-Length: 1000000000\r\n"), 413),
             (request(put, "Transfer-Encoding: chunked\r\n") + (b"8000\r\n" + b" " * 0x8000 + b"\r\n") * 3, 413),
             (request(put, f"X-Large: {'a' * 20_000}\r\n")[:-4], 431)]
    for first_bytes, status in kinds:
        clients = [crowd.connect(first_bytes) for _ in range(100)]
        assert {status_of(client) for client in clients} == {status}
    crowd.assert_harmless(16 * MIB)

    endless = crowd.connect(kinds[0][0])
    with pytest.raises(ConnectionError):
        for _ in range(1000):
            endless.sendall(bytes(MIB))
    crowd.assert_harmless(16 * MIB)
