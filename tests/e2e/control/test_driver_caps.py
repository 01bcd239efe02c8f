"""Caps and policies against the model of the driver, which resets, rebinds, hangs and refuses as the real one does.

Those marked slow run at the default interval, and print the times that docs/policies.md gives (pytest -s).
"""
import re
import subprocess
import time
from datetime import datetime, timedelta
from pathlib import Path

import pytest

from harness import ROOT, holds_for_samples, wait_for

BUDGET = {"type": "budget", "watts": 520}


def seconds_until(condition, timeout=30):
    start = time.monotonic()
    wait_for(condition, timeout=timeout)
    return time.monotonic() - start


def accepted_writes(card):
    return [(write["time"], int(write["text"]) // 10**6) for write in card.truth["writes"] if write["accepted"]]


def test_the_readmes_curl_line_sets_a_cap_that_survives_everything(start_driver, start_daemon):
    driver = start_driver("r9700")
    [card] = driver.cards
    daemon = start_daemon(driver.root)
    line = re.search(r"^sudo (curl .*)$", (ROOT / "README.md").read_text(), re.MULTILINE)[1]
    subprocess.run(line.replace("/run/gpuwatt/api.sock", str(daemon.socket)), shell=True, check=True)
    assert [write["text"].strip() for write in card.truth["writes"]] == ["210000000"]

    def rebind():
        card.event("unbind")
        wait_for(lambda: daemon.gpu()["state"] == "gone")
        card.event("rebind")

    def write_from_outside():
        next(driver.root.glob("class/hwmon/*/power1_cap")).write_text("280000000")

    for count, disturb in enumerate([lambda: card.event("reset"), rebind, write_from_outside], 1):
        disturb()
        wait_for(lambda: daemon.metric("power_cap_reapplied_total") == count)
        assert card.cap == 210
    daemon.kill()
    card.event("reset")
    daemon.start()
    wait_for(lambda: card.cap == 210 and daemon.metric("power_cap_reapplied_total") == 1)


def test_a_cap_that_a_resume_forgets_is_put_back(start_driver, start_daemon):
    driver = start_driver("rx580")
    daemon = start_daemon(driver.root)
    daemon.set_cap(100).expect(200)
    driver.cards[0].event("resume")
    wait_for(lambda: daemon.events("cap_reapplied") and driver.cards[0].cap == 100)


def test_refusals_leave_the_card_and_the_saved_cap_alone(start_driver, start_daemon):
    driver = start_driver("rx7900xtx")
    [card] = driver.cards
    daemon = start_daemon(driver.root)
    assert "261 to 333 W" in daemon.set_cap(210).expect(422, "out_of_range")["detail"]
    assert card.truth["writes"] == []
    daemon.set_cap(280).expect(200)
    card.event("reject-writes")
    daemon.set_cap(270).expect(502, "driver_error")
    card.event("accept-writes")
    assert daemon.restart().cap()["manual_watts"] == card.cap == 280
    card.event("reset")
    daemon.set_cap(265).expect(202)
    wait_for(lambda: card.cap == 265)


@pytest.mark.parametrize("ending", ["terminate", "kill"])
def test_a_hung_card_stalls_neither_the_others_nor_a_restart(start_driver, start_daemon, ending):
    driver = start_driver("r9700", "r9700")
    hung, well = driver.cards
    daemon = start_daemon(driver.root)
    hung.event("hang")
    holds_for_samples(daemon, lambda: True, count=10, gpu=1)
    wait_for(lambda: daemon.gpu(0)["state"] == "unresponsive")
    assert daemon.gpu(0)["sample"]["power_watts"] is None and daemon.problems() == ["gpu_unresponsive"]
    daemon.set_cap(220, gpu=0).expect(202)

    old = daemon.process
    if "libtsan" in Path(f"/proc/{old.pid}/maps").read_text():
        pytest.skip("under ThreadSanitizer, the cards' threads share the daemon's descriptors")
    getattr(old, ending)()
    wait_for(lambda: "Z" in Path(f"/proc/{old.pid}/stat").read_text().split()[2], "its main thread to end")
    daemon.start().set_cap(230, gpu=1).expect(200)
    assert well.cap == 230
    hung.event("unhang")
    wait_for(lambda: hung.cap == 220)
    old.wait()


def run_budget(driver, daemon):
    first, second = driver.cards
    first.set("load", 100)
    daemon.put("/policies/supply", BUDGET).expect(200)
    wait_for(lambda: (first.cap, second.cap) == (300, 220))
    second.set("load", 100)
    to_share = seconds_until(lambda: (first.cap, second.cap) == (260, 260))
    first.set("load", 0)
    wait_for(lambda: (first.cap, second.cap) == (220, 300))
    caps, under = [300, 300], False
    for _, index, watts in sorted((at, i, w) for i, card in enumerate(driver.cards) for at, w in accepted_writes(card)):
        caps[index] = watts
        assert sum(caps) <= 520 or not under
        under = under or sum(caps) <= 520
    first.event("reset")
    to_correct = seconds_until(lambda: first.cap + second.cap <= 520)
    assert daemon.events("budget_exceeded")
    return to_share, to_correct


def test_no_write_takes_two_cards_over_their_budget(start_driver, start_daemon):
    driver = start_driver("r9700", "r9700")
    run_budget(driver, start_daemon(driver.root))


@pytest.mark.slow
def test_a_budget_at_the_default_interval(start_driver, start_daemon):
    driver = start_driver("r9700", "r9700")
    print("shared after {:.2f} s; a reset corrected after {:.2f} s".format(
        *run_budget(driver, start_daemon(driver.root, interval=None))))


@pytest.mark.slow
def test_a_lost_cap_at_the_default_interval(start_driver, start_daemon):
    driver = start_driver("r9700")
    [card] = driver.cards
    start_daemon(driver.root, interval=None).set_cap(210).expect(200)
    for events, away_seconds in ((["reset"], 2), (["unbind", "rebind"], 0)) * 3:
        for event in events:
            card.event(event)
        print(f"{events[-1]}: back {seconds_until(lambda: card.cap == 210) - away_seconds:.2f} s after it answered")


@pytest.mark.slow
def test_a_schedules_edges_at_the_default_interval(start_driver, start_daemon):
    driver = start_driver("r9700")
    [card] = driver.cards
    start = (datetime.now() + timedelta(seconds=65)).replace(second=0, microsecond=0)
    edges = [start, start + timedelta(minutes=1)]
    when = {"from": f"{edges[0]:%H:%M}", "to": f"{edges[1]:%H:%M}"}
    start_daemon(driver.root, interval=None).put("/policies/p", {"type": "cap", "watts": 210, "when": when}).expect(200)
    wait_for(lambda: len(accepted_writes(card)) == 2, timeout=150, every=0.5)
    delays = [at - edge.timestamp() for edge, (at, _) in zip(edges, accepted_writes(card))]
    print("edges took effect after", delays)
    assert [watts for _, watts in accepted_writes(card)] == [210, 300] and min(delays) >= 0


@pytest.mark.slow
@pytest.mark.parametrize("hot", [False, True], ids=["cold", "hot"])
def test_a_thermal_target_at_the_default_interval(start_driver, start_daemon, hot):
    driver = start_driver("r9700")
    [card] = driver.cards
    daemon = start_daemon(driver.root, interval=None)
    card.set("load", 100)
    wait_for(lambda: not hot or card.truth["junction_celsius"] > 94, timeout=60)
    daemon.put("/policies/cool", {"type": "thermal", "sensor": "junction", "target_celsius": 80}).expect(200)
    for room_celsius in (25, 29):
        card.set("ambient", room_celsius)
        start, errors = time.time(), []
        wait_for(lambda: errors.append((time.time() - start, abs(card.truth["junction_celsius"] - 80)))
                 or errors[-1][0] > 105, timeout=120, every=0.25)
        writes = [at for at, _ in accepted_writes(card) if at > start + 45]
        print(f"room {room_celsius}: within 2 degrees from {max(at for at, error in errors if error > 2):.1f} s on, "
              f"then {len(writes)} writes a minute")
        assert max(error for at, error in errors if at > 45) <= 2 and len(writes) <= 6


def test_a_card_that_moves_takes_its_cap_its_policies_and_its_history(start_driver, start_daemon):
    before = start_driver("r9700")
    before.cards[0].set("load", 100)
    daemon = start_daemon(before.root)
    daemon.set_cap(250).expect(200)
    daemon.put("/policies/quiet", {"type": "cap", "watts": 230, "gpus": [0]}).expect(200)
    used_kwh = wait_for(lambda: daemon.get("/energy")["total_kwh"])
    daemon.stop()

    after = start_driver("r9700+id=2", "r9700+id=1")
    newcomer, moved = after.cards
    daemon.flags["sysfs_root"] = after.root
    daemon.start()
    wait_for(lambda: moved.cap == 230)
    assert (daemon.cap(1)["manual_watts"], newcomer.truth["writes"], daemon.problems()) == (250, [], [])
    wait_for(lambda: [event["gpu"] for event in daemon.events("gpu_moved", "cap_set")] == [moved.id] * 2)
    wait_for(lambda: (daemon.get("/energy?gpu=1")["total_kwh"] or 0) >= used_kwh)
