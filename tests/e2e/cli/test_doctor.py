"""gpuwatt doctor, on boxes made of files and stand-in libraries."""
import grp
import json
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest

from harness import BIN, Sysfs, wait_for
from harness.stand_ins import StandIns, hip_library, real_hip_libraries

WSL_KERNEL = "6.6.87.2-microsoft-standard-WSL2"


class Box:
    def __init__(self, folder):
        self.root, self.program = folder / "root", BIN / "gpuwatt"
        self.sysfs = Sysfs(self.root / "sys")
        self.stand_ins = StandIns(folder, "dxcore", "amdsmi", "rocdxg_without_smi", "nvml").set({"nvml.gpus": 0})
        self.write({"proc/sys/kernel/osrelease": "6.14.0-1015-oem"})

    def write(self, files):
        for name, content in files.items():
            (self.root / name).parent.mkdir(parents=True, exist_ok=True)
            (self.root / name).write_text(content)
        return self

    def with_card(self, model="r9700", target=120001):
        card = self.sysfs.add(model)
        node = f"sys/class/kfd/kfd/topology/nodes/{len(self.sysfs.cards)}"
        self.write({"dev/kfd": "", "dev/dri/renderD128": "", f"{node}/gpu_id": "7", f"{node}/properties": (
            f"simd_count 128\nsimd_per_cu 2\ngfx_target_version {target}\ndomain 0\n"
            f"location_id {int(card.id[5:7], 16) << 8}\n")})
        return self

    def under_wsl(self):
        return self.write({"dev/dxg": "", "proc/sys/kernel/osrelease": WSL_KERNEL, "run/systemd/container": "wsl"})

    def with_python(self, version, *wheels, hip=None, cuda=None):
        self.packages = "venv/lib/python3.12/site-packages"
        self.write({f"{self.packages}/{wheel}.dist-info/METADATA": "" for wheel in (f"torch-{version}", *wheels)})
        return self.write({"venv/pyvenv.cfg": "", "venv/bin/python": "", f"{self.packages}/torch/version.py": (
            f"__version__ = {version!r}\ncuda: Optional[str] = {cuda!r}\nhip: Optional[str] = {hip!r}\n")})

    def run(self, *arguments, hip=None, socket=None, env=(), **options):
        command = [self.program, "doctor", "--root", self.root, "--socket", socket or self.root / "none",
                   "--hip-library", hip or hip_library(), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=120,
                              env={**self.stand_ins.env, **dict(env)}, **options)

    def examine(self, *arguments, **options):
        """The findings by code, the last of each."""
        if (self.root / "venv").exists():
            arguments += ("--python", self.root / "venv/bin/python")
        result = self.run("--json", *arguments, **options)
        findings = json.loads(result.stdout)["findings"]
        assert result.returncode == any(finding["level"] == "problem" for finding in findings)
        assert all(bool(finding["fix"]) == (finding["level"] != "ok") for finding in findings)
        return {finding["code"]: finding for finding in findings}


@pytest.fixture
def box(tmp_path):
    return Box(tmp_path)


def says(finding, level, *phrases):
    assert finding["level"] == level, finding
    for phrase in phrases:
        assert phrase in f"{finding['text']} {finding['fix']}"


def test_a_healthy_box_has_no_problem_and_nothing_is_written(box, start_daemon):
    card = box.with_card().sysfs.cards[0]
    written_at = card.written_at
    findings = box.examine(socket=start_daemon(sysfs_root=box.sysfs.root).socket)
    says(findings["native"], "ok", "6.14.0-1015-oem")
    says(findings["card"], "ok", "0000:03:00.0", "gfx1201", "cap 300 W (210 to 300)")
    says(findings["hip"], "ok", "HIP 7.2.26015", str(hip_library()))
    assert [findings[code]["level"] for code in ("kfd", "dri", "variables", "daemon")] == ["ok"] * 4
    assert card.written_at == written_at


