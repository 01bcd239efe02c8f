"""Reading a job's progress with no pattern, from a rate, and from a Prometheus counter."""
import http.server
import itertools
import json
import subprocess
import sys
import threading

import pytest

from harness import trainers
from harness import BUILD
from harness.measuring import card_fixture  # noqa: F401


def measure(daemon, tmp_path, command, *arguments, status=0):
    result = daemon.cli(command, "--json", "--output", tmp_path / "report", *arguments)
    assert result.returncode == status, result.stderr[-2000:]
    return json.loads((tmp_path / "report").read_text())


TRAINERS = {
    "ai_toolkit": "test_lora", "kohya": "steps:", "onetrainer": "step:", "hf_trainer": "/{steps} ",
    "hf_trainer_same_totals": "/{steps} ", "hf_trainer_resumed": "%|", "hf_trainer_then_evaluating": "/{steps} ",
    "lightning": "Epoch", "ultralytics": "10.4G", "ultralytics_with_tqdm": "10.4G", "nanogpt": "iter ",
    "torchtitan": "- step:", "comfyui": "%|", "keras": "ms/step",
    "deepspeed": "step=", "two_bars_in_turn": "[train]",
}


def replay(name, size, step_seconds, inner_first=False, **options):
    steps, recording = trainers.record(name, size, step_seconds, inner_first, **options)
    return steps, json.loads(subprocess.check_output(BUILD / "tests/replay_progress", input=recording))


@pytest.mark.parametrize("size, step_seconds", [(1, 0.11), (30, 0.013), (10, 40)], ids=["brief", "fast", "hours"])
@pytest.mark.parametrize("inner_first", [False, True], ids=["outer-first", "inner-first"])
@pytest.mark.parametrize("name", TRAINERS)
def test_a_trainer_gives_its_exact_steps_and_its_speed_with_no_pattern(name, size, step_seconds, inner_first):
    steps, found = replay(name, size, step_seconds, inner_first)
    assert (found["work"], found["notes"]) == (steps, []), found
    steps_per_line = 10 if name in ("nanogpt", "torchtitan", "deepspeed") else 1
    assert size == 1 or found["throughput"] == pytest.approx(steps_per_line / step_seconds, rel=0.02)
    # A sweep would have waited for the same bar.
    for line in [found["measured"]["line"], *found["steady"]]:
        assert TRAINERS[name].format(steps=steps) in line
    assert found["steady"] or step_seconds < 1


def test_the_trainers_steps_are_exact_however_often_and_long_it_evaluates():
    grid = itertools.product((6, 40), (1, 2, 5), (2, 6, 40), (0.013, 2), (False, True))
    for total, every, batches, step_seconds, inner_first in grid:
        steps, found = replay("hf_trainer", 1, step_seconds, inner_first, total=total, every=every, batches=batches)
        assert found["work"] == steps, (total, every, batches, step_seconds, inner_first)


def test_an_evaluation_after_every_second_step_loses_none():
    steps, found = replay("hf_trainer_evaluating_often", 10, 2)
    assert (found["work"], found["throughput"]) == (steps, pytest.approx(0.5, rel=0.02))


def test_an_evaluation_after_every_step_is_not_taken_for_the_work():
    steps, found = replay("hf_trainer_evaluating_always", 3, 2)
    assert found["work"] == steps and "includes other loops" in found["notes"][0]


def test_a_choice_between_bars_without_labels_is_called_doubtful():
    steps, found = replay("nested_bars_without_labels", 30, 0.013)
    assert found["work"] == steps and "name it with --progress" in found["notes"][0]


def test_a_report_names_what_it_counted_and_the_daemon_keeps_none_of_it(card, start_daemon, tmp_path):
    daemon = start_daemon()
    report = measure(daemon, tmp_path, "run", "--progress", "auto", "--",
                     sys.executable, trainers.__file__, "hf_trainer")
    assert report["work"] == 12 and "12/12" in report["measured"]["line"], report["measured"]
    assert any("/7" in bar["line"] for bar in report["measured"]["other_bars"])
    assert "measured" not in daemon.get(f"/jobs/{report['job_id']}")["report"]


