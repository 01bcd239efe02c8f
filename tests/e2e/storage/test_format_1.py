"""data/format_1 is the state folder of the first gpuwattd with format 1, after 16 s on two cards of the tests' tree.
Every later version must read it, so it is never made anew."""
import re
import shutil

import pytest

from harness import ROOT, wait_for
from harness.storage import assert_energy_adds_up, sql, sql_value

HOUR = 1798160400  # 2026-12-25T01:00:00Z, in the middle of the samples.
RANGE = f"from={HOUR - 3600}&to={HOUR + 3600}"


@pytest.fixture
def cards(sysfs):
    return sysfs.add("r9700"), sysfs.add("rx7900xtx")


@pytest.fixture
def daemon(cards, make_daemon):
    daemon = make_daemon(keep_samples="100y", time_zone="UTC")
    shutil.copytree(ROOT / "tests/e2e/storage/data/format_1", daemon.state_dir)
    return daemon


def test_its_cap_and_policy_are_enforced(daemon, cards):
    daemon.start()
    wait_for(lambda: [card.cap for card in cards] == [210, 270], "the saved caps")
    assert [daemon.cap(gpu)["source"] for gpu in (0, 1)] == ["manual", "policy:quiet"]
    assert daemon.problems() == []


def test_its_history_is_read_and_continued(daemon):
    daemon.start()
    before = f"from={HOUR - 7}&to={HOUR + 8}"
    seconds = daemon.get(f"/gpus/0/series?{before}&step=1s&metrics=power_watts,power_cap_watts")["series"]
    assert (seconds["power_watts"]["avg"], seconds["power_cap_watts"]["max"]) == ([209] * 15, [210] * 15)
    for step in ("1m", "15m", "1h"):
        joules = daemon.get(f"/gpus/0/series?from={HOUR - 60}&to={HOUR + 60}&step={step}&metrics=energy_joules")
        assert joules["series"]["energy_joules"]["avg"] == [1425.589, 1881.627]
    assert daemon.get(f"/energy?{RANGE}")["total_kwh"] * 3.6e6 == pytest.approx(3544.636, abs=0.01)

    first = daemon.events()[0]
    assert (first["id"], first["type"], first["old_watts"], first["new_watts"]) == (1, "cap_set", 300, 210)
    job = daemon.get("/jobs/1")
    assert (job["name"], job["state"], job["work"]) == ("train", "finished", 1200)

    daemon.set_cap(220).expect(200)
    assert daemon.events("cap_set")[1]["id"] > 5
    daemon.stop()
    assert sql_value(daemon, "SELECT count(*) FROM samples") > 34
    assert sql_value(daemon, "SELECT count(*) FROM gpus") == 2
    assert_energy_adds_up(daemon, 209)


def test_the_documented_queries_and_columns_work_on_it(daemon):
    daemon.start().stop()
    page = (ROOT / "docs/history.md").read_text()
    queries = re.findall(r"(?s)```sql\n(.*?)```", page)
    assert queries
    for query in queries:
        assert sql(daemon, query), query
    for view in ("gpus", "samples", "minutes", "hours", "events", "reports"):
        for (column,) in sql(daemon, "SELECT name FROM pragma_table_info(?)", view):
            assert f"`{re.sub('_(min|max)$', '', column)}`" in page
