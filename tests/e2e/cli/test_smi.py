"""gpuwatt smi, as the tools that run nvidia-smi use it."""
import csv
import json
import os
import re
import shutil
import subprocess

import pytest

from harness import BIN, free_port, wait_for
from harness.stand_ins import StandIns

AI_TOOLKIT = ["--query-gpu=index,name,driver_version,temperature.gpu,utilization.gpu,utilization.memory,memory.total,"
              "memory.free,memory.used,power.draw,power.limit,clocks.current.graphics,clocks.current.memory,fan.speed",
              "--format=csv,noheader,nounits"]
BARE = "--format=csv,noheader"


@pytest.fixture
def stand_ins(tmp_path):
    return StandIns(tmp_path, "nvml")


@pytest.fixture
def smi(tmp_path, sysfs, stand_ins):
    """Runs it with no daemon, on `sysfs` and the NVML stand-in."""
    def run(*arguments, status=0, env=()):
        result = subprocess.run(
            [BIN / "gpuwatt", "smi", "--sysfs-root", sysfs.root, "--collectors=amdgpu,nvml", *arguments],
            capture_output=True, text=True, timeout=60, env={**os.environ, **stand_ins.env, **dict(env)})
        assert result.returncode == status, result
        return result.stdout + result.stderr
    return run


def number_in_rocm(sysfs, *cards):
    for node, card in enumerate(cards, 1):
        folder = sysfs.root / f"class/kfd/kfd/topology/nodes/{node}"
        folder.mkdir(parents=True)
        (folder / "gpu_id").write_text(f"{node}\n")
        (folder / "properties").write_text(
            f"simd_count 128\nsimd_per_cu 2\ngfx_target_version 120001\ndomain 0\n"
            f"location_id {int(card.id[5:7], 16) << 8}\n")


def test_ai_toolkits_loop_through_the_link_gets_whole_batches(tmp_path, sysfs, start_daemon):
    first, second = sysfs.add(), sysfs.add("rx7900xtx")
    first.set_load(97, 209)
    number_in_rocm(sysfs, second, first)
    daemon = start_daemon()
    wait_for(lambda: [gpu["sample"]["time"] for gpu in daemon.get("/gpus")["gpus"] if gpu["sample"]["time"]][1:])
    (tmp_path / "nvidia-smi").symlink_to(BIN / "gpuwatt")

    with subprocess.Popen([tmp_path / "nvidia-smi", *AI_TOOLKIT, "-lms", "100", "--host", daemon.url],
                          stdout=subprocess.PIPE, bufsize=0) as process:
        def batch():
            lines = os.read(process.stdout.fileno(), 1 << 16).decode().split("\n")
            assert lines.pop() == "" and lines and len(lines) % 2 == 0
            return [line.split(", ") for line in lines[-2:]]

        try:
            xtx, r9700 = batch()
            assert (xtx[0], xtx[10], r9700[0]) == ("0", "290.00", "1")
            assert r9700[3:] == ["45", "97", "0", "32768", "31744", "1024", "209.00", "300.00", "2400", "1258", "[N/A]"]
            daemon.stop()
            first.set_load(5, 30)
            daemon.start()
            wait_for(lambda: batch()[1][9] == "30.00", "the loop to outlive a restart")
        finally:
            process.terminate()


def test_the_daemon_and_the_hardware_give_the_same_bytes(smi, stand_ins, start_daemon):
    fields = re.findall(r'^"([^"]+)"', smi("--help-query-gpu"), re.MULTILINE)
    query = ["--query-gpu=" + ",".join(field for field in fields if field != "timestamp"), "--format=csv"]
    daemon = start_daemon(collectors="nvml", env=stand_ins.env)
    wait_for(lambda: daemon.metric("power_watts"))
    assert len(fields) > 50 and daemon.cli("smi", *query).stdout == smi(*query)


