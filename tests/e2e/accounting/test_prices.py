"""Tariffs and dated prices."""
import datetime as dt
import json
import random
import subprocess
from zoneinfo import ZoneInfo

import pytest

from harness import BIN, wait_for
from harness.holders import groups
from harness.storage import QUARTER, Clock, sql, write_format_1

TWO_RATES = """
price_per_kwh = 0.32
currency = "EUR"
[[tariff]]
per_kwh = 0.18
when = { days = "Mon-Fri", from = "22:30", to = "6:00" }
[[tariff]]
per_kwh = 0.18
when = { days = "weekends" }
"""


def span(start, end, per_kwh):
    return {"from": start, "to": end, "per_kwh": per_kwh}


def put_prices(daemon, *spans):
    return daemon.put("/prices", {"prices": spans})


def seconds(text):
    return dt.datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize("zone_name, month, hours", [
    ("Europe/Berlin", 10, 745), ("Europe/Berlin", 3, 743), ("Australia/Adelaide", 4, 721)])
def test_a_month_with_two_rates_a_negative_hour_and_a_clock_change(sysfs, make_daemon, zone_name, month, hours):
    zone = ZoneInfo(zone_name)
    start, end = (int(dt.datetime(2025, each, 1, tzinfo=zone).timestamp()) for each in (month, month + 1))
    assert end - start == hours * 3600
    choose = random.Random(month)
    millijoules = {time: choose.randrange(270_000_000) for time in range(start - 86400, end + 86400, QUARTER)}
    negative = int(dt.datetime(2025, month, 12, 13, tzinfo=zone).timestamp())
    spike = negative + 5 * 86400 + QUARTER

    def price(time):
        local = dt.datetime.fromtimestamp(time, zone)
        if negative <= time < negative + 3600:
            return -0.07
        if time == spike:
            return 1.9
        weekday_night = local.time() >= dt.time(22, 30) or (local.hour < 6 and local.weekday() != 0)
        return 0.18 if weekday_night or local.weekday() >= 5 else 0.32

    by_day = {}
    for time in range(start, end, QUARTER):
        day = dt.datetime.fromtimestamp(time, zone).date().isoformat()
        by_day[day] = by_day.get(day, 0) + millijoules[time] / 3.6e9 * price(time)

    daemon = make_daemon(config=TWO_RATES, time_zone=zone_name)
    write_format_1(daemon, sysfs.add().id, millijoules)
    daemon.start()
    put_prices(daemon, span(f"2025-{month}-12 13:00", f"12.{month}.2025 2pm", "-0.07"),
               span(spike, spike + QUARTER, 1.9)).expect(200)
    daemon.kill()
    daemon.start()
    in_month = f"&from=2025-{month}&to=2025-{month + 1}"
    report = daemon.get(f"/energy?by=day{in_month}")
    assert {day["label"]: day["cost"] for day in report["gpus"][0]["periods"]} == pytest.approx(by_day, abs=1e-8)
    assert report["total_cost"] == pytest.approx(sum(by_day.values()), abs=1e-8)
    by_hour = daemon.get(f"/energy?by=hour{in_month}")["gpus"][0]["periods"]
    assert len(by_hour) == hours and sum(hour["cost"] < 0 for hour in by_hour) == 1
    assert list(groups(daemon, "user", in_month)) == ["unknown"]
    assert sql(daemon, "SELECT round(sum(energy_joules) * 1000) FROM accounts WHERE kind = 'unknown'") == [
        (sum(millijoules.values()),)]


def test_a_put_replaces_what_it_covers_and_a_bad_one_changes_nothing(sysfs, start_daemon):
    daemon = start_daemon(currency="EUR", time_zone="UTC")
    day = seconds("2026-01-05T00:00:00Z")

    def at(start, end, per_kwh):
        return span(day + start * 3600, day + end * 3600, per_kwh)

    def hours(key, query=""):
        return [((seconds(each["from"]) - day) / 3600, (seconds(each["to"]) - day) / 3600, each["per_kwh"])
                for each in daemon.get(f"/prices{query}")[key]]

    put_prices(daemon, at(10, 12, 0.3), at(0, 10, 0.1)).expect(200)
    put_prices(daemon, at(2, 2.25, -0.2), at(9, 11, 0.12345), at(5, 6, None)).expect(200)
    expected = [(0, 2, 0.1), (2, 2.25, -0.2), (2.25, 5, 0.1), (6, 9, 0.1), (9, 11, 0.12345), (11, 12, 0.3)]
    assert hours("prices") == expected
    assert hours("effective", f"?from={day + 4 * 3600}&to={day + 7 * 3600}") == [(4, 5, 0.1), (5, 6, None), (6, 7, 0.1)]
    daemon.put("/prices", daemon.get("/prices")).expect(200)

    for cause, body in [
        ("prices[1]: to", {"prices": [at(0, 1, 9), at(3, 2, 9)]}),
        ("two of the prices cover", {"prices": [at(0, 2, 9), at(1, 3, 9)]}),
        ("per_kwh", {"prices": [{"from": day, "to": day + 900}]}),
        ("per_kwh", {"prices": [at(0, 1, "cheap")]}),
        ("day or the month", {"prices": [span("01/02/2026", "2026-03-01", 9)]}),
        ("currency", {"currency": "USD", "prices": [at(0, 1, 9)]}),
        ("list", {"prices": at(0, 1, 9)}),
        ("object", {"prices": [7]}),
        ("object", [at(0, 1, 9)]),
    ]:
        assert cause in daemon.put("/prices", body).expect(400)["detail"]
    assert hours("prices") == expected
    assert sql(daemon, "SELECT per_kwh FROM prices") == [(each[2],) for each in expected]

    over_them = ("prices", "--from", "2026-01-04", "--to", "2026-01-06", "--set", "0.25")
    refused = daemon.cli(*over_them)
    assert refused.returncode != 0 and "(6, from Mon 2026-01-05 00:00 UTC" in refused.stderr
    assert "--replace" in refused.stderr and hours("prices") == expected
    assert "0.2500 EUR" in daemon.cli(*over_them, "--replace").stdout
    assert hours("prices") == [(-24, 24, 0.25)]
    assert daemon.cli("prices", "--from", "2026-01-01", "--remove").returncode == 0
    assert hours("prices") == []


