"""Setting a cap, and what keeps it set."""
import json

import pytest

from harness import holds_for_samples, wait_for


def test_a_cap_is_saved_written_and_read_back(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    cap = daemon.set_cap(210).expect(200)  # The exact minimum: both bounds are inclusive.
    assert card.path("power1_cap").read_text().strip() == "210000000"
    assert (cap["watts"], cap["target_watts"], cap["in_force"], cap["source"]) == (210, 210, True, "manual")
    assert (cap["manual_watts"], cap["original_watts"]) == (210, 300)
    [event] = daemon.events()
    assert (event["type"], event["old_watts"], event["new_watts"]) == ("cap_set", 300, 210)
    assert (event["gpu"], event["actor"]) == (card.id, "token:127.0.0.1")
    assert daemon.metric("power_cap_watts", gpu=card.id) == 210


def test_a_card_nobody_asked_to_cap_is_never_written(sysfs, start_daemon):
    capped, other = sysfs.add(), sysfs.add()
    other.cap = 250
    written_at = other.written_at
    daemon = start_daemon()
    daemon.set_cap(210, capped.id).expect(200)
    daemon.delete("/gpus/1/power-cap").expect(200)
    daemon.restart()
    holds_for_samples(daemon, lambda: other.written_at == written_at)
    assert (daemon.cap(1)["target_watts"], daemon.cap(1)["source"]) == (None, "none")


def test_a_lost_cap_is_put_back_and_one_in_place_is_not_rewritten(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    card.cap = 300
    [event] = wait_for(lambda: daemon.events("cap_reapplied"))
    assert (card.cap, event["old_watts"], event["new_watts"]) == (210, 300, 210)
    written_at = card.written_at
    holds_for_samples(daemon, lambda: card.written_at == written_at)
    assert daemon.metric("power_cap_reapplied_total") == 1


def test_a_put_writes_even_what_reads_back_right(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon()
    for _ in range(2):
        daemon.set_cap(250).expect(200)
    assert daemon.metric("power_cap_writes_total") == 2


def test_a_cap_survives_a_kill_and_a_reboot(sysfs, start_daemon, tmp_path):
    card = sysfs.add()
    card.cap = 280
    boot_id = tmp_path / "proc/sys/kernel/random/boot_id"
    boot_id.parent.mkdir(parents=True)
    boot_id.write_text("first\n")
    daemon = start_daemon(proc_root=tmp_path / "proc")
    daemon.set_cap(210).expect(200)
    daemon.kill()
    assert daemon.start().cap()["original_watts"] == 280

    daemon.stop()
    assert card.cap == 210
    boot_id.write_text("second\n")
    card.unplug()
    card.plug()
    daemon.start()
    wait_for(lambda: daemon.events("cap_reapplied"))
    assert (card.cap, daemon.cap()["original_watts"]) == (210, 300)


def test_delete_restores_the_original_once(sysfs, start_daemon):
    card = sysfs.add()
    card.cap = 280
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    daemon.set_cap(250).expect(200)
    cap = daemon.delete("/gpus/0/power-cap").expect(200)
    assert (card.cap, cap["target_watts"], cap["original_watts"], cap["source"]) == (280, None, None, "none")
    card.cap = 230
    holds_for_samples(daemon, lambda: card.cap == 230)


def test_a_temporary_cap_outlives_a_kill_and_ends_by_itself(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(250).expect(200)
    expires = daemon.set_cap(210, **{"for": "2h"}).expect(200)["expires"]
    daemon.kill()
    cap = daemon.start().cap()
    assert (cap["source"], cap["expires"], cap["manual_watts"]) == ("temporary", expires, 250)
    assert daemon.set_cap(240).expect(200)["expires"] is None
    daemon.set_cap(220, **{"for": "1s"}).expect(200)
    wait_for(lambda: daemon.events("cap_expired") and card.cap == 240)


def test_a_cap_waits_for_a_card_that_is_away(sysfs, start_daemon):
    first, second = sysfs.add(), sysfs.add()
    daemon = start_daemon()
    first.unplug()
    wait_for(lambda: daemon.gpu()["state"] == "gone")
    assert daemon.gpu()["sample"]["power_watts"] is None and daemon.gpu(1)["id"] == second.id
    daemon.set_cap(100).expect(422, "out_of_range")
    cap = daemon.set_cap(210).expect(202)
    assert (cap["watts"], cap["target_watts"], cap["in_force"]) == (None, 210, False)
    first.plug()
    wait_for(lambda: first.cap == 210)


def test_another_model_in_the_slot_inherits_nothing(sysfs, start_daemon):
    old = sysfs.add("r9700")
    daemon = start_daemon()
    daemon.set_cap(270).expect(200)
    daemon.put("/policies/mine", {"type": "cap", "watts": 265, "gpus": [0]}).expect(200)
    daemon.stop()
    old.unplug()
    new = sysfs.add("rx7900xtx", slot=0)
    holds_for_samples(daemon.start(), lambda: new.cap == 290)
    new.unplug()
    old.plug()
    wait_for(lambda: old.cap == 265)


@pytest.mark.parametrize("gpu, demo, manual_watts", [("all", False, None), (0, False, 210), ("all", True, 210)])
def test_delete_on_all_drops_the_cap_of_a_card_that_was_taken_out(sysfs, start_daemon, gpu, demo, manual_watts):
    sysfs.add()
    removed = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(210, "all").expect(200)
    daemon.stop()
    removed.unplug()
    meanwhile = start_daemon(demo=demo, state_dir=daemon.state_dir)
    meanwhile.delete(f"/gpus/{gpu}/power-cap").expect(200)
    meanwhile.stop()
    removed.plug()
    assert daemon.start().cap(removed.id)["manual_watts"] == manual_watts
    assert (removed.id in [event["gpu"] for event in daemon.events("cap_cleared")]) == (manual_watts is None)


def test_a_saved_cap_that_a_new_range_excludes_is_fitted(sysfs, start_daemon):
    card = sysfs.add("rx9070")
    daemon = start_daemon()
    daemon.set_cap(244).expect(200)
    daemon.stop()
    card.set_range(0, 200, 220)
    card.cap = 200
    daemon.start()
    cap = wait_for(lambda: daemon.cap()["in_force"] and daemon.cap())
    assert (card.cap, cap["manual_watts"]) == (220, 244)
    assert "244 W" in cap["warning"] and len(daemon.events("cap_fitted")) == 1


def test_max_is_resolved_once_although_the_range_drifts(sysfs, start_daemon):
    card = sysfs.add("rx7900xtx")
    daemon = start_daemon()
    assert daemon.set_cap("max").expect(200)["manual_watts"] == 333
    card.set_range(300, 333, 383)
    holds_for_samples(daemon, lambda: card.cap == 333)


def test_the_range_is_read_for_each_request_and_quoted(sysfs, start_daemon):
    card = sysfs.add("rx7900xtx")
    daemon = start_daemon(interval="1m")
    problem = daemon.set_cap(210).expect(422, "out_of_range")
    assert (problem["min_watts"], problem["max_watts"]) == (261, 333)
    assert "261 to 333 W" in problem["detail"] and "kernel" in problem["detail"]
    card.set_range(294, 327, 350)
    assert daemon.set_cap(264).expect(422)["min_watts"] == 294
    assert daemon.set_cap(264, clamp=True).expect(200)["watts"] == 294


def test_min_stops_at_the_floor_where_the_minimum_reads_zero(sysfs, start_daemon):
    sysfs.add("rx9070")
    daemon = start_daemon()
    assert daemon.set_cap("min").expect(200)["watts"] == 110
    assert daemon.set_cap(60).expect(200)["watts"] == 60
    daemon.reload("floor_percent = 70")
    assert daemon.set_cap("min").expect(200)["watts"] == 154
    assert daemon.set_cap("default").expect(200)["watts"] == 220


def test_a_card_without_a_usable_range_says_so(sysfs, start_daemon):
    sysfs.add("rx7600s"), sysfs.add("phoenix")
    daemon = start_daemon()
    assert "95 W" in daemon.set_cap(80).expect(409, "not_supported")["detail"]
    daemon.set_cap(20, gpu=1).expect(409, "not_supported")
    daemon.set_cap(95, gpu="all").expect(409, "not_supported")
    assert not daemon.cap(0)["settable"] and not daemon.cap(1)["settable"]


def test_a_blank_limit_is_unknown_and_not_fatal(sysfs, start_daemon):
    card = sysfs.add()
    card.write(power1_cap_min="")
    daemon = start_daemon()
    cap = daemon.set_cap(250).expect(200)
    assert (cap["min_watts"], cap["max_watts"], card.cap) == (None, 300, 250)


def test_a_cap_that_reads_zero_is_never_saved_as_the_original(sysfs, start_daemon):
    card = sysfs.add()
    card.cap = 0
    daemon = start_daemon()
    assert daemon.cap()["watts"] is None
    assert daemon.set_cap(210).expect(200)["original_watts"] == 300


def test_all_is_validated_before_any_card_is_written(sysfs, start_daemon):
    cards = [sysfs.add("r9700"), sysfs.add("rx7900xtx"), sysfs.add("phoenix"), sysfs.add("rx7600s")]
    daemon = start_daemon()
    results = daemon.set_cap(210, "all").expect(422, "out_of_range")["results"]
    assert [result["status"] for result in results] == [409, 422]
    assert (cards[0].cap, daemon.cap(0)["manual_watts"]) == (300, None)
    results = daemon.set_cap("min", "all").expect(200)["results"]
    assert [(r["gpu"], r["power_cap"]["watts"]) for r in results] == [(cards[0].id, 210), (cards[1].id, 261)]
    daemon.delete("/gpus/all/power-cap").expect(200)
    assert (cards[0].cap, cards[1].cap) == (300, 290)


def test_power_that_stays_over_the_cap_raises_one_event(sysfs, start_daemon):
    card = sysfs.add()
    card.set_load(100, 420)
    daemon = start_daemon()
    daemon.set_cap(250).expect(200)
    assert "420 W" in wait_for(lambda: daemon.events("power_over_cap"))[0]["message"]
    holds_for_samples(daemon, lambda: len(daemon.events("power_over_cap")) == 1)


def test_read_only_writes_by_no_path(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    daemon.stop()
    card.cap = 300
    daemon.flags["read_only"] = True
    daemon.config_file.write_text('[policies.low]\ntype = "cap"\nwatts = 220\n')
    daemon.start()
    for response in (daemon.set_cap(250), daemon.set_cap(250, "all"), daemon.delete("/gpus/0/power-cap"),
                     daemon.post("/gpus/0/leases", {"watts": 250}),
                     daemon.put("/policies/other", {"type": "cap", "watts": 250})):
        response.expect(409, "read_only")
    holds_for_samples(daemon, lambda: card.cap == 300)
    assert "read-only" in daemon.cap()["reason"]


def test_a_lease_wins_moves_and_lapses(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(280).expect(200)
    lease = daemon.post("/gpus/0/leases", {"watts": 210, "ttl_seconds": 600, "holder": "sweep"}).expect(201)
    assert (card.cap, lease["power_cap"]["source"]) == (210, "lease")
    assert "lease" in daemon.set_cap(280).expect(200)["warning"]
    assert "sweep" in daemon.post("/gpus/0/leases", {"watts": 220}).expect(409, "leased")["detail"]
    assert daemon.put(f"/leases/{lease['id']}").expect(200)["expires"] >= lease["expires"]
    assert daemon.put(f"/leases/{lease['id']}", {"watts": 250}).expect(200)["power_cap"]["watts"] == 250
    daemon.put(f"/leases/{lease['id']}", {"watts": 100}).expect(422)
    daemon.put(f"/leases/{lease['id']}", {"ttl_seconds": 1}).expect(200)
    wait_for(lambda: card.cap == 280)
    daemon.put(f"/leases/{lease['id']}").expect(404)
    assert daemon.events("lease_lapsed")


@pytest.mark.parametrize("ending", ["delete_lease", "delete_cap", "kill"])
def test_a_lease_leaves_the_card_as_it_was(sysfs, start_daemon, ending):
    card = sysfs.add()
    card.cap = 270
    daemon = start_daemon()
    lease = daemon.post("/gpus/0/leases", {"watts": 210, "ttl_seconds": 600}).expect(201)
    if ending == "kill":
        daemon.kill()
        daemon.start()
    else:
        daemon.delete(f"/leases/{lease['id']}" if ending == "delete_lease" else "/gpus/0/power-cap")
    wait_for(lambda: card.cap == 270 and daemon.cap()["target_watts"] is None)


@pytest.mark.parametrize("content", ['{"format": 1, "caps": [', "", '{"format": 1, "boot_id": "", "caps": 7}'])
def test_a_damaged_state_file_is_moved_aside(sysfs, make_daemon, content):
    sysfs.add()
    daemon = make_daemon()
    daemon.state_dir.mkdir()
    (daemon.state_dir / "state.json").write_text(content)
    assert daemon.start().problems() == ["state_damaged"]
    assert [file.read_text() for file in daemon.state_dir.glob("state.json.damaged-*")] == [content]
    daemon.set_cap(210).expect(200)
    assert daemon.problems() == []


def test_a_newer_state_file_is_left_untouched(sysfs, make_daemon):
    card = sysfs.add()
    daemon = make_daemon()
    daemon.state_dir.mkdir()
    content = json.dumps({"format": 99, "whatever": "comes next"})
    (daemon.state_dir / "state.json").write_text(content)
    assert daemon.start().problems() == ["state_newer"]
    daemon.set_cap(210).expect(507, "storage_error")
    daemon.stop()
    assert (card.cap, (daemon.state_dir / "state.json").read_text()) == (300, content)
