#!/usr/bin/python3
"""Checks --rate, --counter, --each and --gpu 0,1 against the real llama.cpp, on the CPU, and the model of the driver.

    tests/manual/llama_cpp.py FOLDER_OF_LLAMA_BENCH [--bin build/bin]

The model is tiny, and its weights are random. The caps do not slow the CPU, so this checks only what is read.
"""
import argparse
import contextlib
import json
import os
import random
import re
import socket
import struct
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any

WIDTH = 256
TOKENS = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
REQUESTS, TOKENS_PER_REQUEST = 6, 400


def write_model(path: Path) -> None:
    """A Llama of one layer, as GGUF version 3."""
    def text(value: str) -> bytes:
        return struct.pack("<Q", len(value)) + value.encode()

    def pad(data: bytes) -> bytes:
        return data + bytes(-len(data) % 32)

    sizes = {"context_length": 2048, "embedding_length": WIDTH, "block_count": 1, "feed_forward_length": WIDTH,
             "attention.head_count": 4}
    keys = {f"llama.{key}": struct.pack("<II", 4, value) for key, value in sizes.items()} | {
        "general.architecture": struct.pack("<I", 8) + text("llama"),
        "llama.attention.layer_norm_rms_epsilon": struct.pack("<If", 6, 1e-5),
        "tokenizer.ggml.model": struct.pack("<I", 8) + text("llama"),
        "tokenizer.ggml.tokens": struct.pack("<IIQ", 9, 8, len(TOKENS)) + b"".join(map(text, TOKENS)),
    }
    shapes = {"token_embd": [WIDTH, len(TOKENS)], "output_norm": [WIDTH], "blk.0.attn_norm": [WIDTH],
              "blk.0.ffn_norm": [WIDTH]}
    shapes |= {f"blk.0.{name}": [WIDTH, WIDTH]
               for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")}
    head = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(keys)) + b"".join(text(key) + keys[key] for key in keys)
    weights = b""
    for name, shape in shapes.items():
        head += text(name + ".weight") + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(weights))
        count = WIDTH * (shape[1] if len(shape) > 1 else 1)
        weights += struct.pack(f"<{count}f", *(random.gauss(0, 0.05) for _ in range(count)))
    path.write_bytes(pad(head) + weights)


def wait_for(condition: Callable[[], bool]) -> None:
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.2)


def check_bench(gpuwatt: Path, llama: Path, folder: Path) -> None:
    done = subprocess.run([gpuwatt, "sweep", "--json", "--each", "--gpu", "0,1", "--caps", "250,300",
                           "--rate", r"([\d.]+) ±", "--", llama / "llama-bench", "-m", folder / "tiny.gguf", "-t", "1",
                           "-p", "0", "-n", "256", "-r", "2"], capture_output=True, text=True, check=True)
    report, printed = json.loads(done.stdout), re.findall(r"([\d.]+) ±", done.stderr)
    found = [f"{point['throughput']:.2f}" for point in [*report["points"], report["repeat"]]]
    print(f"llama-bench printed {printed}, and the sweep has {found} on {report['gpus']}")
    assert set(found) <= set(printed) and len(report["gpus"]) == 2


def check_server(gpuwatt: Path, llama: Path, folder: Path) -> None:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = str(free.getsockname()[1])
    url, log = f"http://127.0.0.1:{port}", folder / "server.log"
    sources = {"tokens": ["--counter", url, "--metric", "llamacpp:tokens_predicted_total"],
               "decodes": ["--counter", url, "--metric", "llamacpp:n_decode_total"],
               "rate": ["--follow", str(log), "--rate", r"(?<!prompt) eval time.* ([\d.]+) tokens per second"]}
    body = {"prompt": [1], "n_predict": TOKENS_PER_REQUEST, "ignore_eos": True}
    runs: dict[str, subprocess.Popen[bytes]] = {}
    with log.open("w") as output, subprocess.Popen(
            [llama / "llama-server", "-m", folder / "tiny.gguf", "-t", "1", "--metrics", "--port", port],
            stdout=output, stderr=output) as server:
        try:
            wait_for(lambda: "listening" in log.read_text())
            runs = {name: subprocess.Popen([gpuwatt, "run", "--json", "--gpu", "0,1", "--output", "-", *options],
                                           stdout=subprocess.PIPE) for name, options in sources.items()}
            time.sleep(3)
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            rates = [json.load(opener.open(url + "/completion", json.dumps(body).encode()))["timings"][
                "predicted_per_second"] for _ in range(REQUESTS)]
            time.sleep(1)
            reports: dict[str, Any] = {}
            for name, run in runs.items():
                run.terminate()
                reports[name] = json.loads(run.communicate()[0])
                print(name, {key: reports[name][key] for key in ("work", "throughput", "measured")})
        finally:
            for process in (server, *runs.values()):
                process.terminate()
    print(f"the server made {REQUESTS * TOKENS_PER_REQUEST} tokens, at {min(rates):.0f} to {max(rates):.0f} a second")
    assert reports["tokens"]["work"] == REQUESTS * TOKENS_PER_REQUEST
    assert min(rates) - 0.01 <= reports["rate"]["throughput"] <= max(rates) + 0.01


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("llama", type=Path)
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    options = parser.parse_args()
    gpuwatt = options.bin / "gpuwatt"
    with tempfile.TemporaryDirectory() as name, contextlib.ExitStack() as stack:
        folder = Path(name)
        write_model(folder / "tiny.gguf")
        (folder / "sys").mkdir()
        stack.enter_context(subprocess.Popen([sys.executable, "-m", "fake_amdgpu", folder / "sys", "r9700", "r9700"],
                                             cwd=Path(__file__).parents[1] / "fakes"))
        stack.callback(lambda: subprocess.run(["fusermount3", "-uz", folder / "sys"]))
        wait_for((folder / "sys/control").exists)
        for card in ("0", "1"):
            (folder / "sys/control" / card / "load").write_text("100")
        os.environ["GPUWATT_SOCKET"] = f"{folder}/api.sock"
        os.environ.pop("GPUWATT_HOST", None)
        stack.callback(stack.enter_context(subprocess.Popen(
            [options.bin / "gpuwattd", "--sysfs-root", folder / "sys", "--config", "/dev/null", "--state-dir", folder,
             "--socket", folder / "api.sock", "--listen", "127.0.0.1:0"])).terminate)
        wait_for(lambda: subprocess.run([gpuwatt, "status"], capture_output=True).returncode == 0)
        check_bench(gpuwatt, options.llama, folder)
        check_server(gpuwatt, options.llama, folder)


if __name__ == "__main__":
    main()
