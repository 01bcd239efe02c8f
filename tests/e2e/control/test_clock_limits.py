"""Clock limits against the model of the driver.

Those marked slow run at the default interval, and print the figures that docs/benchmarks.md gives (pytest -s).
"""
import json
import re
import time

import pytest

from harness import holds_for_samples, wait_for

XTX = "rx7900xtx+overdrive"
LIMIT = "/gpus/0/clock-limit"
STOCK_MHZ = 2735


def commands(card):
    return [write["text"].strip() for write in card.truth["clock_writes"]]


def limit_mhz(card):
    return card.truth["clock_limit_mhz"]


def is_as_found(card):
    truth = card.truth
    return truth["table_is_stock"] and truth["level"] == "auto" and truth["clock_limit_mhz"] >= 2444


@pytest.fixture
def start(start_driver, start_daemon):
    """One loaded card in clock_limits, and its daemon. Afterwards, every write must be one of the harmless kinds."""
    cards = []

    def start_both(model=XTX, load=100, before=(), **flags):
        driver = start_driver(model)
        cards.extend(driver.cards)
        cards[-1].set("load", load)
        for event in before:
            cards[-1].event(event)
        return cards[-1], start_daemon(driver.root, **{"clock_limits": cards[-1].id, **flags})

    yield start_both
    for card in cards:
        for command in commands(card):
            ceiling = re.fullmatch(r"s 1 (\d+)", command)
            assert command in ("c", "manual", "auto", "0 1") or 500 <= int(ceiling[1]) <= STOCK_MHZ


@pytest.mark.parametrize("model, phrases", [
    (XTX, ["1200 MHz", "clock_limits"]),
    ("rx7900xtx+clocks", ["game clock", "clock_limits", "amdgpu.ppfeaturemask=0xfff7ffff", "taints the kernel"]),
    ("rx6800xt+clocks", ["clock_limits", "taints the kernel"]),
    ("r9700+overdrive", ["game clock", "162 W", "6.12", "clock_limits"])])
def test_a_card_that_is_not_named_is_told_what_it_could_reach(start, model, phrases):
    card, daemon = start(model, clock_limits=None)
    refusal = daemon.set_cap(180).expect(422, "out_of_range")["detail"]
    findings = json.loads(daemon.cli("doctor", "--json", "--sysfs-root", daemon.flags["sysfs_root"]).stdout)
    [finding] = [finding for finding in findings["findings"] if finding["code"] == "clock_limit"]
    for phrase in ["Experimental", *phrases]:
        assert phrase in refusal and phrase in str(finding)
    daemon.put(LIMIT, {"mhz": 2400}).expect(409, "not_supported")
    daemon.put("/policies/low", {"type": "cap", "watts": 180})
    wait_for(lambda: daemon.cap()["in_force"])
    daemon.stop()
    assert commands(card) == []


@pytest.mark.parametrize("model", [XTX + "+old", "rx6800xt+overdrive", "phoenix+clocks"])
def test_a_fixed_ceiling_is_saved_timed_and_put_back(start, model):
    card, daemon = start(model)
    assert daemon.put(LIMIT, {"mhz": 1800}).expect(200)["mhz"] == limit_mhz(card) == 1800
    wait_for(lambda: daemon.get(LIMIT)["holding"])
    assert daemon.metric("clock_limit_hertz", gpu=card.id) == 1.8e9
    assert "1800 MHz (experimental)" in daemon.cli("status").stdout

    for event in ("reset", "rebind"):
        if event == "rebind":
            card.event("unbind")
            wait_for(lambda: daemon.gpu()["state"] == "gone")
        card.event(event)
        wait_for(lambda: limit_mhz(card) == 1800)

    assert "1500 MHz" in daemon.cli("clock", "1500MHz", "--for", "1s").stdout
    wait_for(lambda: limit_mhz(card) == 1800)
    daemon.stop()
    assert card.truth["table_is_stock"] and card.truth["level"] == "auto"
    daemon.start()
    wait_for(lambda: limit_mhz(card) == 1800)
    daemon.cli("clock", "--reset")
    assert is_as_found(card) and daemon.cap()["clock_limit"] is None


