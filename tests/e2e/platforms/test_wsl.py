"""The daemon under WSL2, with stand-ins for HIP, libdxcore, libamd_smi and librocdxg."""
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

from harness import holds_for_samples, wait_for
from harness.holders import groups
from harness.stand_ins import StandIns, hip_library, real_hip_libraries

MIB = 1 << 20
TWINS = ["wsl-radeon-ai-pro-r9700-0", "wsl-radeon-ai-pro-r9700-1"]
NO_HIP = "/nonexistent/libamdhip64.so"
ROCM_7_2 = ("dxcore", "amdsmi", "rocdxg_without_smi")
NO_STATISTICS = {"D3DKMTQueryStatistics": 0xc0000001}
TRAINER_WITH_A_LOADER = """
import os, select
rest = None if os.fork() == 0 else 0.01
while not select.select([0], [], [], rest)[0]:
    sum(range(1000000))
"""


@pytest.fixture
def wsl(tmp_path, start_daemon):
    """Starts a daemon on a box that has /dev/dxg, and returns it with its stand-ins."""
    (tmp_path / "dev").mkdir()
    (tmp_path / "dev/dxg").touch()

    def start(script=(), libraries=ROCM_7_2, hip="hip", env=(), **flags):
        stand_ins = StandIns(tmp_path, *libraries).set(script)
        flags = {"collectors": "hip,wsl", "hip_library": hip if hip.startswith("/") else hip_library(hip), **flags}
        return start_daemon(dev_root=tmp_path / "dev", env={**stand_ins.env, **dict(env)}, **flags), stand_ins

    return start


def gpus_when(daemon, condition, count=1):
    def ready():
        gpus = daemon.get("/gpus")["gpus"]
        return gpus if len(gpus) == count and all(gpu["sample"]["time"] and condition(gpu) for gpu in gpus) else None
    return wait_for(ready, "the GPUs")


def is_whole(gpu):
    return gpu["sample"]["power_watts"] and gpu["architecture"] and len(gpu["sources"]) == 13


def note(daemon):
    return " ".join(collector["note"] or "" for collector in daemon.get("/gpus")["collectors"])


def note_with(daemon, words):
    wait_for(lambda: words in note(daemon), f"a note with {words!r}")
    return note(daemon)


def children(daemon):
    """Their pids by name."""
    found = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        try:
            name, _, rest = status.read_text().partition("(")[2].rpartition(")")
        except OSError:
            continue
        if int(rest.split()[1]) == daemon.process.pid:
            found[name] = int(status.parent.name)
    return found


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] == "Z"
    except OSError:
        return True


def test_three_libraries_feed_one_gpu_through_to_metrics_and_history(wsl):
    daemon, stand_ins = wsl({"uuid": "0123456789abcdef", "needs_dxg_detection": 1}, env={"HIP_VISIBLE_DEVICES": "-1"})
    [gpu] = gpus_when(daemon, is_whole)

    assert {key: gpu[key] for key in ("id", "name", "model", "collector", "architecture", "compute_units", "uuid",
                                      "driver_version", "runtime_index", "integrated")} == {
        "id": "0000:03:00.0", "name": "AMD Radeon AI PRO R9700", "model": "1002:7551", "collector": "hip",
        "architecture": "gfx1201", "compute_units": 64, "uuid": "GPU-0123456789abcdef",
        "driver_version": "32.0.23017.1001", "runtime_index": 0, "integrated": False}
    by_library = {library: {field for field, source in gpu["sources"].items() if source == library}
                  for library in gpu["sources"].values()}
    assert by_library == {
        "libdxcore": {"temperature_celsius.edge", "core_clock_mhz", "memory_clock_mhz", "fan_rpm", "voltage_volts",
                      "vram_used_bytes", "vram_total_bytes"},
        "libamd_smi": {"power_watts", "busy_percent", "memory_busy_percent", "fan_percent",
                       "temperature_celsius.junction", "temperature_celsius.memory"}}
    for name, labels, value in [
            ("gpu_up", {}, 1), ("power_watts", {}, 209), ("busy_ratio", {}, 0.97), ("fan_rpm", {}, 1057),
            ("vram_used_bytes", {}, 18000 * MIB), ("vram_total_bytes", {}, 32624 * MIB), ("voltage_volts", {}, 0.95),
            ("temperature_celsius", {"sensor": "edge"}, 55.5), ("temperature_celsius", {"sensor": "junction"}, 70),
            ("clock_hertz", {"clock": "core"}, 2688e6), ("clock_hertz", {"clock": "memory"}, 1258e6)]:
        assert daemon.metric(name, gpu=gpu["id"], **labels) == pytest.approx(value), name
    assert daemon.metric("power_cap_watts") is None
    users = wait_for(lambda: daemon.get("/energy?group=user")["groups"])
    assert [user["kind"] for user in users] == ["unknown"]
    wait_for(lambda: daemon.metric("energy_joules_total"), "energy")
    wait_for(lambda: 209 in daemon.get("/gpus/0/series?metrics=power_watts&from=-1m")["series"]["power_watts"]["avg"],
             "history")

    assert note(daemon).strip() == "" and daemon.problems() == []
    assert not {"hipStreamCreate", "hipMalloc"} & set(stand_ins.calls)
    detail = daemon.set_cap(210).expect(409, "not_supported")["detail"]
    assert "Windows side" in detail and "Adrenalin" in detail


