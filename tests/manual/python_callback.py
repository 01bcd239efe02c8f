#!/usr/bin/env python3
"""Compares the Trainer callback's energy with the counter of the first NVIDIA GPU. It changes no setting of the card.

    PYTHONPATH=python tests/manual/python_callback.py [--bin build/bin] [--steps 400]

It needs torch, transformers and accelerate, and trains a small Llama on random tokens.
"""
import argparse
import ctypes
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import]
import transformers  # type: ignore[import]

import gpuwatt
from gpuwatt.transformers import EnergyCallback

TOLERANCE = 0.02


def open_counter() -> Callable[[], float]:
    nvml, card = ctypes.CDLL("libnvidia-ml.so.1"), ctypes.c_void_p()
    assert nvml.nvmlInit_v2() == 0 and nvml.nvmlDeviceGetHandleByIndex_v2(0, ctypes.byref(card)) == 0

    def joules() -> float:
        millijoules = ctypes.c_uint64()
        assert nvml.nvmlDeviceGetTotalEnergyConsumption(card, ctypes.byref(millijoules)) == 0
        return millijoules.value / 1000

    return joules


def train(steps: int, folder: str, counter: Callable[[], float]) -> float:
    """Returns the callback's relative error."""
    readings = []

    class CounterReader(transformers.TrainerCallback):  # type: ignore[misc]
        def on_train_begin(self, *args: Any, **kwargs: Any) -> None:
            readings.append(counter())

        def on_log(self, *args: Any, logs: dict[str, Any], **kwargs: Any) -> None:
            if "train_loss" in logs:
                readings.append(counter())

    config = transformers.LlamaConfig(vocab_size=32000, hidden_size=768, intermediate_size=2048, num_hidden_layers=12,
                                      num_attention_heads=12)
    rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(32000, (2048, 1024))]
    arguments = transformers.TrainingArguments(
        folder, max_steps=steps, per_device_train_batch_size=16, bf16=True, logging_steps=steps // 8, report_to=[],
        eval_strategy="steps", eval_steps=steps // 3, save_strategy="no", disable_tqdm=True)
    trainer = transformers.Trainer(transformers.LlamaForCausalLM(config), arguments, train_dataset=rows,
                                   eval_dataset=rows[:64], callbacks=[CounterReader(), EnergyCallback()])
    logged = trainer.train().metrics
    counted = readings[1] - readings[0]
    print(f"callback {logged['energy_joules']:.0f} J in {logged['energy_seconds']:.1f} s, counter {counted:.0f} J")
    return float(logged["energy_joules"] / counted - 1)


def short_window(counter: Callable[[], float]) -> float:
    """The relative error for 2 s of matrix products, with idle time on both sides."""
    matrix = torch.randn(8192, 8192, device="cuda", dtype=torch.bfloat16)
    time.sleep(0.73)
    before = counter()
    with gpuwatt.measure() as window:
        while window.seconds < 2:
            torch.mm(matrix, matrix)
            torch.cuda.synchronize()
    counted = counter() - before
    assert window.joules is not None, window
    return window.joules / counted - 1


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--steps", type=int, default=400)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        socket = os.environ["GPUWATT_SOCKET"] = f"{folder}/api.sock"
        os.environ.pop("GPUWATT_HOST", None)
        with subprocess.Popen([options.bin / "gpuwattd", "--read-only", "--config", "/dev/null", "--state-dir", folder,
                               "--socket", socket, "--listen", "127.0.0.1:0"]) as daemon:
            try:
                counter = open_counter()
                error = train(options.steps, folder, counter)
                print(f"the callback is {error:+.2%} from the counter")
                print("windows of 2 s:", *(f"{short_window(counter):+.1%}" for _ in range(8)))
            finally:
                daemon.terminate()
    sys.exit(abs(error) > TOLERANCE)


if __name__ == "__main__":
    main()