def test_a_target_shows_in_the_status_metrics_events_and_history(start):
    card, daemon = start("r9700+clocks")
    assert "to hold 180 W" in daemon.cli("cap", "180").stdout
    wait_for(lambda: daemon.metric("clock_limit_holding") == daemon.metric("power_cap_in_force") == 1)
    assert (daemon.metric("power_cap_watts"), daemon.metric("power_cap_target_watts")) == (210, 180)
    assert daemon.metric("clock_limit_writes_total") == 1
    assert "2350 MHz (experimental)" in daemon.cli("status").stdout
    assert "aiming at 180 W" in daemon.cli("events").stdout

    def highest(metric):
        return daemon.get(f"/gpus/0/series?metrics={metric}&from=-1m")["series"][metric]["max"]

    wait_for(lambda: 2350 in highest("clock_limit_mhz") and 180 in highest("clock_target_watts"))


def test_only_a_lower_ceiling_is_taken(start):
    card, daemon = start(before=["foreign table s 1 2400; c"])
    assert "never raises" in daemon.put(LIMIT, {"mhz": 2500}).expect(422, "out_of_range")["detail"]
    daemon.put(LIMIT, {"mhz": 400}).expect(422, "out_of_range")
    for body in ({}, {"mhz": "fast"}, {"mhz": 1.8e9}, {"mhz": 1800, "for": "0s"}, {"watts": 210}):
        daemon.put(LIMIT, body).expect(400)
    assert commands(card) == []
    daemon.put(LIMIT, {"mhz": 2000}).expect(200)
    daemon.delete(LIMIT).expect(200)
    assert limit_mhz(card) == 2400


@pytest.mark.parametrize("model", [XTX, "r9700+clocks"])
def test_a_crash_is_remembered(start, model):
    card, daemon = start(model)
    daemon.post("/gpus/0/leases", {"watts": 180, "ttl_seconds": 600}).expect(201)
    wait_for(lambda: limit_mhz(card) < 2400)
    daemon.kill()
    assert not is_as_found(card)
    daemon.start()
    wait_for(lambda: is_as_found(card))


def test_the_game_clock_says_what_it_reached(start):
    card, daemon = start("r9700+overdrive")
    cap = daemon.set_cap(180).expect(200)
    assert (cap["watts"], cap["target_watts"], cap["clock_limit"]["method"]) == (210, 180, "game_clock")
    assert commands(card) == ["manual", "0 1"]
    wait_for(lambda: "2350 MHz (experimental), where the card draws 172 W, within the target" in daemon.cap()["reason"])
    assert daemon.cap()["in_force"]

    card.event("work prefill")
    wait_for(lambda: not daemon.cap()["in_force"] and not daemon.cap()["clock_limit"]["holding"])
    wait_for(lambda: "180 W is out of reach" in (daemon.cap()["warning"] or ""))
    assert len(daemon.events("clock_limit_unreachable")) == 1
    assert "2350 MHz" in daemon.put(LIMIT, {"mhz": 1800}).expect(422)["detail"]

    card.event("reset")
    wait_for(lambda: limit_mhz(card) == 2350)
    assert daemon.set_cap("min").expect(200)["clock_limit"] is None
    assert is_as_found(card) and card.cap == 210
    assert "6.12" in daemon.events("clock_limit_released")[0]["message"]


@pytest.mark.parametrize("model, tuning, why", [
    (XTX, "table vo -50; c", "voltage offset of -50 mV"),
    (XTX, "fan_curve 0 40 30; c", "fan curve"),
    (XTX, "level manual", "'manual'"),
    ("r9700+clocks", "level manual", "'manual'"),
    ("r9700+overdrive", "table s -200; c", "clock offset of -200 MHz")])
def test_a_tuned_card_is_refused(start, model, tuning, why):
    card, daemon = start(model, before=["foreign " + tuning])
    assert why in daemon.set_cap(180).expect(422)["detail"]
    assert why in daemon.put(LIMIT, {"mhz": 2400}).expect(409)["detail"]
    daemon.put("/policies/low", {"type": "cap", "watts": 180})
    wait_for(lambda: why in daemon.get("/policies/low")["status"]["reason"])
    assert not daemon.cap()["in_force"]
    daemon.stop()
    assert commands(card) == []


