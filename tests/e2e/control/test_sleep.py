"""Idle cards sleep, and processes are listed, against the model of the driver."""
import os
import pwd

import pytest
from harness import holds_for_samples, wait_for

GIB = 1 << 30


def wait_for_state(daemon, card, state):
    wait_for(lambda: daemon.request("GET", f"/gpus/{card.id}").json.get("state") == state, f"{card.id} to be {state}",
             every=0.1)


def samples_until(daemon, pacer, condition):
    """How many samples of the card `pacer` begin before `condition()` holds: a clock that load cannot skew."""
    seen = set()

    def look():
        latest = daemon.gpu(pacer.id)["sample"]["time"]
        if condition():
            return True
        seen.add(latest)
        return False

    wait_for(look)
    return max(len(seen) - 1, 0)


@pytest.mark.parametrize("asleep_reads", ["wake", "eperm", "ebusy"])
def test_an_idle_card_sleeps_until_it_is_needed(asleep_reads, start_driver, start_daemon):
    driver = start_driver("r9700+headless", "r9700+headless", "r9700", asleep_reads=asleep_reads)
    capped, worked, with_display = driver.cards
    daemon = start_daemon(driver.root, interval=None)
    wait_for_state(daemon, with_display, "active")
    # However long the start took, the daemon must meet the cards awake.
    for card in (capped, worked):
        card.event("resume")
    wait_for(lambda: capped.truth["sensor_reads"] and worked.truth["sensor_reads"], "the first samples")

    def both_asleep():
        gpus = daemon.get("/gpus")["gpus"]
        assert gpus[2]["state"] == "active" and gpus[2]["sample"]["power_watts"] == 15
        return gpus[0]["state"] == gpus[1]["state"] == "asleep"

    wait_for(both_asleep, every=0.1)
    reads = capped.truth["sensor_reads"]
    holds_for_samples(daemon, both_asleep, count=2, gpu=with_display.id)
    assert (capped.truth["sensor_reads"], capped.truth["wakeups"], worked.truth["wakeups"]) == (reads, 0, 0)
    sample = daemon.gpu(capped.id)["sample"]
    assert sample["power_watts"] is None and sample["vram_total_bytes"] == 32 * GIB
    assert daemon.metric("gpu_up", gpu=capped.id) == 1
    assert daemon.metric("power_watts", gpu=capped.id) is None

    assert daemon.set_cap(210, capped.id).expect(200)["watts"] == 210
    assert (capped.cap, capped.truth["wakeups"]) == (210, 1)
    assert (driver.root / f"bus/pci/devices/{capped.id}/power/control").read_text() == "auto\n"

    worked.set("load", 100)
    assert samples_until(daemon, with_display, lambda: daemon.gpu(worked.id)["sample"]["busy_percent"] == 100) <= 2

    # Keeping a cap in force must not keep the card awake, which matters most where a read wakes it.
    if asleep_reads == "wake":
        wait_for_state(daemon, capped, "asleep")
        holds_for_samples(daemon, lambda: capped.truth["asleep"], count=2, gpu=with_display.id)
        assert capped.truth["wakeups"] == 1
    assert [card.truth["slow_reads"] for card in driver.cards] == [0, 0, 0]


def test_a_card_that_was_never_seen_awake_takes_a_cap(start_driver, start_daemon):
    driver = start_driver("r9700+headless")
    card, = driver.cards
    wait_for(lambda: card.truth["asleep"], "the card to fall asleep", every=0.2)
    daemon = start_daemon(driver.root)
    wait_for_state(daemon, card, "asleep")
    assert card.truth["sensor_reads"] == 0
    assert daemon.set_cap("min").expect(200)["watts"] == card.cap == 210


def test_a_card_that_forgets_its_cap_in_sleep_gets_it_back_on_waking(start_driver, start_daemon):
    driver = start_driver("rx580+headless", asleep_reads="wake")
    card, = driver.cards
    daemon = start_daemon(driver.root)
    wait_for(lambda: daemon.get("/gpus")["gpus"], "the card")
    daemon.set_cap(120).expect(200)
    wait_for_state(daemon, card, "asleep")
    writes = len(card.truth["writes"])
    card.set("load", 100)
    wait_for(lambda: len(card.truth["writes"]) > writes and card.cap == 120, "the cap to be written again")
    assert card.truth["wakeups"] == 0


def test_rocm_processes_are_listed_on_their_card(start_driver, start_daemon):
    driver = start_driver("r9700", "mi300x")
    unused, used = driver.cards
    daemon = start_daemon(driver.root)
    wait_for_state(daemon, used, "active")
    beyond_any_pid = 5_000_000
    used.event(f"process {os.getpid()} {6 * GIB}")
    used.event(f"process {beyond_any_pid} {GIB}")

    def listed(card):
        return daemon.get(f"/gpus/{card.id}/processes")["processes"]

    wait_for(lambda: len(listed(used)) == 2, "both processes")
    program, user = os.path.basename(os.readlink("/proc/self/exe")), pwd.getpwuid(os.getuid()).pw_name
    keys = ("pid", "name", "user", "vram_bytes", "gtt_bytes")
    assert [[process[key] for key in keys] for process in listed(used)] == [
        [os.getpid(), program, user, 6 * GIB, None], [beyond_any_pid, None, None, GIB, None]]
    assert listed(unused) == []
    used.event(f"exit {os.getpid()}")
    wait_for(lambda: [process["pid"] for process in listed(used)] == [beyond_any_pid], "the process to go")