def test_a_sweep_needs_no_pattern_and_saves_none_of_the_output(card, start_daemon, tmp_path):
    script = "for n in $(seq 999); do echo \"iter $n: secret\"; sleep 0.1; done"
    daemon = start_daemon()
    report = measure(daemon, tmp_path, "sweep", "--caps", "250", "--settle", "0s", "--measure", "500ms",
                     "--then", "stop", "--max-slowdown", "90%", "--", "sh", "-c", script)
    assert report["measured"]["line"].endswith("secret")
    assert report["id"] and "secret" not in json.dumps([daemon.get("/sweeps"), daemon.get("/jobs")])


def test_a_sweep_says_what_it_passed_over(card, start_daemon, tmp_path):
    script = "for n in $(seq 99); do printf '\\rSampling:  1%%|#| %d/99 [' $n; sleep 0.1; done"
    report = measure(start_daemon(), tmp_path, "sweep", "--wait", "2s", "--settle", "0s", "--then", "stop", "--",
                     "sh", "-c", script, status=1)
    [seen] = report["measured"]["other_bars"]
    assert report["measured"]["line"] is None and "Sampling" in seen["line"] and "sampling" in seen["reason"]
    pattern = seen["reason"].split("'")[1]
    report = measure(start_daemon(), tmp_path, "sweep", "--progress", pattern, "--caps", "300", "--settle", "0s",
                     "--measure", "500ms", "--max-slowdown", "90%", "--then", "stop", "--", "sh", "-c", script)
    assert "Sampling" in report["measured"]["line"]


def test_a_sweep_leaves_a_bar_that_turns_out_to_run_inside_the_training(card, start_daemon, tmp_path):
    script = r"""printf 'steps:  0%%|#| 0/999 ['; for step in $(seq 999); do
        printf '\rsteps:  1%%|#| %d/999 [' $step
        for n in $(seq $((step == 1 ? 7 : 5))); do sleep 0.06; printf '\r  1%%|#| %d/8 [' $n; done
        printf '\r100%%|#| 8/8 ['
    done"""
    report = measure(start_daemon(), tmp_path, "sweep", "--caps", "300", "--settle", "0s", "--measure", "1s",
                     "--min-ticks", "2", "--max-slowdown", "90%", "--then", "stop", "--", "sh", "-c", script)
    assert report["measured"]["line"].startswith("steps")


def test_a_printed_rate(card, start_daemon, tmp_path):
    script = "for n in 1 2 3 4 5; do echo 'generation throughput: 128.5 tokens/s'; sleep 0.2; done"
    report = measure(start_daemon(), tmp_path, "run", "--rate", r"([\d.]+) tokens/s", "--", "sh", "-c", script)
    assert (report["throughput"], report["unit"]) == (pytest.approx(128.5), "tokens")


def test_a_counter_with_labels_and_a_restart(card, start_daemon, tmp_path):
    values = iter([500, 510, 510, 530, 5, 15])

    class Metrics(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if (value := next(values, None)) is None:
                (tmp_path / "done").touch()
            self.send_response(503 if value is None or "Authorization" in self.headers else 200)
            self.end_headers()
            for labels in ('engine="0",model="a"', 'model="b"'):
                self.wfile.write(f"tokens_total{{{labels}}} {value}\n".encode())

    with http.server.HTTPServer(("127.0.0.1", 0), Metrics) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        report = measure(start_daemon(), tmp_path, "run", "--counter", f"127.0.0.1:{server.server_port}",
                         "--metric", 'tokens_total{model="a"}', "--",
                         "sh", "-c", f"until [ -e {tmp_path}/done ]; do sleep 0.1; done")
        server.shutdown()
    assert report["work"] == 45 and report["measured"]["line"].endswith('model="a"} 15')
