"""Each figure of a report is for what is shown beside it."""
import csv
import json
import re
import subprocess

import pytest

from harness import BIN, Sysfs, wait_for
from harness.holders import DAEMON, NOBODY, Holders, groups
from harness.storage import QUARTER, Clock, sql, write_format_1

DAY = 86400
NOVEMBER = 1761955200  # 2025-11-01T00:00:00Z


def sheet(daemon, *words):
    return list(csv.DictReader(daemon.cli("energy", "--csv", *words).stdout.splitlines()))


def wait_for_more_energy(daemon):
    before = daemon.get("/energy")["total_kwh"] or 0
    wait_for(lambda: (daemon.get("/energy")["total_kwh"] or 0) > before + 1e-5, "more energy")


@pytest.fixture
def of_last_year(sysfs, make_daemon):
    """A steady 200 W from 30 October to 2 November, of which only the hours are left."""
    daemon = make_daemon(time_zone="Asia/Tokyo", price_per_kwh=1)
    write_format_1(daemon, sysfs.add().id,
                   {time: 200_000 * QUARTER for time in range(NOVEMBER - 2 * DAY, NOVEMBER + 2 * DAY, QUARTER)})
    return daemon.start()


def test_a_short_window_long_ago_gives_the_range_that_its_energy_is_for(of_last_year):
    report = of_last_year.get(f"/energy?from={NOVEMBER + 1000}&to={NOVEMBER + 1020}")
    assert (report["from"][11:19], report["to"][11:19], report["total_kwh"]) == ("00:15:00", "00:30:00", 0.05)


@pytest.mark.parametrize("first, seconds", [(1000, 20), (1000, 7200), (0, DAY)])
def test_a_series_long_ago_is_of_whole_hours(of_last_year, first, seconds):
    start = NOVEMBER + first
    series = of_last_year.get(f"/gpus/0/series?from={start}&to={start + seconds}&metrics=energy_joules")
    assert series["time"] == list(range(NOVEMBER, start + seconds, 3600))
    assert set(series["series"]["energy_joules"]["avg"]) == {200 * 3600}


def test_a_table_of_groups_has_the_periods_and_one_zone(of_last_year):
    table = of_last_year.cli("energy", "--group", "user", "--by", "month", "--from", "2025-10", "--to", "2025-12",
                             env={"TZ": "America/Chicago"}).stdout
    assert "From Wed 2025-10-01 00:00 JST to Mon 2025-12-01 00:00 JST" in table and "Asia/Tokyo" in table
    assert re.findall(r"^(\S+) +\(unknown\) +([\d.]+) kWh", table, re.M) == [
        ("2025-10", "7.800"), ("2025-11", "11.400"), ("All", "19.200")]


@pytest.mark.parametrize("end", ["stop", "kill"])
def test_the_time_in_which_the_daemon_was_down_is_unmeasured(sysfs, start_daemon, tmp_path, end):
    sysfs.add().set_load(100, 200)
    clock = Clock(tmp_path)
    daemon = start_daemon(env=clock.env)
    wait_for(lambda: len(sql(daemon, "SELECT 1 FROM samples")) > 1, "a commit")
    getattr(daemon, end)()
    (first, last), = sql(daemon, "SELECT min(time), max(time) FROM samples")
    clock.step(3 * 3600)
    wait_for_more_energy(daemon.start())
    report = daemon.get(f"/energy?from={first}&by=hour")
    resumed = wait_for(lambda: sql(daemon, "SELECT min(time) FROM samples WHERE time > ?", last)[0][0], "a commit")
    for whole in (report, report["gpus"][0]):
        assert (whole["unmeasured_seconds"], whole["asleep_seconds"]) == (pytest.approx(resumed - last, abs=0.01), 0)
        assert [period["unmeasured_seconds"] for period in whole["periods"]].count(3600) in (2, 3)
    row, = sheet(daemon, "--from", first, "--group", "user")
    assert float(row["unmeasured_seconds"]) == report["unmeasured_seconds"]


def test_a_card_that_is_left_to_sleep_is_counted_apart(start_driver, start_daemon):
    daemon = start_daemon(start_driver("r9700+headless").root)
    wait_for(lambda: daemon.gpu()["state"] in ("idle", "asleep"), "the card to rest", every=0.2)
    since = daemon.get("/energy")["to"]
    report = wait_for(lambda: (found := daemon.get(f"/energy?from={since}"))["asleep_seconds"] > 1 and found, every=0.2)
    assert report["unmeasured_seconds"] == 0
    assert "was left to sleep for" in daemon.cli("energy", "--from", since).stdout


def test_a_sheet_for_one_user_holds_nobody_else(sysfs, start_daemon, tmp_path):
    for _ in range(2):
        sysfs.add().set_load(100, 200)
    holders = Holders(tmp_path / "proc", sysfs)
    for gpu, user in enumerate((DAEMON, NOBODY)):
        holders.describe(100 + gpu, user, ["train"])
        holders.hold(100 + gpu, gpu)
    daemon = start_daemon(proc_root=holders.root)
    wait_for(lambda: {"daemon", "nobody"} <= set(groups(daemon, "user")))
    for more in ((), ("--by", "month")):
        assert [row["name"] for row in sheet(daemon, "--group", "user", "--name", "nobody", *more)] == ["nobody"]


def test_after_a_swap_the_old_cards_use_keeps_its_name(sysfs, start_daemon):
    old = sysfs.add("rx7900xtx")
    daemon = start_daemon()
    wait_for_more_energy(daemon)
    old_name = daemon.gpu()["name"]
    daemon.stop()
    old.unplug()
    sysfs.add("r9700", slot=0).set_load(100, 200)
    wait_for_more_energy(daemon.start())
    cards = daemon.get("/energy")["gpus"]
    assert [(card["name"], card["present"]) for card in cards] == [(old_name, False), (daemon.gpu()["name"], True)]
    assert re.search(rf"PERIOD +{re.escape(old_name)} +GPU 0 ", daemon.cli("energy").stdout)


def test_a_card_that_moves_to_another_address_takes_its_past_along(sysfs, start_daemon):
    old = sysfs.add()
    old.set_load(100, 200)
    daemon = start_daemon()
    daemon.set_cap(210).expect(200)
    wait_for_more_energy(daemon)
    daemon.stop()
    (joules,), = sql(daemon, "SELECT sum(energy_joules) FROM samples")
    old.unplug()
    moved = sysfs.add(slot=1)
    daemon.start()
    card = wait_for(lambda: len(cards := daemon.get("/energy")["gpus"]) == 1 and cards[0]["present"] and cards[0])
    assert card["gpu"] == moved.id and card["kwh"] * 3.6e6 >= joules - 0.01
    assert 200 in daemon.get("/gpus/0/series?from=-5m")["series"]["power_watts"]["max"]
    assert daemon.get("/events?gpu=0&type=cap_set")["events"][0]["new_watts"] == 210


def test_hosts_add_up_whatever_the_case_of_their_currency(start_daemon, tmp_path):
    boxes = []
    for currency in ("EUR", "eur"):
        tree = Sysfs(tmp_path / f"tree{len(boxes)}")
        tree.add().set_load(100, 200)
        boxes.append(start_daemon(tree.root, price_per_kwh=1000, currency=currency))
        wait_for_more_energy(boxes[-1])
    hosts = ",".join(f"unix:{box.socket}" for box in boxes)
    totals = json.loads(subprocess.check_output([BIN / "gpuwatt", "energy", "--json", "--host", hosts]))["totals"]
    assert totals["costs"] == {"EUR": pytest.approx(1000 * totals["kwh"], abs=1e-5)}