@pytest.mark.parametrize("config, cause", [
    ("[tariff]\nper_kwh = 1", "double brackets"),
    ("[[tariff]]\nwhen = {days = 'sat'}", "per_kwh"),
    ("[[tariff]]\nper_kwh = 1\nwhen = {from = '22:00'}", "both from and to"),
    ("[[tariff]]\nper_kwh = 1\nwhen = {user = 'ann'}", "user"),
    ("[[tariff]]\nper_kwh = 1\ncurrency = 'EUR'", "line 3: currency must come before"),
    ("[[tariff]]\nper_kwh = 1\n" * 101, "at most 100"),
], ids=range(6))
def test_a_wrong_tariff_is_refused_with_its_cause(tmp_path, config, cause):
    (tmp_path / "gpuwatt.toml").write_text(config)
    result = subprocess.run([BIN / "gpuwattd", "--check-config", "--config", tmp_path / "gpuwatt.toml"],
                            capture_output=True, text=True)
    assert result.returncode == 2 and cause in result.stderr, result.stderr


def test_price_above_and_the_counters_follow_the_price_of_the_moment(sysfs, start_daemon, tmp_path):
    card = sysfs.add()
    card.set_load(100, 200)
    clock = Clock(tmp_path)
    clock.step(int(seconds("2027-01-04T12:00:00Z") - clock.now()))  # A Monday.
    daemon = start_daemon(config=TWO_RATES, time_zone="UTC", env=clock.env)
    daemon.put("/policies/dear", {"type": "cap", "watts": 220, "when": {"price_above": 0.3}}).expect(200)
    wait_for(lambda: card.cap == 220 and daemon.metric("user_energy_cost_total"))
    assert daemon.metric("user_energy_credit_total") == 0

    clock.step(11 * 3600)
    wait_for(lambda: card.cap == 300 and daemon.metric("energy_price_per_kwh") == 0.18)
    assert daemon.get("/policies/dear")["status"]["reason"] == "the price is 0.18, not above 0.3"
    put_prices(daemon, span("2027-01-04 23:00", "2027-01-04 23:15", 0.9),
               span("2027-01-04 23:15", "2027-01-04 23:30", -0.1)).expect(200)
    wait_for(lambda: card.cap == 220)
    daemon.restart()
    assert daemon.cap()["source"] == "policy:dear"
    clock.step(QUARTER)
    wait_for(lambda: card.cap == 300 and daemon.metric("user_energy_credit_total", user="unknown"))


def test_a_cost_that_would_leave_out_energy_is_unknown(sysfs, start_daemon):
    sysfs.add().set_load(100, 200)
    daemon = start_daemon()
    wait_for(lambda: daemon.get("/energy")["total_kwh"])
    since = put_prices(daemon, span("now", "2100-01-01", 1000)).expect(200)["prices"][0]["from"]
    wait_for(lambda: daemon.get(f"/energy?from={since}")["total_cost"])
    report = daemon.get("/energy?group=user")
    assert 0 < report["unpriced_kwh"] < report["total_kwh"]
    assert (report["total_cost"], report["groups"][0]["cost"]) == (None, None)
    assert "have no price" in daemon.cli("energy").stdout


def test_a_job_has_one_cost_which_a_later_price_does_not_change(sysfs, start_daemon, tmp_path):
    sysfs.add().set_load(100, 200)
    daemon = start_daemon(price_per_kwh=1)
    put_prices(daemon, span("-1h", "2100-01-01", 5000)).expect(200)
    daemon.cli("run", "--json", "--output", tmp_path / "run.json", "--", "sleep", "1")
    report = json.loads((tmp_path / "run.json").read_text())
    put_prices(daemon, span("now", "2100-01-01", 7)).expect(200)
    job = daemon.get("/jobs/1", unix=True)
    assert job["cost"] == job["report"]["cost"] == report["cost"] == pytest.approx(5000 * report["energy_kwh"])


def test_a_run_that_may_not_be_recorded_has_the_price_of_its_time_too(sysfs, start_daemon, tmp_path):
    sysfs.add().set_load(100, 200)
    daemon = start_daemon(config="price_per_kwh = 1\n[[tariff]]\nper_kwh = 5000")
    subprocess.run([BIN / "gpuwatt", "--host", daemon.url, "run", "--json", "--output", tmp_path / "run.json", "--",
                    "sleep", "1"], check=True)
    report = json.loads((tmp_path / "run.json").read_text())
    assert daemon.get("/jobs")["jobs"] == []
    assert report["cost"] == pytest.approx(5000 * report["energy_kwh"], rel=1e-3)
