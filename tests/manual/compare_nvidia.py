#!/usr/bin/env python3
"""Compares gpuwatt with nvidia-smi on the first NVIDIA GPU, under load. It changes no setting of the card.

    tests/manual/compare_nvidia.py [--bin build/bin] [--seconds 60] [-- LOAD COMMAND]

The load should be steady. By default it is a loop of PyTorch matrix products.
"""

import argparse
import ctypes
import json
import re
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Json = dict[str, Any]
MEBIBYTE = 2**20
LINK_SPEEDS = [2.5, 5, 8, 16, 32, 64]

TORCH_LOAD = """
import torch
a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
b = torch.empty_like(a)
while True:
    for _ in range(200):
        torch.mm(a, a, out=b)
    torch.cuda.synchronize()
"""

AI_TOOLKIT_FIELDS = (
    "index,name,driver_version,temperature.gpu,utilization.gpu,utilization.memory,memory.total,memory.free,memory.used,"
    "power.draw,power.limit,clocks.current.graphics,clocks.current.memory,fan.speed"
)
OTHER_FIELDS = (
    "timestamp,count,gpu_name,gpu_uuid,gpu_bus_id,pci.domain,pci.bus,pci.device,pci.device_id,pcie.link.gen.current,"
    "pcie.link.gen.gpucurrent,pcie.link.width.current,compute_cap,memory.reserved,temperature.memory,"
    "power.draw.average,enforced.power.limit,power.default_limit,power.min_limit,power.max_limit,"
    "clocks.gr,clocks.sm,clocks.mem,"
    "clocks_event_reasons.sw_thermal_slowdown,clocks_throttle_reasons.sw_thermal_slowdown"
)
MOVING = re.compile(r"timestamp|temperature|utilization|power\.draw|clocks\.(current\.graphics|gr|sm)|fan")


@dataclass(frozen=True)
class Field:
    name: str  # nvidia-smi's
    from_api: Callable[[Json], object]
    tolerance: float = 0  # The two are read a moment apart.


def sampled(key: str, unit: int = 1) -> Callable[[Json], object]:
    return lambda gpu: None if gpu["sample"][key] is None else gpu["sample"][key] / unit


def throttled(reason: str) -> Callable[[Json], object]:
    return lambda gpu: "Active" if reason in gpu["sample"]["throttled_by"] else "Not Active"


FIELDS = [
    Field("index", lambda gpu: gpu["runtime_index"]),
    Field("name", lambda gpu: gpu["name"]),
    Field("uuid", lambda gpu: gpu["uuid"]),
    Field("driver_version", lambda gpu: gpu["driver_version"]),
    Field("pci.bus_id", lambda gpu: gpu["pci_address"].upper().rjust(16, "0")),
    Field("pci.device_id", lambda gpu: "0x" + (gpu["model"][5:] + gpu["model"][:4]).upper()),
    Field("compute_cap", lambda gpu: int(gpu["architecture"][3:]) / 10),
    Field("pcie.link.width.current", sampled("pcie_link_lanes")),
    Field("pcie.link.gen.current", lambda gpu: LINK_SPEEDS.index(gpu["sample"]["pcie_link_gigatransfers"]) + 1),
    Field("memory.total", sampled("vram_total_bytes", MEBIBYTE), 0.999),
    Field("memory.used", sampled("vram_used_bytes", MEBIBYTE), 0.999),
    Field("memory.reserved", sampled("vram_reserved_bytes", MEBIBYTE), 0.999),
    Field("power.limit", lambda gpu: gpu["power_cap"]["watts"]),
    Field("power.default_limit", lambda gpu: gpu["power_cap"]["default_watts"]),
    Field("power.min_limit", lambda gpu: gpu["power_cap"]["min_watts"]),
    Field("power.max_limit", lambda gpu: gpu["power_cap"]["max_watts"]),
    Field("clocks_event_reasons.sw_power_cap", throttled("power")),
    Field("clocks_event_reasons.sw_thermal_slowdown", throttled("thermal")),
    Field("clocks.current.memory", sampled("memory_clock_mhz")),
    Field("clocks.current.graphics", sampled("core_clock_mhz"), 90),
    Field("utilization.gpu", sampled("busy_percent"), 3),
    Field("utilization.memory", sampled("memory_busy_percent"), 3),
    Field("power.draw", sampled("power_watts"), 15),
    Field("temperature.gpu", lambda gpu: gpu["sample"]["temperature_celsius"]["edge"], 2),
    Field("temperature.memory", lambda gpu: gpu["sample"]["temperature_celsius"]["memory"], 2),
    Field("fan.speed", sampled("fan_percent"), 3),
]


