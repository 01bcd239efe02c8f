"""Policies through the API. tests/unit/daemon/ holds their behaviour over simulated time."""
from datetime import datetime, timedelta, timezone

import pytest

from harness import holds_for_samples, wait_for


def test_a_policy_is_a_ceiling_that_is_saved(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    policy = daemon.put("/policies/quiet", {"type": "cap", "watts": 230, "gpus": [0]}).expect(200)
    assert (card.cap, policy["gpus"], policy["status"]["active"]) == (230, [card.id], True)
    cap = daemon.set_cap(280).expect(200)
    assert (cap["watts"], cap["manual_watts"], cap["source"]) == (230, 280, "policy:quiet")
    assert cap["limits"] == [{"source": "policy:quiet", "watts": 230}] and "quiet" in cap["warning"]
    assert daemon.set_cap(220).expect(200)["source"] == "manual"
    assert daemon.set_cap(300, override_policies=True, **{"for": "1h"}).expect(200)["watts"] == 300
    assert daemon.delete("/gpus/0/power-cap").expect(200)["watts"] == 230

    daemon.kill()
    assert daemon.start().get("/policies")["policies"] == [policy]
    assert daemon.put("/policies/quiet", policy).expect(200) == policy
    daemon.delete("/policies/quiet").expect(204)
    assert (card.cap, daemon.cap()["target_watts"]) == (300, None)


def test_a_schedule_follows_its_own_zone(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon(time_zone="UTC")
    tokyo = datetime.now(timezone(timedelta(hours=9)))
    when = {"from": f"{tokyo - timedelta(hours=1):%H:%M}", "to": f"{tokyo + timedelta(hours=1):%H:%M}"}
    assert not daemon.put("/policies/hours", {"type": "cap", "watts": 210, "when": when}).json["status"]["active"]
    assert card.cap == 300
    daemon.put("/policies/hours", {"type": "cap", "watts": 210, "when": {**when, "zone": "Asia/Tokyo"}}).expect(200)
    assert f"at most 210 W, from {when['from']} to {when['to']} in Asia/Tokyo" in daemon.events()[-2]["message"]
    assert card.cap == 210 and f"until {tokyo - timedelta(hours=8):%H:%M}" in daemon.cap()["reason"]


def test_a_dry_run_shows_the_effect_and_changes_nothing(sysfs, start_daemon):
    cards = [sysfs.add(), sysfs.add()]
    cards[0].set_load(100, 300)
    daemon = start_daemon()
    effects = daemon.put("/policies/supply?dry_run=true", {"type": "budget", "watts": 520}).expect(200)["effects"]
    assert [(effect["watts"], effect["target_watts"]) for effect in effects] == [(300, 300), (300, 220)]
    holds_for_samples(daemon, lambda: cards[1].cap == 300)
    assert daemon.get("/policies")["policies"] == daemon.events() == []


def test_a_policy_under_the_floor_is_reported(sysfs, start_daemon):
    card = sysfs.add("rx7900xtx")
    daemon = start_daemon()
    status = daemon.put("/policies/low", {"type": "cap", "watts": 210}).expect(200)["status"]
    assert card.cap == 261 and not status["reachable"] and "261 W floor" in daemon.cap()["warning"]
    assert daemon.metric("policy_unreachable", policy="low") == 1 and daemon.events("policy_unreachable")


def test_min_follows_a_reloaded_floor(sysfs, start_daemon):
    card = sysfs.add("rx9070")
    daemon = start_daemon()
    assert "when" not in daemon.put("/policies/low", {"type": "cap", "watts": "min", "when": None}).expect(200)
    assert card.cap == 110
    daemon.reload("floor_percent = 30")
    wait_for(lambda: card.cap == 66)


def test_a_failed_sensor_sends_the_card_to_its_floor(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.put("/policies/cool", {"type": "thermal", "target_celsius": 80}).expect(200)
    assert card.cap == 300
    card.write(temp2_input="")
    wait_for(lambda: "no reading" in daemon.cap()["reason"] and card.cap == 210)


def test_a_budget_counts_a_card_that_takes_no_cap(sysfs, start_daemon):
    card, _, _ = sysfs.add(), sysfs.add("rx7600s"), sysfs.add("phoenix")
    daemon = start_daemon()
    problem = daemon.put("/policies/supply", {"type": "budget", "watts": 300}).expect(422, "out_of_range")
    assert problem["min_watts"] == 305 and "210 W" in problem["detail"] and "95 W" in problem["detail"]
    daemon.put("/policies/supply", {"type": "budget", "watts": 345}).expect(200)
    assert card.cap == 250


BAD_POLICIES = [
    ({"watts": 210}, 400, "'type' is missing"),
    ({"type": "caps", "watts": 210}, 400, "did you mean 'cap'"),
    ({"type": "cap"}, 400, "'watts' is missing"),
    ({"type": "cap", "watts": 210, "sensor": "edge"}, 400, "unknown key 'sensor'"),
    ({"type": "cap", "watts": 210, "gpus": []}, 400, "gpus"),
    ({"type": "cap", "watts": 210, "gpus": [9]}, 404, "no GPU '9'"),
    ({"type": "cap", "watts": 210, "gpus": [1]}, 409, "cannot be capped"),
    ({"type": "cap", "watts": 210, "when": {"from": "09:00"}}, 400, "both from and to"),
    ({"type": "cap", "watts": 210, "when": {"from": "9", "to": "18:00"}}, 400, "HH:MM"),
    ({"type": "cap", "watts": 210, "when": {"day": "mon"}}, 400, "did you mean 'days'"),
    ({"type": "cap", "watts": 210, "when": {"days": "mon", "zone": "Berlin"}}, 400, "time zone"),
    ({"type": "thermal", "target_celsius": 176}, 400, "target_celsius"),
    ({"type": "thermal", "target_celsius": 80, "sensor": "hotspot"}, 400, "junction"),
    ({"type": "thermal", "target_celsius": 80, "sensor": "memory"}, 409, "has no memory sensor"),
    ({"type": "cap", "watts": 210, "when": {"process": "/usr/bin/python3"}}, 400, "leave out the folder"),
    ({"type": "cap", "watts": 210, "when": {"process": "python train.py"}}, 400, "arguments are not compared"),
    ({"type": "cap", "watts": 210, "when": {"process": "python|node"}}, 400, "regular expression"),
    ({"type": "cap", "watts": 210, "for": "0s"}, 400, "longer than 0"),
    ({"type": "budget", "watts": "max"}, 400, "a number of watts"),
]


def test_a_bad_policy_names_its_cause_and_is_not_kept(sysfs, start_daemon):
    card, _ = sysfs.add(), sysfs.add("phoenix")
    for name in ("temp3_input", "temp3_label", "temp3_crit"):
        card.path(name).unlink()
    daemon = start_daemon()
    for body, status, cause in BAD_POLICIES:
        assert cause in daemon.put("/policies/mine", body).expect(status)["detail"]
    daemon.put("/policies/mine?dry_run=", {"type": "cap", "watts": 210}).expect(400)
    daemon.put("/policies/a%20b", {"type": "cap", "watts": 210}).expect(400)
    daemon.delete("/policies/mine").expect(404)
    assert daemon.get("/policies")["policies"] == [] and card.cap == 300


@pytest.mark.parametrize("when, watts", [
    ({"process": "python3"}, 210), ({"process": "train.py", "user": "root"}, 210), ({"process": "pt_*"}, 210),
    ({"process": "secret"}, 300), ({"process": "python*", "user": "ann"}, 300)])
def test_a_policy_holds_while_a_matching_process_does(sysfs, start_daemon, tmp_path, when, watts):
    card = sysfs.add()
    node, holder = sysfs.root / "class/kfd/kfd/topology/nodes/1", sysfs.root / "class/kfd/kfd/proc/4242"
    for folder in (node, holder, tmp_path / "proc/4242"):
        folder.mkdir(parents=True)
    (node / "gpu_id").write_text("777\n")
    (node / "properties").write_text("simd_count 128\nlocation_id 768\ndomain 0\n")
    (holder / "vram_777").write_text("1000000\n")
    (tmp_path / "proc/4242/comm").write_text("pt_main_thread\n")
    (tmp_path / "proc/4242/exe").symlink_to("/usr/bin/python3.12")
    (tmp_path / "proc/4242/cmdline").write_text("/venv/bin/python3\0-u\0src/train.py\0--key\0secret\0")
    (tmp_path / "proc/4242/status").write_text("Uid:\t0\t0\t0\t0\n")
    daemon = start_daemon(proc_root=tmp_path / "proc")
    daemon.put("/policies/training", {"type": "cap", "watts": "min", "when": when}).expect(200)
    assert card.cap == watts
    assert daemon.gpu()["processes"][0]["script"] == "train.py"
    assert daemon.get("/gpus/0", headers={"X-Forwarded-For": "192.0.2.1"})["processes"][0]["script"] is None
    (holder / "vram_777").unlink()
    holder.rmdir()
    wait_for(lambda: card.cap == 300 and daemon.cap()["target_watts"] is None)
