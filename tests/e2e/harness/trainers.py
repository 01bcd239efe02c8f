"""What well-known trainers print, following each one's own calls to tqdm or to its logger.

Evaluation, caching or sampling takes longer than training. `size` multiplies the number of steps, and each function
returns how many it trained. To run one in real time: trainers.py NAME
"""
import contextlib
import io
import random
import sys
import time
import weakref
from unittest import mock

from tqdm import tqdm


def work(steps=1):
    time.sleep(0.11 * steps)


def steps(items):
    for item in items:
        yield item
        work()


def loop(total, **options):
    for _ in steps(tqdm(range(total), **options)):
        pass


def ai_toolkit(size):
    """Its bar is a step behind, and ends one short of its total."""
    def sample():
        for _ in tqdm(range(2), desc="Generating Images", leave=False):
            loop(5 * size)

    loop(4 * size, desc="Caching latents to disk")
    print("Generating baseline samples before training")
    sample()
    with tqdm(total=12 * size, desc="test_lora", initial=0) as bar:
        for step in range(12 * size):
            work()
            bar.set_postfix_str("lr: 1.0e-04 loss: 3.462e-01")
            if step == 6 * size:
                sample()
                print(f"\nSaving at step {step}")
            bar.update(step - bar.n)
    sample()
    return 12 * size


def kohya(size):
    print("INFO     caching latents...      train_util.py:1144", file=sys.stderr)
    loop(14 * size)
    print(f"running training / 学習開始\n  total optimization steps / 学習ステップ数: {12 * size}")
    with tqdm(range(12 * size), smoothing=0, desc="steps") as bar:
        for epoch in (1, 2):
            print(f"\nepoch {epoch}/2")
            for _ in range(6 * size):
                work()
                bar.update(1)
                bar.set_postfix(avr_loss=0.104)
            print(f"\ngenerating sample images at step / サンプル画像生成 ステップ: {bar.n}")
            loop(8 * size)
    return 12 * size


def onetrainer(size):
    for epoch in tqdm(range(3), desc="epoch"):
        if epoch == 0:
            loop(6 * size, desc="caching")
        bar = tqdm(range((5 + epoch) * size), desc="step")
        for step in bar:
            if step == 0:
                loop(7 * size, desc="sampling")
            work()
            bar.set_postfix({"loss": 0.11, "smooth loss": 0.12})
    return 18 * size


def hf_trainer(size, total=12, every=4, batches=7, resumed=0):
    loop(3, desc="Loading checkpoint shards")
    loop(4 * size, desc="Map", unit=" examples")
    with tqdm(total=total * size, dynamic_ncols=True) as bar:
        shown = 0
        for step in range(resumed * size + 1, total * size + 1):
            work(50 if resumed and not shown else 1)  # It reads past the batches that were done.
            bar.update(step - shown)
            shown = step
            if step % (every * size) == 0:
                bar.write(str({"loss": 2.31, "learning_rate": 5e-05, "epoch": 0.5}))
                # The evaluation's bar is made after its first batch.
                work()
                with tqdm(total=batches * size, leave=False, dynamic_ncols=True) as evaluation:
                    for batch in range(batches * size):
                        work(batch > 0)
                        evaluation.update(1)
                    bar.write(str({"eval_loss": 2.22, "eval_steps_per_second": 9.1, "epoch": 0.5}))
    return (total - resumed) * size


def hf_trainer_evaluating_often(size):
    return hf_trainer(1, total=12 * size, every=2)


def hf_trainer_evaluating_always(size):
    return hf_trainer(1, total=12 * size, every=1)


def hf_trainer_then_evaluating(size):
    with tqdm(total=6 * size) as bar:
        for _ in range(6 * size):
            work()
            bar.update(1)
        bar.write(str({"train_runtime": 31.2, "train_loss": 2.1, "epoch": 1.0}))
    loop(20 * size)
    return 6 * size


def hf_trainer_same_totals(size):
    return hf_trainer(size, total=8, batches=8)


def hf_trainer_resumed(size):
    return hf_trainer(size, total=512, resumed=500)


def lightning(size):
    def count(bar, label, total):
        bar.reset(total)
        bar.set_description(label)
        for bar.n in range(1, total + 1):
            work()
            bar.refresh()

    with tqdm(desc="Sanity Checking", leave=False, file=sys.stdout) as bar:
        count(bar, "Sanity Checking DataLoader 0", 2)
    with tqdm(desc="Training", smoothing=0, file=sys.stdout) as bar:
        for epoch in range(3):
            count(bar, f"Epoch {epoch}", 5 * size)
            with tqdm(desc="Validation", position=1, leave=False, file=sys.stdout) as validation:
                count(validation, "Validation DataLoader 0", 8 * size)
            bar.set_postfix(v_num=0, val_loss=0.3)
    return 15 * size


