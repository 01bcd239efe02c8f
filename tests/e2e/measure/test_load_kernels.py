"""Which kernels the generator runs, and what happens when a vendor's library fails. rocBLAS is a stand-in."""
import json
import os
import shutil
import signal
from pathlib import Path

import pytest

from harness import BUILD, wait_for
from harness.measuring import card_fixture, spawn_fixture  # noqa: F401
from harness.stand_ins import StandIns

SHIPPED = ("gfx900", "gfx906", "gfx908", "gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1101", "gfx1200", "gfx1201")


def install_hip(folder):
    folder.mkdir(parents=True)
    return shutil.copy(BUILD / "tests/hip_on_cpu/libamdhip64.so", folder)


def install_rocblas(folder, name="librocblas.so"):
    (folder / "rocblas/library").mkdir(parents=True)
    for architecture in SHIPPED:
        (folder / f"rocblas/library/TensileLibrary_lazy_{architecture}.dat").touch()
    return str(shutil.copy(BUILD / "tests/rocblas_on_cpu/librocblas.so", folder / name))


@pytest.fixture
def torch_lib(tmp_path, monkeypatch):
    """The active environment has a PyTorch wheel with ROCm inside."""
    folder = tmp_path / "venv/lib/python3.12/site-packages/torch/lib"
    install_hip(folder)
    install_rocblas(folder)
    monkeypatch.setenv("VIRTUAL_ENV", str(tmp_path / "venv"))
    monkeypatch.delenv("CONDA_PREFIX", raising=False)
    return folder


@pytest.fixture
def load(start_daemon, card, torch_lib, monkeypatch):
    """The card has no WMMA unless a test says so, since emulating that is slow."""
    monkeypatch.setenv("HIP_ON_CPU_DEVICES", f"{card.id}=gfx942")
    daemon = start_daemon()

    def run(*options, status=0, workload="matrix", duration="300ms", **variables):
        environment = {**os.environ, **{key.upper(): str(value) for key, value in variables.items()}}
        result = daemon.cli("load", "--json", "--workload", workload, "--warmup", "0s", "--duration", duration,
                            *options, env=environment)
        assert result.returncode == status, result.stderr
        report = json.loads(result.stdout)
        return result.stderr if "detail" in report else report

    return run


def kernels_of(report):
    return report["kernels"], report["matrix_kernel"]


def test_the_wheels_rocblas_runs_unless_others_are_asked_for(load, torch_lib):
    report = load()
    assert kernels_of(report) == ("vendor", "rocblas") and "BLAS" not in str(report["notes"])
    assert report["blas_library"] == str(torch_lib / "librocblas.so") and report["rounds_checked"] >= 2
    assert kernels_of(load("--kernels", "builtin")) == ("builtin", "portable")
    assert kernels_of(load("--portable")) == ("builtin", "portable")
    assert kernels_of(load(workload="memory")) == ("builtin", None)
    assert "not both" in load("--portable", "--kernels", "vendor", status=2)


def test_finds_rocblas_in_the_pip_sdk(load, tmp_path):
    packages = tmp_path / "sdk/lib/python3.12/site-packages"
    install_hip(packages / "_rocm_sdk_core/lib")
    library = install_rocblas(packages / "_rocm_sdk_libraries_gfx120X_all/lib", "librocblas.so.5")
    assert load("--python", tmp_path / "sdk")["blas_library"] == library


def test_a_box_of_many_partitions_is_listed_whole(load, card):
    others = "".join(f"0001:{bus:02x}:00.0=gfx942," for bus in range(63))
    assert load(hip_on_cpu_devices=f"{others}{card.id}=gfx942")["passed"]


def test_a_card_without_a_kernel_file_aborts_only_the_child(load, card):
    report = load(hip_on_cpu_devices=f"{card.id}=gfx1032")
    assert kernels_of(report) == ("builtin", "portable")
    note = report["notes"][0]
    assert note.startswith("rocBLAS failed") and "SIGABRT" in note and "for GPU arch : gfx1032" in note


@pytest.mark.parametrize("fault, cause", [("wrong", "the CPU makes it"), ("atomics", "differs from what the same")])
def test_a_rocblas_that_fails_its_check_gives_way_unless_it_was_asked_for(load, fault, cause):
    report = load(rocblas_on_cpu_fault=fault)
    assert kernels_of(report) == ("builtin", "portable") and cause in report["notes"][0]
    report = load("--kernels", "vendor", rocblas_on_cpu_fault=fault, status=1)
    assert report["throughput"] is None and cause in report["failures"][0]


def test_on_rdna4_products_whose_last_bits_vary_are_no_fault(load, card):
    report = load(hip_on_cpu_devices=f"{card.id}=gfx1201")
    assert report["passed"] and report["matrix_kernel"] == "rocblas" and "checked by samples" in report["notes"][-1]
    report = load("--kernels", "vendor", hip_on_cpu_devices=f"{card.id}=gfx1201", rocblas_on_cpu_fault="wrong",
                  status=1)
    assert "the CPU makes it" in report["failures"][0]


def test_a_rocblas_that_hangs_gives_way(load):
    report = load("--kernel-timeout", "5s", rocblas_on_cpu_fault="hang")
    assert kernels_of(report) == ("builtin", "portable") and "finished nothing for 5s" in report["notes"][0]