def test_auto_chooses_hip_and_wsl_where_dxg_exists(wsl):
    if list(Path("/sys/class/drm").glob("card*")) or os.path.exists("/dev/nvidiactl"):
        pytest.skip("auto would also read this box's own cards")
    daemon, _ = wsl(collectors="auto", sysfs_root=None, read_only=True)
    assert gpus_when(daemon, is_whole)[0]["collector"] == "hip"


@pytest.mark.parametrize("hip", ["hip", "hip_6"])
def test_two_gpus_at_address_0_keep_their_ids_and_their_values(wsl, hip):
    daemon, stand_ins = wsl({"gpus": 2, "bus": 0, "1.watts": 31, "1.used_mib": 500, "1.decicelsius": 400}, hip=hip)
    gpus = gpus_when(daemon, is_whole, count=2)
    assert [(gpu["id"], gpu["pci_address"], gpu["architecture"]) for gpu in gpus] == [
        (gpu_id, None, "gfx1201") for gpu_id in TWINS]
    assert [(daemon.metric("power_watts", gpu=gpu), daemon.metric("vram_used_bytes", gpu=gpu) / MIB,
             daemon.metric("temperature_celsius", gpu=gpu, sensor="edge")) for gpu in TWINS] == [
        (209, 18000, 55.5), (31, 500, 40)]

    stand_ins.set(hipInit="crash")
    gpus = gpus_when(daemon.restart(), lambda gpu: gpu["sample"]["vram_used_bytes"], count=2)
    assert [(gpu["id"], gpu["sample"]["vram_used_bytes"] / MIB) for gpu in gpus] == list(zip(TWINS, (18000, 500)))


def test_the_luid_pairs_twins_that_hip_lists_in_another_order(wsl):
    daemon, _ = wsl({"gpus": 2, "bus": 0, "hip.0.luid": 0x1001, "hip.1.luid": 0x1000}, hip="hip_6")
    assert [gpu["runtime_index"] for gpu in gpus_when(daemon, is_whole, count=2)] == [1, 0]


def test_libdxcore_alone_finds_the_radeons_and_gives_no_watts(wsl):
    daemon, _ = wsl({"gpus": 4, "0.vendor": 0x10de, "1.adapter_flags": 4, "3.device": 0x164e, "3.max_fan_rpm": 0,
                     "3.fan_rpm": 0}, libraries=("dxcore", "rocdxg_without_smi"), hip=NO_HIP)
    radeon, ryzen = gpus_when(daemon, lambda gpu: abs((gpu["sample"]["busy_percent"] or 0) - 60) <= 3, count=2)
    assert (radeon["id"], radeon["collector"], radeon["integrated"]) == ("0000:05:00.0", "wsl", False)
    assert (radeon["sample"]["vram_used_bytes"], radeon["sample"]["vram_total_bytes"]) == (18000 * MIB, 32624 * MIB)
    assert set(radeon["sources"].values()) == {"libdxcore"}
    assert ryzen["integrated"] and ryzen["sample"]["fan_rpm"] is None
    assert daemon.metric("power_watts") is None and daemon.metric("energy_joules_total") is None
    assert "does not export rocdxg_smi_get_gpu_metrics_info" in note_with(daemon, "found none of " + NO_HIP)


