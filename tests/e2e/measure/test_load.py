"""gpuwatt load, with the real kernels on a HIP runtime that the CPU emulates."""
import json
import os
import signal
import subprocess

import pytest

from harness import BIN, BUILD, wait_for
from harness.measuring import card_fixture, report_of, spawn_fixture  # noqa: F401
from harness.stand_ins import StandIns, real_hip_libraries

HIP = BUILD / "tests/hip_on_cpu/libamdhip64.so"
BRIEF = ("--warmup", "0s", "--duration", "500ms")


@pytest.fixture(autouse=True)
def no_python_environment(monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):
        monkeypatch.delenv(name, raising=False)


def load(daemon, *options, workload="memory", **hip):
    environment = {**os.environ, **{f"HIP_ON_CPU_{key.upper()}": value for key, value in hip.items()}}
    return daemon.cli("load", "--hip-library", HIP, "--workload", workload, *BRIEF, *options, env=environment)


def test_scores_the_card_at_the_daemons_address_and_saves_the_job(start_daemon, card):
    daemon = start_daemon()
    report = report_of(load(daemon, "--json", workload="matrix", devices=f"0000:c3:00.0=gfx1032,{card.id}=gfx1100"))
    assert (report["architecture"], report["matrix_kernel"], report["unit"]) == ("gfx1100", "wmma-rdna3", "TFLOP")
    assert report["power_watts"] == pytest.approx(250, rel=0.03)
    assert report["throughput_per_watt"] == pytest.approx(report["throughput"] / report["power_watts"])
    saved = daemon.get(f"/jobs/{report['job_id']}")
    assert (saved["kind"], saved["state"], saved["throughput"]) == ("load", "finished", report["throughput"])


def test_a_card_that_the_runtime_does_not_see_is_not_swapped_for_another(start_daemon, card):
    result = load(start_daemon(), devices="0000:c3:00.0=gfx1201")
    assert result.returncode == 5 and card.id in result.stderr


def test_failing_matrix_units_give_way_and_the_report_says_so(start_daemon, card):
    result = load(start_daemon(), workload="matrix", fault="units")
    assert result.returncode == 0, result.stderr
    assert "gfx1201, portable" in result.stdout and "The wmma-rdna4 kernel failed" in result.stdout


def test_a_wrong_result_under_load_is_an_error_and_never_a_score(start_daemon, card):
    daemon = start_daemon()
    result = load(daemon, "--json", fault="bit")
    report = report_of(result, 1)
    assert report["throughput"] is None and report["throughput_per_watt"] is None
    assert "wrong result" in report["failures"][0] and "wrong result" in result.stderr
    saved = daemon.get("/jobs")["jobs"][0]
    assert (saved["state"], saved["throughput"]) == ("failed", None)


def test_fails_on_power_over_the_cap(start_daemon, card):
    report = report_of(load(start_daemon(), "--json", "--cap", "210"), 1)
    assert "over its cap of 210 W" in report["failures"][0]
    wait_for(lambda: card.cap == 300)


def test_fails_under_a_minimum_or_a_baseline(start_daemon, card, tmp_path):
    daemon, baseline = start_daemon(), tmp_path / "baseline.json"
    report = report_of(load(daemon, "--json", "--min-per-watt", "1e-12"))
    assert "under the minimum" in load(daemon, "--min-per-watt", "1e6").stdout
    for factor, status in ((1e-3, 0), (1e3, 1)):
        baseline.write_text(json.dumps({**report, "throughput_per_watt": report["throughput_per_watt"] * factor}))
        assert load(daemon, "--baseline", baseline).returncode == status
    refused = load(daemon, "--baseline", baseline, workload="matrix")
    assert refused.returncode == 2 and "'memory'" in refused.stderr


def test_finds_the_runtime_inside_a_wheel(start_daemon, card, tmp_path):
    folder = tmp_path / "venv/lib/python3.12/site-packages/torch/lib"
    folder.mkdir(parents=True)
    (folder / "libamdhip64.so").write_bytes(HIP.read_bytes())
    (tmp_path / "venv/bin").mkdir()
    (tmp_path / "venv/bin/python").touch(0o755)
    daemon = start_daemon()
    for options, environment in [((), {"VIRTUAL_ENV": str(tmp_path / "venv")}),
                                 (("--python", "python"), {"PATH": str(tmp_path / "venv/bin")})]:
        result = daemon.cli("load", "--json", "--workload", "memory", *BRIEF, *options,
                            env={**os.environ, **environment})
        assert report_of(result)["compiler_library"] == str(folder / "libamdhip64.so")
    assert daemon.cli("load", "--python", tmp_path / "missing").returncode == 2


@pytest.mark.parametrize("library", real_hip_libraries())
def test_a_real_runtime_binds_and_says_that_it_has_no_gpu(start_daemon, card, tmp_path, library):
    """conda's loads only once its process is started with the libstdc++ beside it."""
    result = start_daemon().cli("load", "--hip-library", library, env=StandIns(tmp_path).env)
    assert result.returncode == 5 and "sees no GPU (cannot start it: hipError" in result.stderr


def test_runs_without_a_daemon(make_daemon, sysfs):
    absent = make_daemon()
    report = report_of(load(absent, "--json", "--sysfs-root", sysfs.root))
    assert report["throughput"] > 0 and report["power_watts"] is None and report["job_id"] is None
    sysfs.add().set_load(99, 280)
    report = report_of(load(absent, "--json", "--sysfs-root", sysfs.root))
    assert report["power_watts"] == pytest.approx(280, rel=0.03)
    assert "Not saved under /jobs: no daemon is running" in report["notes"]


def test_runs_without_the_token(start_daemon, card):
    command = [BIN / "gpuwatt", "--host", start_daemon().url, "load", "--json", "--workload", "memory", *BRIEF]
    report = report_of(subprocess.run([*command, "--hip-library", HIP], capture_output=True, text=True))
    assert report["passed"] and report["notes"][-1].startswith("Not saved under /jobs")


def test_a_hung_gpu_does_not_keep_ctrl_c_from_working(start_daemon, card, spawn):
    daemon = start_daemon()
    process = spawn(daemon.cli_command("load", "--hip-library", HIP, "--workload", "memory", "--cap", "250"),
                    env={**os.environ, "HIP_ON_CPU_FAULT": "hang"})
    wait_for(lambda: daemon.get("/jobs")["jobs"])
    process.send_signal(signal.SIGTERM)
    assert process.wait(30) == -signal.SIGTERM
    wait_for(lambda: card.cap == 300)


def test_the_demo_needs_no_gpu_and_is_labelled(start_daemon):
    result = start_daemon(demo=True).cli("load", *BRIEF)
    assert result.returncode == 0 and "SIMULATED" in result.stdout and "No kernel ran" in result.stdout
