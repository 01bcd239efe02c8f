#!/usr/bin/env python3
"""Measures what counting steps costs a PyTorch job with steps of 10 ms. It takes under 90 s.

    python tests/manual/step_hook_cost.py [--gpuwatt PATH] [OPTION OF gpuwatt run...]

It needs no daemon, and works with any, also one with --read-only. The job runs under `gpuwatt run`, and takes the
hooks out and puts them back in short turns, so that the card's drift cancels. It waits for the card before and after
each optimizer step, so no time in a hook is hidden behind queued kernels.
"""
import argparse
import importlib
import json
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

STEP_SECONDS = 0.01
STEPS_IN_A_TURN = 10
MAX_COST = 0.005


def job(seconds: float) -> None:
    torch = importlib.import_module("torch")
    device = "cuda" if torch.cuda.is_available() else "cpu"
    wait = torch.cuda.synchronize if device == "cuda" else lambda: None
    width = 2048 if device == "cuda" else 128
    model = torch.nn.Sequential(*(torch.nn.Linear(width, width) for _ in range(4))).to(device)
    optimizer = torch.optim.AdamW(model.parameters(), lr=1e-6)
    steps = 0

    def turn(rows: int) -> float:
        nonlocal steps
        batch = torch.ones(rows, width, device=device)
        wait()
        start = time.perf_counter()
        for _ in range(STEPS_IN_A_TURN):
            model(batch).square().mean().backward()
            wait()
            optimizer.step()
            optimizer.zero_grad()
            wait()
        steps += STEPS_IN_A_TURN
        return (time.perf_counter() - start) / STEPS_IN_A_TURN

    rows = 1024
    turn(rows)
    for _ in range(6):
        rows = max(1, round(rows * STEP_SECONDS / turn(rows)))

    module = sys.modules["torch.optim.optimizer"]
    tables = [(table, dict(table))
              for table in (module._global_optimizer_pre_hooks, module._global_optimizer_post_hooks)]
    counted = steps
    times: dict[bool, list[float]] = {False: [], True: []}
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        for hooked in (False, True, True, False):
            for table, hooks in tables:
                table.clear()
                table.update(hooks if hooked else {})
            times[hooked].append(turn(rows))
            counted += STEPS_IN_A_TURN * hooked
    costs = [hooked / plain - 1 for hooked, plain in zip(times[True], times[False])]
    print(json.dumps({"device": torch.cuda.get_device_name() if device == "cuda" else "CPU", "torch": torch.__version__,
                      "step_ms": 1000 * statistics.median(times[False]), "steps": counted,
                      "cost": statistics.mean(costs), "error": statistics.stdev(costs) / len(costs) ** 0.5}))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gpuwatt", default=str(Path(__file__).resolve().parents[2] / "build/bin/gpuwatt"))
    parser.add_argument("--seconds", type=float, default=50)
    parser.add_argument("--job", action="store_true", help=argparse.SUPPRESS)
    arguments, options = parser.parse_known_args()
    if arguments.job:
        job(arguments.seconds)
        return 0
    with tempfile.NamedTemporaryFile() as report:
        found = json.loads(subprocess.check_output([
            arguments.gpuwatt, "run", "--json", "--output", report.name, *options, "--",
            sys.executable, __file__, "--job", "--seconds", str(arguments.seconds)]))
        work = json.load(report)["work"]
    print(f"{found['device']}, PyTorch {found['torch']}: on steps of {found['step_ms']:.2f} ms, the hook costs "
          f"{found['cost']:+.3%} ± {found['error']:.3%} (one standard error). "
          f"Counted {work} of {found['steps']} steps.")
    return 0 if found["cost"] < MAX_COST and work == found["steps"] else 1


if __name__ == "__main__":
    sys.exit(main())