@pytest.mark.parametrize("fault, cause", [("late-crash", "SIGSEGV"), ("late-hang", "look hung")])
def test_a_failure_under_load_gives_no_score_and_ends_the_lease(load, card, fault, cause):
    report = load("--cap", "250", "--kernel-timeout", "5s", duration="1m", rocblas_on_cpu_fault=fault, status=1)
    assert report["throughput"] is None and kernels_of(report) == ("vendor", "rocblas")
    assert cause in report["failures"][0] and "--kernels builtin" in report["failures"][0]
    wait_for(lambda: card.cap == 300, timeout=5)


def test_a_missing_rocblas_is_noted(load, torch_lib):
    (torch_lib / "librocblas.so").unlink()
    assert load()["notes"][0].startswith("rocBLAS is missing")
    assert "found no librocblas" in load("--kernels", "vendor", status=1)["failures"][0]


def test_an_abort_in_the_compiler_or_the_runtime_is_reported(load, card):
    report = load("--kernels", "builtin", hip_on_cpu_devices=f"{card.id}=gfx1201", hip_on_cpu_fault="compiler-abort")
    assert report["matrix_kernel"] == "portable" and "LLVM ERROR: Cannot select" in report["notes"][0]
    assert "SIGSEGV" in load(hip_on_cpu_fault="start-crash", status=1)


def test_a_baseline_is_compared_only_with_the_kernels_that_made_it(load, card, tmp_path):
    def baseline(report):
        path = tmp_path / "baseline.json"
        path.write_text(json.dumps({**report, "throughput_per_watt": report["throughput_per_watt"] / 1000}))
        return "--baseline", path

    vendor, builtin = load(), load("--kernels", "builtin")
    released = {key: value for key, value in builtin.items() if key not in ("kernels", "blas_library")}
    report = load(*baseline(released))
    assert kernels_of(report) == ("builtin", "portable") and report["baseline_change"] > 0
    assert "builtin kernel 'portable'" in load(*baseline(released), "--kernels", "vendor", status=2)
    assert load(*baseline(released), hip_on_cpu_devices=f"{card.id}=gfx1201")["matrix_kernel"] == "portable"
    report = load(*baseline({**released, "matrix_kernel": "wmma-rdna4"}), status=1)
    assert "cannot be compared with 'portable'" in report["failures"][0] and "baseline_change" not in report
    assert load(*baseline(vendor))["kernels"] == "vendor"
    assert load(*baseline(vendor), rocblas_on_cpu_fault="wrong", status=1)["throughput"] is None


def test_builtin_kernels_go_to_the_newest_hiprtc_unless_one_is_named(load, torch_lib, tmp_path):
    system = tmp_path / "rocm/lib/libamdhip64.so.7"
    Path(install_hip(system.parent)).rename(system)
    wheel = str(torch_lib / "libamdhip64.so")
    assert load("--kernels", "builtin", rocm_path=tmp_path / "rocm")["compiler_library"] == str(system)
    assert load(rocm_path=tmp_path / "rocm")["runtime_library"] == wheel
    named = load("--kernels", "builtin", "--python", tmp_path / "venv", rocm_path=tmp_path / "rocm")
    assert named["compiler_library"] == wheel


@pytest.mark.skipif("GPUWATT_TEST_ROCM" not in os.environ, reason="GPUWATT_TEST_ROCM is not set")
def test_a_wheels_real_hiprtc_finds_its_comgr(load, torch_lib, card):
    """A wheel names its libraries without versions, and hipRTC asks for libamd_comgr.so.2."""
    for library in Path(os.environ["GPUWATT_TEST_ROCM"], "lib").glob("*.so*"):
        if not library.name.startswith(("libamdhip64", "libamd_comgr.so.", "libhiprtc.so.")):
            (torch_lib / library.name).symlink_to(library.resolve())
    report = load(workload="memory", hip_on_cpu_devices=f"{card.id}=gfx1201", asan_options="verify_asan_link_order=0")
    assert report["compiler_library"] == str(torch_lib / "libhiprtc.so")


def test_the_load_pauses_and_dies_with_the_command(start_daemon, card, torch_lib, spawn):
    def state(pid):
        try:
            return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0]
        except (FileNotFoundError, ProcessLookupError):
            return "Z"

    daemon = start_daemon()
    process = spawn(daemon.cli_command("load", "--workload", "memory", "--duration", "10m"))
    wait_for(lambda: any(job["work"] for job in daemon.get("/jobs")["jobs"]))
    [child] = (pid for task in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in task.read_text().split())
    process.send_signal(signal.SIGSTOP)
    wait_for(lambda: state(child) == "S")
    process.kill()
    wait_for(lambda: state(child) == "Z")


@pytest.mark.parametrize("command, function", [(("load",), "nvmlInit_v2"),
                                               (("run", "--", "true"), "nvmlDeviceGetPowerUsage")])
def test_without_a_daemon_a_crash_in_nvml_is_explained(make_daemon, tmp_path, command, function):
    stand_ins = StandIns(tmp_path, "nvml").set({"nvml.gpus": 1, function: "abort"})
    result = make_daemon().cli(*command, env={**os.environ, **stand_ins.env})
    assert result.returncode == 255 and "crashed while reading through libnvidia-ml" in result.stderr
