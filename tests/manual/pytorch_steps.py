#!/usr/bin/env python3
"""Checks that `gpuwatt run` counts the exact steps of real PyTorch jobs. It needs no GPU and no download.

Run it with a Python that has torch, lightning, transformers and accelerate:

    micromamba create -p ~/.cache/gpuwatt/torch -c conda-forge pytorch-cpu lightning transformers accelerate
    ~/.cache/gpuwatt/torch/bin/python tests/manual/pytorch_steps.py [JOB...]
"""
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BIN = Path(__file__).resolve().parents[2] / "build/bin"
STEPS = 24
PRELUDE = f"""
import torch
STEPS = {STEPS}
model = torch.nn.Linear(8, 1)
data = torch.randn(STEPS * 4, 8)
def train(*optimizers, model=model, loader=data.split(4), every=1):
    for index, batch in enumerate(loader, 1):
        model(batch).square().mean().backward()
        for optimizer in optimizers if index % every == 0 else ():
            optimizer.step()
            optimizer.zero_grad()
"""
COMPILED = """
torch._dynamo.config.recompile_limit = 3
torch._dynamo.config.fail_on_recompile_limit_hit = True
step = torch.compile(lambda: optimizer.step(), backend="eager", fullgraph=whole)
for batch in data.split(4):
    model(batch).square().mean().backward()
    step()
"""
JOBS = {
    "accumulation": """
optimizer = torch.optim.AdamW(model.parameters())
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 5)
train(optimizer, loader=torch.utils.data.DataLoader(data, num_workers=2), every=4)
""",
    "two_optimizers": "train(torch.optim.Adam([model.weight]), torch.optim.SGD([model.bias]))",
    "compiled": "optimizer, whole = torch.optim.Adam(model.parameters()), False" + COMPILED,
    "compiled_whole": """
class Plain(torch.optim.Optimizer):
    def step(self):
        model.weight.data.sub_(model.weight.grad, alpha=0.01)
optimizer, whole = Plain(model.parameters(), {}), True""" + COMPILED,
    "torchrun": """
torch.distributed.init_process_group("gloo")
train(torch.optim.SGD(model.parameters()), model=torch.nn.parallel.DistributedDataParallel(model))
torch.distributed.destroy_process_group()
""",
    "lightning": """
import lightning
class Module(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.model = model
    def training_step(self, batch):
        return self.model(batch).square().mean()
    def validation_step(self, batch):
        self.model(batch)
    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())
loader = torch.utils.data.DataLoader(data, batch_size=4)
trainer = lightning.Trainer(max_epochs=2, accumulate_grad_batches=2, accelerator="cpu", logger=False)
trainer.fit(Module(), loader, loader)
""",
    "hf_trainer": """
from transformers import GPT2Config, GPT2LMHeadModel, Trainer, TrainingArguments
rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(32, (16, 8))]
arguments = TrainingArguments("out", max_steps=STEPS, gradient_accumulation_steps=2, per_device_train_batch_size=2,
                              eval_strategy="steps", eval_steps=10, disable_tqdm=True, use_cpu=True, report_to=[])
model = GPT2LMHeadModel(GPT2Config(vocab_size=32, n_embd=8, n_layer=1, n_head=1))
Trainer(model, arguments, train_dataset=rows, eval_dataset=rows).train()
""",
}
# Steps inside a compiled graph that may not be broken cannot be seen. The job must run all the same.
EXPECTED = {name: None if name == "compiled_whole" else STEPS for name in JOBS}


def count(name: str, folder: Path) -> object:
    script, report = folder / f"train_{name}.py", folder / "report.json"
    script.write_text(PRELUDE + JOBS[name])
    launcher = ["-m", "torch.distributed.run", "--master-addr=127.0.0.1", "--nproc-per-node=2"] * (name == "torchrun")
    result = subprocess.run([str(BIN / "gpuwatt"), "run", "--json", "--output", str(report), "--", sys.executable,
                             *launcher, str(script)], cwd=folder, capture_output=True, text=True)
    return json.loads(report.read_text())["work"] if result.returncode == 0 else result.stderr[-2000:]


def main() -> int:
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(GPUWATT_SOCKET=f"{folder}/socket", HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1")
        daemon = subprocess.Popen([str(BIN / "gpuwattd"), "--demo", "--listen=127.0.0.1:0", f"--socket={folder}/socket",
                                   f"--state-dir={folder}/state", "--log-level=error"])
        try:
            while not os.path.exists(f"{folder}/socket") and daemon.poll() is None:
                time.sleep(0.1)
            wrong = 0
            for name in sys.argv[1:] or JOBS:
                steps = count(name, Path(folder))
                wrong += steps != EXPECTED[name]
                print(f"{name}: counted {steps}, expected {EXPECTED[name]}", flush=True)
            return 1 if wrong else 0
        finally:
            daemon.terminate()
            daemon.wait()


if __name__ == "__main__":
    sys.exit(main())
