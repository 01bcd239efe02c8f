"""NVIDIA cards, with a stand-in for NVML. tests/manual/compare_nvidia.py checks the readings on a real card."""
import os
import pwd

import pytest

from harness import holds_for_samples, wait_for
from harness.holders import NOBODY, Holders
from harness.stand_ins import StandIns

MIB = 1 << 20
SETTER = "nvmlDeviceSetPowerManagementLimit"


@pytest.fixture
def nvidia(tmp_path, start_daemon):
    def start(script=(), library="nvml", sampled=True, **options):
        stand_ins = StandIns(tmp_path, library).set(script)
        daemon = start_daemon(env=stand_ins.env, **{"collectors": "nvml", "dev_root": tmp_path, **options})
        if sampled:
            wait_for(lambda: [gpu for gpu in daemon.get("/gpus")["gpus"] if gpu["sample"]["core_clock_mhz"]
                              and gpu["vendor"] == "nvidia"], "a sample")
        return daemon, stand_ins
    return start


def test_every_field_reaches_the_api(nvidia):
    daemon, _ = nvidia({"processes": 1, "pid": os.getpid()})
    gpu = wait_for(lambda: (gpu := daemon.gpu())["processes"] and gpu, "the process")
    assert {key: gpu[key] for key in ("id", "model", "vendor", "collector", "architecture", "critical_celsius")} == {
        "id": "0000:41:00.0", "model": "10de:2704", "vendor": "nvidia", "collector": "nvml", "architecture": "sm_89",
        "critical_celsius": {"edge": 94, "junction": None, "memory": 105}}
    assert {key: value for key, value in gpu["sample"].items() if key not in ("time", "energy_joules")} == {
        "busy_percent": 88, "memory_busy_percent": 41, "power_watts": 251.375, "core_clock_mhz": 2730,
        "temperature_celsius": {"edge": 64, "junction": None, "memory": 72}, "memory_clock_mhz": 11201,
        "fan_rpm": 1480, "fan_percent": 45, "voltage_volts": None, "vram_used_bytes": 1000 * MIB,
        "vram_total_bytes": 16376 * MIB, "vram_reserved_bytes": 376 * MIB, "throttled_by": ["power"],
        "gtt_used_bytes": None, "gtt_total_bytes": None,
        "pcie_link_lanes": 16, "pcie_link_gigatransfers": 16}
    assert [gpu["power_cap"][key] for key in ("watts", "min_watts", "max_watts", "default_watts")] == [
        320, 150, 352, 320]
    [process] = gpu["processes"]
    assert (process["pid"], process["user"], process["vram_bytes"]) == (
        os.getpid(), pwd.getpwuid(os.getuid()).pw_name, 900 * MIB)


def test_the_drivers_samples_say_who_works_and_late_ones_are_not_believed(nvidia, tmp_path):
    holders = Holders(tmp_path / "holders")
    holders.describe(101, NOBODY, ["python3", "serve.py"])
    holders.describe(102, NOBODY, ["python3", "train.py"])
    daemon, stand_ins = nvidia({"processes": 2, "pid": 101, "sm_percent_1": 88}, proc_root=holders.root)

    def working():
        return [process["working"] for process in daemon.gpu()["processes"]]
    wait_for(lambda: working() == [False, True])
    stand_ins.set(sm_percent_0=88, sm_percent_1=0)
    wait_for(lambda: working() == [True, False])
    stand_ins.set(sample_age_ms=60_000)
    wait_for(lambda: working() == [None, None])


def test_under_wsl_the_holders_are_those_of_dxg(nvidia, tmp_path):
    (tmp_path / "dxg").touch()
    with open(tmp_path / "dxg"):
        daemon, _ = nvidia({"processes": 1, "pid": 1}, proc_root="/proc")
        gpu = wait_for(lambda: (gpu := daemon.gpu())["processes"] and gpu, "the process")
    assert [process["pid"] for process in gpu["processes"]] == [os.getpid()]
    assert gpu["unseen_why"]["code"] == "windows_programs_unseen"


def test_energy_follows_the_cards_counter(nvidia):
    daemon, stand_ins = nvidia({"nvmlDeviceGetPowerUsage": 3})
    for joules in range(100, 1000, 100):  # The counter must keep moving to be believed.
        stand_ins.set(millijoules=9_000_000_500 + 1000 * joules)
        holds_for_samples(daemon, lambda: daemon.metric("power_watts") is None, count=2)
    assert daemon.metric("energy_joules_total") in range(100, 1000, 100)


