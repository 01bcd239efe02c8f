"""Switching, ending and editing caps and policies, through the API and the command."""
import pytest

from harness import wait_for

QUIET = {"type": "cap", "watts": 230}


def test_ending_a_temporary_cap_leaves_the_rest(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(250).expect(200)
    expires = daemon.set_cap(220, **{"for": "1h"}).expect(200)["expires"]
    lease = daemon.post("/gpus/0/leases", {"watts": 210, "ttl_seconds": 600}).expect(201)
    assert lease["power_cap"]["temporary"] == {"watts": 220, "expires": expires}
    cap = daemon.delete("/gpus/0/power-cap?only=temporary").expect(200)
    assert (cap["temporary"], cap["manual_watts"], cap["source"]) == (None, 250, "lease")
    daemon.delete(f"/leases/{lease['id']}").expect(204)
    daemon.set_cap(220, **{"for": "1h"}).expect(200)
    daemon.delete("/gpus/0/power-cap?only=policy").expect(400)
    assert daemon.cli("cap", "--end").returncode == 0 and card.cap == 250


def test_the_manual_cap_and_the_lease_each_end_alone(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.set_cap(250).expect(200)
    daemon.set_cap(220, **{"for": "1h"}, override_policies=True).expect(200)
    lease = daemon.post("/gpus/0/leases", {"watts": 210, "ttl_seconds": 600, "holder": "sweep"}).expect(201)
    cap = daemon.delete("/gpus/0/power-cap?only=manual").expect(200)
    assert (cap["manual_watts"], cap["temporary"]["watts"], cap["temporary_overrides_policies"]) == (None, 220, True)
    assert cap["lease"] == {"watts": 210, "holder": "sweep", "override_policies": False} and card.cap == 210
    assert daemon.delete("/gpus/0/power-cap?only=lease").expect(200)["lease"] is None and card.cap == 220
    daemon.put(f"/leases/{lease['id']}").expect(404)


def test_a_disabled_policy_is_kept_with_its_deadline(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    assert daemon.cli("policy", "set", "quiet", "--budget", 230, "--for", "2 hours", "--days", "daily").returncode == 0
    expires = daemon.get("/policies/quiet")["expires"]
    assert "disabled" in daemon.cli("policy", "disable", "quiet").stdout and card.cap == 300
    policy = daemon.restart().get("/policies/quiet")
    assert (policy["enabled"], policy["status"]["state"], policy["for"]) == (False, "disabled", "2h")
    assert daemon.cli("policy", "enable", "quiet").returncode == 0 and card.cap == 230
    assert expires and daemon.get("/policies/quiet")["expires"] == expires


def test_a_conditional_put_overwrites_nothing_unseen(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon()
    daemon.put("/policies/quiet", QUIET, headers={"If-Match": "*"}).expect(412, "conflict")
    created = daemon.put("/policies/quiet", QUIET, headers={"If-None-Match": "*"})
    seen = {"If-Match": created.headers["ETag"]}
    assert created.expect(200)["etag"] == seen["If-Match"] == daemon.request("GET", "/policies/quiet").headers["ETag"]
    daemon.put("/policies/quiet", QUIET, headers={"If-None-Match": "*"}).expect(412, "conflict")
    daemon.put("/policies/quiet", {**QUIET, "watts": 240}, headers=seen).expect(200)
    daemon.put("/policies/quiet", {**QUIET, "watts": 250}, headers=seen).expect(412, "conflict")
    daemon.delete("/policies/quiet", headers=seen).expect(412, "conflict")
    assert card.cap == 240


@pytest.mark.parametrize("rule", [QUIET, {"type": "budget", "watts": 230}, {"type": "thermal", "target_celsius": 40}])
def test_every_type_waits_for_its_conditions(sysfs, start_daemon, rule):
    card = sysfs.add()
    card.set_load(100, 300)
    daemon = start_daemon()
    status = daemon.put("/policies/dear", {**rule, "when": {"price_above": 0.3}}).expect(200)["status"]
    assert (status["state"], card.cap) == ("waiting", 300) and "no price" in status["warnings"][0]
    daemon.reload("price_per_kwh = 0.4")
    wait_for(lambda: (card.cap or 300) < 300, "the policy's cap")
    assert daemon.put("/policies/dear", {**rule, "when": {"user": "ann"}}).json["status"]["state"] == "waiting"
    assert card.cap == 300


@pytest.mark.parametrize("watts, warning", [(150, "under the 210 W floor"), (400, "over the 300 W maximum")])
def test_a_cap_outside_the_range_warns_before_it_applies(sysfs, start_daemon, watts, warning):
    sysfs.add()
    assert warning in start_daemon().cli("policy", "set", "later", "--cap", watts, "--process", "blender").stdout


def test_a_policy_that_lists_an_absent_card_can_be_edited(sysfs, start_daemon):
    card, absent = sysfs.add(), sysfs.add(slot=2)
    daemon = start_daemon()
    daemon.put("/policies/quiet", {**QUIET, "gpus": [0, 1]}).expect(200)
    absent.unplug()
    edited = {**QUIET, "watts": 240, "gpus": [0, absent.id.upper()]}
    policy = daemon.restart().put("/policies/quiet", edited).expect(200)
    assert (policy["gpus"], policy["status"]["state"], card.cap) == ([card.id, absent.id], "waiting_for_card", 240)
    daemon.put("/policies/other", edited).expect(404)


def test_a_pattern_that_cannot_match_does_not_stop_a_start(sysfs, start_daemon):
    sysfs.add()
    daemon = start_daemon(config='[policies.a]\ntype = "cap"\nwatts = 210\nwhen.process = "/bin/python3"')
    status = daemon.get("/policies/a")["status"]
    assert status["state"] == "unreachable" and "never match" in status["reason"]


def test_input_as_people_type_it(sysfs, start_daemon):
    card = sysfs.add()
    daemon = start_daemon(config='log_level = "INFO"\nkeep_hours = "Forever"\nfloor_percent = "40"')
    for typed, watts in [("250", 250), (" 240 W", 240), ("MIN", 210)]:
        assert daemon.set_cap(typed).expect(200)["watts"] == watts
    assert daemon.set_cap(262.5, clamp=True).expect(200)["watts"] == 262
    assert daemon.cli("cap", "272.5", "--clamp", "--gpu", "ALL").returncode == 0 and card.cap == 272
    typed = {"type": "Thermal", "sensor": "EDGE", "target_celsius": "80", "gpus": "All",
             "when": {"days": ["Sat", "Sun"]}}
    policy = daemon.put("/policies/cool", typed).expect(200)
    assert [policy[key] for key in typed] == ["thermal", "edge", 80, "all", {"days": "Sat,Sun"}]
