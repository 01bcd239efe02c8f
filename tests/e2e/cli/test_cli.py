"""The subcommands that speak the API, against one daemon."""
import csv
import json
import os
import pty
import re
import subprocess
from contextlib import contextmanager

import pytest

from harness import BIN, wait_for


@pytest.fixture
def card(sysfs):
    return sysfs.add()


@pytest.fixture
def daemon(card, start_daemon):
    return start_daemon()


def ok(daemon, *arguments, **options):
    done = daemon.cli(*arguments, **options)
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


def fails(daemon, status, *arguments):
    done = daemon.cli(*arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stderr


@contextmanager
def running(daemon, *arguments):
    """Gives a function that returns the whole lines reported so far."""
    report = daemon.folder / "report"
    report.touch()
    with subprocess.Popen(daemon.cli_command(*arguments, "--output", report)) as process:
        try:
            yield lambda: report.read_text().split("\n")[:-1]
        finally:
            process.kill()


def on_terminal(daemon, *arguments, **environment):
    master, slave = pty.openpty()
    subprocess.run(daemon.cli_command(*arguments), stdout=slave, env={"TERM": "xterm", **environment}, check=True)
    text = os.read(master, 65536).decode()
    os.close(master)
    os.close(slave)
    return text


def test_status_gives_readings_with_units_and_the_reason_for_the_cap(daemon, card):
    card.set_load(97, 209)
    daemon.set_cap(250).expect(200)
    daemon.put("/policies/office", {"type": "cap", "watts": 210}).expect(200)
    wait_for(lambda: daemon.gpu()["sample"]["power_watts"] == 209 and daemon.cap()["watts"] == 210)
    text = ok(daemon, "status")
    assert re.search(r"^0 .* 97% +209 W .* 210 W +50 °C +1.0/32.0 GiB +2400 MHz +900 rpm", text, re.M), text
    assert re.search(rf"210-300 W +policy:office +{re.escape(daemon.cap()['reason'])}.* 250 W", text), text
    report = json.loads(ok(daemon, "status", "--json", "--check"))
    assert (report["gpus"][0]["power_cap"], report["problems"]) == (daemon.cap(), [])


def test_status_shows_a_card_that_is_gone_without_its_old_readings(daemon, card):
    card.unplug()
    wait_for(lambda: daemon.gpu()["state"] == "gone")
    assert re.search(r"gone +- +- +- +-", ok(daemon, "status"))


def test_a_simulated_card_is_labelled_in_every_report_of_figures(start_daemon):
    daemon = start_daemon(demo=True)
    wait_for(lambda: daemon.get("/energy")["total_kwh"])
    for command in ("status", "cap", "cap 210", "history", "energy"):
        assert "simulated" in ok(daemon, *command.split())


def test_status_reports_problems_and_check_fails_on_them(daemon):
    daemon.reload("intervall = 1")
    assert "intervall" in ok(daemon, "status")
    fails(daemon, 1, "status", "--check")


def test_colour_is_only_for_a_terminal_unless_asked_for(daemon):
    assert "\x1b" not in ok(daemon, "status")
    assert "\x1b" in ok(daemon, "status", "--color", "always")
    assert "\x1b" in on_terminal(daemon, "status")
    assert "\x1b" not in on_terminal(daemon, "status", NO_COLOR="1")


def test_watch_waits_out_a_restart(daemon):
    with running(daemon, "status", "--interval", "100ms", "--json") as lines:
        wait_for(lines)
        daemon.stop()
        wait_for(lambda: "error" in json.loads(lines()[-1]))
        daemon.start()
        wait_for(lambda: "gpus" in json.loads(lines()[-1]))


def test_cap_sets_shows_and_resets(daemon, card):
    assert "300 W -> 210 W" in ok(daemon, "cap", "210")
    for word, watts in (("220W", 220), ("max", 300), ("min", 210)):
        assert json.loads(ok(daemon, "cap", word, "--json"))["watts"] == card.cap == watts
    ok(daemon, "cap", "999", "--clamp", "--for", "2h")
    assert (card.cap, daemon.cap()["source"]) == (300, "temporary")
    assert re.search(r"300 W +210-300 W +temporary", ok(daemon, "cap"))
    ok(daemon, "cap", "--reset")
    assert (card.cap, daemon.cap()["source"]) == (300, "none")


def test_cap_says_when_a_policy_holds_the_card_lower_and_can_lift_it(daemon, card):
    ok(daemon, "policy", "set", "quiet", "--cap", "220W")
    assert "quiet" in ok(daemon, "cap", "280")
    assert card.cap == 220
    ok(daemon, "cap", "280", "--for", "1h", "--override-policies")
    assert card.cap == 280


def test_cap_is_saved_for_the_only_card_while_it_is_away(daemon, card):
    card.unplug()
    wait_for(lambda: daemon.gpu()["state"] == "gone")
    assert "saved" in ok(daemon, "cap", "210")
    card.plug()
    wait_for(lambda: card.cap == 210)


def test_a_refused_command_says_why_and_changes_nothing(daemon, card):
    ok(daemon, "policy", "set", "keep", "--temperature", "100C")
    report = daemon.folder / "report"
    report.write_text("old")
    for status, words, expected in [
        (5, "cap 100", "210"),
        (5, f"cap 100 --output {report}", "300"),
        (2, "cap 210000000", "microwatts"),
        (2, "cap -5", "positive"),
        (2, "cap 210 --for 2", "--for"),
        (2, "cap --for 2h", "needs a cap"),
        (2, "cap 210 --reset", "not both"),
        (2, "cap 210 --gpu 7", card.id),
        (2, "cap 210 --output /nonexistent/report", "/nonexistent/report"),
        (1, "status --output /dev/full", "No space"),
        (2, "policy delete keep --dry-run", "--dry-run goes with"),
        (2, "policy delete other", "other"),
        (2, "policy set x --budget 400 --sensor edge", "--sensor goes with --temperature"),
        (2, "policy set x --cap 210 --days monday-funday", "funday"),
        (2, "policy set ../gpus --cap 210", "name"),
        (2, "history --metrics powr", "did you mean 'power'"),
        (2, "energy --from yesteryear", "yesteryear"),
        (2, "events --limit 0", "limit"),
    ]:
        assert expected in fails(daemon, status, *words.split()), words
    assert (daemon.cap()["manual_watts"], report.read_text()) == (None, "old")
    assert [policy["name"] for policy in daemon.get("/policies")["policies"]] == ["keep"]


def test_among_several_cards_it_takes_the_only_one_that_fits_or_lists_them(sysfs, start_daemon):
    integrated, first = sysfs.add("phoenix"), sysfs.add()
    daemon = start_daemon()
    ok(daemon, "cap", "210")
    assert first.cap == 210

    second = sysfs.add("rx7900xtx")
    wait_for(lambda: [gpu["power_cap"]["settable"] for gpu in daemon.get("/gpus")["gpus"]] == [False, True, True])
    listing = fails(daemon, 2, "cap", "280")
    assert all(word in listing for word in ("--gpu", integrated.id, first.id, second.id))
    assert "261" in fails(daemon, 5, "cap", "250", "--gpu", "all")
    assert (first.cap, second.cap) == (210, 290)
    ok(daemon, "cap", "280", "--gpu", second.id[5:])
    assert (first.cap, second.cap) == (210, 280)
    results = json.loads(ok(daemon, "cap", "250", "--gpu", "all", "--clamp", "--json"))["results"]
    assert [result["power_cap"]["watts"] for result in results] == [first.cap, second.cap] == [250, 261]


def test_a_change_over_tcp_needs_the_token(daemon, card):
    def cap(watts, *arguments, **environment):
        return subprocess.run([BIN / "gpuwatt", "cap", watts, *arguments], capture_output=True, text=True,
                              env={"GPUWATT_HOST": daemon.url, **environment})

    refused = cap("210")
    assert (refused.returncode, card.cap) == (4, 300) and "--token-file" in refused.stderr
    assert (cap("210", "--token", "wrong").returncode, card.cap) == (4, 300)
    assert (cap("220", "--token-file", daemon.state_dir / "token").returncode, card.cap) == (0, 220)
    assert (cap("230", GPUWATT_TOKEN=daemon.token).returncode, card.cap) == (0, 230)


def test_a_read_only_daemon_refuses(card, start_daemon):
    assert re.search("read.only", fails(start_daemon(read_only=True), 4, "cap", "210"))


def test_policies_are_set_listed_copied_and_deleted(daemon, card):
    trial = ok(daemon, "policy", "set", "psu", "--budget", "250", "--gpu", "0", "--dry-run")
    assert re.search(r"300 W +250 W", trial) and "nothing was saved" in trial
    assert (card.cap, "No policies" in ok(daemon, "policy")) == (300, True)

    when = {"days": "mon-fri", "from": "22:00", "to": "06:00", "zone": "UTC", "process": "python*"}
    ok(daemon, "policy", "set", "night", "--cap", "min", "--gpu", "0", *(f"--{k}={v}" for k, v in when.items()))
    ok(daemon, "policy", "set", "cool", "--temperature", "80", "--sensor", "edge")
    ok(daemon, "policy", "set", "copy", "--file", "-", input=ok(daemon, "policy", "show", "night", "--json"))
    copy = daemon.get("/policies/copy")
    assert (copy["when"], copy["gpus"]) == (when, [card.id])
    listing = ok(daemon, "policy")
    assert "mon-fri 22:00-06:00 UTC while python* runs" in listing and "edge at 80 °C" in listing
    ok(daemon, "policy", "delete", "night")
    assert [policy["name"] for policy in json.loads(ok(daemon, "policy", "--json"))["policies"]] == ["cool", "copy"]


def test_history_and_energy_report_what_was_sampled(sysfs, start_daemon):
    sysfs.add().set_load(90, 200)
    sysfs.add("phoenix").set_load(50, 40)
    daemon = start_daemon(price_per_kwh=1_000_000, currency="EUR")
    wait_for(lambda: daemon.gpu()["sample"]["energy_joules"] and daemon.get("/energy")["total_kwh"])
    wait_for(lambda: re.search(r"^power +200 W +200 W +200 W", ok(daemon, "history", "--last", "1m"), re.M))
    rows = csv.DictReader(ok(daemon, "history", "--csv", "--metrics", "busy", "--last", "5m").splitlines())
    assert {value for row in rows for key, value in row.items() if "busy_percent" in key} - {""} == {"90"}
    assert 200 in json.loads(ok(daemon, "history", "--json"))["series"]["power_watts"]["avg"]
    assert "no such history" in ok(daemon, "history", "--from", "2020-01-01", "--to", "2020-01-01T12:00:00+02:00")

    daemon.stop()
    for card in sysfs.cards:
        card.unplug()
    daemon.start()
    energy = json.loads(ok(daemon, "energy", "--json"))
    text = ok(daemon, "energy")
    assert re.search(rf"^Total .* {energy['total_cost']:.2f} EUR\b", text, re.M), text
    assert "integrated" in text


def test_events_are_listed_and_followed_across_a_restart(daemon):
    daemon.set_cap(210).expect(200)
    assert re.search(r"cap_set +token:\S+ +.*210 W", ok(daemon, "events", "--gpu", "0"))
    with running(daemon, "events", "--follow", "--json", "--type", "cap_set") as lines:
        wait_for(lines)
        daemon.set_cap(220).expect(200)
        daemon.restart().set_cap(230).expect(200)
        wait_for(lambda: len(lines()) >= 3)
        assert [json.loads(line) for line in lines()] == daemon.events("cap_set")
