"""A bill changes only when someone means it to."""
import csv
import datetime as dt
import json
import random
import subprocess
from zoneinfo import ZoneInfo

import pytest

from harness import BIN, wait_for
from harness.storage import QUARTER, Clock, sql, write_format_1

BERLIN = ZoneInfo("Europe/Berlin")
SEASONS = """
currency = "EUR"
[[tariff]]
per_kwh = 0.55
when = { months = "Jun-Sep", days = "mon-fri", from = "16:00", to = "21:00" }
[[tariff]]
per_kwh = 0.11
when = { months = "oct-mar", from = "1:00", to = "5:00" }
"""


def at(text):
    return int(dt.datetime.fromisoformat(text).replace(tzinfo=BERLIN).timestamp())


def prices(daemon, *words):
    done = daemon.cli("prices", *words)
    assert done.returncode == 0, done.stderr
    return done.stdout


def rates(daemon):
    return [(rate["from"] and rate["from"][:16], rate["per_kwh"]) for rate in daemon.get("/prices")["rates"]]


@pytest.fixture
def on_a_friday(sysfs, start_daemon, tmp_path):
    sysfs.add().set_load(100, 200)
    clock = Clock(tmp_path)
    clock.step(at("2027-01-01 12:00") - int(clock.now()))
    return start_daemon(config='price_per_kwh = 0.3\ncurrency = "EUR"', time_zone="Europe/Berlin", env=clock.env)


def test_a_month_matches_an_independent_calculation_across_a_restart_and_a_later_rate(sysfs, make_daemon):
    start, end = at("2025-09-16"), at("2025-10-16")
    outage = range(at("2025-09-24 22:15"), at("2025-09-27 09:30"))
    choose = random.Random(1)
    millijoules = {time: choose.randrange(1, 270_000_000) for time in range(start - 86400, end + 86400, QUARTER)
                   if time not in outage}
    day_ahead = {time: choose.randrange(-100, 900) / 1000 for time in range(at("2025-09-30"), at("2025-10-04"), 3600)}
    standing = {0: 0.28, at("2025-09-22"): 0.35, at("2025-10-02 12:00"): 0.31}

    def price(time):
        local = dt.datetime.fromtimestamp(time, BERLIN)
        if time - time % 3600 in day_ahead:
            return day_ahead[time - time % 3600]
        if local.month == 9 and local.weekday() < 5 and 16 <= local.hour < 21:
            return 0.55
        if local.month == 10 and 1 <= local.hour < 5:
            return 0.11
        return standing[max(since for since in standing if since <= time)]

    def assert_bill():
        costs, gaps = {}, {}
        for time in range(start, end, QUARTER):
            day = dt.datetime.fromtimestamp(time, BERLIN).date().isoformat()
            gaps[day] = gaps.get(day, 0) + QUARTER * (time in outage)
            if time not in outage:
                costs[day] = costs.get(day, 0) + millijoules[time] / 3.6e9 * price(time)
        report = daemon.get(f"/energy?from={start}&to={end}")
        sheet = list(csv.DictReader(daemon.cli("energy", "--from", start, "--to", end, "--csv").stdout.splitlines()))
        for days, key in ((report["periods"], "label"), (report["gpus"][0]["periods"], "label"), (sheet, "period")):
            assert {day[key]: float(day["cost"]) for day in days if day["cost"]} == pytest.approx(costs, abs=1e-8)
            assert {day[key]: float(day["unmeasured_seconds"]) for day in days} == gaps
        assert report["total_cost"] == pytest.approx(sum(costs.values()), abs=1e-8)
        assert report["unmeasured_seconds"] == report["gpus"][0]["unmeasured_seconds"] == len(outage)

    daemon = make_daemon(config="price_per_kwh = 0.28" + SEASONS, time_zone="Europe/Berlin")
    write_format_1(daemon, sysfs.add().id, millijoules)
    daemon.start()
    daemon.put("/prices", {"prices": [{"from": time, "to": time + 3600, "per_kwh": per_kwh}
                                      for time, per_kwh in day_ahead.items()]}).expect(200)
    prices(daemon, "--rate", "0.31", "--from", "2 Oct 2025 12:00")
    assert "then the rate of 0.31 takes over" in prices(daemon, "--rate", "0,35", "--from", "2025-09-22")
    assert_bill()
    table = daemon.cli("energy", "--from", start, "--to", end).stdout
    assert "UNMEASURED" in table and "For 2d11h15m of this range a card was not measured" in table

    daemon.kill()
    daemon.start()
    assert_bill()
    assert daemon.get("/prices")["now_per_kwh"] == 0.31
    daemon.reload('price_per_kwh = 0.5\ncurrency = "EUR"')
    assert daemon.get("/prices")["now_per_kwh"] == 0.5
    assert_bill()
    daemon.restart()
    assert_bill()

    prices(daemon, "--rate", "0.4", "--from", "2025-10-10")
    standing[at("2025-10-10")] = 0.4
    assert_bill()
    assert daemon.get("/prices")["now_per_kwh"] == 0.5


