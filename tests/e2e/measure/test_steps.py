"""Counting a PyTorch job's optimizer steps, with a stand-in. tests/manual/pytorch_steps.py uses the real one."""
import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from harness import ROOT, wait_for
from harness.measuring import card_fixture, spawn_fixture  # noqa: F401

TORCH = ROOT / "tests/e2e/harness/stand_in_torch"
PRELUDE = """import multiprocessing, os, subprocess, sys, time
from torch.optim import SGD
def train(steps, *optimizers, seconds=0.002):
    optimizers = optimizers or [SGD()]
    for _ in range(steps):
        time.sleep(seconds)
        for optimizer in optimizers:
            optimizer.step()
def together(*steps):
    ready = multiprocessing.Barrier(len(steps))
    ranks = [multiprocessing.Process(target=lambda n=n: (ready.wait(), train(n, seconds=0.02))) for n in steps]
    [rank.start() for rank in ranks], [rank.join() for rank in ranks]
"""


@pytest.fixture(autouse=True)
def torch(monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(TORCH))


@pytest.fixture
def daemon(start_daemon, card):
    return start_daemon()


def python(code):
    return "--", sys.executable, "-c", PRELUDE + code


def run(daemon, tmp_path, *arguments, status=0):
    result = daemon.cli("run", "--json", "--output", tmp_path / "report", *arguments)
    assert result.returncode == status, result.stderr
    return json.loads((tmp_path / "report").read_text()), result


def last_job(daemon):
    return (daemon.get("/jobs")["jobs"] or [{}])[0]


STEPS = {
    "one step": ("train(1)", 1),
    "two optimizers": ("train(30, SGD(), SGD())", 30),
    "one for each parameter": ("train(30, *[SGD() for _ in range(200)])", 30),
    "a critic that steps more often": ("c, g = SGD(), SGD(); train(6, c, c, c, c, c, g)", 30),
    "one that joins late": ("a, b = SGD(), SGD(); train(10, a); train(10, a, b); train(10, b, a)", 30),
    "one after another": ("a, b, c = SGD(), SGD(), SGD(); train(10, a); train(10, b, c); train(10, a)", 30),
    "a new one for each step": ("for _ in range(30): SGD().step()", 30),
    "a subclass": ("class Own(SGD):\n def step(self): super().step()\nSGD(); train(30, Own())", 30),
    "a step that fails": ("o = SGD()\ntry: o.step(lambda: 1 / 0)\nexcept ZeroDivisionError: train(30, o)", 30),
    "ranks": ("together(30, 30, 30)", 30),
    "launches in turn": ("together(10, 10); together(10, 10); train(10)", 30),
    "forked loaders": ("o = SGD()\nfor _ in range(3): train(10, o); together(0, 0)", 30),
    "no clean exit": ("train(30); os._exit(0)", 30),
}


def test_each_step_counts_once(daemon, tmp_path):
    for name, (code, steps) in STEPS.items():
        report, result = run(daemon, tmp_path, *python(code))
        assert (report["work"], report["unit"], result.stderr) == (steps, "steps", ""), name
        assert not any("side by side" in note for note in report["notes"]), name
    report, _ = run(daemon, tmp_path, *python("together(30, 20)"))
    assert report["work"] == 30 and any("side by side" in note for note in report["notes"])


def test_steps_in_a_captured_graph_give_no_count_and_say_why(daemon, tmp_path):
    code = "train(3); import torch; torch.cuda.is_current_stream_capturing = lambda: True; train(1)"
    report, _ = run(daemon, tmp_path, *python(code))
    assert report["work"] is None and any("captured graph" in note for note in report["notes"])


def test_the_mode_chooses_between_steps_and_output(daemon, tmp_path):
    job = python("for n in range(1, 7): train(5, seconds=0.02); print(f'step {n}')")
    works = [run(daemon, tmp_path, "--progress", *mode, *job)[0]["work"]
             for mode in (["auto"], [" Steps"], ["output"], [r"step (\d+)"], ["auto", "--unit", "epochs"])]
    assert works == [30, 30, 6, 6, 6]
    printing = python("for n in range(1, 7): time.sleep(0.1); print(f'step {n}')")
    assert run(daemon, tmp_path, "--progress", "auto", *printing)[0]["work"] == 6
    report, _ = run(daemon, tmp_path, "--progress", "steps", *printing)
    assert report["work"] is None and "No optimizer" in report["notes"][-1]
    assert "needs a command" in daemon.cli("run", "--progress", "steps", "--follow", tmp_path / "report").stderr


