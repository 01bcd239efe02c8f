"""Stands in for a training job and, on a sysfs tree of plain files, for the card under it.

With --hwmon it draws the card's cap and does a step a second for each watt. With --truth it shows the `work` counter
of the model of the driver, or with --step-work one step each time that has grown by so much.
"""
import argparse
import itertools
import json
import os
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("--hwmon", type=Path)
parser.add_argument("--truth", type=Path)
parser.add_argument("--step-work", type=float, default=1)
parser.add_argument("--tick", type=float, default=0.1)
parser.add_argument("--tqdm", action="store_true", help="bars on standard error, two of them before training")
parser.add_argument("--until", type=Path, help="end once this file exists")
arguments = parser.parse_args()


def show(count, total):
    if arguments.tqdm:
        os.write(2, f"\r 1%|#   | {count}/{total} [00:01<00:09, 9it/s]".encode())
    else:
        print(f"step {count}")


def work_on_plain_files():
    work, watts, then = 0.0, 0, time.monotonic()
    while True:
        now = time.monotonic()
        work, then = work + watts * (now - then), now
        yield work
        watts = int((arguments.hwmon / "power1_cap").read_text().strip() or watts * 10**6) // 10**6
        with open(arguments.hwmon / "power1_average", "r+") as power:
            power.write(f"{watts * 10**6}\n".ljust(24))


def work_of_the_model():
    return (json.loads(arguments.truth.read_text())["work"] for _ in itertools.count())


for total in (4, 12) if arguments.tqdm else ():
    for count in range(total + 1):
        show(count, total)
        time.sleep(0.06)
    os.write(2, b"\n")

shown = None
for work in work_on_plain_files() if arguments.hwmon else work_of_the_model():
    if arguments.until and arguments.until.exists():
        break
    if int(work / arguments.step_work) != shown:
        shown = int(work / arguments.step_work)
        show(shown, 10**9)
    time.sleep(arguments.tick)