def test_a_configured_rate_holds_from_when_it_is_loaded_and_says_so(sysfs, start_daemon):
    sysfs.add().set_load(100, 200)
    daemon = start_daemon(config="price_per_kwh = 1000")

    def use_energy():
        before = daemon.get("/energy")["total_kwh"] or 0
        wait_for(lambda: (daemon.get("/energy")["total_kwh"] or 0) > before + 1e-5)

    use_energy()
    daemon.reload("price_per_kwh = 3000")
    use_energy()
    daemon.config_file.write_text("price_per_kwh = 7000")
    daemon.restart()
    use_energy()
    daemon.restart()
    changes = daemon.events("prices_changed")
    assert [(event["actor"], event["message"].split(",")[0]) for event in changes] == [
        ("daemon", f"the configuration brings a standing rate of {rate} a kWh") for rate in (3000, 7000)]

    second, third = (dt.datetime.fromisoformat(rate["from"]).timestamp() for rate in daemon.get("/prices")["rates"][1:])
    samples = sql(daemon, "SELECT time, energy_joules FROM samples WHERE energy_joules")
    cost = sum(joules / 3.6e6 * (1000 if time < second else 3000 if time < third else 7000) for time, joules in samples)
    assert daemon.get(f"/energy?to={samples[-1][0] + 0.002:.3f}")["total_cost"] == pytest.approx(cost, abs=1e-7)


def test_a_write_never_guesses_backwards_and_confirms_with_the_zone(on_a_friday):
    daemon = on_a_friday
    for words, confirmed in [
        (("--from", "saturday", "--to", "Monday"), "from Sat 2027-01-02 00:00 CET to Mon 2027-01-04 00:00 CET"),
        (("--from", "Jan 9", "--to", "10 jan 6pm"), "from Sat 2027-01-09 00:00 CET to Sun 2027-01-10 18:00 CET"),
        (("--from", "22:00", "--to", "23:30"), "from Fri 2027-01-01 22:00 CET to Fri 2027-01-01 23:30 CET"),
        (("--from", "tue 22:00", "--to", "06:00"), "from Tue 2027-01-05 22:00 CET to Wed 2027-01-06 06:00 CET"),
        (("--from", "last tuesday", "--to", "yesterday"), "from Tue 2026-12-29 00:00 CET to Thu 2026-12-31 00:00 CET"),
    ]:
        assert f"Saved: a kWh costs 0.9 {confirmed} (Europe/Berlin)." in prices(daemon, *words, "--set", "0.9")
    saved = daemon.get("/prices")["prices"]
    for typed, cause in (("Dec 15", "give the year"), ("09:00", "has passed today"), ("2h", "ahead or back")):
        refused = daemon.cli("prices", "--from", typed, "--rate", "0.9")
        assert refused.returncode != 0 and cause in refused.stderr, refused.stderr
    assert (daemon.get("/prices")["prices"], rates(daemon)) == (saved, [(None, 0.3)])


def test_a_rate_is_set_corrected_and_replaced_and_each_change_has_its_actor(on_a_friday):
    daemon = on_a_friday
    assert "is 0.35 a kWh from Fri 2027-01-15 00:00 CET on" in prices(daemon, "--rate", "0.35", "--from", "jan 15")
    assert "Unchanged" in prices(daemon, "--rate", "0.35", "--from", "2027-01-15")
    daemon.put("/prices", {"rate": {"per_kwh": 0.2, "from": "2026-12-01", "to": "2026-12-08"}}).expect(200)
    assert rates(daemon.restart()) == [
        (None, 0.3), ("2026-11-30T23:00", 0.2), ("2026-12-07T23:00", 0.3), ("2027-01-14T23:00", 0.35)]
    prices(daemon, "--rate", "0.4", "--from", "2026-12-05", "--replace")
    assert rates(daemon) == [(None, 0.3), ("2026-11-30T23:00", 0.2), ("2026-12-04T23:00", 0.4)]
    assert [event["actor"].split(":")[0] for event in daemon.events("prices_changed")] == ["user", "token", "user"]

    for cause, body in [("not negative", {"rate": {"per_kwh": -1}}), ("not negative", {"rate": {}}),
                        ("one of", {"rate": {"per_kwh": 1}, "prices": []}), ("one of", {}),
                        ("form", {"rate": {"per_kwh": 1, "form": "today"}}),
                        ("in the past", {"tariffs_from": "tomorrow"})]:
        assert cause in daemon.put("/prices", body).expect(400)["detail"]
    assert len(daemon.events("prices_changed")) == 3


def test_a_new_tariff_leaves_the_past_alone_until_it_is_given_a_date(on_a_friday):
    daemon = on_a_friday

    def nights():
        steps = daemon.get("/prices?from=2026-12-29&to=2027-01-03")["effective"]
        return [step["from"][:10] for step in steps if step["source"] == "tariff"]

    daemon.reload("price_per_kwh = 0.3" + SEASONS)
    assert nights() == ["2027-01-02"]
    assert "tariffs (2) apply from Thu 2026-12-31 00:00 CET on" in prices(daemon, "--tariffs", "--from", "yesterday")
    assert nights() == ["2026-12-31", "2027-01-01", "2027-01-02"]


def test_one_command_sets_the_rate_on_several_hosts_and_names_the_one_that_it_missed(sysfs, start_daemon, tmp_path):
    boxes = [start_daemon(time_zone=zone, price_per_kwh=0.3) for zone in ("UTC", "Asia/Tokyo")]
    hosts = [f"unix:{path}" for path in (*(box.socket for box in boxes), tmp_path / "none")]
    command = [BIN / "gpuwatt", "prices", "--rate", "0.35", "--from", "2026-11-15", "--host", ",".join(hosts)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 3 and all(part in done.stdout for part in (*hosts, "(UTC)", "(Asia/Tokyo)")), done.stdout
    assert [rates(box)[1] for box in boxes] == [("2026-11-15T00:00", 0.35), ("2026-11-14T15:00", 0.35)]
    again = json.loads(subprocess.run([*command, "--json"], capture_output=True).stdout)
    assert [host.get("changed") for host in again["hosts"]] == [False, False, None]
