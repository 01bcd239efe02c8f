"""Totals over several hosts, and commands that a configuration tool repeats."""
import json
import subprocess

import pytest

from harness import BIN, Sysfs, wait_for


class Lab:
    """Two boxes with a card each, and a third that is not there."""

    def __init__(self, folder, start_daemon):
        self.cards = [Sysfs(folder / name).add() for name in ("a", "b")]
        self.boxes = [start_daemon(card.root, config=f'price_per_kwh = 0.5\ncurrency = "{currency}"\n')
                      for card, currency in zip(self.cards, ("EUR", "USD"))]
        self.names = [f"unix:{box.socket}" for box in self.boxes]
        self.absent = f"unix:{folder}/none"
        self.file = folder / "hosts"
        self.file.write_text("\ufeff" + "\r\n".join([*self.names, self.absent]))

    def command(self, *words):
        return [BIN / "gpuwatt", *map(str, words), "--hosts-file", self.file]

    def run(self, *words, status=3):
        done = subprocess.run(self.command(*words), capture_output=True, text=True, timeout=120)
        assert done.returncode == status, done.stderr
        return done.stdout + done.stderr

    def json(self, *words):
        report = json.loads(self.run(*words, "--json"))
        assert [host["ok"] for host in report["hosts"]] == [True, True, False]
        return report


@pytest.fixture
def lab(tmp_path, start_daemon):
    return Lab(tmp_path, start_daemon)


def changed(daemon, *words):
    done = daemon.cli(*words, "--json")
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["changed"]


def test_a_repeated_cap_says_that_nothing_changed(sysfs, start_daemon):
    sysfs.add(), sysfs.add()
    daemon = start_daemon()
    steps = [("250 --gpu 0", True), ("250W --gpu 0", False), ("250 --gpu all", True), ("250 --gpu all", False),
             ("min --gpu 0", True), ("5 --clamp --gpu 0", False), ("--end --gpu 0", False),
             ("210 --for 1h --gpu 0", True), ("210 --for 1h --gpu 0", True), ("--end --gpu all", True),
             ("--reset --gpu all", True), ("--reset --gpu all", False), ("default --gpu 1", True)]
    assert [(words, changed(daemon, "cap", *words.split())) for words, _ in steps] == steps
    results = json.loads(daemon.cli("cap", "300", "--gpu", "all", "--json").stdout)["results"]
    assert [result["changed"] for result in results] == [True, False]
    assert "nothing changed" in daemon.cli("cap", "300", "--gpu", "0").stdout

    # Under a policy the card stays where it is, but what is saved differs.
    daemon.put("/policies/low", {"type": "cap", "watts": 210}).expect(200)
    assert "nothing changed" not in daemon.cli("cap", "280", "--gpu", "0").stdout
    daemon.post("/gpus/1/leases", {"watts": 250, "ttl_seconds": 600}).expect(201)
    assert changed(daemon, "cap", "--reset", "--gpu", "1")


def test_a_repeated_policy_says_that_nothing_changed_and_is_no_event(sysfs, start_daemon, tmp_path):
    card = sysfs.add()
    daemon = start_daemon()
    office = "set office --cap 210 --days mon-fri --gpu 0"
    steps = [(office + " --dry-run", True), (office, True), (office, False), (office + " --dry-run", False),
             (f"set office --cap 210W --days mon-fri --gpu {card.id}", False), ("enable office", False),
             ("disable office", True), ("disable office", False), (office, True)]
    assert [(words, changed(daemon, "policy", *words.split())) for words, _ in steps] == steps
    daemon.restart()
    assert "Nothing changed" in daemon.cli("policy", *office.split()).stdout
    (tmp_path / "office.json").write_text(daemon.cli("policy", *office.split(), "--json").stdout)
    assert not changed(daemon, "policy", "set", "office", "--file", tmp_path / "office.json")
    assert len(daemon.events("policy_set")) == 3
    assert all(changed(daemon, "policy", *office.split(), "--for", "1h") for _ in range(2))


