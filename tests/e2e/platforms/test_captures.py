"""The daemon on snapshots of real cards' sysfs, against the values that their sources state."""
import json
import shutil

import pytest
from harness import wait_for

NAMES = {
    "phoenix": "AMD", "procfs-vega-i915": "AMD", "r7-240": "AMD", "r9-280": "AMD", "rx5700xt": "AMD", "rx580": "AMD",
    "rx6600xt": "AMD", "vangogh": "AMD", "r9700-idle": "R9700", "r9700-load": "R9700", "rx7600s": "7600S",
    "rx7800xt": "7800 XT", "rx7800xt-2": "7800 XT", "rx7900xtx": "7900 XTX", "rx9070": "9070", "rx9070xt": "9070 XT",
    "rx9070xt-early": "9070 XT",
}
OTHER_DRIVERS = ["hd7870", "intel-b580", "intel-cometlake", "intel-tigerlake", "nvidia-rtx4080"]
INTEGRATED = {"phoenix", "vangogh"}
# Both the R9700 under load and the RX 7600S also set the hotspot bit, far below their limits.
THROTTLED = {"r9700-load": ["power"]}


def sampled_gpu(daemon):
    def only_gpu():
        gpus = daemon.get("/gpus")["gpus"]
        assert len(gpus) <= 1
        return gpus and gpus[0]["sample"]["time"] and gpus[0]

    return wait_for(only_gpu, "the first sample")


def stated_values(expected):
    values = dict(expected.get("upstream") or expected["derived_from_raw_files"])
    values.update({key: both["raw_file"] for key, both in expected.get("upstream_differs_from_raw_files", {}).items()})
    return values


def test_every_capture_is_covered(reference):
    captures = {file.parent.name for file in (reference / "captures").glob("*/expected.json")}
    assert captures == {*NAMES, *OTHER_DRIVERS}


@pytest.mark.parametrize("capture", NAMES)
def test_an_amdgpu_card_gives_the_stated_values(capture, reference, start_daemon):
    folder = reference / "captures" / capture
    expected = json.loads((folder / "expected.json").read_text())
    stated = stated_values(expected).get
    gpu = sampled_gpu(start_daemon(folder, read_only=True))
    sample, cap = gpu["sample"], gpu["power_cap"]

    assert (gpu["model"], gpu["state"]) == (expected["pci_id"].lower(), "active")
    assert NAMES[capture] in gpu["name"]
    assert gpu["integrated"] == (capture in INTEGRATED)
    temperatures = stated("temps_c", {})
    assert sample["temperature_celsius"] == {
        "edge": temperatures.get("edge"), "junction": temperatures.get("junction"), "memory": temperatures.get("mem")}
    assert [cap[key] for key in ("watts", "min_watts", "max_watts", "default_watts")] == [
        stated(key) for key in ("cap_w", "cap_min_w", "cap_max_w", "cap_default_w")]
    wanted = {
        "busy_percent": stated("busy_percent"),
        "power_watts": stated("power_input_w") if stated("power_average_w") is None else stated("power_average_w"),
        "vram_used_bytes": stated("vram_used_bytes"),
        "vram_total_bytes": stated("vram_total_bytes"),
        "memory_clock_mhz": stated("mclk_mhz"),
        "fan_rpm": stated("fan_rpm"),
        "fan_percent": None if stated("fan_pwm") is None else round(stated("fan_pwm") / 2.55),
        "voltage_volts": None if stated("vddgfx_mv") is None else stated("vddgfx_mv") / 1000,
    }
    assert {key: sample[key] for key in wanted} == wanted
    # The sources drop the fraction of the RX 580's 798.08 MHz.
    assert (sample["core_clock_mhz"] and int(sample["core_clock_mhz"])) == stated("sclk_mhz")

    decoded = folder / "gpu_metrics.decoded.json"
    assert sample["throttled_by"] == (THROTTLED.get(capture, []) if decoded.exists() else None)
    if decoded.exists():
        assert_link(sample, json.loads(decoded.read_text())["fields"])


def assert_link(sample, fields):
    link = (fields["pcie_link_width"], fields["pcie_link_speed"] / 10) if "pcie_link_width" in fields else (None, None)
    assert (sample["pcie_link_lanes"], sample["pcie_link_gigatransfers"]) == link


@pytest.mark.parametrize("capture", OTHER_DRIVERS)
def test_a_card_of_another_driver_is_left_out(capture, reference, start_daemon):
    daemon = start_daemon(reference / "captures" / capture, read_only=True)
    note = wait_for(lambda: daemon.get("/gpus")["collectors"][0]["note"], "the collector's note")
    assert "amdgpu" in note
    assert daemon.get("/gpus")["gpus"] == []


@pytest.mark.parametrize("table, throttled_by", [
    ("mangohud-dgpu-v1_3", []), ("mangohud-apu-v2_2", ["power"]), ("r9700-idle-throttle-bit-v1_3", [])])
def test_a_real_gpu_metrics_table(table, throttled_by, reference, sysfs, start_daemon):
    folder = reference / "captures/gpu_metrics"
    shutil.copyfile(folder / f"{table}.bin", sysfs.add().path("gpu_metrics"))
    sample = sampled_gpu(start_daemon())["sample"]
    assert sample["throttled_by"] == throttled_by
    assert_link(sample, json.loads((folder / f"{table}.expected.json").read_text())["decoded"]["fields"])
