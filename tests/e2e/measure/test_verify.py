"""gpuwatt doctor --verify and --capture, on the model of the driver."""
import getpass
import json
import signal
import socket
import subprocess
import tarfile

import pytest

from harness import BIN, BUILD, wait_for
from harness.measuring import report_of, spawn_fixture  # noqa: F401

VERIFY = ("doctor", "--verify", "--hip-library", BUILD / "tests/hip_on_cpu/libamdhip64.so", "--workload", "memory")
STEPS = ["load", "power", "lower_cap", "power_follows", "restore_cap"]


@pytest.fixture
def model(start_driver, start_daemon):
    def start(*events, name="r9700", load=100, **options):
        driver = start_driver(name)
        card, = driver.cards
        card.set("load", load)
        for event in events:
            card.event(event)
        daemon = start_daemon(driver.root, **options)
        wait_for(lambda: daemon.metric("power_watts"))
        return card, daemon

    return start


def verdicts(daemon, *options, status=0):
    report = report_of(daemon.cli(*(options or VERIFY), "--duration", "4s", "--json"), status)
    print(report)
    assert [step["step"] for step in report["steps"]] == STEPS
    return [step["verdict"] for step in report["steps"]]


def test_passes_on_a_card_that_obeys_and_restores_the_cap_that_was_set(model):
    card, daemon = model()
    daemon.set_cap(280).expect(200)
    assert verdicts(daemon) == ["passed"] * 5
    assert [int(write["text"]) // 10**6 for write in card.truth["writes"]] == [280, 210, 280]


@pytest.mark.parametrize("event, expected", [
    ("ignore-cap", ["passed", "passed", "passed", "failed", "passed"]),
    ("reject-writes", ["passed", "passed", "failed", "skipped", "skipped"]),
])
def test_fails_on_a_card_that_does_not_obey(model, event, expected):
    card, daemon = model(event)
    assert verdicts(daemon, status=1) == expected and card.cap == 300


def test_a_light_load_proves_nothing(model):
    _, daemon = model(load=50)
    assert verdicts(daemon) == ["passed", "passed", "passed", "skipped", "passed"]


def test_without_a_runtime_the_cards_own_work_is_the_load(model):
    _, daemon = model()
    assert verdicts(daemon, "doctor", "--verify", "--hip-library", "/nonexistent") == ["skipped"] + ["passed"] * 4


@pytest.mark.parametrize("name, events, watts, verdict, phrase", [
    ("r9700+clocks", [], None, "passed", "2350 MHz (experimental)"),
    ("r9700+clocks", [], "min", "passed", "drew 172 W"),
    ("phoenix+clocks", [], None, "passed", "MHz (experimental)"),
    ("r9700+clocks", ["foreign level manual"], "min", "skipped", "tuned"),
    pytest.param("rx7900xtx+overdrive", ["ignore-commit 99"], "min", "failed", "3 attempts", marks=pytest.mark.slow),
    pytest.param("rx7900xtx+overdrive+noisy", [], None, "passed", "MHz (experimental)", marks=pytest.mark.slow)])
def test_it_tries_the_clock_of_a_card_in_clock_limits(model, name, events, watts, verdict, phrase):
    card, daemon = model(*events, name=name, clock_limits="all")
    if watts:
        daemon.set_cap(watts).expect(200)
    found = {key: card.truth[key] for key in ("level", "clock_limit_mhz", "table_is_stock")}
    result = daemon.cli("doctor", "--verify", "--hip-library", "/nonexistent", "--duration", "4s", "--json",
                        timeout=150)
    steps = {step["step"]: step for step in report_of(result, int(verdict == "failed"))["steps"]}
    print(steps)
    assert steps["clock_limit"]["verdict"] == verdict and phrase in str(steps.pop("clock_limit"))
    assert "failed" not in [step["verdict"] for step in steps.values()] and found.items() <= card.truth.items()


def test_it_records_that_memory_activity_follows_the_work(start_daemon):
    daemon = start_daemon(demo=True)
    wait_for(lambda: daemon.metric("power_watts"))
    report = report_of(daemon.cli("doctor", "--verify", "--duration", "6s", "--json"))
    assert report["memory_activity"]["follows"] is True, report
    learned = daemon.get("/curves")
    assert learned["curves"] == [] and [check["follows"] for check in learned["memory_checks"]] == [True]


def test_several_cards_take_turns_and_work_that_is_not_counted_records_nothing(start_driver, start_daemon):
    driver = start_driver("r9700", "r9700")
    for card in driver.cards:
        card.set("load", 100)
    daemon = start_daemon(driver.root)
    wait_for(lambda: all(daemon.metric("power_watts", gpu=card.id) for card in driver.cards))
    reports = report_of(daemon.cli("doctor", "--verify", "--gpu", "0,1", "--hip-library", "/nonexistent",
                                   "--duration", "2s", "--json"))
    assert [(report["gpu"], report["memory_activity"]) for report in reports] == [
        (card.id, {"follows": None, "text": "no work was counted"}) for card in driver.cards]
    assert [card.cap for card in driver.cards] == [300, 300] and daemon.get("/curves")["memory_checks"] == []


def test_on_a_read_only_daemon_it_says_what_it_left_out(model):
    card, daemon = model(read_only=True)
    result = daemon.cli(*VERIFY, "--duration", "4s")
    assert result.returncode == 0 and "the daemon is read-only" in result.stdout
    assert "left out: lower_cap, power_follows, restore_cap." in result.stdout and card.truth["writes"] == []


@pytest.mark.parametrize("ending", [signal.SIGINT, pytest.param(signal.SIGKILL, marks=pytest.mark.slow)])
def test_the_cap_comes_back_however_it_ends(model, spawn, ending):
    card, daemon = model()
    process = spawn([BIN / "gpuwatt", "--socket", daemon.socket, *VERIFY, "--duration", "8s"])
    wait_for(lambda: card.cap == 210, "the lower cap")
    process.send_signal(ending)
    assert process.wait() == -ending
    wait_for(lambda: card.cap == 300, "the old cap")


def capture(sysfs_root, archive):
    return subprocess.run([BIN / "gpuwatt", "doctor", "--sysfs-root", sysfs_root, "--capture", archive],
                          capture_output=True, text=True, timeout=60)


def unpack(archive):
    folder = archive.with_name("replay")
    folder.mkdir()
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return folder


def readings(daemon, count):
    wait_for(lambda: sum(bool(gpu["sample"]["time"]) for gpu in daemon.get("/gpus")["gpus"]) == count)
    gpus = daemon.get("/gpus")["gpus"]
    for gpu in gpus:
        del gpu["uuid"], gpu["idle_since"], gpu["sample"]["time"], gpu["sample"]["energy_joules"]
    return gpus


def test_a_capture_replays_the_same_readings_and_holds_nothing_private(sysfs, start_daemon, tmp_path):
    radeon, ryzen = sysfs.add(), sysfs.add("phoenix")
    radeon.set_load(97, 249)
    ryzen.write(mem_info_gtt_total=96 << 30, mem_info_gtt_used=1 << 30)
    for name in ("unique_id", "serial_number"):
        (radeon.device / name).write_text("5ec2e75ec2e7\n")
    node = sysfs.root / "class/kfd/kfd/topology/nodes/1"
    node.mkdir(parents=True)
    (node / "properties").write_text(
        "simd_count 128\nsimd_per_cu 2\ngfx_target_version 120001\nlocation_id 768\nunique_id 5ec2e75ec2e7\n")

    archive = tmp_path / "cards.tar.gz"
    assert "with 2 cards" in capture(sysfs.root, archive).stdout
    replayed = readings(start_daemon(unpack(archive), read_only=True), 2)
    assert replayed == readings(start_daemon(read_only=True), 2)
    assert (replayed[0]["sample"]["power_watts"], replayed[0]["architecture"]) == (249, "gfx1201")
    with tarfile.open(archive) as tar:
        text = json.dumps([(entry.name, entry.uname, entry.gname, entry.isfile() and str(tar.extractfile(entry).read()))
                           for entry in tar])
    for private in ("5ec2e7", f'"{getpass.getuser()}"', socket.gethostname() + '"', tmp_path.name):
        assert private not in text


def test_a_capture_wakes_no_card_and_notes_what_fails(start_driver, tmp_path):
    driver = start_driver("r9700+headless", "r9700", asleep_reads="wake")
    sleeper, awake = driver.cards
    awake.event("fail fan1_input ENODEV")
    wait_for(lambda: sleeper.truth["asleep"], "sleep")
    result = capture(driver.root, tmp_path / "cards.tar.gz")
    assert result.returncode == 0 and (sleeper.truth["wakeups"], sleeper.truth["sensor_reads"]) == (0, 0)
    notes = (unpack(tmp_path / "cards.tar.gz") / "capture.txt").read_text()
    assert f"{sleeper.id}: it is asleep" in notes and "fan1_input: No such device" in notes


def test_a_capture_says_why_it_wrote_nothing(sysfs, tmp_path):
    assert "nothing to capture" in capture(sysfs.root, tmp_path / "cards.tar.gz").stderr
    sysfs.add()
    result = capture(sysfs.root, tmp_path / "missing/cards.tar.gz")
    assert result.returncode != 0 and "cannot write" in result.stderr
