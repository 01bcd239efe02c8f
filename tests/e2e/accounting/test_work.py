"""Who works on a card, with real processes as its holders: shares, policies, and news of runs that nobody reports."""
import contextlib
import json

import pytest
from harness import holds_for_samples, wait_for
from harness.holders import GIB, LiveHolder, groups


@pytest.fixture
def box(start_driver, start_daemon, make_receiver, tmp_path):
    """A card that reads a full load at rest, with a resting server of 20 GiB and a trainer that has not begun."""
    driver, phone = start_driver("r9700"), make_receiver().start()
    card, = driver.cards
    card.event("pegged on")
    daemon = start_daemon(driver.root, interval="250ms", config=f"""long_job = "3s"
idle_after = "4s"
price_per_kwh = 0.3
[notify.phone]
url = "{phone.url}"
""")
    with contextlib.ExitStack() as stack:
        stack.enter_context(LiveHolder(card, tmp_path / "ComfyUI/main.py", 20 * GIB))
        trainer = stack.enter_context(LiveHolder(card, tmp_path / "llm/train.py"))
        wait_for(lambda: workers(daemon) == {"ComfyUI/main.py": False, "train.py": False})
        yield daemon, card, trainer, phone


def workers(daemon):
    return {process["program"]: process["working"] for process in daemon.get("/gpus/0", unix=True)["processes"]}


def train(card, trainer, works=True):
    trainer.does("work" if works else "rest")
    card.set("load", 100 if works else 0)


def observed(daemon):
    return [job for job in daemon.get("/jobs", unix=True)["jobs"] if job["kind"] == "observed"]


def test_a_card_that_rests_at_full_load_does_not_work_and_its_holders_are_listed_as_idle(box):
    daemon, *_ = box
    gpu = daemon.gpu()
    assert (gpu["sample"]["busy_percent"], gpu["working"]) == (100, False)
    assert gpu["idle_since"] and all(process["idle_since"] for process in gpu["processes"])
    assert daemon.metric("working") == 0
    assert "idle" in next(line for line in daemon.cli("status").stdout.splitlines() if "ComfyUI/main.py" in line)


def test_the_worker_pays_and_only_a_worker_meets_when_working(box):
    daemon, card, trainer, _ = box
    for name, watts, process in (("server", 220, "ComfyUI/*"), ("trainer", 260, ["eval.py", "train.py"])):
        daemon.put(f"/policies/{name}", {"type": "cap", "watts": watts, "when": {"process": process, "working": True}})
    assert card.cap == 300
    train(card, trainer)
    wait_for(lambda: card.cap == 260 and workers(daemon) == {"ComfyUI/main.py": False, "train.py": True})
    before = groups(daemon, "program")
    holds_for_samples(daemon, lambda: card.cap == 260, count=16)
    after = groups(daemon, "program")
    added = {name: each["kwh"] - before.get(name, {"kwh": 0})["kwh"] for name, each in after.items()}
    assert added["train.py"] > 0.9 * sum(added.values())
    train(card, trainer, works=False)
    wait_for(lambda: card.cap == 300)


def test_a_long_run_is_one_job_across_a_restart_and_its_hang_and_its_end_reach_the_phone(box):
    daemon, card, trainer, phone = box
    train(card, trainer)
    first, = wait_for(lambda: observed(daemon))
    assert (first["name"], first["folder"], first["state"], first["pid"]) == ("train.py", "llm", "running", trainer.pid)
    daemon.restart()
    wait_for(lambda: workers(daemon).get("train.py"))
    train(card, trainer, works=False)
    wait_for(lambda: "job_idle" in phone.types())
    assert observed(daemon)[0]["idle_since"]
    train(card, trainer)
    wait_for(lambda: daemon.events("job_resumed"))
    trainer.end()
    card.set("load", 0)
    wait_for(lambda: "job_ended" in phone.types())

    job, = observed(daemon)
    assert (job["id"], job["started"], job["state"]) == (first["id"], first["started"], "ended")
    assert job["cost"] == pytest.approx(job["energy_joules"] / 3.6e6 * 0.3, rel=0.01)
    assert [kind for kind in phone.types() if kind != "job_resumed"] == ["job_idle", "job_ended"]
    message = json.loads(phone.received[-1][1])["message"]
    assert "train.py" in message and "kWh" in message


def test_a_guest_sees_that_something_works_but_not_what(box):
    daemon, card, trainer, _ = box
    train(card, trainer)
    wait_for(lambda: daemon.events("job_started"))
    guest = {"headers": {"X-Forwarded-For": "192.0.2.1"}}
    assert any(process["working"] for process in daemon.get("/gpus/0", **guest)["processes"])
    for path in ("/gpus", "/jobs", "/events", "/metrics", "/energy?group=program"):
        text = daemon.request("GET", path, **guest).text
        assert not any(name in text for name in ("train.py", "llm", "ComfyUI")), path