def test_a_running_lact_is_refused(start, tmp_path):
    (tmp_path / "proc/41").mkdir(parents=True)
    (tmp_path / "proc/41/comm").write_text("lact\n")
    card, daemon = start(proc_root=tmp_path / "proc")
    assert "LACT" in daemon.set_cap(210).expect(422)["detail"]
    assert commands(card) == []


@pytest.mark.parametrize("model, event", [
    (XTX, "foreign table r"), (XTX, "foreign table s 1 2000; c"), (XTX + "+old", "foreign table vo -50; c"),
    (XTX + "+old", "foreign fan_curve 0 40 30; c"), ("r9700+clocks", "stable-pstate")])
def test_a_foreign_change_stops_it(start, model, event):
    card, daemon = start(model)
    daemon.put(LIMIT, {"mhz": 2350}).expect(200)
    wait_for(lambda: daemon.get(LIMIT)["holding"])
    written = commands(card)
    card.event(event)
    theirs = {key: card.truth[key] for key in ("clock_limit_mhz", "voltage_offset_mv", "has_fan_curve", "level")}
    assert "another program" in wait_for(lambda: daemon.events("clock_limit_stopped"))[0]["message"]
    assert "clock_limit_stopped" in daemon.problems() and not daemon.get(LIMIT)["holding"]
    daemon.delete(LIMIT)
    daemon.stop()
    assert commands(card) == written and theirs.items() <= card.truth.items()


def test_a_ceiling_is_judged_by_the_measured_clock(start):
    card, daemon = start(before=["ignore-commit"])
    assert not daemon.put(LIMIT, {"mhz": 1800}).expect(200)["holding"]
    wait_for(lambda: daemon.get(LIMIT)["holding"])
    assert limit_mhz(card) == 1800 and len(daemon.events("clock_limit_failed")) == 1


def test_three_failures_stop_it_until_a_person_asks_again(start):
    card, daemon = start(before=["ignore-commit 99"])
    daemon.put(LIMIT, {"mhz": 1800}).expect(200)
    assert "3 attempts" in wait_for(lambda: daemon.events("clock_limit_stopped"), timeout=60)[0]["message"]
    assert commands(card).count("s 1 1800") == 3
    card.event("ignore-commit 0")
    daemon.put(LIMIT, {"mhz": 1800}).expect(200)
    assert limit_mhz(card) == 1800 and daemon.problems() == []


@pytest.mark.parametrize("fault", ["reject-writes", "reject-commits"])
def test_a_refused_ceiling_is_not_kept(start, fault):
    card, daemon = start(before=[fault])
    daemon.put(LIMIT, {"mhz": 1800}).expect(502, "driver_error")
    assert is_as_found(card) and daemon.get(LIMIT)["manual_mhz"] is None


def test_a_hung_commit_stalls_only_that_card(start):
    card, daemon = start(before=["hang-commit"])
    assert not daemon.put(LIMIT, {"mhz": 1800}).expect(202)["holding"]
    card.event("unhang")
    wait_for(lambda: daemon.get(LIMIT)["holding"])


def test_a_sleeping_card_stays_asleep_and_gets_its_limit_when_it_wakes(start):
    card, daemon = start(XTX + "+headless", load=0, before=["lose-at-wake"])
    daemon.put(LIMIT, {"mhz": 1800}).expect(200)
    wait_for(lambda: daemon.gpu()["state"] == "asleep")
    holds_for_samples(daemon, lambda: card.truth["asleep"] and card.truth["wakeups"] == 0)
    card.set("load", 100)
    wait_for(lambda: limit_mhz(card) == 1800)
    assert daemon.events("clock_limit_failed", "clock_limit_stopped") == []


def test_read_only_writes_nothing_even_with_a_limit_saved(start):
    card, daemon = start()
    daemon.put(LIMIT, {"mhz": 1800}).expect(200)
    daemon.kill()
    written = commands(card)
    daemon.flags["read_only"] = True
    daemon.start().put(LIMIT, {"mhz": 1500}).expect(409, "read_only")
    assert "may still be on the card" in daemon.cap()["warning"]
    daemon.stop()
    assert commands(card) == written


