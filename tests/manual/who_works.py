#!/usr/bin/env python3
"""Checks who is billed for the first NVIDIA card, and that a run's death is reported. It takes two minutes.

    python tests/manual/who_works.py [--bin build/bin]

The Python needs torch and nvidia-ml-py, and the card 48 GiB. The daemon is started read-only.
"""
import argparse
import importlib
import json
import queue
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import ExitStack
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any

SPAN_SECONDS = 20
SERVER = """
import time, torch
weights = torch.zeros(40 << 30, dtype=torch.uint8, device="cuda")
torch.cuda.synchronize()
print("ready", flush=True)
time.sleep(3600)
"""
WORKER = """
import sys, time, torch
a = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
(a @ a).sum().item()
print("ready", flush=True)
while True:
    for _ in range(10):
        a @ a
    torch.cuda.synchronize()
    time.sleep(float(sys.argv[1]))
"""
messages: queue.Queue[dict[str, Any]] = queue.Queue()


class Phone(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        messages.put(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(204)
        self.end_headers()


class Box:
    def __init__(self, programs: Path, folder: Path, stack: ExitStack) -> None:
        self.programs, self.folder, self.stack = programs, folder, stack
        phone = HTTPServer(("127.0.0.1", 0), Phone)
        threading.Thread(target=phone.serve_forever, daemon=True).start()
        (folder / "gpuwatt.toml").touch(0o600)
        (folder / "gpuwatt.toml").write_text(
            f'long_job = "15s"\n[notify.phone]\nurl = "http://127.0.0.1:{phone.server_port}"\n')
        self.start(programs / "gpuwattd", "--read-only", "--listen", "127.0.0.1:0", "--state-dir", folder / "state",
                   "--socket", folder / "api.sock", "--config", folder / "gpuwatt.toml")

    def start(self, *command: str | Path) -> subprocess.Popen[bytes]:
        process = self.stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE))
        self.stack.callback(process.terminate)
        return process

    def start_script(self, name: str, text: str, *arguments: str) -> subprocess.Popen[bytes]:
        (self.folder / name).write_text(text)
        process = self.start(sys.executable, self.folder / name, *arguments)
        if process.stdout is None or not process.stdout.readline():
            raise RuntimeError(f"{name} did not start")
        time.sleep(4)  # For the card's power to follow.
        return process

    def joules(self) -> dict[str, float]:
        report = subprocess.check_output([self.programs / "gpuwatt", "--socket", self.folder / "api.sock", "--json",
                                          "energy", "--group", "program", "--from", "-1d"])
        return {group["name"]: group["kwh"] * 3.6e6 for group in json.loads(report)["groups"]}

    def measure(self) -> tuple[dict[str, float], Counter[int]]:
        """Each program's mean watts, and the sum of NVML's utilization of each process."""
        nvml = importlib.import_module("pynvml")
        nvml.nvmlInit()
        card, before = nvml.nvmlDeviceGetHandleByIndex(0), self.joules()
        utilization: Counter[int] = Counter()
        for _ in range(SPAN_SECONDS):
            since = int(time.time() * 1e6)
            time.sleep(1)
            try:
                samples = nvml.nvmlDeviceGetProcessUtilization(card, since)
            except nvml.NVMLError_NotFound:
                continue
            utilization.update({each.pid: each.smUtil for each in samples})
        watts = {name: (joules - before.get(name, 0)) / SPAN_SECONDS for name, joules in self.joules().items()}
        print("mean watts:", {name: round(value, 1) for name, value in watts.items()}, "NVML:", dict(utilization))
        return watts, utilization


def judge(met: bool, text: str) -> bool:
    print("ok    " if met else "MISSED", text)
    return met


def check(box: Box) -> bool:
    box.start_script("serve_model.py", SERVER)
    alone, _ = box.measure()
    trainer = box.start_script("train.py", WORKER, "0")
    beside, _ = box.measure()
    added = sum(beside.values()) - sum(alone.values())
    charged = beside["serve_model.py"] / added
    met = [judge(charged < 0.05, f"the resting server pays {charged:.1%} of the {added:.0f} W that a trainer adds")]

    second = box.start_script("evaluate.py", WORKER, "0.03")
    shared, utilization = box.measure()
    ours = shared["train.py"] / (shared["train.py"] + shared["evaluate.py"])
    theirs = utilization[trainer.pid] / (utilization[trainer.pid] + utilization[second.pid])
    met.append(judge(abs(ours - theirs) < 0.1, f"of two workers the first gets {ours:.1%}, and by NVML {theirs:.1%}"))

    met.append(judge(messages.empty(), "no message came while they ran"))
    trainer.kill()
    killed = time.monotonic()
    message = messages.get(timeout=60)
    seconds = time.monotonic() - killed
    met.append(judge(seconds < 10 and message["type"] == "job_ended",
                     f"{seconds:.1f} s after the kill: {message['message']}"))
    return all(met)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        met = check(Box(parser.parse_args().bin, Path(folder), stack))
    return 0 if met else 1


if __name__ == "__main__":
    sys.exit(main())
