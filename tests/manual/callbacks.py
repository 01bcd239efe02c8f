#!/usr/bin/env python3
"""Runs the callbacks in the real libraries, on the CPU, against `gpuwattd --demo`. CI does not have the libraries.

    PYTHONPATH=python GPUWATT_SOCKET=… tests/manual/callbacks.py
"""
import csv
import importlib
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import torch  # type: ignore[import]
import transformers  # type: ignore[import]

from gpuwatt._lightning import devices_of
from gpuwatt.transformers import EnergyCallback

ROWS = [{"x": torch.ones(4), "input_ids": torch.ones(4)}] * 24


def slow_loss(layer: Any, x: Any) -> Any:
    time.sleep(0.1)
    return layer(x).square().mean()


def check_transformers(folder: str, **options: Any) -> None:
    class Model(torch.nn.Linear):  # type: ignore[misc]
        def forward(self, x: Any, input_ids: Any) -> Any:
            return {"loss": slow_loss(super().forward, x)}

    class Reporter(transformers.TrainerCallback):  # type: ignore[misc]
        def on_log(self, *args: Any, logs: dict[str, Any], **kwargs: Any) -> None:
            reported.append(dict(logs))

    reported: list[dict[str, Any]] = []
    arguments = transformers.TrainingArguments(folder, num_train_epochs=1, per_device_train_batch_size=1, use_cpu=True,
                                               logging_steps=8, save_strategy="no", report_to=[], disable_tqdm=True,
                                               **options)
    trainer = transformers.Trainer(Model(4, 1), arguments, train_dataset=ROWS, callbacks=[Reporter()])
    EnergyCallback(gpus=0).attach(trainer)
    total = trainer.train().metrics["energy_joules"]
    joules = [logs["energy_joules"] for logs in reported]
    assert len(joules) == 4 and joules == sorted(joules) and joules[-1] == total, reported
    assert [logs["energy_joules"] for logs in trainer.state.log_history] == joules


def check_lightning(folder: str, name: str, **options: Any) -> None:
    library: Any = importlib.import_module("lightning.pytorch" if name == "lightning" else name)

    class Model(library.LightningModule):  # type: ignore[misc]
        def __init__(self) -> None:
            super().__init__()
            self.layer = torch.nn.Linear(4, 1)

        def training_step(self, batch: Any) -> Any:
            loss = slow_loss(self.layer, batch["x"])
            self.log("loss", loss)
            return loss

        def configure_optimizers(self) -> Any:
            return torch.optim.SGD(self.parameters(), 0.01)

    callback = importlib.import_module(f"gpuwatt.{name}").EnergyCallback(gpus=0)
    library.Trainer(accelerator="cpu", max_epochs=1, log_every_n_steps=6, callbacks=[callback],
                    logger=library.loggers.CSVLogger(folder, name, version=0), enable_checkpointing=False,
                    enable_progress_bar=False, enable_model_summary=False,
                    **options).fit(Model(), torch.utils.data.DataLoader(ROWS))
    with Path(folder, name, "version_0/metrics.csv").open() as file:
        rows = list(csv.DictReader(file))
    loss_steps, energy_steps = ([row["step"] for row in rows if row[key]] for key in ("loss", "energy_joules"))
    assert loss_steps and energy_steps[:-1] == loss_steps, rows


def check_lightnings_devices() -> None:
    """A strategy takes a GPU's name without having the GPU."""
    strategies = importlib.import_module("lightning.pytorch.strategies")
    two = strategies.DDPStrategy(parallel_devices=[torch.device("cuda", 2), torch.device("cuda", 0)])
    for strategy, devices in ((strategies.SingleDeviceStrategy("cuda:1"), [1]), (two, [2, 0])):
        assert devices_of(SimpleNamespace(strategy=strategy)) == devices


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        check_lightning(scratch, "lightning", devices=2, strategy="ddp_fork")
        check_lightning(scratch, "pytorch_lightning", accumulate_grad_batches=2)
        check_transformers(scratch)
        check_transformers(scratch, include_num_input_tokens_seen="all")
        check_lightnings_devices()
    print("the callbacks work")