def test_headers_units_aliases_and_unknowns(smi, stand_ins):
    stand_ins.set(used_bytes=(1000 << 20) + 1, name="A, B")
    assert smi("--query-gpu", "gpu_name,clocks.gr,power.draw,memory.used,pstate,compute_cap,gpu_bus_id,pci.device_id",
               "--format", "csv") == (
        "name, clocks.current.graphics [MHz], power.draw [W], memory.used [MiB], pstate, compute_cap, pci.bus_id, "
        "pci.device_id\nA B, 2730 MHz, 251.38 W, 1001 MiB, [N/A], 8.9, 00000000:41:00.0, 0x270410DE\n")
    assert re.fullmatch(r"\d{4}/\d\d/\d\d \d\d:\d\d:\d\d\.\d{3}\n", smi("--query-gpu=timestamp", BARE))
    assert json.loads(smi("--query-gpu=index,power.draw,pstate", "--json")) == {
        "gpus": [{"index": 0, "power.draw": 251.375, "pstate": None}]}


def test_one_vendor_is_listed_and_amd_unless_it_is_only_integrated(smi, sysfs, stand_ins):
    sysfs.add("phoenix")
    assert smi("-L") == "GPU 0: NVIDIA GeForce RTX 4080 (UUID: GPU-5e2ab0f1-0000-0000-0000-000000000000)\n"
    sysfs.add()
    started = stand_ins.calls.count("nvmlInit_v2")
    assert smi("--query-gpu=index,uuid,compute_cap", BARE) == "0, GPU-0000:03:00.0, [N/A]\n1, GPU-0000:07:00.0, [N/A]\n"
    assert stand_ins.calls.count("nvmlInit_v2") == started
    assert "RTX" in smi("-L", env={"GPUWATT_SMI_VENDOR": "nvidia"}) and "CUDA" not in smi()


def test_a_card_that_rocm_does_not_number_is_left_out(smi, sysfs):
    sysfs.add("phoenix")
    number_in_rocm(sysfs, sysfs.add())
    assert smi("--query-gpu=index,count,pci.bus", BARE) == "0, 1, 0x07\n"


def test_cards_are_picked_by_index_uuid_or_address(smi, stand_ins):
    stand_ins.set(gpus=3)
    ids = "2,GPU-5e2ab0f1-0000-0000-0000-000000000000,0000:42:00.0"
    assert smi("--query-gpu=index", BARE, "-i", ids) == "2\n0\n1\n"
    assert smi("--query-gpu=index", BARE, "--id=3", status=6) == "No devices were found\n"


def test_processes(smi, stand_ins):
    stand_ins.set(processes=2, pid=4_100_000)
    assert smi("--query-compute-apps=pid,used_memory", "--format=csv") == (
        "pid, used_gpu_memory [MiB]\n4100000, 900 MiB\n4100001, 900 MiB\n")


@pytest.mark.parametrize("name, cell", [
    ("=1+1", "'=1+1"), (" @SUM(A1)", "'@SUM(A1)"), ('"open', "open"), ('",-2;=3', "'-2=3"), ("py-spy", "py-spy")])
def test_a_process_name_stays_text_in_one_cell(smi, stand_ins, tmp_path, name, cell):
    with subprocess.Popen([shutil.copy("/bin/cat", tmp_path / name)], stdin=subprocess.PIPE) as process:
        stand_ins.set(processes=2, pid=process.pid)
        rows = list(csv.reader(smi("--query-compute-apps=name,pid", BARE).splitlines()))
    assert len(rows) == 2 and rows[0][0].replace(" ", "") == cell and rows[0][1:] == [f" {process.pid}"]


def test_fields_that_only_nvidia_has_are_accepted_in_any_case(smi):
    fields = ("driver_model.current,pci.baseclass,ecc.errors.uncorrected.aggregate.total,clocks.applications.gr,"
              "clocks_throttle_reasons.hw_slowdown,fabric.health.summary")
    assert smi("--query-gpu=" + fields, "--format=csv").splitlines() == [
        "driver_model.current, pci.baseClass, ecc.errors.uncorrected.aggregate.total, "
        "clocks.applications.graphics [MHz], clocks_event_reasons.hw_slowdown, fabric.health.summary",
        ", ".join(["[N/A]"] * 6)]