@pytest.mark.parametrize("libraries, code", [(("dxcore",), "watts_need_package"), (ROCM_7_2, "watts_need_driver")])
def test_a_card_without_watts_names_the_package_to_anyone(wsl, libraries, code):
    daemon, _ = wsl({"amdsmi_get_power_info": 2}, libraries=libraries, hip=NO_HIP)
    [gpu] = gpus_when(daemon, lambda gpu: gpu["power_advice"])
    assert "rocdxg-amd-smi-lib" in gpu["power_advice"] and gpu["power_advice_why"]["code"] == code


def test_energy_goes_to_who_has_dxg_open_as_an_estimate(wsl, tmp_path):
    script = tmp_path / "train.py"
    script.write_text(f"node = open({str(tmp_path / 'dev/dxg')!r})" + TRAINER_WITH_A_LOADER)
    daemon, _ = wsl({"gpus": 2, "1.device": 0x164e, "1.max_fan_rpm": 0}, proc_root="/proc", hip=NO_HIP)
    with subprocess.Popen([sys.executable, script], stdin=subprocess.PIPE) as trainer:
        share = wait_for(lambda: groups(daemon, "program").get("train.py"), "the trainer's energy", timeout=60)
        radeon, ryzen = daemon.get("/gpus", unix=True)["gpus"]
        assert share["estimated"] and "Windows' programs are not seen" in radeon["unseen"]
        assert [process["pid"] for process in radeon["processes"]] == [trainer.pid] and ryzen["processes"] == []
        assert radeon["power_advice"] is None
    wait_for(lambda: not daemon.gpu()["processes"], "its end")


@pytest.mark.parametrize("script", [{}, {"max_fan_speed": 100}, {"amdsmi_get_gpu_fan_speed_max": 2}])
def test_the_fan_is_read_on_the_librarys_own_scale(wsl, script):
    daemon, _ = wsl({"fan_percent": 80, **script}, hip=NO_HIP)
    assert gpus_when(daemon, lambda gpu: gpu["sample"]["fan_percent"])[0]["sample"]["fan_percent"] == 80


def test_a_light_load_is_right_since_running_time_counts_100_ns(wsl):
    daemon, _ = wsl({"busy": 8}, libraries=("dxcore",), collectors="wsl", hip=NO_HIP)
    gpus_when(daemon, lambda gpu: abs((gpu["sample"]["busy_percent"] or 0) - 8) <= 1)


def test_hip_alone_gives_vram_where_adapter_queries_fail(wsl):
    daemon, stand_ins = wsl({"D3DKMTQueryAdapterInfo": 0xc0000001, **NO_STATISTICS, "amdsmi_init": 1, "spins": 0})
    [gpu] = gpus_when(daemon, lambda gpu: gpu["sources"])
    assert {key for key, value in gpu["sample"].items() if isinstance(value, (int, float))} == {
        "vram_used_bytes", "vram_total_bytes"}
    note_with(daemon, "may leave out other processes")
    stand_ins.set(free_bytes=4096)  # HSA_STATUS_ERROR
    gpus_when(daemon, lambda gpu: gpu["sample"]["vram_total_bytes"] and not gpu["sample"]["vram_used_bytes"])


def test_hip_gives_the_identity_and_ends_and_watts_come_from_amd_smi(wsl):
    daemon, stand_ins = wsl()
    wait_for(lambda: daemon.metric("power_watts") == 209 and daemon.gpu()["architecture"] == "gfx1201")
    wait_for(lambda: set(children(daemon)) == {"gpuwatt-dxcore", "gpuwatt-amdsmi"}, "HIP's end")
    holds_for_samples(daemon, lambda: is_whole(daemon.gpu()), count=30)
    assert stand_ins.calls.count("hipInit") == 1