def ultralytics(size):
    def bar(label, total):
        for n in range(total + 1):
            work(n > 0)
            line = ("━" * (12 * n // total)).ljust(12, "─")
            print(f"\r\033[K{label}: {100 * n // total}% {line} {n}/{total} 9.1it/s 0.4s<0.5s", end="", flush=True)
        print()

    bar("\033[34m\033[1mtrain: \033[0mScanning /data/labels/train... 8 images, 0 corrupt", 4 * size)
    for epoch in (1, 2, 3):
        print("\n      Epoch    GPU_mem   box_loss   cls_loss   dfl_loss  Instances       Size")
        bar(f"{epoch:>9}/3      10.4G     0.4635     0.2344      0.805       1578        640", 5 * size)
        bar("                 Class     Images  Instances      Box(P          R      mAP50  mAP50-95)", 7 * size)
    return 15 * size


def ultralytics_with_tqdm(size):
    shape = "{l_bar}{bar:10}{r_bar}"
    for epoch in (1, 2, 3):
        bar = tqdm(range(5 * size), bar_format=shape)
        for _ in bar:
            work()
            bar.set_description(f"{epoch:>9}/3      10.4G     0.4635     0.2344      0.805       1578        640")
        loop(7 * size, desc="                 Class     Images  Instances      Box(P          R", bar_format=shape)
    return 15 * size


def nanogpt(size):
    print(f"max_iters = {200 * size}\neval_iters = 20\ntokens per iteration will be: 16,384")
    for n in steps(range(0, 200 * size + 1, 10)):
        if n % (50 * size) == 0:
            work(6 * size)
            print(f"step {n}: train loss 4.0390, val loss 4.0427")
        print(f"iter {n}: loss 3.9883, time 1099.34ms, mfu 15.34%")
    return 200 * size


def deepspeed(size):
    for step in range(10, 120 * size + 1, 10):
        work()
        print(f"[2026-01-05 10:00:00,123] [INFO] [logging.py:96:log_dist] [Rank 0] step={step}, skipped=0, lr=[0.0001]")
        print(f"[2026-01-05 10:00:00,124] [INFO] [timer.py:260:stop] epoch=0/micro_step={4 * step}/global_step={step}")
    return 120 * size


def torchtitan(size):
    prefix = "[rank0]:[titan] 2026-01-05 10:00:00,123 - root - INFO -"
    print(prefix, f"Trainer is initialized with local batch size 8, total steps {100 * size} (warmup 2)")
    print(prefix, "Training starts at step 1")
    for n in steps([1, *range(10, 100 * size + 1, 10)]):
        print(prefix, f"\033[31mstep: {n:2}  \033[32mloss:  8.12345  \033[34mtps: 6,321  \033[35mmfu: 37.02%\033[39m")
        if n % (50 * size) == 0:
            work(7 * size)
            print(prefix, f"\033[33mvalidate step: {n:2}  \033[32mloss:  8.2345\033[39m")
    return 100 * size


def comfyui(size):
    for _ in range(3):
        print("got prompt\nRequested to load SDXL\nloaded completely 5269.1 4777.5 True")
        loop(6 * size)
        work(7 * size)
        print("Requested to load AutoencoderKL\nPrompt executed in 0.70 seconds")
    return 18 * size


def keras(size):
    for epoch in (1, 2, 3):
        print(f"Epoch {epoch}/3")
        for n in range(1, 6 * size + 1):
            work(7 * size if n == 6 * size else 1)  # The last step is shown once validation is over.
            line = f"\033[1m{n}/{6 * size}\033[0m \033[32m{'━' * 20}\033[0m \033[1m0s\033[0m 110ms/step - loss: 0.31"
            print("\b" * len(line) + "\r" + line, end="", flush=True)
        print(" - val_loss: 0.29")
    return 18 * size


def nested_bars_without_labels(size):
    for _ in tqdm(range(3)):
        loop(9 * size, leave=False)
    return 27 * size


def two_bars_in_turn(size):
    for epoch in range(3):
        for _ in steps(tqdm(range(5 * size), desc=f"Epoch {epoch + 1}/3 [train]")):
            pass
        loop(8 * size, desc=f"Epoch {epoch + 1}/3 [val]")
    return 15 * size


def record(name, size, step_seconds, inner_first=False, **options):
    """Runs a trainer on a clock of its own. Gives its steps, and its writes for tests/unit/tools/measure/replay.cpp."""
    now, writes, noise = 1e6, [], random.Random(1)

    def advance(steps=1):
        nonlocal now
        now += steps * step_seconds * noise.gauss(1, 0.02)

    class Stream(io.TextIOBase):
        encoding = "utf-8"

        def write(self, text):
            writes.append(b"%f %d\n%s" % (now, len(text.encode()), text.encode()))

    class Bars(weakref.WeakSet):
        """tqdm redraws its bars in the order of a set, which differs from run to run."""

        def __iter__(self):
            return iter(sorted(super().__iter__(), key=lambda bar: abs(getattr(bar, "pos", 0)), reverse=inner_first))

    with (mock.patch("tqdm.std.time", lambda: now), mock.patch.dict(globals(), work=advance),
          mock.patch.object(tqdm, "_instances", Bars()),
          contextlib.redirect_stdout(Stream()), contextlib.redirect_stderr(sys.stdout)):
        return globals()[name](size, **options), b"".join(writes)


if __name__ == "__main__":
    globals()[sys.argv[1]](1)
