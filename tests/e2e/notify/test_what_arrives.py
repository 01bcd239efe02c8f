"""The message that matters arrives: in a flood, across a restart, at a stop, and on each service's terms."""
import json

import pytest

from harness import holds_for_samples, wait_for
from harness.receivers import SECRET, Discord, fail_job, heat, table


def test_failed_jobs_neither_hold_back_nor_push_out_a_warning(sysfs, start_daemon, make_receiver):
    card, receiver = sysfs.add(), make_receiver()
    daemon = start_daemon(config=table("phone", receiver))
    for trial in range(210):
        fail_job(daemon, f"trial-{trial}")
        if trial == 5:
            heat(daemon, card, 113)
    receiver.start()
    daemon.reload()
    wait_for(lambda: len(receiver.received) >= 2)
    assert "overheating" in receiver.types()[:2]  # One job's message may have been on its way.
    assert sum(int(headers["Gpuwatt-Dropped"]) for headers, _ in receiver.received) == 11


def test_each_budget_gets_its_own_message(sysfs, start_daemon, make_receiver):
    cards, receiver = [sysfs.add() for _ in range(3)], make_receiver().start()
    daemon = start_daemon(config=table("phone", receiver, events=["budget_exceeded"]))
    for index, card in enumerate(cards):
        daemon.put(f"/policies/supply{index}", {"type": "budget", "watts": 250, "gpus": [index]}).expect(200)
        wait_for(lambda: card.cap == 250)
    for card in cards:
        card.set_load(100, 300)
        card.cap = 300
    wait_for(lambda: {json.loads(body)["why"]["subject"] for _, body in receiver.received}
             == {"supply0", "supply1", "supply2"})


def test_a_card_that_was_reset_and_away_gets_its_all_clear_at_once(start_driver, start_daemon, make_receiver):
    driver, receiver = start_driver("r9700", "phoenix"), make_receiver().start()
    daemon = start_daemon(driver.root, config=table("phone", receiver))
    for event, message in (("hang", "gpu_unresponsive"), ("unhang", "gpu_recovered"),
                           ("unbind", "gpu_gone"), ("rebind", "gpu_recovered")):
        driver.cards[0].event(event)
        wait_for(lambda: receiver.types()[-1:] == [message], message)
    assert daemon.problems() == []


def test_a_card_that_cooled_while_the_daemon_was_down_gets_one_all_clear(sysfs, start_daemon, make_receiver):
    card, receiver = sysfs.add(), make_receiver().start()
    daemon = start_daemon(config=table("phone", receiver))
    heat(daemon, card, 113)
    daemon.restart()
    holds_for_samples(daemon, lambda: not daemon.events("cooled"))
    daemon.stop()
    card.write(temp2_input=60_000)
    daemon.start()
    wait_for(lambda: receiver.types()[-1:] == ["cooled"])
    daemon.restart()
    holds_for_samples(daemon, lambda: len(daemon.events("cooled")) == 1)


def test_a_crash_is_told_but_not_a_stop_or_each_turn_of_a_crash_loop(sysfs, start_daemon, make_receiver):
    sysfs.add()
    receiver = make_receiver().start()
    daemon = start_daemon(config=table("phone", receiver)).restart()
    assert len(daemon.events("daemon_started")) == 2 and not daemon.events("daemon_crashed")
    for crashes in (1, 2, 3):
        daemon.kill()
        daemon.start()
        assert daemon.events("daemon_crashed")[-1]["why"]["code"] == "daemon_killed"
        wait_for(lambda: len(receiver.received) >= min(crashes, 2) and not any(daemon.state_dir.glob("notify-*")))
    fail_job(daemon, "train.py")
    wait_for(lambda: receiver.types() == ["daemon_crashed", "daemon_crashed", "job_failed"])


def test_a_power_cut_is_told_from_a_crash(sysfs, start_daemon, tmp_path):
    sysfs.add()
    boot_id = tmp_path / "proc/sys/kernel/random/boot_id"
    boot_id.parent.mkdir(parents=True)
    boot_id.write_text("first\n")
    daemon = start_daemon(proc_root=tmp_path / "proc")
    daemon.kill()
    boot_id.write_text("second\n")
    assert [event["why"]["code"] for event in daemon.start().events("daemon_crashed")] == ["machine_went_down"]


def test_a_clock_limit_that_cannot_be_lifted_at_a_stop_is_told(start_driver, start_daemon, make_receiver):
    driver, receiver = start_driver("rx7900xtx+overdrive"), make_receiver().start()
    card = driver.cards[0]
    card.set("load", 100)
    daemon = start_daemon(driver.root, clock_limits="all", config=table("phone", receiver))
    daemon.put("/gpus/0/clock-limit", {"mhz": 1800}).expect(200)
    card.event("reject-writes")
    daemon.stop()
    assert card.truth["clock_limit_mhz"] == 1800 and receiver.types() == ["clock_limit_stopped"]


def test_discord_is_asked_whether_it_kept_the_message(sysfs, start_daemon, make_receiver):
    sysfs.add()
    discord = make_receiver(Discord).start()
    discord.script = [500]
    daemon = start_daemon(config=table("chat", discord, format="discord", url=discord.url + "?thread_id=7"))
    assert [daemon.post("/notify/test").expect(200)["results"][0]["status"] for _ in range(2)] == [500, 200]


@pytest.mark.parametrize("service, status", [("discord", 404), ("slack", 403), ("slack", 404), ("slack", 410)])
def test_a_webhook_that_is_gone_is_left_alone_until_a_reload(sysfs, start_daemon, make_receiver, service, status):
    card = sysfs.add()
    gone, other, renewed = (make_receiver().start() for _ in range(3))
    gone.status = status
    daemon = start_daemon(config=table("chat", gone, format=service) + table("other", other))
    fail_job(daemon, "train.py")
    heat(daemon, card, 113)
    heat(daemon, card, 60)
    wait_for(lambda: len(other.received) == 3)  # That takes longer than the wait before a second try.
    health = daemon.request("GET", "/healthz").text
    assert len(gone.attempts) == 1 and "make a new webhook" in health and SECRET not in health
    daemon.reload(table("chat", renewed, format=service))
    wait_for(lambda: len(renewed.received) == 3 and daemon.problems() == [])