def test_the_job_gets_the_descriptors_that_run_was_given_and_no_other(daemon):
    given = ["bash", "-c", '"$@" 5</dev/null 40</dev/null', "bash"]
    result = subprocess.run([*given, *daemon.cli_command("run", "--", "ls", "-v", "/proc/self/fd")],
                            capture_output=True, text=True, check=True)
    assert result.stdout.split() == ["0", "1", "2", "3", "5", "40"]  # 3 is the folder that ls reads.


@pytest.mark.parametrize("own", ["", "ran = True", "import missing"], ids=["none", "own", "broken"])
def test_the_job_finds_everything_as_it_would_have(daemon, tmp_path, monkeypatch, own):
    if own:
        (tmp_path / "sitecustomize.py").write_text(own)
    monkeypatch.setenv("PYTHONPATH", f"{tmp_path}:{TORCH}" if own else "")
    job = [sys.executable, "-c", "import os, sys; print(sys.path, sorted(sys.modules), sys.stdout.write_through,"
           "getattr(sys.modules.get('sitecustomize'), '__file__', None), os.listdir('/proc/self/fd'))"]
    alone = subprocess.run(job, capture_output=True, text=True)
    report, result = run(daemon, tmp_path, "--", *job)
    assert (result.stdout, result.stderr) == (alone.stdout, alone.stderr) and "'torch'" not in result.stdout
    assert (report["work"], report["unit"]) == (None, None)


def test_a_job_outlives_the_command_and_its_folder_is_cleared_away(daemon, tmp_path, spawn):
    code = "train(1); print(os.environ['PYTHONPATH'], flush=True); input(); train(5); together(5); print('done')"
    process = spawn(daemon.cli_command("run", *python(code)), stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT)
    folder = Path(process.stdout.readline().split(":")[0])
    run(daemon, tmp_path, "--", "true")
    assert folder.exists()
    process.kill()
    process.wait()
    _, result = run(daemon, tmp_path, "--", "printenv", "PYTHONPATH")
    wait_for(lambda: not folder.exists())
    assert not os.path.exists(result.stdout.split(":")[0])
    assert process.communicate("\n", timeout=30)[0] == "done\n"


def test_a_hang_at_step_zero_is_caught_and_steps_are_reported_with_their_time(daemon, spawn):
    process = spawn(daemon.cli_command("run", "--stall-after", "500ms", *python("input(); train(9999, seconds=0.02)")),
                    stdin=subprocess.PIPE)
    wait_for(lambda: daemon.events("stalled"))
    process.stdin.write("\n")
    process.stdin.flush()
    first = wait_for(lambda: (job := last_job(daemon))["work"] and not job["stalled"] and job)
    later = wait_for(lambda: (job := last_job(daemon))["work"] > first["work"] + 50 and job)
    assert 0.02 <= (later["work_seconds"] - first["work_seconds"]) / (later["work"] - first["work"]) < 0.1


def test_a_sweep_needs_no_output_and_records_the_curve(daemon, card, tmp_path):
    script = tmp_path / "quiet.py"
    script.write_text(f"""{PRELUDE}
o = SGD()
while True:
    train(1, o, seconds=15e6 / int(open("{card.hwmon}/power1_cap").read().strip() or 3e8))""")
    result = daemon.cli("sweep", "--json", "--caps", "210,300", "--settle", "300ms", "--measure", "1500ms",
                        "--max-slowdown", "50%", "--then", "stop", "--", sys.executable, script)
    assert json.loads(result.stdout)["measured"]["pattern"] == "steps"
    curve, = daemon.get("/curves")["curves"]
    assert (curve["program"], curve["source"], curve["signal"]) == ("quiet.py", "sweep", "steps")
    speeds = {point["cap_watts"]: point["speed"] for point in curve["points"]}
    assert speeds == pytest.approx({210: 0.7, 300: 1}, abs=0.1)
    assert all(point["core_clock_mhz"] and point["memory_busy_percent"] is not None for point in curve["points"])