@pytest.mark.parametrize("reasons, names", [(0x103, []), (0x48, ["thermal"]), (0x88, ["power"]), (0x8, ["other"])])
def test_throttle_reasons(nvidia, reasons, names):
    assert nvidia({"reasons": reasons})[0].gpu()["sample"]["throttled_by"] == names


def test_an_old_driver_and_missing_sensors_give_nulls(nvidia):
    daemon, _ = nvidia({"nvmlDeviceGetFanSpeed": 3, "nvmlDeviceGetUtilizationRates": 3, "memory_celsius": 0,
                        "processes": 70, "pid": 4_100_000, "process_bytes": -1}, library="nvml_old")
    gpu = wait_for(lambda: (gpu := daemon.gpu())["processes"] and gpu, "the processes")
    assert {gpu["sample"][key] for key in ("fan_rpm", "fan_percent", "busy_percent", "vram_reserved_bytes")} == {None}
    assert gpu["sample"]["vram_used_bytes"] == 1376 * MIB and gpu["sensors"] == ["edge"]
    assert [process["vram_bytes"] for process in gpu["processes"]] == [None] * 70


@pytest.mark.parametrize("options, code, words", [
    ({}, "not_supported", "nvidia_caps = true"),
    ({"config": "nvidia_caps = true", "read_only": True}, "read_only", "read-only")])
def test_caps_are_off_unless_configured(nvidia, options, code, words):
    daemon, stand_ins = nvidia(**options)
    assert words in daemon.set_cap(200).expect(409, code)["detail"]
    daemon.put("/policies/low", {"type": "cap", "watts": 200})
    holds_for_samples(daemon, lambda: SETTER not in stand_ins.calls)


def test_a_cap_is_set_checked_enforced_and_given_back(nvidia):
    daemon, stand_ins = nvidia({"least_limit": 112_500}, config="nvidia_caps = true")
    assert daemon.set_cap(112).expect(422, "out_of_range")["min_watts"] == 113
    assert SETTER not in stand_ins.calls
    assert daemon.set_cap(200).expect(200)["watts"] == 200

    stand_ins.set()  # As a reload of the driver would, this drops the limit.
    wait_for(lambda: stand_ins.calls.count(SETTER) == 2 and daemon.cap()["watts"] == 200, "the cap to return")
    daemon.delete("/gpus/0/power-cap").expect(200)
    wait_for(lambda: daemon.cap()["watts"] == 320, "the original")


def test_a_refusal_by_the_driver_says_what_it_wants(nvidia):
    daemon, _ = nvidia({SETTER: 4}, config="nvidia_caps = true")
    assert "CAP_SYS_ADMIN" in daemon.set_cap(200).expect(502, "driver_error")["detail"]


def test_a_lost_card_does_not_affect_its_neighbours(nvidia, sysfs):
    sysfs.add()
    daemon, stand_ins = nvidia({"gpus": 2}, collectors="amdgpu,nvml")
    stand_ins.set({"1.lost": 1})
    wait_for(lambda: "GPU is lost" in (daemon.gpu("0000:42:00.0")["trouble"] or ""), "the loss")
    assert {gpu["id"]: gpu["state"] for gpu in daemon.get("/gpus")["gpus"]} == {
        "0000:03:00.0": "active", "0000:41:00.0": "active", "0000:42:00.0": "unresponsive"}
    stand_ins.set({"1.lost": None})
    wait_for(lambda: daemon.metric("gpu_up", gpu="0000:42:00.0") == 1, "the recovery")


def test_an_idle_laptop_card_is_left_alone_until_it_has_slept_and_woken(nvidia, sysfs):
    power = sysfs.root / "bus/pci/devices/0000:41:00.0/power"
    power.mkdir(parents=True)
    for name, value in {"control": "auto", "runtime_status": "active", "runtime_suspended_time": "5000"}.items():
        (power / name).write_text(value)
    daemon, stand_ins = nvidia()
    stand_ins.set(busy=0)
    wait_for(lambda: daemon.gpu()["state"] == "idle", "idle")
    calls = stand_ins.calls.count("nvmlDeviceGetPowerUsage")

    (power / "runtime_status").write_text("suspended")
    wait_for(lambda: daemon.gpu()["state"] == "asleep", "sleep")
    assert stand_ins.calls.count("nvmlDeviceGetPowerUsage") == calls
    stand_ins.set(busy=50)
    (power / "runtime_status").write_text("active")
    wait_for(lambda: daemon.metric("busy_ratio") == 0.5, "the wake")


def test_a_driver_that_does_not_start_is_explained(nvidia):
    daemon, _ = nvidia({"nvmlInit_v2": 18}, sampled=False)
    wait_for(lambda: "version mismatch" in (daemon.get("/gpus")["collectors"][0]["note"] or ""), "the note")