@contextmanager
def running(command: list[str], capture: bool = False) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(command, stdout=subprocess.PIPE if capture else None, text=True) as process:
        try:
            yield process
        finally:
            process.terminate()


def fresh_gpu(address: str, ready: Callable[[Json], bool] = lambda gpu: True) -> Json:
    """The card, as soon as the daemon has a new sample of it that is `ready`."""
    stale = None
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        time.sleep(0.005)
        try:
            with urllib.request.urlopen(f"http://{address}/api/v1/gpus") as reply:
                gpus: list[Json] = json.load(reply)["gpus"]
        except OSError:
            continue
        for gpu in gpus:
            if gpu["vendor"] == "nvidia" and gpu["runtime_index"] == 0 and gpu["sample"]["time"]:
                stale = stale or gpu["sample"]["time"]
                if gpu["sample"]["time"] != stale and ready(gpu):
                    return gpu
    raise TimeoutError("the daemon shows no NVIDIA GPU under load")


def open_energy_counter() -> Callable[[], float]:
    """nvidia-smi does not print the counter, so this asks NVML, apart from gpuwatt."""
    nvml = ctypes.CDLL("libnvidia-ml.so.1")
    handle = ctypes.c_void_p()
    if nvml.nvmlInit_v2() or nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(handle)):
        raise OSError("NVML does not start")

    def read_joules() -> float:
        millijoules = ctypes.c_uint64()
        if nvml.nvmlDeviceGetTotalEnergyConsumption(handle, ctypes.byref(millijoules)):
            raise OSError("this card has no energy counter")
        return millijoules.value / 1000

    return read_joules


def query(*arguments: str) -> list[str]:
    output = subprocess.check_output(["nvidia-smi", "-i", "0", "--format=csv,noheader,nounits", *arguments], text=True)
    return output.splitlines()


def difference(ours: object, theirs: str) -> float:
    if isinstance(ours, (int, float)) and "N/A" not in theirs:
        return abs(ours - float(theirs))
    return 0 if ours == theirs or (ours is None and "N/A" in theirs) else float("inf")


def verdict(passed: bool, text: str) -> bool:
    print("ok  " if passed else "FAIL", text, flush=True)
    return passed


def compare_api(address: str, seconds: float) -> list[bool]:
    read_joules = open_energy_counter()
    first, first_joules, started = fresh_gpu(address), read_joules(), time.monotonic()
    rounds = []
    while True:
        gpu, joules, elapsed = fresh_gpu(address), read_joules(), time.monotonic() - started
        rounds.append((gpu, query("--query-gpu=" + ",".join(field.name for field in FIELDS))[0].split(", ")))
        if elapsed > seconds - 0.5:
            break

    results = []
    for column, field in enumerate(FIELDS):
        differences = sorted(difference(field.from_api(ours), theirs[column]) for ours, theirs in rounds)
        results.append(verdict(differences[-1] <= field.tolerance, (
            f"{field.name}: {field.from_api(gpu)} and {rounds[-1][1][column]}; over {len(rounds)} samples the median "
            f"difference is {differences[len(rounds) // 2]:.2f} and the largest {differences[-1]:.2f}")))

    ours, counted = gpu["sample"]["energy_joules"] - first["sample"]["energy_joules"], joules - first_joules
    error_percent = 100 * (ours - counted) / counted if counted else float("nan")
    results.append(verdict(abs(error_percent) < 1, (
        f"energy over {elapsed:.1f} s: {ours:.0f} J, and {counted:.0f} J on the counter ({error_percent:+.3f} %)")))

    processes = [f"{process['pid']}, {round(process['vram_bytes'] / MEBIBYTE)}" for process in gpu["processes"]]
    listed = query("--query-compute-apps=pid,used_memory")
    results.append(verdict(set(listed) <= set(processes), f"processes: {gpu['processes']} and {listed}"))
    return results