def test_a_budget_counts_the_card_at_its_floor(start_driver, start_daemon):
    driver = start_driver(XTX, "r9700")
    for card in driver.cards:
        card.set("load", 100)
    daemon = start_daemon(driver.root, clock_limits="ALL")
    daemon.set_cap(180).expect(200)
    assert daemon.put("/policies/supply", {"type": "budget", "watts": 450}).expect(422)["min_watts"] == 471
    daemon.put("/policies/supply", {"type": "budget", "watts": 500})
    wait_for(lambda: [card.cap for card in driver.cards] == [261, 239])
    assert daemon.cap()["target_watts"] == 180


def mean_watts(card, seconds):
    start, joules = time.monotonic(), card.truth["energy_joules"]
    time.sleep(seconds)
    return (card.truth["energy_joules"] - joules) / (time.monotonic() - start)


def seconds_to_stay_near(card, watts, watch_seconds):
    """After this long, the true power never left 3 % of `watts`."""
    start = last_off = time.monotonic()
    while time.monotonic() < start + watch_seconds:
        if abs(card.truth["power_watts"] / watts - 1) > 0.03:
            last_off = time.monotonic()
        time.sleep(0.1)
    return last_off - start


@pytest.mark.slow
@pytest.mark.parametrize("model", [XTX, XTX + "+noisy+old"])
def test_an_rx_7900_xtx_is_held_at_210_watts(start, model):
    card, daemon = start(model, interval=None)
    daemon.put("/gpus/all/power-cap", {"watts": 210}).expect(200)
    seconds = {"start": seconds_to_stay_near(card, 210, 50)}
    for work in ("prefill", "decode"):
        card.event("work " + work)
        seconds[work] = seconds_to_stay_near(card, 210, 40)
    commits = commands(card).count("c")
    watts = mean_watts(card, 120)
    commits = commands(card).count("c") - commits
    wait_for(lambda: daemon.cap()["in_force"] and daemon.cap()["clock_limit"]["holding"])
    card.event("reset")
    seconds["reset"] = seconds_to_stay_near(card, 210, 15) - 2  # It refuses access for 2 s.
    print(f"{model}: seconds {seconds}, then {watts:.1f} W with {commits} commits in 2 minutes")
    assert seconds["start"] <= 45 and max(seconds["prefill"], seconds["decode"]) <= 30 and seconds["reset"] <= 5
    assert 0.97 * 210 <= watts <= 210.5 and commits <= 2 and card.cap == 261
    daemon.delete("/gpus/0/power-cap").expect(200)
    assert is_as_found(card) and card.cap == 290


@pytest.mark.slow
def test_a_thermal_policy_is_met_under_the_floor(start):
    card, daemon = start(XTX + "+noisy", interval=None)
    daemon.put("/policies/cool", {"type": "thermal", "target_celsius": 75})  # At the floor it would be 88 °C.
    time.sleep(120)
    readings = []
    for _ in range(60):
        readings.append(card.truth["junction_celsius"])
        time.sleep(1)
    print(f"{min(readings):.1f} to {max(readings):.1f} °C at {card.truth['power_watts']:.0f} W")
    assert 72 <= min(readings) and max(readings) <= 77
    assert daemon.get("/policies/cool")["status"]["reachable"] and daemon.events("policy_unreachable") == []


@pytest.mark.parametrize("command", [("clock", "1800"), ("cap", "210")])
def test_a_limit_that_a_move_puts_out_of_force_is_a_problem(start, start_driver, command):
    _, daemon = start()
    daemon.cli(*command)
    daemon.stop()
    after = start_driver("r9700", XTX)
    moved = after.cards[1]
    moved.set("load", 100)
    daemon.flags["sysfs_root"] = after.root
    daemon.start()
    wait_for(lambda: daemon.problems() == ["clock_limit_stopped"])
    assert f'"{moved.id}"]' in daemon.cli("status").stdout and commands(moved) == []
    assert daemon.cli("clock").stdout.count("not in clock_limits") == 1

    daemon.stop()
    daemon.flags["clock_limits"] = moved.id
    daemon.start()
    wait_for(lambda: commands(moved))
    assert daemon.problems() == []