def test_the_report_for_people_puts_the_fix_under_the_finding(box):
    result = box.run()
    assert result.returncode == 1 and "\nCards\n" in result.stdout and result.stdout.endswith("1 problem, 1 warning.\n")
    assert "  problem  No AMD or NVIDIA GPU was found\n           Fix: " in result.stdout


@pytest.mark.parametrize("driver, files, level, fix", [
    ("", {}, "problem", "modprobe amdgpu"),
    ("", {"proc/cmdline": "ro nomodeset quiet"}, "problem", "Remove `nomodeset`"),
    ("", {"etc/modprobe.d/old.conf": "# x\nblacklist amdgpu\n"}, "problem", "old.conf"),
    ("", {"sys/module/amdgpu/refcnt": "0"}, "problem", "linux-firmware"),
    ("radeon", {}, "problem", "amdgpu.cik_support=1"),
    ("vfio-pci", {}, "note", "virtual machine"),
])
def test_why_a_card_is_missing(box, driver, files, level, fix):
    device = "sys/bus/pci/devices/0000:0a:00.0"
    box.write({f"{device}/class": "0x030000", **files,
               f"{device}/uevent": f"DRIVER={driver}\nPCI_ID=1002:7551\nPCI_SLOT_NAME=0000:0a:00.0\n"})
    says(box.examine()["card_missing"], level, "0000:0a:00.0", fix)


@pytest.mark.parametrize("model, why", [("rx7600s", "95 W"), ("phoenix", "processor's power")])
def test_why_a_card_cannot_be_capped(box, model, why):
    says(box.with_card(model).examine()["not_cappable"], "note", why)


def test_an_nvidia_card_and_a_driver_mismatch(box):
    box.stand_ins.set({"nvml.gpus": 1})
    findings = box.examine()
    says(findings["not_cappable"], "note", "nvidia_caps", "CAP_SYS_ADMIN")
    assert "kfd" not in findings and "hip" not in findings
    box.stand_ins.set(nvmlInit_v2=18)
    says(box.examine()["nvml"], "warning", "version mismatch", "reboot")


@pytest.mark.parametrize("function, fault, cause", [
    ("nvmlInit_v2", "abort", "crashed (Aborted)"), ("nvmlDeviceGetPowerUsage", "crash", "crashed (Segmentation")])
def test_it_outlives_a_crash_in_nvml(box, function, fault, cause):
    box.with_card().stand_ins.set({"nvml.gpus": 1, function: fault})
    findings = box.examine()
    says(findings["nvml"], "problem", "libnvidia-ml " + cause)
    says(findings["card"], "ok", "R9700")


@pytest.mark.parametrize("kernel, level", [("6.8.0-51-generic", "problem"), ("6.14.0-1015-oem", "ok"), ("7.0", "ok")])
def test_the_ryzen_kernel_floor(box, kernel, level):
    findings = box.with_card("phoenix", 110501).with_card().write({"proc/sys/kernel/osrelease": kernel}).examine()
    says(findings["ryzen_kernel"], level, "6.14")
    says(findings["integrated_first"], "warning", "HIP_VISIBLE_DEVICES=1")


def test_a_container_without_the_devices(box):
    shutil.rmtree(box.with_card().write({".dockerenv": ""}).root / "dev")
    findings = box.examine()
    says(findings["container"], "ok", "container on native Linux")
    for code in ("kfd", "dri"):
        says(findings[code], "problem", "--device /dev/kfd --device /dev/dri")


@pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to run as another user")
def test_a_user_outside_the_group_is_told_to_join_it(start_daemon):
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        box = Box(Path(folder)).with_card()
        box.program = shutil.copy(box.program, folder)
        os.chown(box.root / "dev/kfd", 0, grp.getgrnam("video").gr_gid)
        (box.root / "dev/kfd").chmod(0o660)
        nobody = {"user": "nobody", "group": 65534, "extra_groups": []}
        findings = box.examine(**nobody)
        assert "not_cappable" not in box.examine(socket=start_daemon(box.sysfs.root).socket, **nobody)
        assert "not_cappable" in box.examine(socket=start_daemon(demo=True).socket, **nobody)
    says(findings["kfd"], "problem", "sudo usermod -aG video nobody")
    says(findings["dri"], "problem", "udev rule")
    says(findings["groups"], "note", "video")
    says(findings["not_cappable"], "note", "runs as root")