def test_policies_and_caps_on_every_box(lab):
    lab.boxes[0].put("/policies/low", {"type": "cap", "watts": 220}).expect(200)
    assert "1 would change" in lab.run("policy", "set", "low", "--cap", 220, "--dry-run")
    report = lab.json("policy", "set", "low", "--cap", 220)
    assert [host.get("changed") for host in report["hosts"]] == [False, True, None]
    assert (report["changed"], report["totals"], report["missing"]) == (True, {"changed": 1}, [lab.absent])
    assert [card.cap for card in lab.cards] == [220, 220]
    text = lab.run("policy", "set", "low", "--cap", 220)
    assert f"from 2 of 3 hosts: nothing changed. Missing: {lab.absent}." in text and "no daemon answers" in text
    assert [line.split()[:2] for line in lab.run("policy").splitlines()[1:3]] == [[name, "low"] for name in lab.names]
    assert lab.json("policy")["totals"] == lab.json("policy", "show", "low")["totals"] == {"policies": 2}
    assert lab.json("policy", "disable", "low")["totals"] == {"changed": 2}
    assert lab.run("policy", "delete", "low", "--host", lab.names[1]).count("Deleted the policy low") == 2
    assert lab.json("policy", "delete", "low", "--if-exists")["changed"] is False
    assert "low" in lab.run("policy", "delete", "low", status=1)
    assert "goes with `gpuwatt policy delete" in lab.run("policy", "show", "low", "--if-exists", status=2)
    assert [lab.json("cap", 250)["changed"] for _ in range(2)] == [True, False]


def test_events_are_merged_in_time(lab):
    for box, watts in ((1, 210), (0, 220), (1, 230)):
        lab.boxes[box].put("/gpus/0/power-cap", {"watts": watts}).expect(200)
    wait_for(lambda: [len(box.events("cap_set")) for box in lab.boxes] == [1, 2])
    lines = lab.run("events", "--type", "cap_set", "--gpu", 0).splitlines()
    assert [line.split()[2] for line in lines[1:4]] == [lab.names[box] for box in (1, 0, 1)]
    assert f"In all, from 2 of 3 hosts: 3 events. Missing: {lab.absent}." in lines
    assert f"--host {lab.names[1]}" in lab.run("events", "--type", "cap_set", "--limit", 1)
    assert "numbers its own" in lab.run("events", "--after", 1, status=2)


def test_following_takes_up_a_box_that_comes_late(lab, tmp_path):
    lab.boxes[1].stop()
    lab.boxes[0].put("/gpus/0/power-cap", {"watts": 210}).expect(200)
    log = tmp_path / "log"

    def seen():
        return [(event["host"], event["new_watts"]) for event in map(json.loads, log.read_text().split("\n")[:-1])]

    with log.open("w") as output, subprocess.Popen(lab.command("events", "--follow", "--json", "--type", "cap_set"),
                                                   stdout=output) as process:
        try:
            wait_for(seen)
            lab.boxes[1].start().put("/gpus/0/power-cap", {"watts": 220}).expect(200)
            wait_for(lambda: len(seen()) > 1)
            lab.boxes[0].put("/gpus/0/power-cap", {"watts": 230}).expect(200)
            wait_for(lambda: len(seen()) > 2)
        finally:
            process.kill()
    assert seen() == [(lab.names[0], 210), (lab.names[1], 220), (lab.names[0], 230)]


def test_jobs_add_up_by_currency_and_a_box_counts_once(lab):
    for box, kwh in ((0, 1), (1, 2), (0, 4), (1, None)):
        job = lab.boxes[box].post("/jobs", {"kind": "run", "name": f"job-{kwh}", "gpus": [0]}).expect(201)
        figures = {"state": "finished", "energy_joules": kwh and kwh * 3.6e6}
        lab.boxes[box].put(f"/jobs/{job['id']}", figures).expect(200)
    totals = lab.json("jobs")["totals"]
    assert (totals["jobs"], totals["kwh"], totals["costs"]) == (4, 7, {"EUR": 2.5, "USD": 1})
    text = lab.run("jobs", "--host", lab.boxes[0].url)
    assert "from 2 of 3 hosts: 4 jobs (1 without a figure), 7.000 kWh, 2.50 EUR + 1.00 USD" in text
    assert f"{lab.names[0]} is the same daemon as {lab.boxes[0].url}" in text
    assert lab.run("jobs", "--limit", 1).count("not counted") == 2


def test_a_file_of_one_host_keeps_the_shape_of_several(lab):
    lab.file.write_text(lab.names[0])
    for command, key in (("energy", "total_kwh"), ("events", "events"), ("jobs", "jobs"), ("policy", "policies")):
        report = json.loads(lab.run(command, "--json", status=0))
        assert set(report) == {"hosts", "totals", "missing"} and key in report["hosts"][0]


def test_no_total_is_given_where_no_box_answers(lab):
    lab.file.write_text(lab.absent)
    assert "In all" not in lab.run("jobs")
    assert json.loads(lab.run("jobs", "--json"))["totals"] is None
    lab.file.write_text(lab.absent, encoding="utf-16")
    assert "is in UTF-16" in lab.run("jobs", status=2)


def test_a_box_under_two_names_counts_once_in_the_power(lab):
    for card in lab.cards:
        card.set_load(90, 200)
    wait_for(lambda: [box.gpu()["sample"]["power_watts"] for box in lab.boxes] == [200, 200])
    assert "400 W in all, from 2 cards" in lab.run("status", "--host", lab.boxes[0].url)
