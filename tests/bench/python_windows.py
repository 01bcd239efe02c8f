#!/usr/bin/python3
"""The error of gpuwatt.measure() on the driver model, under a load that changes at random, and what it costs.

    tests/bench/python_windows.py [--windows 60] [--seconds 2] [--seed 1]
"""
import argparse
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
sys.path.insert(0, str(ROOT / "python"))

import gpuwatt  # noqa: E402


@contextmanager
def running(command: list[str], ready: Callable[[], bool]) -> Iterator[int]:
    with subprocess.Popen(command, cwd=ROOT / "tests/fakes", stderr=subprocess.DEVNULL) as process:
        try:
            while not ready():
                assert process.poll() is None, command
                time.sleep(0.05)
            yield process.pid
        finally:
            process.terminate()


def cpu_percent(pid: int, seconds: float) -> float:
    def used_nanoseconds() -> int:
        return sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}/task").glob("*/schedstat"))

    before = used_nanoseconds()
    time.sleep(seconds)
    return (used_nanoseconds() - before) / 1e7 / seconds


def measure_window(card: Path, seconds: float, rng: random.Random) -> tuple[float, float]:
    """The relative error, and the seconds that the first look at the figure took."""
    def true_joules() -> float:
        return float(json.loads((card / "truth").read_text())["energy_joules"])

    (card / "load").write_text("0")
    time.sleep(rng.uniform(0, 0.5))
    before = true_joules()
    with gpuwatt.measure() as window:
        while (left := seconds - window.seconds) > 0:
            (card / "load").write_text(str(rng.choice((0, 40, 70, 100, 100))))
            time.sleep(min(left, rng.uniform(0.1, 0.8)))
    truth, began = true_joules() - before, time.monotonic()
    assert window.joules is not None, window
    return window.joules / truth - 1, time.monotonic() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--windows", type=int, default=60)
    parser.add_argument("--seconds", type=float, default=2)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    rng = random.Random(options.seed)
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryDirectory() as mount:
        socket = os.environ["GPUWATT_SOCKET"] = f"{folder}/api.sock"
        os.environ.pop("GPUWATT_HOST", None)
        daemon = [str(ROOT / "build/bin/gpuwattd"), "--config", "/dev/null", "--sysfs-root", mount,
                  "--state-dir", folder, "--socket", socket, "--listen", "127.0.0.1:0"]
        with (running([sys.executable, "-m", "fake_amdgpu", mount, "r9700"], lambda: os.path.ismount(mount)),
              running(daemon, Path(socket).exists) as pid):
            time.sleep(2)
            unused = cpu_percent(pid, 10)
            with gpuwatt.measure() as held:
                in_use, own = cpu_percent(pid, 10), cpu_percent(os.getpid(), 5)
            results = [measure_window(Path(mount, "control/0"), options.seconds, rng) for _ in range(options.windows)]
    errors = sorted(abs(error) * 100 for error, _ in results)
    print(f"{sum(error <= 3 for error in errors)} of {len(errors)} windows within 3 %; error: median "
          f"{statistics.median(errors):.2f} %, worst {errors[-1]:.2f} %")
    print(f"the first look at a figure: median {statistics.median(wait for _, wait in results) * 1000:.0f} ms")
    print(f"CPU: daemon {unused:.2f} % unused, {in_use:.2f} % with a window open; the script {own:.2f} % ({held})")


if __name__ == "__main__":
    main()