def test_wsl_as_it_comes(box):
    findings = box.under_wsl().examine()
    says(findings["wsl"], "ok", WSL_KERNEL)
    says(findings["wsl_systemd"], "warning", "systemd=true")
    says(findings["wsl_idle_shutdown"], "warning", "instanceIdleTimeout=-1")
    says(findings["card"], "ok", "gfx1201")
    says(findings["not_cappable"], "note", "Adrenalin")
    says(findings["dxg_detection"], "warning", "export HSA_ENABLE_DXG_DETECTION=1")
    assert "kfd" not in findings and "container" not in findings


def test_wsl_once_it_is_set_up(box):
    box.under_wsl().write({"run/systemd/system/x": "",
                           "mnt/c/Users/me/.wslconfig": "\ufeff[general]\r\ninstanceIdleTimeout = -1 # stay\r\n"})
    findings = box.examine(env={"HSA_ENABLE_DXG_DETECTION": "1"})
    codes = ("wsl_systemd", "wsl_idle_shutdown", "dxg", "dxcore", "hip", "rocdxg", "variables")
    assert {findings[code]["level"] for code in codes} == {"ok"}


@pytest.mark.parametrize("fault", ["101", "abort"])
def test_adrenalin_and_rocm_do_not_match(box, fault):
    box.under_wsl().stand_ins.set({"hipInit": fault, "hipInit.prints": "No WDDM adapters found.", "amdsmi_init": 1})
    findings = box.examine()
    says(findings["hip_driver_mismatch"], "problem", "printed: No WDDM adapters found.", "do not match", "hsa_init")
    says(findings["rocdxg"], "note", "No watts", "rocdxg-amd-smi-lib")


def test_wsl_without_a_gpu(box):
    box.write({"proc/sys/kernel/osrelease": WSL_KERNEL}).stand_ins.set(gpus=0)
    findings = box.examine()
    says(findings["dxg"], "problem", "wsl --update")
    says(findings["dxcore"], "problem", "no AMD GPU", "Adrenalin")
    says(box.write({"proc/sys/kernel/osrelease": "4.4.0-19041-Microsoft"}).examine()["wsl1"], "problem", "set-version")


@pytest.mark.parametrize("library", real_hip_libraries())
def test_a_real_runtime_that_cannot_reach_the_card(box, library):
    says(box.with_card().examine(hip=library)["hip_no_gpu"], "problem", "hipErrorNoDevice", "hsa_init", "/dev/kfd")


@pytest.mark.parametrize("env, code, level", [
    ({"PYTORCH_TUNABLEOP_ENABLED": "1"}, "tunableop", "warning"),
    ({"PYTORCH_TUNABLEOP_ENABLED": "1", "PYTORCH_TUNABLEOP_TUNING": "0"}, "variables", "ok"),
    ({"TORCH_BLAS_PREFER_HIPBLASLT": "1"}, "hipblaslt", "warning"),
    ({"TORCH_BLAS_PREFER_HIPBLASLT": "0", "HSA_OVERRIDE_GFX_VERSION": "12.0.1"}, "variables", "ok"),
    ({"HSA_OVERRIDE_GFX_VERSION": "11.0.0"}, "gfx_override", "problem"),
    ({"CUDA_VISIBLE_DEVICES": ""}, "visible_devices", "warning"),
    ({"HIP_VISIBLE_DEVICES": "0"}, "visible_devices", "note"),
])
def test_variables(box, env, code, level):
    says(box.with_card().examine(env=env)[code], level)


def test_the_shim_on_the_path(box, tmp_path):
    (tmp_path / "nvidia-smi").symlink_to(BIN / "gpuwatt")
    says(box.examine(env={"PATH": str(tmp_path)})["shim_on_path"], "note", "CUDA")


