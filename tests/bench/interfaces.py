#!/usr/bin/env python3
"""Times the commands and routes on a small box, and on one with ten times the cards, holders, jobs and history.

    tests/bench/interfaces.py [--build build]

It takes about four minutes and 1.5 GB of disk. Each time is the median of 7. The slowest comes first.
"""
import argparse
import json
import statistics
import subprocess
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from daemon_rig import Client, card_ids, hold_cards, make_tree, serve, timed_ms

COMMANDS = [
    "status", "cap", "cap 250 --gpu all --dry-run", "cap 250 --gpu all", "clock", "curves", "policy",
    "policy set eco --tune 5%", "prices", "prices --rate 0.3", "smi --query-gpu=power.draw --format=csv", "events",
    "events --csv", "jobs", "jobs --csv", "history --gpu 1 --from -30d", "energy", "energy --from -365d --by month",
    "energy --from -365d --by month --group user", "energy --from -30d --group job --csv", "run --gpu 0 -- true"]
ROUTES = [
    "daemon", "gpus", "gpus/1", "gpus/all/power-cap", "gpus/1/clock-limit", "gpus/1/processes", "policies", "curves",
    "prices", "events?limit=1000", "jobs?limit=1000", "jobs?state=running", "sweeps", "wording", "openapi.json",
    "gpus/1/series?from=-30d", "energy", "energy?from=-365d&by=day", "energy?from=-365d&by=month&group=program",
    "energy?from=-365d&by=month&group=job&format=csv"]


def time_box(build: Path, folder: Path, scale: int) -> dict[str, float]:
    cards, state = 2 * scale, folder / "state"
    state.mkdir(parents=True)
    for mode, amount in (("fill", 36 * scale), ("jobs", 20 * scale)):
        subprocess.run([build / "tests/make_history", mode, state / "gpuwatt.db", str(amount), *card_ids(cards)],
                       check=True)
    tree = make_tree(folder / "sys", cards)
    flags = [f"--state-dir={state}", f"--sysfs-root={tree}", "--config=/dev/null", f"--socket={folder}/api.sock"]
    with hold_cards(tree, cards, 4 * cards), serve(
            lambda address: [str(build / "bin/gpuwattd"), f"--listen={address}", *flags], folder / "log",
            "gpuwatt_power_watts", cards) as daemon:
        client, token = Client(daemon.port), (state / "token").read_text().strip()
        for index in range(200 * scale):
            job = {"kind": "run", "name": f"job{index}.py", "gpus": [index % cards]}
            number = json.loads(client.request("/api/v1/jobs", "POST", json.dumps(job), token))["id"]
            client.request(f"/api/v1/jobs/{number}", "PUT", '{"state": "finished", "energy_joules": 1e6}', token)

        def run(command: str) -> None:
            subprocess.run([build / "bin/gpuwatt", f"--socket={folder}/api.sock", *command.split()], check=True,
                           capture_output=True)

        actions: dict[str, Callable[[], object]] = {f"gpuwatt {line}": partial(run, line) for line in COMMANDS}
        for path in [*(f"/api/v1/{route}" for route in ROUTES), "/metrics", "/healthz", "/"]:
            actions[f"GET {path}"] = partial(client.request, path, token=token)
        return {name: statistics.median(timed_ms(action) for _ in range(7)) for name, action in actions.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", type=Path, default=Path("build"))
    build = parser.parse_args().build.resolve()
    subprocess.run(["cmake", "--build", build, "--target", "make_history"], check=True, stdout=subprocess.DEVNULL)
    with tempfile.TemporaryDirectory() as folder:
        small, large = (time_box(build, Path(folder) / str(scale), scale) for scale in (1, 10))
    for name in sorted(large, key=large.__getitem__, reverse=True):
        print(f"| `{name}` | {small[name]:,.1f} ms | {large[name]:,.1f} ms |")


if __name__ == "__main__":
    main()