def test_a_sleeping_card_has_no_load(smi, sysfs):
    card = sysfs.add()
    (card.device / "power").mkdir()
    (card.device / "power/runtime_status").write_text("suspended\n")
    assert smi("--query-gpu=utilization.gpu,utilization.memory,power.draw", BARE) == "0 %, 0 %, [N/A]\n"


@pytest.mark.parametrize("vram_gibibytes, answer", [(4, "98304, 24576, 73728"), (100, "102400, 1024, 101376")])
def test_an_apus_memory_is_the_pool_that_rocm_uses(smi, sysfs, vram_gibibytes, answer):
    sysfs.add("phoenix").write(mem_info_vram_total=vram_gibibytes << 30, mem_info_gtt_total=96 << 30,
                               mem_info_gtt_used=24 << 30)
    assert smi("--vendor=amd", "--query-gpu=memory.total,memory.used,memory.free", BARE + ",nounits") == answer + "\n"


@pytest.mark.parametrize("fields", [
    "name,memory.total,driver_version,compute_cap", "name,memory.total,driver_version", "driver_version"])
def test_the_link_does_not_tell_an_installer_that_an_amd_card_has_cuda(smi, sysfs, stand_ins, tmp_path, fields):
    def link(collector):
        return subprocess.run([tmp_path / "nvidia-smi", "--query-gpu=" + fields, BARE, "--sysfs-root", sysfs.root,
                               "--collectors", collector], capture_output=True, text=True, env=stand_ins.env)

    sysfs.add()
    (tmp_path / "nvidia-smi").symlink_to(BIN / "gpuwatt")
    refused = link("amdgpu")
    assert (refused.returncode, refused.stdout) == (9, "") and "AMD" in refused.stderr
    assert link("nvml").returncode == 0 and smi("--query-gpu=" + fields, BARE)


def test_a_crash_in_nvml_is_explained(smi, stand_ins):
    stand_ins.set(nvmlInit_v2="crash")
    assert "crashed while reading through libnvidia-ml" in smi("-L", status=255)


def test_a_simulated_card_says_so(start_daemon):
    daemon = start_daemon(demo=True)
    wait_for(lambda: daemon.get("/gpus")["gpus"])
    assert "simulated" in daemon.cli("smi", "-L").stdout.lower()


def test_without_a_daemon_it_reads_this_box_but_never_in_place_of_another(tmp_path, stand_ins):
    if os.path.exists("/dev/kfd") or os.path.exists("/dev/dxg"):
        pytest.skip("it would start this box's own runtimes")

    def run(*arguments):
        return subprocess.run([BIN / "gpuwatt", "smi", "-L", "--vendor=nvidia", *arguments], capture_output=True,
                              text=True, timeout=60, env={**os.environ, **stand_ins.env})

    assert "RTX 4080" in run("--socket", tmp_path / "none").stdout
    remote = run("--host", f"127.0.0.1:{free_port()}")
    assert (remote.returncode, remote.stdout) == (3, "")


@pytest.mark.parametrize("arguments, words", [
    (["--query-gpu=name,watts"], 'Field "watts" is not a valid field to query.'),
    (["--query-gpu="], 'Field "" is not a valid field to query.'),
    (["--query-gpu"], "--query-gpu needs a value"),
    (["--query-gpu=name", "--format=xml"], "not 'xml'"),
    (["-L", "--query-gpu=name"], "not both"),
    (["-lms", "0"], "above 0"),
    (["-l", "soon"], "above 0"),
    (["--vendor=intel"], "amd or nvidia"),
    (["-pl", "200"], "gpuwatt cap"),
    (["dmon"], "does not take 'dmon'"),
])
def test_bad_input(smi, arguments, words):
    assert words in smi(*arguments, status=2)