def test_a_hip_that_spins_is_polled_by_short_lived_children(wsl):
    daemon, stand_ins = wsl(collectors="hip")
    note_with(daemon, "keeps the CPU busy")
    wait_for(lambda: daemon.metric("vram_used_bytes") is None and not children(daemon), "no child, and no old value")
    stand_ins.set(used_mib=500)
    wait_for(lambda: daemon.metric("vram_used_bytes") == 500 * MIB, "the next poll", timeout=60)
    wait_for(lambda: not children(daemon), "that child's end")
    assert daemon.gpu()["state"] == "active"


def cpu_seconds(daemon):
    """Its own and its children's, living or not."""
    stats = [Path(f"/proc/{pid}/stat").read_text() for pid in (daemon.process.pid, *children(daemon).values())]
    return sum(int(ticks) for stat in stats for ticks in stat.rpartition(")")[2].split()[11:15]) / 100


@pytest.mark.slow
def test_with_a_spinning_hip_the_daemon_and_its_children_use_under_a_hundredth_of_a_core(wsl):
    daemon, _ = wsl(interval="1s")
    gpus_when(daemon, lambda gpu: is_whole(gpu) and len(children(daemon)) == 2)
    before = cpu_seconds(daemon)
    time.sleep(30)
    assert cpu_seconds(daemon) - before < 0.3 and daemon.metric("power_watts") == 209


def test_hip_comes_back_only_while_nothing_else_gives_vram(wsl):
    daemon, stand_ins = wsl({"spins": 0, "hip.used_mib": 17000}, libraries=("dxcore",))
    gpus_when(daemon, lambda gpu: gpu["architecture"] and "gpuwatt-hip" not in children(daemon))
    stand_ins.set(NO_STATISTICS)
    wait_for(lambda: daemon.metric("vram_used_bytes") == 17000 * MIB, "HIP's figure", timeout=60)
    stand_ins.set(D3DKMTQueryStatistics=None)
    wait_for(lambda: daemon.metric("vram_used_bytes") == 18000 * MIB and "gpuwatt-hip" not in children(daemon))


def test_librocdxg_is_kept_only_while_nothing_else_gives_watts(wsl):
    daemon, stand_ins = wsl({"rocdxg.watts": 208}, libraries=("dxcore", "amdsmi", "rocdxg"))
    wait_for(lambda: daemon.metric("power_watts") == 209 and "gpuwatt-rocdxg" not in children(daemon))
    stand_ins.set(amdsmi_get_power_info=2)
    wait_for(lambda: daemon.metric("power_watts") == 208, "librocdxg's figure", timeout=60)


def test_implausible_values_are_unknown(wsl):
    daemon, stand_ins = wsl()
    gpus_when(daemon, is_whole)
    stand_ins.set({"watts": -1, "decicelsius": 0, "edge": 4000, "core_mhz": 90000, "used_mib": 99999, "fan_rpm": 0})
    gpus_when(daemon, lambda gpu: not {"vram_used_bytes", "power_watts", "core_clock_mhz"} & set(gpu["sources"]))
    sample = daemon.gpu()["sample"]
    assert [sample[key] for key in ("power_watts", "core_clock_mhz", "vram_used_bytes", "fan_rpm")] == [None] * 3 + [0]
    assert sample["temperature_celsius"] == {"edge": None, "junction": 70, "memory": 58}


@pytest.mark.parametrize("fault, cause", [("hang", "hung for 5s"), ("crash", "crashed with SIGSEGV")])
def test_when_a_library_fails_the_others_carry_on_and_it_is_restarted(wsl, fault, cause):
    daemon, stand_ins = wsl({"dxcore.used_mib": 17000})
    gpus_when(daemon, is_whole)
    first = children(daemon)

    stand_ins.set(D3DKMTQueryStatistics=fault)
    wait_for(lambda: daemon.metric("vram_used_bytes") == 18000 * MIB, "libamd_smi's figure")
    holds_for_samples(daemon, lambda: daemon.gpu()["state"] == "active")
    note_with(daemon, cause)
    assert daemon.gpu()["sources"]["vram_used_bytes"] == "libamd_smi"

    stand_ins.set(D3DKMTQueryStatistics=None)
    wait_for(lambda: daemon.metric("vram_used_bytes") == 17000 * MIB, "libdxcore's figure", timeout=60)
    assert children(daemon)["gpuwatt-amdsmi"] == first["gpuwatt-amdsmi"] and has_ended(first["gpuwatt-dxcore"])


