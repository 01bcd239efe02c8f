"""A job on the model of the driver, whose steps take as long as the card's cap makes them, with 2 % of noise.

Steps end at deadlines that follow from each other, so a late wake-up on a busy machine does not slow the job.
"""
import argparse
import itertools
import json
import math
import random
import time
from pathlib import Path

parser = argparse.ArgumentParser()
parser.add_argument("truth", type=Path)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--step", type=float, default=0.2, help="seconds at 300 W")
parser.add_argument("--until", type=Path, help="end once this file exists")
parser.add_argument("--heavier", type=Path, help="once this file exists, steps take a third longer")
arguments = parser.parse_args()

noise = random.Random(arguments.seed)
deadline = time.monotonic()
for step in itertools.count(1):
    if arguments.until and arguments.until.exists():
        break
    cap_factor = (300 / json.loads(arguments.truth.read_text())["cap_watts"]) ** (math.log(1.11) / math.log(300 / 210))
    weight = 4 / 3 if arguments.heavier and arguments.heavier.exists() else 1
    deadline += arguments.step * weight * cap_factor * noise.gauss(1, 0.02)
    time.sleep(max(0, deadline - time.monotonic()))
    print(f"step {step}", flush=True)