@pytest.mark.parametrize("version, cuda, code", [("2.9.1+cpu", None, "torch_cpu"), ("2.9.1", "12.8", "torch_cuda")])
def test_a_torch_that_cannot_use_the_card(box, version, cuda, code):
    says(box.with_card().with_python(version, cuda=cuda).examine()[code], "problem", version, "--index-url")


@pytest.mark.parametrize("wheel, level, words", [
    ("torchvision-0.24.0+rocm7.2.0.gitb919bd0c", "ok", "all for ROCm 7.2"),
    ("torchvision-0.21.0+rocm6.4", "problem", "ROCm 6.4 (torchvision 0.21.0+rocm6.4)"),
    ("rocm_sdk_core-7.10.0", "problem", "ROCm 7.10 (rocm_sdk_core 7.10.0)"),
    ("torchaudio-2.9.1", "problem", "CUDA (torchaudio 2.9.1+cu128)"),
])
def test_wheels_from_different_releases(box, wheel, level, words):
    box.with_card().with_python("2.9.1+rocm7.2.0.lw", wheel, "numpy-2.3.0", hip="7.2.26015")
    box.write({f"{box.packages}/torchaudio/version.py": "__version__ = '2.9.1+cu128'\n"})
    says(box.examine()["wheels"], level, words)


def test_a_bundled_runtime_matters_only_under_wsl_and_only_if_native(box):
    box.with_card().with_python("2.6.0+rocm6.2", hip="6.2.41133")
    bundled = f"{box.packages}/torch/lib/libhsa-runtime64.so"
    box.write({bundled: "/dev/kfd", f"{box.packages}/torch/lib/rocblas/library/Kernels.so-000-gfx1100.hsaco": ""})
    (box.root / box.packages / "torch/lib/libamdhip64.so").symlink_to(hip_library())
    findings = box.examine()
    assert "bundled_hsa" not in findings
    says(findings["torch_target"], "warning", "gfx1201")
    says(findings["hip"], "ok", "torch/lib/libamdhip64.so")

    says(box.under_wsl().examine()["bundled_hsa"], "problem", f"rm {box.root}/{bundled}*")
    assert "bundled_hsa" not in box.write({bundled: "\0librocdxg.so\0"}).examine()


def test_bad_input(box, tmp_path):
    for arguments, words in [(["--python", tmp_path / "nope"], "does not exist"),
                             (["--python", tmp_path], "has no site-packages"),
                             (["--sysfs-root", tmp_path / "nope"], "No such file")]:
        result = box.run(*arguments)
        assert result.returncode == 2 and words in result.stderr


def test_a_hip_that_leaves_out_an_earlier_card_is_reported(box):
    box.with_card().with_card()
    assert "hip_numbers" not in box.examine()
    box.stand_ins.set({"hip.bus": int(box.sysfs.cards[1].id[5:7], 16)})
    says(box.examine()["hip_numbers"], "warning", "as 0, but the driver as 1", "ROCR_VISIBLE_DEVICES")


@pytest.mark.parametrize("model, mhz", [("rx7900xtx+overdrive", 1885), ("r9700+clocks", 2350)])
def test_a_clock_limit_that_a_crash_left_is_reported(start_driver, start_daemon, model, mhz):
    def findings():
        report = json.loads(daemon.cli("doctor", "--json", "--sysfs-root", driver.root).stdout)
        return {finding["code"]: finding for finding in report["findings"]}

    driver = start_driver(model)
    driver.cards[0].set("load", 100)
    daemon = start_daemon(driver.root, clock_limits="all")
    daemon.put("/gpus/0/clock-limit", {"mhz": mhz}).expect(200)
    says(findings()["clock_limited"], "ok", f"{mhz} MHz")
    daemon.kill()
    assert f"{mhz} MHz" in str(findings())
    del daemon.flags["clock_limits"]
    daemon.start()
    wait_for(lambda: daemon.get("/gpus/0/clock-limit")["warning"])
    found = findings()
    says(found["clock_limited"], "warning", "clock_limits")
    assert "clock_limit" not in found
