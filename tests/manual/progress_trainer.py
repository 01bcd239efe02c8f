#!/usr/bin/env python3
"""Checks `gpuwatt run --progress auto` against a real trainer with evaluations. It changes no setting.

    tests/manual/progress_trainer.py [TRAINER] [--bin build/bin] [--demo]

The default, Hugging Face's, needs torch, transformers and accelerate, and trains a small Llama on random tokens. The
others train one layer on the CPU, and need torch and the packages in their names.
"""
import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

STEPS, EPOCHS = 240, 4
DAEMON_START_SECONDS = 15


def train_transformers(folder: str) -> None:
    import torch  # type: ignore[import]
    import transformers  # type: ignore[import]

    on_gpu = torch.cuda.is_available()
    width, layers, length = (768, 8, 1024) if on_gpu else (64, 1, 32)
    config = transformers.LlamaConfig(vocab_size=8 * width, hidden_size=width, intermediate_size=2 * width,
                                      num_hidden_layers=layers, num_attention_heads=width // 64)
    rows = [{"input_ids": tokens, "labels": tokens} for tokens in torch.randint(8 * width, (1024, length))]
    arguments = transformers.TrainingArguments(
        folder, max_steps=STEPS, per_device_train_batch_size=16, bf16=on_gpu, logging_steps=20, report_to=[],
        eval_strategy="steps", eval_steps=40, save_strategy="no", disable_tqdm=False)
    transformers.Trainer(transformers.LlamaForCausalLM(config), arguments, train_dataset=rows,
                         eval_dataset=rows[:512]).train()


def train_lightning(folder: str, bar: str) -> None:
    import lightning  # type: ignore[import]
    import torch

    def step(model: Any, batch: Any, index: int) -> Any:
        time.sleep(0.03)
        return model.layer(batch).sum()

    model = type("Model", (lightning.LightningModule,), {
        "training_step": step, "validation_step": step,
        "configure_optimizers": lambda model: torch.optim.SGD(model.parameters())})()
    model.layer = torch.nn.Linear(4, 1)
    trainer = lightning.Trainer(accelerator="cpu", default_root_dir=folder, max_epochs=EPOCHS,
                                callbacks=[getattr(lightning.pytorch.callbacks, bar)()])
    trainer.fit(model, *(torch.utils.data.DataLoader(torch.ones(size, 4)) for size in (STEPS // EPOCHS, 100)))


def train_keras(folder: str) -> None:
    os.environ.update(KERAS_BACKEND="torch", KERAS_HOME=folder)
    import keras  # type: ignore[import]

    model = keras.Sequential([keras.layers.Dense(4)])
    model.compile(loss="mse")
    rows, held_out = keras.ops.ones((STEPS // EPOCHS, 4)), keras.ops.ones((300, 4))
    model.fit(rows, rows, batch_size=1, epochs=EPOCHS, validation_data=(held_out, held_out),
              callbacks=[keras.callbacks.LambdaCallback(on_train_batch_begin=lambda batch, logs: time.sleep(0.03))])
    model.evaluate(held_out, held_out, batch_size=1)


TRAINERS: dict[str, Callable[[str], None]] = {
    "transformers": train_transformers, "keras": train_keras,
    "lightning-tqdm": lambda folder: train_lightning(folder, "TQDMProgressBar"),
    "lightning-rich": lambda folder: train_lightning(folder, "RichProgressBar"),
}


def await_daemon(programs: Path) -> None:
    deadline = time.monotonic() + DAEMON_START_SECONDS
    while b'"active"' not in subprocess.run([programs / "gpuwatt", "status", "--json"], capture_output=True).stdout:
        if time.monotonic() > deadline:
            sys.exit("the daemon did not start, or found no card")
        time.sleep(0.2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("trainer", nargs="?", choices=TRAINERS, default="transformers")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--demo", action="store_true", help="use the simulated card")
    parser.add_argument("--train", metavar="FOLDER", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.train:
        return TRAINERS[options.trainer](options.train)
    with tempfile.TemporaryDirectory() as folder:
        socket = os.environ["GPUWATT_SOCKET"] = f"{folder}/api.sock"
        os.environ.pop("GPUWATT_HOST", None)
        with subprocess.Popen([options.bin / "gpuwattd", "--read-only", "--config", "/dev/null", "--state-dir", folder,
                               "--socket", socket, "--listen", "127.0.0.1:0", *["--demo"] * options.demo]) as daemon:
            try:
                await_daemon(options.bin)
                subprocess.run([options.bin / "gpuwatt", "run", "--json", "--output", f"{folder}/report", "--progress",
                                "auto", "--", sys.executable, __file__, options.trainer, "--train", folder], check=True)
            finally:
                daemon.terminate()
        report = json.loads(Path(folder, "report").read_text())
    print(json.dumps(report, indent=1, ensure_ascii=False))
    print(f"counted {report['work']} of {STEPS} steps")
    sys.exit(report["work"] != STEPS)


if __name__ == "__main__":
    main()