def without_moving_values(output: str, arguments: list[str]) -> str:
    """Blanks the digits of what moves, but keeps units, separators and the number of decimals."""
    fields = arguments[0].partition("=")[2].split(",")
    lines = []
    for line in output.split("\n"):
        cells = line.split(", ")
        for column, name in enumerate(fields[:len(cells)]):
            if MOVING.match(name):
                cells[column] = re.sub(r"\d", "#", re.sub(r"^\d+", "0", cells[column]))
        lines.append(", ".join(cells))
    return "\n".join(lines)


def output_of(command: list[str]) -> tuple[str, int]:
    """All of the output and the status, or the first three lines of a loop."""
    with running(command, capture=True) as process:
        assert process.stdout
        if "-lms" in command or "-l" in command:
            return "".join(process.stdout.readline() for _ in range(3)), 0
        return process.stdout.read(), process.wait()


def compare_smi(label: str, program: list[str]) -> list[bool]:
    results = []
    for arguments in (
        [f"--query-gpu={AI_TOOLKIT_FIELDS}", "--format=csv,noheader,nounits", "-lms", "500"],
        [f"--query-gpu={AI_TOOLKIT_FIELDS}", "--format=csv", "-l", "1"],
        [f"--query-gpu={OTHER_FIELDS}", "--format=csv", "-i", "0"],
        [f"--query-gpu={OTHER_FIELDS}", "--format=csv,nounits"],
        ["--query-compute-apps=pid,used_memory,gpu_uuid", "--format=csv"],
        ["-L"],
        ["--query-gpu=nonsense", "--format=csv"],
        ["--query-gpu=name", "--format=csv", "-i", "99"],
    ):
        ours, our_status = output_of(program + arguments)
        theirs, their_status = output_of(["nvidia-smi", *arguments])
        same = without_moving_values(ours, arguments) == without_moving_values(theirs, arguments)
        results.append(verdict(same and our_status == their_status, f"smi {label}: {' '.join(arguments)[-70:]}"))
        if not results[-1] or "-lms" in arguments:
            print(f"       gpuwatt ({our_status}): {ours!r}\n    nvidia-smi ({their_status}): {theirs!r}")
    return results


def free_address() -> str:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return f"127.0.0.1:{probe.getsockname()[1]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", type=Path, default=Path(__file__).parents[2] / "build/bin")
    parser.add_argument("--seconds", type=float, default=60)
    parser.add_argument("load", nargs="*", default=[sys.executable, "-c", TORCH_LOAD])
    options = parser.parse_args()

    address = free_address()
    with tempfile.TemporaryDirectory() as folder:
        daemon = [str(options.bin / "gpuwattd"), "--read-only", "--config", "/dev/null", "--listen", address,
                  "--state-dir", folder, "--socket", f"{folder}/api.sock"]
        smi = [str(options.bin / "gpuwatt"), "smi"]
        with running(daemon), running(options.load):
            fresh_gpu(address, lambda gpu: (gpu["sample"]["busy_percent"] or 0) >= 90)
            time.sleep(3)  # Power and clocks settle.
            results = compare_api(address, options.seconds)
            results += compare_smi("through the daemon", [*smi, "--vendor=nvidia", "--host", address])
            results += compare_smi("with no daemon", [*smi, "--vendor=nvidia", "--socket", f"{folder}/none"])
    print(f"{sum(results)} of {len(results)} checks passed")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