def test_with_its_only_library_down_a_gpu_is_unresponsive_and_shows_no_old_value(wsl):
    daemon, stand_ins = wsl({"spins": 0}, collectors="hip")
    gpus_when(daemon, lambda gpu: gpu["sample"]["vram_used_bytes"])
    stand_ins.set(hipMemGetInfo="abort")
    wait_for(lambda: "SIGABRT" in (daemon.gpu()["trouble"] or ""), "the cause")
    assert (daemon.metric("gpu_up"), daemon.metric("vram_used_bytes")) == (0, None)
    stand_ins.set(hipMemGetInfo=None)
    wait_for(lambda: daemon.metric("gpu_up") == 1, "the recovery")


def test_a_driver_mismatch_is_quoted(wsl):
    daemon, _ = wsl({"hipInit.prints": "No WDDM adapters found.", "hipInit": "abort"})
    note_with(daemon, "crashed with SIGABRT; it printed: No WDDM adapters found.")
    assert gpus_when(daemon, lambda gpu: gpu["sample"]["power_watts"])[0]["collector"] == "wsl"


def test_a_runtime_that_hangs_as_it_starts_does_not_hide_the_gpu(wsl):
    daemon, _ = wsl({"hipInit": "hang"})
    assert gpus_when(daemon, lambda gpu: gpu["sample"]["power_watts"])[0]["collector"] == "wsl"
    assert note(daemon).startswith("libamdhip64")


def test_a_missing_symbol_is_named(wsl):
    daemon, _ = wsl(hip="hip_broken", collectors="hip")
    note_with(daemon, "does not export hipMemGetInfo")
    assert daemon.get("/gpus")["gpus"] == []


def test_a_runtime_with_only_the_essential_symbols_still_serves(wsl):
    daemon, _ = wsl({"spins": 0}, hip="hip_bare", collectors="hip")
    [gpu] = gpus_when(daemon, lambda gpu: gpu["sample"]["vram_used_bytes"])
    assert (gpu["id"], gpu["architecture"], gpu["compute_units"]) == (TWINS[0], None, None)
    note_with(daemon, "lacks hipRuntimeGetVersion")


def test_hip_comes_from_a_python_environment_when_told_to(wsl, tmp_path):
    folder = tmp_path / "venv/lib/python3.12/site-packages/_rocm_sdk_core/lib"
    folder.mkdir(parents=True)
    (folder / "libamdhip64.so.7").symlink_to(hip_library())
    (folder / "librocdxg.so.1").symlink_to(hip_library().parents[1] / "rocdxg/librocdxg.so.1")
    daemon, _ = wsl(libraries=("dxcore",), hip=str(tmp_path / "venv"))
    assert gpus_when(daemon, is_whole)[0]["sources"]["power_watts"] == "librocdxg"


@pytest.mark.parametrize("ending", ["stop", "kill"])
def test_children_hold_nothing_of_the_daemons_and_die_with_it_even_when_hung(wsl, ending):
    daemon, stand_ins = wsl()
    gpus_when(daemon, is_whole)
    pids = children(daemon)

    stand_ins.set({"D3DKMTQueryStatistics": "hang", "amdsmi.used_mib": 1})
    wait_for(lambda: daemon.metric("vram_used_bytes") == MIB, "the hang")
    held = {os.readlink(link) for link in Path(f"/proc/{pids['gpuwatt-dxcore']}/fd").iterdir()}
    assert sorted(target.partition(":")[0] for target in held if "stand_ins" not in target) == [
        "/dev/null", "pipe", "socket"]
    getattr(daemon, ending)()
    wait_for(lambda: all(map(has_ended, pids.values())), "the children's end")


@pytest.mark.parametrize("library", real_hip_libraries())
def test_a_real_runtime_without_a_gpu_resolves_every_symbol_and_says_why(wsl, library):
    daemon, _ = wsl(hip=library, collectors="hip")
    text = note_with(daemon, "but it has no GPU: hipGetDeviceCount returned hipErrorNoDevice (100)")
    assert "lacks" not in text and "export" not in text
    assert daemon.get("/gpus")["gpus"] == [] and daemon.request("GET", "/metrics").status == 200
