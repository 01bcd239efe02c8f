"""What the daemon's benchmark runs on: a tree of cards, the two servers, and ways to measure them."""
import http.client
import re
import socket
import struct
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

# A Radeon AI PRO R9700 under load.
DEVICE_FILES: dict[str, int | str] = {
    "vendor": "0x1002", "device": "0x7551", "revision": "0xc0", "gpu_busy_percent": 97, "mem_busy_percent": 61,
    "mem_info_vram_total": 32 << 30, "mem_info_vram_used": 18 << 30, "mem_info_vis_vram_total": 32 << 30,
    "mem_info_vis_vram_used": 18 << 30, "mem_info_gtt_total": 16 << 30, "mem_info_gtt_used": 1 << 26,
    "power_dpm_force_performance_level": "auto",
    "power/runtime_status": "active", "power/control": "auto", "power/autosuspend_delay_ms": 5000,
}
HWMON_FILES: dict[str, int | str] = {
    "name": "amdgpu", "power1_label": "PPT", "power1_average": 209_000_000, "power1_cap": 300_000_000,
    "power1_cap_min": 210_000_000, "power1_cap_max": 300_000_000, "power1_cap_default": 300_000_000,
    "temp1_label": "edge", "temp1_input": 55_000, "temp1_crit": 110_000,
    "temp2_label": "junction", "temp2_input": 70_000, "temp2_crit": 110_000,
    "temp3_label": "mem", "temp3_input": 58_000, "temp3_crit": 108_000,
    "freq1_label": "sclk", "freq1_input": 2_688_000_000, "freq2_label": "mclk", "freq2_input": 1_258_000_000,
    "fan1_input": 1057, "in0_label": "vddgfx", "in0_input": 950,
}
# The rest of what the driver gives a card of that generation. node_exporter reads them all, so they flatter gpuwattd.
MORE_HWMON_FILES: dict[str, int | str] = {
    "fan1_min": 0, "fan1_max": 5100, "fan1_target": 1057, "pwm1": 80, "pwm1_min": 0, "pwm1_max": 255,
    **{f"temp{channel}_crit_hyst": -273_150 for channel in (1, 2, 3)},
    **{f"temp{channel}_emergency": 115_000 for channel in (1, 2, 3)},
}


def gpu_metrics() -> bytes:
    """A version 1.3 table with the hotspot, the link and the throttle bits."""
    table = bytearray(b"\xff" * 120)
    struct.pack_into("<HBBHH", table, 0, len(table), 1, 3, 55, 70)
    struct.pack_into("<HH", table, 74, 16, 320)
    struct.pack_into("<Q", table, 112, 1)
    return bytes(table)


def card_ids(count: int) -> list[str]:
    return [f"0000:{3 + index:02x}:00.0" for index in range(count)]


def make_tree(root: Path, count: int, minimal: bool = False) -> Path:
    hwmon_files = HWMON_FILES if minimal else HWMON_FILES | MORE_HWMON_FILES
    for index, address in enumerate(card_ids(count)):
        device = root / "devices/pci0000:00" / address
        drm, hwmon = device / f"drm/card{index}", device / f"hwmon/hwmon{index}"
        uevent = {"uevent": f"DRIVER=amdgpu\nPCI_ID=1002:7551\nPCI_SLOT_NAME={address}"}
        for folder, files in ((device, {**DEVICE_FILES, **uevent}), (hwmon, hwmon_files)):
            for name, value in files.items():
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                (folder / name).write_text(f"{value}\n")
        if not minimal:
            (device / "gpu_metrics").write_bytes(gpu_metrics())
        for kind, folder in (("drm", drm), ("hwmon", hwmon)):
            for parent in (folder, root / "class" / kind):
                parent.mkdir(parents=True, exist_ok=True)
            (folder / "device").symlink_to(device)
            (root / "class" / kind / folder.name).symlink_to(folder)
    return root


@contextmanager
def hold_cards(root: Path, cards: int, holders: int) -> Iterator[None]:
    """Lists sleeping processes as ROCm's, spread over the cards."""
    kfd = root / "class/kfd/kfd"
    for index in range(cards):
        node = kfd / f"topology/nodes/{index + 1}"
        node.mkdir(parents=True)
        (node / "gpu_id").write_text(f"{index + 1}\n")
        (node / "properties").write_text(f"simd_count 128\nlocation_id {(3 + index) << 8}\n")
    with ExitStack() as stack:
        for index in range(holders):
            process = stack.enter_context(subprocess.Popen(["sleep", "1h"]))
            stack.callback(process.kill)
            (kfd / f"proc/{process.pid}").mkdir(parents=True)
            (kfd / f"proc/{process.pid}/vram_{index % cards + 1}").write_text(f"{(18 << 30) * cards // holders}\n")
        yield


class Client:
    """One kept-alive connection."""

    def __init__(self, port: int) -> None:
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def request(self, path: str, method: str = "GET", body: str | None = None, token: str = "") -> bytes:
        self.connection.request(method, path, body, {"Authorization": f"Bearer {token}"} if token else {})
        response = self.connection.getresponse()
        content = response.read()
        if response.status >= 300:
            raise RuntimeError(f"{method} {path} gave {response.status}: {content.decode()}")
        return content


class Server:
    def __init__(self, process: subprocess.Popen[bytes], port: int, start_seconds: float) -> None:
        self.pid, self.port, self.start_seconds = process.pid, port, start_seconds

    def cpu_seconds(self) -> float:
        """Of all its threads, in user and kernel mode. The id is the one that clock_getcpuclockid(3) gives."""
        return time.clock_gettime((~self.pid << 3) | 2)

    def scrape(self) -> bytes:
        """Over a new connection."""
        client = Client(self.port)
        with closing(client.connection):
            return client.request("/metrics")

    def megabytes(self, field: str = "VmRSS") -> float:
        return float(find(rf"{field}:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())) * 1024 / 1e6


def find(pattern: str, text: str) -> str:
    match = re.search(pattern, text)
    if not match:
        raise RuntimeError(f"no {pattern} in:\n{text}")
    return match[1]


@contextmanager
def serve(command: Callable[[str], list[str]], log: Path, series: str, cards: int) -> Iterator[Server]:
    """Runs `command(address)`, from the moment that its /metrics has `series` for each card."""
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    started = time.perf_counter()
    with log.open("wb") as output:
        process = subprocess.Popen(command(f"127.0.0.1:{port}"), stdout=output, stderr=output)
    try:
        while count_series(port, series) != cards:
            if process.poll() is not None or time.perf_counter() > started + 30:
                raise RuntimeError(f"{series} never showed {cards} cards:\n{log.read_text()}")
            time.sleep(0.001)
        yield Server(process, port, time.perf_counter() - started)
    finally:
        process.terminate()
        process.wait()


def count_series(port: int, series: str) -> int:
    try:
        return Client(port).request("/metrics").count(f"\n{series}{{".encode())
    except ConnectionError:
        return 0


def timed_ms(action: Callable[[], object]) -> float:
    started = time.perf_counter()
    action()
    return (time.perf_counter() - started) * 1000
